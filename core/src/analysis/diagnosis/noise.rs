//! Whether chance could explain a difference between two profiles: that of sampling, or with repeated runs
//! that of all which makes one run differ from the next.

use serde::Deserialize;

use super::spread::{self, mean};
use crate::analysis::query::{Amount, Pair, Tally};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum Comparison {
    Absolute,
    /// The baseline is scaled to the profile's total.
    Normalized,
}

/// Takes what something weighs in each run before and after, and judges the difference of the means.
pub struct Noise {
    comparison: Comparison,
    /// The total of each run, before and after.
    totals: [Vec<f64>; 2],
    /// Turns the sum over a side's runs into the mean that is compared.
    scales: [f64; 2],
    /// The mean weight of a sample.
    sample_weights: [f64; 2],
    /// The split variance of all the waits, whose sum is exact. Infinite if only some of them count.
    split_variances: [f64; 2],
    tests: Tests,
    /// The change in the total, if that is beyond noise, and otherwise zero.
    total_change: f64,
}

/// The differences that are looked at together. The more there are, the further out the luckiest lies.
#[derive(Clone, Copy)]
pub struct Tests {
    count: usize,
    /// Their weight, in multiples of the total.
    weight: f64,
}

/// The chance that comparing runs of one program reports any change at all.
pub(super) const FALSE_ALARMS: f64 = 0.01;

/// Waits are timed exactly, but no timer or device repeats itself exactly. This is the standard deviation
/// allowed to the waits of one run: so many nanoseconds, and this share.
const JITTER: (f64, f64) = (2e6, 0.005);

impl Tests {
    pub const TOTAL: Tests = Tests { count: 1, weight: 1.0 };

    pub fn new(tallies: impl Iterator<Item = Tally>, total: Tally) -> Tests {
        let mut tests = Tests { count: 0, weight: 0.0 };
        // With fewer samples nothing stands out.
        for tally in tallies.filter(|tally| tally.samples >= 5 || tally.waiting > 0) {
            tests.count += 1;
            tests.weight += tally.weight as f64 / total.weight.max(1) as f64;
        }
        Tests { count: tests.count.max(1), weight: tests.weight.max(1.0) }
    }
}

impl Noise {
    pub fn new(pair: &Pair, comparison: Comparison, tests: Tests) -> Noise {
        let (before, after) = (pair.before.totals(), pair.after.totals());
        let [weight_before, weight_after] = [&before, &after].map(|runs| sample_weight(sum(runs)));
        let mut noise = Noise {
            comparison: Comparison::Absolute,
            totals: [weights(&before), weights(&after)],
            scales: [&before, &after].map(|runs| 1.0 / runs.len() as f64),
            sample_weights: [weight_before.or(weight_after), weight_after.or(weight_before)]
                .map(|weight| weight.unwrap_or(1.0)),
            split_variances: [&before, &after]
                .map(|runs| if pair.drops_stacks() { f64::INFINITY } else { sum(runs).split_variance }),
            tests: Tests::TOTAL,
            total_change: 0.0,
        };
        let change = noise.change(&before, &after);
        if comparison == Comparison::Normalized && sum(&before).weight() > 0.0 {
            noise.scales[0] = mean(&noise.totals[1]) / sum(&before).weight();
            noise.comparison = comparison;
        } else if change.abs() > noise.error(&before, &after) {
            noise.total_change = change;
        }
        Noise { tests, ..noise }
    }

    /// What is compared of a weight that all the runs before have together.
    pub fn before(&self, weight: u64) -> f64 {
        weight as f64 * self.scales[0]
    }

    /// The size of the difference between two such sums.
    pub fn difference(&self, before: Tally, after: Tally) -> f64 {
        (after.weight as f64 * self.scales[1] - self.before(before.weight)).abs()
    }

    /// The difference as a share of both together.
    pub fn relative(&self, before: Tally, after: Tally) -> f64 {
        let both = self.before(before.weight) + after.weight as f64 * self.scales[1];
        self.difference(before, after) / both.max(1.0)
    }

    /// The largest difference that chance could explain.
    pub fn error(&self, before: &[Amount], after: &[Amount]) -> f64 {
        self.sampling_error(before, after).max(self.spread_error(before, after))
    }

