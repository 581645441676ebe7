//! The merging thread: puts records in time order, works out what they mean, and encodes them.

mod alarms;
mod binaries;
mod brief;
mod cgroups;
mod compilers;
mod deep;
mod go_calls;
mod host;
mod interpreted;
mod jit;
mod jit_files;
mod kernel_code;
mod moved;
mod needs;
mod onlooker;
mod processes;
mod reads;
mod samples;
mod sink;
mod slices;
mod stream;
mod survey;
#[cfg(test)]
mod tests;
mod traced;
mod waits;
mod wakings;

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::mpsc::SyncSender;

use unspool_core::address::{FileOffset, ProcessAddr};
use unspool_core::events::{Embedded, Finding, ModuleId, ModuleKind, Run, Schedule, TaskChange, Waking};

pub use alarms::Alarms;
pub use compilers::Compiler;
pub use interpreted::Interpreted;
pub use survey::Survey;

use brief::BriefThreads;
use cgroups::Cgroups;
use deep::DeepStacks;
use go_calls::GoCalls;
use host::{Host, ThisMachine};
use kernel_code::KernelCode;
use moved::MovedCode;
use needs::Sieve;
use onlooker::Onlooker;
use processes::Processes;
use reads::Read;
use stream::{Next, Stream, Weighed};
use traced::Traced;
use waits::{Arrival, Waits};

use super::batch::{Batch, Intake, Record, RecordKind, is_visible};
use super::clock::{MILLISECOND, SECOND};
use super::interpreters::{CallReader, Interpreters};
use super::namespaces;
use super::output::{BinaryCode, Instalment};
use super::stacks::{Layout, StackIndex, Stacks};

/// With the longest that a batch waits, this writes at least once a second.
const FLUSH_INTERVAL: u64 = 750 * MILLISECOND;
/// For a machine that is always recorded, at least every other second.
const FRUGAL_FLUSH_INTERVAL: u64 = 1400 * MILLISECOND;

pub struct Merger {
    stream: Stream,
    processes: Processes,
    sieve: Sieve,
    deep: DeepStacks,
    go_calls: GoCalls,
    waits: Waits,
    traced: Traced,
    allows_excerpts: bool,
    off_cpu: bool,
    has_begun: bool,
    kernel: KernelCode,
    interpreters: Arc<Interpreters>,
    call_reader: CallReader,
    /// How many modules have been searched for an interpreter, and the names that this gave.
    searched: u32,
    interpreter_names: Vec<Embedded>,
    /// How many of those this slice has.
    names_written: usize,
    cgroups: Option<Cgroups>,
    alarms: Alarms,
    /// The last instalments of slices, until they are sent.
    ends_of_slices: Vec<Instalment>,
    /// When it next looks for threads whose end was not reported.
    next_roll_call: u64,
    next_tidying: u64,
    /// These two make up for what perf events miss.
    moved: Option<MovedCode>,
    brief: Option<BriefThreads>,
    /// What this thread read from live processes, until the records catch up with its time.
    reads: VecDeque<Read>,
    /// Threads that are ending, as time, pid and tid.
    exits: VecDeque<(u64, u32, u32)>,
    /// The kernel reports a thread's end before its CPU time, and may sample the rest of its exit too.
    exit_delay: u64,
    flush_interval: u64,
}

/// What is being recorded, beside what its `Run` says.
#[derive(Default)]
pub struct Scope {
    pub whole_machine: bool,
    pub is_frugal: bool,
    pub allows_excerpts: bool,
    pub cpus: usize,
    pub alarms: Alarms,
}

/// What only the merging thread knows at the end.
#[derive(Default)]
pub struct Merged {
    pub findings: Vec<Finding>,
    /// The processes that had not ended.
    pub survivors: Vec<u32>,
    pub compilers: Vec<Compiler>,
}

