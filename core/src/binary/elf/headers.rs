//! The file, program and section headers, in one form for 32-bit and 64-bit files.

use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader as _, SectionHeader as _};
use object::{LittleEndian as LE, Pod, pod};

use super::{ElfError, implied};
use crate::address::{ElfAddr, FileOffset};
use crate::events::Segment;
use crate::source::{ReadAt, read_range};

const MAX_SECTIONS: u64 = 1 << 20;
const MAX_SECTION_NAME: usize = 64;

#[derive(Clone, Debug)]
pub struct SectionHeader {
    pub name: String,
    pub kind: elf::SectionType,
    pub flags: elf::SectionFlags,
    pub address: ElfAddr,
    pub offset: u64,
    pub size: u64,
    pub link: u32,
    pub alignment: u64,
}

impl SectionHeader {
    pub fn is_named(&self, name: &str) -> bool {
        self.name == name || (self.name.starts_with(".zdebug") && name.get(1..) == self.name.get(2..))
    }

    pub fn has_bytes(&self) -> bool {
        self.kind != elf::SHT_NOBITS && self.size > 0
    }

    pub fn is_code(&self) -> bool {
        self.flags.contains(elf::SHF_EXECINSTR)
    }

    pub fn is_compressed(&self) -> bool {
        self.flags.contains(elf::SHF_COMPRESSED) || self.name.starts_with(".zdebug")
    }

    pub fn end(&self) -> ElfAddr {
        ElfAddr(self.address.0.saturating_add(self.size))
    }
}

pub(super) struct Headers {
    pub is_64: bool,
    pub machine: elf::Machine,
    pub entry: u64,
    pub programs: Vec<ProgramHeader>,
    pub sections: Vec<SectionHeader>,
    /// Where the section headers end, which linkers put last. None if it says that it has none.
    pub sections_end: Option<u64>,
    /// Whether `sections` are only those that the program headers imply.
    pub are_sections_implied: bool,
}

pub(super) struct ProgramHeader {
    pub kind: elf::ProgramType,
    pub executable: bool,
    pub writable: bool,
    pub offset: u64,
    pub address: u64,
    /// In the file, not in memory.
    pub size: u64,
    pub alignment: u64,
}

impl ProgramHeader {
    pub fn segment(&self) -> Segment {
        Segment { offset: FileOffset(self.offset), size: self.size, address: ElfAddr(self.address) }
    }
}

impl Headers {
    pub fn read(source: &dyn ReadAt) -> Result<Headers, ElfError> {
        match read_range(source, 0, source.size().min(6))?[..] {
            [0x7f, b'E', b'L', b'F', 1, 1] => Self::read_class::<FileHeader32<LE>>(source),
            [0x7f, b'E', b'L', b'F', 2, 1] => Self::read_class::<FileHeader64<LE>>(source),
            [0x7f, b'E', b'L', b'F', _, 2] => Err(ElfError::BigEndian),
            _ => Err(ElfError::NotElf),
        }
    }

    fn read_class<H: FileHeader<Endian = LE>>(source: &dyn ReadAt) -> Result<Headers, ElfError> {
        let header = read_table::<H>(source, 0, 1).ok_or(ElfError::Damaged("ELF header"))?[0];
        let programs: Vec<H::ProgramHeader> =
            read_table(source, header.e_phoff(LE).into(), header.e_phnum(LE).into())
                .ok_or(ElfError::Damaged("program headers"))?;
        let programs = programs.iter().map(|program| ProgramHeader {
            kind: program.p_type(LE),
            executable: program.p_flags(LE).contains(elf::PF_X),
            writable: program.p_flags(LE).contains(elf::PF_W),
            offset: program.p_offset(LE).into(),
            address: program.p_vaddr(LE).into(),
            size: program.p_filesz(LE).into(),
            alignment: program.p_align(LE).into(),
        });
        let sections_start = Some(header.e_shoff(LE).into()).filter(|&start: &u64| start != 0);
        let sections_size = u64::from(header.e_shnum(LE).max(1)) * size_of::<H::SectionHeader>() as u64;
        let sections = read_sections(source, &header).unwrap_or_default();
        let mut headers = Headers {
            sections_end: sections_start.map(|start| start.saturating_add(sections_size)),
            is_64: header.is_type_64(),
            machine: header.e_machine(LE),
            entry: header.e_entry(LE).into(),
            programs: programs.collect(),
            are_sections_implied: sections.iter().all(|section| section.name.is_empty()),
            sections,
        };
        // A program runs without section headers, so it must unwind without them.
        if headers.are_sections_implied {
            // The page that a core has of a Go program lacks the names, and no program header leads to its build id.
            let mut notes = std::mem::take(&mut headers.sections);
            notes.retain(|section| section.kind == elf::SHT_NOTE);
            headers.sections = implied::sections(source, &headers);
            headers.sections.extend(notes);
        }
        Ok(headers)
    }

    /// The offset of what is loaded at `address`, and how much of its segment is left.
    pub fn place_of(&self, address: ElfAddr) -> Option<(u64, u64)> {
        self.programs.iter().filter(|program| program.kind == elf::PT_LOAD).find_map(|program| {
            let skipped = address.0.checked_sub(program.address).filter(|&skipped| skipped < program.size)?;
            Some((program.offset.checked_add(skipped)?, program.size - skipped))
        })
    }
}

fn read_sections<H: FileHeader<Endian = LE>>(source: &dyn ReadAt, header: &H) -> Option<Vec<SectionHeader>> {
    let start = Some(header.e_shoff(LE).into()).filter(|&start: &u64| start != 0)?;
    // Numbers too large for the file header are in the first section's.
    let first = read_table::<H::SectionHeader>(source, start, 1)?[0];
    let count = match header.e_shnum(LE) {
        0 => first.sh_size(LE).into().min(MAX_SECTIONS),
        count => count.into(),
    };
    let names_index = match header.e_shstrndx(LE) {
        elf::SHN_XINDEX => first.sh_link(LE),
        index => index.0.into(),
    };
    let table: Vec<H::SectionHeader> = read_table(source, start, count)?;
    let (offset, size) = table.get(names_index as usize)?.file_range(LE)?;
    let names = read_range(source, offset, size.min(count * 1024)).unwrap_or_default();
    let sections = table.iter().map(|section| {
        let rest = names.get(section.sh_name(LE) as usize..).unwrap_or_default();
        let length = rest.iter().take(MAX_SECTION_NAME).take_while(|&&byte| byte != 0).count();
        SectionHeader {
            name: String::from_utf8_lossy(&rest[..length]).into_owned(),
            kind: section.sh_type(LE),
            flags: section.sh_flags(LE),
            address: ElfAddr(section.sh_addr(LE).into()),
            offset: section.sh_offset(LE).into(),
            size: section.sh_size(LE).into(),
            link: section.sh_link(LE),
            alignment: section.sh_addralign(LE).into(),
        }
    });
    Some(sections.collect())
}

fn read_table<T: Pod>(source: &dyn ReadAt, offset: u64, count: u64) -> Option<Vec<T>> {
    let bytes = read_range(source, offset, count * size_of::<T>() as u64).ok()?;
    Some(pod::slice_from_all_bytes(&bytes).ok()?.to_vec())
}
