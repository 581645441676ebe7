//! Finds the code of a core that does not list its files, as qemu's does not: the program by its name, and
//! its libraries in the dynamic loader's list.

use object::elf;

use super::mapped_files::{Area, Head};
use super::notes::Notes;
use super::{MappedCode, text_of, without_file};
use crate::address::ElfAddr;
use crate::binary::machine::begins_signal_return;
use crate::binary::{Elf, FileFinder, ModuleFiles};
use crate::events::{Arch, Identity, Module, ModuleKind, Segment};
use crate::memory::Memory;

const AT_ENTRY: u64 = 9;
const AT_EXECFN: u64 = 31;
const LONGEST_PATH: usize = 4096;
const LONGEST_SIGNAL_RETURN: usize = 16;
const MOST_LIBRARIES: usize = 4096;
const MOST_DYNAMIC_ENTRIES: u64 = 1024;

pub fn program_path(notes: &Notes, memory: &mut dyn Memory) -> String {
    let path = notes.auxiliary(AT_EXECFN).map(|address| text_of(&memory.bytes(address, LONGEST_PATH)));
    path.filter(|path| !path.is_empty()).or(notes.arguments.first().cloned()).unwrap_or(notes.name.clone())
}

/// None if the program was not found.
pub fn place(
    notes: &Notes,
    areas: &[Area],
    memory: &mut dyn Memory,
    arch: Arch,
    finder: &dyn FileFinder,
    code: &mut MappedCode,
) -> Option<()> {
    let (program, entry) =
        (without_file(ModuleKind::File, &program_path(notes, memory)), notes.auxiliary(AT_ENTRY)?);
    // Whole pages lie between where a program is and where it was linked to be.
    let could_have_run =
        |elf: &Elf| elf.arch() == Some(arch) && entry.wrapping_sub(elf.entry().0).is_multiple_of(4096);
    let files = ModuleFiles::find_where(&program, finder, could_have_run);
    let elf = files.binary.clone()?;
    let bias = entry.wrapping_sub(elf.entry().0);
    let module = code.declare(Module { segments: elf.segments(), ..program }, Some(files));
    for Segment { offset, size, address } in elf.segments() {
        let start = address.0.wrapping_add(bias);
        // A call can be the last instruction of a segment, and then returns to the byte after it.
        code.map(&(start..start.saturating_add(size).saturating_add(1)), offset.0, module);
    }

    for area in areas.iter().filter(|area| area.is_executable) {
        if begins_signal_return(arch, &memory.bytes(area.addresses.start, LONGEST_SIGNAL_RETURN)) {
            let module = code.declare(without_file(ModuleKind::Symbolic, Module::SIGNAL_RETURN), None);
            code.map(&area.addresses, 0, module);
            break;
        }
    }

    let first = first_link(&elf, bias, memory);
    let next = |&link: &u64| memory.word(link.checked_add(24)?).filter(|&next| next != 0);
    for link in Vec::from_iter(std::iter::successors(first, next).skip(1).take(MOST_LIBRARIES)) {
        let fields = [0, 8, 16].map(|offset| memory.word(link.wrapping_add(offset)));
        let [Some(start), Some(name), Some(dynamic)] = fields else { continue };
        let mut path = memory.bytes(name, LONGEST_PATH);
        if path.is_empty() {
            // The loader's own name is in the program.
            path.resize(LONGEST_PATH, 0);
            elf.read(ElfAddr(name.wrapping_sub(bias)), &mut path);
        }
        let identity = Head::at(start, memory).map_or(Identity::Unknown, |head| head.identity());
        let segments = vec![Segment::by_address(ElfAddr(0), dynamic.wrapping_sub(start))];
        let module = code
            .declare(Module { identity, segments, ..without_file(ModuleKind::File, &text_of(&path)) }, None);
        let inside = &areas[areas.partition_point(|area| area.addresses.start < start)..];
        if let Some(area) =
            inside.iter().take_while(|it| it.addresses.start < dynamic).find(|it| it.is_executable)
        {
            code.map(&area.addresses, area.addresses.start - start, module);
        }
    }
    Some(())
}

/// The program's own `struct link_map`. `DT_DEBUG` leads to the `struct r_debug` that points at it.
fn first_link(program: &Elf, bias: u64, memory: &mut dyn Memory) -> Option<u64> {
    let dynamic = program.section(".dynamic")?;
    let entries = 0..(dynamic.size / 16).min(MOST_DYNAMIC_ENTRIES);
    let mut entries = entries.map(|index| dynamic.address.0.wrapping_add(bias).wrapping_add(16 * index));
    let entry = entries.find(|&entry| memory.word(entry) == Some(elf::DT_DEBUG.0 as u64))?;
    let debug = memory.word(entry.checked_add(8)?)?;
    memory.word(debug.checked_add(8)?)
}
