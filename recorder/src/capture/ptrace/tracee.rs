//! What the ptrace sampler knows of a thread, all of it from /proc.

use std::fs::File;
use std::os::fd::AsRawFd;

use unspool_core::events::{Schedule, TaskChange};

use super::ledger::{Halt, Ledger};
use super::weights::Account;
use crate::capture::batch::{Batch, RecordKind};
use crate::capture::procfs::{Stat, Status};
use crate::capture::schedstat::Scheduled;
use crate::capture::{clock, descriptors};

/// From the moment that our waking preempts a thread until we read the clock.
const WAKING_TIME: u64 = 50_000;

pub struct Tracee {
    pub pid: u32,
    pub name: String,
    pub is_blocked: bool,
    /// It was at work at its last stop, and has not been seen asleep since.
    pub is_mid_burst: bool,
    /// Whether it writes a core. An interrupt is a signal to the kernel, and would cut that short.
    pub is_dumping: bool,
    /// Present from when it is told to stop for a sample until it does.
    pub look: Option<Look>,
    /// How long its sample at the last tick kept it from running, if it had one.
    pub held: u64,
    pub account: Account,
    /// Present while waits are recorded.
    ledger: Option<Ledger>,
    tid: u32,
    source: Source,
    scheduled: Scheduled,
    /// Its CPU time when we began to count, and up to where that has been handed to the weights.
    cpu_at_start: u64,
    cpu_settled: u64,
    /// How often it has left the CPU of its own accord, and how often not.
    sleeps: u64,
    preemptions: u64,
}

/// Where a thread's counts come from.
enum Source {
    /// Kept open, since it is read at every tick.
    Schedstat(File),
    /// The same file, opened each time, where descriptors are short.
    SchedstatPath(String),
    /// A kernel without that file tells only the CPU time, in hundredths of a second.
    Stat,
    Closed,
}

/// A thread as a tick found it.
#[derive(Clone, Copy)]
pub struct Look {
    /// Since the tick before.
    pub has_slept: bool,
    pub was_held: u64,
    pub was_preempted: bool,
    /// When the recorder woke for this tick, if that was on time.
    woke_at: Option<u64>,
    scheduled: Scheduled,
}

impl Tracee {
    pub fn new(pid: u32, tid: u32) -> Tracee {
        Tracee {
            pid,
            name: String::new(),
            is_blocked: false,
            is_mid_burst: false,
            is_dumping: false,
            look: None,
            held: 0,
            account: Account::default(),
            ledger: None,
            tid,
            source: Source::of(pid, tid),
            scheduled: Scheduled::default(),
            cpu_at_start: 0,
            cpu_settled: 0,
            sleeps: 0,
            preemptions: 0,
        }
    }

    pub fn count_from_now(&mut self) {
        self.has_run();
        (self.cpu_at_start, self.cpu_settled) = (self.scheduled.cpu, self.scheduled.cpu);
    }

    pub fn stop_counting(&mut self) {
        self.source = Source::Closed;
    }

    pub fn cpu_used(&self) -> u64 {
        self.scheduled.cpu - self.cpu_at_start
    }

    /// Its switches are told from `time` on.
    pub fn open_ledger(&mut self, time: u64) {
        let sleeps = Status::of(self.tid).map_or(0, |status| status.switches().0);
        self.ledger = Some(Ledger::new(time, self.counts().unwrap_or_default(), sleeps));
    }

    pub fn note_running(&mut self) {
        self.ledger.iter_mut().for_each(|ledger| ledger.note_running(self.scheduled));
    }

    /// Tells its switches up to `time`. If they end with a preemption, returns when that began.
    pub fn halt(&mut self, time: u64, status: &Status, halt: Halt, batch: &mut Batch) -> Option<u64> {
        let counts = self.ledger.as_ref().and_then(|_| self.counts())?;
        let switches = self.ledger.as_mut()?.halt(time, counts, status.switches().0, halt);
        for &(time, to) in &switches {
            batch.push(time, self.pid, self.tid, RecordKind::Task(TaskChange::Switch(to)));
        }
        match switches[..] {
            [.., (_, Schedule::Running), (since, Schedule::Preempted)] => Some(since),
            _ => None,
        }
    }

