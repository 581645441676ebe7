//! The `.spool` file; docs/format.md specifies it.
//!
//! Invariant: bincode does not describe itself, so no struct that reaches a block ever changes once
//! released. None of those belongs to the model: `wire` has their stored forms.

mod changes;
mod columns;
mod container;
mod deltas;
mod embedded;
mod embedder;
mod filter;
mod image;
mod interpreted;
mod observations;
mod reader;
mod replay;
mod slices;
mod snapshot;
mod stack_encoder;
#[cfg(test)]
mod tests;
pub(crate) mod wire;
mod writer;

pub use container::{
    Block, Blocks, Compress, Damage, FormatError, MAGIC, MAX_PAYLOAD, StoredBlock, VERSION, file_header,
};
pub use deltas::EventBlock;
pub use embedder::Embedder;
pub use reader::Recording;
pub use replay::Replay;
pub use slices::{Slice, SliceMark};
pub use writer::{Batch, Writer};

/// The kinds of block in a raw recording. Shared files use 16 and up.
pub mod kind {
    pub const RUN: u16 = 1;
    pub const MODULES: u16 = 2;
    pub const EVENTS: u16 = 3;
    pub const EMBEDDED: u16 = 4;
    pub const TOTALS: u16 = 5;
    pub const FINDINGS: u16 = 6;
    pub const RECORDS: u16 = 7;
    pub const PROMISES: u16 = 8;
    pub const CLOCK: u16 = 9;
    pub const SLICE: u16 = 10;
}

/// The promise that a recording's switches account for all of each thread's time.
const WHOLE_LIVES: &str = "whole-lives";
