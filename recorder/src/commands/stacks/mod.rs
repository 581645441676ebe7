//! `recorder stacks`: every thread's stack at one moment.

mod text;

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use unspool_core::analysis::{self, Analysis, ProcessStacks, StacksRequest};
use unspool_core::events::Signal;
use unspool_core::export::write_stacks;
use unspool_core::profile::Profile;
use unspool_core::source::Source;

use super::input::{Input, SourceTexts};
use crate::files;
use crate::terminal::text::Text;

#[derive(clap::Args)]
#[group(skip)]
#[command(mut_args(|arg| match arg.get_id().as_str() {
    // A moment has no time and no cost.
    "time" | "focus" | "measure" => arg.hide(true).conflicts_with_all(["file", "pid"]),
    _ => arg,
}))]
pub struct Args {
    /// A core, a minidump, a recording made with --catch-crash, or a shared file of one; - is the standard input
    #[arg(required_unless_present = "pid")]
    file: Option<PathBuf>,
    /// Look at a running process instead. It stops for a moment, and then goes on
    #[arg(short, long, conflicts_with = "file")]
    pid: Option<u32>,
    /// With -p, also save the stacks as a recording, to view or share
    #[arg(short, long, value_name = "FILE", conflicts_with = "file")]
    output: Option<PathBuf>,
    /// With -p, native frames only, without the functions of Python programs
    #[arg(long, conflicts_with = "file")]
    no_python: bool,
    /// Show the Python interpreter's own C functions between the Python ones
    #[arg(long)]
    interpreter_frames: bool,
    /// Fold neither recursion nor the middle of a long stack, and list every thread's id
    #[arg(long)]
    all_frames: bool,
    /// Keep the template and generic arguments in long names, and the folders of source files
    #[arg(long)]
    full_names: bool,
    /// Write JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    input: Input,
}

pub fn run(mut args: Args) -> Result<ExitCode> {
    let source = match (&args.file, args.pid) {
        (Some(file), _) => files::open_profile(file)?,
        (None, pid) => look_at(pid.unwrap_or_default(), &mut args)?,
    };
    let profile = args.input.load_for_stacks(&source)?;
    if profile.snapshots.is_empty() {
        bail!("{}: {}", source.name(), why_none(&profile, args.input.narrows()));
    }
    let analysis = Analysis::new(profile, None);
    let all_frames = args.all_frames && !args.json;
    let stacks =
        analysis.stacks(&StacksRequest { inline: true, interpreter: args.interpreter_frames, all_frames });
    if args.json {
        let more: Vec<Value> = stacks.iter().map(|stacks| more_fields(stacks, analysis.profile())).collect();
        let mut out = BufWriter::new(io::stdout().lock());
        write_stacks(analysis.profile(), &more, &mut out)
            .and_then(|()| out.flush())
            .context("standard output")?;
    } else {
        let listing = text::Listing { args: &args, analysis: &analysis, sources: SourceTexts::default() };
        Text::print(|text| listing.print(text, &stacks))?;
    }
    Ok(ExitCode::SUCCESS)
}

#[cfg(target_os = "linux")]
fn look_at(pid: u32, args: &mut Args) -> Result<Source> {
    use super::output::file::OutputFile;
    use crate::terminal::say;

    let output = args.output.clone().map(|path| OutputFile::new(path, &[])).transpose()?;
    let look = crate::capture::look_at(pid, !args.no_python)?;
    if let Some(output) = output {
        output.write(&look.recording)?;
        say(&format!("Wrote {}. `recorder view` and `recorder share` take it.", output.path.display()));
    }
    args.input.open_binaries = look.binaries;
    Ok(unspool_core::source::InMemory::source(format!("process {pid}"), look.recording))
}

#[cfg(not(target_os = "linux"))]
fn look_at(_: u32, _: &mut Args) -> Result<Source> {
    bail!("-p needs Linux; there, `recorder stacks -p PID -o FILE` saves the stacks to be read here")
}

fn why_none(profile: &Profile, is_narrowed: bool) -> String {
    let what = "`stacks` takes a core, a minidump, or a recording in which --catch-crash has caught a signal";
    match profile.runs.iter().find_map(analysis::ending_signal) {
        _ if is_narrowed => format!("it has no stacks of one moment for the chosen threads. {what}"),
        Some(Signal::KILL) => {
            "the program was ended by SIGKILL, which not even --catch-crash can catch".into()
        }
        Some(signal) => format!(
            "the program {}, but the file does not hold its stacks. Record it with --catch-crash. If you did, the \
             recorder said why it caught none, or a filter of `share` has left them out",
            analysis::ended_by(signal)
        ),
        None => format!("it holds no crash. {what}; `recorder report` shows its samples"),
    }
}

fn more_fields(stacks: &ProcessStacks, profile: &Profile) -> Value {
    let missing = stacks.missing.iter().map(|it| json!({ "path": it.path, "build_id": it.build_id }));
    let warnings = Vec::from_iter(profile.warnings.iter().chain(&stacks.notes));
    json!({ "cause": stacks.cause, "missing": missing.collect::<Value>(), "warnings": warnings })
}
