//! What a module's addresses turned out to be, with each name and file held once.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::names::{Spelling, spell};
use crate::profile::{FunctionName, SourceFile};
use crate::table::Table;

#[derive(Debug, Default)]
pub struct Resolved {
    /// Some may go unused.
    pub functions: Vec<FunctionName>,
    /// For each of `functions`, an index into `files` if its name is only unique there.
    pub defined_in: Vec<Option<u32>>,
    pub files: Vec<SourceFile>,
    /// Whether any of the addresses has a line.
    pub has_lines: bool,
    /// Why inlined calls at those addresses may be missing.
    pub shortfall: Option<Shortfall>,
    frames: Vec<ResolvedFrame>,
    /// For each address, its part of `frames`. Neighbours with the same frames share one.
    spans: Vec<Range<u32>>,
}

/// What debug information lacks. A missing file also explains missing names, so it is the greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shortfall {
    /// The names of inlined functions.
    Names,
    /// A split unit, or dwz's supplement.
    File,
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

impl Shortfall {
    /// The cause and the remedy. `whose` names the binaries.
    pub fn warning(self, whose: &str) -> String {
        match self {
            Shortfall::Names => format!(
                "The debug information of {whose} lacks names, so inlined functions may count as part of their \
                 callers. If gcc built it with both -flto and -gsplit-dwarf, leave one out."
            ),
            Shortfall::File => format!(
                "The debug information of {whose} is partly in files that were not found, so inlined functions may \
                 lose their scopes, or count as part of their callers. Open the original recording with its .dwo or \
                 .dwp files, or dwz's common file; `recorder doctor` names them."
            ),
        }
    }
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
    shortfall: Option<Shortfall>,
    /// Saves demangling a name again for each unit that mentions it.
    by_symbol: FxHashMap<String, u32>,
    functions: Table<(FunctionName, Option<u32>)>,
    files: Table<SourceFile>,
    /// What each function became in each file.
    in_files: FxHashMap<(u32, u32), u32>,
    /// The functions whose names lack their scope.
    bare: FxHashSet<u32>,
}

impl Interner {
    pub fn new(spelling: Spelling) -> Interner {
        let (by_symbol, functions, files, in_files, bare) = Default::default();
        Interner { spelling, shortfall: None, by_symbol, functions, files, in_files, bare }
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
        self.functions.id((name, None))
    }

    pub fn file(&mut self, file: SourceFile) -> u32 {
        self.files.id(file)
    }

    /// A name without its scope, such as `new` or `{closure#0}`, which is all that line tables give.
    pub fn bare(&mut self, name: String) -> u32 {
        let function = self.function(FunctionName::Known { name, signature: None });
        self.bare.insert(function);
        function
    }

    pub fn is_bare(&self, function: u32) -> bool {
        self.bare.contains(&function)
    }

    /// Keeps a function apart from those of its name in other files.
    pub fn in_file(&mut self, function: u32, file: u32) -> u32 {
        *self.in_files.entry((function, file)).or_insert_with(|| {
            let name = self.functions.rows[function as usize].0.clone();
            self.functions.id((name, Some(file)))
        })
    }

    pub fn note(&mut self, shortfall: Shortfall) {
        self.shortfall = self.shortfall.max(Some(shortfall));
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
        let (functions, defined_in) = self.functions.into_rows().into_iter().unzip();
        let (files, shortfall) = (self.files.into_rows(), self.shortfall);
        Resolved { functions, defined_in, files, has_lines, shortfall, frames, spans }
    }
}
