//! Finds the FDE for an address in a module's files: in `.eh_frame`, else in `.debug_frame`.

use std::sync::Arc;

use gimli::{BaseAddresses, CieOrFde, EhFrameHdr, LittleEndian, UnwindSection};
use rustc_hash::FxHashMap;

use super::augmentation;
use super::parse::{Parsed, Section, in_section};
use super::starts::Starts;
use crate::address::ElfAddr;
use crate::binary::{Elf, ModuleFiles};
use crate::events::{Arch, CfiSection, FrameEntry};

/// The largest CIE or FDE that is read.
const MAX_RECORD: u64 = 1 << 20;
const MAX_AT_ONE_START: usize = 16;

pub struct CfiIndex {
    arch: Arch,
    eh_frame: Option<Table>,
    /// Most modules never need it, and it may have to be decompressed.
    debug_frame: Option<Option<Table>>,
    files: ModuleFiles,
    scratch: Vec<u8>,
}

struct Table {
    kind: CfiSection,
    /// With each FDE's own address.
    fdes: Arc<Starts<u64>>,
    store: Store,
    cies: FxHashMap<u64, Arc<[u8]>>,
}

enum Store {
    /// Read record by record, as `.eh_frame_hdr` points at them.
    File(Arc<Elf>),
    Section {
        address: u64,
        bytes: Vec<u8>,
    },
}

impl CfiIndex {
    pub fn new(files: &ModuleFiles, arch: Arch) -> CfiIndex {
        let searchable = || files.binary.as_ref().and_then(Table::from_header);
        let scanned = || files.iter().find_map(|elf| Table::scan(elf, CfiSection::EhFrame, arch));
        let eh_frame = searchable().or_else(scanned);
        CfiIndex { arch, eh_frame, debug_frame: None, files: files.clone(), scratch: Vec::new() }
    }

    pub fn entry_at(&mut self, address: ElfAddr) -> Option<FrameEntry> {
        let arch = self.arch;
        if let Some(entry) =
            self.eh_frame.as_mut().and_then(|eh| eh.entry_at(address, arch, &mut self.scratch))
        {
            return Some(entry);
        }
        self.load_debug_frame();
        self.debug_frame.as_mut()?.as_mut()?.entry_at(address, arch, &mut self.scratch)
    }

    /// Whether a function with CFI starts here.
    pub fn starts_at(&mut self, address: ElfAddr) -> bool {
        let starts = |table: &Table| table.nearest_start(address) == Some(address);
        self.eh_frame.as_ref().is_some_and(starts) || self.load_debug_frame().is_some_and(starts)
    }

    /// Where an FDE that `entry_at` has given would start, if it lay around `address`.
    pub fn nearest_starts(&self, address: ElfAddr) -> impl Iterator<Item = ElfAddr> {
        let tables = self.eh_frame.iter().chain(self.debug_frame.iter().flatten());
        tables.filter_map(move |table| table.nearest_start(address))
    }

    /// Every FDE, those of `.eh_frame` first.
    pub fn entries(&mut self) -> impl Iterator<Item = FrameEntry> {
        self.load_debug_frame();
        let (arch, scratch) = (self.arch, &mut self.scratch);
        let mut tables = self.eh_frame.iter_mut().chain(self.debug_frame.iter_mut().flatten()).peekable();
        let mut indexes = 0..;
        std::iter::from_fn(move || {
            loop {
                let table = tables.peek_mut()?;
                let index = indexes.next()?;
                if index >= table.fdes.all().len() {
                    tables.next();
                    indexes = 0..;
                } else if let Some(entry) = table.entry(index, arch, scratch) {
                    return Some(entry);
                }
            }
        })
    }

    fn load_debug_frame(&mut self) -> Option<&Table> {
        let scan = || self.files.iter().find_map(|elf| Table::scan(elf, CfiSection::DebugFrame, self.arch));
        self.debug_frame.get_or_insert_with(scan).as_ref()
    }
}

impl Table {
    fn new(kind: CfiSection, fdes: Arc<Starts<u64>>, store: Store) -> Table {
        Table { kind, fdes, store, cies: FxHashMap::default() }
    }

    fn from_header(elf: &Arc<Elf>) -> Option<Table> {
        let store = Store::File(elf.clone());
        let fdes = elf.share_fde_starts(|| {
            let section = elf.eh_frame_hdr().filter(|section| section.size <= elf.source().size())?;
            let bytes = store.read(section.address.0, section.size)?;
            let bases = BaseAddresses::default().set_eh_frame_hdr(section.address.0);
            let header = EhFrameHdr::new(&bytes, LittleEndian).parse(&bases, 8).ok()?;
            let table = header.table()?;
            let rows = table.iter(&bases);
            let fdes = rows.map(|row| row.map(|(start, fde)| (ElfAddr(start.pointer()), fde.pointer())));
            Starts::new(fdes.collect::<Result<_, _>>().ok()?)
        })?;
        Some(Table::new(CfiSection::EhFrame, fdes, store))
    }

