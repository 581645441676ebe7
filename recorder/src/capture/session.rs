//! The draining thread: starts the sampler and the threads behind it, and feeds them until it is time to stop.

use std::sync::mpsc::sync_channel;
use std::thread::{Builder, JoinHandle};
use std::time::SystemTime;

use anyhow::Result;
use nix::sys::signal::Signal::*;
use nix::sys::utsname::uname;
use unspool_core::events::{CpuUsage, Run, Totals};

use super::batch::{Feed, What, double_buffer};
use super::clock::{self, MILLISECOND, nanoseconds};
use super::merge::Merger;
use super::output::{Destination, Output};
use super::program::{Ending, Program};
use super::sampler::{self, Sampler};
use super::signals::{self, Signals};
use super::summary::StatusLine;
use super::target::Target;
use super::user::Invoker;
use super::{ARCH, Options, join, permissions};

/// How many instalments may wait for a slow disk before samples are dropped.
const OUTPUT_QUEUE: usize = 8;
const TARGET_CHECK_INTERVAL: u64 = 200 * MILLISECOND;
/// The time that a traced program gets to act on SIGTSTP, which it cannot do once its tracer has stopped.
const SUSPEND_DELAY: u64 = 50 * MILLISECOND;

pub struct Session<'a> {
    pub options: &'a Options,
    pub signals: &'a Signals,
    pub program: Option<&'a Program>,
    pub user: Option<&'a Invoker>,
}

/// A recording whose sampler has stopped, and whose file is not yet complete.
pub struct Stopped {
    pub run: Run,
    pub totals: Totals,
    pub reason: Reason,
    pub writing: Writing,
}

#[derive(Clone, Copy)]
pub enum Reason {
    ProgramEnded(Ending),
    /// The duration passed, a signal said so, or the processes that were attached to ended.
    Done,
    OutputFailed,
}

/// The threads that turn batches into a file.
pub struct Writing {
    feed: Feed,
    merger: JoinHandle<()>,
    output: JoinHandle<std::io::Result<Output>>,
}

/// When sampling began, and the CPU time that the target had used by then.
struct Beginning {
    time: u64,
    cpu: Option<CpuUsage>,
}

