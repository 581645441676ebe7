//! Says where watching a program has slowed it, and what the watching of its spans has missed.

use crate::analysis::text::{counted, duration, grouped};
use crate::events::{Finding, FindingKind};
use crate::profile::RunInfo;

/// A slowdown is noticeable from one part in so many.
const NOTICEABLE: u64 = 20;
const LEAST_COST: u64 = 10_000_000;
/// What it costs a thread to have its stack copied as it leaves a CPU, by docs/performance.md.
const COST_OF_SWITCH: u64 = 5_000;

/// What the probes add to the length of a traced call: the second half of one hit, and the first of another.
pub fn cost_of_call(info: &RunInfo) -> Option<u64> {
    let traced = info.finding(FindingKind::Traced)?;
    traced.nanoseconds.checked_div(traced.count).filter(|&cost| cost > 0)
}

pub(super) fn note(info: &RunInfo, finding: &Finding) -> Option<String> {
    let count = finding.count;
    // With threads side by side, the program's time is more than the recording's.
    let whole = info.totals.cpu.map_or(0, |cpu| cpu.total_ns()).max(info.totals.duration_ns);
    let noticeable = |cost: u64| (cost > LEAST_COST.max(whole / NOTICEABLE)).then(|| duration(cost));
    Some(match finding.kind {
        FindingKind::Traced if count == 0 => "No traced function was called.".into(),
        FindingKind::Traced => format!(
            "The traced calls are so frequent that they distort the figures: `--trace` slowed the program by about {}, \
             in {} of its probes. Trace a function that is called less often.",
            noticeable(finding.nanoseconds)?,
            counted(count, "hit")
        ),
        FindingKind::CopiedSwitches => format!(
            "Threads left their CPU {} times, so `--off-cpu` slowed the program by roughly {}, and short waits \
             are not as they would be. Take CPU time from a recording without it.",
            grouped(count),
            noticeable(count.saturating_mul(COST_OF_SWITCH))?
        ),
        FindingKind::LostProbes => format!(
            "Calls are missing from the spans: {} of probes found the buffers full. Trace a function that is called \
             less often.",
            counted(count, "hit")
        ),
        FindingKind::AlsoInlined => format!(
            "The compiler has inlined {} in some places, and calls there are no spans. To count them all, build it \
             with `__attribute__((noinline))` or `#[inline(never)]`.",
            if finding.programs.is_empty() {
                "a traced function".into()
            } else {
                finding.programs.join(", ")
            }
        ),
        FindingKind::UnreadMarkers => format!(
            "Marked spans are missing: {} or files could not be read. A line has a start and an end in nanoseconds \
             of CLOCK_MONOTONIC, and a name.",
            counted(count, "line")
        ),
        _ => return None,
    })
}
