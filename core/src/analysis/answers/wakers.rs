//! Who ended a wait, and what that thread had been waiting for in its turn.

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::analysis::Analysis;
use super::occasion::Occasion;
use super::stretches::Stretch;
use super::wait_causes::WaitCause;
use crate::analysis::query::{Calls, Func, FunctionInfo, Measure, Query};
use crate::events::{FindingKind, Schedule};
use crate::profile::{Profile, Sample, StackId, ThreadId, Waking};

/// A thread can be woken while it is still on its way off the CPU.
const LONGEST_DEPARTURE: u64 = 100_000;
/// A thread that ends wakes those that wait for it within this time.
const LONGEST_END: u64 = 20_000_000;
const MOST_LINKS: usize = 8;
/// A waker's own wait explains nothing unless it took one part in so many of the time.
const LEAST_PART: u64 = 10;

/// The waits that one function of the threads of one name has ended.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Waker {
    /// None without a stack, as of a process that is ending.
    pub function: Option<FunctionInfo>,
    /// None for one that the profile does not hold.
    pub thread: Option<String>,
    pub total: u64,
}

#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct ChainRequest {
    /// Only what reshapes its stacks counts.
    pub query: Query,
    pub thread: String,
    /// Any moment of the wait.
    pub time: f64,
}

/// A wait in a chain. Each after the first is that of the thread which ended the one before.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Link {
    pub wait: Occasion,
    pub function: FunctionInfo,
    pub cause_in_words: &'static str,
    pub waking: Option<WakingDetails>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct WakingDetails {
    pub time: u64,
    /// It has the length of the wait's part in which the waker ran. None for one that the profile does not hold.
    pub waker: Option<Occasion>,
    pub function: Option<FunctionInfo>,
    /// Innermost first.
    pub stack: Vec<FunctionInfo>,
}

/// Finds the waking that ended a wait.
pub(super) struct Wakings<'a> {
    analysis: &'a Analysis,
    /// By the `ThreadId` of the woken.
    of_threads: Vec<Vec<&'a Waking>>,
    /// In time order.
    ends: Vec<(u64, ThreadId)>,
    calls: Rc<Calls>,
    functions: FxHashMap<StackId, Func>,
}

/// What a `Waker` is told apart by.
pub(super) type WakerKey<'a> = (Option<Func>, Option<&'a str>);

impl<'a> Wakings<'a> {
    pub fn new(analysis: &'a Analysis, query: &Query) -> Wakings<'a> {
        let profile = analysis.profile();
        let mut of_threads = vec![Vec::new(); profile.threads.len()];
        for waking in &profile.wakings {
            of_threads[waking.woken.0 as usize].push(waking);
        }
        let calls = analysis.main.calls(&query.with_all_stacks());
        let knows_wakers = lack_of_wakers(profile).is_none();
        let ends = profile.threads.iter().zip(0..).map(|(thread, id)| (thread.end, ThreadId(id)));
        let mut ends = Vec::from_iter(ends.filter(|_| knows_wakers));
        ends.sort_unstable();
        Wakings { analysis, of_threads, ends, calls, functions: FxHashMap::default() }
    }

    pub fn waker_of(&mut self, wait: &Stretch) -> Option<WakerKey<'a>> {
        let waker = self.ending(wait)?.waker;
        let name = waker.map(|waker| self.analysis.profile()[waker.thread].name.as_str());
        Some((waker.and_then(|waker| self.function_of(&waker)), name))
    }

    fn ending(&self, wait: &Stretch) -> Option<Waking> {
        let wakings = &self.of_threads[wait.thread.0 as usize];
        if wait.cause == WaitCause::Cpu || wakings.is_empty() && wait.cause != WaitCause::Child {
            return None;
        }
        let changes = self.analysis.main.schedules().changes(wait.thread);
        let (earlier, later) = changes.split_at(changes.partition_point(|change| change.0 <= wait.start));
        let (&(blocked, _), earlier) =
            earlier.split_last().filter(|(last, _)| last.1 == Schedule::Blocked)?;
        let ran_again =
            later.iter().find(|change| change.1 == Schedule::Running).map_or(u64::MAX, |change| change.0);
        let departure =
            blocked.saturating_sub(LONGEST_DEPARTURE).max(earlier.last().map_or(0, |change| change.0));
        let last = wakings[..wakings.partition_point(|waking| waking.time <= ran_again)].last();
        last.map(|&&last| last)
            .filter(|last| last.time >= departure)
            .or_else(|| self.awaited_end(wait, blocked..ran_again))
    }

