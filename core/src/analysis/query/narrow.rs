//! Makes of a profile what a query shows of it, for exports and shared files.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::catalog::Catalog;
use super::measure::Measure;
use super::question::Query;
use super::reshape::reshape;
use super::selection::{Selection, clip};
use super::side::Side;
use super::spans::{SpanChoice, SpanFilter};
use super::threads::ThreadKeys;
use crate::events::{Finding, FindingKind, IoBytes, Schedule, State};
use crate::profile::{
    Counters, Process, ProcessId, Profile, RunId, RunInfo, Schedules, Switch, ThreadId, Waking, warnings,
};

/// Each function and each chain of calls costs in the result what it costs, with `query`, in `profile`.
/// A query that names no measure keeps them all.
///
/// The runs, processes and threads that it leaves out are gone. Files and functions keep their ids,
/// whether or not a sample still uses them.
pub fn narrow(profile: Profile, query: &Query) -> Profile {
    narrow_by(profile, query, None)
}

/// The same for one side of a comparison, whose functions are named and judged together with the other's.
pub fn narrow_side(side: &Side, query: &Query) -> Profile {
    let mut profile = side.profile.clone();
    for (function, &id) in profile.functions.iter_mut().zip(side.functions()) {
        function.own = Some(side.catalog[id].own);
    }
    narrow_by(profile, query, Some((&side.catalog, side.index)))
}

fn narrow_by(mut profile: Profile, query: &Query, catalog: Option<(&Catalog, usize)>) -> Profile {
    let threads = (!query.threads.is_empty()).then(|| ThreadKeys::new(&profile).find(&query.threads));
    let are_parts = match &threads {
        _ if query.range.is_some() || query.spans.is_some() || query.drops_stacks() => {
            profile.processes.iter_mut().for_each(|process| process.cpu_ns = None);
            vec![true; profile.runs.len()]
        }
        Some(chosen) => runs_with_other_threads(&profile, chosen),
        None => Vec::new(),
    };
    mark_parts(&mut profile, &are_parts);
    if query.measure.is_some() {
        let measures = Measure::all(&profile);
        let measure = query.measure_among(&measures);
        profile.samples = Selection::new(&profile, measure, None, None).samples(&profile).collect();
        profile.runs.iter_mut().for_each(|info| mark_as_one_measure(info, measure));
        profile.wakings.retain(|_| measure.has_waits());
    }
    if let Some(threads) = threads {
        keep_threads(&mut profile, &threads);
    }
    if let Some(time) = query.time() {
        keep_time(&mut profile, &time);
    }
    if let Some(filter) = &query.spans {
        keep_spans(&mut profile, filter);
    }
    let stand_ins = query.drops_stacks().then(|| stand_in_time(&profile));
    reshape(&mut profile, query, catalog);
    if let Some(before) = stand_ins {
        note_dropped_stand_ins(&mut profile, before);
    }
    profile
}

/// The CPU time that no sample fell in, by `RunId`.
fn stand_in_time(profile: &Profile) -> Vec<u64> {
    profile.weight_by_run(profile.samples.iter().copied().filter(|sample| sample.state == State::Unsampled))
}

/// A stand-in has no stack by which a focus could keep it, so its time is missed from now on.
fn note_dropped_stand_ins(profile: &mut Profile, before: Vec<u64>) {
    let left = stand_in_time(profile);
    for (info, (before, left)) in profile.runs.iter_mut().zip(before.into_iter().zip(left)) {
        if let Some(missed) = info.findings.iter_mut().find(|it| it.kind == FindingKind::MissedInWhole) {
            missed.nanoseconds = missed.nanoseconds.saturating_add(before - left);
        }
    }
}

