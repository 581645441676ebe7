//! The table of functions, and the callers and callees of one. A sample counts once for each.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::analysis::Analysis;
use super::listing::Listing;
use crate::analysis::query::{
    Call, Cost, Func, FunctionInfo, FunctionRef, FunctionTally, Query, ROOT, Weighed,
};

#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct FunctionsRequest {
    #[serde(flatten)]
    pub listing: Listing,
    pub first: usize,
    pub count: usize,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct FunctionTable {
    pub total: u64,
    /// The number of selected samples.
    pub samples: u32,
    pub count: usize,
    pub rows: Vec<FunctionRow>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct FunctionRow {
    pub function: FunctionInfo,
    #[serde(flatten)]
    pub cost: Cost,
    /// The parts of its total that were spent blocked, and waiting for a CPU.
    pub blocked: u64,
    pub preempted: u64,
    /// Only those about waiting: of its self time, if it has any.
    pub flags: u8,
}

impl FunctionRow {
    fn new(function: FunctionInfo, tally: FunctionTally) -> FunctionRow {
        let (cost, total) = (tally.cost(), tally.total);
        FunctionRow {
            function,
            cost,
            blocked: total.blocked(),
            preempted: total.preempted,
            flags: if tally.own.weight > 0 { tally.own } else { total }.wait_flags(),
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct FunctionRequest {
    pub query: Query,
    pub function: FunctionRef,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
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
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Neighbour {
    pub function: FunctionInfo,
    pub weight: u64,
}

impl Analysis {
    pub fn functions(&self, request: &FunctionsRequest) -> FunctionTable {
        let Listing { query, search, .. } = &request.listing;
        let (weighed, matches) = (self.main.weighed(query), self.search(search));
        let tallies = weighed.functions(self.catalog.len());
        let listed = self
            .listings
            .get(request.listing.clone(), |listing| listing.functions(&self.catalog, tallies, &matches));
        let rows = listed
            .iter()
            .skip(request.first)
            .take(request.count)
            .map(|&id| FunctionRow::new(self.catalog.info(id, matches[id.index()]), tallies[id.index()]));
        let (total, samples) = (weighed.total(ROOT).weight, self.samples_taken(query));
        FunctionTable { total, samples, count: listed.len(), rows: rows.collect() }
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
            row: FunctionRow::new(self.catalog.info(id, false), tally),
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
