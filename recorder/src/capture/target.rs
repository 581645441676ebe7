//! What is being recorded, and how much CPU time the kernel says it has used.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use unspool_core::events::CpuUsage;

use super::Options;
use super::procfs::{self, CLOCK_TICK, Stat};
use super::program::Program;

pub enum Target {
    /// A program that waits to be released, and all that it starts.
    Launched(u32),
    /// Running processes, and all that they start from now on.
    Attached(Vec<u32>),
    Machine(Option<Cgroup>),
}

pub struct Cgroup {
    pub path: PathBuf,
    pub folder: File,
}

impl Target {
    /// With `-p` or `-a`, a program only says how long to record.
    pub fn choose(options: &Options, program: Option<&Program>) -> Result<Target> {
        if options.whole_machine {
            return Ok(Target::Machine(options.cgroup.as_deref().map(Cgroup::open).transpose()?));
        }
        if let (Some(program), []) = (program, &options.pids[..]) {
            return Ok(Target::Launched(program.pid()));
        }
        let process = |&id: &u32| {
            let pid = procfs::process_of(id).filter(|&pid| procfs::is_alive(pid));
            pid.with_context(|| format!("there is no running process {id}; `pgrep NAME` finds a process id"))
        };
        let mut pids = options.pids.iter().map(process).collect::<Result<Vec<_>>>()?;
        pids.sort_unstable();
        pids.dedup();
        Ok(Target::Attached(pids))
    }

    pub fn has_ended(&self) -> bool {
        matches!(self, Target::Attached(pids) if !pids.iter().copied().any(procfs::is_alive))
    }

    /// The CPU time used so far, or nothing if part of the target is gone.
    pub fn cpu_used(&self) -> Option<CpuUsage> {
        let family = |pid: &u32| Some(Stat::of_process(*pid)?.family_cpu());
        match self {
            Target::Launched(pid) => family(pid),
            Target::Attached(pids) => pids.iter().map(family).sum(),
            Target::Machine(Some(cgroup)) => cgroup.cpu_used(),
            Target::Machine(None) => machine_cpu_used(),
        }
    }
}

impl Cgroup {
    /// Takes a folder, or a name as /proc/PID/cgroup and systemd give it.
    fn open(name: &Path) -> Result<Cgroup> {
        let mounts = fs::read_to_string("/proc/self/mounts").context("cannot read /proc/self/mounts")?;
        let relative = name.strip_prefix("/").unwrap_or(name);
        for root in hierarchies(&mounts) {
            let folder = name.canonicalize().ok().filter(|path| path.starts_with(root));
            let path = folder.unwrap_or_else(|| root.join(relative));
            if path.join("cgroup.procs").exists() {
                let folder = File::open(&path).with_context(|| format!("cannot open {}", path.display()))?;
                return Ok(Cgroup { path, folder });
            }
        }
        bail!("there is no cgroup {}; `cat /proc/PID/cgroup` names that of a process", name.display())
    }

    fn cpu_used(&self) -> Option<CpuUsage> {
        let text = fs::read_to_string(self.path.join("cpu.stat")).ok()?;
        let microseconds =
            |label| text.lines().find_map(|line| line.strip_prefix(label)?.parse::<u64>().ok());
        Some(CpuUsage {
            user_ns: microseconds("user_usec ")? * 1000,
            system_ns: microseconds("system_usec ")? * 1000,
        })
    }
}

/// Where the cgroups that perf events understand are mounted: version 1 with that controller, then version 2.
fn hierarchies(mounts: &str) -> Vec<&Path> {
    let mut found = Vec::new();
    for line in mounts.lines() {
        match line.split(' ').collect::<Vec<_>>()[..] {
            [_, path, "cgroup2", ..] => found.push(Path::new(path)),
            [_, path, "cgroup", flags, ..] if flags.contains("perf_event") => {
                found.insert(0, Path::new(path))
            }
            _ => {}
        }
    }
    found
}

fn machine_cpu_used() -> Option<CpuUsage> {
    let text = fs::read_to_string("/proc/stat").ok()?;
    let ticks: Vec<u64> = text.lines().next()?.split(' ').filter_map(|field| field.parse().ok()).collect();
    let [user, nice, system, _idle, _iowait, irq, softirq, ..] = ticks[..] else { return None };
    Some(CpuUsage { user_ns: (user + nice) * CLOCK_TICK, system_ns: (system + irq + softirq) * CLOCK_TICK })
}
