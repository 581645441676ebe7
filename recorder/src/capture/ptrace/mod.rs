//! The sampler for where perf events are denied: it stops each running thread briefly, as a debugger would.
//!
//! Blocked threads are never stopped, since that makes some system calls fail. This file follows the
//! threads, and `ticks` samples them.

mod ledger;
mod maps;
mod ticks;
mod tracee;
mod waking;
mod weights;

use std::collections::BTreeMap;
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use rustc_hash::FxHashMap;
use unspool_core::events::{Finding, FindingKind, Metric, Run, TaskChange, Unit};

use ledger::Halt;
use maps::Maps;
use tracee::Tracee;
use waking::Waking;
use weights::Bursts;

use super::batch::{Batch, RecordKind};
use super::catcher::Catcher;
use super::clock::{self, MILLISECOND, SECOND};
use super::interpreters::{CallReader, Interpreters};
use super::procfs::{self, Stat};
use super::program::{Change, Program};
use super::sampler::{Sampler, Tally};
use super::target::Target;
use super::tracing::{self, STOPS_IN_A_ROW};
use super::{MOST_STACK_BYTES, Options, signals};

const DEFAULT_FREQUENCY: u32 = 399;
/// How long stopping waits for threads that were interrupted, so as not to leave them with an EINTR.
const SETTLING_TIME: u64 = 500 * MILLISECOND;

pub struct Ptrace<'a> {
    /// Present if it is traced. Waiting for traced threads then reaps it.
    program: Option<&'a Program>,
    catcher: Option<&'a Catcher<'a>>,
    frequency: u32,
    period: u64,
    off_cpu: bool,
    threads: FxHashMap<u32, Tracee>,
    maps: FxHashMap<u32, Maps>,
    /// When to look at the threads next; never, until sampling starts.
    next_tick: u64,
    last_tick: u64,
    /// Between the last tick and the one before.
    last_interval: u64,
    waking: Waking,
    /// The launched program is still a copy of the recorder.
    before_exec: bool,
    /// More threads may be waiting for attention.
    is_behind: bool,
    /// The CPU time of threads that have ended.
    ended_cpu: u64,
    bursts: Bursts,
    /// The CPU time that was used while ticks came late.
    unwatched: u64,
    /// The processes whose memory we may not read, with their names.
    unreadable: BTreeMap<u32, String>,
    stack: Vec<u8>,
    call_reader: CallReader,
}

