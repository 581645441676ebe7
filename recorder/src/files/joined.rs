//! Many files read as one, end to end. Only one is open at a time, since a day has more than a process may open.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use unspool_core::source::{InMemory, ReadAt, ReadError, Source};
use unspool_core::spool;

use super::open;

#[derive(Clone)]
pub struct Part {
    pub path: PathBuf,
    pub size: u64,
    /// Present for a file that may be renamed meanwhile.
    pub held: Option<Source>,
}

struct Joined {
    name: String,
    /// Each after where it ends, and with its name.
    parts: Vec<(u64, String, Part)>,
    latest: Mutex<Option<(usize, Source)>>,
}

/// It begins as a recording does, so that a first file which does not is only damage.
pub fn join(name: String, parts: impl IntoIterator<Item = Part>) -> Source {
    let header = InMemory::source("", spool::file_header());
    let header = Part { path: PathBuf::new(), size: header.size(), held: Some(header) };
    let mut end = 0;
    let parts = [header].into_iter().chain(parts).map(|part| {
        end += part.size;
        (end, part.path.file_name().unwrap_or_default().to_string_lossy().into_owned(), part)
    });
    Arc::new(Joined { name, parts: parts.collect(), latest: Mutex::default() })
}

impl Joined {
    fn index_at(&self, offset: u64) -> usize {
        self.parts.partition_point(|&(end, ..)| end <= offset)
    }

    fn open(&self, index: usize, part: &Part) -> Option<Source> {
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        if latest.as_ref().is_none_or(|(known, _)| *known != index) {
            *latest = Some((index, part.held.clone().or_else(|| open(&part.path).ok())?));
        }
        latest.as_ref().map(|(_, source)| source.clone())
    }
}

impl ReadAt for Joined {
    fn name(&self) -> &str {
        &self.name
    }

    fn size(&self) -> u64 {
        self.parts.last().map_or(0, |&(end, ..)| end)
    }

    fn read_at(&self, mut offset: u64, mut buffer: &mut [u8]) -> Result<(), ReadError> {
        while !buffer.is_empty() {
            let index = self.index_at(offset);
            let (end, _, part) =
                self.parts.get(index).ok_or_else(|| ReadError("the file ends too early".into()))?;
            let (piece, rest) = buffer.split_at_mut((end - offset).min(buffer.len() as u64) as usize);
            // `--max-size` may have removed it by now. That is then damage, which costs no other file.
            if self
                .open(index, part)
                .is_none_or(|file| file.read_at(offset - (end - part.size), piece).is_err())
            {
                piece.fill(0);
            }
            (offset, buffer) = (offset + piece.len() as u64, rest);
        }
        Ok(())
    }

    fn part_at(&self, offset: u64) -> Option<&str> {
        self.parts.get(self.index_at(offset)).map(|(_, name, _)| name.as_str())
    }
}
