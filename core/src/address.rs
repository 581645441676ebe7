//! The three address spaces. They often coincide, which hides mix-ups, so each has its own type.

use serde::{Deserialize, Serialize};

/// An address in a running process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ProcessAddr(pub u64);

/// A position in a module's file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FileOffset(pub u64);

/// An address as a module's own symbols, CFI and DWARF state it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ElfAddr(pub u64);

impl ElfAddr {
    /// The address to look up for a frame. A return address may be the first byte of the next
    /// function, so it is looked up one byte back, inside its call instruction.
    pub fn for_lookup(self, is_return: bool) -> ElfAddr {
        ElfAddr(self.0.saturating_sub(u64::from(is_return)))
    }
}
