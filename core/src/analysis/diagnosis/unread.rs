//! Says when Python's frames are missing from too many samples.

use crate::analysis::query::{Query, Side, passing_through};
use crate::analysis::text::percent;
use crate::events::{UNREAD_CALLS, Unit};
use crate::profile::LocationId;

/// A few are always missed.
const USUAL_PERCENT: u64 = 3;
const USUAL_SAMPLES: usize = 20;
/// Nothing is read until the recorder has met the interpreter, which meanwhile does little but start.
const START_UP_NS: u64 = 100_000_000;

/// Before the transforms, since a focus would drop just these samples. `when` names the side of a comparison.
pub(super) fn unread_calls(side: &Side, query: &Query, when: &str) -> Option<String> {
    let profile = Some(&side.profile).filter(|profile| profile.has_interpreted_frames())?;
    let stacks_with = |wanted: &dyn Fn(LocationId) -> bool| {
        passing_through(
            profile,
            &Vec::from_iter((0..profile.locations.len() as u32).map(LocationId).map(wanted)),
        )
    };
    let has_gap = stacks_with(&|id| profile.holder_name(id) == Some(UNREAD_CALLS));
    let has_calls = stacks_with(&|id| {
        profile[id].frames[0].file.is_some() && profile[profile[id].module].module.is_interpreted()
    });
    let mut start_up = vec![START_UP_NS; profile.runs.len()];
    let (mut all, mut unread, mut samples, mut has_wait) = (0_u64, 0_u64, 0, false);
    for sample in side.selected(query) {
        let (stack, start_up) =
            (sample.stack.0 as usize, &mut start_up[side.run_of(sample.thread).0 as usize]);
        all = all.saturating_add(sample.weight);
        if has_calls.get(stack) == Some(&true) {
            *start_up = 0;
        } else if has_gap.get(stack) != Some(&true) {
            continue;
        } else if sample.weight <= *start_up && side.measure(query).unit == Unit::Nanoseconds {
            *start_up -= sample.weight;
        } else {
            unread = unread.saturating_add(sample.weight);
            samples += 1;
            has_wait |= sample.state.is_waiting();
        }
    }
    (unread > all / 100 * USUAL_PERCENT && (samples > USUAL_SAMPLES || has_wait)).then(|| {
        let (share, what) = (percent(unread, all), format!("{} {when}", side.measure(query).noun()));
        format!(
            "{share} of the {} is under {UNREAD_CALLS}, so Python functions cost more than is shown. The frames are \
             read most surely on a quiet machine, with sudo, or with `--sampler ptrace`.",
            what.trim_end()
        )
    })
}
