//! What a file that the user hands over is to a recording.

use std::sync::Arc;

use serde::Serialize;

use super::{Elf, FileFinder, ModuleFiles};
use crate::events::{Identity, Module, ModuleKind, base_name};
use crate::source::Source;

/// The better is the greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "kebab-case")]
pub enum Fit {
    Unrelated,
    /// It has a module's name, but is not the build that ran.
    OtherBuild,
    /// Split or common debug information, which is checked when a binary asks for it.
    DebugPart,
    /// It is used for a module whose build the recording does not state.
    ByName,
    /// It is the very build of a module, or the debug file of that.
    SameBuild,
}

/// Judges files against one recording's modules.
pub struct Fitting<'a> {
    modules: Vec<&'a Module>,
    /// What the finder gives for the modules without a build id: by content, by debug link, or by name.
    found: Vec<(Source, Fit)>,
}

impl<'a> Fitting<'a> {
    pub fn new(modules: impl Iterator<Item = &'a Module>, finder: &dyn FileFinder) -> Fitting<'a> {
        let modules: Vec<_> =
            modules.filter(|it| matches!(it.kind, ModuleKind::File | ModuleKind::Vdso)).collect();
        let mut found = Vec::new();
        for module in modules.iter().filter(|module| !matches!(module.identity, Identity::BuildId(_))) {
            let fit = if module.identity == Identity::Unknown { Fit::ByName } else { Fit::SameBuild };
            found.extend(ModuleFiles::find(module, finder).iter().map(|elf| (elf.source().clone(), fit)));
        }
        Fitting { modules, found }
    }

    pub fn of(&self, file: &Elf) -> Fit {
        let name = base_name(file.source().name());
        let is_namesake = |module: &&Module| module.base_name() == name.trim_end_matches(".debug");
        if self.modules.iter().any(|module| file.is_build(&module.identity)) {
            Fit::SameBuild
        } else if let Some(&(_, fit)) = self.found.iter().find(|(found, _)| Arc::ptr_eq(found, file.source()))
        {
            fit
        } else if file.is_debug_part() {
            Fit::DebugPart
        } else if self.modules.iter().filter(|module| module.identity != Identity::Unknown).any(is_namesake) {
            Fit::OtherBuild
        } else {
            Fit::Unrelated
        }
    }
}
