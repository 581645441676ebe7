//! Asks a binary, while recording, every question that unwinding and naming can later have.

use std::collections::BTreeMap;

use crate::address::{ElfAddr, FileOffset};
use crate::binary::{Binary, ModuleFiles};
use crate::events::{BareCode, Embedded, Module, ModuleId};

pub struct Embedder {
    id: ModuleId,
    module: Module,
    binary: Option<Binary>,
    /// The start and end of each FDE and symbol that is in the file already.
    entries: BTreeMap<ElfAddr, ElfAddr>,
    symbols: BTreeMap<ElfAddr, ElfAddr>,
    regions_written: bool,
}

impl Embedder {
    pub fn new(id: ModuleId, module: &Module, files: ModuleFiles) -> Embedder {
        let (entries, symbols) = Default::default();
        Embedder {
            id,
            module: module.clone(),
            binary: Binary::new(&files),
            entries,
            symbols,
            regions_written: false,
        }
    }

    /// For another file, which has nothing yet.
    pub fn start_again(&mut self) {
        (self.entries, self.symbols, self.regions_written) = Default::default();
    }

    /// What has not been embedded before. Any address may turn out to be sampled or returned to.
    pub fn describe(&mut self, offsets: &[FileOffset]) -> Embedded {
        let mut embedded = Embedded::names(self.id, Vec::new());
        let (Some(binary), facts) = (&mut self.binary, &mut embedded.unwind) else { return embedded };
        if !std::mem::replace(&mut self.regions_written, true) {
            facts.regions = binary.regions();
        }
        let mut addresses: Vec<_> = offsets.iter().map(|offset| self.module.elf_address(*offset)).collect();
        addresses.sort_unstable();
        for address in addresses {
            facts.calls.extend(binary.call_before(address).map(|call| (address, call)));
            for is_return in [true, false] {
                let lookup = address.for_lookup(is_return);
                let entry_end = end_of_range(&self.entries, lookup).or_else(|| {
                    let entry = binary.cfi.entry_at(lookup)?;
                    self.entries.insert(entry.start, entry.end);
                    Some(facts.entries.push_mut(entry).end)
                });
                if Binary::needs_shape(address, is_return, entry_end) {
                    facts.bare.push(BareCode { address, is_return, shape: binary.shape(address, is_return) });
                }
                if let Some(range) = binary.symbols().range_at(lookup)
                    && self.symbols.insert(range.start, range.end).is_none()
                {
                    embedded.symbols.extend(binary.symbols().lookup(lookup));
                }
            }
        }
        embedded
    }
}

fn end_of_range(ranges: &BTreeMap<ElfAddr, ElfAddr>, address: ElfAddr) -> Option<ElfAddr> {
    ranges.range(..=address).next_back().map(|(_, end)| *end).filter(|end| address < *end)
}
