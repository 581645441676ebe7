//! Completes a recording of waits, so that each thread's samples add up to its life.
//!
//! Switches say exactly when a thread ran, was blocked and waited for a CPU. The file has samples for all of its
//! blocked time, but only for some of the rest.

mod life;
mod scheduler;
#[cfg(test)]
mod tests;

use crate::address::ElfAddr;
use crate::events::{FoundBy, MAX_WEIGHT, ModuleId, ModuleKind, StackEnd, State};
use crate::profile::{
    Frame, Function, FunctionId, FunctionName, Location, LocationId, ModuleInfo, Profile, Sample, StackId,
    StackNode, ThreadId,
};
use life::{Life, Place};

/// The module of the two frames that stand for time without a stack.
const MODULE: &str = "[scheduler]";
const UNSAMPLED: &str = "[unsampled]";
const NOT_STARTED: &str = "[not yet started]";

/// For a profile of one run, fresh from its recording.
pub(super) fn complete(profile: &mut Profile) {
    let Some(info) = profile.runs.first() else { return };
    let period = info.is_timed().then(|| 1_000_000_000 / u64::from(info.run.frequency.max(1)));
    let (mut samples, mut switches) = (std::mem::take(&mut profile.samples), profile.switches.clone());
    samples.sort_by_key(|sample| sample.thread);
    switches.sort_by_key(|switch| switch.thread);

    let (mut tails, mut uncovered) = (Vec::new(), Vec::new());
    for switches in switches.chunk_by(|a, b| a.thread == b.thread) {
        let thread = switches[0].thread;
        let first = samples.partition_point(|sample| { sample.thread } < thread);
        let end = samples.partition_point(|sample| { sample.thread } <= thread);
        let (life, own) = (Life::new(switches, profile[thread].end), &mut samples[first..end]);
        let preemptions = life.preemptions_without_samples(own, period);
        let unsampled = period.map(|period| life.unsampled(own, period)).unwrap_or_default();
        uncovered.extend(preemptions.into_iter().chain(unsampled).map(|stretch| (thread, stretch)));
        tails.extend(life.tell_causes(own));
        if period.is_some() {
            life.count_switching_once(own);
        }
    }
    samples.append(&mut tails);

    let mut room = room_for_unsampled(profile, &samples);
    let mut stand_ins = StandIns::default();
    for (thread, mut stretch) in uncovered {
        if stretch.state == State::Unsampled {
            stretch.weight = stretch.weight.min(room);
            room -= stretch.weight;
        }
        samples.extend((stretch.weight > 0).then(|| stand_ins.sample(profile, thread, stretch)));
    }
    samples.sort_by_key(|sample| (sample.time, sample.thread));
    profile.samples = samples;
    scheduler::leave_out_its_frames(profile);
}

/// A thread whose last switch was lost seems to run on. So after a loss, the kernel's count is the limit.
fn room_for_unsampled(profile: &Profile, samples: &[Sample]) -> u64 {
    let info = &profile.runs[0];
    if profile.losses.is_empty() || info.run.sampler != "perf" {
        return u64::MAX;
    }
    let running = samples.iter().filter(|sample| sample.state == State::Running);
    let sampled = running.map(|sample| sample.weight).fold(0, u64::saturating_add);
    info.totals.cpu.map_or(0, |cpu| cpu.total_ns().saturating_sub(sampled))
}

/// The frames that stand for a missing stack. Each joins the profile when it is first needed.
#[derive(Default)]
struct StandIns {
    module: Option<ModuleId>,
    stacks: Vec<(&'static str, StackId)>,
}

impl StandIns {
    fn sample(&mut self, profile: &mut Profile, thread: ThreadId, stretch: life::Stretch) -> Sample {
        let life::Stretch { time, weight, state, place } = stretch;
        let (stack, end) = match place {
            Place::Near { stack, end } => (stack, end),
            Place::Unknown => (self.stack(profile, UNSAMPLED), StackEnd::NoUserStack),
            Place::NotStarted => (self.stack(profile, NOT_STARTED), StackEnd::NoUserStack),
        };
        Sample { time, weight: weight.min(MAX_WEIGHT), thread, stack, metric: 0, state, end }
    }

    fn stack(&mut self, profile: &mut Profile, name: &'static str) -> StackId {
        if let Some(&(_, stack)) = self.stacks.iter().find(|(known, _)| *known == name) {
            return stack;
        }
        let module = *self.module.get_or_insert_with(|| add_module(profile));
        let function = FunctionId(profile.functions.len() as u32);
        let location = LocationId(profile.locations.len() as u32);
        let stack = StackId(profile.stacks.len() as u32);
        profile
            .functions
            .push(Function::new(module, FunctionName::Known { name: name.into(), signature: None }));
        let frames = [Frame { function, file: None, line: 0 }].into();
        profile.locations.push(Location { module, address: ElfAddr(0), is_return: false, frames });
        profile.stacks.push(StackNode { parent: StackId::EMPTY, location, found_by: FoundBy::Registers });
        self.stacks.push((name, stack));
        stack
    }
}

fn add_module(profile: &mut Profile) -> ModuleId {
    profile.modules.push(ModuleInfo::of_names(ModuleKind::Symbolic, MODULE));
    ModuleId(profile.modules.len() as u32 - 1)
}
