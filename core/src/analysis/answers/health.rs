//! How far the stacks can be trusted.

use serde::Deserialize;

use super::analysis::Analysis;
use crate::analysis::diagnosis::{self, Health};
use crate::analysis::query::Query;

#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct HealthRequest {
    pub query: Query,
}

impl Analysis {
    pub fn health(&self, HealthRequest { query }: &HealthRequest) -> Health {
        let by_time = self.main.measure(query).has_waits();
        diagnosis::health(
            &self.main,
            || self.main.counted(query),
            by_time,
            self.advice().to_vec(),
            self.audience,
        )
    }

    /// Of every sample, whatever it measures.
    pub fn overall_health(&self) -> Health {
        diagnosis::health(
            &self.main,
            || self.profile().samples.iter().copied(),
            false,
            self.advice().to_vec(),
            self.audience,
        )
    }

    /// For the hot modules of the user's own that have no line tables, what would add them.
    pub fn advice(&self) -> &[String] {
        self.advice.get_or_init(|| diagnosis::missing_lines(&self.main, self.audience))
    }
}
