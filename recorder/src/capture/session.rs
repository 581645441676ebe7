//! The draining thread: starts the sampler and the threads behind it, and feeds them until it is time to stop.

use std::sync::mpsc::sync_channel;
use std::thread::{Builder, JoinHandle};

use anyhow::Result;
use nix::sys::signal::Signal::*;
use unspool_core::events::{Finding, FindingKind, Run, Totals};
use unspool_core::spool::Block;

use super::batch::{Feed, RecordKind, double_buffer};
use super::catcher::{Catcher, Caught};
use super::clock::{self, MILLISECOND, nanoseconds};
use super::fallback::open_sampler;
use super::interpreters::Interpreters;
use super::last_seen::LastSeen;
use super::merge::{Merged, Merger};
use super::output::{Destination, Output};
use super::program::Program;
use super::sampler::{Sampler, Tally};
use super::signals::{self, Signals};
use super::summary::StatusLine;
use super::target::Target;
use super::usage::Accounts;
use super::user::Invoker;
use super::{ARCH, Options, here, join, permissions, scheduling};

/// How many instalments may wait for a slow disk before samples are dropped.
const OUTPUT_QUEUE: usize = 8;
const TARGET_CHECK_INTERVAL: u64 = 200 * MILLISECOND;
/// The time that a traced program gets to act on SIGTSTP, which it cannot do once its tracer has stopped.
const SUSPEND_DELAY: u64 = 50 * MILLISECOND;
/// How long descendants are followed after the program. A daemon forks once more just then, and only what
/// has been seen can be named as left out.
const AFTERMATH: u64 = 50 * MILLISECOND;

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
    pub findings: Vec<Finding>,
    pub caught: Caught,
    pub reason: Reason,
    /// What to call the processes that are still running, if that means that they were left out.
    pub survivors: Option<FindingKind>,
    pub writing: Writing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reason {
    ProgramEnded,
    /// The processes that were attached to have ended, or with `--children` the last descendant.
    TargetEnded,
    /// The duration passed, or a signal said so.
    Told,
    OutputFailed,
}

/// The threads that turn batches into a file.
pub struct Writing {
    feed: Feed,
    merger: JoinHandle<Merged>,
    output: JoinHandle<std::io::Result<Output>>,
}

/// When sampling began, and the CPU time that the target had used by then.
struct Beginning {
    time: u64,
    accounts: Accounts,
    last_seen: LastSeen,
}

