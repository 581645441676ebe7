//! What this kernel supports and allows us, found by opening events on ourselves.

use std::fs;

use anyhow::{Context, Result};

use super::attributes::{self, CPU_CLOCK, Sampling, Trigger};
use super::event::{PerfEvent, Subject};

#[derive(Clone, Copy, Default)]
pub struct Abilities {
    /// Samples may be taken in the kernel.
    pub kernel: bool,
    /// Mappings come with their build ids (Linux 5.12).
    pub(super) build_ids: bool,
    /// An event counts the records that it lost (6.0).
    pub(super) lost_count: bool,
    /// Inherited events may put their count in samples (6.12). That stops the kernel from swapping the
    /// events of parent and child, by which a shell that forks all the time would lose its samples.
    pub(super) unswapped: bool,
    /// Samples say which cgroup they were taken in.
    pub(super) cgroups: bool,
}

impl Abilities {
    /// Fails if perf events are denied altogether.
    pub fn probe() -> nix::Result<Abilities> {
        let mut known = Abilities::default();
        known.try_sampling(CPU_CLOCK, None)?;
        let works = |wanted: Abilities| wanted.try_sampling(CPU_CLOCK, None).is_ok();
        known.kernel = works(Abilities { kernel: true, ..known });
        known.lost_count = works(Abilities { lost_count: true, ..known });
        known.unswapped = works(Abilities { unswapped: true, ..known });
        known.cgroups = works(Abilities { cgroups: true, ..known });
        let tracking = attributes::tracking(Abilities { build_ids: true, ..known });
        known.build_ids = PerfEvent::open(tracking, Subject::Ourselves, None).is_ok();
        Ok(known)
    }

    pub fn has_cycle_counter(self) -> bool {
        online_cpus().is_ok_and(|cpus| self.check(attributes::CYCLES, &cpus).is_ok())
    }

    pub fn may_record_machine(self) -> bool {
        let first = online_cpus().ok().and_then(|cpus| cpus.first().copied());
        PerfEvent::open(attributes::cpu_counter(), Subject::Everything, first).is_ok()
    }

    /// Tries every CPU, since those of one machine can differ.
    pub(super) fn check(self, trigger: Trigger, cpus: &[u32]) -> nix::Result<()> {
        cpus.iter().try_for_each(|&cpu| self.try_sampling(trigger, Some(cpu)))
    }

    fn try_sampling(self, trigger: Trigger, cpu: Option<u32>) -> nix::Result<()> {
        let mut attributes =
            Sampling { trigger, frequency: 1, stack_size: 8, abilities: self }.samples(false);
        attributes.set_inherit(1);
        PerfEvent::open(attributes, Subject::Ourselves, cpu).map(drop)
    }
}

pub fn online_cpus() -> Result<Vec<u32>> {
    const PATH: &str = "/sys/devices/system/cpu/online";
    let list = fs::read_to_string(PATH).with_context(|| format!("cannot read {PATH}; is /sys mounted?"))?;
    let mut cpus = Vec::new();
    for range in list.trim().split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        cpus.extend(first.parse::<u32>()?..=last.parse()?);
    }
    Ok(cpus)
}
