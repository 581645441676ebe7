//! One thread's life, as periods between its switches, and what its samples leave out of them.

use crate::events::{Schedule, StackEnd, State};
use crate::profile::{Sample, StackId, Switch};

/// The sampling timer starts before a switch is stamped and stops after, by up to this much together.
const LONGEST_SWITCH: u64 = 20_000;

/// In time order and without gaps.
pub(super) struct Life(Vec<Period>);

#[derive(Clone, Copy)]
struct Period {
    start: u64,
    end: u64,
    phase: Phase,
    /// The time that the thread had run by `start`, and that it had spent waking.
    ran: u64,
    woke: u64,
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
    pub fn new(switches: &[Switch], end: u64) -> Life {
        let mut periods: Vec<Period> = Vec::new();
        for &Switch { time, to, .. } in switches {
            let phase = match (periods.last().map(|last| last.phase), to) {
                (_, Schedule::Running) => Phase::Running,
                (_, Schedule::Blocked) => Phase::Blocked,
                (None | Some(Phase::NotStarted), Schedule::Preempted) => Phase::NotStarted,
                (Some(Phase::Blocked | Phase::Waking), Schedule::Preempted) => Phase::Waking,
                (Some(Phase::Running | Phase::Preempted), Schedule::Preempted) => Phase::Preempted,
            };
            let (mut ran, mut woke) = (0, 0);
            if let Some(last) = periods.last_mut() {
                if last.phase == phase {
                    continue;
                }
                last.end = time;
                (ran, woke) = (last.ran_by(time), last.woke_by(time));
            }
            periods.push(Period { start: time, end: end.max(time), phase, ran, woke, wait_end: 0 });
        }
        let is_wait = |period: &Period| matches!(period.phase, Phase::Blocked | Phase::Waking);
        for wait in periods.chunk_by_mut(|a, b| is_wait(a) == is_wait(b)).filter(|run| is_wait(&run[0])) {
            let end = wait[wait.len() - 1].end;
            wait.iter_mut().for_each(|period| period.wait_end = end);
        }
        Life(periods)
    }

    /// Marks the samples of preemptions, and cuts off each other wait the part that was for a CPU. Returns
    /// those parts.
    pub fn tell_causes(&self, samples: &mut [Sample]) -> Vec<Sample> {
        let mut waits = Vec::new();
        for sample in samples.iter_mut().filter(|sample| sample.state.is_waiting()) {
            match self.at(sample.time) {
                Some(period) if period.is_sampled_by(sample) => sample.state = State::Preempted,
                period => {
                    // The rest of its weight is from short waits whose stacks were missed.
                    let rest_of_wait = period.map_or(0, |period| period.wait_end.saturating_sub(sample.time));
                    let own = rest_of_wait.min(sample.weight);
                    let waking = self.woke_by(sample.time + own) - self.woke_by(sample.time);
                    waits.push((sample.weight - own, waking, sample));
                }
            }
        }
        let missed: u128 = waits.iter().map(|&(missed, ..)| u128::from(missed)).sum();
        let caught_waking = waits.iter().map(|&(_, waking, _)| waking).fold(0, u64::saturating_add);
        let missed_waking = u128::from(self.woke_by(u64::MAX).saturating_sub(caught_waking)).min(missed);

        let mut tails = Vec::new();
        for (own_missed, waking, sample) in waits {
            let tail = waking + (u128::from(own_missed) * missed_waking / missed.max(1)) as u64;
            if tail == sample.weight {
                sample.state = State::Preempted;
            } else if tail > 0 {
                sample.weight -= tail;
                let time = sample.time + sample.weight;
                tails.push(Sample { time, weight: tail, state: State::Preempted, ..*sample });
            }
        }
        tails
    }

    /// A preempted thread stands still, so the sample that is nearest on its own clock is the best sign of
    /// where it stood. One that is over a sampling `period` away, or that counts events, is none.
    pub fn preemptions_without_samples(&self, samples: &[Sample], period: Option<u64>) -> Vec<Stretch> {
        let lends = |sample: &&Sample| sample.state == State::Running && { sample.stack } != StackId::EMPTY;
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
            Some(Stretch { time: period.start, weight: period.length(), state: State::Preempted, place })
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
    pub fn count_switching_once(&self, samples: &mut [Sample]) {
        let running = samples.iter().filter(|sample| sample.state == State::Running);
        let sampled = running.map(|sample| sample.weight).fold(0, u64::saturating_add);
        let mut twice = sampled.saturating_sub(self.ran_by(u64::MAX));
        let waits: Vec<_> = samples.iter_mut().filter(|sample| sample.state.is_waiting()).collect();
        for (left, wait) in (1..=waits.len() as u64).rev().zip(waits) {
            let switching = (twice / left).min(LONGEST_SWITCH).min(wait.weight.saturating_sub(1));
            wait.weight -= switching;
            twice -= switching;
        }
    }

    fn at(&self, time: u64) -> Option<&Period> {
        self.0[..self.0.partition_point(|period| period.start <= time)].last()
    }

    fn ran_by(&self, time: u64) -> u64 {
        self.at(time).map_or(0, |period| period.ran_by(time))
    }

    fn woke_by(&self, time: u64) -> u64 {
        self.at(time).map_or(0, |period| period.woke_by(time))
    }
}

impl Period {
    fn length(&self) -> u64 {
        self.end - self.start
    }

    fn is_sampled_by(&self, sample: &Sample) -> bool {
        self.phase == Phase::Preempted
            && sample.state.is_waiting()
            && (sample.time, sample.weight) == (self.start, self.length())
    }

    fn ran_by(&self, time: u64) -> u64 {
        self.ran + self.spent(Phase::Running, time)
    }

    fn woke_by(&self, time: u64) -> u64 {
        self.woke + self.spent(Phase::Waking, time)
    }

    fn spent(&self, phase: Phase, until: u64) -> u64 {
        if self.phase == phase { until.min(self.end) - self.start } else { 0 }
    }
}
