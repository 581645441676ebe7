//! `--keep`: the last slices in memory, and the files that they are written out to.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use unspool_core::analysis::duration;
use unspool_core::spool::file_header;

use super::file::Destination;
use super::progress::Progress;
use crate::capture::slicing::{Requests, SLICES_IN_MEMORY};
use crate::capture::summary::size;
use crate::capture::user::Invoker;
use crate::files::rotated::time_in_name;
use crate::terminal::warn;

pub struct Flight {
    path: PathBuf,
    user: Option<Invoker>,
    length: u64,
    most_bytes: u64,
    /// The oldest first, each after how far the run had come when it began.
    slices: VecDeque<(Progress, Vec<u8>)>,
    unfinished: Vec<u8>,
    has_said_too_small: bool,
}

impl Flight {
    pub fn new(path: &Path, length: u64, most_bytes: u64, user: Option<&Invoker>) -> Result<Flight> {
        if let Destination::Stream(_) = Destination::prepare(path, user)? {
            bail!("--keep writes several files, so -o must name a file, and not {}", path.display());
        }
        let (slices, unfinished) = Default::default();
        Ok(Flight {
            path: path.into(),
            user: user.cloned(),
            length,
            most_bytes,
            slices,
            unfinished,
            has_said_too_small: false,
        })
    }

    pub fn append(&mut self, bytes: &[u8], requests: &Requests) {
        self.unfinished.extend_from_slice(bytes);
        if self.unfinished.len() as u64 > self.most_bytes / SLICES_IN_MEMORY {
            requests.want_cut(true);
        }
    }

    /// `end` is in nanoseconds since the run began.
    pub fn end_slice(&mut self, began: Progress, end: u64, requests: &Requests) {
        let mut bytes = std::mem::take(&mut self.unfinished);
        bytes.shrink_to_fit();
        self.slices.push_back((began, bytes));
        // The next slice needs its share too.
        let room = self.most_bytes - self.most_bytes / SLICES_IN_MEMORY;
        while let Some((second, _)) = self.slices.get(1) {
            let rest = end.saturating_sub(second.totals.duration_ns);
            if rest < self.length && self.bytes() <= room {
                break;
            }
            requests.held.store(if rest < self.length { rest } else { 0 }, Relaxed);
            if rest < self.length && !std::mem::replace(&mut self.has_said_too_small, true) {
                let (most, rest) = (size(self.most_bytes), duration(rest));
                warn(&format!("{most} hold only the last {rest}; raise --max-size, or lower -F"));
            }
            self.slices.pop_front();
        }
    }

    /// How far the run had come where what is held begins.
    pub fn beginning(&self) -> Progress {
        self.slices.front().map(|(began, _)| began.clone()).unwrap_or_default()
    }

    pub fn bytes(&self) -> u64 {
        self.slices.iter().map(|(_, bytes)| bytes.len() as u64).sum()
    }

    /// To `NAME-TIME.spool`.
    pub fn write_out(&self) -> Result<PathBuf> {
        let mut name = self.path.file_stem().unwrap_or_default().to_owned();
        name.push(format!("-{}.spool", time_in_name(Timestamp::now())));
        let path = self.path.with_file_name(name);
        self.write_to(&path).map(|()| path)
    }

    pub fn write_at_end(&self) -> Result<()> {
        self.write_to(&self.path)
    }

    fn write_to(&self, path: &Path) -> Result<()> {
        let (header, slices) = (file_header(), self.slices.iter().map(|(_, bytes)| &bytes[..]));
        let written = Destination::prepare(path, self.user.as_ref())?
            .write_whole([&header[..]].into_iter().chain(slices));
        written.with_context(|| format!("cannot write {}", path.display()))
    }
}
