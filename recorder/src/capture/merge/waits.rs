//! Follows each thread's switches through its whole life, and turns its waits into samples.
//!
//! Switches say how long a wait lasted. Its stack comes from the kernel, where we may sample context
//! switches, and otherwise from polling. Polling misses most short waits, so the time of those it missed
//! goes to the short waits that it caught, and the total stays exact. A preemption has a sample only if the
//! kernel gave its stack; readers make up the others from the switches.

use rustc_hash::FxHashMap;
use unspool_core::events::{Needs, Registers, Schedule, StackEnd, TaskChange, UserStack, Word};

use super::host::Host;
use super::stream::{Stream, Weighed};
use super::wakings::Wakings;
use crate::capture::clock::{MILLISECOND, SECOND};
use crate::capture::interpreters::{CallReader, Calls};
use crate::capture::perf::POLLING_PAUSE;
use crate::capture::stacks::{StackIndex, Stacks, User};
use crate::capture::{ARCH, MOST_STACK_BYTES};

pub const NO_STACK: UserStack = UserStack::Frames { frames: &[], end: StackEnd::NoUserStack };

/// The waiting time that one catch stands for.
const POLL_INTERVAL: u64 = POLLING_PAUSE.start.midpoint(POLLING_PAUSE.end);
/// A wait up to this long can fall between two polls, one of which is late.
const MISSABLE: u64 = 2 * POLLING_PAUSE.end;
/// A wait this long is not missed by chance, and missed time beyond this is not chance either.
const LONG: u64 = 50 * MILLISECOND;
/// A wait this many times as long as the missed ones is of another kind, and does not stand for them.
const UNLIKE: u64 = 16;
/// On a busy machine, a stack can arrive this long after its wait began.
const LATEST_POLL: u64 = 5 * SECOND;
/// The second record of one waking follows within this time.
const LATEST_REPEAT: u64 = 100_000;

#[derive(Default)]
pub struct Waits {
    threads: FxHashMap<u32, ThreadWaits>,
    /// Threads that have blocked without a stack since the last poll.
    unpolled: Vec<u32>,
    /// Threads that have woken since their time in the run queue was read. None if the sampler's switches
    /// tell that already.
    woken: Option<Vec<u32>>,
    /// Present in a container, where wakings name threads by the ids that they have outside it.
    by_outer_id: Option<FxHashMap<u32, u32>>,
    /// When the last slice ended, and each thread's state was said again.
    restated_at: u64,
}

/// How long a thread had waited for a CPU by `time`, in all its life.
pub struct Queued {
    pub time: u64,
    pub tid: u32,
    pub total: Option<u64>,
}

/// How a thread comes to be followed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arrival {
    Born,
    Exec,
    /// By what /proc said a moment later, which its first switch may correct.
    Found {
        is_runnable: bool,
    },
}

/// The stack of a thread that was blocked at `time`.
pub struct Polled {
    pub time: u64,
    pub pid: u32,
    pub tid: u32,
    pub stacks: Stacks,
    pub stack: StackIndex,
}

struct ThreadWaits {
    pid: u32,
    outer_id: u32,
    state: Schedule,
    since: u64,
    /// When it stopped running, until it runs again.
    left_cpu: Option<u64>,
    /// The time up to which the stream's counts have it.
    counted: u64,
    is_guess: bool,
    wakings: Wakings,
    /// When and by whom it was last woken, unless that is known to be an earlier wait's.
    woken: Option<(u64, u32)>,
    /// The start of the part of its wait that has no sample yet. A wait lasts until the thread runs again.
    blocked_since: Option<u64>,
    stacks: Stacks,
    stack: Option<StackIndex>,
    /// What unwinding that stack reads.
    needs: Needs,
    /// Waiting time for which no stack was caught.
    missed: u64,
    /// The mean length of those waits, each weighed by its length.
    missed_length: u64,
}

impl Waits {
    pub fn new(knows_wakings: bool, is_in_container: bool) -> Waits {
        Waits {
            woken: (!knows_wakings).then(Vec::new),
            by_outer_id: is_in_container.then(FxHashMap::default),
            ..Waits::default()
        }
    }

