//! Each site's packed rule.
//!
//! A walk spends most of its time waiting for the next site's rule. Large programs have a hundred
//! thousand sites but only some hundreds of different rules, so a site holds just a rule's number, and
//! the whole table stays in the processor's cache.

use rustc_hash::FxHashMap;

use super::cfi::{Rule, RuleKind};
use super::sites::Site;

const NOT_COMPILED: u16 = 0;
const SLOW: u16 = 1;

pub(super) struct Rules {
    /// By `Site::index`.
    numbers: Vec<u16>,
    distinct: Vec<Rule>,
    known: FxHashMap<Rule, u16>,
}

/// The table as a loop holds it, in registers.
#[derive(Clone, Copy)]
pub(super) struct RuleView<'a> {
    numbers: &'a [u16],
    distinct: &'a [Rule],
}

impl Rules {
    pub(super) fn new() -> Rules {
        let distinct = [RuleKind::NotCompiled, RuleKind::Slow].map(Rule::of_kind).into();
        Rules { numbers: Vec::new(), distinct, known: FxHashMap::default() }
    }

    #[inline]
    pub(super) fn view(&self) -> RuleView<'_> {
        RuleView { numbers: &self.numbers, distinct: &self.distinct }
    }

    pub(super) fn make_room_for(&mut self, codes: usize) {
        self.numbers.resize(2 * codes, NOT_COMPILED);
    }

    /// If the numbers run out, the complete evaluation takes over.
    pub(super) fn set(&mut self, site: Site, rule: Rule) {
        let known = self.known.get(&rule).copied();
        let number = known.or_else(|| {
            let number = u16::try_from(self.distinct.len()).ok()?;
            self.distinct.push(rule);
            self.known.insert(rule, number);
            Some(number)
        });
        self.numbers[site.index()] = number.unwrap_or(SLOW);
    }
}

impl RuleView<'_> {
    #[inline]
    pub(super) fn of(self, site: Site) -> Rule {
        self.distinct[usize::from(self.numbers[site.index()])]
    }

    /// How many codes have sites here.
    #[inline]
    pub(super) fn codes(self) -> usize {
        self.numbers.len() / 2
    }
}
