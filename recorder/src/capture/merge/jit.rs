//! Code in anonymous memory, and the names and CFI that its compiler gives it.
//!
//! Such code is one module for each process, with addresses for offsets. A module has one name for an
//! address, so where new code takes the place of old, that range moves on to the next module of a series.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::path::Path;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use unspool_core::address::{ElfAddr, FileOffset, ProcessAddr};
use unspool_core::events::{
    Embedded, FrameEntry, Identity, Module, ModuleId, ModuleKind, Symbol, UnwindFacts, UserStack,
};
use unspool_core::import::jit::Replaced;

use super::compilers::Compiler;
use super::host::Host;
use super::jit_files::NameFile;
use super::stream::Stream;
use crate::capture::ARCH;
use crate::capture::clock::{self, MILLISECOND};

const FOLLOW_INTERVAL: u64 = 10 * MILLISECOND;
/// A process that has come to more modules, mappings or nameless addresses begins the next slice afresh.
const MOST_MODULES: usize = 64;
const MOST_MAPPINGS: usize = 4096;
const MOST_NAMELESS: usize = 1 << 18;
/// So many processes that have ended are remembered from one slice to the next.
const MOST_COMPILERS: usize = 1024;

pub struct Jits {
    host: Rc<dyn Host>,
    live: FxHashMap<u32, Jit>,
    /// Kept until their last samples have been flushed.
    ended: Vec<Jit>,
    /// Of the processes that are gone from both, in that order.
    pub compilers: Vec<Compiler>,
}

#[derive(Default)]
struct Jit {
    /// Its own first, then those of the processes that it was forked from.
    files: Vec<NameFile>,
    /// Known once its own perf map is among them.
    compiler: Option<Compiler>,
    modules: Vec<ModuleId>,
    followed_at: u64,
    /// Replacements that the files have told of before their time came.
    upcoming: VecDeque<Replaced>,
    /// The names that were replaced since the last flush.
    retired: Vec<(ModuleId, Replaced)>,
    /// Addresses in the recording that have no name yet, and whether it is worth looking again.
    nameless: Vec<(ModuleId, u64)>,
    has_news: bool,
    /// How many samples fell on each address that has no name so far.
    nameless_samples: FxHashMap<(ModuleId, u64), u64>,
}

impl Jits {
    pub fn new(host: Rc<dyn Host>) -> Jits {
        Jits { host, live: FxHashMap::default(), ended: Vec::new(), compilers: Vec::new() }
    }

    /// A JIT announces the same memory again whenever it changes its protection, which must not take
    /// it back to the first module.
    pub fn map(&mut self, pid: u32, tid: u32, addresses: Range<u64>, stream: &mut Stream) {
        let jit = self.live.entry(pid).or_default();
        jit.set_up(pid, tid, &*self.host, stream);
        jit.compiler.iter_mut().for_each(|compiler| compiler.recognize(stream));
        let (mut gaps, mut next) = (Vec::new(), addresses.start);
        for known in stream.space(pid).mappings().iter().filter(|known| jit.modules.contains(&known.module)) {
            gaps.push(next..known.start.0.min(addresses.end));
            next = next.max(known.end.0);
        }
        gaps.push(next..addresses.end);
        gaps.into_iter().filter(|gap| !gap.is_empty()).for_each(|gap| jit.map(pid, gap, 0, stream));
    }

    /// A JIT maps its jitdump file only to tell profilers where it is. Says whether `path` is one.
    pub fn notice_dump(&mut self, pid: u32, tid: u32, path: &Path) -> bool {
        let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        let is_dump = name.starts_with("jit-") && name.ends_with(".dump");
        if is_dump && let Some(file) = self.host.jitdump(tid, path) {
            self.live.entry(pid).or_default().files.insert(0, file);
        }
        is_dump
    }

    pub fn fork(&mut self, parent: u32, child: u32) {
        self.end(child);
        if let Some(parent) = self.live.get(&parent) {
            let files = parent.files.iter().map(NameFile::rewound).collect();
            self.live.insert(child, Jit { files, ..Jit::default() });
        }
    }

    pub fn end(&mut self, pid: u32) {
        self.ended.extend(self.live.remove(&pid).filter(|jit| jit.compiler.is_some()));
    }

