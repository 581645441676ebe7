//! What samplers produce, and the pair of reused buffers in which it crosses to the merging thread.
//!
//! Invariant: a batch holds everything that happened up to its `until`, so it can be sorted alone.

use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, TryRecvError, channel};

use rustc_hash::FxHashMap;
use unspool_core::binary::TransferKind;
use unspool_core::events::{
    Finding, Registers, SpanName, StackCopy, StackEnd, TaskChange, Totals, UserStack, Word,
};
use unspool_core::spool::Block;

use super::clock::MILLISECOND;
use super::interpreters::Calls;
use super::procfs::Region;

/// Beyond this a batch takes no more samples, and counts them as lost. It gets that far only while the
/// merging thread is kept from the CPU, as among hundreds of busy threads.
const MOST_BYTES: usize = 128 << 20;
/// A buffer that grew past this in a stall shrinks again.
const USUAL_BYTES: usize = 6 << 20;
/// How long a batch may wait if nothing in it is urgent. Work in fewer, larger pieces costs less, as
/// each begins with cold caches. Even an empty batch is sent then, so that the file keeps being written.
const PATIENCE: u64 = 150 * MILLISECOND;
/// A batch with this many bytes of stacks is a large enough piece.
const WORTH_SENDING: usize = 1 << 20;

#[derive(Default)]
pub struct Batch {
    pub records: Vec<Record>,
    pub stacks: Stacks,
    pub until: u64,
    /// Samples that the kernel or this batch had no room for.
    pub lost: u64,
    /// How many of the records can wait, because they need nothing read from a live process.
    pub not_urgent: usize,
    /// Travels back to the sampler: where each thread's stack ends, if that is known.
    pub stack_tops: FxHashMap<u32, u64>,
    /// Travels back too: a JIT's list of names, or a goroutine's stack, must be read soon after its samples.
    pub follows_runtime: bool,
}

/// Times are those of `clock::now`.
pub struct Record {
    pub time: u64,
    pub pid: u32,
    pub tid: u32,
    pub kind: RecordKind,
}

pub enum RecordKind {
    Sample {
        weight: u64,
        stack: StackIndex,
    },
    /// Where the thread is as it leaves the CPU. A `Switch` of that moment says why.
    Leaving(StackIndex),
    /// The thread has woken another. It has no stack if it is not known to be a recorded one.
    Waking {
        woken: u32,
        stack: Option<StackIndex>,
    },
    /// The id by which `Waking` names the thread, where that is not its own.
    OuterId(u32),
    Hit(Hit),
    /// Hits of probes were lost.
    LostHits,
    Mapping(Box<Region>),
    Task(TaskChange),
    /// The process ran before the recording began, so only /proc knows its threads and mappings.
    Running,
    /// Sampling began.
    Began,
    /// Changes to threads or mappings were lost.
    Gap,
    /// The id of the thread's cgroup, for the sample that follows.
    Cgroup(u64),
    Cut(Box<Cut>),
}

/// The end of a slice, or of the whole recording.
#[derive(Clone, Default)]
pub struct Cut {
    /// Both are of the run so far.
    pub totals: Totals,
    pub findings: Vec<Finding>,
    /// Those that were caught since the last cut.
    pub crashes: Vec<Block>,
    /// Why what is held in memory is to be written out, if it is.
    pub cause: Option<String>,
}

/// Zero is the idle task or one outside our pid namespace, and -1 a thread that is already gone.
pub fn is_visible(pid: u32, tid: u32) -> bool {
    ![pid, tid].iter().any(|&id| id == 0 || id == u32::MAX)
}

/// A thread has come to a probe.
pub struct Hit {
    pub site: Arc<Site>,
    pub pc: u64,
    pub sp: u64,
    /// The return address, if this is the start of a function or a return.
    pub to: u64,
}

/// What a probed instruction means for calls. It can mean several things, in this order.
#[derive(Default)]
pub struct Site {
    /// A call may have just returned to it.
    pub follows_call: bool,
    pub begins: Option<Arc<SpanName>>,
    /// The function that begins here has ways to jump to another that are passed too often to be probed.
    pub may_jump_unseen: bool,
    /// It jumps to another function, which will return in the place of this one.
    pub jumps_away: bool,
    pub returns: bool,
    /// The function that it returns from, if that is a traced one.
    pub ends: Option<Arc<SpanName>>,
    /// It leads to an instruction that `begins` a call, though the same call goes on.
    pub goes_on: Option<TransferKind>,
    /// It jumps to this function. A call of it that has come here by tail calls goes on.
    pub jumps_back_to: Option<Arc<SpanName>>,
}

/// The stacks of a batch, packed end to end.
#[derive(Default)]
pub struct Stacks {
    entries: Vec<(Range<usize>, User<Range<usize>>)>,
    kernel: Vec<Word>,
    bytes: Vec<u8>,
    /// An interpreter's calls, for the stacks that have some, and how many bytes they take.
    calls: FxHashMap<usize, Calls>,
    call_bytes: usize,
}

#[derive(Clone, Copy)]
pub struct StackIndex(usize);

