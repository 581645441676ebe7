//! Each site's packed rule.
//!
//! A walk spends most of its time waiting for the next site's rule. Large programs have a hundred
//! thousand sites but only some hundreds of different rules, so a site holds just a rule's number, and
//! the whole table stays in the processor's cache.

use rustc_hash::FxHashMap;

use super::cfi::{Compiler, Rule, RuleKind};
use super::sites::Site;
use crate::events::{Arch, FrameEntry};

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
    distinct: Vec<Rule>,
    known: FxHashMap<Rule, RuleNumber>,
    compiler: Compiler,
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
        let distinct = [RuleKind::NotCompiled, RuleKind::Slow, RuleKind::Root].map(Rule::of_kind).into();
        let (numbers, known, compiler, compiled) = Default::default();
        Rules { numbers, distinct, known, compiler, compiled }
    }

    #[inline]
    pub(super) fn view(&self) -> RuleView<'_> {
        RuleView { numbers: &self.numbers, distinct: &self.distinct }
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
        self.compiled.drain(..).map(|(offset, rule)| {
            let known = self.known.get(&rule).copied();
            let number = known.or_else(|| {
                let number = RuleNumber(self.distinct.len().try_into().ok()?);
                self.distinct.push(rule);
                self.known.insert(rule, number);
                Some(number)
            });
            (offset, number.unwrap_or(RuleNumber::SLOW))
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
