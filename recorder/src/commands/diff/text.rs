//! A comparison as text.

use std::io;

use console::Style;
use unspool_core::analysis::{self, Change, Doubt, Gate, Outcome, RunTotal, Threshold, Verdict};

use super::Diff;
use crate::terminal::phrases::{counted, percent};
use crate::terminal::text::Align::{Left, Right};
use crate::terminal::text::{Cell, Text};

const ROWS: usize = 20;

impl Diff<'_> {
    pub(super) fn print(&self, text: &mut Text) -> io::Result<()> {
        let outcome = &self.changes.outcome;
        text.title(&self.args.title())?;
        self.print_totals(text)?;
        self.print_functions(text)?;
        let objections = self.gate.as_ref().map_or(Vec::new(), |gate| outcome.objections(gate));
        let others = outcome.doubts.iter().filter(|doubt| !objections.contains(doubt));
        text.notes("Warnings", others.map(|doubt| &doubt.text).chain(&outcome.warnings))?;
        text.notes("Threshold", &self.gate.as_ref().map_or(Vec::new(), |gate| self.ruling(gate, &objections)))
    }

    fn print_totals(&self, text: &mut Text) -> io::Result<()> {
        let outcome = &self.changes.outcome;
        let &Outcome { before, after, error, significant, .. } = outcome;
        text.paragraph(
            0,
            &format!(
                "{}{}: {} → {}, {} ({}), {} the {} of ±{}",
                self.measure.label,
                if outcome.is_repeated() { ", mean of a run" } else { "" },
                self.quantity(before),
                self.quantity(after),
                self.change(before, after),
                relative(before, after),
                if significant { "beyond" } else { "within" },
                self.noise(),
                self.quantity(error)
            ),
        )?;
        if outcome.is_repeated() {
            let (before, after) = (self.spread(&outcome.before_runs), self.spread(&outcome.after_runs));
            text.paragraph(0, &format!("Before: {before}. After: {after}."))?;
        }
        Ok(())
    }

    fn print_functions(&self, text: &mut Text) -> io::Result<()> {
        let args = self.args;
        let (count, limit) = (self.listed().count(), args.limit.unwrap_or(ROWS));
        let notes = [
            args.normalize.then(|| "before is scaled to the total after".to_owned()),
            args.all.then(|| format!("~ is within {}", self.noise())),
            (count > limit).then(|| format!("{limit} of {}", analysis::grouped(count as u64))),
        ];
        text.heading(
            &if args.all { "Functions".into() } else { format!("Changes beyond {}", self.noise()) },
            &notes.into_iter().flatten().collect::<Vec<_>>().join("; "),
        )?;
        if count == 0 {
            text.paragraph(2, &format!("None, among {}.", counted(self.changes.count as u64, "function")))?;
        } else {
            let header = [
                ("Self", Right),
                ("", Right),
                ("Total", Right),
                ("", Right),
                ("Before", Right),
                ("After", Right),
                ("Function", Left),
                ("Module", Left),
            ];
            text.table(header, self.listed().take(limit).map(|change| self.cells(change)))?;
        }
        Ok(())
    }

    /// The verdict, and its reasons.
    fn ruling(&self, gate: &Gate, objections: &[&Doubt]) -> Vec<String> {
        let (measure, noise) = (self.measure.noun(), self.noise());
        let threshold = match gate.threshold {
            Threshold::Percent(percent) => format!("{percent}%"),
            Threshold::Nanoseconds(most) => analysis::duration(most),
        };
        let outcome = &self.changes.outcome;
        let verdict = outcome.verdict(gate);
        let mut lines = vec![match verdict {
            Verdict::Passed => format!(
                "Passed: {measure} did not grow measurably by more than {threshold}. The {noise} is {} of it.",
                percent(outcome.error, outcome.before)
            ),
            Verdict::Inconclusive => format!(
                "Passed, but inconclusive: {measure} grew by more than {threshold}, yet within the {noise}. \
                 More runs, longer ones or a quieter machine would tell."
            ),
            Verdict::Regression => format!("Regression: {measure} grew by more than {threshold}."),
            Verdict::Untrustworthy => "Failed: these runs cannot be trusted.".into(),
        }];
        lines.extend(objections.iter().map(|doubt| doubt.text.clone()));
        if verdict == Verdict::Untrustworthy {
            let mut kinds: Vec<&str> = objections.iter().map(|doubt| doubt.kind.name()).collect();
            kinds.sort_unstable();
            kinds.dedup();
            lines.push(format!(
                "`recorder info FILE` says more about a run. If this is expected, add --allow {}.",
                kinds.join(",")
            ));
        }
        lines
    }

    /// What a difference is judged against.
    fn noise(&self) -> &'static str {
        let is_only_sampling = !self.changes.outcome.is_repeated() && !self.measure.has_waits();
        if is_only_sampling { "sampling error" } else { "noise" }
    }

    fn spread(&self, runs: &[RunTotal]) -> String {
        let totals = runs.iter().map(|run| run.total);
        let [least, most] =
            [totals.clone().min(), totals.max()].map(|total| self.quantity(total.unwrap_or(0)));
        let range = if least == most { least } else { format!("{least} to {most}") };
        format!("{} of {range}", counted(runs.len() as u64, "run"))
    }

    fn cells(
        &self,
        Change { function, before, after, self_changed, total_changed, .. }: &Change,
    ) -> [Cell; 8] {
        let describe = |before: u64, after: u64, is_change: bool| match is_change {
            false if before == after => [Cell::default(), Cell::default()],
            false => [Cell::dim(format!("~{}", self.change(before, after))), Cell::default()],
            true => {
                let style = if after > before { Style::new().red() } else { Style::new().green() };
                [self.change(before, after), relative(before, after)]
                    .map(|text| Cell::styled(text, style.clone()))
            }
        };
        let [own, own_share] = describe(before.own, after.own, *self_changed);
        let [total, total_share] = describe(before.total, after.total, *total_changed);
        let [before, after] = [before, after].map(|cost| Cell::from(self.quantity(cost.total)));
        [
            own,
            own_share,
            total,
            total_share,
            before,
            after,
            (&function.short).into(),
            Cell::dim(&function.module),
        ]
    }

    fn quantity(&self, weight: u64) -> String {
        analysis::quantity(weight, self.measure.unit)
    }

    fn change(&self, before: u64, after: u64) -> String {
        format!("{}{}", if after < before { '-' } else { '+' }, self.quantity(after.abs_diff(before)))
    }
}

fn relative(before: u64, after: u64) -> String {
    match (before, after) {
        (0, 1..) => "new".into(),
        (1.., 0) => "gone".into(),
        _ => format!("{:+.1}%", 100.0 * (after as f64 - before as f64) / before.max(1) as f64),
    }
}