    /// Brings a process's code up to date for a sample.
    pub fn catch_up(&mut self, pid: u32, tid: u32, stream: &mut Stream) {
        let Some(jit) = self.live.get_mut(&pid) else { return };
        jit.set_up(pid, tid, &*self.host, stream);
        if stream.now() >= jit.followed_at + FOLLOW_INTERVAL {
            jit.followed_at = stream.now();
            jit.compiler.iter_mut().for_each(|compiler| compiler.recognize(stream));
            jit.follow();
        }
        // A jitdump may be stamped with another clock, far ahead of ours.
        let near_future = stream.now()..stream.now() + 10 * FOLLOW_INTERVAL;
        let is_due = |next: &mut Replaced| {
            next.time.is_none_or(|time| !near_future.contains(&clock::from_own_namespace(time)))
        };
        while let Some(replaced) = jit.upcoming.pop_front_if(is_due) {
            let old = &replaced.old;
            if let Some(code) = stream.space(pid).code_at(ProcessAddr(old.start.0))
                && let Some(generation) = jit.modules.iter().position(|&module| module == code.module)
            {
                jit.map(pid, old.start.0..old.end.0, generation + 1, stream);
                jit.retired.push((code.module, replaced));
            }
        }
    }

    /// Counts a sample if it fell in generated code, until that turns out to have a name.
    pub fn count(&mut self, pid: u32, user: UserStack, stream: &Stream) {
        if let (Some(jit), UserStack::Copy { registers, .. }) = (self.live.get_mut(&pid), user)
            && let Some(code) =
                registers.get(ARCH.pc()).and_then(|pc| stream.space(pid).code_at(ProcessAddr(pc.0)))
            && stream.module(code.module).kind == ModuleKind::Jit
            && !jit.files.iter().any(|file| file.symbols.knows(ElfAddr(code.offset.0)))
        {
            *jit.nameless_samples.entry((code.module, code.offset.0)).or_default() += 1;
        }
    }

    pub fn is_following(&self) -> bool {
        !self.live.is_empty()
    }

    pub fn modules(&self) -> impl Iterator<Item = ModuleId> {
        self.live.values().flat_map(|jit| jit.modules.iter().copied())
    }

    pub fn begin_slice(&mut self, stream: &mut Stream) {
        self.compilers.drain(..self.compilers.len().saturating_sub(MOST_COMPILERS));
        for (&pid, jit) in &mut self.live {
            jit.nameless.sort_unstable();
            jit.nameless.dedup();
            let is_crowded = jit.modules.len() > MOST_MODULES
                || jit.nameless.len() > MOST_NAMELESS
                || stream.space(pid).mappings().len() > MOST_MAPPINGS;
            if is_crowded && !jit.modules.is_empty() {
                jit.start_afresh(pid, stream);
            }
        }
    }

    /// Notes addresses that the recording has begun to point at.
    pub fn want(&mut self, module: ModuleId, offsets: &[FileOffset]) {
        let mut all = self.live.values_mut().chain(&mut self.ended);
        if let Some(jit) = all.find(|jit| jit.modules.contains(&module)) {
            jit.nameless.extend(offsets.iter().map(|offset| (module, offset.0)));
            jit.has_news = true;
        }
    }

    /// The names and CFI that have been found for wanted addresses since the last call.
    pub fn names(&mut self) -> Vec<Embedded> {
        let mut found = Found::new();
        self.live.values_mut().for_each(|jit| jit.name(&mut found));
        for mut jit in self.ended.drain(..) {
            jit.name(&mut found);
            // The JVM writes its perf map anew each time.
            jit.files = jit.files.iter().map(NameFile::rewound).collect();
            if !jit.nameless.is_empty() {
                jit.follow();
                jit.files.iter_mut().for_each(|file| file.symbols.finish());
            }
            jit.name(&mut found);
            let earlier = jit.compiler.as_ref().map_or(0, |compiler| compiler.nameless_samples);
            let nameless_samples = earlier + jit.nameless_samples.values().sum::<u64>();
            let worth_keeping = jit.compiler.filter(|it| it.runtime.is_some() || nameless_samples > 0);
            self.compilers.extend(worth_keeping.map(|compiler| Compiler { nameless_samples, ..compiler }));
        }
        let embed = |(module, functions): (ModuleId, BTreeMap<_, _>)| {
            let (symbols, cfi): (_, Vec<Option<FrameEntry>>) = functions.into_values().unzip();
            let unwind =
                UnwindFacts { entries: cfi.into_iter().flatten().collect(), ..UnwindFacts::default() };
            Embedded { module, symbols, unwind }
        };
        found.into_iter().map(embed).collect()
    }
}

