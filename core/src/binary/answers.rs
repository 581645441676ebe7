//! Everything that unwinding asks of a module's files. The recorder embeds these same answers.

use std::cell::OnceCell;
use std::sync::Arc;

use super::machine::{CallSite, Code, Outcome};
use super::{CfiIndex, Elf, ModuleFiles, Plt, SymbolTable};
use crate::address::ElfAddr;
use crate::events::{Arch, Boundary, Call, Region, Shape};

/// Go's runtime starts goroutines and threads in the first of these, and changes stacks in the rest.
const GO_BOUNDARIES: [(&str, Boundary); 10] = [
    ("runtime.goexit", Boundary::Root),
    ("runtime.mstart", Boundary::Root),
    ("runtime.rt0_go", Boundary::Root),
    ("runtime.clone", Boundary::Root),
    ("runtime.systemstack", Boundary::StackSwitch),
    ("runtime.mcall", Boundary::StackSwitch),
    ("runtime.morestack", Boundary::StackSwitch),
    ("runtime.asmcgocall", Boundary::StackSwitch),
    ("runtime.nanotime1", Boundary::StackSwitch),
    ("runtime.walltime", Boundary::StackSwitch),
];

pub struct Binary {
    pub arch: Arch,
    pub cfi: CfiIndex,
    elf: Arc<Elf>,
    files: ModuleFiles,
    symbols: OnceCell<SymbolTable>,
}

impl Binary {
    /// `None` without the code itself, or for a processor that we cannot unwind.
    pub fn new(files: &ModuleFiles) -> Option<Binary> {
        let elf = files.binary.clone()?;
        let arch = elf.arch()?;
        Some(Binary {
            arch,
            cfi: CfiIndex::new(files, arch),
            elf,
            files: files.clone(),
            symbols: OnceCell::new(),
        })
    }

    pub fn symbols(&self) -> &SymbolTable {
        self.symbols.get_or_init(|| SymbolTable::new(&self.files))
    }

    /// Frees their memory until they are next asked for.
    pub fn forget_symbols(&mut self) {
        self.symbols.take();
    }

    pub fn call_before(&mut self, address: ElfAddr) -> Option<Call> {
        Some(match self.code().call_before(address)? {
            CallSite::Direct(target) if self.cfi.starts_at(target) => Call::ToCfi,
            _ => Call::Other,
        })
    }

    pub(crate) fn outcome(&self, address: ElfAddr) -> Option<Outcome> {
        self.code().outcome(address)
    }

    /// Whether the instructions must be asked about a frame, given where its FDE ends.
    /// At the end of an FDE, a return address may follow no call and belong to the next function.
    pub fn needs_shape(address: ElfAddr, is_return: bool, entry_end: Option<ElfAddr>) -> bool {
        entry_end.is_none_or(|end| is_return && end == address)
    }

    pub fn shape(&mut self, address: ElfAddr, is_return: bool) -> Shape {
        if self.code().is_signal_return(address) {
            return Shape::SignalReturn;
        }
        if is_return && self.code().call_before(address).is_none() {
            return if self.cfi.starts_at(address) { Shape::Planted } else { Shape::Unknown };
        }
        let lookup = address.for_lookup(is_return);
        if self.cfi.entry_at(lookup).is_some() {
            return Shape::Unknown;
        }
        // lld gives stubs no CFI, and a large library's symbols take longer to read than all its unwinding.
        let stub = Plt::new(&self.elf).and_then(|plt| plt.bounds_and_slot(lookup));
        let function = stub.map(|(bounds, _)| bounds).or_else(|| self.symbols().range_at(lookup));
        match self.code().layout(address, function) {
            Some(layout) if layout.saved_fp.is_some() || !self.code().clears_fp_before(address) => {
                Shape::Frame(layout)
            }
            _ if is_return && self.code().clears_fp_before(address) => Shape::ClearsFp,
            layout => layout.map_or(Shape::Unknown, Shape::Frame),
        }
    }

    pub fn regions(&mut self) -> Vec<Region> {
        let mut regions = Vec::from_iter(self.entry_routine());
        if self.elf.is_go() {
            // Assembly functions carry their calling convention in their name.
            let spellings = GO_BOUNDARIES.map(|(name, _)| [name.to_string(), format!("{name}.abi0")]);
            let names: Vec<&str> = spellings.as_flattened().iter().map(String::as_str).collect();
            for (index, range) in self.symbols().ranges_named(&names) {
                regions.push(Region {
                    start: range.start,
                    end: range.end,
                    boundary: GO_BOUNDARIES[index / 2].1,
                });
            }
        }
        regions
    }

    pub(super) fn code(&self) -> Code<'_> {
        Code { arch: self.arch, elf: &self.elf }
    }

    /// A library's entry point can be any function, so CFI there is overruled only in a program.
    fn entry_routine(&mut self) -> Option<Region> {
        let start = Some(self.elf.entry()).filter(|entry| entry.0 != 0)?;
        let is_program = self.elf.section(".interp").is_some() || self.elf.section(".dynamic").is_none();
        let end = match self.cfi.entry_at(start) {
            Some(entry) => is_program.then_some(entry.end)?,
            None => self.code().end_of_start_routine(start)?,
        };
        Some(Region { start, end, boundary: Boundary::Root })
    }
}
