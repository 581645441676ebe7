//! The draining thread: starts the sampler and the threads behind it, and feeds them until it is time to stop.

use std::sync::Arc;
use std::sync::mpsc::sync_channel;
use std::thread::{Builder, JoinHandle};

use anyhow::Result;
use nix::sys::signal::Signal::*;
use unspool_core::events::{Finding, FindingKind, Run, Totals};

use super::batch::{Cut, Feed, RecordKind, double_buffer};
use super::catcher::Catcher;
use super::clock::{self, MILLISECOND, nanoseconds};
use super::fallback::open_sampler;
use super::interpreters::Interpreters;
use super::last_seen::LastSeen;
use super::merge::{Alarms, Merged, Merger, Scope};
use super::output::{Output, Prepared, Settings};
use super::perf::online_cpus;
use super::program::Program;
use super::sampler::{Sampler, Tally};
use super::signals::{self, Signals};
use super::slicing::{Due, Requests, Slicer};
use super::summary::Ended;
use super::target::Target;
use super::usage::Accounts;
use super::user::Invoker;
use super::{ARCH, Options, here, join, permissions, scheduling};

/// How many instalments may wait for a slow disk before samples are dropped.
const OUTPUT_QUEUE: usize = 8;
const TARGET_CHECK_INTERVAL: u64 = 200 * MILLISECOND;
const FRUGAL_CHECK_INTERVAL: u64 = 3000 * MILLISECOND;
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
    pub last: Cut,
    pub caught: Vec<Ended>,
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

/// What the draining thread works with.
struct Sampling<'a> {
    sampler: Box<dyn Sampler + 'a>,
    target: Target,
    feed: Feed,
    /// When the run begins. After a delay, sampling does a moment later.
    origin: u64,
    beginning: Option<Beginning>,
    slicer: Slicer,
    catcher: Option<&'a Catcher<'a>>,
}

/// When sampling began, and the CPU time that the target had used by then.
struct Beginning {
    time: u64,
    accounts: Accounts,
    last_seen: LastSeen,
}

