//! Turns addresses into function names, inline frames and lines.
//!
//! Invariant: a physical frame is named by its symbol wherever it has one. So the name is the same
//! with and without debug information, and damaged DWARF cannot cost it.

mod code;
mod dwarf;
mod names;
mod namesakes;
mod resolved;

use std::borrow::Cow;
use std::cell::LazyCell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

pub use code::machine_code;
pub use dwarf::{Survey, inlined, survey};
pub use names::{function_name, printed_name};
pub use resolved::{Resolved, ResolvedFrame, Shortfall};

use crate::address::ElfAddr;
use crate::binary::{FileFinder, ModuleFiles, SymbolTable};
use crate::events::{Module, ModuleKind, Symbol};
use crate::profile::{FunctionName, SourceFile};
use names::{Spelling, as_it_is, is_mangled, spell};
use namesakes::{files_of_namesakes, has_namesakes};
use resolved::Interner;

/// A short symbol can demangle to a very long name, so a profile's names may take this much in all.
const DEMANGLED_BYTES: usize = 128 << 20;

/// Resolves the modules of one profile, on any number of threads.
pub struct Symbolizer<'a> {
    finder: &'a dyn FileFinder,
    debug_info: bool,
    demangled_bytes: AtomicUsize,
}

impl<'a> Symbolizer<'a> {
    /// Without `debug_info`, it reads that only where names alone would mix up functions.
    pub fn new(finder: &'a dyn FileFinder, debug_info: bool) -> Self {
        Symbolizer { finder, debug_info, demangled_bytes: AtomicUsize::new(0) }
    }

    /// Resolves one module's addresses, which are sorted, distinct and ready for lookup.
    pub fn resolve(
        &self,
        module: &Module,
        files: &ModuleFiles,
        embedded: &[Symbol],
        addresses: &[ElfAddr],
    ) -> Resolved {
        let table = LazyCell::new(|| SymbolTable::new(files));
        let (symbols, symbol_of) = find_symbols(embedded, |address| table.lookup(address), addresses);
        let spelling = match module.kind {
            ModuleKind::Jit | ModuleKind::Symbolic => Spelling::Verbatim,
            _ if symbols.iter().any(|symbol| symbol.name.starts_with("runtime.")) => Spelling::Go,
            _ => Spelling::Linker,
        };
        let mut interner = Interner::new(spelling);
        let has_namesakes = spelling == Spelling::Linker && has_namesakes(&symbols);
        let own_files = if has_namesakes { files_of_namesakes(&symbols, files) } else { Default::default() };
        let function_of = symbols.iter().map(|symbol| {
            let function = interner.function(self.spell(&symbol.name, spelling));
            let file = own_files
                .get(&symbol.start)
                .map(|path| interner.file(SourceFile { path: path.clone(), md5: None }));
            file.map_or(function, |file| interner.in_file(function, file))
        });
        let function_of: Vec<u32> = function_of.collect();
        let function = |symbol: Option<u32>| symbol.map(|index| function_of[index as usize]);
        let bare = |function: Option<u32>| {
            Vec::from_iter(function.map(|function| ResolvedFrame { function, file: None, line: 0 }))
        };
        let Some(mut info) = (self.debug_info || has_namesakes)
            .then(|| dwarf::DebugInfo::open(&module.path, files, self.finder))
            .flatten()
        else {
            return interner.finish(symbol_of.into_iter().map(function).map(bare));
        };

        // Looking for the DWARF of a stub would mean visiting every unit.
        let mut queries: Vec<_> = (addresses.iter().zip(symbol_of))
            .map(|(&address, symbol)| dwarf::Query {
                address,
                function: function(symbol),
                worth_a_search: !symbol.is_some_and(|index| is_stub(&symbols[index as usize].name)),
                frames: None,
            })
            .collect();
        info.answer(&mut queries, &|address| table.lookup(address), &mut interner);
        drop(info);
        interner.finish(queries.into_iter().map(|query| query.frames.unwrap_or_else(|| bare(query.function))))
    }

    fn spell(&self, symbol: &str, spelling: Spelling) -> FunctionName {
        if is_mangled(symbol) && self.demangled_bytes.load(Relaxed) > DEMANGLED_BYTES {
            return as_it_is(symbol);
        }
        let spelled = spell(symbol, spelling);
        if let FunctionName::Known { name, signature } = &spelled {
            self.demangled_bytes.fetch_add(name.len() + signature.as_ref().map_or(0, String::len), Relaxed);
        }
        spelled
    }
}

/// Such functions have no debug information, even in a binary that has it.
pub(crate) fn is_stub(name: &str) -> bool {
    name == "_start" || name.ends_with("@plt")
}

/// Whether `bytes` are the source that was compiled, if the compiler noted its MD5.
pub fn matches_checksum(file: &SourceFile, bytes: &[u8]) -> Option<bool> {
    file.md5.map(|compiled| checksum(bytes) == compiled)
}

pub fn checksum(source: &[u8]) -> [u8; 16] {
    md5::compute(source).0
}

/// The symbols that hold the addresses, and for each address the index of its own.
fn find_symbols<'a>(
    embedded: &'a [Symbol],
    look_up: impl Fn(ElfAddr) -> Option<Symbol>,
    addresses: &[ElfAddr],
) -> (Vec<Cow<'a, Symbol>>, Vec<Option<u32>>) {
    let mut ahead: Vec<&Symbol> = embedded.iter().collect();
    ahead.sort_by_key(|symbol| symbol.start);
    let mut ahead = ahead.into_iter().peekable();
    // Symbols may nest or overlap; the one that starts last wins.
    let mut begun: Vec<&Symbol> = Vec::new();
    let mut symbols: Vec<Cow<Symbol>> = Vec::new();
    let indexes = addresses.iter().map(|&address| {
        begun.extend(std::iter::from_fn(|| ahead.next_if(|symbol| symbol.start <= address)));
        while begun.pop_if(|symbol| symbol.end <= address).is_some() {}
        if begun.last().is_none_or(|&symbol| symbols.last() != Some(&Cow::Borrowed(symbol))) {
            let symbol = begun
                .last()
                .map(|&symbol| Cow::Borrowed(symbol))
                .or_else(|| look_up(address).map(Cow::Owned))?;
            if symbols.last() != Some(&symbol) {
                symbols.push(symbol);
            }
        }
        Some(symbols.len() as u32 - 1)
    });
    let indexes = indexes.collect();
    (symbols, indexes)
}
