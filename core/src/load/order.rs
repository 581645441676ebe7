//! Tells which of several recordings was made first, without regard to when their files were copied.

use super::input::Input;
use super::{FileKind, Options, open, sniff};
use crate::binary::NoFiles;
use crate::profile::Profile;
use crate::source::Source;

/// When a run began. The earlier is the lesser.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    pub unix_seconds: u64,
    /// Process ids count upwards, so they order the runs of one second. Zero where that is not needed.
    pub first_pid: u32,
}

/// None for a file that does not say, as folded stacks and most perf.data do not.
pub fn moments(sources: &[Source]) -> Vec<Option<Moment>> {
    let seconds: Vec<_> = sources.iter().map(|source| started(source).filter(|&time| time > 0)).collect();
    let moment = |(source, own): (&Source, &Option<u64>)| {
        let is_tied = seconds.iter().filter(|&other| other == own).count() > 1;
        let first_pid = || names_only(source)?.processes.iter().map(|process| process.pid).min();
        Some(Moment { unix_seconds: (*own)?, first_pid: is_tied.then(first_pid).flatten().unwrap_or(0) })
    };
    sources.iter().zip(&seconds).map(moment).collect()
}

fn started(source: &Source) -> Option<u64> {
    let (source, kind) = &sniff::unpacked(source).ok()?;
    match *kind {
        FileKind::Shared | FileKind::Pprof => {
            names_only(source)?.runs.iter().map(|info| info.run.started_unix_seconds).min()
        }
        FileKind::Core | FileKind::Minidump => None,
        kind => {
            Input::open(source, kind, &NoFiles).ok()?.iter().map(|it| it.run().started_unix_seconds).min()
        }
    }
}

fn names_only(source: &Source) -> Option<Profile> {
    open(source, &NoFiles, &Options { debug_info: false, unsampled_files: false, axis: None }, &mut |_| {})
        .ok()
}
