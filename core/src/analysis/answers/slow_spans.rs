//! What some spans do that the others of their name do not.

use serde::Serialize;

use super::analysis::Analysis;
use super::slow_paths::{SampledGroup, SlowPath};
use super::spans::Nesting;
use crate::analysis::query::{Cover, Measure, Query, ROOT, SpanChoice, Weighed};
use crate::analysis::text::{exact_duration, percent};
use crate::events::{FindingKind, Unit};
use crate::profile::{RunInfo, Span};

/// Spans that last fewer sampling periods than this in all show nothing but chance.
const LEAST_PERIODS: u64 = 5;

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
        let paths = if has_enough { self.slow_paths(&slow, &rest, period) } else { Vec::new() };
        let [slow, rest] = [slow, rest].map(|group| group.summary(has_enough, measure.has_waits()));
        let is_part = profile.runs.iter().any(|info| info.finding(FindingKind::Part).is_some());
        let notes = match is_time {
            true => notes([&slow, &rest], &paths, is_part),
            false => vec!["The recording counts events, so it cannot tell where their time went.".into()],
        };
        Some(SlowSpans { slow, rest, paths, notes })
    }

    fn span_group(&self, query: &Query, spans: &[&Span]) -> Option<SampledGroup> {
        let cover = Cover::new(self.profile(), spans.iter().copied());
        (!spans.is_empty()).then(|| SampledGroup {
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
}

impl SampledGroup {
    fn summary(&self, is_sampled: bool, has_waits: bool) -> SpanGroup {
        let all = self.weighed.total(ROOT);
        let length = self.length / self.count;
        // Lengths and waits are exact, and running time is only sampled.
        let most_running = length.saturating_sub(self.mean(all.waiting));
        SpanGroup {
            count: self.count,
            length,
            running: is_sampled.then(|| self.mean(all.weight - all.waiting).min(most_running)),
            blocked: has_waits.then(|| self.mean(all.blocked())),
            preempted: has_waits.then(|| self.mean(all.preempted)),
        }
    }
}

fn notes([slow, rest]: [&SpanGroup; 2], paths: &[SlowPath], is_part: bool) -> Vec<String> {
    let Some(running) = slow.running else {
        return vec![
            "Together they are too short for samples to tell what they did. Choose more of them.".into(),
        ];
    };
    let waiting = slow.blocked.unwrap_or(0).saturating_add(slow.preempted.unwrap_or(0));
    let unsampled = slow.length.saturating_sub(running).saturating_sub(waiting);
    let gap = (unsampled > slow.length / 4).then(|| {
        let cause = match (is_part, slow.blocked) {
            (true, _) => " The file was saved with a filter, which may have left that out.",
            (false, None) => " The file has no waits, which `--off-cpu` records.",
            (false, Some(_)) => "",
        };
        format!("No sample stands for {} of the slow ones' time.{cause}", percent(unsampled, slow.length))
    });
    let preempted = slow.preempted.filter(|&time| time > slow.length / 4).map(|time| {
        format!("The slow ones waited for a CPU for {} of their time.", percent(time, slow.length))
    });
    let difference = slow.length.saturating_sub(rest.length);
    let named = paths.iter().map(|path| path.slow.saturating_sub(path.rest)).fold(0, u64::saturating_add);
    let alike = match difference.saturating_sub(named) {
        _ if paths.is_empty() => Some(
            "No function has a clearly larger share of the slow ones' samples than of the others'.".into(),
        ),
        left if left > difference / 4 && gap.is_none() => Some(format!(
            "In the other {} of the difference, no function has a clearly larger share.",
            exact_duration(left)
        )),
        _ => None,
    };
    gap.into_iter().chain(preempted).chain(alike).collect()
}
