//! How clocks, command lines, cgroups, spans, wakings and counters are stored. As in `tables`, these types never change.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::tables::{Row, by_rows};
use crate::events::{IoBytes, SpanName, State};
use crate::profile::{Counters, ProcessId, RunId, Sample, Span, SpanNameId, StackId, ThreadId, Waking};
use crate::spool::wire::{self, Deltas, Wire};

pub type RunClock = (RunId, wire::Clock);

by_rows!(RunClock, 44, "clocks", RunClock, |row| row, |row| row);

/// Processes that forked share one.
pub type Command = Arc<[String]>;

by_rows!(Command, 45, "command lines", Vec<String>, |command| command.to_vec(), Arc::from);

/// A process with its parent's pid, its row of commands and its title.
pub type ProcessExtra = (ProcessId, Option<u32>, u32, Option<String>);

by_rows!(ProcessExtra, 46, "details of processes", ProcessExtra, |row| row, |row| row);

by_rows! {
    SpanName, 47, "names of spans", (String, bool),
    |name| (name.text, name.is_function),
    |(text, is_function)| SpanName::new(&text, is_function)
}

#[derive(Serialize, Deserialize)]
pub struct Spans {
    starts: Deltas,
    lengths: Vec<u64>,
    threads: Vec<ThreadId>,
    names: Vec<SpanNameId>,
    are_whole: Vec<bool>,
}

impl Row for Span {
    const KIND: u16 = 48;
    const TABLE: &'static str = "spans";
    type Packed = Spans;

    fn pack(_: u32, rows: &[Self]) -> Spans {
        Spans {
            starts: rows.iter().map(|row| row.start).collect(),
            lengths: rows.iter().map(Span::length).collect(),
            threads: rows.iter().map(|row| row.thread).collect(),
            names: rows.iter().map(|row| row.name).collect(),
            are_whole: rows.iter().map(|row| row.is_whole).collect(),
        }
    }

    fn unpack(_: u32, packed: Spans) -> Option<Vec<Self>> {
        let rows = packed.starts.values().enumerate().map(|(row, start)| {
            Some(Span {
                start,
                end: start.checked_add(*packed.lengths.get(row)?)?,
                thread: *packed.threads.get(row)?,
                name: *packed.names.get(row)?,
                is_whole: *packed.are_whole.get(row)?,
            })
        });
        rows.collect()
    }
}

/// Its thread, its stack plus one, and why that ends.
type StoredWaker = (ThreadId, u32, wire::StackEnd);

impl Row for Waking {
    const KIND: u16 = 49;
    const TABLE: &'static str = "wakings";
    type Packed = (Deltas, Vec<ThreadId>, Vec<Option<StoredWaker>>);

    fn pack(_: u32, rows: &[Self]) -> Self::Packed {
        let stored = |waker: Sample| (waker.thread, waker.stack.0.wrapping_add(1), Wire::pack(waker.end));
        let (woken, wakers) = rows.iter().map(|row| (row.woken, row.waker.map(stored))).unzip();
        (rows.iter().map(|row| row.time).collect(), woken, wakers)
    }

    fn unpack(_: u32, (times, woken, wakers): Self::Packed) -> Option<Vec<Self>> {
        let rows = times.values().zip(woken).zip(wakers).map(|((time, woken), waker)| {
            let waker = waker.map(|(thread, stack, end)| {
                let (stack, end) = (StackId(stack.wrapping_sub(1)), end.unpack());
                Sample { time, weight: 0, thread, stack, metric: 0, state: State::Running, end }
            });
            Waking { time, woken, waker }
        });
        Some(rows.collect())
    }
}

by_rows! {
    Counters, 50, "counters", (u64, u64, ProcessId, u64, Option<(u64, u64)>),
    |it| (it.time, it.time - it.since, it.process, it.resident_bytes, it.io.map(|io| (io.read, io.written))),
    |(time, interval, process, resident_bytes, io)| {
        let io = io.map(|(read, written)| IoBytes { read, written });
        Counters { since: time.saturating_sub(interval), time, process, resident_bytes, io }
    }
}

/// A cgroup's path, and the processes in it.
pub type Cgroup = (String, Vec<ProcessId>);

by_rows!(Cgroup, 51, "cgroups", Cgroup, |row| row, |row| row);
