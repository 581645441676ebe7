//! The sampler for where perf events are denied: it stops each running thread briefly, as a debugger would.
//!
//! Blocked threads are never stopped, since that makes some system calls fail. A sample weighs the CPU
//! time that its thread has used since the one before.

mod calls;
mod tracee;

use std::collections::hash_map::Entry;
use std::os::fd::BorrowedFd;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use nix::errno::Errno;
use rustc_hash::FxHashMap;
use unspool_core::events::{Metric, Run, Schedule, StackEnd, TaskChange, Unit};

use tracee::{Maps, Thread};

use super::batch::{Batch, User, What};
use super::clock::{self, MILLISECOND, SECOND};
use super::procfs::{self, Stat};
use super::program::{Change, Program};
use super::sampler::{Sampler, Tally};
use super::target::Target;
use super::{ARCH, MOST_STACK_BYTES, Options, permissions, signals};

const DEFAULT_FREQUENCY: u32 = 199;
/// A program that forks without pause must not keep us from the timer and from signals.
const STOPS_IN_A_ROW: usize = 256;
/// How long stopping waits for threads that were interrupted, so as not to leave them with an EINTR.
const SETTLING_TIME: u64 = 500 * MILLISECOND;

pub struct Ptrace<'a> {
    /// Waiting for traced threads also reaps the program.
    program: Option<&'a Program>,
    frequency: u32,
    off_cpu: bool,
    threads: FxHashMap<u32, Thread>,
    maps: FxHashMap<u32, Maps>,
    /// When to look at the threads next; never, until sampling starts.
    next_tick: u64,
    /// The launched program is still a copy of the recorder.
    before_exec: bool,
    /// More threads may be waiting for attention.
    is_behind: bool,
    /// The CPU time of threads that have ended.
    ended_cpu: u64,
    stack: Vec<u8>,
}

