//! Whether the spread between repeated runs could explain a difference between their means.

use std::f64::consts::FRAC_PI_2;

pub fn mean(runs: &[f64]) -> f64 {
    runs.iter().sum::<f64>() / runs.len() as f64
}

pub fn median(runs: &[f64]) -> f64 {
    let mut sorted = runs.to_vec();
    sorted.sort_by(f64::total_cmp);
    f64::midpoint(sorted[(runs.len() - 1) / 2], sorted[runs.len() / 2])
}

/// Leaves out a run that lies several times as far from the others as they lie apart, if there are three of those.
pub fn without_stray(runs: &[f64]) -> Vec<f64> {
    let mut sorted = runs.to_vec();
    sorted.sort_by(f64::total_cmp);
    match sorted[..] {
        [least, _, .., next, most] if most - next > 3.0 * (next - least) => _ = sorted.pop(),
        [least, next, .., _, most] if next - least > 3.0 * (most - next) => _ = sorted.remove(0),
        _ => {}
    }
    sorted
}

/// The difference of means that runs of one program exceed only with the given chance. One run against one
/// shows no spread, and so gives zero.
pub fn margin(before: &[f64], after: &[f64], chance: f64) -> f64 {
    if before.len() + after.len() <= 2 {
        return 0.0;
    }
    by_variance(before, after, chance).min(by_order(before, after, chance))
}

/// Student's t-test. Pooling the variances understates the error where the side with fewer runs is the
/// noisier one, so the larger of the pooled and the separate estimate counts.
fn by_variance(before: &[f64], after: &[f64], chance: f64) -> f64 {
    let sides = [before, after].map(|runs| {
        let mean = mean(runs);
        (runs.len() as f64, runs.iter().map(|run| (run - mean).powi(2)).sum::<f64>())
    });
    let [(n, before_squares), (m, after_squares)] = sides;
    let pooled = (before_squares + after_squares) / (n + m - 2.0) * (1.0 / n + 1.0 / m);
    let separate: f64 = sides.iter().map(|(runs, squares)| squares / (runs - 1.0).max(1.0) / runs).sum();
    student_quantile(before.len() + after.len() - 2, chance) * pooled.max(separate).sqrt()
}

/// One stray run inflates the variance enough to hide a change. With enough runs it is proof enough that
/// all of one side lie beyond all of the other, and this is the difference from which they do.
fn by_order(before: &[f64], after: &[f64], chance: f64) -> f64 {
    let orders: f64 = (1..=before.len()).map(|nth| (after.len() + nth) as f64 / nth as f64).product();
    if 2.0 / orders > chance {
        return f64::INFINITY;
    }
    let (low, high) = if mean(before) < mean(after) { (before, after) } else { (after, before) };
    let highest_low = low.iter().copied().fold(f64::MIN, f64::max);
    let lowest_high = high.iter().copied().fold(f64::MAX, f64::min);
    (highest_low - mean(low)) + (mean(high) - lowest_high)
}

/// The `t` that Student's distribution exceeds, on either side, with the given chance.
fn student_quantile(freedom: usize, chance: f64) -> f64 {
    let (mut low, mut high) = (0.0, FRAC_PI_2);
    for _ in 0..48 {
        let angle = f64::midpoint(low, high);
        *(if 1.0 - student_within(freedom, angle) > chance { &mut low } else { &mut high }) = angle;
    }
    (freedom as f64).sqrt() * low.tan()
}

/// The chance that `|t| < sqrt(freedom) * tan(angle)`. For whole degrees of freedom it is a finite series.
fn student_within(freedom: usize, angle: f64) -> f64 {
    let (sin, cos) = angle.sin_cos();
    let is_odd = freedom % 2 == 1;
    let (mut term, mut sum) = (if is_odd { cos } else { 1.0 }, 0.0);
    for power in (freedom % 2..freedom.saturating_sub(1)).step_by(2) {
        sum += term;
        term *= cos * cos * (power + 1) as f64 / (power + 2) as f64;
    }
    if is_odd { (angle + sin * sum) / FRAC_PI_2 } else { sin * sum }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::Rng;
    use proptest::test_runner::{RngAlgorithm, TestRng};

    use super::*;

    #[test]
    fn quantiles_are_those_of_the_tables() {
        for (freedom, chance, expected) in [
            (1, 0.01, 63.657),
            (2, 0.01, 9.925),
            (3, 0.05, 3.182),
            (8, 0.01, 3.355),
            (9, 0.001, 4.781),
            (120, 0.01, 2.617),
        ] {
            assert!((student_quantile(freedom, chance) - expected).abs() < 0.001, "{freedom} {chance}");
        }
    }

    #[test]
    fn runs_of_one_program_differ_about_as_rarely_as_promised() {
        let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
        let mut uniform = || (f64::from(random.next_u32()) + 1.0) / 2_f64.powi(32);
        for is_skewed in [false, true] {
            let mut run = || if is_skewed { -uniform().ln() } else { (0..6).map(|_| uniform()).sum() };
            for (n, m) in [(2, 2), (2, 3), (3, 3), (5, 5), (3, 10)] {
                let differ = |_: &u32| {
                    let runs: Vec<f64> = (0..n + m).map(|_| run()).collect();
                    let (before, after) = runs.split_at(n);
                    (mean(after) - mean(before)).abs() > margin(before, after, 0.01)
                };
                let alarms = (0..4000).filter(differ).count();
                assert!((1..=80).contains(&alarms), "{alarms} of 4,000 for {n} against {m}");
            }
        }
    }
}
