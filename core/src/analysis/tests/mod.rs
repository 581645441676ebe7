//! Tests of the views on profiles written as text.

mod code;
mod comparing;
pub(crate) mod fixture;
mod gating;
mod owning;
mod properties;
mod remedies;
mod spans;
mod tables;
mod time;
mod trees;
mod waits;
mod warnings;
mod written;

use super::*;
use fixture::{MS, profile};

fn analysis(text: &str) -> Analysis {
    Analysis::new(profile(text), None)
}

/// Transforms are written as `focus a, library libc`; `own` and `no-inline` are the two switches.
fn query(text: &str) -> Query {
    let mut query = Query::default();
    for step in text.split(", ").filter(|step| !step.is_empty()) {
        match step.split_once(' ') {
            Some((kind, name)) => {
                let kind = serde_json::from_value(kind.into()).unwrap();
                query.transforms.push(Transform { kind, function: FunctionRef::pattern(name) });
            }
            None if step == "own" => query.own_code = true,
            None => query.inline = step != "no-inline",
        }
    }
    query
}

fn spec(query: Query, inverted: bool) -> TreeSpec {
    TreeSpec { query, inverted, alphabetical: true, ..TreeSpec::default() }
}

/// Every node as its path and its cost in milliseconds, in alphabetical order.
fn nodes(analysis: &Analysis, spec: &TreeSpec) -> Vec<(String, Cost)> {
    let mut path = Vec::new();
    let describe = |row: Row| {
        path.truncate(row.depth as usize);
        path.push(row.function.name);
        (path.join(";"), Cost { own: row.cost.own / MS, total: row.cost.total / MS })
    };
    analysis.outline(spec, 0.0, u32::MAX).into_iter().map(describe).collect()
}

/// The stacks that a query leaves, written as in `fixture`.
fn stacks(analysis: &Analysis, query: Query) -> String {
    let leaves = nodes(analysis, &spec(query, false)).into_iter().filter(|(_, cost)| cost.own > 0);
    leaves.map(|(path, cost)| format!("{path} {}", cost.own)).collect::<Vec<_>>().join(", ")
}

fn table(analysis: &Analysis, query: Query) -> FunctionTable {
    let listing = Listing { query, search: Search::default(), sort: Column::Name, descending: false };
    analysis.functions(&FunctionsRequest { listing, first: 0, count: usize::MAX })
}

fn window(from: f64, to: f64, min_width: f64) -> Window {
    Window { from, to, min_width, first_depth: 0, depths: u32::MAX }
}

/// Each box as `depth name start..end`, in multiples of `unit`.
fn drawn(boxes: &Boxes, unit: f64) -> String {
    let columns = &boxes.columns;
    let mut order: Vec<usize> = (0..columns.depth.len()).collect();
    order.sort_by_key(|&at| (columns.depth[at], (columns.start[at] / unit).round() as u64));
    let describe = |at: usize| {
        let (name, start) = (&boxes.functions[columns.function[at] as usize].name, columns.start[at]);
        format!("{} {name} {:.0}..{:.0}", columns.depth[at], start / unit, (start + columns.width[at]) / unit)
    };
    order.into_iter().map(describe).collect::<Vec<_>>().join(", ")
}
