//! Makes modules of the files that a core lists. The core has the first page of each, with its build id.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::notes::MappedFile;
use super::{MappedCode, without_file};
use crate::address::ElfAddr;
use crate::binary::{Elf, FileFinder, ModuleFiles};
use crate::events::{Arch, Identity, Module, ModuleId, ModuleKind, is_anonymous};
use crate::memory::Memory;
use crate::source::InMemory;

pub const HEADER_PAGE: usize = 4096;
/// `strip` changes the file header, and nothing else that is loaded.
const FILE_HEADER: usize = 64;
const LARGEST_VDSO: u64 = 1 << 20;
const MOST_MODULES: usize = 1 << 14;

/// A mapping of the process. gcore leaves out those whose bytes are all in a file.
pub struct Area {
    pub addresses: Range<u64>,
    pub is_executable: bool,
}

/// The first page of a binary, as the process had it.
pub struct Head {
    elf: Elf,
    bytes: Vec<u8>,
    address: u64,
}

/// Returns the starts of the mappings that it has placed.
pub fn place(
    files: &[MappedFile],
    areas: &[Area],
    memory: &mut dyn Memory,
    arch: Arch,
    finder: &dyn FileFinder,
    code: &mut MappedCode,
) -> FxHashSet<u64> {
    let mut placed = FxHashSet::default();
    let has_heads =
        files.iter().any(|file| file.offset == 0 && Head::at(file.addresses.start, memory).is_some());
    for parts in files.chunk_by(|part, next| part.path == next.path) {
        let path = parts[0].path.strip_suffix(" (deleted)").unwrap_or(&parts[0].path);
        let (mut head, mut module) = (None::<Head>, None);
        for part in parts {
            // With some linkers, each segment of a small file begins in its first page.
            let start = part.addresses.start;
            if part.offset == 0 && !head.as_ref().is_some_and(|head| head.covers(start)) {
                (head, module) = (Head::at(start, memory), None);
            }
            let is_code = match (area_at(areas, start), &head) {
                (Some(area), _) => area.is_executable,
                (None, Some(head)) => head.has_code_in(&part.addresses),
                // `coredump_filter` can leave the first pages out, and then any file may be code.
                (None, None) => !has_heads,
            };
            let is_generated = head.is_none() && is_anonymous(path.as_bytes());
            if is_code && !is_generated && code.modules.len() < MOST_MODULES {
                let module = *module.get_or_insert_with(|| declare(path, head.as_ref(), arch, finder, code));
                code.map(&part.addresses, part.offset, module);
                placed.insert(start);
            }
        }
    }
    placed
}

/// No file has the vDSO, but every core does.
pub fn place_vdso(address: u64, areas: &[Area], memory: &mut dyn Memory, code: &mut MappedCode) {
    let Some(Area { addresses, .. }) = area_at(areas, address) else { return };
    let bytes = memory.bytes(address, (addresses.end - address).min(LARGEST_VDSO) as usize);
    let elf = Elf::open_whole(InMemory::source(Module::VDSO, bytes)).ok().map(Arc::new);
    let mut module = without_file(ModuleKind::Vdso, Module::VDSO);
    if let Some(elf) = &elf {
        (module.identity, module.segments) = (elf.identity(), elf.segments());
    }
    let module = code.declare(module, Some(ModuleFiles { binary: elf, ..ModuleFiles::default() }));
    code.map(&(address..addresses.end), 0, module);
}

pub fn area_at(areas: &[Area], address: u64) -> Option<&Area> {
    let below = &areas[..areas.partition_point(|area| area.addresses.start <= address)];
    below.last().filter(|area| area.addresses.contains(&address))
}

fn declare(
    path: &str,
    head: Option<&Head>,
    arch: Arch,
    finder: &dyn FileFinder,
    code: &mut MappedCode,
) -> ModuleId {
    let mut module = without_file(ModuleKind::File, path);
    let Some(head) = head else { return code.declare(module, None) };
    (module.identity, module.segments) = (head.identity(), head.elf.segments());
    let could_have_run = |elf: &Elf| elf.arch() == Some(arch) && head.is_that_of(elf);
    let files = (module.identity == Identity::Unknown)
        .then(|| ModuleFiles::find_where(&module, finder, could_have_run));
    code.declare(module, files)
}

impl Head {
    pub fn at(address: u64, memory: &mut dyn Memory) -> Option<Head> {
        let bytes = memory.bytes(address, HEADER_PAGE);
        Some(Head { elf: Elf::open(InMemory::source("", bytes.clone())).ok()?, bytes, address })
    }

    pub fn identity(&self) -> Identity {
        self.elf.build_id().map_or(Identity::Unknown, |id| Identity::BuildId(id.to_vec()))
    }

    /// Where the process has an address of the file.
    fn place_of(&self, address: ElfAddr) -> u64 {
        address.0.wrapping_sub(self.elf.first_address().0).wrapping_add(self.address)
    }

    fn covers(&self, address: u64) -> bool {
        self.elf.loaded().any(|it| address < self.place_of(it.address).saturating_add(it.size))
    }

    fn has_code_in(&self, addresses: &Range<u64>) -> bool {
        let places = self.elf.segments().into_iter().map(|it| (self.place_of(it.address), it.size));
        places
            .into_iter()
            .any(|(start, size)| start < addresses.end && addresses.start < start.saturating_add(size))
    }

    /// Without a build id, this tells most other builds apart: the page has the size of each segment.
    fn is_that_of(&self, file: &Elf) -> bool {
        let mut own = vec![0; self.bytes.len()];
        let length = file.read(file.first_address(), &mut own);
        length > FILE_HEADER && own[FILE_HEADER..length] == self.bytes[FILE_HEADER..length]
    }
}
