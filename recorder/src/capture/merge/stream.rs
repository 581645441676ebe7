//! The events on their way into the file: in time order, and timed from the start of the run.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use unspool_core::address::{FileOffset, ProcessAddr};
use unspool_core::binary::Elf;
use unspool_core::events::{
    Event, Loss, Mapping, Module, ModuleId, ModuleKind, Needs, Observations, Run, Sample, SampleHeader,
    SampleKey, StackCopy, State, Task, TaskChange, UserStack, Word,
};
use unspool_core::spaces::Space;
use unspool_core::spool::{Batch, Block};

use super::interpreted::Interpreted;
use super::sink::Sink;
use crate::capture::clock::SECOND;
use crate::capture::interpreters::Calls;
use crate::capture::summary::Counts;

pub struct Stream {
    sink: Sink,
    interpreted: Interpreted,
    origin: u64,
    /// The time of the events now being pushed, on the machine's clock.
    now: u64,
    modules: FxHashMap<ModuleId, Module>,
    /// No id is given twice.
    module_count: u32,
    shared: FxHashMap<Module, ModuleId>,
    pub counts: Counts,
    /// Since the last flush. Their times are those of `elapsed`.
    pub observations: Observations,
}

/// What follows a flush.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Next {
    More,
    /// One that stands alone.
    Slice,
    Nothing,
}

/// Whose sample it is, and what it weighs.
#[derive(Clone, Copy)]
pub struct Weighed {
    pub pid: u32,
    pub tid: u32,
    pub weight: u64,
    /// When the wait began, for a waiting sample.
    pub waiting_since: Option<u64>,
}

impl Stream {
    pub fn new(run: &Run, origin: u64) -> Stream {
        let (modules, shared, counts, interpreted, observations) = Default::default();
        Stream {
            sink: Sink::new(run),
            interpreted,
            origin,
            now: 0,
            modules,
            module_count: 0,
            shared,
            counts,
            observations,
        }
    }

    pub fn now(&self) -> u64 {
        self.now
    }

    /// A record can reach its ring a moment after it was stamped. Time does not go back for it.
    pub fn advance(&mut self, time: u64) {
        self.now = self.now.max(time);
    }

    pub fn space(&self, pid: u32) -> &Space {
        self.sink.writer().spaces().process(pid)
    }

    pub fn kernel(&self) -> &Space {
        self.sink.writer().spaces().kernel()
    }

    pub fn module(&self, id: ModuleId) -> &Module {
        &self.modules[&id]
    }

    pub fn module_count(&self) -> u32 {
        self.module_count
    }

    pub fn has_module(&self, id: ModuleId) -> bool {
        self.modules.contains_key(&id)
    }

    pub fn thread_name(&self, tid: u32) -> &str {
        self.sink.writer().name_of(tid)
    }

    /// Lets go of the modules that no process maps, but for those that are `in_use` otherwise.
    pub fn forget_unmapped(&mut self, in_use: impl Iterator<Item = ModuleId>) {
        let mapped = self.sink.writer().spaces().processes().flat_map(|(_, space)| space.mappings());
        let kept = FxHashSet::from_iter(mapped.map(|mapping| mapping.module).chain(in_use));
        let is_gone = |id: &ModuleId, module: &mut Module| {
            matches!(module.kind, ModuleKind::File | ModuleKind::Jit) && !kept.contains(id)
        };
        let gone = Vec::from_iter(self.modules.extract_if(is_gone).map(|(id, _)| id));
        self.shared.retain(|_, id| self.modules.contains_key(id));
        self.sink.forget(&gone);
    }

    /// Declares a module that is unlike any other.
    pub fn declare(&mut self, module: Module) -> ModuleId {
        let id = ModuleId(self.module_count);
        self.module_count += 1;
        self.sink.push(&Event::Module(id, module.clone()));
        self.modules.insert(id, module);
        id
    }

    /// Declares a module unless an equal one is known.
    pub fn share(&mut self, module: Module, binary: Option<&Arc<Elf>>) -> ModuleId {
        if let Some(&id) = self.shared.get(&module) {
            return id;
        }
        let id = self.declare(module.clone());
        binary.inspect(|binary| self.sink.supply(id, binary));
        self.shared.insert(module, id);
        id
    }

    /// Maps a module into a process, or without one into the kernel.
    pub fn map(&mut self, pid: Option<u32>, addresses: Range<u64>, offset: u64, module: ModuleId) {
        let (start, end) = (ProcessAddr(addresses.start), ProcessAddr(addresses.end));
        let mapping = Mapping { start, end, offset: FileOffset(offset), module };
        self.sink.push(&pid.map_or(Event::KernelMapping(mapping), |pid| Event::Mapping { pid, mapping }));
    }

    pub fn task(&mut self, pid: u32, tid: u32, change: TaskChange) {
        self.task_at(self.now, pid, tid, change);
    }

    /// For what has come to light only since.
    pub fn task_at(&mut self, time: u64, pid: u32, tid: u32, change: TaskChange) {
        self.sink.push(&Event::Task(Task { time: self.elapsed(time), pid, tid, change }));
    }

    pub fn sample(
        &mut self,
        Weighed { pid, tid, weight, waiting_since }: Weighed,
        kernel: &[Word],
        user: UserStack,
        needs: &Needs,
        calls: Option<&Calls>,
    ) {
        // A reader tells the cause of a wait by the thread's switches.
        let state = if waiting_since.is_some() { State::Blocked } else { State::Running };
        self.counts.running += if state == State::Running { weight } else { 0 };
        self.counts.samples += u64::from(!state.is_of_waker(weight));
        let time = self.elapsed(waiting_since.unwrap_or(self.now));
        if let Some(calls) = calls {
            self.interpreted.add(pid, SampleKey { time, tid, is_waiting: state.is_waiting() }, calls);
        }
        let header = SampleHeader { time, pid, tid, metric: 0, weight, state };
        self.sink.push_sample(Sample { header, kernel, user }, needs);
    }

    pub fn stack_read(&mut self, pid: u32, tid: u32, copy: StackCopy) {
        self.sink.push(&Event::StackRead { time: self.elapsed(self.now), pid, tid, copy });
    }

    pub fn lose(&mut self, samples: u64) {
        self.counts.lost += samples;
        self.sink.push(&Event::Loss(Loss { time: self.elapsed(self.now), samples }));
    }

    pub fn flush(&mut self, followed_by: Next) -> Batch {
        self.counts.elapsed = self.elapsed(self.now);
        let mut batch = match followed_by {
            Next::More => self.sink.flush(self.counts.elapsed.saturating_sub(SECOND / 2)),
            Next::Slice => self.sink.cut(self.counts.elapsed),
            Next::Nothing => self.sink.flush(u64::MAX),
        };
        // Calls come first, so that a file that is cut short has those of all its samples.
        batch.blocks.splice(..0, self.interpreted.flush());
        self.counts.spans += self.observations.spans.len() as u64;
        batch.blocks.extend(Block::observations(&std::mem::take(&mut self.observations)));
        batch
    }

    /// A time of the machine's clock, as the file has it.
    pub fn elapsed(&self, time: u64) -> u64 {
        time.saturating_sub(self.origin)
    }
}
