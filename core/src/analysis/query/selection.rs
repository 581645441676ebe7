//! Which samples a measure, some threads and a range select.

use std::ops::Range;
use std::rc::Rc;

use super::measure::Measure;
use super::spans::{Cover, Cursors};
use crate::events::{FindingKind, State};
use crate::profile::{Profile, Sample, ThreadId};

/// The samples that a query's measure, threads, range and spans select.
pub(super) struct Selection {
    /// By thread: the metric of its running samples that count, and whether its waits do.
    counted: Vec<(Option<u16>, bool)>,
    waits: &'static [State],
    time: Option<Range<u64>>,
    /// The indexes of the samples that may reach into that.
    near: Range<usize>,
    spans: Option<(Rc<Cover>, Cursors)>,
}

impl Selection {
    pub fn new(
        profile: &Profile,
        measure: &Measure,
        threads: Option<&[ThreadId]>,
        time: Option<Range<u64>>,
    ) -> Self {
        let rule = |thread: ThreadId| {
            let run = profile[profile[thread].process].run;
            let has_its_unit = profile[run].run.times_waits() || measure.counts_samples();
            let lacks_cause = profile[run].run.has_sums() && measure.is_of_one_cause();
            (measure.running[run.0 as usize], measure.has_waits() && has_its_unit && !lacks_cause)
        };
        let mut counted = vec![(None, false); profile.threads.len()];
        let all: Vec<ThreadId> = (0..counted.len() as u32).map(ThreadId).collect();
        threads.unwrap_or(&all).iter().for_each(|&thread| counted[thread.0 as usize] = rule(thread));
        let before = |time: u64| profile.samples.partition_point(|sample| { sample.time } < time);
        let near = time.as_ref().map_or(0..profile.samples.len(), |time| {
            before(time.start.saturating_sub(measure.longest))
                ..before(time.end.saturating_add(measure.longest))
        });
        Selection { counted, waits: measure.waits, time, near, spans: None }
    }

    pub fn within(self, cover: Option<Rc<Cover>>) -> Self {
        Selection { spans: cover.map(|cover| (cover.clone(), cover.cursors())), ..self }
    }

    /// In time order, with waits cut to the range.
    pub fn samples(mut self, profile: &Profile) -> impl Iterator<Item = Sample> {
        let near = profile.samples.get(self.near.clone()).unwrap_or_default();
        near.iter().filter_map(move |sample| {
            let (running, waiting) = self.counted[sample.thread.0 as usize];
            // Nearly all are of this kind, and need no cutting.
            if sample.state == State::Running && self.spans.is_none() {
                let is_within = self.time.as_ref().is_none_or(|time| time.contains(&{ sample.time }));
                return (is_within && running == Some(sample.metric)).then_some(*sample);
            }
            self.clipped(sample, running, waiting)
        })
    }

    #[inline(never)]
    fn clipped(&mut self, sample: &Sample, running: Option<u16>, waiting: bool) -> Option<Sample> {
        let counts = if sample.state.is_waiting() {
            waiting && self.waits.contains(&sample.state)
        } else {
            running == Some(sample.metric)
        };
        let sample = match &self.time {
            _ if !counts => return None,
            Some(time) => clip(sample, time)?,
            None => *sample,
        };
        match &mut self.spans {
            Some((cover, cursors)) => cover.clip(&sample, cursors),
            None => Some(sample),
        }
    }
}

/// The part of a sample that lies in a stretch of time. Only one that was timed exactly can lie in it partly.
pub(super) fn clip(sample: &Sample, time: &Range<u64>) -> Option<Sample> {
    let Some(own) = sample.stretch().filter(|own| !own.is_empty()) else {
        return time.contains(&{ sample.time }).then_some(*sample);
    };
    let (start, end) = (own.start.max(time.start), own.end.min(time.end));
    let time = if sample.state.is_waiting() { start } else { end };
    (start < end).then(|| Sample { time, weight: end - start, ..*sample })
}

impl Measure {
    /// The CPU time that each thread's samples cover, by `ThreadId`.
    pub fn sampled_cpu(measures: &[Measure], profile: &Profile) -> Vec<u64> {
        let mut times = vec![0_u64; profile.threads.len()];
        let cpu = measures.iter().filter(|measure| measure.key == Self::CPU);
        let samples = cpu.flat_map(|cpu| Selection::new(profile, cpu, None, None).samples(profile));
        for sample in samples.filter(|sample| sample.state == State::Running) {
            let time = &mut times[sample.thread.0 as usize];
            *time = time.saturating_add(sample.weight);
        }
        times
    }

    /// The CPU time that each run used beyond what its samples and stand-ins weigh, by `RunId`, where that is
    /// known. For a part of a run it is that of the whole.
    pub fn missed_cpu(measures: &[Measure], profile: &Profile) -> Vec<Option<u64>> {
        let cpu = measures.iter().filter(|measure| measure.key == Self::CPU);
        let samples = cpu.flat_map(|cpu| Selection::new(profile, cpu, None, None).samples(profile));
        let weighed = profile.weight_by_run(samples);
        let missed = profile.runs.iter().zip(weighed).map(|(info, weighed)| match info.totals.cpu {
            Some(used) => info.is_timed().then(|| used.total_ns().saturating_sub(weighed)),
            None => Some(info.finding(FindingKind::MissedInWhole)?.nanoseconds),
        });
        missed.collect()
    }
}
