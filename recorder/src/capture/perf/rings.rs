//! The rings of all CPUs, as large as the kernel allows: waiting for them, and having them drained.

use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use anyhow::{Result, bail};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, ppoll};
use perf_event_open_sys::bindings::*;
use rustc_hash::FxHashMap;

use super::attributes::Sampling;
use super::choices::DEFAULT_FREQUENCY;
use super::drain::{CpuRings, Drain};
use super::duplicates::{Duplicates, Role};
use super::lanes::Lanes;
use super::readers::Reader;
use super::records::Raw;
use super::reserve::{self, Reserve};
use super::ring::Ring;
use super::wakers::Wakers;
use crate::capture::batch::{Batch, RecordKind, is_visible, withdraw_outdated};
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
    /// They wake no reader if they cover our own threads, since its own would wake it again, for ever.
    pub has_silent_departures: bool,
    pub duplicates: Duplicates,
    pub lanes: Lanes,
    /// The threads that write to them. During a drain, an end can be seen before its birth.
    pub threads: i64,
    /// Whether the limit on locked memory made them smaller than we wanted.
    pub are_limited: bool,
    tracking_paused_until: u64,
    pub is_frugal: bool,
    /// They then get no signals, and sound no alarm.
    pub are_readers_idle: bool,
}

impl Rings {
    /// Aims for a tenth of a second of samples, or as much as may be locked in memory.
    pub fn allocate(
        cpus: &[u32],
        samples_a_second: u32,
        with_reserve: bool,
        is_frugal: bool,
    ) -> Result<Rings> {
        let (wanted, share) = (wanted_ring(samples_a_second), largest_ring(cpus.len()));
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

    /// Rings that `Ring::write` fills, as large as `allocate` makes them at the default rate.
    pub fn in_memory(cpus: u32) -> Result<Rings> {
        let size = largest_ring(cpus as usize).min(wanted_ring(DEFAULT_FREQUENCY));
        let of_cpu = |cpu| Ok(CpuRings::new(cpu, Ring::in_memory(size)?, Ring::in_memory(size / 16)?));
        Ok(Rings::of((0..cpus).map(of_cpu).collect::<Result<_>>()?))
    }

    fn of(cpus: Vec<CpuRings>) -> Rings {
        Rings { lanes: Lanes::new(cpus.len()), cpus, ..Rings::default() }
    }

    /// Halves the size until the rings may be locked in memory. `pair` makes a CPU's for samples and for tracking.
    fn at_most(
        cpus: &[u32],
        mut size: usize,
        pair: impl Fn(u32, usize) -> nix::Result<(Ring, Ring)>,
    ) -> Result<Rings> {
        let mut are_limited = false;
        loop {
            let of_cpu =
                |&cpu: &u32| pair(cpu, size).map(|(samples, tracking)| CpuRings::new(cpu, samples, tracking));
            match cpus.iter().map(of_cpu).collect() {
                Ok(cpus) => return Ok(Rings { are_limited, ..Rings::of(cpus) }),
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
        let Rings { cpus, roles, wakers, duplicates, lanes, threads, .. } = self;
        let known = batch.records.len();
        for CpuRings { cpu, tracking, .. } in &mut *cpus {
            tracking.drain(|bytes| {
                let raw = Raw::new(bytes);
                let is_due = raw.time <= until;
                if is_due && !duplicates.is_duplicate(&raw, *cpu, Role::Tracking) {
                    *threads +=
                        i64::from(raw.kind == PERF_RECORD_FORK) - i64::from(raw.kind == PERF_RECORD_EXIT);
                    add_change(raw, batch);
                }
                is_due
            });
        }
        let mut advice = std::mem::take(&mut batch.advice);
        withdraw_outdated(&mut advice, &batch.records[known..]);
        lanes.drain(
            cpus,
            &Drain { sampling, until, roles, wakers: *wakers, duplicates, advice: &advice },
            batch,
        );
        (batch.until, batch.advice) = (until, advice);
        duplicates.forget_ended(until);
    }
}

fn wanted_ring(samples_a_second: u32) -> usize {
    (samples_a_second as usize / 10 * MOST_STACK_BYTES as usize).next_power_of_two()
}

fn largest_ring(cpus: usize) -> usize {
    1 << (ALL_RINGS / cpus).ilog2()
}

fn add_change(raw: Raw, batch: &mut Batch) {
    match raw.change() {
        _ if raw.kind == PERF_RECORD_LOST => batch.push(raw.time, 0, 0, RecordKind::Gap),
        Some((pid, tid, kind)) if is_visible(pid, tid) => batch.push(raw.time, pid, tid, kind),
        _ => {}
    }
}
