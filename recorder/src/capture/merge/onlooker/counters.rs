//! Reads how much memory a process has, and how many bytes it has read and written.

use rustc_hash::FxHashMap;
use unspool_core::events::{Counters, IoBytes};

use crate::capture::clock;
use crate::capture::merge::stream::Stream;
use crate::capture::procfs::{self, Stat};

#[derive(Default)]
pub struct Meter {
    /// When the counts below were read. What was moved since before the recording does not count.
    since: u64,
    resident_bytes: u64,
    of_process: IoBytes,
    /// Present once it has waited for a child, since the kernel then adds that child's counts to its own.
    of_threads: Option<FxHashMap<u32, IoBytes>>,
}

impl Meter {
    pub fn from_birth(since: u64) -> Meter {
        Meter { since, ..Meter::default() }
    }

    /// Has the next look written down even if nothing has changed.
    pub fn forget_size(&mut self) {
        self.resident_bytes = 0;
    }

    /// Also says whether anything has changed. None if the process has ended.
    pub fn read(&mut self, pid: u32, stream: &mut Stream) -> Option<(Stat, bool)> {
        let of_process = self.of_threads.is_none().then(|| procfs::io(pid, None)).flatten();
        let stat = Stat::of_process(pid)?;
        let (time, resident_bytes) = (clock::now(), stat.resident_bytes());
        let moved = match stat.has_waited_for_child() {
            true => self.moved_by_threads(pid),
            false => of_process.map(|all| all.since(std::mem::replace(&mut self.of_process, all))),
        };
        let (since, io) = match std::mem::replace(&mut self.since, time) {
            since if stream.elapsed(since) == 0 => (time, moved.map(|_| IoBytes::default())),
            since => (since, moved),
        };
        let has_changed = std::mem::replace(&mut self.resident_bytes, resident_bytes) != resident_bytes
            || io.is_some_and(|io| io != IoBytes::default());
        if has_changed {
            let (since, time) = (stream.elapsed(since), stream.elapsed(time));
            stream.observations.counters.push(Counters { since, time, pid, resident_bytes, io });
        }
        Some((stat, has_changed))
    }

    fn moved_by_threads(&mut self, pid: u32) -> Option<IoBytes> {
        let threads =
            procfs::threads(pid).into_iter().filter_map(|tid| Some((tid, procfs::io(pid, Some(tid))?)));
        let now = FxHashMap::from_iter(threads);
        let moved = match &self.of_threads {
            Some(before) => {
                now.iter().map(|(tid, io)| io.since(before.get(tid).copied().unwrap_or_default())).sum()
            }
            None => now.values().copied().sum::<IoBytes>().since(self.of_process),
        };
        (!self.of_threads.insert(now).is_empty()).then_some(moved)
    }
}
