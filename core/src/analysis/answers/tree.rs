//! The call tree as it is shown, top-down or inverted, built only as far as anyone has looked.
//!
//! A node stands for the nodes of `Calls` that share its path of functions: its members. Expanding
//! it moves each member one step (to its callees, or if inverted to its caller) and groups the
//! results by function. An inverted tree can be quadratic in the depth of the stacks, so there the
//! members are regrouped in place, and memory stays linear.

use std::cmp::Reverse;
use std::ops::Range;
use std::rc::Rc;

use serde::Deserialize;

use super::contrast::Contrast;
use crate::analysis::diagnosis::Comparison;
use crate::analysis::query::{Catalog, Func, Query, ROOT, Search, Tally, Weighed, flag};

/// A hash of the functions from the root to a node. It fits a JavaScript number, and the root's is 0.
pub type NodeKey = u64;

#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct TreeSpec {
    pub query: Query,
    pub search: Search,
    pub inverted: bool,
    pub alphabetical: bool,
    pub compare: Option<Comparison>,
}

/// All of a `TreeSpec` that the nodes depend on.
#[derive(PartialEq)]
pub(super) struct Layout(pub Query, pub bool, pub bool, pub Option<Comparison>);

pub(super) struct Tree {
    pub nodes: Vec<Node>,
    /// Present when comparing.
    pub contrast: Option<Contrast>,
    /// The profile, then any baseline.
    sides: Vec<Rc<Weighed>>,
    catalog: Rc<Catalog>,
    inverted: bool,
    alphabetical: bool,
    members: Vec<Member>,
    /// Scratch space for `expand`: the moved members, and by function the group that takes them.
    moved: Vec<(u32, Member)>,
    group_of: Vec<u32>,
}

#[derive(Clone)]
pub(super) struct Node {
    pub key: NodeKey,
    pub parent: u32,
    pub function: Func,
    /// The root's is 0.
    pub level: u32,
    pub flags: u8,
    /// The weight of all that lies to its left.
    pub start: u64,
    pub own: u64,
    pub total: Tally,
    pub baseline: Tally,
    members: Range<u32>,
    children: Option<Range<u32>>,
}

#[derive(Clone, Copy, Default)]
struct Member {
    node: u32,
    /// Whose samples it stands for: in an inverted tree those that end at that node, else all under it.
    source: u32,
    in_baseline: bool,
    tally: Tally,
}

/// The members that will make up one child.
struct Group {
    function: Func,
    members: u32,
    total: Tally,
    baseline: Tally,
    own: u64,
    inlined: u64,
    inferred: u64,
    has_children: bool,
}

const NO_GROUP: u32 = u32::MAX;

/// The bits that a key inherits from its first function, which narrow the search for its path.
const ORIGIN: NodeKey = 0xff;

pub(super) fn child_key(parent: NodeKey, function_hash: u64) -> NodeKey {
    let mixed = (parent.rotate_left(23) ^ function_hash).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 11;
    if parent == 0 { mixed } else { mixed & !ORIGIN | parent & ORIGIN }
}

/// The key that each live node of `Calls` has in the top-down tree.
pub(super) fn top_down_keys(weighed: &Weighed, catalog: &Catalog) -> Vec<NodeKey> {
    let mut keys = vec![0; weighed.calls.nodes.len()];
    for (node, call) in weighed.live() {
        keys[node as usize] = child_key(keys[call.parent as usize], catalog[call.function].hash);
    }
    keys
}

