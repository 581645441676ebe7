//! Names an open recording again once more files are at hand, without unwinding it again.
//!
//! Invariant: the result is the very profile that opening the recording with those files gives.

use super::input::Input;
use super::naming::{self, Unnamed};
use super::{FileKind, Options, Progress};
use crate::binary::{FileFinder, ModuleFiles};
use crate::events::{Code, ModuleKind};
use crate::profile::{Function, Profile};
use crate::source::Source;
use crate::unwind::{Nowhere, Site, SiteTable};

/// What is left of unwinding a recording.
pub struct Renamer {
    /// For each location that unwinding made, its code and whether that is returned to.
    sites: Vec<(Code, bool)>,
    /// For each module of the recording, its files if the stacks depend on them.
    files_used: Vec<Option<FileList>>,
    /// Those that naming gave.
    warnings: Vec<String>,
}

/// Only the modules, files, functions and locations of a profile.
pub struct NewNames(Profile);

/// Each file's name and size.
type FileList = Vec<(String, u64)>;

impl Renamer {
    /// `located` has the site of each location.
    pub(super) fn new(located: &[Site], sites: &SiteTable) -> Renamer {
        let files_used = sites.modules.iter().map(|module| module.files_used().map(list)).collect();
        Renamer {
            sites: located.iter().map(|&site| (sites.code(site), site.is_return())).collect(),
            files_used,
            warnings: Vec::new(),
        }
    }

    pub(super) fn warned_of(self, warnings: &[String]) -> Renamer {
        Renamer { warnings: warnings.to_vec(), ..self }
    }

    /// None if the files may change more than names, so that the recording has to be opened again.
    pub fn names(
        &self,
        profile: &Profile,
        source: &Source,
        finder: &dyn FileFinder,
        options: &Options,
        progress: &mut dyn FnMut(Progress),
    ) -> Option<NewNames> {
        let mut input = Input::open(source, FileKind::Recording, finder).ok()?.pop()?;
        let mut unwinder = input.unwinder(finder, Nowhere);
        let mut modules = unwinder.sites.modules.iter_mut().zip(&self.files_used);
        let are_same =
            modules.all(|(module, used)| used.as_ref().is_none_or(|used| *used == list(module.files())));
        if !are_same || unwinder.sites.modules.len() != self.files_used.len() {
            return None;
        }
        let located = self.sites.iter().map(|&(code, is_return)| unwinder.site_of(code, is_return)).collect();
        let mut named = Profile { runs: profile.runs.clone(), ..Profile::default() };
        Unnamed::new(located, unwinder.sites, options)
            .resolve(&input, profile, finder, progress)
            .add_to(&mut named);

        // The kernel's names decide where the stack of a wait ends.
        let mut modules = named.modules.iter().zip(&profile.modules);
        let has_same_kernel = modules.all(|(new, old)| old.module.kind != ModuleKind::Kernel || new == old);
        let has_same_warnings = named.warnings == self.warnings
            && naming::unverified_files(&named) == naming::unverified_files(profile);
        (has_same_kernel && has_same_warnings).then_some(NewNames(named))
    }
}

impl NewNames {
    /// The frames that stand in for missing stacks were added after naming, and stay at the ends of the tables.
    pub fn give_to(self, profile: &mut Profile) {
        let NewNames(Profile { mut modules, files, mut functions, mut locations, .. }) = self;
        let is_named = |function: &Function| (function.module.0 as usize) < modules.len();
        let named_before = profile.functions.partition_point(is_named);
        for mut location in profile.locations.drain(locations.len()..) {
            for frame in &mut location.frames {
                frame.function.0 = frame.function.0 - named_before as u32 + functions.len() as u32;
            }
            locations.push(location);
        }
        functions.extend(profile.functions.drain(named_before..));
        modules.extend(profile.modules.drain(modules.len()..));
        (profile.modules, profile.files, profile.functions, profile.locations) =
            (modules, files, functions, locations);
    }
}

fn list(files: &ModuleFiles) -> FileList {
    files.iter().map(|elf| (elf.source().name().into(), elf.source().size())).collect()
}
