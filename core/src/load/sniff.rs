//! Tells files apart by their content, also through gzip.

use crate::import::dump::{self, packed};
use crate::import::{ImportError, folded, gzip, head_as_text, perf_data, perf_script, pprof};
use crate::source::{ReadError, Source, read_range};
use crate::{share, spool};

const HEAD_SIZE: u64 = 4096;
const ARCHIVE_MAGICS: [&[u8]; 6] =
    [gzip::MAGIC, b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"PK\x03\x04", b"7z\xbc\xaf"];
const TAR_MAGIC_OFFSET: usize = 257;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    Recording,
    Shared,
    PerfData,
    Folded,
    PerfScript,
    Pprof,
    Core,
    Minidump,
    Elf,
    Archive,
    Html,
    Text,
    Empty,
    Unknown,
}

/// A profile that is compressed with gzip has the kind of what it holds, and so has a core in zstd.
pub fn sniff(source: &Source) -> Result<FileKind, ReadError> {
    let Some(start) = packed::start(source, HEAD_SIZE) else { return sniff_plain(source) };
    Ok(match sniff_plain(&start)? {
        FileKind::Core => FileKind::Core,
        inner if inner.is_profile() && is_gzip(source)? => inner,
        _ => FileKind::Archive,
    })
}

/// A profile without any compression, and its kind. A core is too large for that, and its reader unpacks it.
pub(super) fn unpacked(source: &Source) -> Result<(Source, FileKind), ImportError> {
    let kind = sniff(source)?;
    if !kind.is_profile() || kind == FileKind::Core || !is_gzip(source)? {
        return Ok((source.clone(), kind));
    }
    let source = gzip::unpack(source)?;
    Ok((source.clone(), sniff_plain(&source)?))
}

fn is_gzip(source: &Source) -> Result<bool, ReadError> {
    Ok(head_of(source)?.starts_with(gzip::MAGIC))
}

fn head_of(source: &Source) -> Result<Vec<u8>, ReadError> {
    read_range(&**source, 0, source.size().min(HEAD_SIZE))
}

fn sniff_plain(source: &Source) -> Result<FileKind, ReadError> {
    let head = &head_of(source)?[..];
    let text = &head_as_text(head);
    let is_tar = head.get(TAR_MAGIC_OFFSET..).is_some_and(|rest| rest.starts_with(b"ustar"));
    Ok(match head {
        [] => FileKind::Empty,
        _ if head.starts_with(&spool::MAGIC) && share::is_shared(source) => FileKind::Shared,
        _ if head.starts_with(&spool::MAGIC) => FileKind::Recording,
        _ if perf_data::is_perf_data(head) => FileKind::PerfData,
        _ if dump::is_core(head) => FileKind::Core,
        _ if dump::is_minidump(head) => FileKind::Minidump,
        [0x7f, b'E', b'L', b'F', ..] => FileKind::Elf,
        _ if is_tar || ARCHIVE_MAGICS.iter().any(|magic| head.starts_with(magic)) => FileKind::Archive,
        _ if head.get(..14).is_some_and(|start| start.eq_ignore_ascii_case(b"<!doctype html")) => {
            FileKind::Html
        }
        _ if pprof::is_pprof(head) => FileKind::Pprof,
        _ if text.contains('\0') => FileKind::Unknown,
        _ if perf_script::is_perf_script(text) && !folded::is_clearly_folded(text) => FileKind::PerfScript,
        _ if folded::is_folded(text) => FileKind::Folded,
        _ => FileKind::Text,
    })
}

/// Whether a file that passes for folded stacks may as well be other text, such as `Build 42`.
pub fn is_doubtful(source: &Source) -> bool {
    let source = packed::start(source, HEAD_SIZE).unwrap_or(source.clone());
    let head = head_as_text(&head_of(&source).unwrap_or_default());
    folded::is_folded(&head) && !folded::is_clearly_folded(&head)
}

impl FileKind {
    pub fn is_profile(self) -> bool {
        matches!(self, FileKind::Recording | FileKind::Shared | FileKind::PerfData)
            || self.has_only_names()
            || self.is_dump()
    }

    pub fn is_dump(self) -> bool {
        matches!(self, FileKind::Core | FileKind::Minidump)
    }

    pub fn has_only_names(self) -> bool {
        matches!(self, FileKind::Folded | FileKind::PerfScript | FileKind::Pprof)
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
                "this is text, but not folded stacks (`main;work 12`) or what `perf script` prints; give a .spool, a \
                 perf.data or a pprof profile"
            }
            FileKind::Empty => "the file is empty; copy or record it again",
            _ => {
                "this is not a recording; give a .spool, a perf.data, a pprof profile, folded stacks, a core or a minidump"
            }
        }
    }
}
