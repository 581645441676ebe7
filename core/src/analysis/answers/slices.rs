//! Lays one thread's samples end to end in time.

use crate::analysis::query::{Query, Side, Tally};
use crate::events::{Schedule, Unit};
use crate::profile::Switch;

/// The time that a sample stands for. A thread's slices are in order and do not overlap.
pub(super) struct Slice {
    pub start: u64,
    pub end: u64,
    pub weight_so_far: u64,
    pub node: u32,
    /// Those about waiting.
    pub flags: u8,
}

/// How long a sample of a counted event is drawn if it follows a pause.
const EVENT_NS: u64 = 1_000_000;

/// Samples are uneven by half their length, and short ones by all of it.
const LONGEST_JITTER_NS: u64 = 3_000_000;

pub(super) fn slices(side: &Side, query: &Query) -> Vec<Slice> {
    let (calls, is_time) = (side.calls(query), side.measure(query).unit == Unit::Nanoseconds);
    let threads = side.threads(&query.threads).unwrap_or_default();
    let switches: Vec<&Switch> =
        side.profile.switches.iter().filter(|s| threads.contains(&s.thread)).collect();
    // Drawing every preemption would cut the chart of a busy machine into stripes. But without switches, any gap
    // may be a sleep.
    let is_pause = |from: u64, to: u64| {
        let since = switches.partition_point(|switch| switch.time <= from).saturating_sub(1);
        let mut during = switches[since..].iter().take_while(|switch| switch.time < to);
        switches.is_empty() || during.any(|switch| switch.to == Schedule::Blocked)
    };

    let mut slices: Vec<Slice> = Vec::new();
    let (mut weight_so_far, mut follows) = (0_u64, false);
    for sample in side.selected(query) {
        let node = calls.node_of(sample.stack);
        let follows = std::mem::replace(&mut follows, node.is_some());
        let Some(node) = node else { continue };
        let (waiting, length) = (sample.state.is_waiting(), if is_time { sample.weight } else { EVENT_NS });
        let (mut start, end) = match waiting {
            true => (sample.time, sample.time.saturating_add(length)),
            false => (sample.time.saturating_sub(length), sample.time),
        };
        if let Some(previous) = slices.last_mut() {
            let is_jitter = !waiting
                && start.saturating_sub(previous.end) <= (length / 2).max(length.min(LONGEST_JITTER_NS));
            let joins = follows && (is_jitter || !is_pause(previous.end, start));
            // A wait was timed exactly, so it is the running sample that stretches.
            if joins && waiting && previous.flags == 0 {
                previous.end = previous.end.max(start);
            }
            start = if joins && !waiting { previous.end } else { start.max(previous.end) };
        }
        weight_so_far = weight_so_far.wrapping_add(sample.weight);
        slices.push(Slice {
            start,
            end: end.max(start),
            weight_so_far,
            node,
            flags: Tally::of(&sample).wait_flags(),
        });
    }
    slices
}
