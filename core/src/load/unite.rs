//! Makes one profile of stretches that lie on one axis of time.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::OpenError;
use super::axis::{Axis, Placed};
use crate::analysis::duration;
use crate::events::{Finding, FindingKind, Run, Totals};
use crate::profile::{Gatherer, ProcessId, Profile, RunId, RunInfo, ThreadId};

const LISTED_BREAKS: usize = 3;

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
    let stretch_of = Vec::from_iter(profile.processes.iter().map(|process| process.run));
    let breaks = unite_runs(&mut profile, covered);
    unite_processes(&mut profile, &stretch_of);
    unite_threads(&mut profile);
    profile.warnings.sort();
    profile.warnings.dedup();
    profile.warnings.extend(note_of_breaks(&breaks, &profile.runs));
    Ok(profile)
}

/// What one machine recorded in one way, one after the other, becomes one run.
/// Returns the breaks of each machine, with the run that follows.
fn unite_runs(profile: &mut Profile, covered: Vec<Range<u64>>) -> Vec<(RunId, Range<u64>)> {
    let mut parts = Vec::from_iter(std::mem::take(&mut profile.runs).into_iter().zip(covered).enumerate());
    parts.sort_by_key(|(_, (_, time))| time.start);
    let (mut new_ids, mut by_kind) = (vec![RunId(0); parts.len()], FxHashMap::default());
    let (mut ends, mut breaks) = (FxHashMap::<String, u64>::default(), Vec::new());
    for (old_id, (mut info, time)) in parts {
        let alike: &mut Vec<(RunId, u64)> = by_kind.entry(kind_of(&info.run)).or_default();
        let ended = alike.iter_mut().filter(|(_, end)| *end < time.start.saturating_add(Axis::TOLERANCE));
        let id = match ended.max_by_key(|(_, end)| *end) {
            Some((id, end)) => {
                *end = time.end;
                *id
            }
            None => {
                profile.warnings.extend((!alike.is_empty()).then(|| note_of_overlap(&info.run.host)));
                alike.push_mut((RunId(profile.runs.len() as u32), time.end)).0
            }
        };
        new_ids[old_id] = id;
        let end = ends.entry(info.run.host.clone()).or_insert(time.start);
        if *end < time.start {
            breaks.push((id, *end..time.start));
            info.findings.push(Finding::new(FindingKind::Incomplete));
        }
        *end = time.end.max(*end);
        match profile.runs.get_mut(id.0 as usize) {
            Some(earlier) => extend(earlier, info),
            None => profile.runs.push(info),
        }
    }
    profile.processes.iter_mut().for_each(|process| process.run = new_ids[process.run.0 as usize]);
    profile.losses.iter_mut().flat_map(|loss| &mut loss.run).for_each(|run| *run = new_ids[run.0 as usize]);
    if profile.runs.len() > 1 {
        label_by_host(&mut profile.runs);
    }
    breaks
}

/// A process that lives through a break is one process.
fn unite_processes(profile: &mut Profile, stretch_of: &[RunId]) {
    let (mut known, mut seen, mut new_ids) = (FxHashMap::default(), FxHashSet::default(), Vec::new());
    for (process, stretch) in std::mem::take(&mut profile.processes).into_iter().zip(stretch_of) {
        let key =
            (process.run, process.pid, process.name.clone(), process.command.clone(), process.cgroup.clone());
        let next = ProcessId(profile.processes.len() as u32);
        let earlier = *known.entry(key).or_insert(next);
        // Within a stretch, a second row is another program or another process.
        let id = if seen.insert((earlier, stretch)) { earlier } else { next };
        match profile.processes.get_mut(id.0 as usize) {
            Some(earlier) => earlier.cpu_ns = None,
            None => profile.processes.push(process),
        }
        new_ids.push(id);
    }
    profile.threads.iter_mut().for_each(|thread| thread.process = new_ids[thread.process.0 as usize]);
    profile.counters.iter_mut().for_each(|counters| counters.process = new_ids[counters.process.0 as usize]);
}

/// So is a thread, unless it has switches: those would claim that it stayed as it was all through the break.
fn unite_threads(profile: &mut Profile) {
    let (mut known, mut new_ids) = (FxHashMap::default(), Vec::new());
    for thread in std::mem::take(&mut profile.threads) {
        let next = ThreadId(profile.threads.len() as u32);
        let id = match profile[profile[thread.process].run].run.off_cpu {
            true => next,
            false => *known.entry((thread.process, thread.tid, thread.name.clone())).or_insert(next),
        };
        match profile.threads.get_mut(id.0 as usize) {
            Some(other) => {
                (other.start, other.end) = (other.start.min(thread.start), other.end.max(thread.end))
            }
            None => profile.threads.push(thread),
        }
        new_ids.push(id);
    }
    profile.change_threads(|thread, _| new_ids[thread.0 as usize]);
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

fn note_of_overlap(host: &str) -> String {
    format!(
        "Several recordings of {host} cover the same time, and are kept apart as runs. If machines share that name, \
         read their folders one at a time. If recorders watched the same processes, those count once for each."
    )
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
