//! Joins a unit's calls, lines and names into the frames of its addresses.

use std::cell::OnceCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::calls::Calls;
use super::search::Hit;
use super::units::{Entry, EntryKey, OpenUnit, Units, follow};
use super::{Query, SymbolAt, cpp, lines};
use crate::address::ElfAddr;
use crate::profile::{FunctionName, SourceFile};
use crate::symbols::names::{is_mangled, spell};
use crate::symbols::resolved::{Interner, ResolvedFrame, Shortfall};

/// A function that is defined in one of these exists once, whatever else in the program has its name.
const SOURCE_SUFFIXES: [&str; 6] = [".c", ".cc", ".cpp", ".cxx", ".c++", ".C"];

/// The file of a number in the unit's line table, which for a split unit is in its skeleton.
type FileAt<'f> = &'f dyn Fn(u64) -> Option<SourceFile>;

/// An inlined call, or at the end of a chain the function itself.
struct Link {
    function: Option<u32>,
    call_site: Option<(u64, u32)>,
}

/// Answers those of the held queries of which the unit knows something, and returns their indexes.
pub fn answer(hit: Hit, queries: &mut [Query], symbol_at: SymbolAt, interner: &mut Interner) -> Vec<usize> {
    let Hit { units, companions, unit, held } = hit;
    let own: Vec<&Query> = held.iter().map(|&index| &queries[index]).collect();
    let open = OpenUnit::new(unit);
    let file_at = |number| lines::file(&units.dwarf, &open.unit, number);
    let split = companions.with_split_unit(&units.dwarf, &open.unit, |_, dwarf, unit| {
        chains(&Units::new(dwarf), &OpenUnit::new(unit), &own, symbol_at, &file_at, interner)
    });
    if split.is_none() && open.unit.dwo_id.is_some() {
        interner.note(Shortfall::File);
    }
    let chains = split.unwrap_or_else(|| chains(units, &open, &own, symbol_at, &file_at, interner));
    let places = lines::find(&open.unit, &addresses(&own));

    let mut files = FxHashMap::default();
    for ((&index, chain), mut place) in held.iter().zip(chains).zip(places) {
        let query = &mut queries[index];
        if chain.is_empty() && place.is_none() {
            continue;
        }
        let alone = chain.is_empty().then_some(Link { function: query.function, call_site: None });
        let mut frames = Vec::with_capacity(chain.len());
        for link in chain.into_iter().chain(alone) {
            let file = place.and_then(|(number, _)| {
                *files.entry(number).or_insert_with(|| file_at(number).map(|file| interner.file(file)))
            });
            let line = place.map_or(0, |(_, line)| line);
            let function = match (link.function, file) {
                // Without a line, the file is merely that of the row before.
                (Some(function), Some(file))
                    if link.call_site.is_some() && line != 0 && interner.is_bare(function) =>
                {
                    Some(interner.in_file(function, file))
                }
                (function, _) => function,
            };
            // A call without a name counts as part of its caller.
            frames.extend(function.map(|function| ResolvedFrame { function, file, line }));
            place = link.call_site;
        }
        query.frames = Some(frames);
    }
    held.iter().copied().filter(|&index| queries[index].frames.is_some()).collect()
}

fn addresses(queries: &[&Query]) -> Vec<u64> {
    queries.iter().map(|query| query.address.0).collect()
}

/// For each query, its calls from the innermost outwards.
fn chains<'a>(
    units: &Units<'a>,
    open: &Rc<OpenUnit<'a>>,
    queries: &[&Query],
    symbol_at: SymbolAt,
    file_at: FileAt,
    interner: &mut Interner,
) -> Vec<Vec<Link>> {
    let found = Calls::find(&units.dwarf, &open.unit, &addresses(queries));
    let mut namer = Namer {
        units,
        open,
        found: &found,
        symbol_at,
        file_at,
        interner,
        language: language(units, open),
        files: Default::default(),
        instances: OnceCell::new(),
        known: Default::default(),
    };
    let mut functions = FxHashMap::default();
    let chain = |(query, &innermost): (&&Query, &Option<usize>)| {
        let links = std::iter::successors(innermost, |&index| found.calls[index].caller).map(|index| {
            let call = &found.calls[index];
            let symbol = query.function.filter(|_| call.caller.is_none());
            let function =
                *functions.entry((index, symbol)).or_insert_with(|| namer.function(call.entry, symbol));
            Link { function, call_site: call.file.map(|file| (file, call.line)) }
        });
        let links: Vec<Link> = links.collect();
        // Inlined calls cannot stand without the function that holds them.
        if links.last().is_some_and(|link| link.function.is_none()) { Vec::new() } else { links }
    };
    queries.iter().zip(&found.innermost).map(chain).collect()
}

/// Names a unit's functions as their symbols would.
struct Namer<'n, 'a> {
    units: &'n Units<'a>,
    open: &'n Rc<OpenUnit<'a>>,
    found: &'n Calls<'a>,
    symbol_at: SymbolAt<'n>,
    file_at: FileAt<'n>,
    interner: &'n mut Interner,
    language: Option<gimli::DwLang>,
    /// An address in the code of each abstract function that has any.
    instances: OnceCell<FxHashMap<EntryKey, u64>>,
    known: FxHashMap<(EntryKey, Option<u32>), Option<u32>>,
    /// By their unit and number: each file's id, and whether it is a source rather than a header.
    files: FxHashMap<(EntryKey, u64), Option<(u32, bool)>>,
}

