//! One function in depth: its callers, its callees, its lines and its instructions.

use std::collections::BTreeSet;
use std::io;

use unspool_core::analysis::{
    AbsenceRequest, Assembly, CodeForm, Cost, FunctionDetails, FunctionInfo, FunctionRequest, Neighbour,
    SourceFinder, SourceListing, SourceRequest,
};

use super::{ROWS, Report};
use crate::terminal::phrases::{counted, place};
use crate::terminal::text::Align::{Left, Right};
use crate::terminal::text::{Cell, Text};

pub struct Subject {
    pub details: FunctionDetails,
    pub source: Option<SourceListing>,
    pub assembly: Option<Assembly>,
}

/// Of the functions that `--function` matches, this many are shown in depth.
const SUBJECTS: usize = 3;
/// Lines shown on each side of one that has a cost.
const CONTEXT: u32 = 1;

impl Report<'_> {
    pub fn in_depth(&self, text: &mut Text, found: &[FunctionInfo]) -> io::Result<()> {
        for function in found.iter().take(SUBJECTS) {
            if let Some(subject) = self.subject(function, &|file| self.find_source(file)) {
                self.print_subject(text, &subject)?;
            }
        }
        let others: Vec<_> = found.iter().skip(SUBJECTS).take(ROWS).map(|other| self.label(other)).collect();
        let all = counted(found.len() as u64, "function");
        let note = (!others.is_empty()).then(|| format!("{all} match; the next are {}.", others.join(", ")));
        text.notes("More", &note)
    }

    pub fn subject(&self, function: &FunctionInfo, sources: SourceFinder) -> Option<Subject> {
        let request = FunctionRequest { query: self.query.clone(), function: function.reference() };
        let source = SourceRequest { query: self.query.clone(), function: function.reference(), path: None };
        let assembly = || self.analysis.assembly(&request, &self.args.input.finder());
        Some(Subject {
            details: self.analysis.function(&request)?,
            source: self.analysis.source(&source, sources),
            assembly: self.args.assembly.then(assembly).flatten(),
        })
    }

    fn print_subject(&self, text: &mut Text, subject: &Subject) -> io::Result<()> {
        let Subject { details, source, assembly } = subject;
        let (function, cost) = (&details.row.function, details.row.cost);
        text.heading(self.label(function), &function.module)?;
        let amount = |weight| format!("{} ({})", self.quantity(weight), self.share(weight));
        text.paragraph(2, &format!("Total {}, self {}", amount(cost.total), amount(cost.own)))?;
        self.neighbours(text, "Callers", &details.callers)?;
        self.neighbours(text, "Callees", &details.callees)?;
        let absence = |form| {
            let subject = FunctionRequest { query: self.query.clone(), function: function.reference() };
            self.analysis.absence(&AbsenceRequest { subject, form }).reason
        };
        match source {
            Some(source) => self.source(text, source)?,
            None => {
                text.heading("Lines", "")?;
                text.paragraph(2, &format!("None are known. {}", absence(CodeForm::Source)))?;
            }
        }
        match assembly {
            Some(assembly) => self.assembly(text, assembly),
            None if self.args.assembly => {
                text.heading("Assembly", "")?;
                text.paragraph(2, &format!("It is not at hand. {}", absence(CodeForm::Assembly)))
            }
            None => Ok(()),
        }
    }

    fn neighbours(&self, text: &mut Text, title: &str, neighbours: &[Neighbour]) -> io::Result<()> {
        if neighbours.is_empty() {
            return Ok(());
        }
        text.heading(title, &self.shown_of(neighbours.len()))?;
        self.weighed_functions(text, neighbours.iter().take(self.limit()).map(|it| (&it.function, it.weight)))
    }

    fn source(&self, text: &mut Text, source: &SourceListing) -> io::Result<()> {
        text.heading("Lines", &source.path)?;
        if source.changed {
            text.paragraph(2, "The file has changed since the build, so these may be the wrong lines.")?;
        }
        let code: Vec<&str> = source.text.iter().flat_map(|text| text.lines()).collect();
        let code_at = |line: u32| code.get((line as usize).wrapping_sub(1));
        let mut heaviest: Vec<_> = source.lines.iter().collect();
        heaviest.sort_by_key(|line| std::cmp::Reverse(line.cost.total));
        let with_context = heaviest.iter().take(self.limit()).flat_map(|hot| {
            let around = hot.line.saturating_sub(CONTEXT)..=hot.line.saturating_add(CONTEXT);
            around.filter(|&line| line == hot.line || code_at(line).is_some())
        });
        let shown: BTreeSet<u32> = with_context.collect();
        let mut rows = Vec::new();
        for &line in &shown {
            if !code.is_empty() && !rows.is_empty() && !shown.contains(&(line - 1)) {
                rows.push([Cell::default(), Cell::default(), Cell::dim("⋮"), Cell::default()]);
            }
            let cost = source.lines.iter().find(|known| known.line == line).map(|known| known.cost);
            let code = code_at(line).map_or(String::new(), |code| code.replace('\t', "    "));
            let [total, own] = self.shares(cost.unwrap_or_default());
            rows.push([
                total,
                own,
                Cell::dim(line.to_string()),
                if cost.is_some() { code.into() } else { Cell::dim(code) },
            ]);
        }
        text.table([("Total", Right), ("Self", Right), ("Line", Right), ("", Left)], rows)?;
        if source.text.is_none() {
            text.paragraph(
                2,
                "The file was not found as it was recorded. Name a folder that has it with --source-root.",
            )?;
        }
        Ok(())
    }

    fn assembly(&self, text: &mut Text, assembly: &Assembly) -> io::Result<()> {
        text.heading("Assembly", &assembly.host)?;
        let mut last_place = String::new();
        let spelled = |path: &Option<String>, line| Some(place(path.as_ref().filter(|_| line > 0)?, line));
        let rows = assembly.instructions.iter().map(|instruction| {
            let call =
                assembly.inlined_at(instruction).last().and_then(|call| spelled(&call.path, call.line));
            let places = call.into_iter().chain(spelled(&instruction.path, instruction.line));
            let place = places.collect::<Vec<_>>().join(" › ");
            let is_new = std::mem::replace(&mut last_place, place.clone()) != place;
            let [total, own] = self.shares(instruction.cost);
            [
                total,
                own,
                Cell::dim(&instruction.address),
                (&instruction.text).into(),
                Cell::dim(if is_new { &place } else { "" }),
            ]
        });
        text.table(
            [("Total", Right), ("Self", Right), ("Address", Right), ("Instruction", Left), ("Line", Left)],
            rows,
        )
    }

    fn shares(&self, cost: Cost) -> [Cell; 2] {
        [cost.total, cost.own].map(
            |weight| {
                if weight == 0 { Cell::default() } else { self.share(weight).into() }
            },
        )
    }
}
