//! The outside of a `.spool` file: a header, then checksummed blocks that can be found one by one.

use std::ops::Range;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::source::{ReadAt, ReadError, Source, read_range};

pub const MAGIC: [u8; 8] = *b"UNSPOOL\0";
pub const VERSION: u32 = 1;
/// The most bytes that a block may hold, compressed or not.
pub const MAX_PAYLOAD: usize = 16 << 20;

const FILE_HEADER_SIZE: u64 = 12;
const SYNC: [u8; 4] = [0xf5, b'B', b'L', b'K'];
const HEADER_SIZE: usize = 22;
const SEARCH_CHUNK: u64 = 1 << 16;

/// Compresses its input into one zstd frame. The caller brings it, since the core has no C.
pub type Compress<'a> = &'a mut dyn FnMut(&[u8]) -> Vec<u8>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FormatError {
    #[error("this is not a recording; make one with `recorder -- COMMAND`")]
    NotARecording,
    #[error("format version {0} is newer than version {VERSION}, which this release reads; update Unspool")]
    TooNew(u32),
    #[error("the recording is cut short or damaged before its first sample; copy or record it again")]
    NoRun,
    #[error("the file unpacks to far more than any recording of its size; copy or record it again")]
    Excessive,
    #[error("{0}")]
    Read(#[from] ReadError),
}

/// A part of the file that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Damage {
    #[error("the file ends inside the block at byte {0}")]
    CutShort(u64),
    #[error("no block starts at byte {0}")]
    BadHeader(u64),
    #[error("the block at byte {0} fails its checksum")]
    BadChecksum(u64),
    #[error("the block at byte {0} is larger than the limit of 16 MiB")]
    TooLarge(u64),
    #[error("the block at byte {0} does not decode")]
    Undecodable(u64),
    #[error("byte {0} cannot be read: {1}")]
    Unreadable(u64, ReadError),
}

impl Damage {
    pub fn offset(&self) -> u64 {
        use Damage::*;
        let (CutShort(at)
        | BadHeader(at)
        | BadChecksum(at)
        | TooLarge(at)
        | Undecodable(at)
        | Unreadable(at, _)) = self;
        *at
    }
}

pub fn file_header() -> Vec<u8> {
    [&MAGIC[..], &VERSION.to_le_bytes()].concat()
}

/// A block on its way to a file, not yet compressed.
#[derive(Clone, Debug)]
pub struct Block {
    pub kind: u16,
    pub payload: Vec<u8>,
}

impl Block {
    pub fn new(kind: u16, contents: &impl Serialize) -> Block {
        let payload = bincode::serde::encode_to_vec(contents, bincode::config::standard());
        Block { kind, payload: payload.expect("plain structs always serialize") }
    }

    pub fn encode(&self, compress: Compress) -> Vec<u8> {
        let stored = compress(&self.payload);
        let mut bytes = Vec::with_capacity(HEADER_SIZE + stored.len());
        bytes.extend(SYNC);
        bytes.extend(self.kind.to_le_bytes());
        bytes.extend((stored.len() as u32).to_le_bytes());
        bytes.extend((self.payload.len() as u32).to_le_bytes());
        bytes.extend(crc32fast::hash(&stored).to_le_bytes());
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes.extend(stored);
        bytes
    }
}

/// A block in a file, of which only the header has been read.
#[derive(Clone, Copy, Debug)]
pub struct StoredBlock {
    pub kind: u16,
    /// Where its header starts.
    pub offset: u64,
    stored_size: u32,
    pub payload_size: u32,
    checksum: u32,
}

impl StoredBlock {
    pub fn end(&self) -> u64 {
        self.offset + HEADER_SIZE as u64 + u64::from(self.stored_size)
    }

    pub fn decode<T: DeserializeOwned>(&self, source: &dyn ReadAt) -> Result<T, Damage> {
        // The limit counts numbers at their size in memory, not as varints.
        let config = bincode::config::standard().with_limit::<{ 2 * MAX_PAYLOAD }>();
        let decoded = bincode::serde::decode_from_slice(&self.payload(source)?, config);
        decoded.map(|(contents, _)| contents).map_err(|_| Damage::Undecodable(self.offset))
    }

    pub fn payload(&self, source: &dyn ReadAt) -> Result<Vec<u8>, Damage> {
        if self.stored_size.max(self.payload_size) as usize > MAX_PAYLOAD {
            return Err(Damage::TooLarge(self.offset));
        }
        let stored = read_range(source, self.offset + HEADER_SIZE as u64, self.stored_size.into())
            .map_err(|error| Damage::Unreadable(self.offset, error))?;
        if crc32fast::hash(&stored) != self.checksum {
            return Err(Damage::BadChecksum(self.offset));
        }
        let mut payload = vec![0; self.payload_size as usize];
        match zrip::decompress_to_slice(&stored, &mut payload) {
            Ok(size) if size == payload.len() => Ok(payload),
            _ => Err(Damage::Undecodable(self.offset)),
        }
    }

