//! The table of functions, and the callers and callees of one. A sample counts once for each.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::Analysis;
use super::calls::{Call, ROOT};
use super::catalog::{Func, FunctionInfo, FunctionRef};
use super::query::{Cost, Query};
use super::search::Search;
use super::weighed::{FunctionTally, Weighed};

#[derive(Clone, Debug, Deserialize)]
pub struct FunctionsRequest {
    #[serde(flatten)]
    pub listing: Listing,
    pub first: usize,
    pub count: usize,
}

/// Which functions are listed, and in what order.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Listing {
    pub query: Query,
    pub search: Search,
    pub sort: Column,
    pub descending: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Column {
    #[serde(rename = "self")]
    Own,
    Total,
    Name,
    Module,
}

#[derive(Debug, Serialize)]
pub struct FunctionTable {
    pub total: u64,
    pub samples: u32,
    pub count: usize,
    pub rows: Vec<FunctionRow>,
}

#[derive(Debug, Serialize)]
pub struct FunctionRow {
    pub function: FunctionInfo,
    #[serde(flatten)]
    pub cost: Cost,
}

#[derive(Clone, Debug, Deserialize)]
pub struct FunctionRequest {
    pub query: Query,
    pub function: FunctionRef,
}

#[derive(Debug, Serialize)]
pub struct FunctionDetails {
    #[serde(flatten)]
    pub row: FunctionRow,
    /// The weight of all samples that count.
    pub all: u64,
    /// Its heaviest line.
    pub path: Option<String>,
    pub line: u32,
    /// Heaviest first.
    pub callers: Vec<Neighbour>,
    pub callees: Vec<Neighbour>,
}

#[derive(Debug, Serialize)]
pub struct Neighbour {
    pub function: FunctionInfo,
    pub weight: u64,
}

impl FunctionTally {
    pub fn cost(&self) -> Cost {
        Cost { own: self.own.weight, total: self.total.weight }
    }
}

impl Analysis {
    pub fn functions(&self, request: &FunctionsRequest) -> FunctionTable {
        let Listing { query, search, sort, descending } = &request.listing;
        let (weighed, matches) = (self.main.weighed(query), self.search(search));
        let tallies = weighed.functions(self.catalog.len());
        let listed = self.listings.get(request.listing.clone(), |_| {
            let is_listed = |id: &Func| {
                tallies[id.index()].total.samples > 0 && (search.text.is_empty() || matches[id.index()])
            };
            let mut listed: Vec<Func> = self.catalog.all().filter(is_listed).collect();
            listed.sort_by(|&a, &b| {
                let (a_cost, b_cost) = (tallies[a.index()].cost(), tallies[b.index()].cost());
                let (a, b) = (&self.catalog[a], &self.catalog[b]);
                let order = match sort {
                    Column::Own => (a_cost.own, a_cost.total).cmp(&(b_cost.own, b_cost.total)),
                    Column::Total => (a_cost.total, a_cost.own).cmp(&(b_cost.total, b_cost.own)),
                    Column::Name => a.name.cmp(&b.name),
                    Column::Module => a.module.cmp(&b.module),
                };
                let order = if *descending { order.reverse() } else { order };
                order.then(b_cost.own.cmp(&a_cost.own)).then_with(|| a.name.cmp(&b.name))
            });
            listed
        });
        let rows = listed.iter().skip(request.first).take(request.count).map(|&id| FunctionRow {
            function: self.catalog.info(id, matches[id.index()]),
            cost: tallies[id.index()].cost(),
        });
        let all = weighed.total(ROOT);
        FunctionTable { total: all.weight, samples: all.samples, count: listed.len(), rows: rows.collect() }
    }

    /// None if no sample that counts has the function.
    pub fn function(&self, FunctionRequest { query, function }: &FunctionRequest) -> Option<FunctionDetails> {
        let weighed = self.main.weighed(query);
        let id = *self.catalog.resolve(function).first()?;
        let tally = Some(weighed.functions(self.catalog.len())[id.index()])
            .filter(|tally| tally.total.samples > 0)?;
        let caller = |call: &Call| weighed.calls.nodes[call.parent as usize].function;
        let line = self.heaviest_line(query, id);
        Some(FunctionDetails {
            row: FunctionRow { function: self.catalog.info(id, false), cost: tally.cost() },
            all: weighed.total(ROOT).weight,
            path: line.map(|(file, _)| self.profile()[file].path.clone()),
            line: line.map_or(0, |(_, line)| line),
            callers: self.neighbours(&weighed, |call| {
                (call.function == id && call.parent != ROOT).then(|| caller(call))
            }),
            callees: self.neighbours(&weighed, |call| (caller(call) == id).then_some(call.function)),
        })
    }

    fn neighbours(&self, weighed: &Weighed, neighbour: impl Fn(&Call) -> Option<Func>) -> Vec<Neighbour> {
        let mut weights = vec![None; self.catalog.len()];
        weighed.outermost(
            weights.len(),
            |call| neighbour(call).map(Func::index),
            |node, index| {
                weights[index] = Some(weighed.total(node).weight.wrapping_add(weights[index].unwrap_or(0)));
            },
        );
        let found = self.catalog.all().zip(weights).filter_map(|(id, weight)| {
            Some(Neighbour { weight: weight?, function: self.catalog.info(id, false) })
        });
        let mut neighbours: Vec<Neighbour> = found.collect();
        neighbours.sort_by_key(|neighbour| Reverse(neighbour.weight));
        neighbours
    }
}
