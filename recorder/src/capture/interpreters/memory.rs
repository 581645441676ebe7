//! Another process's memory at one moment, read in blocks.
//!
//! The thread waits meanwhile, and each system call costs as much as several blocks. A thread's next reading
//! needs mostly the blocks of its last, so those are fetched at once.

use std::io::IoSliceMut;

use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;
use rustc_hash::FxHashMap;
use unspool_core::events::StackCopy;
use unspool_core::memory::Memory;

use crate::capture::procfs;

const BLOCK: usize = 1024;
/// What one system call takes.
const MOST_RANGES: usize = 1024;
/// A reading that needs more has gone astray.
const MOST_BLOCKS: usize = 1 << 15;

/// A block stays in the plan until so many readings have done without it.
const PATIENCE: u8 = 6;

/// The numbers of some blocks in order, each with how many readings ago it was asked for.
pub type Plan = Vec<(u64, u8)>;

#[derive(Default)]
pub struct Blocks {
    tid: u32,
    bytes: Vec<u8>,
    /// For each block in `bytes`: its place there, and how many readings ago it was asked for.
    blocks: FxHashMap<u64, (usize, u8)>,
}

impl Memory for Blocks {
    fn read(&mut self, address: u64, buffer: &mut [u8]) -> usize {
        let mut done = 0;
        while done < buffer.len()
            && let Some(at) = address.checked_add(done as u64)
            && let Some(block) = self.block(at / BLOCK as u64)
        {
            let held = &block[at as usize % BLOCK..];
            let length = held.len().min(buffer.len() - done);
            buffer[done..][..length].copy_from_slice(&held[..length]);
            done += length;
        }
        done
    }
}

impl Blocks {
    /// Forgets all that was read.
    pub fn begin(&mut self, tid: u32, plan: Option<&mut Plan>) {
        self.tid = tid;
        self.blocks.clear();
        plan.into_iter().flat_map(|plan| plan.chunks(MOST_RANGES)).for_each(|blocks| self.fetch(blocks));
    }

    /// The blocks that the next reading is likely to need.
    pub fn plan(&self) -> Plan {
        let blocks = self.blocks.iter().map(|(&block, &(_, age))| (block, age));
        let mut plan: Plan = blocks.filter(|&(_, age)| age < PATIENCE).collect();
        plan.sort_unstable();
        plan
    }

    /// Whether the process still has what was read at `word`, and still has `stack` but for one stretch of
    /// `leeway` bytes.
    pub fn is_unchanged(&mut self, word: u64, stack: StackCopy, leeway: usize) -> bool {
        let (mut word_now, mut stack_now) = ([0; 8], vec![0; stack.bytes.len()]);
        let ranges = [(word, 8), (stack.start, stack.bytes.len())];
        let ranges = ranges.map(|(base, len)| RemoteIoVec { base: base as usize, len });
        let buffers = &mut [IoSliceMut::new(&mut word_now), IoSliceMut::new(&mut stack_now)];
        let is_read =
            process_vm_readv(Pid::from_raw(self.tid as i32), buffers, &ranges) == Ok(8 + stack.bytes.len());
        let changed_bytes = || {
            let changes = || stack.bytes.iter().zip(&stack_now).map(|(then, now)| then != now);
            Some(changes().rposition(|it| it)? + 1 - changes().position(|it| it)?)
        };
        is_read
            && self.word(word) == Some(u64::from_le_bytes(word_now))
            && (stack_now == stack.bytes || changed_bytes() <= Some(leeway))
    }

    fn block(&mut self, number: u64) -> Option<&[u8]> {
        if !self.blocks.contains_key(&number) && self.blocks.len() < MOST_BLOCKS {
            let (tid, start) = (self.tid, self.blocks.len() * BLOCK);
            (procfs::read_memory(tid, number * BLOCK as u64, self.room(1)) == BLOCK).then_some(())?;
            self.blocks.insert(number, (start, 0));
        }
        let (start, age) = self.blocks.get_mut(&number)?;
        *age = 0;
        Some(&self.bytes[*start..][..BLOCK])
    }

    /// Stops at a block that is gone.
    fn fetch(&mut self, blocks: &[(u64, u8)]) {
        let range =
            |run: &[(u64, u8)]| RemoteIoVec { base: run[0].0 as usize * BLOCK, len: run.len() * BLOCK };
        let ranges: Vec<_> = blocks.chunk_by(|block, next| block.0 + 1 == next.0).map(range).collect();
        let (pid, start) = (Pid::from_raw(self.tid as i32), self.blocks.len() * BLOCK);
        let length = process_vm_readv(pid, &mut [IoSliceMut::new(self.room(blocks.len()))], &ranges);
        let places = (start..).step_by(BLOCK).take(length.unwrap_or(0) / BLOCK);
        self.blocks.extend(blocks.iter().zip(places).map(|(&(block, age), place)| (block, (place, age + 1))));
    }

    /// Where the next blocks go.
    fn room(&mut self, count: usize) -> &mut [u8] {
        let (start, end) = (self.blocks.len() * BLOCK, (self.blocks.len() + count) * BLOCK);
        self.bytes.resize(self.bytes.len().max(end), 0);
        &mut self.bytes[start..end]
    }
}
