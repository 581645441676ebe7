//! Gives each process its cgroup. One that moved becomes several, so that every sample stays with its own.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::observations::Holders;
use crate::events::Membership;
use crate::profile::{Process, ProcessId, Profile, Thread, ThreadId};

pub(super) fn add(profile: &mut Profile, mut memberships: Vec<Membership>) {
    if memberships.is_empty() {
        return;
    }
    memberships.sort_by_key(|membership| membership.time);
    let (holders, mut processes) = (Holders::new(profile), FxHashMap::default());
    // For each thread that moved, the rows that stand for it, and from when.
    let mut moves = FxHashMap::<ThreadId, Vec<(u64, ThreadId)>>::default();
    for Membership { time, tid, cgroup } in memberships {
        let Some(first) = holders.thread(tid, time) else { continue };
        let latest = moves.get(&first).and_then(|moves| moves.last()).map_or(first, |&(_, row)| row);
        let original = profile[first].process;
        let process = *processes
            .entry((original, cgroup.clone()))
            .or_insert_with(|| in_cgroup(profile, original, cgroup));
        if process != profile[latest].process {
            let (row, thread) = (ThreadId(profile.threads.len() as u32), profile[latest].clone());
            let time = time.clamp(thread.start, thread.end);
            profile.threads[latest.0 as usize].end = time;
            profile.threads.push(Thread { process, start: time, ..thread });
            moves.entry(first).or_default().push((time, row));
        }
    }
    if !moves.is_empty() {
        profile.change_threads(|thread, time| {
            let moves = moves.get(&thread).map_or(&[][..], Vec::as_slice);
            moves[..moves.partition_point(|&(since, _)| since <= time)].last().map_or(thread, |&(_, row)| row)
        });
    }
}

fn in_cgroup(profile: &mut Profile, id: ProcessId, cgroup: Arc<str>) -> ProcessId {
    let process = &mut profile.processes[id.0 as usize];
    if process.cgroup.is_none() {
        process.cgroup = Some(cgroup);
        return id;
    }
    let moved = Process { cgroup: Some(cgroup), cpu_ns: None, ..process.clone() };
    profile.processes.push(moved);
    ProcessId(profile.processes.len() as u32 - 1)
}
