//! `recorder merge`: recordings of several runs or machines in one shared file.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use unspool_core::analysis::Audience;
use unspool_core::share;

use super::input::Input;
use super::output::redaction::Redaction;
use super::output::shared::{Destination, shared_path};
use crate::terminal::warn;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Recordings, shared files, or other tools' profiles. Each is labelled with its file's name
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// OUT.spool, or OUT.html for the viewer with the profile inside
    #[arg(short, long, value_name = "OUT", value_parser = shared_path)]
    output: PathBuf,
    #[command(flatten)]
    redaction: Redaction,
    #[command(flatten)]
    input: Input,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let destination = Destination::new(args.output, &args.files)?;
    let mut failure = Ok(());
    // One at a time, so that only the merged profile stays in memory.
    let profiles = args.files.iter().map_while(|file| {
        let profile = args.input.load(file).map_err(|error| failure = Err(error)).ok()?;
        Some((label(file, &args.files), profile))
    });
    let merged = share::merge(profiles);
    failure?;
    let omissions = share::omissions(&merged, false, Audience::Terminal);
    destination.save(&args.redaction.apply(merged), args.redaction.redact)?;
    omissions.iter().for_each(|omission| warn(omission));
    Ok(ExitCode::SUCCESS)
}

/// The file's name without its extension, and with as many folders as tell it from the others.
fn label(file: &Path, files: &[PathBuf]) -> String {
    let tail = |path: &Path, length: usize| {
        let is_plain = path.extension().is_some_and(|e| e == "spool" || e == "data" || e == "folded");
        let path = if is_plain { path.with_extension("") } else { path.to_owned() };
        let parts: Vec<_> =
            path.iter().filter(|&part| part != "/").map(|part| part.to_string_lossy()).collect();
        parts[parts.len().saturating_sub(length)..].join("/")
    };
    let is_own = |&length: &usize| files.iter().all(|f| f == file || tail(f, length) != tail(file, length));
    tail(file, (1..=file.iter().count()).find(is_own).unwrap_or(1))
}
