//! What a timeline is asked, and what it answers.

use serde::Deserialize;

use crate::analysis::query::{FunctionRef, Query};

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct TimelineRequest {
    /// Its threads and range are ignored.
    pub query: Query,
    /// The keys of the threads that each track merges; none means all.
    pub tracks: Vec<Vec<String>>,
    pub from: f64,
    pub to: f64,
    pub buckets: u16,
    pub mark: Option<FunctionRef>,
}

/// A value for each bucket of each track. For time, 1 is one thread throughout the bucket.
#[derive(Clone, Debug)]
pub struct Timeline {
    pub running: Vec<f32>,
    /// The part of `running` that has the marked function.
    pub marked: Vec<f32>,
    pub preempted: Vec<f32>,
    pub blocked: Vec<f32>,
    /// Lost samples, for all tracks together.
    pub lost: Vec<f32>,
}
