//! Ties what the recorder saw beside samples to the threads and processes of that moment.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::analysis::counted;
use crate::events::{self, Description, Observations, base_name};
use crate::profile::{Counters, ProcessId, Profile, Sample, Span, SpanNameId, ThreadId, Waking};
use crate::table::Table;

/// A process wakes its parent only after its own end, once its memory is freed.
const LONGEST_EXIT: u64 = 1_000_000_000;

/// For a profile of one run, whose samples still include those of wakers.
pub(super) fn add(profile: &mut Profile, observations: Observations) {
    let Observations { spans, wakings, descriptions, counters, memberships: _ } = observations;
    let holders = Holders::new(profile);
    add_wakings(profile, &wakings, &holders);
    add_spans(profile, spans, &holders);
    describe(profile, descriptions, &holders);
    let of_process = |events::Counters { since, time, pid, resident_bytes, io }| {
        Some(Counters { since, time, process: holders.process(pid, time)?, resident_bytes, io })
    };
    profile.counters = counters.into_iter().filter_map(of_process).collect();
    profile.counters.sort_by_key(|counters| counters.time);
}

/// Who had each id, in the order of their starts.
pub(super) struct Holders {
    of_tids: FxHashMap<u32, Vec<(u64, ThreadId)>>,
    of_pids: FxHashMap<u32, Vec<(u64, ProcessId)>>,
}

impl Holders {
    pub fn new(profile: &Profile) -> Holders {
        let mut holders = Holders { of_tids: FxHashMap::default(), of_pids: FxHashMap::default() };
        for (thread, id) in profile.threads.iter().zip(0..) {
            holders.of_tids.entry(thread.tid).or_default().push((thread.start, ThreadId(id)));
        }
        for ((process, life), id) in profile.processes.iter().zip(profile.lives_of_processes()).zip(0..) {
            holders.of_pids.entry(process.pid).or_default().push((life.start, ProcessId(id)));
        }
        holders.of_tids.values_mut().for_each(|threads| threads.sort_unstable());
        holders.of_pids.values_mut().for_each(|processes| processes.sort_unstable());
        holders
    }

    pub fn thread(&self, tid: u32, time: u64) -> Option<ThreadId> {
        holder_at(self.of_tids.get(&tid)?, time)
    }

    fn process(&self, pid: u32, time: u64) -> Option<ProcessId> {
        holder_at(self.of_pids.get(&pid)?, time)
    }
}

/// The first also stands for the time before it was first seen.
fn holder_at<Id: Copy>(holders: &[(u64, Id)], time: u64) -> Option<Id> {
    let later = holders.partition_point(|&(start, _)| start <= time);
    holders.get(later.saturating_sub(1)).map(|&(_, id)| id)
}

fn add_wakings(profile: &mut Profile, wakings: &[events::Waking], holders: &Holders) {
    // In a file that is cut short, a waker's stack may have no record. It must not count as a wait either.
    let of_wakers = profile.samples.extract_if(.., |sample| sample.state.is_of_waker(sample.weight));
    let stacks: FxHashMap<_, Sample> = of_wakers
        .map(|sample| ((sample.time, profile.threads[sample.thread.0 as usize].tid), sample))
        .collect();
    let waking = |&events::Waking { time, woken_tid, waker_tid }: &events::Waking| {
        let waker = waker_tid.and_then(|tid| {
            let is_alive =
                |id: &ThreadId| (profile[*id].start..profile[*id].end + LONGEST_EXIT).contains(&time);
            match stacks.get(&(time, tid)) {
                Some(&Sample { thread, stack, end, .. }) => {
                    Some(Sample { stack, end, ..Sample::of_unseen_waker(time, thread) })
                }
                None => Some(Sample::of_unseen_waker(time, holders.thread(tid, time).filter(is_alive)?)),
            }
        });
        Some(Waking { time, woken: holders.thread(woken_tid, time)?, waker })
    };
    profile.wakings = wakings.iter().filter_map(waking).collect();
    profile.wakings.sort_by_key(|waking| waking.time);
}

fn add_spans(profile: &mut Profile, spans: Vec<events::Span>, holders: &Holders) {
    let (mut names, count) = (Table::default(), spans.len());
    let span = |events::Span { name, pid, tid, start, end, is_whole }| {
        let is_of_pid = |thread: &ThreadId| profile[profile[*thread].process].pid == pid;
        let thread = holders.thread(tid, start).filter(is_of_pid)?;
        Some(Span { start, end, thread, name: SpanNameId(names.id(name)), is_whole })
    };
    profile.spans = spans.into_iter().filter_map(span).collect();
    profile.spans.sort_by_key(Span::order);
    profile.span_names = names.into_rows().into_iter().map(Arc::unwrap_or_clone).collect();
    if let lost @ 1.. = count - profile.spans.len() {
        let spans = counted(lost as u64, "span");
        profile.warnings.push(format!("The recording leaves out {spans} of threads that it does not know."));
    }
    for span in &profile.spans {
        let thread = &mut profile.threads[span.thread.0 as usize];
        (thread.start, thread.end) = (thread.start.min(span.start), thread.end.max(span.end));
    }
}

fn describe(profile: &mut Profile, mut descriptions: Vec<Description>, holders: &Holders) {
    descriptions.sort_by_key(|description| description.time);
    for Description { time, pid, parent, command, title } in descriptions {
        let Some(id) = holders.process(pid, time) else { continue };
        let process = &mut profile.processes[id.0 as usize];
        process.parent = process.parent.or(parent);
        process.command = command.map_or_else(|| process.command.clone(), Arc::from);
        process.title = title.or(process.title.take());
    }
}

/// A forked process runs its parent's command until it starts another program. A parent precedes its child.
pub(super) fn inherit_commands(profile: &mut Profile, forks: &[(ProcessId, ProcessId)]) {
    let info = &profile.runs[0];
    let launched = info.run.command.first().filter(|_| !info.was_attached()).map(|path| base_name(path));
    // The program itself may have ended too soon to be asked.
    if let Some(first) = profile.processes.first_mut().filter(|first| first.command.is_empty())
        && launched.is_some_and(|program| program.starts_with(&first.name))
    {
        first.command = info.run.command.as_slice().into();
    }
    for &(parent, child) in forks {
        if profile[child].command.is_empty() {
            profile.processes[child.0 as usize].command = profile[parent].command.clone();
        }
    }
}
