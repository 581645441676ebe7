//! Follows threads as they start, take names, become other programs and end.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::fields::Fields;
use super::records::{Record, kind};
use crate::events::{Task, TaskChange, base_name, is_anonymous, is_library_name};

/// What this bit of `misc` means depends on the record.
const MISC_EXEC: u16 = 1 << 13;
const MISC_ALREADY_RUNNING: u16 = 1 << 13;

#[derive(Default)]
pub struct Threads {
    /// For the caller to take, after each call.
    pub changes: Vec<Task>,
    marks_execs: bool,
    /// Where an exec looks like a change of name, the next thing that the process does tells which it was.
    undecided: BTreeMap<u32, (u64, String)>,
    /// Names that are announced only if the thread is sampled.
    unannounced: FxHashMap<u32, String>,
    /// A name, and whether an exec gave it, until the thread maps something or ends.
    just_named: FxHashMap<u32, (String, bool)>,
    has_named_idle: bool,
}

impl Threads {
    pub fn new(marks_execs: bool) -> Threads {
        Threads { marks_execs, ..Threads::default() }
    }

    /// `is_made_up` is for the records in which perf lists what ran before it did.
    pub fn apply(&mut self, time: u64, record: &Record, is_made_up: bool) -> Option<()> {
        let mut fields = Fields(&record.body);
        if record.kind == kind::COMM {
            let (pid, tid, name) = (fields.u32()?, fields.u32()?, fields.text());
            // simpleperf has the kernel report it once for each event.
            let said = (name.clone(), record.misc & MISC_EXEC != 0);
            if !is_made_up && self.just_named.insert(tid, said.clone()) == Some(said) {
                return Some(());
            }
            self.was_renamed(tid);
            self.unannounced.remove(&tid);
            match name {
                // perf's own name for the program that it is about to start.
                _ if is_made_up && name == "perf-exec" => _ = self.unannounced.insert(tid, name),
                _ if record.misc & MISC_EXEC != 0 => self.push(time, pid, tid, TaskChange::Exec { name }),
                _ if self.marks_execs || is_made_up || pid != tid => {
                    self.push(time, pid, tid, TaskChange::Name(name))
                }
                _ => _ = self.undecided.insert(pid, (time, name)),
            }
            return Some(());
        }
        let [pid, parent_pid, tid, parent_tid] = [fields.u32()?, fields.u32()?, fields.u32()?, fields.u32()?];
        self.just_named.remove(&tid);
        self.was_renamed(tid);
        match record.kind {
            kind::EXIT => self.push(time, pid, tid, TaskChange::Exit),
            // A process that ran before perf did has its own mappings listed, and not its parent's.
            _ if is_made_up || record.misc & MISC_ALREADY_RUNNING != 0 => {}
            _ => {
                self.was_renamed(parent_tid);
                self.push(time, pid, tid, TaskChange::Start { parent_pid, parent_tid });
            }
        }
        Some(())
    }

    /// The first file that an exec maps is the program.
    pub fn before_mapping(&mut self, tid: u32, path: &str) {
        self.just_named.remove(&tid);
        if is_library_name(base_name(path)) {
            self.was_renamed(tid);
        } else if !is_anonymous(path.as_bytes())
            && let Some((time, name)) = self.undecided.remove(&tid)
        {
            self.push(time, tid, tid, TaskChange::Exec { name });
        }
    }

    pub fn before_sample(&mut self, time: u64, pid: u32, tid: u32, is_in_user_code: bool) {
        if is_in_user_code {
            self.was_renamed(tid);
        }
        if tid == 0 && !std::mem::replace(&mut self.has_named_idle, true) {
            self.push(time, pid, tid, TaskChange::Name("swapper".into()));
        } else if let Some(name) = self.unannounced.remove(&tid) {
            self.push(time, pid, tid, TaskChange::Name(name));
        }
    }

    pub fn end_file(&mut self) {
        while let Some(&pid) = self.undecided.keys().next() {
            self.was_renamed(pid);
        }
    }

    fn was_renamed(&mut self, tid: u32) {
        if let Some((time, name)) = self.undecided.remove(&tid) {
            self.push(time, tid, tid, TaskChange::Name(name));
        }
    }

    fn push(&mut self, time: u64, pid: u32, tid: u32, change: TaskChange) {
        self.changes.push(Task { time, pid, tid, change });
    }
}
