//! Looks at the recorded processes from outside: at their command lines, their counters and their marked spans.

mod arguments;
mod commands;
mod counters;
mod markers;

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use unspool_core::events::{Finding, UserStack};

pub use commands::CommandLine;

use super::stream::Stream;
use crate::capture::clock::{self, MILLISECOND, SECOND};
use crate::capture::procfs::{Region, Stat};
use commands::Command;
use counters::Meter;
use markers::Markers;

/// The least time between two looks at a process that is doing something, and at one that is not.
const INTERVAL: u64 = 50 * MILLISECOND;
const IDLE_INTERVAL: u64 = SECOND;
const FRUGAL_INTERVAL: u64 = 5 * SECOND;
/// With no more processes than this, each round looks at all.
const FEW: usize = 8;
/// What a program has before it is this old says nothing about it.
const START_UP: u64 = 10 * MILLISECOND;
/// So many idle processes are looked at in a round, in turn.
const IDLE_IN_A_ROUND: usize = 16;
/// A round is followed by a pause this many times as long.
const BUDGET: u64 = 400;

#[derive(Default)]
pub struct Onlooker {
    processes: FxHashMap<u32, Watched>,
    /// Those whose command line is wanted at once, since they may soon end.
    new: Vec<u32>,
    /// Those that have done something since the last round.
    busy: Vec<u32>,
    /// All, and some that have ended. The one that has waited longest for its turn comes first.
    turns: VecDeque<u32>,
    next_round: u64,
    markers: Markers,
    /// Whether the sampler misses a mapping that lasts only a moment.
    misses_mappings: bool,
    /// Whether it looks only at processes that were sampled, and seldom. Most of a machine's never are.
    is_frugal: bool,
}

#[derive(Default)]
struct Watched {
    command: Command,
    meter: Meter,
    parent: Option<u32>,
    /// Whether this slice lacks what is known of it.
    is_untold: bool,
    is_busy: bool,
    looked_at: u64,
}

impl Onlooker {
    pub fn new(misses_mappings: bool, is_frugal: bool) -> Onlooker {
        Onlooker { misses_mappings, is_frugal, ..Onlooker::default() }
    }

    pub fn fork(&mut self, parent: u32, child: u32, stream: &mut Stream) {
        let now = stream.now();
        let command = self.processes.get(&parent).map(|parent| parent.command.inherited(now));
        self.end(child, stream);
        let (command, meter) = (command.unwrap_or_default(), Meter::from_birth(now));
        self.add(
            child,
            Watched { command, meter, parent: Some(parent), is_untold: self.is_frugal, ..Watched::default() },
        );
    }

    pub fn exec(&mut self, pid: u32, stream: &mut Stream) {
        let now = stream.now();
        self.markers.end(pid, stream);
        if !self.processes.contains_key(&pid) {
            self.add(pid, Watched { meter: Meter::from_birth(now), ..Watched::default() });
        }
        self.processes.entry(pid).or_default().command = Command::of_new_program(now);
        self.new.extend((!self.is_frugal).then_some(pid));
    }

    /// For one that may have run before the recording began.
    pub fn find(&mut self, pid: u32) {
        if !self.processes.contains_key(&pid) {
            self.add(pid, Watched::default());
            self.markers.look_for_open_files(pid, 0);
        }
    }

    pub fn end(&mut self, pid: u32, stream: &mut Stream) {
        self.processes.remove(&pid);
        self.markers.end(pid, stream);
    }

    /// Says whether the mapping only announces a file of markers.
    pub fn notice_markers(&mut self, pid: u32, tid: u32, region: &Region) -> bool {
        let since = self.processes.get(&pid).map_or(0, |process| process.command.since);
        self.markers.notice(pid, tid, region, since)
    }

    pub fn observe(&mut self, pid: u32, tid: u32, user: UserStack, stream: &mut Stream) {
        let Some(process) = self.processes.get_mut(&pid) else { return };
        if !std::mem::replace(&mut process.is_busy, true) {
            self.busy.push(pid);
        }
        if let UserStack::Copy { copy, .. } = user
            && pid == tid
        {
            process.command.look_in_stack(pid, copy, stream);
        }
        process.tell(pid, stream);
        if self.is_frugal && process.looked_at <= process.command.since && !process.command.is_known() {
            self.new.push(pid);
        }
    }

