//! The rings of all CPUs, as large as the kernel allows, and the draining of them into a batch.

use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use anyhow::{Result, bail};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, ppoll};
use perf_event_open_sys::bindings::*;
use rustc_hash::FxHashMap;
use unspool_core::events::TaskChange;

use super::attributes::Sampling;
use super::duplicates::{Duplicates, Role};
use super::readers::Reader;
use super::records::{Raw, Sampled};
use super::reserve::{self, Reserve};
use super::ring::Ring;
use super::thinning::Thinning;
use super::wakers::{OnCpu, Wakers};
use crate::capture::batch::{Batch, RecordKind, is_visible};
use crate::capture::clock::{self, MILLISECOND};
use crate::capture::{MOST_STACK_BYTES, permissions};

const SMALLEST_RING: usize = 64 << 10;
const LARGEST_RING: usize = 64 << 20;
const ALL_RINGS: usize = 512 << 20;
/// A ring larger than this gives half of its share of locked memory to the reserve.
const ROOMY_RING: usize = 1 << 20;
/// Less than a new program's first mappings. They wake us, so that its command line is read while it lives. So do
/// births, so that the reserve is ready before the threads all run.
const TRACKING_WAKE_UP: usize = 384;
/// After that, the next of them wake nobody for this long.
const TRACKING_PAUSE: u64 = 4 * MILLISECOND;

#[derive(Default)]
pub struct Rings {
    pub cpus: Vec<CpuRings>,
    /// The events whose samples say where a thread left the CPU, or woke another.
    pub roles: FxHashMap<u64, Role>,
    pub wakers: Option<Wakers>,
    /// How many stacks those events have copied.
    pub copied_switches: u64,
    /// They wake no reader if they cover our own threads, since its own would wake it again, for ever.
    pub has_silent_departures: bool,
    /// Present where a thread may be observed twice.
    pub duplicates: Option<Duplicates>,
    pub thinning: Option<Thinning>,
    /// Samples that the rings have reported as lost.
    pub lost: u64,
    /// Samples that were taken from a reserve.
    pub rescued: u64,
    pub throttled: u64,
    /// The threads that write to them. During a drain, an end can be seen before its birth.
    pub threads: i64,
    /// Whether the limit on locked memory made them smaller than we wanted.
    pub are_limited: bool,
    tracking_paused_until: u64,
    pub is_frugal: bool,
    /// They then get no signals, and sound no alarm.
    pub are_readers_idle: bool,
}

/// Threads and mappings have a ring apart, so that a flood of samples cannot push them out.
pub struct CpuRings {
    pub cpu: u32,
    pub samples: Ring,
    pub tracking: Ring,
    pub reserve: Option<Reserve>,
    /// Present once an interpreter is known.
    pub reader: Option<Reader>,
    on_cpu: OnCpu,
}

impl Rings {
    /// Aims for a tenth of a second of samples, or as much as may be locked in memory.
    pub fn allocate(
        cpus: &[u32],
        samples_a_second: u32,
        with_reserve: bool,
        is_frugal: bool,
    ) -> Result<Rings> {
        let wanted = (samples_a_second as usize / 10 * MOST_STACK_BYTES as usize).next_power_of_two();
        let share = 1 << (ALL_RINGS / cpus.len()).ilog2();
        let size = wanted.clamp(if is_frugal { 4 << 20 } else { 2 << 20 }, LARGEST_RING).min(share);
        // Waking costs most where it is rare, so a ring with time to spare fills further first.
        let pair = |cpu, size: usize| match is_frugal {
            true if size > ROOMY_RING && size >= 4 * wanted => {
                Ok((Ring::waking_after(cpu, size, size / 2)?, Ring::new(cpu, size / 4)?))
            }
            true => Ok((Ring::new(cpu, size)?, Ring::new(cpu, size / 16)?)),
            false => Ok((Ring::new(cpu, size)?, Ring::waking_after(cpu, size / 16, TRACKING_WAKE_UP)?)),
        };
        let mut rings = Rings::at_most(cpus, size, pair)?;
        if !with_reserve {
            return Ok(rings);
        }
        if rings.are_limited && rings.size() > ROOMY_RING {
            let size = rings.size() / 2;
            drop(rings);
            rings = Rings { are_limited: true, ..Rings::at_most(cpus, size, pair)? };
        }
        let sizes = std::iter::successors(Some(reserve::LARGEST_RING), |size| Some(size / 2));
        let reserves: Option<Vec<_>> = (sizes.take_while(|&size| size >= reserve::SMALLEST_RING))
            .find_map(|size| cpus.iter().map(|&cpu| Reserve::new(cpu, size).ok()).collect());
        for (rings, reserve) in rings.cpus.iter_mut().zip(reserves.into_iter().flatten()) {
            rings.reserve = Some(reserve);
        }
        Ok(rings)
    }

