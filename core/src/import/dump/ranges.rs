//! The memory that a dump holds: ranges of addresses, each at some place in the file.

use std::ops::Range;

use super::contents::Contents;
use crate::memory::Memory;

#[derive(Clone, Copy)]
pub struct Stored {
    pub address: u64,
    pub offset: u64,
    pub size: u64,
}

pub struct StoredMemory {
    pub contents: Contents,
    /// In address order, without overlaps.
    ranges: Vec<Stored>,
}

impl StoredMemory {
    pub fn new(contents: Contents, mut all: Vec<Stored>) -> StoredMemory {
        all.retain(|it| it.address.checked_add(it.size).and(it.offset.checked_add(it.size)).is_some());
        all.sort_unstable_by_key(|range| range.address);
        let (mut ranges, mut covered) = (Vec::new(), 0_u64);
        for Stored { address, offset, size } in all {
            let known = covered.saturating_sub(address);
            if known < size {
                ranges.push(Stored { address: address + known, offset: offset + known, size: size - known });
                covered = address + size;
            }
        }
        StoredMemory { contents, ranges }
    }

    /// Where in the file the bytes from `address` to the end of its range are.
    pub fn offsets_from(&self, address: u64) -> Option<Range<u64>> {
        let range = self.ranges[..self.ranges.partition_point(|range| range.address <= address)].last()?;
        let skipped = Some(address - range.address).filter(|&skipped| skipped < range.size)?;
        Some(range.offset + skipped..range.offset + range.size)
    }

    /// Says that up to `length` bytes from `address` will be read.
    pub fn expect(&mut self, address: u64, length: u64) {
        if let Some(offsets) = self.offsets_from(address) {
            self.contents.expect(offsets.start..offsets.end.min(offsets.start.saturating_add(length)));
        }
    }
}

impl Memory for StoredMemory {
    fn read(&mut self, address: u64, buffer: &mut [u8]) -> usize {
        let mut done = 0;
        while done < buffer.len()
            && let Some(offsets) = self.offsets_from(address + done as u64)
        {
            let length = (offsets.end - offsets.start).min((buffer.len() - done) as u64) as usize;
            let read = self.contents.read(offsets.start, &mut buffer[done..][..length]);
            done += read;
            if read < length {
                break;
            }
        }
        done
    }

    fn lapse(&self) -> Option<&'static str> {
        self.contents.has_given_up().then_some(
            "Not all that was needed could be read from this compressed core, so frames may be missing. Unpack it \
             first.",
        )
    }
}
