//! How far a run has come. A slice's figures are the difference of two of these.

use unspool_core::events::{Finding, Totals};

use crate::capture::summary::Counts;
use crate::capture::usage;

#[derive(Clone, Default)]
pub struct Progress {
    pub totals: Totals,
    pub findings: Vec<Finding>,
    pub counts: Counts,
}

impl Progress {
    /// `is_timed` says that samples weigh CPU time, which was then used whatever the kernel's accounts say.
    pub fn since(&self, earlier: &Progress, is_timed: bool) -> Progress {
        let is_first = earlier.totals.duration_ns == 0;
        let mut totals = if is_first { self.totals.clone() } else { self.totals.since(&earlier.totals) };
        let counts = self.counts.since(&earlier.counts);
        if is_timed {
            totals.cpu = totals.cpu.and_then(|cpu| usage::at_least(cpu, counts.running));
        }
        let findings = self.findings.iter().filter_map(|finding| finding.since(&earlier.findings)).collect();
        Progress { totals, findings, counts }
    }
}
