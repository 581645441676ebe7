//! The records that hold spans, wakings, command lines, counters and cgroups. Each block stands alone.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::container::{Block, Damage, StoredBlock};
use super::kind;
use super::wire::Deltas;
use crate::events::{
    Counters, Description, IoBytes, MAX_TIME, Membership, Observations, Span, SpanName, Waking,
};
use crate::source::ReadAt;
use crate::table::Table;

const SPANS: &str = "spans";
const WAKINGS: &str = "wakings";
pub(super) const PROCESSES: &str = "processes";
const COUNTERS: &str = "counters";
const CGROUPS: &str = "cgroups";
pub(super) const NAMES: [&str; 5] = [SPANS, WAKINGS, PROCESSES, COUNTERS, CGROUPS];

/// With the longest names and command lines, these keep a block under its limit.
const ROWS_IN_BLOCK: usize = 1 << 15;
const DESCRIPTIONS_IN_BLOCK: usize = 64;
const MEMBERSHIPS_IN_BLOCK: usize = 2048;
/// Stands for the arguments that did not fit.
const MORE: &str = "…";

#[derive(Serialize, Deserialize)]
struct SpanColumns {
    name: String,
    names: Vec<(String, bool)>,
    /// For every span.
    named: Vec<u32>,
    pids: Vec<u32>,
    tids: Vec<u32>,
    starts: Deltas,
    lengths: Vec<u64>,
    are_whole: Vec<bool>,
}

#[derive(Serialize, Deserialize)]
struct WakingColumns {
    name: String,
    times: Deltas,
    woken_tids: Vec<u32>,
    waker_tids: Vec<Option<u32>>,
}

#[derive(Serialize, Deserialize)]
struct MembershipColumns {
    name: String,
    paths: Vec<String>,
    times: Deltas,
    tids: Vec<u32>,
    cgroups: Vec<u32>,
}

type StoredDescription = (u64, u32, Option<u32>, Option<Vec<String>>, Option<String>);
type StoredCounters = (u64, u64, u32, u64, Option<(u64, u64)>);

impl Block {
    pub fn observations(
        Observations { spans, wakings, descriptions, counters, memberships }: &Observations,
    ) -> Vec<Block> {
        let spans = spans.chunks(ROWS_IN_BLOCK).map(spans_block);
        let wakings = wakings.chunks(ROWS_IN_BLOCK).map(wakings_block);
        let descriptions = descriptions.chunks(DESCRIPTIONS_IN_BLOCK).map(descriptions_block);
        let counters = counters.chunks(ROWS_IN_BLOCK).map(counters_block);
        let memberships = memberships.chunks(MEMBERSHIPS_IN_BLOCK).map(memberships_block);
        descriptions.chain(memberships).chain(wakings).chain(spans).chain(counters).collect()
    }
}

fn spans_block(spans: &[Span]) -> Block {
    let mut names = Table::default();
    let columns = SpanColumns {
        name: SPANS.into(),
        named: spans.iter().map(|span| names.id(&*span.name)).collect(),
        names: names.rows.iter().map(|name| (name.text.clone(), name.is_function)).collect(),
        pids: spans.iter().map(|span| span.pid).collect(),
        tids: spans.iter().map(|span| span.tid).collect(),
        starts: spans.iter().map(|span| span.start).collect(),
        lengths: spans.iter().map(|span| span.end.saturating_sub(span.start)).collect(),
        are_whole: spans.iter().map(|span| span.is_whole).collect(),
    };
    Block::new(kind::RECORDS, &columns)
}

fn wakings_block(wakings: &[Waking]) -> Block {
    let columns = WakingColumns {
        name: WAKINGS.into(),
        times: wakings.iter().map(|waking| waking.time).collect(),
        woken_tids: wakings.iter().map(|waking| waking.woken_tid).collect(),
        waker_tids: wakings.iter().map(|waking| waking.waker_tid).collect(),
    };
    Block::new(kind::RECORDS, &columns)
}

fn descriptions_block(descriptions: &[Description]) -> Block {
    let stored = |&Description { time, pid, parent, ref command, ref title }: &Description| {
        let title = title.as_deref().map(|title| start_of(title, Description::MOST_BYTES).into());
        (time, pid, parent, command.as_deref().map(fitting_arguments), title)
    };
    let rows: Vec<StoredDescription> = descriptions.iter().map(stored).collect();
    Block::new(kind::RECORDS, &(PROCESSES, rows))
}

fn fitting_arguments(command: &[String]) -> Vec<String> {
    let (mut kept, mut room) = (Vec::new(), Description::MOST_BYTES);
    for argument in command {
        if argument.len() >= room {
            kept.push(format!("{}{MORE}", start_of(argument, room)));
            break;
        }
        room -= argument.len() + 1;
        kept.push(argument.clone());
    }
    kept
}

