//! Finds the file behind a mapping while its process lives, and holds it until its code is embedded.

mod contents;
pub mod copies;
mod loaded;

use std::fs::{File, Metadata};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use rustc_hash::{FxHashMap, FxHashSet};
use unspool_core::binary::{Elf, ModuleFiles, slice};
use unspool_core::events::{Identity, Module, ModuleId, ModuleKind};
use unspool_core::source::{InMemory, Source, read_range};
use unspool_core::unwind::cfi::RuleReads;

use super::stream::Stream;
use crate::capture::clock;
use crate::capture::procfs::{self, FileKey, Region};
use crate::capture::recent::Recent;
use crate::files;
use contents::{Member, is_windows_binary, maps_code};

/// A small file outside /usr is read whole, and so survives being overwritten in place.
const SMALL_FILE: u64 = 512 << 10;
/// The bytes that open files may take. Each counts for `LEAST_COST`, which bounds the descriptors.
const BUDGET: u64 = 16 << 20;
const LEAST_COST: u64 = 32 << 10;
/// How many outcomes of each kind of slow search are remembered.
const SEARCHES: u64 = 1024;

/// Where a region's code comes from.
#[derive(Clone, Copy)]
pub enum Backing {
    /// With the offset of the region in that module.
    File(ModuleId, u64),
    UnreachableFile,
    /// The same, with no build id, while another file has its path.
    DisplacedFile,
    /// No binary can describe it, as is so with generated code.
    Memory,
}

/// Whose mapping it is. The process `parent` is likely to see the same files, and to live longer.
#[derive(Clone, Copy)]
pub struct Owner {
    pub pid: u32,
    pub tid: u32,
    pub parent: u32,
}

pub struct Binaries {
    known: FxHashMap<(PathBuf, Version), ModuleId>,
    held: Recent<ModuleId, Held>,
    /// Files that were let go and could not be opened again.
    lost: FxHashSet<ModuleId>,
    /// For each module that lies inside another file, that file and where.
    members: FxHashMap<ModuleId, (PathBuf, Member)>,
    /// What was found in a file at an offset.
    searched: Recent<(Stamp, u64), Option<Member>>,
    /// By process and inode, the deleted files in which no binary was found. A JIT maps such a file often.
    without_binary: Recent<(u32, u64), (PathBuf, Backing)>,
    vdso: Option<(ModuleId, Held)>,
}

/// Tells apart the files that a path names in turn.
#[derive(PartialEq, Eq, Hash)]
enum Version {
    BuildId(Vec<u8>),
    Stamp(Stamp),
    /// What begins at an offset in a file.
    Member(Stamp, u64),
}

/// A file's inode, size and time of modification.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Stamp(u64, u64, i64, i64);

struct Held {
    elf: Arc<Elf>,
    /// The file that `elf` reads from, and how it was when it was opened.
    on_disk: Option<(File, Stamp)>,
    /// Made when a stack first leads through it.
    rules: Option<Option<RuleReads>>,
}

impl Binaries {
    pub fn new() -> Binaries {
        Binaries {
            known: FxHashMap::default(),
            held: Recent::new(BUDGET),
            lost: FxHashSet::default(),
            members: FxHashMap::default(),
            searched: Recent::new(SEARCHES),
            without_binary: Recent::new(SEARCHES),
            vdso: None,
        }
    }

    pub fn backing(&mut self, region: &Region, owner: Owner, stream: &mut Stream) -> Backing {
        // Programs load libraries from a memfd.
        if region.is_anonymous() && !region.is_memfd() {
            return Backing::Memory;
        }
        if let FileKey::BuildId(id) = &region.file
            && let Some(module) = self.still_held(&(region.file_path().into(), Version::BuildId(id.clone())))
            && maps_code(region, region.offset, &stream.module(module).segments)
        {
            return Backing::File(module, region.offset);
        }
        match self.open(region, owner, stream) {
            Some((file, whole)) => self.look_into(&file, whole, region, stream),
            None if region.is_deleted() => self.recover(region, owner, stream),
            None => not_found(region),
        }
    }

