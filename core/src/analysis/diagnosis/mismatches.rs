//! The differences between two recordings that can pass for changes in the program.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::doubts::{is_part, was_stopped};
use super::remedies::Audience;
use crate::analysis::query::{Half, Measure, Pair, ROOT, Side};
use crate::analysis::text::{duration, joined};
use crate::events::{Identity, base_name};
use crate::profile::{Function, FunctionName, Location, ModuleInfo, Profile, RunInfo};
use crate::symbols::is_stub;

/// A smaller difference in time is worth no warning.
const LEAST_NS: u64 = 50_000_000;

/// A warning for each.
pub fn mismatches(before: &Side, after: &Side, pair: &Pair, audience: Audience) -> Vec<String> {
    let sides = [(before, &pair.before), (after, &pair.after)];
    let mut warnings = Vec::new();
    let mut differ = |what: &str, [before, after]: [String; 2], effect: &str| {
        if before != after {
            warnings.push(format!("The {what} differ ({before} before, {after} after), {effect}."));
        }
    };
    let of_runs = |text: fn(&RunInfo) -> &str| sides.map(|(side, half)| joined(runs(side, half).map(text)));
    let events = sides.map(|(side, half)| side.measure(&half.query).events(&side.profile));
    differ("events", events, "so the weights may not be comparable");
    differ("samplers", of_runs(|info| &info.run.sampler), "and each has its own bias");
    let modes = of_runs(|info| if info.run.kernel_samples { "with the kernel" } else { "user space only" });
    let options = of_runs(|info| if info.run.off_cpu { "with --off-cpu" } else { "without --off-cpu" });
    // Imported names do not say how they were recorded.
    if sides.iter().all(|(side, half)| runs(side, half).all(|info| !info.run.has_only_names())) {
        differ("sampled modes", modes, "so system time shows as a change");
        differ("options", options, "and that costs the program time and counts what no sample fell in");
    }

    let mut single = sides.iter().filter(|(side, half)| runs(side, half).count() == 1);
    if single.clone().any(|(side, half)| side.measure(&half.query).has_totals) {
        warnings.push(
            "The files have totals, and no number of samples, so only a very large change counts as beyond \
             sampling error. Compare several runs on each side."
                .into(),
        );
    } else if single
        .any(|(side, half)| side.measure(&half.query).has_waits() && side.profile.has_summed_waits())
    {
        warnings.push(
            "A pprof profile does not say which waits were for a CPU, so each is taken as chance. Compare several \
             runs on each side."
                .into(),
        );
    }
    if sides.iter().all(|(side, half)| runs(side, half).all(was_stopped)) {
        warnings.push(
            "A signal or a time limit stopped every run, so the totals compare only if each did the same work."
                .into(),
        );
    }
    if sides.iter().all(|(side, half)| runs(side, half).all(is_part)) {
        warnings
            .push("Every run was saved with a filter, so the totals compare only if it was the same.".into());
    }
    warnings.extend(sides.iter().flat_map(|(side, half)| unlike_repeats(side, half)));
    warnings.extend(unequal_load(after.measure(&pair.after.query), pair));
    if pair.after.query.inline {
        warnings.extend(unequal_inlining(before, after, audience));
    }
    warnings
}

fn runs<'a>(side: &'a Side, half: &'a Half) -> impl Iterator<Item = &'a RunInfo> {
    half.runs.ids.iter().map(|&run| &side.profile[run])
}

/// The signs that a side's runs are not repeats of one another.
fn unlike_repeats(side: &Side, half: &Half) -> Vec<String> {
    let (when, all, compared) = (half.runs.when, side.profile.runs.len(), half.runs.ids.len());
    let mut warnings = Vec::new();
    if compared < all {
        let (left_out, measure) = (all - compared, side.measure(&half.query).noun());
        warnings.push(format!("Left out: {left_out} of the {all} runs {when}, for not measuring {measure}."));
    }
    let programs: BTreeSet<&str> =
        runs(side, half).filter_map(|info| Some(base_name(info.run.command.first()?))).collect();
    if programs.len() > 1 {
        let programs = joined(programs.into_iter());
        warnings
            .push(format!("The runs {when} count as repeats, but are of different programs ({programs})."));
    }
    // No two real runs begin in the same second and last the same to the nanosecond.
    let mut seen = BTreeSet::new();
    let mut times = runs(side, half).map(|info| (info.run.started_unix_seconds, info.totals.duration_ns));
    if times.any(|time| time.0 > 0 && !seen.insert(time)) {
        warnings
            .push(format!("A run is among those {when} more than once, which makes the error too small."));
    }
    warnings
}

