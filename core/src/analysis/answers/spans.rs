//! Spans by name, with their percentiles, and the histogram of their lengths.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::analysis::Analysis;
use super::occasion::Occasion;
use crate::analysis::diagnosis::cost_of_call;
use crate::analysis::query::{Query, SpanChoice};
use crate::analysis::text::{counted, duration};
use crate::profile::{Profile, Span, SpanNameId};

/// The probes' own time is worth a word from one part in so many of a call.
const NOTABLE_COST: u64 = 20;

#[derive(Debug, Default, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Spans {
    /// The largest total first.
    pub rows: Vec<SpanRow>,
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct SpanRow {
    pub name: String,
    pub count: u64,
    /// Those of them whose start or end was not seen.
    pub unfinished: u64,
    /// A call inside another of the same function adds nothing.
    pub total: u64,
    /// Of those that were seen whole.
    pub p50: Option<u64>,
    pub p99: Option<u64>,
    pub longest: Occasion,
}

#[derive(Debug, Default, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Histogram {
    pub bars: Vec<Bar>,
    /// The least length among the slowest 1%, and among the slowest 10%, of those that lie in no other.
    pub slowest_hundredth: u64,
    pub slowest_tenth: u64,
}

#[derive(Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Bar {
    pub shortest: u64,
    pub below: u64,
    pub count: u64,
}

struct Sum<'a> {
    /// Of those that were seen whole.
    lengths: Vec<u64>,
    unfinished: u64,
    total: u64,
    longest: &'a Span,
    is_function: bool,
}

/// Tells the spans that lie inside another of their name. It takes them in the profile's order.
pub(super) struct Nesting {
    /// By `ThreadId`, the names of which a span may be under way, each with its end.
    open: Vec<Vec<(SpanNameId, u64)>>,
}

impl Nesting {
    /// Names beyond so many in one another count as outermost.
    const MOST_NAMES: usize = 64;

    pub fn new(profile: &Profile) -> Nesting {
        Nesting { open: vec![Vec::new(); profile.threads.len()] }
    }

    pub fn is_outermost(&mut self, span: &Span) -> bool {
        let open = &mut self.open[span.thread.0 as usize];
        if open.iter().any(|&(name, end)| name == span.name && span.start < end && span.end <= end) {
            return false;
        }
        open.retain(|&(name, end)| name != span.name && span.start < end);
        open.extend((open.len() < Self::MOST_NAMES).then_some((span.name, span.end)));
        true
    }
}

impl Analysis {
    /// The spans that the query's threads, range and filter leave. One that reaches out of the range counts whole.
    pub(super) fn spans_in(&self, query: &Query) -> impl Iterator<Item = &Span> + use<'_> {
        let (profile, time) = (self.profile(), query.time().unwrap_or(0..u64::MAX));
        let mut is_chosen = vec![query.threads.is_empty(); profile.threads.len()];
        self.threads(&query.threads).into_iter().flatten().for_each(|it| is_chosen[it.0 as usize] = true);
        let filter = query.spans.as_ref().map(|it| (SpanChoice::new(profile, it), self.main.cover(it)));
        profile.spans.iter().filter(move |span| {
            is_chosen[span.thread.0 as usize]
                && span.overlaps(&time)
                && filter.as_ref().is_none_or(|(choice, cover)| choice.leaves(span, cover))
        })
    }

    pub fn spans(&self, query: &Query) -> Spans {
        let profile = self.profile();
        let (rows_of_names, mut sums) = (rows_of_names(profile), Vec::<Option<Sum>>::new());
        sums.resize_with(profile.span_names.len(), || None);
        let mut nesting = Nesting::new(profile);
        for span in self.spans_in(query) {
            let (row, is_function) = (rows_of_names[span.name.0 as usize], profile[span.name].is_function);
            let new = || Sum { lengths: Vec::new(), unfinished: 0, total: 0, longest: span, is_function };
            let sum = sums[row].get_or_insert_with(new);
            sum.lengths.extend(span.is_whole.then_some(span.length()));
            sum.unfinished += u64::from(!span.is_whole);
            sum.longest = if span.length() > sum.longest.length() { span } else { sum.longest };
            if !is_function || nesting.is_outermost(span) {
                sum.total = sum.total.saturating_add(span.length());
            }
        }
        let mut rows: Vec<_> =
            sums.into_iter().flatten().map(|sum| (sum.is_function, self.span_row(sum))).collect();
        rows.sort_by_key(|(_, row)| Reverse(row.total));
        let shortest_call =
            rows.iter().filter(|(is_function, _)| *is_function).filter_map(|(_, row)| row.p50).min();
        let rows: Vec<SpanRow> = rows.into_iter().map(|(_, row)| row).collect();
        Spans { notes: notes(profile, &rows, shortest_call), rows }
    }

    /// Of the whole spans with the names in the query's filter, whatever their lengths.
    pub fn histogram(&self, query: &Query, most_bars: usize) -> Histogram {
        let choice = SpanChoice::new(self.profile(), &query.spans.clone().unwrap_or_default());
        let spans = self.spans_in(&Query { spans: None, ..query.clone() });
        let (mut lengths, mut outermost, mut nesting) =
            (Vec::new(), Vec::new(), Nesting::new(self.profile()));
        for span in spans.filter(|it| it.is_whole && choice.names(it)) {
            lengths.push(span.length());
            outermost.extend(nesting.is_outermost(span).then_some(span.length()));
        }
        let Some((&least, &most)) = lengths.iter().min().zip(lengths.iter().max()) else {
            return Histogram::default();
        };
        let edges = edges(least, most, most_bars);
        let mut bars =
            Vec::from_iter(edges.windows(2).map(|it| Bar { shortest: it[0], below: it[1], count: 0 }));
        for &length in &lengths {
            bars[edges.partition_point(|&edge| edge <= length) - 1].count += 1;
        }
        let mut slowest = |part: usize| {
            let index = outermost.len() - outermost.len().div_ceil(part);
            *outermost.select_nth_unstable(index).1
        };
        Histogram { bars, slowest_hundredth: slowest(100), slowest_tenth: slowest(10) }
    }

    fn span_row(&self, Sum { mut lengths, unfinished, total, longest, .. }: Sum) -> SpanRow {
        SpanRow {
            name: self.profile()[longest.name].text.clone(),
            count: lengths.len() as u64 + unfinished,
            unfinished,
            total,
            p50: percentile(&mut lengths, 50),
            p99: percentile(&mut lengths, 99),
            longest: self.occasion(longest.thread, longest.start, longest.length()),
        }
    }
}

