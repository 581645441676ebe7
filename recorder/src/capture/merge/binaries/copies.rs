//! Programs move their own code to huge pages, where the kernel no longer says which file it came from.
//! Memory counts as a copy only if it holds what that file does.

use std::ops::Range;

use unspool_core::address::{FileOffset, ProcessAddr};
use unspool_core::binary::Elf;
use unspool_core::events::{Mapping, ModuleId, Segment};
use unspool_core::source::read_range;

use crate::capture::merge::host::Host;
use crate::capture::procfs::{self, Region};

/// How much of a copy is compared with its file.
const COMPARED_BYTES: u64 = 1 << 20;

/// Where a binary's code would lie, given that `part` is a mapping of that binary.
pub fn places_of_code(module: ModuleId, elf: &Elf, part: &Region) -> Vec<Mapping> {
    let page = procfs::page_size();
    let pages = |it: &Segment| {
        it.offset.0 / page * page..it.offset.0.saturating_add(it.size).saturating_add(page - 1) / page * page
    };
    let shift = |segment: &Segment| segment.address.0.wrapping_sub(segment.offset.0);
    let mut places = Vec::new();
    // Segments can share a page of the file, so there may be several answers.
    for holder in elf.loaded().filter(|segment| pages(segment).contains(&part.offset)) {
        let bias = part.addresses.start.wrapping_sub(part.offset).wrapping_sub(shift(&holder));
        for code in elf.segments() {
            let offsets = pages(&code);
            let [start, end] = [offsets.start, offsets.end]
                .map(|offset| ProcessAddr(offset.wrapping_add(shift(&code)).wrapping_add(bias)));
            places.push(Mapping { start, end, offset: FileOffset(offsets.start), module });
        }
    }
    places
}

/// The part of `mapping` that lies within `addresses`.
pub fn overlap(mapping: &Mapping, addresses: &Range<u64>) -> Option<Mapping> {
    let start = mapping.start.max(ProcessAddr(addresses.start));
    let end = mapping.end.min(ProcessAddr(addresses.end));
    (start < end).then(|| Mapping { start, end, offset: mapping.code_at(start).offset, ..*mapping })
}

/// Whether a thread's memory holds the code that `place` would put there. The rest of a page may differ.
pub fn is_copy(host: &dyn Host, tid: u32, place: &Mapping, elf: &Elf) -> bool {
    let offsets = place.offset.0..place.offset.0.saturating_add(place.end.0 - place.start.0);
    let within =
        |it: &Segment| it.offset.0.max(offsets.start)..it.offset.0.saturating_add(it.size).min(offsets.end);
    let Some(code) = elf.segments().iter().map(within).find(|code| !code.is_empty()) else { return false };
    let mut memory = vec![0; (code.end - code.start).min(COMPARED_BYTES) as usize];
    host.read_memory(tid, place.start.0 + (code.start - offsets.start), &mut memory) == memory.len()
        && read_range(&**elf.source(), code.start, memory.len() as u64).is_ok_and(|stored| stored == memory)
}
