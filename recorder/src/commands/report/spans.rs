//! `report --spans`: how long calls took, and what the slow ones did that the others did not.

use std::io;

use serde_json::{Value, json};
use unspool_core::analysis::{
    FunctionInfo, Histogram, Query, SlowPath, SlowSpans, SpanFilter, SpanGroup, SpanRow, Spans,
    exact_duration, grouped,
};

use super::Report;
use crate::commands::output::json::{function, joined};
use crate::terminal::phrases::moment;
use crate::terminal::text::Align::{Left, Right};
use crate::terminal::text::{Cell, Text};

const MOST_BARS: usize = 14;
const BAR_WIDTH: u64 = 40;

impl Report<'_> {
    pub fn list_spans(&self, text: &mut Text) -> io::Result<()> {
        let Spans { rows, notes } = self.analysis.spans(&self.query);
        text.heading("Spans", &self.shown_of(rows.len()))?;
        let columns = [
            ("Count", Right),
            ("Total", Right),
            ("Median", Right),
            ("99%", Right),
            ("Longest", Right),
            ("At", Right),
            ("Name", Left),
            ("Thread of the longest", Left),
        ];
        text.table(columns, rows.iter().take(self.limit()).map(span_cells))?;
        notes.iter().try_for_each(|note| text.paragraph(2, note))?;
        let Some((query, histogram)) = self.slow_ones(&rows) else {
            return text
                .paragraph(2, "--span NAME shows how their lengths spread, and what the slow ones do.");
        };
        lengths(text, &histogram)?;
        let shortest = query.spans.as_ref().map_or(0, |filter| filter.shortest as u64);
        match self.analysis.slow_spans(&query) {
            Some(slow) => self.slow_against_rest(text, &slow, shortest),
            None => {
                text.paragraph(2, "A comparison needs slow spans and others, all within the chosen time.")
            }
        }
    }

    /// With the sentences that belong among the warnings.
    pub fn spans_as_json(&self) -> (Value, Vec<String>) {
        let Spans { rows, mut notes } = self.analysis.spans(&self.query);
        let span = |row: &SpanRow| {
            json!({
                "name": row.name,
                "count": row.count,
                "unfinished": row.unfinished,
                "total": row.total,
                "p50": row.p50,
                "p99": row.p99,
                "longest": row.longest.length,
                "longest_at": row.longest.start,
                "longest_tid": row.longest.tid,
            })
        };
        let slow = self.slow_ones(&rows).and_then(|(query, _)| self.analysis.slow_spans(&query)).map(|found| {
            notes.extend(found.notes);
            json!({ "slow": group(&found.slow), "rest": group(&found.rest), "paths": Value::from_iter(found.paths.iter().map(path)) })
        });
        (
            json!({ "spans": Value::from_iter(rows.iter().take(self.limit()).map(span)), "slow_against_rest": slow }),
            notes,
        )
    }

    /// Those that `--longer-than` leaves, or else the slowest 1%. None if spans of several names may be meant.
    fn slow_ones(&self, rows: &[SpanRow]) -> Option<(Query, Histogram)> {
        let mut filter = self.query.spans.clone().unwrap_or_default();
        if filter.names.is_empty() {
            let [only] = rows else { return None };
            filter.names.push(only.name.clone());
        }
        let with = |filter: SpanFilter| Query { spans: Some(filter), ..self.query.clone() };
        let histogram = self.analysis.histogram(&with(filter.clone()), MOST_BARS);
        if filter.shortest == 0.0 {
            filter.shortest = histogram.slowest_hundredth as f64;
        }
        Some((with(filter), histogram))
    }

    fn slow_against_rest(&self, text: &mut Text, found: &SlowSpans, shortest: u64) -> io::Result<()> {
        let SlowSpans { slow, rest, paths, notes } = found;
        let note = format!(
            "the mean of the {} from {} up, and of the other {}",
            grouped(slow.count),
            exact_duration(shortest),
            grouped(rest.count)
        );
        text.heading("Slow against the rest", &note)?;
        let label =
            |function: &Option<FunctionInfo>| Cell::dim(function.as_ref().map_or("", |it| self.label(it)));
        let paths = paths.iter().take(self.limit()).map(|path| {
            let times = [path.slow, path.rest].map(|time| Cell::from(exact_duration(time)));
            let [of_slow, of_rest] = times;
            [of_slow, of_rest, self.name(&path.function, ""), label(&path.caller), label(&path.mostly_in)]
        });
        let states = [
            ("in all", Some(slow.length), Some(rest.length)),
            ("on a CPU", slow.running, rest.running),
            ("blocked", slow.blocked, rest.blocked),
            ("waiting for a CPU", slow.preempted, rest.preempted),
        ];
        let states = states.into_iter().filter_map(|(name, slow, rest)| {
            Some(
                [exact_duration(slow?), exact_duration(rest?), name.into(), String::new(), String::new()]
                    .map(Cell::dim),
            )
        });
        let [path, caller, below] =
            if found.paths.is_empty() { [""; 3] } else { ["Path", "Called by", "Mostly in"] };
        text.table(
            [("Slow", Right), ("Rest", Right), (path, Left), (caller, Left), (below, Left)],
            paths.chain(states),
        )?;
        notes.iter().try_for_each(|note| text.paragraph(2, note))
    }
}

fn span_cells(row: &SpanRow) -> [Cell; 8] {
    let time = |time: Option<u64>| time.map(exact_duration).unwrap_or_default().into();
    [
        grouped(row.count).into(),
        time(Some(row.total)),
        time(row.p50),
        time(row.p99),
        time(Some(row.longest.length)),
        Cell::dim(moment(row.longest.start)),
        match row.unfinished {
            0 => (&row.name).into(),
            count => format!("{} ({} unfinished)", row.name, grouped(count)).into(),
        },
        Cell::dim(format!("{} ({})", row.longest.thread_name, row.longest.tid)),
    ]
}

fn lengths(text: &mut Text, Histogram { bars, .. }: &Histogram) -> io::Result<()> {
    let Some(most) = bars.iter().map(|bar| bar.count).max().filter(|_| bars.len() > 1) else { return Ok(()) };
    text.heading("Lengths", "")?;
    let rows = bars.iter().map(|bar| {
        let drawn = "█".repeat((bar.count * BAR_WIDTH).div_ceil(most) as usize);
        [exact_duration(bar.shortest).into(), grouped(bar.count).into(), Cell::dim(drawn)]
    });
    text.table([("From", Right), ("Count", Right), ("", Left)], rows)
}

fn group(group: &SpanGroup) -> Value {
    let SpanGroup { count, length, running, blocked, preempted } = group;
    json!({ "count": count, "length": length, "running": running, "blocked": blocked, "preempted": preempted })
}

fn path(path: &SlowPath) -> Value {
    let name = |function: &Option<FunctionInfo>| function.as_ref().map(|it| it.name.clone());
    let fields = json!({ "caller": name(&path.caller), "mostly_in": name(&path.mostly_in), "slow": path.slow, "rest": path.rest });
    joined([function(&path.function), fields])
}