/// Waiting for a CPU follows the machine's load as much as the program.
fn unequal_load(measure: &Measure, pair: &Pair) -> Option<String> {
    let [(all_before, before), (all_after, after)] = [&pair.before, &pair.after].map(|half| {
        let total = half.weighed.total(ROOT);
        (half.mean(total.weight), half.mean(total.preempted))
    });
    let least = (all_before.abs_diff(all_after) / 2).max(all_before / 20).max(LEAST_NS);
    (before.abs_diff(after) > least && measure.key != Measure::PREEMPTED).then(|| {
        let [before, after] = [before, after].map(duration);
        format!(
            "The time spent waiting for a CPU differs ({before} before, {after} after), as it does with the \
             machine's load. CPU time and blocked time leave it out."
        )
    })
}

fn unequal_inlining(baseline: &Side, main: &Side, audience: Audience) -> Option<String> {
    let (before, after) = (&baseline.profile, &main.profile);
    let sampled = |profile: &Profile| {
        let may_have_lines = |function: &&Function| match &function.name {
            FunctionName::Known { name, .. } => !is_stub(name),
            FunctionName::Unknown { .. } => true,
        };
        let innermost = profile.locations.iter().map(|location| &profile[location.frames[0].function]);
        BTreeSet::from_iter(innermost.filter(may_have_lines).map(|function| function.module))
    };
    let in_before = sampled(before);
    let namesakes = sampled(after).into_iter().flat_map(|new| {
        let same_name = move |old: &&ModuleInfo| old.module.base_name() == after[new].module.base_name();
        in_before.iter().map(|&old| &before[old]).filter(same_name).map(move |old| (old, &after[new]))
    });
    let mut unequal: BTreeSet<&str> = namesakes
        .filter(|(old, new)| old.has_lines != new.has_lines && !have_same_files(old, new))
        .map(|(old, _)| old.module.base_name())
        .collect();
    unequal.extend(inlined_differently(before, after));
    let has_lines = |side: &Side| {
        let mut functions = side.profile.functions.iter().zip(side.functions());
        functions.any(|(function, &id)| side.profile[function.module].has_lines && side.catalog[id].own)
    };
    if unequal.is_empty() && has_lines(baseline) != has_lines(main) {
        unequal.insert("the program");
    }
    let remedy = match audience {
        Audience::Terminal => "Hide inline frames (--no-inline), or supply the other's binary.",
        Audience::Page => "Hide inline frames, or drop the other's binary on this page.",
    };
    (!unequal.is_empty()).then(|| {
        format!(
            "Only one recording has inline information for {}, so inlined functions show as changes. {remedy}",
            joined(unequal.into_iter())
        )
    })
}

/// Then one lacks lines only because its few samples fell in code that has none.
fn have_same_files(old: &ModuleInfo, new: &ModuleInfo) -> bool {
    let found = |info: &ModuleInfo| [info.binary.is_some(), info.debug_file.is_some()];
    let is_one_build = old.module.identity == new.module.identity && old.module.identity != Identity::Unknown;
    is_one_build && found(old) == found(new) && found(old).contains(&true)
}

/// The modules in which one address of one build has other inline frames, as after `share --no-inline`.
fn inlined_differently<'a>(before: &'a Profile, after: &'a Profile) -> impl Iterator<Item = &'a str> {
    let place = |profile: &'a Profile, location: &Location| {
        (&profile[location.module].module.identity, location.address, location.is_return)
    };
    let depths: FxHashMap<_, _> =
        before.locations.iter().map(|location| (place(before, location), location.frames.len())).collect();
    let differs = move |location: &&Location| {
        let place = place(after, location);
        *place.0 != Identity::Unknown
            && depths.get(&place).is_some_and(|&depth| (depth > 1) != (location.frames.len() > 1))
    };
    after.locations.iter().filter(differs).map(|location| after[location.module].module.base_name())
}
