//! What each fuzz target does with its input. None may panic, hang or ask for much memory.

mod codec;
mod files;
#[cfg(test)]
mod tests;
mod unwinding;

pub use codec::stack_codec;
pub use files::{core_file, jit_maps, minidump, named_stacks, perf_data, recording, unpack};
pub use unwinding::unwinder;
