//! Totals for each command, process, thread, cgroup or service.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};

use super::analysis::Analysis;
use super::processes::relatives;
use crate::analysis::commands::{CommandLines, command_labels};
use crate::analysis::query::Query;
use crate::events::Membership;
use crate::profile::{ProcessId, ThreadId};
use crate::table::Table;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grouping {
    Command,
    Process,
    Thread,
    Cgroup,
    Service,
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
        let relatives = if by == Grouping::Command { relatives(profile) } else { Vec::new() };
        let mut names = Table::default();
        let mut named = |name| (name, names.id(name));
        for (id, tally) in weighed {
            let thread = &profile[id];
            // A copy that was forked only to become a program is no second run of its parent's command.
            let became = relatives.get(thread.process.0 as usize).and_then(|it| it.became);
            let owner = became.map_or(thread.process, ProcessId);
            let (process, line) = (&profile[owner], lines.of_processes[owner.0 as usize]);
            let (name, key) = match by {
                Grouping::Command => (lines.distinct[line as usize].as_str(), line),
                Grouping::Process => (process.name.as_str(), thread.process.0),
                Grouping::Thread => (thread.name.as_str(), id.0),
                Grouping::Cgroup => named(process.cgroup.as_deref().unwrap_or(Membership::UNKNOWN)),
                Grouping::Service => named(profile.service_of(thread.process)),
            };
            let row = *rows.entry(key).or_insert_with(|| {
                let short = if by == Grouping::Command { &labels[owner.0 as usize] } else { name }.to_owned();
                groups.push(Group {
                    name: name.to_owned(),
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
            group.processes.extend(has_process.insert((row, owner)).then_some(owner));
        }
        groups.sort_by_key(|group| Reverse(group.total));
        groups
    }
}
