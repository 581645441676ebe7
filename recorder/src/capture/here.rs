//! Where and when a run takes place.

use std::ffi::OsStr;
use std::time::{Duration, SystemTime};

use nix::sys::utsname::uname;
use unspool_core::events::Run;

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