    /// Halves the size until the rings may be locked in memory. `pair` makes a CPU's for samples and for tracking.
    fn at_most(
        cpus: &[u32],
        mut size: usize,
        pair: impl Fn(u32, usize) -> nix::Result<(Ring, Ring)>,
    ) -> Result<Rings> {
        let mut are_limited = false;
        loop {
            let of_cpu = |&cpu: &u32| {
                let (samples, tracking) = pair(cpu, size)?;
                Ok(CpuRings { cpu, samples, tracking, reserve: None, reader: None, on_cpu: OnCpu::default() })
            };
            match cpus.iter().map(of_cpu).collect() {
                Ok(cpus) => return Ok(Rings { cpus, are_limited, ..Rings::default() }),
                Err(errno @ (Errno::EPERM | Errno::ENOMEM)) if size > SMALLEST_RING => {
                    are_limited |= errno == Errno::EPERM;
                    size /= 2;
                }
                Err(errno) => {
                    bail!("cannot map the sample buffers: {errno}; {}", permissions::resource_remedy(errno))
                }
            }
        }
    }

    /// The size of each ring of samples.
    pub fn size(&self) -> usize {
        self.cpus[0].samples.size()
    }

    pub fn reserves(&self) -> impl Iterator<Item = &Reserve> {
        self.cpus.iter().flat_map(|rings| &rings.reserve)
    }

    /// How often a ring of samples that has a reserve has been full.
    pub fn gap_count(&self) -> u64 {
        self.reserves().map(Reserve::gap_count).sum()
    }

    /// The time, parent thread and id of each new thread in the records that have not been drained.
    pub fn births(&self) -> Vec<(u64, u32, u32)> {
        let records = self.cpus.iter().flat_map(|rings| rings.tracking.unread()).map(Raw::new);
        let birth = |raw: Raw| Some((raw.time, raw.tid, raw.change()?.1));
        let mut births: Vec<_> =
            records.filter(|raw| raw.kind == PERF_RECORD_FORK).filter_map(birth).collect();
        births.sort_unstable();
        births
    }

    /// The time up to which all samples have had their calls read.
    pub fn ready_until(&self, now: u64) -> u64 {
        let limit = |rings: &CpuRings| Some(rings.reader.as_ref()?.limit(&rings.samples, now));
        self.cpus.iter().filter_map(limit).min().unwrap_or(now)
    }

