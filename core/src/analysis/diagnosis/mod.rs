//! Judgements: how far a profile or a comparison can be trusted, and what would help.

pub mod crashes;
mod doubts;
mod exits;
mod gaps;
mod gate;
mod health;
mod hidden_growth;
mod interference;
mod mismatches;
mod missing_lines;
mod missing_time;
mod nameless;
mod noise;
mod origins;
pub mod remedies;
mod spread;
mod unread;
mod warnings;

pub use doubts::{Doubt, DoubtKind, doubts};
pub use exits::{ended_by, ending_signal, failure};
pub use gaps::Coverage;
pub use gate::{Gate, Threshold, Verdict};
pub use health::{Ending, Fallback, Health, Method, Place, SampleRef, distorts, health};
pub use hidden_growth::hidden_growth;
pub use interference::cost_of_call;
pub use mismatches::mismatches;
pub use missing_lines::{LineTables, missing_lines};
pub use missing_time::{coverage, gaps, narrow_noting_gaps};
pub use nameless::NamelessCode;
pub use noise::{Comparison, Noise, Tests};
pub use origins::Runtime;
pub use remedies::Audience;
pub use warnings::{Warning, WarningKind, warnings};
