//! Shares, counts, commands and places as text.

use jiff::Timestamp;
use jiff::tz::Offset;
use unspool_core::analysis::quoted;
pub use unspool_core::analysis::{counted, percent};
use unspool_core::events::Clock;

/// On one line, quoted as a shell would need it, and cut if it is very long.
pub fn command_line(words: &[String]) -> String {
    console::truncate_str(&quoted(words), 200, "…").into_owned()
}

/// A file's base name and a line. The folder is kept where, as in `mod.rs`, the name says nothing.
pub fn place(path: &str, line: u32) -> String {
    let is_generic = ["/mod.rs", "/lib.rs"].iter().any(|name| path.ends_with(name));
    let start = path.rmatch_indices('/').nth(usize::from(is_generic)).map_or(0, |(at, _)| at + 1);
    format!("{}:{line}", &path[start..])
}

/// A time since the start of a run.
pub fn moment(nanoseconds: u64) -> String {
    format!("{:.3} s", nanoseconds as f64 / 1e9)
}

/// The same as the recorded machine's clock showed it.
pub fn clock_time(clock: Clock, nanoseconds: u64) -> String {
    let time =
        Timestamp::from_nanosecond(i128::from(clock.unix_microseconds) * 1000 + i128::from(nanoseconds));
    let zone = Offset::from_seconds(clock.utc_offset_seconds).unwrap_or(Offset::UTC).to_time_zone();
    time.unwrap_or(Timestamp::MAX).to_zoned(zone).strftime("%F %T%.6f %:z").to_string()
}
