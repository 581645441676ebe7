//! Every wait that the kernel samples ends in its scheduler, which says nothing about what waited.

use crate::events::{ModuleKind, State};
use crate::profile::{FunctionName, Location, Profile, StackId};

/// Beside all that have `schedule` in their names.
const SWITCHING: [&str; 5] =
    ["context_switch", "prepare_task_switch", "finish_task_switch", "__switch_to", "__cond_resched"];

/// Ends the stack of a blocked thread at the function that went to sleep. That of a preempted one ends at its own
/// code, since it was the kernel that broke in. A stack with nothing else keeps its kernel frames.
pub(super) fn leave_out_its_frames(profile: &mut Profile) {
    let in_kernel = |location: &Location| profile[location.module].module.kind == ModuleKind::Kernel;
    let sleepers = callers_of(profile, |location| in_kernel(location) && is_scheduler(profile, location));
    let callers_of_kernel = callers_of(profile, in_kernel);
    for sample in profile.samples.iter_mut().filter(|sample| { sample.stack } != StackId::EMPTY) {
        let index = sample.stack.0 as usize;
        let choices = match sample.state {
            State::Blocked | State::InferredBlocked => [sleepers[index]; 2],
            State::Preempted | State::InferredPreempted => [callers_of_kernel[index], sleepers[index]],
            State::Running | State::Unsampled => continue,
        };
        sample.stack = choices.into_iter().find(|&stack| stack != StackId::EMPTY).unwrap_or(sample.stack);
    }
}

/// Each stack without those of its innermost frames that are `unwanted`.
fn callers_of(profile: &Profile, unwanted: impl Fn(&Location) -> bool) -> Vec<StackId> {
    let is_unwanted: Vec<bool> = profile.locations.iter().map(unwanted).collect();
    let mut callers: Vec<StackId> = Vec::with_capacity(profile.stacks.len());
    for (node, id) in profile.stacks.iter().zip(0..) {
        callers.push(match is_unwanted[node.location.0 as usize] {
            true => callers.get(node.parent.0 as usize).copied().unwrap_or(StackId::EMPTY),
            false => StackId(id),
        });
    }
    callers
}

/// Kernel frames without names tell no more than the scheduler's.
fn is_scheduler(profile: &Profile, location: &Location) -> bool {
    location.frames.last().is_some_and(|frame| match &profile[frame.function].name {
        FunctionName::Known { name, .. } => {
            name.contains("schedule") || SWITCHING.iter().any(|known| name.starts_with(known))
        }
        FunctionName::Unknown { .. } => true,
    })
}
