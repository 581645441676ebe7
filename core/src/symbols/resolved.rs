//! What a module's addresses turned out to be, with each name and file held once.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::names::{Spelling, spell};
use crate::profile::{FunctionName, SourceFile, Table};

/// Enough of a path to tell one `src/lib.rs` or `mod.rs` from another.
const TAIL_PARTS: usize = 3;

#[derive(Debug, Default)]
pub struct Resolved {
    /// Distinct, as are the files. A few may go unused.
    pub functions: Vec<FunctionName>,
    pub files: Vec<SourceFile>,
    /// Whether any of the addresses has a line.
    pub has_lines: bool,
    frames: Vec<ResolvedFrame>,
    /// For each address, its part of `frames`. Neighbours with the same frames share one.
    spans: Vec<Range<u32>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ResolvedFrame {
    /// An index into `Resolved::functions`.
    pub function: u32,
    /// An index into `Resolved::files`.
    pub file: Option<u32>,
    /// Zero if unknown.
    pub line: u32,
}

impl Resolved {
    /// The frames of the address with this index, innermost first. There are none if it is nameless.
    pub fn frames(&self, index: usize) -> &[ResolvedFrame] {
        let span = &self.spans[index];
        &self.frames[span.start as usize..span.end as usize]
    }
}

pub(super) struct Interner {
    pub spelling: Spelling,
    /// Saves demangling a name again for each unit that mentions it.
    by_symbol: FxHashMap<String, u32>,
    functions: Table<FunctionName>,
    files: Table<SourceFile>,
    /// The last parts of each file's path.
    tails: Vec<String>,
    /// The names that lack their scope, and what each became in each file.
    bare: FxHashMap<u32, (String, FxHashMap<u32, u32>)>,
}

impl Interner {
    pub fn new(spelling: Spelling) -> Interner {
        let (by_symbol, functions, files, tails, bare) = Default::default();
        Interner { spelling, by_symbol, functions, files, tails, bare }
    }

    pub fn symbol(&mut self, symbol: &str) -> u32 {
        if let Some(&function) = self.by_symbol.get(symbol) {
            return function;
        }
        let function = self.function(spell(symbol, self.spelling));
        self.by_symbol.insert(symbol.to_owned(), function);
        function
    }

    pub fn function(&mut self, name: FunctionName) -> u32 {
        self.functions.id(name)
    }

    pub fn file(&mut self, file: SourceFile) -> u32 {
        let start = file.path.rmatch_indices('/').nth(TAIL_PARTS - 1).map_or(0, |slash| slash.0 + 1);
        let tail = file.path[start..].to_owned();
        let id = self.files.id(file);
        if id as usize == self.tails.len() {
            self.tails.push(tail);
        }
        id
    }

    /// A name without its scope, such as `new` or `{closure#0}`, which is all that line tables give.
    pub fn bare(&mut self, name: String) -> u32 {
        let function = self.function(FunctionName::Known { name: name.clone(), signature: None });
        self.bare.entry(function).or_insert((name, FxHashMap::default()));
        function
    }

    /// Keeps unrelated functions of one bare name apart, by their file. Others stay as they are.
    pub fn within_file(&mut self, function: u32, file: u32) -> u32 {
        let Some((name, by_file)) = self.bare.get_mut(&function) else { return function };
        *by_file.entry(file).or_insert_with(|| {
            let signature = Some(format!("{name} ({})", self.tails[file as usize]));
            self.functions.id(FunctionName::Known { name: name.clone(), signature })
        })
    }

    pub fn finish(self, addresses: impl Iterator<Item = Vec<ResolvedFrame>>) -> Resolved {
        let (mut frames, mut start) = (Vec::new(), 0);
        let spans = addresses.map(|own| {
            if frames[start..] != own {
                start = frames.len();
                frames.extend(own);
            }
            start as u32..frames.len() as u32
        });
        let spans = spans.collect();
        let has_lines = frames.iter().any(|frame| frame.line != 0);
        Resolved {
            functions: self.functions.into_rows(),
            files: self.files.into_rows(),
            has_lines,
            frames,
            spans,
        }
    }
}