    /// The module of the file that any part of is mapped in `region`.
    pub fn module_of(&mut self, region: &Region, owner: Owner, stream: &mut Stream) -> Option<ModuleId> {
        self.open(region, owner, stream)?.1
    }

    /// Every 64-bit process has the same vDSO as we do.
    pub fn vdso(&mut self, stream: &mut Stream) -> Option<ModuleId> {
        if self.vdso.is_none() {
            let elf = Arc::new(own_vdso()?);
            let id = stream.share(describe(ModuleKind::Vdso, Path::new(Module::VDSO), &elf), Some(&elf));
            self.vdso = Some((id, Held { elf, on_disk: None, rules: None }));
        }
        self.vdso.as_ref().map(|(id, _)| *id)
    }

    /// A module's binary, unless it has been overwritten or lost.
    pub fn binary(&mut self, id: ModuleId, module: &Module) -> Option<Arc<Elf>> {
        if module.kind == ModuleKind::Vdso {
            return self.vdso.as_ref().map(|(_, held)| held.elf.clone());
        }
        if let Some(held) = self.held.get(&id).filter(|held| held.is_intact()) {
            return Some(held.elf.clone());
        }
        let path = Path::new(&module.path);
        let (file, member) = self.members.get(&id).map_or((path, None), |(file, it)| (file, Some(it)));
        let (held, cost) = Held::open(&files::open_regular(file).ok()?, path, member)?;
        held.elf.is_build(&module.identity).then(|| self.held.insert(id, held, cost).elf.clone())
    }

    /// None if its binary is not at hand.
    pub fn rules(&mut self, id: ModuleId, module: &Module) -> Option<&mut RuleReads> {
        // It was out of reach when it was declared, so its offsets cannot be made addresses.
        if module.segments.is_empty() {
            return None;
        }
        if module.kind == ModuleKind::File
            && !self.held.contains(&id)
            && !self.lost.contains(&id)
            && self.binary(id, module).is_none()
        {
            self.lost.insert(id);
        }
        let Held { elf, rules, .. } = match module.kind {
            ModuleKind::Vdso => &mut self.vdso.as_mut()?.1,
            _ => self.held.get(&id)?,
        };
        let files = || ModuleFiles { binary: Some(elf.clone()), ..ModuleFiles::default() };
        rules.get_or_insert_with(|| RuleReads::new(&files())).as_mut()
    }

    pub fn forget_rules(&mut self) {
        self.held.values_mut().for_each(|held| held.rules = None);
    }

    pub fn held_modules(&self) -> impl Iterator<Item = ModuleId> {
        self.held.keys()
    }

    pub fn forget_with(&mut self, stream: &Stream) {
        self.known.retain(|_, id| stream.has_module(*id));
        self.lost.retain(|id| stream.has_module(*id));
        self.members.retain(|id, _| stream.has_module(*id));
    }

    fn still_held(&mut self, name: &(PathBuf, Version)) -> Option<ModuleId> {
        self.known.get(name).copied().filter(|module| self.held.contains(module))
    }

    /// The mapped file, and its module if it is ELF.
    fn open(
        &mut self,
        region: &Region,
        owner: Owner,
        stream: &mut Stream,
    ) -> Option<(File, Option<ModuleId>)> {
        let (path, tid) = (region.file_path(), owner.tid);
        let ways = [
            procfs::seen_by(tid, path),
            procfs::mapping_link(tid, &region.addresses),
            format!("/proc/{tid}/exe").into(),
            procfs::seen_by(owner.parent, path),
            path.to_owned(),
        ];
        ways.iter().find_map(|way| self.accept(way, region, tid, stream))
    }

