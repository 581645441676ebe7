//! What the merging thread has learnt, and sends back to the sampler with each batch that it has emptied.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use unspool_core::events::{Needs, Registers, StackCopy};
use unspool_core::spaces::Space;
use unspool_core::unwind::Scout;

#[derive(Default)]
pub struct Advice {
    /// Where each thread's stack ends, if that is known.
    pub stack_tops: FxHashMap<u32, u64>,
    /// A JIT's list of names, or a goroutine's stack, must be read soon after its samples.
    pub follows_runtime: bool,
    /// With these two, the sampler walks a stack where it lies, and copies some dozens of words, not thousands.
    pub scout: Option<Arc<Scout>>,
    /// Of the processes that were sampled lately, and whose code has not changed since.
    pub spaces: FxHashMap<u32, Space>,
}

impl Advice {
    /// None if the whole copy is wanted.
    pub fn needs(&self, pid: u32, registers: &Registers, copy: StackCopy) -> Option<Needs> {
        self.scout.as_ref()?.needs_by_known_rules(registers, copy, self.spaces.get(&pid)?)
    }
}
