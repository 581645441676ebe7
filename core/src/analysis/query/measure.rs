//! What samples are weighed by, and which of them a measure, some threads and a range select.

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashSet;
use serde::Serialize;

use super::spans::{Cover, Cursors};
use crate::analysis::text::joined;
use crate::events::{FindingKind, Metric, Run, State, Unit};
use crate::profile::{Profile, Sample, ThreadId};

/// Something that samples can be weighed by.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Measure {
    /// `cpu`, `waiting`, `blocked`, `preempted`, `wall`, or an event's name.
    pub key: String,
    pub label: String,
    #[serde(serialize_with = "serialize_unit")]
    #[cfg_attr(feature = "typescript", ts(type = r#""nanoseconds" | "count""#))]
    pub unit: Unit,
    /// Whether each sample is the total of an unknown number of them, as in a heap profile.
    #[serde(rename = "hasTotals")]
    pub has_totals: bool,
    /// For each run, the metric of the running samples that count.
    #[serde(skip)]
    running: Vec<Option<u16>>,
    /// The states of the waiting samples that count.
    #[serde(skip)]
    waits: &'static [State],
    /// The longest stretch of time that a sample of the profile stands for.
    #[serde(skip)]
    longest: u64,
}

const BLOCKED_WAITS: &[State] = &[State::Blocked, State::InferredBlocked];
const PREEMPTED_WAITS: &[State] = &[State::Preempted, State::InferredPreempted];
const ALL_WAITS: &[State] =
    &[State::Blocked, State::InferredBlocked, State::Preempted, State::InferredPreempted];

fn has_totals(run: &Run, key: &str) -> bool {
    match run.sampler.as_str() {
        Run::FOLDED => ![Measure::SAMPLES, Measure::WAITING].contains(&key),
        // It has a rate only if its samples were made again.
        Run::PPROF if key == Measure::CPU => run.frequency == 0,
        Run::PPROF => key != Measure::SAMPLES,
        _ => false,
    }
}

impl Measure {
    pub const CPU: &str = "cpu";
    pub const WAITING: &str = "waiting";
    pub const BLOCKED: &str = "blocked";
    pub const PREEMPTED: &str = "preempted";
    pub const WALL: &str = "wall";
    /// What folded stacks count.
    pub const SAMPLES: &str = "samples";