    /// Takes the file at `way` if it is the one that the kernel described.
    fn accept(
        &mut self,
        way: &Path,
        region: &Region,
        tid: u32,
        stream: &mut Stream,
    ) -> Option<(File, Option<ModuleId>)> {
        let file = files::open_regular(way).ok()?;
        let found = file.metadata().ok()?;
        let version = match &region.file {
            FileKey::BuildId(id) => Version::BuildId(id.clone()),
            // An overlay file system may put its layer in the upper bits.
            &FileKey::Inode(inode) if inode as u32 == found.ino() as u32 => Version::Stamp(Stamp::of(&found)),
            FileKey::Inode(_) => return None,
        };
        let name = (region.file_path().to_owned(), version);
        let module = self.still_held(&name).or_else(|| {
            let opened = Held::open(&file, &name.0, None).filter(|(held, _)| held.is_mapped_in(region))?;
            Some(self.hold(name, opened, stream))
        });
        let is_it = match region.file {
            FileKey::BuildId(_) => module.is_some(),
            // It is looked at again, as it may have changed while it was read.
            FileKey::Inode(_) => module.is_none() || !may_be_newer(&file.metadata().ok()?, region, tid),
        };
        is_it.then_some((file, module))
    }

    /// `whole` is the module of the file, which need not be what the region holds.
    fn look_into(
        &mut self,
        file: &File,
        whole: Option<ModuleId>,
        region: &Region,
        stream: &mut Stream,
    ) -> Backing {
        if let Some(module) =
            whole.filter(|&it| maps_code(region, region.offset, &stream.module(it).segments))
        {
            return Backing::File(module, region.offset);
        }
        if let Some(member) = self.member(file, region, stream) {
            return member;
        }
        // .NET puts a program's precompiled code behind the ELF file that starts it.
        let binary = whole.and_then(|module| Some((module, self.binary(module, stream.module(module))?)));
        match binary {
            Some((module, elf)) if region.offset < elf.stated_size() => Backing::File(module, region.offset),
            _ => match source_of(file, region.file_path()).filter(|source| region.offset < source.size()) {
                Some(source) if is_windows_binary(&source) => unreachable(region),
                Some(_) => Backing::Memory,
                // A file that has become too short was overwritten, and may have been anything.
                None => not_found(region),
            },
        }
    }

    fn member(&mut self, file: &File, region: &Region, stream: &mut Stream) -> Option<Backing> {
        // A JIT's memfd can be terabytes of nothing.
        let archive = (!region.is_memfd()).then(|| region.file_path())?;
        let stamp = Stamp::of(&file.metadata().ok()?);
        let key = (stamp, region.offset);
        if !self.searched.contains(&key) {
            self.searched.insert(key, Member::find(&source_of(file, archive)?, region), 1);
        }
        let member = self.searched.get(&key)?.clone()?;
        let name = (member.path(archive), Version::Member(stamp, member.start));
        let module = self.still_held(&name).or_else(|| {
            let opened = Held::open(file, &name.0, Some(&member))?;
            Some(self.hold(name, opened, stream))
        })?;
        let offset = region.offset - member.start;
        self.members.insert(module, (archive.to_owned(), member));
        Some(Backing::File(module, offset))
    }

    /// Only root may open a deleted file through its mapping. Others need a descriptor, or make do with memory.
    fn recover(&mut self, region: &Region, owner: Owner, stream: &mut Stream) -> Backing {
        let key = if let FileKey::Inode(inode) = region.file { Some((owner.pid, inode)) } else { None };
        if let Some((path, backing)) = key.and_then(|key| self.without_binary.get(&key))
            && *path == region.path
        {
            return *backing;
        }
        let opened = procfs::descriptors_of(owner.tid, &region.path)
            .find_map(|way| self.accept(&way, region, owner.tid, stream));
        let backing = match opened {
            Some((file, whole)) => self.look_into(&file, whole, region, stream),
            None => self.rebuilt(region, owner.tid, stream).unwrap_or_else(|| not_found(region)),
        };
        if let Some(key) = key.filter(|_| !matches!(backing, Backing::File(..))) {
            self.without_binary.insert(key, (region.path.clone(), backing), 1);
        }
        backing
    }

    fn rebuilt(&mut self, region: &Region, tid: u32, stream: &mut Stream) -> Option<Backing> {
        let opened = Held::open(&loaded::rebuild(tid, region)?, region.file_path(), None);
        let (held, cost) = opened.filter(|(held, _)| held.is_mapped_in(region))?;
        let module = stream.share(describe(ModuleKind::File, region.file_path(), &held.elf), Some(&held.elf));
        // Another process may have led to the whole file.
        if !self.held.contains(&module) {
            self.held.insert(module, held, cost);
        }
        Some(Backing::File(module, region.offset))
    }

