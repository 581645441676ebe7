//! The engine: what a query means, and the one way in which it is applied to a profile.
//!
//! ```text
//! stacks -> calls (a tree of functions) -> transforms -> weighed (the weights of the selected samples)
//!        -> physical (lines, addresses, modules)
//! ```
//!
//! `side` takes those steps to answer questions, and `narrow` to make a profile that can be written.

mod amounts;
mod calls;
mod catalog;
mod counterparts;
mod lookup;
mod measure;
mod memo;
mod names;
mod narrow;
mod ownership;
mod pair;
mod pattern;
mod physical;
mod question;
mod renaming;
mod reshape;
mod search;
mod selection;
mod side;
mod spans;
mod tally;
mod threads;
mod transform;
mod weighed;

pub use amounts::Amount;
pub use calls::{Call, Calls, ROOT, flag};
pub use catalog::{Catalog, Func, FunctionInfo, FunctionRef};
pub use lookup::with_stacks;
pub use measure::Measure;
pub use memo::Memo;
pub use names::shorten;
pub use narrow::{narrow, narrow_side};
pub use ownership::{
    OwnRule, OwnScope, idle_rules, is_distributed, is_own_module, is_own_path, library_of_name, scopes_of,
    settle_ownership,
};
pub use pair::{Half, Pair};
pub use pattern::{matching, naming, nearest};
pub use physical::{StackCounts, StackWeights, passing_through};
pub use question::Query;
pub use renaming::Renaming;
pub use search::Search;
pub use side::Side;
pub use spans::{Cover, SpanChoice, SpanFilter};
pub use tally::{Cost, Tally};
pub use threads::ThreadKeys;
pub use transform::{Transform, TransformKind};
pub use weighed::{FunctionTally, Weighed};
