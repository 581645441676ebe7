//! Views of a source: a part of it, and a cache for many small reads.

use std::sync::{Arc, Mutex, PoisonError};

use crate::source::{ReadAt, ReadError, Source};

/// Most reads are a few scattered bytes, for which copying more than this costs more than the call.
const PAGE: usize = 1024;
const SLOTS: usize = 128;

/// A part of `whole` as a file of its own, if it lies within it.
pub fn slice(whole: &Source, start: u64, size: u64) -> Option<Source> {
    named_slice(whole, whole.name(), start, size)
}

/// The same, for a part with a name of its own.
pub fn named_slice(whole: &Source, name: &str, start: u64, size: u64) -> Option<Source> {
    let inside = start.checked_add(size)? <= whole.size();
    inside.then(|| Arc::new(Slice { whole: whole.clone(), name: name.into(), start, size }) as Source)
}

/// A source behind a few cached pages.
pub struct Paged {
    source: Source,
    /// Page `n` can only be in slot `n % SLOTS`.
    slots: Mutex<[Option<Page>; SLOTS]>,
}

/// A page's number and its bytes.
type Page = (u64, Vec<u8>);

impl Paged {
    pub fn new(source: Source) -> Paged {
        Paged { source, slots: Mutex::new([const { None }; SLOTS]) }
    }

    pub fn source(&self) -> &Source {
        &self.source
    }

    /// Reads as much as there is, and returns how many bytes.
    pub fn read(&self, offset: u64, buffer: &mut [u8]) -> usize {
        let length = self.source.size().saturating_sub(offset).min(buffer.len() as u64) as usize;
        if length > 8 * PAGE {
            return self.source.read_at(offset, &mut buffer[..length]).map_or(0, |()| length);
        }
        let mut done = 0;
        self.scan(offset, |bytes| {
            let count = bytes.len().min(length - done);
            buffer[done..done + count].copy_from_slice(&bytes[..count]);
            done += count;
            done < length
        });
        done
    }

    /// The bytes from `offset` to the next zero, cut at `limit`.
    pub fn string(&self, offset: u64, limit: usize) -> Vec<u8> {
        let mut string = Vec::new();
        self.scan(offset, |bytes| {
            let end = memchr::memchr(0, bytes);
            string.extend_from_slice(&bytes[..end.unwrap_or(bytes.len())]);
            end.is_none() && string.len() < limit
        });
        string.truncate(limit);
        string
    }

    /// Hands over the bytes from `offset` on, a page at a time, while `wants_more` says so.
    fn scan(&self, mut offset: u64, mut wants_more: impl FnMut(&[u8]) -> bool) {
        let mut slots = self.slots.lock().unwrap_or_else(PoisonError::into_inner);
        while offset < self.source.size() {
            let number = offset / PAGE as u64;
            let start = number * PAGE as u64;
            let page = match &mut slots[number as usize % SLOTS] {
                Some((held, page)) if *held == number => page,
                slot => {
                    let mut page = slot.take().map(|(_, page)| page).unwrap_or_default();
                    page.resize((self.source.size() - start).min(PAGE as u64) as usize, 0);
                    let Ok(()) = self.source.read_at(start, &mut page) else { return };
                    &mut slot.insert((number, page)).1
                }
            };
            if !wants_more(&page[(offset - start) as usize..]) {
                return;
            }
            offset = start + PAGE as u64;
        }
    }
}

struct Slice {
    whole: Source,
    name: String,
    start: u64,
    size: u64,
}

impl ReadAt for Slice {
    fn name(&self) -> &str {
        &self.name
    }

    fn size(&self) -> u64 {
        self.size
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<(), ReadError> {
        if offset.saturating_add(buffer.len() as u64) > self.size {
            return Err(ReadError("the section ends too early".into()));
        }
        self.whole.read_at(self.start + offset, buffer)
    }
}
