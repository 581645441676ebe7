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
    /// The doubts that keep it from passing, or from calling a growth a regression.
    pub(in crate::analysis) fn objections<'a>(
        &self,
        totals: [u64; 2],
        significant: bool,
        doubts: &'a [Doubt],
    ) -> impl Iterator<Item = &'a Doubt> {
        let has_grown = self.has_grown(totals, significant);
        // A doubt with a bounded effect matters only if that could turn the verdict.
        let turns = move |doubt: &Doubt, &other: &[u64; 2]| {
            if doubt.can_fake_growth {
                has_grown && !self.is_past(other)
            } else {
                !has_grown && self.is_past(other)
            }
        };
        doubts.iter().filter(move |doubt| {
            let bounds = &doubt.totals_could_be;
            let matters = bounds.is_empty() || bounds.iter().any(|other| turns(doubt, other));
            matters && !self.allowed.contains(&doubt.kind)
        })
    }

    pub(in crate::analysis) fn judge(
        &self,
        totals: [u64; 2],
        significant: bool,
        doubts: &[Doubt],
    ) -> Verdict {
        let objections = || self.objections(totals, significant, doubts);
        if self.has_grown(totals, significant) && !objections().any(|doubt| doubt.can_fake_growth) {
            Verdict::Regression
        } else if objections().next().is_some() {
            Verdict::Untrustworthy
        } else if self.is_past(totals) {
            Verdict::Inconclusive
        } else {
            Verdict::Passed
        }
    }

    fn has_grown(&self, totals: [u64; 2], significant: bool) -> bool {
        significant && self.is_past(totals)
    }

    fn is_past(&self, [before, after]: [u64; 2]) -> bool {
        let growth = after.saturating_sub(before);
        match self.threshold {
            Threshold::Percent(percent) => growth as f64 > before as f64 * percent / 100.0,
            Threshold::Nanoseconds(most) => growth > most,
        }
    }
}
