//! What changed between a baseline and the profile, and whether chance could explain it.

use serde::{Deserialize, Serialize};

use super::analysis::Analysis;
use super::listing::Column;
use super::outcome::Outcome;
use crate::analysis::diagnosis::{Comparison, Noise, Tests};
use crate::analysis::query::{
    Cost, Func, FunctionInfo, FunctionTally, Pair, Query, ROOT, Search, Tally, Weighed,
};

#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct ChangesRequest {
    /// Its threads stand for those that play the same part in each run of both sides.
    pub query: Query,
    pub search: Search,
    pub compare: Comparison,
    /// `Total` ranks by the change in totals. Otherwise the likeliest causes come first.
    pub sort: Column,
    pub first: usize,
    pub count: usize,
}

#[derive(Debug, Default, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Changes {
    /// Why the query cannot be put to both sides. All else is then empty.
    pub obstacle: Option<String>,
    pub outcome: Outcome,
    pub count: usize,
    pub rows: Vec<Change>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Change {
    pub function: FunctionInfo,
    /// The mean of a run.
    pub before: Cost,
    pub after: Cost,
    /// Whether the change is beyond noise.
    pub self_changed: bool,
    pub total_changed: bool,
    /// Whether it changed in a way that none of its callees accounts for.
    pub is_cause: bool,
}

/// A function that only passes its callee's change on stands out nearly as much, and must rank below it.
const TOTAL_DISCOUNT: f64 = 0.95;

impl Analysis {
    /// Empty without a baseline.
    pub fn changes(&self, request: &ChangesRequest) -> Changes {
        match self.baseline.as_ref().zip(self.pair(&request.query)) {
            None => Changes::default(),
            Some((_, Err(obstacle))) => Changes { obstacle: Some(obstacle), ..Changes::default() },
            Some((baseline, Ok(pair))) => {
                let (count, rows) = self.changed_functions(&pair, request);
                let outcome = Outcome::new(baseline, &self.main, &pair, self.audience);
                Changes { obstacle: None, outcome, count, rows }
            }
        }
    }

    /// How many there are, and the rows that were asked for.
    fn changed_functions(&self, pair: &Pair, request: &ChangesRequest) -> (usize, Vec<Change>) {
        let (baseline, weighed) = (&pair.before.weighed, &pair.after.weighed);
        let (count, matches) = (self.catalog.len(), self.search(&request.search));
        let pairs: Vec<(&FunctionTally, &FunctionTally)> =
            baseline.functions(count).iter().zip(weighed.functions(count)).collect();
        let tallies =
            pairs.iter().flat_map(|(before, after)| [before.own + after.own, before.total + after.total]);
        let tests = Tests::new(tallies, baseline.total(ROOT) + weighed.total(ROOT));
        let noise = Noise::new(pair, request.compare, tests);

        // An edit shows most sharply in the edited function: its callers dilute it with their other
        // work, and its callees with that of their other callers.
        let surprises =
            pair.before.functions(count).zip(pair.after.functions(count)).map(|(before, after)| {
                (noise.surprise(&before.own, &after.own), noise.surprise(&before.total, &after.total))
            });
        let (own, total): (Vec<f64>, Vec<f64>) = surprises.unzip();
        let growth: Vec<f64> =
            pairs.iter().map(|(before, after)| noise.relative(before.total, after.total)).collect();
        let mut in_callees = vec![0.0_f64; count];
        for side in [baseline, weighed] {
            self.for_each_dependence(side, |caller, callee| {
                if caller != callee && total[callee].max(own[callee]) > 1.0 {
                    in_callees[caller] = in_callees[caller].max(growth[callee]);
                }
            });
        }
        let is_total_cause = |id: usize| {
            total[id] > 1.0
                && total[id] * TOTAL_DISCOUNT > own[id]
                && growth[id] * TOTAL_DISCOUNT > in_callees[id]
        };
        let is_cause = |id: usize| own[id] > 1.0 || is_total_cause(id);
        let rank = |id: usize| {
            let (before, after) = pairs[id];
            let (own_change, total_change) =
                (noise.difference(before.own, after.own), noise.difference(before.total, after.total));
            let cause_class = if self.catalog.entries[id].own { 3 } else { 2 };
            match request.sort {
                Column::Total => (u8::from(total[id] > 1.0), total_change),
                _ if is_total_cause(id) => (cause_class, total[id] * TOTAL_DISCOUNT),
                _ if is_cause(id) => (cause_class, own[id]),
                _ if total[id] > 1.0 => (1, total[id]),
                _ => (0, own_change),
            }
        };

        let listed = self.catalog.all().filter(|id| {
            let (before, after) = pairs[id.index()];
            (before.total + after.total).samples > 0
                && (request.search.text.is_empty() || matches[id.index()])
        });
        let mut listed: Vec<_> = listed.map(|id| (rank(id.index()), id)).collect();
        listed.sort_by(|((a_class, a), a_id), ((b_class, b), b_id)| {
            let by_name = || self.catalog[*a_id].name.cmp(&self.catalog[*b_id].name);
            b_class.cmp(a_class).then(b.total_cmp(a)).then_with(by_name)
        });
        let rows = listed.iter().skip(request.first).take(request.count).map(|&(_, function)| {
            let id = function.index();
            let (before, after) = pairs[id];
            let scaled = |tally: Tally| noise.before(tally.weight).round() as u64;
            Change {
                function: self.catalog.info(function, matches[id]),
                before: Cost { own: scaled(before.own), total: scaled(before.total) },
                after: Cost {
                    own: pair.after.mean(after.own.weight),
                    total: pair.after.mean(after.total.weight),
                },
                self_changed: own[id] > 1.0,
                total_changed: total[id] > 1.0,
                is_cause: is_cause(id),
            }
        });
        (listed.len(), rows.collect())
    }

    /// Visits each function with each callee that can take the blame for its change. For the user's
    /// code that is only more of it: an edit shows in the library code that it calls or inlines.
    fn for_each_dependence(&self, weighed: &Weighed, mut visit: impl FnMut(usize, usize)) {
        let mut innermost_own = vec![Func::ROOT; weighed.calls.nodes.len()];
        for (node, call) in weighed.live() {
            let (caller, owner) =
                (weighed.calls.nodes[call.parent as usize].function, innermost_own[call.parent as usize]);
            let is_own = self.catalog[call.function].own;
            innermost_own[node as usize] = if is_own { call.function } else { owner };
            if is_own {
                visit(owner.index(), call.function.index());
            }
            if caller != owner {
                visit(caller.index(), call.function.index());
            }
        }
    }
}
