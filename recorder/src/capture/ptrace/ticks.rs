//! Takes the samples: each tick tells the running threads to stop, and each stop copies a stack.
//!
//! Invariant: a thread's CPU time goes to exactly one place. If it has not slept since its last stop, that is
//! its next fair sample. If it has, `Bursts` weighs it. If the tick came late, it is reported as lost.

use unspool_core::events::{StackEnd, TaskChange};

use super::Ptrace;
use super::ledger::Halt;
use super::maps::Place;
use super::tracee::{Look, Tracee};
use crate::capture::batch::{Batch, RecordKind};
use crate::capture::clock::{self, MILLISECOND};
use crate::capture::procfs::{self, Status};
use crate::capture::stacks::User;
use crate::capture::{ARCH, tracing};

/// How long the scheduler may keep us waiting on a machine that is merely busy.
const USUAL_DELAY: u64 = 8 * MILLISECOND;

impl Ptrace<'_> {
    /// Interrupts the threads that are running, and notes those that have blocked or woken.
    pub(super) fn tick(&mut self, due: u64, batch: &mut Batch) {
        let (is_late, now) = (self.is_late(), clock::now());
        let (mut ended, mut unwatched) = (Vec::new(), 0);
        // All counts are read first. Each thread that stops gives its CPU to another, which was not on it.
        let free = self.threads.iter_mut().filter(|(_, thread)| thread.look.is_none());
        let counted: Vec<_> = free.map(|(&tid, thread)| (tid, thread.has_run(), thread)).collect();
        for (tid, has_run, thread) in counted {
            let pid = thread.pid;
            if !has_run && thread.is_blocked {
                continue;
            }
            if is_late {
                unwatched += thread.take_cpu_beyond(self.period);
            }
            let Some(status) = Status::of(tid) else { continue };
            // A main thread's end is reported only with that of its last sibling.
            if status.has_ended() {
                ended.push(tid);
                continue;
            }
            let look = thread.look_at(&status, self.waking.on_time(due));
            if status.is_runnable() && has_run && !thread.is_dumping && tracing::interrupt(tid) {
                thread.look = Some(look);
            } else if has_run || !status.is_runnable() {
                let cpu = thread.take_cpu();
                self.bursts.add(&mut thread.account, cpu);
                thread.is_mid_burst = false;
            }

            let time = clock::now();
            if status.name() != thread.name {
                thread.name = status.name();
                batch.push(time, pid, tid, RecordKind::Task(TaskChange::Name(status.name())));
            }
            thread.is_blocked = !status.is_runnable();
            if !thread.is_blocked {
                thread.note_running();
            } else if self.off_cpu {
                // Its stack is about to be polled, and may be the first to point into new code.
                if let Some((sp, pc)) = procfs::blocked_at(tid) {
                    let length = procfs::read_memory(tid, sp, &mut self.stack);
                    let (stack, code_size) = (&self.stack[..length], status.code_size());
                    let place = Place { time, pid, tid, pc, stack, code_size };
                    self.maps.entry(pid).or_default().refresh(&place, batch);
                }
                thread.halt(time, &status, Halt::Blocked, batch);
            }
        }
        self.lose(unwatched, batch);
        ended.into_iter().for_each(|tid| self.remove(tid, batch));
        self.last_interval = now - std::mem::replace(&mut self.last_tick, now);
    }

    /// Takes the sample of a thread that has stopped for one, and leaves it stopped.
    pub(super) fn sample(&mut self, tid: u32, look: Look, batch: &mut Batch) {
        let time = clock::now();
        let Some(thread) = self.threads.get_mut(&tid) else { return };
        // Asking for the registers waits until the thread is off the CPU, and its counts are final.
        let (Ok(registers), Some(status)) = (tracing::registers(tid), Status::of(tid)) else { return };
        let preempted_since = thread.halt(time, &status, Halt::Stopped, batch);
        let (was_asleep, cpu, pid) = (thread.has_stopped(&status), thread.take_cpu(), thread.pid);
        // It cannot have run while its last sample was taken. At a high rate, that is much of an interval.
        let could_run = self.last_interval - look.was_held.min(self.last_interval / 2);
        // What did not fit between the ticks came after them, in the system call that it is leaving.
        let in_call = cpu.saturating_sub(self.last_interval);
        let was_caught = thread.was_on_cpu(look, self.waking.earliest_stop());
        let is_same_burst = std::mem::replace(&mut thread.is_mid_burst, !was_asleep) && !look.has_slept;
        let account = &mut thread.account;
        // A thread that was preempted has probably stopped at a system call, however long it ran before.
        // That place gets the time only if no fair sample comes.
        let is_steady =
            cpu >= could_run / 5 * 4 && !(look.was_preempted && self.bursts.can_carry(account, cpu));
        let weight = if was_asleep {
            self.bursts.add(account, cpu);
            0
        } else if !is_same_burst {
            self.bursts.add(account, cpu - in_call);
            in_call + if was_caught { self.bursts.catch(account) } else { 0 }
        } else if was_caught || is_steady {
            cpu + account.take_carried()
        } else {
            self.bursts.carry(account, cpu - in_call);
            in_call
        };
        // A stop that is no fair sample of CPU time still shows where the thread was kept waiting.
        let long_preemption = preempted_since.filter(|since| weight == 0 && time - since > self.period / 2);
        if weight == 0 && long_preemption.is_none() {
            return;
        }
        if !batch.has_room() {
            batch.lost += u64::from(weight > 0);
            return;
        }
        let user = match registers {
            Some(registers) => {
                let [start, pc] =
                    [ARCH.sp(), ARCH.pc()].map(|number| registers.get(number).unwrap_or_default().0);
                let length = procfs::read_memory(tid, start, &mut self.stack);
                let stack = &self.stack[..length];
                if stack.is_empty() && procfs::hides_memory(tid) {
                    self.unreadable.entry(pid).or_insert_with(|| thread.name.clone());
                    User::Absent(StackEnd::UnmappedAddress)
                } else {
                    let place = Place { time, pid, tid, pc, stack, code_size: status.code_size() };
                    self.maps.entry(pid).or_default().refresh(&place, batch);
                    User::Copy { registers, start, bytes: [stack, &[]] }
                }
            }
            None => User::Absent(StackEnd::Unsupported),
        };
        let stack = batch.stacks.add(std::iter::empty(), user);
        batch.stacks.set_calls(stack, self.call_reader.read(pid, tid, batch.stacks.get(stack).1));
        match long_preemption {
            Some(since) => batch.push(since, pid, tid, RecordKind::Leaving(stack)),
            None => batch.push(time, pid, tid, RecordKind::Sample { weight, stack }),
        }
        thread.held = clock::now() - self.last_tick;
    }

    /// Accounts for the last CPU time of a thread that will not be looked at again.
    pub(super) fn close_account(&mut self, thread: &mut Tracee, batch: &mut Batch) {
        thread.has_run();
        thread.stop_counting();
        if self.is_late() {
            self.lose(thread.take_cpu_beyond(self.period), batch);
        }
        let cpu = thread.take_cpu();
        self.bursts.add(&mut thread.account, cpu);
    }

    /// Whether so much time has passed since the last tick that no sample can stand for it.
    fn is_late(&self) -> bool {
        clock::now().saturating_sub(self.last_tick) > 2 * self.period + USUAL_DELAY
    }

    fn lose(&mut self, cpu: u64, batch: &mut Batch) {
        let reported = self.unwatched / self.period;
        self.unwatched += cpu;
        batch.lost += self.unwatched / self.period - reported;
    }
}
