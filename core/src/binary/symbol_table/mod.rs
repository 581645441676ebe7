//! The functions in a module's symbol tables. Names stay in the file until they are asked for.

mod go;
mod origins;
mod plt;

use std::cell::LazyCell;
use std::ops::Range;
use std::sync::Arc;

use object::elf::{self, Sym32, Sym64};
use object::read::elf::Sym;
use object::{LittleEndian as LE, pod};

pub use origins::origins;
pub use plt::Plt;

use super::{CfiIndex, Elf, ModuleFiles, Paged, SectionHeader, decompress_xz};
use crate::address::ElfAddr;
use crate::events::Symbol;
use crate::source::{InMemory, read_range};
use plt::Target;

/// Longer names are cut, both as they are read and as they are demangled.
pub const MAX_NAME: usize = 16 << 10;
/// Tables are read this many bytes at a time: a whole number of entries of every kind.
pub(super) const CHUNK: u64 = 48 << 12;
/// Code folding can give one address thousands of names.
const MAX_ALIASES: usize = 32;
/// How many symbols back to look for one that encloses its neighbours.
const MAX_NESTED: usize = 32;
/// How far a symbol without a size may reach when its neighbours have no symbols.
const MAX_STRIPPED_LABEL: u32 = 16 << 10;

#[derive(Default)]
pub struct SymbolTable {
    /// By address, and within it from the least to the most public.
    entries: Vec<Entry>,
    strings: Vec<Paged>,
    plt: Option<Plt>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    start: u64,
    standing: Standing,
    size: u32,
    /// An index into `SymbolTable::strings`, and the name's offset there.
    table: u8,
    name: u32,
    is_chosen_at_run_time: bool,
}

/// One name of some code.
#[derive(Clone, Debug)]
pub struct Definition {
    /// Without its version.
    pub symbol: String,
    pub code: Range<ElfAddr>,
    /// If so, the code only picks the function that will have this name.
    pub is_chosen_at_run_time: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    /// It states no size, and reaches to the next symbol.
    LocalLabel,
    Label,
    Local,
    /// Kept for programs linked against an old version, as `cfree` is.
    Obsolete,
    Weak,
    Global,
}

impl SymbolTable {
    pub fn new(files: &ModuleFiles) -> SymbolTable {
        let mut table = SymbolTable { plt: files.binary.as_ref().and_then(Plt::new), ..Default::default() };
        files.iter().find_map(|elf| table.add(elf, ".symtab"));
        let is_stripped = table.entries.is_empty();
        if let Some(binary) = &files.binary {
            if is_stripped {
                mini_debug_info(binary).and_then(|mini| table.add(&mini, ".symtab"));
                go::FunctionTable::read(binary).into_iter().for_each(|functions| table.add_go(functions));
            }
            // A partly stripped symbol table may lack what is exported.
            table.add(binary, ".dynsym");
        }
        // Comparing one number is much quicker, and few addresses have more than two names.
        table.entries.sort_unstable_by_key(|entry| entry.start);
        table.entries.chunk_by_mut(|a, b| a.start == b.start).for_each(<[Entry]>::sort_unstable);
        table.bound_labels();
        if is_stripped && let Some(arch) = files.binary.as_ref().and_then(|binary| binary.arch()) {
            table.stop_labels_at_functions(|| CfiIndex::new(files, arch));
        }
        table
    }

    /// In address order.
    pub fn function_starts(&self) -> impl Iterator<Item = ElfAddr> {
        self.entries.chunk_by(|a, b| a.start == b.start).map(|aliases| ElfAddr(aliases[0].start))
    }

    /// Every name, aliases too.
    pub fn definitions(&self) -> impl Iterator<Item = Definition> {
        self.entries.iter().filter_map(|entry| {
            let Entry { is_chosen_at_run_time, .. } = *entry;
            Some(Definition {
                symbol: self.ranked_name(entry)?.1,
                code: entry.range(),
                is_chosen_at_run_time,
            })
        })
    }

    pub fn lookup(&self, address: ElfAddr) -> Option<Symbol> {
        let Some((range, target)) = self.plt.as_ref().and_then(|plt| plt.stub_at(address)) else {
            return self.defined_at(address);
        };
        let name = match target {
            Target::Named(name) => name,
            Target::ChosenBy(resolver) => self.defined_at(resolver)?.name,
        };
        Some(Symbol { start: range.start, end: range.end, name: name + "@plt" })
    }

