//! What a program's exit status says about its run.

use crate::events::{FindingKind, Signal};
use crate::profile::RunInfo;

/// SIGHUP, SIGINT, SIGQUIT and SIGTERM, with which programs are ended on purpose.
pub const ASKED_TO_END: [i32; 4] = [129, 130, 131, 143];

/// The start of a sentence, if the run failed.
pub fn failure(info: &RunInfo) -> Option<String> {
    let status = info.totals.exit_status.filter(|status| *status != 0 && !ASKED_TO_END.contains(status))?;
    if let Some(signal) = ending_signal(info) {
        return Some(format!("The program {} (exit status {status})", ended_by(signal)));
    }
    // A shell passes on a child's signal in its own status.
    let is_likely = |signal: &Signal| signal.is_crash() || [Signal::KILL, Signal::PIPE].contains(signal);
    let signal = Signal::of_exit_status(status).filter(is_likely).map(|signal| format!(" ({signal})"));
    Some(format!("The program failed with exit status {status}{}", signal.unwrap_or_default()))
}

/// Only if the recorder saw that a signal ended it, since a program may exit with any status.
pub fn ending_signal(info: &RunInfo) -> Option<Signal> {
    info.finding(FindingKind::Signalled).and(Signal::of_exit_status(info.totals.exit_status?))
}

/// What follows a program's name.
pub fn ended_by(signal: Signal) -> String {
    if signal.is_crash() { format!("crashed with {signal}") } else { format!("was ended by {signal}") }
}
