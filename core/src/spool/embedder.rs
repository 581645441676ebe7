//! Asks a binary, while recording, every question that unwinding and naming can later have.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::address::{ElfAddr, FileOffset};
use crate::binary::{Binary, ModuleFiles};
use crate::events::{BareCode, Call, Embedded, FrameEntry, Module, ModuleId, Symbol};

pub struct Embedder {
    id: ModuleId,
    module: Module,
    binary: Option<Binary>,
    /// The start and end of each FDE and symbol that is in the file already.
    entries: BTreeMap<ElfAddr, ElfAddr>,
    symbols: BTreeMap<ElfAddr, ElfAddr>,
    regions_written: bool,
    /// The answers for this file, if another will follow, and those for the one before. Most are needed again.
    answers: Option<Answers>,
    earlier: Answers,
}

#[derive(Default)]
struct Answers {
    calls: FxHashMap<ElfAddr, Option<Call>>,
    /// Each by its start.
    entries: BTreeMap<ElfAddr, FrameEntry>,
    symbols: FxHashMap<ElfAddr, Symbol>,
}

impl Embedder {
    pub fn new(id: ModuleId, module: &Module, files: ModuleFiles) -> Embedder {
        let (entries, symbols, answers, earlier) = Default::default();
        let binary = Binary::new(&files);
        Embedder {
            id,
            module: module.clone(),
            binary,
            entries,
            symbols,
            regions_written: false,
            answers,
            earlier,
        }
    }

    /// For another file, which has nothing yet.
    pub fn start_again(&mut self) {
        (self.entries, self.symbols, self.regions_written) = Default::default();
        self.earlier = self.answers.replace(Answers::default()).unwrap_or_default();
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
            let call =
                self.earlier.calls.get(&address).copied().unwrap_or_else(|| binary.call_before(address));
            self.answers.iter_mut().for_each(|answers| _ = answers.calls.insert(address, call));
            facts.calls.extend(call.map(|call| (address, call)));
            for is_return in [true, false] {
                let lookup = address.for_lookup(is_return);
                let entry_end = end_of_range(&self.entries, lookup).or_else(|| {
                    let entry = self.earlier.take_entry(lookup).or_else(|| binary.cfi.entry_at(lookup))?;
                    self.entries.insert(entry.start, entry.end);
                    Some(facts.entries.push_mut(entry).end)
                });
                if Binary::needs_shape(address, is_return, entry_end) {
                    facts.bare.push(BareCode { address, is_return, shape: binary.shape(address, is_return) });
                }
                if let Some(range) = binary.symbols().range_at(lookup)
                    && self.symbols.insert(range.start, range.end).is_none()
                {
                    let earlier = self.earlier.symbols.remove(&range.start);
                    embedded.symbols.extend(earlier.or_else(|| binary.symbols().lookup(lookup)));
                }
            }
        }
        if let Some(answers) = &mut self.answers {
            answers.entries.extend(facts.entries.iter().map(|entry| (entry.start, entry.clone())));
            answers.symbols.extend(embedded.symbols.iter().map(|symbol| (symbol.start, symbol.clone())));
        }
        embedded
    }
}

impl Answers {
    fn take_entry(&mut self, address: ElfAddr) -> Option<FrameEntry> {
        let (&start, _) =
            self.entries.range(..=address).next_back().filter(|(_, entry)| address < entry.end)?;
        self.entries.remove(&start)
    }
}

fn end_of_range(ranges: &BTreeMap<ElfAddr, ElfAddr>, address: ElfAddr) -> Option<ElfAddr> {
    ranges.range(..=address).next_back().map(|(_, end)| *end).filter(|end| address < *end)
}
