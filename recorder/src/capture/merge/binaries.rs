//! Finds the file behind a mapping while its process lives, and holds it until its code is embedded.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use unspool_core::elf::Elf;
use unspool_core::events::{Identity, Module, ModuleId, ModuleKind};
use unspool_core::source::{InMemory, Source};

use super::stream::Stream;
use crate::capture::procfs::{self, FileKey, Region};
use crate::capture::recent::Recent;
use crate::files;

/// A small file outside /usr is read whole, and so survives being overwritten in place.
const SMALL_FILE: u64 = 512 << 10;
/// The bytes that open files may take. Each counts for `LEAST_COST`, which bounds the descriptors.
const BUDGET: u64 = 16 << 20;
const LEAST_COST: u64 = 32 << 10;

pub struct Binaries {
    known: FxHashMap<(PathBuf, Version), ModuleId>,
    held: Recent<ModuleId, Arc<Elf>>,
    vdso: Option<(ModuleId, Arc<Elf>)>,
}

/// Tells apart the files that a path names in turn.
#[derive(PartialEq, Eq, Hash)]
enum Version {
    BuildId(Vec<u8>),
    Stamp { inode: u64, size: u64, changed: (i64, i64) },
}

impl Binaries {
    pub fn new() -> Binaries {
        Binaries { known: FxHashMap::default(), held: Recent::new(BUDGET), vdso: None }
    }

    /// The module of a file that thread `tid` has mapped, if the file can be reached and is ELF. The
    /// process `parent` is likely to see the same files, and to live longer.
    pub fn find(&mut self, region: &Region, tid: u32, parent: u32, stream: &mut Stream) -> Option<ModuleId> {
        let path = without_deleted(&region.path);
        if let FileKey::BuildId(id) = &region.file
            && let Some(module) = self.still_held(&(path.to_owned(), Version::BuildId(id.clone())))
        {
            return Some(module);
        }
        let (start, end) = (region.addresses.start, region.addresses.end);
        let ways = [
            procfs::seen_by(tid, path),
            format!("/proc/{tid}/map_files/{start:x}-{end:x}").into(),
            format!("/proc/{tid}/exe").into(),
            procfs::seen_by(parent, path),
            path.to_owned(),
        ];
        ways.iter().find_map(|way| self.accept(way, path, &region.file, stream))
    }

    /// Every 64-bit process has the same vDSO as we do.
    pub fn vdso(&mut self, stream: &mut Stream) -> Option<ModuleId> {
        if self.vdso.is_none() {
            let elf = Arc::new(own_vdso()?);
            self.vdso =
                Some((stream.share(describe(ModuleKind::Vdso, Path::new("[vdso]"), &elf), Some(&elf)), elf));
        }
        self.vdso.as_ref().map(|(id, _)| *id)
    }

    /// A module's binary, unless it has been overwritten or lost.
    pub fn binary(&mut self, id: ModuleId, module: &Module) -> Option<Arc<Elf>> {
        if module.kind == ModuleKind::Vdso {
            return self.vdso.as_ref().map(|(_, elf)| elf.clone());
        }
        let intact = |source: Source| Elf::open(source).ok().filter(|elf| elf.is_build(&module.identity));
        if let Some(elf) = self.held.get(&id).filter(|elf| intact(elf.source().clone()).is_some()) {
            return Some(elf.clone());
        }
        let elf = intact(files::open(Path::new(&module.path)).ok()?)?;
        Some(self.held.insert(id, elf.into(), LEAST_COST).clone())
    }

    fn still_held(&mut self, name: &(PathBuf, Version)) -> Option<ModuleId> {
        self.known.get(name).copied().filter(|module| self.held.get(module).is_some())
    }

    /// Takes the file at `way` if it is the one that the kernel described.
    fn accept(&mut self, way: &Path, path: &Path, key: &FileKey, stream: &mut Stream) -> Option<ModuleId> {
        let mut file = files::open_regular(way).ok()?;
        let found = file.metadata().ok()?;
        let version = match key {
            FileKey::BuildId(id) => Version::BuildId(id.clone()),
            // An overlay file system may put its layer in the upper bits.
            &FileKey::Inode(inode) if inode as u32 == found.ino() as u32 => {
                Version::Stamp { inode, size: found.len(), changed: (found.mtime(), found.mtime_nsec()) }
            }
            FileKey::Inode(_) => return None,
        };
        let name = (path.to_owned(), version);
        if let Some(module) = self.still_held(&name) {
            return Some(module);
        }
        let (source, cost) = if found.len() <= SMALL_FILE && !path.starts_with("/usr") {
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes).ok()?;
            (InMemory::source(path.to_string_lossy(), bytes), found.len())
        } else {
            (files::from_file(file, path.to_string_lossy()).ok()?, 0)
        };
        let elf = Arc::new(Elf::open(source).ok()?);
        if matches!(key, FileKey::BuildId(id) if !elf.is_build(&Identity::BuildId(id.clone()))) {
            return None;
        }
        let module = stream.share(describe(ModuleKind::File, path, &elf), Some(&elf));
        self.held.insert(module, elf, cost.max(LEAST_COST));
        self.known.insert(name, module);
        Some(module)
    }
}

/// The module of a file that could not be reached. Its build id lets a reader supply it later.
pub fn unreachable_module(region: &Region) -> Module {
    let identity = match &region.file {
        FileKey::BuildId(id) => Identity::BuildId(id.clone()),
        FileKey::Inode(_) => Identity::Unknown,
    };
    let path = without_deleted(&region.path).to_string_lossy().into_owned();
    Module { kind: ModuleKind::File, path, identity, segments: Vec::new() }
}

fn describe(kind: ModuleKind, path: &Path, elf: &Elf) -> Module {
    Module {
        kind,
        path: path.to_string_lossy().into_owned(),
        identity: elf.identity(),
        segments: elf.segments(),
    }
}

fn without_deleted(path: &Path) -> &Path {
    path.as_os_str()
        .as_bytes()
        .strip_suffix(b" (deleted)")
        .map_or(path, |bytes| Path::new(OsStr::from_bytes(bytes)))
}

fn own_vdso() -> Option<Elf> {
    let regions = procfs::executable_regions(std::process::id());
    let addresses = &regions.iter().find(|region| region.path == Path::new("[vdso]"))?.addresses;
    let mut bytes = vec![0; (addresses.end - addresses.start) as usize];
    File::open("/proc/self/mem").ok()?.read_exact_at(&mut bytes, addresses.start).ok()?;
    Elf::open(InMemory::source("[vdso]", bytes)).ok()
}
