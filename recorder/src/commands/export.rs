//! `recorder export`: a profile in another tool's format.

use std::io::{self, IsTerminal, Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use unspool_core::export::{self, Format};
use unspool_core::profile::Profile;

use super::input::{Input, Shaping};
use super::output::file::OutputFile;
use super::output::parquet;
use super::output::redaction::Redaction;
use crate::terminal::warn;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// A recording, a shared file, or another tool's profile; - is the standard input
    file: PathBuf,
    /// The format to write
    #[arg(long, value_parser = format_parser())]
    format: Target,
    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    #[command(flatten)]
    redaction: Redaction,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    shaping: Shaping,
}

/// Parquet's library is too large for the page, so the core does not have that format.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Target {
    Core(Format),
    Parquet,
}

impl Target {
    fn all() -> impl Iterator<Item = Target> {
        Format::ALL.into_iter().map(Target::Core).chain([Target::Parquet])
    }

    fn name(self) -> &'static str {
        let Target::Core(format) = self else { return "parquet" };
        format.name()
    }

    fn write(self, profile: &Profile, mut out: impl Write + Send) -> io::Result<()> {
        match self {
            Target::Core(format) => export::write(profile, format, &mut out),
            Target::Parquet => parquet::write(profile, out),
        }
    }
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Args { file, format, input, output, redaction, mut shaping } = args;
    shaping.interpreter_frames |= matches!(format, Target::Core(format) if format.keeps_interpreter());
    let is_flame_graph = matches!(format, Target::Core(format) if format.is_flame_graph());
    let output = output.filter(|path| path.as_os_str() != "-");
    let output = output.map(|path| OutputFile::new(path, std::slice::from_ref(&file))).transpose()?;
    if output.is_none() && stdout().is_terminal() {
        ensure!(
            format != Target::Core(Format::Pprof),
            "pprof is a binary format; name a file for it, as in `-o profile.pb.gz`"
        );
        ensure!(
            format != Target::Parquet,
            "parquet is a binary format; name a file for it, as in `-o samples.parquet`"
        );
    }

    let profile = if is_flame_graph {
        input.load_for_names(&file, &shaping)?
    } else {
        input.load_shaped(&file, &shaping)?
    };
    let profile = redaction.apply(profile);
    let events = || profile.samples.iter().map(|sample| usize::from(sample.metric));
    if is_flame_graph
        && let Some(first) = events().min()
        && events().any(|event| event != first)
    {
        let event = &profile.metrics[first].event;
        warn(&format!("this format holds one event, here {event}; --measure picks another"));
    }
    match output {
        Some(output) => output.write_with(|file| format.write(&profile, file))?,
        None => format.write(&profile, stdout()).context("standard output")?,
    }
    Ok(ExitCode::SUCCESS)
}

fn format_parser() -> impl TypedValueParser<Value = Target> {
    PossibleValuesParser::new(Target::all().map(Target::name))
        .try_map(|name| Target::all().find(|format| format.name() == name).ok_or("no such format"))
}