    pub fn follow(&mut self, pid: u32, tid: u32, arrival: Arrival, stream: &mut Stream) {
        let (state, wakings) = match arrival {
            Arrival::Born => (Schedule::Preempted, Wakings::of_new_thread()),
            Arrival::Exec | Arrival::Found { is_runnable: true } => (Schedule::Running, Wakings::default()),
            Arrival::Found { is_runnable: false } => (Schedule::Blocked, Wakings::default()),
        };
        let (since, is_blocked) = (stream.now(), state == Schedule::Blocked);
        let thread = ThreadWaits {
            pid,
            outer_id: 0,
            state,
            since,
            left_cpu: None,
            counted: since,
            is_guess: matches!(arrival, Arrival::Found { .. }),
            wakings,
            woken: None,
            blocked_since: is_blocked.then_some(since),
            stacks: Stacks::default(),
            stack: None,
            needs: Needs::default(),
            missed: 0,
            missed_length: 0,
        };
        self.threads.insert(tid, thread);
        self.unpolled.extend(is_blocked.then_some(tid));
        self.woken.iter_mut().filter(|_| arrival != Arrival::Born).for_each(|woken| woken.push(tid));
        stream.task(pid, tid, TaskChange::Switch(state));
    }

    /// Keeps the stack of the wait that is about to begin or under way.
    pub fn place(&mut self, tid: u32, kernel: &[Word], user: UserStack, needs: Needs, calls: Option<Calls>) {
        let user = match user {
            UserStack::Copy { registers, copy } => {
                User::Copy { registers: registers.clone(), start: copy.start, bytes: [copy.bytes, &[]] }
            }
            UserStack::Frames { end, .. } => User::Absent(end),
        };
        let Some(thread) = self.threads.get_mut(&tid) else { return };
        thread.needs = needs;
        thread.stacks.clear();
        let stack = thread.stacks.add(kernel.iter().copied(), user);
        thread.stacks.set_calls(stack, calls);
        thread.stack = Some(stack);
    }

    pub fn note_outer_id(&mut self, tid: u32, outer_id: u32) {
        if let (Some(thread), Some(tids)) = (self.threads.get_mut(&tid), &mut self.by_outer_id) {
            thread.outer_id = outer_id;
            tids.insert(outer_id, tid);
        }
    }

    /// The thread, if it is followed and this is news. The kernel tells both the waker and the woken of a waking.
    pub fn wake(&mut self, time: u64, outer_id: u32, waker: u32) -> Option<u32> {
        let tid = self.by_outer_id.as_ref().map_or(Some(outer_id), |tids| tids.get(&outer_id).copied())?;
        let before = self.threads.get_mut(&tid)?.woken.replace((time, waker));
        let is_repeat =
            before.is_some_and(|(earlier, by)| by == waker && time.saturating_sub(earlier) < LATEST_REPEAT);
        (!is_repeat).then_some(tid)
    }

    pub fn is_waiting_with_stack(&self, tid: u32) -> bool {
        self.is_waiting(tid) && self.threads[&tid].stack.is_some()
    }

    pub fn knows(&self, tid: u32) -> bool {
        self.threads.contains_key(&tid)
    }

    pub fn is_waiting(&self, tid: u32) -> bool {
        self.threads.get(&tid).is_some_and(|thread| thread.state != Schedule::Running)
    }

    pub fn lacks_stack(&self, tid: u32) -> bool {
        self.threads.get(&tid).is_some_and(|thread| thread.blocked_since.is_some() && thread.stack.is_none())
    }

    /// `time` may lie before the stream's.
    pub fn switch(&mut self, time: u64, tid: u32, to: Schedule, stream: &mut Stream) {
        let Some(thread) = self.threads.get_mut(&tid) else { return };
        thread.correct_guess(tid, to, stream);
        if thread.state == to {
            return;
        }
        let time = time.max(thread.since);
        if let Some(woken) = &mut self.woken {
            match thread.state {
                Schedule::Running => {}
                Schedule::Preempted => thread.wakings.add_preemption(time - thread.since),
                Schedule::Blocked => {
                    thread.wakings.add_wait(thread.since..time);
                    woken.push(tid);
                }
            }
        }
        thread.leave_state(time, tid, stream);
        match to {
            Schedule::Running => {
                thread.settle(time, tid, stream);
                (thread.blocked_since, thread.stack) = (None, None);
            }
            Schedule::Blocked => {
                thread.woken = None;
                thread.blocked_since.get_or_insert(time);
                self.unpolled.extend(thread.stack.is_none().then_some(tid));
            }
            Schedule::Preempted => {}
        }
        thread.left_cpu = if thread.state == Schedule::Running {
            Some(time)
        } else {
            thread.left_cpu.filter(|_| to != Schedule::Running)
        };
        thread.state = to;
        stream.task_at(time, thread.pid, tid, TaskChange::Switch(to));
    }

