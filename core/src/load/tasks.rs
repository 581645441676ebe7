//! Follows threads and processes through starts, execs and exits, while ids are reused.

use rustc_hash::FxHashMap;

use crate::events::{MAX_THREAD_NAME, Task, TaskChange};
use crate::profile::{Process, ProcessId, RunId, Switch, Thread, ThreadId};

/// Thread ids come round again after 32,768 by default.
const MOST_SEARCHED: usize = 1 << 16;

#[derive(Default)]
pub(super) struct Tasks {
    pub(super) processes: Vec<Process>,
    pub(super) threads: Vec<Thread>,
    pub(super) switches: Vec<Switch>,
    /// Each process that began as a copy of another, after that other.
    pub(super) forks: Vec<(ProcessId, ProcessId)>,
    /// The latest owner of each id. An ended thread keeps its id, since it is still sampled as it exits.
    by_pid: FxHashMap<u32, ProcessId>,
    by_tid: FxHashMap<u32, ThreadId>,
}

impl Tasks {
    /// The thread, whose lifetime now includes `time`.
    #[inline]
    pub(super) fn thread(&mut self, time: u64, pid: u32, tid: u32) -> ThreadId {
        let known = self.by_tid.get(&tid).copied().filter(|id| self.pid_of(*id) == pid);
        let id = known.unwrap_or_else(|| self.start_thread(time, pid, tid, String::new()));
        let thread = &mut self.threads[id.0 as usize];
        (thread.start, thread.end) = (thread.start.min(time), thread.end.max(time));
        id
    }

    /// The thread of a snapshot, which is read after all events. Its ids may have been reused by then.
    pub(super) fn halted(&mut self, time: u64, pid: u32, tid: u32, name: &str) -> ThreadId {
        let is_it = |id: &ThreadId| {
            let thread = &self.threads[id.0 as usize];
            (thread.tid, self.pid_of(*id)) == (tid, pid) && thread.start <= time
        };
        let earlier = |last: &ThreadId| (0..=last.0).rev().take(MOST_SEARCHED).map(ThreadId).find(is_it);
        let id = self.by_tid.get(&tid).and_then(earlier).unwrap_or_else(|| self.thread(time, pid, tid));
        match name {
            "" => {}
            _ if tid == pid => self.rename(id, name),
            // Its main thread may have ended, and no other's name is the process's.
            _ => self.threads[id.0 as usize].name = cut(name),
        }
        id
    }

    pub(super) fn apply(&mut self, &Task { time, pid, tid, ref change }: &Task) {
        let inherited = |parent| self.by_tid.get(parent).map(|id| self.threads[id.0 as usize].name.clone());
        match change {
            TaskChange::Start { parent_pid, parent_tid } => {
                let name = inherited(parent_tid).unwrap_or_default();
                let is_fork = *parent_pid != pid && pid == tid;
                if is_fork {
                    self.by_pid.remove(&pid);
                }
                self.start_thread(time, pid, tid, name);
                if is_fork {
                    let child = self.by_pid[&pid];
                    // The kernel gives zero for a parent outside the recorder's namespace.
                    self.processes[child.0 as usize].parent = Some(*parent_pid).filter(|&parent| parent != 0);
                    self.forks.extend(self.by_pid.get(parent_pid).map(|&parent| (parent, child)));
                }
            }
            TaskChange::Exec { name } => {
                let parent = self.by_pid.remove(&pid).and_then(|old| self.processes[old.0 as usize].parent);
                self.start_thread(time, pid, tid, cut(name));
                self.processes[self.by_pid[&pid].0 as usize].parent = parent;
            }
            change => {
                let id = self.thread(time, pid, tid);
                match *change {
                    TaskChange::Name(ref name) => self.rename(id, name),
                    TaskChange::Switch(to) => self.switches.push(Switch { time, thread: id, to }),
                    TaskChange::CpuTime { nanoseconds } => {
                        let process = &mut self.processes[self.threads[id.0 as usize].process.0 as usize];
                        process.cpu_ns = Some(process.cpu_ns.unwrap_or(0).saturating_add(nanoseconds));
                    }
                    _ => {}
                }
            }
        }
    }

    fn rename(&mut self, id: ThreadId, name: &str) {
        let thread = &mut self.threads[id.0 as usize];
        let process = &mut self.processes[thread.process.0 as usize];
        thread.name = cut(name);
        if process.pid == thread.tid || process.name.is_empty() {
            process.name = cut(name);
        }
    }

    fn pid_of(&self, id: ThreadId) -> u32 {
        self.processes[self.threads[id.0 as usize].process.0 as usize].pid
    }

    #[cold]
    fn start_thread(&mut self, time: u64, pid: u32, tid: u32, name: String) -> ThreadId {
        let process = *self.by_pid.entry(pid).or_insert_with(|| {
            self.processes.push(Process::new(RunId(0), pid, name.clone()));
            ProcessId(self.processes.len() as u32 - 1)
        });
        let id = ThreadId(self.threads.len() as u32);
        self.threads.push(Thread { process, tid, name, start: time, end: time });
        self.by_tid.insert(tid, id);
        id
    }
}

/// Each new thread copies its parent's name, so a long one would be multiplied.
fn cut(name: &str) -> String {
    name[..name.floor_char_boundary(MAX_THREAD_NAME)].into()
}
