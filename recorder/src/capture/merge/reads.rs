//! What the merging thread reads from live processes. The records lag behind, so each read waits until they reach its time.

use std::ops::Range;

use unspool_core::events::StackCopy;

use super::Merger;
use super::deep::StackRead;
use super::go_calls::CallRead;
use super::moved::Move;
use super::onlooker::CommandLine;
use super::waits::{Polled, Queued};
use crate::capture::batch::{Batch, Intake};
use crate::capture::procfs::Region;

pub(super) enum Read {
    Deep(StackRead),
    GoCall(CallRead),
    Waiting(Polled),
    Queued(Queued),
    CommandLine(CommandLine),
    /// By `time`, the thread had ended.
    Gone {
        time: u64,
        pid: u32,
        tid: u32,
    },
    /// From `time` on, other code may lie at these addresses.
    Doubt {
        time: u64,
        pid: u32,
        tid: u32,
        addresses: Range<u64>,
    },
    Mapping {
        time: u64,
        pid: u32,
        tid: u32,
        region: Region,
    },
}

impl Read {
    pub(super) fn time(&self) -> u64 {
        match self {
            Read::Deep(read) => read.time,
            Read::GoCall(read) => read.time,
            Read::Waiting(polled) => polled.time,
            Read::Queued(queued) => queued.time,
            Read::CommandLine(line) => line.time,
            Read::Gone { time, .. } | Read::Doubt { time, .. } | Read::Mapping { time, .. } => *time,
        }
    }
}

impl Merger {
    pub(super) fn read_live_stacks(&mut self) {
        self.reads.extend(self.deep.read().into_iter().map(Read::Deep));
        self.reads.extend(self.go_calls.read(&*self.processes.host).into_iter().map(Read::GoCall));
        let polled = self.waits.poll(&*self.processes.host, &mut self.call_reader);
        self.reads.extend(polled.into_iter().map(Read::Waiting));
        self.reads.extend(self.waits.read_queues(&*self.processes.host).into_iter().map(Read::Queued));
    }

    pub(super) fn find_moved_code(&mut self, batch: &Batch, intake: &mut Intake) {
        let Some(moved) = &mut self.moved else { return };
        let moves = moved.find(batch, intake, &mut self.processes, &mut self.stream);
        for Move { pid, tid, region, unknown, replaces } in moves {
            if replaces {
                let addresses = region.addresses.clone();
                self.reads.push_back(Read::Doubt { time: unknown.start, pid, tid, addresses });
            }
            let time = if replaces { unknown.end } else { unknown.start };
            self.reads.push_back(Read::Mapping { time, pid, tid, region });
            self.reads.make_contiguous().sort_by_key(Read::time);
        }
    }

    pub(super) fn apply(&mut self, read: Read) {
        match read {
            Read::Deep(StackRead { pid, tid, start, bytes, .. }) if self.processes.knows(pid, tid) => {
                self.stream.stack_read(pid, tid, StackCopy { start, bytes: &bytes });
            }
            Read::GoCall(read) => self.go_calls.pass_on(read, &mut self.stream),
            Read::Waiting(Polled { pid, tid, stacks, stack, .. }) if self.waits.lacks_stack(tid) => {
                let user = self.user_stack(pid, tid, &[], stacks.get(stack).1);
                let needs = self.needs(pid, user);
                self.waits.place(tid, &[], user, needs, stacks.calls(stack).cloned());
            }
            Read::Gone { time, pid, tid }
                if self.processes.has(pid, tid) && self.exits.iter().all(|exit| exit.2 != tid) =>
            {
                self.exits.push_back((time.max(self.stream.now()) + self.exit_delay, pid, tid));
            }
            Read::Queued(queued) => self.waits.explain_wakings(queued, &mut self.stream),
            Read::CommandLine(line) => self.processes.onlooker.take(line, &mut self.stream),
            Read::Doubt { pid, tid, addresses, .. } if self.processes.knows(pid, tid) => {
                self.processes.jits.map(pid, tid, addresses, &mut self.stream);
            }
            Read::Mapping { pid, tid, region, .. } => self.processes.map(pid, tid, &region, &mut self.stream),
            _ => {}
        }
    }
}