impl<'a> Ptrace<'a> {
    /// The option that this sampler cannot serve, if any.
    pub fn lacks(options: &Options) -> Option<&'static str> {
        let given = [
            ("-a", options.whole_machine),
            ("-e", options.counts_events()),
            ("--trace", !options.trace.is_empty()),
        ];
        given.into_iter().find_map(|(option, is_given)| is_given.then_some(option))
    }

    pub fn open(
        options: &Options,
        target: &mut Target,
        program: Option<&'a Program>,
        interpreters: &Arc<Interpreters>,
        catcher: Option<&'a Catcher>,
    ) -> Result<Self> {
        if let Some(option) = Ptrace::lacks(options) {
            bail!("{option} needs perf events, so leave out `--sampler ptrace`");
        }
        let frequency = options.frequency.unwrap_or(DEFAULT_FREQUENCY);
        let period = SECOND / u64::from(frequency);
        let mut ptrace = Ptrace {
            program: program.filter(|_| matches!(target, Target::Launched(_))),
            catcher,
            frequency,
            period,
            off_cpu: options.off_cpu,
            threads: FxHashMap::default(),
            maps: FxHashMap::default(),
            next_tick: u64::MAX,
            last_tick: u64::MAX,
            last_interval: period,
            waking: Waking::new(),
            before_exec: matches!(target, Target::Launched(_)),
            is_behind: false,
            ended_cpu: 0,
            bursts: Bursts::new(period),
            unwatched: 0,
            unreadable: BTreeMap::new(),
            stack: vec![0; options.stack_size.unwrap_or(MOST_STACK_BYTES) as usize],
            call_reader: CallReader::new(interpreters),
        };
        tracing::seize_all(target, |pid, tid| _ = ptrace.threads.insert(tid, Tracee::new(pid, tid)))?;
        Ok(ptrace)
    }

    /// Attends to the next thread that has stopped or ended, if there is one.
    fn attend(&mut self, batch: &mut Batch) -> Option<()> {
        let (tid, has_ended) = Change::peek()?;
        if has_ended {
            // Its CPU time can be read only until it has been waited for.
            self.remove(tid, batch);
        }
        if let Some(change) = Change::poll(tid as i32) {
            self.handle(&change, batch);
        }
        Some(())
    }

    fn handle(&mut self, change: &Change, batch: &mut Batch) {
        let (tid, event) = (change.tid, change.event());
        if change.exit_status().is_some() {
            self.program.iter().for_each(|program| program.note(change));
            return self.remove(tid, batch);
        }
        if !self.threads.contains_key(&tid) && event != libc::PTRACE_EVENT_EXEC {
            self.add(tid, batch);
        }
        // Any stop satisfies an interrupt, and shows where the thread was about to be.
        let look = self.threads.get_mut(&tid).and_then(|thread| thread.look.take());
        // A stop for a sample is noted with that.
        if let Some(thread) =
            self.threads.get_mut(&tid).filter(|_| look.is_none() || event == libc::PTRACE_EVENT_EXEC)
        {
            thread.halt_now(Halt::Stopped, batch);
        }
        if event == libc::PTRACE_EVENT_EXEC {
            self.exec(tid, batch);
        }
        if let Some(look) = look {
            self.sample(tid, look, batch);
        }
        // A new thread or process has a stop of its own, but that can come after its parent's end.
        if [libc::PTRACE_EVENT_FORK, libc::PTRACE_EVENT_VFORK, libc::PTRACE_EVENT_CLONE].contains(&event) {
            let is_alive = |&child: &u32| Stat::of_thread(child).is_some_and(|stat| !stat.has_ended());
            let child = tracing::other_id(tid).filter(|child| !self.threads.contains_key(child));
            if let Some(child) = child.filter(is_alive) {
                self.add(child, batch);
            }
        }
        self.catcher.and_then(|catcher| catcher.notice(change));
        if let Some(thread) = self.threads.get_mut(&tid) {
            thread.is_dumping = tracing::fatal_signal(change).is_some_and(|crash| crash.signal.dumps_core());
        }
        if !tracing::let_go_on(change) {
            self.remove(tid, batch);
        }
    }

    fn add(&mut self, tid: u32, batch: &mut Batch) {
        let (Some(pid), Some(stat)) = (procfs::process_of(tid), Stat::of_thread(tid)) else { return };
        let parent = if pid == tid { stat.parent() } else { pid };
        let change = match self.threads.iter().find(|(_, thread)| thread.pid == parent) {
            Some((&other, _)) => {
                let parent_tid = if self.threads.contains_key(&parent) { parent } else { other };
                TaskChange::Start { parent_pid: parent, parent_tid }
            }
            // It is an orphan already, and its foster parent is none of our business.
            None => TaskChange::Name(stat.name()),
        };
        let (time, mut thread) = (clock::now(), Tracee::new(pid, tid));
        batch.push(time, pid, tid, RecordKind::Task(change));
        if self.follows_waits() {
            thread.open_ledger(time);
        }
        self.threads.insert(tid, thread);
    }

    fn follows_waits(&self) -> bool {
        self.off_cpu && self.last_tick != u64::MAX
    }

    fn remove(&mut self, tid: u32, batch: &mut Batch) {
        let Some(mut thread) = self.threads.remove(&tid) else { return };
        thread.halt_now(Halt::Stopped, batch);
        self.close_account(&mut thread, batch);
        let (time, nanoseconds) = (clock::now(), thread.cpu_used());
        self.ended_cpu += nanoseconds;
        batch.push(time, thread.pid, tid, RecordKind::Task(TaskChange::CpuTime { nanoseconds }));
        batch.push(time, thread.pid, tid, RecordKind::Task(TaskChange::Exit));
        if !self.threads.values().any(|other| other.pid == thread.pid) {
            self.maps.remove(&thread.pid);
        }
    }

    fn exec(&mut self, pid: u32, batch: &mut Batch) {
        let former = tracing::other_id(pid).unwrap_or(pid);
        if former != pid {
            // The two have swapped ids, so neither's counts can be read where they were.
            [former, pid].iter().for_each(|tid| _ = self.threads.get_mut(tid).map(Tracee::stop_counting));
            self.remove(former, batch);
            self.remove(pid, batch);
        }
        let (time, follows_waits) = (clock::now(), self.follows_waits());
        let thread = self.threads.entry(pid).or_insert_with(|| {
            // Its time so far was counted under its former id.
            let mut thread = Tracee::new(pid, pid);
            thread.count_from_now();
            thread
        });
        thread.name = Stat::of_thread(pid).map(|stat| stat.name()).unwrap_or_default();
        batch.push(time, pid, pid, RecordKind::Task(TaskChange::Exec { name: thread.name.clone() }));
        if follows_waits {
            thread.open_ledger(time);
        }
        self.maps.remove(&pid);
        self.before_exec = false;
    }
}

