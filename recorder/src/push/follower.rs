//! `--push`: a thread that sends a folder's files as they appear. It shares nothing with recording but that folder.
//!
//! Each file has a receipt there that lists the requests which are done with, so a restart repeats none.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::thread::{Builder, JoinHandle};
use std::time::{Duration, Instant, SystemTime};

use unspool_core::analysis::counted;

use super::{Client, Failure, Outlook, Receiver, pause_after};
use crate::files::DiskFinder;
use crate::files::rotated::{self, STATE};
use crate::terminal::warn;

const RECEIPT_EXTENSION: &str = "sent";
/// The last line of a receipt.
const WHOLE: &str = "all";
const LOOK_INTERVAL: Duration = Duration::from_secs(1);
/// Once the recording has ended, requests are begun for this much longer.
const GRACE: Duration = Duration::from_secs(10);
/// After so many failures in a row, another file gets its turn, in case the server cannot digest this one.
const PATIENCE: u32 = 5;
/// A cause is named again if it still lasts, or comes back, after this long.
const MEMORY: Duration = Duration::from_secs(24 * 3600);

pub struct Follower {
    /// When it was told that no more files will come.
    ended: Arc<OnceLock<Instant>>,
    thread: JoinHandle<()>,
}

struct Work {
    folder: PathBuf,
    client: Client,
    ended: Arc<OnceLock<Instant>>,
    /// When the folder had last changed as it was listed.
    listed: Option<SystemTime>,
    files: BTreeMap<PathBuf, Progress>,
    /// The file that is being sent, and its requests.
    prepared: Option<(PathBuf, Vec<Vec<u8>>)>,
    failures: u32,
    said: BTreeMap<String, Instant>,
}

/// A server that refuses a profile may be refusing all. So a file is given up only if it is refused again after another was taken.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    Unsent,
    /// It waits for the others, or for any of them to be taken.
    Postponed,
    Refused,
    SecondTry,
    Done,
}

impl Follower {
    pub fn start(folder: &Path, receiver: Receiver) -> io::Result<Follower> {
        let (ended, listed, files, prepared, failures, said) = Default::default();
        let work = Work {
            folder: folder.into(),
            client: Client::new(receiver),
            ended,
            listed,
            files,
            prepared,
            failures,
            said,
        };
        Ok(Follower {
            ended: work.ended.clone(),
            thread: Builder::new().name("push".into()).spawn(|| work.run())?,
        })
    }

    /// Sends what is left, as far as a few seconds allow.
    pub fn finish(self) {
        self.ended.get_or_init(Instant::now);
        self.thread.thread().unpark();
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    }
}

impl Work {
    fn run(mut self) {
        let mut has_ended = false;
        while !self.is_out_of_time() {
            if !has_ended && self.ended.get().is_some() {
                (has_ended, self.listed, self.failures) = (true, None, 0);
                self.change(Progress::Refused, Progress::Unsent);
            }
            self.list();
            match self.next_file() {
                None if has_ended => break,
                None => self.sleep(LOOK_INTERVAL),
                Some(path) if self.send(&path).is_err_and(|failure| !self.back_off(&path, &failure)) => break,
                Some(_) => {}
            }
        }
        self.list();
        let unsent = self.files.values().filter(|progress| **progress != Progress::Done).count();
        if unsent > 0 {
            let (files, folder) = (counted(unsent as u64, "file"), self.folder.display());
            warn(&format!(
                "{files} of {folder} could not be sent; the next recording there with --push tries again"
            ));
        }
    }

    fn is_out_of_time(&self) -> bool {
        self.ended.get().is_some_and(|ended| ended.elapsed() > GRACE)
    }

    /// The end of the recording cuts it short.
    fn sleep(&self, pause: Duration) {
        let until = Instant::now() + pause;
        while self.ended.get().is_none() && Instant::now() < until {
            std::thread::park_timeout(until.saturating_duration_since(Instant::now()));
        }
    }

    fn list(&mut self) {
        let changed = self.folder.metadata().and_then(|folder| folder.modified()).ok();
        // File times are coarse, so a change just after a listing can leave the time as it was.
        let is_settled = changed.is_some_and(|time| time.elapsed().is_ok_and(|age| age > LOOK_INTERVAL / 10));
        if changed.is_some() && std::mem::replace(&mut self.listed, changed.filter(|_| is_settled)) == changed
        {
            return;
        }
        let paths =
            rotated::owner_of(&self.folder).and_then(|owner| rotated::own_files(&self.folder, owner).ok());
        let Some(paths) = paths else {
            self.listed = None;
            return self.files.clear();
        };
        let mut before = std::mem::take(&mut self.files);
        for path in paths {
            let is_done = || self.read_receipt(&path).contains(WHOLE);
            let progress = before
                .remove(&path)
                .unwrap_or_else(|| if is_done() { Progress::Done } else { Progress::Unsent });
            self.files.insert(path, progress);
        }
        if before.values().any(|progress| *progress != Progress::Done) {
            self.say_once(
                "removed",
                "files were removed before they could be sent; if --max-size did that, raise it",
            );
        }
        for receipt in self.folder.join(STATE).read_dir().into_iter().flatten().flatten() {
            if receipt.path().extension().is_some_and(|extension| extension == RECEIPT_EXTENSION)
                && !self.files.contains_key(&self.folder.join(receipt.file_name()).with_extension("spool"))
            {
                let _ = fs::remove_file(receipt.path());
            }
        }
    }

