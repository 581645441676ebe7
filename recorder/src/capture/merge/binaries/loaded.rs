//! Puts a binary together from a process's memory, when its file is deleted and cannot be opened.
//!
//! That gives its code, unwind tables and exported names. The program's own data are never read.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use unspool_core::binary::Elf;
use unspool_core::events::Segment;
use unspool_core::source::InMemory;

use super::contents::maps_code;
use crate::capture::procfs::{self, Region};

const MAX_SIZE: u64 = 1 << 30;
const BLOCK: u64 = 1 << 20;
const MAX_DYNAMIC: u64 = 64 << 10;
const HEADERS: u64 = 4096;
/// The fields of a 64-bit ELF header that tell of section headers, which are not loaded.
const SECTION_FIELDS: [Range<usize>; 2] = [40..48, 60..64];

/// A temporary file with the constant parts of the binary that `region` is mapped from.
pub fn rebuild(tid: u32, region: &Region) -> Option<File> {
    let parts = procfs::regions_of_file(tid, region);
    // An address may have come to hold another part of the file, or another file.
    let is_mapped = |address: u64, offset: u64| {
        let part = parts.iter().find(|part| part.addresses.contains(&address));
        part.is_some_and(|part| part.offset_at(address) == offset)
    };
    let read = |address: u64, offset: u64, size: u64| {
        let mut bytes = is_mapped(address, offset).then(|| vec![0; size as usize])?;
        (procfs::read_memory(tid, address, &mut bytes) == bytes.len()).then_some(bytes)
    };
    let first =
        parts.iter().rfind(|part| part.offset == 0 && part.addresses.start <= region.addresses.start)?;
    let mut headers = read(first.addresses.start, 0, HEADERS)?;
    SECTION_FIELDS.into_iter().for_each(|field| headers[field].fill(0));
    let elf = Elf::open(InMemory::source("", headers.clone())).ok()?;
    let segments: Vec<Segment> = elf.constant_segments().collect();
    let is_usable =
        elf.is_64() && elf.loaded_size() <= MAX_SIZE && maps_code(region, region.offset, &segments);
    if !is_usable || !is_mapped(region.addresses.start, region.offset) {
        return None;
    }

    let bias = first.addresses.start.wrapping_sub(elf.first_address().0);
    let file = tempfile::tempfile().ok()?;
    file.set_len(elf.loaded_size()).ok()?;
    for Segment { offset, size, address } in segments {
        for done in (0..size).step_by(BLOCK as usize) {
            let (address, offset) = (address.0.wrapping_add(bias).wrapping_add(done), offset.0 + done);
            file.write_all_at(&read(address, offset, BLOCK.min(size - done))?, offset).ok()?;
        }
    }
    if let Some(dynamic) = elf.section_header(".dynamic") {
        let address = dynamic.address.0.wrapping_add(bias);
        let mut entries = read(address, dynamic.offset, dynamic.size.min(MAX_DYNAMIC))?;
        undo_relocation(&mut entries, &elf, bias);
        file.write_all_at(&entries, dynamic.offset).ok()?;
    }
    file.write_all_at(&headers[..SECTION_FIELDS[1].end], 0).ok()?;
    Some(file)
}

/// glibc's loader moves the addresses in the dynamic section to where the binary lies, and musl's does not.
fn undo_relocation(entries: &mut [u8], elf: &Elf, bias: u64) {
    let is_own = |address: u64| elf.loaded().any(|it| address.wrapping_sub(it.address.0) < it.size);
    for value in entries.as_chunks_mut().0.iter_mut().skip(1).step_by(2) {
        let moved_back = u64::from_le_bytes(*value).wrapping_sub(bias);
        if is_own(moved_back) {
            *value = moved_back.to_le_bytes();
        }
    }
}
