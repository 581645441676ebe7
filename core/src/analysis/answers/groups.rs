//! Totals for each command, process, thread or module.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::analysis::Analysis;
use crate::analysis::commands::{command_labels, command_line};
use crate::analysis::query::{Cost, Func, Query};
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
        let mut has_process = rustc_hash::FxHashSet::default();
        for (id, tally) in weighed {
            let (thread, process) = (&profile[id], &profile[profile[id].process]);
            let (name, own) = match by {
                Grouping::Command => (command_line(process), 0),
                Grouping::Process => (process.name.clone(), thread.process.0),
                Grouping::Thread => (thread.name.clone(), id.0),
            };
            let row = *rows.entry((name.clone(), own)).or_insert_with(|| {
                let short =
                    if by == Grouping::Command { &labels[thread.process.0 as usize] } else { &name }.clone();
                groups.push(Group { name, short, total: 0, threads: Vec::new(), processes: Vec::new() });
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

    /// Each module's name, with what its own code costs and what all the stacks through it do.
    pub fn by_module(&self, query: &Query) -> Vec<(String, Cost)> {
        let (weighed, mut costs) = (self.main.weighed(query), vec![Cost::default(); self.catalog.len()]);
        let library = |function: Func| self.catalog[function].library.index();
        for (node, tally) in weighed.leaves() {
            costs[library(weighed.calls.nodes[node as usize].function)].own += tally.weight;
        }
        let add_total = |node, library: usize| costs[library].total += weighed.total(node).weight;
        weighed.outermost(self.catalog.len(), |call| Some(library(call.function)), add_total);
        let named = self.catalog.entries.iter().zip(costs).filter(|(_, cost)| cost.total > 0);
        let name =
            |module: &String, name: &String| if module.is_empty() { name.clone() } else { module.clone() };
        named.map(|(entry, cost)| (name(&entry.module, &entry.name), cost)).collect()
    }
}