    fn next_file(&mut self) -> Option<PathBuf> {
        let is_due = |progress: &Progress| matches!(progress, Progress::Unsent | Progress::SecondTry);
        if !self.files.values().any(is_due) {
            self.change(Progress::Postponed, Progress::Unsent);
        }
        self.files.iter().find(|(_, progress)| is_due(progress)).map(|(path, _)| path.clone())
    }

    fn send(&mut self, path: &Path) -> Result<(), Failure> {
        let requests = match self.prepared.take() {
            Some((prepared, requests)) if prepared == path => requests,
            _ => match super::read(path, &DiskFinder::offline()) {
                Ok(profile) => self.client.receiver.requests(&profile),
                // `list` tells of that.
                Err(_) if !path.exists() => {
                    self.listed = None;
                    return Ok(());
                }
                Err(error) => {
                    self.say_once("unreadable", &format!("{error:#}; it is not sent"));
                    Vec::new()
                }
            },
        };
        let (done, is_second_try) = (self.read_receipt(path), self.files[path] == Progress::SecondTry);
        let (mut was_refused, mut was_taken) = (false, false);
        for (index, request) in
            requests.iter().enumerate().filter(|(index, _)| !done.contains(&index.to_string()))
        {
            if self.is_out_of_time() {
                return Ok(());
            }
            match self.client.send(request) {
                Ok(()) => {
                    self.add_to_receipt(path, &index.to_string());
                    (was_taken, self.failures) = (true, 0);
                }
                Err(failure) if failure.outlook == Outlook::Unwanted => {
                    let fate = "Profiles that it refuses twice, while it takes others, are not sent again.";
                    self.say_once(
                        &failure.kind,
                        &format!("{}. {fate}", failure.message.trim_end_matches('.')),
                    );
                    was_refused = true;
                }
                Err(failure) => {
                    self.prepared = Some((path.into(), requests));
                    return Err(failure);
                }
            }
        }
        let progress = if was_refused && !is_second_try { Progress::Refused } else { Progress::Done };
        if progress == Progress::Done {
            self.add_to_receipt(path, WHOLE);
        }
        self.files.insert(path.into(), progress);
        if was_taken {
            self.change(Progress::Refused, Progress::SecondTry);
            self.change(Progress::Postponed, Progress::Unsent);
        }
        Ok(())
    }

    /// Pauses, and says whether there is still time for another try.
    fn back_off(&mut self, path: &Path, failure: &Failure) -> bool {
        self.say_once(
            &failure.kind,
            &format!("{}. The files are kept, and tried again.", failure.message.trim_end_matches('.')),
        );
        self.failures += 1;
        if self.failures.is_multiple_of(PATIENCE) {
            self.files.insert(path.into(), Progress::Postponed);
        }
        let (now, had_ended, pause) =
            (Instant::now(), self.ended.get().is_some(), pause_after(self.failures, failure));
        self.sleep(pause);
        let Some(&ended) = self.ended.get() else { return true };
        // The end of the recording cuts our own pause short, but not one that the server has asked for.
        let next = now + if had_ended { pause } else { failure.retry_after };
        if next <= ended + GRACE {
            std::thread::sleep(next.saturating_duration_since(Instant::now()));
        }
        next <= ended + GRACE
    }

    fn change(&mut self, from: Progress, to: Progress) {
        self.files.values_mut().filter(|progress| **progress == from).for_each(|progress| *progress = to);
    }

    fn say_once(&mut self, kind: &str, message: &str) {
        self.said.retain(|_, time| time.elapsed() < MEMORY);
        if !self.said.contains_key(kind) {
            self.said.insert(kind.into(), Instant::now());
            warn(message);
        }
    }

    fn receipt_of(&self, path: &Path) -> PathBuf {
        self.folder.join(STATE).join(path.file_name().unwrap_or_default()).with_extension(RECEIPT_EXTENSION)
    }

    fn read_receipt(&self, path: &Path) -> BTreeSet<String> {
        fs::read_to_string(self.receipt_of(path)).unwrap_or_default().lines().map(String::from).collect()
    }

    /// On a full disk this fails, and a request may then be made twice.
    fn add_to_receipt(&self, path: &Path, line: &str) {
        let (mut options, path) = (File::options(), self.receipt_of(path));
        let receipt =
            options.create(true).append(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path);
        if let (Ok(mut receipt), Ok(folder)) = (receipt, self.folder.join(STATE).metadata()) {
            // Under sudo, a new one is the user's, as the folder is.
            if receipt.metadata().is_ok_and(|receipt| receipt.len() == 0) {
                let _ = fchown(&receipt, Some(folder.uid()), None);
            }
            let _ = receipt.write_all(format!("{line}\n").as_bytes());
        }
    }
}
