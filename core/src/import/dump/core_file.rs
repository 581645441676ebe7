//! ELF core files, as the kernel, gcore and qemu write them.

use std::ops::Range;

use object::elf::{self, FileHeader64, ProgramHeader64, SectionHeader64};
use object::read::elf::{FileHeader as _, ProgramHeader as _};
use object::{LittleEndian as LE, Pod, pod};

use super::contents::Contents;
use super::mapped_files::{self, Area, HEADER_PAGE};
use super::notes::Notes;
use super::ranges::{Stored, StoredMemory};
use super::{Dump, DumpError, MappedCode, link_map};
use crate::binary::FileFinder;
use crate::events::{Arch, Run};
use crate::source::Source;

/// Sixteen times the kernel's default limit on a process's mappings.
const MOST_SEGMENTS: usize = 1 << 20;
const MOST_NOTE_SEGMENTS: usize = 8;
const AT_SYSINFO_EHDR: u64 = 33;
/// A stack of the usual size ends within this distance.
const STACK_BYTES: u64 = 8 << 20;
/// The same for a stack that lies amid other data.
const SHALLOW_STACK_BYTES: u64 = 64 << 10;
const MACH_O_CORE: [u8; 4] = [4, 0, 0, 0];

type Header = FileHeader64<LE>;
type Segment = ProgramHeader64<LE>;

/// Also true for the cores that are then refused by name.
pub fn is_core(head: &[u8]) -> bool {
    match head {
        [0x7f, b'E', b'L', b'F', ..] => matches!(head.get(16..18), Some([4, 0] | [0, 4])),
        [0xce | 0xcf, 0xfa, 0xed, 0xfe, ..] => head.get(12..16) == Some(&MACH_O_CORE),
        _ => head.starts_with(b"KDUMP   "),
    }
}

/// `finder` is asked only for the files that the core does not describe well enough.
pub fn read_core(source: &Source, finder: &dyn FileFinder) -> Result<Dump, DumpError> {
    read_contents(Contents::open(source), finder)
}

pub(super) fn read_contents(mut contents: Contents, finder: &dyn FileFinder) -> Result<Dump, DumpError> {
    let header = table::<Header>(&mut contents, 0, 1).ok_or(DumpError::Damaged("core", "header"))?[0];
    let arch = architecture(&header)?;
    let segments = segments(&mut contents, &header).ok_or(DumpError::Damaged("core", "list of segments"))?;
    let of_kind = |kind| segments.iter().filter(move |segment| segment.p_type(LE) == kind);
    for segment in of_kind(elf::PT_LOAD) {
        let offsets = offsets(segment);
        contents.expect(offsets.start..offsets.end.min(offsets.start.saturating_add(HEADER_PAGE as u64)));
    }
    let mut notes = Notes::default();
    for segment in of_kind(elf::PT_NOTE).take(MOST_NOTE_SEGMENTS) {
        notes.read(&mut contents, offsets(segment), arch)?;
    }

    let stored =
        |it: &Segment| Stored { address: it.p_vaddr(LE), offset: it.p_offset(LE), size: it.p_filesz(LE) };
    let mut memory = StoredMemory::new(contents, of_kind(elf::PT_LOAD).map(stored).collect());
    let stack_pointers = notes.threads.iter().filter_map(|thread| thread.registers.as_ref()?.get(arch.sp()));
    let mut stack_pointers: Vec<u64> = stack_pointers.map(|sp| sp.0).collect();
    stack_pointers.sort_unstable();
    for &sp in &stack_pointers {
        let left = memory.offsets_from(sp).map_or(0, |offsets| offsets.end - offsets.start);
        memory.expect(sp, if left <= STACK_BYTES { left } else { SHALLOW_STACK_BYTES });
    }
    let size = memory.contents.size();
    let expected =
        segments.iter().map(offsets).filter(|it| !it.is_empty()).map(|it| it.end).max().unwrap_or(0);
    if notes.threads.is_empty() {
        let damaged = DumpError::Damaged("core", "list of threads");
        return Err(if size < expected { DumpError::CutBeforeThreads { size, expected } } else { damaged });
    }
    let are_notes_cut = of_kind(elf::PT_NOTE).any(|segment| offsets(segment).end > size);
    let mut warnings = Vec::from_iter((size < expected).then(|| cut_short(size, expected, are_notes_cut)));

    let pid = notes.pid.unwrap_or(notes.threads[0].tid);
    let mut areas: Vec<Area> = of_kind(elf::PT_LOAD).map(area).collect();
    areas.sort_unstable_by_key(|area| area.addresses.start);
    let (mut code, vdso) = (MappedCode::default(), notes.auxiliary(AT_SYSINFO_EHDR));
    if let Some(files) = &notes.files {
        // Some programs' stacks are executable, and addresses in those are still no code.
        let holds_stack = |area: &Area| {
            let above = stack_pointers.get(stack_pointers.partition_point(|&sp| sp < area.addresses.start));
            above.is_some_and(|sp| area.addresses.contains(sp))
        };
        let generated = areas.iter().filter(|area| area.is_executable && !holds_stack(area));
        let files = mapped_files::place(files, &areas, &mut memory, arch, finder, &mut code);
        let is_free =
            |area: &&Area| !files.contains(&area.addresses.start) && Some(area.addresses.start) != vdso;
        code.map_generated(pid, generated.filter(is_free).map(|area| area.addresses.clone()));
    } else if link_map::place(&notes, &areas, &mut memory, arch, finder, &mut code).is_none()
        && !are_notes_cut
    {
        warnings.push(format!(
            "This core does not list its files. To learn them, the program `{}` is needed under that name.",
            link_map::program_path(&notes, &mut memory)
        ));
    }
    vdso.inspect(|&address| mapped_files::place_vdso(address, &areas, &mut memory, &mut code));

    let Notes { mut threads, crash, name, arguments, .. } = notes;
    threads.iter_mut().filter(|thread| thread.tid == pid).for_each(|main| main.name = name.clone());
    let command =
        if arguments.is_empty() { Vec::from_iter((!name.is_empty()).then_some(name)) } else { arguments };
    let run = Run { command, ..Run::of_snapshot(Run::CORE, arch) };
    Ok(Dump { run, pid, crash, threads, code, memory: Box::new(memory), warnings })
}

