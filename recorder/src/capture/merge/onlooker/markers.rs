//! Follows the files in which programs mark spans, in samply's format.
//!
//! A file is named `marker-PID.txt` or `marker-PID-TID.txt`, and is mapped as code only so that a profiler learns
//! of it. Each line has a start and an end in nanoseconds of `CLOCK_MONOTONIC`, and a name.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use unspool_core::events::{Finding, FindingKind, Span, SpanName};

use crate::capture::merge::host::may_read;
use crate::capture::merge::stream::Stream;
use crate::capture::procfs::{self, FileKey, Region};
use crate::capture::{clock, descriptors};
use crate::files;

/// A file with a longer line is no list of markers, and is read no further.
const LONGEST_LINE: u64 = 64 << 10;
/// A file is read on in the next round after so many lines, so that samples do not wait for it.
const LINES_IN_A_ROUND: usize = 1 << 18;
/// How many of a process's descriptors are searched.
const MOST_DESCRIPTORS: usize = 4096;
const MOST_NAMES: usize = 1 << 12;

#[derive(Default)]
pub struct Markers {
    files: Vec<MarkerFile>,
    names: FxHashMap<Vec<u8>, Arc<SpanName>>,
    /// The lines that are no markers, and the files that could not be opened.
    unread: u64,
}

struct MarkerFile {
    pid: u32,
    tid: u32,
    inode: u64,
    reader: BufReader<File>,
    offset: u64,
    /// One whose end has not been written yet, or that is ahead of the samples.
    line: Vec<u8>,
    /// No time in it can be earlier.
    earliest: u64,
}

impl Markers {
    /// Says whether the mapping is one of such a file. The program began at `earliest`.
    pub fn notice(&mut self, pid: u32, tid: u32, region: &Region, earliest: u64) -> bool {
        let path = region.file_path();
        let Some(named) = ids_in_name(path) else { return false };
        // A child has its parent's mappings.
        if named.0 != pid && procfs::own_id(pid).is_some_and(|own| own != named.0) {
            return true;
        }
        let is_it = |file: &File| match region.file {
            // An overlay file system may put its layer in the upper bits.
            FileKey::Inode(inode) => file.metadata().is_ok_and(|found| found.ino() as u32 == inode as u32),
            FileKey::BuildId(_) => false,
        };
        let ways = [procfs::seen_by(tid, path), path.to_owned()].into_iter();
        let ways = ways.chain(std::iter::once_with(|| procfs::descriptors_of(tid, &region.path)).flatten());
        match ways.filter_map(|way| files::open_regular(&way).ok()).find(is_it) {
            Some(file) => self.add(file, pid, thread_named(pid, named).unwrap_or(tid), earliest),
            None => self.unread += 1,
        }
        true
    }

    /// For a process whose announcement has been missed.
    pub fn look_for_open_files(&mut self, pid: u32, earliest: u64) {
        for link in procfs::descriptors(pid).take(MOST_DESCRIPTORS) {
            // A child has its parent's descriptors.
            if let Some(named) = link.read_link().ok().and_then(|path| ids_in_name(&path))
                && procfs::own_id(pid) == Some(named.0)
                && let Ok(file) = files::open_regular(&link)
            {
                self.add(file, pid, thread_named(pid, named).unwrap_or(pid), earliest);
            }
        }
    }

    pub fn follow(&mut self, stream: &mut Stream) {
        let Markers { files, names, unread } = self;
        files.iter_mut().for_each(|file| *unread += file.read(false, names, stream));
        // A process may write the files of its ended threads as it exits, so they are kept while there is room.
        if files.len() as u64 > descriptors::limit() / 4 {
            self.close(|file| procfs::process_of(file.tid).is_none(), stream);
        }
    }

    pub fn is_following(&self) -> bool {
        !self.files.is_empty()
    }

    pub fn end(&mut self, pid: u32, stream: &mut Stream) {
        self.close(|file| file.pid == pid, stream);
    }

    pub fn finish(&mut self, stream: &mut Stream) {
        self.close(|_| true, stream);
    }

    pub fn finding(&self) -> Option<Finding> {
        (self.unread > 0).then(|| Finding { count: self.unread, ..Finding::new(FindingKind::UnreadMarkers) })
    }

