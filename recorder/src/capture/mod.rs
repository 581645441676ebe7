//! Takes samples from running programs and writes them to a file.
//!
//! Three threads work in a row, so that draining the kernel's buffers never waits:
//!
//! - `session` runs a sampler (`perf` or `ptrace`), which only copies records into a `batch`. It has helpers
//!   on a large machine, and copies less of a stack where `advice` lets it.
//! - `merge` orders them, finds the files behind mappings, and encodes events.
//! - `output` embeds what unwinding will need, compresses and writes.
//!
//! The queues between them are bounded, and a sample that finds no room is counted as lost.

mod advice;
mod batch;
mod catcher;
mod cgroup;
mod clock;
mod descriptors;
mod fallback;
mod family;
mod here;
mod interpreters;
mod jit_options;
mod kernel;
mod last_seen;
mod look;
mod machine;
mod merge;
mod namespaces;
mod output;
mod perf;
mod permissions;
mod procfs;
mod program;
mod ptrace;
mod recent;
pub mod replay;
mod runtimes;
mod sampler;
mod schedstat;
mod scheduling;
mod seccomp;
mod session;
mod signals;
mod slicing;
mod snapshot;
mod stacks;
mod summary;
mod target;
mod tracing;
mod usage;
mod user;
mod watched;
mod witness;

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::thread::{Builder, JoinHandle};
use std::time::Duration;

use anyhow::{Result, bail};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::Signal;
use unspool_core::events::{Arch, Finding, FindingKind, Run, StackMode};
use unspool_core::profile::RunInfo;

pub use look::look_at;
pub use machine::machine_report;
pub use program::NotStarted;
pub use slicing::{Keeping, Limit};
pub use user::Invoker;

use merge::Compiler;
use output::{Prepared, Progress};
use procfs::Stat;
use program::Program;
use runtimes::SetUp;
use session::{Reason, Session, Stopped};
use signals::Signals;

use crate::push::{self, Follower};

#[cfg(target_arch = "x86_64")]
const ARCH: Arch = Arch::X86_64;
#[cfg(target_arch = "aarch64")]
const ARCH: Arch = Arch::Aarch64;

const MOST_STACK_BYTES: u32 = Run::MOST_STACK_BYTES;
/// How long the file stays open for a program that was told to end, since a JIT may name its code last.
const ENDING_GRACE: u64 = 3 * clock::SECOND;

