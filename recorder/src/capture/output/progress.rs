//! How far a run has come. A slice's figures are the difference of two of these.

use unspool_core::events::{Finding, Totals};

use crate::capture::summary::Counts;

#[derive(Clone, Default)]
pub struct Progress {
    pub totals: Totals,
    pub findings: Vec<Finding>,
    pub counts: Counts,
}

impl Progress {
    pub fn since(&self, earlier: &Progress) -> Progress {
        let is_first = earlier.totals.duration_ns == 0;
        Progress {
            totals: if is_first { self.totals.clone() } else { self.totals.since(&earlier.totals) },
            findings: self.findings.iter().filter_map(|finding| finding.since(&earlier.findings)).collect(),
            counts: self.counts.since(&earlier.counts),
        }
    }
}