    fn hold(&mut self, name: (PathBuf, Version), (held, cost): (Held, u64), stream: &mut Stream) -> ModuleId {
        let module = stream.share(describe(ModuleKind::File, &name.0, &held.elf), Some(&held.elf));
        self.held.insert(module, held, cost);
        self.known.insert(name, module);
        module
    }
}

impl Held {
    /// Also returns what holding it costs.
    fn open(file: &File, path: &Path, member: Option<&Member>) -> Option<(Held, u64)> {
        let (found, whole) = (file.metadata().ok()?, source_of(file, path)?);
        let source = member.map_or(Some(whole.clone()), |member| slice(&whole, member.start, member.size))?;
        let (source, on_disk, cost) = if source.size() <= SMALL_FILE && !path.starts_with("/usr") {
            let bytes = read_range(&*source, 0, source.size()).ok()?;
            (InMemory::source(source.name(), bytes), None, source.size().max(LEAST_COST))
        } else {
            (source, Some((file.try_clone().ok()?, Stamp::of(&found))), LEAST_COST)
        };
        Some((Held { elf: Elf::open(source).ok()?.into(), on_disk, rules: None }, cost))
    }

    /// A copy of a program's code in a deleted file may begin with the program's headers, and is no binary.
    fn is_mapped_in(&self, region: &Region) -> bool {
        let is_other = matches!(&region.file, FileKey::BuildId(id) if !self.elf.is_build(&Identity::BuildId(id.clone())));
        let is_part = region.is_deleted() && self.elf.loaded_size() > self.elf.source().size();
        !is_other && !is_part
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
pub fn unreachable_module(region: &Region, backing: Backing) -> Module {
    let identity = match &region.file {
        FileKey::BuildId(id) => Identity::BuildId(id.clone()),
        FileKey::Inode(_) => Identity::Unknown,
    };
    // Without a build id, a reader goes by the path.
    let mark = if matches!(backing, Backing::DisplacedFile) { Module::DISPLACED } else { "" };
    let path = format!("{}{mark}", region.file_path().display());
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

/// Whether `file` may no longer hold what was mapped. A binary that takes the place of another often gets its inode.
fn may_be_newer(file: &Metadata, region: &Region, tid: u32) -> bool {
    let Some(mapped_at) = region.mapped_at else { return false };
    let age_of_mapping = Duration::from_nanos(clock::now().saturating_sub(mapped_at));
    // A time to come is that of a server's clock, and says nothing.
    let is_since = |seconds: i64, nanoseconds: i64| {
        let time = UNIX_EPOCH + Duration::new(seconds.max(0) as u64, nanoseconds as u32);
        time.elapsed().is_ok_and(|age| age < age_of_mapping)
    };
    // A copy can keep an old time of modification. Its other time is new, as it is after a mere `chmod`.
    is_since(file.mtime(), file.mtime_nsec())
        || is_since(file.ctime(), file.ctime_nsec()) && procfs::regions_of_file(tid, region).is_empty()
}

/// For a file that is no longer to be had.
fn not_found(region: &Region) -> Backing {
    let has_namesake = || files::open_regular(region.file_path()).is_ok();
    match region.file {
        FileKey::Inode(_) if has_namesake() => Backing::DisplacedFile,
        _ => unreachable(region),
    }
}

/// A memfd that yields no binary is most often a JIT's.
fn unreachable(region: &Region) -> Backing {
    if region.is_memfd() { Backing::Memory } else { Backing::UnreachableFile }
}

fn source_of(file: &File, path: &Path) -> Option<Source> {
    files::from_file(file.try_clone().ok()?, path.to_string_lossy()).ok()
}

fn own_vdso() -> Option<Elf> {
    let regions = procfs::executable_regions(std::process::id());
    let addresses = &regions.iter().find(|region| region.path == Path::new(Module::VDSO))?.addresses;
    let mut bytes = vec![0; (addresses.end - addresses.start) as usize];
    File::open("/proc/self/mem").ok()?.read_exact_at(&mut bytes, addresses.start).ok()?;
    Elf::open(InMemory::source(Module::VDSO, bytes)).ok()
}