    /// The kernel stops reporting a thread before it wakes those that wait for its end.
    fn awaited_end(&self, wait: &Stretch, blocked: Range<u64>) -> Option<Waking> {
        let profile = self.analysis.profile();
        let own = &profile[profile[wait.thread].process];
        let is_awaitable = |thread: ThreadId| {
            let other = &profile[profile[thread].process];
            thread != wait.thread
                && other.run == own.run
                && (other.pid == own.pid || other.parent == Some(own.pid))
        };
        let earliest = blocked.start.max(blocked.end.saturating_sub(LONGEST_END));
        let before = &self.ends[..self.ends.partition_point(|&(end, _)| end <= blocked.end)];
        let mut recent =
            before.iter().rev().take_while(|&&(end, _)| end >= earliest && wait.cause == WaitCause::Child);
        let &(time, thread) = recent.find(|&&(_, thread)| is_awaitable(thread))?;
        Some(Waking { time, woken: wait.thread, waker: Some(Sample::of_unseen_waker(time, thread)) })
    }

    fn function_of(&mut self, &Sample { stack, .. }: &Sample) -> Option<Func> {
        let function =
            *self.functions.entry(stack).or_insert_with(|| self.analysis.waiter(&self.calls, stack));
        (function != Func::NO_FRAMES).then_some(function)
    }

    fn details(&mut self, wait: &Stretch, &Waking { time, waker, .. }: &Waking) -> WakingDetails {
        let analysis = self.analysis;
        let info = |function| analysis.catalog.info(function, false);
        let function = waker.and_then(|waker| self.function_of(&waker));
        let node = waker.filter(|_| function.is_some()).and_then(|waker| self.calls.node_of(waker.stack));
        let ran = |waker: Sample| analysis.main.schedules().ran(waker.thread, &(wait.start..time), time).0;
        WakingDetails {
            time,
            waker: waker.map(|waker| analysis.occasion(waker.thread, wait.start, ran(waker))),
            function: function.map(info),
            stack: node
                .into_iter()
                .flat_map(|node| self.calls.path(node))
                .map(|call| info(call.function))
                .collect(),
        }
    }
}

impl Analysis {
    /// Empty if the thread was not waiting then.
    pub fn chain(&self, ChainRequest { query, thread, time }: &ChainRequest) -> Vec<Link> {
        let query = Query {
            measure: Some(Measure::WAITING.into()),
            spans: None,
            ..query.everywhere().with_all_stacks()
        };
        let Some(query) = self.of_waits(&query) else { return Vec::new() };
        let waits_of = |thread: String| self.stretches(&Query { threads: vec![thread], ..query.clone() });
        let (mut wakings, mut links) = (Wakings::new(self, &query), Vec::new());
        let mut next =
            waits_of(thread.clone()).into_iter().find(|it| (it.start..it.end()).contains(&(*time as u64)));
        while let Some(wait) = next.filter(|_| links.len() < MOST_LINKS) {
            let waking = wakings.ending(&wait);
            links.push(Link {
                wait: self.occasion(wait.thread, wait.start, wait.length),
                function: self.catalog.info(wait.function, false),
                cause_in_words: wait.cause.words(),
                waking: waking.map(|waking| wakings.details(&wait, &waking)),
            });
            next = waking.and_then(|waking| {
                let overlap = |other: &Stretch| {
                    other.end().min(waking.time).saturating_sub(other.start.max(wait.start))
                };
                let longest =
                    waits_of(self.main.thread_keys.of(waking.waker?.thread)).into_iter().max_by_key(overlap);
                longest.filter(|other| overlap(other) > wait.length / LEAST_PART)
            });
        }
        links
    }

    pub(super) fn waker(&self, (function, thread): WakerKey, total: u64) -> Waker {
        Waker {
            function: function.map(|it| self.catalog.info(it, false)),
            thread: thread.map(Into::into),
            total,
        }
    }
}

/// What it would take to know them, in a few words. None if some are known.
pub(super) fn lack_of_wakers(profile: &Profile) -> Option<&'static str> {
    let has = |kind| profile.runs.iter().any(|info| info.finding(kind).is_some());
    let was_sampled_by = |sampler| profile.runs.iter().any(|info| info.run.sampler == sampler);
    Some(match () {
        _ if has(FindingKind::Wakers) || !profile.wakings.is_empty() => return None,
        _ if has(FindingKind::NoTracepoints) => "needs root, with tracefs",
        _ if has(FindingKind::CopiedSwitches) => "left out when recording",
        _ if was_sampled_by("perf") => "record with sudo",
        _ if was_sampled_by("ptrace") => "needs perf events and sudo",
        _ => "not in this kind of file",
    })
}
