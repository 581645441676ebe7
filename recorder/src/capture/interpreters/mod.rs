//! Reads the calls that an interpreter holds for a thread, from its live process.
//!
//! Invariant: calls are given only for a thread that stood still while they were read, and whose native stack
//! is still that of its sample.

mod hosts;
mod memory;
mod python;
mod scopes;

use std::os::unix::fs::MetadataExt;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use unspool_core::binary::Elf;
use unspool_core::events::{
    Finding, FindingKind, Module, ModuleId, ModuleKind, StackCopy, Symbol, UserStack,
};
use unspool_core::interpreter::python::{Build, may_be_in};

pub use scopes::Scopes;
pub use unspool_core::interpreter::Calls;

use hosts::Hosts;
use memory::{Blocks, Plan};
use python::{Interpreter, LivePython};

use super::clock::{self, MILLISECOND, SECOND};
use super::procfs::{self, FileKey, Region, Stat};
use super::recent::Recent;
use crate::files;

/// How much of a native stack must be unchanged.
pub const COMPARED_BYTES: usize = 2 << 10;
/// A system call goes on to its end, and may leave a result such as a `struct stat` on the stack.
const RESULT_BYTES: usize = 160;
/// How many files, processes and threads are remembered.
const REMEMBERED: u64 = 1024;
/// A reader does not learn that a process has ended, so it forgets those that go unsampled for this long.
const SWEEP_INTERVAL: u64 = 10 * SECOND;

/// Without the device, since kernels differ on what device a mapping is said to be on.
type InodeAndSize = (u64, u64);

/// What all threads of the recorder know of interpreters.
pub struct Interpreters {
    is_wanted: bool,
    hosts: Option<Mutex<Hosts>>,
    is_any_known: AtomicBool,
    builds: Mutex<Recent<InodeAndSize, Option<Arc<Build>>>>,
    /// The names of what gave no calls, and why.
    unread: Mutex<Vec<(FindingKind, String)>>,
}

/// Reads calls for one thread of the recorder, and so never waits for another.
pub struct CallReader {
    interpreters: Arc<Interpreters>,
    processes: Recent<u32, Process>,
    plans: Recent<u32, Plan>,
    memory: Blocks,
    next_sweep: u64,
}

struct Process {
    interpreter: Option<Box<dyn Interpreter>>,
    first_seen: u64,
    /// It may load an interpreter later, or become another program.
    next_look: u64,
}

impl Interpreters {
    pub fn new(is_wanted: bool, is_frugal: bool) -> Arc<Interpreters> {
        let (is_any_known, unread) = Default::default();
        Arc::new(Interpreters {
            is_wanted,
            hosts: is_frugal.then(Mutex::default),
            is_any_known,
            builds: Mutex::new(Recent::new(REMEMBERED)),
            unread,
        })
    }

    /// Until then, nothing is spent on reading calls.
    pub fn is_any_known(&self) -> bool {
        self.is_any_known.load(Relaxed)
    }

    /// Takes each module that a process maps. Returns the names that an interpreter needs and lacks.
    pub fn notice(
        &self,
        id: ModuleId,
        module: &Module,
        binary: impl FnOnce() -> Option<Arc<Elf>>,
    ) -> Option<Symbol> {
        if !self.is_wanted || module.kind != ModuleKind::File || !may_be_in(module.base_name()) {
            return None;
        }
        let elf = &binary()?;
        let Ok(build) = Build::of(elf)? else {
            self.note_unread(FindingKind::PythonUnknown, module.base_name().into());
            return None;
        };
        self.is_any_known.store(true, Relaxed);
        self.hosts.iter().for_each(|hosts| _ = lock(hosts).modules.insert(id));
        build.cold_part(elf)
    }