    /// The difference, in multiples of that. More than one is a change.
    pub fn surprise(&self, before: &[Amount], after: &[Amount]) -> f64 {
        let change = self.change(before, after);
        let by_sampling = multiple(change, self.sampling_error(before, after));
        if by_sampling <= 1.0 {
            return by_sampling;
        }
        let mut by_spread = multiple(change, self.spread_error(before, after));
        // A machine whose speed wanders moves all functions together, and their shares much less. What takes a
        // greater share of a total that has grown, has grown.
        if change * self.total_change > 0.0 {
            let shares = self.shares(before, after);
            let shift = mean(&shares[1]) - mean(&shares[0]);
            if shift * change > 0.0 {
                let margin = spread::margin(&shares[0], &shares[1], self.chance(before, after));
                by_spread = by_spread.max(multiple(shift, margin));
            }
        }
        by_sampling.min(by_spread)
    }

    fn change(&self, before: &[Amount], after: &[Amount]) -> f64 {
        sum(after).weight() * self.scales[1] - sum(before).weight() * self.scales[0]
    }

    /// Counts of samples are taken as Poisson, which overstates it for steady timers.
    fn sampling_error(&self, before: &[Amount], after: &[Amount]) -> f64 {
        let sums = [sum(before), sum(after)];
        let weight =
            |side: usize| sample_weight(sums[side]).unwrap_or(self.sample_weights[side]) * self.scales[side];
        // The variance of the difference if both sides had one true cost, estimated from both.
        let of_samples = (sums[0].samples + sums[1].samples) * weight(0) * weight(1);
        let of_waits = |side: usize, runs: &[Amount]| {
            let Amount { length_variance, split_variance, .. } = sums[side];
            // The more of an exact sum a part holds, the less it is free to vary.
            let freedom = (1.0 - split_variance / self.split_variances[side].max(1.0)).max(0.0);
            let waited = runs.iter().map(|run| run.waited).filter(|&waited| waited > 0.0);
            let jitter: f64 = waited.map(|waited| JITTER.0.powi(2) + (JITTER.1 * waited).powi(2)).sum();
            (length_variance + split_variance * freedom + jitter) * self.scales[side].powi(2)
        };
        // Bonferroni's correction, and the asymptotic quantile of the normal distribution.
        let tail = -2.0 * (FALSE_ALARMS / 2.0 / self.tests.count as f64).ln();
        let critical = (tail - (tail * std::f64::consts::TAU).ln()).sqrt();
        critical * (of_samples + of_waits(0, before) + of_waits(1, after)).sqrt()
    }

    fn spread_error(&self, before: &[Amount], after: &[Amount]) -> f64 {
        let ([earlier, later], unit) = match self.comparison {
            Comparison::Absolute => ([weights(before), weights(after)], 1.0),
            Comparison::Normalized => (self.shares(before, after), mean(&self.totals[1])),
        };
        spread::margin(&earlier, &later, self.chance(before, after)) * unit
    }

    /// The part of the false alarms that is allowed to one test of the spread. With few runs an equal part
    /// would be too small to find anything, so it goes by weight.
    fn chance(&self, before: &[Amount], after: &[Amount]) -> f64 {
        let total: f64 = self.totals.iter().flatten().sum();
        let share = (sum(before) + sum(after)).weight() / total.max(1.0);
        FALSE_ALARMS * share / self.tests.weight
    }

    /// Of each run's own total.
    fn shares(&self, before: &[Amount], after: &[Amount]) -> [Vec<f64>; 2] {
        [(before, &self.totals[0]), (after, &self.totals[1])].map(|(runs, totals)| {
            runs.iter().zip(totals).map(|(run, total)| run.weight() / total.max(1.0)).collect()
        })
    }
}

fn sum(runs: &[Amount]) -> Amount {
    runs.iter().copied().sum()
}

fn weights(runs: &[Amount]) -> Vec<f64> {
    runs.iter().map(Amount::weight).collect()
}

fn sample_weight(amount: Amount) -> Option<f64> {
    (amount.sampled > 0.0).then(|| amount.sampled / amount.samples)
}

fn multiple(difference: f64, error: f64) -> f64 {
    difference.abs() / error.max(f64::MIN_POSITIVE)
}
