//! `recorder report --json`. Its fields are a contract, so they are spelled out and not derived.

use serde_json::{Value, json};
use unspool_core::events::Unit;
use unspool_core::views::{Cost, FunctionInfo, Measure};

use super::Report;

/// The fields with which every JSON object about a weight begins.
pub fn measure_json(measure: &Measure) -> Value {
    json!({ "measure": measure.key, "unit": if measure.unit == Unit::Nanoseconds { "ns" } else { "count" } })
}

impl Report<'_> {
    pub fn to_json(&self, found: Option<&[FunctionInfo]>) -> Value {
        let mut object = measure_json(self.measure());
        object["total"] = self.total.weight.into();
        object["samples"] = self.total.samples.into();
        if let Some(found) = found {
            object["functions"] =
                self.subjects(found, self.limit()).map(|subject| subject.to_json()).collect();
        } else if self.args.lines {
            let lines = self.analysis.hottest_lines(&self.query, self.limit()).into_iter().map(|hot| {
                let (function, file) = (hot.function, &self.analysis.profile()[hot.file].path);
                json!({ "function": function.name, "module": function.module, "file": file, "line": hot.line, "self": hot.own })
            });
            object["lines"] = lines.collect();
        } else {
            object["functions"] =
                self.functions().rows.iter().map(|row| function_json(&row.function, row.cost)).collect();
            let tree = self.outline(self.args.min_percent.unwrap_or(1.0)).into_iter().map(|row| {
                let mut node = function_json(&row.function, row.cost);
                node["depth"] = row.depth.into();
                node
            });
            object["tree"] = tree.collect();
        }
        object
    }
}

pub fn function_json(function: &FunctionInfo, cost: Cost) -> Value {
    json!({ "function": function.name, "module": function.module, "self": cost.own, "total": cost.total })
}
