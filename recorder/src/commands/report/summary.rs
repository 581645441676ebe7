//! The head of a report: what was measured, and in which threads.

use std::cmp::Reverse;
use std::io;

use rustc_hash::FxHashMap;
use unspool_core::analysis::{
    Measure, Query, Tally, WarningKind, count_of, duration, ending_signal, grouped,
};
use unspool_core::events::{Signal, Unit};

use super::Report;
use crate::terminal::phrases::{command_line, counted, percent};
use crate::terminal::text::Align::{Left, Right};
use crate::terminal::text::{Cell, Text};

const THREAD_ROWS: usize = 5;

/// Threads with one name in programs with one name, as are a pool's or a script's.
#[derive(Default)]
struct Namesakes {
    tally: Tally,
    count: u64,
    last_tid: u32,
}

impl Report<'_> {
    pub fn summary(&self, text: &mut Text) -> io::Result<()> {
        let (analysis, measure, total) = (self.analysis, self.measure(), self.total.weight);
        let file = self.args.file.display();
        text.title(&match &analysis.profile().runs[..] {
            [only] if !only.run.command.is_empty() => command_line(&only.run.command),
            [] | [_] => file.to_string(),
            runs => format!("{file} ({})", counted(runs.len() as u64, "run")),
        })?;

        let all = analysis.total(&Query { measure: self.query.measure.clone(), ..Query::default() }).weight;
        let others: Vec<_> =
            analysis.measures().iter().filter(|other| *other != measure).map(|other| &*other.key).collect();
        // Nothing tells whose samples were lost, or what they were of.
        let in_run = if self.args.input.narrows() || total != all { " in all" } else { "" };
        let parts = [
            Some(self.amount()),
            (total != all).then(|| format!("{} of all {}", percent(total, all), self.quantity(all))),
            self.causes().or_else(|| {
                (measure.key == Measure::WALL)
                    .then(|| format!("{} of it waiting", self.share(self.total.waiting)))
            }),
            (analysis.duration() > 0).then(|| format!("recorded for {}", duration(analysis.duration()))),
            self.ending_signal().map(|signal| format!("ended by {signal}")),
            (analysis.lost() > 0).then(|| format!("{} lost{in_run}", counted(analysis.lost(), "sample"))),
            (!others.is_empty()).then(|| format!("also has --measure {}", others.join(", "))),
        ];
        text.paragraph(0, &parts.into_iter().flatten().collect::<Vec<_>>().join(" · "))
    }

    fn ending_signal(&self) -> Option<Signal> {
        let [only] = &self.analysis.profile().runs[..] else { return None };
        ending_signal(only)
    }

    fn causes(&self) -> Option<String> {
        let (blocked, preempted) = (self.share(self.total.blocked()), self.share(self.total.preempted));
        self.tells_causes()
            .then(|| format!("{blocked} of it blocked, {preempted} preempted (waiting for a CPU)"))
    }

    /// For a file without samples.
    pub fn why_empty(&self, text: &mut Text) -> io::Result<()> {
        let failures = self
            .analysis
            .warnings(&self.query)
            .into_iter()
            .filter(|it| matches!(it.kind, WarningKind::Failed | WarningKind::Crashed));
        let mut reasons = failures.map(|warning| warning.text).chain(self.analysis.why_no_samples());
        reasons.try_for_each(|why| text.paragraph(0, &why))
    }

    pub fn threads(&self, text: &mut Text) -> io::Result<()> {
        let profile = self.analysis.profile();
        let mut groups = FxHashMap::<_, Namesakes>::default();
        let weighed = profile.threads.iter().zip(self.analysis.by_thread(&self.query));
        for (thread, tally) in weighed.filter(|(_, tally)| tally.weight > 0) {
            let process = &profile[thread.process];
            let group = groups.entry((&profile[process.run].label, &process.name, &thread.name)).or_default();
            group.tally += tally;
            group.count += 1;
            group.last_tid = thread.tid;
        }
        let threads: u64 = groups.values().map(|group| group.count).sum();
        if threads < 2 {
            return Ok(());
        }
        let mut groups: Vec<_> = groups.into_iter().collect();
        groups.sort_by_key(|(names, group)| (Reverse(group.tally.weight), *names));
        let note = (groups.len() > THREAD_ROWS).then(|| format!("the busiest of {}", grouped(threads)));
        text.heading("Threads", &note.unwrap_or_default())?;
        let rows = groups.into_iter().take(THREAD_ROWS).map(|((run, process, thread), group)| {
            let names = [run, process].into_iter().chain((thread != process).then_some(thread));
            let name = names.filter(|name| !name.is_empty()).cloned().collect::<Vec<_>>().join(" / ");
            let which = match group.count {
                1 => format!("thread {}", group.last_tid),
                count => counted(count, "thread"),
            };
            let [share, amount] = self.weight_cells(group.tally.weight);
            let Tally { weight, preempted, .. } = group.tally;
            let causes = match self.tells_causes() {
                true => format!(
                    "{which}, {} blocked, {} preempted",
                    percent(group.tally.blocked(), weight),
                    percent(preempted, weight)
                ),
                false => which,
            };
            [share, amount, name.into(), Cell::dim(causes)]
        });
        text.table([("", Right), ("", Right), ("", Left), ("", Left)], rows)
    }

    /// Such as "752 ms of CPU time in 751 samples".
    fn amount(&self) -> String {
        let (measure, total) = (self.measure(), self.total.weight);
        let amount = match measure.unit {
            Unit::Nanoseconds if total == 0 => format!("No {}", measure.noun()),
            Unit::Nanoseconds => format!("{} of {}", duration(total), measure.noun()),
            Unit::Count => count_of(total, &measure.noun()),
        };
        if measure.counts_samples() || measure.has_totals {
            return amount;
        }
        format!("{amount} in {}", counted(self.analysis.samples_taken(&self.query).into(), "sample"))
    }
}