impl Merger {
    pub fn new(run: &Run, origin: u64, scope: Scope, interpreters: &Arc<Interpreters>) -> Merger {
        Merger::with_host(Rc::new(ThisMachine), run, origin, scope, interpreters)
    }

    fn with_host(
        host: Rc<dyn Host>,
        run: &Run,
        origin: u64,
        Scope { whole_machine, is_frugal, allows_excerpts, cpus, alarms }: Scope,
        interpreters: &Arc<Interpreters>,
    ) -> Merger {
        let mut stream = Stream::new(run, origin);
        let (period, is_perf) = (SECOND / u64::from(run.frequency), run.sampler == "perf");
        Merger {
            kernel: if run.kernel_samples { KernelCode::declare(&mut stream) } else { KernelCode::default() },
            stream,
            interpreters: interpreters.clone(),
            call_reader: CallReader::new(interpreters),
            searched: 0,
            interpreter_names: Vec::new(),
            names_written: 0,
            cgroups: whole_machine.then(Cgroups::new).flatten(),
            alarms,
            ends_of_slices: Vec::new(),
            next_roll_call: 0,
            next_tidying: 0,
            processes: Processes::new(host, Onlooker::new(!is_perf, is_frugal)),
            traced: Traced::default(),
            sieve: Sieve::new(run, cpus),
            deep: DeepStacks::new(period),
            go_calls: GoCalls::default(),
            waits: Waits::new(run.sampler == "ptrace", namespaces::is_in_pid_namespace()),
            allows_excerpts,
            off_cpu: run.off_cpu,
            has_begun: false,
            moved: is_perf.then(|| MovedCode::new(period, is_frugal)),
            brief: (is_perf && !whole_machine).then(|| BriefThreads::new(period)),
            reads: VecDeque::new(),
            exits: VecDeque::new(),
            flush_interval: if is_frugal { FRUGAL_FLUSH_INTERVAL } else { FLUSH_INTERVAL },
            exit_delay: if whole_machine { 20 * MILLISECOND } else { MILLISECOND },
        }
    }

    /// Works until the samples end, or the output does. That thread then has the reason.
    pub fn run(mut self, mut intake: Intake, output: SyncSender<Instalment>) -> Merged {
        let mut flushed = 0;
        while let Some(mut batch) = intake.take() {
            self.find_moved_code(&batch, &mut intake);
            self.merge(&batch);
            self.advise(&mut batch);
            intake.give_back(batch);
            self.find_interpreters();
            self.read_live_stacks();
            if self.has_begun {
                self.reads.extend(
                    self.processes.onlooker.look(&mut self.stream).into_iter().map(Read::CommandLine),
                );
            }
            self.alarms.look_at_spans(&self.stream.observations.spans);
            if self.ends_of_slices.drain(..).try_for_each(|instalment| output.send(instalment).ok()).is_none()
            {
                return Merged::default();
            }
            if self.stream.now() >= flushed + self.flush_interval {
                flushed = self.stream.now();
                self.waits.checkpoint(&mut self.stream);
                if output.send(self.flush(Next::More)).is_err() {
                    return Merged::default();
                }
            }
        }
        let (last, merged) = self.finish();
        let _ = output.send(last);
        merged
    }

    fn find_interpreters(&mut self) {
        let count = self.stream.module_count();
        for id in (std::mem::replace(&mut self.searched, count)..count).map(ModuleId) {
            let module = self.stream.module(id);
            let binary = || self.processes.binaries.binary(id, module);
            let name = self.interpreters.notice(id, module, binary);
            self.interpreter_names.extend(name.map(|name| Embedded::names(id, vec![name])));
        }
        if let Some(mut hosts) = self.interpreters.hosts() {
            hosts.forget(|pid| self.processes.is_alive(pid), |id| self.stream.has_module(id));
        }
    }