fn architecture(header: &Header) -> Result<Arch, DumpError> {
    let foreign = |what: &str| Err(DumpError::Foreign(what.into()));
    let ident = &header.e_ident;
    match ident.magic {
        elf::ELFMAG => {}
        [b'K', ..] => return Err(DumpError::OfKernel),
        _ => return foreign("a core from macOS"),
    }
    let is_big_endian = ident.data == elf::ELFDATA2MSB;
    let machine = header.e_machine(LE);
    let machine = if is_big_endian { elf::Machine(machine.0.swap_bytes()) } else { machine };
    let processor = match machine {
        _ if ident.os_abi == elf::ELFOSABI_FREEBSD => return foreign("a core from FreeBSD"),
        _ if ident.os_abi == elf::ELFOSABI_SOLARIS => return foreign("a core from Solaris"),
        elf::EM_AARCH64 if is_big_endian => "big-endian aarch64",
        elf::EM_X86_64 if header.is_class_64() => return Ok(Arch::X86_64),
        elf::EM_AARCH64 if header.is_class_64() => return Ok(Arch::Aarch64),
        elf::EM_386 | elf::EM_X86_64 => "32-bit x86",
        elf::EM_ARM | elf::EM_AARCH64 => "32-bit ARM",
        elf::EM_PPC | elf::EM_PPC64 => "PowerPC",
        elf::EM_S390 => "s390",
        elf::EM_RISCV => "RISC-V",
        elf::EM_MIPS => "MIPS",
        elf::EM_LOONGARCH => "LoongArch",
        elf::EM_SPARCV9 => "SPARC",
        other => &format!("the processor with ELF number {}", other.0),
    };
    foreign(&format!("a core for {processor}"))
}

fn segments(contents: &mut Contents, header: &Header) -> Option<Vec<Segment>> {
    let count = match header.e_phnum(LE) {
        // A number too large for the file header is in the first section's.
        elf::PN_XNUM => {
            table::<SectionHeader64<LE>>(contents, header.e_shoff(LE), 1)?[0].sh_info.get(LE) as usize
        }
        count => count.into(),
    };
    table(contents, header.e_phoff(LE), Some(count).filter(|&count| count <= MOST_SEGMENTS)?)
}

fn table<T: Pod>(contents: &mut Contents, offset: u64, count: usize) -> Option<Vec<T>> {
    Some(pod::slice_from_all_bytes(&contents.exactly(offset, count * size_of::<T>())?).ok()?.to_vec())
}

fn offsets(segment: &Segment) -> Range<u64> {
    segment.p_offset(LE)..segment.p_offset(LE).saturating_add(segment.p_filesz(LE))
}

fn area(segment: &Segment) -> Area {
    let addresses = segment.p_vaddr(LE)..segment.p_vaddr(LE).saturating_add(segment.p_memsz(LE));
    Area { addresses, is_executable: segment.p_flags(LE).contains(elf::PF_X) }
}

fn cut_short(size: u64, expected: u64, are_notes_cut: bool) -> String {
    let lost = if are_notes_cut {
        "threads may be missing, and no stack has its callers"
    } else {
        "stacks may end early"
    };
    format!(
        "The core is cut short ({size} of {expected} bytes), so {lost}. Copy it again, or raise `ulimit -c` and \
         free disk space before the next crash."
    )
}
