//! Reads the rest of a stack that a sample's copy does not cover, from the live process.
//!
//! A copy falls short when the stack is deeper than it, and when it meets a page that was never
//! touched. Reading such a page also cures the later copies.

use std::ops::Range;

use rustc_hash::FxHashMap;
use unspool_core::events::StackCopy;
use unspool_core::unwind::LONGEST_STEP_NS;

use crate::capture::clock::{self, MILLISECOND};
use crate::capture::procfs::{self, Stat};

const MOST_BYTES: u64 = 8 << 20;
/// A thread must run this long between reads, plus a hundred times what the last one cost.
const LEAST_PAUSE: u64 = 5 * MILLISECOND;
const PAUSE_PER_BYTE: u64 = 25;
const PAUSE_PER_BYTE_OF_MAPS: u64 = 1000;
/// Memory without a guard page below it is taken for a coroutine's stack up to this size, and beyond
/// it for a heap, of which a stack is only a speck.
const UNGUARDED_BYTES: u64 = 4 << 20;

pub struct DeepStacks {
    threads: FxHashMap<u32, ThreadStacks>,
    /// The process and the latest short copy of each thread that is due for a read.
    wanted: FxHashMap<u32, (u32, Range<u64>)>,
    /// The tops of the stacks that a copy has covered whole, for the sampler.
    pub tops: FxHashMap<u32, u64>,
    /// The running time that one sample stands for.
    period: u64,
}

pub struct StackRead {
    pub time: u64,
    pub pid: u32,
    pub tid: u32,
    pub start: u64,
    pub bytes: Vec<u8>,
}

#[derive(Default)]
struct ThreadStacks {
    /// Where the stack that it was born with ends, once we have asked.
    own_top: Option<Option<u64>>,
    /// The last other memory that it ran on, and whether all of that is stack.
    other: Option<(Range<u64>, bool)>,
    pause: u64,
    sampled_at: u64,
}

impl DeepStacks {
    pub fn new(period: u64) -> DeepStacks {
        let (threads, wanted, tops) = Default::default();
        DeepStacks { threads, wanted, tops, period }
    }

    /// Notes a copy that may fall short. Returns it without what lies beyond the stack: the environment,
    /// or a neighbouring mapping.
    pub fn observe<'a>(&mut self, time: u64, pid: u32, tid: u32, copy: StackCopy<'a>) -> StackCopy<'a> {
        let thread = self.threads.entry(tid).or_default();
        // Samples can be much further apart than asked. The stitcher wants reads by this same clock.
        let step = time.saturating_sub(thread.sampled_at).min(LONGEST_STEP_NS).max(self.period);
        (thread.pause, thread.sampled_at) = (thread.pause.saturating_sub(step), time);
        match thread.own_top_above(copy.start) {
            Some(top) if top <= copy.end() => {
                self.tops.insert(tid, top);
                return StackCopy { bytes: &copy.bytes[..(top - copy.start) as usize], ..copy };
            }
            _ if thread.pause == 0 => _ = self.wanted.insert(tid, (pid, copy.start..copy.end())),
            _ => {}
        }
        copy
    }

    pub fn forget(&mut self, tid: u32) {
        self.threads.remove(&tid);
        self.wanted.remove(&tid);
        self.tops.remove(&tid);
    }

    /// A new slice has none of the reads so far.
    pub fn begin_slice(&mut self) {
        self.threads.values_mut().for_each(|thread| thread.pause = 0);
    }

    /// Reads the stacks whose copies fell short since the last call.
    pub fn read(&mut self) -> Vec<StackRead> {
        let (mut reads, mut total) = (Vec::new(), 0);
        for (tid, (pid, copied)) in self.wanted.drain() {
            let Some(thread) = self.threads.get_mut(&tid).filter(|_| total < MOST_BYTES) else { continue };
            thread.pause = LEAST_PAUSE;
            let Some(top) = thread.top(pid, tid, copied.start).filter(|&top| top > copied.end) else {
                continue;
            };
            let mut bytes = vec![0; (top - copied.start).min(MOST_BYTES) as usize];
            let time = clock::now();
            let length = procfs::read_memory(tid, copied.start, &mut bytes);
            bytes.truncate(length);
            thread.pause += length as u64 * PAUSE_PER_BYTE;
            if length as u64 > copied.end - copied.start {
                total += length as u64;
                reads.push(StackRead { time, pid, tid, start: copied.start, bytes });
            }
        }
        reads
    }
}

impl ThreadStacks {
    fn own_top_above(&self, sp: u64) -> Option<u64> {
        self.own_top?.filter(|top| top.checked_sub(sp).is_some_and(|depth| depth <= MOST_BYTES))
    }

    /// Where the stack that `sp` points into ends.
    fn top(&mut self, pid: u32, tid: u32, sp: u64) -> Option<u64> {
        self.own_top
            .get_or_insert_with(|| if pid == tid { main_stack_top(pid) } else { thread_stack_top(tid) });
        if let Some(top) = self.own_top_above(sp) {
            return Some(top);
        }
        if !self.other.as_ref().is_some_and(|(area, _)| area.contains(&sp)) {
            let maps = procfs::maps(tid);
            self.pause += maps.len() as u64 * PAUSE_PER_BYTE_OF_MAPS;
            self.other = area_around(&maps, sp);
        }
        self.other.as_ref().and_then(|(area, is_stack)| is_stack.then_some(area.end))
    }
}

fn main_stack_top(pid: u32) -> Option<u64> {
    // The entry routine's frame may include the argument count.
    Some(Stat::of_thread(pid)?.first_stack_pointer()).filter(|&sp| sp != 0).map(|sp| (sp + 16) & !7)
}

/// glibc keeps a thread's descriptor just above its stack, and tells the kernel of a list in it.
#[expect(unsafe_code, reason = "get_robust_list has no safe interface")]
fn thread_stack_top(tid: u32) -> Option<u64> {
    let (mut head, mut size) = (0u64, 0usize);
    // SAFETY: the call writes a pointer to `head` and a size to `size`.
    let status = unsafe { libc::syscall(libc::SYS_get_robust_list, tid, &raw mut head, &raw mut size) };
    (status == 0 && head != 0).then_some(head & !7)
}

/// The mapping that holds `sp`, and whether it looks like a stack.
fn area_around(maps: &[u8], sp: u64) -> Option<(Range<u64>, bool)> {
    let mut guard_end = None;
    for area in procfs::areas(maps) {
        let (start, end) = (area.addresses.start, area.addresses.end);
        if area.addresses.contains(&sp) {
            return Some((start..end, guard_end == Some(start) || end - start < UNGUARDED_BYTES));
        }
        guard_end = (area.permissions.starts_with(b"---") && end - start <= 1 << 20).then_some(end);
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_heap_is_not_read_as_a_stack() {
        let maps =
            b"1000000-2000000 rw-p 0 0:0 0 \n3000000-3001000 ---p 0 0:0 0 \n3001000-4000000 rw-p 0 0:0 0 \n";
        assert_eq!(area_around(maps, 0x1800000), Some((0x1000000..0x2000000, false)));
        assert_eq!(area_around(maps, 0x3800000), Some((0x3001000..0x4000000, true)));
    }
}
