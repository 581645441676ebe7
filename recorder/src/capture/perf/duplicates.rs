//! Tells the records of a thread that is observed twice from one another.

use perf_event_open_sys::bindings::PERF_RECORD_EXIT;
use rustc_hash::FxHashMap;

use super::records::Raw;
use crate::capture::clock::SECOND;

/// A thread that starts while we attach may inherit its parent's events, on some CPUs or all, and
/// get its own as well. Of each pair, the event that is heard from first is the one that counts.
#[derive(Default)]
pub struct Duplicates {
    chosen: FxHashMap<u32, Vec<(u32, Role, u64)>>,
    /// Threads that have ended, with the time. Their last records come a moment later.
    ended: Vec<(u32, u64)>,
}

/// What an event is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Samples,
    Departures,
    Wakings,
    OuterIds,
    Probes,
    Reserve,
    Tracking,
}

impl Duplicates {
    pub fn is_duplicate(&mut self, raw: &Raw, cpu: u32, role: Role) -> bool {
        if raw.kind == PERF_RECORD_EXIT {
            self.ended.push((raw.tid, raw.time));
        }
        let chosen = self.chosen.entry(raw.tid).or_default();
        match chosen.iter().find(|choice| (choice.0, choice.1) == (cpu, role)) {
            Some(&(_, _, event)) => event != raw.event,
            None => {
                chosen.push((cpu, role, raw.event));
                false
            }
        }
    }

    pub fn forget_ended(&mut self, now: u64) {
        for (tid, _) in self.ended.extract_if(.., |&mut (_, time)| time + SECOND < now) {
            self.chosen.remove(&tid);
        }
    }
}
