//! Puts the stretches of long runs, and those of several runs and machines, on one axis of time.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::OpenError;
use super::input::Input;
use crate::analysis::duration;
use crate::events::{Clock, Finding, MAX_TIME, Run, Totals};
use crate::profile::{Gatherer, Profile, RunId, RunInfo};

const LISTED_BREAKS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    /// Its zero. None if there is only one run, which begins there.
    pub unix_microseconds: Option<u64>,
    /// It is at least so long, in nanoseconds.
    pub length: u64,
}

/// A profile on the axis, and the time that it covers.
pub(super) type Placed = (Profile, Range<u64>);

impl Axis {
    /// The one that begins with the earliest of them.
    pub(super) fn of(inputs: &[Input]) -> Axis {
        let is_plain = matches!(inputs, [only] if only.start().0 == 0);
        let beginning = |input: &Input| (run_began(input) + i128::from(input.start().0)) / 1000;
        let earliest = inputs.iter().map(beginning).min().filter(|_| !is_plain);
        Axis { unix_microseconds: earliest.map(|time| time as u64), length: 0 }
    }

    /// What is to be added to its times.
    pub(super) fn offset_of(&self, input: &Input) -> i64 {
        let offset = self.unix_microseconds.map_or(0, |zero| run_began(input) - i128::from(zero) * 1000);
        offset.clamp(-i128::from(input.start().0), MAX_TIME.into()) as i64
    }

    /// Takes a profile of one run, whose times begin at `start`.
    pub(super) fn place(&self, mut profile: Profile, start: u64, offset: i64) -> Placed {
        let from = start.saturating_add_signed(offset);
        let covered = from..from.saturating_add(profile.runs[0].totals.duration_ns);
        let Some(zero) = self.unix_microseconds else { return (profile, covered) };
        change_times(&mut profile, |time| time.saturating_add_signed(offset).min(MAX_TIME - 1));
        let info = &mut profile.runs[0];
        info.clock = info.clock.map(|clock| Clock { unix_microseconds: zero, ..clock });
        info.run.started_unix_seconds = zero / 1_000_000;
        info.totals.duration_ns = covered.end.max(self.length);
        (profile, covered)
    }
}

/// In nanoseconds since 1970.
fn run_began(input: &Input) -> i128 {
    match input.start() {
        (_, Some(clock)) => i128::from(clock.unix_microseconds) * 1000,
        (start, None) => i128::from(input.run().started_unix_seconds) * 1_000_000_000 - i128::from(start),
    }
}

/// A slice is told late of some things that began in the one before it.
pub(super) fn drop_what_precedes(profile: &mut Profile, start: u64) {
    // The kernel counts from a process's birth.
    for (life, process) in profile.lives_of_processes().into_iter().zip(&mut profile.processes) {
        process.cpu_ns.take_if(|_| life.start <= start);
    }
    profile.samples.retain_mut(|sample| {
        let early = start.saturating_sub(sample.time);
        sample.weight = sample.weight.saturating_sub(if sample.state.is_waiting() { early } else { 0 });
        early == 0 || sample.weight > 0
    });
    profile.switches.retain(|switch| switch.time >= start);
    profile.spans.retain_mut(|span| {
        span.is_whole &= span.start >= start;
        span.end >= start
    });
    change_times(profile, |time| time.max(start));
    profile.spans.sort_by_key(|span| span.order());
}

/// `change` must keep their order.
fn change_times(profile: &mut Profile, change: impl Fn(u64) -> u64) {
    profile.retain_all_samples(|sample| {
        sample.time = change(sample.time);
        true
    });
    let times = (profile.threads.iter_mut().flat_map(|it| [&mut it.start, &mut it.end]))
        .chain(profile.spans.iter_mut().flat_map(|it| [&mut it.start, &mut it.end]))
        .chain(profile.counters.iter_mut().flat_map(|it| [&mut it.since, &mut it.time]))
        .chain(profile.switches.iter_mut().map(|it| &mut it.time))
        .chain(profile.wakings.iter_mut().map(|it| &mut it.time))
        .chain(profile.losses.iter_mut().map(|it| &mut it.time));
    times.for_each(|time| *time = change(*time));
}

