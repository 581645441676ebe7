//! `report --waits`: who waited, for what, and when it took longest.

use std::cmp::Reverse;
use std::io;

use serde_json::{Value, json};
use unspool_core::analysis::{Measure, WaitCause, WaitRow, Waits, Waker, duration, grouped};

use super::{Report, Sort};
use crate::commands::output::json::{function, joined};
use crate::terminal::phrases::{moment, percent};
use crate::terminal::text::Align::{Left, Right};
use crate::terminal::text::{Cell, Text};

/// A thread is preempted wherever it happens to be, so these rows are many and say little.
const ROWS_FOR_CPU: usize = 3;

impl Report<'_> {
    pub fn list_waits(&self, text: &mut Text) -> io::Result<()> {
        let Some(Waits { rows, notes, lack_of_wakers }) = self.waits() else { return Ok(()) };
        for rows in rows.chunk_by(|a, b| title_of(a) == title_of(b)) {
            let is_for_cpu = rows[0].cause == WaitCause::Cpu;
            let is_aside =
                is_for_cpu && self.args.limit.is_none() && self.measure().key != Measure::PREEMPTED;
            let limit = if is_aside { ROWS_FOR_CPU } else { self.limit() };
            let shown = (rows.len() > limit).then(|| format!("{limit} of {}", grouped(rows.len() as u64)));
            text.heading(title_of(&rows[0]), &shown.unwrap_or_default())?;
            let wakers = lack_of_wakers.map_or("Woken by".into(), |lack| format!("Woken by: {lack}"));
            let columns = [
                ("Longest", Right),
                ("At", Right),
                ("Total", Right),
                ("Count", Right),
                ("For", Left),
                ("Function", Left),
                (if is_for_cpu { "" } else { &wakers }, Left),
                ("Thread of the longest", Left),
            ];
            text.table(columns, rows.iter().take(limit).map(|row| self.wait_cells(row)))?;
        }
        text.notes("Estimates", &notes)
    }

    /// With the sentences that belong among the warnings.
    pub fn waits_as_json(&self) -> (Value, Vec<String>) {
        let Waits { rows, notes, .. } = self.waits().unwrap_or_default();
        let tables = rows.chunk_by(|a, b| title_of(a) == title_of(b));
        let rows = tables.flat_map(|rows| rows.iter().take(self.limit())).map(|row| {
            let longest = row.longest.as_ref();
            let fields = json!({
                "caller": row.caller.as_ref().map(|caller| &caller.name),
                "cause": row.cause,
                "idle": row.idle,
                "estimated": row.estimated,
                "count": row.count,
                "total": row.total,
                "longest": longest.map(|wait| wait.length),
                "longest_at": longest.map(|wait| wait.start),
                "longest_tid": longest.map(|wait| wait.tid),
                "woken_by": Value::from_iter(row.woken_by.iter().map(waker)),
            });
            joined([function(&row.function), fields])
        });
        (json!({ "waits": rows.collect::<Value>() }), notes)
    }

    fn waits(&self) -> Option<Waits> {
        let mut waits = self.analysis.waits(&self.query)?;
        if matches!(self.args.sort, Sort::Total) {
            waits.rows.sort_by_key(|row| (row.idle, row.cause == WaitCause::Cpu, Reverse(row.total)));
        }
        Some(waits)
    }

    fn wait_cells(&self, row: &WaitRow) -> [Cell; 8] {
        let [longest, at, thread] = row.longest.as_ref().map_or_else(Default::default, |wait| {
            [duration(wait.length), moment(wait.start), format!("{} ({})", wait.thread_name, wait.tid)]
        });
        let about = if row.estimated { "~" } else { "" };
        [
            longest.into(),
            Cell::dim(at),
            format!("{about}{}", duration(row.total)).into(),
            format!("{about}{}", grouped(row.count)).into(),
            row.cause_in_words.into(),
            self.name(
                &row.function,
                &row.caller.as_ref().map_or(String::new(), |it| format!(" under {}", self.label(it))),
            ),
            self.main_waker(row).into(),
            Cell::dim(thread),
        ]
    }

    /// With its share, unless it ended nearly all of the waiting.
    fn main_waker(&self, row: &WaitRow) -> String {
        let Some(Waker { function, thread, total }) = row.woken_by.first() else { return String::new() };
        let share = if *total < row.total - row.total / 20 {
            format!(" ({})", percent(*total, row.total))
        } else {
            String::new()
        };
        match (function, thread) {
            (Some(function), Some(thread)) => format!("{} in {thread}{share}", self.label(function)),
            (_, thread) => format!("{}{share}", thread.as_deref().unwrap_or("another thread")),
        }
    }
}

fn title_of(row: &WaitRow) -> &'static str {
    match row.cause {
        _ if row.idle => "Waits of idle threads",
        WaitCause::Cpu => "Waits for a CPU",
        _ => "Waits",
    }
}

fn waker(Waker { function, thread, total }: &Waker) -> Value {
    let (name, module) = function.as_ref().map(|function| (&function.name, &function.module)).unzip();
    json!({ "function": name, "module": module, "thread": thread, "total": total })
}
