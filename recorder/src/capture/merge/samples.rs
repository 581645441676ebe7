//! A sample's way through the merging thread, and the advice that lets the sampler take less of the next ones.

use std::borrow::Cow;
use std::collections::hash_map::Entry;

use unspool_core::events::{Needs, Schedule, UserStack, Word};

use super::Merger;
use super::stream::Weighed;
use super::waits::NO_STACK;
use crate::capture::batch::{Batch, Record, RecordKind};
use crate::capture::interpreters::Calls;
use crate::capture::stacks::LaidOut;

impl Merger {
    pub(super) fn sample(&mut self, time: u64, weighed: Weighed, stack: LaidOut, calls: Option<&Calls>) {
        let (Weighed { pid, tid, .. }, (kernel, user, taken)) = (weighed, stack);
        self.ensure_known(pid, tid);
        // Only a switch that was lost leaves a running thread waiting.
        if self.waits.is_waiting(tid) {
            self.switch(time, tid, Schedule::Running);
        }
        let mut own_registers = None;
        let user = self.traced.without_probes(tid, kernel, user, &mut own_registers, &self.stream);
        let mut user = self.user_stack(pid, tid, kernel, user);
        let needs = match taken {
            Some(taken) => {
                self.sieve.confirm(taken, pid, &mut user, &mut self.processes.binaries, &self.stream)
            }
            None => Cow::Owned(self.needs(pid, user)),
        };
        self.processes.jits.count(pid, user, &self.stream);
        if let Some(mut hosts) = self.interpreters.hosts() {
            hosts.notice(pid, self.stream.space(pid).mappings());
        }
        self.go_calls.observe(pid, tid, user, &mut self.processes.binaries, &mut self.stream);
        let kernel = self.kernel.frames(kernel, &self.stream);
        self.stream.sample(weighed, kernel, user, &needs, calls);
    }

    pub(super) fn user_stack<'a>(
        &mut self,
        pid: u32,
        tid: u32,
        kernel: &[Word],
        user: UserStack<'a>,
    ) -> UserStack<'a> {
        let UserStack::Copy { registers, copy } = user else { return user };
        let has_stack = !copy.bytes.is_empty();
        if self.processes.is_between_programs(pid, registers, has_stack, &self.stream) && !kernel.is_empty() {
            return NO_STACK;
        }
        if !self.processes.knows(pid, tid) {
            return user;
        }
        self.processes.onlooker.observe(pid, tid, user, &mut self.stream);
        self.processes.jits.catch_up(pid, tid, &mut self.stream);
        UserStack::Copy { registers, copy: self.deep.observe(self.stream.now(), pid, tid, copy) }
    }

    pub(super) fn needs(&mut self, pid: u32, user: UserStack) -> Needs {
        self.sieve.needs(pid, user, &mut self.processes.binaries, &self.stream)
    }

    /// For a batch that has just been merged.
    pub(super) fn advise(&self, Batch { records, advice, .. }: &mut Batch) {
        advice.stack_tops.clone_from(&self.deep.tops);
        advice.follows_runtime = self.processes.jits.is_following() || self.go_calls.is_following();
        advice.scout = self.sieve.scout().filter(|_| self.allows_excerpts);
        advice.spaces.clear();
        if advice.scout.is_none() {
            return;
        }
        for &Record { pid, tid, .. } in
            records.iter().filter(|it| matches!(it.kind, RecordKind::Sample { .. }))
        {
            if let Entry::Vacant(place) = advice.spaces.entry(pid)
                && self.processes.knows(pid, tid)
            {
                place.insert(self.stream.space(pid).clone());
            }
        }
    }
}