impl Tree {
    pub fn new(
        sides: Vec<Rc<Weighed>>,
        contrast: Option<Contrast>,
        catalog: Rc<Catalog>,
        spec: &TreeSpec,
    ) -> Tree {
        let mut members = Vec::new();
        for (side, in_baseline) in sides.iter().zip([false, true]) {
            if spec.inverted {
                members.extend(side.leaves().map(|(node, tally)| Member {
                    node,
                    source: node,
                    in_baseline,
                    tally,
                }));
            } else {
                members.push(Member { node: ROOT, source: ROOT, in_baseline, tally: side.total(ROOT) });
            }
        }
        let total = sides[0].total(ROOT);
        let root = Node {
            key: 0,
            parent: ROOT,
            function: Func::ROOT,
            level: 0,
            flags: if total.samples > 0 { flag::HAS_CHILDREN } else { 0 },
            start: 0,
            own: 0,
            total,
            baseline: sides.get(1).map(|baseline| baseline.total(ROOT)).unwrap_or_default(),
            members: 0..members.len() as u32,
            children: None,
        };
        Tree {
            nodes: vec![root],
            contrast,
            sides,
            inverted: spec.inverted,
            alphabetical: spec.alphabetical,
            members,
            moved: Vec::new(),
            group_of: vec![NO_GROUP; catalog.len()],
            catalog,
        }
    }

    pub fn node(&self, id: u32) -> &Node {
        &self.nodes[id as usize]
    }

    pub fn total(&self) -> u64 {
        self.node(ROOT).total.weight
    }

    /// A comparison shows the mean of a run, and any other tree the sum.
    pub fn shown(&self, weight: u64) -> u64 {
        self.contrast.as_ref().map_or(weight, |contrast| contrast.pair.after.mean(weight))
    }

    /// A weight as a fraction of the total.
    pub fn share(&self, weight: u64) -> f64 {
        weight as f64 / self.total().max(1) as f64
    }

    /// In the order in which they are shown.
    pub fn children(&mut self, id: u32) -> Range<u32> {
        self.node(id).children.clone().unwrap_or_else(|| {
            let children = self.expand(id);
            self.nodes[id as usize].children = Some(children.clone());
            children
        })
    }

    /// Builds the path to the node if need be.
    pub fn find(&mut self, key: NodeKey) -> Option<u32> {
        if let Some(id) = self.nodes.iter().position(|node| node.key == key) {
            return Some(id as u32);
        }
        self.path_to(key)?.into_iter().try_fold(ROOT, |parent, function| {
            self.children(parent).find(|&child| self.node(child).function == function)
        })
    }

    fn path_to(&self, key: NodeKey) -> Option<Vec<Func>> {
        let (weighed, catalog) = (&self.sides[0], &self.catalog);
        let functions = |node| weighed.calls.path(node).map(|call| call.function);
        if !self.inverted {
            let node = top_down_keys(weighed, catalog).iter().position(|&known| known == key)?;
            let mut path: Vec<Func> = functions(node as u32).collect();
            path.reverse();
            return Some(path);
        }
        weighed.leaves().find_map(|(leaf, _)| {
            let keys = functions(leaf).scan(0, |known, function| {
                *known = child_key(*known, catalog[function].hash);
                Some(*known)
            });
            let last =
                keys.take_while(|known| known & ORIGIN == key & ORIGIN).position(|known| known == key)?;
            Some(functions(leaf).take(last + 1).collect())
        })
    }

    fn expand(&mut self, id: u32) -> Range<u32> {
        let parent = self.node(id).clone();
        let groups = self.move_members(&parent);
        let mut next_member = if self.inverted { parent.members.start } else { self.members.len() as u32 };
        let mut free = Vec::with_capacity(groups.len());
        let mut children = Vec::with_capacity(groups.len());
        for group in groups {
            self.group_of[group.function.index()] = NO_GROUP;
            free.push(next_member as usize);
            let members = next_member..next_member + group.members;
            next_member = members.end;
            if group.total.samples > 0 {
                children.push(self.child(id, &parent, group, members));
            }
        }
        self.members.resize(self.members.len().max(next_member as usize), Member::default());
        for (group, member) in self.moved.drain(..) {
            self.members[free[group as usize]] = member;
            free[group as usize] += 1;
        }
        if let Some(contrast) = &self.contrast {
            for child in &mut children {
                let members = &self.members[child.members.start as usize..child.members.end as usize];
                if contrast.is_change(members.iter().map(|it| (it.source, it.in_baseline)), !self.inverted) {
                    child.flags |= flag::CHANGED;
                }
            }
        }
        if self.alphabetical {
            children.sort_unstable_by_key(|child| (&self.catalog[child.function].name, child.function));
        } else {
            children.sort_unstable_by_key(|child| (Reverse(child.total.weight), child.function));
        }
        let mut start = parent.start;
        for child in &mut children {
            child.start = start;
            start = start.wrapping_add(child.total.weight);
        }
        let first = self.nodes.len() as u32;
        self.nodes.append(&mut children);
        first..self.nodes.len() as u32
    }

