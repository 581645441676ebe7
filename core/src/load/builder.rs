//! Gathers unwound samples into a profile whose locations are not yet named.

use rustc_hash::FxHashMap;

use super::tasks::Tasks;
use crate::events::{self, Event, HaltedThread, MAX_WEIGHT, SampleHeader, StackEnd, State, Task, TaskChange};
use crate::profile::{
    LocationId, Loss, MAX_DEPTH, ProcessId, Profile, RunId, Sample, Snapshot, StackId, StackInterner,
    StackNode,
};
use crate::source::{Allowance, Source};
use crate::unwind::{Frame, Site, SiteTable, Unwound};

/// Memory, counted in stack nodes of 12 bytes, their share of the index included.
pub(super) const NODES: Allowance = Allowance { base: 12 << 20, per_kib: 256 << 10 };
pub(super) const EFFORT: Allowance = Allowance { base: 1 << 28, per_kib: 8 << 20 };

/// Half the size of an `Option`, in a table with two places for every code.
const UNSEEN: LocationId = LocationId(u32::MAX);

#[derive(Default)]
pub(super) struct Builder {
    before: Spent,
    most_nodes: u64,
    most_effort: u64,
    is_too_deep: bool,
    tasks: Tasks,
    samples: Vec<Sample>,
    snapshots: Vec<Snapshot>,
    losses: Vec<Loss>,
    stacks: StackInterner,
    /// By location, and the way back.
    sites: Vec<Site>,
    locations: Vec<LocationId>,
    /// Each live thread's last stack, outermost first. The next one shares most of it.
    previous: FxHashMap<u32, Vec<(Frame, StackId)>>,
}

/// How much of the two allowances the stretches of a file have taken so far.
#[derive(Clone, Copy, Default)]
pub(super) struct Spent {
    nodes: u64,
    effort: u64,
}

impl Builder {
    pub(super) fn new(source: &Source, before: Spent) -> Builder {
        Builder {
            before,
            most_nodes: NODES.for_file(source),
            most_effort: EFFORT.for_file(source),
            ..Builder::default()
        }
    }

    #[inline]
    pub(super) fn spent(&self, sites: &SiteTable) -> Spent {
        let small = self.samples.len() + self.tasks.switches.len() + self.losses.len();
        let nodes = self.stacks.count() + 3 * small + 16 * (self.tasks.threads.len() + sites.codes().len());
        Spent {
            nodes: self.before.nodes + nodes as u64,
            effort: self.before.effort.saturating_add(sites.effort),
        }
    }

    /// `stacks` has the frames of each of its threads.
    pub(super) fn snapshot(&mut self, snapshot: events::Snapshot, stacks: &[Vec<Frame>], sites: &SiteTable) {
        let events::Snapshot { time, pid, crash, threads } = snapshot;
        let (mut samples, mut crashed) = (Vec::new(), None);
        for (HaltedThread { tid, name, has_crashed, end, .. }, frames) in threads.into_iter().zip(stacks) {
            let (thread, stack) = (self.tasks.halted(time, pid, tid, &name), self.stack(tid, frames, sites));
            crashed = crashed.or(has_crashed.then_some(thread));
            samples.push(Sample { time, weight: 1, thread, stack, metric: 0, state: State::Running, end });
        }
        self.snapshots.extend((!samples.is_empty()).then_some(Snapshot { crash, crashed, samples }));
    }

    #[inline]
    fn stack(&mut self, tid: u32, frames: &[Frame], sites: &SiteTable) -> StackId {
        self.locations.resize(2 * sites.codes().len(), UNSEEN);
        let path = self.previous.entry(tid).or_default();
        let shared = path.iter().zip(frames.iter().rev()).take_while(|((old, _), new)| old == *new).count();
        path.truncate(shared);
        let mut stack = path.last().map_or(StackId::EMPTY, |(_, id)| *id);
        for &frame in frames.iter().rev().skip(shared) {
            let known = &mut self.locations[frame.site().index()];
            if *known == UNSEEN {
                *known = LocationId(self.sites.len() as u32);
                self.sites.push(frame.site());
            }
            let location = *known;
            stack = self.stacks.intern(StackNode { parent: stack, location, found_by: frame.found_by() });
            path.push((frame, stack));
        }
        stack
    }

    /// Each process that began as a copy of another, after that other.
    pub(super) fn forks(&self) -> Vec<(ProcessId, ProcessId)> {
        self.tasks.forks.clone()
    }

    /// The profile, and the site of each of its locations.
    pub(super) fn finish(self) -> (Profile, Vec<Site>) {
        let Builder { tasks, mut samples, snapshots, mut losses, stacks, sites, .. } = self;
        let Tasks { processes, threads, mut switches, .. } = tasks;
        let stacks = stacks.finish();
        samples.shrink_to_fit();
        samples.sort_unstable_by_key(|sample| (sample.time, sample.thread, sample.metric, sample.stack));
        switches.sort_by_key(|switch| switch.time);
        losses.sort_by_key(|loss| loss.time);
        (
            Profile {
                processes,
                threads,
                stacks,
                samples,
                snapshots,
                switches,
                losses,
                ..Profile::default()
            },
            sites,
        )
    }
}

impl Unwound for Builder {
    fn sample(&mut self, header: &SampleHeader, frames: &[Frame], end: StackEnd, sites: &SiteTable) {
        let &SampleHeader { time, pid, tid, metric, weight, state } = header;
        self.is_too_deep |= frames.len() > MAX_DEPTH;
        let stack = self.stack(tid, frames, sites);
        let thread = self.tasks.thread(time, pid, tid);
        let mut sample = Sample { time, weight, thread, stack, metric, state, end };
        // Only a wait can weigh this much.
        while sample.weight > MAX_WEIGHT {
            self.samples.push(Sample { weight: MAX_WEIGHT, ..sample });
            sample.time += MAX_WEIGHT;
            sample.weight -= MAX_WEIGHT;
        }
        self.samples.push(sample);
    }

    fn is_over_budget(&self, sites: &SiteTable) -> bool {
        let Spent { nodes, effort } = self.spent(sites);
        self.is_too_deep || nodes > self.most_nodes || effort > self.most_effort
    }

    fn other(&mut self, event: &Event) {
        match event {
            Event::Task(task) => {
                if let Task { tid, change: TaskChange::Exit, .. } = task {
                    self.previous.remove(tid);
                }
                self.tasks.apply(task);
            }
            Event::Loss(loss) => {
                self.losses.push(Loss { time: loss.time, samples: loss.samples, run: Some(RunId(0)) })
            }
            _ => {}
        }
    }
}
