//! Doubts about the totals of a comparison: growth that they miss, or that their noise would let pass.

use super::doubts::{Doubt, DoubtKind};
use super::gaps::least_shortfall;
use super::spread::{self, mean, median};
use crate::analysis::query::{Half, Measure, Pair, ROOT, Side};
use crate::analysis::text::duration;
use crate::events::State;
use crate::profile::Sample;

/// A smaller difference in unsampled time comes and goes with how a program starts.
const LEAST_NS: u64 = 20_000_000;

/// Growth can hide in CPU time that was not sampled, such as an ordinary user's system time.
pub fn unsampled(before: &Side, after: &Side, pair: &Pair) -> Option<Doubt> {
    if ![Measure::CPU, Measure::WALL].contains(&after.measure(&pair.after.query).key.as_str()) {
        return None;
    }
    let (earlier, later) = (missed(before, &pair.before)?, missed(after, &pair.after)?);
    let means = [mean(&earlier) as u64, mean(&later) as u64];
    let difference = means[0].abs_diff(means[1]);
    let least = least_difference(before, &pair.before).max(least_difference(after, &pair.after));
    if difference <= least.max(spread::margin(&earlier, &later, 0.01) as u64) {
        return None;
    }
    let can_fake_growth = means[0] > means[1];
    let mut totals = [&pair.before, &pair.after].map(|half| half.mean(half.weighed.total(ROOT).weight));
    let (half, total) =
        if can_fake_growth { (&pair.before, &mut totals[0]) } else { (&pair.after, &mut totals[1]) };
    *total = total.saturating_add(difference);
    let [before, after] = means.map(duration);
    Some(Doubt {
        kind: DoubtKind::Unsampled,
        side: half.runs.when,
        text: format!(
            "The CPU time that a whole run's samples miss differs ({before} before, {after} after), and is not \
             in the totals."
        ),
        can_fake_growth,
        totals_could_be: Some(totals),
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

/// So much time can go unsampled by chance.
fn least_difference(side: &Side, half: &Half) -> u64 {
    let runs = half.runs.ids.iter().map(|&run| &side.profile[run]);
    runs.map(least_shortfall).fold(LEAST_NS, u64::max)
}

/// For totals that are within noise of each other. A stray run can widen the noise until a doubling lies within
/// it, and can cancel that doubling in the mean, so the median counts too.
pub fn noisy(pair: &Pair) -> Option<Doubt> {
    let [before, after] =
        [&pair.before, &pair.after].map(|half| Vec::from_iter(half.totals().iter().map(|run| run.weight())));
    let middles = [("mean", [mean(&before), mean(&after)]), ("median", [median(&before), median(&after)])];
    let growth = |[before, after]: [f64; 2]| after - before;
    let (middle, totals) = middles
        .into_iter()
        .filter(|&(_, totals)| growth(totals) > 0.0 && growth(totals) >= totals[0] / 4.0)
        .reduce(|most, other| if growth(other.1) > growth(most.1) { other } else { most })?;
    let what =
        if before.len() + after.len() > 2 { format!("The {middle} of the runs") } else { "The total".into() };
    Some(Doubt {
        kind: DoubtKind::Noisy,
        side: pair.after.runs.when,
        text: format!(
            "{what} grew by a quarter or more, but the noise is too great to tell whether the program did. \
             More runs, longer ones or a quieter machine would tell."
        ),
        can_fake_growth: false,
        totals_could_be: Some(totals.map(|total| total as u64)),
    })
}
