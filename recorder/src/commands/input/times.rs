//! The value of `--time`: from the start of a recording, or by the clock as logs write it.

use std::ops::Range;

use anyhow::{Result, bail};
use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};
use unspool_core::events::{Clock, Totals};
use unspool_core::profile::{Profile, RunId, RunInfo};

use super::amounts::{parse_range, parse_time};
use crate::terminal::phrases::clock_time;

const FORMS: &str = "write 14:03:07.250, 2026-12-30T14:03:07.250Z or @1798639387.250";
const DAY: i128 = 86_400_000_000_000;

#[derive(Clone, Debug, PartialEq)]
pub enum TimeRange {
    FromStart(Range<u64>),
    ByClock(Option<Moment>, Option<Moment>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    /// What it lacks of its date and its zone is to be taken from the recording.
    Shown(Option<Date>, Time, Option<Offset>),
    /// Nanoseconds after the start of the range.
    After(u64),
}

impl TimeRange {
    pub fn parse(text: &str) -> Result<TimeRange, String> {
        let is_by_clock = |text: &str| text.contains([':', '@']);
        let Some((from, to)) = text.split_once("..").filter(|_| is_by_clock(text)) else {
            return parse_range(text).map(TimeRange::FromStart).map_err(|error| match Moment::parse(text) {
                Ok(_) => format!("give the range an end too, as in {text}..+100ms"),
                Err(_) => error,
            });
        };
        let end =
            |text: &str| Some(text.trim()).filter(|text| !text.is_empty()).map(Moment::parse).transpose();
        match (end(from)?, end(to)?) {
            (None | Some(Moment::After(_)), Some(Moment::After(_))) | (Some(Moment::After(_)), _) => {
                Err("only the end can be a length, as in 14:03:07.250..+100ms".into())
            }
            (from, to) => Ok(TimeRange::ByClock(from, to)),
        }
    }

    /// In nanoseconds from the start of a run of that length.
    pub fn within(&self, began: Clock, duration_ns: u64) -> Result<Range<u64>> {
        let run = RunInfo {
            clock: Some(began),
            totals: Totals { duration_ns, ..Totals::default() },
            ..RunInfo::default()
        };
        Ok(self.resolve(&Profile { runs: vec![run], ..Profile::default() })?.0)
    }

    /// In nanoseconds from the start. A time by the clock lies in one run, which is given if there are others.
    pub fn resolve(&self, profile: &Profile) -> Result<(Range<u64>, Option<RunId>)> {
        let (from, to) = match self {
            TimeRange::FromStart(range) => return Ok((range.clone(), None)),
            &TimeRange::ByClock(from, to) => (from, to),
        };
        let runs = (0..).map(RunId).zip(&profile.runs).filter_map(|(id, info)| Some((id, info, info.clock?)));
        let Some((_, first, clock)) = runs.clone().next() else {
            bail!("it does not say exactly when it began, so give --time from its start, as in 1.5..3");
        };
        // The machines of a folder share one axis.
        if runs.clone().filter(|(.., own)| own.unix_microseconds == clock.unix_microseconds).count()
            == profile.runs.len()
            && profile.runs.len() > 1
        {
            let length = profile.runs.iter().map(|info| info.totals.duration_ns).max().unwrap_or(0);
            return Ok((self.within(clock, length)?, None));
        }
        let found = runs.flat_map(|(id, info, clock)| {
            ranges_in(info, clock, from, to).into_iter().map(move |it| (it, id))
        });
        match &found.collect::<Vec<_>>()[..] {
            [(range, run)] => Ok((range.clone(), (profile.runs.len() > 1).then_some(*run))),
            [] => bail!(
                "that --time is no stretch of the recording, which runs from {} to {}{}",
                clock_time(clock, 0),
                clock_time(clock, first.totals.duration_ns),
                first.in_label()
            ),
            [(_, one), .., (_, other)] if one != other => {
                bail!("that --time lies in several runs; choose one with --run")
            }
            _ => bail!("the recording has that --time on several days; give the date too"),
        }
    }
}

impl Moment {
    fn parse(text: &str) -> Result<Moment, String> {
        let refusal = || format!("`{text}` is no time by the clock; {FORMS}");
        if let Some(length) = text.strip_prefix('+') {
            return parse_time(length).map(Moment::After);
        }
        if let Some(seconds) = text.strip_prefix('@') {
            let since = format!("{seconds}s").parse::<SignedDuration>().map_err(|_| refusal())?;
            let shown = Offset::UTC.to_datetime(Timestamp::from_duration(since).map_err(|_| refusal())?);
            return Ok(Moment::Shown(Some(shown.date()), shown.time(), Some(Offset::UTC)));
        }
        let has_date = text.split(':').next().is_some_and(|start| start.contains('-'));
        let hour_is_short = text.find(':') == Some(1);
        let dated = if has_date {
            text.into()
        } else {
            format!("2000-01-01T{}{text}", if hour_is_short { "0" } else { "" })
        };
        let pieces = Pieces::parse(&dated).ok().filter(|_| text.contains(':')).ok_or_else(refusal)?;
        Ok(Moment::Shown(
            has_date.then(|| pieces.date()),
            pieces.time().ok_or_else(refusal)?,
            pieces.to_numeric_offset(),
        ))
    }

