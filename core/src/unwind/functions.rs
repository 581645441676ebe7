//! A module's FDEs by address, each with its packed rules once they have been asked for.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::cfi::row_at;
use super::rules::{RuleNumber, Rules};
use crate::address::ElfAddr;
use crate::binary::CfiIndex;
use crate::binary::cfi::starts::Starts;
use crate::events::{Arch, FrameEntry};

#[derive(Default)]
pub(super) struct Functions {
    /// First the embedded ones, and then those added from the binary.
    entries: Vec<FrameEntry>,
    /// What a lookup needs of each entry, in a third of the memory.
    spans: Vec<Span>,
    /// These two hold indexes of entries.
    embedded: Option<Starts<u32>>,
    added: FxHashMap<ElfAddr, u32>,
    /// Offsets into functions, and the rule that holds from each.
    offsets: Vec<u32>,
    numbers: Vec<RuleNumber>,
}

struct Span {
    code: Range<ElfAddr>,
    /// Its part of `offsets` and `numbers`; empty until the entry is compiled.
    rows: Range<u32>,
}

impl Functions {
    pub(super) fn new(entries: Vec<FrameEntry>) -> Functions {
        let embedded = Starts::new(entries.iter().map(|entry| entry.start).zip(0..).collect());
        let spans = entries.iter().map(Span::of).collect();
        Functions { entries, spans, embedded, ..Functions::default() }
    }

    pub(super) fn has_embedded(&self) -> bool {
        self.embedded.is_some()
    }

    /// The index of the embedded entry around `address`.
    #[inline]
    pub(super) fn find_embedded(&self, address: ElfAddr) -> Option<usize> {
        self.if_around(self.embedded.as_ref()?.up_to(address).last()?.1, address)
    }

    /// The same for an entry of the binary, which is added the first time.
    pub(super) fn find_in(&mut self, cfi: &mut CfiIndex, address: ElfAddr) -> Option<usize> {
        let added = |start| self.if_around(*self.added.get(&start)?, address);
        if let Some(index) = cfi.nearest_starts(address).find_map(added) {
            return Some(index);
        }
        let entry = cfi.entry_at(address)?;
        self.added.insert(entry.start, self.entries.len() as u32);
        self.spans.push(Span::of(&entry));
        self.entries.push(entry);
        Some(self.entries.len() - 1)
    }

    pub(super) fn entry(&self, index: usize) -> &FrameEntry {
        &self.entries[index]
    }

    pub(super) fn code(&self, index: usize) -> &Range<ElfAddr> {
        &self.spans[index].code
    }

    /// The rule at `address`, which the entry at `index` covers.
    #[inline]
    pub(super) fn rule(
        &mut self,
        index: usize,
        address: ElfAddr,
        arch: Arch,
        rules: &mut Rules,
    ) -> RuleNumber {
        let Span { code, rows } = &mut self.spans[index];
        if Range::is_empty(rows) {
            rows.start = self.offsets.len() as u32;
            for (offset, number) in rules.compile(&self.entries[index], arch) {
                self.offsets.push(offset);
                self.numbers.push(number);
            }
            rows.end = self.offsets.len() as u32;
        }
        let rows = rows.start as usize..rows.end as usize;
        let row = row_at(address.0 - code.start.0, &self.offsets[rows.clone()], |&start| start);
        self.numbers[rows][row]
    }

    /// The entry at `index` starts at or below `address`.
    #[inline]
    fn if_around(&self, index: u32, address: ElfAddr) -> Option<usize> {
        (address < self.spans[index as usize].code.end).then_some(index as usize)
    }
}

impl Span {
    fn of(entry: &FrameEntry) -> Span {
        Span { code: entry.start..entry.end, rows: 0..0 }
    }
}
