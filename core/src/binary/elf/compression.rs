//! Compressed sections: zlib, zstd, the older `.zdebug` form, and the xz of MiniDebugInfo.

use std::io::{self, Write};

use object::elf::{self, CompressionHeader32, CompressionHeader64};
use object::read::elf::CompressionHeader;
use object::{LittleEndian as LE, pod};

use super::{Elf, ElfError, SectionHeader};
use crate::source::ReadError;

/// The most that one section may hold once decompressed.
pub const MAX_DECOMPRESSED: u64 = (2 << 30) - 1;
/// Deflate cannot do better than this, and no debug information comes near it.
const MAX_RATIO: u64 = 1032;
const DAMAGED: ElfError = ElfError::Damaged("compressed section");

pub fn decompress_xz(mut stored: &[u8]) -> Result<Vec<u8>, ElfError> {
    let limit = (stored.len() as u64 * MAX_RATIO).min(MAX_DECOMPRESSED);
    let mut output = Limited { bytes: Vec::new(), limit };
    lzma_rs::xz_decompress(&mut stored, &mut output).map_err(|_| DAMAGED)?;
    Ok(output.bytes)
}

pub(super) fn decompress(elf: &Elf, section: &SectionHeader, stored: &[u8]) -> Result<Vec<u8>, ElfError> {
    let header = match (section.flags.contains(elf::SHF_COMPRESSED), elf.is_64()) {
        (true, true) => split_header::<CompressionHeader64<LE>>(stored),
        (true, false) => split_header::<CompressionHeader32<LE>>(stored),
        (false, _) => split_zdebug_header(stored),
    };
    let (format, size, data) = header.ok_or(DAMAGED)?;
    if size > MAX_DECOMPRESSED {
        return Err(ElfError::TooLarge(size));
    }
    if size > data.len() as u64 * MAX_RATIO {
        return Err(DAMAGED);
    }
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(size as usize).map_err(|error| ReadError(error.to_string()))?;
    bytes.resize(size as usize, 0);
    let written = match format {
        elf::ELFCOMPRESS_ZLIB => {
            let (written, status) = zlib_rs::decompress_slice(&mut bytes, data, Default::default());
            (status == zlib_rs::ReturnCode::Ok).then_some(written.len())
        }
        elf::ELFCOMPRESS_ZSTD => zrip::decompress_to_slice(data, &mut bytes).ok(),
        _ => None,
    };
    if written == Some(bytes.len()) { Ok(bytes) } else { Err(DAMAGED) }
}

fn split_header<H>(stored: &[u8]) -> Option<(elf::CompressionType, u64, &[u8])>
where
    H: CompressionHeader<Endian = LE>,
{
    let (header, data) = pod::from_bytes::<H>(stored).ok()?;
    Some((header.ch_type(LE), header.ch_size(LE).into(), data))
}

fn split_zdebug_header(stored: &[u8]) -> Option<(elf::CompressionType, u64, &[u8])> {
    let (size, data) = stored.strip_prefix(b"ZLIB")?.split_first_chunk()?;
    Some((elf::ELFCOMPRESS_ZLIB, u64::from_be_bytes(*size), data))
}

struct Limited {
    bytes: Vec<u8>,
    limit: u64,
}

impl Write for Limited {
    fn write(&mut self, more: &[u8]) -> io::Result<usize> {
        if self.bytes.len() as u64 + more.len() as u64 > self.limit {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.bytes.try_reserve(more.len())?;
        self.bytes.write(more)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
