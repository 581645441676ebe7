//! Finds and parses the entry of DWARF call frame information for an address.

mod augmentation;
mod index;
pub(crate) mod parse;
pub(crate) mod starts;

pub use index::CfiIndex;
