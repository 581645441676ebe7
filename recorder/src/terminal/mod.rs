//! Text for the terminal. Names come from files that others send, so all of it passes through `printable`.

pub mod phrases;
pub mod text;

use std::io::{Write, stderr};

pub use unspool_core::analysis::printable;

/// A line on standard error. A reader that has gone is no reason to stop.
pub fn say(line: &str) {
    let _ = writeln!(stderr(), "{}", printable(line));
}

/// The same under the command's name, for what went wrong.
pub fn warn(message: &str) {
    say(&format!("recorder: {message}"));
}
