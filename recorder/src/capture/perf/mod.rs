//! The sampler that the kernel runs for us, through perf_event_open.

mod abilities;
mod attributes;
mod choices;
mod cpu_times;
mod drain;
mod duplicates;
mod event;
mod lanes;
mod probes;
mod readers;
mod records;
mod reserve;
mod ring;
mod rings;
mod tape;
mod thinning;
mod tracefs;
mod usher;
mod wakers;

use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use nix::errno::Errno;
use rustc_hash::FxHashMap;
use unspool_core::events::{Finding, FindingKind, Run, TaskChange};

pub use abilities::{Abilities, online_cpus};
use attributes::{Sampling, Weight};
use choices::{DEFAULT_FREQUENCY, choose_frequency, choose_trigger, copy_size};
use cpu_times::CpuTimes;
use duplicates::Role;
use event::{PerfEvent, Subject};
use lanes::CPUS_IN_A_LANE;
use probes::Probes;
use readers::Reader;
use reserve::Reserve;
use rings::Rings;
pub use tape::Tape;
use thinning::Thinning;
use wakers::Wakers;

use super::batch::{Batch, Record, RecordKind};
use super::clock::{self, MILLISECOND};
use super::interpreters::Interpreters;
use super::sampler::{Sampler, Tally};
use super::target::{Attached, Target};
use super::{Options, descriptors, permissions, procfs};

/// The time between drains. Each wake-up costs as much as a sample, but files must be opened and
/// deep stacks read while they are still there.
const PAUSE: Range<u64> = 10 * MILLISECOND..25 * MILLISECOND;
/// The same after a drain that found nothing urgent.
const CALM_PAUSE: Range<u64> = 30 * MILLISECOND..60 * MILLISECOND;
/// The same for a machine that is always recorded. A ring that fills up still ends it.
const FRUGAL_PAUSE: Range<u64> = 250 * MILLISECOND..350 * MILLISECOND;
/// The same where each drain also looks for blocked threads.
pub const POLLING_PAUSE: Range<u64> = 2 * MILLISECOND..6 * MILLISECOND;
/// Attaching gives up chasing a program that starts threads faster than they can be observed.
const MOST_THREAD_SCANS: usize = 100;

pub struct Perf {
    sampling: Sampling,
    off_cpu: bool,
    wants_wakers: bool,
    is_calm: bool,
    rings: Rings,
    /// The events that `start` and `stop` switch.
    samplers: Vec<PerfEvent>,
    /// Those of them that wake a reader, each with the index of its CPU.
    signalling: Vec<(usize, usize)>,
    interpreters: Arc<Interpreters>,
    has_readers: bool,
    opened: u64,
    reserve_timers: reserve::Timers,
    /// The lost samples that batches have been told of.
    reported_lost: u64,
    trackers: Vec<PerfEvent>,
    launch: Option<Launch>,
    /// What the trackers had counted when sampling began. For a whole machine, they count idle time too.
    counted_at_start: Option<u64>,
    counted_at_stop: Option<u64>,
    cpu_times: CpuTimes,
    /// Those of `samplers` that report hits of probes.
    probing: Vec<usize>,
    /// Last, since it must outlast those events.
    probes: Option<Probes>,
}

/// What is particular to a program that we start.
struct Launch {
    pid: u32,
    /// Sampling begins with the program, and not after a delay.
    from_exec: bool,
    /// Counts the CPU time of the first thread, the only one that does not report it on ending. It is
    /// not inherited, which also keeps old kernels from swapping that thread's events with a child's.
    first_thread: Option<PerfEvent>,
}

