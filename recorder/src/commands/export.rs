//! `recorder export`: a profile in another tool's format.

use std::io::{IsTerminal, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use unspool_core::export::{self, Format};

use super::input::{Input, Shaping};
use super::output::file::OutputFile;
use super::output::redaction::Redaction;
use crate::terminal::warn;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// A recording, a shared file, or another tool's profile; - is the standard input
    file: PathBuf,
    /// The format to write
    #[arg(long, value_parser = format_parser())]
    format: Format,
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

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Args { file, format, input, output, redaction, mut shaping } = args;
    shaping.interpreter_frames |= format.keeps_interpreter();
    let output = output.filter(|path| path.as_os_str() != "-");
    let output = output.map(|path| OutputFile::new(path, std::slice::from_ref(&file))).transpose()?;
    let would_garble = format == Format::Pprof && output.is_none() && stdout().is_terminal();
    ensure!(!would_garble, "pprof is a binary format; name a file for it, as in `-o profile.pb.gz`");

    let profile = if format.is_flame_graph() {
        input.load_for_names(&file, &shaping)?
    } else {
        input.load_shaped(&file, &shaping)?
    };
    let profile = redaction.apply(profile);
    let events = || profile.samples.iter().map(|sample| usize::from(sample.metric));
    if format.is_flame_graph()
        && let Some(first) = events().min()
        && events().any(|event| event != first)
    {
        let event = &profile.metrics[first].event;
        warn(&format!("this format holds one event, here {event}; --measure picks another"));
    }
    match output {
        Some(output) => output.write_with(|file| export::write(&profile, format, file))?,
        None => export::write(&profile, format, &mut stdout().lock()).context("standard output")?,
    }
    Ok(ExitCode::SUCCESS)
}

fn format_parser() -> impl TypedValueParser<Value = Format> {
    PossibleValuesParser::new(Format::ALL.map(Format::name))
        .try_map(|name| Format::ALL.into_iter().find(|format| format.name() == name).ok_or("no such format"))
}
