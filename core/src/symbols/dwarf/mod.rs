//! Inline frames and lines from DWARF, reading only the units that hold the addresses.

mod bytes;
mod calls;
mod code;
mod cpp;
mod entries;
mod files;
mod frames;
mod inlined;
mod lines;
mod search;
mod survey;
mod units;

use std::collections::BTreeSet;

use gimli::DwarfFileType;

pub use inlined::inlined;
pub use survey::{Survey, survey};

use super::resolved::{Interner, ResolvedFrame, Shortfall};
use crate::address::ElfAddr;
use crate::binary::{FileFinder, ModuleFiles};
use crate::events::Symbol;
use files::{Companions, DwarfFile, supplement_link};

pub struct Query {
    pub address: ElfAddr,
    /// The function that the address's symbol names.
    pub function: Option<u32>,
    /// Whether to look beyond `.debug_aranges` for its sake.
    pub worth_a_search: bool,
    /// The answer, innermost first.
    pub frames: Option<Vec<ResolvedFrame>>,
}

type SymbolAt<'s> = &'s dyn Fn(ElfAddr) -> Option<Symbol>;

pub struct DebugInfo<'f> {
    main: DwarfFile,
    supplement: Option<DwarfFile>,
    /// The name of a supplement that was not found.
    missing_supplement: Option<String>,
    companions: Companions<'f>,
    /// The offsets of the units that `.debug_aranges` lists.
    listed: BTreeSet<u64>,
}

impl<'f> DebugInfo<'f> {
    pub fn open(module_path: &str, files: &ModuleFiles, finder: &'f dyn FileFinder) -> Option<Self> {
        let elf = files.iter().find(|elf| elf.has_dwarf())?;
        let owners = files.iter().map(|elf| elf.source().name()).chain([module_path]);
        let companions = Companions::new(finder, owners.map(str::to_owned).collect());
        let (main, supplement) = (DwarfFile::load(elf, DwarfFileType::Main), companions.supplement(elf));
        let missing_supplement = supplement_link(elf).filter(|_| supplement.is_none()).map(|link| link.0);
        Some(DebugInfo { main, supplement, missing_supplement, companions, listed: BTreeSet::new() })
    }

    /// The queries are sorted by address.
    pub(super) fn answer(&mut self, queries: &mut [Query], symbol_at: SymbolAt, interner: &mut Interner) {
        let addresses: Vec<u64> = queries.iter().map(|query| query.address.0).collect();
        let worth_a_search: Vec<bool> = queries.iter().map(|query| query.worth_a_search).collect();
        if self.missing_supplement.is_some() {
            interner.note(Shortfall::File);
        }
        self.search(&addresses, &worth_a_search, |hit| frames::answer(hit, queries, symbol_at, interner));
    }
}
