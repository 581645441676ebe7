//! Says when Python's frames are missing from too many samples.

use crate::analysis::query::{Query, Side, passing_through};
use crate::analysis::text::percent;
use crate::events::UNREAD_CALLS;
use crate::profile::LocationId;

/// A few are always missed as an interpreter starts.
const USUAL_PERCENT: u64 = 3;
const USUAL_SAMPLES: usize = 20;

/// Before the transforms, since a focus would drop just these samples.
pub(super) fn unread_calls(side: &Side, query: &Query) -> Option<String> {
    let profile = Some(&side.profile).filter(|profile| profile.has_interpreted_frames())?;
    let is_gap = |id| profile.holder_name(LocationId(id)) == Some(UNREAD_CALLS);
    let has_gap = passing_through(profile, &Vec::from_iter((0..profile.locations.len() as u32).map(is_gap)));
    let (mut all, mut unread, mut samples, mut has_wait) = (0_u64, 0_u64, 0, false);
    for sample in side.selected(query) {
        all = all.saturating_add(sample.weight);
        if has_gap.get(sample.stack.0 as usize) == Some(&true) {
            unread = unread.saturating_add(sample.weight);
            samples += 1;
            has_wait |= sample.state.is_waiting();
        }
    }
    (unread > all / 100 * USUAL_PERCENT && (samples > USUAL_SAMPLES || has_wait)).then(|| {
        format!(
            "{} of the {} is under {UNREAD_CALLS}, so Python functions cost more than is shown. The frames are \
             read most surely on a quiet machine, with sudo, or with `--sampler ptrace`.",
            percent(unread, all),
            side.measure(query).noun()
        )
    })
}
