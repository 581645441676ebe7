//! Opens any supported file as a profile, by running the stages in order.

mod axis;
mod builder;
mod cgroups;
mod explain;
mod input;
mod interpreted;
mod late_names;
mod lives;
mod naming;
mod naming_again;
mod observations;
mod order;
mod parallel;
mod snapshots;
mod sniff;
mod strings;
mod tasks;
mod unite;

use serde::Serialize;

pub use axis::Axis;
pub use explain::explain;
pub use naming_again::{NewNames, Renamer};
pub use order::{Moment, moments};
pub use sniff::{FileKind, is_doubtful, sniff};
pub use strings::{Strings, strings};

use crate::binary::FileFinder;
use crate::events::StackEnd;
use crate::import::dump::DumpError;
use crate::import::perf_data::PerfError;
use crate::import::{ImportError, folded, perf_script, pprof};
use crate::profile::Profile;
use crate::share::{self, ShareError};
use crate::source::{ReadError, Source};
use crate::spool::FormatError;
use builder::{Builder, Spent};
use input::Input;
use naming::Unnamed;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Whether to read DWARF, for inline frames and lines.
    pub debug_info: bool,
    /// Whether to look for the files of modules without samples too, which only a list of modules shows.
    pub unsampled_files: bool,
    /// Where the source has only some files of a folder, the time that all of them cover.
    pub axis: Option<Axis>,
}

impl Default for Options {
    fn default() -> Self {
        Options { debug_info: true, unsampled_files: true, axis: None }
    }
}

#[derive(Clone, Copy, Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Progress {
    pub step: &'static str,
    /// From 0 to 1, within the step.
    pub done: f64,
}

/// The cause and the remedy; the caller adds the file's name.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("{}", .0.refusal())]
    NotAProfile(FileKind),
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    Recording(#[from] FormatError),
    #[error(transparent)]
    Shared(#[from] ShareError),
    #[error(transparent)]
    Perf(#[from] PerfError),
    #[error(transparent)]
    Import(#[from] ImportError),
    #[error(transparent)]
    Dump(#[from] DumpError),
}

pub fn open(
    source: &Source,
    finder: &dyn FileFinder,
    options: &Options,
    progress: &mut dyn FnMut(Progress),
) -> Result<Profile, OpenError> {
    Ok(open_stretches(source, finder, options, false, progress)?.0)
}

/// As `open`, for a caller that may get more files later. Most recordings can then be named again.
pub fn open_for_renaming(
    source: &Source,
    finder: &dyn FileFinder,
    options: &Options,
    progress: &mut dyn FnMut(Progress),
) -> Result<(Profile, Option<Renamer>), OpenError> {
    open_stretches(source, finder, options, true, progress)
}

fn open_stretches(
    source: &Source,
    finder: &dyn FileFinder,
    options: &Options,
    wants_renamer: bool,
    progress: &mut dyn FnMut(Progress),
) -> Result<(Profile, Option<Renamer>), OpenError> {
    let (source, kind) = &sniff::unpacked(source)?;
    let inputs = match *kind {
        FileKind::Shared => return Ok((Profile { is_final: true, ..share::read(source)? }, None)),
        kind if kind.has_only_names() => return Ok((read_names(source, kind)?, None)),
        FileKind::Html => {
            let page = share::unwrap_html(source)?.ok_or(OpenError::NotAProfile(FileKind::Html))?;
            return Ok((open(&page.profile, finder, options, progress)?, None));
        }
        kind => Input::open(source, kind, finder)?,
    };
    let (axis, mut spent) = (options.axis.unwrap_or_else(|| Axis::of(&inputs)), Spent::default());
    let (wants_renamer, mut renamer) = (wants_renamer && inputs.len() == 1, None);
    let stretches = inputs.into_iter().map(|input| {
        let (start, offset) = (input.start().0, axis.offset_of(&input));
        let profile;
        (profile, renamer) = read(input, source, finder, options, wants_renamer, &mut spent, progress)?;
        Ok(axis.place(profile, start, offset))
    });
    Ok((unite::join(stretches)?, renamer))
}

fn read(
    mut input: Input,
    source: &Source,
    finder: &dyn FileFinder,
    options: &Options,
    wants_renamer: bool,
    spent: &mut Spent,
    progress: &mut dyn FnMut(Progress),
) -> Result<(Profile, Option<Renamer>), OpenError> {
    let (start, may_rename) = (input.start().0, wants_renamer && input.has_stacks_apart_from_names());
    let (mut profile, forks, renamer, unnamed) = {
        let mut unwinder = input.unwinder(finder, Builder::new(source, *spent));
        input.play(&mut unwinder, &mut |done| progress(Progress { step: "Unwinding", done }))?;
        unwinder.settle(u64::MAX);
        let mut options = *options;
        for snapshot in input.take_snapshots() {
            // Beyond a missing binary there may be frames of any other.
            options.unsampled_files |=
                snapshot.threads.iter().any(|thread| thread.end == StackEnd::MissingBinary);
            let stacks =
                Vec::from_iter(snapshot.threads.iter().map(|thread| unwinder.frames_of(&thread.frames)));
            unwinder.out.snapshot(snapshot, &stacks, &unwinder.sites);
            input::within_limits(&unwinder)?;
        }
        *spent = unwinder.out.spent(&unwinder.sites);
        let forks = unwinder.out.forks();
        let (profile, located) = unwinder.out.finish();
        let renamer = may_rename.then(|| Renamer::new(&located, &unwinder.sites));
        (profile, forks, renamer, Unnamed::new(located, unwinder.sites, &options))
    };
    let names = unnamed.resolve(&input, &profile, finder, progress);
    let renamer = renamer.map(|renamer| renamer.warned_of(&names.warnings));
    let has_whole_lives = input.has_whole_lives();
    let (interpreted, mut observations) = (input.take_interpreted(), input.take_observations());
    let memberships = observations.as_mut().map(|it| std::mem::take(&mut it.memberships));
    input.describe(&mut profile)?;
    names.add_to(&mut profile);
    // `naming_again` repeats none of what follows, and so has to know of each step that reads names.
    snapshots::shorten(&mut profile);
    interpreted::interleave(&mut profile, interpreted, source)?;
    if let Some(observations) = observations {
        observations::add(&mut profile, observations);
        observations::inherit_commands(&mut profile, &forks);
    }
    profile.warnings.extend(naming::unverified_files(&profile));
    if profile.runs[0].run.is_snapshot() {
        snapshots::count_threads(&mut profile);
    }
    if start > 0 {
        axis::drop_what_precedes(&mut profile, start);
    }
    if has_whole_lives {
        lives::complete(&mut profile, start);
    }
    cgroups::add(&mut profile, memberships.unwrap_or_default());
    Ok((profile, renamer))
}

/// Reads the kinds of file whose stacks are only names.
fn read_names(source: &Source, kind: FileKind) -> Result<Profile, ImportError> {
    match kind {
        FileKind::PerfScript => perf_script::read_perf_script(&**source),
        FileKind::Pprof => pprof::read_pprof(&**source),
        _ => folded::read_folded(&**source),
    }
}
