//! All that is asked of a profile. The terminal and the page ask the same `Analysis`, so they agree.
//!
//! `query` is the engine, `diagnosis` judges, and `answers` makes tables and pictures of both.
//!
//! Invariants: nothing recurses on depth, and a sample counts once for a function however often its
//! stack has it.

mod answers;
mod commands;
mod diagnosis;
mod query;
pub mod sources;
#[cfg(test)]
pub(crate) mod tests;
mod text;

pub use answers::*;
pub use commands::{CommandLines, command_labels, quoted};
pub use diagnosis::{
    Audience, Comparison, Coverage, Doubt, DoubtKind, Ending, Fallback, Gate, Health, Method, NamelessCode,
    Place, Runtime, SampleRef, Threshold, Verdict, Warning, WarningKind, distorts, ended_by, ending_signal,
    failure, narrow_noting_gaps,
};
pub use query::{
    Cost, FunctionInfo, FunctionRef, Measure, OwnRule, OwnScope, Query, Renaming, Search, SpanChoice,
    SpanFilter, Tally, ThreadKeys, Transform, TransformKind, flag, idle_rules, matching, naming, narrow,
    nearest, settle_ownership, shorten,
};
pub use text::{
    count_of, counted, duration, exact_duration, grouped, listed, percent, printable, printable_json,
    quantity,
};
