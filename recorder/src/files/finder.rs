//! The places on this machine where binaries and debug files may be.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use unspool_core::binary::{ElfError, FileFinder, Pool, Role, Wanted};
use unspool_core::events::Identity;
use unspool_core::import::perf_data;
use unspool_core::source::{InMemory, Source, read_range};

use super::cache::Cache;
use super::debuginfod::Debuginfod;
use super::{files_below, open};
use crate::terminal::warn;

pub struct DiskFinder {
    binaries: Vec<PathBuf>,
    open: Vec<Source>,
    /// What those two hold, listed when a file is first wanted.
    given: OnceLock<Pool>,
    system: bool,
    debuginfod: Option<Debuginfod>,
}

impl DiskFinder {
    /// Looks in the given files and folders. With `system`, it goes on to the recorded paths, the
    /// system's debug files, the caches, and the debuginfod servers that the environment names.
    pub fn new(binaries: &[PathBuf], system: bool) -> DiskFinder {
        let debuginfod = system.then(Debuginfod::from_environment).flatten();
        DiskFinder {
            binaries: binaries.to_vec(),
            open: Vec::new(),
            given: OnceLock::new(),
            system,
            debuginfod,
        }
    }

    /// Looks on this machine only: recording never waits for a server.
    pub fn offline() -> DiskFinder {
        DiskFinder {
            binaries: Vec::new(),
            open: Vec::new(),
            given: OnceLock::new(),
            system: true,
            debuginfod: None,
        }
    }

    /// Also offers binaries that are open already.
    pub fn with_open(self, open: &[Source]) -> DiskFinder {
        DiskFinder { open: open.to_vec(), ..self }
    }

    fn list_given(&self) -> Pool {
        let mut pool = Pool::default();
        self.open.iter().for_each(|binary| _ = pool.add(binary.clone()));
        // The pool prefers what it got last.
        for given in self.binaries.iter().rev() {
            for path in if given.is_dir() { files_below(given) } else { vec![given.clone()] } {
                let Ok(source) = open(&path) else { continue };
                let is_named = path == *given;
                let is_package = path.extension().is_some_and(|extension| extension == "apk");
                match pool.add_closed(source.clone(), move || open(&path).ok()) {
                    Err(ElfError::NotElf) if is_named || is_package => add_archive(&mut pool, &source),
                    Err(error) if is_named || matches!(error, ElfError::CutShort { .. }) => {
                        warn(&format!("{} is not used: {error}", source.name()));
                    }
                    // A folder holds all sorts of files beside binaries.
                    _ => {}
                }
            }
        }
        pool
    }
}

impl FileFinder for DiskFinder {
    fn candidates<'a>(&'a self, wanted: &'a Wanted) -> Box<dyn Iterator<Item = Source> + 'a> {
        let given = self.given.get_or_init(|| self.list_given()).candidates(wanted);
        if !self.system {
            return given;
        }
        if wanted.role == Role::KernelSymbols {
            let cached = perf_cache_entry(wanted).and_then(|entry| open(&entry.join("kallsyms")).ok());
            return Box::new(given.chain(cached).chain(std::iter::once(wanted).filter_map(running_kernel)));
        }
        let fetched = self.debuginfod.iter().filter_map(|servers| servers.fetch(wanted));
        Box::new(given.chain(usual_places(wanted).into_iter().chain(fetched).filter_map(|p| open(&p).ok())))
    }
}

fn add_archive(pool: &mut Pool, source: &Source) {
    let head = read_range(&**source, 0, source.size().min(512)).unwrap_or_default();
    if !perf_data::is_archive(&head) {
        return warn(&format!(
            "{}: not an ELF file, an APK or a `perf archive`, so it is not used",
            source.name()
        ));
    }
    match perf_data::unpack(source) {
        Ok(members) => members.into_iter().for_each(|member| _ = pool.add(member)),
        Err(error) => warn(&format!("{}: {error}", source.name())),
    }
}

fn usual_places(wanted: &Wanted) -> Vec<PathBuf> {
    let mut places = Vec::new();
    for path in wanted.paths.iter().map(PathBuf::from) {
        if !places.contains(&path) {
            places.push(path);
        }
    }
    places.extend(Cache::of_user().and_then(|cache| cache.find(&wanted.identity)));
    if wanted.role == Role::Debug {
        places.extend(
            by_build_id(Path::new("/usr/lib/debug"), wanted).map(|path| path.with_extension("debug")),
        );
    }
    if let Some(entry) = perf_cache_entry(wanted) {
        // Before version 4.8 the entry was the file itself.
        places.extend([entry.join("elf"), entry.join("vdso"), entry.join("debug"), entry]);
    }
    places
}

fn by_build_id(root: &Path, wanted: &Wanted) -> Option<PathBuf> {
    let id = wanted.identity.build_id()?;
    let (first, rest) = id.split_at_checked(2)?;
    Some(root.join(".build-id").join(first).join(rest))
}

fn perf_cache_entry(wanted: &Wanted) -> Option<PathBuf> {
    let chosen = std::env::var_os("PERF_BUILDID_DIR").map(PathBuf::from);
    by_build_id(&chosen.or_else(|| Some(std::env::home_dir()?.join(".debug")))?, wanted)
}

/// The running kernel's symbols, if it is the wanted one.
fn running_kernel(wanted: &Wanted) -> Option<Source> {
    let is_running = match &wanted.identity {
        Identity::BuildId(id) => {
            !id.is_empty() && fs::read("/sys/kernel/notes").ok()?.windows(id.len()).any(|bytes| bytes == id)
        }
        _ => fs::read_to_string("/proc/sys/kernel/osrelease").ok()?.trim() == wanted.paths.first()?,
    };
    is_running.then(|| Some(InMemory::source("/proc/kallsyms", fs::read("/proc/kallsyms").ok()?)))?
}