    /// None unless it matters which processes have an interpreter.
    pub fn hosts(&self) -> Option<MutexGuard<'_, Hosts>> {
        self.hosts.as_ref().map(lock)
    }

    fn may_be_host(&self, pid: u32) -> bool {
        let is_known = self.hosts().is_none_or(|hosts| hosts.processes.contains(&pid));
        is_known || hosts::is_named_as_one(pid)
    }

    pub fn findings(&self) -> impl Iterator<Item = Finding> {
        let unread = lock(&self.unread).clone();
        [FindingKind::PythonUnknown, FindingKind::PythonUnreadable].into_iter().filter_map(move |kind| {
            Finding::of_processes(kind, unread.iter().filter(|it| it.0 == kind).map(|it| it.1.clone()))
        })
    }

    fn note_unread(&self, kind: FindingKind, name: String) {
        let (mut unread, entry) = (lock(&self.unread), (kind, name));
        if unread.len() < REMEMBERED as usize && !unread.contains(&entry) {
            unread.push(entry);
        }
    }

    /// The interpreter in a thread's process.
    fn find(&self, tid: u32) -> Option<Box<dyn Interpreter>> {
        let with_build = |region: Region| Some((self.build_in(tid, &region)?, region));
        let (build, region) = procfs::executable_regions(tid).into_iter().find_map(with_build)?;
        if procfs::hides_memory(tid) {
            self.note_unread(FindingKind::PythonUnreadable, Stat::of_thread(tid)?.name());
            return None;
        }
        Some(Box::new(LivePython::new(build, &region)))
    }

    fn build_in(&self, tid: u32, region: &Region) -> Option<Arc<Build>> {
        let name = region.path.file_name()?.to_string_lossy();
        if region.is_anonymous() || region.is_special() || !may_be_in(&name) {
            return None;
        }
        // An upgrade may have replaced the file since.
        let ways = [
            procfs::seen_by(tid, &region.path),
            procfs::mapping_link(tid, &region.addresses),
            format!("/proc/{tid}/exe").into(),
        ];
        let (file, key) = ways.iter().find_map(|way| {
            let file = files::open_regular(way).ok()?;
            let found = file.metadata().ok()?;
            let is_it = matches!(region.file, FileKey::Inode(inode) if inode as u32 == found.ino() as u32);
            is_it.then(|| (file, (found.ino(), found.len())))
        })?;
        if let Some(known) = lock(&self.builds).get(&key) {
            return known.clone();
        }
        let elf = Elf::open(files::from_file(file, name).ok()?).ok()?;
        let build = Build::of(&elf).and_then(Result::ok).map(Arc::new);
        lock(&self.builds).insert(key, build, 1).clone()
    }
}

impl CallReader {
    pub fn new(interpreters: &Arc<Interpreters>) -> CallReader {
        CallReader {
            interpreters: interpreters.clone(),
            processes: Recent::new(REMEMBERED),
            plans: Recent::new(REMEMBERED),
            memory: Blocks::default(),
            next_sweep: 0,
        }
    }

    /// The calls of a thread that is off the CPU, and whose stack should still be `stack`.
    pub fn read(&mut self, pid: u32, tid: u32, stack: UserStack) -> Option<Calls> {
        let UserStack::Copy { copy, .. } = stack else { return None };
        self.read_at(pid, tid, copy, false)
    }

    /// The same, for a sample that may have been taken in the kernel.
    pub fn read_at(&mut self, pid: u32, tid: u32, stack: StackCopy, in_kernel: bool) -> Option<Calls> {
        if !self.interpreters.is_any_known() {
            return None;
        }
        let now = clock::now();
        if now >= self.next_sweep {
            self.next_sweep = now + SWEEP_INTERVAL;
            self.processes.sweep();
            self.plans.sweep();
        }
        if !self.processes.contains(&pid) {
            self.processes.insert(pid, Process { interpreter: None, first_seen: now, next_look: now }, 1);
        }
        let (calls, position) = self.read_known(pid, tid).or_else(|| {
            let process = self.processes.get(&pid).filter(|process| now >= process.next_look)?;
            process.next_look = now + ((now - process.first_seen) / 8).clamp(MILLISECOND / 2, SECOND);
            // A thread that has just ended shows none, and the others still need theirs.
            process.interpreter =
                Some(self.interpreters.may_be_host(pid).then(|| self.interpreters.find(tid))??);
            self.read_known(pid, tid)
        })?;
        let stack = StackCopy { bytes: &stack.bytes[..stack.bytes.len().min(COMPARED_BYTES)], ..stack };
        self.memory.is_unchanged(position, stack, if in_kernel { RESULT_BYTES } else { 0 }).then_some(calls)
    }

    fn read_known(&mut self, pid: u32, tid: u32) -> Option<(Calls, u64)> {
        let interpreter = self.processes.get(&pid)?.interpreter.as_mut()?;
        self.memory.begin(tid, self.plans.get(&tid));
        let calls = interpreter.calls(tid, &mut self.memory);
        self.plans.insert(tid, self.memory.plan(), 1);
        calls
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
