//! One event's stacks as a tree of names, which folded stacks list and a flame graph draws.

use std::borrow::Cow;

use super::frames::{NO_FRAMES, WAITING, function_names};
use crate::events::State;
use crate::profile::{FunctionId, Profile, Sample, StackId};
use crate::share::renumber::{StackCopier, Table};

pub struct NameTree<'a> {
    pub names: Vec<Cow<'a, str>>,
    /// For each name, a function that has it; none for a run's label and other markers.
    pub functions: Vec<Option<FunctionId>>,
    /// In depth-first order, with siblings in alphabetical order.
    pub nodes: Vec<Node>,
}

pub struct Node {
    pub name: u32,
    /// Zero for an outermost frame.
    pub depth: u32,
    /// The weight of the samples that end here, if any do.
    pub own: Option<u64>,
    pub total: u64,
}

/// The parent of the outermost frames.
const ROOT: u32 = u32::MAX;

impl<'a> NameTree<'a> {
    pub fn new(profile: &'a Profile, metric: u16) -> Self {
        let mut names = Table::default();
        let of_function: Vec<u32> = function_names(profile).into_iter().map(|name| names.id(name)).collect();
        let [waiting, no_frames] = [WAITING, NO_FRAMES].map(|marker| names.id(marker.into()));

        let mut runs: Vec<Vec<&Sample>> = vec![Vec::new(); profile.runs.len()];
        for sample in profile.samples.iter().filter(|sample| sample.metric == metric) {
            runs[profile[profile[sample.thread].process].run.0 as usize].push(sample);
        }

        let mut edges = Table::<(u32, u32)>::default();
        let mut own = Vec::<Option<u64>>::new();
        let mut copier = StackCopier::new(profile);
        for (run, samples) in profile.runs.iter().zip(runs).filter(|(_, samples)| !samples.is_empty()) {
            let root = match run.label.as_str() {
                "" => ROOT,
                label => edges.id((ROOT, names.id(label.into()))),
            };
            copier.forget();
            for sample in samples {
                let mut node = copier.copy(sample.stack, root, |parent, node| {
                    let location = &profile[node.location];
                    let callees = location.frames.iter().rev().map(|f| of_function[f.function.0 as usize]);
                    callees.fold(parent, |parent, name| edges.id((parent, name)))
                });
                if sample.state == State::Waiting {
                    node = edges.id((node, waiting));
                } else if sample.stack == StackId::EMPTY {
                    node = edges.id((node, no_frames));
                }
                own.resize(edges.rows.len(), None);
                let weight = own[node as usize].get_or_insert(0);
                *weight = weight.saturating_add(sample.weight);
            }
        }

        let mut functions = vec![None; names.rows.len()];
        for (&name, id) in of_function.iter().zip(0..) {
            functions[name as usize].get_or_insert(FunctionId(id));
        }
        NameTree { nodes: depth_first(&edges.rows, &own, &names.rows), names: names.rows, functions }
    }
}

/// `edges` holds each node's parent and name, and a parent comes before its children.
fn depth_first(edges: &[(u32, u32)], own: &[Option<u64>], names: &[Cow<'_, str>]) -> Vec<Node> {
    let mut totals: Vec<u64> = own.iter().map(|weight| weight.unwrap_or(0)).collect();
    for (node, &(parent, _)) in edges.iter().enumerate().rev().filter(|(_, edge)| edge.0 != ROOT) {
        totals[parent as usize] = totals[parent as usize].saturating_add(totals[node]);
    }

    // Lists of siblings, linked so that the last in the alphabet comes first.
    let mut alphabetical: Vec<usize> = (0..names.len()).collect();
    alphabetical.sort_unstable_by_key(|&name| &names[name]);
    let mut rank = vec![0; names.len()];
    alphabetical.iter().zip(0_u32..).for_each(|(&name, position)| rank[name] = position);
    let mut by_name: Vec<u32> = (0..edges.len() as u32).collect();
    by_name.sort_unstable_by_key(|&node| rank[edges[node as usize].1 as usize]);
    let mut last_child = vec![None; edges.len() + 1];
    let mut previous = vec![None; edges.len()];
    for node in by_name {
        let parent = (edges[node as usize].0 as usize).min(edges.len());
        previous[node as usize] = last_child[parent].replace(node);
    }
    let children = |parent: usize| std::iter::successors(last_child[parent], |&node| previous[node as usize]);

    let mut nodes = Vec::with_capacity(edges.len());
    let mut pending: Vec<_> = children(edges.len()).map(|node| (node as usize, 0)).collect();
    while let Some((node, depth)) = pending.pop() {
        nodes.push(Node { name: edges[node].1, depth, own: own[node], total: totals[node] });
        pending.extend(children(node).map(|child| (child as usize, depth + 1)));
    }
    nodes
}
