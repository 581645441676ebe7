//! Turns the kernel's records, in time order, into events.

use rustc_hash::FxHashMap;

use super::attr::{Attr, has};
use super::fields::Fields;
use super::header::Header;
use super::modules::{Modules, RawMapping};
use super::records::{Record, kind};
use super::sample::{RawSample, StackBuilder};
use super::simpleperf::Additions;
use super::threads::Threads;
use super::waits::Waits;
use crate::events::{
    Arch, Event, FoundBy, Loss, MAX_WEIGHT, Sample, SampleHeader, Schedule, StackEnd, State, Task,
    TaskChange, UserStack,
};

const MISC_SWITCH_OUT: u16 = 1 << 13;
const MISC_PREEMPTED: u16 = 1 << 14;
const MISC_FILTERED: u16 = 1 << 15;

#[derive(Default)]
pub struct Translator {
    pub modules: Modules,
    pub counts: Counts,
    /// Nanoseconds since the first thing that happened.
    pub now: u64,
    origin: Option<u64>,
    has_started: bool,
    arch: Arch,
    attrs_by_id: FxHashMap<u64, usize>,
    metrics: Vec<Option<u16>>,
    counter_totals: FxHashMap<(u64, Option<u32>), u64>,
    stacks: StackBuilder,
    threads: Threads,
    waits: Waits,
}

#[derive(Default)]
pub struct Counts {
    pub samples: u64,
    pub precise_with_copies: u64,
    pub throttled: u64,
    pub malformed: u64,
    pub unusable: u64,
    /// perf ends with each event's total of lost samples, which includes those reported on the way.
    lost_on_the_way: u64,
    lost_in_totals: u64,
}