type Found = BTreeMap<ModuleId, BTreeMap<ElfAddr, (Symbol, Option<FrameEntry>)>>;

impl Jit {
    /// Most children of a JIT exec at once, so one gets modules of its own only when it needs them.
    fn set_up(&mut self, pid: u32, tid: u32, host: &dyn Host, stream: &mut Stream) {
        if self.compiler.is_none() {
            self.compiler = Some(Compiler::new(pid));
            self.files.splice(..0, host.perf_map(pid, tid));
            let mut inherited = stream.space(pid).mappings().to_vec();
            inherited.retain(|mapping| stream.module(mapping.module).kind == ModuleKind::Jit);
            inherited
                .into_iter()
                .for_each(|mapping| self.map(pid, mapping.start.0..mapping.end.0, 0, stream));
        }
    }

    fn map(&mut self, pid: u32, addresses: Range<u64>, generation: usize, stream: &mut Stream) {
        if generation == self.modules.len() {
            let (kind, path, identity) = (ModuleKind::Jit, "[jit]".into(), Identity::Unknown);
            self.modules.push(stream.declare(Module { kind, path, identity, segments: Vec::new() }));
        }
        stream.map(Some(pid), addresses.clone(), addresses.start, self.modules[generation]);
    }

    /// All its code becomes one new module.
    fn start_afresh(&mut self, pid: u32, stream: &mut Stream) {
        let mut ranges = Vec::<Range<u64>>::new();
        for mapping in stream.space(pid).mappings().iter().filter(|it| self.modules.contains(&it.module)) {
            match ranges.last_mut() {
                Some(last) if last.end == mapping.start.0 => last.end = mapping.end.0,
                _ => ranges.push(mapping.start.0..mapping.end.0),
            }
        }
        let nameless: u64 = self.nameless_samples.drain().map(|(_, samples)| samples).sum();
        self.compiler.iter_mut().for_each(|compiler| compiler.nameless_samples += nameless);
        (self.modules, self.nameless) = Default::default();
        ranges.into_iter().for_each(|range| self.map(pid, range, 0, stream));
    }

    fn follow(&mut self) {
        for file in &mut self.files {
            self.has_news |= file.follow(&mut self.upcoming);
        }
    }

    fn name(&mut self, found: &mut Found) {
        if !self.nameless.is_empty() {
            self.follow();
        }
        if std::mem::take(&mut self.has_news) {
            let mut nameless = std::mem::take(&mut self.nameless);
            // A return address is looked up one byte back, and may be the end of its function.
            nameless.retain(|&(module, address)| {
                let at = ElfAddr(address);
                let symbols = [at.for_lookup(true), at].map(|at| self.lookup(module, at));
                let is_named = symbols[1].is_some();
                for function in symbols.into_iter().flatten() {
                    found.entry(module).or_default().insert(function.0.start, function);
                }
                if is_named {
                    self.nameless_samples.remove(&(module, address));
                }
                !is_named
            });
            self.nameless = nameless;
        }
        self.retired.clear();
    }

    fn lookup(&self, module: ModuleId, address: ElfAddr) -> Option<(Symbol, Option<FrameEntry>)> {
        let retired = self.retired.iter().filter(|(owner, _)| *owner == module).map(|(_, replaced)| replaced);
        let earlier = retired.chain(&self.upcoming).find(|it| (it.old.start..it.old.end).contains(&address));
        earlier.map(|it| (it.old.clone(), it.old_cfi.clone())).or_else(|| {
            let name = self.files.iter().find_map(|file| file.symbols.lookup(address))?;
            // A runtime may write both kinds of file.
            Some((name, self.files.iter().find_map(|file| file.symbols.cfi_at(address))))
        })
    }
}
