//! Reads the files that other tools write.

mod builder;
pub mod dump;
pub mod folded;
pub mod gzip;
pub mod jit;
pub mod perf_data;
pub mod perf_script;
pub mod pprof;
mod sequential;
#[cfg(test)]
mod tests;
mod text;

pub use builder::ImportError;
pub use text::head_as_text;
