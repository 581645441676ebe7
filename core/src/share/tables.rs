//! How each table of a profile is stored. Released files hold these types, so they never change.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::address::ElfAddr;
use crate::events::{Metric, ModuleId, State};
use crate::profile::{
    CodeLine, Detail, FileId, Frame, Function, FunctionId, FunctionName, InlinedCall, Location, LocationId,
    Loss, MachineCode, ModuleInfo, Process, ProcessId, RunId, RunInfo, Sample, Snapshot, SourceFile,
    SourceText, StackId, StackNode, Switch, Thread, ThreadId,
};
use crate::spool::wire::{self, Deltas, Wire};

/// The first block: the kind of each table, and how many rows it has.
pub const CONTENTS: u16 = 16;
pub type Contents = Vec<(u16, u64)>;

pub const MAX_ROWS_IN_BLOCK: usize = 1 << 18;

/// A row of a table. A block holds the index of its first row, and then `Packed`.
pub trait Row: Sized {
    const KIND: u16;
    const TABLE: &'static str;
    type Packed: Serialize + DeserializeOwned;

    fn pack(first: u32, rows: &[Self]) -> Self::Packed;
    fn unpack(first: u32, packed: Self::Packed) -> Option<Vec<Self>>;
}

/// Implements `Row` for a small table, whose rows are stored one after another.
macro_rules! by_rows {
    ($row:ty, $kind:literal, $table:literal, $stored:ty, $pack:expr, $unpack:expr) => {
        impl Row for $row {
            const KIND: u16 = $kind;
            const TABLE: &'static str = $table;
            type Packed = Vec<$stored>;

            fn pack(_: u32, rows: &[Self]) -> Self::Packed {
                rows.iter().cloned().map::<$stored, fn(Self) -> _>($pack).collect()
            }

            fn unpack(_: u32, packed: Self::Packed) -> Option<Vec<Self>> {
                Some(packed.into_iter().map::<Self, fn($stored) -> _>($unpack).collect())
            }
        }
    };
}
pub(super) use by_rows;

by_rows! {
    RunInfo, 17, "runs", (String, wire::Run, wire::Totals),
    |info| (info.label, Wire::pack(info.run), Wire::pack(info.totals)),
    |(label, run, totals)| RunInfo { label, run: run.unpack(), totals: totals.unpack(), ..RunInfo::default() }
}

by_rows!((RunId, wire::Finding), 32, "findings", (RunId, wire::Finding), |row| row, |row| row);

by_rows!(Metric, 18, "events", wire::Metric, Wire::pack, Wire::unpack);

by_rows! {
    ModuleInfo, 19, "modules", (wire::Module, Option<String>, Option<String>, [bool; 3]),
    |m| (Wire::pack(m.module), m.binary, m.debug_file, [m.has_unwind_info, m.has_names, m.has_lines]),
    |(module, binary, debug_file, [has_unwind_info, has_names, has_lines])| {
        let (module, wrong_builds) = (module.unpack(), Vec::new());
        ModuleInfo { module, binary, debug_file, wrong_builds, has_unwind_info, has_names, has_lines }
    }
}

/// A module's kind by name, where the table of modules has only the nearest of its own four.
pub type LaterKind = (ModuleId, String);
pub const SYMBOLIC: &str = "symbolic";

by_rows!(LaterKind, 35, "kinds of module", LaterKind, |row| row, |row| row);

by_rows! {
    Process, 20, "processes", (RunId, u32, String, Option<u64>),
    |process| (process.run, process.pid, process.name, process.cpu_ns),
    |(run, pid, name, cpu_ns)| Process { cpu_ns, ..Process::new(run, pid, name) }
}

by_rows! {
    Thread, 21, "threads", (ProcessId, u32, String, u64, u64),
    |thread| (thread.process, thread.tid, thread.name, thread.start, thread.end),
    |(process, tid, name, start, end)| Thread { process, tid, name, start, end }
}

