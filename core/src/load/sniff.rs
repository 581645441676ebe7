//! Tells files apart by their content.

use crate::import::{folded, perf_data};
use crate::source::{ReadError, Source, read_range};
use crate::{share, spool};

const HEAD_SIZE: u64 = 4096;
const ARCHIVE_MAGICS: [&[u8]; 6] =
    [b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"PK\x03\x04", b"7z\xbc\xaf"];
const TAR_MAGIC_OFFSET: usize = 257;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    Recording,
    Shared,
    PerfData,
    Folded,
    Elf,
    Archive,
    Html,
    Text,
    Empty,
    Unknown,
}

pub fn sniff(source: &Source) -> Result<FileKind, ReadError> {
    let head = &read_range(&**source, 0, source.size().min(HEAD_SIZE))?[..];
    let is_tar = head.get(TAR_MAGIC_OFFSET..).is_some_and(|rest| rest.starts_with(b"ustar"));
    Ok(match head {
        [] => FileKind::Empty,
        _ if head.starts_with(&spool::MAGIC) && share::is_shared(source) => FileKind::Shared,
        _ if head.starts_with(&spool::MAGIC) => FileKind::Recording,
        _ if perf_data::is_perf_data(head) => FileKind::PerfData,
        [0x7f, b'E', b'L', b'F', ..] => FileKind::Elf,
        _ if is_tar || ARCHIVE_MAGICS.iter().any(|magic| head.starts_with(magic)) => FileKind::Archive,
        _ if head.get(..14).is_some_and(|start| start.eq_ignore_ascii_case(b"<!doctype html")) => {
            FileKind::Html
        }
        _ if folded::is_folded(head) => FileKind::Folded,
        _ if !head.contains(&0) => FileKind::Text,
        _ => FileKind::Unknown,
    })
}

/// Whether a file that passes for folded stacks may as well be other text, such as `Build 42`.
pub fn is_doubtful(source: &Source) -> bool {
    let head = read_range(&**source, 0, source.size().min(HEAD_SIZE));
    head.is_ok_and(|head| folded::is_folded(&head) && !folded::is_clearly_folded(&head))
}

impl FileKind {
    pub fn is_profile(self) -> bool {
        matches!(self, FileKind::Recording | FileKind::Shared | FileKind::PerfData | FileKind::Folded)
    }

    /// Why such a file is no profile, and what to do.
    pub fn refusal(self) -> &'static str {
        match self {
            FileKind::Elf => {
                "this is a binary, not a recording; record it with `recorder -- PROGRAM`, or pass it with --binaries"
            }
            FileKind::Archive => "this is a compressed file or an archive; unpack this first",
            FileKind::Html => "this is a web page, not a recording; open it in a browser",
            FileKind::Text => {
                "this is text, but not folded stacks (`main;work 12`); give a .spool or a perf.data file"
            }
            FileKind::Empty => "the file is empty; copy or record it again",
            _ => "this is not a recording; give a .spool, a perf.data or folded stacks",
        }
    }
}