impl Session<'_> {
    /// Must have a thread to itself: when that ends, the kernel lets go of whatever it was tracing.
    pub fn sample(&self, destination: Destination) -> Result<Stopped> {
        let target = Target::choose(self.options, self.program)?;
        let mut sampler = sampler::open(self.options, &target, self.program)?;
        let run = self.describe(&*sampler);
        let (mut feed, intake) = double_buffer();
        if let Target::Attached(pids) = &target {
            pids.iter().for_each(|&pid| feed.batch.push(0, pid, pid, What::Running));
            if let Some(denial) = pids.iter().find_map(|&pid| permissions::memory_denial(pid)) {
                self.options.say(&format!(
                    "deep and waiting stacks will be missing, as memory cannot be read: {denial}"
                ));
            }
        }
        let origin = clock::now().saturating_add(nanoseconds(self.options.delay));
        let mut beginning = None;
        if self.options.delay.is_zero() {
            beginning = Some(begin(&mut *sampler, &target, &mut feed)?);
        }
        if let Some(program) = self.program {
            program.release(|| sampler.collect(&mut feed.batch))?;
        }

        let (instalments, queue) = sync_channel(OUTPUT_QUEUE);
        let file = destination
            .commit()
            .inspect_err(|_| self.program.iter().for_each(|program| program.signal(SIGTERM)))?;
        let (embed, user, status) = (run.embedded, self.user.cloned(), StatusLine::new(self.options.quiet));
        let output = Builder::new().name("output".into()).spawn(move || {
            let mut output = Output::new(file)?;
            output.run(queue, embed, user, status).map(|()| output)
        })?;
        let (described, whole_machine) = (run.clone(), self.options.whole_machine);
        let merger = Builder::new()
            .name("merge".into())
            .spawn(move || Merger::new(&described, origin, whole_machine).run(intake, instalments))?;
        hurry();

        let reason = self.drain(&mut *sampler, &target, &mut feed, origin, &mut beginning)?;
        let (used, duration_ns) =
            (target.cpu_used(), beginning.as_ref().map_or(0, |began| clock::now() - began.time));
        let tally = sampler.stop(&mut feed.batch);
        let cpu = match (reason, &target) {
            // The kernel's account lacks children that nobody waited for; ours lacks each one's last moments.
            (Reason::ProgramEnded(ending), Target::Launched(_)) if self.options.delay.is_zero() => {
                Some(scaled(ending.cpu, tally.cpu_ns.max(Some(ending.cpu.total_ns()))))
            }
            (Reason::ProgramEnded(ending), Target::Launched(_)) => {
                beginning.map(|_| scaled(ending.cpu, tally.cpu_ns))
            }
            _ => used
                .zip(beginning.and_then(|began| began.cpu))
                .map(|(used, before)| scaled(used.since(before), tally.cpu_ns)),
        };
        let totals = Totals { duration_ns, cpu, throttled: tally.throttled, exit_status: None };
        Ok(Stopped { run, totals, reason, writing: Writing { feed, merger, output } })
    }

    fn drain(
        &self,
        sampler: &mut dyn Sampler,
        target: &Target,
        feed: &mut Feed,
        origin: u64,
        beginning: &mut Option<Beginning>,
    ) -> Result<Reason> {
        let deadline =
            self.options.duration.map_or(u64::MAX, |duration| origin.saturating_add(nanoseconds(duration)));
        let (mut suspend_at, mut check_at) = (u64::MAX, 0);
        loop {
            sampler.collect(&mut feed.batch);
            if !feed.hand_over() {
                return Ok(Reason::OutputFailed);
            }
            if let Some(ending) = self.program.and_then(Program::ending) {
                return Ok(Reason::ProgramEnded(ending));
            }
            let now = clock::now();
            if now >= deadline || (now >= check_at && target.has_ended()) {
                return Ok(Reason::Done);
            }
            if now >= check_at {
                check_at = now + TARGET_CHECK_INTERVAL;
            }
            if now >= origin && beginning.is_none() {
                *beginning = Some(begin(sampler, target, feed)?);
            }
            if now >= suspend_at {
                suspend_at = u64::MAX;
                signals::suspend();
            }
            let next = if beginning.is_none() { origin } else { deadline }.min(suspend_at).min(check_at);
            let signalled = sampler.wait(self.signals.descriptor(), next.saturating_sub(now));
            for caught in signalled.then(|| self.signals.pending()).into_iter().flatten() {
                self.program.iter().for_each(|program| program.forward(caught));
                match caught.signal {
                    SIGCHLD if !sampler.reaps() => self.program.iter().for_each(|program| program.reap()),
                    SIGTSTP => suspend_at = clock::now() + SUSPEND_DELAY,
                    SIGCONT => suspend_at = u64::MAX,
                    SIGHUP if signals::is_ignored(SIGHUP) => {}
                    SIGINT | SIGTERM | SIGHUP | SIGQUIT if self.program.is_none() => return Ok(Reason::Done),
                    _ => {}
                }
            }
        }
    }

    fn describe(&self, sampler: &dyn Sampler) -> Run {
        let (options, system) = (self.options, uname().ok());
        let text = |text: &std::ffi::OsStr| text.to_string_lossy().into_owned();
        let mut run = Run {
            arch: ARCH,
            command: options.command.iter().map(|argument| text(argument)).collect(),
            host: system.map(|system| text(system.nodename())).unwrap_or_default(),
            kernel_release: system.map(|system| text(system.release())).unwrap_or_default(),
            started_unix_seconds: SystemTime::UNIX_EPOCH
                .elapsed()
                .map_or(0, |time| time.saturating_add(options.delay).as_secs()),
            stacks: options.stacks,
            embedded: options.embed,
            off_cpu: options.off_cpu,
            ..Run::default()
        };
        sampler.describe(&mut run);
        run
    }
}

impl Writing {
    /// Writes the remaining samples.
    pub fn finish(self) -> std::io::Result<Output> {
        self.feed.finish();
        join(self.merger);
        join(self.output)
    }
}

fn begin(sampler: &mut dyn Sampler, target: &Target, feed: &mut Feed) -> Result<Beginning> {
    let beginning = Beginning { time: clock::now(), cpu: target.cpu_used() };
    feed.batch.push(beginning.time, 0, 0, What::Began);
    sampler.start().map(|()| beginning)
}

/// `total` if there is one, split between user and system time as `usage` is.
fn scaled(usage: CpuUsage, total: Option<u64>) -> CpuUsage {
    let Some(total) = total else { return usage };
    let system_ns =
        (u128::from(total) * u128::from(usage.system_ns) / u128::from(usage.total_ns().max(1))) as u64;
    CpuUsage { user_ns: total - system_ns, system_ns }
}

/// Lets the calling thread go first on a busy machine, where that is permitted.
#[expect(unsafe_code, reason = "setpriority has no safe interface")]
fn hurry() {
    // SAFETY: the call takes no pointer.
    unsafe { libc::setpriority(libc::PRIO_PROCESS, 0, -10) };
}