/// What to record. `commands::record` explains each field.
pub struct Options {
    pub command: Vec<OsString>,
    pub pids: Vec<u32>,
    pub children: bool,
    pub whole_machine: bool,
    pub cgroup: Option<PathBuf>,
    pub output: PathBuf,
    pub keeping: Keeping,
    /// Where rotated files are sent.
    pub push: Option<push::Receiver>,
    pub frequency: Option<u32>,
    pub duration: Option<Duration>,
    pub delay: Duration,
    pub event: Option<String>,
    pub off_cpu: bool,
    pub wakers: bool,
    pub trace: Vec<String>,
    pub jit: bool,
    pub catch_crash: bool,
    pub stacks: StackMode,
    pub stack_size: Option<u32>,
    pub sampler: SamplerChoice,
    pub embed: bool,
    pub python: bool,
    pub as_root: bool,
    pub quiet: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SamplerChoice {
    Auto,
    Perf,
    Ptrace,
}

/// Records, and returns the program's exit status. The process must have no other thread yet, and is
/// left with its signals as they were and, under `sudo`, as the invoking user.
pub fn record(options: &Options) -> Result<u8> {
    if options.off_cpu && options.counts_events() {
        bail!("--off-cpu sets waiting against CPU time, so it cannot be combined with -e");
    }
    if options.push.is_some() && options.stacks == StackMode::Full {
        bail!("--stacks full could copy the credentials of --push into the files; leave it out");
    }
    if options.jit && options.attaches() {
        bail!(runtimes::WHEN_ATTACHED);
    }
    let set_up = if options.jit { SetUp::new(&options.command) } else { SetUp::default() };
    let user = Invoker::behind_sudo().filter(|_| !options.as_root);
    let destination = Prepared::new(&options.output, &options.keeping, user.as_ref())?;
    let signals = Signals::catch()?;
    let prepare = || Program::prepare(&options.command, &set_up.variables, &signals, user.as_ref());
    let program = (!options.command.is_empty()).then(prepare).transpose()?;
    // The program has been forked, and so keeps the /proc and the limits that it would have had.
    namespaces::ensure_own_proc()?;
    raise_limits();

    let follower =
        options.push.clone().map(|receiver| Follower::start(&options.output, receiver)).transpose()?;
    let session = Session { options, signals: &signals, program: program.as_ref(), user: user.as_ref() };
    let stopped = std::thread::scope(|scope| {
        let drain =
            Builder::new().name("drain".into()).spawn_scoped(scope, || session.sample(destination))?;
        drain.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })?;
    let mut compilers = Vec::new();
    let status = finish(stopped, &session, &mut compilers);

    // A signal that is still pending was meant for a program that has ended.
    signals.pending().for_each(drop);
    signals.restore();
    follower.into_iter().for_each(Follower::finish);
    user.as_ref().map_or(Ok(()), Invoker::take_over)?;
    set_up.remove_files(&compilers);
    status
}

/// Ends the program if it is still running, completes the file, and says how it went. Adds the
/// processes that generated code to `compilers`.
fn finish(stopped: Stopped, session: &Session, compilers: &mut Vec<Compiler>) -> Result<u8> {
    let Stopped { run, mut last, caught, reason, survivors, writing } = stopped;
    let Session { options, signals, program, .. } = *session;
    if reason == Reason::Told || program.is_some_and(|program| program.status().is_none()) {
        last.findings.push(Finding::new(FindingKind::Stopped));
    }
    let ending = match reason {
        Reason::OutputFailed => None,
        _ => program.and_then(|program| {
            program.signal(Signal::SIGTERM);
            program.wait(signals, clock::now() + ENDING_GRACE)
        }),
    };
    last.totals.exit_status = ending.map(i32::from);
    let (merged, output) = writing.finish();
    *compilers = merged.compilers;
    last.findings.extend(merged.findings);
    last.findings
        .extend(program.is_some_and(Program::was_signalled).then(|| Finding::new(FindingKind::Signalled)));
    last.findings.extend(survivors.and_then(|kind| {
        let alive = merged.survivors.into_iter().filter(|&pid| procfs::is_alive(pid));
        Finding::of_processes(kind, alive.filter_map(Stat::of_process).map(|stat| stat.name()))
    }));
    let output = output.map_err(|error| output::failure(&options.output, &error));
    let finished = output.and_then(|output| output.finish(&last, &options.output)).map(|(written, held)| {
        let Progress { totals, findings, counts } = held;
        let crashes = summary::Crashes {
            caught,
            program: program.map(Program::pid),
            was_watching: options.catch_crash,
        };
        let info = RunInfo { run, totals, findings, ..RunInfo::default() };
        options.say(&summary::summary(&info, &counts, Compiler::nameless_code(compilers), &crashes, written));
    });
    if finished.is_err() && ending.is_none() && program.is_some() {
        options.say(&format!(
            "cannot write {} any more; the program runs on unrecorded",
            options.output.display()
        ));
    }
    let ending = ending.or_else(|| program?.wait(signals, u64::MAX));
    finished.map(|()| ending.unwrap_or(0))
}

/// Takes all the descriptors and locked memory that we may.
fn raise_limits() {
    for resource in [Resource::RLIMIT_NOFILE, Resource::RLIMIT_MEMLOCK] {
        // Whatever does not fit in the old limit gets its own error.
        let _ = getrlimit(resource).and_then(|(_, hard)| setrlimit(resource, hard, hard));
    }
}

fn join<T>(thread: JoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

impl Options {
    fn attaches(&self) -> bool {
        !self.pids.is_empty() || self.whole_machine
    }

    /// Whether a whole machine is recorded for days, so that cost matters more than processes without samples.
    fn is_frugal(&self) -> bool {
        self.whole_machine && !self.off_cpu && !matches!(self.keeping, Keeping::OneFile)
    }

    /// Whether the words that unwinding reads are all that is wanted of a sample. Following traced calls takes more.
    fn allows_excerpts(&self) -> bool {
        self.stacks == StackMode::Pointers && self.embed && self.trace.is_empty()
    }

    /// Whether samples weigh something other than time.
    fn counts_events(&self) -> bool {
        self.event.as_deref().is_some_and(|name| !["cpu-clock", "task-clock"].contains(&name))
    }

    fn say(&self, message: &str) {
        if !self.quiet {
            let _ = std::io::stderr().write_all(format!("recorder: {message}\n").as_bytes());
        }
    }
}
