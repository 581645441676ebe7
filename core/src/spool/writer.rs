//! Turns events into blocks. It compresses nothing and writes nothing, so it never waits.

use rustc_hash::{FxHashMap, FxHashSet};

use super::columns::{Entry, EventColumns, MAX_FRAMES};
use super::container::Block;
use super::image::MAX_IMAGE_BYTES;
use super::stack_encoder::{StackEncoder, StackHistory};
use super::wire::{self, Wire};
use super::{WHOLE_LIVES, kind};
use crate::address::ProcessAddr;
use crate::events::{
    Clock, Code, Event, Finding, FoundBy, Mapping, Module, ModuleId, Needs, Run, Sample, SampleHeader,
    StackCopy, StackEnd, StackMode, Task, TaskChange, Totals, UserStack,
};
use crate::spaces::AddressSpaces;

const BLOCK_SIZE: usize = 4 << 20;
const SEGMENT_SIZE: usize = 32 << 20;
const SEGMENT_NANOSECONDS: u64 = 60_000_000_000;
/// The memory that all threads' histories may take before they are dropped.
const HISTORY_BUDGET: usize = 20 << 20;
/// A reader keeps the images that we drop, until the segment ends. This leaves it room for one more copy.
const READER_BUDGET: usize = MAX_IMAGE_BYTES - (48 << 20);

pub struct Writer {
    run: Run,
    spaces: AddressSpaces,
    modules: FxHashMap<ModuleId, Module>,
    /// The pid and name of each live thread, which each segment restates.
    names: FxHashMap<u32, (u32, String)>,
    encoder: StackEncoder,
    segment: Segment,
    time: u64,
    finished: Vec<Block>,
}

pub struct Batch {
    pub blocks: Vec<Block>,
    /// Code that the blocks are the first to point at. Its `Embedded` should precede them.
    pub new_code: Vec<Code>,
}

/// What the reader has learnt since the last point at which it could have started.
#[derive(Default)]
struct Segment {
    number: u32,
    blocks: u32,
    size: usize,
    start_time: u64,
    last_time: u64,
    declared: FxHashSet<ModuleId>,
    threads: FxHashMap<u32, ThreadHistory>,
    history_size: usize,
    /// The most that a reader's images can take.
    reader_size: usize,
}

#[derive(Default)]
struct ThreadHistory {
    copies: Remembered,
    reads: Remembered,
    /// Outermost first.
    frames: Vec<(Option<Code>, FoundBy)>,
}

#[derive(Default)]
struct Remembered {
    history: StackHistory,
    /// Its size after its latest copy, even if it has been dropped since.
    latest_size: usize,
}

impl Block {
    pub fn run(run: &Run) -> Block {
        Block::new(kind::RUN, &wire::Run::pack(run.clone()))
    }

    pub fn modules(modules: impl IntoIterator<Item = (ModuleId, Module)>) -> Block {
        let stored = modules.into_iter().map(|(id, module)| (id, wire::Module::pack(module)));
        Block::new(kind::MODULES, &stored.collect::<Vec<_>>())
    }

    pub fn clock(clock: Clock) -> Block {
        Block::new(kind::CLOCK, &wire::Clock::pack(clock))
    }

    pub fn findings(findings: &[Finding]) -> Block {
        Block::new(kind::FINDINGS, &findings.iter().cloned().map(wire::Finding::pack).collect::<Vec<_>>())
    }

    pub fn totals(totals: &Totals) -> Block {
        Block::new(kind::TOTALS, &wire::Totals::pack(totals.clone()))
    }
}

impl Writer {
    pub fn new(run: &Run) -> Writer {
        Writer {
            run: run.clone(),
            spaces: AddressSpaces::default(),
            modules: FxHashMap::default(),
            names: FxHashMap::default(),
            encoder: StackEncoder::new(run.arch, run.stacks == StackMode::Full),
            segment: Segment::default(),
            time: 0,
            finished: opening_blocks(run),
        }
    }

    /// Takes events in time order, with addresses and copies as the machine held them.
    pub fn push(&mut self, event: &Event) {
        self.spaces.apply(event);
        match event {
            Event::Module(id, module) => drop(self.modules.insert(*id, module.clone())),
            Event::Mapping { pid, mapping } => self.mapping(*pid, *mapping),
            Event::KernelMapping(_) => {}
            Event::Task(task) => self.task(task),
            Event::Sample(sample) => self.sample(sample, &Needs::default()),
            &Event::StackRead { time, pid, tid, copy } => {
                self.stamp(time, pid, tid);
                let fresh = self.copy(pid, tid, copy, None, |thread| &mut thread.reads);
                self.columns().entries.push(if fresh { Entry::FreshStackRead } else { Entry::StackRead });
            }
            Event::Loss(loss) => {
                self.columns().entries.push(Entry::Loss);
                self.columns().losses.push(Wire::pack(*loss));
            }
        }
        self.end_block_if_full();
    }