    pub fn range_at(&self, address: ElfAddr) -> Option<Range<ElfAddr>> {
        let stub = self.plt.as_ref().and_then(|plt| plt.stub_at(address));
        stub.map(|stub| stub.0).or_else(|| Some(self.entries[self.index_at(address)?].range()))
    }

    /// The functions that have exactly one of these names, each with the index of its name.
    pub fn ranges_named(&self, names: &[&str]) -> Vec<(usize, Range<ElfAddr>)> {
        let needles: Vec<_> = names.iter().map(|name| format!("{name}\0")).collect();
        let overlap = needles.iter().map(String::len).max().unwrap_or(0) as u64;
        let mut spelled = rustc_hash::FxHashMap::default();
        for (table, strings) in self.strings.iter().map(Paged::source).enumerate() {
            for offset in (0..strings.size()).step_by(CHUNK as usize) {
                let size = (CHUNK + overlap).min(strings.size() - offset);
                let Ok(chunk) = read_range(&**strings, offset, size) else { break };
                for (index, needle) in needles.iter().enumerate() {
                    let places = memchr::memmem::find_iter(&chunk, needle);
                    spelled.extend(places.map(|place| ((table as u8, offset + place as u64), index)));
                }
            }
        }
        let named = |entry: &Entry| Some((*spelled.get(&(entry.table, entry.name.into()))?, entry.range()));
        let mut found: Vec<_> = self.entries.iter().filter_map(named).collect();
        found.dedup();
        found
    }

    fn defined_at(&self, address: ElfAddr) -> Option<Symbol> {
        let index = self.index_at(address)?;
        let range = self.entries[index].range();
        let aliases = self.entries[..=index].iter().rev().take_while(|entry| entry.start == range.start.0);
        let aliases = aliases.take(MAX_ALIASES).filter(|entry| entry.range().contains(&address));
        let name = aliases.filter_map(|entry| self.ranked_name(entry)).min()?.1;
        Some(Symbol { start: range.start, end: range.end, name })
    }

    /// The best-known alias has the lowest rank: `malloc` before `__libc_malloc`.
    fn ranked_name(&self, entry: &Entry) -> Option<(impl Ord + use<>, String)> {
        let bytes = self.strings[usize::from(entry.table)].string(entry.name.into(), MAX_NAME);
        let spelled = String::from_utf8_lossy(&bytes);
        let (name, standing) = match spelled.split_once('@') {
            Some((name, version)) if !version.starts_with('@') => {
                (name, entry.standing.min(Standing::Obsolete))
            }
            Some((name, _)) => (name, entry.standing),
            None => (&*spelled, entry.standing),
        };
        // Within glibc, calls go to hidden aliases with this prefix.
        let name = name.strip_prefix("__GI_").unwrap_or(name);
        let underscores = name.bytes().take_while(|&byte| byte == b'_').count();
        let rank = (standing < Standing::Weak, underscores, std::cmp::Reverse(standing), name.len());
        (!name.is_empty()).then(|| (rank, name.to_owned()))
    }

    fn index_at(&self, address: ElfAddr) -> Option<usize> {
        let end = self.entries.partition_point(|entry| entry.start <= address.0);
        (0..end).rev().take(MAX_NESTED).find(|&index| self.entries[index].range().contains(&address))
    }

    fn add(&mut self, elf: &Elf, name: &str) -> Option<()> {
        let symbols = elf.section_header(name)?;
        let strings = elf.source_of(elf.sections().get(symbols.link as usize)?).ok()?;
        let versions = (name == ".dynsym").then(|| elf.section_bytes(".gnu.version")).flatten();
        let read = if elf.is_64() { Self::read::<Sym64<LE>> } else { Self::read::<Sym32<LE>> };
        let before = self.entries.len();
        read(self, elf, symbols, &versions.unwrap_or_default());
        self.strings.push(Paged::new(strings));
        (self.entries.len() > before).then_some(())
    }

    fn add_go(&mut self, go: go::FunctionTable) {
        let table = self.strings.len() as u8;
        self.entries.extend(go.functions.into_iter().map(|(code, name)| {
            let size = code.end.saturating_sub(code.start) as u32;
            Entry {
                start: code.start,
                standing: Standing::Local,
                size,
                table,
                name,
                is_chosen_at_run_time: false,
            }
        }));
        self.strings.push(Paged::new(go.names));
    }

