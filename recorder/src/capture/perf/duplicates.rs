//! Tells the records of a thread that is observed twice from one another.

use std::sync::{Mutex, MutexGuard, PoisonError};

use perf_event_open_sys::bindings::{PERF_RECORD_EXIT, PERF_RECORD_LOST};
use rustc_hash::FxHashMap;

use super::records::Raw;
use crate::capture::clock::SECOND;

/// A thread that starts while we attach may inherit its parent's events, on some CPUs or all, and
/// get its own as well. Of each pair, the event that is heard from first is the one that counts.
#[derive(Default)]
pub struct Duplicates(Option<Mutex<Seen>>);

#[derive(Default)]
struct Seen {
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
    /// Without this, no record is taken for one.
    pub fn expect(&mut self) {
        self.0.get_or_insert_default();
    }

    pub fn is_duplicate(&self, raw: &Raw, cpu: u32, role: Role) -> bool {
        let Some(mut seen) = self.seen().filter(|_| raw.kind != PERF_RECORD_LOST) else { return false };
        if raw.kind == PERF_RECORD_EXIT {
            seen.ended.push((raw.tid, raw.time));
        }
        let chosen = seen.chosen.entry(raw.tid).or_default();
        match chosen.iter().find(|choice| (choice.0, choice.1) == (cpu, role)) {
            Some(&(_, _, event)) => event != raw.event,
            None => {
                chosen.push((cpu, role, raw.event));
                false
            }
        }
    }

    pub fn forget_ended(&self, now: u64) {
        if let Some(Seen { chosen, ended }) = self.seen().as_deref_mut() {
            for (tid, _) in ended.extract_if(.., |&mut (_, time)| time + SECOND < now) {
                chosen.remove(&tid);
            }
        }
    }

    fn seen(&self) -> Option<MutexGuard<'_, Seen>> {
        Some(self.0.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