impl Perf {
    pub fn open(
        options: &Options,
        target: &mut Target,
        abilities: Abilities,
        interpreters: &Arc<Interpreters>,
    ) -> Result<Perf> {
        let abilities = Abilities { cgroups: abilities.cgroups && options.whole_machine, ..abilities };
        let cpus = online_cpus()?;
        let trigger = choose_trigger(options.event.as_deref(), abilities, &cpus)?;
        let frequency = choose_frequency(options);
        // Threads can block far more often than they are sampled.
        let departures = if options.off_cpu && abilities.kernel { 4000 } else { 0 };
        // A thread's own CPU time can be set against its samples only if both cover its whole life.
        // This comes first, as the other rings take all the memory that may be locked.
        let cpu_times = match target {
            Target::Launched(launched) if options.delay.is_zero() => {
                CpuTimes::follow(launched.pid, &cpus).map_err(refusal)?
            }
            _ => CpuTimes::default(),
        };
        let with_reserve = trigger.weight == Weight::Timer;
        let mut rings = Rings::allocate(&cpus, frequency + departures, with_reserve, options.is_frugal())?;
        rings.is_frugal = options.is_frugal();
        // Switches say how long each thread ran, and a sample that stood for other threads too would contradict them.
        if !options.off_cpu {
            rings.lanes.allow_thinning();
        }
        rings.has_silent_departures = options.whole_machine && departures > 0;
        let busy_cpus = match target {
            // Whole copies all pass through the merging thread, and excerpts only through that of their lane.
            Target::Machine(_) if options.allows_excerpts() && !options.off_cpu => {
                cpus.len().min(CPUS_IN_A_LANE)
            }
            Target::Machine(_) => cpus.len(),
            _ => 1,
        };
        let stack_size = copy_size(options.stack_size, rings.size(), busy_cpus * frequency as usize);
        if options.stack_size.is_some_and(|wanted| stack_size < wanted) {
            options.say(&format!("copying {stack_size} bytes of each stack; `ulimit -l` allows no more"));
        }
        let sampling = Sampling { trigger, frequency, stack_size, abilities };
        if departures > 0 && options.wakers {
            rings.wakers = Wakers::find(&sampling).ok();
        }
        let probes = (!options.trace.is_empty()).then(|| Probes::place(options, target, &cpus, abilities));
        let mut perf = Perf {
            sampling,
            off_cpu: options.off_cpu,
            wants_wakers: options.wakers,
            is_calm: false,
            rings,
            samplers: Vec::new(),
            signalling: Vec::new(),
            interpreters: interpreters.clone(),
            has_readers: false,
            opened: clock::now(),
            reserve_timers: reserve::Timers::default(),
            reported_lost: 0,
            trackers: Vec::new(),
            launch: None,
            counted_at_start: (!options.whole_machine).then_some(0),
            counted_at_stop: None,
            cpu_times,
            probing: Vec::new(),
            probes: probes.transpose()?,
        };
        match target {
            Target::Launched(launched) => {
                perf.follow(launched.pid, options.delay.is_zero()).map_err(refusal)?
            }
            Target::Attached(attached) => perf.attach(attached)?,
            Target::Machine(cgroup) => {
                let subject =
                    cgroup.as_ref().map_or(Subject::Everything, |it| Subject::Cgroup(it.folder.as_fd()));
                perf.observe(subject).map_err(|errno| anyhow!(permissions::machine_denial(errno)))?;
            }
        }
        Ok(perf)
    }

    /// The size of each CPU's ring in a default recording, and whether `ulimit -l` keeps it that small.
    pub fn ring_size() -> Result<(usize, bool)> {
        let rings = Rings::allocate(&online_cpus()?, DEFAULT_FREQUENCY, true, false)?;
        Ok((rings.size(), rings.are_limited))
    }

    fn follow(&mut self, pid: u32, from_exec: bool) -> nix::Result<()> {
        let mut counter = attributes::cpu_counter();
        counter.set_enable_on_exec(1);
        let first_thread = Some(PerfEvent::open(counter, Subject::Thread(pid), None)?);
        self.launch = Some(Launch { pid, from_exec, first_thread });
        self.observe(Subject::Thread(pid))
    }

