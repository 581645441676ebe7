//! The files in which a function to be traced is looked for: the programs first, and then their libraries.

use std::cell::OnceCell;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context, Result};
use unspool_core::binary::{Elf, ModuleFiles, SymbolTable};
use unspool_core::events::base_name;

use crate::capture::target::Target;
use crate::capture::user::Invoker;
use crate::capture::{ARCH, Options, procfs};
use crate::files::{self, DiskFinder};

pub struct Traceable {
    pub handle: File,
    /// Its device and inode.
    pub key: (u64, u64),
    pub path: String,
    pub elf: Arc<Elf>,
    pub files: ModuleFiles,
    symbols: OnceCell<SymbolTable>,
}

pub struct Searched {
    pub programs: Vec<Rc<Traceable>>,
    /// Empty for a program that is yet to start.
    pids: Vec<u32>,
    user: Option<Invoker>,
    libraries: OnceCell<Vec<Rc<Traceable>>>,
}

impl Traceable {
    /// `path` is the name of the file that `way` leads to.
    pub fn open(way: &Path, path: &Path) -> Result<Traceable> {
        let (handle, path) = (files::open_regular(way)?, path.to_string_lossy().into_owned());
        let elf = Arc::new(Elf::open(files::from_file(handle.try_clone()?, &path)?)?);
        elf.arch()
            .filter(|&arch| arch == ARCH)
            .with_context(|| format!("it is no {} binary", ARCH.name()))?;
        let (found, files) =
            (handle.metadata()?, ModuleFiles::of_binary(&path, elf.clone(), &DiskFinder::offline()));
        Ok(Traceable { handle, key: (found.dev(), found.ino()), path, elf, files, symbols: OnceCell::new() })
    }

    pub fn name(&self) -> &str {
        base_name(&self.path)
    }

    pub fn symbols(&self) -> &SymbolTable {
        self.symbols.get_or_init(|| SymbolTable::new(&self.files))
    }
}

impl Searched {
    pub fn new(options: &Options, target: &Target) -> Searched {
        let (ways, pids) = match target {
            Target::Launched(_) => {
                (Vec::from_iter(programs_in(options).map(|it| (it.clone(), it))), Vec::new())
            }
            Target::Attached(attached) => {
                let links = attached.covered.iter().map(|pid| PathBuf::from(format!("/proc/{pid}/exe")));
                let ways = links.filter_map(|link| Some((link.clone(), link.read_link().ok()?)));
                (ways.collect(), attached.covered.clone())
            }
            Target::Machine(_) => Default::default(),
        };
        let user = Invoker::behind_sudo().filter(|_| !options.as_root);
        Searched { programs: open_each(ways), pids, user, libraries: OnceCell::new() }
    }

    pub fn libraries(&self) -> &[Rc<Traceable>] {
        self.libraries.get_or_init(|| {
            let to_start = self.programs.iter().filter(|_| self.pids.is_empty());
            let linked = to_start.flat_map(|program| self.linked_by(program)).map(|it| (it.clone(), it));
            let mapped = self.pids.iter().flat_map(|&pid| {
                let regions = procfs::executable_regions(pid).into_iter().filter(|it| it.path.is_absolute());
                regions.map(move |it| (procfs::mapping_link(pid, &it.addresses), it.file_path().to_owned()))
            });
            let mut libraries = open_each(linked.chain(mapped).collect());
            libraries.retain(|library| self.programs.iter().all(|program| program.key != library.key));
            libraries
        })
    }

    /// A path, or the start of the name of a program or library that is searched anyway.
    pub fn named(&self, name: &str) -> Result<Vec<Rc<Traceable>>> {
        let known = self.programs.iter().chain(self.libraries());
        let mut known = Vec::from_iter(known.filter(|file| file.name().starts_with(name)).cloned());
        if known.is_empty() {
            let file = Traceable::open(Path::new(name), Path::new(name));
            known.push(file.with_context(|| format!("cannot trace a function in {name}"))?.into());
        }
        Ok(known)
    }

    /// Only the system's loader knows where it will find a library.
    fn linked_by(&self, program: &Traceable) -> Vec<PathBuf> {
        let mut ldd = Command::new("ldd");
        self.user.iter().for_each(|user| _ = ldd.uid(user.uid.as_raw()).gid(user.gid.as_raw()));
        let listed =
            ldd.arg("--").arg(&program.path).output().map(|output| output.stdout).unwrap_or_default();
        let path = |line: &str| Some(line.rsplit_once(" (0x")?.0.rsplit("=> ").next()?.trim().into());
        String::from_utf8_lossy(&listed).lines().filter_map(path).collect()
    }
}

/// The program, and those that its arguments name by a path, since it may only be there to start another.
fn programs_in(options: &Options) -> impl Iterator<Item = PathBuf> {
    let first = options.command.first().filter(|name| !name.as_encoded_bytes().contains(&b'/'));
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let on_path = first.and_then(|name| {
        std::env::split_paths(&folders).map(|folder| folder.join(name)).find(|path| path.is_file())
    });
    let words = options.command.iter().flat_map(|argument| {
        let words =
            argument.to_str().unwrap_or_default().split(|c: char| c.is_whitespace() || ";&|".contains(c));
        words.map(PathBuf::from).chain([argument.into()])
    });
    on_path.into_iter().chain(words.filter(|word| word.as_os_str().as_encoded_bytes().contains(&b'/')))
}

/// Takes the way to each file and its name. Gives those that are binaries, each once.
fn open_each(ways: Vec<(PathBuf, PathBuf)>) -> Vec<Rc<Traceable>> {
    let mut seen = rustc_hash::FxHashSet::default();
    let is_new =
        |(way, _): &&(PathBuf, PathBuf)| way.metadata().is_ok_and(|it| seen.insert((it.dev(), it.ino())));
    ways.iter()
        .filter(is_new)
        .filter_map(|(way, path)| Traceable::open(way, path).ok())
        .map(Rc::new)
        .collect()
}