    /// Takes a sample, and keeps what it is known to need.
    pub fn push_sample(&mut self, sample: &Sample, needs: &Needs) {
        self.sample(sample, needs);
        self.end_block_if_full();
    }

    /// Takes a sample that was unwound while recording: innermost first, kernel frames included.
    pub fn push_unwound(
        &mut self,
        header: &SampleHeader,
        frames: impl DoubleEndedIterator<Item = (Code, FoundBy)>,
        end: StackEnd,
    ) {
        self.header(header);
        self.columns().kernel.push(0);
        self.frames(header.tid, frames.rev().map(|(code, found_by)| (Some(code), found_by)).collect(), end);
        self.end_block_if_full();
    }

    pub fn spaces(&self) -> &AddressSpaces {
        &self.spaces
    }

    /// Hands over everything pushed so far.
    pub fn flush(&mut self) -> Batch {
        self.end_block();
        let new_code = std::mem::take(&mut self.encoder.new_code);
        Batch { blocks: std::mem::take(&mut self.finished), new_code }
    }

    /// Hands over everything too, and makes what follows from `time` on need none of it.
    pub fn cut(&mut self, time: u64) -> Batch {
        if !self.encoder.columns.entries.is_empty() {
            self.seal_columns();
        }
        let batch = self.flush();
        self.time = time;
        self.encoder.forget_reported();
        self.start_segment();
        batch
    }

    /// For a module that nothing will mention again.
    pub fn forget(&mut self, module: ModuleId) {
        // A module is declared with the block that mentions it.
        if !self.encoder.mentioned.is_empty() {
            self.seal_columns();
        }
        self.modules.remove(&module);
    }

    pub fn name_of(&self, tid: u32) -> &str {
        self.names.get(&tid).map_or("", |(_, name)| name)
    }

    /// The pid and tid of each thread that has not ended.
    pub fn threads(&self) -> impl Iterator<Item = (u32, u32)> {
        self.names.iter().map(|(&tid, &(pid, _))| (pid, tid))
    }

    fn columns(&mut self) -> &mut EventColumns {
        &mut self.encoder.columns
    }

    /// Only full copies hold raw addresses, so only they need mappings to be read.
    fn mapping(&mut self, pid: u32, mapping: Mapping) {
        if self.run.stacks == StackMode::Full {
            self.columns().entries.push(Entry::Mapping);
            self.columns().mappings.push((pid, Wire::pack(mapping)));
            self.encoder.mentioned.push(mapping.module);
        }
    }

    fn task(&mut self, &Task { time, pid, tid, ref change }: &Task) {
        match change {
            TaskChange::Name(name) | TaskChange::Exec { name } => {
                self.names.insert(tid, (pid, name.clone()));
            }
            TaskChange::Start { parent_tid, .. } => {
                let inherited = self.names.get(parent_tid).map(|(_, name)| name.clone());
                self.names.insert(tid, (pid, inherited.unwrap_or_default()));
            }
            TaskChange::Exit => {
                self.names.remove(&tid);
                if let Some(thread) = self.segment.threads.remove(&tid) {
                    for stack in [thread.copies, thread.reads] {
                        self.segment.history_size -= stack.history.size();
                        self.segment.reader_size -= stack.latest_size;
                    }
                }
            }
            TaskChange::Switch(_) | TaskChange::CpuTime { .. } => {}
        }
        self.stamp(time, pid, tid);
        self.columns().entries.push(Entry::Task);
        self.columns().tasks.push(Wire::pack(change.clone()));
    }

    fn sample(&mut self, sample: &Sample, needs: &Needs) {
        let SampleHeader { pid, tid, .. } = sample.header;
        self.header(&sample.header);
        self.columns().kernel.push(sample.kernel.len() as u32);
        for word in sample.kernel {
            let token = self.encoder.code_token(self.spaces.kernel().code_at(ProcessAddr(word.0)));
            self.columns().kernel.push(token);
        }
        let space = self.spaces.process(pid);
        match sample.user {
            UserStack::Copy { registers, copy } => {
                // A copy starts at the stack pointer, so one number serves for both.
                let start = registers.get(self.run.arch.sp()).map_or(copy.start, |sp| sp.0);
                let skipped = usize::try_from(start.wrapping_sub(copy.start)).unwrap_or(usize::MAX);
                let copy = StackCopy { start, bytes: copy.bytes.get(skipped..).unwrap_or_default() };
                // A wait's sample comes long after its stack was looked at.
                let is_outdated = needs.slots.is_some() && needs.version != space.version();
                let needs = if is_outdated { &Needs::default() } else { needs };
                self.encoder.registers(registers, needs, start, space);
                let fresh = self.copy(pid, tid, copy, needs.slots.as_deref(), |thread| &mut thread.copies);
                self.columns().entries.push(if fresh { Entry::FreshCopy } else { Entry::Copy });
            }
            UserStack::Frames { frames, end } => {
                let frames = frames.iter().rev().map(|(word, by)| (space.code_at(ProcessAddr(word.0)), *by));
                self.frames(tid, frames.collect(), end);
            }
        }
    }

