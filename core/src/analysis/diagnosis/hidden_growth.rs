//! Doubts about the totals of a comparison: growth that they miss, or that their noise would let pass.

use super::doubts::{Doubt, DoubtKind};
use super::gaps::{least_shortfall, least_time};
use super::noise::FALSE_ALARMS;
use super::spread::{self, mean, median, without_stray};
use crate::analysis::query::{Amount, Half, Measure, Pair, Side};
use crate::analysis::text::duration;
use crate::events::{FindingKind, Unit};
use crate::profile::RunInfo;

/// So much time comes and goes with how a program starts.
const START_UP_NS: u64 = 20_000_000;
/// Growth by this share is too much to put down to noise without a word.
const LARGE_SHARE: f64 = 0.25;

/// `significant` says whether the totals differ beyond their noise.
pub fn hidden_growth(before: &Side, after: &Side, pair: &Pair, significant: bool) -> Vec<Doubt> {
    let unit = after.measure(&pair.after.query).unit;
    let noisy = if significant { None } else { noisy(pair, unit) };
    unsampled(before, after, pair).into_iter().chain(noisy).collect()
}

/// Growth can hide in time that was not sampled, such as an ordinary user's system time or brief waits.
fn unsampled(before: &Side, after: &Side, pair: &Pair) -> Option<Doubt> {
    let (earlier, later) = (missed(before, &pair.before)?, missed(after, &pair.after)?);
    let mut totals = [&pair.before, &pair.after].map(Half::mean_total);
    let most = |of_run: fn(&RunInfo) -> u64| {
        let sides = [(before, &pair.before), (after, &pair.after)];
        let runs =
            sides.into_iter().flat_map(|(side, half)| half.runs.ids.iter().map(|&id| &side.profile[id]));
        runs.map(of_run).max().unwrap_or(0) as f64
    };
    let of_one_run = most(least_shortfall).max(START_UP_NS as f64);
    let is_repeated = earlier.len() + later.len() > 2;
    let noise = if is_repeated {
        spread::margin(&earlier, &later, FALSE_ALARMS).max(most(least_time))
    } else {
        of_one_run
    };
    // A stray run can widen the noise until it covers a large difference between all the others.
    let large = of_one_run.max(totals[0] as f64 * LARGE_SHARE);
    let tests = [([mean(&earlier), mean(&later)], noise), ([median(&earlier), median(&later)], large)];
    let (typical, _) = tests.into_iter().find(|([before, after], least)| (after - before).abs() > *least)?;
    let [missed_before, missed_after] = typical.map(|time| time as u64);

    let can_fake_growth = missed_before > missed_after;
    let (half, total) =
        if can_fake_growth { (&pair.before, &mut totals[0]) } else { (&pair.after, &mut totals[1]) };
    *total = total.saturating_add(missed_before.abs_diff(missed_after));
    let [before, after] = [missed_before, missed_after].map(duration);
    Some(Doubt {
        kind: DoubtKind::Unsampled,
        side: half.runs.when,
        text: format!(
            "The time that samples miss differs ({before} before, {after} after), and is not in the totals."
        ),
        can_fake_growth,
        totals_could_be: vec![totals],
    })
}

/// The time of each run that could belong to the total, and is not in it. None if a run does not tell.
fn missed(side: &Side, half: &Half) -> Option<Vec<f64>> {
    let cpu = match side.measure(&half.query).key.as_str() {
        Measure::CPU | Measure::WALL => Measure::missed_cpu(&side.measures, &side.profile),
        _ => vec![Some(0); side.profile.runs.len()],
    };
    let dropped = side.profile.weight_by_run(side.dropped_without_stack(&half.query));
    let runs = half.runs.ids.iter().map(|run| run.0 as usize);
    // What the host of a virtual machine took was no work of the program's.
    let stolen =
        |run: usize| side.profile.runs[run].finding(FindingKind::StolenTime).map_or(0, |it| it.nanoseconds);
    runs.map(|run| Some(cpu[run]?.saturating_sub(stolen(run)).saturating_add(dropped[run]) as f64)).collect()
}

/// For totals that are within noise of each other. A stray run can widen the noise until a doubling lies within
/// it, and can cancel that doubling in the mean, so the median counts too.
fn noisy(pair: &Pair, unit: Unit) -> Option<Doubt> {
    const FEWEST_EVENTS: u64 = 20;
    let least = if unit == Unit::Nanoseconds { START_UP_NS } else { FEWEST_EVENTS } as f64;
    let [before, after] =
        [&pair.before, &pair.after].map(|half| Vec::from_iter(half.totals().iter().map(Amount::weight)));
    let mut middles = vec![[mean(&before), mean(&after)], [median(&before), median(&after)]];
    middles.retain(|[before, after]| after - before >= least.max(before * LARGE_SHARE));
    let (steady_before, steady_after) = (without_stray(&before), without_stray(&after));
    let steady = [mean(&steady_before), mean(&steady_after)];
    let has_stray = steady_before.len() + steady_after.len() < before.len() + after.len();
    let what = if has_stray
        && steady[1] - steady[0] > least.max(spread::margin(&steady_before, &steady_after, FALSE_ALARMS))
    {
        middles.push(steady);
        "The total grew but for a stray run, which makes the noise too great to be sure"
    } else {
        "The total grew by a quarter or more in the mean or the median, but the noise is too great to be sure"
    };
    (!middles.is_empty()).then(|| Doubt {
        kind: DoubtKind::Noisy,
        side: pair.after.runs.when,
        text: format!("{what}. More runs, longer ones or a quieter machine would tell."),
        can_fake_growth: false,
        totals_could_be: middles.iter().map(|totals| totals.map(|total| total as u64)).collect(),
    })
}