    pub fn end_thread(&mut self, time: u64, tid: u32, stream: &mut Stream) {
        let Some(mut thread) = self.threads.remove(&tid) else { return };
        self.by_outer_id.iter_mut().for_each(|tids| _ = tids.remove(&thread.outer_id));
        let time = time.max(thread.since);
        thread.leave_state(time, tid, stream);
        thread.settle(time, tid, stream);
        thread.write_off(time, tid, stream);
        // Saying the state again tells how long it lasted, where no exit follows.
        stream.task_at(time, thread.pid, tid, TaskChange::Switch(thread.state));
    }

    /// Ends the threads of one process, or all.
    pub fn end_threads(&mut self, pid: Option<u32>, stream: &mut Stream) {
        let ending = self.threads.iter().filter(|(_, thread)| pid.is_none_or(|pid| pid == thread.pid));
        for tid in ending.map(|(&tid, _)| tid).collect::<Vec<_>>() {
            self.end_thread(stream.now(), tid, stream);
        }
    }

    /// Gives a slice all the blocked time up to its end. A preemption's sample comes whole, in the slice where that ends.
    pub fn end_slice(&mut self, stream: &mut Stream) {
        let time = stream.now();
        self.restated_at = time;
        for (&tid, thread) in &mut self.threads {
            thread.is_guess = false;
            thread.count(time, stream);
            thread.settle(time, tid, stream);
            thread.write_off(time, tid, stream);
        }
        self.say_states(stream);
    }

    pub fn say_states(&self, stream: &mut Stream) {
        for (&tid, thread) in &self.threads {
            stream.task(thread.pid, tid, TaskChange::Switch(thread.state));
        }
    }

    /// How long a thread will have been off the CPU if it runs at `time`. None if the start of that was not seen.
    pub fn waited(&self, tid: u32, time: u64) -> Option<u64> {
        Some(time.saturating_sub(self.threads.get(&tid)?.left_cpu?))
    }

    /// Gives long waits a sample for their time so far, so that a recording that is cut short has them.
    pub fn checkpoint(&mut self, stream: &mut Stream) {
        // The end of a wait can come to light a little later.
        let time = stream.now().saturating_sub(LONG);
        for (&tid, thread) in &mut self.threads {
            let patience = if thread.stack.is_some() { LONG } else { LATEST_POLL };
            if thread.blocked_since.is_some_and(|since| since + patience < time) {
                thread.settle(time, tid, stream);
            }
        }
    }

    /// Reads how long the threads that have woken have waited for a CPU.
    pub fn read_queues(&mut self, host: &dyn Host) -> Vec<Queued> {
        let mut tids = self.woken.as_mut().map(std::mem::take).unwrap_or_default();
        tids.sort_unstable();
        tids.dedup();
        let read = |tid| {
            let total = host.queued(tid);
            Queued { time: host.now(), tid, total }
        };
        tids.into_iter().map(read).collect()
    }

    /// Takes such a read, once the switches have caught up with it.
    pub fn explain_wakings(&mut self, Queued { tid, total, .. }: Queued, stream: &mut Stream) {
        let Some(thread) = self.threads.get_mut(&tid) else { return };
        for waking in thread.wakings.explain(total) {
            stream.counts.blocked = stream.counts.blocked.saturating_sub(waking.end - waking.start);
            stream.counts.preempted += waking.end - waking.start;
            // There the thread was still taken to be blocked.
            let restated = Some(self.restated_at).filter(|time| waking.contains(time));
            for time in [waking.start].into_iter().chain(restated) {
                stream.task_at(time, thread.pid, tid, TaskChange::Switch(Schedule::Preempted));
            }
        }
    }

