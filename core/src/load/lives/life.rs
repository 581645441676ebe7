//! One thread's life, as periods between its switches, and what its samples leave out of them.

use std::ops::Range;

use crate::events::{MAX_WEIGHT, Schedule, StackEnd, State};
use crate::profile::{Sample, StackId};

/// The sampling timer starts before a switch is stamped and stops after, by up to this much together.
const LONGEST_SWITCH: u64 = 20_000;

/// In time order and without gaps.
pub(super) struct Life(Vec<Period>);

#[derive(Clone, Copy)]
struct Period {
    start: u64,
    end: u64,
    phase: Phase,
    /// The time that the thread had run by `start`.
    ran: u64,
    /// Where the wait that it belongs to ends. For a period that is no part of a wait, zero.
    wait_end: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    NotStarted,
    Running,
    Preempted,
    Blocked,
    /// Waiting for a CPU after being blocked. The file's sample of that wait includes this.
    Waking,
}

/// A part of a wait that began by blocking.
#[derive(Clone, Copy)]
pub(super) struct Wait {
    pub start: u64,
    pub length: u64,
    pub is_for_cpu: bool,
}

/// Time for which the file has no sample. `time` is as in a sample of that state.
pub(super) struct Stretch {
    pub time: u64,
    pub weight: u64,
    pub state: State,
    pub place: Place,
}

pub(super) enum Place {
    /// As in the nearest sample.
    Near {
        stack: StackId,
        end: StackEnd,
    },
    NotStarted,
    Unknown,
}

impl Life {
    /// A thread whose first change comes as a slice is `resumed_at` has run before.
    pub fn new(changes: &[(u64, Schedule)], end: u64, resumed_at: Option<u64>) -> Life {
        let mut periods: Vec<Period> = Vec::new();
        for &(time, to) in changes {
            let phase = match (periods.last().map(|last| last.phase), to) {
                (_, Schedule::Running) => Phase::Running,
                (_, Schedule::Blocked) => Phase::Blocked,
                (None, Schedule::Preempted) if resumed_at == Some(time) => Phase::Preempted,
                (None | Some(Phase::NotStarted), Schedule::Preempted) => Phase::NotStarted,
                (Some(Phase::Blocked | Phase::Waking), Schedule::Preempted) => Phase::Waking,
                (Some(Phase::Running | Phase::Preempted), Schedule::Preempted) => Phase::Preempted,
            };
            let mut ran = 0;
            if let Some(last) = periods.last_mut() {
                last.end = time;
                ran = last.ran_by(time);
            }
            periods.push(Period { start: time, end: end.max(time), phase, ran, wait_end: 0 });
        }
        for wait in periods.chunk_by_mut(|a, b| a.is_wait() == b.is_wait()).filter(|run| run[0].is_wait()) {
            let end = wait[wait.len() - 1].end;
            wait.iter_mut().for_each(|period| period.wait_end = end);
        }
        Life(periods)
    }

    pub fn is_preemption(&self, sample: &Sample) -> bool {
        self.at(sample.time).is_some_and(|period| period.is_sampled_by(sample))
    }

    /// Zero unless the thread is blocked or waking at `time`.
    pub fn rest_of_wait(&self, time: u64) -> u64 {
        self.at(time).map_or(0, |period| period.wait_end.saturating_sub(time))
    }

    /// In time order, and cut to `time`.
    pub fn waits(&self, time: Range<u64>) -> impl Iterator<Item = Wait> {
        let first = self.0.partition_point(|period| period.end <= time.start);
        let periods = self.0[first..].iter().take_while(move |period| period.start < time.end);
        periods.filter(|period| period.is_wait()).filter_map(move |period| {
            let (start, end) = (period.start.max(time.start), period.end.min(time.end));
            (start < end).then(|| Wait {
                start,
                length: end - start,
                is_for_cpu: period.phase == Phase::Waking,
            })
        })
    }