/// What one machine recorded in one way becomes one run.
pub(super) fn join(
    mut stretches: impl ExactSizeIterator<Item = Result<Placed, OpenError>>,
) -> Result<Profile, OpenError> {
    if stretches.len() == 1
        && let Some(only) = stretches.next()
    {
        return Ok(only?.0);
    }
    let (mut gatherer, mut covered) = (Gatherer::default(), Vec::new());
    for stretch in stretches {
        let (profile, time) = stretch?;
        gatherer.add(&profile);
        covered.push(time);
    }
    let mut profile = gatherer.finish();
    let mut parts = Vec::from_iter(std::mem::take(&mut profile.runs).into_iter().zip(covered).enumerate());
    parts.sort_by_key(|(_, (_, time))| time.start);

    let (mut new_ids, mut by_kind) = (vec![RunId(0); parts.len()], FxHashMap::default());
    let (mut ends, mut breaks) = (Vec::<u64>::new(), Vec::new());
    for (old_id, (info, time)) in parts {
        let id = *by_kind.entry(kind_of(&info.run)).or_insert(RunId(ends.len() as u32));
        new_ids[old_id] = id;
        match ends.get_mut(id.0 as usize) {
            Some(end) => {
                breaks.extend((*end < time.start).then_some((id, *end..time.start)));
                *end = time.end.max(*end);
                extend(&mut profile.runs[id.0 as usize], info);
            }
            None => {
                ends.push(time.end);
                profile.runs.push(info);
            }
        }
    }
    profile.processes.iter_mut().for_each(|process| process.run = new_ids[process.run.0 as usize]);
    profile.losses.iter_mut().flat_map(|loss| &mut loss.run).for_each(|run| *run = new_ids[run.0 as usize]);
    if profile.runs.len() > 1 {
        label_by_host(&mut profile.runs);
    }
    profile.warnings.sort();
    profile.warnings.dedup();
    profile.warnings.extend(note_of_breaks(&breaks, &profile.runs));
    Ok(profile)
}

/// Runs that agree in this can count as one.
fn kind_of(run: &Run) -> impl Eq + std::hash::Hash + use<> {
    let events = Vec::from_iter(run.metrics.iter().map(|metric| metric.event.clone()));
    let ways = (run.frequency, run.kernel_samples, run.off_cpu, run.embedded);
    (run.host.clone(), run.arch, run.command.clone(), run.sampler.clone(), events, ways)
}

fn extend(info: &mut RunInfo, later: RunInfo) {
    let duration_ns = info.totals.duration_ns.max(later.totals.duration_ns);
    info.totals = Totals { duration_ns, ..std::mem::take(&mut info.totals).followed_by(later.totals) };
    info.findings = Finding::sum(std::mem::take(&mut info.findings), &later.findings);
}

fn label_by_host(runs: &mut [RunInfo]) {
    let mut counts = FxHashMap::<String, u32>::default();
    for RunInfo { label, run, .. } in runs {
        let count = *counts.entry(run.host.clone()).and_modify(|count| *count += 1).or_insert(1);
        *label = if count == 1 { run.host.clone() } else { format!("{} ({count})", run.host) };
    }
}

fn note_of_breaks(breaks: &[(RunId, Range<u64>)], runs: &[RunInfo]) -> Option<String> {
    let describe = |(run, time): &(RunId, Range<u64>)| {
        let run = runs[run.0 as usize].in_label();
        format!("for {} from {:.3} s on{run}", duration(time.end - time.start), time.start as f64 / 1e9)
    };
    let listed = Vec::from_iter(breaks.iter().take(LISTED_BREAKS).map(describe)).join(", ");
    match breaks.len() {
        0 => None,
        1..=LISTED_BREAKS => Some(format!("The files have no record {listed}.")),
        count => Some(format!("The files have {count} breaks. They have no record {listed}, and so on.")),
    }
}