by_rows! {
    SourceFile, 22, "source files", (String, Option<[u8; 16]>),
    |file| (file.path, file.md5),
    |(path, md5)| SourceFile { path, md5 }
}

#[derive(Serialize, Deserialize)]
pub enum Name {
    Known(String, Option<String>),
    Unknown(ElfAddr),
}

by_rows! {
    Function, 23, "functions", (ModuleId, Name),
    |function| match function.name {
        FunctionName::Known { name, signature } => (function.module, Name::Known(name, signature)),
        FunctionName::Unknown { start } => (function.module, Name::Unknown(start)),
    },
    |(module, name)| match name {
        Name::Known(name, signature) => Function::new(module, FunctionName::Known { name, signature }),
        Name::Unknown(start) => Function::new(module, FunctionName::Unknown { start }),
    }
}

/// The rest of a function, for those that have more than a module and a name.
pub type FunctionExtra = (FunctionId, Option<FileId>, Detail);

by_rows! {
    FunctionExtra, 34, "details of functions", (FunctionId, Option<FileId>, bool, u8),
    |(function, file, Detail { signature, path_parts })| (function, file, signature, path_parts),
    |(function, file, signature, path_parts)| (function, file, Detail { signature, path_parts })
}

/// Whether a function is the user's, for those of which that is settled.
pub type Owner = (FunctionId, bool);

by_rows!(Owner, 41, "owners of functions", Owner, |row| row, |row| row);

#[derive(Serialize, Deserialize)]
pub struct Locations {
    modules: Vec<ModuleId>,
    addresses: Deltas,
    is_return: Vec<bool>,
    frame_counts: Vec<u32>,
    /// For every frame of every location.
    functions: Deltas,
    files: Deltas,
    lines: Vec<u32>,
}

impl Row for Location {
    const KIND: u16 = 24;
    const TABLE: &'static str = "locations";
    type Packed = Locations;

    fn pack(_: u32, rows: &[Self]) -> Locations {
        let frames = || rows.iter().flat_map(|row| &row.frames);
        Locations {
            modules: rows.iter().map(|row| row.module).collect(),
            addresses: rows.iter().map(|row| row.address.0).collect(),
            is_return: rows.iter().map(|row| row.is_return).collect(),
            frame_counts: rows.iter().map(|row| row.frames.len() as u32).collect(),
            functions: frames().map(|frame| frame.function.0.into()).collect(),
            files: frames().map(|frame| from_file(frame.file)).collect(),
            lines: frames().map(|frame| frame.line).collect(),
        }
    }

    fn unpack(_: u32, packed: Locations) -> Option<Vec<Self>> {
        let mut frames = packed.functions.values().zip(packed.files.values()).zip(packed.lines);
        let mut next_frame = |_| {
            let ((function, file), line) = frames.next()?;
            Some(Frame { function: FunctionId(function.try_into().ok()?), file: to_file(file)?, line })
        };
        let rows = packed.modules.into_iter().zip(packed.addresses.values()).zip(packed.is_return);
        let rows = rows.zip(packed.frame_counts).map(|(((module, address), is_return), count)| {
            let frames = (0..count).map(&mut next_frame).collect::<Option<_>>()?;
            Some(Location { module, address: ElfAddr(address), is_return, frames })
        });
        rows.collect()
    }
}

#[derive(Serialize, Deserialize)]
pub struct Stacks {
    /// How many rows back the caller is; zero for an outermost frame.
    parents: Vec<u32>,
    locations: Vec<LocationId>,
    found_by: Vec<wire::FoundBy>,
}

impl Row for StackNode {
    const KIND: u16 = 25;
    const TABLE: &'static str = "stacks";
    type Packed = Stacks;

    fn pack(first: u32, rows: &[Self]) -> Stacks {
        Stacks {
            parents: rows.iter().zip(first..).map(|(row, id)| id.saturating_sub(row.parent.0)).collect(),
            locations: rows.iter().map(|row| row.location).collect(),
            found_by: rows.iter().map(|row| Wire::pack(row.found_by)).collect(),
        }
    }