    /// Observes every thread. One that an observed thread starts inherits its events; the others have
    /// to be found, so this scans until it finds none, twice, as a listing can skip threads.
    fn attach(&mut self, target: &mut Attached) -> Result<()> {
        self.rings.duplicates.expect();
        let (mut observed_since, mut clean_scans) = (FxHashMap::default(), 0);
        for _ in 0..MOST_THREAD_SCANS {
            let threads_of = |&pid: &u32| procfs::threads(pid).into_iter().map(move |tid| (pid, tid));
            let mut threads: Vec<_> = target.wanted().iter().flat_map(threads_of).collect();
            for (time, parent, child) in self.rings.births() {
                if observed_since.get(&parent).is_some_and(|&since| since < time) {
                    observed_since.insert(child, 0);
                }
            }
            threads.retain(|(_, tid)| !observed_since.contains_key(tid));
            clean_scans = if threads.is_empty() { clean_scans + 1 } else { 0 };
            if clean_scans == 2 {
                break;
            }
            self.check_descriptors(threads.len(), target.pids[0])?;
            for (pid, tid) in threads {
                let since = match self.observe(Subject::Thread(tid)) {
                    // A thread inherits events a moment before its birth is stamped.
                    Ok(()) => clock::now() + MILLISECOND,
                    Err(Errno::ESRCH) => u64::MAX,
                    Err(errno) => bail!(permissions::observe_denial(pid, errno)),
                };
                observed_since.insert(tid, since);
            }
        }
        Ok(())
    }

    /// Fails if observing this many more threads would take more descriptors than we may have. Where they
    /// are short, the reserve goes first.
    fn check_descriptors(&mut self, threads: usize, pid: u32) -> Result<()> {
        let (cpus, limit) = (self.rings.cpus.len(), descriptors::limit());
        let of_wakers = self.rings.wakers.map_or(0, |wakers| wakers.events(&self.sampling).count());
        let events = 2 + usize::from(self.has_departures()) + of_wakers + usize::from(self.probes.is_some());
        let open = 3 * cpus + self.samplers.len() + self.trackers.len();
        let needed = (open + threads * cpus * events) as u64;
        let for_reserve = (self.reserve_timers.events.len() + threads * cpus) as u64;
        if needed + for_reserve + descriptors::AMPLE_FOR_FILES > limit {
            self.reserve_timers.events.clear();
            self.rings.cpus.iter_mut().for_each(|rings| rings.reserve = None);
        }
        if needed + descriptors::LEAST_FOR_FILES > limit {
            bail!(
                "cannot attach to process {pid}: its threads take {} descriptors on {cpus} CPUs, and \
                 `ulimit -Hn` allows {limit}; raise that, record its cgroup with `sudo recorder -a --cgroup \
                 NAME`, or use `--sampler ptrace`",
                needed + descriptors::LEAST_FOR_FILES
            );
        }
        Ok(())
    }

    /// Opens all our events for one subject, on every CPU.
    fn observe(&mut self, subject: Subject) -> nix::Result<()> {
        let inherit = matches!(subject, Subject::Thread(_)).into();
        let from_exec = self.launch.as_ref().is_some_and(|launch| launch.from_exec);
        let open =
            |mut attributes: perf_event_open_sys::bindings::perf_event_attr, cpu, ring, on_exec: bool| {
                attributes.set_inherit(inherit);
                attributes.set_enable_on_exec(on_exec.into());
                let event = PerfEvent::open(attributes, subject, Some(cpu))?;
                event.redirect(ring).map(|()| event)
            };
        let mut tracking = attributes::tracking(self.sampling.abilities);
        tracking.set_disabled(self.launch.is_some().into());
        for (index, rings) in self.rings.cpus.iter().enumerate() {
            let (cpu, samples) = (rings.cpu, rings.samples.as_fd());
            self.trackers.push(open(tracking, cpu, rings.tracking.as_fd(), self.launch.is_some())?);
            self.samplers.push(open(self.sampling.samples(self.off_cpu), cpu, samples, from_exec)?);
            self.signalling.push((self.samplers.len() - 1, index));
            if let Some(reserve) = &rings.reserve {
                let stack_size = reserve::copy_size(reserve.size(), &self.sampling);
                let short_copies = Sampling { stack_size, ..self.sampling }.samples(false);
                self.reserve_timers.events.push(open(short_copies, cpu, reserve.as_fd(), from_exec)?);
            }
            let departures = self.has_departures().then(|| (self.sampling.departures(), Role::Departures));
            let wakings = self.rings.wakers.into_iter().flat_map(|wakers| wakers.events(&self.sampling));
            for (attributes, role) in departures.into_iter().chain(wakings) {
                let event = open(attributes, cpu, samples, from_exec)?;
                if role == Role::Wakings {
                    event.filter(wakers::OUTSIDE_INTERRUPTS)?;
                }
                self.rings.roles.insert(event.id()?, role);
                self.signalling.extend(
                    (!self.rings.has_silent_departures && role != Role::OuterIds)
                        .then_some((self.samplers.len(), index)),
                );
                self.samplers.push(event);
            }
            if let Some((probes, ring)) =
                self.probes.as_ref().and_then(|it| Some((it, it.rings().nth(index)?)))
            {
                self.probing.push(self.samplers.len());
                self.samplers.push(open(probes.attributes(), cpu, ring, from_exec)?);
            }
        }
        self.rings.threads += 1;
        Ok(())
    }

