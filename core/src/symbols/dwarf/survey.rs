//! What a module's DWARF consists of, and which of its parts are missing.

use std::collections::BTreeSet;

use super::DebugInfo;
use super::files::dwo_name;
use crate::binary::{FileFinder, ModuleFiles};

#[derive(Debug, Default)]
pub struct Survey {
    pub versions: BTreeSet<u16>,
    pub units: usize,
    /// The names of the dwz, `.dwo` and `.dwp` files that were found.
    pub companions: BTreeSet<String>,
    pub missing: BTreeSet<String>,
    /// What is wrong with each section that cannot be read.
    pub damage: Vec<String>,
}

/// Visits every unit's first entry. None if the files have no DWARF.
pub fn survey(module_path: &str, files: &ModuleFiles, finder: &dyn FileFinder) -> Option<Survey> {
    let mut info = DebugInfo::open(module_path, files, finder)?;
    let mut survey = Survey { damage: info.main.damage.clone(), ..Default::default() };
    survey.companions.extend(info.supplement.as_ref().map(|file| file.source.name().to_owned()));
    survey.missing.extend(info.missing_supplement.take());
    info.for_each_unit(|units, companions, offset| {
        let Some(unit) = units.read(offset) else { return };
        survey.units += 1;
        survey.versions.insert(unit.header.version());
        match companions.with_split_unit(&units.dwarf, &unit, |source, _, _| source.name().to_owned()) {
            Some(found) => _ = survey.companions.insert(found),
            None => survey.missing.extend(dwo_name(&units.dwarf, &unit)),
        }
    });
    Some(survey)
}
