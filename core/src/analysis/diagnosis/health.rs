//! How far the stacks can be trusted: how they ended, how their frames were found, and what would help.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::origins::Origin;
use super::remedies::{self, Audience, Case};
use crate::analysis::query::{Cost, Func, Side, StackCounts, shorten, with_stacks};
use crate::events::{FoundBy, ModuleKind, StackEnd};
use crate::profile::{LocationId, Profile, Sample, StackId, StackNode};

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Health {
    /// Those with a user stack.
    pub samples: u64,
    /// Those that end at a root.
    pub complete: u64,
    /// Whether so many are cut that they distort the picture. A stitched stack is neither complete nor cut.
    pub distorted: bool,
    /// Where waits are weighed, and one can outweigh thousands of samples: the time with a user stack, by its end.
    pub times: Vec<(StackEnd, u64)>,
    /// Whether it leaves out folded stacks, which do not say how they were unwound.
    pub has_folded: bool,
    /// Commonest first.
    pub ends: Vec<Ending>,
    pub methods: Vec<Method>,
    /// The functions whose callers were most often found without unwind information.
    pub fallbacks: Vec<Fallback>,
    /// About the whole profile, whatever the query.
    pub advice: Vec<String>,
}

impl Health {
    /// What has this end, and what has a user stack at all: in time if that is known, and otherwise in samples.
    pub fn part(&self, end: StackEnd) -> (u64, u64) {
        if self.times.is_empty() {
            return (self.ends.iter().find(|it| it.end == end).map_or(0, |it| it.samples), self.samples);
        }
        let all = self.times.iter().map(|it| it.1).fold(0, u64::saturating_add);
        (self.times.iter().find(|it| it.0 == end).map_or(0, |it| it.1), all)
    }
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Ending {
    pub end: StackEnd,
    pub samples: u64,
    pub meaning: &'static str,
    pub remedy: &'static str,
    /// The commonest outermost frames.
    pub places: Vec<Place>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Place {
    pub label: String,
    pub samples: u64,
    pub example: SampleRef,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct SampleRef {
    pub thread: String,
    pub time: u64,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Method {
    pub method: FoundBy,
    pub steps: u64,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Fallback {
    pub label: String,
    pub method: FoundBy,
    pub samples: u64,
    pub remedy: &'static str,
}

const PLACES: usize = 5;

/// Whether a defect in so many of the samples distorts the picture: it does from a hundredth on.
pub fn distorts(affected: u64, samples: u64) -> bool {
    affected > 0 && affected >= samples.div_ceil(100)
}

/// How much of some samples has cut stacks.
#[derive(Default)]
pub struct Cuts {
    /// Of those with a user stack.
    pub stacks: Part,
    /// By their length, since one wait can outweigh thousands.
    pub waits: Part,
}

#[derive(Clone, Copy, Default)]
pub struct Part {
    pub cut: u64,
    pub all: u64,
}

impl Cuts {
    pub fn of(samples: impl Iterator<Item = Sample>) -> Cuts {
        let mut cuts = Cuts::default();
        for sample in samples.filter(|sample| sample.end != StackEnd::NoUserStack) {
            cuts.stacks.add(sample.state.is_taken().into(), sample.end);
            cuts.waits.add(if sample.state.is_waiting() { sample.weight } else { 0 }, sample.end);
        }
        cuts
    }

    pub fn distort(&self) -> bool {
        self.stacks.distorts() || self.waits.distorts()
    }
}

impl Part {
    pub fn distorts(self) -> bool {
        distorts(self.cut, self.all)
    }

    fn add(&mut self, amount: u64, end: StackEnd) {
        self.all = self.all.saturating_add(amount);
        self.cut = self.cut.saturating_add(if end.is_cut() { amount } else { 0 });
    }
}

/// Of the samples that `samples` gives each time it is called.
pub fn health<Samples: Iterator<Item = Sample>>(
    side: &Side,
    samples: impl Fn() -> Samples,
    by_time: bool,
    advice: Vec<String>,
    audience: Audience,
) -> Health {
    let profile = &side.profile;
    let is_unwound: Vec<bool> =
        profile.threads.iter().map(|it| !profile[profile[it.process].run].run.has_only_names()).collect();
    let samples = || samples().filter(|sample| is_unwound[sample.thread.0 as usize]);
    let taken = || samples().filter(|sample| sample.state.is_taken());
    let counts = StackCounts::new(profile, taken().map(|sample| sample.stack));
    let mut steps = vec![0; FoundBy::ALL.len()];
    for (node, &count) in profile.stacks.iter().zip(&counts.0) {
        steps[node.found_by as usize] += u64::from(count);
    }
    let methods = FoundBy::ALL.iter().zip(steps).map(|(&method, steps)| Method { method, steps });
    let mut methods: Vec<Method> = methods.filter(|method| method.steps > 0).collect();
    methods.sort_by_key(|method| Reverse(method.steps));

    let falls_back = methods.iter().any(|found| is_fallback(found.method));
    let fallbacks = if falls_back { fallbacks(side, &counts, taken, audience) } else { Vec::new() };
    drop(counts);
    let ends = endings(side, taken(), audience);
    let cuts = Cuts::of(samples());
    let complete = ends.iter().find(|ending| ending.end == StackEnd::Root).map_or(0, |ending| ending.samples);
    let times = if by_time { times_by_end(samples()) } else { Vec::new() };
    let has_folded = is_unwound.contains(&false);
    Health {
        samples: cuts.stacks.all,
        complete,
        distorted: cuts.distort(),
        times,
        has_folded,
        ends,
        methods,
        fallbacks,
        advice,
    }
}

fn times_by_end(samples: impl Iterator<Item = Sample>) -> Vec<(StackEnd, u64)> {
    let mut times = BTreeMap::<StackEnd, u64>::new();
    for sample in samples.filter(|sample| sample.end != StackEnd::NoUserStack) {
        let time = times.entry(sample.end).or_default();
        *time = time.saturating_add(sample.weight);
    }
    Vec::from_iter(times)
}

fn endings(side: &Side, samples: impl Iterator<Item = Sample>, audience: Audience) -> Vec<Ending> {
    let profile = &side.profile;
    // Python's callers are known beyond the place where unwinding ended.
    let mut outermost: Vec<Option<LocationId>> = Vec::with_capacity(profile.stacks.len());
    for node in &profile.stacks {
        let own = Some(node.location).filter(|_| node.found_by != FoundBy::Interpreter);
        outermost.push(outermost.get(node.parent.0 as usize).copied().flatten().or(own));
    }
    let outermost = |stack: StackId| outermost.get(stack.0 as usize).copied().flatten();
    let gap = |sample: &Sample| {
        (sample.end == StackEnd::NoUnwindInfo).then(|| below_gap(profile, sample)).flatten()
    };
    let cut_at = |sample: &Sample| gap(sample).or(outermost(sample.stack));
    let mut places = FxHashMap::<(StackEnd, Func), (u64, Sample)>::default();
    with_stacks(samples, outermost, |sample, outermost| {
        let function = gap(sample).or(outermost).map_or(Func::NO_FRAMES, |location| side.holder(location));
        places.entry((sample.end, function)).or_insert((0, *sample)).0 += 1;
    });
    let mut places: Vec<_> = places.into_iter().collect();
    places.sort_unstable_by_key(|&((end, function), (samples, _))| (end, Reverse(samples), function));
    let endings = places.chunk_by(|a, b| a.0.0 == b.0.0).map(|places| {
        let end = places[0].0.0;
        let (_, (_, sample)) = &places[0];
        let remedy = remedies::of_end(end, &case(profile, sample, cut_at(sample), audience));
        let meaning = remedies::meaning(end);
        let describe = |&((_, function), (samples, sample)): &(_, (_, Sample))| {
            let thread = side.thread_keys.of(sample.thread);
            Place { label: place(side, function), samples, example: SampleRef { thread, time: sample.time } }
        };
        let samples = places.iter().map(|(_, (samples, _))| samples).sum();
        Ending { end, samples, meaning, remedy, places: places.iter().take(PLACES).map(describe).collect() }
    });
    let mut endings: Vec<Ending> = endings.collect();
    endings.sort_by_key(|ending| Reverse(ending.samples));
    endings
}

/// Generated code whose native callers were guessed, while those in between are missing.
fn below_gap(profile: &Profile, sample: &Sample) -> Option<LocationId> {
    let steps = profile.nodes(sample.stack).zip(profile.nodes(sample.stack).skip(1));
    let is_generated =
        |node: &StackNode| profile[profile[node.location].module].module.kind == ModuleKind::Jit;
    let (callee, caller) = steps.filter(|(callee, _)| is_generated(callee)).last()?;
    (caller.found_by == FoundBy::Guess && !is_generated(caller)).then_some(callee.location)
}

fn case<'a>(
    profile: &'a Profile,
    sample: &Sample,
    place: Option<LocationId>,
    audience: Audience,
) -> Case<'a> {
    let origin =
        place.map_or(Origin::Other, |place| Origin::of(profile, profile[place].module, Some(sample)));
    let info = profile.run_of(sample.thread);
    Case { profile, info, origin, is_waiting: sample.state.is_waiting(), audience }
}

fn fallbacks<Samples: Iterator<Item = Sample>>(
    side: &Side,
    counts: &StackCounts,
    samples: impl Fn() -> Samples,
    audience: Audience,
) -> Vec<Fallback> {
    let (profile, stacks) = (&side.profile, &side.profile.stacks);
    let remedy = |function: Func, method: FoundBy| {
        // By node: the nearest frame of the function from there outwards.
        let mut nearest: Vec<Option<LocationId>> = Vec::with_capacity(stacks.len());
        for node in stacks {
            let own = Some(node.location).filter(|&location| side.holder(location) == function);
            nearest.push(own.or(nearest.get(node.parent.0 as usize).copied().flatten()));
        }
        let found = samples().find_map(|sample| Some((sample, (*nearest.get(sample.stack.0 as usize)?)?)));
        found.map_or("", |(sample, at)| {
            remedies::of_fallback(method, &case(profile, &sample, Some(at), audience))
        })
    };
    let mut places = side.costs_by(counts, |callee: &StackNode| {
        let method = stacks.get(callee.parent.0 as usize)?.found_by;
        is_fallback(method).then(|| (side.holder(callee.location), method))
    });
    places.sort_by_key(|&((_, method), count)| (method != FoundBy::Guess, Reverse(count.total)));
    let describe = |((function, method), count): (_, Cost)| Fallback {
        label: place(side, function),
        method,
        samples: count.total,
        remedy: remedy(function, method),
    };
    places.into_iter().take(PLACES).map(describe).collect()
}

fn place(side: &Side, function: Func) -> String {
    let entry = &side.catalog[function];
    let name = shorten(&entry.name);
    let says_module = entry.module.is_empty()
        || name
            .strip_prefix(&entry.module)
            .is_some_and(|rest| rest.is_empty() && name.starts_with('[') || rest.starts_with('+'));
    if says_module { name.into_owned() } else { format!("{name} in {}", entry.module) }
}

fn is_fallback(method: FoundBy) -> bool {
    matches!(method, FoundBy::FramePointer | FoundBy::Guess)
}
