//! What some spans do that the others of their name do not.
//!
//! A function that all of them pass through takes longer in the slow ones too, and explains nothing. So functions
//! are ranked by how much larger their share of the time is.

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::analysis::Analysis;
use super::spans::Nesting;
use crate::analysis::query::{Cover, Func, FunctionInfo, Measure, Query, ROOT, SpanChoice, Tally, Weighed};
use crate::analysis::text::percent;
use crate::events::Unit;
use crate::profile::{RunInfo, Span};

const MOST_ROWS: usize = 10;
/// A difference counts from this share of the time, and from so many standard errors.
const LEAST_SHARE: f64 = 0.02;
const STANDARD_ERRORS: f64 = 3.0;
/// Spans that last fewer sampling periods than this in all show nothing but chance.
const LEAST_PERIODS: u64 = 5;
/// A caller with this much of its callee's difference is where that path begins.
const OF_CALLER: f64 = 0.8;

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct SlowSpans {
    pub slow: SpanGroup,
    pub rest: SpanGroup,
    /// The largest difference first.
    pub paths: Vec<SlowPath>,
    pub notes: Vec<String>,
}

/// Its times are those of a mean span. A span inside another of the same name is part of that one.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct SpanGroup {
    pub count: u64,
    pub length: u64,
    /// None if events were counted, or the slow ones are too short to be sampled.
    pub running: Option<u64>,
    /// None unless waits were recorded.
    pub blocked: Option<u64>,
    pub preempted: Option<u64>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct SlowPath {
    pub function: FunctionInfo,
    pub caller: Option<FunctionInfo>,
    /// The innermost function below it that has most of its time.
    pub mostly_in: Option<FunctionInfo>,
    /// With all that it calls, in a mean span of each group.
    pub slow: u64,
    pub rest: u64,
}

struct Group {
    count: u64,
    length: u64,
    /// Less than `length` where they overlap, as the tasks of one thread may.
    covered: u64,
    weighed: Weighed,
}

impl Analysis {
    /// Sets the spans that the query's filter takes against the others with their names. None if either are none.
    pub fn slow_spans(&self, query: &Query) -> Option<SlowSpans> {
        let choice = SpanChoice::new(self.profile(), query.spans.as_ref()?);
        let measure = self.main.named_measure(Measure::WALL).unwrap_or(&self.measures()[0]);
        let query = Query { measure: Some(measure.key.clone()), spans: None, ..query.with_all_stacks() };
        let (profile, time) = (self.profile(), query.time().unwrap_or(0..u64::MAX));
        let kept = Vec::from_iter(profile.runs.iter().map(RunInfo::kept_time));
        // One that reaches beyond the range lacks some of its samples.
        let is_sampled = |span: &&Span| {
            let kept = &kept[self.main.run_of(span.thread).0 as usize];
            time.start.max(kept.start) <= span.start && span.end <= time.end.min(kept.end)
        };
        let mut nesting = Nesting::new(profile);
        let named = self.spans_in(&query).filter(|span| choice.names(span));
        let named = named.filter(|span| nesting.is_outermost(span)).filter(is_sampled);
        let (slow, mut rest): (Vec<&Span>, Vec<&Span>) = named.partition(|span| choice.takes(span));
        rest.retain(|span| span.is_whole);
        let (slow, rest) = (self.span_group(&query, &slow)?, self.span_group(&query, &rest)?);

        let period = self.profile().runs.iter().map(|info| info.run.period()).max().unwrap_or(0);
        let is_time = measure.unit == Unit::Nanoseconds;
        let has_enough = is_time && slow.covered >= LEAST_PERIODS * period;
        let paths = if has_enough { self.paths(&slow, &rest, period) } else { Vec::new() };
        let [slow, rest] = [slow, rest].map(|group| group.summary(has_enough, measure.has_waits()));
        let notes = match is_time {
            true => notes(&slow, paths.is_empty()),
            false => vec!["The recording counts events, so it cannot tell where their time went.".into()],
        };
        Some(SlowSpans { slow, rest, paths, notes })
    }

    fn span_group(&self, query: &Query, spans: &[&Span]) -> Option<Group> {
        let cover = Cover::new(self.profile(), spans.iter().copied());
        (!spans.is_empty()).then(|| Group {
            count: spans.len() as u64,
            length: spans.iter().map(|span| span.length()).fold(0, u64::saturating_add),
            covered: cover.length(),
            weighed: Weighed::new(
                self.main.calls(query),
                self.main.selected_within(query, Some(cover.into())),
                false,
            ),
        })
    }

