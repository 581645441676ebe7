//! Where the path of the slow spans parts from that of the rest.
//!
//! A function that all of them pass through takes longer in the slow ones too, and explains nothing. So the one whose
//! share of the time has grown most is taken, its samples are set aside, and what remains is searched again.

use std::cmp::Reverse;

use serde::Serialize;

use super::analysis::Analysis;
use crate::analysis::query::{Func, FunctionInfo, ROOT, Tally, Weighed};

/// The two sides, as indexes.
const SLOW: usize = 0;
const REST: usize = 1;

const MOST_ROWS: usize = 10;
/// A difference counts from this share of the slow spans' time, and from so many standard errors.
const LEAST_SHARE: f64 = 0.02;
const STANDARD_ERRORS: f64 = 3.0;
/// A caller with this much of its callee's difference is where that path begins.
const OF_CALLER: f64 = 0.8;
/// A function with this much of the whole stacks in both groups is one that all pass through.
const OF_COMMON: f64 = 0.99;

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct SlowPath {
    pub function: FunctionInfo,
    /// None unless most of its time comes by one path.
    pub caller: Option<FunctionInfo>,
    /// The innermost function below it that has most of its time.
    pub mostly_in: Option<FunctionInfo>,
    /// In a mean span of each group, with all that it calls but for other paths.
    pub slow: u64,
    pub rest: u64,
}

/// Some spans, with their samples.
pub(super) struct SampledGroup {
    pub count: u64,
    pub length: u64,
    /// Less than `length` where they overlap, as the tasks of one thread may.
    pub covered: u64,
    pub weighed: Weighed,
}

impl SampledGroup {
    /// By chance, short spans can catch more samples than their time holds.
    pub fn mean(&self, weight: u64) -> u64 {
        let share = (weight as f64 / self.covered.max(1) as f64).min(1.0);
        (share * self.length as f64 / self.count as f64).round() as u64
    }
}

/// The samples of the slow spans and of the rest that no path has taken yet.
struct Remainder<'a> {
    groups: [&'a SampledGroup; 2],
    narrowed: Option<[Weighed; 2]>,
    functions: usize,
    period: u64,
}

impl Analysis {
    /// The largest difference first.
    pub(super) fn slow_paths(&self, slow: &SampledGroup, rest: &SampledGroup, period: u64) -> Vec<SlowPath> {
        let mut left =
            Remainder { groups: [slow, rest], narrowed: None, functions: self.catalog.len(), period };
        let mut paths = Vec::new();
        while paths.len() < MOST_ROWS
            && let Some(node) = self.parting(&left)
        {
            let nodes = &slow.weighed.calls.nodes;
            let info = |node: u32| self.catalog.info(nodes[node as usize].function, false);
            let call = nodes[node as usize];
            let [slow, rest] = left.means(call.function);
            let is_main_caller =
                left.weighed(SLOW).total(node).weight > left.total(SLOW, call.function).weight / 2;
            paths.push(SlowPath {
                function: info(node),
                caller: Some(call.parent).filter(|&caller| caller != ROOT && is_main_caller).map(info),
                mostly_in: self.mostly_in(left.weighed(SLOW), node).map(info),
                slow,
                rest,
            });
            left.narrowed = Some([SLOW, REST].map(|side| left.weighed(side).without(call.function)));
        }
        paths.sort_by_key(|path| Reverse(path.slow.saturating_sub(path.rest)));
        paths
    }

    /// The user's functions come first and the system's last, as unrelated paths meet again in those.
    fn parting(&self, left: &Remainder) -> Option<u32> {
        let slow = left.weighed(SLOW);
        let order = |function: Func| (self.catalog[function].own, !self.is_system(function));
        let function_at = |node: u32| slow.calls.nodes[node as usize].function;
        // Time without a stack, or with a cut one, would make every outer caller seem to differ.
        let outermost = function_at(slow.calls.children(ROOT).max_by_key(|&node| slow.total(node).weight)?);
        let parts = |function: Func| !left.is_as_common(function, outermost);
        let clear = slow.live().filter(|(_, call)| left.is_clear(call.function) && parts(call.function));
        let (node, call) = clear.max_by(|&(a, call_a), &(b, call_b)| {
            let (function_a, function_b) = (call_a.function, call_b.function);
            (order(function_a).cmp(&order(function_b)))
                .then(left.excess(function_a).total_cmp(&left.excess(function_b)))
                .then(slow.total(a).weight.cmp(&slow.total(b).weight))
                .then(b.cmp(&a))
        })?;
        let least = OF_CALLER * left.excess(call.function);
        let caller_on_path = |&node: &u32| {
            let caller = slow.calls.nodes[node as usize].parent;
            let is_on_path = |function| parts(function) && left.excess(function) >= least;
            (caller != ROOT && is_on_path(function_at(caller))).then_some(caller)
        };
        std::iter::successors(Some(node), caller_on_path).last()
    }

    /// It goes no further than the first function that is not the user's.
    fn mostly_in(&self, weighed: &Weighed, node: u32) -> Option<u32> {
        let half = weighed.total(node).weight / 2;
        let is_own = |node: u32| self.catalog[weighed.calls.nodes[node as usize].function].own;
        let heavy_callee =
            |&caller: &u32| weighed.calls.children(caller).find(|&it| weighed.total(it).weight > half);
        let below = Vec::from_iter(std::iter::successors(heavy_callee(&node), heavy_callee));
        let after_own = below.iter().rposition(|&node| is_own(node)).map_or(0, |last| last + 1);
        below.get(after_own).or(below.last()).copied()
    }
}

impl Remainder<'_> {
    fn weighed(&self, side: usize) -> &Weighed {
        self.narrowed.as_ref().map_or(&self.groups[side].weighed, |narrowed| &narrowed[side])
    }

    fn total(&self, side: usize, function: Func) -> Tally {
        self.weighed(side).functions(self.functions)[function.index()].total
    }

    fn all(&self, side: usize) -> u64 {
        self.weighed(side).total(ROOT).weight
    }

    fn means(&self, function: Func) -> [u64; 2] {
        [SLOW, REST].map(|side| self.groups[side].mean(self.total(side, function).weight))
    }

    /// How much larger its share is in the slow spans.
    fn excess(&self, function: Func) -> f64 {
        let [slow, rest] =
            [SLOW, REST].map(|side| self.total(side, function).weight as f64 / self.all(side).max(1) as f64);
        slow - rest
    }

    fn is_as_common(&self, function: Func, outermost: Func) -> bool {
        let weight = |side, function| self.total(side, function).weight as f64;
        weight(REST, outermost) >= self.all(REST) as f64 / 2.0
            && [SLOW, REST]
                .into_iter()
                .all(|side| weight(side, function) >= OF_COMMON * weight(side, outermost))
    }

    fn is_clear(&self, function: Func) -> bool {
        let (excess, [slow, rest]) = (self.excess(function), self.means(function));
        let matters = excess * self.all(SLOW) as f64
            > LEAST_SHARE * self.groups[SLOW].weighed.total(ROOT).weight as f64;
        let variance = self.variance(SLOW, function) + self.variance(REST, function);
        matters && slow > rest && excess > STANDARD_ERRORS * variance.sqrt()
    }

    /// Of its share, by the chance of sampling. Waits are timed.
    fn variance(&self, side: usize, function: Func) -> f64 {
        let (tally, all) = (self.total(side, function), self.all(side).max(self.period) as f64);
        (tally.weight - tally.waiting) as f64 * self.period as f64 / (all * all)
    }
}
