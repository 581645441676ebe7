//! The boxes of a flame graph that are on screen.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::analysis::Analysis;
use super::tree::TreeSpec;
use crate::analysis::query::{Catalog, Func, FunctionInfo, ROOT};

/// What is on screen: fractions of the total in a flame graph, times in a stack chart.
#[derive(Clone, Copy, Debug, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Window {
    pub from: f64,
    pub to: f64,
    /// Narrower boxes are left out; in a chart, samples are thinned to about one for each such width.
    pub min_width: f64,
    /// The outermost functions have depth 0.
    pub first_depth: u32,
    pub depths: u32,
}

#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct FlameRequest {
    #[serde(flatten)]
    pub window: Window,
    pub tree: TreeSpec,
}

#[derive(Debug, Default, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[cfg_attr(feature = "typescript", ts(rename = "BoxesWithoutColumns"))]
pub struct Boxes {
    /// The weight of all selected samples. When comparing, every weight is the mean of a run.
    pub total: u64,
    /// The rows that the window's boxes need, whether or not the window reaches them.
    pub height: u32,
    pub functions: Vec<FunctionInfo>,
    #[serde(skip)]
    pub columns: BoxColumns,
    #[serde(skip)]
    indexes: FxHashMap<Func, u32>,
}

/// In the types of JavaScript's arrays.
#[derive(Debug, Default)]
pub struct BoxColumns {
    /// An index into `Boxes::functions`.
    pub function: Vec<u32>,
    pub depth: Vec<u32>,
    pub start: Vec<f64>,
    pub width: Vec<f64>,
    pub flags: Vec<u8>,
    /// These two are empty in a stack chart.
    pub key: Vec<f64>,
    pub own: Vec<f64>,
    /// Empty unless comparing.
    pub baseline: Vec<f64>,
}

impl Window {
    /// Finer than any screen, and a bound on the work for one request.
    const MOST_COLUMNS: f64 = 16_384.0;

    pub(super) fn resolution(&self) -> f64 {
        self.min_width.max((self.to - self.from) / Self::MOST_COLUMNS)
    }

    pub(super) fn depth_range(&self) -> std::ops::Range<u32> {
        self.first_depth..self.first_depth.saturating_add(self.depths)
    }
}

impl Boxes {
    pub(super) fn new(total: u64) -> Boxes {
        Boxes { total, ..Boxes::default() }
    }

    pub(super) fn index_of(&mut self, function: Func, catalog: &Catalog, matches: &[bool]) -> u32 {
        *self.indexes.entry(function).or_insert_with(|| {
            self.functions.push(catalog.info(function, matches[function.index()]));
            self.functions.len() as u32 - 1
        })
    }
}

impl BoxColumns {
    pub(super) fn push(&mut self, function: u32, depth: u32, start: f64, width: f64, flags: u8) {
        self.function.push(function);
        self.depth.push(depth);
        self.start.push(start);
        self.width.push(width);
        self.flags.push(flags);
    }
}

impl Analysis {
    pub fn flame(&self, FlameRequest { window, tree: spec }: &FlameRequest) -> Boxes {
        let (tree, matches) = (self.tree(spec), self.search(&spec.search));
        let tree = &mut *tree.borrow_mut();
        let (resolution, depths) = (window.resolution(), window.depth_range());
        let mut boxes = Boxes::new(tree.shown(tree.total()));
        let mut pending = vec![ROOT];
        while let Some(parent) = pending.pop() {
            for id in tree.children(parent) {
                let node = tree.node(id);
                let (start, width) = (tree.share(node.start), tree.share(node.total.weight));
                if start >= window.to || width < resolution && !spec.alphabetical {
                    break;
                }
                if start + width <= window.from || width < resolution {
                    continue;
                }
                pending.push(id);
                boxes.height = boxes.height.max(node.level);
                if depths.contains(&(node.level - 1)) {
                    let function = boxes.index_of(node.function, &self.catalog, &matches);
                    let columns = &mut boxes.columns;
                    columns.push(function, node.level - 1, start, width, node.flags);
                    columns.key.push(node.key as f64);
                    columns.own.push(tree.shown(node.own) as f64);
                    let noise = tree.contrast.as_ref().map(|contrast| &contrast.noise);
                    columns.baseline.extend(noise.map(|noise| noise.before(node.baseline.weight)));
                }
            }
        }
        boxes
    }
}
