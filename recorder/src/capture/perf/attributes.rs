//! The events that `-e` names, and the attributes with which each of our perf events is opened.

use perf_event_open_sys::bindings::*;
use unspool_core::events::{Arch, Metric, Run, Unit};

use super::Abilities;
use crate::capture::ARCH;
use crate::capture::clock::SECOND;

/// The general registers, as bits of `sample_regs_user`.
pub const REGISTERS: u64 = match ARCH {
    Arch::X86_64 => 0xff_01ff,
    Arch::Aarch64 => (1 << 33) - 1,
};

/// Enough for a hundred frames or so. There can be two such copies for each wait.
const WAKER_STACK_BYTES: u32 = 16 << 10;

/// What triggers samples.
#[derive(Clone, Copy)]
pub struct Trigger {
    pub name: &'static str,
    kind: u32,
    config: u32,
    pub weight: Weight,
}

/// What a sample stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Weight {
    /// The timer's period.
    Timer,
    /// The events since the sample before.
    Events,
}

const fn software(name: &'static str, config: u32, weight: Weight) -> Trigger {
    Trigger { name, kind: PERF_TYPE_SOFTWARE, config, weight }
}

const fn tracepoint(id: u32) -> Trigger {
    Trigger { name: "tracepoint", kind: PERF_TYPE_TRACEPOINT, config: id, weight: Weight::Events }
}

const fn hardware(name: &'static str, config: u32) -> Trigger {
    Trigger { name, kind: PERF_TYPE_HARDWARE, config, weight: Weight::Events }
}

/// The only measure of CPU time. With a counter, the kernel aims at a rate for each second of wall time,
/// so a thread that sleeps now and then would look hotter than it is.
pub const CPU_CLOCK: Trigger = software("cpu-clock", PERF_COUNT_SW_CPU_CLOCK, Weight::Timer);
const CONTEXT_SWITCHES: Trigger =
    software("context-switches", PERF_COUNT_SW_CONTEXT_SWITCHES, Weight::Events);
const MIGRATIONS: Trigger = software("cpu-migrations", PERF_COUNT_SW_CPU_MIGRATIONS, Weight::Events);
pub const CYCLES: Trigger = hardware("cycles", PERF_COUNT_HW_CPU_CYCLES);

pub const TRIGGERS: [Trigger; 14] = [
    CPU_CLOCK,
    software("page-faults", PERF_COUNT_SW_PAGE_FAULTS, Weight::Events),
    software("minor-faults", PERF_COUNT_SW_PAGE_FAULTS_MIN, Weight::Events),
    software("major-faults", PERF_COUNT_SW_PAGE_FAULTS_MAJ, Weight::Events),
    CONTEXT_SWITCHES,
    MIGRATIONS,
    CYCLES,
    hardware("instructions", PERF_COUNT_HW_INSTRUCTIONS),
    hardware("cache-references", PERF_COUNT_HW_CACHE_REFERENCES),
    hardware("cache-misses", PERF_COUNT_HW_CACHE_MISSES),
    hardware("branches", PERF_COUNT_HW_BRANCH_INSTRUCTIONS),
    hardware("branch-misses", PERF_COUNT_HW_BRANCH_MISSES),
    hardware("stalled-cycles-frontend", PERF_COUNT_HW_STALLED_CYCLES_FRONTEND),
    hardware("stalled-cycles-backend", PERF_COUNT_HW_STALLED_CYCLES_BACKEND),
];

impl Trigger {
    /// Also knows perf's other spellings.
    pub fn named(name: &str) -> Option<Trigger> {
        let name = match name {
            "task-clock" => "cpu-clock",
            "faults" => "page-faults",
            "cs" => "context-switches",
            "migrations" => "cpu-migrations",
            "cpu-cycles" => "cycles",
            "branch-instructions" => "branches",
            name => name,
        };
        TRIGGERS.into_iter().find(|trigger| trigger.name == name)
    }

    pub fn metric(self) -> Metric {
        let unit = if self.weight == Weight::Events { Unit::Count } else { Unit::Nanoseconds };
        Metric { event: self.name.into(), unit }
    }

    pub fn is_hardware(self) -> bool {
        self.kind == PERF_TYPE_HARDWARE
    }

    pub fn fires_only_in_kernel(self) -> bool {
        [CONTEXT_SWITCHES.name, MIGRATIONS.name].contains(&self.name)
    }
}

/// How samples are taken.
#[derive(Clone, Copy)]
pub struct Sampling {
    pub trigger: Trigger,
    pub frequency: u32,
    pub stack_size: u32,
    pub abilities: Abilities,
}

