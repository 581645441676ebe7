//! When the sampler last woke, and how long it had to wait for a CPU then.

use std::fs::File;

use crate::capture::clock;
use crate::capture::schedstat::Scheduled;

/// Waking takes up to this long if we get a CPU at once.
const USUAL_LATENCY: u64 = 200_000;

pub struct Waking {
    schedstat: Option<File>,
    time: u64,
    /// All the time that we have waited for a CPU, and the part of it since the waking before.
    queued: u64,
    last_queued: u64,
}

impl Waking {
    /// Follows the calling thread.
    pub fn new() -> Waking {
        Waking {
            schedstat: File::open("/proc/thread-self/schedstat").ok(),
            time: 0,
            queued: 0,
            last_queued: 0,
        }
    }

    pub fn note(&mut self) {
        self.time = clock::now();
        if let Some(counts) = self.schedstat.as_ref().and_then(Scheduled::read) {
            self.last_queued =
                counts.queued.saturating_sub(std::mem::replace(&mut self.queued, counts.queued));
        }
    }

    /// The time of the waking for a timer that was `due`, unless we had to wait for our turn. Each measure
    /// of that wait is an upper bound: timers can be slow, and we can be preempted between wakings.
    pub fn on_time(&self, due: u64) -> Option<u64> {
        (self.last_queued.min(self.time.saturating_sub(due)) < USUAL_LATENCY).then_some(self.time)
    }

    /// A thread that stops wakes us, so one that we find stopped now has not been so for longer.
    pub fn earliest_stop(&self) -> u64 {
        self.time.saturating_sub(self.last_queued)
    }
}
