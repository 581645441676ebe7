//! Judgements: how far a profile or a comparison can be trusted, and what would help.

mod gaps;
mod health;
mod mismatches;
mod missing_lines;
mod noise;
pub mod remedies;

pub use gaps::Coverage;
pub use health::{Ending, Fallback, Health, Method, Place, SampleRef, distorts, health};
pub use mismatches::mismatches;
pub use missing_lines::{LineTables, missing_lines};
pub use noise::{Comparison, Noise};
pub use remedies::Audience;