impl Sampling {
    pub fn period(&self) -> u64 {
        SECOND / u64::from(self.frequency)
    }

    pub fn describe(&self, run: &mut Run) {
        run.sampler = "perf".into();
        run.metrics = vec![self.trigger.metric()];
        run.frequency = self.frequency;
        run.stack_size = self.stack_size;
        run.kernel_samples = self.abilities.kernel;
    }

    /// The event that takes the samples, and reports switches if asked to.
    pub fn samples(&self, switches: bool) -> perf_event_attr {
        let mut attributes = self.stacks(self.trigger);
        if self.trigger.weight == Weight::Timer {
            attributes.sample_period = self.period();
        } else {
            attributes.set_freq(1);
            attributes.sample_freq = self.frequency.into();
        }
        attributes.set_context_switch(switches.into());
        attributes
    }

    /// The event that takes a thread's stack each time it leaves a CPU.
    pub fn departures(&self) -> perf_event_attr {
        let mut attributes = self.stacks(CONTEXT_SWITCHES);
        attributes.sample_period = 1;
        attributes
    }

    /// The event that takes a thread's stack each time it wakes another.
    pub fn wakings(&self, id: u32) -> perf_event_attr {
        let mut attributes = self.stacks(tracepoint(id));
        attributes.sample_period = 1;
        attributes.sample_stack_user = self.stack_size.min(WAKER_STACK_BYTES);
        // How the kernel wakes a thread tells nothing, and takes it longer to unwind than all the rest.
        attributes.set_exclude_callchain_kernel(1);
        attributes
    }

    fn stacks(&self, trigger: Trigger) -> perf_event_attr {
        let kernel = self.abilities.kernel;
        let mut attributes = sampled(trigger, self.abilities);
        attributes.sample_type |= u64::from(PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);
        attributes.sample_type |= if self.abilities.cgroups { PERF_SAMPLE_CGROUP.into() } else { 0 };
        attributes.sample_regs_user = REGISTERS;
        attributes.sample_stack_user = self.stack_size;
        attributes.set_exclude_callchain_kernel((!kernel).into());
        // Some hardware counters refuse this flag, and they stand still in an idle CPU anyway.
        attributes.set_exclude_idle((!trigger.is_hardware()).into());
        attributes
    }
}

/// The event that reports each hit of a tracepoint, without a stack.
pub fn traced(id: u32, abilities: Abilities) -> perf_event_attr {
    let mut attributes = sampled(tracepoint(id), abilities);
    attributes.sample_period = 1;
    attributes
}

/// The fields with which every sample begins, as `Raw::head` reads them.
fn sampled(trigger: Trigger, Abilities { kernel, lost_count, unswapped, .. }: Abilities) -> perf_event_attr {
    let mut attributes = base(trigger.kind, trigger.config);
    attributes.sample_type |= u64::from(PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN);
    attributes.sample_type |= if unswapped { PERF_SAMPLE_READ.into() } else { 0 };
    attributes.sample_type |= if kernel { PERF_SAMPLE_RAW.into() } else { 0 };
    attributes.read_format = if lost_count { PERF_FORMAT_LOST.into() } else { 0 };
    attributes.set_exclude_kernel((!kernel).into());
    attributes.set_exclude_hv((!kernel).into());
    attributes.set_exclude_callchain_kernel(1);
    attributes.set_exclude_callchain_user(1);
    attributes
}

/// The event that reports threads and mappings, and counts CPU time.
pub fn tracking(abilities: Abilities) -> perf_event_attr {
    let mut attributes = cpu_counter();
    attributes.set_mmap(1);
    attributes.set_mmap2(1);
    attributes.set_build_id(abilities.build_ids.into());
    attributes.set_comm(1);
    attributes.set_comm_exec(1);
    attributes.set_task(1);
    attributes
}

pub fn cpu_counter() -> perf_event_attr {
    base(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK)
}

pub fn ring_owner(watermark: u32) -> perf_event_attr {
    let mut attributes = base(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    attributes.set_watermark(1);
    attributes.wakeup_watermark = watermark;
    attributes
}

/// A disabled event that any user may open, whose records all carry their thread, time and event.
fn base(kind: u32, config: u32) -> perf_event_attr {
    let mut attributes = perf_event_attr {
        type_: kind,
        config: config.into(),
        sample_type: (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME).into(),
        clockid: libc::CLOCK_MONOTONIC,
        ..Default::default()
    };
    attributes.set_disabled(1);
    attributes.set_exclude_kernel(1);
    attributes.set_exclude_hv(1);
    attributes.set_use_clockid(1);
    attributes.set_sample_id_all(1);
    attributes
}
