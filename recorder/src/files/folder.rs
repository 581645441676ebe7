//! A folder of rotated files, read as one recording.

use std::io::ErrorKind;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use unspool_core::events::Clock;
use unspool_core::source::Source;
use unspool_core::spool::Slice;

use super::joined::{Part, join};
use super::open;
use super::rotated::{DRAFT, FileName, STATE};

/// A name has its time only to the millisecond, and a file is told of some things a moment after they began.
const SLACK_MICROSECONDS: u64 = 2000;
/// How far beyond a chosen time the ends of its spans are looked for.
const LONGEST_SPAN_MICROSECONDS: u64 = 60_000_000;

pub struct Folder {
    path: PathBuf,
    /// By owner and time.
    named: Vec<(FileName, PathBuf)>,
    /// Those that say only inside when they began: drafts, renamed files, and what `--keep` wrote.
    others: Vec<Part>,
    /// Recordings and shared files that are no slices of a run.
    pub left_out: Vec<PathBuf>,
}

/// The time that files cover.
#[derive(Clone, Copy)]
pub struct Covered {
    pub began: Clock,
    pub nanoseconds: u64,
    /// The zone can have changed since they began.
    pub last_utc_offset_seconds: i32,
}

impl Folder {
    /// Takes the folders directly inside too, as where each machine of a fleet has one.
    pub fn list(path: &Path) -> Result<Folder> {
        let mut folder =
            Folder { path: path.into(), named: Vec::new(), others: Vec::new(), left_out: Vec::new() };
        for inner in folder.add_files_of(path)? {
            folder.add_files_of(&inner)?;
        }
        folder.named.sort();
        folder.left_out.sort();
        ensure!(
            !folder.named.is_empty() || !folder.others.is_empty(),
            "{}: this is a folder with no files of --rotate or --keep; name a file in it",
            path.display()
        );
        Ok(folder)
    }

    pub fn whole(&self) -> Result<Source> {
        self.joined(self.rotated_files(), self.others.iter())
    }

    /// The files that may have something of that time, in microseconds since 1970. It opens no other that has a name.
    pub fn during(&self, time: &Range<u64>) -> Result<Source> {
        let began = |name: &FileName| name.began.as_microsecond().max(0) as u64;
        let (mut named, mut end) = (Vec::new(), time.end);
        for files in self.named.chunk_by(|a, b| a.0.owner == b.0.owner) {
            let first = files
                .partition_point(|(name, _)| began(name) + SLACK_MICROSECONDS <= time.start)
                .saturating_sub(1);
            let mut next = files.partition_point(|(name, _)| began(name) < time.end);
            // A span is in the file in which it ends, or in which its program told of it.
            let last_chance = files.get(next).map_or(0, |(name, _)| began(name) + LONGEST_SPAN_MICROSECONDS);
            while next > first && has_open_spans(&files[next - 1].1) {
                match files.get(next) {
                    Some((name, _)) if began(name) < last_chance => next += 1,
                    Some(_) => break,
                    None => {
                        end = u64::MAX;
                        break;
                    }
                }
            }
            named.extend(files[first..next.max(first)].iter().map(|(_, path)| path));
        }
        let is_needed = |part: &&Part| {
            Covered::by(&join(String::new(), [(*part).clone()])).is_none_or(
                |Covered { began, nanoseconds, .. }| {
                    began.unix_microseconds < end
                        && began.unix_microseconds + nanoseconds / 1000 >= time.start
                },
            )
        };
        self.joined(named.into_iter(), self.others.iter().filter(is_needed))
    }

    /// Those that `--rotate` has completed, by owner and time.
    pub fn rotated_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.named.iter().map(|(_, path)| path)
    }

    /// The files of `--keep`, and rotated ones that were renamed.
    pub fn other_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.others.iter().filter(|part| part.held.is_none()).map(|part| &part.path)
    }

    /// It opens only each owner's first and last file. None if no file says when it was recorded.
    pub fn covered(&self) -> Option<Covered> {
        let has_time =
            |(_, path): &&(FileName, PathBuf)| open(path).ok().and_then(|file| Covered::by(&file)).is_some();
        let owners = self.named.chunk_by(|a, b| a.0.owner == b.0.owner);
        let ends = owners.flat_map(|files| [files.iter().find(has_time), files.iter().rfind(has_time)]);
        Covered::by(&self.joined(ends.flatten().map(|(_, path)| path), self.others.iter()).ok()?)
    }

    fn joined<'a>(
        &self,
        named: impl Iterator<Item = &'a PathBuf>,
        others: impl Iterator<Item = &'a Part>,
    ) -> Result<Source> {
        let mut parts = Vec::new();
        for path in named {
            match open(path) {
                // An empty one must not pass unnoticed, and its missing byte reads as damage.
                Ok(file) => parts.push(Part { path: path.clone(), size: file.size().max(1), held: None }),
                Err(_) if path.metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(join(self.path.display().to_string(), parts.into_iter().chain(others.cloned())))
    }

    /// Returns the folders that it holds.
    fn add_files_of(&mut self, folder: &Path) -> Result<Vec<PathBuf>> {
        // The draft comes first. If it becomes a whole file meanwhile it is there twice, and counts once.
        let path = folder.join(STATE).join(DRAFT);
        if let Ok(draft) = open(&path)
            && let size @ 1.. = whole_part(&draft)
        {
            self.others.push(Part { path, size, held: Some(draft) });
        }
        let entries = folder.read_dir().with_context(|| format!("{}: cannot list it", folder.display()))?;
        let mut folders = Vec::new();
        for entry in entries.flatten().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
        {
            let path = entry.path();
            if let Some(name) = FileName::of(&path) {
                self.named.push((name, path));
            } else if path.is_dir() {
                // The root of a file system has one that only root may enter.
                folders.extend((entry.file_name() != "lost+found").then_some(path));
            } else if path.extension().is_some_and(|extension| extension == "spool") {
                match open(&path) {
                    Ok(file) if Slice::begins(&file) => {
                        self.others.push(Part { path, size: file.size(), held: None })
                    }
                    Err(error) if path.exists() => return Err(error),
                    _ => self.left_out.push(path),
                }
            }
        }
        Ok(folders)
    }
}

impl Covered {
    pub fn by(source: &Source) -> Option<Covered> {
        let slices = Slice::all(source).ok()?;
        let timed = slices.iter().filter_map(|slice| {
            let clock = slice.clock?;
            let start = u128::from(clock.unix_microseconds) * 1000 + u128::from(slice.start());
            Some((start, start + u128::from(slice.length()), clock.utc_offset_seconds))
        });
        let (start, _, utc_offset_seconds) = timed.clone().min()?;
        let (_, end, last_utc_offset_seconds) = timed.max_by_key(|&(_, end, _)| end)?;
        let began = Clock { unix_microseconds: (start / 1000) as u64, utc_offset_seconds };
        Some(Covered { began, nanoseconds: (end - start / 1000 * 1000) as u64, last_utc_offset_seconds })
    }
}

fn has_open_spans(path: &Path) -> bool {
    let last = |file: Source| Some(Slice::all(&file).ok()?.pop()?.has_open_spans(&file));
    open(path).ok().and_then(last) == Some(true)
}

/// How many bytes of a draft make a whole file. Each write ends with the totals so far.
pub fn whole_part(draft: &Source) -> u64 {
    Slice::all(draft).ok().and_then(|slices| Some(slices.first()?.totals_end)).unwrap_or(0)
}
