//! Puts the stretches of long runs, and those of several runs and machines, on one axis of time.

use std::ops::Range;

use super::input::Input;
use crate::events::{Clock, MAX_TIME};
use crate::profile::{Profile, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    /// Its zero. None if there is only one run, which begins there.
    pub unix_microseconds: Option<u64>,
    /// It is at least so long, in nanoseconds.
    pub length: u64,
}

/// A profile on the axis, and the time that it covers.
pub(super) type Placed = (Profile, Range<u64>);

impl Axis {
    /// The clocks of two files that follow on can differ by this many nanoseconds.
    pub const TOLERANCE: u64 = 50_000_000;

    /// The one that begins with the earliest of them.
    pub(super) fn of(inputs: &[Input]) -> Axis {
        let is_plain = matches!(inputs, [only] if only.start().0 == 0);
        let beginning = |input: &Input| (run_began(input) + i128::from(input.start().0)) / 1000;
        let earliest = inputs.iter().map(beginning).min().filter(|_| !is_plain);
        Axis { unix_microseconds: earliest.map(|time| time as u64), length: 0 }
    }

    /// What is to be added to its times.
    pub(super) fn offset_of(&self, input: &Input) -> i64 {
        let offset = self.unix_microseconds.map_or(0, |zero| run_began(input) - i128::from(zero) * 1000);
        offset.clamp(-i128::from(input.start().0), MAX_TIME.into()) as i64
    }

    /// Takes a profile of one run, whose times begin at `start`.
    pub(super) fn place(&self, mut profile: Profile, start: u64, offset: i64) -> Placed {
        let from = start.saturating_add_signed(offset);
        let covered = from..from.saturating_add(profile.runs[0].totals.duration_ns);
        let Some(zero) = self.unix_microseconds else { return (profile, covered) };
        let shifted = |time: u64| time.saturating_add_signed(offset).min(MAX_TIME - 1);
        change_times(&mut profile, shifted);
        // A span can have begun before the axis does.
        profile.spans.retain_mut(|span| {
            let is_on_axis = [span.start, span.end].map(|time| time.checked_add_signed(offset).is_some());
            *span = Span {
                start: shifted(span.start),
                end: shifted(span.end),
                is_whole: span.is_whole && is_on_axis[0],
                ..*span
            };
            is_on_axis[1]
        });
        profile.spans.sort_by_key(Span::order);
        let info = &mut profile.runs[0];
        info.clock = info.clock.map(|clock| Clock { unix_microseconds: zero, ..clock });
        info.run.started_unix_seconds = zero / 1_000_000;
        info.totals.duration_ns = covered.end.max(self.length);
        (profile, covered)
    }
}

/// In nanoseconds since 1970.
fn run_began(input: &Input) -> i128 {
    match input.start() {
        (_, Some(clock)) => i128::from(clock.unix_microseconds) * 1000,
        (start, None) => i128::from(input.run().started_unix_seconds) * 1_000_000_000 - i128::from(start),
    }
}

/// A slice is told late of some things that began in the one before it.
pub(super) fn drop_what_precedes(profile: &mut Profile, start: u64) {
    // The kernel counts from a process's birth.
    for (life, process) in profile.lives_of_processes().into_iter().zip(&mut profile.processes) {
        process.cpu_ns.take_if(|_| life.start <= start);
    }
    profile.samples.retain_mut(|sample| {
        let early = start.saturating_sub(sample.time);
        sample.weight = sample.weight.saturating_sub(if sample.state.is_waiting() { early } else { 0 });
        early == 0 || sample.weight > 0
    });
    profile.switches.retain(|switch| switch.time >= start);
    change_times(profile, |time| time.max(start));
}

/// All but those of spans. `change` must keep their order.
fn change_times(profile: &mut Profile, change: impl Fn(u64) -> u64) {
    profile.retain_all_samples(|sample| {
        sample.time = change(sample.time);
        true
    });
    let times = (profile.threads.iter_mut().flat_map(|it| [&mut it.start, &mut it.end]))
        .chain(profile.counters.iter_mut().flat_map(|it| [&mut it.since, &mut it.time]))
        .chain(profile.switches.iter_mut().map(|it| &mut it.time))
        .chain(profile.wakings.iter_mut().map(|it| &mut it.time))
        .chain(profile.losses.iter_mut().map(|it| &mut it.time));
    times.for_each(|time| *time = change(*time));
}