fn start_of(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

fn counters_block(counters: &[Counters]) -> Block {
    let stored = |it: &Counters| {
        (
            it.time,
            it.time.saturating_sub(it.since),
            it.pid,
            it.resident_bytes,
            it.io.map(|io| (io.read, io.written)),
        )
    };
    let rows: Vec<StoredCounters> = counters.iter().map(stored).collect();
    Block::new(kind::RECORDS, &(COUNTERS, rows))
}

fn memberships_block(memberships: &[Membership]) -> Block {
    let mut paths = Table::default();
    let columns = MembershipColumns {
        name: CGROUPS.into(),
        cgroups: memberships.iter().map(|it| paths.id(&*it.cgroup)).collect(),
        paths: paths.rows.iter().map(|path| start_of(path, Membership::MOST_BYTES).into()).collect(),
        times: memberships.iter().map(|it| it.time).collect(),
        tids: memberships.iter().map(|it| it.tid).collect(),
    };
    Block::new(kind::RECORDS, &columns)
}

/// Adds the contents of a block, whose `name` is one of `NAMES`.
pub(super) fn read(
    name: &str,
    block: &StoredBlock,
    source: &dyn ReadAt,
    all: &mut Observations,
) -> Result<(), Damage> {
    let added = match name {
        SPANS => spans(block.decode(source)?).map(|spans| all.spans.extend(spans)),
        WAKINGS => wakings(block.decode(source)?).map(|wakings| all.wakings.extend(wakings)),
        PROCESSES => descriptions(block.decode(source)?).map(|rows| all.descriptions.extend(rows)),
        CGROUPS => memberships(block.decode(source)?).map(|rows| all.memberships.extend(rows)),
        _ => counters(block.decode(source)?).map(|rows| all.counters.extend(rows)),
    };
    added.ok_or(Damage::Undecodable(block.offset))
}

/// This and the next four give None if a column is short, or a number is out of range.
fn spans(columns: SpanColumns) -> Option<Vec<Span>> {
    let name = |(text, is_function): &(String, bool)| Arc::new(SpanName::new(text, *is_function));
    let names: Vec<_> = columns.names.iter().map(name).collect();
    let span = |(row, start): (usize, u64)| {
        Some(Span {
            name: names.get(*columns.named.get(row)? as usize)?.clone(),
            pid: *columns.pids.get(row)?,
            tid: *columns.tids.get(row)?,
            start,
            end: in_range(start.checked_add(*columns.lengths.get(row)?)?)?,
            is_whole: *columns.are_whole.get(row)?,
        })
    };
    columns.starts.values().enumerate().map(span).collect()
}

fn wakings(columns: WakingColumns) -> Option<Vec<Waking>> {
    let waking = |(row, time)| {
        let (&woken_tid, &waker_tid) = (columns.woken_tids.get(row)?, columns.waker_tids.get(row)?);
        Some(Waking { time: in_range(time)?, woken_tid, waker_tid })
    };
    columns.times.values().enumerate().map(waking).collect()
}

fn descriptions((_, rows): (String, Vec<StoredDescription>)) -> Option<Vec<Description>> {
    let description = |(time, pid, parent, command, title): StoredDescription| {
        let command = command.as_deref().map(fitting_arguments);
        let title = title.map(|title| start_of(&title, Description::MOST_BYTES).into());
        Some(Description { time: in_range(time)?, pid, parent, command, title })
    };
    rows.into_iter().map(description).collect()
}

fn counters((_, rows): (String, Vec<StoredCounters>)) -> Option<Vec<Counters>> {
    let counters = |(time, interval, pid, resident_bytes, io): StoredCounters| {
        let io = io.map(|(read, written)| IoBytes { read, written });
        Some(Counters { since: time.checked_sub(interval)?, time: in_range(time)?, pid, resident_bytes, io })
    };
    rows.into_iter().map(counters).collect()
}

fn memberships(columns: MembershipColumns) -> Option<Vec<Membership>> {
    let paths = Vec::from_iter(
        columns.paths.iter().map(|path| Arc::<str>::from(start_of(path, Membership::MOST_BYTES))),
    );
    let membership = |(row, time)| {
        let cgroup = paths.get(*columns.cgroups.get(row)? as usize)?.clone();
        Some(Membership { time: in_range(time)?, tid: *columns.tids.get(row)?, cgroup })
    };
    columns.times.values().enumerate().map(membership).collect()
}

fn in_range(time: u64) -> Option<u64> {
    (time < MAX_TIME).then_some(time)
}