/// What is left must not pass for a sum that it is only a part of, as CPU time would for wall time.
fn mark_as_one_measure(info: &mut RunInfo, measure: &Measure) {
    info.run.off_cpu &= measure.has_waits();
    let kind = match measure.key.as_str() {
        Measure::WAITING => Some(FindingKind::OnlyWaits),
        Measure::BLOCKED | Measure::PREEMPTED => Some(FindingKind::OnlyOneCause),
        _ => None,
    };
    let new = kind.filter(|&kind| info.finding(kind).is_none());
    info.findings.extend(new.map(Finding::new));
}

/// By `RunId`.
fn runs_with_other_threads(profile: &Profile, chosen: &[ThreadId]) -> Vec<bool> {
    let mut is_chosen = vec![false; profile.threads.len()];
    chosen.iter().for_each(|id| is_chosen[id.0 as usize] = true);
    let mut has_others = vec![false; profile.runs.len()];
    for (thread, is_chosen) in profile.threads.iter().zip(is_chosen) {
        has_others[profile[thread.process].run.0 as usize] |= !is_chosen;
    }
    has_others
}

/// What the whole run used says nothing about a part of it, and other programs are not in that.
fn mark_parts(profile: &mut Profile, are_parts: &[bool]) {
    if !are_parts.contains(&true) {
        return;
    }
    profile.warnings = warnings::without_binaries(std::mem::take(&mut profile.warnings));
    let missed = Measure::missed_cpu(&Measure::all(profile), profile);
    for ((info, missed), _) in
        profile.runs.iter_mut().zip(missed).zip(are_parts).filter(|(_, is_part)| **is_part)
    {
        info.totals.cpu = None;
        info.findings.iter_mut().for_each(|finding| finding.programs.clear());
        info.findings.retain(|it| !matches!(it.kind, FindingKind::Part | FindingKind::MissedInWhole));
        info.findings.push(Finding::new(FindingKind::Part));
        let missed =
            missed.map(|nanoseconds| Finding { nanoseconds, ..Finding::new(FindingKind::MissedInWhole) });
        info.findings.extend(missed);
    }
}

fn keep_threads(profile: &mut Profile, chosen: &[ThreadId]) {
    forget_cpu_of_parts(profile, chosen);
    let threads = keep_rows(&mut profile.threads, chosen.iter().map(|id| id.0));
    let processes = keep_rows(&mut profile.processes, profile.threads.iter().map(|thread| thread.process.0));
    for thread in &mut profile.threads {
        thread.process = ProcessId(processes[&thread.process.0]);
    }
    if !profile.processes.is_empty() {
        let runs = keep_rows(&mut profile.runs, profile.processes.iter().map(|process| process.run.0));
        profile.processes.iter_mut().for_each(|process| process.run = RunId(runs[&process.run.0]));
        let renumber = |run: &mut RunId| runs.get(&run.0).map(|&new| run.0 = new).is_some();
        profile.losses.retain_mut(|loss| loss.run.as_mut().is_none_or(renumber));
    }
    let renumber = |thread: &mut ThreadId| threads.get(&thread.0).map(|&new| thread.0 = new).is_some();
    profile.retain_all_samples(|sample| renumber(&mut sample.thread));
    profile.switches.retain_mut(|switch| renumber(&mut switch.thread));
    profile.wakings.retain_mut(|waking| renumber(&mut waking.woken));
    profile.spans.retain_mut(|span| renumber(&mut span.thread));
    profile.counters.retain_mut(|it| processes.get(&it.process.0).map(|&new| it.process.0 = new).is_some());
}

/// The kernel counts for a pid, with all its threads and programs.
fn forget_cpu_of_parts(profile: &mut Profile, chosen: &[ThreadId]) {
    let (chosen, key) = (FxHashSet::from_iter(chosen), |process: &Process| (process.run, process.pid));
    let others = (0..).map(ThreadId).zip(&profile.threads).filter(|(id, _)| !chosen.contains(id));
    let parts = FxHashSet::from_iter(others.map(|(_, thread)| key(&profile[thread.process])));
    profile.processes.iter_mut().filter(|it| parts.contains(&key(it))).for_each(|it| it.cpu_ns = None);
}

