//! The command line: parses it, runs one command, and turns its error into a line and a status.

use std::io::ErrorKind;
use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue};
use clap::{CommandFactory, Parser, Subcommand};

use crate::commands::{diff, doctor, export, info, manual, merge, push, record, report, share, stacks, view};
use crate::terminal::warn;

/// As with `env` and `timeout`, this status is the wrapper's own failure and not the program's.
const RECORDING_FAILED: u8 = 125;

/// A sampling profiler for Linux: record now, unwind anywhere later.
#[derive(Parser)]
#[command(name = "recorder", version, arg_required_else_help = true)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    record: record::Args,
}

#[derive(Subcommand)]
enum Command {
    /// Record a program (the default command)
    Record(record::Args),
    /// Print the hottest functions and the call tree
    Report(report::Args),
    /// Print every thread's stack: of a core, a minidump, a caught crash or a running process
    Stacks(stacks::Args),
    /// Say what was recorded, its modules, and how its stacks ended
    Info(info::Args),
    /// Write a profile in another tool's format
    Export(export::Args),
    /// Open recordings in the browser
    View(view::Args),
    /// Make one small file that opens anywhere, with no stack memory in it
    Share(share::Args),
    /// Compare two recordings, or repeated runs of two versions
    Diff(diff::Args),
    /// Join recordings of several runs or machines
    Merge(merge::Args),
    /// Send profiles to Pyroscope or Parca
    Push(push::Args),
    /// Say what this machine allows, or how well a binary will profile
    Doctor(doctor::Args),
    /// Write the man pages and shell completions
    #[command(hide = true)]
    Manual(manual::Args),
}

pub fn main() -> ExitCode {
    let cli = Cli::try_parse().unwrap_or_else(|error| with_tip(error).exit());
    let command = cli.command.unwrap_or(Command::Record(cli.record));
    let failure = if matches!(command, Command::Record(_)) { RECORDING_FAILED } else { 1 };
    let result = match command {
        Command::Record(args) => record::run(args),
        Command::Report(args) => report::run(args),
        Command::Stacks(args) => stacks::run(args),
        Command::Info(args) => info::run(args),
        Command::Export(args) => export::run(args),
        Command::View(args) => view::run(args),
        Command::Share(args) => share::run(args),
        Command::Diff(args) => diff::run(args),
        Command::Merge(args) => merge::run(args),
        Command::Push(args) => push::run(args),
        Command::Doctor(args) => doctor::run(args),
        Command::Manual(args) => manual::run(args, Cli::command()),
    };
    match result {
        Ok(status) => status,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            warn(&format!("{error:#}"));
            ExitCode::from(failure)
        }
    }
}

/// Leaving out the `--` is the first mistake that everybody makes.
fn with_tip(mut error: clap::Error) -> clap::Error {
    let first = std::env::args_os().nth(1).unwrap_or_default();
    let records = first.to_str().is_none_or(|word| word == "record" || !Command::has_subcommand(word));
    if let Some(ContextValue::String(word)) = error.get(ContextKind::InvalidArg)
        && error.kind() == clap::error::ErrorKind::UnknownArgument
        && records
        && !word.starts_with('-')
    {
        let tip = format!("to record a program, put `--` before it: recorder -- {word}");
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<std::io::Error>());
    causes.any(|cause| cause.kind() == ErrorKind::BrokenPipe)
}