    fn has_departures(&self) -> bool {
        self.off_cpu && self.sampling.abilities.kernel
    }

    fn findings_of_waits(&self) -> Vec<Finding> {
        let copied = Finding {
            count: self.rings.lanes.sum(|lane| lane.copied_switches),
            ..Finding::new(FindingKind::CopiedSwitches)
        };
        let wakers =
            if self.rings.wakers.is_some() { FindingKind::Wakers } else { FindingKind::NoTracepoints };
        let findings = [copied].into_iter().chain(self.wants_wakers.then(|| Finding::new(wakers)));
        findings.filter(|_| self.has_departures()).collect()
    }

    /// Has the calls of each sample read from now on.
    fn start_readers(&mut self) {
        for rings in &mut self.rings.cpus {
            rings.reader =
                Reader::start(rings.cpu, &rings.samples, self.sampling.abilities, &self.interpreters);
        }
        // The samples of a CPU that we may not use go without calls.
        for &(event, cpu) in &self.signalling {
            let reader = &mut self.rings.cpus[cpu].reader;
            let signal = |reader: &mut Reader| self.samplers[event].signal_each_sample(reader.tid()?).ok();
            reader.take_if(|reader| signal(reader).is_none());
        }
    }

    /// Lets the readers sleep while no process has an interpreter.
    fn adapt_readers(&mut self, news: &[Record]) {
        let Some(mut hosts) = self.interpreters.hosts() else { return };
        for record in news {
            if let RecordKind::Mapping(region) = &record.kind {
                hosts.expect(&region.path);
            }
        }
        let are_idle = !hosts.has_any();
        if std::mem::replace(&mut self.rings.are_readers_idle, are_idle) != are_idle {
            for &(event, _) in
                self.signalling.iter().filter(|&&(_, cpu)| self.rings.cpus[cpu].reader.is_some())
            {
                // Where that fails, the samples show that their calls were not read.
                let _ = self.samplers[event].set_signalling(!are_idle);
            }
        }
    }

    fn drain(&mut self, until: u64, batch: &mut Batch) {
        let (known, urgent) = (batch.records.len(), batch.urgent());
        self.rings.drain(&self.sampling, until, batch);
        self.cpu_times.drain(until, batch);
        if let Some(probes) = &mut self.probes {
            probes.drain(until, &self.rings.duplicates, self.sampling.abilities, batch);
        }
        let threads_per_cpu = self.rings.threads / self.rings.cpus.len() as i64;
        self.reserve_timers.adapt(until, self.rings.gap_count(), threads_per_cpu);
        self.report_losses(self.rings.lanes.sum(|lane| lane.lost), batch);
        self.is_calm = batch.urgent() == urgent;
        if let Some(Launch { pid, from_exec: true, first_thread, .. }) = &mut self.launch
            && let Some(exit) = (batch.records[known..].iter()).find(|record| {
                record.tid == *pid && matches!(record.kind, RecordKind::Task(TaskChange::Exit))
            })
            && let Some(counter) = first_thread.take()
        {
            let nanoseconds = counter.read().0;
            batch.push(exit.time, *pid, *pid, RecordKind::Task(TaskChange::CpuTime { nanoseconds }));
        }
    }

    /// Takes how many samples the rings have lost so far, and tells the batch of those that nothing made up for.
    fn report_losses(&mut self, lost: u64, batch: &mut Batch) {
        let reserves_held =
            !self.reserve_timers.missed_a_gap && self.rings.reserves().all(|reserve| !reserve.has_overflowed);
        let shortage = lost.saturating_sub(self.rescued());
        let leeway: u64 = self.rings.reserves().map(Reserve::leeway).sum();
        // With waiting time, switches are lost too, and those have no reserve.
        if reserves_held && !self.off_cpu && shortage <= leeway {
            return;
        }
        let new = shortage.saturating_sub(self.reported_lost);
        self.reported_lost += new;
        batch.lost += new;
    }