impl Session<'_> {
    /// Must have a thread to itself: when that ends, the kernel lets go of whatever it was tracing.
    pub fn sample(&self, destination: Prepared) -> Result<Stopped> {
        scheduling::hurry();
        let mut target = Target::choose(self.options, self.program)?;
        let interpreters = Interpreters::new(self.options.python, self.options.is_frugal());
        let requests = Arc::<Requests>::default();
        let catcher =
            self.options.catch_crash.then(|| Catcher::new(self.options, target.named(), requests.clone()));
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
        let store = destination
            .commit()
            .inspect_err(|_| self.program.iter().for_each(|program| program.signal(SIGTERM)))?;
        let (user, is_quiet) = (self.user.cloned(), self.options.quiet);
        let settings = Settings { run: run.clone(), origin, user, is_quiet, requests: requests.clone() };
        let output = Builder::new().name("output".into()).spawn(move || {
            let mut output = Output::new(store, settings)?;
            output.run(queue).map(|()| output)
        })?;
        let scope = Scope {
            whole_machine: self.options.whole_machine,
            is_frugal: self.options.is_frugal(),
            allows_excerpts: self.options.allows_excerpts(),
            cpus: online_cpus().map_or(1, |cpus| cpus.len()),
            alarms: Alarms::new(&self.options.keeping, requests.clone()),
        };
        let described = run.clone();
        let merger = Builder::new()
            .name("merge".into())
            .spawn(move || Merger::new(&described, origin, scope, &interpreters).run(intake, instalments))?;

        let slicer = Slicer::new(&self.options.keeping, origin, requests);
        let mut sampling =
            Sampling { sampler, target, feed, origin, beginning, slicer, catcher: catcher.as_ref() };
        let reason = self.drain(&mut sampling)?;
        let duration_ns = sampling.beginning.as_ref().map_or(0, |began| clock::now() - began.time);
        sampling.sampler.stop(&mut sampling.feed.batch);
        let program_ended = self.program.and_then(Program::status).is_some();
        let (closed, survivors) = match &sampling.target {
            target @ Target::Launched(_) if target.outlasts_program() => {
                (reason == Reason::TargetEnded, program_ended.then_some(FindingKind::OutlivedTarget))
            }
            Target::Launched(_) => (program_ended, program_ended.then_some(FindingKind::LeftRunning)),
            Target::Attached(_) => {
                (false, (reason == Reason::TargetEnded).then_some(FindingKind::OutlivedTarget))
            }
            Target::Machine(_) => (false, None),
        };
        let caught = catcher.as_ref().map(Catcher::take_ended).unwrap_or_default();
        let mut last = self.take_stock(&mut sampling, closed);
        last.totals.duration_ns = duration_ns;
        Ok(Stopped {
            run,
            last,
            caught,
            reason,
            survivors,
            writing: Writing { feed: sampling.feed, merger, output },
        })
    }

    /// All but the duration. The kernel's accounts are `closed` once the whole target has been waited for.
    fn take_stock(
        &self,
        Sampling { sampler, target, beginning, catcher, .. }: &mut Sampling,
        closed: bool,
    ) -> Cut {
        let Tally { cpu_ns, throttled, mut findings } = sampler.tally();
        let cpu = beginning.as_mut().and_then(|Beginning { accounts: before, last_seen, .. }| {
            let accounts = Accounts::read(target, last_seen);
            if let Target::Attached(attached) = target {
                let kind = if attached.with_children() {
                    FindingKind::NotPermitted
                } else {
                    FindingKind::NotAttached
                };
                findings.extend(accounts.left_out_since(before, kind));
            }
            accounts.used_since(before, cpu_ns, closed, &mut findings)
        });
        findings.extend(self.options.jit.then(|| Finding::new(FindingKind::JitSetUp)));
        findings.extend(
            (self.options.attaches() && self.program.is_some()).then(|| Finding::new(FindingKind::Attached)),
        );
        let crashes = catcher.map(Catcher::take_snapshots).unwrap_or_default();
        Cut { totals: Totals { cpu, throttled, ..Totals::default() }, findings, crashes, cause: None }
    }

    /// The batch must just have been collected, so that it has all that belongs before the cut.
    fn cut_if_due(&self, sampling: &mut Sampling) {
        let time = sampling.feed.batch.until;
        if sampling.beginning.is_some()
            && let Some(Due { cause }) = sampling.slicer.due(time)
        {
            let cut = Cut { cause, ..self.take_stock(sampling, false) };
            sampling.feed.batch.push(time, 0, 0, RecordKind::Cut(cut.into()));
        }
    }

    fn drain(&self, sampling: &mut Sampling) -> Result<Reason> {
        let origin = sampling.origin;
        let deadline =
            self.options.duration.map_or(u64::MAX, |duration| origin.saturating_add(nanoseconds(duration)));
        let (mut suspend_at, mut end_at) = (u64::MAX, u64::MAX);
        let check_interval =
            if self.options.is_frugal() { FRUGAL_CHECK_INTERVAL } else { TARGET_CHECK_INTERVAL };
        let (mut check_at, mut witness_at) = (0, 0);
        let (mut was_interrupted, mut has_outlasted) = (false, false);
        loop {
            sampling.sampler.collect(&mut sampling.feed.batch);
            self.cut_if_due(sampling);
            let Sampling { sampler, target, feed, beginning, slicer, .. } = &mut *sampling;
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
                check_at = now + check_interval;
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
                witness_at = now + check_interval;
                self.program.iter().for_each(|program| program.forget_stale_signals());
            }
            if now >= deadline || program_ended && was_interrupted {
                return Ok(Reason::Told);
            }
            if now >= origin && beginning.is_none() {
                *beginning = Some(begin(&mut **sampler, target, feed)?);
            }
            if now >= suspend_at {
                suspend_at = u64::MAX;
                signals::suspend();
            }
            // What is collected lags a little, so a cut that is due may take another turn.
            let next_cut = slicer.next_time().max(now + MILLISECOND);
            let next_step = if beginning.is_none() { origin } else { deadline.min(next_cut) };
            let next = next_step.min(suspend_at).min(end_at).min(check_at);
            let signalled = sampler.wait(self.signals.descriptor(), next.saturating_sub(now));
            for caught in signalled.then(|| self.signals.pending()).into_iter().flatten() {
                if caught.signal == SIGUSR2 && slicer.holds_samples() {
                    slicer.write_out_now(clock::now(), "SIGUSR2 came");
                    continue;
                }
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