    fn finish(mut self) -> (Instalment, Merged) {
        while let Some(read) = self.reads.pop_front() {
            self.apply(read);
        }
        for &(due, _, tid) in &self.exits {
            self.waits.end_thread(due - self.exit_delay, tid, &mut self.stream);
            self.traced.end_thread(tid, &mut self.stream);
        }
        self.traced.end_threads(None, |tid| self.waits.is_waiting_with_stack(tid), &mut self.stream);
        self.processes.onlooker.finish(&mut self.stream);
        self.waits.end_threads(None, &mut self.stream);
        let survivors = self.processes.pids();
        survivors.iter().for_each(|&pid| self.processes.jits.end(pid));
        let last = self.flush(Next::Nothing);
        self.alarms.voice_doubts();
        (last, Merged { findings: self.findings(), survivors, compilers: self.processes.jits.compilers })
    }

    /// Of the run so far.
    fn findings(&self) -> Vec<Finding> {
        let brief = self.brief.as_ref().and_then(BriefThreads::finding);
        let own = [brief, self.processes.onlooker.finding(), self.kernel.finding()];
        own.into_iter().flatten().chain(self.interpreters.findings()).collect()
    }

    fn merge(&mut self, batch: &Batch) {
        let mut layout = Layout::default();
        for record in &batch.records {
            self.advance(record.time);
            self.take(record, batch.stacks_of(record), &mut layout);
        }
        self.advance(batch.until);
        if batch.lost > 0 {
            self.stream.lose(batch.lost);
        }
    }

    /// Moves on to `time`, past whatever was held back until then.
    fn advance(&mut self, time: u64) {
        while let Some(read) = self.reads.pop_front_if(|read| read.time() <= time) {
            self.stream.advance(read.time());
            self.apply(read);
        }
        while let Some((due, pid, tid)) = self.exits.pop_front_if(|(due, ..)| *due <= time) {
            self.stream.advance(due);
            self.exit(due, pid, tid);
        }
        self.stream.advance(time);
    }

    fn take(
        &mut self,
        &Record { time, pid, tid, ref kind, .. }: &Record,
        stacks: &Stacks,
        layout: &mut Layout,
    ) {
        match kind {
            &RecordKind::Sample { weight, stack } => {
                let weighed = Weighed { pid, tid, weight, waiting_since: None };
                self.sample(time, weighed, stacks.laid_out(stack, layout), stacks.calls(stack));
            }
            &RecordKind::Leaving(stack) => {
                if self.ensure_known(pid, tid) {
                    let ((kernel, user), mut own_registers) = (stacks.get(stack), None);
                    let user =
                        self.traced.without_probes(tid, kernel, user, &mut own_registers, &self.stream);
                    let user = self.user_stack(pid, tid, kernel, user);
                    let needs = self.needs(pid, user);
                    // A thread that is still in this wait can be read late.
                    let calls =
                        stacks.calls(stack).cloned().or_else(|| self.call_reader.read(pid, tid, user));
                    self.waits.place(tid, self.kernel.frames(kernel, &self.stream), user, needs, calls);
                }
            }
            &RecordKind::Waking { woken, stack } => {
                if let Some(woken) = self.waits.wake(time, woken, tid) {
                    let stack = stack.filter(|_| self.processes.knows(pid, tid));
                    self.waking(pid, tid, woken, stack, stacks);
                }
            }
            RecordKind::Hit(hit) => {
                self.ensure_known(pid, tid);
                self.traced.hit(time, pid, tid, hit, &mut self.stream);
            }
            // The next return may be that of another call.
            RecordKind::LostHits => self.traced.end_threads(None, |_| false, &mut self.stream),
            &RecordKind::OuterId(id) => self.waits.note_outer_id(tid, id),
            RecordKind::Mapping(region) => {
                self.ensure_known(pid, tid);
                self.processes.map(pid, tid, region, &mut self.stream);
                if let Some(mut hosts) = self.interpreters.hosts() {
                    let mapping = self.stream.space(pid).mapping_at(ProcessAddr(region.addresses.start));
                    hosts.notice(pid, mapping.copied().as_slice());
                }
            }
            &RecordKind::Task(TaskChange::Switch(to)) => {
                if self.ensure_known(pid, tid) {
                    if let Some(length) = self.waits.waited(tid, time).filter(|_| to == Schedule::Running) {
                        self.traced.stood_still(tid, time - length..time);
                    }
                    self.switch(time, tid, to);
                }
            }
            RecordKind::Task(change) => self.change(pid, tid, change.clone()),
            RecordKind::Running => self.adopt(pid, None),
            RecordKind::Began => {
                self.has_begun = true;
                if self.off_cpu {
                    self.processes.pids().into_iter().for_each(|pid| self.adopt(pid, None));
                }
            }
            RecordKind::Gap => self.processes.mark_all_stale(),
            &RecordKind::Cgroup(id) => {
                self.ensure_known(pid, tid);
                self.cgroups.iter_mut().for_each(|cgroups| cgroups.observe(tid, id, &mut self.stream));
            }
            RecordKind::Cut(cut) => self.cut(cut),
        }
    }