impl Namer<'_, '_> {
    /// The function of the call at `offset`, which has its name from `symbol` if that is given.
    fn function(&mut self, offset: u64, symbol: Option<u32>) -> Option<u32> {
        let has_local_names = self.language.is_some_and(|language| is_c(language) || is_cpp(language));
        if symbol.is_some() && !has_local_names {
            return symbol;
        }
        let Some(call) = Entry::new(self.units, self.open.clone(), offset) else { return symbol };
        let origin = call.follow(gimli::DW_AT_abstract_origin).unwrap_or(call);
        if let Some(&known) = self.known.get(&(origin.key(), symbol)) {
            return known;
        }
        let named = symbol.or_else(|| self.name_function(&origin));
        // A function that the compiler made may have no name, but it does have an entry.
        if named.is_none() && origin.tag() != gimli::DW_TAG_subprogram {
            self.interner.note(Shortfall::Names);
        }
        let function = match (named, has_local_names.then(|| self.defining_file(&origin)).flatten()) {
            (Some(named), Some(file)) => Some(self.interner.in_file(named, file)),
            _ => named,
        };
        self.known.insert((origin.key(), symbol), function);
        function
    }

    /// None for an external function in a header: there is only one, but units can disagree on its file.
    fn defining_file(&mut self, function: &Entry) -> Option<u32> {
        let (entry, number) = function
            .origins()
            .find_map(|entry| entry.number(gimli::DW_AT_decl_file).map(|it| (entry, it)))?;
        let (id, is_source) = (*self.files.entry((entry.unit_key(), number)).or_insert_with(|| {
            let file =
                if entry.is_in(self.units, self.open) { (self.file_at)(number) } else { entry.file(number) }?;
            let is_source = SOURCE_SUFFIXES.iter().any(|suffix| file.path.ends_with(suffix));
            Some((self.interner.file(file), is_source))
        }))?;
        let is_external = || function.origins().any(|entry| entry.value(gimli::DW_AT_external).is_some());
        (is_source || !is_external()).then_some(id)
    }

    fn name_function(&mut self, function: &Entry) -> Option<u32> {
        let linkage = function.origins().find_map(|entry| {
            entry.text(gimli::DW_AT_linkage_name).or_else(|| entry.text(gimli::DW_AT_MIPS_linkage_name))
        });
        if let Some(mangled) = linkage.as_deref().filter(|name| is_mangled(name)) {
            return Some(self.interner.symbol(mangled));
        }
        let plain = function.origins().find_map(|entry| entry.text(gimli::DW_AT_name)).or(linkage)?;
        let name = self.name_of_instance(function, &plain);
        let language = self.language;
        let is_cpp = language.is_some_and(is_cpp);
        // In mere line tables, an inlined function's entry says nothing but its name.
        let says_more = |entry: Entry| {
            [gimli::DW_AT_decl_line, gimli::DW_AT_artificial].iter().any(|&name| entry.value(name).is_some())
        };
        let has_scopes = is_cpp || language == Some(gimli::DW_LANG_Rust);
        if name.is_none() && has_scopes && !function.origins().any(says_more) {
            return Some(self.interner.bare(plain));
        }
        let name = name.or_else(|| is_cpp.then(|| cpp::name(function)).flatten());
        Some(self.interner.function(name.unwrap_or(FunctionName::Known { name: plain, signature: None })))
    }

    /// If the function was also compiled on its own, the name of that copy's symbol.
    fn name_of_instance(&self, function: &Entry, plain: &str) -> Option<FunctionName> {
        let instances = self.instances.get_or_init(|| {
            let keyed = |&(origin, address)| Some((follow(self.units, self.open, origin)?.key(), address));
            self.found.instances.iter().filter_map(keyed).collect()
        });
        let symbol = (self.symbol_at)(ElfAddr(*instances.get(&function.key())?))?;
        let spelled = spell(&symbol.name, self.interner.spelling);
        // A linker that folds identical functions may have left another's symbol there.
        let stem = plain.split('<').next()?;
        let is_own = matches!(&spelled, FunctionName::Known { name, .. } if name.contains(stem) || stem.ends_with(name));
        is_own.then_some(spelled)
    }
}

fn language<'a>(units: &Units<'a>, open: &Rc<OpenUnit<'a>>) -> Option<gimli::DwLang> {
    let root = Entry::new(units, open.clone(), open.unit.header.root_offset().0)?;
    root.number(gimli::DW_AT_language).map(|language| gimli::DwLang(language as u16))
}

fn is_c(language: gimli::DwLang) -> bool {
    matches!(
        language,
        gimli::DW_LANG_C | gimli::DW_LANG_C89 | gimli::DW_LANG_C99 | gimli::DW_LANG_C11 | gimli::DW_LANG_C17
    )
}

fn is_cpp(language: gimli::DwLang) -> bool {
    matches!(
        language,
        gimli::DW_LANG_C_plus_plus
            | gimli::DW_LANG_C_plus_plus_03
            | gimli::DW_LANG_C_plus_plus_11
            | gimli::DW_LANG_C_plus_plus_14
            | gimli::DW_LANG_C_plus_plus_17
            | gimli::DW_LANG_C_plus_plus_20
    )
}
