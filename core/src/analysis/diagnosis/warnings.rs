//! The one list of what makes a profile's figures less than they seem. Reports and the page both show it.

use serde::Serialize;

use super::crashes::pointer_to_stacks;
use super::exits::failure;
use super::health::{Cuts, distorts};
use super::missing_time::gaps;
use super::nameless::nameless_code;
use super::origins::is_precompiled_dotnet;
use super::remedies::{self, Audience};
use super::unread::unread_calls;
use crate::analysis::query::{Measure, Query, Side};
use crate::analysis::text::{duration, grouped, percent};
use crate::events::{Module, Schedule};
use crate::profile::{Profile, RunInfo, StackId};

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Warning {
    pub kind: WarningKind,
    pub text: String,
    /// The key of the measure whose stacks are cut.
    pub measure: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub enum WarningKind {
    /// What was wrong with the file.
    Input,
    Failed,
    /// A crash whose stacks the profile has.
    Crashed,
    CutStacks,
    MissingBinaries,
    /// Samples, time or processes that are not there.
    Missing,
    /// Code that may be the user's is hidden as someone else's.
    OwnCode,
}

const NAMED_BINARIES: usize = 3;

/// `lacking` has the name of each module that needs its binary, and the samples that it is in.
///
/// A query without a measure is warned of cut waits too.
pub fn warnings(side: &Side, query: &Query, lacking: &[(&str, u64)], audience: Audience) -> Vec<Warning> {
    let profile = &side.profile;
    let waiting = side.named_measure(Measure::WAITING).filter(|_| query.measure.is_none());
    let waiting = waiting.map(|measure| Query { measure: Some(measure.key.clone()), ..query.clone() });
    let queries: Vec<&Query> = std::iter::once(query).chain(&waiting).collect();

    let mut warnings = Vec::new();
    let mut add = |kind, texts: Vec<String>, measure: Option<&Measure>| {
        let measure = measure.map(|measure| measure.key.clone());
        warnings.extend(texts.into_iter().map(|text| Warning { kind, text, measure: measure.clone() }));
    };
    add(WarningKind::Input, profile.warnings.clone(), None);
    add(WarningKind::Failed, profile.runs.iter().filter_map(failed).collect(), None);
    add(WarningKind::Crashed, Vec::from_iter(pointer_to_stacks(profile, audience)), None);
    for query in &queries {
        add(WarningKind::CutStacks, Vec::from_iter(cut_stacks(side, query)), Some(side.measure(query)));
    }
    add(WarningKind::MissingBinaries, Vec::from_iter(missing_binaries(profile, lacking, audience)), None);
    add(WarningKind::Missing, Vec::from_iter(nameless_code(profile, audience)), None);
    add(WarningKind::Missing, gaps(profile, &side.measures), None);
    add(WarningKind::Missing, Vec::from_iter(lost_samples(profile)), None);
    add(WarningKind::Missing, Vec::from_iter(unread_calls(side, query, "")), None);
    add(WarningKind::Missing, missing_waits(side, query), None);
    warnings.dedup_by(|a, b| a.text == b.text);
    warnings
}

fn failed(info: &RunInfo) -> Option<String> {
    Some(format!("{}{}, so part of its work may be missing.", failure(info)?, info.in_label()))
}

fn cut_stacks(side: &Side, query: &Query) -> Option<String> {
    let (Cuts { stacks, waits }, measure) = (Cuts::of(side.counted(query)), side.measure(query));
    if waits.distorts() {
        let noun = if measure.key == Measure::WALL { "waiting time".into() } else { measure.noun() };
        let share = percent(waits.cut, waits.all);
        return Some(format!("Stacks are cut short for {share} of the {noun}."));
    }
    let among = if measure.has_waits() { format!(" in the {}", measure.noun()) } else { String::new() };
    stacks.distorts().then(|| format!("{} of stacks are cut short{among}.", percent(stacks.cut, stacks.all)))
}

fn missing_binaries(profile: &Profile, lacking: &[(&str, u64)], audience: Audience) -> Option<String> {
    let affected = lacking.iter().map(|&(_, samples)| samples).sum();
    if !distorts(affected, profile.samples_taken().count() as u64) {
        return None;
    }
    let names = Vec::from_iter(lacking.iter().take(NAMED_BINARIES).map(|&(name, _)| name)).join(", ");
    let (noun, more) = match lacking.len() {
        1 => ("binary", String::new()),
        ..=NAMED_BINARIES => ("binaries", String::new()),
        count => ("binaries", format!(" and {} more", grouped((count - NAMED_BINARIES) as u64))),
    };
    let precompiled = lacking.iter().filter(|(name, _)| is_precompiled_dotnet(name)).count();
    let remedies = [
        (precompiled < lacking.len()).then(|| remedies::of_missing_binary(profile, audience)),
        lacking.iter().any(|(name, _)| name.ends_with(Module::DISPLACED)).then_some(remedies::OF_DISPLACED),
        (precompiled > 0).then_some(remedies::OF_PRECOMPILED),
    ];
    let remedy = Vec::from_iter(remedies.into_iter().flatten()).join(" ");
    Some(format!("Missing {} {noun}: {names}{more}. {remedy}", grouped(lacking.len() as u64)))
}

fn lost_samples(profile: &Profile) -> Option<String> {
    let lost = profile.losses.iter().map(|loss| loss.samples).fold(0, u64::saturating_add);
    let were = if lost == 1 { "sample was" } else { "samples were" };
    distorts(lost, profile.samples_taken().count() as u64).then(|| format!("{} {were} lost.", grouped(lost)))
}

fn missing_waits(side: &Side, query: &Query) -> Vec<String> {
    let (profile, measure) = (&side.profile, side.measure(query));
    if !measure.has_waits() {
        return Vec::new();
    }
    let (mut all, mut stackless) = (0_u64, 0_u64);
    for sample in side.counted(query) {
        all = all.saturating_add(sample.weight);
        if sample.state.is_waiting() && { sample.stack } == StackId::EMPTY {
            stackless = stackless.saturating_add(sample.weight);
        }
    }
    let mut sentences = Vec::new();
    let unwatched = profile.runs.iter().filter(|info| !info.run.off_cpu && !info.label.is_empty());
    let unwatched: Vec<&str> =
        unwatched.filter(|info| info.run.has_times()).map(|info| &*info.label).collect();
    if !unwatched.is_empty() {
        sentences.push(format!("Waits were not recorded in {}.", unwatched.join(", ")));
    }
    let preempted = preempted_without_samples(profile);
    if measure.key != Measure::BLOCKED && distorts(preempted, all) {
        sentences.push(format!(
            "{} leaves out {} that threads waited for a CPU: this file has no samples of that.",
            measure.label,
            duration(preempted)
        ));
    }
    // Polling always misses a few short waits.
    if profile.has_times() && stackless > all / 20 {
        sentences.push(format!(
            "{} of waits have no stack, and are shown as [no frames]. With perf events and sudo, every wait has one.",
            duration(stackless)
        ));
    }
    let dropped = side.dropped_without_stack(query).filter(|sample| sample.state.is_waiting());
    let dropped = dropped.map(|sample| sample.weight).fold(0, u64::saturating_add);
    if profile.has_times() && dropped > all / 20 {
        sentences.push(format!(
            "{} of waits have no stack, so the focus leaves them out, though they may be its own. With perf events \
             and sudo, every wait has one.",
            duration(dropped)
        ));
    }
    sentences
}

/// In the runs that have switches for it and no samples, as those of earlier releases do.
fn preempted_without_samples(profile: &Profile) -> u64 {
    let run_of: Vec<usize> = profile.threads.iter().map(|it| profile[it.process].run.0 as usize).collect();
    let mut has_samples = vec![false; profile.runs.len()];
    for sample in profile.samples.iter().filter(|sample| sample.state.is_preempted()) {
        has_samples[run_of[sample.thread.0 as usize]] = true;
    }
    let (mut since, mut total) = (vec![None; profile.threads.len()], 0_u64);
    for switch in profile.switches.iter().filter(|switch| !has_samples[run_of[switch.thread.0 as usize]]) {
        let preempted = (switch.to == Schedule::Preempted).then_some(switch.time);
        let before = std::mem::replace(&mut since[switch.thread.0 as usize], preempted);
        total = total.saturating_add(before.map_or(0, |since| switch.time - since));
    }
    total
}
