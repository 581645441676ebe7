//! The instructions of functions, with their source lines, for the assembly view.

use std::ops::Range;

use super::dwarf::DebugInfo;
use crate::address::ElfAddr;
use crate::binary::{CfiIndex, FileFinder, ModuleFiles, SymbolTable};
use crate::events::{Module, ModuleId};
use crate::profile::{FileId, MachineCode};

/// A function's code is cut at this many bytes.
const MAX_CODE: u64 = 4 << 20;

/// The code of each function that holds one of `addresses`, in address order. The cold part of a
/// function counts as one of its own. `file_id` gives the id of a source file's path, if it has one.
pub fn machine_code(
    id: ModuleId,
    module: &Module,
    files: &ModuleFiles,
    finder: &dyn FileFinder,
    addresses: &[ElfAddr],
    file_id: &mut dyn FnMut(&str) -> Option<FileId>,
) -> Vec<MachineCode> {
    let Some(binary) = &files.binary else { return Vec::new() };
    let table = SymbolTable::new(files);
    let mut cfi = binary.arch().map(|arch| CfiIndex::new(files, arch));
    let mut described = |address| cfi.as_mut()?.entry_at(address).map(|entry| entry.start..entry.end);
    let mut ranges: Vec<Range<ElfAddr>> = addresses
        .iter()
        .filter_map(|&address| table.range_at(address).or_else(|| described(address)))
        .collect();
    ranges.sort_by_key(|range| range.start);
    ranges.dedup();
    let read = |range: &Range<ElfAddr>| {
        let mut bytes = vec![0; (range.end.0 - range.start.0).min(MAX_CODE) as usize];
        let length = binary.read(range.start, &mut bytes);
        bytes.truncate(length);
        let (lines, calls) = Default::default();
        (length > 0).then_some(MachineCode { module: id, start: range.start, bytes, lines, calls })
    };
    let mut functions: Vec<MachineCode> = ranges.iter().filter_map(read).collect();
    if let Some(mut info) = DebugInfo::open(&module.path, files, finder) {
        info.describe(&mut functions, file_id);
    }
    functions
}
