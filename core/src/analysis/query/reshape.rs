//! Writes the result of a query's transforms back into a profile's own stacks.
//!
//! The transforms work on a tree in which each node is one frame of one stack. So whatever is left of a
//! frame keeps its address and its line.

use std::cell::OnceCell;

use rustc_hash::FxHashMap;

use super::calls::{Calls, Origin, ROOT};
use super::catalog::{Catalog, Func};
use super::question::Query;
use crate::address::ElfAddr;
use crate::events::{FoundBy, Identity, Module, ModuleId, ModuleKind};
use crate::profile::{
    Frame, Function, FunctionId, FunctionName, Location, LocationId, ModuleInfo, Profile, StackId,
    StackInterner, StackNode,
};
use crate::table::Table;

/// Without a catalog that has the profile at some index, it makes one of its own.
pub fn reshape(profile: &mut Profile, query: &Query, known: Option<(&Catalog, usize)>) {
    if !query.reshapes(profile) {
        return;
    }
    let own_catalog = OnceCell::new();
    let (catalog, index) =
        known.unwrap_or_else(|| (own_catalog.get_or_init(|| Catalog::new(&[profile], &[])), 0));
    let functions = &catalog.of_profile[index];
    let (frames, origins) = Calls::of_each_frame(profile, functions);
    let calls = query.steps(catalog).iter().fold(frames, |calls, step| step.apply(&calls, catalog));

    // Of the frames whose samples a node has taken over, the outermost is its own.
    let mut own_origins = vec![None; calls.nodes.len()];
    for (origin, node) in origins.into_iter().zip(0..) {
        if let Some(heir) = calls.heir_of(node) {
            own_origins[heir as usize] = own_origins[heir as usize].or(origin);
        }
    }
    let (locations, stacks, stand_ins) = Default::default();
    let mut rebuilt = Rebuilt { profile, catalog, functions, locations, stacks, stand_ins };
    let stack_of = rebuilt.stacks_of(&calls, &own_origins);
    (profile.locations, profile.stacks) = (rebuilt.locations.into_rows(), rebuilt.stacks.finish());
    profile.retain_all_samples(|sample| match calls.node_of(sample.stack) {
        Some(node) => {
            sample.stack = stack_of[node as usize];
            true
        }
        None => false,
    });
}

struct Rebuilt<'a> {
    profile: &'a mut Profile,
    catalog: &'a Catalog,
    /// By `FunctionId`.
    functions: &'a [Func],
    locations: Table<Location>,
    stacks: StackInterner,
    /// The functions that had to be added: collapsed libraries, and the one for others' code.
    stand_ins: FxHashMap<Func, FunctionId>,
}

impl Rebuilt<'_> {
    /// For each node, the stack that ends at it.
    fn stacks_of(&mut self, calls: &Calls, origins: &[Option<Origin>]) -> Vec<StackId> {
        let mut stacks = vec![StackId::EMPTY; calls.nodes.len()];
        let mut physical: Vec<Option<StackNode>> = vec![None; calls.nodes.len()];
        for (node, call) in calls.nodes.iter().enumerate().skip(1) {
            let caller = call.parent as usize;
            physical[node] = match (call.function, origins[node]) {
                (Func::OTHER_CODE, _) => Some(self.other_code()),
                (Func::NO_FRAMES, _) | (_, None) => None,
                (function, Some(origin)) => {
                    let is_inlined = call.parent != ROOT
                        && origins[caller].is_some_and(|outer| outer.stack == origin.stack);
                    let holder = physical[caller].filter(|_| is_inlined);
                    Some(self.frame(function, origin, holder, stacks[caller]))
                }
            };
            stacks[node] = physical[node].map_or(StackId::EMPTY, |node| self.stacks.intern(node));
        }
        stacks
    }

    /// The physical frame that ends with `function`: inlined into `holder`, or else called by `caller`.
    fn frame(
        &mut self,
        function: Func,
        origin: Origin,
        holder: Option<StackNode>,
        caller: StackId,
    ) -> StackNode {
        let old = self.profile[origin.stack];
        let &Location { module, address, is_return, ref frames } = &self.profile[old.location];
        let mut frame = frames[origin.frame as usize];
        if self.functions[frame.function.0 as usize] != function {
            frame = self.stand_in(function, module);
        }
        let outer = holder.map_or(&[][..], |holder| &self.locations.rows[holder.location.0 as usize].frames);
        let frames = [frame].into_iter().chain(outer.iter().copied()).collect();
        let location = LocationId(self.locations.id(Location { module, address, is_return, frames }));
        StackNode { parent: holder.map_or(caller, |holder| holder.parent), location, ..old }
    }

    fn other_code(&mut self) -> StackNode {
        let module = match self.stand_ins.get(&Func::OTHER_CODE) {
            Some(&function) => self.profile[function].module,
            None => {
                self.profile.modules.push(module_without_file(&self.catalog[Func::OTHER_CODE].name));
                ModuleId(self.profile.modules.len() as u32 - 1)
            }
        };
        let frames = [self.stand_in(Func::OTHER_CODE, module)].into();
        let location = self.locations.id(Location { module, address: ElfAddr(0), is_return: false, frames });
        StackNode { parent: StackId::EMPTY, location: LocationId(location), found_by: FoundBy::Registers }
    }

    fn stand_in(&mut self, function: Func, module: ModuleId) -> Frame {
        let id = *self.stand_ins.entry(function).or_insert_with(|| {
            let name = FunctionName::Known { name: self.catalog[function].name.clone(), signature: None };
            let own = Some(self.catalog[function].own);
            self.profile.functions.push(Function { own, ..Function::new(module, name) });
            FunctionId(self.profile.functions.len() as u32 - 1)
        });
        Frame { function: id, file: None, line: 0 }
    }
}

/// It lacks nothing that a binary could supply.
fn module_without_file(name: &str) -> ModuleInfo {
    let (kind, identity) = (ModuleKind::Symbolic, Identity::Unknown);
    ModuleInfo {
        module: Module { kind, path: name.into(), identity, segments: Vec::new() },
        binary: None,
        debug_file: None,
        wrong_builds: Vec::new(),
        has_unwind_info: true,
        has_names: true,
        has_lines: true,
    }
}