    fn scan(elf: &Elf, kind: CfiSection, arch: Arch) -> Option<Table> {
        let (name, address) = match kind {
            CfiSection::EhFrame => (".eh_frame", elf.section(".eh_frame")?.address.0),
            CfiSection::DebugFrame => (".debug_frame", 0),
        };
        let mut bytes = elf.section_bytes(name)?;
        augmentation::hide_unknown(&mut bytes, kind, arch);
        let bases = BaseAddresses::default().set_eh_frame(address).set_text(0).set_got(0);
        let mut fdes = Vec::new();
        in_section!(Section::new(kind, arch, &bytes), section => {
            for entry in section.entries(&bases).map_while(Result::ok) {
                // The linker leaves the FDEs of discarded functions at address zero.
                if let CieOrFde::Fde(partial) = entry
                    && let Ok(fde) = partial.parse(UnwindSection::cie_from_offset)
                    && fde.initial_address() != 0
                {
                    fdes.push((ElfAddr(fde.initial_address()), address.wrapping_add(fde.offset() as u64)));
                }
            }
        });
        Some(Table::new(kind, Starts::new(fdes)?.into(), Store::Section { address, bytes }))
    }

    fn nearest_start(&self, address: ElfAddr) -> Option<ElfAddr> {
        Some(self.fdes.up_to(address).last()?.0)
    }

    fn entry_at(&mut self, address: ElfAddr, arch: Arch, scratch: &mut Vec<u8>) -> Option<FrameEntry> {
        let below = self.fdes.up_to(address);
        // Empty functions have FDEs too, which start where a real one does.
        let start = below.last()?.0;
        let alike = below.iter().rev().take(MAX_AT_ONE_START).take_while(|fde| fde.0 == start).count();
        let indexes = below.len() - alike..below.len();
        indexes.filter_map(|index| self.entry(index, arch, scratch)).find(|entry| address < entry.end)
    }

    fn entry(&mut self, index: usize, arch: Arch, scratch: &mut Vec<u8>) -> Option<FrameEntry> {
        let (start, address) = self.fdes.all()[index];
        let mut fde = self.store.record(address)?;
        let pointer = match (fde.starts_with(&[0xff; 4]), self.kind) {
            (false, _) => 4..8,
            (true, CfiSection::EhFrame) => 12..16,
            (true, CfiSection::DebugFrame) => 12..20,
        };
        let stored = fde.get(pointer.clone())?.iter().rev().fold(0, |sum, byte| sum << 8 | u64::from(*byte));
        let cie_address = match self.kind {
            CfiSection::EhFrame => address.wrapping_add(pointer.start as u64).wrapping_sub(stored),
            CfiSection::DebugFrame => stored,
        };
        if !self.cies.contains_key(&cie_address) {
            self.cies.insert(cie_address, self.store.record(cie_address)?.into());
        }
        let cie = self.cies[&cie_address].clone();
        let moved = if self.kind == CfiSection::EhFrame { (cie.len() + pointer.start) as u64 } else { 0 };
        fde[pointer.clone()].copy_from_slice(&moved.to_le_bytes()[..pointer.len()]);

        let entry = FrameEntry { start, end: start, section: self.kind, cie, fde };
        let length = Parsed::new(&entry, arch, scratch).ok()?.fde.len();
        Some(FrameEntry { end: ElfAddr(start.0.checked_add(length)?), ..entry })
    }
}

impl Store {
    /// A whole CIE or FDE, with its length field.
    fn record(&self, address: u64) -> Option<Vec<u8>> {
        let size = match u32::from_le_bytes(self.array(address)?) {
            u32::MAX => u64::from_le_bytes(self.array(address.checked_add(4)?)?).checked_add(12)?,
            length => u64::from(length) + 4,
        };
        self.read(address, Some(size).filter(|size| *size <= MAX_RECORD)?)
    }

    fn array<const N: usize>(&self, address: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.fill(address, &mut bytes).map(|()| bytes)
    }

    fn read(&self, address: u64, size: u64) -> Option<Vec<u8>> {
        let mut bytes = vec![0; usize::try_from(size).ok()?];
        self.fill(address, &mut bytes).map(|()| bytes)
    }

    fn fill(&self, at: u64, buffer: &mut [u8]) -> Option<()> {
        match self {
            Store::File(elf) => (elf.read(ElfAddr(at), buffer) == buffer.len()).then_some(()),
            Store::Section { address, bytes } => {
                let rest = bytes.get(usize::try_from(at.checked_sub(*address)?).ok()?..)?;
                buffer.copy_from_slice(rest.get(..buffer.len())?);
                Some(())
            }
        }
    }
}