    fn add(&mut self, file: File, pid: u32, tid: u32, earliest: u64) {
        let Some(inode) = file.metadata().ok().filter(|found| may_read(pid, found)).map(|found| found.ino())
        else {
            self.unread += 1;
            return;
        };
        if self.files.iter().all(|known| (known.pid, known.inode) != (pid, inode)) {
            self.files.push(MarkerFile {
                pid,
                tid,
                inode,
                reader: BufReader::new(file),
                offset: 0,
                line: Vec::new(),
                earliest,
            });
        }
    }

    fn close(&mut self, is_done: impl Fn(&MarkerFile) -> bool, stream: &mut Stream) {
        for mut file in self.files.extract_if(.., |file| is_done(file)) {
            self.unread += file.read(true, &mut self.names, stream);
        }
    }
}

impl MarkerFile {
    /// Reads the lines that are there by now, and returns how many of them are no markers.
    fn read(
        &mut self,
        is_last: bool,
        names: &mut FxHashMap<Vec<u8>, Arc<SpanName>>,
        stream: &mut Stream,
    ) -> u64 {
        let size = self.reader.get_ref().metadata().map_or(0, |found| found.len());
        let (now, mut bad) = (clock::now(), 0);
        for _ in 0..if is_last { usize::MAX } else { LINES_IN_A_ROUND } {
            if !self.line.ends_with(b"\n") {
                let room = size.saturating_sub(self.offset).min(LONGEST_LINE - self.line.len() as u64);
                self.offset +=
                    (&mut self.reader).take(room).read_until(b'\n', &mut self.line).unwrap_or(0) as u64;
            }
            if !self.line.ends_with(b"\n") {
                return bad + u64::from(is_last && self.line.len() as u64 == LONGEST_LINE);
            }
            match marker(&self.line)
                .filter(|&(start, end, _)| self.earliest <= start && start <= end && end <= now)
            {
                // The recording may have ended before it did.
                Some((_, end, _)) if end > stream.now() && !is_last => break,
                Some((start, end, name)) => self.write(start..end, interned(name, names), stream),
                None => bad += u64::from(!self.line.trim_ascii().is_empty()),
            }
            self.line.clear();
        }
        bad
    }

    /// Keeps the part that lies in the recording.
    fn write(&self, time: Range<u64>, name: Arc<SpanName>, stream: &mut Stream) {
        let (start, end) = (stream.elapsed(time.start), stream.elapsed(time.end.min(stream.now())));
        if end > 0 && time.start < stream.now() {
            let is_whole = end - start == time.end - time.start;
            stream.observations.spans.push(Span { name, pid: self.pid, tid: self.tid, start, end, is_whole });
        }
    }
}

fn marker(line: &[u8]) -> Option<(u64, u64, &[u8])> {
    let mut fields = line.trim_ascii().splitn(3, |&byte| byte == b' ');
    let mut time = || Some(clock::from_own_namespace(str::from_utf8(fields.next()?).ok()?.parse().ok()?));
    Some((time()?, time()?, fields.next()?.trim_ascii()))
}

fn interned(name: &[u8], names: &mut FxHashMap<Vec<u8>, Arc<SpanName>>) -> Arc<SpanName> {
    if let Some(known) = names.get(name) {
        return known.clone();
    }
    if names.len() == MOST_NAMES {
        names.clear();
    }
    names.entry(name.into()).or_insert(SpanName::new(&String::from_utf8_lossy(name), false).into()).clone()
}

/// The process's, and perhaps the thread's.
fn ids_in_name(path: &Path) -> Option<(u32, Option<u32>)> {
    let ids = path.file_name()?.to_str()?.strip_prefix("marker-")?.strip_suffix(".txt")?;
    let mut ids = ids.split('-').map(str::parse);
    Some((ids.next()?.ok()?, ids.next().and_then(Result::ok)))
}

/// In a container, a program has other ids for itself than we have.
fn thread_named(pid: u32, (own_pid, own_tid): (u32, Option<u32>)) -> Option<u32> {
    let own_tid = own_tid?;
    if own_pid == pid {
        return Some(own_tid);
    }
    procfs::threads(pid).into_iter().find(|&tid| procfs::own_id(tid) == Some(own_tid))
}
