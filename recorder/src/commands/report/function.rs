//! One function in depth: its callers, its callees, its lines and its instructions.

use std::collections::BTreeSet;
use std::io;

use serde_json::{Value, json};
use unspool_core::views::{
    Assembly, Cost, FunctionDetails, FunctionInfo, FunctionRequest, Neighbour, SourceListing, SourceRequest,
};

use super::Report;
use super::text::Align::{Left, Right};
use super::text::{Cell, Text, percent};

pub struct Subject {
    details: FunctionDetails,
    source: Option<SourceListing>,
    assembly: Option<Assembly>,
}

/// Lines shown on each side of one that has a cost.
const CONTEXT: u32 = 1;

impl Report<'_> {
    pub fn subject(&self, function: &FunctionInfo) -> Option<Subject> {
        let request = FunctionRequest { query: self.query.clone(), function: function.reference() };
        let source = SourceRequest { query: self.query.clone(), function: function.reference(), path: None };
        Some(Subject {
            details: self.analysis.function(&request)?,
            source: self.analysis.source(&source, &|file| self.find_source(file)),
            assembly: self
                .args
                .assembly
                .then(|| self.analysis.assembly(&request, &self.args.input.finder()))
                .flatten(),
        })
    }

    pub fn print_subject(
        &self,
        text: &mut Text,
        Subject { details, source, assembly }: &Subject,
    ) -> io::Result<()> {
        let (function, cost) = (&details.row.function, details.row.cost);
        text.heading(if self.args.full_names { &function.name } else { &function.short }, &function.module)?;
        let amount = |weight| format!("{} ({})", self.quantity(weight), percent(weight, self.total.weight));
        text.paragraph(2, &format!("Total {}, self {}", amount(cost.total), amount(cost.own)))?;
        self.neighbours(text, "Callers", &details.callers)?;
        self.neighbours(text, "Callees", &details.callees)?;
        if let Some(source) = source {
            self.source(text, source)?;
        }
        match assembly {
            Some(assembly) => self.assembly(text, assembly),
            None if self.args.assembly => {
                text.heading("Assembly", "")?;
                text.paragraph(2, "Its code is not at hand. Name the binary with --binaries PATH.")
            }
            None => Ok(()),
        }
    }

    fn neighbours(&self, text: &mut Text, title: &str, neighbours: &[Neighbour]) -> io::Result<()> {
        if neighbours.is_empty() {
            return Ok(());
        }
        text.heading(title, &self.shown_of(neighbours.len()))?;
        let rows = neighbours.iter().take(self.limit()).map(|Neighbour { function, weight }| {
            let share = percent(*weight, self.total.weight);
            [
                share.into(),
                Cell::dim(self.quantity(*weight)),
                self.name(function, ""),
                Cell::dim(&function.module),
            ]
        });
        text.table([("", Right), ("", Right), ("", Left), ("", Left)], rows)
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
            text.paragraph(2, "The file was not found. Name a folder that has it with --source-root.")?;
        }
        Ok(())
    }

    fn assembly(&self, text: &mut Text, assembly: &Assembly) -> io::Result<()> {
        text.heading("Assembly", &assembly.host)?;
        let mut last_place = String::new();
        let rows = assembly.instructions.iter().map(|instruction| {
            let place =
                instruction.path.as_ref().map_or(String::new(), |path| super::place(path, instruction.line));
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
        [cost.total, cost.own].map(|weight| {
            if weight == 0 { Cell::default() } else { percent(weight, self.total.weight).into() }
        })
    }
}

impl Subject {
    pub fn to_json(&self) -> Value {
        let neighbours = |neighbours: &[Neighbour]| -> Vec<Value> {
            let describe = |Neighbour { function, weight }: &Neighbour| json!({ "function": function.name, "module": function.module, "total": weight });
            neighbours.iter().map(describe).collect()
        };
        let mut object = super::json::function_json(&self.details.row.function, self.details.row.cost);
        object["callers"] = neighbours(&self.details.callers).into();
        object["callees"] = neighbours(&self.details.callees).into();
        object["file"] = json!(self.source.as_ref().map(|source| &source.path));
        object["lines"] = json!(self.source.as_ref().map_or(&[][..], |source| &source.lines));
        if let Some(assembly) = &self.assembly {
            let describe = |it: &unspool_core::views::Instruction| json!({ "address": it.address, "text": it.text, "file": it.path, "line": it.line, "self": it.cost.own, "total": it.cost.total });
            object["instructions"] = assembly.instructions.iter().map(describe).collect();
        }
        object
    }
}