    fn parse(offset: u64, header: &[u8]) -> Option<StoredBlock> {
        let header: &[u8; HEADER_SIZE] = header.first_chunk()?;
        let field = |at: usize| u32::from_le_bytes(std::array::from_fn(|byte| header[at + byte]));
        (header.starts_with(&SYNC) && crc32fast::hash(&header[..18]) == field(18)).then(|| StoredBlock {
            kind: u16::from_le_bytes([header[4], header[5]]),
            offset,
            stored_size: field(6),
            payload_size: field(10),
            checksum: field(14),
        })
    }
}

/// The blocks of a file in order, or of several that were joined end to end. After damage it goes on at the next
/// intact header.
pub struct Blocks {
    source: Source,
    offset: u64,
    /// Where the file of the latest block begins.
    pub(super) file_start: u64,
    /// No other file begins before this.
    searched: u64,
}

impl Blocks {
    pub fn new(source: &Source) -> Result<Blocks, FormatError> {
        let header = read_range(&**source, 0, source.size().min(FILE_HEADER_SIZE))?;
        let version = header.strip_prefix(&MAGIC).ok_or(FormatError::NotARecording)?;
        match version.try_into().map(u32::from_le_bytes) {
            Ok(VERSION) => {
                Ok(Blocks { source: source.clone(), offset: FILE_HEADER_SIZE, file_start: 0, searched: 0 })
            }
            Ok(0) | Err(_) => Err(FormatError::NoRun),
            Ok(newer) => Err(FormatError::TooNew(newer)),
        }
    }

    fn read(&self, offset: u64, length: u64) -> Result<Vec<u8>, Damage> {
        read_range(&*self.source, offset, length.min(self.source.size() - offset))
            .map_err(|error| Damage::Unreadable(offset, error))
    }

    /// The first place in `range` that has `prefix` and then an intact header.
    fn search(&self, prefix: &[u8], range: Range<u64>) -> Result<Option<u64>, Damage> {
        let marker = [prefix, &SYNC].concat();
        for offset in range.clone().step_by(SEARCH_CHUNK as usize) {
            let length = SEARCH_CHUNK.min(range.end - offset) as usize;
            let chunk = self.read(offset, (length + prefix.len() + HEADER_SIZE) as u64)?;
            let mut markers = memchr::memmem::find_iter(&chunk, &marker).take_while(|&at| at < length);
            if let Some(at) = markers.find(|&at| StoredBlock::parse(0, &chunk[at + prefix.len()..]).is_some())
            {
                return Ok(Some(offset + at as u64));
            }
        }
        Ok(None)
    }

    /// Where to go on after damage at `offset`. The last block of a file that was cut reaches into the next file.
    fn resume(&mut self, offset: u64, is_cut: bool) -> Result<u64, Damage> {
        let size = self.source.size();
        let block = if is_cut { size } else { self.search(&[], offset + 1..size)?.unwrap_or(size) };
        let unsearched = std::mem::replace(&mut self.searched, block).max(self.file_start + 1)..block;
        Ok(self.search(&file_header(), unsearched)?.unwrap_or(block))
    }

    fn block_at(&mut self, mut offset: u64) -> Result<StoredBlock, Damage> {
        let mut header = self.read(offset, HEADER_SIZE as u64)?;
        if header.starts_with(&file_header()) {
            (self.file_start, offset) = (offset, offset + FILE_HEADER_SIZE);
            header = self.read(offset, HEADER_SIZE as u64)?;
        }
        match StoredBlock::parse(offset, &header) {
            Some(block) if block.end() <= self.source.size() => {
                (self.offset, self.searched) = (block.end(), self.searched.max(offset));
                Ok(block)
            }
            None if header.len() == HEADER_SIZE => {
                self.offset = self.resume(offset, false)?;
                Err(if self.offset < offset {
                    Damage::CutShort(self.offset - 1)
                } else {
                    Damage::BadHeader(offset)
                })
            }
            _ => {
                self.offset = self.resume(offset, true)?;
                Err(Damage::CutShort(offset))
            }
        }
    }
}

impl Iterator for Blocks {
    type Item = Result<StoredBlock, Damage>;

    fn next(&mut self) -> Option<Self::Item> {
        let offset = std::mem::replace(&mut self.offset, self.source.size());
        (offset < self.source.size()).then(|| self.block_at(offset))
    }
}