    /// A preempted thread stands still, so the sample that is nearest on its own clock is the best sign of
    /// where it stood. One that is over a sampling `period` away, or that counts events, is none.
    pub fn preemptions_without_samples(&self, samples: &[Sample], period: Option<u64>) -> Vec<Stretch> {
        let shows_work = |sample: &Sample| sample.state == State::Running || self.is_preemption(sample);
        let lends = |sample: &&Sample| shows_work(sample) && { sample.stack } != StackId::EMPTY;
        let lenders: Vec<_> = samples.iter().filter(lends).map(|it| (self.ran_by(it.time), it)).collect();
        let nearest = |ran: u64| {
            let next = lenders.partition_point(|&(other, _)| other < ran);
            let around = lenders.iter().take(next + 1).skip(next.saturating_sub(1));
            let distances = around.map(|&(other, sample)| (other.abs_diff(ran), sample));
            let (distance, sample) = distances.min_by_key(|&(distance, _)| distance)?;
            (distance <= period?).then_some(Place::Near { stack: sample.stack, end: sample.end })
        };
        let has_sample = |period: &Period| {
            let later = &samples[samples.partition_point(|sample| sample.time < period.start)..];
            later.iter().take_while(|sample| sample.time == period.start).any(|it| period.is_sampled_by(it))
        };
        let stretch = |period: &Period| {
            let place = match period.phase {
                _ if period.start == period.end => return None,
                Phase::NotStarted => Place::NotStarted,
                Phase::Preempted if !has_sample(period) => nearest(period.ran).unwrap_or(Place::Unknown),
                _ => return None,
            };
            Some(Stretch {
                time: period.start,
                weight: period.length(),
                state: State::InferredPreempted,
                place,
            })
        };
        self.0.iter().filter_map(stretch).collect()
    }

    /// The time on a CPU that no sample stands for, in pieces of at least a sampling `period` but for the last.
    pub fn unsampled(&self, samples: &[Sample], period: u64) -> Vec<Stretch> {
        let running = samples.iter().filter(|sample| sample.state == State::Running);
        let leavings = self.0.iter().filter(|period| period.phase == Phase::Running);
        let mut moments: Vec<(u64, u64)> =
            running.map(|it| (it.time, it.weight)).chain(leavings.map(|period| (period.end, 0))).collect();
        moments.sort_by_key(|&(time, _)| time);

        let mut sampled = 0_u64;
        let behind = moments.into_iter().map(|(time, weight)| {
            sampled = sampled.saturating_add(weight);
            (time.saturating_sub(weight), self.ran_by(time).saturating_sub(sampled))
        });
        let mut behind: Vec<(u64, u64)> = behind.collect();
        // Time that a later sample makes up for was not missed.
        let mut least = u64::MAX;
        for (_, missing) in behind.iter_mut().rev() {
            least = least.min(*missing);
            *missing = least;
        }

        let (mut stretches, mut given) = (Vec::new(), 0);
        let all = behind.last().map_or(0, |&(_, missing)| missing);
        for (time, missing) in behind {
            if missing - given >= period.max(1) || missing == all && missing > given {
                let weight = missing - std::mem::replace(&mut given, missing);
                stretches.push(Stretch { time, weight, state: State::Unsampled, place: Place::Unknown });
            }
        }
        stretches
    }

    /// Where samples show more CPU time than the switches do, takes the switching out of the waits around it.
    /// Returns how much more they still show.
    pub fn count_switching_once(&self, samples: &mut [Sample]) -> u64 {
        let running = samples.iter().filter(|sample| sample.state == State::Running);
        let sampled = running.map(|sample| sample.weight).fold(0, u64::saturating_add);
        let mut twice = sampled.saturating_sub(self.ran_by(u64::MAX));
        let waits: Vec<_> = samples.iter_mut().filter(|sample| sample.state.is_waiting()).collect();
        for (left, wait) in (1..=waits.len() as u64).rev().zip(waits) {
            let switching = (twice / left).min(LONGEST_SWITCH).min(wait.weight.saturating_sub(1));
            wait.weight -= switching;
            twice -= switching;
        }
        twice
    }

    fn at(&self, time: u64) -> Option<&Period> {
        self.0[..self.0.partition_point(|period| period.start <= time)].last()
    }

    fn ran_by(&self, time: u64) -> u64 {
        self.at(time).map_or(0, |period| period.ran_by(time))
    }
}

impl Period {
    fn length(&self) -> u64 {
        self.end - self.start
    }

    fn is_wait(&self) -> bool {
        matches!(self.phase, Phase::Blocked | Phase::Waking)
    }

    /// A very long one is read as several samples.
    fn is_sampled_by(&self, sample: &Sample) -> bool {
        self.phase == Phase::Preempted
            && sample.state.is_waiting()
            && (sample.time - self.start).is_multiple_of(MAX_WEIGHT)
            && sample.weight == self.end.saturating_sub(sample.time).min(MAX_WEIGHT)
    }

    fn ran_by(&self, time: u64) -> u64 {
        self.ran + if self.phase == Phase::Running { time.min(self.end) - self.start } else { 0 }
    }
}
