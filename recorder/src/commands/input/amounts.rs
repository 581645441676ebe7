//! Times and shares as they are typed on the command line.

use std::ops::Range;

const UNITS: [(&str, f64); 8] =
    [("", 1e9), ("s", 1e9), ("ms", 1e6), ("us", 1e3), ("µs", 1e3), ("ns", 1.0), ("m", 60e9), ("h", 3600e9)];

/// Nanoseconds from `1.5`, `1.5s` or `200ms`.
pub fn parse_time(text: &str) -> Result<u64, String> {
    let number = text.trim().trim_end_matches(char::is_alphabetic);
    let unit = UNITS.iter().find(|(name, _)| *name == &text.trim()[number.len()..]);
    match (number.trim().parse::<f64>(), unit) {
        (Ok(number), Some((_, nanoseconds))) if number >= 0.0 => Ok((number * nanoseconds).round() as u64),
        _ => Err(format!("`{text}` is not a time; write it as 1.5, 1.5s or 200ms")),
    }
}

/// `FROM..TO` or `FROM..+LENGTH`. Either end may be left out. perf's comma works too, as do a dash and a colon.
pub fn parse_range(text: &str) -> Result<Range<u64>, String> {
    let (from, to) = (text.split_once("..").or_else(|| text.split_once([',', '-', ':'])))
        .ok_or("write a range as FROM..TO, such as 1.5..3, 200ms.. or ..10s")?;
    let end = |text: &str, open| if text.trim().is_empty() { Ok(open) } else { parse_time(text) };
    let start = end(from, 0)?;
    let range = start..end(to, u64::MAX)?.saturating_add(if to.trim().starts_with('+') { start } else { 0 });
    if range.is_empty() { Err("the range must end after it begins".into()) } else { Ok(range) }
}

/// `5` or `5%`.
pub fn parse_percent(text: &str) -> Result<f64, String> {
    let number = text.trim().trim_end_matches('%').trim_end().parse::<f64>().ok();
    number
        .filter(|number| *number >= 0.0 && number.is_finite())
        .ok_or(format!("`{text}` is not a percentage"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_take_units_and_open_ends() {
        assert_eq!(parse_range("1.5..3"), Ok(1_500_000_000..3_000_000_000));
        assert_eq!(parse_range("200ms-1 s"), Ok(200_000_000..1_000_000_000));
        assert_eq!(parse_range(".5,"), Ok(500_000_000..u64::MAX));
        assert_eq!(parse_range("0.2..+50ms"), Ok(200_000_000..250_000_000));
        assert_eq!(parse_range("..2m"), Ok(0..120_000_000_000));
        for bad in ["", "3", "3..1", "1..1", "-1..2", "nan..2", "inf..", "1..2y", "1..2..3", "1,5..2,5"] {
            assert!(parse_range(bad).is_err(), "{bad}");
        }
    }
}
