//! Sums of samples.

use std::ops::{Add, AddAssign};

use serde::Serialize;

/// A sum of samples. It wraps, so that no weights in a file can overflow it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub weight: u64,
    /// The part of `weight` that was spent waiting.
    pub waiting: u64,
    /// The part of `waiting` that was spent waiting for a CPU.
    pub preempted: u64,
    pub samples: u32,
}

impl Tally {
    /// Whether most of its waiting is for a CPU.
    pub fn is_mostly_for_cpu(self) -> bool {
        self.preempted > self.waiting / 2
    }
}

impl Add for Tally {
    type Output = Tally;

    fn add(self, other: Tally) -> Tally {
        Tally {
            weight: self.weight.wrapping_add(other.weight),
            waiting: self.waiting.wrapping_add(other.waiting),
            preempted: self.preempted.wrapping_add(other.preempted),
            samples: self.samples.wrapping_add(other.samples),
        }
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Tally) {
        *self = *self + other;
    }
}

/// What something weighs alone, and with all that it calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Cost {
    #[serde(rename = "self")]
    pub own: u64,
    pub total: u64,
}
