//! Turns the kernel's records into a batch's, copying no more of a stack than is needed.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use perf_event_open_sys::bindings::*;
use unspool_core::events::{Registers, Schedule, StackCopy, StackEnd, TaskChange, Word};

use super::Abilities;
use super::attributes::REGISTERS;
use super::ring::Bytes;
use crate::capture::ARCH;
use crate::capture::advice::Advice;
use crate::capture::batch::{RecordKind, is_visible};
use crate::capture::procfs::{FileKey, Region};
use crate::capture::stacks::{StackIndex, Stacks, User};

/// A known top may be out of date, so a copy is cut there only if that saves this much.
const WORTH_TRIMMING: usize = 16 << 10;

/// What a sample's record holds.
pub struct Sampled {
    pub period: u64,
    pub stack: StackIndex,
    /// Whether the copy reaches the top of its stack.
    pub is_whole: bool,
}

/// The fields with which the record of any sample begins.
struct Head<'a> {
    period: u64,
    chain: Bytes<'a>,
    traced: Traced<'a>,
}

/// A tracepoint's own record, after a number that is its size.
pub struct Traced<'a>(Bytes<'a>);

const TRACED_SIZE_BYTES: usize = 4;

impl Traced<'_> {
    pub fn is_empty(&self) -> bool {
        self.0.size() <= 8
    }

    /// Fields need not be aligned. A shorter one is in the lower bits.
    pub fn word_at(&self, offset: usize) -> u64 {
        let (mut rest, mut word) = (self.0, [0; 8]);
        rest.take(TRACED_SIZE_BYTES + offset);
        let Bytes([first, second]) = rest.take(word.len());
        word[..first.len()].copy_from_slice(first);
        word[first.len()..][..second.len()].copy_from_slice(second);
        u64::from_le_bytes(word)
    }
}

/// A record with the fields that all kinds share. `pid` and `tid` are the thread that was running.
#[derive(Clone, Copy)]
pub struct Raw<'a> {
    pub kind: u32,
    flags: u32,
    pub event: u64,
    pub pid: u32,
    pub tid: u32,
    pub time: u64,
    body: Bytes<'a>,
}

impl<'a> Raw<'a> {
    pub fn new(mut bytes: Bytes<'a>) -> Raw<'a> {
        let (kind, flags) = bytes.pair();
        let flags = flags & 0xffff;
        if kind == PERF_RECORD_SAMPLE {
            let (event, (pid, tid), time) = (bytes.word(), bytes.pair(), bytes.word());
            return Raw { kind, flags, event, pid, tid, time, body: bytes };
        }
        let body = bytes.take(bytes.size().saturating_sub(24));
        let ((pid, tid), time, event) = (bytes.pair(), bytes.word(), bytes.word());
        Raw { kind, flags, event, pid, tid, time, body }
    }

    /// How many records a `PERF_RECORD_LOST` stands for.
    pub fn lost(mut self) -> u64 {
        self.body.take(8);
        self.body.word()
    }

    /// Adds a sample's stack to `stacks`. Unless it `may_be_excerpt`, it takes all the words of the copy.
    pub fn sample(
        mut self,
        abilities: Abilities,
        advice: &Advice,
        may_be_excerpt: bool,
        stacks: &mut Stacks,
    ) -> Sampled {
        let Head { period, mut chain, .. } = self.head(abilities);
        let body = &mut self.body;
        let kernel =
            (0..chain.size() / 8).map(|_| chain.word()).filter(|&address| address < PERF_CONTEXT_MAX);
        let (user, is_whole) = match body.word() as u32 {
            PERF_SAMPLE_REGS_ABI_64 => user_stack(body, advice.stack_tops.get(&self.tid).copied()),
            PERF_SAMPLE_REGS_ABI_32 => (User::Absent(StackEnd::Unsupported), false),
            _ => (User::Absent(StackEnd::NoUserStack), false),
        };
        let needs = match &user {
            &User::Copy { ref registers, start, bytes: [bytes, []] } if may_be_excerpt => {
                advice.needs(self.pid, registers, StackCopy { start, bytes })
            }
            _ => None,
        };
        Sampled { period, stack: stacks.add_needed(kernel.map(Word), user, needs), is_whole }
    }

    /// It ends a sample's record.
    pub fn cgroup(mut self, abilities: Abilities) -> Option<u64> {
        self.body.take(self.body.size().saturating_sub(8));
        abilities.cgroups.then(|| self.body.word())
    }

    pub fn is_in_kernel(&self) -> bool {
        self.flags & PERF_RECORD_MISC_CPUMODE_MASK == PERF_RECORD_MISC_KERNEL
    }

    /// What the start of a sample's record has of its stack, given how much of the copy was `filled`.
    pub fn top_of_stack(mut self, abilities: Abilities, filled: u64) -> Option<StackCopy<'a>> {
        self.head(abilities);
        if self.body.word() != u64::from(PERF_SAMPLE_REGS_ABI_64) {
            return None;
        }
        let start = registers(&mut self.body).get(ARCH.sp())?.0;
        let reserved = self.body.word();
        Some(StackCopy { start, bytes: self.body.take(filled.min(reserved) as usize).0[0] })
    }

