//! `recorder record`: its options, and what follows a recording.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::builder::ArgPredicate;
use clap::{ValueEnum, value_parser};

use super::always_on::AlwaysOn;
use super::input::parse_time;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// The program to run, and its arguments. With -p or -a, it only says how long to record
    #[arg(last = true, value_name = "PROGRAM", required_unless_present_any = ["pid", "all"])]
    command: Vec<OsString>,
    /// The file to write, or with --rotate the folder. An earlier file is kept as FILE.old
    #[arg(short, long, value_name = "FILE", default_value = "recording.spool")]
    #[arg(default_value_if("rotate", ArgPredicate::IsPresent, "recordings"))]
    output: PathBuf,
    /// Samples a second of each running thread [default: 999, or 399 with ptrace]
    #[arg(short = 'F', long, value_name = "HZ", value_parser = value_parser!(u32).range(1..=100_000))]
    frequency: Option<u32>,
    /// Record running processes, until Ctrl-C or -d
    #[arg(short, long, value_name = "PID[,PID]", value_delimiter = ',', conflicts_with = "all")]
    pid: Vec<u32>,
    /// With -p, also record the descendants that already run. With a program, go on until its last
    /// descendant ends
    #[arg(long, conflicts_with = "all")]
    children: bool,
    /// Record the whole machine, until Ctrl-C or -d
    #[arg(short, long)]
    all: bool,
    /// With -a, record only this cgroup and those below it
    #[arg(long, value_name = "PATH", requires = "all")]
    cgroup: Option<PathBuf>,
    /// Stop after this long, such as 10, 500ms or 2m, and end the program with SIGTERM
    #[arg(short, long, value_name = "DURATION", value_parser = length)]
    duration: Option<Duration>,
    /// Begin only after this long, to skip start-up
    #[arg(long, value_name = "DURATION", value_parser = length)]
    delay: Option<Duration>,
    /// What to sample instead of CPU time: page-faults, context-switches, cycles, instructions,
    /// cache-misses, branch-misses and others
    #[arg(short, long)]
    event: Option<String>,
    /// Also record where threads block or wait for a CPU, and for how long
    #[arg(long)]
    off_cpu: bool,
    /// With --off-cpu, leave out who ended each wait. With privileges, that makes it cheaper
    #[arg(long, requires = "off_cpu")]
    no_wakers: bool,
    /// Time every call of this function, as a span. Needs privileges, and can be given several times
    #[arg(long, value_name = "FUNCTION")]
    trace: Vec<String>,
    /// Have node, the JVM and .NET name their code and keep frame pointers
    #[arg(long)]
    jit: bool,
    /// On a fatal signal, keep every thread's stack, for `recorder stacks`
    #[arg(long, conflicts_with = "all")]
    catch_crash: bool,
    /// What to store of each stack
    #[arg(long, value_enum, default_value_t = Stacks::Pointers)]
    stacks: Stacks,
    /// How much of each stack to copy [default: 65528, or less where buffers are small]
    #[arg(long, value_name = "BYTES", value_parser = stack_size)]
    stack_size: Option<u32>,
    /// How to take samples
    #[arg(long, value_enum, default_value_t = Sampler::Auto)]
    sampler: Sampler,
    /// Leave unwind information and names out, so that reading needs the binaries
    #[arg(long)]
    no_embed: bool,
    /// Native frames only, without the functions of Python programs
    #[arg(long)]
    no_python: bool,
    /// Under sudo, run the program as root and leave the file to root
    #[arg(long)]
    as_root: bool,
    /// Open the recording in the browser afterwards
    #[arg(long)]
    open: bool,
    /// Print nothing but errors
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    always_on: AlwaysOn,
}

#[derive(Clone, Copy, ValueEnum)]
enum Stacks {
    /// Only the words that unwinding can need: small, and free of text and keys
    Pointers,
    /// Every byte of each copy
    Full,
    /// Frames, unwound while recording: smallest, for long runs
    Frames,
}

#[derive(Clone, Copy, ValueEnum)]
enum Sampler {
    /// perf where it is allowed, else ptrace
    Auto,
    /// The kernel's perf events
    Perf,
    /// Briefly stop running threads, as a debugger would
    Ptrace,
}

#[cfg(target_os = "linux")]
pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    use unspool_core::events::StackMode;

    use crate::capture::{self, NotStarted, Options, SamplerChoice};

    let options = Options {
        command: args.command,
        pids: args.pid,
        children: args.children,
        whole_machine: args.all,
        cgroup: args.cgroup,
        output: args.output,
        keeping: args.always_on.keeping(),
        push: args.always_on.receiver()?,
        frequency: args.frequency,
        duration: args.duration,
        delay: args.delay.unwrap_or_default(),
        event: args.event,
        off_cpu: args.off_cpu,
        wakers: !args.no_wakers,
        trace: args.trace,
        jit: args.jit,
        catch_crash: args.catch_crash,
        stacks: match args.stacks {
            Stacks::Pointers => StackMode::Pointers,
            Stacks::Full => StackMode::Full,
            Stacks::Frames => StackMode::Frames,
        },
        stack_size: args.stack_size,
        sampler: match args.sampler {
            Sampler::Auto => SamplerChoice::Auto,
            Sampler::Perf => SamplerChoice::Perf,
            Sampler::Ptrace => SamplerChoice::Ptrace,
        },
        embed: !args.no_embed,
        python: !args.no_python,
        as_root: args.as_root,
        quiet: args.quiet,
    };
    let status = match capture::record(&options) {
        Ok(status) => status,
        Err(error) => {
            let failure = error.downcast::<NotStarted>()?;
            crate::terminal::warn(&failure.to_string());
            return Ok(failure.status().into());
        }
    };
    if args.open {
        super::view::show(options.output)?;
    }
    Ok(status.into())
}

#[cfg(not(target_os = "linux"))]
pub fn run(_: Args) -> anyhow::Result<ExitCode> {
    anyhow::bail!("recording needs Linux; record there, and bring the file here to read it")
}

fn length(text: &str) -> Result<Duration, String> {
    parse_time(text).map(Duration::from_nanos)
}

/// 65536 is what people type for the most that the kernel copies, which is eight bytes less.
fn stack_size(text: &str) -> Result<u32, &'static str> {
    let size = text.parse::<u32>().ok().filter(|size| (8..=65536).contains(size));
    size.map(|size| size.min(65528) & !7).ok_or("give a number of bytes from 8 to 65528")
}
