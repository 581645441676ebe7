//! Reads an interpreter's calls at the very instruction of each sample, without tracing the program.
//!
//! Each CPU has a thread of ours that is bound to it. The kernel signals that thread as it takes a sample
//! there, and it gets the CPU before the sampled thread goes on. So that one stands still for the few
//! microseconds of the reading. Where the scheduler decides otherwise, `CallReader` notices.

use std::collections::VecDeque;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::thread::JoinHandleExt;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, OnceLock};
use std::thread::{Builder, JoinHandle};

use nix::sched::{CpuSet, sched_setaffinity};
use nix::sys::eventfd::{EfdFlags, EventFd};
use nix::sys::pthread::pthread_kill;
use nix::sys::signal::{SigSet, Signal};
use nix::unistd::{Pid, gettid};
use perf_event_open_sys::bindings::PERF_RECORD_SAMPLE;
use unspool_core::events::StackCopy;

use super::Abilities;
use super::records::Raw;
use super::ring::{Bytes, Ring, RingView};
use super::usher::Usher;
use super::wakers::OnCpu;
use crate::capture::batch::is_visible;
use crate::capture::clock::{self, MILLISECOND};
use crate::capture::interpreters::{COMPARED_BYTES, CallReader, Calls, Interpreters};
use crate::capture::scheduling;

/// A sample's record up to its copy, with the longest chain of kernel frames, and the part of that to compare.
const PEEKED_BYTES: usize = (3 << 9) + COMPARED_BYTES;
/// How long a sample stays in its ring for its calls to be read.
const PATIENCE: u64 = 20 * MILLISECOND;
/// An ordinary user's reader must have shorter turns than the program, whose own last 0.7 ms or more.
const TURN: u64 = 600_000;

/// The draining thread's end of one CPU's reader.
pub struct Reader {
    thread: Option<JoinHandle<()>>,
    shared: Arc<Shared>,
    readings: Receiver<Reading>,
    /// Readings of samples that are still in the ring.
    waiting: VecDeque<Reading>,
}

struct Shared {
    /// None if it cannot run on its CPU.
    tid: OnceLock<Option<Pid>>,
    /// The time of the last sample that it has dealt with.
    done_until: AtomicU64,
    is_ended: AtomicBool,
    /// Each signal also wakes whoever waits on the ring, so the draining thread waits on this instead.
    ring_is_filling: EventFd,
}

struct Reading {
    time: u64,
    tid: u32,
    calls: Calls,
}

struct Work {
    ring: RingView,
    abilities: Abilities,
    calls: CallReader,
    on_cpu: OnCpu,
    shared: Arc<Shared>,
    readings: Sender<Reading>,
}

impl Reader {
    pub fn start(
        cpu: u32,
        ring: &Ring,
        abilities: Abilities,
        interpreters: &Arc<Interpreters>,
    ) -> Option<Reader> {
        let shared = Arc::new(Shared {
            tid: OnceLock::new(),
            done_until: clock::now().into(),
            is_ended: false.into(),
            ring_is_filling: EventFd::from_flags(EfdFlags::EFD_CLOEXEC | EfdFlags::EFD_NONBLOCK).ok()?,
        });
        let (sender, readings) = channel();
        let calls = CallReader::new(interpreters);
        let work = Work {
            ring: ring.view(),
            abilities,
            calls,
            on_cpu: OnCpu::default(),
            shared: shared.clone(),
            readings: sender,
        };
        let thread = Builder::new().name("calls".into()).spawn(move || work.run(cpu)).ok()?;
        Some(Reader { thread: Some(thread), shared, readings, waiting: VecDeque::new() })
    }

    /// The thread that wants SIGIO for each sample, once it is ready.
    pub fn tid(&self) -> Option<Pid> {
        *self.shared.tid.wait()
    }

