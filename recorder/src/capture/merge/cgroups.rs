//! Follows which cgroup each thread is in, by what its samples say.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use unspool_core::events::Membership;

use super::stream::Stream;
use crate::capture::cgroup::Hierarchy;
use crate::capture::clock;
use crate::capture::recent::Recent;

const REMEMBERED: u64 = 4096;
/// A search through all cgroups is followed by a pause this many times as long.
const BUDGET: u64 = 200;

pub struct Cgroups {
    hierarchy: Hierarchy,
    paths: Recent<u64, Arc<str>>,
    /// What this slice has been told.
    threads: FxHashMap<u32, Arc<str>>,
    next_search: u64,
}

impl Cgroups {
    pub fn new() -> Option<Cgroups> {
        let (paths, threads) = (Recent::new(REMEMBERED), FxHashMap::default());
        Some(Cgroups { hierarchy: Hierarchy::mounted().into_iter().next()?, paths, threads, next_search: 0 })
    }

    /// Takes the id that the kernel has put in a sample.
    pub fn observe(&mut self, tid: u32, id: u64, stream: &mut Stream) {
        let path = self.paths.get(&id).cloned().or_else(|| self.find(tid, id));
        self.set(tid, path.unwrap_or_else(|| Membership::UNKNOWN.into()), stream);
    }

    /// For a thread whose waits are recorded, and that may never run.
    pub fn look_up(&mut self, tid: u32, stream: &mut Stream) {
        if let Some(path) = self.hierarchy.path_of_thread(tid) {
            self.set(tid, path.into(), stream);
        }
    }

    pub fn of(&self, tid: u32) -> Option<Arc<str>> {
        self.threads.get(&tid).cloned()
    }

    pub fn forget(&mut self, tid: u32) {
        self.threads.remove(&tid);
    }

    /// Only where waits are recorded does a thread without samples need its cgroup.
    pub fn begin_slice(&mut self, has_waits: bool, is_alive: impl Fn(u32) -> bool, stream: &mut Stream) {
        for (tid, path) in std::mem::take(&mut self.threads) {
            if has_waits && is_alive(tid) {
                self.set(tid, path, stream);
            }
        }
    }

    pub fn set(&mut self, tid: u32, path: Arc<str>, stream: &mut Stream) {
        if self.threads.insert(tid, path.clone()).is_none_or(|known| known != path) {
            let time = stream.elapsed(stream.now());
            stream.observations.memberships.push(Membership { time, tid, cgroup: path });
        }
    }

    /// The thread may have ended or moved since its sample.
    fn find(&mut self, tid: u32, id: u64) -> Option<Arc<str>> {
        let mut path =
            self.hierarchy.path_of_thread(tid).filter(|path| self.hierarchy.id_of(path) == Some(id));
        if path.is_none() && clock::now() >= self.next_search {
            let before = clock::thread_cpu();
            path = self.hierarchy.search(id).or_else(|| Some(Membership::UNKNOWN.into()));
            self.next_search = clock::now() + (clock::thread_cpu() - before) * BUDGET;
        }
        Some(self.paths.insert(id, path?.into(), 1).clone())
    }
}
