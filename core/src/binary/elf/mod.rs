//! Reads ELF files by ranges.

mod compression;
mod headers;
pub(super) mod identity;
mod implied;
mod ranges;

use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use object::elf;

pub use compression::{MAX_DECOMPRESSED, decompress_xz};
pub use headers::SectionHeader;
pub use ranges::{Paged, named_slice, slice};

use super::cfi::starts::Starts;
use crate::address::ElfAddr;
use crate::events::{Arch, Identity, Segment};
use crate::source::{InMemory, ReadError, Source, read_range};
use headers::{Headers, ProgramHeader};

/// An ELF file of which only the headers have been read.
pub struct Elf {
    source: Source,
    pages: Paged,
    headers: Headers,
    build_id: Option<Vec<u8>>,
    content: OnceLock<Identity>,
    fde_starts: Mutex<Weak<Starts<u64>>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Section {
    pub address: ElfAddr,
    pub size: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ElfError {
    #[error("not an ELF file")]
    NotElf,
    #[error("a big-endian ELF file, and only little-endian ones can be read")]
    BigEndian,
    #[error("this binary is cut short ({size} of {expected} bytes); copy or build it again")]
    CutShort { size: u64, expected: u64 },
    #[error("damaged {0}")]
    Damaged(&'static str),
    #[error("{0} bytes when decompressed, over the limit of {MAX_DECOMPRESSED}")]
    TooLarge(u64),
    #[error(transparent)]
    Read(#[from] ReadError),
}

impl Elf {
    pub fn open(source: Source) -> Result<Elf, ElfError> {
        let headers = Headers::read(&*source)?;
        let build_id = identity::build_id(&*source, &headers);
        let (content, fde_starts) = Default::default();
        Ok(Elf { pages: Paged::new(source.clone()), source, headers, build_id, content, fde_starts })
    }

    /// Refuses a file that is shorter than its headers say. Its build id is near its start, and survives a cut.
    pub fn open_whole(source: Source) -> Result<Elf, ElfError> {
        let elf = Elf::open(source)?;
        // The program headers of a debug file describe another file, but it always has sections.
        let (size, expected) = (elf.source.size(), elf.headers.sections_end.unwrap_or(elf.loaded_size()));
        if expected > size { Err(ElfError::CutShort { size, expected }) } else { Ok(elf) }
    }

    /// How much of the file the loader reads.
    pub fn loaded_size(&self) -> u64 {
        self.programs(elf::PT_LOAD).map(|p| p.offset.saturating_add(p.size)).max().unwrap_or(0)
    }

    /// Where its headers say that it ends. The source may go on, as an archive does.
    pub fn stated_size(&self) -> u64 {
        let stored = self.sections().iter().filter(|section| section.has_bytes());
        let ends = stored.map(|section| section.offset.saturating_add(section.size));
        ends.chain(self.headers.sections_end).fold(self.loaded_size(), u64::max)
    }

    pub fn source(&self) -> &Source {
        &self.source
    }

    /// None for 32-bit code and for other processors.
    pub fn arch(&self) -> Option<Arch> {
        match self.headers.machine {
            elf::EM_X86_64 if self.is_64() => Some(Arch::X86_64),
            elf::EM_AARCH64 if self.is_64() => Some(Arch::Aarch64),
            _ => None,
        }
    }

    /// Whether it is 32-bit code that a machine of type `arch` also runs.
    pub fn is_32_bit_for(&self, arch: Arch) -> bool {
        let machines = match arch {
            Arch::X86_64 => [elf::EM_386, elf::EM_X86_64],
            Arch::Aarch64 => [elf::EM_ARM, elf::EM_AARCH64],
        };
        !self.is_64() && machines.contains(&self.headers.machine)
    }

    pub fn is_64(&self) -> bool {
        self.headers.is_64
    }

    pub fn build_id(&self) -> Option<&[u8]> {
        self.build_id.as_deref()
    }

    /// Without a build id, the first call reads up to 16 MiB.
    pub fn identity(&self) -> Identity {
        match &self.build_id {
            Some(id) => Identity::BuildId(id.clone()),
            None => self.content.get_or_init(|| identity::content(&*self.source)).clone(),
        }
    }

    /// Whether this file is the build that `identity` stands for.
    pub fn is_build(&self, identity: &Identity) -> bool {
        match identity {
            Identity::Unknown => false,
            Identity::BuildId(id) => self.build_id().is_some_and(|own| identity::same_build_id(own, id)),
            Identity::Content { size, .. } => *size == self.source.size() && self.identity() == *identity,
        }
    }

    pub fn entry(&self) -> ElfAddr {
        ElfAddr(self.headers.entry)
    }

    /// The address at which the file expects its first byte.
    pub fn first_address(&self) -> ElfAddr {
        ElfAddr(
            self.programs(elf::PT_LOAD).next().map_or(0, |first| first.address.wrapping_sub(first.offset)),
        )
    }

    /// The executable segments.
    pub fn segments(&self) -> Vec<Segment> {
        self.programs(elf::PT_LOAD).filter(|program| program.executable).map(ProgramHeader::segment).collect()
    }

    /// All the segments, of code and of data.
    pub fn loaded(&self) -> impl DoubleEndedIterator<Item = Segment> {
        self.programs(elf::PT_LOAD).map(ProgramHeader::segment)
    }

    /// The segments that a process cannot write to.
    pub fn constant_segments(&self) -> impl Iterator<Item = Segment> {
        self.programs(elf::PT_LOAD).filter(|program| !program.writable).map(ProgramHeader::segment)
    }

    pub fn is_go(&self) -> bool {
        let has_note = || identity::note(&*self.source, &self.headers, elf::ELF_NOTE_GO, elf::NT_GO_BUILD_ID);
        [".go.buildinfo", ".gopclntab"].iter().any(|name| self.section(name).is_some())
            || self.headers.are_sections_implied && has_note().is_some()
    }

    /// False for a debug file, which keeps the headers of the code but not its bytes.
    pub fn has_code(&self) -> bool {
        let mut code = self.sections().iter().filter(|section| section.is_code()).peekable();
        let segments_have_bytes = self.programs(elf::PT_LOAD).any(|p| p.executable && p.size > 0);
        segments_have_bytes && (code.peek().is_none() || code.any(SectionHeader::has_bytes))
    }

    /// Whether it is split or common debug information, which belongs to no one module.
    pub fn is_debug_part(&self) -> bool {
        let is_common = self.build_id.is_some() && self.programs(elf::PT_LOAD).next().is_none();
        is_common || self.section(".debug_info.dwo").is_some()
    }

    pub fn has_dwarf(&self) -> bool {
        self.section(".debug_info").is_some()
    }

    pub fn sections(&self) -> &[SectionHeader] {
        &self.headers.sections
    }

    /// The section of a symbol. Where the headers are gone, its `index` only says whether it has one.
    pub fn section_of_symbol(&self, index: u16, address: ElfAddr) -> Option<&SectionHeader> {
        if !self.headers.are_sections_implied {
            return self.sections().get(usize::from(index));
        }
        let mut code = self.sections().iter().filter(|section| section.is_code());
        code.find(|it| (it.address..it.end()).contains(&address) && (1..elf::SHN_LORESERVE).contains(&index))
    }

    /// The section of that name, if its bytes are in this file. `.debug_x` also finds `.zdebug_x`.
    pub fn section_header(&self, name: &str) -> Option<&SectionHeader> {
        self.sections().iter().find(|section| section.is_named(name) && section.has_bytes())
    }

    /// The size is that in the file, before any decompression.
    pub fn section(&self, name: &str) -> Option<Section> {
        self.section_header(name).map(|section| Section { address: section.address, size: section.size })
    }

    /// A whole section, decompressed. None if it is absent or cannot be read.
    pub fn section_bytes(&self, name: &str) -> Option<Vec<u8>> {
        self.bytes_of(self.section_header(name)?).ok()
    }

    pub fn bytes_of(&self, section: &SectionHeader) -> Result<Vec<u8>, ElfError> {
        let stored = read_range(&*self.source, section.offset, section.size)?;
        if section.is_compressed() { compression::decompress(self, section, &stored) } else { Ok(stored) }
    }

    /// A section to be read by ranges. Only a compressed one is read now.
    pub fn source_of(&self, section: &SectionHeader) -> Result<Source, ElfError> {
        if section.is_compressed() {
            return Ok(InMemory::source(self.source.name(), self.bytes_of(section)?));
        }
        slice(&self.source, section.offset, section.size).ok_or(ElfError::Damaged("section header"))
    }

    pub fn eh_frame_hdr(&self) -> Option<Section> {
        let program = self.programs(elf::PT_GNU_EH_FRAME).find(|program| program.size > 0)?;
        Some(Section { address: ElfAddr(program.address), size: program.size })
    }

    /// The table of `.eh_frame_hdr`, which takes megabytes. It is `read` only if nobody holds it already.
    pub(super) fn share_fde_starts(
        &self,
        read: impl FnOnce() -> Option<Starts<u64>>,
    ) -> Option<Arc<Starts<u64>>> {
        let mut shared = self.fde_starts.lock().unwrap_or_else(PoisonError::into_inner);
        let starts = shared.upgrade().or_else(|| read().map(Arc::new))?;
        *shared = Arc::downgrade(&starts);
        Some(starts)
    }

    /// Reads what is loaded at `address`, up to the end of its segment, and returns how many bytes.
    pub fn read(&self, address: ElfAddr, buffer: &mut [u8]) -> usize {
        let Some((offset, left)) = self.headers.place_of(address) else { return 0 };
        let length = left.min(buffer.len() as u64) as usize;
        self.pages.read(offset, &mut buffer[..length])
    }

    /// What is loaded from `address` to the end of its segment.
    pub fn source_from(&self, address: ElfAddr) -> Option<Source> {
        self.headers.place_of(address).and_then(|(offset, left)| slice(&self.source, offset, left))
    }

    fn programs(&self, kind: elf::ProgramType) -> impl DoubleEndedIterator<Item = &ProgramHeader> {
        self.headers.programs.iter().filter(move |program| program.kind == kind)
    }
}
