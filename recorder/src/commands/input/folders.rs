//! Opens no more of a folder of rotated files than `--time` needs.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use unspool_core::analysis::duration;
use unspool_core::events::Clock;
use unspool_core::load::Axis;
use unspool_core::source::Source;

use super::times::TimeRange;
use crate::files::folder::{Covered, Folder};
use crate::terminal::warn;

/// Also gives the time that the whole folder covers, if only some files are taken.
pub fn open(path: &Path, time: Option<&TimeRange>) -> Result<(Source, Option<Axis>)> {
    let folder = Folder::list(path)?;
    if let [first, others @ ..] = &folder.left_out[..] {
        let others = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
        warn(&format!("leaving out {}{others}, which neither --rotate nor --keep wrote", first.display()));
    }
    let Some((time, all)) = time.and_then(|time| Some((time, folder.covered()?))) else {
        return Ok((folder.whole()?, None));
    };
    let zero = all.began.unix_microseconds;
    let files_in_zone = |utc_offset_seconds| {
        let range = time.within(Clock { utc_offset_seconds, ..all.began }, all.nanoseconds)?;
        ensure!(
            range.start < all.nanoseconds,
            "that --time lies after its files, which cover {}",
            duration(all.nanoseconds)
        );
        let files =
            folder.during(&(zero + range.start / 1000..zero.saturating_add(range.end.div_ceil(1000))))?;
        let found = Covered::by(&files).context("no file has anything of that --time")?;
        let end = found.began.unix_microseconds.saturating_sub(zero) * 1000 + found.nanoseconds;
        Ok((files, found.began.utc_offset_seconds, end..range.end.min(all.nanoseconds)))
    };
    // Where summer time began or ended meanwhile, a time of day is meant in the zone of its own files.
    let zone = all.began.utc_offset_seconds;
    let found = match files_in_zone(zone) {
        Ok((_, own, _)) if own != zone => files_in_zone(own),
        Err(_) if all.last_utc_offset_seconds != zone => files_in_zone(all.last_utc_offset_seconds),
        found => found,
    };
    let (files, _, uncovered) = found.with_context(|| path.display().to_string())?;
    if uncovered.end > uncovered.start + Axis::TOLERANCE {
        let length = duration(uncovered.end - uncovered.start);
        warn(&format!("{}: The files have no record for the last {length} of that --time.", path.display()));
    }
    Ok((files, Some(Axis { unix_microseconds: Some(zero), length: all.nanoseconds })))
}
