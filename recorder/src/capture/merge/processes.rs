//! The live processes and their code. Those that ran before the recording are looked up in /proc.

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use unspool_core::address::ProcessAddr;
use unspool_core::events::{Mapping, ModuleId, ModuleKind, RegisterSet, Registers, TaskChange, UserStack};
use unspool_core::source::read_range;

use super::binaries::{Binaries, unreachable_module};
use super::host::Host;
use super::jit::Jits;
use super::stream::Stream;
use crate::capture::ARCH;
use crate::capture::procfs::Region;

/// How much of a copy of code is compared with its file.
const COMPARED_BYTES: u64 = 1 << 20;

/// Where a region's code comes from.
#[derive(Clone, Copy)]
pub enum Backing {
    File(ModuleId),
    UnreachableFile,
    Memory,
}

pub struct Processes {
    pub host: Rc<dyn Host>,
    live: FxHashMap<u32, Process>,
    pub binaries: Binaries,
    pub jits: Jits,
}

#[derive(Default)]
struct Process {
    parent: u32,
    threads: FxHashSet<u32>,
    /// It has not yet been seen to run the code of its new program.
    in_exec: bool,
    /// Some of its mappings may have been missed.
    is_stale: bool,
}

impl Processes {
    pub fn new(host: Rc<dyn Host>) -> Processes {
        Processes {
            live: FxHashMap::default(),
            binaries: Binaries::new(),
            jits: Jits::new(host.clone()),
            host,
        }
    }

    pub fn knows(&self, pid: u32, tid: u32) -> bool {
        self.live.get(&pid).is_some_and(|process| process.threads.contains(&tid) && !process.is_stale)
    }

    pub fn pids(&self) -> Vec<u32> {
        self.live.keys().copied().collect()
    }

    /// Catches up with a process from /proc, or with only the `new_thread` if that thread is all that is
    /// new. Returns the threads that it found, each with whether it is runnable.
    pub fn adopt(&mut self, pid: u32, new_thread: Option<u32>, stream: &mut Stream) -> Vec<(u32, bool)> {
        let is_current = self.live.get(&pid).is_some_and(|process| !process.is_stale);
        let tids = new_thread.filter(|_| is_current).map_or_else(|| self.host.threads(pid), |tid| vec![tid]);
        let threads: Vec<_> =
            tids.into_iter().filter_map(|tid| Some((tid, self.host.thread(tid)?))).collect();
        let Some((reader, first)) = threads.first() else { return Vec::new() };
        let unknown = || Process { parent: first.parent, is_stale: true, ..Process::default() };
        let process = self.live.entry(pid).or_insert_with(unknown);
        for (tid, thread) in threads.iter().filter(|(tid, _)| process.threads.insert(*tid)) {
            stream.task(pid, *tid, TaskChange::Name(thread.name.clone()));
        }
        if std::mem::take(&mut process.is_stale) {
            for region in self.host.executable_regions(*reader) {
                self.map(pid, *reader, &region, stream);
            }
        }
        threads.iter().map(|(tid, thread)| (*tid, thread.is_runnable)).collect()
    }

    /// Has every process looked up again when it next does something.
    pub fn mark_all_stale(&mut self) {
        self.live.values_mut().for_each(|process| process.is_stale = true);
    }

    /// Follows a change to a thread, and passes it on.
    pub fn change(&mut self, time: u64, pid: u32, tid: u32, change: TaskChange, stream: &mut Stream) {
        let threads = || FxHashSet::from_iter([tid]);
        match change {
            TaskChange::Start { parent_pid: parent, .. } if parent != pid => {
                let is_stale = self.live.get(&parent).is_none_or(|parent| parent.is_stale);
                self.jits.fork(parent, pid);
                self.live.insert(pid, Process { parent, threads: threads(), in_exec: false, is_stale });
            }
            TaskChange::Exec { .. } => {
                let parent = self.live.get(&pid).map_or(0, |process| process.parent);
                self.jits.end(pid);
                self.live.insert(pid, Process { parent, threads: threads(), in_exec: true, is_stale: false });
            }
            TaskChange::Start { .. } | TaskChange::Name(_) => {
                let unknown = || Process { is_stale: true, ..Process::default() };
                self.live.entry(pid).or_insert_with(unknown).threads.insert(tid);
            }
            TaskChange::Exit => {
                let Some(process) = self.live.get_mut(&pid) else { return };
                if !process.threads.remove(&tid) {
                    return;
                }
                if process.threads.is_empty() {
                    self.live.remove(&pid);
                    self.jits.end(pid);
                }
            }
            TaskChange::Switch(_) | TaskChange::CpuTime { .. } => {}
        }
        stream.task_at(time, pid, tid, change);
    }

