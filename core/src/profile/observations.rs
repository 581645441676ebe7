//! Spans, wakings and counters, each tied to its thread or process.

use std::ops::Range;

use super::{ProcessId, Sample, SpanNameId, ThreadId};
use crate::events::IoBytes;

/// One call of a traced function, or a stretch that a program marked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub start: u64,
    pub end: u64,
    pub thread: ThreadId,
    pub name: SpanNameId,
    /// False if its end was not seen. It then lasted at least until `end`.
    pub is_whole: bool,
}

impl Span {
    pub fn length(&self) -> u64 {
        self.end - self.start
    }

    /// Whether any of it lies in `time`. One without a length must lie in it.
    pub fn overlaps(&self, time: &Range<u64>) -> bool {
        self.start < time.end && (time.start < self.end || time.start <= self.start)
    }

    /// Spans are in this order, so that one comes before those that it contains.
    pub fn order(&self) -> (u64, std::cmp::Reverse<u64>) {
        (self.start, std::cmp::Reverse(self.end))
    }
}

/// A thread was made ready to run by another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Waking {
    pub time: u64,
    pub woken: ThreadId,
    /// Where that other was. It counts in no measure, and is None if the profile does not hold it.
    pub waker: Option<Sample>,
}

/// What a process had at `time`. It holds until the next of that process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counters {
    /// When the look before was taken.
    pub since: u64,
    pub time: u64,
    pub process: ProcessId,
    pub resident_bytes: u64,
    /// From `since` to `time`.
    pub io: Option<IoBytes>,
}
