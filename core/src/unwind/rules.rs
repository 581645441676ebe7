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
