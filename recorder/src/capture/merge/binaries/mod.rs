//! Finds the file behind a mapping while its process lives, and holds it until its code is embedded.

use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use unspool_core::binary::{Elf, ModuleFiles};
use unspool_core::events::{Code, Identity, Module, ModuleId, ModuleKind, RegisterSet};
use unspool_core::source::InMemory;
use unspool_core::unwind::cfi::RuleReads;

use super::stream::Stream;
use crate::capture::ARCH;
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
    held: Recent<ModuleId, Held>,
    /// Files that were let go and could not be opened again.
    lost: FxHashSet<ModuleId>,
    vdso: Option<(ModuleId, Arc<Elf>)>,
}

/// Tells apart the files that a path names in turn.
#[derive(PartialEq, Eq, Hash)]
enum Version {
    BuildId(Vec<u8>),
    Stamp(Stamp),
}

/// A file's inode, size and time of modification.
#[derive(PartialEq, Eq, Hash)]
struct Stamp(u64, u64, i64, i64);

struct Held {
    elf: Arc<Elf>,
    /// The file that `elf` reads from, and how it was when it was opened.
    on_disk: Option<(File, Stamp)>,
    /// Made when a sample first falls in it.
    rules: Option<RuleReads>,
}

impl Binaries {
    pub fn new() -> Binaries {
        Binaries {
            known: FxHashMap::default(),
            held: Recent::new(BUDGET),
            lost: FxHashSet::default(),
            vdso: None,
        }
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
        let ways = [
            procfs::seen_by(tid, path),
            procfs::mapping_link(tid, &region.addresses),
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
        if let Some(held) = self.held.get(&id).filter(|held| held.is_intact()) {
            return Some(held.elf.clone());
        }
        let path = Path::new(&module.path);
        let (held, cost) = Held::open(files::open_regular(path).ok()?, path)?;
        held.elf.is_build(&module.identity).then(|| self.held.insert(id, held, cost).elf.clone())
    }

    /// The registers that the unwind rule for an instruction reads; none, if its binary is not at hand.
    pub fn registers_read(&mut self, code: Code, module: &Module) -> RegisterSet {
        let id = code.module;
        if module.kind == ModuleKind::File
            && !self.held.contains(&id)
            && !self.lost.contains(&id)
            && self.binary(id, module).is_none()
        {
            self.lost.insert(id);
        }
        let Some(Held { elf, rules, .. }) = self.held.get(&id) else { return RegisterSet::NONE };
        let files = || ModuleFiles { binary: Some(elf.clone()), ..ModuleFiles::default() };
        rules.get_or_insert_with(|| RuleReads::new(&files(), ARCH)).at(module.elf_address(code.offset))
    }

    fn still_held(&mut self, name: &(PathBuf, Version)) -> Option<ModuleId> {
        self.known.get(name).copied().filter(|module| self.held.contains(module))
    }

    /// Takes the file at `way` if it is the one that the kernel described.
    fn accept(&mut self, way: &Path, path: &Path, key: &FileKey, stream: &mut Stream) -> Option<ModuleId> {
        let file = files::open_regular(way).ok()?;
        let found = file.metadata().ok()?;
        let version = match key {
            FileKey::BuildId(id) => Version::BuildId(id.clone()),
            // An overlay file system may put its layer in the upper bits.
            &FileKey::Inode(inode) if inode as u32 == found.ino() as u32 => Version::Stamp(Stamp::of(&found)),
            FileKey::Inode(_) => return None,
        };
        let name = (path.to_owned(), version);
        if let Some(module) = self.still_held(&name) {
            return Some(module);
        }
        let (held, cost) = Held::open(file, path)?;
        if matches!(key, FileKey::BuildId(id) if !held.elf.is_build(&Identity::BuildId(id.clone()))) {
            return None;
        }
        let module = stream.share(describe(ModuleKind::File, path, &held.elf), Some(&held.elf));
        self.held.insert(module, held, cost);
        self.known.insert(name, module);
        Some(module)
    }
}

impl Held {
    /// Also returns what holding it costs.
    fn open(mut file: File, path: &Path) -> Option<(Held, u64)> {
        let (found, name) = (file.metadata().ok()?, path.to_string_lossy());
        let (source, on_disk, cost) = if found.len() <= SMALL_FILE && !path.starts_with("/usr") {
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes).ok()?;
            (InMemory::source(name, bytes), None, found.len().max(LEAST_COST))
        } else {
            (
                files::from_file(file.try_clone().ok()?, name).ok()?,
                Some((file, Stamp::of(&found))),
                LEAST_COST,
            )
        };
        Some((Held { elf: Elf::open(source).ok()?.into(), on_disk, rules: None }, cost))
    }

    fn is_intact(&self) -> bool {
        self.on_disk
            .as_ref()
            .is_none_or(|(file, stamp)| file.metadata().is_ok_and(|now| Stamp::of(&now) == *stamp))
    }
}

impl Stamp {
    fn of(file: &Metadata) -> Stamp {
        Stamp(file.ino(), file.len(), file.mtime(), file.mtime_nsec())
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
