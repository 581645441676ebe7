//! What threads' switches say of their waits: where one ends, and whether its thread had anything to do.

use std::ops::Range;

use super::wait_causes::WaitCause;
use crate::events::Schedule;
use crate::profile::{Profile, ThreadId};

/// A thread is quiet if it was on a CPU for less than one part in so many of its time.
const QUIET: u64 = 100;

/// By `ThreadId`.
pub(super) struct Lives(Vec<Life>);

#[derive(Clone, Default)]
struct Life {
    changes: Vec<(u64, Schedule)>,
    /// The part of it that is looked at.
    length: u64,
    /// Whether it was quiet then, beside a thread that was not.
    is_idle: bool,
}

impl Lives {
    /// Idleness is judged among `threads` and within `time`, so that it is the same in a file that was cut to those.
    pub fn new(profile: &Profile, threads: Option<Vec<ThreadId>>, time: Option<Range<u64>>) -> Lives {
        let (mut lives, mut ends) =
            (vec![Life::default(); profile.threads.len()], vec![0; profile.threads.len()]);
        for switch in &profile.switches {
            let changes = &mut lives[switch.thread.0 as usize].changes;
            if changes.last().is_none_or(|&(_, state)| state != switch.to) {
                changes.push((switch.time, switch.to));
            }
        }
        for sample in &profile.samples {
            let end = &mut ends[sample.thread.0 as usize];
            *end = sample.stretch().map_or(sample.time, |stretch| stretch.end).max(*end);
        }

        let threads = threads.unwrap_or_else(|| (0..lives.len() as u32).map(ThreadId).collect());
        let (time, mut has_work) = (time.unwrap_or(0..u64::MAX), vec![false; profile.runs.len()]);
        let run_of = |thread: ThreadId| profile[profile[thread].process].run.0 as usize;
        for &thread in &threads {
            let life = &mut lives[thread.0 as usize];
            let ran = life.measure(&time, ends[thread.0 as usize]);
            life.is_idle = ran < life.length / QUIET;
            has_work[run_of(thread)] |= ran > 0 && !life.is_idle;
        }
        // Where all threads are quiet, waiting is their work.
        threads.iter().for_each(|&thread| lives[thread.0 as usize].is_idle &= has_work[run_of(thread)]);
        Lives(lives)
    }

    /// Whether a thread stayed as it was, up to and at the end of `time`. None if it has no switches.
    pub fn is_unswitched(&self, thread: ThreadId, time: Range<u64>) -> Option<bool> {
        let changes = &self.0[thread.0 as usize].changes;
        let next = changes.get(changes.partition_point(|&(change, _)| change <= time.start));
        (!changes.is_empty()).then(|| next.is_none_or(|&(change, _)| time.end < change))
    }

    /// Even a quiet thread is held up by a lock or by a disk. A read that takes half its time is a wait for work.
    pub fn idles(&self, thread: ThreadId, cause: WaitCause, length: u64) -> bool {
        let life = &self.0[thread.0 as usize];
        life.is_idle
            && match cause {
                WaitCause::Lock | WaitCause::Cpu => false,
                WaitCause::Io => length > life.length / 2,
                _ => true,
            }
    }
}

impl Life {
    /// Sets its length within `time`, and returns how long it ran then. Its last state lasts until `end`.
    fn measure(&mut self, time: &Range<u64>, end: u64) -> u64 {
        let (mut length, mut ran) = (0, 0);
        let ends = self.changes.iter().skip(1).map(|change| change.0).chain([end]);
        for (&(start, state), end) in self.changes.iter().zip(ends) {
            let passed = end.min(time.end).saturating_sub(start.max(time.start));
            length += passed;
            ran += if state == Schedule::Running { passed } else { 0 };
        }
        self.length = length;
        ran
    }
}
