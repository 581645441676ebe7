//! Completes a recording of waits, so that each thread's samples add up to its life.
//!
//! Switches say exactly when a thread ran, was blocked and waited for a CPU. The file has samples for all of its
//! blocked time, but only for some of the rest.

mod life;
mod scheduler;
#[cfg(test)]
mod tests;
mod waits;

use crate::address::ElfAddr;
use crate::events::{Finding, FindingKind, FoundBy, MAX_WEIGHT, ModuleId, ModuleKind, StackEnd, State};
use crate::profile::{
    Frame, Function, FunctionId, FunctionName, Location, LocationId, ModuleInfo, Profile, STAND_IN_MODULE,
    Sample, Schedules, StackId, StackNode, ThreadId,
};
use life::{Life, Place};

const UNSAMPLED: &str = "[unsampled]";
const UNSAMPLED_PREEMPTION: &str = "[unsampled preemption]";
const NOT_STARTED: &str = "[not yet started]";

/// A few switches can claim any length of time, and each `MAX_WEIGHT` of it takes a sample. This allows 36 years.
const MOST_SPLITS: u64 = 1 << 20;

/// For a profile of one run, fresh from its recording, which begins at `start` of that run.
pub(super) fn complete(profile: &mut Profile, start: u64) {
    let resumed_at = Some(start).filter(|&start| start > 0);
    // Without an event, a sample has nothing to weigh.
    let Some(info) = profile.runs.first_mut().filter(|info| !info.run.metrics.is_empty()) else { return };
    info.findings.push(Finding::new(FindingKind::WholeLives));
    let period = info.is_timed().then(|| info.run.period());
    let (mut taken, schedules) = (std::mem::take(&mut profile.samples), Schedules::new(profile));
    taken.sort_by_key(|sample| sample.thread);

    let (mut samples, mut uncovered, mut done) = (Vec::with_capacity(taken.len()), Vec::new(), 0);
    let mut surplus = 0_u64;
    for thread in
        (0..profile.threads.len() as u32).map(ThreadId).filter(|&it| !schedules.changes(it).is_empty())
    {
        let first = taken.partition_point(|sample| { sample.thread } < thread);
        let end = taken.partition_point(|sample| { sample.thread } <= thread);
        samples.extend(&taken[std::mem::replace(&mut done, end)..first]);
        let (life, own) =
            (Life::new(schedules.changes(thread), profile[thread].end, resumed_at), &taken[first..end]);
        let preemptions = life.preemptions_without_samples(own, period);
        let unsampled = period.map(|period| life.unsampled(own, period)).unwrap_or_default();
        uncovered.extend(preemptions.into_iter().chain(unsampled).map(|stretch| (thread, stretch)));

        let start = samples.len();
        samples.extend(waits::lay_out(&life, own.iter().copied().filter(|sample| sample.state.is_waiting())));
        samples.extend(own.iter().filter(|sample| !sample.state.is_waiting()));
        if period.is_some() {
            surplus = surplus.saturating_add(life.count_switching_once(&mut samples[start..]));
        }
    }
    samples.extend(&taken[done..]);
    drop(taken);

    offset_surplus(&mut uncovered, surplus);
    let mut room = room_for_unsampled(profile, &samples);
    let (mut stand_ins, mut splits) = (StandIns::default(), 0_u64);
    for (thread, mut stretch) in uncovered {
        if stretch.state == State::Unsampled {
            stretch.weight = stretch.weight.min(room);
            room -= stretch.weight;
        }
        splits = splits.saturating_add(stretch.weight / MAX_WEIGHT);
        if splits > MOST_SPLITS {
            let warning =
                "The context switches claim over 36 years without samples. Part of that is left out.";
            profile.warnings.push(warning.into());
            break;
        }
        if stretch.weight > 0 {
            samples.extend(split(stand_ins.sample(profile, thread, stretch)));
        }
    }
    samples.sort_by_key(|sample| (sample.time, sample.thread));
    profile.samples = samples;
    scheduler::leave_out_its_frames(profile);
}

/// Where a timer runs across threads or slices, chance gives one thread's sample to another. That time is not
/// missing, so what some have too much is taken from the unsampled time of all.
fn offset_surplus(uncovered: &mut [(ThreadId, life::Stretch)], surplus: u64) {
    let is_unsampled = |stretch: &&mut life::Stretch| stretch.state == State::Unsampled;
    let unsampled = Vec::from_iter(uncovered.iter_mut().map(|(_, stretch)| stretch).filter(is_unsampled));
    let all: u128 = unsampled.iter().map(|stretch| u128::from(stretch.weight)).sum();
    let kept = all.saturating_sub(surplus.into()) as f64 / all.max(1) as f64;
    for stretch in unsampled.into_iter().filter(|_| surplus > 0) {
        stretch.weight = (stretch.weight as f64 * kept) as u64;
    }
}

/// In pieces of at most `MAX_WEIGHT`.
fn split(whole: Sample) -> impl Iterator<Item = Sample> {
    (0..whole.weight.div_ceil(MAX_WEIGHT)).map(move |nth| {
        let before = nth * MAX_WEIGHT;
        // Running time ends at its sample, and a wait begins there.
        let time =
            if whole.state.is_waiting() { whole.time + before } else { whole.time.saturating_sub(before) };
        Sample { time, weight: (whole.weight - before).min(MAX_WEIGHT), ..whole }
    })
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
            Place::Unknown if state.is_waiting() => {
                (self.stack(profile, UNSAMPLED_PREEMPTION), StackEnd::NoUserStack)
            }
            Place::Unknown => (self.stack(profile, UNSAMPLED), StackEnd::NoUserStack),
            Place::NotStarted => (self.stack(profile, NOT_STARTED), StackEnd::NoUserStack),
        };
        Sample { time, weight, thread, stack, metric: 0, state, end }
    }

    fn stack(&mut self, profile: &mut Profile, name: &'static str) -> StackId {
        if let Some(&(_, stack)) = self.stacks.iter().find(|(known, _)| *known == name) {
            return stack;
        }
        let module = *self.module.get_or_insert_with(|| add_module(profile));
        let function = FunctionId(profile.functions.len() as u32);
        let location = LocationId(profile.locations.len() as u32);
        let stack = StackId(profile.stacks.len() as u32);
        let known = FunctionName::Known { name: name.into(), signature: None };
        profile.functions.push(Function { own: Some(false), ..Function::new(module, known) });
        let frames = [Frame { function, file: None, line: 0 }].into();
        profile.locations.push(Location { module, address: ElfAddr(0), is_return: false, frames });
        profile.stacks.push(StackNode { parent: StackId::EMPTY, location, found_by: FoundBy::Registers });
        self.stacks.push((name, stack));
        stack
    }
}

fn add_module(profile: &mut Profile) -> ModuleId {
    profile.modules.push(ModuleInfo::of_names(ModuleKind::Symbolic, STAND_IN_MODULE));
    ModuleId(profile.modules.len() as u32 - 1)
}
