//! What several commands write.

pub mod file;
pub mod json;
pub mod page;
pub mod parquet;
pub mod redaction;
mod reveals;
pub mod shared;
pub mod stacks;
