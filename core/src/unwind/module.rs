//! What is known about unwinding one module: from the recording if it says, else from the binary.

use gimli::{CfaRule, RegisterRule};

use super::cfi::{Evaluator, Row};
use super::functions::Functions;
use super::rules::{RuleNumber, Rules};
use crate::address::{ElfAddr, FileOffset};
use crate::binary::machine::Outcome;
use crate::binary::{Binary, Elf, FileFinder, ModuleFiles};
use crate::events::{Arch, Boundary, Call, Module, ModuleKind, Region, Shape, StackEnd, UnwindFacts};

/// How to get from a frame to its caller when no packed rule does it.
#[derive(Clone, Debug)]
pub(super) enum Plan {
    Evaluate(Row),
    Bare(Shape),
    /// Generated code, of which we have neither CFI nor instructions.
    Jit,
    End(StackEnd),
}

impl Plan {
    /// How far above the stack pointer the frame pointer is saved.
    pub(super) fn frame_record_height(&self, arch: Arch) -> Option<u64> {
        let height = match self {
            Plan::Bare(Shape::Frame(layout)) if !layout.from_fp => {
                i64::from(layout.cfa) + i64::from(layout.saved_fp?)
            }
            Plan::Evaluate(row) => match (&row.cfa, row.rule(arch.fp())) {
                (&CfaRule::RegisterAndOffset { register, offset }, &RegisterRule::Offset(slot))
                    if usize::from(register.0) == arch.sp() =>
                {
                    offset.checked_add(slot)?
                }
                _ => return None,
            },
            _ => return None,
        };
        height.try_into().ok()
    }

    /// Whether this is code that is returned to although it made no call.
    pub(super) fn is_trampoline(&self) -> bool {
        match self {
            Plan::Evaluate(row) => row.is_signal,
            plan => matches!(plan, Plan::Bare(Shape::SignalReturn | Shape::Planted)),
        }
    }
}

pub struct ModuleUnwinder<'a> {
    pub module: Module,
    /// Whether it was mapped where no 32-bit code can be.
    pub(super) is_64_bit: bool,
    arch: Arch,
    finder: &'a dyn FileFinder,
    files: Option<ModuleFiles>,
    binary: Option<Option<Binary>>,
    /// Its `entries` move to `functions` on first use.
    facts: UnwindFacts,
    functions: Functions,
    prepared: bool,
    calls_sorted: bool,
}

impl<'a> ModuleUnwinder<'a> {
    pub(super) fn new(module: Module, facts: UnwindFacts, arch: Arch, finder: &'a dyn FileFinder) -> Self {
        ModuleUnwinder {
            module,
            is_64_bit: false,
            arch,
            finder,
            files: None,
            binary: None,
            facts,
            functions: Functions::default(),
            prepared: false,
            calls_sorted: false,
        }
    }

    /// Looks for the module's files on first use.
    pub fn files(&mut self) -> &ModuleFiles {
        let could_have_run =
            |elf: &Elf| elf.arch() == Some(self.arch) || !self.is_64_bit && elf.is_32_bit_for(self.arch);
        self.files.get_or_insert_with(|| ModuleFiles::find_where(&self.module, self.finder, could_have_run))
    }

    /// None unless they have been looked for.
    pub fn files_used(&self) -> Option<&ModuleFiles> {
        self.files.as_ref()
    }

    /// With its files, if they have been looked for.
    pub fn into_parts(self) -> (Module, Option<ModuleFiles>) {
        (self.module, self.files)
    }

    pub(super) fn set_files(&mut self, files: ModuleFiles) {
        self.files = Some(files);
    }

    pub fn elf_address(&mut self, offset: FileOffset) -> ElfAddr {
        self.prepare();
        self.module.elf_address(offset)
    }

    pub fn has_unwind_info(&mut self) -> bool {
        self.prepare();
        self.functions.has_embedded() || !self.facts.bare.is_empty() || self.files().binary.is_some()
    }

    /// Where the FDE around `address` starts.
    pub fn function_start(&mut self, address: ElfAddr) -> Option<ElfAddr> {
        self.prepare();
        self.entry_at(address).map(|index| self.functions.code(index).start)
    }

    pub(super) fn rule(&mut self, offset: FileOffset, is_return: bool, rules: &mut Rules) -> RuleNumber {
        let address = self.elf_address(offset);
        match self.cfi_or_plan(address, is_return) {
            Ok(index) => self.functions.rule(index, address.for_lookup(is_return), self.arch, rules),
            Err(Plan::End(StackEnd::Root)) => RuleNumber::ROOT,
            Err(_) => RuleNumber::SLOW,
        }
    }

