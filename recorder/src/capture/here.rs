//! Where and when a run takes place.

use std::ffi::OsStr;
use std::time::{Duration, SystemTime};

use nix::sys::utsname::uname;
use unspool_core::events::{Clock, Run};

use super::clock;

/// The run with this machine's names, beginning after `delay`.
pub fn stamped(run: Run, delay: Duration) -> Run {
    let (system, text) = (uname().ok(), |text: &OsStr| text.to_string_lossy().into_owned());
    Run {
        host: system.map(|system| text(system.nodename())).unwrap_or_default(),
        kernel_release: system.map(|system| text(system.release())).unwrap_or_default(),
        started_unix_seconds: SystemTime::UNIX_EPOCH
            .elapsed()
            .map_or(0, |time| time.saturating_add(delay).as_secs()),
        ..run
    }
}

/// What this machine's clock shows at `time`, which is one of `clock::now`.
pub fn clock_at(time: u64) -> Option<Clock> {
    // Being preempted between the readings would shift every time of day, so the closest pair counts.
    let readings = (0..3).map(|_| (clock::now(), SystemTime::now(), clock::now()));
    let (before, shown, _) = readings.min_by_key(|(before, _, after)| after - before)?;
    let shown = jiff::Timestamp::try_from(shown).ok()?;
    let unix_microseconds = (shown.as_nanosecond() + i128::from(time) - i128::from(before)) / 1000;
    let utc_offset_seconds = jiff::tz::TimeZone::system().to_offset(shown).seconds();
    Some(Clock { unix_microseconds: unix_microseconds.try_into().ok()?, utc_offset_seconds })
}