impl Sampler for Ptrace<'_> {
    fn describe(&self, run: &mut Run) {
        run.sampler = "ptrace".into();
        run.metrics = vec![Metric { event: "cpu-clock".into(), unit: Unit::Nanoseconds }];
        run.frequency = self.frequency;
        run.stack_size = self.stack.len() as u32;
    }

    fn start(&mut self) -> Result<()> {
        self.threads.values_mut().for_each(Tracee::count_from_now);
        (self.ended_cpu, self.bursts) = (0, Bursts::new(self.period));
        self.last_tick = clock::now();
        self.next_tick = self.last_tick;
        if self.off_cpu && !self.before_exec {
            self.threads.values_mut().for_each(|thread| thread.open_ledger(clock::now()));
        }
        Ok(())
    }

    fn wait(&mut self, signals: BorrowedFd, most: u64) -> bool {
        let sleep = if self.is_behind { 0 } else { self.next_tick.saturating_sub(clock::now()) };
        let is_readable = signals::readable_within(signals, sleep.min(most));
        self.waking.note();
        is_readable
    }

    fn collect(&mut self, batch: &mut Batch) {
        // The tick comes first, so that it finds the threads as they were when we woke.
        let now = clock::now();
        if now >= self.next_tick {
            let due = self.next_tick;
            let interval = clock::jittered(self.period * 3 / 4..self.period * 5 / 4);
            self.next_tick = (self.next_tick + interval).max(now + interval / 2);
            if !self.before_exec {
                self.tick(due, batch);
            }
        }
        self.is_behind = (0..STOPS_IN_A_ROW).all(|_| self.attend(batch).is_some());
        batch.until = clock::now();
    }

    fn stop(&mut self, batch: &mut Batch) {
        let deadline = clock::now() + SETTLING_TIME;
        self.next_tick = u64::MAX;
        self.collect(batch);
        // What runs on from here is no longer part of the recording.
        let mut threads = std::mem::take(&mut self.threads);
        for thread in threads.values_mut().filter(|thread| thread.look.is_none()) {
            thread.halt_now(if thread.is_blocked { Halt::Blocked } else { Halt::Unknown }, batch);
            self.close_account(thread, batch);
        }
        self.threads = threads;
        while self.threads.values().any(|thread| thread.look.is_some()) && clock::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
            self.collect(batch);
        }
    }

    fn tally(&mut self) -> Tally {
        let living: u64 = self.threads.values().map(Tracee::cpu_used).sum();
        let findings = [
            Finding::of_time(FindingKind::Unwatched, self.unwatched),
            Finding::of_time(FindingKind::UncaughtBursts, self.bursts.uncaught()),
            Finding::of_processes(FindingKind::Unreadable, self.unreadable.values().cloned()),
        ];
        Tally {
            cpu_ns: Some(self.ended_cpu + living),
            throttled: 0,
            findings: findings.into_iter().flatten().collect(),
        }
    }

    fn has_threads(&self) -> bool {
        !self.threads.is_empty()
    }

    fn reaps(&self) -> bool {
        self.program.is_some()
    }
}