/// Returns the new index of each row that stays.
fn keep_rows<T>(table: &mut Vec<T>, kept: impl Iterator<Item = u32>) -> FxHashMap<u32, u32> {
    let mut indexes: FxHashMap<u32, u32> = kept.map(|old| (old, 0)).collect();
    for (row, old) in std::mem::take(table).into_iter().zip(0..) {
        if let Some(new) = indexes.get_mut(&old) {
            *new = table.len() as u32;
            table.push(row);
        }
    }
    indexes
}

fn keep_time(profile: &mut Profile, time: &Range<u64>) {
    let wakings = wakings_of_waits_in(profile, time);
    profile.retain_all_samples(|sample| clip(sample, time).map(|clipped| *sample = clipped).is_some());
    profile.losses.retain(|loss| time.contains(&loss.time));
    profile.wakings = wakings;
    profile.runs.iter_mut().for_each(|info| info.keep_time(time));
    profile.spans.retain(|span| span.overlaps(time));
    keep_counters(profile, time);
    // A thread enters the stretch in the state of its last switch before it.
    let mut entering = vec![None; profile.threads.len()];
    for &switch in profile.switches.iter().take_while(|switch| switch.time < time.start) {
        entering[switch.thread.0 as usize] = Some(Switch { time: time.start, ..switch });
    }
    profile.switches.retain(|switch| time.contains(&switch.time));
    profile.switches.splice(..0, entering.into_iter().flatten());
}

/// A wait that is cut at the end keeps its waker, or it would pass for one that a timer ended.
fn wakings_of_waits_in(profile: &Profile, time: &Range<u64>) -> Vec<Waking> {
    let schedules = Schedules::new(profile);
    let ends_cut_wait = |waking: &Waking| {
        let changes = schedules.changes(waking.woken);
        let (earlier, later) = changes.split_at(changes.partition_point(|change| change.0 < time.end));
        let runs_again = later.iter().find(|change| change.1 == Schedule::Running);
        earlier.last().is_some_and(|last| last.1 == Schedule::Blocked)
            && runs_again.is_none_or(|it| waking.time <= it.0)
    };
    let wakings = profile.wakings.iter().filter(|waking| time.start <= waking.time);
    wakings.filter(|waking| waking.time < time.end || ends_cut_wait(waking)).copied().collect()
}

/// A process enters the stretch with the memory that it last had. Of what it moved, a part of the time has its part.
fn keep_counters(profile: &mut Profile, time: &Range<u64>) {
    let mut entering = vec![None; profile.processes.len()];
    let mut kept = Vec::new();
    for &counters in &profile.counters {
        let Counters { since, time: read_at, process, .. } = counters;
        let (start, end) = (since.max(time.start), read_at.min(time.end));
        let part = |bytes: u64| {
            (u128::from(bytes) * u128::from(end - start) / u128::from((read_at - since).max(1))) as u64
        };
        if read_at < time.start {
            entering[process.0 as usize] =
                Some(Counters { since: time.start, time: time.start, io: None, ..counters });
        } else if since < time.end {
            let io = counters.io.map(|io| IoBytes { read: part(io.read), written: part(io.written) });
            kept.push(Counters { since: start, time: end, io, ..counters });
        }
    }
    let lives = profile.lives_of_processes();
    let entering = entering.into_iter().flatten().filter(|it| lives[it.process.0 as usize].end > time.start);
    profile.counters = entering.chain(kept).collect();
}

fn keep_spans(profile: &mut Profile, filter: &SpanFilter) {
    let choice = SpanChoice::new(profile, filter);
    let cover = choice.cover(profile);
    let mut cursors = cover.cursors();
    profile
        .samples
        .retain_mut(|sample| cover.clip(sample, &mut cursors).map(|clipped| *sample = clipped).is_some());
    profile.samples.sort_by_key(|sample| sample.time);
    profile.spans.retain(|span| choice.leaves(span, &cover));
    profile.wakings.retain(|waking| cover.holds(waking.woken, waking.time..waking.time));
}