    /// What a tracepoint has put in a sample's record. It is empty for other events.
    pub fn traced(mut self, abilities: Abilities) -> Traced<'a> {
        self.head(abilities).traced
    }

    fn head(&mut self, abilities: Abilities) -> Head<'a> {
        let period = self.body.word();
        if abilities.unswapped {
            self.body.take(if abilities.lost_count { 16 } else { 8 });
        }
        let depth = self.body.word() as usize;
        let chain = self.body.take(depth.saturating_mul(8));
        let size = if abilities.kernel { TRACED_SIZE_BYTES + self.body.clone().pair().0 as usize } else { 0 };
        Head { period, chain, traced: Traced(self.body.take(size)) }
    }

    /// The process, the thread and its count, if this is a `PERF_RECORD_READ` of a thread that we can see.
    pub fn count(mut self) -> Option<(u32, u32, u64)> {
        let (pid, tid) = self.body.pair();
        (self.kind == PERF_RECORD_READ && is_visible(pid, tid)).then(|| (pid, tid, self.body.word()))
    }

    pub fn switch(&self) -> Schedule {
        match (self.has(PERF_RECORD_MISC_SWITCH_OUT), self.has(PERF_RECORD_MISC_SWITCH_OUT_PREEMPT)) {
            (false, _) => Schedule::Running,
            (true, true) => Schedule::Preempted,
            (true, false) => Schedule::Blocked,
        }
    }

    /// What a record of the tracking event says, and about which process and thread.
    pub fn change(mut self) -> Option<(u32, u32, RecordKind)> {
        let (first, second) = self.body.pair();
        let change = match self.kind {
            PERF_RECORD_MMAP2 => return Some((first, second, RecordKind::Mapping(Box::new(self.region())))),
            PERF_RECORD_FORK => {
                let (tid, parent_tid) = self.body.pair();
                return Some((
                    first,
                    tid,
                    RecordKind::Task(TaskChange::Start { parent_pid: second, parent_tid }),
                ));
            }
            PERF_RECORD_EXIT => return Some((first, self.body.pair().0, RecordKind::Task(TaskChange::Exit))),
            PERF_RECORD_COMM => {
                let name = String::from_utf8_lossy(&self.body.text()).into_owned();
                if self.has(PERF_RECORD_MISC_COMM_EXEC) {
                    TaskChange::Exec { name }
                } else {
                    TaskChange::Name(name)
                }
            }
            _ => return None,
        };
        Some((first, second, RecordKind::Task(change)))
    }

    fn region(mut self) -> Region {
        let (start, length, offset) = (self.body.word(), self.body.word(), self.body.word());
        let identity = [self.body.word(), self.body.word(), self.body.word()];
        let file = if self.has(PERF_RECORD_MISC_MMAP_BUILD_ID) {
            let words = identity.map(u64::to_ne_bytes);
            let (length, id) = (usize::from(words[0][0]), &words.as_flattened()[4..]);
            FileKey::BuildId(id[..length.min(id.len())].to_vec())
        } else {
            FileKey::Inode(identity[1])
        };
        let _protection_and_flags = self.body.pair();
        let path = OsString::from_vec(self.body.text()).into();
        let addresses = start..start.saturating_add(length);
        Region { addresses, offset, path, file, mapped_at: Some(self.time), beside: Vec::new() }
    }

    fn has(&self, flag: u32) -> bool {
        self.flags & flag != 0
    }
}

fn registers(body: &mut Bytes) -> Registers {
    let mut registers = Registers::default();
    let indexes =
        std::iter::successors(Some(REGISTERS), |left| Some(left & (left - 1)).filter(|left| *left != 0));
    for index in indexes.map(u64::trailing_zeros) {
        let value = Word(body.word());
        if let Some(number) = ARCH.from_perf_register(index) {
            registers.set(number, Some(value));
        }
    }
    registers
}

/// Also says whether the copy reaches `top`.
fn user_stack<'a>(body: &mut Bytes<'a>, top: Option<u64>) -> (User<[&'a [u8]; 2]>, bool) {
    let registers = registers(body);
    let reserved = body.word() as usize;
    let mut space = body.take(reserved);
    let filled = body.word() as usize;
    let start = registers.get(ARCH.sp()).unwrap_or_default().0;
    let beyond_top = top.and_then(|top| filled.checked_sub(top.checked_sub(start)? as usize));
    let trimmed = beyond_top.filter(|bytes| *bytes > WORTH_TRIMMING).unwrap_or(0);
    (User::Copy { registers, start, bytes: space.take(filled - trimmed).0 }, beyond_top.is_some())
}
