//! Each thread's switches, apart from the others'.

use std::ops::Range;

use super::{Profile, ThreadId};
use crate::events::Schedule;

/// By `ThreadId`.
pub struct Schedules(Vec<Vec<(u64, Schedule)>>);

impl Schedules {
    pub fn new(profile: &Profile) -> Schedules {
        let mut threads = vec![Vec::new(); profile.threads.len()];
        for switch in &profile.switches {
            let changes = &mut threads[switch.thread.0 as usize];
            if changes.last().is_none_or(|&(_, state)| state != switch.to) {
                changes.push((switch.time, switch.to));
            }
        }
        Schedules(threads)
    }

    /// In time order, each to another state than the one before.
    pub fn changes(&self, thread: ThreadId) -> &[(u64, Schedule)] {
        &self.0[thread.0 as usize]
    }

    /// How long a thread ran within `time`, and how much of that its switches cover. Its last state lasts until `end`.
    pub fn ran(&self, thread: ThreadId, time: &Range<u64>, end: u64) -> (u64, u64) {
        let changes = self.changes(thread);
        let changes = &changes[changes.partition_point(|change| change.0 <= time.start).saturating_sub(1)..];
        let ends = changes.iter().skip(1).map(|change| change.0).chain([end]);
        let (mut ran, mut length) = (0, 0);
        for (&(start, state), end) in changes.iter().take_while(|change| change.0 < time.end).zip(ends) {
            let passed = end.min(time.end).saturating_sub(start.max(time.start));
            length += passed;
            ran += if state == Schedule::Running { passed } else { 0 };
        }
        (ran, length)
    }
}
