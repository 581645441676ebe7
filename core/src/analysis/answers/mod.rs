//! A file for each table or picture. Requests and answers that derive serde's traits are the page's protocol.

mod absence;
mod analysis;
mod assembly;
mod changes;
mod chart;
mod contrast;
mod explain;
mod flame;
mod functions;
mod health;
mod lines;
mod listing;
mod matches;
mod outcome;
mod overview;
mod rows;
mod spans;
mod timeline;
mod tree;

pub use absence::*;
pub use analysis::Analysis;
pub use assembly::*;
pub use changes::*;
pub use chart::*;
pub use explain::*;
pub use flame::*;
pub use functions::*;
pub use health::*;
pub use lines::*;
pub use listing::*;
pub use matches::*;
pub use outcome::*;
pub use overview::*;
pub use rows::*;
pub use timeline::*;
pub use tree::*;