    fn rescued(&self) -> u64 {
        self.rings.lanes.sum(|lane| lane.rescued)
    }

    fn lost_hits(&self) -> u64 {
        self.probing.iter().map(|&event| self.samplers[event].read().1).sum()
    }

    fn counted_cpu(&self) -> u64 {
        self.trackers.iter().map(|event| event.read().0).sum()
    }
}

impl Sampler for Perf {
    fn describe(&self, run: &mut Run) {
        self.sampling.describe(run);
    }

    fn start(&mut self) -> Result<()> {
        let from_exec = self.launch.as_ref().is_some_and(|launch| launch.from_exec);
        self.reserve_timers.start(clock::now(), from_exec);
        if from_exec {
            return Ok(());
        }
        self.counted_at_start = self.counted_at_start.map(|_| self.counted_cpu());
        self.samplers.iter().try_for_each(|event| event.set_enabled(true)).context("cannot start sampling")
    }

    fn wait(&mut self, signals: BorrowedFd, most: u64) -> bool {
        let polls = self.off_cpu && !self.sampling.abilities.kernel;
        let pause = match (polls, self.is_calm) {
            (true, _) => POLLING_PAUSE,
            _ if self.rings.is_frugal => FRUGAL_PAUSE,
            (false, true) => CALM_PAUSE,
            (false, false) => PAUSE,
        };
        // At first it looks more often, so as to learn soon if the program is an interpreter.
        let early = ((clock::now() - self.opened) / 4).max(MILLISECOND);
        let probes = self.probes.iter().flat_map(Probes::rings).collect();
        self.rings.wait(signals, probes, clock::jittered(pause).min(early).min(most))
    }

    fn collect(&mut self, batch: &mut Batch) {
        if !self.has_readers && self.interpreters.is_any_known() {
            self.has_readers = true;
            self.start_readers();
        }
        let known = batch.records.len();
        self.drain(self.rings.ready_until(clock::now()), batch);
        if self.has_readers {
            self.adapt_readers(&batch.records[known..]);
        }
    }

    fn stop(&mut self, batch: &mut Batch) {
        // With hundreds of threads, disabling takes a while.
        let until = clock::now();
        for event in &self.samplers {
            // An event that will not stop is closed a moment later.
            let _ = event.set_enabled(false);
        }
        self.counted_at_stop = Some(self.counted_cpu());
        self.drain(until, batch);
        self.reserve_timers.stop();
        // The kernel reports a loss only along with the next record, and there may be none.
        let lost: u64 = self.samplers.iter().map(|event| event.read().1).sum();
        self.report_losses(lost.saturating_sub(self.lost_hits()), batch);
    }

    fn tally(&mut self) -> Tally {
        let counted = || self.counted_at_stop.unwrap_or_else(|| self.counted_cpu());
        let (cpu_ns, lost_hits) =
            (self.counted_at_start.map(|before| counted().saturating_sub(before)), self.lost_hits());
        let small_buffers = self.rings.are_limited.then(|| Finding::new(FindingKind::SmallBuffers));
        let short_copies =
            Finding::of_time(FindingKind::ShortCopies, self.rescued() * self.sampling.period());
        let of_probes = self.probes.iter_mut().flat_map(|probes| probes.findings(lost_hits));
        let mut findings = Vec::from_iter(small_buffers.into_iter().chain(short_copies).chain(of_probes));
        findings.extend(self.findings_of_waits());
        let count = self.rings.lanes.sum(|lane| lane.thinning.as_ref().map_or(0, Thinning::passed_over));
        findings.extend((count > 0).then(|| Finding { count, ..Finding::new(FindingKind::LoweredRate) }));
        Tally { cpu_ns, throttled: self.rings.lanes.sum(|lane| lane.throttled), findings }
    }

    fn has_threads(&self) -> bool {
        self.rings.threads > 0
    }
}

fn refusal(errno: Errno) -> anyhow::Error {
    anyhow!("perf_event_open failed with {errno}; {}", permissions::resource_remedy(errno))
}
