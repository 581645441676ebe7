//! What samplers produce, and the pair of reused buffers in which it crosses to the merging thread.
//!
//! Invariant: a batch holds everything that happened up to its `until`, so it can be sorted alone.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, TryRecvError, channel};

use unspool_core::binary::TransferKind;
use unspool_core::events::{Finding, SpanName, TaskChange, Totals};
use unspool_core::spool::Block;

use super::advice::Advice;
use super::clock::MILLISECOND;
use super::procfs::Region;
use super::stacks::{StackIndex, Stacks};

/// Beyond this a batch, or a lane of it, takes no more samples, and counts them as lost. It gets that far only while the
/// merging thread is kept from the CPU, as among hundreds of busy threads.
const MOST_BYTES: usize = 128 << 20;
/// How long a batch may wait if nothing in it is urgent. Work in fewer, larger pieces costs less, as
/// each begins with cold caches. Even an empty batch is sent then, so that the file keeps being written.
const PATIENCE: u64 = 150 * MILLISECOND;
/// A batch with this many bytes is a large enough piece.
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
    /// On a large machine, what each lane of CPUs has given. `Intake` moves their records here.
    pub lanes: Vec<Batch>,
    pub advice: Advice,
}

/// Times are those of `clock::now`.
pub struct Record {
    pub time: u64,
    pub pid: u32,
    pub tid: u32,
    pub kind: RecordKind,
    /// Which of `Batch::lanes` has its stack.
    lane: Option<u16>,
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

impl Batch {
    pub fn push(&mut self, time: u64, pid: u32, tid: u32, kind: RecordKind) {
        self.records.push(Record { time, pid, tid, kind, lane: None });
    }

    /// Says whether another stack or switch fits.
    pub fn has_room(&self) -> bool {
        self.size() < MOST_BYTES
    }

    /// Without its lanes, each of which has as much room again.
    pub fn size(&self) -> usize {
        size_of_val(&self.records[..]) + self.stacks.size()
    }

    pub fn urgent(&self) -> usize {
        self.records.len() - self.not_urgent + self.lanes.iter().map(Batch::urgent).sum::<usize>()
    }

    pub fn stacks_of(&self, record: &Record) -> &Stacks {
        record.lane.map_or(&self.stacks, |lane| &self.lanes[usize::from(lane)].stacks)
    }

    fn gather(&mut self) {
        for (part, lane) in self.lanes.iter_mut().zip(0..) {
            self.records.extend(part.records.drain(..).map(|record| Record { lane: Some(lane), ..record }));
            self.lost += part.lost;
        }
        self.records.sort_by_key(|record| record.time);
    }

    fn clear(&mut self) {
        self.records.clear();
        self.stacks.clear();
        self.lanes.iter_mut().for_each(Batch::clear);
        (self.lost, self.not_urgent) = (0, 0);
    }
}

/// Takes out of the advice what these records, which the merging thread has not seen, may have made wrong.
pub fn withdraw_outdated(advice: &mut Advice, records: &[Record]) {
    for record in records {
        match record.kind {
            RecordKind::Task(TaskChange::Start { .. }) if record.pid != record.tid => {}
            RecordKind::Mapping(_) | RecordKind::Task(TaskChange::Start { .. } | TaskChange::Exec { .. }) => {
                advice.spaces.remove(&record.pid);
            }
            RecordKind::Gap => advice.spaces.clear(),
            _ => {}
        }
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
        let size = self.batch.size() + self.batch.lanes.iter().map(Batch::size).sum::<usize>();
        let can_wait = self.batch.urgent() == 0 && size < WORTH_SENDING;
        if can_wait && self.batch.until < self.sent_until + PATIENCE {
            return true;
        }
        match self.spare.try_recv() {
            Ok(mut spare) => {
                withdraw_outdated(&mut spare.advice, &self.batch.records);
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
        batch.gather();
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn advice_on_a_process_ends_with_a_change_that_its_giver_had_not_seen() {
        let (mut feed, mut intake) = double_buffer();
        feed.batch.push(1, 0, 0, RecordKind::Began);
        assert!(feed.hand_over());
        let mut batch = intake.take().unwrap();
        batch.advice.spaces.extend((1..=4).map(|pid| (pid, Default::default())));
        intake.give_back(batch);

        let start = || RecordKind::Task(TaskChange::Start { parent_pid: 1, parent_tid: 1 });
        feed.batch.push(2, 1, 5, start());
        feed.batch.push(3, 2, 2, start());
        feed.batch.push(4, 3, 3, RecordKind::Task(TaskChange::Exec { name: "other".into() }));
        assert!(feed.hand_over());
        assert_eq!(
            [1, 2, 3, 4].map(|pid| feed.batch.advice.spaces.contains_key(&pid)),
            [true, false, false, true]
        );
    }
}
