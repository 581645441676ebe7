//! What samples are weighed by.

use rustc_hash::FxHashSet;
use serde::Serialize;

use crate::analysis::text::joined;
use crate::events::{FindingKind, Metric, Run, State, Unit};
use crate::profile::Profile;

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
    pub(super) running: Vec<Option<u16>>,
    /// The states of the waiting samples that count.
    #[serde(skip)]
    pub(super) waits: &'static [State],
    /// The longest stretch of time that a sample of the profile stands for.
    #[serde(skip)]
    pub(super) longest: u64,
}

const BLOCKED_WAITS: &[State] = &[State::Blocked, State::InferredBlocked];
const PREEMPTED_WAITS: &[State] = &[State::Preempted, State::InferredPreempted];
const ALL_WAITS: &[State] =
    &[State::Blocked, State::InferredBlocked, State::Preempted, State::InferredPreempted];

fn has_totals(run: &Run, key: &str) -> bool {
    match run.sampler.as_str() {
        Run::FOLDED => ![Measure::SAMPLES, Measure::WAITING].contains(&key),
        // It has a rate only if its samples were made again.
        Run::PPROF if [Measure::CPU, Measure::WAITING, Measure::WALL].contains(&key) => run.frequency == 0,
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
        let are_waits_timed = profile.runs.iter().any(|info| info.run.times_waits());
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
            waited && profile.has_times() && sampled.is_empty() || has_clock && (waited || was_watched);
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

    pub(super) fn is_of_one_cause(&self) -> bool {
        self.has_waits() && self.waits != ALL_WAITS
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

fn serialize_unit<S: serde::Serializer>(unit: &Unit, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(match unit {
        Unit::Nanoseconds => "nanoseconds",
        Unit::Count => "count",
    })
}
