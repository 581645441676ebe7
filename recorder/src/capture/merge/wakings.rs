//! Finds how much of a wait was spent ready to run, between the thread's waking and its getting a CPU.
//!
//! Perf events report only the latter. But the scheduler counts all the time that a thread waits for a CPU, and
//! what its preemptions do not explain belongs to the waits that ended since that count was last read.

use std::ops::Range;

use crate::capture::clock::MILLISECOND;

/// Waking takes up to this long on an idle CPU too.
const USUAL_LATENCY: u64 = 50_000;
/// A count can be ahead of the switches or behind, by what happened just as it was read. More is drift.
const MOST_CARRIED: u64 = 5 * MILLISECOND;

#[derive(Default)]
pub struct Wakings {
    /// The count as it was last read.
    queued: Option<u64>,
    /// What has ended since.
    preempted: u64,
    waits: Vec<Range<u64>>,
}

impl Wakings {
    pub fn of_new_thread() -> Wakings {
        Wakings { queued: Some(0), ..Wakings::default() }
    }

    pub fn add_preemption(&mut self, length: u64) {
        self.preempted += length;
    }

    pub fn add_wait(&mut self, wait: Range<u64>) {
        self.waits.push(wait);
    }

    /// Takes a new count. Returns the ends of waits that were spent waiting for a CPU.
    pub fn explain(&mut self, queued: Option<u64>) -> Vec<Range<u64>> {
        let (waits, preempted) = (std::mem::take(&mut self.waits), std::mem::take(&mut self.preempted));
        let (Some(before), Some(now)) = (std::mem::replace(&mut self.queued, queued), queued) else {
            return Vec::new();
        };
        let grown = now.saturating_sub(before);
        self.preempted = preempted.saturating_sub(grown).min(MOST_CARRIED);
        let delay = grown.saturating_sub(preempted);
        // Nothing says that a long wait had more of it than any other that is long enough for all of it.
        let most = |wait: &Range<u64>| (wait.end - wait.start).min(delay);
        let all = waits.iter().map(most).sum::<u64>().max(delay).max(1);
        let share = |wait: &Range<u64>| (u128::from(most(wait)) * u128::from(delay) / u128::from(all)) as u64;
        let ends = waits.iter().map(|wait| wait.end - share(wait)..wait.end);
        ends.filter(|end| end.end - end.start >= USUAL_LATENCY).collect()
    }
}