    fn header(&mut self, header: &SampleHeader) {
        self.stamp(header.time, header.pid, header.tid);
        self.columns().metrics.push(header.metric);
        self.columns().weights.push(header.weight);
        self.columns().states.push(Wire::pack(header.state));
    }

    fn stamp(&mut self, time: u64, pid: u32, tid: u32) {
        let previous = std::mem::replace(&mut self.segment.last_time, time);
        self.time = self.time.max(time);
        self.columns().times.push(time.wrapping_sub(previous) as i64);
        self.columns().pids.push(pid);
        self.columns().tids.push(tid);
    }

    fn copy(
        &mut self,
        pid: u32,
        tid: u32,
        copy: StackCopy,
        slots: Option<&[u64]>,
        choose: fn(&mut ThreadHistory) -> &mut Remembered,
    ) -> bool {
        let segment = &mut self.segment;
        if segment.history_size > HISTORY_BUDGET {
            for thread in segment.threads.values_mut() {
                (thread.copies.history, thread.reads.history) = Default::default();
            }
            segment.history_size = 0;
        }
        let Remembered { history, latest_size } = choose(segment.threads.entry(tid).or_default());
        segment.history_size -= history.size();
        let fresh = self.encoder.copy(history, copy, slots, self.spaces.process(pid));
        segment.history_size += history.size();
        segment.reader_size -= std::mem::replace(latest_size, history.size());
        segment.reader_size += history.size();
        fresh
    }

    fn frames(&mut self, tid: u32, mut frames: Vec<(Option<Code>, FoundBy)>, end: StackEnd) {
        frames.drain(..frames.len().saturating_sub(MAX_FRAMES));
        let previous = &mut self.segment.threads.entry(tid).or_default().frames;
        let kept = std::iter::zip(&frames, &*previous).take_while(|(new, old)| new == old).count();
        self.encoder.columns.frames.extend([kept as u32, (frames.len() - kept) as u32]);
        for &(code, found_by) in &frames[kept..] {
            let token = self.encoder.code_token(code);
            self.encoder.columns.frames.push(token);
            self.encoder.columns.found_by.push(Wire::pack(found_by));
        }
        *previous = frames;
        self.columns().stack_ends.push(Wire::pack(end));
        self.columns().entries.push(Entry::Frames);
    }

    fn is_block_full(&self) -> bool {
        self.encoder.columns.size() > BLOCK_SIZE
    }

    fn end_block_if_full(&mut self) {
        if self.is_block_full() || self.segment.reader_size > READER_BUDGET {
            self.end_block();
        }
    }

    fn end_block(&mut self) {
        if self.encoder.columns.entries.is_empty() {
            return;
        }
        self.seal_columns();
        let age = self.time - self.segment.start_time;
        let is_full = self.segment.size > SEGMENT_SIZE || self.segment.reader_size > READER_BUDGET;
        if is_full || age > SEGMENT_NANOSECONDS {
            self.start_segment();
        }
    }

    /// While a segment is being started, a full block must not start another.
    fn seal_if_full(&mut self) {
        if self.is_block_full() {
            self.seal_columns();
        }
    }

    fn seal_columns(&mut self) {
        let undeclared = self.encoder.mentioned.drain(..).filter(|id| self.segment.declared.insert(*id));
        let modules: Vec<_> =
            undeclared.filter_map(|id| Some((id, self.modules.get(&id)?.clone()))).collect();
        if !modules.is_empty() {
            self.finished.push(Block::modules(modules));
        }
        let columns = std::mem::take(&mut self.encoder.columns);
        let columns = EventColumns { segment: self.segment.number, index: self.segment.blocks, ..columns };
        let block = Block::new(kind::EVENTS, &columns);
        self.segment.blocks += 1;
        self.segment.size += block.payload.len();
        self.finished.push(block);
    }

    fn start_segment(&mut self) {
        self.segment =
            Segment { number: self.segment.number + 1, start_time: self.time, ..Segment::default() };
        self.encoder.start_segment();
        self.finished.extend(opening_blocks(&self.run));
        for (tid, (pid, name)) in self.names.clone() {
            self.task(&Task { time: self.time, pid, tid, change: TaskChange::Name(name) });
            self.seal_if_full();
        }
        let spaces = std::mem::take(&mut self.spaces);
        for (pid, space) in spaces.processes() {
            for mapping in space.mappings() {
                self.mapping(pid, *mapping);
                self.seal_if_full();
            }
        }
        self.spaces = spaces;
    }
}

fn opening_blocks(run: &Run) -> Vec<Block> {
    let promises = run.off_cpu.then(|| Block::new(kind::PROMISES, &vec![WHOLE_LIVES]));
    std::iter::once(Block::run(run)).chain(promises).collect()
}