impl<'a> Ptrace<'a> {
    /// The option that this sampler cannot serve, if any.
    pub fn lacks(options: &Options) -> Option<&'static str> {
        options.whole_machine.then_some("-a").or(options.counts_events().then_some("-e"))
    }

    pub fn open(options: &Options, target: &Target, program: Option<&'a Program>) -> Result<Self> {
        if let Some(option) = Ptrace::lacks(options) {
            bail!("{option} needs perf events, so leave out `--sampler ptrace`");
        }
        let mut ptrace = Ptrace {
            program,
            frequency: options.frequency.unwrap_or(DEFAULT_FREQUENCY),
            off_cpu: options.off_cpu,
            threads: FxHashMap::default(),
            maps: FxHashMap::default(),
            next_tick: u64::MAX,
            before_exec: matches!(target, Target::Launched(_)),
            is_behind: false,
            ended_cpu: 0,
            stack: vec![0; options.stack_size.unwrap_or(MOST_STACK_BYTES) as usize],
        };
        let pids = match target {
            Target::Launched(pid) => std::slice::from_ref(pid),
            Target::Attached(pids) => pids,
            Target::Machine(_) => &[],
        };
        for &pid in pids {
            ptrace.attach(pid).map_err(|errno| anyhow!(permissions::attach_denial(pid, "ptrace", errno)))?;
        }
        Ok(ptrace)
    }

    /// Scans until no thread is left untraced. One that refuses has ended, or was born traced.
    fn attach(&mut self, pid: u32) -> nix::Result<()> {
        let (others, mut refusal) = (self.threads.len(), Errno::ESRCH);
        loop {
            let known = self.threads.len();
            for tid in procfs::threads(pid) {
                if let Entry::Vacant(place) = self.threads.entry(tid) {
                    match calls::seize(tid) {
                        Ok(()) => _ = place.insert(Thread::new(pid, tid)),
                        Err(errno) => refusal = errno,
                    }
                }
            }
            if self.threads.len() == known {
                return if known > others { Ok(()) } else { Err(refusal) };
            }
        }
    }

    /// Attends to a thread that has stopped or ended.
    fn handle(&mut self, change: &Change, batch: &mut Batch) {
        let (tid, signal, event) = (change.tid, libc::WSTOPSIG(change.status), change.status >> 16);
        if let Some(ending) = change.ending() {
            self.program.iter().for_each(|program| program.note(tid, ending));
            return self.remove(tid, batch);
        }
        if !self.threads.contains_key(&tid) && event != libc::PTRACE_EVENT_EXEC {
            self.add(tid, batch);
        }
        // Any stop satisfies an interrupt.
        let was_interrupted =
            self.threads.get_mut(&tid).is_some_and(|it| std::mem::take(&mut it.is_interrupted));
        match event {
            libc::PTRACE_EVENT_STOP if signal != libc::SIGTRAP => calls::listen(tid),
            libc::PTRACE_EVENT_STOP if was_interrupted => self.sample(tid, batch),
            libc::PTRACE_EVENT_EXEC => {
                self.exec(tid, batch);
                calls::resume(tid, 0);
            }
            // A signal on its way to the program, or a stop that SIGCONT or a late interrupt caused.
            0 | libc::PTRACE_EVENT_STOP => {
                calls::hide_interruption(tid);
                calls::resume(tid, if event == 0 { signal } else { 0 });
            }
            // A new thread or process announces itself with a stop of its own.
            _ => calls::resume(tid, 0),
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
        batch.push(clock::now(), pid, tid, What::Task(change));
        self.threads.insert(tid, Thread::new(pid, tid));
    }

    fn remove(&mut self, tid: u32, batch: &mut Batch) {
        let Some(thread) = self.threads.remove(&tid) else { return };
        let (time, nanoseconds) = (clock::now(), thread.cpu - thread.cpu_at_start);
        self.ended_cpu += nanoseconds;
        batch.push(time, thread.pid, tid, What::Task(TaskChange::CpuTime { nanoseconds }));
        batch.push(time, thread.pid, tid, What::Task(TaskChange::Exit));
        if !self.threads.values().any(|other| other.pid == thread.pid) {
            self.maps.remove(&thread.pid);
        }
    }

    fn exec(&mut self, pid: u32, batch: &mut Batch) {
        let former = calls::former_id(pid);
        if former != pid {
            self.remove(former, batch);
            self.remove(pid, batch);
        }
        let thread = self.threads.entry(pid).or_insert_with(|| Thread::new(pid, pid));
        thread.name = Stat::of_thread(pid).map(|stat| stat.name()).unwrap_or_default();
        batch.push(clock::now(), pid, pid, What::Task(TaskChange::Exec { name: thread.name.clone() }));
        self.maps.remove(&pid);
        self.before_exec = false;
    }

    /// Copies the stack of a stopped thread, and lets it go on before doing anything else.
    fn sample(&mut self, tid: u32, batch: &mut Batch) {
        let (time, registers) = (clock::now(), calls::registers(tid));
        let value =
            |number| registers.as_ref().ok().and_then(|all| all.as_ref()?.get(number)).unwrap_or_default().0;
        let (start, pc) = (value(ARCH.sp()), value(ARCH.pc()));
        let length = procfs::read_memory(tid, start, &mut self.stack);
        calls::hide_interruption(tid);
        calls::resume(tid, 0);

        let (Ok(registers), Some(thread)) = (registers, self.threads.get_mut(&tid)) else { return };
        thread.has_run(tid);
        let weight = thread.cpu - std::mem::replace(&mut thread.cpu_at_sample, thread.cpu);
        if !batch.has_room() {
            batch.lost += 1;
            return;
        }
        let user = match registers {
            Some(registers) => {
                self.maps.entry(thread.pid).or_default().refresh(time, thread.pid, tid, pc, batch);
                User::Copy { registers, start, bytes: [&self.stack[..length], &[]] }
            }
            None => User::Absent(StackEnd::Unsupported),
        };
        let stack = batch.stacks.add(std::iter::empty(), user);
        batch.push(time, thread.pid, tid, What::Sample { weight, stack });
    }

    /// Interrupts the threads that are running, and notes those that have blocked or woken.
    fn tick(&mut self, batch: &mut Batch) {
        let mut ended = Vec::new();
        for (&tid, thread) in &mut self.threads {
            let has_run = thread.has_run(tid);
            if thread.is_interrupted || (!has_run && thread.is_blocked) {
                continue;
            }
            let Some(stat) = Stat::of_thread(tid) else { continue };
            // A main thread's end is reported only with that of its last sibling.
            if stat.has_ended() {
                ended.push(tid);
                continue;
            }
            // One that has woken but not yet run would be caught where it slept.
            if stat.is_runnable() && has_run {
                thread.is_interrupted = calls::interrupt(tid);
            }
            let (time, pid) = (clock::now(), thread.pid);
            if stat.name() != thread.name {
                thread.name = stat.name();
                batch.push(time, pid, tid, What::Task(TaskChange::Name(stat.name())));
            }
            let was_blocked = std::mem::replace(&mut thread.is_blocked, !stat.is_runnable());
            if self.off_cpu && was_blocked {
                batch.push(time, pid, tid, What::Task(TaskChange::Switch(Schedule::Running)));
            }
            if self.off_cpu && thread.is_blocked {
                // Its stack is about to be polled, and may be the first to point into new code.
                if let Some((_, pc)) = procfs::blocked_at(tid) {
                    self.maps.entry(pid).or_default().refresh(time, pid, tid, pc, batch);
                }
                batch.push(time, pid, tid, What::Task(TaskChange::Switch(Schedule::Blocked)));
            }
        }
        ended.into_iter().for_each(|tid| self.remove(tid, batch));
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
        self.threads.iter_mut().for_each(|(&tid, thread)| thread.count_from_now(tid));
        (self.next_tick, self.ended_cpu) = (clock::now(), 0);
        Ok(())
    }

    fn wait(&mut self, signals: BorrowedFd, most: u64) -> bool {
        let sleep = if self.is_behind { 0 } else { self.next_tick.saturating_sub(clock::now()) };
        signals::readable_within(signals, sleep.min(most))
    }

    fn collect(&mut self, batch: &mut Batch) {
        let changes = std::iter::from_fn(|| Change::poll(-1)).take(STOPS_IN_A_ROW);
        self.is_behind = changes.map(|change| self.handle(&change, batch)).count() == STOPS_IN_A_ROW;
        if clock::now() >= self.next_tick {
            let period = SECOND / u64::from(self.frequency);
            self.next_tick = clock::now() + clock::jittered(period * 3 / 4..period * 5 / 4);
            if !self.before_exec {
                self.tick(batch);
            }
        }
        batch.until = clock::now();
    }

    fn stop(&mut self, batch: &mut Batch) -> Tally {
        let deadline = clock::now() + SETTLING_TIME;
        self.next_tick = u64::MAX;
        self.collect(batch);
        while self.threads.values().any(|thread| thread.is_interrupted) && clock::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
            self.collect(batch);
        }
        let living: u64 = self.threads.values().map(|thread| thread.cpu - thread.cpu_at_start).sum();
        Tally { cpu_ns: Some(self.ended_cpu + living), throttled: 0 }
    }

    fn reaps(&self) -> bool {
        true
    }
}