    fn paths(&self, slow: &Group, rest: &Group, period: u64) -> Vec<SlowPath> {
        let (calls, count) = (&slow.weighed.calls, self.catalog.len());
        let totals =
            |function: Func| [slow, rest].map(|it| it.weighed.functions(count)[function.index()].total);
        let excess = |function: Func| slow.share(totals(function)[0]) - rest.share(totals(function)[1]);
        let is_clear = |function: Func| {
            let [of_slow, of_rest] = totals(function);
            let variance = slow.variance(of_slow, period) + rest.variance(of_rest, period);
            excess(function) > LEAST_SHARE.max(STANDARD_ERRORS * variance.sqrt())
                && slow.mean(of_slow.weight) > rest.mean(of_rest.weight)
        };
        let mut heaviest = FxHashMap::<Func, u32>::default();
        for (node, call) in slow.weighed.live() {
            let known = heaviest.entry(call.function).or_insert(node);
            *known = if slow.weighed.total(node).weight > slow.weighed.total(*known).weight {
                node
            } else {
                *known
            };
        }
        let mut candidates = Vec::from_iter(heaviest.into_iter().filter(|&(function, _)| is_clear(function)));
        candidates.sort_by(|a, b| excess(b.0).total_cmp(&excess(a.0)).then(a.1.cmp(&b.1)));

        let mut listed: Vec<u32> = Vec::new();
        let (function_at, parent) =
            (|node: u32| calls.nodes[node as usize].function, |node: u32| calls.nodes[node as usize].parent);
        for (function, node) in candidates {
            let is_listed = |function| listed.iter().any(|&node| function_at(node) == function);
            if listed.len() < MOST_ROWS && !calls.path(node).any(|call| is_listed(call.function)) {
                let is_on_path = |&caller: &u32| {
                    caller != ROOT && excess(function_at(caller)) >= OF_CALLER * excess(function)
                };
                listed.extend(
                    std::iter::successors(Some(node), |&node| Some(parent(node)).filter(is_on_path)).last(),
                );
            }
        }
        let info = |node: u32| self.catalog.info(function_at(node), false);
        let path = |node: u32| {
            let [of_slow, of_rest] = totals(function_at(node));
            SlowPath {
                function: info(node),
                caller: Some(parent(node)).filter(|&caller| caller != ROOT).map(info),
                mostly_in: self.mostly_in(&slow.weighed, node).map(info),
                slow: slow.mean(of_slow.weight),
                rest: rest.mean(of_rest.weight),
            }
        };
        listed.into_iter().map(path).collect()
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

impl Group {
    fn mean(&self, weight: u64) -> u64 {
        (weight as f64 * self.length as f64 / self.covered.max(1) as f64 / self.count as f64).round() as u64
    }

    fn share(&self, tally: Tally) -> f64 {
        tally.weight as f64 / self.weighed.total(ROOT).weight.max(1) as f64
    }

    /// Of that share, by the chance of sampling. Waits are timed.
    fn variance(&self, tally: Tally, period: u64) -> f64 {
        let (sampled, all) =
            ((tally.weight - tally.waiting) as f64, self.weighed.total(ROOT).weight.max(period) as f64);
        sampled * period as f64 / (all * all)
    }

    fn summary(&self, is_sampled: bool, has_waits: bool) -> SpanGroup {
        let all = self.weighed.total(ROOT);
        SpanGroup {
            count: self.count,
            length: self.length / self.count,
            running: is_sampled.then(|| self.mean(all.weight - all.waiting)),
            blocked: has_waits.then(|| self.mean(all.blocked())),
            preempted: has_waits.then(|| self.mean(all.preempted)),
        }
    }
}

fn notes(slow: &SpanGroup, has_no_paths: bool) -> Vec<String> {
    let Some(running) = slow.running else {
        return vec![
            "Together they are too short for samples to tell what they did. Choose more of them.".into(),
        ];
    };
    let unsampled = slow.length.saturating_sub(running);
    let waits = (slow.blocked.is_none() && unsampled > slow.length / 4).then(|| {
        let share = percent(unsampled, slow.length);
        format!("No sample stands for {share} of the slow ones' time. To see where they wait, record with `--off-cpu`.")
    });
    let preempted = slow.preempted.filter(|&time| time > slow.length / 4).map(|time| {
        format!("The slow ones waited for a CPU for {} of their time.", percent(time, slow.length))
    });
    let alike = "No function has a clearly larger share of the slow ones' samples than of the others'.";
    waits.into_iter().chain(preempted).chain(has_no_paths.then(|| alike.into())).collect()
}
