//! Whether a change may pass.

use super::doubts::{Doubt, DoubtKind};

pub struct Gate {
    pub threshold: Threshold,
    /// The doubts that the user has accepted.
    pub allowed: Vec<DoubtKind>,
}

/// By how much the total may grow.
#[derive(Clone, Copy, Debug)]
pub enum Threshold {
    Percent(f64),
    Nanoseconds(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Passed,
    /// The total grew by more than the threshold, but chance could explain it. This passes too.
    Inconclusive,
    Regression,
    /// The runs cannot show that there is no regression, or that there is one.
    Untrustworthy,
}

impl Gate {
    pub fn objects_to(&self, doubt: &Doubt) -> bool {
        !self.allowed.contains(&doubt.kind)
    }

    pub(in crate::analysis) fn judge(
        &self,
        totals: [u64; 2],
        significant: bool,
        doubts: &[Doubt],
    ) -> Verdict {
        let [before, after] = totals;
        let growth = after.saturating_sub(before);
        let is_past = match self.threshold {
            Threshold::Percent(percent) => growth as f64 > before as f64 * percent / 100.0,
            Threshold::Nanoseconds(most) => growth > most,
        };
        let objections = || doubts.iter().filter(|doubt| self.objects_to(doubt));
        if is_past && significant && !objections().any(|doubt| doubt.can_fake_growth) {
            Verdict::Regression
        } else if objections().next().is_some() {
            Verdict::Untrustworthy
        } else if is_past {
            Verdict::Inconclusive
        } else {
            Verdict::Passed
        }
    }
}
