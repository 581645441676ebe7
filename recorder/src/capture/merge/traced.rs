//! Pairs the hits of probes into calls.
//!
//! A call is known by its stack pointer and its return address. So recursion needs no count, and a call that an
//! exception has ended is not taken for another.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use unspool_core::address::ProcessAddr;
use unspool_core::binary::TransferKind;
use unspool_core::events::{Arch, Registers, Span, SpanName, UserStack, Word};

use super::stream::Stream;
use crate::capture::ARCH;
use crate::capture::batch::Hit;

/// What a call instruction puts on the stack.
const PUSHED: u64 = if matches!(ARCH, Arch::X86_64) { 8 } else { 0 };
/// The kernel runs a copy of a probed instruction in a slot of this size, outside the program's code.
const SLOT: u64 = if matches!(ARCH, Arch::X86_64) { 128 } else { 4 };
const MOST_PROBED_ADDRESSES: usize = 1 << 16;

#[derive(Default)]
pub struct Traced {
    threads: FxHashMap<u32, ThreadCalls>,
    probed: FxHashSet<u64>,
}

#[derive(Default)]
struct ThreadCalls {
    pid: u32,
    tid: u32,
    /// Outermost first.
    active: Vec<Call>,
    /// By stack pointer, those that the thread has since been seen outside of. A coroutine's may yet return.
    left: FxHashMap<u64, Vec<Call>>,
    /// The stack pointer with which a call that is under way is about to pass an entry again.
    going_on: Option<u64>,
    /// The address and the stack pointer of the latest hit.
    latest: (u64, u64),
}

struct Call {
    name: Arc<SpanName>,
    start: u64,
    sp: u64,
    to: u64,
}

impl Traced {
    pub fn hit(
        &mut self,
        time: u64,
        pid: u32,
        tid: u32,
        &Hit { ref site, sp, to, pc }: &Hit,
        stream: &mut Stream,
    ) {
        if self.probed.len() == MOST_PROBED_ADDRESSES {
            self.probed.clear();
        }
        self.probed.insert(pc);
        let thread =
            self.threads.entry(tid).or_insert_with(|| ThreadCalls { pid, tid, ..ThreadCalls::default() });
        let is_under_way = thread.going_on.take() == Some(sp);
        thread.latest = (pc, sp);
        if site.follows_call {
            thread.end(time, sp.wrapping_sub(PUSHED), pc, stream);
        }
        if let Some(name) = site.begins.as_ref().filter(|_| !is_under_way) {
            thread.begin(Call { name: name.clone(), start: time, sp, to }, stream);
        }
        if site.returns {
            thread.end(time, sp, to, stream);
        }
        thread.going_on =
            site.goes_on.map(|how| if how == TransferKind::Call { sp.wrapping_sub(PUSHED) } else { sp });
    }

    /// A sample that fell into the handling of a probe gets the program's own registers, which are kept in `own`.
    pub fn without_probes<'a>(
        &mut self,
        tid: u32,
        kernel: &[Word],
        user: UserStack<'a>,
        own: &'a mut Option<Registers>,
        stream: &Stream,
    ) -> UserStack<'a> {
        let UserStack::Copy { registers, copy } = user else { return user };
        *own = self.own_registers(tid, registers, !kernel.is_empty(), stream);
        UserStack::Copy { registers: own.as_ref().unwrap_or(registers), copy }
    }

    fn own_registers(
        &mut self,
        tid: u32,
        sampled: &Registers,
        in_kernel: bool,
        stream: &Stream,
    ) -> Option<Registers> {
        let thread = self.threads.get_mut(&tid)?;
        let (pc, sp) = (sampled.get(ARCH.pc())?.0, sampled.get(ARCH.sp())?.0);
        thread.leave_below(sp);
        let (probe, sp_at_probe) = thread.latest;
        // After a `push`, the thread really is one byte further on.
        let is_past_breakpoint = ARCH == Arch::X86_64
            && in_kernel
            && self.probed.contains(&pc.wrapping_sub(1))
            && (pc.wrapping_sub(1) != probe || sp == sp_at_probe);
        let own = match stream.space(thread.pid).code_at(ProcessAddr(pc)) {
            None => probe.wrapping_add(pc % SLOT),
            Some(_) if is_past_breakpoint => pc - 1,
            Some(_) => return None,
        };
        let mut registers = sampled.clone();
        registers.set(ARCH.pc(), Some(Word(own)));
        Some(registers)
    }

    pub fn end_thread(&mut self, time: u64, tid: u32, stream: &mut Stream) {
        self.threads.remove(&tid).into_iter().for_each(|thread| thread.give_up(Some(time), stream));
    }

    /// Ends the threads of one process, or all.
    pub fn end_threads(&mut self, pid: Option<u32>, stream: &mut Stream) {
        for (_, thread) in self.threads.extract_if(|_, thread| pid.is_none_or(|pid| pid == thread.pid)) {
            thread.give_up(Some(stream.now()), stream);
        }
    }

    /// After a loss, the next return may be that of another call.
    pub fn forget_calls(&mut self, stream: &mut Stream) {
        self.threads.drain().for_each(|(_, thread)| thread.give_up(None, stream));
    }
}

impl ThreadCalls {
    fn begin(&mut self, call: Call, stream: &mut Stream) {
        self.leave_below(call.sp);
        let mut gone = self.left.remove(&call.sp).unwrap_or_default();
        // Another function that has jumped here is still under way.
        let first = self.active.iter().rposition(|other| other.sp != call.sp).map_or(0, |outer| outer + 1);
        gone.extend(self.active.extract_if(first.., |other| other.to != call.to || other.name == call.name));
        gone.into_iter().for_each(|gone| self.write(gone, None, false, stream));
        self.active.push(call);
    }

    fn end(&mut self, time: u64, sp: u64, to: u64, stream: &mut Stream) {
        self.leave_below(sp);
        while let Some(call) = self.active.pop_if(|call| (call.sp, call.to) == (sp, to)) {
            self.write(call, Some(time), true, stream);
        }
        for call in self.left.remove(&sp).unwrap_or_default() {
            let is_whole = call.to == to;
            self.write(call, is_whole.then_some(time), is_whole, stream);
        }
    }

    fn leave_below(&mut self, sp: u64) {
        while let Some(call) = self.active.pop_if(|call| call.sp < sp) {
            self.left.entry(call.sp).or_default().push(call);
        }
    }

    /// The active calls are known to have lasted `until` then.
    fn give_up(mut self, until: Option<u64>, stream: &mut Stream) {
        let left = std::mem::take(&mut self.left).into_values().flatten().map(|call| (call, None));
        let active = std::mem::take(&mut self.active).into_iter().map(|call| (call, until));
        left.chain(active).for_each(|(call, end)| self.write(call, end, false, stream));
    }

    fn write(&self, Call { name, start, .. }: Call, end: Option<u64>, is_whole: bool, stream: &mut Stream) {
        let (start, end) = (stream.elapsed(start), stream.elapsed(end.unwrap_or(start).max(start)));
        stream.observations.spans.push(Span { name, pid: self.pid, tid: self.tid, start, end, is_whole });
    }
}
