//! A module's FDEs by address, each with its packed rules once they have been asked for.

use std::ops::Range;

use rustc_hash::FxHashMap;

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
    rules: (Vec<u32>, Vec<RuleNumber>),
}

struct Span {
    code: Range<ElfAddr>,
    /// Empty until the entry is compiled.
    rules: Range<u32>,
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
        let Span { code, rules: compiled } = &mut self.spans[index];
        if Range::is_empty(compiled) {
            compiled.start = self.rules.0.len() as u32;
            self.rules.extend(rules.compile(&self.entries[index], arch));
            compiled.end = self.rules.0.len() as u32;
        }
        let ((offsets, numbers), own) = (&self.rules, compiled.start as usize..compiled.end as usize);
        let begun =
            offsets[own.clone()].partition_point(|&offset| u64::from(offset) <= address.0 - code.start.0);
        numbers[own][begun - 1]
    }

    /// The entry at `index` starts at or below `address`.
    #[inline]
    fn if_around(&self, index: u32, address: ElfAddr) -> Option<usize> {
        (address < self.spans[index as usize].code.end).then_some(index as usize)
    }
}

impl Span {
    fn of(entry: &FrameEntry) -> Span {
        Span { code: entry.start..entry.end, rules: 0..0 }
    }
}
