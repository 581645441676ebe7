//! A module's FDEs by address, each with its packed rules once they have been asked for.

use std::collections::BTreeMap;
use std::ops::Range;

use super::cfi::{Compiler, Rule};
use crate::address::ElfAddr;
use crate::events::{Arch, FrameEntry};

#[derive(Default)]
pub(super) struct Functions {
    /// First the embedded ones, sorted, and then those added from the binary.
    entries: Vec<FrameEntry>,
    /// What a lookup needs of each entry, in a third of the memory.
    spans: Vec<Span>,
    /// For each `1 << bucket_bits` bytes from the first embedded entry on, how many start below them.
    /// A binary search of all entries would wait for memory at most of its steps.
    buckets: Vec<u32>,
    bucket_bits: u32,
    added: BTreeMap<ElfAddr, usize>,
    /// Each with the offset into its function from which it holds.
    rules: Vec<(u32, Rule)>,
}

struct Span {
    code: Range<ElfAddr>,
    /// Empty until the entry is compiled.
    rules: Range<u32>,
}

impl Functions {
    pub(super) fn new(mut entries: Vec<FrameEntry>) -> Functions {
        entries.sort_by_key(|entry| entry.start);
        let (Some(first), Some(last)) = (entries.first(), entries.last()) else {
            return Functions::default();
        };
        let (lowest, extent) = (first.start.0, last.start.0 - first.start.0);
        let bucket_bits = (extent / entries.len() as u64).max(1).ilog2();
        let mut buckets = vec![0; (extent >> bucket_bits) as usize + 2];
        entries.iter().for_each(|entry| buckets[((entry.start.0 - lowest) >> bucket_bits) as usize + 1] += 1);
        (1..buckets.len()).for_each(|bucket| buckets[bucket] += buckets[bucket - 1]);
        let spans = entries.iter().map(Span::of).collect();
        Functions { entries, spans, buckets, bucket_bits, ..Functions::default() }
    }

    pub(super) fn has_embedded(&self) -> bool {
        !self.buckets.is_empty()
    }

    /// The index of the entry around `address`.
    #[inline]
    pub(super) fn find(&self, address: ElfAddr) -> Option<usize> {
        let covers = |index: &usize| address < self.spans[*index].code.end;
        let added = || self.added.range(..=address).next_back().map(|(_, index)| *index).filter(covers);
        self.last_embedded_from(address).filter(covers).or_else(added)
    }

    pub(super) fn add(&mut self, entry: FrameEntry) -> usize {
        self.added.insert(entry.start, self.entries.len());
        self.spans.push(Span::of(&entry));
        self.entries.push(entry);
        self.entries.len() - 1
    }

    pub(super) fn entry(&self, index: usize) -> &FrameEntry {
        &self.entries[index]
    }

    pub(super) fn code(&self, index: usize) -> &Range<ElfAddr> {
        &self.spans[index].code
    }

    /// The rule at `address`, which the entry at `index` covers.
    pub(super) fn rule(
        &mut self,
        index: usize,
        address: ElfAddr,
        arch: Arch,
        compiler: &mut Compiler,
    ) -> Rule {
        let Span { code, rules: compiled } = &mut self.spans[index];
        if Range::is_empty(compiled) {
            compiled.start = self.rules.len() as u32;
            compiler.compile(&self.entries[index], arch, &mut self.rules);
            compiled.end = self.rules.len() as u32;
        }
        Rule::at(address.0 - code.start.0, &self.rules[compiled.start as usize..compiled.end as usize])
    }

    /// The last embedded entry that starts at or below `address`.
    fn last_embedded_from(&self, address: ElfAddr) -> Option<usize> {
        let last_bucket = self.buckets.len().checked_sub(2)? as u64;
        let bucket =
            (address.0.checked_sub(self.spans[0].code.start.0)? >> self.bucket_bits).min(last_bucket);
        let [first, end] = [0, 1].map(|next| self.buckets[bucket as usize + next] as usize);
        (first + self.spans[first..end].partition_point(|span| span.code.start <= address)).checked_sub(1)
    }
}

impl Span {
    fn of(entry: &FrameEntry) -> Span {
        Span { code: entry.start..entry.end, rules: 0..0 }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;
    use crate::events::CfiSection;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn buckets_find_what_a_scan_finds(
            starts in prop::collection::btree_set(prop_oneof![0..64u64, 0..4096u64, any::<u64>()], 0..40),
            size in 1..20u64,
        ) {
            let entry = |&start: &u64| FrameEntry {
                start: ElfAddr(start),
                end: ElfAddr(start.saturating_add(size)),
                section: CfiSection::EhFrame,
                cie: [].into(),
                fde: Vec::new(),
            };
            let functions = Functions::new(starts.iter().rev().map(entry).collect());
            let near = starts.iter().flat_map(|start| (-1..=20).map(|step| start.wrapping_add_signed(step)));
            for address in near.chain([0, u64::MAX]) {
                let below = starts.range(..=address).next_back().map(entry);
                let found = functions.find(ElfAddr(address)).map(|index| functions.entry(index).clone());
                prop_assert_eq!(found, below.filter(|entry| address < entry.end.0));
            }
        }
    }
}