    /// Takes the stacks of threads that are blocked and have none, without waking them.
    pub fn poll(&mut self, host: &dyn Host, call_reader: &mut CallReader) -> Vec<Polled> {
        let mut tids = std::mem::take(&mut self.unpolled);
        tids.sort_unstable();
        tids.dedup();
        tids.retain(|&tid| self.lacks_stack(tid));
        let mut buffer = Vec::new();
        let take = |tid: u32| {
            let (time, (sp, pc)) = (host.now(), host.blocked_at(tid)?);
            buffer.resize(MOST_STACK_BYTES as usize, 0);
            let length = host.read_memory(tid, sp, &mut buffer);
            let mut registers = Registers::default();
            registers.set(ARCH.sp(), Some(Word(sp)));
            registers.set(ARCH.pc(), Some(Word(pc)));
            let mut stacks = Stacks::default();
            let user = User::Copy { registers, start: sp, bytes: [&buffer[..length], &[]] };
            let (pid, stack) = (self.threads[&tid].pid, stacks.add(std::iter::empty(), user));
            stacks.set_calls(stack, call_reader.read(pid, tid, stacks.get(stack).1));
            (host.blocked_at(tid) == Some((sp, pc))).then_some(Polled { time, pid, tid, stacks, stack })
        };
        tids.into_iter().filter_map(take).collect()
    }
}

impl ThreadWaits {
    /// Only a thread that ran can leave a CPU, and only one that did not can get one.
    fn correct_guess(&mut self, tid: u32, first: Schedule, stream: &mut Stream) {
        let before = match (self.state, first) {
            (Schedule::Blocked, Schedule::Running) => Schedule::Blocked,
            (_, Schedule::Running) => Schedule::Preempted,
            _ => Schedule::Running,
        };
        if std::mem::take(&mut self.is_guess) && before != self.state {
            (self.state, self.blocked_since) = (before, None);
            stream.task_at(self.since, self.pid, tid, TaskChange::Switch(before));
        }
    }

    fn count(&mut self, time: u64, stream: &mut Stream) {
        let length = time.saturating_sub(self.counted);
        self.counted += length;
        match self.state {
            Schedule::Running => {}
            Schedule::Blocked => stream.counts.blocked += length,
            Schedule::Preempted => stream.counts.preempted += length,
        }
    }

    /// Counts the time in its state, which for a preemption with a stack makes a sample.
    fn leave_state(&mut self, time: u64, tid: u32, stream: &mut Stream) {
        self.count(time, stream);
        let since = std::mem::replace(&mut self.since, time);
        let is_preemption = self.state == Schedule::Preempted && self.blocked_since.is_none();
        if let Some(stack) = self.stack.take_if(|_| is_preemption).filter(|_| time > since) {
            let (kernel, user) = self.stacks.get(stack);
            let sample = Weighed { pid: self.pid, tid, weight: time - since, waiting_since: Some(since) };
            stream.sample(sample, kernel, user, &self.needs, self.stacks.calls(stack));
        }
    }

    /// Accounts for the wait up to `time`.
    fn settle(&mut self, time: u64, tid: u32, stream: &mut Stream) {
        let Some(since) = self.blocked_since else { return };
        let waited = time.saturating_sub(since);
        self.blocked_since = Some(since + waited);
        let sample = |weight| Weighed { pid: self.pid, tid, weight, waiting_since: Some(since) };
        match self.stack {
            _ if waited == 0 => {}
            Some(stack) => {
                let extra = match POLL_INTERVAL.saturating_sub(waited) {
                    _ if waited > UNLIKE * self.missed_length => 0,
                    _ if self.missed > LONG && waited < MISSABLE => self.missed,
                    share => share.min(self.missed),
                };
                let (kernel, user) = self.stacks.get(stack);
                stream.sample(sample(waited + extra), kernel, user, &self.needs, self.stacks.calls(stack));
                self.missed -= extra;
            }
            None if waited > LONG => stream.sample(sample(waited), &[], NO_STACK, &Needs::default(), None),
            None => {
                self.missed_length =
                    (self.missed_length * self.missed + waited * waited) / (self.missed + waited);
                self.missed += waited;
            }
        }
        if self.missed > SECOND {
            self.write_off(time, tid, stream);
        }
    }

    fn write_off(&mut self, time: u64, tid: u32, stream: &mut Stream) {
        let weight = std::mem::take(&mut self.missed);
        if weight > 0 {
            let waiting_since = Some(time.saturating_sub(weight));
            stream.sample(
                Weighed { pid: self.pid, tid, weight, waiting_since },
                &[],
                NO_STACK,
                &Needs::default(),
                None,
            );
        }
    }
}
