//! Processes: what each one ran, and which one started it.

use std::ops::Range;
use std::sync::Arc;

use super::{Profile, RunId, ThreadId};

/// One program in one process: an exec starts another with the same pid.
#[derive(Clone, Debug, PartialEq)]
pub struct Process {
    pub run: RunId,
    pub pid: u32,
    pub name: String,
    /// CPU time that the kernel counted, where known. It arrives when a thread ends, so the last
    /// program of a pid also holds the time of those before it.
    pub cpu_ns: Option<u64>,
    /// A pid, which the profile need not have.
    pub parent: Option<u32>,
    /// The program and its arguments; empty if they are not known.
    pub command: Arc<[String]>,
    /// The last text that it was seen to write over those.
    pub title: Option<String>,
    /// Known where the whole machine was recorded. A process that moved has a row for each.
    pub cgroup: Option<Arc<str>>,
}

impl Process {
    pub fn new(run: RunId, pid: u32, name: String) -> Process {
        Process {
            run,
            pid,
            name,
            cpu_ns: None,
            parent: None,
            command: Arc::default(),
            title: None,
            cgroup: None,
        }
    }
}

impl Profile {
    /// Gives all that happened to a thread at a time to the thread that `change` says.
    pub(crate) fn change_threads(&mut self, change: impl Fn(ThreadId, u64) -> ThreadId) {
        self.retain_all_samples(|sample| {
            sample.thread = change(sample.thread, sample.time);
            true
        });
        self.switches.iter_mut().for_each(|switch| switch.thread = change(switch.thread, switch.time));
        self.wakings.iter_mut().for_each(|waking| waking.woken = change(waking.woken, waking.time));
        self.spans.iter_mut().for_each(|span| span.thread = change(span.thread, span.start));
    }

    /// By `ProcessId`, from the start of its first thread to the end of its last.
    pub fn lives_of_processes(&self) -> Vec<Range<u64>> {
        let mut lives: Vec<Option<Range<u64>>> = vec![None; self.processes.len()];
        for thread in &self.threads {
            let life = lives[thread.process.0 as usize].get_or_insert(thread.start..thread.end);
            *life = life.start.min(thread.start)..life.end.max(thread.end);
        }
        lives.into_iter().map(Option::unwrap_or_default).collect()
    }
}
