//! Reads the calls that an interpreter holds for a thread, from the memory of its process.
//!
//! Invariant: only frames, code objects and their names are looked at, never variables.

mod calls;
pub mod python;

pub use calls::{Call, CallTable, Calls, Function};