    /// Reads the spans that have been marked so far, and says whether more may come.
    pub fn end_slice(&mut self, stream: &mut Stream) -> bool {
        self.markers.follow(stream);
        self.markers.is_following()
    }

    pub fn begin_slice(&mut self, stream: &mut Stream) {
        for (&pid, process) in &mut self.processes {
            process.is_untold = true;
            process.meter.forget_size();
            if !self.is_frugal {
                process.tell(pid, stream);
            }
        }
    }

    /// The command lines that it returns are for `take`, once the records have caught up with them.
    pub fn look(&mut self, stream: &mut Stream) -> Vec<CommandLine> {
        let mut pids = std::mem::take(&mut self.new);
        let (now, before) = (clock::now(), clock::thread_cpu());
        let is_round = now >= self.next_round;
        if is_round {
            pids.append(&mut self.busy);
            pids.extend(self.idle_ones(now));
        }
        if is_round || self.is_frugal {
            self.markers.follow(stream);
        }
        pids.sort_unstable();
        pids.dedup();
        let lines = pids.into_iter().filter_map(|pid| self.look_at(pid, stream)).collect();
        if is_round {
            let pause = INTERVAL.max((clock::thread_cpu() - before) * BUDGET).min(IDLE_INTERVAL);
            self.next_round = now + if self.is_frugal { FRUGAL_INTERVAL } else { pause };
        }
        lines
    }

    pub fn take(&mut self, line: CommandLine, stream: &mut Stream) {
        self.processes.get_mut(&line.pid).into_iter().for_each(|process| process.command.take(&line, stream));
    }

    pub fn finish(&mut self, stream: &mut Stream) {
        self.markers.finish(stream);
    }

    pub fn finding(&self) -> Option<Finding> {
        self.markers.finding()
    }

    fn add(&mut self, pid: u32, process: Watched) {
        self.processes.insert(pid, process);
        if !self.is_frugal {
            self.new.push(pid);
            self.turns.push_back(pid);
        }
    }

    fn idle_ones(&mut self, now: u64) -> Vec<u32> {
        self.turns.retain(|pid| self.processes.contains_key(pid));
        let count = IDLE_IN_A_ROUND.min(self.turns.len());
        let next = self.turns.iter().copied().take(count);
        let due =
            next.filter(|pid| count <= FEW || now >= self.processes[pid].looked_at + IDLE_INTERVAL).collect();
        self.turns.rotate_left(count);
        due
    }

    fn look_at(&mut self, pid: u32, stream: &mut Stream) -> Option<CommandLine> {
        let process = self.processes.get_mut(&pid)?;
        let now = clock::now();
        let (stat, has_changed) = match now < process.command.since + START_UP {
            true => (Stat::of_process(pid)?, true),
            false => process.meter.read(pid, stream)?,
        };
        // One that writes slowly is busy without being sampled.
        process.is_busy = has_changed;
        self.busy.extend(has_changed.then_some(pid));
        if process.parent.is_none() {
            (process.parent, process.is_untold) = (Some(Stat::parent(&stat)), true);
            process.tell(pid, stream);
        }
        let is_new_second = now / SECOND != std::mem::replace(&mut process.looked_at, now) / SECOND;
        let is_young = now < process.command.since + SECOND;
        if self.misses_mappings && (is_young || is_new_second) {
            self.markers.look_for_open_files(pid, process.command.since);
        }
        (is_young || is_new_second || !process.command.is_known()).then(|| CommandLine::read(pid, &stat))?
    }
}

impl Watched {
    fn tell(&mut self, pid: u32, stream: &mut Stream) {
        if std::mem::take(&mut self.is_untold) {
            // The kernel gives zero for a parent outside our namespace.
            self.command.repeat(pid, self.parent.filter(|&parent| parent != 0), stream);
        }
    }
}
