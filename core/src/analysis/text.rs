//! Quantities, lists and names as text.

use std::borrow::Cow;
use std::collections::BTreeSet;

use crate::events::Unit;

pub fn quantity(amount: u64, unit: Unit) -> String {
    match unit {
        Unit::Nanoseconds => duration(amount),
        Unit::Count => grouped(amount),
    }
}

/// Three digits or so, in the unit that suits.
pub fn duration(nanoseconds: u64) -> String {
    let exact = nanoseconds as f64;
    match nanoseconds {
        0 => "0".into(),
        1..1_000 => format!("{nanoseconds} ns"),
        1_000..999_500 => format!("{:.0} µs", exact / 1e3),
        999_500..9_950_000 => format!("{:.1} ms", exact / 1e6),
        9_950_000..999_500_000 => format!("{:.0} ms", exact / 1e6),
        999_500_000..100_000_000_000 => format!("{:.2} s", exact / 1e9),
        _ => format!("{} s", grouped((exact / 1e9).round() as u64)),
    }
}

/// Three digits always, for times that were measured and not sampled.
pub fn exact_duration(nanoseconds: u64) -> String {
    let units = [(999_500_000, 1e9, "s"), (999_500, 1e6, "ms"), (1000, 1e3, "µs")];
    let Some((_, size, unit)) = units.into_iter().find(|unit| nanoseconds >= unit.0) else {
        return duration(nanoseconds);
    };
    match nanoseconds as f64 / size {
        amount @ ..9.995 => format!("{amount:.2} {unit}"),
        amount @ ..99.95 => format!("{amount:.1} {unit}"),
        amount => format!("{} {unit}", grouped(amount.round() as u64)),
    }
}

/// In alphabetical order, and each once.
pub(super) fn joined<'a>(names: impl Iterator<Item = &'a str>) -> String {
    Vec::from_iter(names.collect::<BTreeSet<_>>()).join(", ")
}

/// The first few names, and how many more there are.
pub fn listed(names: &[&str]) -> String {
    const NAMED: usize = 3;
    match names {
        _ if names.len() > NAMED => format!("{} and {} more", names[..NAMED].join(", "), names.len() - NAMED),
        [others @ .., last] if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        _ => names.concat(),
    }
}

/// A share that is not nothing or everything never reads as such.
pub fn percent(part: u64, whole: u64) -> String {
    match 100.0 * part as f64 / whole.max(1) as f64 {
        share if part > 0 && share < 0.05 => "<0.1%".into(),
        share if part < whole => format!("{:.1}%", share.min(99.9)),
        share => format!("{share:.1}%"),
    }
}

/// Such as "1 thread" or "1,200 samples".
pub fn counted(count: u64, noun: &str) -> String {
    let ending = match count {
        1 => "",
        _ if noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", grouped(count))
}

/// Such as "2 page-faults" or "1 sample". Events that we did not name have no singular.
pub fn count_of(count: u64, event: &str) -> String {
    match event.strip_suffix('s') {
        Some(noun @ ("sample" | "waiting sample" | "thread")) => counted(count, noun),
        _ => format!("{} {event}", grouped(count)),
    }
}

/// With commas between the thousands.
pub fn grouped(number: u64) -> String {
    let digits = number.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// Escapes the characters with which a name from a file could steer a terminal, or reorder the text around it.
pub fn printable(text: &str) -> String {
    escaped(text, steers, |c| c.escape_default().to_string()).into_owned()
}

/// The same for JSON text, whose meaning stays. Its writer has escaped those of ASCII.
pub fn printable_json(json: &str) -> Cow<'_, str> {
    escaped(json, |c| c > '~' && steers(c), |c| format!("\\u{:04x}", u32::from(c)))
}

fn steers(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escaped(text: &str, is_escaped: impl Fn(char) -> bool, escape: impl Fn(char) -> String) -> Cow<'_, str> {
    if !text.contains(&is_escaped) {
        return text.into();
    }
    text.chars().map(|c| if is_escaped(c) { escape(c) } else { c.into() }).collect::<String>().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_own_events_have_a_singular() {
        let shown = [(1, "samples"), (1, "threads"), (1200, "samples"), (1, "LLC-misses")];
        assert_eq!(
            shown.map(|(count, event)| count_of(count, event)),
            ["1 sample", "1 thread", "1,200 samples", "1 LLC-misses"]
        );
    }

    #[test]
    fn a_duration_changes_unit_where_it_rounds_up() {
        let shown =
            [999, 999_499, 999_500, 9_949_999, 999_499_999, 999_500_000, 3_600_400_000_000].map(duration);
        assert_eq!(shown, ["999 ns", "999 µs", "1.0 ms", "9.9 ms", "999 ms", "1.00 s", "3,600 s"]);
    }
}
