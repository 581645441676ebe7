//! The cgroups that perf events understand: the one that is being recorded, and the paths of the others.

use std::fs::{self, File};
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use unspool_core::events::CpuUsage;

pub struct Cgroup {
    pub path: PathBuf,
    pub folder: File,
}

impl Cgroup {
    /// Takes a folder, or a name as /proc/PID/cgroup and systemd give it.
    pub fn open(name: &Path) -> Result<Cgroup> {
        let relative = name.strip_prefix("/").unwrap_or(name);
        for Hierarchy { root, .. } in Hierarchy::mounted() {
            let folder = name.canonicalize().ok().filter(|path| path.starts_with(&root));
            let path = folder.unwrap_or_else(|| root.join(relative));
            if path.join("cgroup.procs").exists() {
                let folder = File::open(&path).with_context(|| format!("cannot open {}", path.display()))?;
                return Ok(Cgroup { path, folder });
            }
        }
        bail!("there is no cgroup {}; `cat /proc/PID/cgroup` names that of a process", name.display())
    }

    pub fn cpu_used(&self) -> Option<CpuUsage> {
        let text = fs::read_to_string(self.path.join("cpu.stat")).ok()?;
        let microseconds =
            |label| text.lines().find_map(|line| line.strip_prefix(label)?.parse::<u64>().ok());
        Some(CpuUsage {
            user_ns: microseconds("user_usec ")? * 1000,
            system_ns: microseconds("system_usec ")? * 1000,
        })
    }
}

pub struct Hierarchy {
    root: PathBuf,
    /// How /proc/PID/cgroup names it.
    controller: &'static str,
}

impl Hierarchy {
    /// Version 1 with the controller of perf events, then version 2. A sample's cgroup is one of the first.
    pub fn mounted() -> Vec<Hierarchy> {
        let mut found = Vec::new();
        for line in fs::read_to_string("/proc/self/mounts").unwrap_or_default().lines() {
            match line.split(' ').collect::<Vec<_>>()[..] {
                [_, root, "cgroup2", ..] => found.push(Hierarchy { root: root.into(), controller: "" }),
                [_, root, "cgroup", flags, ..] if flags.contains("perf_event") => {
                    found.insert(0, Hierarchy { root: root.into(), controller: "perf_event" })
                }
                _ => {}
            }
        }
        found
    }

    pub fn path_of_thread(&self, tid: u32) -> Option<String> {
        let text = fs::read(format!("/proc/{tid}/task/{tid}/cgroup")).ok()?;
        String::from_utf8_lossy(&text).lines().find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
            controllers.split(',').any(|name| name == self.controller).then(|| path.to_owned())
        })
    }

    /// A cgroup's id is the inode number of its folder.
    pub fn id_of(&self, path: &str) -> Option<u64> {
        self.root.join(path.trim_start_matches('/')).metadata().ok().map(|folder| folder.ino())
    }

    pub fn search(&self, id: u64) -> Option<String> {
        let mut folders = vec![(self.id_of("/")?, self.root.clone())];
        while let Some((inode, folder)) = folders.pop() {
            if inode == id {
                return Some(format!("/{}", folder.strip_prefix(&self.root).ok()?.display()));
            }
            let entries = folder.read_dir().into_iter().flatten().flatten();
            let inner = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
            folders.extend(inner.map(|entry| (entry.ino(), entry.path())));
        }
        None
    }
}
