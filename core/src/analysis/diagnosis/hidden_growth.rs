//! Doubts about the totals of a comparison: growth that they miss, or that their noise would let pass.

use super::doubts::{Doubt, DoubtKind};
use super::gaps::{least_shortfall, least_time};
use super::spread::{self, mean, median};
use crate::analysis::query::{Amount, Half, Measure, Pair, ROOT, Side};
use crate::analysis::text::duration;
use crate::events::{State, Unit};
use crate::profile::{RunInfo, Sample};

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

/// Growth can hide in CPU time that was not sampled, such as an ordinary user's system time.
fn unsampled(before: &Side, after: &Side, pair: &Pair) -> Option<Doubt> {
    if ![Measure::CPU, Measure::WALL].contains(&after.measure(&pair.after.query).key.as_str()) {
        return None;
    }
    let (earlier, later) = (missed(before, &pair.before)?, missed(after, &pair.after)?);
    let mut totals = [&pair.before, &pair.after].map(|half| half.mean(half.weighed.total(ROOT).weight));
    let most = |of_run: fn(&RunInfo) -> u64| {
        let sides = [(before, &pair.before), (after, &pair.after)];
        let runs =
            sides.into_iter().flat_map(|(side, half)| half.runs.ids.iter().map(|&id| &side.profile[id]));
        runs.map(of_run).max().unwrap_or(0) as f64
    };
    let of_one_run = most(least_shortfall).max(START_UP_NS as f64);
    let is_repeated = earlier.len() + later.len() > 2;
    let noise =
        if is_repeated { spread::margin(&earlier, &later, 0.01).max(most(least_time)) } else { of_one_run };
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
            "The CPU time that a whole run's samples miss differs ({before} before, {after} after), and is not \
             in the totals."
        ),
        can_fake_growth,
        totals_could_be: vec![totals],
    })
}

/// The CPU time of each run that could belong to the total, and is not in it.
fn missed(side: &Side, half: &Half) -> Option<Vec<f64>> {
    let mut missed = Measure::missed_cpu(&side.measures, &side.profile);
    // A stand-in has no stack by which a focus could keep it.
    let is_stand_in = |sample: &Sample| sample.state == State::Unsampled;
    if half.query.drops_stacks() && !side.counted(&half.query).any(|sample| is_stand_in(&sample)) {
        for sample in side.selected(&half.query).filter(is_stand_in) {
            let time = &mut missed[side.run_of(sample.thread).0 as usize];
            *time = time.map(|time| time.saturating_add(sample.weight));
        }
    }
    half.runs.ids.iter().map(|run| Some(missed[run.0 as usize]? as f64)).collect()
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
    let what = if before.len() + after.len() > 2 { "A typical run" } else { "The total" };
    (!middles.is_empty()).then(|| Doubt {
        kind: DoubtKind::Noisy,
        side: pair.after.runs.when,
        text: format!(
            "{what} grew by a quarter or more, but the noise is too great to tell whether the program did. \
             More runs, longer ones or a quieter machine would tell."
        ),
        can_fake_growth: false,
        totals_could_be: middles.iter().map(|totals| totals.map(|total| total as u64)).collect(),
    })
}
