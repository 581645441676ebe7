//! One thread's stacks in time order. The work is bounded by the window, however many samples there are.

use serde::Deserialize;

use super::Analysis;
use super::calls::{Call, flag};
use super::flame::{Boxes, Window};
use super::query::Query;
use super::search::Search;
use crate::events::{Schedule, State, Unit};
use crate::profile::Switch;

#[derive(Clone, Debug, Deserialize)]
pub struct ChartRequest {
    #[serde(flatten)]
    pub window: Window,
    /// Its threads are ignored.
    pub query: Query,
    pub search: Search,
    pub thread: String,
}

/// The time that a sample stands for. A thread's spans are in order and do not overlap.
pub(super) struct Span {
    start: u64,
    end: u64,
    weight_so_far: u64,
    node: u32,
    waiting: bool,
}

/// A box that the next sample may still widen.
struct Open {
    node: u32,
    call: Call,
    start: f64,
}

/// How long a sample of a counted event is drawn if it follows a pause.
const EVENT_NS: u64 = 1_000_000;

/// Without switches to tell, a longer gap between samples is taken for a pause.
const LONGEST_PREEMPTION_NS: u64 = 50_000_000;

impl Analysis {
    pub fn chart(&self, request: &ChartRequest) -> Boxes {
        let query = Query { threads: vec![request.thread.clone()], ..request.query.clone() };
        let (calls, matches) = (self.main.calls(&query), self.search(&request.search));
        let spans = self.spans.get(query, |query| self.spans(query));
        let (window, depths) = (request.window, request.window.depth_range());
        let step = window.resolution().max(1.0);

        let mut boxes = Boxes::new(spans.last().map_or(0, |span| span.weight_so_far));
        let mut close = |open: &mut Vec<Open>, keep: usize, end: f64| {
            for (Open { call, start, .. }, row) in open.drain(keep..).zip(keep as u32..) {
                let function = boxes.index_of(call.function, &self.catalog, &matches);
                boxes.columns.push(function, depths.start + row, start, end - start, call.flags);
            }
        };
        let (mut open, mut entering) = (Vec::<Open>::new(), Vec::new());
        let (mut height, mut was_waiting) = (0, false);
        // Steps lie on a fixed grid, so that panning picks the same samples and nothing flickers.
        let mut covered = (window.from / step).floor() * step;
        let mut rest = &spans[..];
        loop {
            rest = &rest[rest.partition_point(|span| span.end as f64 <= covered)..];
            let Some(span) = rest.split_off_first().filter(|span| (span.start as f64) < window.to) else {
                break;
            };
            let start = if span.start as f64 >= covered + step { span.start as f64 } else { covered };
            if start > covered || span.waiting != was_waiting {
                close(&mut open, 0, covered);
            }
            height = height.max(calls.depth(span.node));

            // Climb to a call that is open already, then keep open those below it that are the same function.
            let mut node = calls.ancestor_at(span.node, depths.end);
            let mut shared = calls.depth(node).saturating_sub(depths.start) as usize;
            while shared > 0 && open.get(shared - 1).is_none_or(|open| open.node != node) {
                let mut call = calls.nodes[node as usize];
                call.flags |= if span.waiting { flag::WAITING } else { 0 };
                entering.push(Open { node, call, start });
                (node, shared) = (call.parent, shared - 1);
            }
            while let Some(same) = open.get_mut(shared)
                && let Some(next) = entering.pop_if(|next| next.call.function == same.call.function)
            {
                (same.node, shared) = (next.node, shared + 1);
            }
            close(&mut open, shared, covered);
            open.extend(entering.drain(..).rev());
            covered = (span.end as f64).max(((start / step + 1e-6).floor() + 1.0) * step);
            was_waiting = span.waiting;
        }
        close(&mut open, 0, covered);
        boxes.height = height;
        boxes
    }

    fn spans(&self, query: &Query) -> Vec<Span> {
        let (calls, is_time) = (self.main.calls(query), self.measure(query).unit == Unit::Nanoseconds);
        let threads = self.threads(&query.threads).unwrap_or_default();
        let switches: Vec<&Switch> =
            self.profile().switches.iter().filter(|s| threads.contains(&s.thread)).collect();
        // Drawing every preemption would cut the chart of a busy machine into stripes.
        let is_pause = |from: u64, to: u64| {
            if switches.is_empty() {
                return to.saturating_sub(from) > LONGEST_PREEMPTION_NS;
            }
            let later = &switches[switches.partition_point(|switch| switch.time < from)..];
            later.iter().take_while(|switch| switch.time < to).any(|switch| switch.to == Schedule::Blocked)
        };

        let mut spans: Vec<Span> = Vec::new();
        let (mut weight_so_far, mut follows) = (0_u64, false);
        for sample in self.main.selected(query) {
            let node = calls.node_of(sample.stack);
            let follows = std::mem::replace(&mut follows, node.is_some());
            let Some(node) = node else { continue };
            let (waiting, length) =
                (sample.state == State::Waiting, if is_time { sample.weight } else { EVENT_NS });
            let (mut start, end) = match waiting {
                true => (sample.time, sample.time.saturating_add(length)),
                false => (sample.time.saturating_sub(length), sample.time),
            };
            if let Some(previous) = spans.last_mut() {
                let is_jitter = !waiting && start.saturating_sub(previous.end) <= length / 2;
                let joins = follows && (is_jitter || !is_pause(previous.end, start));
                // A wait was timed exactly, so it is the running sample that stretches.
                if joins && waiting && !previous.waiting {
                    previous.end = previous.end.max(start);
                }
                start = if joins && !waiting { previous.end } else { start.max(previous.end) };
            }
            weight_so_far = weight_so_far.wrapping_add(sample.weight);
            spans.push(Span { start, end: end.max(start), weight_so_far, node, waiting });
        }
        spans
    }
}