    pub(super) fn plan(&mut self, offset: FileOffset, is_return: bool, evaluator: &mut Evaluator) -> Plan {
        let address = self.elf_address(offset);
        let index = match self.cfi_or_plan(address, is_return) {
            Ok(index) => index,
            Err(plan) => return plan,
        };
        let entry = self.functions.entry(index);
        match evaluator.row(entry, self.arch, address.for_lookup(is_return).0 - entry.start.0) {
            // On aarch64, CFI at the trampoline gives the kernel's frame record and skips the registers.
            Some(row) if row.is_signal && self.arch == Arch::Aarch64 => Plan::Bare(Shape::SignalReturn),
            Some(row) => Plan::Evaluate(row),
            None => Plan::End(StackEnd::BadUnwindInfo),
        }
    }

    /// Nothing is known of generated code, so any address in it may follow a call.
    pub(super) fn call_before(&mut self, offset: FileOffset) -> Option<Call> {
        let address = self.elf_address(offset);
        // Only code without CFI asks, and these are the longest list.
        if !std::mem::replace(&mut self.calls_sorted, true) {
            self.facts.calls.sort_by_key(|(address, _)| *address);
        }
        match self.facts.calls.binary_search_by_key(&address, |(address, _)| *address) {
            Ok(index) => Some(self.facts.calls[index].1),
            Err(_) if self.module.kind == ModuleKind::Jit => Some(Call::Other),
            Err(_) => self.binary()?.call_before(address),
        }
    }

    pub(super) fn outcome(&mut self, offset: FileOffset) -> Option<Outcome> {
        let address = self.elf_address(offset);
        self.binary()?.outcome(address)
    }

    /// The index of the FDE that governs a frame, or else what does.
    fn cfi_or_plan(&mut self, address: ElfAddr, is_return: bool) -> Result<usize, Plan> {
        let lookup = address.for_lookup(is_return);
        match self.module.kind {
            ModuleKind::Jit => return self.functions.find_embedded(lookup).ok_or(Plan::Jit),
            ModuleKind::Symbolic if self.module.path == Module::SIGNAL_RETURN => {
                return Err(Plan::Bare(Shape::SignalReturn));
            }
            ModuleKind::Symbolic => return Err(Plan::End(StackEnd::UnmappedAddress)),
            _ => {}
        }
        match Region::boundary_at(&self.facts.regions, lookup) {
            Some(Boundary::Root) => return Err(Plan::End(StackEnd::Root)),
            Some(Boundary::StackSwitch) => return Err(Plan::End(StackEnd::StackSwitch)),
            None => {}
        }
        let index = self.entry_at(lookup);
        let needs_shape =
            Binary::needs_shape(address, is_return, index.map(|index| self.functions.code(index).end));
        match (index, needs_shape.then(|| self.shape(address, is_return)).flatten()) {
            (None, Some(shape)) | (_, Some(shape @ (Shape::Planted | Shape::SignalReturn))) => {
                Err(Plan::Bare(shape))
            }
            (Some(index), _) => Ok(index),
            (None, None) if self.files().binary.is_some() => Err(Plan::End(StackEnd::Unsupported)),
            (None, None) => Err(Plan::End(StackEnd::MissingBinary)),
        }
    }

    fn shape(&mut self, address: ElfAddr, is_return: bool) -> Option<Shape> {
        match self
            .facts
            .bare
            .binary_search_by_key(&(address, is_return), |bare| (bare.address, bare.is_return))
        {
            Ok(index) => Some(self.facts.bare[index].shape),
            Err(_) => Some(self.binary()?.shape(address, is_return)),
        }
    }

    fn entry_at(&mut self, address: ElfAddr) -> Option<usize> {
        self.functions.find_embedded(address).or_else(|| {
            self.binary()?;
            self.functions.find_in(&mut self.binary.as_mut()?.as_mut()?.cfi, address)
        })
    }

    fn binary(&mut self) -> Option<&mut Binary> {
        if self.binary.is_none() {
            let arch = self.arch;
            self.binary = Some(Binary::new(self.files()).filter(|binary| binary.arch == arch));
        }
        self.binary.as_mut()?.as_mut()
    }

    #[inline]
    fn prepare(&mut self) {
        if !std::mem::replace(&mut self.prepared, true) {
            self.index_facts();
        }
    }

    #[cold]
    fn index_facts(&mut self) {
        self.functions = Functions::new(std::mem::take(&mut self.facts.entries));
        self.facts.bare.sort_by_key(|bare| (bare.address, bare.is_return));
        if !self.functions.has_embedded() && self.facts.regions.is_empty() {
            self.facts.regions = self.binary().map(Binary::regions).unwrap_or_default();
        }
        if self.module.segments.is_empty() && matches!(self.module.kind, ModuleKind::File | ModuleKind::Vdso)
        {
            self.module.segments = self.files().binary.as_ref().map(|elf| elf.segments()).unwrap_or_default();
        }
    }
}
