//! What changed between a baseline and the profile, and whether sampling alone could explain it.

use std::collections::BTreeSet;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::Analysis;
use super::calls::ROOT;
use super::catalog::{Func, FunctionInfo};
use super::functions::Column;
use super::query::{Cost, Query, Tally};
use super::search::Search;
use super::weighed::{FunctionTally, Weighed};
use crate::profile::{ModuleInfo, Profile};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Comparison {
    Absolute,
    /// The baseline is scaled to the profile's total.
    Normalized,
}

#[derive(Clone, Debug, Deserialize)]
pub struct ChangesRequest {
    /// Its threads and range do not apply to the baseline.
    pub query: Query,
    pub search: Search,
    pub compare: Comparison,
    /// `Total` ranks by the change in totals. Otherwise the likeliest causes come first.
    pub sort: Column,
    pub first: usize,
    pub count: usize,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Changes {
    /// As recorded, also when the rows are normalized.
    pub before: u64,
    pub after: u64,
    /// The largest difference between the two that sampling could explain.
    pub error: u64,
    pub warnings: Vec<String>,
    pub count: usize,
    pub rows: Vec<Change>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    pub function: FunctionInfo,
    pub before: Cost,
    pub after: Cost,
    pub self_changed: bool,
    pub total_changed: bool,
    /// Whether it changed in a way that none of its callees accounts for.
    pub is_cause: bool,
}

/// Sampling error. Counts of samples are taken as Poisson, which overstates it for steady timers.
pub(super) struct Noise {
    /// Turns the baseline's weights into the profile's terms.
    scale: f64,
    /// The mean weight of a sample, before and after.
    sample_weights: (f64, f64),
    /// The standard deviations beyond which a difference is a change.
    critical: f64,
}

/// The chance that comparing two runs of one program reports any change at all.
const FALSE_ALARMS: f64 = 0.01;

/// A function that only passes its callee's change on stands out nearly as much, and must rank below it.
const TOTAL_DISCOUNT: f64 = 0.95;

impl Noise {
    /// The more differences are tested, the further out the luckiest lies, so the bar rises with `tests`.
    pub fn new(before: Tally, after: Tally, comparison: Comparison, tests: usize) -> Noise {
        let is_scaled = comparison == Comparison::Normalized && before.weight > 0;
        let scale = if is_scaled { after.weight as f64 / before.weight as f64 } else { 1.0 };
        let (before, after) = (mean_weight(before), mean_weight(after));
        // Bonferroni's correction, and the asymptotic quantile of the normal distribution.
        let tail = -2.0 * (FALSE_ALARMS / 2.0 / tests.max(1) as f64).ln();
        let critical = (tail - (tail * std::f64::consts::TAU).ln()).sqrt();
        Noise {
            scale,
            sample_weights: (before.or(after).unwrap_or(1.0), after.or(before).unwrap_or(1.0)),
            critical,
        }
    }

    /// With fewer samples nothing stands out, so it does not count as a test.
    pub fn can_tell(tally: Tally) -> bool {
        tally.samples >= 5
    }

    pub fn scaled(&self, before: u64) -> f64 {
        before as f64 * self.scale
    }

    pub fn is_change(&self, before: Tally, after: Tally) -> bool {
        self.surprise(before, after) > 1.0
    }

    /// The difference, in multiples of the largest that sampling could explain.
    fn surprise(&self, before: Tally, after: Tally) -> f64 {
        self.difference(before, after) / self.error(before, after).max(f64::MIN_POSITIVE)
    }

    /// The difference as a share of both together.
    fn relative(&self, before: Tally, after: Tally) -> f64 {
        self.difference(before, after) / (self.scaled(before.weight) + after.weight as f64).max(1.0)
    }

    fn difference(&self, before: Tally, after: Tally) -> f64 {
        (after.weight as f64 - self.scaled(before.weight)).abs()
    }