impl Session<'_> {
    /// Must have a thread to itself: when that ends, the kernel lets go of whatever it was tracing.
    pub fn sample(&self, destination: Destination) -> Result<Stopped> {
        scheduling::hurry();
        let mut target = Target::choose(self.options, self.program)?;
        let interpreters = Interpreters::new(self.options.python);
        let catcher = self.options.catch_crash.then(|| Catcher::new(self.options, target.named()));
        let mut sampler =
            open_sampler(self.options, &mut target, self.program, &interpreters, catcher.as_ref())?;
        let run = self.describe(&*sampler);
        let (mut feed, intake) = double_buffer();
        if let Target::Attached(attached) = &target {
            attached.covered.iter().for_each(|&pid| feed.batch.push(0, pid, pid, RecordKind::Running));
            if let Some(denial) = attached.pids.iter().find_map(|&pid| permissions::memory_denial(pid)) {
                self.options.say(&format!(
                    "deep and waiting stacks will be missing, as memory cannot be read: {denial}"
                ));
            }
        }
        let mut beginning = None;
        if self.options.delay.is_zero() {
            beginning = Some(begin(&mut *sampler, &target, &mut feed)?);
        }
        let delayed = || clock::now().saturating_add(nanoseconds(self.options.delay));
        let origin = beginning.as_ref().map_or_else(delayed, |began| began.time);
        catcher.iter().for_each(|catcher| catcher.origin.set(origin));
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
            here::clock_at(origin).map_or(Ok(()), |clock| output.write(&Block::clock(clock)))?;
            output.run(queue, embed, user, status).map(|()| output)
        })?;
        let (described, whole_machine) = (run.clone(), self.options.whole_machine);
        let merger = Builder::new().name("merge".into()).spawn(move || {
            Merger::new(&described, origin, whole_machine, &interpreters).run(intake, instalments)
        })?;

        let reason = self.drain(&mut *sampler, &mut target, &mut feed, origin, &mut beginning)?;
        let duration_ns = beginning.as_ref().map_or(0, |began| clock::now() - began.time);
        let Tally { cpu_ns, throttled, mut findings } = sampler.stop(&mut feed.batch);
        let program_ended = self.program.and_then(Program::status).is_some();
        let (closed, left_out, survivors) = match &target {
            Target::Launched(_) if target.outlasts_program() => {
                (reason == Reason::TargetEnded, None, program_ended.then_some(FindingKind::OutlivedTarget))
            }
            Target::Launched(_) => (program_ended, None, program_ended.then_some(FindingKind::LeftRunning)),
            Target::Attached(attached) => (
                false,
                Some(if attached.with_children() {
                    FindingKind::NotPermitted
                } else {
                    FindingKind::NotAttached
                }),
                (reason == Reason::TargetEnded).then_some(FindingKind::OutlivedTarget),
            ),
            Target::Machine(_) => (false, None, None),
        };
        let cpu = beginning.and_then(|Beginning { accounts: before, mut last_seen, .. }| {
            let accounts = Accounts::read(&target, &mut last_seen);
            findings.extend(left_out.and_then(|kind| accounts.left_out_since(&before, kind)));
            accounts.used_since(&before, cpu_ns, closed, &mut findings)
        });
        let totals = Totals { duration_ns, cpu, throttled, exit_status: None };
        let caught = catcher.as_ref().map(Catcher::finish).unwrap_or_default();
        Ok(Stopped {
            run,
            totals,
            findings,
            caught,
            reason,
            survivors,
            writing: Writing { feed, merger, output },
        })
    }

    fn drain(
        &self,
        sampler: &mut dyn Sampler,
        target: &mut Target,
        feed: &mut Feed,
        origin: u64,
        beginning: &mut Option<Beginning>,
    ) -> Result<Reason> {
        let deadline =
            self.options.duration.map_or(u64::MAX, |duration| origin.saturating_add(nanoseconds(duration)));
        let (mut suspend_at, mut end_at) = (u64::MAX, u64::MAX);
        let (mut check_at, mut witness_at) = (0, 0);
        let (mut was_interrupted, mut has_outlasted) = (false, false);
        loop {
            sampler.collect(&mut feed.batch);
            if !feed.hand_over() {
                return Ok(Reason::OutputFailed);
            }
            let (now, program_ended) = (clock::now(), self.program.and_then(Program::status).is_some());
            if program_ended && !target.outlasts_program() {
                end_at = end_at.min(now + AFTERMATH);
                if now >= end_at || !matches!(target, Target::Launched(_)) || !sampler.has_threads() {
                    return Ok(if was_interrupted { Reason::Told } else { Reason::ProgramEnded });
                }
            }
            if now >= check_at {
                check_at = now + TARGET_CHECK_INTERVAL;
                beginning.iter_mut().for_each(|began| began.last_seen.look_if_due(target));
                if (program_ended || !target.outlasts_program()) && target.has_ended() {
                    return Ok(Reason::TargetEnded);
                }
                let outlasts = program_ended && target.outlasts_program() && !was_interrupted;
                if outlasts && !std::mem::replace(&mut has_outlasted, true) {
                    self.options
                        .say("the program has ended; recording its descendants until they end, or Ctrl-C");
                }
            }
            if now >= witness_at {
                witness_at = now + TARGET_CHECK_INTERVAL;
                self.program.iter().for_each(|program| program.forget_stale_signals());
            }
            if now >= deadline || program_ended && was_interrupted {
                return Ok(Reason::Told);
            }
            if now >= origin && beginning.is_none() {
                *beginning = Some(begin(sampler, target, feed)?);
            }
            if now >= suspend_at {
                suspend_at = u64::MAX;
                signals::suspend();
            }
            let next_step = if beginning.is_none() { origin } else { deadline };
            let next = next_step.min(suspend_at).min(end_at).min(check_at);
            let signalled = sampler.wait(self.signals.descriptor(), next.saturating_sub(now));
            for caught in signalled.then(|| self.signals.pending()).into_iter().flatten() {
                self.program.iter().for_each(|program| program.forward(caught));
                match caught.signal {
                    SIGCHLD => {
                        self.program.iter().filter(|_| !sampler.reaps()).for_each(|program| program.reap());
                        if target.outlasts_program() {
                            check_at = 0;
                        }
                    }
                    SIGTSTP => suspend_at = clock::now() + SUSPEND_DELAY,
                    SIGCONT => suspend_at = u64::MAX,
                    SIGHUP if signals::is_ignored(SIGHUP) => {}
                    SIGINT | SIGTERM | SIGHUP | SIGQUIT if self.program.is_none() || program_ended => {
                        return Ok(Reason::Told);
                    }
                    SIGINT | SIGTERM | SIGQUIT => was_interrupted = true,
                    _ => {}
                }
            }
        }
    }

    fn describe(&self, sampler: &dyn Sampler) -> Run {
        let options = self.options;
        let mut run = Run {
            arch: ARCH,
            command: options.command.iter().map(|argument| argument.to_string_lossy().into_owned()).collect(),
            stacks: options.stacks,
            embedded: options.embed,
            off_cpu: options.off_cpu,
            ..Run::default()
        };
        sampler.describe(&mut run);
        here::stamped(run, options.delay)
    }
}

impl Writing {
    /// Writes the remaining samples.
    pub fn finish(self) -> (Merged, std::io::Result<Output>) {
        self.feed.finish();
        (join(self.merger), join(self.output))
    }
}

fn begin(sampler: &mut dyn Sampler, target: &Target, feed: &mut Feed) -> Result<Beginning> {
    let mut last_seen = LastSeen::default();
    let beginning =
        Beginning { accounts: Accounts::read(target, &mut last_seen), last_seen, time: clock::now() };
    feed.batch.push(beginning.time, 0, 0, RecordKind::Began);
    sampler.start().map(|()| beginning)
}