    fn read<S: Sym<Endian = LE>>(
        &mut self,
        elf: &Elf,
        symbols: &SectionHeader,
        versions: &[u8],
    ) -> Option<()> {
        let source = elf.source_of(symbols).ok()?;
        let mut is_hidden = versions.chunks_exact(2).map(|version| version[1] & 0x80 != 0);
        for offset in (0..source.size()).step_by(CHUNK as usize) {
            let chunk = read_range(&*source, offset, CHUNK.min(source.size() - offset)).ok()?;
            for symbol in pod::slice_from_bytes::<S>(&chunk, chunk.len() / size_of::<S>()).ok()?.0 {
                let is_obsolete = is_hidden.next() == Some(true);
                self.entries.extend(Entry::of(symbol, elf, self.strings.len() as u8, is_obsolete));
            }
        }
        Some(())
    }

    /// Ends each label at the next symbol, and drops those that merely mark a place in a function.
    fn bound_labels(&mut self) {
        let (mut covered, mut next_start) = (0, u64::MAX);
        for aliases in self.entries.chunk_by_mut(|a, b| a.start == b.start) {
            let functions = aliases.iter().filter(|entry| !entry.is_label());
            covered = functions.map(|entry| entry.range().end.0).fold(covered, u64::max);
            for label in aliases.iter_mut().filter(|entry| entry.is_label()) {
                let name = self.strings[usize::from(label.table)].string(label.name.into(), 2);
                // `$x` and `$d` mark code and data on ARM, and `.L` is the assembler's own.
                if label.start < covered || name.starts_with(b"$") || name == b".L" {
                    label.size = 0;
                }
            }
        }
        self.entries.retain(|entry| entry.size > 0);
        self.entries.shrink_to_fit();
        for aliases in self.entries.chunk_by_mut(|a, b| a.start == b.start).rev() {
            for label in aliases.iter_mut().filter(|entry| entry.is_label()) {
                label.size = (next_start - label.start).min(label.size.into()) as u32;
            }
            next_start = aliases[0].start;
        }
    }

    /// In a stripped file the next symbol may be many functions away, but their CFI gives them away.
    fn stop_labels_at_functions(&mut self, cfi: impl FnOnce() -> CfiIndex) {
        let mut cfi = LazyCell::new(cfi);
        for label in self.entries.iter_mut().filter(|entry| entry.is_label()) {
            label.size = label.size.min(MAX_STRIPPED_LABEL);
            let mut probes = (label.start..label.range().end.0).step_by(16).skip(1);
            let mut other =
                |address| cfi.entry_at(ElfAddr(address)).filter(|other| other.start.0 > label.start);
            if let Some(next) = probes.find_map(&mut other) {
                label.size = (next.start.0 - label.start) as u32;
            }
        }
    }
}

impl Entry {
    /// None unless the symbol names code.
    fn of<S: Sym<Endian = LE>>(symbol: &S, elf: &Elf, table: u8, is_obsolete: bool) -> Option<Entry> {
        if !matches!(symbol.st_type(), elf::STT_FUNC | elf::STT_GNU_IFUNC | elf::STT_NOTYPE) {
            return None;
        }
        let (start, size, name) = (symbol.st_value(LE).into(), symbol.st_size(LE).into(), symbol.st_name(LE));
        let section = elf.section_of_symbol(symbol.st_shndx(LE).0, ElfAddr(start))?;
        let standing = match (size, symbol.st_bind()) {
            (0u64, elf::STB_LOCAL) => Standing::LocalLabel,
            (0, _) => Standing::Label,
            (_, elf::STB_LOCAL) => Standing::Local,
            _ if is_obsolete => Standing::Obsolete,
            (_, elf::STB_WEAK) => Standing::Weak,
            _ => Standing::Global,
        };
        let to_section_end = || section.size.saturating_sub(u64::wrapping_sub(start, section.address.0));
        let size = u32::try_from(if size == 0 { to_section_end() } else { size }).ok()?;
        let is_chosen_at_run_time = symbol.st_type() == elf::STT_GNU_IFUNC;
        (section.is_code() && name != 0).then_some(Entry {
            start,
            standing,
            size,
            table,
            name,
            is_chosen_at_run_time,
        })
    }

    fn is_label(&self) -> bool {
        self.standing <= Standing::Label
    }

    fn range(&self) -> Range<ElfAddr> {
        ElfAddr(self.start)..ElfAddr(self.start.saturating_add(self.size.into()))
    }
}

/// The compressed ELF file in which some distributions keep a stripped binary's other symbols.
fn mini_debug_info(binary: &Arc<Elf>) -> Option<Elf> {
    let bytes = decompress_xz(&binary.section_bytes(".gnu_debugdata")?).ok()?;
    Elf::open(InMemory::source(binary.source().name(), bytes)).ok()
}
