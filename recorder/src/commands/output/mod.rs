//! What several commands write.

pub mod file;
pub mod json;
pub mod page;
mod reveals;
pub mod shared;
pub mod stacks;
