//! Chooses spans, and the samples that lie inside them.

use std::ops::Range;

use serde::Deserialize;

use crate::profile::{Profile, Sample, Span, ThreadId};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct SpanFilter {
    /// Empty means all.
    pub names: Vec<String>,
    /// In nanoseconds, the least length and one more than the greatest.
    pub shortest: f64,
    pub below: Option<f64>,
}

/// A filter in the terms of one profile.
pub struct SpanChoice {
    /// By `SpanNameId`.
    is_named: Vec<bool>,
    lengths: Range<u64>,
}

/// By `ThreadId`, the time that some spans cover: in order, and without overlaps.
pub struct Cover(Vec<Vec<Range<u64>>>);

/// Where each thread's last sample was found in a `Cover`, since the next is near it.
pub(super) struct Cursors(Vec<usize>);

impl SpanChoice {
    pub fn new(profile: &Profile, filter: &SpanFilter) -> SpanChoice {
        let names = rustc_hash::FxHashSet::from_iter(&filter.names);
        SpanChoice {
            is_named: profile
                .span_names
                .iter()
                .map(|it| names.is_empty() || names.contains(&it.text))
                .collect(),
            lengths: filter.shortest as u64..filter.below.map_or(u64::MAX, |below| below as u64),
        }
    }

    pub fn has_any_name(&self) -> bool {
        self.is_named.contains(&true)
    }

    #[inline]
    pub fn names(&self, span: &Span) -> bool {
        self.is_named[span.name.0 as usize]
    }

    #[inline]
    pub fn takes(&self, span: &Span) -> bool {
        self.names(span) && self.lengths.contains(&span.length())
    }

    pub fn cover(&self, profile: &Profile) -> Cover {
        Cover::new(profile, profile.spans.iter().filter(|span| self.takes(span)))
    }

    /// Whether the filter leaves a span: one that it takes, or one of another name inside those.
    pub fn leaves(&self, span: &Span, cover: &Cover) -> bool {
        if self.names(span) { self.takes(span) } else { cover.holds(span.thread, span.start..span.end) }
    }
}

impl Cover {
    /// `spans` are in the profile's order.
    pub fn new<'a>(profile: &Profile, spans: impl Iterator<Item = &'a Span>) -> Cover {
        let mut threads = vec![Vec::<Range<u64>>::new(); profile.threads.len()];
        for span in spans {
            let stretches = &mut threads[span.thread.0 as usize];
            match stretches.last_mut() {
                Some(last) if span.start <= last.end => last.end = last.end.max(span.end),
                _ => stretches.push(span.start..span.end),
            }
        }
        Cover(threads)
    }

    pub fn holds(&self, thread: ThreadId, time: Range<u64>) -> bool {
        let stretches = &self.0[thread.0 as usize];
        let earlier = &stretches[..stretches.partition_point(|stretch| stretch.start <= time.start)];
        earlier.last().is_some_and(|stretch| time.end <= stretch.end)
    }

    pub fn length(&self) -> u64 {
        self.0.iter().flatten().map(|stretch| stretch.end - stretch.start).fold(0, u64::saturating_add)
    }

    pub(super) fn cursors(&self) -> Cursors {
        Cursors(vec![0; self.0.len()])
    }

    /// The part of a sample that it covers. Only one that was timed exactly can lie in it partly.
    pub(super) fn clip(&self, sample: &Sample, cursors: &mut Cursors) -> Option<Sample> {
        let (stretches, next) = (&self.0[sample.thread.0 as usize], &mut cursors.0[sample.thread.0 as usize]);
        let timed = sample.stretch().filter(|own| !own.is_empty());
        let own = timed.clone().unwrap_or(sample.time..sample.time + 1);
        while stretches.get(*next).is_some_and(|stretch| stretch.end <= own.start) {
            *next += 1;
        }
        while *next > 0 && stretches[*next - 1].end > own.start {
            *next -= 1;
        }
        let parts = stretches[*next..].iter().take_while(|stretch| stretch.start < own.end);
        let parts = parts.map(|stretch| stretch.start.max(own.start)..stretch.end.min(own.end));
        let start = parts.clone().next()?.start;
        if timed.is_none() {
            return Some(*sample);
        }
        let weight = parts.map(|part| part.end - part.start).sum();
        let time = if sample.state.is_waiting() { start } else { start + weight };
        (weight > 0).then_some(Sample { time, weight, ..*sample })
    }
}
