//! Whether a thread that waited had anything to do.

use std::ops::Range;

use super::wait_causes::WaitCause;
use crate::profile::{Profile, Schedules, ThreadId};

/// A thread is quiet if it was on a CPU for less than one part in so many of its time.
const QUIET: u64 = 100;

/// By `ThreadId`.
pub(super) struct Lives(Vec<Life>);

#[derive(Clone, Default)]
struct Life {
    /// The part of it that is looked at.
    length: u64,
    /// Whether it was quiet then, beside a thread that was not.
    is_idle: bool,
}

impl Lives {
    /// Idleness is judged among `threads` and within `time`, so that it is the same in a file that was cut to those.
    pub fn new(
        profile: &Profile,
        schedules: &Schedules,
        threads: Option<Vec<ThreadId>>,
        time: Option<Range<u64>>,
    ) -> Lives {
        let (mut lives, mut ends) =
            (vec![Life::default(); profile.threads.len()], vec![0; profile.threads.len()]);
        for sample in &profile.samples {
            let end = &mut ends[sample.thread.0 as usize];
            *end = sample.stretch().map_or(sample.time, |stretch| stretch.end).max(*end);
        }

        let threads = threads.unwrap_or_else(|| (0..lives.len() as u32).map(ThreadId).collect());
        let (time, mut has_work) = (time.unwrap_or(0..u64::MAX), vec![false; profile.runs.len()]);
        let run_of = |thread: ThreadId| profile[profile[thread].process].run.0 as usize;
        for &thread in &threads {
            let (ran, length) = schedules.ran(thread, &time, ends[thread.0 as usize]);
            let is_idle = ran < length / QUIET;
            lives[thread.0 as usize] = Life { length, is_idle };
            has_work[run_of(thread)] |= ran > 0 && !is_idle;
        }
        // Where all threads are quiet, waiting is their work.
        threads.iter().for_each(|&thread| lives[thread.0 as usize].is_idle &= has_work[run_of(thread)]);
        Lives(lives)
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