    /// Sleeps until one of these or of `more` rings is filling up. Says whether `other` may be readable.
    pub fn wait(&mut self, other: BorrowedFd, more: Vec<BorrowedFd>, nanoseconds: u64) -> bool {
        let pause = Some(self.tracking_paused_until.saturating_sub(clock::now())).filter(|&left| left > 0);
        let tracking = self.cpus.iter().filter(|_| pause.is_none()).map(|rings| rings.tracking.as_fd());
        let samples = self.cpus.iter().flat_map(|rings| {
            let alarm = rings.reader.as_ref().map(Reader::alarm);
            let samples = (alarm.is_none() || self.are_readers_idle || self.has_silent_departures)
                .then(|| rings.samples.as_fd());
            [alarm, samples].into_iter().flatten()
        });
        let all = tracking.clone().chain(samples).chain(more).chain([other]);
        let mut watched: Vec<_> = all.map(|fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
        let timeout = Duration::from_nanos(pause.unwrap_or(nanoseconds).min(nanoseconds));
        // Each signal to a reader wakes whoever waits for any signal, which costs as much again.
        let awaited = watched.len() - usize::from(self.is_frugal);
        let is_woken = ppoll(&mut watched[..awaited], Some(timeout.into()), None).is_ok();
        let is_ready = |watched: &PollFd| is_woken && watched.any() == Some(true);
        if watched[..tracking.count()].iter().any(is_ready) {
            self.tracking_paused_until = clock::now() + TRACKING_PAUSE;
        }
        watched.get(awaited).is_some() || watched.last().is_some_and(is_ready)
    }

    /// Takes the records stamped up to `until`, which is in the past, and leaves later ones. Whatever
    /// a sample depends on was written before it was taken, so it cannot be left behind.
    pub fn drain(&mut self, sampling: &Sampling, until: u64, batch: &mut Batch) {
        self.thinning.iter_mut().for_each(|thinning| thinning.begin_drain(batch.size()));
        for CpuRings { cpu, samples, tracking, reserve, reader, on_cpu } in &mut self.cpus {
            let mut consume = |raw: Raw, role: Role| {
                match raw.kind {
                    PERF_RECORD_LOST if role == Role::Tracking => batch.push(raw.time, 0, 0, RecordKind::Gap),
                    PERF_RECORD_LOST => self.lost += raw.lost(),
                    PERF_RECORD_THROTTLE => self.throttled += 1,
                    _ if self.duplicates.as_mut().is_some_and(|seen| seen.is_duplicate(&raw, *cpu, role)) => {
                    }
                    PERF_RECORD_SAMPLE if let (Role::Wakings, Some(wakers)) = (role, self.wakers) => {
                        let woken = wakers.thread_in(raw, role, sampling);
                        add_waking(raw, woken, on_cpu.is(raw.tid), sampling, reader.as_mut(), batch);
                    }
                    PERF_RECORD_SAMPLE if let (Role::OuterIds, Some(wakers)) = (role, self.wakers) => {
                        if batch.has_room() {
                            let id = wakers.thread_in(raw, role, sampling);
                            batch.push(raw.time, raw.pid, raw.tid, RecordKind::OuterId(id));
                        }
                    }
                    _ => {
                        if matches!(role, Role::Samples | Role::Departures) {
                            on_cpu.follow(&raw);
                        }
                        self.copied_switches += u64::from(role == Role::Departures);
                        self.rescued += u64::from(role == Role::Reserve);
                        self.threads += i64::from(raw.kind == PERF_RECORD_FORK);
                        self.threads -= i64::from(raw.kind == PERF_RECORD_EXIT);
                        let reader = reader.as_mut().filter(|_| role != Role::Reserve);
                        add(raw, role, sampling, reader, self.thinning.as_mut(), batch);
                    }
                };
            };
            if let Some(reserve) = reserve {
                reserve.find_gaps(samples, sampling, |raw| !self.roles.contains_key(&raw.event));
            }
            for (ring, role) in [(tracking, Role::Tracking), (samples, Role::Samples)] {
                ring.drain(|bytes| {
                    let raw = Raw::new(bytes);
                    let is_due = raw.time <= until;
                    if is_due {
                        consume(raw, self.roles.get(&raw.event).copied().unwrap_or(role));
                    }
                    is_due
                });
            }
            if let Some(reserve) = reserve {
                reserve.drain(sampling, until, |raw| consume(raw, Role::Reserve));
            }
        }
        batch.until = until;
        if let Some(duplicates) = &mut self.duplicates {
            duplicates.forget_ended(batch.until);
        }
    }
}

fn add(
    raw: Raw,
    role: Role,
    sampling: &Sampling,
    reader: Option<&mut Reader>,
    thinning: Option<&mut Thinning>,
    batch: &mut Batch,
) {
    let Raw { time, pid, tid, .. } = raw;
    let mut can_wait = false;
    let (pid, tid, kind) = match raw.kind {
        PERF_RECORD_SAMPLE | PERF_RECORD_SWITCH | PERF_RECORD_SWITCH_CPU_WIDE if !batch.has_room() => {
            batch.lost += u64::from(raw.kind == PERF_RECORD_SAMPLE);
            return;
        }
        PERF_RECORD_SAMPLE if !is_visible(pid, tid) => return,
        PERF_RECORD_SAMPLE => {
            let Some(stands_for) = thinning.map_or(Some(1), |it| it.next(time, batch.size())) else { return };
            if let Some(id) = raw.cgroup(sampling.abilities) {
                batch.push(time, pid, tid, RecordKind::Cgroup(id));
                batch.not_urgent += 1;
            }
            let top = batch.stack_tops.get(&tid).copied();
            let Sampled { period, stack, is_whole } = raw.sample(sampling.abilities, top, &mut batch.stacks);
            batch.stacks.set_calls(stack, reader.and_then(|reader| reader.calls_of(time, tid)));
            can_wait = is_whole && !batch.follows_runtime;
            let kind = match role {
                Role::Departures => RecordKind::Leaving(stack),
                _ => RecordKind::Sample { weight: period.saturating_mul(stands_for), stack },
            };
            (pid, tid, kind)
        }
        PERF_RECORD_SWITCH | PERF_RECORD_SWITCH_CPU_WIDE => {
            (pid, tid, RecordKind::Task(TaskChange::Switch(raw.switch())))
        }
        _ => match raw.change() {
            Some(change) => change,
            None => return,
        },
    };
    if is_visible(pid, tid) {
        batch.push(time, pid, tid, kind);
        batch.not_urgent += usize::from(can_wait);
    }
}

fn add_waking(
    raw: Raw,
    woken: u32,
    is_ours: bool,
    sampling: &Sampling,
    reader: Option<&mut Reader>,
    batch: &mut Batch,
) {
    let Raw { time, pid, tid, .. } = raw;
    if !batch.has_room() {
        batch.lost += 1;
        return;
    }
    let stack = (is_ours && is_visible(pid, tid)).then(|| {
        let stack = raw.sample(sampling.abilities, None, &mut batch.stacks).stack;
        batch.stacks.set_calls(stack, reader.and_then(|reader| reader.calls_of(time, tid)));
        stack
    });
    batch.push(time, pid, tid, RecordKind::Waking { woken, stack });
    batch.not_urgent += 1;
}
