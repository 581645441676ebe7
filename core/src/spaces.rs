//! Address spaces: which code lies at an address of a process, as its mappings change over time.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::address::ProcessAddr;
use crate::events::{Code, Event, Mapping, Task, TaskChange};

const REGION_BITS: u32 = 21;
const REGIONS: usize = 2048;

/// The executable mappings of every live process, and of the kernel.
#[derive(Default)]
pub struct AddressSpaces {
    processes: FxHashMap<u32, Process>,
    kernel: Space,
    empty: Space,
    changes: u64,
}

/// One process's executable mappings. A fork shares them until either side maps something.
#[derive(Clone, Default)]
pub struct Space {
    layout: Arc<Layout>,
    version: u64,
}

#[derive(Clone, Default)]
struct Layout {
    /// In address order, without overlaps.
    mappings: Vec<Mapping>,
    /// A bit for every region that has ever held code. Most stack words are no code, and this
    /// turns nearly all of them away without a search.
    regions: [u64; REGIONS / 64],
}

#[derive(Default)]
struct Process {
    space: Space,
    /// A process lives until its last thread ends, which need not be its first.
    threads: FxHashSet<u32>,
}

impl AddressSpaces {
    pub fn apply(&mut self, event: &Event) {
        match event {
            Event::Mapping { pid, mapping } => {
                self.changes += 1;
                self.processes.entry(*pid).or_default().space.insert(*mapping, self.changes);
            }
            Event::KernelMapping(mapping) => self.kernel.insert(*mapping, 0),
            Event::Task(task) => self.apply_task(task),
            _ => {}
        }
    }

    pub fn process(&self, pid: u32) -> &Space {
        self.processes.get(&pid).map_or(&self.empty, |process| &process.space)
    }

    pub fn kernel(&self) -> &Space {
        &self.kernel
    }

    pub fn processes(&self) -> impl Iterator<Item = (u32, &Space)> {
        self.processes.iter().map(|(pid, process)| (*pid, &process.space))
    }

    fn apply_task(&mut self, &Task { pid, tid, ref change, .. }: &Task) {
        let fresh = |space| Process { space, threads: FxHashSet::from_iter([tid]) };
        match *change {
            TaskChange::Start { parent_pid, .. } if parent_pid != pid && pid == tid => {
                self.processes.insert(pid, fresh(self.process(parent_pid).clone()));
            }
            TaskChange::Exec { .. } => {
                self.processes.insert(pid, fresh(Space::default()));
            }
            TaskChange::Start { .. } | TaskChange::Name(_) => {
                self.processes.entry(pid).or_default().threads.insert(tid);
            }
            TaskChange::Exit => {
                if let Entry::Occupied(mut process) = self.processes.entry(pid)
                    && process.get_mut().threads.remove(&tid)
                    && process.get().threads.is_empty()
                {
                    process.remove();
                }
            }
            TaskChange::Switch(_) | TaskChange::CpuTime { .. } => {}
        }
    }
}

impl Space {
    #[inline]
    pub fn code_at(&self, address: ProcessAddr) -> Option<Code> {
        self.mapping_at(address).map(|mapping| mapping.code_at(address))
    }

    #[inline]
    pub fn mapping_at(&self, address: ProcessAddr) -> Option<&Mapping> {
        if !self.may_hold_code(address) {
            return None;
        }
        let mappings = self.mappings();
        let mapping = mappings.get(mappings.partition_point(|mapping| mapping.end <= address))?;
        (mapping.start <= address).then_some(mapping)
    }

    /// A quick test that most addresses fail, and no code does.
    #[inline]
    pub fn may_hold_code(&self, address: ProcessAddr) -> bool {
        let region = (address.0 >> REGION_BITS) as usize % REGIONS;
        self.layout.regions[region / 64] >> (region % 64) & 1 == 1
    }

    pub fn mappings(&self) -> &[Mapping] {
        &self.layout.mappings
    }

