//! `recorder report --json`. Its fields are a contract, so they are spelled out and not derived.

use serde_json::{Value, json};
use unspool_core::analysis::{
    Assembly, FunctionInfo, HealthRequest, HotLine, Instruction, LineCost, Neighbour, Row,
};
use unspool_core::events::StackEnd;

use super::Report;
use super::function::Subject;
use crate::commands::output::json::{self, cost, function, joined};

const MIN_PERCENT: f64 = 1.0;

impl Report<'_> {
    pub fn to_json(&self, found: Option<&[FunctionInfo]>) -> Value {
        let mut warnings = Vec::from_iter(self.analysis.warnings(&self.query).into_iter().map(|it| it.text));
        let body = if let Some(found) = found {
            // The JSON has no source text, so none is looked for.
            let subjects = found.iter().take(self.limit()).filter_map(|found| self.subject(found, &|_| None));
            json!({ "functions": subjects.map(subject).collect::<Value>() })
        } else if let Some((table, notes)) = self.other_table() {
            warnings.extend(notes);
            table
        } else if self.args.lines {
            let lines = self.analysis.hottest_lines(&self.query, self.limit());
            json!({ "lines": lines.iter().map(|hot| self.hot_line(hot)).collect::<Value>() })
        } else {
            let rows = self.functions().rows;
            let functions = rows.iter().map(|row| joined([function(&row.function), cost(row.cost)]));
            let tree = self.outline(self.args.min_percent.unwrap_or(MIN_PERCENT));
            json!({ "functions": functions.collect::<Value>(), "tree": tree.iter().map(node).collect::<Value>() })
        };
        let health = self.analysis.health(&HealthRequest { query: self.query.clone() });
        if self.analysis.profile().samples.is_empty() {
            let reasons = self.analysis.why_no_samples().into_iter().filter(|why| !warnings.contains(why));
            warnings.extend(reasons.collect::<Vec<_>>());
        }
        let share = |end| {
            let (part, all) = health.part(end);
            (all > 0).then(|| part as f64 / all as f64)
        };
        let has_causes = self.total.waiting == 0 || !self.analysis.profile().has_summed_waits();
        let totals = json!({
            "total": self.total.weight,
            "samples": self.analysis.samples_taken(&self.query),
            "blocked": has_causes.then_some(self.total.blocked()),
            "preempted": has_causes.then_some(self.total.preempted),
            "complete": share(StackEnd::Root),
            "stitched": share(StackEnd::Stitched),
            "warnings": warnings,
        });
        joined([json::measure(self.measure()), totals, body])
    }

    /// With the sentences that belong among the warnings.
    fn other_table(&self) -> Option<(Value, Vec<String>)> {
        match self.args.by {
            _ if self.args.waits => Some(self.waits_as_json()),
            _ if self.args.spans => Some(self.spans_as_json()),
            by => by.map(|by| self.groups_as_json(by)),
        }
    }

    fn hot_line(&self, hot: &HotLine) -> Value {
        let file = &self.analysis.profile()[hot.file].path;
        joined([function(&hot.function), json!({ "file": file, "line": hot.line, "self": hot.own })])
    }
}

fn node(row: &Row) -> Value {
    joined([function(&row.function), cost(row.cost), json!({ "depth": row.depth })])
}

fn subject(Subject { details, source, assembly }: Subject) -> Value {
    let mut fields = json!({
        "callers": details.callers.iter().map(neighbour).collect::<Value>(),
        "callees": details.callees.iter().map(neighbour).collect::<Value>(),
        "file": source.as_ref().map(|source| &source.path),
        "lines": source.iter().flat_map(|source| &source.lines).map(line).collect::<Value>(),
    });
    if let Some(assembly) = assembly {
        fields["instructions"] = assembly.instructions.iter().map(|it| instruction(it, &assembly)).collect();
    }
    joined([function(&details.row.function), cost(details.row.cost), fields])
}

fn neighbour(neighbour: &Neighbour) -> Value {
    joined([function(&neighbour.function), json!({ "total": neighbour.weight })])
}

fn line(line: &LineCost) -> Value {
    joined([json!({ "line": line.line }), cost(line.cost)])
}

fn instruction(instruction: &Instruction, assembly: &Assembly) -> Value {
    let Instruction { address, text, path, line, .. } = instruction;
    let calls = assembly.inlined_at(instruction).map(|call| json!({ "file": call.path, "line": call.line }));
    let place = json!({ "file": path, "line": line, "inlined_at": calls.collect::<Value>() });
    joined([json!({ "address": address, "text": text }), place, cost(instruction.cost)])
}