    fn waking(&mut self, pid: u32, tid: u32, woken_tid: u32, stack: Option<StackIndex>, stacks: &Stacks) {
        let now = self.stream.now();
        if let Some(stack) = stack {
            let (user, weighed) =
                (stacks.get(stack).1, Weighed { pid, tid, weight: 0, waiting_since: Some(now) });
            let needs = self.needs(pid, user);
            self.stream.sample(weighed, &[], user, &needs, stacks.calls(stack));
        }
        let (time, waker_tid) = (self.stream.elapsed(now), is_visible(pid, tid).then_some(tid));
        self.stream.observations.wakings.push(Waking { time, woken_tid, waker_tid });
    }

    fn change(&mut self, pid: u32, tid: u32, change: TaskChange) {
        if let Some(brief) = self.brief.as_mut().filter(|_| self.has_begun) {
            brief.follow(self.stream.now(), tid, &change);
        }
        let now = self.stream.now();
        let heir_of = match change {
            TaskChange::Start { parent_tid, .. } => Some(parent_tid),
            TaskChange::Exec { .. } => Some(tid),
            _ => None,
        };
        // Where waits are recorded, a thread has time before its first sample says where it is.
        let cgroup = heir_of.filter(|_| self.off_cpu).and_then(|tid| self.cgroups.as_ref()?.of(tid));
        let arrival = match change {
            TaskChange::Exit => return self.exits.push_back((now + self.exit_delay, pid, tid)),
            TaskChange::Start { parent_pid, parent_tid } => {
                self.ensure_known(parent_pid, parent_tid);
                self.reuse(tid);
                Some(Arrival::Born)
            }
            TaskChange::Exec { .. } => {
                self.reuse(tid);
                // Any of them may have become the new program, under the id of the first.
                self.waits.end_threads(Some(pid), &mut self.stream);
                self.traced.end_threads(Some(pid), |_| false, &mut self.stream);
                Some(Arrival::Exec)
            }
            TaskChange::Name(_) | TaskChange::Switch(_) | TaskChange::CpuTime { .. } => None,
        };
        let is_unknown = matches!(change, TaskChange::Name(_)) && !self.processes.knows(pid, tid);
        self.processes.change(now, pid, tid, change, &mut self.stream);
        if let (Some(cgroups), Some(cgroup)) = (&mut self.cgroups, cgroup) {
            cgroups.set(tid, cgroup, &mut self.stream);
        }
        let found = (is_unknown && !self.waits.knows(tid)).then_some(Arrival::Found { is_runnable: true });
        // /proc is read later than the records were written. If it has shown a new thread already, this replaces that.
        if let Some(arrival) = arrival.or(found) {
            self.follow(pid, tid, arrival);
        }
    }

