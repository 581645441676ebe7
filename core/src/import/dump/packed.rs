//! Cores that are compressed with zstd or gzip. Those can only be read from the start, and hold more than fits
//! in memory, so each pass keeps what is likely to be needed.

use std::collections::BTreeSet;
use std::io::Read;
use std::ops::Range;

use flate2::bufread::MultiGzDecoder;
use rustc_hash::FxHashMap;

use crate::import::gzip;
use crate::import::sequential::stream;
use crate::source::{InMemory, Source};

const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";
/// A frame that a reader is to skip begins with one byte of 16 possible ones, and then these.
const SKIPPABLE_MAGIC: &[u8] = b"\x2a\x4d\x18";

const CHUNK: u64 = 16 << 10;
/// How much is kept that nobody has asked for. As much again may be kept on request.
const SPARE_BYTES: u64 = if cfg!(target_pointer_width = "64") { 1 << 30 } else { 96 << 20 };
/// What lies this near to a wanted byte is often wanted next.
const NEARBY: u64 = 2 << 20;
const MOST_PASSES: u32 = 8;
const MAX_UNPACKED: u64 = 1 << 40;

pub struct Packed {
    source: Source,
    stream: Box<dyn Read>,
    /// The number of the chunk that `stream` gives next.
    next: u64,
    passes: u32,
    /// Known once a pass has reached the end.
    size: Option<u64>,
    /// A bit for each chunk so far, set if it holds only zeros.
    zeros: Vec<u64>,
    chunks: FxHashMap<u64, Vec<u8>>,
    wanted: BTreeSet<u64>,
    spare_bytes: u64,
}

/// The first bytes of what a compressed file holds. None if it is not compressed.
pub fn start(source: &Source, length: u64) -> Option<Source> {
    let mut bytes = Vec::new();
    let _ = unpacking(source)?.take(length).read_to_end(&mut bytes);
    Some(InMemory::source(source.name(), bytes))
}

/// What a compressed file holds, up to any damage. None if it is not compressed.
fn unpacking(source: &Source) -> Option<Box<dyn Read>> {
    let mut magic = [0; 4];
    source.read_at(0, &mut magic).ok()?;
    let input = stream(source.clone());
    if magic.starts_with(gzip::MAGIC) {
        return Some(Box::new(MultiGzDecoder::new(input)));
    }
    let is_zstd = magic == ZSTD_MAGIC || magic.ends_with(SKIPPABLE_MAGIC);
    is_zstd.then(|| Box::new(zrip::FrameDecoder::new(input)) as _)
}

impl Packed {
    pub(super) fn open(source: &Source) -> Option<Packed> {
        let (stream, source) = (unpacking(source)?, source.clone());
        let (zeros, chunks, wanted) = Default::default();
        Some(Packed {
            source,
            stream,
            next: 0,
            passes: 1,
            size: None,
            zeros,
            chunks,
            wanted,
            spare_bytes: SPARE_BYTES,
        })
    }

    #[cfg(test)]
    pub(super) fn with_spare_bytes(self, spare_bytes: u64) -> Packed {
        Packed { spare_bytes, ..self }
    }

    /// Has a pass keep these bytes when it comes by.
    pub(super) fn expect(&mut self, offsets: Range<u64>) {
        let room = (16 * SPARE_BYTES / CHUNK).saturating_sub(self.wanted.len() as u64);
        self.wanted.extend((offsets.start / CHUNK..offsets.end.div_ceil(CHUNK)).take(room as usize));
    }

    pub(super) fn size(&mut self) -> u64 {
        while self.size.is_none() {
            self.advance();
        }
        self.size.unwrap_or(0)
    }

    /// Whether some reads have failed because they would have taken yet another pass.
    pub(super) fn has_given_up(&self) -> bool {
        self.passes > MOST_PASSES
    }

    pub(super) fn read(&mut self, offset: u64, buffer: &mut [u8]) -> usize {
        let mut done = 0;
        while done < buffer.len()
            && let Some(at) = offset.checked_add(done as u64)
            && let Some(rest @ [_, ..]) =
                self.chunk(at / CHUNK).and_then(|it| it.get((at % CHUNK) as usize..))
        {
            let length = rest.len().min(buffer.len() - done);
            buffer[done..][..length].copy_from_slice(&rest[..length]);
            done += length;
        }
        done
    }

    fn chunk(&mut self, number: u64) -> Option<&[u8]> {
        if self.size.is_some_and(|size| number >= size.div_ceil(CHUNK)) {
            return None;
        }
        if !self.has(number) {
            if number < self.next {
                self.passes = self.passes.saturating_add(1);
                (self.stream, self.next) = (unpacking(&self.source).filter(|_| !self.has_given_up())?, 0);
            }
            let offset = number * CHUNK;
            self.expect(offset.saturating_sub(NEARBY)..offset.saturating_add(NEARBY));
            self.wanted.insert(number);
            while self.next <= number && self.size.is_none_or(|size| self.next * CHUNK < size) {
                self.advance();
            }
        }
        if self.is_zero(number) {
            Some(&[0; CHUNK as usize])
        } else {
            self.chunks.get(&number).map(Vec::as_slice)
        }
    }

    fn has(&self, number: u64) -> bool {
        self.is_zero(number) || self.chunks.contains_key(&number)
    }

    fn is_zero(&self, number: u64) -> bool {
        let word = usize::try_from(number / 64).ok().and_then(|index| self.zeros.get(index));
        word.is_some_and(|word| word >> (number % 64) & 1 == 1)
    }

    fn advance(&mut self) {
        let (number, mut bytes) = (self.next, Vec::with_capacity(CHUNK as usize));
        // What came before an error is in `bytes`, and the file counts as cut there.
        let _ = self.stream.by_ref().take(CHUNK).read_to_end(&mut bytes);
        self.next += 1;
        if (bytes.len() as u64) < CHUNK || self.next * CHUNK >= MAX_UNPACKED {
            self.size = Some(number * CHUNK + bytes.len() as u64);
        }
        let budget =
            if self.wanted.contains(&number) { self.spare_bytes + SPARE_BYTES } else { self.spare_bytes };
        if bytes == [0; CHUNK as usize] {
            self.zeros.resize(self.zeros.len().max(number as usize / 64 + 1), 0);
            self.zeros[number as usize / 64] |= 1 << (number % 64);
        } else if (self.chunks.len() as u64) * CHUNK < budget {
            self.chunks.insert(number, bytes);
        }
    }
}
