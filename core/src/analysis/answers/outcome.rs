//! What changed in all between a baseline and the profile, and how far that can be trusted.

use serde::Serialize;

use crate::analysis::diagnosis::{self, Audience, Comparison, Doubt, Gate, Noise, Tests, Verdict};
use crate::analysis::query::{Half, Pair, Side};

#[derive(Debug, Default, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    /// The mean of a run, as recorded also when the rows are normalized.
    pub before: u64,
    pub after: u64,
    pub before_runs: Vec<RunTotal>,
    pub after_runs: Vec<RunTotal>,
    /// The largest difference between the means that chance could explain.
    pub error: u64,
    pub significant: bool,
    pub doubts: Vec<Doubt>,
    /// The lesser reasons for care.
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct RunTotal {
    pub label: String,
    pub total: u64,
}

impl Outcome {
    pub(super) fn new(before: &Side, after: &Side, pair: &Pair, audience: Audience) -> Outcome {
        let runs = |side: &Side, half: &Half| {
            let runs = half.runs.ids.iter().zip(half.totals());
            runs.map(|(&run, all)| RunTotal {
                label: side.profile[run].label.clone(),
                total: all.weight() as u64,
            })
            .collect()
        };
        let noise = Noise::new(pair, Comparison::Absolute, Tests::TOTAL);
        let error = noise.error(&pair.before.totals(), &pair.after.totals()) as u64;
        let significant = pair.before.mean_total().abs_diff(pair.after.mean_total()) > error;
        let mut doubts = diagnosis::doubts(before, after, pair);
        doubts.extend(diagnosis::hidden_growth(before, after, pair, significant));
        Outcome {
            before: pair.before.mean_total(),
            after: pair.after.mean_total(),
            before_runs: runs(before, &pair.before),
            after_runs: runs(after, &pair.after),
            error,
            significant,
            doubts,
            warnings: diagnosis::mismatches(before, after, pair, audience),
        }
    }

    /// Whether the error covers the spread between runs too, and not only sampling.
    pub fn is_repeated(&self) -> bool {
        self.before_runs.len() + self.after_runs.len() > 2
    }

    pub fn verdict(&self, gate: &Gate) -> Verdict {
        gate.judge([self.before, self.after], self.significant, &self.doubts)
    }

    /// The doubts that bear on that verdict.
    pub fn objections(&self, gate: &Gate) -> Vec<&Doubt> {
        gate.objections([self.before, self.after], self.significant, &self.doubts).collect()
    }
}
