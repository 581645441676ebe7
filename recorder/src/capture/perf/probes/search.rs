//! Finds the functions that a `--trace` means, or says why there are none.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use anyhow::{Result, bail};
use unspool_core::analysis::{listed, naming, nearest};
use unspool_core::binary::Definition;
use unspool_core::profile::FunctionName;
use unspool_core::symbols::{function_name, inlined};

use super::files::{Searched, Traceable};
use crate::files::DiskFinder;

/// The instances of a template, or the functions of one name in several scopes.
const MOST_FUNCTIONS: usize = 100;
/// Reading more debug information than this would hold up a recording for a mere warning.
const MOST_DEBUG_BYTES: u64 = 200 << 20;

pub struct Found {
    pub functions: Vec<Function>,
    pub is_also_inlined: bool,
}

pub struct Function {
    pub name: String,
    pub file: Rc<Traceable>,
    /// Its overloads, and the copies and parts that the compiler has made of it.
    pub pieces: Vec<Definition>,
}

/// `wanted` is a name, perhaps after a file and a colon.
pub fn find(wanted: &str, searched: &Searched) -> Result<Found> {
    let (file, name) = match wanted.split_once(':') {
        Some((file, name)) if !name.starts_with(':') => (Some(file), name),
        _ => (None, wanted),
    };
    let first = file.map_or_else(|| Ok(searched.programs.clone()), |file| searched.named(file))?;
    let others = || if file.is_none() { searched.libraries() } else { &[] };
    let mut functions = defined_in(&first, name);
    if functions.is_empty() {
        // A library's function of that name is not the one that was meant.
        refuse_inlined(&first, name)?;
        functions = defined_in(others(), name);
    }
    if functions.is_empty() {
        refuse_inlined(others(), name)?;
        bail!(absence(name, &[&first, others()].concat()));
    }
    if functions.len() > MOST_FUNCTIONS {
        let names = listed(&Vec::from_iter(functions.iter().map(|function| function.name.as_str())));
        bail!(
            "--trace {wanted} means {} functions ({names}); name at most {MOST_FUNCTIONS}",
            functions.len()
        );
    }
    let files = BTreeMap::from_iter(functions.iter().map(|function| (function.file.key, &function.file)));
    let is_also_inlined = files.values().filter(|file| debug_bytes(file) <= MOST_DEBUG_BYTES).any(|file| {
        let names = inlined_in(file, name);
        // The compiler also inlines a function into itself, and a part of it back into the rest.
        functions.iter().any(|function| names.contains(&function.name))
    });
    Ok(Found { functions, is_also_inlined })
}

fn defined_in(files: &[Rc<Traceable>], name: &str) -> Vec<Function> {
    let word = last_word(name);
    let mut candidates = Vec::new();
    for file in files {
        for definition in file.symbols().definitions().filter(|it| it.symbol.contains(word)) {
            if let FunctionName::Known { name, signature } = function_name(&definition.symbol) {
                candidates.push((file, name, signature, definition));
            }
        }
    }
    let has_parameters = name.ends_with(')');
    let spelled = candidates.iter().map(|(_, plain, signature, definition)| match signature {
        _ if definition.symbol == name => name,
        Some(signature) if has_parameters => signature,
        _ => plain,
    });
    let mut functions = BTreeMap::new();
    for (file, plain, signature, definition) in naming(name, spelled).into_iter().map(|it| &candidates[it]) {
        let name = signature.as_ref().filter(|_| has_parameters).unwrap_or(plain);
        let new = || Function { name: name.clone(), file: Rc::clone(file), pieces: Vec::new() };
        functions.entry((name, file.key)).or_insert_with(new).pieces.push(definition.clone());
    }
    functions.into_values().collect()
}

/// The part of a name that its symbol has as it is, however that is mangled.
fn last_word(name: &str) -> &str {
    let bare = name.split(['(', '<']).next().unwrap_or_default();
    let last = bare.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default();
    // Where arguments or an operator come between, no word is sure to be there.
    if last.starts_with("operator") || name.contains(">::") { "" } else { last }
}

fn inlined_in(file: &Traceable, name: &str) -> BTreeSet<String> {
    inlined(&file.path, &file.files, &DiskFinder::offline(), last_word(name))
}

fn refuse_inlined(files: &[Rc<Traceable>], name: &str) -> Result<()> {
    for file in files {
        if !naming(name, inlined_in(file, name).iter().map(String::as_str)).is_empty() {
            bail!(
                "cannot trace {name}: it is inlined wherever {} uses it, so it has no calls. Trace its caller, or \
                 build it with `__attribute__((noinline))` or `#[inline(never)]`",
                file.name()
            );
        }
    }
    Ok(())
}

fn debug_bytes(file: &Traceable) -> u64 {
    file.files.iter().filter_map(|elf| elf.section_header(".debug_info")).map(|section| section.size).sum()
}

fn absence(name: &str, files: &[Rc<Traceable>]) -> String {
    let elsewhere =
        format!("For a function in a file that is loaded or started later, write --trace PATH:{name}");
    let Some(program) = files.first() else {
        return format!("cannot trace {name}: there is no binary to look for it in. {elsewhere}");
    };
    let symbols = files.iter().flat_map(|file| file.symbols().definitions());
    let names = BTreeSet::from_iter(symbols.filter_map(|it| match function_name(&it.symbol) {
        FunctionName::Known { name, .. } => Some(name),
        FunctionName::Unknown { .. } => None,
    }));
    let near = match nearest(name, names.iter().map(String::as_str)).join(", ") {
        near if near.is_empty() => near,
        near => format!("Near matches: {near}. "),
    };
    let lacks = |section| program.files.iter().all(|elf| elf.section_header(section).is_none());
    let doubt = match program.name() {
        program if lacks(".symtab") => format!("{program} is stripped, so only what it exports has a name. "),
        program if lacks(".debug_info") => {
            format!("It may be inlined, but {program} has no debug information to tell. ")
        }
        _ => String::new(),
    };
    let files = listed(&Vec::from_iter(files.iter().map(|file| file.name())));
    format!("cannot trace {name}: there is no such function in {files}. {near}{doubt}{elsewhere}")
}
