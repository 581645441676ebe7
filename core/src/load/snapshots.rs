//! What snapshots need once their frames have names.

use rustc_hash::FxHashMap;

use crate::address::ElfAddr;
use crate::events::{FoundBy, ModuleId, ModuleKind};
use crate::profile::{
    Frame, Function, FunctionId, FunctionName, LEFT_OUT, Location, LocationId, MAX_DEPTH, ModuleInfo,
    Profile, STAND_IN_MODULE, StackId, StackInterner, StackNode,
};

/// Leaves room for an interpreter's calls.
const MOST_FRAMES: usize = MAX_DEPTH - (1 << 16);
/// How many of a longer stack's frames stay at each end.
const KEPT_FRAMES: usize = 1 << 16;

/// Takes the middle out of each stack that has too many frames, inlined ones included.
pub(super) fn shorten(profile: &mut Profile) {
    let depth = |stack| profile.nodes(stack).map(|node| profile[node.location].frames.len()).sum::<usize>();
    let stacks = profile.snapshots.iter().flat_map(|snapshot| &snapshot.samples).map(|sample| sample.stack);
    let too_deep: Vec<StackId> = stacks.filter(|&stack| depth(stack) > MOST_FRAMES).collect();
    if too_deep.is_empty() {
        return;
    }
    let gap = StackNode { parent: StackId::EMPTY, location: add_gap(profile), found_by: FoundBy::Cfi };
    let (mut stacks, mut made) = (StackInterner::default(), FxHashMap::default());
    for stack in profile.all_samples().map(|sample| sample.stack) {
        made.entry(stack).or_insert_with(|| {
            let mut nodes: Vec<StackNode> = profile.nodes(stack).copied().collect();
            if too_deep.contains(&stack) {
                let (inner, outer) = (fitting(profile, nodes.iter()), fitting(profile, nodes.iter().rev()));
                nodes.splice(inner..nodes.len() - outer, [gap]);
            }
            nodes
                .into_iter()
                .rev()
                .fold(StackId::EMPTY, |parent, node| stacks.intern(StackNode { parent, ..node }))
        });
    }
    profile.stacks = stacks.finish();
    profile.retain_all_samples(|sample| {
        sample.stack = made[&{ sample.stack }];
        true
    });
}

/// A dump has no other samples, so every view shows its threads.
pub(super) fn count_threads(profile: &mut Profile) {
    profile.samples = profile.snapshots.iter().flat_map(|snapshot| snapshot.samples.clone()).collect();
    profile.samples.sort_by_key(|sample| sample.time);
}

/// How many of these frames may stay.
fn fitting<'a>(profile: &Profile, nodes: impl Iterator<Item = &'a StackNode>) -> usize {
    let mut frames = 0;
    let fits = |node: &&StackNode| {
        frames += profile[node.location].frames.len();
        frames <= KEPT_FRAMES
    };
    nodes.take_while(fits).count()
}

fn add_gap(profile: &mut Profile) -> LocationId {
    let (module, function) =
        (ModuleId(profile.modules.len() as u32), FunctionId(profile.functions.len() as u32));
    profile.modules.push(ModuleInfo::of_names(ModuleKind::Symbolic, STAND_IN_MODULE));
    let name = FunctionName::Known { name: LEFT_OUT.into(), signature: None };
    profile.functions.push(Function { own: Some(false), ..Function::new(module, name) });
    let frames = [Frame { function, file: None, line: 0 }].into();
    profile.locations.push(Location { module, address: ElfAddr(0), is_return: true, frames });
    LocationId(profile.locations.len() as u32 - 1)
}