/// The user-space half of a stack, whose copy is a `C`.
#[expect(clippy::large_enum_variant, reason = "nearly every stack is a copy")]
pub enum User<C> {
    Copy { registers: Registers, start: u64, bytes: C },
    Absent(StackEnd),
}

impl Batch {
    pub fn push(&mut self, time: u64, pid: u32, tid: u32, kind: RecordKind) {
        self.records.push(Record { time, pid, tid, kind });
    }

    /// Says whether another stack or switch fits.
    pub fn has_room(&self) -> bool {
        self.size() < MOST_BYTES
    }

    pub fn size(&self) -> usize {
        let Stacks { entries, kernel, bytes, call_bytes, .. } = &self.stacks;
        let stacks = size_of_val(&entries[..]) + size_of_val(&kernel[..]) + bytes.len() + call_bytes;
        size_of_val(&self.records[..]) + stacks
    }

    pub fn urgent(&self) -> usize {
        self.records.len() - self.not_urgent
    }

    fn clear(&mut self) {
        if self.stacks.bytes.len() < USUAL_BYTES / 2 {
            self.stacks.bytes.shrink_to(USUAL_BYTES);
        }
        self.records.clear();
        self.stacks.clear();
        (self.lost, self.not_urgent) = (0, 0);
    }
}

impl Stacks {
    /// Adds a stack whose copy comes in pieces, as it does where a ring wraps around.
    pub fn add(&mut self, kernel: impl Iterator<Item = Word>, user: User<[&[u8]; 2]>) -> StackIndex {
        let (first_word, first_byte) = (self.kernel.len(), self.bytes.len());
        self.kernel.extend(kernel);
        let user = match user {
            User::Copy { registers, start, bytes } => {
                bytes.iter().for_each(|piece| self.bytes.extend_from_slice(piece));
                User::Copy { registers, start, bytes: first_byte..self.bytes.len() }
            }
            User::Absent(end) => User::Absent(end),
        };
        self.entries.push((first_word..self.kernel.len(), user));
        StackIndex(self.entries.len() - 1)
    }

    pub fn get(&self, index: StackIndex) -> (&[Word], UserStack<'_>) {
        let (kernel, user) = &self.entries[index.0];
        let user = match user {
            User::Copy { registers, start, bytes } => UserStack::Copy {
                registers,
                copy: StackCopy { start: *start, bytes: &self.bytes[bytes.clone()] },
            },
            User::Absent(end) => UserStack::Frames { frames: &[], end: *end },
        };
        (&self.kernel[kernel.clone()], user)
    }

    pub fn set_calls(&mut self, index: StackIndex, calls: Option<Calls>) {
        if let Some(calls) = calls {
            self.call_bytes += size_of_val(&*calls);
            self.calls.insert(index.0, calls);
        }
    }

    pub fn calls(&self, index: StackIndex) -> Option<&Calls> {
        self.calls.get(&index.0)
    }

    pub fn clear(&mut self) {
        (self.calls, self.call_bytes) = Default::default();
        self.entries.clear();
        self.kernel.clear();
        self.bytes.clear();
    }
}

/// The sampler's end. It never waits: while the other batch is in use, this one keeps filling.
pub struct Feed {
    pub batch: Batch,
    sent_until: u64,
    full: Sender<Batch>,
    spare: Receiver<Batch>,
}

/// The merging thread's end.
pub struct Intake {
    full: Receiver<Batch>,
    spare: Sender<Batch>,
    /// A third batch is in use while this is.
    peeked: Option<Batch>,
}

pub fn double_buffer() -> (Feed, Intake) {
    let (send_full, full) = channel();
    let (send_spare, spare) = channel();
    let intake = Intake { full, spare: send_spare, peeked: None };
    intake.give_back(Batch::default());
    (Feed { batch: Batch::default(), sent_until: 0, full: send_full, spare }, intake)
}

impl Feed {
    /// Passes the batch on if it can. Returns false once nobody takes batches any more.
    pub fn hand_over(&mut self) -> bool {
        let can_wait = self.batch.urgent() == 0 && self.batch.stacks.bytes.len() < WORTH_SENDING;
        if can_wait && self.batch.until < self.sent_until + PATIENCE {
            return true;
        }
        match self.spare.try_recv() {
            Ok(spare) => {
                self.sent_until = self.batch.until;
                self.full.send(std::mem::replace(&mut self.batch, spare)).is_ok()
            }
            Err(error) => error == TryRecvError::Empty,
        }
    }

    pub fn finish(self) {
        // If the merging thread has ended, joining it gives the reason.
        let _ = self.full.send(self.batch);
    }
}

impl Intake {
    /// The next batch, sorted by time.
    pub fn take(&mut self) -> Option<Batch> {
        let mut batch = self.peeked.take().or_else(|| self.full.recv().ok())?;
        batch.records.sort_by_key(|record| record.time);
        Some(batch)
    }

    /// Waits for the next batch while the one before it is still in use.
    pub fn peek(&mut self) -> Option<&Batch> {
        self.give_back(Batch::default());
        self.peeked = self.full.recv().ok();
        self.peeked.as_ref()
    }

    pub fn give_back(&self, mut batch: Batch) {
        if self.peeked.is_none() {
            batch.clear();
            // The feed is gone after its last batch.
            let _ = self.spare.send(batch);
        }
    }
}
