//! Reshapes the tree of calls. Only `focus` and `drop` change which samples count.

use serde::Deserialize;

use super::calls::{Call, Calls, DROPPED, ROOT, flag};
use super::catalog::{Catalog, Func, FunctionRef};
use crate::profile::{PYTHON_MODULE, STAND_IN_MODULE, is_interpreter_state};

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Transform {
    pub kind: TransformKind,
    #[serde(flatten)]
    pub function: FunctionRef,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum TransformKind {
    /// Keeps the samples with the function, and makes its outermost call their root.
    Focus,
    /// Removes the function's frames, so that its own cost goes to its caller.
    Merge,
    /// Removes the samples with the function.
    Drop,
    /// Removes all that the function calls, whose cost becomes its own.
    Collapse,
    /// Turns each unbroken run of frames in the module into one frame.
    Library,
    /// Removes the frames from the function's outermost call up to its innermost.
    Recursion,
}

/// One pass over the tree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// Removes these functions below a Python function, and makes one frame of each run of them elsewhere.
    FoldInterpreter(Vec<Func>),
    HideInline,
    Transform(Transform),
    OwnCode,
}

/// What becomes of a node.
enum Fate {
    Become(Call),
    /// Its samples and its callees go to its caller.
    Vanish,
    /// With all that is under it.
    Drop,
}

impl Transform {
    pub fn targets(&self, catalog: &Catalog) -> Vec<Func> {
        match self.kind {
            TransformKind::Library => catalog.resolve_libraries(&self.function),
            _ => catalog.resolve(&self.function),
        }
    }
}

impl Step {
    pub fn apply(&self, calls: &Calls, catalog: &Catalog) -> Calls {
        let unless = |vanishes: bool, call: Call| if vanishes { Fate::Vanish } else { Fate::Become(call) };
        let as_library = |call: Call, library: Func, caller: Func| {
            unless(caller == library, Call { function: library, flags: call.flags & !flag::INLINED, ..call })
        };
        let orphans = Some(Func::NO_FRAMES);
        let transform = match self {
            Step::FoldInterpreter(folded) => {
                let is_python = catalog.entries.iter().map(|entry| entry.module == PYTHON_MODULE);
                let (is_folded, is_below) =
                    (catalog.mask(folded), calls.reaching(&Vec::from_iter(is_python)));
                return rebuild(calls, orphans, |node, call, caller| match call.function {
                    function if !is_folded[function.index()] => Fate::Become(call),
                    _ if is_below[node as usize] => Fate::Vanish,
                    function => as_library(call, catalog[function].library, caller),
                });
            }
            Step::HideInline => {
                return rebuild(calls, orphans, |_, call, _| unless(call.flags & flag::INLINED != 0, call));
            }
            Step::OwnCode => {
                // Time without a stack may be the user's or not, so it stays apart.
                let stays = catalog.entries.iter().map(|entry| {
                    entry.own || entry.module == STAND_IN_MODULE || is_interpreter_state(&entry.name)
                });
                let mut stays: Vec<bool> = stays.collect();
                stays[Func::NO_FRAMES.index()] = true;
                return rebuild(calls, Some(Func::OTHER_CODE), |_, call, _| {
                    unless(!stays[call.function.index()], call)
                });
            }
            Step::Transform(transform) => transform,
        };
        let mask = catalog.mask(&transform.targets(catalog));
        let chosen = |function: Func| function != Func::ROOT && mask[function.index()];
        match transform.kind {
            TransformKind::Focus => {
                rebuild(calls, None, |_, call, _| unless(call.parent == ROOT && !chosen(call.function), call))
            }
            TransformKind::Merge => rebuild(calls, orphans, |_, call, _| unless(chosen(call.function), call)),
            TransformKind::Drop => {
                rebuild(
                    calls,
                    orphans,
                    |_, call, _| if chosen(call.function) { Fate::Drop } else { Fate::Become(call) },
                )
            }
            TransformKind::Collapse => {
                rebuild(calls, orphans, |_, call, caller| unless(chosen(caller), call))
            }
            TransformKind::Library => {
                let libraries: Vec<Func> = catalog.entries.iter().map(|entry| entry.library).collect();
                rebuild(calls, orphans, |_, call, caller| match libraries[call.function.index()] {
                    library if chosen(library) => as_library(call, library, caller),
                    _ => Fate::Become(call),
                })
            }
            TransformKind::Recursion => {
                let (mut outermost_end, mut outermost_parent) = (0, ROOT);
                rebuild(calls, orphans, |node, call, _| {
                    if !chosen(call.function) {
                        return Fate::Become(call);
                    }
                    if node >= outermost_end {
                        (outermost_end, outermost_parent) = (calls.end[node as usize], call.parent);
                    }
                    Fate::Become(Call { parent: outermost_parent, ..call })
                })
            }
        }
    }
}

/// Asks `fate` about each node, given its index, itself under its new parent, and that parent's
/// function. Samples left without a frame go to `orphans`, or are dropped.
fn rebuild(calls: &Calls, orphans: Option<Func>, mut fate: impl FnMut(u32, Call, Func) -> Fate) -> Calls {
    let mut nodes = Calls::begin(orphans.unwrap_or(Func::NO_FRAMES));
    nodes.reserve(calls.nodes.len());
    let mut moved = vec![ROOT; calls.nodes.len()];
    for (node, call) in calls.nodes.iter().enumerate().skip(1) {
        let parent = moved[call.parent as usize];
        let fate = match nodes.get(parent as usize) {
            Some(caller) => fate(node as u32, Call { parent, ..*call }, caller.function),
            None => Fate::Drop,
        };
        moved[node] = match fate {
            Fate::Become(call) => {
                nodes.push(call);
                nodes.len() as u32 - 1
            }
            Fate::Vanish => parent,
            Fate::Drop => DROPPED,
        };
    }
    let orphans = if orphans.is_some() { Calls::ORPHANS } else { DROPPED };
    moved.iter_mut().filter(|node| **node == ROOT).for_each(|node| *node = orphans);
    calls.replaced(nodes, moved)
}
