//! Which processes have an interpreter, on a machine that is always recorded. It would cost too much there to search
//! each sampled process for one, or to wake a reader for each sample while there is none.

use std::path::Path;

use rustc_hash::FxHashSet;
use unspool_core::events::{Mapping, ModuleId};

use crate::capture::clock::{self, SECOND};

/// Scripts that follow one another closely keep the readers awake.
const LINGERING: u64 = SECOND;

#[derive(Default)]
pub struct Hosts {
    pub modules: FxHashSet<ModuleId>,
    pub processes: FxHashSet<u32>,
    last_seen: u64,
}

impl Hosts {
    pub fn notice(&mut self, pid: u32, mappings: &[Mapping]) {
        if mappings.iter().any(|mapping| self.modules.contains(&mapping.module)) {
            self.processes.insert(pid);
        }
    }

    /// For a file that has just been mapped, before anybody has looked into it.
    pub fn expect(&mut self, mapped: &Path) {
        if has_pythons_name(mapped) {
            self.last_seen = clock::now();
        }
    }

    pub fn forget(&mut self, is_alive: impl Fn(u32) -> bool, is_known: impl Fn(ModuleId) -> bool) {
        if !self.processes.is_empty() {
            self.last_seen = clock::now();
        }
        self.processes.retain(|&pid| is_alive(pid));
        self.modules.retain(|&module| is_known(module));
    }

    pub fn has_any(&self) -> bool {
        !self.processes.is_empty() || clock::now() < self.last_seen + LINGERING
    }
}

/// A process that has just begun is not known yet, but the name of its program tells as a rule.
pub fn is_named_as_one(pid: u32) -> bool {
    std::fs::read_link(format!("/proc/{pid}/exe")).is_ok_and(|program| has_pythons_name(&program))
}

fn has_pythons_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    name.starts_with(b"python") || name.starts_with(b"libpython")
}
