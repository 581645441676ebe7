//! Asks a binary, while recording, every question that unwinding and naming can later have.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::address::{ElfAddr, FileOffset};
use crate::binary::{Binary, ModuleFiles};
use crate::events::{BareCode, Call, Embedded, FrameEntry, Module, ModuleId, Symbol};

/// Where one file follows another, most answers are needed again. They are dropped after so many files without a use.
const FILES_REMEMBERED: u32 = 3;

pub struct Embedder {
    id: ModuleId,
    module: Module,
    binary: Option<Binary>,
    regions_written: bool,
    /// Counts the files before this one. During the first, which may be the only one, no answers are kept.
    file: u32,
    addresses: FxHashMap<ElfAddr, Used<AtAddress>>,
    /// Each by its start. An FDE comes with its end.
    entries: BTreeMap<ElfAddr, Used<(ElfAddr, Option<FrameEntry>)>>,
    symbols: FxHashMap<ElfAddr, Used<Option<Symbol>>>,
}

struct Used<T> {
    last_file: u32,
    answer: T,
}

#[derive(Clone, Copy)]
struct AtAddress {
    call: Option<Call>,
    /// Where its symbol starts, for each of `IS_RETURN`.
    symbols: [Option<ElfAddr>; 2],
}

/// Any address may turn out to be returned to, or sampled.
const IS_RETURN: [bool; 2] = [true, false];

impl Embedder {
    pub fn new(id: ModuleId, module: &Module, files: ModuleFiles) -> Embedder {
        let (addresses, entries, symbols) = Default::default();
        let (module, binary) = (module.clone(), Binary::new(&files));
        Embedder { id, module, binary, regions_written: false, file: 0, addresses, entries, symbols }
    }

    /// For another file, which has nothing yet.
    pub fn start_again(&mut self) {
        let is_recent = |last_file: u32| last_file > 0 && self.file - last_file < FILES_REMEMBERED;
        self.addresses.retain(|_, used| is_recent(used.last_file));
        self.entries.retain(|_, used| is_recent(used.last_file));
        self.symbols.retain(|_, used| is_recent(used.last_file));
        (self.file, self.regions_written) = (self.file + 1, false);
    }

    /// What has not been embedded before.
    pub fn describe(&mut self, offsets: &[FileOffset]) -> Embedded {
        let mut embedded = Embedded::names(self.id, Vec::new());
        let Some(mut binary) = self.binary.take() else { return embedded };
        if !std::mem::replace(&mut self.regions_written, true) {
            embedded.unwind.regions = binary.regions();
        }
        let mut addresses: Vec<_> = offsets.iter().map(|offset| self.module.elf_address(*offset)).collect();
        addresses.sort_unstable();
        for address in addresses {
            let AtAddress { call, symbols } = self.at(address, &mut binary);
            embedded.unwind.calls.extend(call.map(|call| (address, call)));
            for (is_return, symbol) in IS_RETURN.into_iter().zip(symbols) {
                let lookup = address.for_lookup(is_return);
                let entry_end = self.add_entry(lookup, &mut binary, &mut embedded.unwind.entries);
                if Binary::needs_shape(address, is_return, entry_end) {
                    let shape = binary.shape(address, is_return);
                    embedded.unwind.bare.push(BareCode { address, is_return, shape });
                }
                embedded.symbols.extend(symbol.and_then(|start| self.new_symbol(start, lookup, &binary)));
            }
        }
        self.binary = Some(binary);
        embedded
    }

    fn at(&mut self, address: ElfAddr, binary: &mut Binary) -> AtAddress {
        let mut ask = || {
            let symbol = |is_return| Some(binary.symbols().range_at(address.for_lookup(is_return))?.start);
            AtAddress { symbols: IS_RETURN.map(symbol), call: binary.call_before(address) }
        };
        if self.file == 0 {
            return ask();
        }
        let used = self.addresses.entry(address).or_insert_with(|| Used { last_file: 0, answer: ask() });
        used.last_file = self.file;
        used.answer
    }

    /// Adds the FDE around `address` to `new`, unless this file has it. Says where it ends.
    fn add_entry(
        &mut self,
        address: ElfAddr,
        binary: &mut Binary,
        new: &mut Vec<FrameEntry>,
    ) -> Option<ElfAddr> {
        if let Some((_, Used { last_file, answer: (end, kept) })) =
            self.entries.range_mut(..=address).next_back()
            && address < *end
        {
            if std::mem::replace(last_file, self.file) != self.file {
                new.extend(kept.clone());
            }
            return Some(*end);
        }
        let entry = new.push_mut(binary.cfi.entry_at(address)?);
        let answer = (entry.end, (self.file > 0).then(|| entry.clone()));
        self.entries.insert(entry.start, Used { last_file: self.file, answer });
        Some(entry.end)
    }

    /// The symbol around `address`, which begins at `start`, unless this file has it.
    fn new_symbol(&mut self, start: ElfAddr, address: ElfAddr, binary: &Binary) -> Option<Symbol> {
        if let Some(Used { last_file, answer }) = self.symbols.get_mut(&start) {
            return answer.as_ref().filter(|_| std::mem::replace(last_file, self.file) != self.file).cloned();
        }
        let symbol = binary.symbols().lookup(address);
        let answer = symbol.as_ref().filter(|_| self.file > 0).cloned();
        self.symbols.insert(start, Used { last_file: self.file, answer });
        symbol
    }
}
