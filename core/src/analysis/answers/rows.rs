//! The call tree as rows, and the surroundings of one of its nodes.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::analysis::Analysis;
use super::tree::{Node, NodeKey, Tree, TreeSpec};
use crate::analysis::query::{Cost, FunctionInfo, FunctionRef, ROOT};

#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct RowsRequest {
    pub tree: TreeSpec,
    /// The root is always expanded, and is not a row.
    pub expanded: FxHashSet<NodeKey>,
    pub first: usize,
    pub count: usize,
    pub locate: NodeKey,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Rows {
    pub total: u64,
    /// All rows, given what is expanded.
    pub count: usize,
    /// The index of the row for `locate`, if it has one.
    pub located: Option<usize>,
    pub rows: Vec<Row>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Row {
    pub key: NodeKey,
    pub depth: u32,
    pub flags: u8,
    pub function: FunctionInfo,
    #[serde(flatten)]
    pub cost: Cost,
}

#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct NodeRequest {
    pub tree: TreeSpec,
    pub key: Option<NodeKey>,
    /// Its heaviest node stands in if no node has the key.
    pub function: Option<FunctionRef>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct NodeDetails {
    pub key: NodeKey,
    /// None for the root.
    pub function: Option<FunctionInfo>,
    #[serde(flatten)]
    pub cost: Cost,
    pub flags: u8,
    pub samples: u32,
    /// Fractions of the total, as in a flame graph.
    pub start: f64,
    pub width: f64,
    /// Outermost first, without the root or the node itself.
    pub ancestors: Vec<NodeKey>,
    /// The heaviest child, its heaviest child, and so on.
    pub hot_path: Vec<NodeKey>,
    /// How much of it leads to the hot function: the first that keeps as much as it passes to any child.
    pub hot_steps: usize,
    /// Siblings.
    pub previous: Option<NodeKey>,
    pub next: Option<NodeKey>,
}

impl Analysis {
    pub fn rows(&self, request: &RowsRequest) -> Rows {
        let (tree, matches) = (self.tree(&request.tree), self.search(&request.tree.search));
        let tree = &mut *tree.borrow_mut();
        let mut rows = Rows { total: tree.total(), count: 0, located: None, rows: Vec::new() };
        walk(tree, |node| {
            if rows.count >= request.first && rows.rows.len() < request.count {
                rows.rows.push(self.row(node, &matches));
            }
            if node.key == request.locate {
                rows.located = Some(rows.count);
            }
            rows.count += 1;
            request.expanded.contains(&node.key)
        });
        rows
    }

    /// The rows of every node that weighs at least `min_share` of the total, down to `depths` levels.
    pub fn outline(&self, spec: &TreeSpec, min_share: f64, depths: u32) -> Vec<Row> {
        let (tree, matches) = (self.tree(spec), self.search(&spec.search));
        let tree = &mut *tree.borrow_mut();
        let min_weight = min_share * tree.total() as f64;
        let mut rows = Vec::new();
        walk(tree, |node| {
            let is_shown = node.total.weight as f64 >= min_weight;
            rows.extend(is_shown.then(|| self.row(node, &matches)));
            is_shown && node.level < depths
        });
        rows
    }

    pub fn node(&self, request: &NodeRequest) -> Option<NodeDetails> {
        let (tree, matches) = (self.tree(&request.tree), self.search(&request.tree.search));
        let tree = &mut *tree.borrow_mut();
        let id = request.key.and_then(|key| tree.find(key)).or_else(|| {
            let chosen = self.catalog.mask(&self.catalog.resolve(request.function.as_ref()?));
            let nodes =
                self.matching_nodes(&self.main.weighed(&request.tree.query), &chosen, request.tree.inverted);
            tree.find(nodes.into_iter().max_by_key(|&(key, weight)| (weight, key))?.0)
        })?;
        let node = tree.node(id).clone();
        let siblings = tree.children(node.parent);
        let sibling = |other: u32| (id != ROOT && siblings.contains(&other)).then(|| tree.node(other).key);
        let (previous, next) = (sibling(id.wrapping_sub(1)), sibling(id + 1));
        let callers =
            std::iter::successors(Some(tree.node(node.parent)), |below| Some(tree.node(below.parent)));
        let mut ancestors: Vec<NodeKey> =
            callers.take_while(|above| above.level > 0).map(|n| n.key).collect();
        ancestors.reverse();
        let (mut hot_path, mut hot_steps) = (Vec::new(), None);
        let mut last = id;
        while let Some(child) =
            tree.children(last).min_by_key(|&child| Reverse(tree.node(child).total.weight))
        {
            let passed_on =
                tree.children(last).map(|id| tree.node(id).total.weight).fold(0, u64::wrapping_add);
            if tree.node(last).total.weight.wrapping_sub(passed_on) >= tree.node(child).total.weight {
                hot_steps.get_or_insert(hot_path.len());
            }
            hot_path.push(tree.node(child).key);
            last = child;
        }
        let Row { function, cost, flags, .. } = self.row(&node, &matches);
        Some(NodeDetails {
            key: node.key,
            function: (id != ROOT).then_some(function),
            cost,
            flags,
            samples: node.total.samples,
            start: tree.share(node.start),
            width: tree.share(node.total.weight),
            ancestors,
            hot_steps: hot_steps.unwrap_or(hot_path.len()),
            hot_path,
            previous,
            next,
        })
    }

    fn row(&self, node: &Node, matches: &[bool]) -> Row {
        Row {
            key: node.key,
            depth: node.level.saturating_sub(1),
            flags: node.flags,
            function: self.catalog.info(node.function, matches[node.function.index()]),
            cost: Cost { own: node.own, total: node.total.weight },
        }
    }
}

/// Visits nodes in the order of their rows. The visitor says whether to go on to a node's children.
fn walk(tree: &mut Tree, mut visit: impl FnMut(&Node) -> bool) {
    let mut levels = vec![tree.children(ROOT)];
    while let Some(siblings) = levels.last_mut() {
        match siblings.next() {
            Some(id) if visit(tree.node(id)) => levels.push(tree.children(id)),
            Some(_) => {}
            None => drop(levels.pop()),
        }
    }
}