    /// Fills `moved` with a node's members, each one step further.
    fn move_members(&mut self, parent: &Node) -> Vec<Group> {
        let mut groups: Vec<Group> = Vec::new();
        let is_root = parent.level == 0;
        for &member in &self.members[parent.members.start as usize..parent.members.end as usize] {
            let side = &self.sides[usize::from(member.in_baseline)];
            let mut add = |node: u32, tally: Tally, own: u64, has_children: bool| {
                let call = side.calls.nodes[node as usize];
                let slot = &mut self.group_of[call.function.index()];
                if *slot == NO_GROUP {
                    *slot = groups.len() as u32;
                    groups.push(Group::new(call.function));
                }
                let source = if self.inverted { member.source } else { node };
                let member = Member { node, source, tally, ..member };
                groups[*slot as usize].add(member, call.flags, own, has_children);
                self.moved.push((*slot, member));
            };
            if self.inverted {
                let caller = |node: u32| side.calls.nodes[node as usize].parent;
                let (node, own) =
                    if is_root { (member.node, member.tally.weight) } else { (caller(member.node), 0) };
                if node != ROOT {
                    add(node, member.tally, own, caller(node) != ROOT);
                }
            } else {
                for node in side.calls.children(member.node) {
                    let (total, own) = (side.total(node), side.own(node));
                    if total.samples > 0 {
                        add(node, total, own.weight, total.samples > own.samples);
                    }
                }
            }
        }
        groups
    }

    fn child(&self, parent_id: u32, parent: &Node, group: Group, members: Range<u32>) -> Node {
        let mostly = |part: u64| part > group.total.weight / 2;
        let flags = [
            (mostly(group.inlined), flag::INLINED),
            (true, group.total.wait_flags()),
            (mostly(group.inferred), flag::INFERRED),
            (group.has_children, flag::HAS_CHILDREN),
        ];
        Node {
            key: child_key(parent.key, self.catalog[group.function].hash),
            parent: parent_id,
            function: group.function,
            level: parent.level + 1,
            flags: flags.iter().filter(|(holds, _)| *holds).map(|(_, flag)| flag).sum(),
            start: 0,
            own: group.own,
            total: group.total,
            baseline: group.baseline,
            members,
            children: (!group.has_children).then_some(0..0),
        }
    }
}

impl Group {
    fn new(function: Func) -> Group {
        let (total, baseline) = Default::default();
        Group { function, members: 0, total, baseline, own: 0, inlined: 0, inferred: 0, has_children: false }
    }

    fn add(&mut self, member: Member, flags: u8, own: u64, has_children: bool) {
        self.members += 1;
        if member.in_baseline {
            self.baseline += member.tally;
            return;
        }
        let weight_if = |flag: u8| if flags & flag != 0 { member.tally.weight } else { 0 };
        self.total += member.tally;
        self.own = self.own.wrapping_add(own);
        self.inlined = self.inlined.wrapping_add(weight_if(flag::INLINED));
        self.inferred = self.inferred.wrapping_add(weight_if(flag::INFERRED));
        self.has_children |= has_children;
    }
}
