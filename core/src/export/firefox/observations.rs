//! Spans and wakings as Firefox Profiler's markers, and memory and I/O as its counters.

use serde::Serialize;
use serde_json::{Value, json};

use crate::profile::{Counters, Profile, Span, ThreadId, Waking};
use crate::table::Table;

const INSTANT: u8 = 0;
const INTERVAL: u8 = 1;
const WOKEN: &str = "Woken";

/// What each thread has, by `ThreadId`.
pub struct Marks<'a>(Vec<(Vec<&'a Span>, Vec<&'a Waking>)>);

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MarkerTable {
    length: usize,
    category: Vec<u8>,
    data: Vec<Payload>,
    name: Vec<u32>,
    phase: Vec<u8>,
    start_time: Vec<f64>,
    end_time: Vec<Option<f64>>,
}

#[derive(Serialize)]
#[serde(tag = "type")]
enum Payload {
    Span,
    /// An index into the thread's strings.
    Waking {
        waker: u32,
    },
}

pub fn milliseconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e6
}

pub fn marker_schemas() -> Value {
    json!([
        {
            "name": "Span", "chartLabel": "{marker.name}", "fields": [],
            "display": ["marker-chart", "marker-table", "timeline-overview"],
        },
        {
            "name": "Waking", "tableLabel": "by {marker.data.waker}", "display": ["marker-chart", "marker-table"],
            "fields": [{ "key": "waker", "label": "By", "format": "unique-string", "searchable": true }],
        },
    ])
}

impl<'a> Marks<'a> {
    pub fn new(profile: &'a Profile) -> Marks<'a> {
        let mut threads = vec![(Vec::new(), Vec::new()); profile.threads.len()];
        profile.spans.iter().for_each(|span| threads[span.thread.0 as usize].0.push(span));
        profile.wakings.iter().for_each(|waking| threads[waking.woken.0 as usize].1.push(waking));
        Marks(threads)
    }

    /// Takes those of a thread, so that a second track of it has none.
    pub fn take(
        &mut self,
        profile: &Profile,
        thread: ThreadId,
        names: &[impl AsRef<str>],
        strings: &mut Table<String>,
    ) -> MarkerTable {
        let ((spans, wakings), mut table) =
            (std::mem::take(&mut self.0[thread.0 as usize]), MarkerTable::default());
        for span in spans {
            let name =
                format!("{}{}", profile[span.name].text, if span.is_whole { "" } else { " (unfinished)" });
            table.push(strings.id(name), span.start, Some(span.end), Payload::Span);
        }
        for waking in wakings {
            let waker = waking.waker.map_or("another thread".into(), |waker| {
                let frames = profile.nodes(waker.stack).flat_map(|node| &profile[node.location].frames);
                let own =
                    frames.map(|frame| frame.function).find(|&function| profile[function].own == Some(true));
                let place = own.map(|function| format!(", in {}", names[function.0 as usize].as_ref()));
                format!(
                    "{} ({}){}",
                    profile[waker.thread].name,
                    profile[waker.thread].tid,
                    place.unwrap_or_default()
                )
            });
            table.push(
                strings.id(WOKEN.into()),
                waking.time,
                None,
                Payload::Waking { waker: strings.id(waker) },
            );
        }
        table
    }
}

impl MarkerTable {
    fn push(&mut self, name: u32, start: u64, end: Option<u64>, payload: Payload) {
        self.length += 1;
        self.category.push(0);
        self.data.push(payload);
        self.name.push(name);
        self.phase.push(if end.is_some() { INTERVAL } else { INSTANT });
        self.start_time.push(milliseconds(start));
        self.end_time.push(end.map(milliseconds));
    }
}

/// `places` has, by `ProcessId`, the `pid` and the index of a track of each process that has one.
pub fn counters(profile: &Profile, places: &[Option<(Value, usize)>]) -> Value {
    let mut readings = vec![Vec::new(); profile.processes.len()];
    profile.counters.iter().for_each(|counters| readings[counters.process.0 as usize].push(counters));
    let placed =
        readings.iter().zip(places).filter_map(|(readings, place)| Some((readings, place.as_ref()?)));
    let counters = placed.flat_map(|(readings, (pid, track))| {
        let kinds = [
            ("Resident memory", "Memory", resident(readings)),
            ("Bytes read", "Bandwidth", moved(readings, |it| it.io.map_or(0, |io| io.read))),
            ("Bytes written", "Bandwidth", moved(readings, |it| it.io.map_or(0, |io| io.written))),
        ];
        kinds.into_iter().filter(|(.., samples)| !samples.is_empty()).map(move |(name, category, samples)| {
            let (time, count): (Vec<f64>, Vec<f64>) =
                samples.into_iter().map(|(time, it)| (milliseconds(time), it)).unzip();
            json!({
                "name": name, "category": category, "description": name, "pid": pid, "mainThreadIndex": track,
                "samples": { "length": time.len(), "time": time, "count": count },
            })
        })
    });
    counters.collect()
}

/// Each count is a change. The profiler takes the first as its zero.
fn resident(readings: &[&Counters]) -> Vec<(u64, f64)> {
    let befores = [0].into_iter().chain(readings.iter().map(|it| it.resident_bytes));
    let changes =
        readings.iter().zip(befores).map(|(it, before)| (it.time, it.resident_bytes as f64 - before as f64));
    readings
        .first()
        .map(|first| (first.since.min(first.time.saturating_sub(1)), 0.0))
        .into_iter()
        .chain(changes)
        .collect()
}

/// Each count is spread over the time since the one before.
fn moved(readings: &[&Counters], bytes: fn(&Counters) -> u64) -> Vec<(u64, f64)> {
    let mut samples: Vec<(u64, f64)> = Vec::new();
    for reading in readings.iter().filter(|it| bytes(it) > 0) {
        samples
            .extend(samples.last().is_none_or(|last| last.0 < reading.since).then_some((reading.since, 0.0)));
        samples.push((reading.time, bytes(reading) as f64));
    }
    samples
}
