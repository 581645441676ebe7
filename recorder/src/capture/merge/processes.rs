//! The live processes and their code. Those that ran before the recording are looked up in /proc.

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use unspool_core::address::ProcessAddr;
use unspool_core::binary::Elf;
use unspool_core::events::{Mapping, ModuleId, ModuleKind, Registers, TaskChange};

use super::binaries::{Backing, Binaries, Owner, copies, unreachable_module};
use super::host::Host;
use super::jit::Jits;
use super::onlooker::Onlooker;
use super::stream::Stream;
use crate::capture::ARCH;
use crate::capture::procfs::Region;

pub struct Processes {
    pub host: Rc<dyn Host>,
    live: FxHashMap<u32, Process>,
    pub binaries: Binaries,
    pub jits: Jits,
    pub onlooker: Onlooker,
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
    pub fn new(host: Rc<dyn Host>, onlooker: Onlooker) -> Processes {
        Processes {
            live: FxHashMap::default(),
            binaries: Binaries::new(),
            jits: Jits::new(host.clone()),
            onlooker,
            host,
        }
    }

    pub fn knows(&self, pid: u32, tid: u32) -> bool {
        self.live.get(&pid).is_some_and(|process| process.threads.contains(&tid) && !process.is_stale)
    }

    /// Even if its mappings are in doubt.
    pub fn has(&self, pid: u32, tid: u32) -> bool {
        self.live.get(&pid).is_some_and(|process| process.threads.contains(&tid))
    }

    pub fn is_alive(&self, pid: u32) -> bool {
        self.live.contains_key(&pid)
    }

    pub fn pids(&self) -> Vec<u32> {
        self.live.keys().copied().collect()
    }

    /// Each thread's pid and tid.
    pub fn threads(&self) -> impl Iterator<Item = (u32, u32)> {
        self.live.iter().flat_map(|(&pid, process)| process.threads.iter().map(move |&tid| (pid, tid)))
    }

    /// Tells a new slice what it needs to stand alone, and lets go of the code of processes that have ended.
    pub fn begin_slice(&mut self, stream: &mut Stream) {
        self.onlooker.begin_slice(stream);
        self.jits.begin_slice(stream);
        stream.forget_unmapped(self.binaries.held_modules().chain(self.jits.modules()));
        self.binaries.forget_with(stream);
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
        self.onlooker.find(pid);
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
                self.onlooker.fork(parent, pid, stream);
                self.live.insert(pid, Process { parent, threads: threads(), in_exec: false, is_stale });
            }
            TaskChange::Exec { .. } => {
                let parent = self.live.get(&pid).map_or(0, |process| process.parent);
                self.jits.end(pid);
                self.onlooker.exec(pid, stream);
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
                    self.onlooker.end(pid, stream);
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
            let vdso = self.binaries.vdso(stream).filter(|_| region.addresses.start > u32::MAX.into());
            vdso.map(|module| (module, region.offset))
        } else if region.has_prefix("[stack")
            || region.has_prefix("[vsyscall]")
            || region.has_prefix("[uprobes]")
            || self.onlooker.notice_markers(pid, tid, region)
            || self.jits.notice_dump(pid, tid, &region.path)
        {
            None
        } else {
            match self.backing(pid, tid, region, stream) {
                Backing::File(module, offset) => Some((module, offset)),
                other => return self.map_without_binary(pid, tid, region, other, stream),
            }
        };
        if let Some((module, offset)) = module {
            stream.map(Some(pid), region.addresses.clone(), offset, module);
        }
    }

    pub fn backing(&mut self, pid: u32, tid: u32, region: &Region, stream: &mut Stream) -> Backing {
        self.binaries.backing(region, self.owner(pid, tid), stream)
    }

    /// A module's binary. If that was let go, and is no longer at its path, a process that maps it leads to it.
    pub fn binary(&mut self, id: ModuleId, stream: &mut Stream) -> Option<Arc<Elf>> {
        let module = stream.module(id);
        let found = self.binaries.binary(id, module);
        // One without segments was never reached.
        if found.is_some() || module.segments.is_empty() {
            return found;
        }
        let (pid, tid, address) = self.live.iter().find_map(|(&pid, process)| {
            let mapping = stream.space(pid).mappings().iter().find(|mapping| mapping.module == id)?;
            Some((pid, *process.threads.iter().next()?, mapping.start.0))
        })?;
        let region =
            self.host.executable_regions(tid).into_iter().find(|it| it.addresses.contains(&address))?;
        self.backing(pid, tid, &region, stream);
        self.binaries.binary(id, stream.module(id))
    }

    /// The parts of a region that are copies of a binary's code, in address order. That binary was mapped
    /// there before, or the rest of it still lies beside them.
    pub fn copies_in(&mut self, pid: u32, tid: u32, region: &Region, stream: &mut Stream) -> Vec<Mapping> {
        let within = |place: &Mapping| copies::overlap(place, &region.addresses);
        let mut places: Vec<Mapping> = stream.space(pid).mappings().iter().filter_map(within).collect();
        places.retain(|old| stream.module(old.module).kind == ModuleKind::File);
        for part in &region.beside {
            if let Some(module) = self.binaries.module_of(part, self.owner(pid, tid), stream)
                && let Some(elf) = self.binaries.binary(module, stream.module(module))
            {
                places.extend(copies::places_of_code(module, &elf, part).iter().filter_map(within));
            }
        }
        places.sort_by_key(|place| place.start);
        places.dedup();
        places.retain(|place| self.holds_copy(tid, place, stream));
        places
    }

    pub fn holds_copy(&mut self, tid: u32, place: &Mapping, stream: &Stream) -> bool {
        let binary = self.binaries.binary(place.module, stream.module(place.module));
        binary.is_some_and(|elf| copies::is_copy(&*self.host, tid, place, &elf))
    }

    /// Code that was copied there stays its binary's.
    fn map_without_binary(
        &mut self,
        pid: u32,
        tid: u32,
        region: &Region,
        backing: Backing,
        stream: &mut Stream,
    ) {
        let is_memory = matches!(backing, Backing::Memory);
        // libhugetlbfs copies code to a file, which it deletes first.
        let may_be_copy = is_memory || region.is_deleted();
        let (mut gaps, mut next) = (Vec::new(), region.addresses.start);
        for copy in if may_be_copy { self.copies_in(pid, tid, region, stream) } else { Vec::new() } {
            stream.map(Some(pid), copy.start.0..copy.end.0, copy.offset.0, copy.module);
            gaps.push(next..copy.start.0);
            next = next.max(copy.end.0);
        }
        gaps.push(next..region.addresses.end);
        for gap in gaps.into_iter().filter(|gap| !gap.is_empty()) {
            if is_memory {
                self.jits.map(pid, tid, gap, stream);
            } else {
                let module = stream.share(unreachable_module(region, backing), None);
                stream.map(Some(pid), gap.clone(), region.offset_at(gap.start), module);
            }
        }
    }

    fn owner(&self, pid: u32, tid: u32) -> Owner {
        Owner { pid, tid, parent: self.live.get(&pid).map_or(0, |process| process.parent) }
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
