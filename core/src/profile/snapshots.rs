//! Every thread of a process at one moment: as it crashed, or as somebody looked.

use super::{Process, Profile, Sample, ThreadId};
use crate::events::Crash;

/// Its samples weigh one each. They count in no measure, unless the run has nothing else and so repeats them.
#[derive(Clone, Debug, PartialEq)]
pub struct Snapshot {
    pub crash: Option<Crash>,
    /// The thread that got the signal, unless a filter has left it out.
    pub crashed: Option<ThreadId>,
    /// One for each thread, and at least one.
    pub samples: Vec<Sample>,
}

/// The function that stands for the middle of a stack with more frames than a profile may hold.
pub const LEFT_OUT: &str = "[frames left out]";

impl Profile {
    /// All that has a stack: the samples, the threads of snapshots, and wakers.
    pub fn all_samples(&self) -> impl Iterator<Item = &Sample> {
        let halted = self.snapshots.iter().flat_map(|snapshot| &snapshot.samples);
        self.samples.iter().chain(halted).chain(self.wakings.iter().flat_map(|waking| &waking.waker))
    }

    pub fn process_of(&self, snapshot: &Snapshot) -> &Process {
        &self[self[snapshot.samples[0].thread].process]
    }

    /// Changes or drops each of those.
    pub fn retain_all_samples(&mut self, mut keep: impl FnMut(&mut Sample) -> bool) {
        self.samples.retain_mut(&mut keep);
        self.snapshots.retain_mut(|snapshot| snapshot.retain(&mut keep));
        for waking in &mut self.wakings {
            waking.waker.take_if(|waker| !keep(waker));
        }
    }
}

impl Snapshot {
    /// `keep` may give a sample another thread id. Returns whether any is left.
    pub fn retain(&mut self, mut keep: impl FnMut(&mut Sample) -> bool) -> bool {
        let crashed = self.crashed.take();
        self.samples.retain_mut(|sample| {
            let has_crashed = Some(sample.thread) == crashed;
            let is_kept = keep(sample);
            self.crashed = self.crashed.or((has_crashed && is_kept).then_some(sample.thread));
            is_kept
        });
        // These tell of that thread's work.
        if let Some(crash) = self.crash.as_mut().filter(|_| crashed.is_some() && self.crashed.is_none()) {
            (crash.address, crash.instruction) = (None, None);
        }
        !self.samples.is_empty()
    }
}
