//! Lays a thread's waiting samples on the waits that its switches show.
//!
//! A polled wait also weighs the short ones before it whose stacks were missed. Each of those gets its own time
//! back, or a range would cut that weight as if it were one long wait.

use super::life::{Life, Wait};
use crate::events::State;
use crate::profile::{Sample, StackId};

/// `samples` are waiting ones, in time order. What is returned weighs the same, stack by stack.
pub(super) fn lay_out(life: &Life, samples: impl Iterator<Item = Sample>) -> Vec<Sample> {
    let (mut laid, mut missed, mut unplaced) = (Vec::new(), Vec::new(), Vec::new());
    let mut covered = 0;
    for sample in samples {
        if life.is_preemption(&sample) {
            laid.push(Sample { state: State::Preempted, ..sample });
            continue;
        }
        let mut rest = Rest { sample, is_taken: true };
        let has_stack = { sample.stack } != StackId::EMPTY;
        let own = life.rest_of_wait(sample.time).min(sample.weight);
        if sample.time >= covered {
            missed.extend(life.waits(covered..sample.time));
            covered = sample.time;
            // Missed time that no stack took over is dated back from when it was written, so its time means nothing.
            if has_stack || own == sample.weight {
                covered += own;
                life.waits(sample.time..covered).for_each(|wait| rest.lay_on(wait, &mut laid));
            }
        }
        if has_stack {
            rest.lay_on_latest(&mut missed, &mut laid);
        }
        unplaced.extend((rest.sample.weight > 0).then_some((rest, covered)));
    }
    missed.extend(life.waits(covered..u64::MAX));
    for (mut rest, covered) in unplaced.into_iter().rev() {
        rest.lay_on_latest(&mut missed, &mut laid);
        // Only where switches were lost is there more weight than waiting.
        let start = if rest.is_taken { rest.sample.time } else { covered };
        rest.lay_on(Wait { start, length: rest.sample.weight, is_for_cpu: false }, &mut laid);
    }
    laid
}

/// The weight of a sample that has no place yet.
struct Rest {
    sample: Sample,
    /// Only the first piece of a sample counts as one.
    is_taken: bool,
}

impl Rest {
    fn lay_on(&mut self, wait: Wait, laid: &mut Vec<Sample>) {
        if wait.length == 0 {
            return;
        }
        let state = match (wait.is_for_cpu, std::mem::take(&mut self.is_taken)) {
            (false, true) => State::Blocked,
            (true, true) => State::Preempted,
            (false, false) => State::InferredBlocked,
            (true, false) => State::InferredPreempted,
        };
        laid.push(Sample { time: wait.start, weight: wait.length, state, ..self.sample });
        self.sample.weight -= wait.length;
    }

    /// The nearest waits are the likeliest to have had its stack.
    fn lay_on_latest(&mut self, missed: &mut Vec<Wait>, laid: &mut Vec<Sample>) {
        while self.sample.weight > 0
            && let Some(wait) = missed.pop()
        {
            let length = wait.length.min(self.sample.weight);
            let left = wait.length - length;
            missed.extend((left > 0).then_some(Wait { length: left, ..wait }));
            self.lay_on(Wait { start: wait.start + left, length, ..wait }, laid);
        }
    }
}
