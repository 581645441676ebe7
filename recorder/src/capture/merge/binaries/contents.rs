//! What a file holds where it is mapped as code, if that is not the code of an ELF file at its start.

use std::path::{Path, PathBuf};

use unspool_core::binary::{Elf, slice};
use unspool_core::events::{IN_ARCHIVE, Segment, base_name};
use unspool_core::source::{Source, read_range};

use crate::capture::procfs::Region;

/// A library can only be mapped from an archive if it begins on a page, and none is smaller than this.
const PAGE: u64 = 4096;
/// How far before its code a library may begin.
const MAX_DISTANCE: u64 = 256 << 20;
/// The fixed part of the header before each file in a zip. A name and an extra field of up to 64 KB follow.
const ZIP_HEADER: usize = 30;

/// An ELF file that is stored inside another file.
#[derive(Clone)]
pub struct Member {
    pub start: u64,
    pub size: u64,
    name: String,
}

impl Member {
    /// The one whose code is mapped in `region`.
    pub fn find(archive: &Source, region: &Region) -> Option<Member> {
        let last = region.offset.min(archive.size()) / PAGE;
        let starts = (1..=last).rev().take((MAX_DISTANCE / PAGE) as usize).map(|page| page * PAGE);
        let open =
            |start: u64| Some((start, Elf::open(slice(archive, start, archive.size() - start)?).ok()?));
        let is_mapped = |(start, elf): &(u64, Elf)| maps_code(region, region.offset - start, &elf.segments());
        let (start, elf) = starts.filter_map(open).find(is_mapped)?;
        let name = name_in_zip(archive, start).unwrap_or(format!("{}@{start:#x}", base_name(archive.name())));
        Some(Member { start, size: elf.stated_size().min(elf.source().size()), name })
    }

    pub fn path(&self, archive: &Path) -> PathBuf {
        let mut path = archive.as_os_str().to_owned();
        path.extend([IN_ARCHIVE.as_ref(), self.name.as_ref()]);
        path.into()
    }
}

/// Whether `region` holds any of these segments, if it begins at `offset` in their file.
pub fn maps_code(region: &Region, offset: u64, segments: &[Segment]) -> bool {
    let end = offset.saturating_add(region.addresses.end - region.addresses.start);
    segments.iter().any(|it| it.offset.0 < end && offset < it.offset.0.saturating_add(it.size))
}

/// Whether it is a PE file of machine code alone, as Wine maps them. Those of .NET have a header for their
/// runtime, which names their code in its perf map.
pub fn is_windows_binary(file: &Source) -> bool {
    const PE32_PLUS: u32 = 0x20b;
    const RUNTIME_DIRECTORY: u64 = 14;
    let number = |offset| read_range(&**file, offset, 4).ok()?.try_into().ok().map(u32::from_le_bytes);
    let runtime_header = || {
        let header = u64::from(number(0x3c)?);
        let optional = (number(0)? as u16 == 0x5a4d && number(header)? == 0x4550).then_some(header + 24)?;
        let directories = optional + if number(optional)? & 0xffff == PE32_PLUS { 112 } else { 96 };
        number(directories + 8 * RUNTIME_DIRECTORY)
    };
    runtime_header() == Some(0)
}

fn name_in_zip(archive: &Source, start: u64) -> Option<String> {
    let reach = start.min(ZIP_HEADER as u64 + (128 << 10));
    let before = read_range(&**archive, start - reach, reach).ok()?;
    (0..before.len()).rev().map(|at| &before[at..]).find_map(|header| {
        let (fixed, rest) = header.split_first_chunk::<ZIP_HEADER>()?;
        let [b'P', b'K', 3, 4, .., a, b, c, d] = *fixed else { return None };
        let [name, extra] = [[a, b], [c, d]].map(|length| usize::from(u16::from_le_bytes(length)));
        (name > 0 && name + extra == rest.len()).then(|| String::from_utf8_lossy(&rest[..name]).into_owned())
    })
}