    pub fn map(&mut self, pid: u32, tid: u32, region: &Region, stream: &mut Stream) {
        if !self.live.contains_key(&pid) {
            return;
        }
        let module = if region.has_prefix("[vdso]") {
            // A 32-bit process has another vDSO.
            self.binaries.vdso(stream).filter(|_| region.addresses.start > u32::MAX.into())
        } else if region.has_prefix("[stack")
            || region.has_prefix("[vsyscall]")
            || self.jits.notice_dump(pid, tid, &region.path)
        {
            None
        } else {
            match self.backing(pid, tid, region, stream) {
                Backing::File(module) => Some(module),
                Backing::UnreachableFile => Some(stream.share(unreachable_module(region), None)),
                Backing::Memory => return self.map_memory(pid, tid, region.addresses.clone(), stream),
            }
        };
        if let Some(module) = module {
            stream.map(Some(pid), region.addresses.clone(), region.offset, module);
        }
    }

    pub fn backing(&mut self, pid: u32, tid: u32, region: &Region, stream: &mut Stream) -> Backing {
        // Programs load libraries from a memfd, and a live one can still be opened.
        let is_memfd = region.has_prefix("/memfd:");
        if region.is_anonymous() && !is_memfd {
            return Backing::Memory;
        }
        let parent = self.live.get(&pid).map_or(0, |process| process.parent);
        match self.binaries.find(region, tid, parent, stream) {
            Some(module) => Backing::File(module),
            None if is_memfd => Backing::Memory,
            None => Backing::UnreachableFile,
        }
    }

    /// Programs move their own code to huge pages, where it stays their file's. The rest is a JIT's.
    fn map_memory(&mut self, pid: u32, tid: u32, addresses: Range<u64>, stream: &mut Stream) {
        let is_covered_file = |old: &&Mapping| {
            old.start.0 < addresses.end
                && addresses.start < old.end.0
                && stream.module(old.module).kind == ModuleKind::File
        };
        let files: Vec<Mapping> =
            stream.space(pid).mappings().iter().filter(is_covered_file).copied().collect();
        let mut start = addresses.start;
        for file in files {
            let overlap = file.start.0.max(addresses.start)..file.end.0.min(addresses.end);
            let offset = file.code_at(ProcessAddr(overlap.start)).offset;
            if self.holds_copy(tid, overlap.clone(), file.module, offset.0, stream) {
                if start < overlap.start {
                    self.jits.map(pid, tid, start..overlap.start, stream);
                }
                start = overlap.end;
            }
        }
        if start < addresses.end {
            self.jits.map(pid, tid, start..addresses.end, stream);
        }
    }

    /// Whether a thread's memory holds what a module's file has from `offset` on.
    pub fn holds_copy(
        &mut self,
        tid: u32,
        addresses: Range<u64>,
        module: ModuleId,
        offset: u64,
        stream: &Stream,
    ) -> bool {
        let Some(file) = self.binaries.binary(module, stream.module(module)) else { return false };
        let length = (addresses.end - addresses.start).min(file.source().size().saturating_sub(offset));
        let mut memory = vec![0; length.min(COMPARED_BYTES) as usize];
        self.host.read_memory(tid, addresses.start, &mut memory) == memory.len()
            && read_range(&**file.source(), offset, memory.len() as u64).is_ok_and(|stored| stored == memory)
    }

    /// The registers that the unwind rule for a sampled instruction reads.
    pub fn registers_read(&mut self, pid: u32, user: UserStack, stream: &Stream) -> RegisterSet {
        let UserStack::Copy { registers, .. } = user else { return RegisterSet::NONE };
        let code = registers.get(ARCH.pc()).and_then(|pc| stream.space(pid).code_at(ProcessAddr(pc.0)));
        code.map_or(RegisterSet::NONE, |code| self.binaries.registers_read(code, stream.module(code.module)))
    }

    /// Whether a sample in the kernel would have caught the process between two programs. Its registers
    /// are then those of the old one, whose memory is gone.
    pub fn is_between_programs(
        &mut self,
        pid: u32,
        registers: &Registers,
        has_stack: bool,
        stream: &Stream,
    ) -> bool {
        let pc = ProcessAddr(registers.get(ARCH.pc()).unwrap_or_default().0);
        if let Some(process) = self.live.get_mut(&pid).filter(|process| process.in_exec) {
            process.in_exec = stream.space(pid).code_at(pc).is_none();
            return process.in_exec;
        }
        !has_stack && registers.may_have_lost_memory(ARCH)
    }
}
