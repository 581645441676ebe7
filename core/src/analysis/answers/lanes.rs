//! The tracks of the timeline that show spans and counters, at the resolution of the screen.

use serde::{Deserialize, Serialize};

use super::analysis::Analysis;
use crate::analysis::query::{SpanChoice, SpanFilter};
use crate::profile::{Counters, ProcessId, Span};

/// Spans that lie deeper in others are not drawn.
const MOST_DEPTH: usize = 3;

#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct LanesRequest {
    /// The keys of the threads whose spans are wanted, and the ids of the processes whose counters are.
    pub threads: Vec<String>,
    pub processes: Vec<u32>,
    pub chosen: Option<SpanFilter>,
    pub from: f64,
    pub to: f64,
    pub buckets: u16,
}

/// In the order of the request.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Lanes {
    pub spans: Vec<Vec<SpanBox>>,
    pub counters: Vec<CounterLanes>,
}

/// A span, or several in a row that are too short to be drawn apart.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct SpanBox {
    pub start: u64,
    pub end: u64,
    pub depth: usize,
    pub count: u32,
    /// Of the first.
    pub name: String,
    pub chosen: bool,
}

/// A value for each bucket: the most bytes that were resident, and bytes a second.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct CounterLanes {
    pub resident: Vec<u64>,
    pub read: Vec<f64>,
    pub written: Vec<f64>,
}

#[derive(Clone, Default)]
struct SpanLane {
    boxes: Vec<SpanBox>,
    /// The ends of the spans that are under way.
    open: Vec<u64>,
    /// For each depth, the last box if it is one of short spans.
    crowds: [Option<usize>; MOST_DEPTH],
}

impl Analysis {
    pub fn lanes(&self, request: &LanesRequest) -> Lanes {
        let bucket = (request.to - request.from).max(1.0) / f64::from(request.buckets.max(1));
        let counters = request.processes.iter().map(|&id| self.counter_lanes(ProcessId(id), request, bucket));
        Lanes { spans: self.span_lanes(request, bucket as u64), counters: counters.collect() }
    }

    fn span_lanes(&self, request: &LanesRequest, bucket: u64) -> Vec<Vec<SpanBox>> {
        let (profile, time) = (self.profile(), request.from as u64..request.to as u64);
        let choice = request.chosen.as_ref().map(|filter| SpanChoice::new(profile, filter));
        let mut lane_of = vec![None; profile.threads.len()];
        for (lane, key) in request.threads.iter().enumerate() {
            self.threads(std::slice::from_ref(key))
                .into_iter()
                .flatten()
                .for_each(|it| lane_of[it.0 as usize] = Some(lane));
        }
        let mut lanes = vec![SpanLane::default(); request.threads.len()];
        let spans =
            profile.spans.iter().take_while(|span| !request.threads.is_empty() && span.start < time.end);
        for span in spans.filter(|span| span.overlaps(&time)) {
            if let Some(lane) = lane_of[span.thread.0 as usize] {
                let chosen = choice.as_ref().is_some_and(|choice| choice.takes(span));
                lanes[lane].add(span, &profile[span.name].text, chosen, bucket);
            }
        }
        lanes.into_iter().map(|lane| lane.boxes).collect()
    }

    fn counter_lanes(&self, process: ProcessId, request: &LanesRequest, bucket: f64) -> CounterLanes {
        let (profile, count) = (self.profile(), usize::from(request.buckets));
        let mut lanes =
            CounterLanes { resident: vec![0; count], read: vec![0.0; count], written: vec![0.0; count] };
        let readings = Vec::from_iter(profile.counters.iter().filter(|it| it.process == process));
        let end =
            profile.threads.iter().filter(|it| it.process == process).map(|it| it.end).max().unwrap_or(0);
        let position = |time: u64| (time as f64 - request.from) / bucket;
        let buckets = |from: u64, to: u64| position(from) as usize..(position(to).ceil() as usize).min(count);
        let nexts = readings.iter().skip(1).map(|next| next.time).chain([end]);
        for (&&Counters { since, time, resident_bytes, io, .. }, next) in readings.iter().zip(nexts) {
            for index in buckets(time, next.max(time + 1)) {
                lanes.resident[index] = lanes.resident[index].max(resident_bytes);
            }
            for index in buckets(since, time) {
                let covered = position(time).min(index as f64 + 1.0) - position(since).max(index as f64);
                let per_second = covered * 1e9 / (time - since).max(1) as f64;
                lanes.read[index] += io.map_or(0.0, |io| io.read as f64 * per_second);
                lanes.written[index] += io.map_or(0.0, |io| io.written as f64 * per_second);
            }
        }
        lanes
    }
}

impl SpanLane {
    fn add(&mut self, span: &Span, name: &str, chosen: bool, bucket: u64) {
        while self.open.pop_if(|end| *end <= span.start).is_some() {}
        let depth = self.open.len();
        if depth == MOST_DEPTH {
            return;
        }
        self.open.push(span.end);
        let is_short = span.length() < bucket;
        if let Some(crowd) = self.crowds[depth].map(|index| &mut self.boxes[index])
            && is_short
            && span.start < crowd.end + bucket
            && (crowd.chosen == chosen || span.start < crowd.start + bucket)
        {
            (crowd.end, crowd.count) = (crowd.end.max(span.end), crowd.count + 1);
            crowd.chosen |= chosen;
            return;
        }
        self.crowds[depth] = is_short.then_some(self.boxes.len());
        self.boxes.push(SpanBox {
            start: span.start,
            end: span.end,
            depth,
            count: 1,
            name: name.into(),
            chosen,
        });
    }
}
