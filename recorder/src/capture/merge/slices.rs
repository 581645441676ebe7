//! Ends a slice with all that belongs in it, and begins the next so that it stands alone.

use rustc_hash::FxHashSet;
use unspool_core::events::{Finding, FindingKind};

use super::alarms::DOUBT_AFTER;
use super::stream::Next;
use super::{Merger, Read};
use crate::capture::batch::Cut;
use crate::capture::clock::SECOND;
use crate::capture::recent::TIDYING_INTERVAL;

const ROLL_CALL_INTERVAL: u64 = 10 * SECOND;

impl Merger {
    pub(super) fn cut(&mut self, cut: &Cut) {
        self.find_interpreters();
        self.waits.end_slice(&mut self.stream);
        let has_open_spans =
            self.processes.onlooker.end_slice(&mut self.stream) || self.traced.has_open_calls();
        let (mut last, mut cut) = (self.flush(Next::Slice), cut.clone());
        cut.totals.duration_ns = last.counts.elapsed;
        cut.findings.extend(self.findings());
        cut.findings.extend(has_open_spans.then(|| Finding::new(FindingKind::OpenSpans)));
        last.cut = Some(cut);
        if last.counts.elapsed > DOUBT_AFTER {
            self.alarms.voice_doubts();
        }
        self.ends_of_slices.push(last);

        self.waits.say_states(&mut self.stream);
        self.processes.begin_slice(&mut self.stream);
        self.deep.begin_slice();
        self.go_calls.begin_slice(&self.stream);
        self.interpreter_names.retain(|names| self.stream.has_module(names.module));
        (self.names_written, self.searched) = (0, self.stream.module_count());
        if let Some(cgroups) = &mut self.cgroups {
            let alive = FxHashSet::from_iter(self.processes.threads().map(|(_, tid)| tid));
            cgroups.begin_slice(self.off_cpu, |tid| alive.contains(&tid), &mut self.stream);
        }
        if self.stream.now() >= self.next_tidying {
            self.next_tidying = self.stream.now() + TIDYING_INTERVAL;
            self.processes.binaries.forget_rules();
        }
        if self.stream.now() >= self.next_roll_call {
            self.next_roll_call = self.stream.now() + ROLL_CALL_INTERVAL;
            self.call_the_roll();
        }
    }

    /// The end of a thread goes unreported if records are lost, or if it has left the recorded cgroup.
    fn call_the_roll(&mut self) {
        let host = &self.processes.host;
        let gone = self.processes.threads().filter(|&(_, tid)| !host.exists(tid));
        self.reads.extend(gone.map(|(pid, tid)| Read::Gone { time: host.now(), pid, tid }));
    }
}