    fn error(&self, before: Tally, after: Tally) -> f64 {
        let before_weight = mean_weight(before).unwrap_or(self.sample_weights.0) * self.scale;
        let after_weight = mean_weight(after).unwrap_or(self.sample_weights.1);
        // The variance of the difference if both sides had one true cost, estimated from both.
        let variance = (f64::from(before.samples) + f64::from(after.samples)) * before_weight * after_weight;
        self.critical * variance.sqrt()
    }
}

fn mean_weight(tally: Tally) -> Option<f64> {
    (tally.weight > 0 && tally.samples > 0).then(|| tally.weight as f64 / f64::from(tally.samples))
}

impl Analysis {
    /// Empty without a baseline.
    pub fn changes(&self, request: &ChangesRequest) -> Changes {
        let Some(baseline) = self.weighed_baseline(&request.query) else { return Changes::default() };
        let (weighed, matches) = (self.main.weighed(&request.query), self.search(&request.search));
        let (all_before, all_after) = (baseline.total(ROOT), weighed.total(ROOT));
        let count = self.catalog.len();
        let pairs: Vec<(&FunctionTally, &FunctionTally)> =
            baseline.functions(count).iter().zip(weighed.functions(count)).collect();
        let tallies =
            pairs.iter().flat_map(|(before, after)| [before.own + after.own, before.total + after.total]);
        let noise = Noise::new(
            all_before,
            all_after,
            request.compare,
            tallies.filter(|&tally| Noise::can_tell(tally)).count(),
        );

        // An edit shows most sharply in the edited function: its callers dilute it with their other
        // work, and its callees with that of their other callers.
        let own: Vec<f64> =
            pairs.iter().map(|(before, after)| noise.surprise(before.own, after.own)).collect();
        let total: Vec<f64> =
            pairs.iter().map(|(before, after)| noise.surprise(before.total, after.total)).collect();
        let growth: Vec<f64> =
            pairs.iter().map(|(before, after)| noise.relative(before.total, after.total)).collect();
        let mut in_callees = vec![0.0_f64; count];
        for side in [&baseline, &weighed] {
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
        listed.sort_by(|((a_class, a), _), ((b_class, b), _)| b_class.cmp(a_class).then(b.total_cmp(a)));
        let rows = listed.iter().skip(request.first).take(request.count).map(|&(_, function)| {
            let id = function.index();
            let (before, after) = pairs[id];
            let scaled = |tally: Tally| noise.scaled(tally.weight).round() as u64;
            Change {
                function: self.catalog.info(function, matches[id]),
                before: Cost { own: scaled(before.own), total: scaled(before.total) },
                after: after.cost(),
                self_changed: own[id] > 1.0,
                total_changed: total[id] > 1.0,
                is_cause: is_cause(id),
            }
        });
        Changes {
            before: all_before.weight,
            after: all_after.weight,
            error: Noise::new(all_before, all_after, Comparison::Absolute, 1).error(all_before, all_after)
                as u64,
            warnings: self.mismatches(&request.query),
            count: listed.len(),
            rows: rows.collect(),
        }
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

    /// The measure in which the baseline is weighed: the query's, if it has that.
    pub fn baseline_measure(&self, query: &Query) -> Option<&super::Measure> {
        Some(self.baseline.as_ref()?.measure(&self.baseline_query(query)))
    }

    pub(super) fn weighed_baseline(&self, query: &Query) -> Option<Rc<Weighed>> {
        Some(self.baseline.as_ref()?.weighed(&self.baseline_query(query)))
    }

    fn baseline_query(&self, query: &Query) -> Query {
        Query { measure: Some(self.measure(query).key.clone()), ..query.everywhere() }
    }

    /// The differences between the recordings that can pass for changes in the program.
    fn mismatches(&self, query: &Query) -> Vec<String> {
        let Some((baseline, measure)) = self.baseline.as_ref().zip(self.baseline_measure(query)) else {
            return Vec::new();
        };
        let (before, after) = (&baseline.profile, self.profile());
        let mut warnings = Vec::new();
        let mut differ = |what: &str, before: String, after: String, effect: &str| {
            if before != after {
                warnings.push(format!("The {what} differ ({before} before, {after} after), {effect}."));
            }
        };
        let events = (measure.events(before), self.measure(query).events(after));
        differ("events", events.0, events.1, "so the weights may not be comparable");
        let samplers = |profile: &Profile| joined(profile.runs.iter().map(|run| run.run.sampler.as_str()));
        differ("samplers", samplers(before), samplers(after), "and each has its own bias");
        let kernel = |profile: &Profile| {
            joined(
                profile
                    .runs
                    .iter()
                    .map(|run| if run.run.kernel_samples { "with the kernel" } else { "user space only" }),
            )
        };
        differ("sampled modes", kernel(before), kernel(after), "so system time shows as a change");

        let sampled = |profile: &Profile| {
            profile.locations.iter().map(|location| location.module).collect::<BTreeSet<_>>()
        };
        let in_before = sampled(before);
        let namesakes = sampled(after).into_iter().flat_map(|new| {
            let same_name = move |old: &&ModuleInfo| old.module.base_name() == after[new].module.base_name();
            in_before.iter().map(|&old| &before[old]).filter(same_name).map(move |old| (old, &after[new]))
        });
        let mut unequal: BTreeSet<&str> = namesakes
            .filter(|(old, new)| old.has_lines != new.has_lines)
            .map(|(old, _)| old.module.base_name())
            .collect();
        let has_lines = |profile: &Profile| {
            let is_own_with_lines =
                |info: &ModuleInfo| info.has_lines && super::ownership::is_own_module(&info.module);
            sampled(profile).into_iter().any(|id| is_own_with_lines(&profile[id]))
        };
        if unequal.is_empty() && has_lines(before) != has_lines(after) {
            unequal.insert("the program");
        }
        if query.inline && !unequal.is_empty() {
            warnings.push(format!(
                "Only one recording has inline information for {}, so inlined functions show as changes. \
                 Hide inline frames (--no-inline), or supply the other's binary.",
                joined(unequal.into_iter())
            ));
        }
        warnings
    }
}

pub(super) fn joined<'a>(names: impl Iterator<Item = &'a str>) -> String {
    Vec::from_iter(names.collect::<BTreeSet<_>>()).join(", ")
}