    pub fn halt_now(&mut self, halt: Halt, batch: &mut Batch) {
        if let Some(status) = self.ledger.as_ref().and_then(|_| Status::of(self.tid)) {
            self.halt(clock::now(), &status, halt, batch);
        }
    }

    /// Reads its counts, and says whether it has been on a CPU since they were last read.
    pub fn has_run(&mut self) -> bool {
        let Some(found) = self.counts() else { return false };
        let before = std::mem::replace(&mut self.scheduled, found);
        (found.cpu, found.arrivals) != (before.cpu, before.arrivals)
    }

    fn counts(&self) -> Option<Scheduled> {
        let found = match &self.source {
            Source::Schedstat(file) => Scheduled::read(file),
            Source::SchedstatPath(path) => File::open(path).ok().and_then(|file| Scheduled::read(&file)),
            Source::Stat => {
                Stat::of_thread(self.tid).map(|stat| Scheduled { cpu: stat.own_cpu(), ..self.scheduled })
            }
            Source::Closed => None,
        };
        found.filter(|found| found.cpu >= self.scheduled.cpu)
    }

    /// The CPU time that it has used since the last call.
    pub fn take_cpu(&mut self) -> u64 {
        self.take_cpu_beyond(0)
    }

    /// The same, but leaves `kept` of it for the next call.
    pub fn take_cpu_beyond(&mut self, kept: u64) -> u64 {
        let taken = (self.scheduled.cpu - self.cpu_settled).saturating_sub(kept);
        self.cpu_settled += taken;
        taken
    }

    pub fn look_at(&mut self, status: &Status, woke_at: Option<u64>) -> Look {
        let (sleeps, preemptions) = status.switches();
        Look {
            has_slept: std::mem::replace(&mut self.sleeps, sleeps) < sleeps,
            was_held: std::mem::take(&mut self.held),
            was_preempted: std::mem::replace(&mut self.preemptions, preemptions) < preemptions,
            woke_at,
            scheduled: self.scheduled,
        }
    }

    /// Takes note that it has stopped for a sample, which the kernel counts as a sleep. Says whether it has
    /// also slept since the tick looked at it, so that the stop woke it.
    pub fn has_stopped(&mut self, status: &Status) -> bool {
        self.has_run();
        let sleeps = status.switches().0;
        std::mem::replace(&mut self.sleeps, sleeps) + 1 < sleeps
    }

    /// Whether it was on a CPU at the tick. If not, it has stopped where it last slept or was preempted,
    /// which is mostly at a system call. So has one that made way for us only after we had waited.
    pub fn was_on_cpu(&self, look: Look, stopped_at: u64) -> bool {
        let never_left = self.scheduled.arrivals == look.scheduled.arrivals;
        let queued = self.scheduled.queued.saturating_sub(look.scheduled.queued);
        let queued_since = stopped_at.saturating_sub(queued);
        let made_way_for_us = look.woke_at.is_some_and(|woke_at| queued_since + WAKING_TIME >= woke_at);
        never_left || look.was_preempted && made_way_for_us
    }
}

impl Source {
    fn of(pid: u32, tid: u32) -> Source {
        let path = format!("/proc/{pid}/task/{tid}/schedstat");
        // Descriptors are handed out from the lowest, so the number tells how many are in use.
        let is_affordable =
            |file: &File| file.as_raw_fd() as u64 + descriptors::AMPLE_FOR_FILES < descriptors::limit();
        match File::open(&path) {
            Ok(file) if is_affordable(&file) => Source::Schedstat(file),
            Ok(_) => Source::SchedstatPath(path),
            Err(_) => Source::Stat,
        }
    }
}
