//! Every place at which a frame can be, with its rule, in arrays indexed by code id.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::cfi::{Evaluator, RuleKind};
use super::module::{ModuleUnwinder, Plan};
use super::rules::Rules;
use crate::address::{ElfAddr, FileOffset, ProcessAddr};
use crate::events::{Arch, Call, Code, CodeId, CodeTable, FoundBy, ModuleId, ModuleKind, Word};
use crate::spaces::Space;

const CACHED_ADDRESSES: usize = 1 << 14;

/// A code address, and whether it is a return address, which is looked up one byte back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Site(u32);

impl Site {
    #[inline]
    pub fn new(code: CodeId, is_return: bool) -> Site {
        Site(code.0 << 1 | u32::from(is_return))
    }

    pub fn code(self) -> CodeId {
        CodeId(self.0 >> 1)
    }

    pub fn is_return(self) -> bool {
        self.0 & 1 == 1
    }

    /// Sites count up from zero, two for each code.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A site, and how unwinding came to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame(u32);

impl Frame {
    #[inline]
    pub fn new(site: Site, found_by: FoundBy) -> Frame {
        Frame(site.0 << 3 | found_by as u32)
    }

    #[inline]
    pub fn site(self) -> Site {
        Site(self.0 >> 3)
    }

    #[inline]
    pub fn found_by(self) -> FoundBy {
        FoundBy::ALL[self.0 as usize & 7]
    }
}

pub struct SiteTable<'a> {
    pub modules: Vec<ModuleUnwinder<'a>>,
    /// The work done so far, in units of about one step by a packed rule.
    pub effort: u64,
    pub(super) arch: Arch,
    pub(super) rules: Rules,
    codes: CodeTable,
    plans: FxHashMap<Site, Arc<Plan>>,
    /// Raw addresses seen lately, each with the version of its address space.
    recent: Vec<(u64, u64, Option<CodeId>)>,
    evaluator: Evaluator,
}

impl<'a> SiteTable<'a> {
    pub(super) fn new(arch: Arch) -> Self {
        SiteTable {
            modules: Vec::new(),
            effort: 0,
            arch,
            rules: Rules::new(),
            codes: CodeTable::default(),
            plans: FxHashMap::default(),
            recent: vec![(0, 0, None); CACHED_ADDRESSES],
            evaluator: Evaluator::default(),
        }
    }

    pub fn codes(&self) -> &[Code] {
        self.codes.all()
    }

    pub fn code(&self, site: Site) -> Code {
        self.codes.all()[site.code().0 as usize]
    }

    pub fn elf_address(&mut self, site: Site) -> ElfAddr {
        let code = self.code(site);
        self.modules[code.module.0 as usize].elf_address(code.offset)
    }

    pub(super) fn intern_all(&mut self, codes: &[Code], ids: &mut Vec<CodeId>) {
        self.codes.intern_all(codes, ids);
        self.rules.make_room_for(self.codes.all().len());
    }

    pub(super) fn intern(&mut self, code: Code) -> CodeId {
        let id = self.codes.intern(code);
        self.rules.make_room_for(self.codes.all().len());
        id
    }

    /// The code that a word of a user stack points at.
    #[inline]
    pub(super) fn resolve(&mut self, word: Word, space: &Space) -> Option<CodeId> {
        self.interned(word).or_else(|| self.resolve_address(self.arch.unsigned(word.0), space))
    }

    /// An id for an address that holds no code.
    pub(super) fn stray(&mut self, word: Word, unmapped: ModuleId) -> CodeId {
        self.intern(Code { module: unmapped, offset: FileOffset(word.0) })
    }

    pub(super) fn resolve_kernel(&mut self, word: Word, kernel: &Space) -> Option<CodeId> {
        self.interned(word).or_else(|| Some(self.intern(kernel.code_at(ProcessAddr(word.0))?)))
    }

    #[inline]
    fn interned(&self, word: Word) -> Option<CodeId> {
        word.code().filter(|id| (id.0 as usize) < self.codes.all().len())
    }

    #[inline(never)]
    fn resolve_address(&mut self, address: u64, space: &Space) -> Option<CodeId> {
        let index = (address ^ address >> 14) as usize % CACHED_ADDRESSES;
        let (cached_address, version, id) = self.recent[index];
        if (cached_address, version) == (address, space.version()) {
            return id;
        }
        let id = space.code_at(ProcessAddr(address)).map(|code| self.intern(code));
        self.recent[index] = (address, space.version(), id);
        id
    }

    #[cold]
    pub(super) fn compile(&mut self, site: Site) {
        let code = self.code(site);
        let module = &mut self.modules[code.module.0 as usize];
        let number = module.rule(code.offset, site.is_return(), &mut self.rules);
        self.rules.set(site, number);
    }

    pub(super) fn is_root(&mut self, site: Site) -> bool {
        if self.rules.view().of(site).kind == RuleKind::NotCompiled {
            self.compile(site);
        }
        self.rules.view().of(site).kind == RuleKind::Root
    }

    pub(super) fn plan(&mut self, site: Site) -> Arc<Plan> {
        let code = self.code(site);
        let module = &mut self.modules[code.module.0 as usize];
        let plan = || Arc::new(module.plan(code.offset, site.is_return(), &mut self.evaluator));
        self.plans.entry(site).or_insert_with(plan).clone()
    }

    pub(super) fn call_before(&mut self, id: CodeId) -> Option<Call> {
        let code = self.codes.all()[id.0 as usize];
        self.modules[code.module.0 as usize].call_before(code.offset)
    }

    pub(super) fn is_jit(&self, site: Site) -> bool {
        self.modules[self.code(site).module.0 as usize].module.kind == ModuleKind::Jit
    }

    /// Whether two sites are the same, or lie under one FDE.
    pub(super) fn same_function(&mut self, one: Site, other: Site) -> bool {
        let mut function = |site: Site| {
            let (module, address) = (self.code(site).module, self.elf_address(site));
            Some((
                module,
                self.modules[module.0 as usize].function_start(address.for_lookup(site.is_return()))?,
            ))
        };
        one == other || function(one).is_some_and(|known| function(other) == Some(known))
    }
}