    fn unpack(first: u32, packed: Stacks) -> Option<Vec<Self>> {
        let rows = packed
            .parents
            .into_iter()
            .zip(packed.locations)
            .zip(packed.found_by.unpack())
            .zip(first..u32::MAX);
        let rows = rows.map(|(((back, location), found_by), id)| {
            let parent = if back == 0 { StackId::EMPTY } else { StackId(id.checked_sub(back)?) };
            Some(StackNode { parent, location, found_by })
        });
        rows.collect()
    }
}

by_rows!(String, 26, "warnings", String, |warning| warning, |warning| warning);

#[derive(Serialize, Deserialize)]
pub struct Samples {
    times: Deltas,
    weights: Deltas,
    threads: Vec<ThreadId>,
    /// One more than the row, so that zero is the empty stack.
    stacks: Deltas,
    metrics: Vec<u16>,
    states: Vec<wire::State>,
    ends: Vec<wire::StackEnd>,
}

impl Row for Sample {
    const KIND: u16 = 27;
    const TABLE: &'static str = "samples";
    type Packed = Samples;

    fn pack(_: u32, rows: &[Self]) -> Samples {
        Samples {
            times: rows.iter().map(|row| row.time).collect(),
            weights: rows.iter().map(|row| row.weight).collect(),
            threads: rows.iter().map(|row| row.thread).collect(),
            stacks: rows.iter().map(|row| row.stack.0.wrapping_add(1).into()).collect(),
            metrics: rows.iter().map(|row| row.metric).collect(),
            states: rows.iter().map(|row| Wire::pack(row.state)).collect(),
            ends: rows.iter().map(|row| Wire::pack(row.end)).collect(),
        }
    }

    fn unpack(_: u32, packed: Samples) -> Option<Vec<Self>> {
        let (states, ends) = (packed.states.unpack(), packed.ends.unpack());
        let numbers = packed.times.values().zip(packed.weights.values()).zip(packed.stacks.values());
        let rows = numbers.enumerate().map(|(row, ((time, weight), stack))| {
            Some(Sample {
                time,
                weight,
                thread: *packed.threads.get(row)?,
                stack: StackId(u32::try_from(stack).ok()?.wrapping_sub(1)),
                metric: *packed.metrics.get(row)?,
                state: *states.get(row)?,
                end: *ends.get(row)?,
            })
        });
        rows.collect()
    }
}

// A row for each sample, which refines the two states that the table of samples has.
by_rows! {
    State, 40, "states of samples", u8,
    |state| match state {
        State::Running | State::Blocked => 0,
        State::Preempted => 1,
        State::Unsampled => 2,
        State::InferredBlocked => 3,
        State::InferredPreempted => 4,
    },
    |code| match code {
        1 => State::Preempted,
        2 => State::Unsampled,
        3 => State::InferredBlocked,
        4 => State::InferredPreempted,
        _ => State::Running,
    }
}

/// Its time, its crash and the thread that got it, and each thread with its stack plus one.
type StoredSnapshot = (u64, Option<wire::Crash>, Option<ThreadId>, Vec<(ThreadId, u32, wire::StackEnd)>);

by_rows! {
    Snapshot, 43, "snapshots", StoredSnapshot,
    |Snapshot { crash, crashed, samples }| {
        let threads = samples.iter().map(|it| (it.thread, it.stack.0.wrapping_add(1), Wire::pack(it.end)));
        (samples[0].time, Wire::pack(crash), crashed, threads.collect())
    },
    |(time, crash, crashed, threads)| {
        let samples = threads.into_iter().map(|(thread, stack, end)| {
            let (stack, end) = (StackId(stack.wrapping_sub(1)), end.unpack());
            Sample { time, weight: 1, thread, stack, metric: 0, state: State::Running, end }
        });
        Snapshot { crash: crash.unpack(), crashed, samples: samples.collect() }
    }
}

