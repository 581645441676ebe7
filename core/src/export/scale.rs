//! Weights as the whole numbers that folded stacks and flame graphs show.

use crate::events::{Run, State, Unit};
use crate::profile::Profile;

/// One event of a profile, and how much of its weight counts as one.
pub struct Scale {
    pub metric: u16,
    pub unit: Unit,
    /// For time, the sampling period: counts are then samples, and a long wait is worth many.
    pub period: u64,
    /// Whether every sample weighs exactly one period.
    pub is_even: bool,
}

impl Scale {
    /// For the first event that has samples.
    pub fn first(profile: &Profile) -> Scale {
        Scale::of(profile, profile.samples.iter().map(|sample| sample.metric).min().unwrap_or(0))
    }

    pub fn of(profile: &Profile, metric: u16) -> Scale {
        let unit = profile.metrics.get(usize::from(metric)).map_or(Unit::Count, |metric| metric.unit);
        let samples = || profile.samples.iter().filter(|s| s.metric == metric);
        let mut weights = samples().map(|s| s.weight);
        let first = weights.next().unwrap_or(1);
        let is_even = weights.all(|weight| weight == first);
        let rated = profile.runs.iter().map(|info| &info.run).filter(|run| run.frequency > 0);
        let period = match unit {
            Unit::Count => 1,
            // Waits that happen to be equally long are no period.
            Unit::Nanoseconds if is_even && samples().all(|s| s.state == State::Running) => first,
            Unit::Nanoseconds => rated.map(Run::period).min().unwrap_or(1_000_000),
        };
        Scale { metric, unit, period: period.max(1), is_even: is_even && period == first }
    }

    /// Rounds to the nearest count, but never down to nothing.
    pub fn count(&self, weight: u64) -> u64 {
        (weight.saturating_add(self.period / 2) / self.period).max(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::events::{Metric, StackEnd};
    use crate::profile::{Sample, StackId, ThreadId};

    #[test]
    fn a_single_wait_counts_by_its_length() {
        let (thread, stack, state, end) = (ThreadId(0), StackId::EMPTY, State::Blocked, StackEnd::Root);
        let profile = Profile {
            metrics: vec![Metric { event: "cpu-clock".into(), unit: Unit::Nanoseconds }],
            samples: vec![Sample { time: 0, weight: 240_000_000, thread, stack, metric: 0, state, end }],
            ..Profile::default()
        };
        assert_eq!(Scale::first(&profile).count(240_000_000), 240);
    }
}
