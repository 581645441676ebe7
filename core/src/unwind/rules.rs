//! Compiles and numbers packed rules, and holds each site's.
//!
//! A walk spends most of its time waiting for the next site's rule. Large programs have a hundred
//! thousand sites but only some hundreds of different rules, so a site holds just a rule's number, and
//! the whole table stays in the processor's cache.

use super::cfi::{Compiler, Rule, RuleKind};
use super::sites::Site;
use crate::events::{Arch, FrameEntry};
use crate::table::Table;

/// So that one odd function does not use up the numbers.
const MAX_NEW_RULES_OF_A_FUNCTION: usize = 1024;

/// Stands for one of the distinct rules.
#[derive(Clone, Copy)]
pub(super) struct RuleNumber(u16);

impl RuleNumber {
    const NOT_COMPILED: RuleNumber = RuleNumber(0);
    pub(super) const SLOW: RuleNumber = RuleNumber(1);
    pub(super) const ROOT: RuleNumber = RuleNumber(2);
}

pub(super) struct Rules {
    /// By `Site::index`.
    numbers: Vec<RuleNumber>,
    distinct: Table<Rule>,
    compiler: Compiler,
    /// Scratch space.
    compiled: Vec<(u32, Rule)>,
}

/// The table as a loop holds it, in registers.
#[derive(Clone, Copy)]
pub(super) struct RuleView<'a> {
    numbers: &'a [RuleNumber],
    distinct: &'a [Rule],
}

impl Rules {
    pub(super) fn new() -> Rules {
        let mut distinct = Table::default();
        for kind in [RuleKind::NotCompiled, RuleKind::Slow, RuleKind::Root] {
            distinct.id(Rule::of_kind(kind));
        }
        Rules { numbers: Vec::new(), distinct, compiler: Compiler::default(), compiled: Vec::new() }
    }

    #[inline]
    pub(super) fn view(&self) -> RuleView<'_> {
        RuleView { numbers: &self.numbers, distinct: &self.distinct.rows }
    }

    pub(super) fn make_room_for(&mut self, codes: usize) {
        self.numbers.resize(2 * codes, RuleNumber::NOT_COMPILED);
    }

    /// Each of a function's rules, with the offset from which it holds. If the numbers run out, the complete
    /// evaluation takes over.
    pub(super) fn compile(
        &mut self,
        entry: &FrameEntry,
        arch: Arch,
    ) -> impl Iterator<Item = (u32, RuleNumber)> {
        self.compiler.compile(entry, arch, &mut self.compiled);
        let most = (self.distinct.rows.len() + MAX_NEW_RULES_OF_A_FUNCTION).min(u16::MAX.into());
        let distinct = &mut self.distinct;
        self.compiled.drain(..).map(move |(offset, rule)| {
            let id = if distinct.rows.len() < most { Some(distinct.id(rule)) } else { distinct.find(&rule) };
            (offset, id.map_or(RuleNumber::SLOW, |id| RuleNumber(id as u16)))
        })
    }

    pub(super) fn set(&mut self, site: Site, number: RuleNumber) {
        self.numbers[site.index()] = number;
    }
}

impl RuleView<'_> {
    #[inline]
    pub(super) fn of(self, site: Site) -> Rule {
        self.distinct[usize::from(self.numbers[site.index()].0)]
    }

    /// How many codes have sites here.
    #[inline]
    pub(super) fn codes(self) -> usize {
        self.numbers.len() / 2
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::address::ElfAddr;
    use crate::events::CfiSection;

    /// A function with one instruction for each size of its frame.
    fn function_with(sizes: std::ops::Range<u16>) -> FrameEntry {
        let record = |body: Vec<u8>| [&(body.len() as u32).to_le_bytes(), &body[..]].concat();
        let cie = record(vec![0, 0, 0, 0, 1, b'z', b'R', 0, 1, 0x78, 16, 1, 0x03, 0x0c, 7, 8, 0x80 | 16, 1]);
        let length = sizes.len() as u32;
        let head = [cie.len() as u32 + 4, 0, length].map(u32::to_le_bytes).concat();
        // DW_CFA_def_cfa_offset, and DW_CFA_advance_loc by one.
        let steps =
            sizes.map(|words| 8 * words).flat_map(|size| [0x0e, size as u8 | 0x80, (size >> 7) as u8, 0x41]);
        let fde = record(head.into_iter().chain([0]).chain(steps).collect());
        FrameEntry {
            start: ElfAddr(0),
            end: ElfAddr(length.into()),
            section: CfiSection::EhFrame,
            cie: cie.into(),
            fde,
        }
    }

    #[test]
    fn one_function_leaves_numbers_for_the_others() {
        let mut rules = Rules::new();
        let mut numbered = |sizes| {
            let entry = function_with(sizes);
            let numbers = rules.compile(&entry, Arch::X86_64).map(|(_, number)| number.0);
            BTreeSet::from_iter(numbers.filter(|&number| number > RuleNumber::ROOT.0)).len()
        };
        assert_eq!(numbered(1..1501), MAX_NEW_RULES_OF_A_FUNCTION);
        assert_eq!(numbered(1501..1511), 10);
    }
}
