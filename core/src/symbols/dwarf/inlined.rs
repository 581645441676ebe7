//! Finds by name the functions that the compiler has inlined somewhere.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::units::{Entry, OpenUnit, Units, follow};
use super::{DebugInfo, cpp};
use crate::binary::{FileFinder, ModuleFiles};
use crate::profile::FunctionName;
use crate::symbols::names::{function_name, is_mangled};

/// Those whose own name, without its scope, has `word` in it. This reads all the entries of the module.
pub fn inlined(path: &str, files: &ModuleFiles, finder: &dyn FileFinder, word: &str) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    let Some(mut info) = DebugInfo::open(path, files, finder) else { return names };
    info.for_each_unit(|units, companions, offset| {
        let Some(unit) = units.read(offset) else { return };
        let in_split_unit = companions.with_split_unit(&units.dwarf, &unit, |_, dwarf, split| {
            add_names(&Units::new(dwarf), &OpenUnit::new(split), word, &mut names)
        });
        if in_split_unit.is_none() {
            add_names(units, &OpenUnit::new(unit), word, &mut names);
        }
    });
    names
}

/// None where the unit is damaged. What came before that is kept.
fn add_names<'a>(
    units: &Units<'a>,
    open: &Rc<OpenUnit<'a>>,
    word: &str,
    names: &mut BTreeSet<String>,
) -> Option<()> {
    let (mut entries, mut seen) = (open.unit.entries_raw(None).ok()?, rustc_hash::FxHashSet::default());
    while !entries.is_empty() {
        let offset = entries.next_offset().0;
        let Some(abbreviation) = entries.read_abbreviation().ok()? else { continue };
        entries.skip_attributes(abbreviation.attributes()).ok()?;
        if abbreviation.tag() == gimli::DW_TAG_inlined_subroutine
            && let Some(origin) = Entry::new(units, open.clone(), offset)?.value(gimli::DW_AT_abstract_origin)
            && let Some(function) = follow(units, open, origin).filter(|it| seen.insert(it.key()))
        {
            names.extend(name_with(word, &function));
        }
    }
    Some(())
}

fn name_with(word: &str, function: &Entry) -> Option<String> {
    let text = |name| function.origins().find_map(|entry| entry.text(name));
    let plain = text(gimli::DW_AT_name).filter(|plain| plain.contains(word))?;
    let linked = text(gimli::DW_AT_linkage_name).filter(|name| is_mangled(name));
    match linked.map(|symbol| function_name(&symbol)).or_else(|| cpp::name(function)) {
        Some(FunctionName::Known { name, .. }) => Some(name),
        _ => Some(plain),
    }
}
