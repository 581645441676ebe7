//! Says which files a module needs, and checks those that are offered.
//!
//! Invariant: a file is used only if its build id, content hash or debug-link checksum matches. A name
//! suffices only for a module whose identity was never recorded.

use std::sync::Arc;

use super::Elf;
use super::elf::identity;
use crate::events::base_name;
use crate::events::{Identity, Module, ModuleKind};
use crate::source::Source;

/// Knows where files may be. It may offer wrong ones, since the caller checks each.
pub trait FileFinder: Sync {
    /// Cheap places come first: the caller stops as soon as it has what it needs.
    fn candidates<'a>(&'a self, wanted: &'a Wanted) -> Box<dyn Iterator<Item = Source> + 'a>;
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Wanted {
    pub role: Role,
    pub identity: Identity,
    /// Where the recording or another file says that it is.
    pub paths: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Binary,
    /// A module's separate debug file, or the file that dwz made of what several have in common.
    Debug,
    /// A `.dwo` file.
    SplitUnit,
    /// A `.dwp` file.
    Package,
    /// The text of `/proc/kallsyms`. Its path is the kernel's release.
    KernelSymbols,
    /// A perf map or a jitdump.
    JitSymbols,
}

pub struct NoFiles;

impl FileFinder for NoFiles {
    fn candidates<'a>(&'a self, _: &'a Wanted) -> Box<dyn Iterator<Item = Source> + 'a> {
        Box::new(std::iter::empty())
    }
}

/// The files of one module's very build.
#[derive(Clone, Default)]
pub struct ModuleFiles {
    /// Holds the code and `.eh_frame`.
    pub binary: Option<Arc<Elf>>,
    /// Another file, with DWARF or symbols that the binary lacks.
    pub debug: Option<Arc<Elf>>,
    /// Files with the module's name that are another build.
    pub wrong_builds: Vec<String>,
}

impl ModuleFiles {
    pub fn find(module: &Module, finder: &dyn FileFinder) -> ModuleFiles {
        ModuleFiles::find_where(module, finder, |_| true)
    }

    /// For a module of a profile, whose `wrong_builds` were refused when it was loaded.
    pub fn find_again(module: &Module, wrong_builds: &[String], finder: &dyn FileFinder) -> ModuleFiles {
        ModuleFiles::find_where(module, finder, |elf| {
            !wrong_builds.iter().any(|it| it == elf.source().name())
        })
    }

    /// `could_have_run` judges the files that match by name alone.
    pub fn find_where(
        module: &Module,
        finder: &dyn FileFinder,
        could_have_run: impl Fn(&Elf) -> bool,
    ) -> ModuleFiles {
        let mut files = ModuleFiles::default();
        if !matches!(module.kind, ModuleKind::File | ModuleKind::Vdso) {
            return files;
        }
        let paths = vec![module.path.clone()];
        let wanted = Wanted { role: Role::Binary, identity: module.identity.clone(), paths };
        for elf in wanted.offered_by(finder) {
            let name = elf.source().name();
            if module.identity == Identity::Unknown && could_have_run(&elf) || elf.is_build(&module.identity)
            {
                if elf.has_code() {
                    files.binary = Some(Arc::new(elf));
                    break;
                }
            } else if base_name(name) == module.base_name() && !files.wrong_builds.iter().any(|n| n == name) {
                files.wrong_builds.push(name.to_owned());
            }
        }
        files.debug = find_debug_file(&module.path, &module.identity, files.binary.as_deref(), finder);
        files
    }

    /// For a binary that is open already, and that a process knows as `path`.
    pub fn of_binary(path: &str, binary: Arc<Elf>, finder: &dyn FileFinder) -> ModuleFiles {
        let debug = find_debug_file(path, &Identity::Unknown, Some(&binary), finder);
        ModuleFiles { binary: Some(binary), debug, wrong_builds: Vec::new() }
    }

    /// The debug file, then the binary.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Elf>> {
        self.debug.iter().chain(&self.binary)
    }
}

impl Wanted {
    /// The candidates that are whole ELF files.
    pub fn offered_by<'a>(&'a self, finder: &'a dyn FileFinder) -> impl Iterator<Item = Elf> + 'a {
        finder.candidates(self).filter_map(|source| Elf::open_whole(source).ok())
    }
}

/// Resolves `name` against the folder that holds the file `path`.
pub fn sibling(path: &str, name: &str) -> String {
    match path.rsplit_once('/') {
        Some((folder, _)) if !name.starts_with('/') => format!("{folder}/{name}"),
        _ => name.to_owned(),
    }
}

fn find_debug_file(
    path: &str,
    recorded: &Identity,
    binary: Option<&Elf>,
    finder: &dyn FileFinder,
) -> Option<Arc<Elf>> {
    if binary.is_some_and(Elf::has_dwarf) {
        return None;
    }
    let identity = match (binary.and_then(Elf::build_id), recorded) {
        (Some(id), _) => Identity::BuildId(id.to_vec()),
        (None, Identity::BuildId(_)) => recorded.clone(),
        (None, _) => Identity::Unknown,
    };
    let link = binary.and_then(debug_link);
    let mut paths = Vec::new();
    for owner in binary.map(|binary| binary.source().name()).into_iter().chain([path]) {
        let name = link.as_ref().map_or_else(|| format!("{}.debug", base_name(owner)), |link| link.0.clone());
        let beside = sibling(owner, &name);
        let global = beside.starts_with('/').then(|| format!("/usr/lib/debug{beside}"));
        paths.extend([beside, sibling(owner, &format!(".debug/{name}"))].into_iter().chain(global));
    }
    let wanted = Wanted { role: Role::Debug, identity, paths };
    let belongs = |elf: &Elf| match (elf.build_id(), &wanted.identity) {
        (Some(_), Identity::BuildId(_)) => elf.is_build(&wanted.identity),
        _ => link.as_ref().is_some_and(|link| identity::debug_link_checksum(&**elf.source()) == Some(link.1)),
    };
    let adds = |elf: &Elf, section| {
        elf.section(section).is_some() && binary.and_then(|b| b.section(section)).is_none()
    };
    let mut without_dwarf = None;
    for elf in wanted.offered_by(finder).filter(belongs) {
        if elf.has_dwarf() {
            return Some(Arc::new(elf));
        }
        if adds(&elf, ".symtab") || adds(&elf, ".debug_frame") {
            without_dwarf.get_or_insert(Arc::new(elf));
        }
    }
    without_dwarf
}

/// The name and checksum of the debug file.
fn debug_link(binary: &Elf) -> Option<(String, u32)> {
    let bytes = binary.section_bytes(".gnu_debuglink")?;
    let (name, checksum) = bytes.split_last_chunk()?;
    let name = String::from_utf8_lossy(&name[..memchr::memchr(0, name)?]);
    Some((name.into_owned(), u32::from_le_bytes(*checksum)))
}
