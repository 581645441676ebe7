//! `report --by`: totals for each command, process, thread, module, cgroup or service.

use std::cmp::Reverse;
use std::io;

use serde_json::{Value, json};
use unspool_core::analysis::{Cost, Group, Grouping, command_labels, counted};

use super::{Report, Sort};
use crate::commands::output::json::{cost, joined};
use crate::terminal::text::Align::{Left, Right};
use crate::terminal::text::{Cell, Text};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum By {
    Command,
    Process,
    Thread,
    Module,
    Cgroup,
    Service,
}

impl By {
    fn grouping(self) -> Option<Grouping> {
        match self {
            By::Command => Some(Grouping::Command),
            By::Process => Some(Grouping::Process),
            By::Thread => Some(Grouping::Thread),
            By::Cgroup => Some(Grouping::Cgroup),
            By::Service => Some(Grouping::Service),
            By::Module => None,
        }
    }
}

impl Report<'_> {
    pub fn list_groups(&self, text: &mut Text, by: By) -> io::Result<()> {
        let Some(by) = by.grouping() else { return self.list_modules(text) };
        let (profile, groups) = (self.analysis.profile(), self.analysis.groups(&self.query, by));
        let titles = match by {
            Grouping::Command => ["Commands", "PID", "Command", ""],
            Grouping::Process => ["Processes", "PID", "Name", "Command"],
            Grouping::Thread => ["Threads", "TID", "Name", "Process"],
            Grouping::Cgroup => ["Cgroups", "", "Cgroup", "Busiest"],
            Grouping::Service => ["Services", "", "Service", "Busiest"],
        };
        text.heading(titles[0], &self.shown_of(groups.len()))?;
        let labels = command_labels(profile);
        let rows = groups.iter().take(self.limit()).map(|group| {
            let (thread, process) = (&profile[group.threads[0]], &profile[group.processes[0]]);
            let (id, more) = match by {
                Grouping::Command if group.processes.len() > 1 => {
                    (counted(group.processes.len() as u64, "process"), String::new())
                }
                Grouping::Command => (process.pid.to_string(), String::new()),
                Grouping::Process => (process.pid.to_string(), labels[thread.process.0 as usize].clone()),
                Grouping::Thread => (thread.tid.to_string(), format!("{} ({})", process.name, process.pid)),
                Grouping::Cgroup | Grouping::Service => {
                    (counted(group.processes.len() as u64, "process"), process.name.clone())
                }
            };
            let is_of_one_run = matches!(by, Grouping::Process | Grouping::Thread);
            let run = if is_of_one_run { profile[process.run].in_label() } else { String::new() };
            let [share, amount] = self.weight_cells(group.total);
            let name = if self.args.full_names { &group.name } else { &group.short };
            [share, amount, Cell::dim(id), name.into(), Cell::dim(more + &run)]
        });
        text.table(
            [("Total", Right), ("", Right), (titles[1], Right), (titles[2], Left), (titles[3], Left)],
            rows,
        )?;
        self.note_of_unknown(by, &groups).map_or(Ok(()), |note| text.paragraph(2, &note))
    }

    /// With the sentences that belong among the warnings.
    pub fn groups_as_json(&self, by: By) -> (Value, Vec<String>) {
        let Some(by) = by.grouping() else {
            let modules = self.modules().into_iter().take(self.limit());
            let rows = modules.map(|(name, costs)| joined([json!({ "name": name }), cost(costs)]));
            return (json!({ "groups": rows.collect::<Value>() }), Vec::new());
        };
        let (profile, groups) = (self.analysis.profile(), self.analysis.groups(&self.query, by));
        let rows = groups.iter().take(self.limit()).map(|group| {
            let (thread, process) = (&profile[group.threads[0]], &profile[group.processes[0]]);
            let run = &profile[process.run].label;
            let pids = || Value::from_iter(group.processes.iter().map(|&id| profile[id].pid));
            let fields = match by {
                Grouping::Command => json!({ "command": *process.command, "pids": pids() }),
                Grouping::Cgroup | Grouping::Service => json!({ "pids": pids() }),
                Grouping::Process => json!({ "command": *process.command, "pid": process.pid, "run": run }),
                Grouping::Thread => json!({ "tid": thread.tid, "pid": process.pid, "run": run }),
            };
            joined([json!({ "name": group.name, "total": group.total }), fields])
        });
        (json!({ "groups": rows.collect::<Value>() }), Vec::from_iter(self.note_of_unknown(by, &groups)))
    }

    fn note_of_unknown(&self, by: Grouping, groups: &[Group]) -> Option<String> {
        let profile = self.analysis.profile();
        if by == Grouping::Cgroup && profile.processes.iter().all(|process| process.cgroup.is_none()) {
            return Some("The file does not know the cgroups of its processes. Record with -a.".into());
        }
        let is_unknown = |group: &&Group| {
            profile[group.processes[0]].command.is_empty() && profile[group.processes[0]].title.is_none()
        };
        let unknown: usize = groups.iter().filter(is_unknown).map(|group| group.processes.len()).sum();
        (by == Grouping::Command && unknown > 0).then(|| {
            format!(
                "The file has no command line for {}, so those count by name.",
                counted(unknown as u64, "process")
            )
        })
    }

    fn modules(&self) -> Vec<(String, Cost)> {
        let mut modules = self.analysis.by_module(&self.query);
        modules.sort_by_key(|(_, cost)| match self.args.sort {
            Sort::Own => Reverse((cost.own, cost.total)),
            Sort::Total => Reverse((cost.total, cost.own)),
        });
        modules
    }

    fn list_modules(&self, text: &mut Text) -> io::Result<()> {
        let modules = self.modules();
        text.heading("Modules", &self.shown_of(modules.len()))?;
        let rows = modules.into_iter().take(self.limit()).map(|(name, cost)| {
            let ([own, own_amount], [total, total_amount]) =
                (self.weight_cells(cost.own), self.weight_cells(cost.total));
            [own, own_amount, total, total_amount, name.into()]
        });
        text.table([("Self", Right), ("", Right), ("Total", Right), ("", Right), ("Module", Left)], rows)
    }
}
