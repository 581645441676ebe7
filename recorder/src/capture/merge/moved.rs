//! Finds code that `mremap` has moved, of which perf events say nothing.
//!
//! Before a batch is merged, the mappings of its busy processes are set against what the records have
//! told. Where they differ, nobody knows when the code changed, so the batch's samples there go nameless.

use std::ops::Range;

use rustc_hash::FxHashMap;
use unspool_core::address::{FileOffset, ProcessAddr};
use unspool_core::events::{Code, Mapping, Module, ModuleKind, TaskChange, UserStack};

use super::binaries::Backing;
use super::processes::Processes;
use super::stream::Stream;
use crate::capture::batch::{Batch, Intake, Record, RecordKind};
use crate::capture::procfs::Region;
use crate::capture::{ARCH, clock};

/// A process must run this many times as long as its last check took before it is checked again.
const BUDGET: u64 = 500;
/// Most processes end before they have this many samples, and are never checked.
const LEAST_SAMPLES: u64 = 5;
/// Both are so many times larger for a machine that is always recorded.
const FRUGALITY: u64 = 20;

pub struct MovedCode {
    /// The running time that one sample stands for.
    period: u64,
    frugality: u64,
    /// The samples that each process must still give before its next check.
    waits: FxHashMap<u32, u64>,
}

pub struct Move {
    pub pid: u32,
    pub tid: u32,
    pub region: Region,
    /// From the last moment that the records vouch for until the check.
    pub unknown: Range<u64>,
    /// Whether other code lay there.
    pub replaces: bool,
}

impl MovedCode {
    pub fn new(period: u64, is_frugal: bool) -> MovedCode {
        MovedCode { period, frugality: if is_frugal { FRUGALITY } else { 1 }, waits: FxHashMap::default() }
    }

    pub fn forget(&mut self, pid: u32) {
        self.waits.remove(&pid);
    }

    pub fn find(
        &mut self,
        batch: &Batch,
        intake: &mut Intake,
        processes: &mut Processes,
        stream: &mut Stream,
    ) -> Vec<Move> {
        let mut due = FxHashMap::default();
        for record in batch.records.iter().filter(|record| matches!(record.kind, RecordKind::Sample { .. })) {
            let wait = self.waits.entry(record.pid).or_insert(LEAST_SAMPLES * self.frugality);
            *wait = wait.saturating_sub(1);
            if *wait == 0 {
                due.insert(record.pid, record.tid);
            }
        }
        let mut moves = Vec::new();
        for (pid, tid) in due {
            let before = clock::thread_cpu();
            moves.extend(check(pid, tid, batch, processes, stream));
            let wait = ((clock::thread_cpu() - before) * BUDGET / self.period).max(LEAST_SAMPLES);
            self.waits.insert(pid, wait * self.frugality);
        }
        if moves.is_empty() {
            return moves;
        }
        // An ordinary mapping may have come after the batch, and its record is then in the next one.
        let Some(next) = intake.peek() else { return Vec::new() };
        moves.retain(|moved| {
            let is_told =
                next.records.iter().any(|record| record.pid == moved.pid && changes(record, &moved.region));
            next.until > moved.unknown.end && !is_told
        });
        moves
    }
}

fn check(pid: u32, tid: u32, batch: &Batch, processes: &mut Processes, stream: &mut Stream) -> Vec<Move> {
    let (regions, seen_at) = (processes.host.executable_regions(tid), processes.host.now());
    let records = || batch.records.iter().filter(|record| record.pid == pid);
    let news: Vec<&Record> =
        records().filter(|record| !matches!(record.kind, RecordKind::Sample { .. })).collect();
    let mut moves = Vec::new();
    for region in regions.into_iter().filter(|region| !region.is_special()) {
        let address = region.addresses.start;
        let told = news.iter().rfind(|record| changes(record, &region));
        let expected = match told.map(|record| &record.kind) {
            Some(RecordKind::Mapping(old)) if old.addresses.contains(&address) => {
                if (&old.path, old.offset_at(address)) == (&region.path, region.offset) {
                    continue;
                }
                Some(match processes.backing(pid, tid, old, stream) {
                    Backing::File(module, offset) => {
                        Backing::File(module, offset.wrapping_add(address - old.addresses.start))
                    }
                    other => other,
                })
            }
            Some(RecordKind::Task(TaskChange::Exec { .. })) => None,
            // What the process has inherited, or has in part, is compared at its next check.
            Some(_) => continue,
            None => match stream.space(pid).code_at(ProcessAddr(address)) {
                Some(code) if stream.module(code.module).kind == ModuleKind::Jit => {
                    // Memory may be announced as code before the program has copied its own into it.
                    let copies = processes.copies_in(pid, tid, &region, stream);
                    if copies.first().is_some_and(|copy| copy.start.0 == address) {
                        moves.push(Move { pid, tid, region, unknown: 0..seen_at, replaces: false });
                        continue;
                    }
                    Some(Backing::Memory)
                }
                Some(Code { module, offset }) => {
                    let path = stream.module(module).path.trim_end_matches(Module::DISPLACED);
                    if (path.as_ref(), offset.0) == (region.file_path(), region.offset) {
                        continue;
                    }
                    Some(Backing::File(module, offset.0))
                }
                None => None,
            },
        };
        let has_moved = match expected {
            None => records().any(|record| runs_in(record, &region, batch)),
            Some(old) => match (old, processes.backing(pid, tid, &region, stream)) {
                (Backing::File(old, was_at), Backing::File(new, is_at)) => {
                    was_at != is_at || stream.module(old).identity != stream.module(new).identity
                }
                (Backing::File(module, offset), Backing::Memory) => {
                    let (start, end) = (ProcessAddr(address), ProcessAddr(region.addresses.end));
                    !processes.holds_copy(
                        tid,
                        &Mapping { start, end, offset: FileOffset(offset), module },
                        stream,
                    )
                }
                (Backing::Memory, Backing::File(..)) => true,
                _ => false,
            },
        };
        if has_moved {
            let unknown = told.map_or(0, |record| record.time + 1)..seen_at;
            moves.push(Move { pid, tid, region, unknown, replaces: expected.is_some() });
        }
    }
    moves
}

/// Whether a record of its process can have changed what lies in `region`.
fn changes(record: &Record, region: &Region) -> bool {
    match &record.kind {
        RecordKind::Mapping(new) => {
            new.addresses.start < region.addresses.end && region.addresses.start < new.addresses.end
        }
        RecordKind::Task(TaskChange::Start { .. }) => record.pid == record.tid,
        RecordKind::Task(TaskChange::Exec { .. }) | RecordKind::Running => true,
        _ => false,
    }
}

fn runs_in(record: &Record, region: &Region, batch: &Batch) -> bool {
    let RecordKind::Sample { stack, .. } = record.kind else { return false };
    let UserStack::Copy { registers, .. } = batch.stacks_of(record).get(stack).1 else { return false };
    registers.get(ARCH.pc()).is_some_and(|pc| region.addresses.contains(&pc.0))
}
