//! One thread's stacks in time order. The work is bounded by the window, however many samples there are.

use serde::Deserialize;

use super::analysis::Analysis;
use super::flame::{Boxes, Window};
use super::slices::slices;
use crate::analysis::query::{Call, Query, Search};

#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct ChartRequest {
    #[serde(flatten)]
    pub window: Window,
    /// Its threads are ignored.
    pub query: Query,
    pub search: Search,
    pub thread: String,
}

/// A box that the next sample may still widen.
struct Open {
    node: u32,
    call: Call,
    start: f64,
}

impl Analysis {
    pub fn chart(&self, request: &ChartRequest) -> Boxes {
        let query = Query { threads: vec![request.thread.clone()], ..request.query.clone() };
        let (calls, matches) = (self.main.calls(&query), self.search(&request.search));
        let slices = self.slices.get(query, |query| slices(&self.main, query));
        let (window, depths) = (request.window, request.window.depth_range());
        let step = window.resolution().max(1.0);

        let mut boxes = Boxes::new(slices.last().map_or(0, |slice| slice.weight_so_far));
        let mut close = |open: &mut Vec<Open>, keep: usize, end: f64| {
            for (Open { call, start, .. }, row) in open.drain(keep..).zip(keep as u32..) {
                let function = boxes.index_of(call.function, &self.catalog, &matches);
                boxes.columns.push(function, depths.start + row, start, end - start, call.flags);
            }
        };
        let (mut open, mut entering) = (Vec::<Open>::new(), Vec::new());
        let (mut height, mut flags) = (0, 0);
        // Steps lie on a fixed grid, so that panning picks the same samples and nothing flickers.
        let mut covered = (window.from / step).floor() * step;
        let mut rest = &slices[..];
        loop {
            rest = &rest[rest.partition_point(|slice| slice.end as f64 <= covered)..];
            let Some(slice) = rest.split_off_first().filter(|slice| (slice.start as f64) < window.to) else {
                break;
            };
            let start = if slice.start as f64 >= covered + step { slice.start as f64 } else { covered };
            if start > covered || slice.flags != flags {
                close(&mut open, 0, covered);
            }
            height = height.max(calls.depth(slice.node));

            // Climb to a call that is open already, then keep open those below it that are the same function.
            let mut node = calls.ancestor_at(slice.node, depths.end);
            let mut shared = calls.depth(node).saturating_sub(depths.start) as usize;
            while shared > 0 && open.get(shared - 1).is_none_or(|open| open.node != node) {
                let mut call = calls.nodes[node as usize];
                call.flags |= slice.flags;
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
            covered = (slice.end as f64).max(((start / step + 1e-6).floor() + 1.0) * step);
            flags = slice.flags;
        }
        close(&mut open, 0, covered);
        boxes.height = height;
        boxes
    }
}