    /// Readable when the ring should be drained.
    pub fn alarm(&self) -> BorrowedFd<'_> {
        self.shared.ring_is_filling.as_fd()
    }

    /// The time up to which the ring can be drained without passing a sample that is about to be read.
    pub fn limit(&self, ring: &Ring, now: u64) -> u64 {
        // It is empty unless it has rung.
        let _ = self.shared.ring_is_filling.read();
        let since = self.shared.done_until.load(Acquire).max(now.saturating_sub(PATIENCE));
        let next = ring.unread().map(Raw::new).find(|raw| raw.kind == PERF_RECORD_SAMPLE && raw.time > since);
        next.filter(|_| ring.room() > ring.size() / 2).map_or(now, |raw| now.min(raw.time - 1))
    }

    /// Takes samples in the order of the ring.
    pub fn calls_of(&mut self, time: u64, tid: u32) -> Option<Calls> {
        self.waiting.extend(self.readings.try_iter());
        while self.waiting.pop_front_if(|reading| reading.time < time).is_some() {}
        self.waiting.pop_front_if(|reading| (reading.time, reading.tid) == (time, tid)).map(|it| it.calls)
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.shared.is_ended.store(true, Release);
        if let Some(thread) = self.thread.take() {
            // Until it is ready, the signal would end the process.
            if self.tid().is_some() {
                let _ = pthread_kill(thread.as_pthread_t() as _, Signal::SIGIO);
            }
            let _ = thread.join();
        }
    }
}

impl Shared {
    fn sound_alarm(&self) {
        let _ = self.ring_is_filling.write(1);
    }
}

impl Work {
    fn run(mut self, cpu: u32) {
        let (signals, mut cpus) = (SigSet::from(Signal::SIGIO), CpuSet::new());
        let ready = (signals.thread_block())
            .and_then(|()| cpus.set(cpu as usize))
            .and_then(|()| sched_setaffinity(Pid::from_raw(0), &cpus));
        let _usher = (ready.is_ok() && !scheduling::go_first()).then(|| {
            scheduling::take_turns_of(TURN);
            let shared = self.shared.clone();
            Usher::start(self.ring.clone(), move || shared.sound_alarm())
        });
        let _ = self.shared.tid.set(ready.ok().map(|()| gettid()));
        while ready.is_ok() && signals.wait().is_ok() && !self.shared.is_ended.load(Acquire) {
            self.read_new_samples();
            if self.ring.is_filling() {
                self.shared.sound_alarm();
            }
        }
    }

    fn read_new_samples(&mut self) {
        let mut start = [0; PEEKED_BYTES];
        // With waiting time, a thread that makes way for us is sampled again in the same place.
        let (mut last_place, mut calls) = (None, None);
        while let Some((length, [last_but_one, last])) = self.ring.peek(&mut start) {
            let raw = Raw::new(Bytes([&start[..length], &[]]));
            let is_traced = raw.kind == PERF_RECORD_SAMPLE && !raw.traced(self.abilities).is_empty();
            if !is_traced {
                self.on_cpu.follow(&raw);
            }
            let Raw { kind: PERF_RECORD_SAMPLE, time, pid, tid, .. } = raw else { continue };
            let (in_kernel, is_ours) = (raw.is_in_kernel(), is_visible(pid, tid) && self.on_cpu.is(tid));
            let filled = if self.abilities.cgroups { last_but_one } else { last };
            if let Some(stack) = raw.top_of_stack(self.abilities, filled).filter(|_| is_ours) {
                let StackCopy { start, bytes } = stack;
                let bytes = &bytes[..bytes.len().min(COMPARED_BYTES)];
                let place = Some((tid, start, bytes.to_vec()));
                if place != last_place {
                    (last_place, calls) = (place, self.calls.read_at(pid, tid, stack, in_kernel));
                }
                if let Some(calls) = calls.clone() {
                    let _ = self.readings.send(Reading { time, tid, calls });
                }
            }
            self.shared.done_until.store(time, Release);
        }
    }
}
