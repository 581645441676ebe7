//! `recorder share`: one small file that opens anywhere.

use std::path::PathBuf;
use std::process::ExitCode;

use rustc_hash::FxHashMap;
use unspool_core::analysis::{Audience, Measure};
use unspool_core::profile::{FileId, Profile, SourceText};
use unspool_core::share;

use super::input::{Input, LocalModule, Shaping};
use super::output::redaction::Redaction;
use super::output::shared::{Destination, shared_path};
use crate::terminal::warn;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// A recording, a shared file, or another tool's profile; - is the standard input
    file: PathBuf,
    /// OUT.spool, or OUT.html for the viewer with the profile inside
    #[arg(short, long, value_name = "OUT", value_parser = shared_path)]
    output: PathBuf,
    /// Add the source files and the machine code of the sampled functions
    #[arg(long)]
    sources: bool,
    #[command(flatten)]
    redaction: Redaction,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    shaping: Shaping,
}

pub fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    let mut destination = Destination::new(args.output, std::slice::from_ref(&args.file))?;
    // Any other measure is then the only one in the file.
    if args.input.measure.as_deref() == Some(Measure::WALL) {
        destination.state = "measure=wall";
    }
    // Whoever opens the file can fold them.
    args.shaping.interpreter_frames = true;
    let mut profile = share::compact(&args.input.load_shaped(&args.file, &args.shaping)?);
    if args.sources {
        attach_sources(&mut profile, &args.input);
    } else {
        profile.attachments = Default::default();
    }
    let omissions = share::omissions(&profile, args.sources, Audience::Terminal);
    destination.save(&args.redaction.apply(profile), args.redaction.redact)?;
    omissions.iter().for_each(|omission| warn(omission));
    Ok(ExitCode::SUCCESS)
}

fn attach_sources(profile: &mut Profile, input: &Input) {
    let finder = input.finder();
    share::attach_code(profile, &finder);
    let mut wanted: FxHashMap<_, _> = profile.files.iter().zip((0..).map(FileId)).collect();
    for source in &profile.attachments.sources {
        wanted.remove(&profile[source.file]);
    }
    let mut sources = Vec::new();
    for local in LocalModule::all(profile, &finder) {
        for file in &local.source_files {
            let Some((id, (path, found))) =
                wanted.remove(file).and_then(|id| Some((id, local.read_source(file, input)?)))
            else {
                continue;
            };
            sources.push((SourceText { file: id, bytes: found.bytes }, found.changed, path));
        }
    }
    for (source, is_changed, path) in sources {
        share::attach_source(profile, source, is_changed, &path.to_string_lossy())
            .inspect(|remark| warn(remark));
    }
}