    /// Makes way for a new thread or program with this thread id.
    fn reuse(&mut self, tid: u32) {
        match self.exits.iter().position(|exit| exit.2 == tid).and_then(|index| self.exits.remove(index)) {
            Some((due, pid, _)) => self.exit(due, pid, tid),
            None => self.deep.forget(tid),
        }
        self.cgroups.iter_mut().for_each(|cgroups| cgroups.forget(tid));
    }

    fn exit(&mut self, due: u64, pid: u32, tid: u32) {
        let time = due - self.exit_delay;
        self.deep.forget(tid);
        self.go_calls.forget(tid);
        self.cgroups.iter_mut().for_each(|cgroups| cgroups.forget(tid));
        self.moved.iter_mut().for_each(|moved| moved.forget(tid));
        self.waits.end_thread(time, tid, &mut self.stream);
        self.traced.end_thread(tid, &mut self.stream);
        self.processes.change(time, pid, tid, TaskChange::Exit, &mut self.stream);
    }

    fn follow(&mut self, pid: u32, tid: u32, arrival: Arrival) {
        if self.off_cpu && self.has_begun {
            self.waits.follow(pid, tid, arrival, &mut self.stream);
            if let (Some(cgroups), Arrival::Found { .. }) = (&mut self.cgroups, arrival) {
                cgroups.look_up(tid, &mut self.stream);
            }
        }
    }

    fn switch(&mut self, time: u64, tid: u32, to: Schedule) {
        if let Some(length) = self.waits.waited(tid, time).filter(|_| to == Schedule::Running) {
            self.alarms.look_at_wait(length, || self.stream.thread_name(tid));
        }
        // A thread's last switch is not a wait.
        if to != Schedule::Blocked || self.exits.iter().all(|exit| exit.2 != tid) {
            self.waits.switch(time, tid, to, &mut self.stream);
        }
    }

    /// Makes sure that a thread is known, and says whether it is.
    fn ensure_known(&mut self, pid: u32, tid: u32) -> bool {
        self.processes.knows(pid, tid) || {
            self.adopt(pid, Some(tid));
            self.processes.knows(pid, tid)
        }
    }

    fn adopt(&mut self, pid: u32, new_thread: Option<u32>) {
        for (tid, is_runnable) in self.processes.adopt(pid, new_thread, &mut self.stream) {
            if !self.waits.knows(tid) {
                self.follow(pid, tid, Arrival::Found { is_runnable });
            }
        }
    }

    /// Everything since the last flush, and the code in it that the output has to describe.
    fn flush(&mut self, followed_by: Next) -> Instalment {
        self.alarms.look_at_spans(&self.stream.observations.spans);
        self.alarms.spans_seen = 0;
        let batch = self.stream.flush(followed_by);
        let mut new_code: BTreeMap<ModuleId, Vec<FileOffset>> = BTreeMap::new();
        for code in batch.new_code {
            new_code.entry(code.module).or_default().push(code.offset);
        }
        let mut instalment =
            Instalment { blocks: batch.blocks, counts: self.stream.counts, ..Instalment::default() };
        for (id, offsets) in new_code {
            match self.stream.module(id).kind {
                ModuleKind::Kernel => {
                    instalment
                        .kernel
                        .extend(self.kernel.images.get(&id).map(|image| (id, image.clone(), offsets)));
                }
                ModuleKind::Jit => self.processes.jits.want(id, &offsets),
                ModuleKind::File | ModuleKind::Vdso => {
                    let (module, binary) =
                        (self.stream.module(id).clone(), self.processes.binary(id, &mut self.stream));
                    instalment.binaries.extend(binary.map(|binary| BinaryCode {
                        id,
                        module,
                        binary,
                        offsets,
                    }));
                }
                // Its frames come with their names.
                ModuleKind::Symbolic => {}
            }
        }
        instalment.names = self.processes.jits.names();
        let written = std::mem::replace(&mut self.names_written, self.interpreter_names.len());
        instalment.names.extend_from_slice(&self.interpreter_names[written..]);
        instalment
    }
}
