//! Text for the terminal. Names come from files that others send, so all of it passes through `printable`.

pub mod phrases;
pub mod text;

use std::io::{Write, stderr};

/// A line on standard error. A reader that has gone is no reason to stop.
pub fn say(line: &str) {
    let _ = writeln!(stderr(), "{}", printable(line));
}

/// The same under the command's name, for what went wrong.
pub fn warn(message: &str) {
    say(&format!("recorder: {message}"));
}

/// Escapes the characters with which a name from a file could steer the terminal.
pub fn printable(text: &str) -> String {
    let steers = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars().fold(String::with_capacity(text.len()), |mut shown, c| {
        if steers(c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
        shown
    })
}
