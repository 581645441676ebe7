//! `--rotate`: a folder with a file for each slice. A slice grows as a hidden draft, and gets its name when whole.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use jiff::Timestamp;
use unspool_core::analysis::duration;
use unspool_core::spool::file_header;

use super::claim::Claim;
use crate::capture::clock::{self, SECOND};
use crate::capture::slicing::Requests;
use crate::capture::summary::size;
use crate::capture::user::Invoker;
use crate::files::folder::{Covered, whole_part};
use crate::files::rotated::{self, DRAFT, FileName, STATE};
use crate::terminal::warn;

/// While writing fails, a new file is tried this often.
const RETRY_INTERVAL: u64 = 2 * SECOND;

pub struct Rotation {
    claim: Claim,
    most_bytes: Option<u64>,
    /// The whole files with their sizes, the oldest first. They are listed only if there is a limit.
    files: VecDeque<(PathBuf, u64)>,
    draft: Option<File>,
    draft_bytes: u64,
    /// After a failure, the rest of the slice is of no use.
    is_slice_lost: bool,
    pause: Option<Pause>,
    has_said_too_small: bool,
    pub written: u64,
    pub removed: u64,
}

struct Pause {
    error: io::Error,
    since: u64,
    next_try: u64,
}

impl Rotation {
    pub fn open(folder: &Path, most_bytes: Option<u64>, user: Option<&Invoker>) -> Result<Rotation> {
        let refusal = |error: io::Error| {
            anyhow!("cannot write to {}: {error}; choose another folder with -o", folder.display())
        };
        let mut rotation = Rotation {
            claim: Claim::take(folder, user).map_err(refusal)?,
            most_bytes,
            files: VecDeque::new(),
            draft: None,
            draft_bytes: 0,
            is_slice_lost: false,
            pause: None,
            has_said_too_small: false,
            written: 0,
            removed: 0,
        };
        // A recorder that was killed has left one.
        rotation.publish_draft().map_err(refusal)?;
        rotation.written = 0;
        Ok(rotation)
    }

    /// `bytes` end with the totals so far, so the draft is a whole file after each write. Says whether they are in it.
    pub fn append(&mut self, bytes: &[u8], requests: &Requests) -> bool {
        if !self.is_slice_lost {
            self.make_room(bytes.len() as u64);
            match self.write(bytes) {
                Ok(()) => self.resume(),
                Err(error) => {
                    self.is_slice_lost = true;
                    self.fail(error);
                    // It fails as a rule only for the same reason, and is tried again with the next draft.
                    let _ = self.publish_draft();
                }
            }
        }
        let is_large = self.most_bytes.is_some_and(|most| self.draft_bytes > most / 2);
        let may_retry = self.pause.as_mut().filter(|pause| clock::now() >= pause.next_try);
        if may_retry.map(|pause| pause.next_try = clock::now() + RETRY_INTERVAL).is_some() || is_large {
            requests.want_cut(true);
        }
        !self.is_slice_lost
    }

    pub fn end_slice(&mut self) {
        if !std::mem::take(&mut self.is_slice_lost) {
            self.publish_draft().unwrap_or_else(|error| self.fail(error));
        }
    }

    /// Why writing is paused, if it is.
    pub fn failure(&mut self) -> Option<io::Error> {
        self.pause.take().map(|pause| pause.error)
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let header = if self.draft.is_none() { file_header() } else { Vec::new() };
        let draft = match &mut self.draft {
            Some(draft) => draft,
            None => {
                self.claim.renew()?;
                self.publish_draft()?;
                self.draft.insert(self.claim.create(DRAFT)?)
            }
        };
        self.draft_bytes += (header.len() + bytes.len()) as u64;
        draft.write_all(&[&header, bytes].concat())
    }

    /// Makes a whole file of as much of the draft as is whole.
    fn publish_draft(&mut self) -> io::Result<()> {
        let (path, was_writing) = (self.draft_path(), self.draft.take().is_some());
        self.draft_bytes = 0;
        let file = match File::options().read(true).write(true).custom_flags(libc::O_NOFOLLOW).open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound && !was_writing => return Ok(()),
            opened => opened?,
        };
        let source = crate::files::from_file(file.try_clone()?, "").map_err(io::Error::other)?;
        let (length, covered) = (whole_part(&source), Covered::by(&source));
        let began =
            covered.and_then(|it| Timestamp::from_microsecond(it.began.unix_microseconds as i64).ok());
        let Some(mut began) = began.filter(|_| length > 0) else { return fs::remove_file(&path) };
        file.set_len(length)?;
        file.sync_data()?;
        // Only a clock that was set back, or a slice of under a millisecond, repeats a name.
        while (FileName { owner: self.claim.owner, began }).in_folder(&self.claim.folder).exists() {
            began += jiff::SignedDuration::from_millis(1);
        }
        fs::rename(&path, FileName { owner: self.claim.owner, began }.in_folder(&self.claim.folder))?;
        self.written += 1;
        self.files.clear();
        Ok(())
    }

    fn make_room(&mut self, for_bytes: u64) {
        let Some(most) = self.most_bytes else { return };
        if self.files.is_empty() {
            let paths = rotated::own_files(&self.claim.folder, self.claim.owner).unwrap_or_default();
            self.files = paths
                .into_iter()
                .filter_map(|path| Some((path.clone(), path.metadata().ok()?.len())))
                .collect();
        }
        let mut total = self.files.iter().map(|(_, size)| size).sum::<u64>() + self.draft_bytes + for_bytes;
        // The newest stays, or a limit that is too small would leave nothing at all.
        while total > most
            && self.files.len() > 1
            && let Some((path, size)) = self.files.pop_front()
        {
            total -= size;
            self.removed += u64::from(fs::remove_file(path).is_ok());
        }
        if total > most.saturating_mul(2) && !std::mem::replace(&mut self.has_said_too_small, true) {
            warn(&format!(
                "the newest files alone take {}, which is more than --max-size; raise that",
                size(total)
            ));
        }
    }

    fn fail(&mut self, error: io::Error) {
        if self.pause.is_none() {
            let remedy = match error.kind() {
                ErrorKind::StorageFull | ErrorKind::QuotaExceeded => {
                    " Make room, or give a lower --max-size."
                }
                _ => "",
            };
            warn(&format!(
                "cannot write to {}: {error}. Samples are dropped until it can.{remedy}",
                self.claim.folder.display()
            ));
            self.pause = Some(Pause { error, since: clock::now(), next_try: clock::now() + RETRY_INTERVAL });
        }
    }

    fn resume(&mut self) {
        if let Some(pause) = self.pause.take() {
            let length = duration(clock::now() - pause.since);
            warn(&format!("writing to {} again, after {length}", self.claim.folder.display()));
        }
    }

    fn draft_path(&self) -> PathBuf {
        self.claim.folder.join(STATE).join(DRAFT)
    }
}