    /// The measures that a profile can tell, the default first. There is always one.
    pub fn all(profile: &Profile) -> Vec<Measure> {
        let metrics = profile.metrics.len();
        let run_of_thread: Vec<usize> =
            profile.threads.iter().map(|t| profile[t.process].run.0 as usize).collect();
        let mut sampled = FxHashSet::default();
        let (mut was_blocked, mut was_preempted, mut last, mut longest) = (false, false, None, 0);
        for sample in &profile.samples {
            longest = sample.stretch().map_or(longest, |_| longest.max(sample.weight));
            let pair = (run_of_thread[sample.thread.0 as usize], sample.metric);
            if sample.state.is_waiting() {
                was_blocked |= !sample.state.is_preempted();
                was_preempted |= sample.state.is_preempted();
            } else if last.replace(pair) != Some(pair) {
                sampled.insert(pair);
            }
        }
        let waited = was_blocked || was_preempted;
        let was_cut_to = |kind| profile.runs.iter().any(|info| info.finding(kind).is_some());
        let has_one_cause = was_cut_to(FindingKind::OnlyOneCause);
        // A script that asks for a cause must not fail on the run in which no thread happened to have it.
        let tells_causes = profile
            .runs
            .iter()
            .any(|info| info.run.off_cpu && info.finding(FindingKind::WholeLives).is_some());
        let ids = || (0..=u16::MAX).take(metrics);
        let first_in_each_run = |wanted: &dyn Fn(&Run, &Metric) -> bool| -> Vec<Option<u16>> {
            let fits = |run: usize, id| wanted(&profile.runs[run].run, &profile.metrics[usize::from(id)]);
            let runs = 0..profile.runs.len();
            runs.map(|run| ids().find(|&id| sampled.contains(&(run, id)) && fits(run, id))).collect()
        };
        let time = |key: &str, label: &str, running, waits| Measure {
            key: key.into(),
            label: label.into(),
            unit: Unit::Nanoseconds,
            has_totals: profile.runs.iter().any(|info| has_totals(&info.run, key)),
            running,
            waits,
            longest,
        };
        // Two clocks in one run measure the same time, so only the first is its CPU time.
        let clocks = first_in_each_run(&Run::is_clock);
        let has_clock = clocks.iter().any(Option::is_some);
        let mut measures = Vec::new();
        if has_clock || sampled.is_empty() && !waited {
            measures.push(time(Self::CPU, "CPU time", clocks.clone(), &[][..]));
        }
        for metric in &profile.metrics {
            let running = first_in_each_run(&|_, other| other == metric);
            let is_new = running.iter().zip(&clocks).any(|(own, clock)| own.is_some() && own != clock);
            if is_new && measures.iter().all(|known| known.key != metric.event) {
                measures
                    .push(Measure { unit: metric.unit, ..time(&metric.event, &metric.event, running, &[]) });
            }
        }
        let are_waits_timed = profile.has_times();
        if (waited || tells_causes) && !has_one_cause {
            let (label, unit) = if are_waits_timed {
                ("Waiting time", Unit::Nanoseconds)
            } else {
                ("Waiting samples", Unit::Count)
            };
            measures
                .push(Measure { unit, ..time(Self::WAITING, label, vec![None; clocks.len()], ALL_WAITS) });
        }
        // Threads that were watched for waits and never blocked have a wall time too.
        let was_watched = profile.runs.iter().all(|info| info.run.off_cpu);
        let has_wall =
            waited && are_waits_timed && sampled.is_empty() || has_clock && (waited || was_watched);
        if has_wall && !has_one_cause && !was_cut_to(FindingKind::OnlyWaits) {
            measures.push(time(Self::WALL, "Wall time", clocks.clone(), ALL_WAITS));
        }
        let causes = [
            (Self::BLOCKED, "Blocked time", BLOCKED_WAITS, was_blocked),
            (Self::PREEMPTED, "Preempted time", PREEMPTED_WAITS, was_preempted),
        ];
        for (key, label, waits, has_samples) in causes {
            let is_offered = if has_one_cause { has_samples } else { tells_causes || was_preempted };
            if is_offered {
                measures.push(time(key, label, vec![None; clocks.len()], waits));
            }
        }
        measures
    }

    /// The label, for the middle of a sentence.
    pub fn noun(&self) -> String {
        if self.has_waits() { self.label.to_lowercase() } else { self.label.clone() }
    }

    /// Whether a weight is a number of samples, as on a line of folded stacks.
    pub fn counts_samples(&self) -> bool {
        [Self::SAMPLES, Run::THREADS].contains(&&*self.key) || self.has_waits() && self.unit == Unit::Count
    }

    pub fn has_waits(&self) -> bool {
        !self.waits.is_empty()
    }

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

    /// The names of the events behind it.
    pub fn events(&self, profile: &Profile) -> String {
        let running =
            self.running.iter().flatten().map(|&id| profile.metrics[usize::from(id)].event.as_str());
        let waits = match self.waits {
            [] => None,
            ALL_WAITS => Some(Self::WAITING),
            _ => Some(self.key.as_str()),
        };
        joined(running.chain(waits))
    }
}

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
            let has_its_unit = profile[run].run.has_times() || measure.counts_samples();
            (measure.running[run.0 as usize], measure.has_waits() && has_its_unit)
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
            // Nearly all are of this kind, and the way round below takes twice as long.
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

fn serialize_unit<S: serde::Serializer>(unit: &Unit, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(match unit {
        Unit::Nanoseconds => "nanoseconds",
        Unit::Count => "count",
    })
}
