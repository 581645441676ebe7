//! The Java methods that Android's runtime compiles. simpleperf maps each from a small file that has its name.
//!
//! They all form one module, so that a method that is compiled twice stays one function.

use std::collections::BTreeMap;

use super::simpleperf::Additions;
use crate::address::{ElfAddr, FileOffset};
use crate::binary::MAX_NAME;
use crate::events::Symbol;

/// The runtime reuses its memory. Later code at an address is told apart by the bits above the address.
const ADDRESS_BITS: u32 = 48;
const MAX_REUSES: u64 = 1024;

/// By the offset at which each method starts: where it ends, and the path of its file.
#[derive(Default)]
pub struct CompiledMethods(BTreeMap<u64, (u64, String)>);

impl CompiledMethods {
    /// The offset in the module for the code at `start..end`.
    pub fn place(&mut self, start: u64, end: u64, path: &str) -> FileOffset {
        for reuse in (0..MAX_REUSES).take_while(|_| start < end && end >> ADDRESS_BITS == 0) {
            let [start, end] = [start, end].map(|address| address | reuse << ADDRESS_BITS);
            match self.0.range(..end).next_back() {
                Some((&at, (to, file))) if (at, *to, file.as_str()) == (start, end, path) => {}
                Some((_, (to, _))) if *to > start => continue,
                _ => _ = self.0.insert(start, (end, path.to_owned())),
            }
            return FileOffset(start);
        }
        // Here it stays nameless.
        FileOffset(start | MAX_REUSES << ADDRESS_BITS)
    }

    pub fn names(&self, addresses: &[ElfAddr], carried: &Additions) -> Vec<Symbol> {
        let name = |&start: &ElfAddr| {
            let (_, (_, path)) =
                self.0.range(..=start.0).next_back().filter(|(_, (end, _))| start.0 < *end)?;
            let symbol = carried.files.get(path)?.symbol_at(start.0 % (1 << ADDRESS_BITS))?;
            let name = &symbol.name[..symbol.name.floor_char_boundary(MAX_NAME)];
            Some(Symbol { start, end: ElfAddr(start.0 + 1), name: name.into() })
        };
        addresses.iter().filter_map(name).collect()
    }
}