impl Row for Switch {
    const KIND: u16 = 28;
    const TABLE: &'static str = "context switches";
    type Packed = (Deltas, Vec<ThreadId>, Vec<wire::Schedule>);

    fn pack(_: u32, rows: &[Self]) -> Self::Packed {
        let (threads, states) = rows.iter().map(|row| (row.thread, wire::Schedule::pack(row.to))).unzip();
        (rows.iter().map(|row| row.time).collect(), threads, states)
    }

    fn unpack(_: u32, (times, threads, states): Self::Packed) -> Option<Vec<Self>> {
        let rows = times.values().zip(threads).zip(states.unpack());
        Some(rows.map(|((time, thread), to)| Switch { time, thread, to }).collect())
    }
}

by_rows! {
    Loss, 29, "counts of lost samples", (u64, u64),
    |loss| (loss.time, loss.samples),
    |(time, samples)| Loss { time, samples, run: None }
}

by_rows!(Option<RunId>, 33, "runs of lost samples", Option<RunId>, |run| run, |run| run);

by_rows! {
    SourceText, 30, "source texts", (FileId, ByteBuf),
    |source| (source.file, source.bytes.into()),
    |(file, bytes)| SourceText { file, bytes: bytes.into_vec() }
}

#[derive(Serialize, Deserialize)]
pub struct Code {
    module: ModuleId,
    start: ElfAddr,
    bytes: ByteBuf,
    /// For every entry of the line table.
    addresses: Deltas,
    files: Deltas,
    lines: Vec<u32>,
}

impl Row for MachineCode {
    const KIND: u16 = 31;
    const TABLE: &'static str = "functions' instructions";
    type Packed = Vec<Code>;

    fn pack(_: u32, rows: &[Self]) -> Vec<Code> {
        let rows = rows.iter().map(|row| Code {
            module: row.module,
            start: row.start,
            bytes: row.bytes.clone().into(),
            addresses: row.lines.iter().map(|line| line.address.0).collect(),
            files: row.lines.iter().map(|line| from_file(line.file)).collect(),
            lines: row.lines.iter().map(|line| line.line).collect(),
        });
        rows.collect()
    }

    fn unpack(_: u32, packed: Vec<Code>) -> Option<Vec<Self>> {
        let rows = packed.into_iter().map(|Code { module, start, bytes, addresses, files, lines }| {
            let lines = addresses.values().zip(files.values()).zip(lines).map(|((address, file), line)| {
                Some(CodeLine { address: ElfAddr(address), file: to_file(file)?, line, call: None })
            });
            let lines = lines.collect::<Option<_>>()?;
            Some(MachineCode { module, start, bytes: bytes.into_vec(), lines, calls: Vec::new() })
        });
        rows.collect()
    }
}

/// The calls inlined into the code with this module and start, and the call of each of its lines.
pub type CodeCalls = (ModuleId, ElfAddr, Vec<InlinedCall>, Vec<Option<u32>>);

by_rows! {
    CodeCalls, 36, "functions' inlined calls",
    (ModuleId, ElfAddr, Vec<(Option<FileId>, u32, Option<u32>)>, Vec<Option<u32>>),
    |(module, start, calls, of_lines)| {
        (module, start, calls.iter().map(|call| (call.file, call.line, call.caller)).collect(), of_lines)
    },
    |(module, start, calls, of_lines)| {
        let calls = calls.into_iter().map(|(file, line, caller)| InlinedCall { file, line, caller });
        (module, start, calls.collect(), of_lines)
    }
}

/// One more than the row, so that zero is no file.
fn from_file(file: Option<FileId>) -> u64 {
    file.map_or(0, |file| u64::from(file.0) + 1)
}

fn to_file(stored: u64) -> Option<Option<FileId>> {
    Some(u32::try_from(stored).ok()?.checked_sub(1).map(FileId))
}
