//! Keeps `static` functions of one name apart, where no debug information does.

use std::borrow::Cow;
use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::names::{is_mangled, stem, without_number};
use crate::address::ElfAddr;
use crate::binary::{ModuleFiles, origins};
use crate::events::Symbol;

/// Symbols that share a name, by their start.
type Group<'a> = BTreeMap<ElfAddr, &'a str>;

/// Whether two of the symbols may be different functions of one name.
pub fn has_namesakes(symbols: &[Cow<Symbol>]) -> bool {
    let mut starts = FxHashMap::default();
    let mut whole = symbols.iter().filter(|it| !it.name.contains(".cold") && !it.name.ends_with("@plt"));
    whole.any(|it| *starts.entry(stem(&it.name)).or_insert(it.start) != it.start)
}

/// For the start of each namesake, what stands for its file: the name in the symbol table, or else its address, as `@0x1140`.
pub fn files_of_namesakes(symbols: &[Cow<Symbol>], files: &ModuleFiles) -> FxHashMap<ElfAddr, String> {
    let mut groups = FxHashMap::<&str, Group>::default();
    for symbol in symbols.iter().filter(|symbol| may_be_static(&symbol.name)) {
        groups.entry(stem(&symbol.name)).or_default().insert(symbol.start, &symbol.name);
    }
    groups.retain(|_, group| group.values().filter(|name| !name.contains(".cold")).count() > 1);
    if groups.is_empty() {
        return FxHashMap::default();
    }
    let origins = origins(files, &groups.values().flat_map(Group::keys).copied().collect());
    groups
        .values()
        .flat_map(|group| by_origin(group, &origins).unwrap_or_else(|| by_address(group)))
        .collect()
}

/// Each unit has its own copy of a C++ template, but a mangled name says whether it is private to its file.
fn may_be_static(symbol: &str) -> bool {
    !symbol.ends_with("@plt")
        && (!is_mangled(symbol) || symbol.starts_with("_ZL") || symbol.starts_with("_ZN12_GLOBAL__N_"))
}

/// None unless each has a file, and those are several and tell them apart.
fn by_origin(group: &Group, origins: &FxHashMap<ElfAddr, String>) -> Option<Vec<(ElfAddr, String)>> {
    let files: Vec<&String> = group.keys().map(|start| origins.get(start)).collect::<Option<_>>()?;
    let is_each_distinct = FxHashSet::from_iter(files.iter().zip(group.values())).len() == group.len();
    let are_several = files.iter().any(|file| *file != files[0]);
    (is_each_distinct && are_several).then(|| group.keys().copied().zip(files.into_iter().cloned()).collect())
}

/// Only the very same symbol twice is sure to be two functions: `work.part.0` may be a part of `work`.
fn by_address(group: &Group) -> Vec<(ElfAddr, String)> {
    let mut starts = FxHashMap::<&str, Vec<ElfAddr>>::default();
    for (&start, name) in group.iter().filter(|(_, name)| !name.contains(".cold")) {
        starts.entry(without_number(name)).or_default().push(start);
    }
    let twins = starts.into_values().filter(|starts| starts.len() > 1);
    twins.flatten().map(|start| (start, format!("@{:#x}", start.0))).collect()
}
