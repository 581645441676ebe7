//! Totals for each command, process or thread.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};

use super::analysis::Analysis;
use crate::analysis::commands::{CommandLines, command_labels};
use crate::analysis::query::Query;
use crate::profile::{ProcessId, ThreadId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grouping {
    Command,
    Process,
    Thread,
}

#[derive(Debug)]
pub struct Group {
    /// Whole, and cut down to what tells it from the others.
    pub name: String,
    pub short: String,
    pub total: u64,
    /// Those that have any weight, the heaviest first.
    pub threads: Vec<ThreadId>,
    pub processes: Vec<ProcessId>,
}

impl Analysis {
    /// The heaviest first.
    pub fn groups(&self, query: &Query, by: Grouping) -> Vec<Group> {
        let (profile, labels) = (self.profile(), command_labels(self.profile()));
        let mut weighed =
            Vec::from_iter((0..).map(ThreadId).zip(self.by_thread(query)).filter(|it| it.1.weight > 0));
        weighed.sort_by_key(|(_, tally)| Reverse(tally.weight));
        let (mut groups, mut rows) = (Vec::<Group>::new(), FxHashMap::default());
        let (lines, mut has_process) = (CommandLines::new(profile), FxHashSet::default());
        for (id, tally) in weighed {
            let (thread, process) = (&profile[id], &profile[profile[id].process]);
            let line = lines.of_processes[thread.process.0 as usize];
            let (name, key) = match by {
                Grouping::Command => (&lines.distinct[line as usize], line),
                Grouping::Process => (&process.name, thread.process.0),
                Grouping::Thread => (&thread.name, id.0),
            };
            let row = *rows.entry(key).or_insert_with(|| {
                let short =
                    if by == Grouping::Command { &labels[thread.process.0 as usize] } else { name }.clone();
                groups.push(Group {
                    name: name.clone(),
                    short,
                    total: 0,
                    threads: Vec::new(),
                    processes: Vec::new(),
                });
                groups.len() - 1
            });
            let group = &mut groups[row];
            group.total = group.total.saturating_add(tally.weight);
            group.threads.push(id);
            group.processes.extend(has_process.insert((row, thread.process)).then_some(thread.process));
        }
        groups.sort_by_key(|group| Reverse(group.total));
        groups
    }
}
