//! What each run of a comparison has at each call, with what it takes to say how exact that is.

use std::iter::Sum;
use std::ops::{Add, Range};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::calls::Calls;
use super::measure::Measure;
use super::question::Query;
use super::side::Side;
use crate::events::{Run, State, Unit};
use crate::profile::{RunId, Sample, Switch};

#[derive(Clone, Copy, Debug, Default)]
pub struct Amount {
    /// The weight that was found by sampling, and the samples that found it.
    pub sampled: f64,
    pub samples: f64,
    /// The weight of waits, which are timed.
    pub waited: f64,
    /// How far chance decided the length of those.
    pub length_variance: f64,
    /// How far it decided to which stacks their time went. This leaves their sum alone.
    pub split_variance: f64,
}

impl Amount {
    pub fn weight(&self) -> f64 {
        self.sampled + self.waited
    }
}

impl Add for Amount {
    type Output = Amount;

    fn add(self, other: Amount) -> Amount {
        Amount {
            sampled: self.sampled + other.sampled,
            samples: self.samples + other.samples,
            waited: self.waited + other.waited,
            length_variance: self.length_variance + other.length_variance,
            split_variance: self.split_variance + other.split_variance,
        }
    }
}

impl Sum for Amount {
    fn sum<Amounts: Iterator<Item = Amount>>(amounts: Amounts) -> Amount {
        amounts.fold(Amount::default(), Amount::add)
    }
}

/// Holds only the pairs of a node and a run that have samples, so many runs take no more room than those.
pub struct Amounts {
    calls: Rc<Calls>,
    /// In the order of the nodes, each with the index of its run among those compared.
    entries: Vec<(u32, Amount)>,
    /// By node, where its entries begin.
    first: Vec<u32>,
}

impl Amounts {
    pub fn new(side: &Side, query: &Query, runs: &[RunId]) -> Amounts {
        let (profile, calls, measure) = (&side.profile, side.calls(query), side.measure(query));
        let index_of_run = |run: RunId| runs.binary_search(&run).ok().map(|index| index as u32);
        let runs_of_threads: Vec<Option<u32>> =
            profile.threads.iter().map(|thread| index_of_run(profile[thread.process].run)).collect();
        let mut switches = vec![Vec::new(); profile.threads.len()];
        if measure.has_waits() {
            profile.switches.iter().for_each(|switch| switches[switch.thread.0 as usize].push(switch));
        }
        let weights_are_samples = measure.counts_samples();
        // Such as the `delay` of Go's block profile.
        let is_of_delays =
            measure.unit == Unit::Nanoseconds && ![Measure::CPU, Measure::WALL].contains(&&*measure.key);
        let mut missed = FxHashMap::default();
        let mut sums = FxHashMap::<(u32, u32), Amount>::default();
        for sample in side.selected(query) {
            let (thread, weight) = (sample.thread.0 as usize, sample.weight as f64);
            let Some(key) = calls.node_of(sample.stack).zip(runs_of_threads[thread]) else { continue };
            let by_chance = Amount { waited: weight, length_variance: weight * weight, ..Amount::default() };
            let run = &profile.run_of(sample.thread).run;
            let is_summed_wait = (sample.state.is_waiting() || is_of_delays) && run.has_sums();
            let amount = match sample.state {
                _ if weights_are_samples => Amount { sampled: weight, samples: weight, ..Amount::default() },
                // A sum does not say how much of it was chance. Several runs show that by their spread.
                _ if is_summed_wait && runs.len() > 1 => Amount { waited: weight, ..Amount::default() },
                _ if is_summed_wait => by_chance,
                // It varies from run to run as other CPU time does.
                State::Unsampled if run.frequency > 0 => Amount {
                    sampled: weight,
                    samples: weight / run.period().max(1) as f64,
                    ..Amount::default()
                },
                State::Running | State::Unsampled => {
                    Amount { sampled: weight, samples: 1.0, ..Amount::default() }
                }
                // When a thread loses its CPU, and for how long, is up to the machine.
                State::Preempted | State::InferredPreempted => by_chance,
                State::Blocked | State::InferredBlocked => {
                    let missed = missed.entry((sample.thread, sample.stack)).or_default();
                    blocked(&sample, run, &switches[thread], missed)
                }
            };
            let sum = sums.entry(key).or_default();
            *sum = *sum + amount;
        }
        let mut sums = Vec::from_iter(sums);
        sums.sort_unstable_by_key(|&(key, _)| key);
        let mut first = vec![0; calls.nodes.len() + 1];
        sums.iter().for_each(|&((node, _), _)| first[node as usize + 1] += 1);
        (1..first.len()).for_each(|node| first[node] += first[node - 1]);
        Amounts { calls, entries: sums.into_iter().map(|((_, run), sum)| (run, sum)).collect(), first }
    }

    /// Adds to each run what it has at a node itself.
    pub fn add_own(&self, node: u32, runs: &mut [Amount]) {
        self.add(node..node + 1, runs);
    }

    /// The same with all that lies under the node.
    pub fn add_total(&self, node: u32, runs: &mut [Amount]) {
        self.add(node..self.calls.end[node as usize], runs);
    }

    fn add(&self, nodes: Range<u32>, runs: &mut [Amount]) {
        let [first, end] = [nodes.start, nodes.end].map(|node| self.first[node as usize] as usize);
        for &(run, amount) in &self.entries[first..end] {
            runs[run as usize] = runs[run as usize] + amount;
        }
    }
}

/// `switches` are those of the sample's thread. `missed` is the weight that its stack has had there, for waits
/// that polling missed, since it was last caught.
fn blocked(sample: &Sample, run: &Run, switches: &[&Switch], missed: &mut f64) -> Amount {
    let weight = sample.weight as f64;
    // A polled wait also carries the time of those that were missed. The share of all this that it lasted is its
    // chance of being caught, which gives Horvitz and Thompson's variance: all × (all − lasted). The missed waits
    // come first, and between them add the square of their sum.
    if !sample.state.is_taken() {
        let split_variance = weight * (weight + 2.0 * *missed);
        *missed += weight;
        return Amount { waited: weight, split_variance, ..Amount::default() };
    }
    // In the files of earlier releases they are part of its own weight.
    let end = switches.get(switches.partition_point(|switch| switch.time <= sample.time));
    let lasted = end.map_or(weight, |switch| (switch.time - sample.time) as f64);
    // ptrace sees a wait begin and end only at its ticks.
    let tick = if run.sampler == "ptrace" { run.period() as f64 } else { 0.0 };
    Amount {
        waited: weight,
        length_variance: tick.min(weight).powi(2),
        split_variance: weight * (std::mem::take(missed) + (weight - lasted).max(0.0)),
        ..Amount::default()
    }
}
