//! Pairs the hits of probes into calls.
//!
//! A call is known by its stack pointer and its return address. So recursion needs no count, and a call that an
//! exception has ended is not taken for another.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use unspool_core::address::ProcessAddr;
use unspool_core::binary::TransferKind;
use unspool_core::events::{Arch, Registers, Span, SpanName, StackCopy, UserStack, Word};

use super::stream::Stream;
use crate::capture::ARCH;
use crate::capture::batch::Hit;

/// What a call instruction puts on the stack.
const PUSHED: u64 = if matches!(ARCH, Arch::X86_64) { 8 } else { 0 };
/// The kernel runs a copy of a probed instruction in a slot of this size, outside the program's code.
const SLOT: u64 = if matches!(ARCH, Arch::X86_64) { 128 } else { 4 };
/// From the sample of a thread that leaves its CPU to the record of that switch.
const LONGEST_DEPARTURE: u64 = 500_000;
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
    /// The time of its latest sample.
    seen: u64,
}

struct Call {
    name: Arc<SpanName>,
    start: u64,
    /// When a sample last showed that it was still under way.
    seen: u64,
    sp: u64,
    to: u64,
    /// Whether another function may be running in its place, after a tail call.
    may_have_jumped: bool,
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
            thread.end(time, sp.wrapping_sub(PUSHED), pc, None, stream);
        }
        if let Some(name) = site.begins.as_ref().filter(|_| !is_under_way) {
            thread.begin(
                Call {
                    name: name.clone(),
                    start: time,
                    seen: time,
                    sp,
                    to,
                    may_have_jumped: site.may_jump_unseen,
                },
                stream,
            );
        }
        if let Some(call) =
            thread.active.iter_mut().rfind(|call| call.sp >= sp).filter(|it| site.jumps_away && it.sp == sp)
        {
            (call.seen, call.may_have_jumped) = (time, true);
        }
        if site.returns {
            thread.end(time, sp, to, site.ends.as_ref(), stream);
        }
        let mut in_this_frame =
            thread.active.iter().rev().skip_while(|it| it.sp < sp).take_while(|it| it.sp == sp);
        thread.going_on = match site.goes_on {
            Some(TransferKind::Call) => Some(sp.wrapping_sub(PUSHED)),
            Some(_) => Some(sp),
            None => in_this_frame.any(|call| site.jumps_back_to.as_ref() == Some(&call.name)).then_some(sp),
        };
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
        self.threads.get_mut(&tid).into_iter().for_each(|thread| thread.look(stream.now(), registers, copy));
        UserStack::Copy { registers: own.as_ref().unwrap_or(registers), copy }
    }

    fn own_registers(
        &self,
        tid: u32,
        sampled: &Registers,
        in_kernel: bool,
        stream: &Stream,
    ) -> Option<Registers> {
        let thread = self.threads.get(&tid)?;
        let (pc, sp) = (sampled.get(ARCH.pc())?.0, sampled.get(ARCH.sp())?.0);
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

    /// The calls that were under way as the thread left its CPU still are when it comes back.
    pub fn stood_still(&mut self, tid: u32, time: Range<u64>) {
        let was_seen_leaving = |thread: &&mut ThreadCalls| thread.seen + LONGEST_DEPARTURE >= time.start;
        let Some(thread) = self.threads.get_mut(&tid).filter(was_seen_leaving) else { return };
        let seen = std::mem::replace(&mut thread.seen, time.end);
        thread.active.iter_mut().filter(|call| call.seen == seen).for_each(|call| call.seen = time.end);
    }

    pub fn has_open_calls(&self) -> bool {
        self.threads.values().any(|thread| !thread.active.is_empty())
    }

    pub fn end_thread(&mut self, tid: u32, stream: &mut Stream) {
        self.threads.remove(&tid).into_iter().for_each(|thread| thread.give_up(None, stream));
    }

    /// Gives up the calls of one process, or all. A thread that `stands_still` has not run since it was last seen.
    pub fn end_threads(&mut self, pid: Option<u32>, stands_still: impl Fn(u32) -> bool, stream: &mut Stream) {
        for (tid, thread) in self.threads.extract_if(|_, thread| pid.is_none_or(|pid| pid == thread.pid)) {
            thread.give_up(stands_still(tid).then_some(stream.now()), stream);
        }
    }
}

impl ThreadCalls {
    fn begin(&mut self, call: Call, stream: &mut Stream) {
        self.leave_below(call.sp);
        let mut gone = self.left.remove(&call.sp).unwrap_or_default();
        // Another function that has jumped here is still under way.
        let first = self.active.iter().rposition(|other| other.sp != call.sp).map_or(0, |outer| outer + 1);
        gone.extend(self.active.extract_if(first.., |other| {
            other.to != call.to || other.name == call.name || !other.may_have_jumped
        }));
        gone.into_iter().for_each(|gone| self.write(gone, None, stream));
        self.active.push(call);
    }

    /// `from` is the function that returns, if that is known. Any other call there was left in some other way.
    fn end(&mut self, time: u64, sp: u64, to: u64, from: Option<&Arc<SpanName>>, stream: &mut Stream) {
        self.leave_below(sp);
        let mut left = self.left.remove(&sp).unwrap_or_default();
        while let Some(call) =
            self.active.pop_if(|call| (call.sp, call.to) == (sp, to)).or_else(|| left.pop())
        {
            let returns = call.to == to && (call.may_have_jumped || from == Some(&call.name));
            self.write(call, returns.then_some(time), stream);
        }
    }

    /// A call is under way as long as its return address is on the stack. After an exception, another's lies there.
    fn look(&mut self, time: u64, registers: &Registers, copy: StackCopy) {
        self.leave_below(copy.start);
        self.seen = time;
        let (link, mut inner) = (ARCH.link().and_then(|number| registers.get(number)), copy.start);
        for call in self.active.iter_mut().rev().take_while(|call| call.sp < copy.end()) {
            // With a link register, the function itself saves the address, somewhere in its frame.
            let places = if link.is_some() { inner..call.sp } else { call.sp..call.sp + 1 };
            let words = places.step_by(8).filter_map(|place| copy.word(place)).chain(link);
            if words.map(|word| ARCH.unsigned(word.0)).any(|word| word == call.to) {
                call.seen = time;
            }
            inner = call.sp;
        }
    }

    fn leave_below(&mut self, sp: u64) {
        while let Some(call) = self.active.pop_if(|call| call.sp < sp) {
            self.left.entry(call.sp).or_default().push(call);
        }
    }

    /// The calls that its latest sample showed are known to have lasted `until` then.
    fn give_up(mut self, until: Option<u64>, stream: &mut Stream) {
        let left = std::mem::take(&mut self.left).into_values().flatten();
        for call in left.chain(std::mem::take(&mut self.active)) {
            let seen = until.filter(|_| call.seen == self.seen).unwrap_or(call.seen);
            self.write(Call { seen, ..call }, None, stream);
        }
    }

    fn write(&self, Call { name, start, seen, .. }: Call, returned: Option<u64>, stream: &mut Stream) {
        let (start, end) = (stream.elapsed(start), stream.elapsed(returned.unwrap_or(seen).max(start)));
        let is_whole = returned.is_some();
        stream.observations.spans.push(Span { name, pid: self.pid, tid: self.tid, start, end, is_whole });
    }
}