type Emit<'a> = &'a mut dyn FnMut(Event<'_>);

impl Translator {
    pub fn new(arch: Arch, header: &Header, metrics: Vec<Option<u16>>) -> Translator {
        let attrs = header.attrs.iter().enumerate();
        Translator {
            arch,
            attrs_by_id: attrs
                .flat_map(|(index, attr)| attr.ids.iter().map(move |&id| (id, index)))
                .collect(),
            metrics,
            stacks: StackBuilder::new(header.simpleperf.has_callers_in_calls),
            threads: Threads::new(header.marks_execs()),
            ..Translator::default()
        }
    }

    /// simpleperf's record of the events that it opened on the way: a count, then each one's index and id.
    pub fn add_ids(&mut self, record: &Record) {
        let mut fields = Fields(record.body.get(8..).unwrap_or_default());
        while let Some((index, id)) = fields.u64().zip(fields.u64()) {
            if index < self.metrics.len() as u64 {
                self.attrs_by_id.insert(id, index as usize);
            }
        }
    }

    pub fn attr_with_id(&self, id: u64) -> Option<usize> {
        self.attrs_by_id.get(&id).copied()
    }

    pub fn translate(&mut self, header: &Header, time: u64, attr: usize, record: &Record, emit: Emit<'_>) {
        if !std::mem::replace(&mut self.has_started, true) {
            self.modules.declare_kernel(header, emit);
        }
        // `--off-cpu` gives its records times near the end of the clock, to sort them last.
        // Code can be dated from when it was compiled, long before the recording.
        if time != 0 && time < 1 << 62 && !matches!(record.kind, kind::MMAP | kind::MMAP2 | kind::KSYMBOL) {
            self.now = self.now.max(time.saturating_sub(*self.origin.get_or_insert(time)));
        }
        let understood = match record.kind {
            kind::SAMPLE => self.sample(header, attr, record, emit),
            kind::MMAP | kind::MMAP2 => RawMapping::parse(record).map(|mapping| {
                self.threads.before_mapping(mapping.tid, &mapping.name);
                self.announce_threads(emit);
                self.modules.map(mapping, header, emit);
            }),
            kind::KSYMBOL => self.modules.kernel.add_symbol(Fields(&record.body)),
            kind::COMM | kind::FORK | kind::EXIT => {
                self.threads.apply(self.now, record, time == 0).map(|()| self.announce_threads(emit))
            }
            kind::SWITCH | kind::SWITCH_CPU_WIDE => self.switch(&header.attrs[attr], record, emit),
            kind::LOST | kind::LOST_SAMPLES => self.loss(record, emit),
            kind::THROTTLE => {
                self.counts.throttled += 1;
                Some(())
            }
            _ => Some(()),
        };
        self.counts.malformed += u64::from(understood.is_none());
    }

    pub fn end_file(&mut self, emit: Emit<'_>) {
        self.threads.end_file();
        self.announce_threads(emit);
    }

    fn announce_threads(&mut self, emit: Emit<'_>) {
        for task in self.threads.changes.drain(..) {
            if !matches!(task.change, TaskChange::Name(_)) {
                self.waits.forget(task.tid);
            }
            let event = Event::Task(task);
            self.modules.spaces.apply(&event);
            emit(event);
        }
    }

    fn sample(&mut self, header: &Header, attr: usize, record: &Record, emit: Emit<'_>) -> Option<()> {
        let (metric, attr) = (self.metrics[attr], &header.attrs[attr]);
        let Some(metric) = metric.or(attr.begins_waits.then_some(0)) else {
            self.counts.unusable += 1;
            return Some(());
        };
        let raw = RawSample::parse(attr, record.misc, &record.body)?;
        let (time, pid, tid) = (self.now, raw.pid, raw.tid);
        self.threads.before_sample(time, pid, tid, raw.is_in_user_code());
        self.announce_threads(emit);
        self.waits.end(time, tid, emit);
        self.counts.samples += 1;
        self.counts.precise_with_copies += u64::from(raw.is_precise && attr.has(has::STACK_USER));
        let (kernel, mut user) = self.stacks.build(self.arch, attr, &raw);
        complete(&mut user, &raw, self.arch, &mut self.modules, &header.simpleperf, emit);
        if attr.begins_waits {
            let header = SampleHeader { time, pid, tid, metric, ..SampleHeader::default() };
            self.waits.begin(Sample { header, kernel, user });
            return Some(());
        }
        let mut emit_sample = |metric, weight| {
            let header = SampleHeader { time, pid, tid, metric, weight, state: State::Running };
            emit(Event::Sample(Sample { header, kernel, user }));
        };
        if raw.counters.is_empty() {
            emit_sample(metric, raw.period);
        }
        for (id, total) in raw.counters {
            let metric = self.metrics[*self.attrs_by_id.get(&id)?];
            let previous = self.counter_totals.insert((id, attr.is_inherited().then_some(tid)), total);
            if let (Some(metric), weight @ 1..MAX_WEIGHT) =
                (metric, total.saturating_sub(previous.unwrap_or(0)))
            {
                emit_sample(metric, weight);
            }
        }
        Some(())
    }

    fn switch(&mut self, attr: &Attr, record: &Record, emit: Emit<'_>) -> Option<()> {
        let thread = attr.thread_position()?.read(&record.body)?;
        let to = match (record.misc & MISC_SWITCH_OUT, record.misc & MISC_PREEMPTED) {
            (0, _) => Schedule::Running,
            (_, 0) => Schedule::Blocked,
            _ => Schedule::Preempted,
        };
        let (pid, tid) = (thread as u32, (thread >> 32) as u32);
        match to {
            Schedule::Running => self.waits.end(self.now, tid, emit),
            Schedule::Preempted => self.waits.mark_preempted(tid),
            Schedule::Blocked => {}
        }
        // Every CPU's idle task has the id zero, and a thread that has exited has none.
        if tid != 0 && tid != u32::MAX {
            emit(Event::Task(Task { time: self.now, pid, tid, change: TaskChange::Switch(to) }));
        }
        Some(())
    }

    fn loss(&mut self, record: &Record, emit: Emit<'_>) -> Option<()> {
        let mut fields = Fields(&record.body);
        let counts = &mut self.counts;
        let before = counts.lost_on_the_way.max(counts.lost_in_totals);
        if record.kind == kind::LOST {
            let (_id, lost) = (fields.u64()?, fields.u64().filter(|&lost| lost < MAX_WEIGHT)?);
            counts.lost_on_the_way = counts.lost_on_the_way.saturating_add(lost);
        } else if record.misc & MISC_FILTERED == 0 {
            counts.lost_in_totals =
                counts.lost_in_totals.saturating_add(fields.u64().filter(|&lost| lost < MAX_WEIGHT)?);
        }
        if let samples @ 1.. = counts.lost_on_the_way.max(counts.lost_in_totals) - before {
            emit(Event::Loss(Loss { time: self.now, samples }));
        }
        Some(())
    }
}

/// Gives a stack's frames the mappings that they lack, and its end where the carried names tell it.
fn complete(
    user: &mut UserStack<'_>,
    raw: &RawSample<'_>,
    arch: Arch,
    modules: &mut Modules,
    carried: &Additions,
    emit: Emit<'_>,
) {
    // Under a sample in the kernel, the registers may be those of a program that is gone.
    let is_leaf_certain = raw.is_in_user_code();
    let mut cover =
        |address, is_certain| modules.cover(raw.pid, arch.unsigned(address), is_certain, carried, emit);
    match user {
        UserStack::Copy { registers, .. } => {
            registers.get(arch.pc()).into_iter().for_each(|pc| cover(pc.0, is_leaf_certain))
        }
        UserStack::Frames { frames, end } => {
            let is_unwound = matches!(frames, [_, (_, FoundBy::Cfi), ..]);
            let count = if is_unwound || carried.symbol_map(raw.pid).is_some() { frames.len() } else { 1 };
            for (depth, (address, _)) in frames.iter().take(count).enumerate() {
                cover(address.0, is_unwound || depth == 0 && is_leaf_certain);
            }
            if let ([.., _, (outermost, _)], StackEnd::NoUnwindInfo) = (frames, *end)
                && modules.is_thread_start(raw.pid, outermost.0.wrapping_sub(1), carried)
            {
                *end = StackEnd::Root;
            }
        }
    }
}
