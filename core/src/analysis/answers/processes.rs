//! The processes and threads of a profile, and which process started which.

use std::cmp::Reverse;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::analysis::Analysis;
use crate::analysis::commands::{CommandLines, command_labels, start_of};
use crate::analysis::query::{Measure, Query};
use crate::events::IoBytes;
use crate::profile::{Profile, ThreadId};

/// The page gets no more of a command line than so many characters.
const MOST_SHOWN: usize = 500;
/// A fork that takes longer to become another program has done work of its own.
const LONGEST_PREPARATION: u64 = 50_000_000;

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct ProcessSummary {
    /// Tells it from the others, as its pid may not.
    pub id: u32,
    /// The `id` of the process that started it. Following these never leads in a circle.
    pub started_by: Option<u32>,
    /// If it was only forked so as to become another program, the `id` of that.
    pub became: Option<u32>,
    /// The label of its run.
    pub run: String,
    pub pid: u32,
    pub name: String,
    /// Its title or its command: in a few words, and at length.
    pub label: String,
    pub command_line: String,
    pub cgroup: Option<String>,
    pub has_counters: bool,
    pub cpu_ns: Option<u64>,
    pub sampled_ns: u64,
    pub threads: Vec<ThreadSummary>,
    #[serde(skip)]
    pub parent: Option<u32>,
    #[serde(skip)]
    pub command: Arc<[String]>,
    #[serde(skip)]
    pub title: Option<String>,
    #[serde(skip)]
    pub most_resident_bytes: Option<u64>,
    #[serde(skip)]
    pub io: Option<IoBytes>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct ThreadSummary {
    pub key: String,
    pub tid: u32,
    pub name: String,
    pub start: u64,
    pub end: u64,
    pub samples: u64,
    /// In the default measure.
    pub weight: u64,
    pub has_spans: bool,
}

impl Analysis {
    /// Busiest first, as are their threads.
    pub(super) fn processes(&self) -> Vec<ProcessSummary> {
        let (profile, lines) = (self.profile(), CommandLines::new(self.profile()));
        let described =
            profile.processes.iter().zip(command_labels(profile)).zip(relatives(profile)).zip(0..);
        let summaries =
            described.map(|(((process, label), Relatives { started_by, became }), id)| ProcessSummary {
                id,
                started_by,
                became,
                run: profile[process.run].label.clone(),
                pid: process.pid,
                name: process.name.clone(),
                label,
                command_line: start_of(&lines.distinct[lines.of_processes[id as usize] as usize], MOST_SHOWN),
                cgroup: process.cgroup.as_deref().map(String::from),
                has_counters: false,
                cpu_ns: process.cpu_ns,
                sampled_ns: 0,
                threads: Vec::new(),
                parent: process.parent,
                command: process.command.clone(),
                title: process.title.clone(),
                most_resident_bytes: None,
                io: None,
            });
        let mut processes: Vec<ProcessSummary> = summaries.collect();
        for counters in &profile.counters {
            let process = &mut processes[counters.process.0 as usize];
            process.has_counters = true;
            process.most_resident_bytes =
                process.most_resident_bytes.max(Some(counters.resident_bytes).filter(|&bytes| bytes > 0));
            process.io = counters.io.map(|io| process.io.into_iter().chain([io]).sum()).or(process.io);
        }
        let (mut samples, mut has_spans) =
            (vec![0; profile.threads.len()], vec![false; profile.threads.len()]);
        profile.samples_taken().for_each(|sample| samples[sample.thread.0 as usize] += 1);
        profile.spans.iter().for_each(|span| has_spans[span.thread.0 as usize] = true);
        let (weights, cpu) =
            (self.by_thread(&Query::default()), Measure::sampled_cpu(self.measures(), profile));
        for (index, thread) in profile.threads.iter().enumerate() {
            let process = &mut processes[thread.process.0 as usize];
            process.sampled_ns = process.sampled_ns.saturating_add(cpu[index]);
            process.threads.push(ThreadSummary {
                key: self.main.thread_keys.of(ThreadId(index as u32)),
                tid: thread.tid,
                name: thread.name.clone(),
                start: thread.start,
                end: thread.end,
                samples: samples[index],
                weight: weights[index].weight,
                has_spans: has_spans[index],
            });
        }
        deduct_earlier_programs(&mut processes);
        for process in &mut processes {
            process.threads.sort_by_key(|thread| Reverse((thread.weight, thread.samples)));
        }
        processes.sort_by_cached_key(|process| Reverse((process.weight(), process.cpu_ns)));
        processes
    }
}

impl ProcessSummary {
    /// In the default measure.
    pub fn weight(&self) -> u64 {
        self.threads.iter().map(|thread| thread.weight).fold(0, u64::saturating_add)
    }
}

/// The kernel counts a process's CPU time over all the programs that it has run, and tells it at the end.
fn deduct_earlier_programs(processes: &mut [ProcessSummary]) {
    let mut earlier = FxHashMap::<_, u64>::default();
    for ProcessSummary { run, pid, cpu_ns, sampled_ns, .. } in processes {
        let before = earlier.entry((&*run, *pid)).or_default();
        match cpu_ns {
            Some(used) => *used = used.saturating_sub(std::mem::take(before)),
            None => *before = before.saturating_add(*sampled_ns),
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Relatives {
    started_by: Option<u32>,
    pub became: Option<u32>,
}

/// By `ProcessId`.
pub(super) fn relatives(profile: &Profile) -> Vec<Relatives> {
    let (processes, lives) = (&profile.processes, profile.lives_of_processes());
    let mut by_pid = FxHashMap::<_, Vec<usize>>::default();
    processes.iter().enumerate().for_each(|(id, it)| by_pid.entry((it.run, it.pid)).or_default().push(id));
    by_pid.values_mut().for_each(|ids| ids.sort_by_key(|&id| lives[id].start));

    let mut relatives = vec![Relatives::default(); processes.len()];
    // For each, itself or one that it descends from. This finds a circle without walking the tree.
    let mut towards_root = Vec::from_iter(0..processes.len());
    for (id, process) in processes.iter().enumerate() {
        let Some(holders) = process.parent.and_then(|pid| by_pid.get(&(process.run, pid))) else { continue };
        let parent =
            holders[holders.partition_point(|&it| lives[it].start <= lives[id].start).saturating_sub(1)];
        let mut root = parent;
        while towards_root[root] != root {
            towards_root[root] = towards_root[towards_root[root]];
            root = towards_root[root];
        }
        if root != id {
            (towards_root[id], relatives[id].started_by) = (root, Some(parent as u32));
        }
    }
    let parents = rustc_hash::FxHashSet::from_iter(relatives.iter().filter_map(|it| it.started_by));
    for &[first, next] in by_pid.values().flat_map(|ids| ids.array_windows()) {
        let Some(parent) = relatives[first].started_by.map(|parent| &processes[parent as usize]) else {
            continue;
        };
        let is_copy = processes[first].command == parent.command && processes[first].name == parent.name;
        let is_replaced = processes[next].command != parent.command || processes[next].name != parent.name;
        if is_copy
            && lives[next].start.saturating_sub(lives[first].start) < LONGEST_PREPARATION
            && is_replaced
            && processes[next].parent == processes[first].parent
            && !parents.contains(&(first as u32))
        {
            relatives[first].became = Some(next as u32);
        }
    }
    relatives
}
