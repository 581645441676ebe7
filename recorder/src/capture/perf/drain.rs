//! Takes the samples and switches of some CPUs out of their rings, into a batch.

use perf_event_open_sys::bindings::*;
use rustc_hash::FxHashMap;
use unspool_core::events::TaskChange;

use super::attributes::Sampling;
use super::duplicates::{Duplicates, Role};
use super::readers::Reader;
use super::records::{Raw, Sampled};
use super::reserve::Reserve;
use super::ring::Ring;
use super::thinning::Thinning;
use super::wakers::{OnCpu, Wakers};
use crate::capture::advice::Advice;
use crate::capture::batch::{Batch, RecordKind, is_visible};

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

/// What is the same for all CPUs during one drain.
pub struct Drain<'a> {
    pub sampling: &'a Sampling,
    pub until: u64,
    pub roles: &'a FxHashMap<u64, Role>,
    pub wakers: Option<Wakers>,
    pub duplicates: &'a Duplicates,
    pub advice: &'a Advice,
}

/// What lasts from one drain of the same CPUs to the next.
#[derive(Default)]
pub struct Lane {
    pub thinning: Option<Thinning>,
    /// Samples that the rings have reported as lost.
    pub lost: u64,
    /// Samples that were taken from a reserve.
    pub rescued: u64,
    pub throttled: u64,
    /// How many stacks were copied as threads left a CPU.
    pub copied_switches: u64,
    /// Samples of which only the words that unwinding reads were taken.
    pub excerpts: u64,
}

impl CpuRings {
    pub fn new(cpu: u32, samples: Ring, tracking: Ring) -> CpuRings {
        CpuRings { cpu, samples, tracking, reserve: None, reader: None, on_cpu: OnCpu::default() }
    }
}

impl Lane {
    pub fn drain(&mut self, cpus: &mut [CpuRings], drain: &Drain, batch: &mut Batch) {
        let &Drain { sampling, until, roles, duplicates, .. } = drain;
        self.thinning.iter_mut().for_each(|thinning| thinning.begin_drain(batch.size()));
        for CpuRings { cpu, samples, reserve, reader, on_cpu, .. } in cpus {
            let mut consume = |raw: Raw, role: Role| match raw.kind {
                PERF_RECORD_LOST => self.lost += raw.lost(),
                PERF_RECORD_THROTTLE => self.throttled += 1,
                _ if duplicates.is_duplicate(&raw, *cpu, role) => {}
                PERF_RECORD_SAMPLE if let (Role::Wakings, Some(wakers)) = (role, drain.wakers) => {
                    let woken = wakers.thread_in(raw, role, sampling);
                    add_waking(raw, woken, on_cpu.is(raw.tid), drain, reader.as_mut(), batch);
                }
                PERF_RECORD_SAMPLE if let (Role::OuterIds, Some(wakers)) = (role, drain.wakers) => {
                    if batch.has_room() {
                        let id = wakers.thread_in(raw, role, sampling);
                        batch.push(raw.time, raw.pid, raw.tid, RecordKind::OuterId(id));
                    }
                }
                _ => {
                    if role != Role::Reserve {
                        on_cpu.follow(&raw);
                    }
                    self.copied_switches += u64::from(role == Role::Departures);
                    self.rescued += u64::from(role == Role::Reserve);
                    self.add(raw, role, drain, reader.as_mut().filter(|_| role != Role::Reserve), batch);
                }
            };
            if let Some(reserve) = reserve {
                reserve.find_gaps(samples, sampling, |raw| !roles.contains_key(&raw.event));
            }
            samples.drain(|bytes| {
                let raw = Raw::new(bytes);
                let is_due = raw.time <= until;
                if is_due {
                    consume(raw, roles.get(&raw.event).copied().unwrap_or(Role::Samples));
                }
                is_due
            });
            if let Some(reserve) = reserve {
                reserve.drain(sampling, until, |raw| consume(raw, Role::Reserve));
            }
        }
    }

    fn add(&mut self, raw: Raw, role: Role, drain: &Drain, reader: Option<&mut Reader>, batch: &mut Batch) {
        let Raw { time, pid, tid, .. } = raw;
        match raw.kind {
            _ if !batch.has_room() => batch.lost += u64::from(raw.kind == PERF_RECORD_SAMPLE),
            _ if !is_visible(pid, tid) => {}
            PERF_RECORD_SAMPLE => self.add_sample(raw, role, drain, reader, batch),
            PERF_RECORD_SWITCH | PERF_RECORD_SWITCH_CPU_WIDE => {
                batch.push(time, pid, tid, RecordKind::Task(TaskChange::Switch(raw.switch())));
            }
            _ => {}
        }
    }

    fn add_sample(
        &mut self,
        raw: Raw,
        role: Role,
        drain: &Drain,
        reader: Option<&mut Reader>,
        batch: &mut Batch,
    ) {
        let (Raw { time, pid, tid, .. }, abilities) = (raw, drain.sampling.abilities);
        let Some(stands_for) = self.thinning.as_mut().map_or(Some(1), |it| it.next(time, batch.size()))
        else {
            return;
        };
        if let Some(id) = raw.cgroup(abilities) {
            batch.push(time, pid, tid, RecordKind::Cgroup(id));
            batch.not_urgent += 1;
        }
        // The calls of a thread that has left are read later, if its stack is still the same as the copy.
        let is_leaving = role == Role::Departures;
        let Sampled { period, stack, is_whole } =
            raw.sample(abilities, drain.advice, !is_leaving, &mut batch.stacks);
        batch.stacks.set_calls(stack, reader.and_then(|reader| reader.calls_of(time, tid)));
        self.excerpts += u64::from(batch.stacks.is_excerpt(stack));
        let kind = match is_leaving {
            true => RecordKind::Leaving(stack),
            false => RecordKind::Sample { weight: period.saturating_mul(stands_for), stack },
        };
        batch.push(time, pid, tid, kind);
        batch.not_urgent += usize::from(is_whole && !drain.advice.follows_runtime);
    }
}

fn add_waking(
    raw: Raw,
    woken: u32,
    is_ours: bool,
    drain: &Drain,
    reader: Option<&mut Reader>,
    batch: &mut Batch,
) {
    let Raw { time, pid, tid, .. } = raw;
    if !batch.has_room() {
        batch.lost += 1;
        return;
    }
    let stack = (is_ours && is_visible(pid, tid)).then(|| {
        let stack = raw.sample(drain.sampling.abilities, drain.advice, false, &mut batch.stacks).stack;
        batch.stacks.set_calls(stack, reader.and_then(|reader| reader.calls_of(time, tid)));
        stack
    });
    batch.push(time, pid, tid, RecordKind::Waking { woken, stack });
    batch.not_urgent += 1;
}
