//! A sample record's fields, and its stack in each of the forms that perf records.

use super::attr::{Attr, has};
use super::fields::Fields;
use crate::events::{Arch, FoundBy, MAX_WEIGHT, Registers, StackCopy, StackEnd, UserStack, Word};

const MODE_MASK: u16 = 7;
const MODE_KERNEL: u16 = 1;
const MODE_USER: u16 = 2;
const FOUR_GB: u64 = super::kernel::PLACES[0].end;
const FIRST_KERNEL_ADDRESS: u64 = super::kernel::PLACES[1].start;
const MISC_EXACT_ADDRESS: u16 = 1 << 14;

/// A call chain's entries from here up say whose addresses follow.
const FIRST_CONTEXT: u64 = -4095_i64 as u64;
const CONTEXT_KERNEL: u64 = -128_i64 as u64;
const CONTEXT_USER: u64 = -512_i64 as u64;
/// The kernel's default limit on a call chain.
const MAX_CHAIN: usize = 127;
/// The sizes that a processor's branch record comes in.
const LBR_DEPTHS: [usize; 3] = [8, 16, 32];

const ABI_NONE: u64 = 0;
const ABI_64: u64 = 2;

pub struct RawSample<'a> {
    pub pid: u32,
    pub tid: u32,
    pub period: u64,
    pub counters: Counters<'a>,
    mode: u16,
    /// Whether the processor noted the address, and the rest was taken when it was interrupted, later.
    pub is_precise: bool,
    ip: Option<u64>,
    chain: Fields<'a>,
    /// Source, target and flags of each.
    branches: Fields<'a>,
    abi: u64,
    registers: Fields<'a>,
    stack: &'a [u8],
}

impl<'a> RawSample<'a> {
    pub fn parse(attr: &Attr, misc: u16, body: &'a [u8]) -> Option<RawSample<'a>> {
        let mut fields = Fields(body);
        let mut word = |field| fields.u64_if(attr.has(field));
        word(has::IDENTIFIER)?;
        let ip = Some(word(has::IP)?).filter(|_| attr.has(has::IP));
        let thread = word(has::TID)?;
        for unused in [has::TIME, has::ADDR, has::ID, has::STREAM_ID, has::CPU] {
            word(unused)?;
        }
        let period = if attr.has(has::PERIOD) { word(has::PERIOD)? } else { attr.default_weight() };
        let period = Some(period).filter(|&period| period < MAX_WEIGHT)?;
        let counters = Counters::parse(attr, &mut fields)?;
        let length = fields.u64_if(attr.has(has::CALLCHAIN))?;
        let chain = fields.words(length)?;
        if attr.has(has::RAW) {
            let length = fields.u32()?;
            fields.bytes(length.into())?;
        }
        let branches = if attr.has(has::BRANCH_STACK) { branches(attr, &mut fields)? } else { Fields(&[]) };
        let abi = fields.u64_if(attr.has(has::REGS_USER))?;
        let count = if abi == ABI_NONE { 0 } else { attr.user_registers.count_ones() };
        let registers = fields.words(count.into())?;
        let reserved = fields.u64_if(attr.has(has::STACK_USER))?;
        let mut stack = Fields(fields.bytes(reserved)?);
        let stack = stack.bytes(fields.u64_if(reserved > 0)?)?;
        let tid = (thread >> 32) as u32;
        // In the middle of a switch, the idle thread can have the id of another's process.
        let pid = if tid == 0 { 0 } else { thread as u32 };
        // The mode can be from a moment after the address. Below 4 GB, either may lie.
        let mode = match (misc & MODE_MASK, ip) {
            (MODE_USER, Some(FIRST_KERNEL_ADDRESS..)) => MODE_KERNEL,
            (MODE_KERNEL, Some(FOUR_GB..FIRST_KERNEL_ADDRESS)) => MODE_USER,
            (mode, _) => mode,
        };
        let is_precise = misc & MISC_EXACT_ADDRESS != 0;
        Some(RawSample {
            pid,
            tid,
            period,
            counters,
            mode,
            is_precise,
            ip,
            chain,
            branches,
            abi,
            registers,
            stack,
        })
    }

    pub fn is_in_user_code(&self) -> bool {
        self.mode == MODE_USER
    }

    /// The addresses of one context, innermost first. A call chain starts where the thread was interrupted,
    /// which for a precise event is after the sampled address.
    fn addresses(&self, context: u64, mode: u16) -> impl Iterator<Item = u64> {
        let entries = self.chain.each_word().skip_while(move |&entry| entry != context);
        // simpleperf strikes out an address by repeating the context.
        let entries =
            entries.filter(move |&entry| entry != context).take_while(|&entry| entry < FIRST_CONTEXT);
        let sampled = self.ip.filter(|_| self.mode == mode);
        sampled.into_iter().chain(entries.skip(sampled.is_some().into()))
    }
}

fn branches<'a>(attr: &Attr, fields: &mut Fields<'a>) -> Option<Fields<'a>> {
    let has_index = attr.branch_sample_type >> 17 & 1 == 1;
    let has_counters = attr.branch_sample_type >> 19 & 1 == 1;
    let count = fields.u64()?;
    fields.u64_if(has_index)?;
    let branches = fields.words(count.checked_mul(3)?)?;
    fields.words(if has_counters { count } else { 0 })?;
    Some(branches)
}

/// With `-e '{a,b}:S'`, one event's samples carry the running totals of its whole group.
#[derive(Clone, Copy)]
pub struct Counters<'a> {
    entries: Fields<'a>,
    has_lost: bool,
}

