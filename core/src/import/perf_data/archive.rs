//! The archives that hold a recording's binaries: the tar files of `perf archive`, and Android's packages.

use std::io::{self, Read};

use super::apk;
use crate::import::sequential::stream;
use crate::source::{InMemory, Source};

/// Members are held in memory, since a compressed archive cannot be read by ranges.
const MAX_UNPACKED: u64 = 2 << 30;

#[derive(Debug, thiserror::Error)]
pub enum ArchiveError {
    #[error("this archive cannot be read ({0}); unpack it and use its folder")]
    Unreadable(#[from] io::Error),
    #[error("this archive holds more than 2 GB; unpack it and use its folder")]
    TooLarge,
}

/// Whether a file that starts with these bytes is a zip file or a tar file, plain or compressed with bzip2.
pub fn is_archive(head: &[u8]) -> bool {
    apk::is_zip(head) || is_bzip2(head) || head.get(257..262) == Some(b"ustar")
}

/// A tar file's regular files or a zip's libraries, each named by the archive and its path in it.
pub fn unpack(source: &Source) -> Result<Vec<Source>, ArchiveError> {
    let mut bytes = stream(&**source);
    if apk::is_zip(io::BufRead::fill_buf(&mut bytes)?) {
        return Ok(apk::libraries(source, MAX_UNPACKED)?);
    }
    let reader: Box<dyn Read> = match is_bzip2(io::BufRead::fill_buf(&mut bytes)?) {
        true => Box::new(bzip2::bufread::MultiBzDecoder::new(bytes)),
        false => Box::new(bytes),
    };
    let mut archive = tar::Archive::new(reader.take(MAX_UNPACKED));
    let mut members = Vec::new();
    for entry in archive.entries()? {
        let mut entry = entry?;
        if entry.raw_file_position().saturating_add(entry.size()) >= MAX_UNPACKED {
            return Err(ArchiveError::TooLarge);
        }
        if entry.header().entry_type().is_file() {
            let name = format!("{}/{}", source.name(), String::from_utf8_lossy(&entry.path_bytes()));
            let mut contents = Vec::new();
            contents.try_reserve_exact(entry.size() as usize).map_err(io::Error::from)?;
            entry.read_to_end(&mut contents)?;
            members.push(InMemory::source(name, contents));
        }
    }
    Ok(members)
}

fn is_bzip2(head: &[u8]) -> bool {
    head.starts_with(b"BZh") && head.get(4..10) == Some(b"1AY&SY")
}
