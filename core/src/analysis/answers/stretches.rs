//! Joins waiting samples into single waits, each with the function that waited and what for.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::analysis::Analysis;
use super::wait_causes::{WaitCause, is_means_of_waiting};
use crate::analysis::query::{Calls, Func, Query, ROOT};
use crate::events::{Schedule, State};
use crate::profile::{Sample, StackId, ThreadId};

const C_LIBRARY: [&str; 6] = ["libc.", "libc-", "libpthread", "librt", "ld-", "[vdso]"];

/// A wait, or as much of it as has one function.
#[derive(Clone, Copy)]
pub(super) struct Stretch {
    pub thread: ThreadId,
    pub function: Func,
    pub caller: Option<Func>,
    pub cause: WaitCause,
    pub start: u64,
    pub length: u64,
    /// Whether polling missed it, so that its stack is another wait's.
    pub is_borrowed: bool,
    /// Whether it carries on the one before.
    pub is_rest: bool,
}

impl Analysis {
    /// A long wait is several samples, with no switch between them.
    pub(super) fn stretches(&self, query: &Query) -> Vec<Stretch> {
        let (calls, mut by_stack) = (self.main.calls(query), FxHashMap::default());
        let (mut stretches, mut latest) = (Vec::<Stretch>::new(), vec![None; self.profile().threads.len()]);
        for Sample { time, weight, thread, stack, state, .. } in self.main.counted(query) {
            let ((function, caller), blocked_for) = *by_stack
                .entry(stack)
                .or_insert_with(|| (self.waiter_and_caller(&calls, stack), self.blocked_for(stack)));
            let cause = if state.is_preempted() { WaitCause::Cpu } else { blocked_for };
            let caller = caller.filter(|_| cause != WaitCause::Cpu);
            let latest: &mut Option<usize> = &mut latest[thread.0 as usize];
            let before = latest.map(|index| &mut stretches[index]);
            let wakes_from_borrowed = before.as_ref().is_some_and(|it| it.is_borrowed && it.end() == time);
            let is_borrowed =
                state == State::InferredBlocked || state == State::InferredPreempted && wakes_from_borrowed;
            let is_same_wait = before
                .as_ref()
                .and_then(|it| is_unswitched(self.main.schedules().changes(thread), it.start..time));
            // Without switches, only a sample that touches a wait can be of it.
            let before = before.filter(|it| is_same_wait.unwrap_or(it.end() == time));
            match before {
                Some(before)
                    if (before.function, before.caller, before.cause, before.is_borrowed)
                        == (function, caller, cause, is_borrowed) =>
                {
                    before.length = before.length.saturating_add(weight);
                }
                _ => {
                    let is_rest = is_same_wait == Some(true);
                    *latest = Some(stretches.len());
                    stretches.push(Stretch {
                        thread,
                        function,
                        caller,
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
    pub(super) fn waiter(&self, calls: &Calls, stack: StackId) -> Func {
        let nodes =
            std::iter::successors(calls.node_of(stack), |&node| Some(calls.nodes[node as usize].parent));
        let functions =
            || nodes.clone().take_while(|&node| node != ROOT).map(|node| calls.nodes[node as usize].function);
        (functions().find(|&function| self.catalog[function].own))
            .or_else(|| functions().find(|&function| !self.is_system(function)))
            .or_else(|| functions().next())
            .unwrap_or(Func::NO_FRAMES)
    }

    /// A program that is not the user's often has all its waits in one function. The caller then tells them apart: the
    /// nearest whose name says what it was doing.
    fn waiter_and_caller(&self, calls: &Calls, stack: StackId) -> (Func, Option<Func>) {
        let waiter = self.waiter(calls, stack);
        let tells = |&function: &Func| {
            let entry = &self.catalog[function];
            entry.own || !entry.name.contains("+0x") && !is_means_of_waiting(&entry.name)
        };
        let path =
            calls.node_of(stack).filter(|_| !tells(&waiter)).into_iter().flat_map(|node| calls.path(node));
        let callers = path.map(|call| call.function).skip_while(|&function| function != waiter);
        (waiter, callers.filter(|&function| !self.is_system(function)).find(tells))
    }

    pub(super) fn is_system(&self, function: Func) -> bool {
        let entry = &self.catalog[function];
        entry.kernel || C_LIBRARY.iter().any(|name| entry.module.starts_with(name))
    }

    /// By the stack as it was recorded, since a transform may fold the frames that tell.
    fn blocked_for(&self, stack: StackId) -> WaitCause {
        let profile = self.profile();
        let frames = profile.nodes(stack).flat_map(|node| &profile[node.location].frames);
        let entries = frames.map(|frame| &self.catalog[self.main.function_of(frame)]);
        let names = Vec::from_iter(entries.take_while(|entry| !entry.own).map(|entry| entry.name.as_str()));
        WaitCause::of_blocked(&names)
    }
}

impl Stretch {
    pub fn end(&self) -> u64 {
        self.start.saturating_add(self.length)
    }
}

/// Whether a thread stayed as it was, up to and at the end of `time`. None if it has no switches.
fn is_unswitched(changes: &[(u64, Schedule)], time: Range<u64>) -> Option<bool> {
    let next = changes.get(changes.partition_point(|&(change, _)| change <= time.start));
    (!changes.is_empty()).then(|| next.is_none_or(|&(change, _)| time.end < change))
}