    /// In nanoseconds since 1970, on its own day or else on `day`.
    fn on(self, day: Date, zone: Offset) -> Option<i128> {
        let Moment::Shown(date, time, offset) = self else { return None };
        let shown = DateTime::from_parts(date.unwrap_or(day), time);
        Some(offset.unwrap_or(zone).to_timestamp(shown).ok()?.as_nanosecond())
    }
}

/// Each way to read the range that touches the run. Without a zone it is the machine's own, or failing that UTC.
fn ranges_in(info: &RunInfo, clock: Clock, from: Option<Moment>, to: Option<Moment>) -> Vec<Range<u64>> {
    let (start, length) = (i128::from(clock.unix_microseconds) * 1000, i128::from(info.totals.duration_ns));
    let Ok(began) = Timestamp::from_nanosecond(start) else { return Vec::new() };
    let days = Offset::UTC
        .to_datetime(began)
        .date()
        .yesterday()
        .into_iter()
        .flat_map(|day| day.series(jiff::Span::new().days(1)));
    let days = days.take((length / DAY) as usize + 4);
    let in_zone = |zone: Offset| {
        let mut ranges = Vec::from_iter(days.clone().filter_map(|day| {
            let first = from.map_or(Some(start), |from| from.on(day, zone))?;
            let last = match to {
                None => start + length,
                Some(Moment::After(length)) => first + i128::from(length),
                Some(to @ Moment::Shown(None, ..)) if from.is_some() => {
                    first + (to.on(day, zone)? - first).rem_euclid(DAY)
                }
                Some(to) => to.on(day, zone)?,
            };
            // An open range would touch the run from any day, and one of nearly a day was written the wrong way round.
            let is_dated = [from, to].iter().flatten().all(|it| !matches!(it, Moment::Shown(None, ..)));
            let is_near = is_dated || last - first < DAY / 2 + length && first > start - DAY / 2;
            let touches = first < start + length && last > start && first < last;
            (is_near && touches).then(|| (first - start).max(0) as u64..(last - start) as u64)
        }));
        ranges.dedup();
        ranges
    };
    let zones = Offset::from_seconds(clock.utc_offset_seconds).into_iter().chain([Offset::UTC]);
    // An open range touches the run in a wrong zone too, but only by covering all of it.
    let is_all =
        |range: &Range<u64>| from.and(to).is_none() && range.start == 0 && i128::from(range.end) >= length;
    let readings = Vec::from_iter(zones.map(in_zone).filter(|ranges| !ranges.is_empty()));
    readings
        .iter()
        .find(|ranges| !ranges.iter().all(is_all))
        .or(readings.first())
        .cloned()
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In milliseconds, in a run of a minute from 23:59:30.5 at UTC+1.
    fn range(text: &str) -> Result<Range<u64>, String> {
        let began: Timestamp = "2026-12-30T22:59:30.5Z".parse().unwrap();
        let clock =
            Some(Clock { unix_microseconds: began.as_microsecond() as u64, utc_offset_seconds: 3600 });
        let totals = Totals { duration_ns: 60_000_000_000, ..Totals::default() };
        let profile =
            Profile { runs: vec![RunInfo { clock, totals, ..RunInfo::default() }], ..Profile::default() };
        let (range, _) = TimeRange::parse(text)?.resolve(&profile).map_err(|error| error.to_string())?;
        Ok(range.start / 1_000_000..range.end / 1_000_000)
    }

    #[test]
    fn times_are_read_as_logs_write_them() {
        for (text, expected) in [
            ("23:59:31.250..23:59:32", 750..1500),
            ("22:59:31.250..+50ms", 750..800),
            ("23:59:59..0:00:01", 28_500..30_500),
            ("00:00:01..", 30_500..60_000),
            ("..22:59:40", 0..9500),
            ("23:59..23:59:31", 0..500),
            ("22:59:40..00:30", 0..1_829_500),
            ("17:59:31-05:00..+1s", 500..1500),
            ("2026-12-30 23:59:31,250..2026-12-31 00:00:00", 750..29_500),
            ("2026-12-30T22:59:31.000123Z..2026-12-30T23:59:32+01:00", 500..1500),
            ("@1798671571.25..@1798671572", 750..1500),
            ("1.5..3", 1500..3000),
            ("1:3", 1000..3000),
        ] {
            assert_eq!(range(text), Ok(expected), "{text}");
        }
    }

    #[test]
    fn a_time_that_cannot_be_meant_is_refused() {
        for (text, words) in [
            ("14:03:07..14:03:08", "runs from 2026-12-30 23:59:30.500000 +01:00"),
            ("23:59:50..23:59:40", "no stretch"),
            ("2026-12-29T23:59:31..+1s", "no stretch"),
            ("23:59:31.250", "23:59:31.250..+100ms"),
            ("25:00:00..", "no time by the clock"),
            ("23:59:31..5", "no time by the clock"),
            ("..+1s:", "not a time"),
        ] {
            assert!(range(text).unwrap_err().contains(words), "{text}: {:?}", range(text));
        }
    }
}