/// By `SpanNameId`, the first of that text. A program may mark a span with the name of a traced function.
fn rows_of_names(profile: &Profile) -> Vec<usize> {
    let mut first = FxHashMap::default();
    profile.span_names.iter().enumerate().map(|(row, name)| *first.entry(&name.text).or_insert(row)).collect()
}

/// The least length that so many percent do not exceed.
fn percentile(lengths: &mut [u64], percent: usize) -> Option<u64> {
    let index = (lengths.len() as u64 * percent as u64).div_ceil(100).checked_sub(1)?;
    Some(*lengths.select_nth_unstable(index as usize).1)
}

/// Round numbers from at most `least` to above `most`, as close together as the number of bars allows.
fn edges(least: u64, most: u64, most_bars: usize) -> Vec<u64> {
    let series: [Vec<u64>; 6] = [
        (10..100).collect(),
        vec![10, 11, 12, 13, 14, 16, 18, 20, 22, 25, 28, 32, 36, 40, 45, 50, 55, 60, 70, 80, 90],
        vec![10, 12, 15, 20, 25, 30, 40, 50, 60, 80],
        vec![10, 15, 20, 30, 50, 70],
        vec![10, 20, 50],
        vec![10],
    ];
    let mut edges = Vec::new();
    for steps in series {
        let decades = (0..18).flat_map(|power| steps.iter().map(move |step| step * 10_u64.pow(power)));
        edges = [0].into_iter().chain(decades).chain([u64::MAX]).collect();
        edges.truncate(edges.partition_point(|&edge| edge <= most) + 1);
        edges.drain(..edges.partition_point(|&edge| edge <= least) - 1);
        if edges.len() <= most_bars + 1 {
            break;
        }
    }
    edges
}

fn notes(profile: &Profile, rows: &[SpanRow], shortest_call: Option<u64>) -> Vec<String> {
    let unfinished = Some(rows.iter().map(|row| row.unfinished).sum()).filter(|&count| count > 0).map(|count| {
        format!(
            "Of {} the end or the start was not seen. They count, with only the time that is certain, and are in no \
             percentile. So it is where the recording or the thread ends first, and where a call is left by an exception, \
             a longjmp, or a tail call that cannot be followed.",
            counted(count, "span")
        )
    });
    let cost = profile.runs.iter().filter_map(cost_of_call).max();
    let cost = cost.filter(|&cost| shortest_call.is_some_and(|call| cost > call / NOTABLE_COST)).map(|cost| {
        format!(
            "The probes add about {} to the length of a call, and twice that for each traced call inside it.",
            duration(cost)
        )
    });
    unfinished.into_iter().chain(cost).collect()
}
