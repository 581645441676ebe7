//! Single waits, added up by the function that waited and by what for.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::analysis::Analysis;
use super::lives::Lives;
use super::wait_causes::WaitCause;
use crate::analysis::query::{Calls, Func, FunctionInfo, Measure, Query, ROOT};
use crate::analysis::text::{duration, grouped};
use crate::events::{State, Unit};
use crate::profile::{Profile, Sample, StackId, ThreadId};

const C_LIBRARY: [&str; 6] = ["libc.", "libc-", "libpthread", "librt", "ld-", "[vdso]"];

#[derive(Debug, Default, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Waits {
    /// Those that held up work and then the idle ones, each by its longest.
    pub rows: Vec<WaitRow>,
    /// Where the figures are estimates, a sentence each.
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct WaitRow {
    pub function: FunctionInfo,
    pub cause: WaitCause,
    pub cause_in_words: &'static str,
    /// Whether they are those of threads that had nothing to do.
    pub idle: bool,
    /// Whether the count and the total rest on waits that were not seen one by one.
    pub estimated: bool,
    pub count: u64,
    pub total: u64,
    /// None if all of them have a borrowed stack.
    pub longest: Option<SingleWait>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct SingleWait {
    pub start: u64,
    pub length: u64,
    pub thread_key: String,
    pub tid: u32,
    pub thread_name: String,
}

/// A wait, or as much of it as has one function.
#[derive(Clone, Copy)]
struct Stretch {
    thread: ThreadId,
    function: Func,
    cause: WaitCause,
    start: u64,
    length: u64,
    /// Whether polling missed it, so that its stack is another wait's.
    is_borrowed: bool,
    /// Whether it carries on the one before.
    is_rest: bool,
}

#[derive(Default)]
struct Sum {
    has_borrowed: bool,
    count: u64,
    total: u64,
    longest: Option<Stretch>,
}

impl Analysis {
    /// The same query in a measure of waiting time, if the profile has one.
    pub fn of_waits(&self, query: &Query) -> Option<Query> {
        let keys = [Measure::WAITING, Measure::BLOCKED, Measure::PREEMPTED];
        let chosen = keys.into_iter().filter(|&key| query.measure.as_deref() == Some(key));
        let measure = chosen.chain(keys).find_map(|key| self.main.named_measure(key))?;
        (measure.unit == Unit::Nanoseconds)
            .then(|| Query { measure: Some(measure.key.clone()), ..query.clone() })
    }

    pub fn waits(&self, query: &Query) -> Option<Waits> {
        let query = self.of_waits(query)?;
        let lives = Lives::new(self.profile(), self.threads(&query.threads), query.time());
        let stretches = self.stretches(&query, &lives);
        let mut sums = FxHashMap::<_, Sum>::default();
        for stretch in &stretches {
            sums.entry((
                lives.idles(stretch.thread, stretch.cause, stretch.length),
                stretch.function,
                stretch.cause,
            ))
            .or_default()
            .add(stretch);
        }
        let mut sums = Vec::from_iter(sums);
        sums.sort_by_key(|(key, sum)| (key.0, Reverse((sum.longest.map(|it| it.length), sum.total)), *key));
        let rows =
            sums.into_iter().map(|((idle, function, cause), Sum { has_borrowed, count, total, longest })| {
                WaitRow {
                    function: self.catalog.info(function, false),
                    cause,
                    cause_in_words: cause.words(),
                    idle,
                    estimated: has_borrowed || has_only_looks(self.profile()),
                    count,
                    total,
                    longest: longest.map(|stretch| self.single_wait(stretch)),
                }
            });
        Some(Waits { rows: rows.collect(), notes: notes(self.profile(), &stretches) })
    }

    /// A long wait is several samples, with no switch between them.
    fn stretches(&self, query: &Query, lives: &Lives) -> Vec<Stretch> {
        let (calls, mut by_stack) = (self.main.calls(query), FxHashMap::default());
        let (mut stretches, mut latest) = (Vec::<Stretch>::new(), vec![None; self.profile().threads.len()]);
        for Sample { time, weight, thread, stack, state, .. } in self.main.counted(query) {
            let (function, blocked_for) = *by_stack
                .entry(stack)
                .or_insert_with(|| (self.waiter(&calls, stack), self.blocked_for(stack)));
            let cause = if state.is_preempted() { WaitCause::Cpu } else { blocked_for };
            let latest: &mut Option<usize> = &mut latest[thread.0 as usize];
            let before = latest.map(|index| &mut stretches[index]);
            let wakes_from_borrowed = before.as_ref().is_some_and(|it| it.is_borrowed && it.end() == time);
            let is_borrowed =
                state == State::InferredBlocked || state == State::InferredPreempted && wakes_from_borrowed;
            let is_same_wait = before.as_ref().and_then(|it| lives.is_unswitched(thread, it.start..time));
            // Without switches, only a sample that touches a wait can be of it.
            let before = before.filter(|it| is_same_wait.unwrap_or(it.end() == time));
            match before {
                Some(before)
                    if (before.function, before.cause, before.is_borrowed)
                        == (function, cause, is_borrowed) =>
                {
                    before.length = before.length.saturating_add(weight);
                }
                _ => {
                    let is_rest = is_same_wait == Some(true);
                    *latest = Some(stretches.len());
                    stretches.push(Stretch {
                        thread,
                        function,
                        cause,
                        start: time,
                        length: weight,
                        is_borrowed,
                        is_rest,
                    });
                }
            }
        }
        stretches
    }

    /// The innermost function that is the user's, or else the one that called the C library.
    fn waiter(&self, calls: &Calls, stack: StackId) -> Func {
        let nodes =
            std::iter::successors(calls.node_of(stack), |&node| Some(calls.nodes[node as usize].parent));
        let functions =
            || nodes.clone().take_while(|&node| node != ROOT).map(|node| calls.nodes[node as usize].function);
        let is_system = |function: Func| {
            let entry = &self.catalog[function];
            entry.kernel || C_LIBRARY.iter().any(|name| entry.module.starts_with(name))
        };
        (functions().find(|&function| self.catalog[function].own))
            .or_else(|| functions().find(|&function| !is_system(function)))
            .or_else(|| functions().next())
            .unwrap_or(Func::NO_FRAMES)
    }

    /// By the stack as it was recorded, since a transform may fold the frames that tell.
    fn blocked_for(&self, stack: StackId) -> WaitCause {
        let profile = self.profile();
        let frames = profile.nodes(stack).flat_map(|node| &profile[node.location].frames);
        let entries = frames.map(|frame| &self.catalog[self.main.function_of(frame)]);
        let names = Vec::from_iter(entries.take_while(|entry| !entry.own).map(|entry| entry.name.as_str()));
        WaitCause::of_blocked(&names)
    }

    fn single_wait(&self, Stretch { thread, start, length, .. }: Stretch) -> SingleWait {
        let (thread_key, thread) = (self.main.thread_keys.of(thread), &self.profile()[thread]);
        SingleWait { start, length, thread_key, tid: thread.tid, thread_name: thread.name.clone() }
    }
}

impl Stretch {
    fn end(&self) -> u64 {
        self.start.saturating_add(self.length)
    }
}

impl Sum {
    fn add(&mut self, stretch: &Stretch) {
        self.has_borrowed |= stretch.is_borrowed;
        self.count += u64::from(!stretch.is_rest || self.count == 0);
        self.total = self.total.saturating_add(stretch.length);
        if !stretch.is_borrowed && self.longest.is_none_or(|longest| longest.length < stretch.length) {
            self.longest = Some(*stretch);
        }
    }
}

fn notes(profile: &Profile, stretches: &[Stretch]) -> Vec<String> {
    let borrowed =
        || stretches.iter().filter(|stretch| stretch.is_borrowed && stretch.cause != WaitCause::Cpu);
    let missed = borrowed().map(|stretch| stretch.length).max().map(|longest| {
        format!(
            "Polling missed {} of the waits, the longest of them {}. They count where waits around them were seen, so \
             counts and totals are estimates. With perf events and sudo, each wait has its own stack.",
            grouped(borrowed().filter(|stretch| !stretch.is_rest).count().max(1) as u64),
            duration(longest)
        )
    });
    let looked = "The ptrace sampler looks only now and then, so it may take several short waits for one.";
    missed.into_iter().chain(has_only_looks(profile).then(|| looked.into())).collect()
}

fn has_only_looks(profile: &Profile) -> bool {
    profile.runs.iter().any(|info| info.run.sampler == "ptrace")
}
