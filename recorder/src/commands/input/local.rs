//! The files on this machine that belong to a profile.
//!
//! Invariant: a profile may come from anybody, so no path in it decides what is read. It can only pick
//! a binary that is here, and that binary's own debug information names the rest. A Python file has no binary, so it
//! counts only if the profile has the checksum of what it holds, or it is a `.py` file below a `--source-root`.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use unspool_core::address::ElfAddr;
use unspool_core::analysis::sources::FoundSource;
use unspool_core::binary::{FileFinder, ModuleFiles, Wanted};
use unspool_core::events::{Identity, Module, ModuleId};
use unspool_core::profile::{ModuleInfo, Profile, SourceFile};
use unspool_core::share::sampled_addresses;
use unspool_core::source::Source;
use unspool_core::symbols::Symbolizer;

use super::Input;
use crate::files::sources;

/// One module's files.
pub struct LocalModule {
    /// False where the profile has no build id, so that only the name matched.
    pub is_verified: bool,
    /// The binary, its debug file, and the files of dwz and split DWARF.
    pub binaries: Vec<Source>,
    /// Those with sampled lines.
    pub source_files: Vec<SourceFile>,
}

/// Finds the text of a profile's source files. Its binaries are looked for when the first is wanted.
#[derive(Default)]
pub struct SourceTexts(OnceCell<Vec<LocalModule>>);

impl SourceTexts {
    /// A file that no binary on this machine names is looked for below `--source-root` only.
    pub fn find(&self, file: &SourceFile, profile: &Profile, input: &Input) -> Option<FoundSource> {
        let modules = self.0.get_or_init(|| LocalModule::all(profile, &input.finder()));
        let (_, found) = match modules.iter().find(|module| module.source_files.contains(file)) {
            Some(module) => module.read_source(file, input),
            None => sources::find(file, None, &input.source_root, false),
        }?;
        Some(found)
    }
}

impl LocalModule {
    pub fn all(profile: &Profile, finder: &dyn FileFinder) -> Vec<LocalModule> {
        let modules = sampled_addresses(profile).into_iter();
        let find = |(id, addresses): (ModuleId, Vec<_>)| match &profile[id].module {
            module if module.is_interpreted() => Some(LocalModule::of_python(profile)),
            _ => LocalModule::find(&profile[id], &addresses, finder),
        };
        modules.filter_map(find).collect()
    }

    pub fn read_source(&self, file: &SourceFile, input: &Input) -> Option<(PathBuf, FoundSource)> {
        let (roots, system) = (&input.source_root, !input.no_system_binaries);
        match self.binaries.first() {
            Some(binary) => sources::find(file, Some(Path::new(binary.name())), roots, system),
            None => (system.then(|| sources::find_unchanged(file)).flatten())
                .or_else(|| file.path.ends_with(".py").then(|| sources::find(file, None, roots, false))?),
        }
    }

    fn of_python(profile: &Profile) -> LocalModule {
        let functions = profile.functions.iter().filter(|it| profile[it.module].module.is_interpreted());
        let files = BTreeSet::from_iter(functions.filter_map(|function| function.file));
        let source_files = files.into_iter().map(|file| profile[file].clone()).collect();
        LocalModule { is_verified: true, binaries: Vec::new(), source_files }
    }

    fn find(info: &ModuleInfo, addresses: &[ElfAddr], finder: &dyn FileFinder) -> Option<LocalModule> {
        let module = &info.module;
        let files = ModuleFiles::find_again(module, &info.wrong_builds, finder);
        let binaries: Vec<Source> =
            files.binary.iter().chain(&files.debug).map(|elf| elf.source().clone()).collect();
        let here = Module { path: binaries.first()?.name().to_owned(), ..module.clone() };
        let noting = Noting { finder, offered: Mutex::new(binaries) };
        let resolved = Symbolizer::new(&noting, true).resolve(&here, &files, &[], addresses);
        Some(LocalModule {
            is_verified: module.identity != Identity::Unknown,
            binaries: noting.offered.into_inner().unwrap_or_else(PoisonError::into_inner),
            source_files: resolved.files,
        })
    }
}

/// Notes the files that a binary's debug information asks for.
struct Noting<'a> {
    finder: &'a dyn FileFinder,
    offered: Mutex<Vec<Source>>,
}

impl FileFinder for Noting<'_> {
    fn candidates<'a>(&'a self, wanted: &'a Wanted) -> Box<dyn Iterator<Item = Source> + 'a> {
        let fitting = wanted.offered_by(self.finder);
        let fitting =
            fitting.filter(|elf| wanted.identity == Identity::Unknown || elf.is_build(&wanted.identity));
        Box::new(fitting.map(|elf| elf.source().clone()).inspect(|source| {
            self.offered.lock().unwrap_or_else(PoisonError::into_inner).push(source.clone());
        }))
    }
}