impl<'a> Counters<'a> {
    fn parse(attr: &Attr, fields: &mut Fields<'a>) -> Option<Counters<'a>> {
        let [enabled, running, id, group, lost] = [0, 1, 2, 3, 4].map(|bit| attr.read_format >> bit & 1);
        let mut counters = Counters { entries: Fields(&[]), has_lost: lost == 1 };
        if attr.has(has::READ) && group == 1 {
            let count = fields.u64()?;
            fields.words(enabled + running)?;
            let entries = fields.words(count.checked_mul(1 + id + lost)?)?;
            if id == 1 {
                counters.entries = entries;
            }
        } else if attr.has(has::READ) {
            fields.words(1 + enabled + running + id + lost)?;
        }
        Some(counters)
    }

    pub fn is_empty(&self) -> bool {
        self.entries.0.is_empty()
    }
}

impl Iterator for Counters<'_> {
    /// An event's id and its total.
    type Item = (u64, u64);

    fn next(&mut self) -> Option<(u64, u64)> {
        let (total, id) = (self.entries.u64()?, self.entries.u64()?);
        self.entries.u64_if(self.has_lost).map(|_| (id, total))
    }
}

/// Room for one sample's stack, reused from sample to sample.
#[derive(Default)]
pub struct StackBuilder {
    /// What turns a caller's address in a call chain into one that is looked up a byte back.
    caller_shift: u64,
    kernel: Vec<Word>,
    frames: Vec<(Word, FoundBy)>,
    registers: Registers,
}

impl StackBuilder {
    pub fn new(has_callers_in_calls: bool) -> StackBuilder {
        StackBuilder { caller_shift: has_callers_in_calls.into(), ..StackBuilder::default() }
    }

    /// The kernel's frames and the user's stack.
    pub fn build<'a>(
        &'a mut self,
        arch: Arch,
        attr: &Attr,
        raw: &RawSample<'a>,
    ) -> (&'a [Word], UserStack<'a>) {
        self.kernel.clear();
        // A precise event's interrupt can come after the thread has entered the kernel.
        if !raw.is_in_user_code() {
            self.kernel.extend(raw.addresses(CONTEXT_KERNEL, MODE_KERNEL).map(Word));
            self.kernel.iter_mut().skip(1).for_each(|caller| caller.0 += self.caller_shift);
        }
        self.frames.clear();
        let end = match raw.abi {
            ABI_64 if attr.has(has::STACK_USER) => {
                self.set_registers(arch, attr.user_registers, raw.registers);
                if raw.is_precise
                    && raw.is_in_user_code()
                    && self.registers.get(arch.pc()) == raw.ip.map(Word)
                {
                    self.registers.mark_past_pc();
                }
                if raw.mode == MODE_KERNEL
                    && raw.stack.is_empty()
                    && self.registers.may_have_lost_memory(arch)
                {
                    StackEnd::NoUserStack
                } else {
                    let start = self.registers.get(arch.sp()).unwrap_or_default().0;
                    let copy = StackCopy { start, bytes: raw.stack };
                    return (&self.kernel, UserStack::Copy { registers: &self.registers, copy });
                }
            }
            ABI_NONE | ABI_64 => self.add_frames(arch, attr, raw),
            _ => {
                self.set_registers(arch, attr.user_registers, raw.registers);
                self.frames.extend(self.registers.get(arch.pc()).map(|pc| (pc, FoundBy::Registers)));
                StackEnd::Unsupported
            }
        };
        (&self.kernel, UserStack::Frames { frames: &self.frames, end })
    }

    fn set_registers(&mut self, arch: Arch, mask: u64, values: Fields<'_>) {
        self.registers = Registers::default();
        for (index, value) in (0..64).filter(|bit| mask >> bit & 1 == 1).zip(values.each_word()) {
            if let Some(number) = arch.from_perf_register(index) {
                self.registers.set(number, Some(Word(value)));
            }
        }
    }

    fn add_frames(&mut self, arch: Arch, attr: &Attr, raw: &RawSample<'_>) -> StackEnd {
        let mut addresses = raw.addresses(CONTEXT_USER, MODE_USER);
        let Some(sampled) = addresses.next() else { return StackEnd::NoUserStack };
        self.frames.push((Word(sampled), FoundBy::Registers));
        // simpleperf asks for copies, unwinds them while it records, and writes the result as a call chain.
        let is_unwound = attr.has(has::STACK_USER) && raw.abi == ABI_NONE;
        let found_by = if is_unwound { FoundBy::Cfi } else { FoundBy::FramePointer };
        let caller = |address: u64| (Word(arch.unsigned(address)), found_by);
        let is_full = if attr.has_lbr_call_stacks() {
            // A branch starts at its call instruction, and callers are looked up one byte back.
            let calls = raw.branches.each_word().step_by(3).filter(|&call| call < 1 << 63);
            self.frames.extend(calls.map(|call| caller(call + 1)));
            LBR_DEPTHS.contains(&(self.frames.len() - 1))
        } else {
            let callers = addresses.take_while(|&address| address != 0);
            self.frames.extend(callers.map(|address| caller(address + self.caller_shift)));
            !attr.has(has::CALLCHAIN) || !is_unwound && self.kernel.len() + self.frames.len() == MAX_CHAIN
        };
        if is_full { StackEnd::CopyExhausted } else { StackEnd::NoUnwindInfo }
    }
}
