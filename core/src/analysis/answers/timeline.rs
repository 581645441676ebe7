//! What threads did over time, in buckets.

use super::activity::{Timeline, TimelineRequest};
use super::analysis::Analysis;
use crate::analysis::query::{Measure, Query, with_stacks};
use crate::events::{Schedule, Unit};
use crate::profile::{Sample, ThreadId};

/// Where a thread's stretch of time goes in the columns of a `Timeline`.
struct Grid {
    from: f64,
    buckets_per_ns: f64,
    buckets: usize,
    /// For each thread, the first bucket of each of its tracks.
    tracks: Vec<Vec<usize>>,
}

impl Analysis {
    pub fn timeline(&self, request: &TimelineRequest) -> Timeline {
        let query = if request.mark.is_some() { request.query.clone() } else { request.query.for_counting() };
        let request = TimelineRequest { query: query.everywhere(), ..request.clone() };
        Timeline::clone(&self.timelines.get(request, |request| self.fill_timeline(request)))
    }

    fn fill_timeline(&self, request: &TimelineRequest) -> Timeline {
        let (side, profile) = (&self.main, self.profile());
        let grid = self.grid(request);
        let column = || vec![0.0; request.tracks.len() * grid.buckets];
        let (mut running, mut marked, mut preempted, mut blocked) = (column(), column(), column(), column());

        let marks = request.mark.as_ref().map(|mark| {
            let calls = side.calls(&request.query);
            (calls.reaching(&self.catalog.mask(&self.catalog.resolve(mark))), calls)
        });
        let in_measure = |key: &str| Query { measure: Some(key.into()), ..request.query.everywhere() };
        let chosen = side.measure(&request.query);
        let activity = if chosen.has_waits() { side.named_measure(Measure::CPU) } else { Some(chosen) };
        if let Some(measure) = activity {
            let add = |column: &mut [f32], &Sample { thread, time, weight, .. }: &Sample| match measure.unit {
                Unit::Nanoseconds => grid.spread(column, thread, time.saturating_sub(weight), time),
                Unit::Count => grid.count(column, thread, time, weight),
            };
            let is_marked = |stack| {
                marks.as_ref().is_some_and(|(marks, calls)| {
                    calls.node_of(stack).is_some_and(|node| marks[node as usize])
                })
            };
            with_stacks(side.counted(&in_measure(&measure.key)), is_marked, |sample, is_marked| {
                add(&mut running, sample);
                if is_marked {
                    add(&mut marked, sample);
                }
            });
        }

        let mut since: Vec<Option<(u64, Schedule)>> = vec![None; profile.threads.len()];
        let mut spread_state = |thread, state: Option<(u64, Schedule)>, end| match state {
            Some((start, Schedule::Preempted)) => grid.spread(&mut preempted, thread, start, end),
            Some((start, Schedule::Blocked)) => grid.spread(&mut blocked, thread, start, end),
            _ => {}
        };
        for switch in &profile.switches {
            let before = since[switch.thread.0 as usize].replace((switch.time, switch.to));
            spread_state(switch.thread, before, switch.time);
        }
        for ((thread, &last), id) in profile.threads.iter().zip(&since).zip(0..) {
            spread_state(ThreadId(id), last, thread.end);
        }
        if side.named_measure(Measure::WAITING).is_some() {
            for wait in side
                .selected(&in_measure(Measure::WAITING))
                .filter(|wait| since[wait.thread.0 as usize].is_none())
            {
                let column = if wait.state.is_preempted() { &mut preempted } else { &mut blocked };
                grid.spread(column, wait.thread, wait.time, wait.time.saturating_add(wait.weight));
            }
        }

        let mut lost = vec![0.0; grid.buckets];
        for loss in &profile.losses {
            if let Some(bucket) = grid.bucket(loss.time) {
                lost[bucket] += loss.samples as f32;
            }
        }
        Timeline { running, marked, preempted, blocked, lost }
    }

    fn grid(&self, request: &TimelineRequest) -> Grid {
        let buckets = usize::from(request.buckets);
        let mut tracks = vec![Vec::new(); self.profile().threads.len()];
        for (track, keys) in request.tracks.iter().enumerate() {
            match self.threads(keys) {
                Some(threads) => {
                    threads.iter().for_each(|thread| tracks[thread.0 as usize].push(track * buckets))
                }
                None => tracks.iter_mut().for_each(|tracks| tracks.push(track * buckets)),
            }
        }
        Grid {
            from: request.from,
            buckets_per_ns: buckets as f64 / (request.to - request.from).max(1.0),
            buckets,
            tracks,
        }
    }
}

impl Grid {
    fn position(&self, time: u64) -> f64 {
        (time as f64 - self.from) * self.buckets_per_ns
    }

    fn bucket(&self, time: u64) -> Option<usize> {
        let position = self.position(time);
        (position >= 0.0 && position <= self.buckets as f64 && self.buckets > 0)
            .then(|| (position as usize).min(self.buckets - 1))
    }

    fn spread(&self, column: &mut [f32], thread: ThreadId, start: u64, end: u64) {
        let (mut start, end) = (self.position(start).max(0.0), self.position(end).min(self.buckets as f64));
        while start < end {
            let bucket = start as usize;
            let next = ((bucket + 1) as f64).min(end);
            self.add(column, thread, bucket, next - start);
            start = next;
        }
    }

    fn count(&self, column: &mut [f32], thread: ThreadId, time: u64, events: u64) {
        if let Some(bucket) = self.bucket(time) {
            self.add(column, thread, bucket, events as f64 * self.buckets_per_ns);
        }
    }

    fn add(&self, column: &mut [f32], thread: ThreadId, bucket: usize, amount: f64) {
        self.tracks[thread.0 as usize].iter().for_each(|track| column[track + bucket] += amount as f32);
    }
}
