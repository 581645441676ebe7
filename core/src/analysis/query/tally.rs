//! Sums of samples.

use std::ops::{Add, AddAssign};

use serde::Serialize;

use super::calls::flag;
use crate::profile::Sample;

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
    #[inline]
    pub fn of(&Sample { weight, state, .. }: &Sample) -> Tally {
        let part = |counts: bool| if counts { weight } else { 0 };
        Tally { weight, waiting: part(state.is_waiting()), preempted: part(state.is_preempted()), samples: 1 }
    }

    pub fn blocked(self) -> u64 {
        self.waiting.wrapping_sub(self.preempted)
    }

    /// Whether most of it is waiting, and whether most of that is for a CPU.
    pub fn wait_flags(self) -> u8 {
        match (self.waiting > self.weight / 2, self.preempted > self.waiting / 2) {
            (false, _) => 0,
            (true, false) => flag::WAITING,
            (true, true) => flag::WAITING | flag::PREEMPTED,
        }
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
