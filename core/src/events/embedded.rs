//! What a recording carries about a module, so that it unwinds and has names without the binary.

use std::sync::Arc;

use super::{ModuleId, Symbol};
use crate::address::ElfAddr;

/// One instalment. A module's instalments add up, in any order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Embedded {
    pub module: ModuleId,
    pub symbols: Vec<Symbol>,
    pub unwind: UnwindFacts,
}

impl Embedded {
    /// For code that is never unwound by CFI: the kernel's, and a JIT's.
    pub fn names(module: ModuleId, symbols: Vec<Symbol>) -> Embedded {
        Embedded { module, symbols, unwind: UnwindFacts::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.symbols.is_empty() && self.unwind == UnwindFacts::default()
    }
}

/// Every answer that the unwinder can need from a binary, for the code addresses seen.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct UnwindFacts {
    pub entries: Vec<FrameEntry>,
    /// The addresses that follow a call instruction.
    pub calls: Vec<(ElfAddr, Call)>,
    pub bare: Vec<BareCode>,
    pub regions: Vec<Region>,
}

impl UnwindFacts {
    pub fn append(&mut self, mut other: UnwindFacts) {
        self.entries.append(&mut other.entries);
        self.calls.append(&mut other.calls);
        self.bare.append(&mut other.bare);
        self.regions.append(&mut other.regions);
    }
}

/// The CFI of the code at `start..end`. The CIE followed by the FDE makes a valid section.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FrameEntry {
    pub start: ElfAddr,
    pub end: ElfAddr,
    pub section: CfiSection,
    pub cie: Arc<[u8]>,
    pub fde: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CfiSection {
    EhFrame,
    DebugFrame,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    /// A direct call to a function with CFI, so hardly the caller of code that has none.
    ToCfi,
    Other,
}

/// What the instructions tell about an address where CFI is absent or does not apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BareCode {
    pub address: ElfAddr,
    pub is_return: bool,
    pub shape: Shape,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Unknown,
    /// Code that never returns and zeroed the frame pointer, as the start of a thread does.
    ClearsFp,
    /// A return address that is the start of a function: a coroutine library put it there.
    Planted,
    /// The code to which a signal handler returns.
    SignalReturn,
    Frame(FrameLayout),
}

/// Where a frame keeps what its caller needs. The CFA is the caller's stack pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameLayout {
    /// Whether `cfa` counts from the frame pointer rather than the stack pointer.
    pub from_fp: bool,
    pub cfa: i32,
    /// Counted from the CFA; `None` while the value is still in its register.
    pub return_address: Option<i32>,
    pub saved_fp: Option<i32>,
}

/// Code at which a stack ends, whatever its CFI says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    pub start: ElfAddr,
    pub end: ElfAddr,
    pub boundary: Boundary,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Boundary {
    Root,
    StackSwitch,
}

impl Region {
    pub fn boundary_at(regions: &[Region], address: ElfAddr) -> Option<Boundary> {
        regions.iter().find(|region| (region.start..region.end).contains(&address)).map(|it| it.boundary)
    }
}