    /// Two spaces of the same version give every address the same meaning.
    pub fn version(&self) -> u64 {
        self.version
    }

    fn insert(&mut self, new: Mapping, version: u64) {
        let first = self.mappings().partition_point(|old| old.end <= new.start);
        let last = self.mappings().partition_point(|old| old.start < new.end);
        if new.start >= new.end {
            return;
        }
        let overlapped = &self.mappings()[first..last];
        // A JIT announces the same memory again each time it changes its protection.
        if let [old] = overlapped
            && (old.start <= new.start && new.end <= old.end)
            && old.code_at(new.start) == new.code_at(new.start)
        {
            return;
        }
        let below = overlapped.first().filter(|old| old.start < new.start);
        let below = below.map(|old| Mapping { end: new.start, ..*old });
        let above = overlapped.last().filter(|old| old.end > new.end);
        let above = above.map(|old| Mapping { start: new.end, offset: old.code_at(new.end).offset, ..*old });
        let layout = Arc::make_mut(&mut self.layout);
        layout.mappings.splice(first..last, [below, Some(new), above].into_iter().flatten());
        for region in (new.start.0 >> REGION_BITS..=(new.end.0 - 1) >> REGION_BITS).take(REGIONS) {
            let region = region as usize % REGIONS;
            layout.regions[region / 64] |= 1 << (region % 64);
        }
        self.version = version;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::address::FileOffset;
    use crate::events::ModuleId;

    fn map(spaces: &mut AddressSpaces, pid: u32, start: u64, end: u64, module: u32) {
        let (start, end) = (ProcessAddr(start), ProcessAddr(end));
        let mapping = Mapping { start, end, offset: FileOffset(0), module: ModuleId(module) };
        spaces.apply(&Event::Mapping { pid, mapping });
    }

    fn task(spaces: &mut AddressSpaces, pid: u32, tid: u32, change: TaskChange) {
        spaces.apply(&Event::Task(Task { time: 0, pid, tid, change }));
    }

    fn at(spaces: &AddressSpaces, pid: u32, address: u64) -> Option<(u32, u64)> {
        spaces.process(pid).code_at(ProcessAddr(address)).map(|code| (code.module.0, code.offset.0))
    }

    #[test]
    fn a_mapping_replaces_only_what_it_overlaps() {
        let mut spaces = AddressSpaces::default();
        map(&mut spaces, 1, 100, 400, 0);
        map(&mut spaces, 1, 200, 300, 1);
        let found = [99, 199, 200, 300, 400].map(|address| at(&spaces, 1, address));
        assert_eq!(found, [None, Some((0, 99)), Some((1, 0)), Some((0, 200)), None]);
    }

    #[test]
    fn a_fork_inherits_mappings_and_an_exec_drops_them() {
        let mut spaces = AddressSpaces::default();
        map(&mut spaces, 1, 100, 200, 0);
        task(&mut spaces, 2, 2, TaskChange::Start { parent_pid: 1, parent_tid: 1 });
        task(&mut spaces, 1, 1, TaskChange::Exec { name: "other".into() });
        assert_eq!((at(&spaces, 1, 150), at(&spaces, 2, 150)), (None, Some((0, 50))));
    }

    #[test]
    fn mappings_outlive_the_main_thread() {
        let mut spaces = AddressSpaces::default();
        task(&mut spaces, 1, 1, TaskChange::Exec { name: "app".into() });
        map(&mut spaces, 1, 100, 200, 0);
        task(&mut spaces, 1, 2, TaskChange::Start { parent_pid: 1, parent_tid: 1 });
        task(&mut spaces, 1, 1, TaskChange::Exit);
        assert_eq!(at(&spaces, 1, 150), Some((0, 50)));
        task(&mut spaces, 1, 2, TaskChange::Exit);
        assert_eq!(spaces.processes().count(), 0);
    }
}
