//! The bytes of a dump, compressed or not.

use std::ops::Range;

use super::packed::Packed;
use crate::binary::Paged;
use crate::source::Source;

pub enum Contents {
    Plain(Box<Paged>),
    Packed(Box<Packed>),
}

impl Contents {
    pub fn open(source: &Source) -> Contents {
        match Packed::open(source) {
            Some(packed) => Contents::Packed(packed.into()),
            None => Contents::Plain(Paged::new(source.clone()).into()),
        }
    }

    /// Reads as much as there is, and returns how many bytes.
    pub fn read(&mut self, offset: u64, buffer: &mut [u8]) -> usize {
        match self {
            Contents::Plain(pages) => pages.read(offset, buffer),
            Contents::Packed(packed) => packed.read(offset, buffer),
        }
    }

    /// None unless all are there. The caller bounds `length`.
    pub fn exactly(&mut self, offset: u64, length: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length];
        (self.read(offset, &mut bytes) == length).then_some(bytes)
    }

    /// Says what will be read, which spares a compressed file further passes.
    pub fn expect(&mut self, offsets: Range<u64>) {
        if let Contents::Packed(packed) = self {
            packed.expect(offsets);
        }
    }

    /// A compressed file is read to its end for this.
    pub fn size(&mut self) -> u64 {
        match self {
            Contents::Plain(pages) => pages.source().size(),
            Contents::Packed(packed) => packed.size(),
        }
    }

    pub fn has_given_up(&self) -> bool {
        matches!(self, Contents::Packed(packed) if packed.has_given_up())
    }
}
