//! Profiles that are compressed with gzip.

use std::io::Read;

use flate2::bufread::MultiGzDecoder;

use super::ImportError;
use super::sequential::stream;
use crate::source::{InMemory, Source};

pub const MAGIC: &[u8] = b"\x1f\x8b";
/// It is held in memory, since a compressed file cannot be read by ranges.
const MAX_UNPACKED: u64 = 2 << 30;

pub fn unpack(source: &Source) -> Result<Source, ImportError> {
    let mut bytes = Vec::new();
    match MultiGzDecoder::new(stream(&**source)).take(MAX_UNPACKED).read_to_end(&mut bytes) {
        Ok(length) if length as u64 == MAX_UNPACKED => Err(ImportError::TooLargeUnpacked),
        Ok(_) => Ok(InMemory::source(source.name(), bytes)),
        Err(error) => Err(ImportError::Gzip(error)),
    }
}
