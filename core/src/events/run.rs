//! What is known about a recording as a whole: before it starts, and after it ends.

use super::Arch;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Run {
    pub arch: Arch,
    /// The program and its arguments; empty when attached or recording the whole machine.
    pub command: Vec<String>,
    pub host: String,
    pub kernel_release: String,
    pub started_unix_seconds: u64,
    /// `perf`, `ptrace`, or the kind of file that was imported.
    pub sampler: String,
    /// What the samples' weights count. A sample names one by index.
    pub metrics: Vec<Metric>,
    /// Samples a second; zero if unknown or not sampled by rate.
    pub frequency: u32,
    pub stacks: StackMode,
    /// The most bytes that a sample's copy holds.
    pub stack_size: u32,
    /// Whether unwind information and names are in the file.
    pub embedded: bool,
    /// Whether time in the kernel was sampled.
    pub kernel_samples: bool,
    /// Whether waiting threads were sampled.
    pub off_cpu: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Metric {
    /// The event, as `-e` names it.
    pub event: String,
    pub unit: Unit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Nanoseconds,
    /// Occurrences of the event.
    Count,
}

/// How a recording stores stacks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StackMode {
    /// Only the words of each copy that point at code or further up the stack.
    #[default]
    Pointers,
    Full,
    /// Already unwound.
    Frames,
}

/// What the recorded machine's clock showed when the run began.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Clock {
    pub unix_microseconds: u64,
    /// How far its local time was ahead of UTC.
    pub utc_offset_seconds: i32,
}

impl Clock {
    /// Whether it shows a time before the year 2200, in a zone that exists.
    pub fn is_plausible(self) -> bool {
        self.unix_microseconds < 7_258_118_400_000_000 && self.utc_offset_seconds.unsigned_abs() < 24 * 3600
    }
}

/// Written last, so a recording that was cut short has none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub duration_ns: u64,
    /// The CPU time that the recorded programs really used, where known.
    pub cpu: Option<CpuUsage>,
    /// How often the kernel paused sampling because it took too long.
    pub throttled: u64,
    pub exit_status: Option<i32>,
}

impl Totals {
    /// Those of two stretches of time together.
    pub fn followed_by(self, later: Totals) -> Totals {
        Totals {
            duration_ns: self.duration_ns.saturating_add(later.duration_ns),
            cpu: self.cpu.zip(later.cpu).map(|(earlier, later)| earlier + later),
            throttled: self.throttled.saturating_add(later.throttled),
            exit_status: later.exit_status,
        }
    }

    /// What has been added to them since an `earlier` moment of the same run.
    pub fn since(&self, earlier: &Totals) -> Totals {
        // The split between user and system time is an estimate, which can go back.
        let used = |(now, before): (CpuUsage, CpuUsage)| {
            let total = now.total_ns().saturating_sub(before.total_ns());
            let system_ns = now.since(before).system_ns.min(total);
            CpuUsage { user_ns: total - system_ns, system_ns }
        };
        Totals {
            duration_ns: self.duration_ns.saturating_sub(earlier.duration_ns),
            cpu: self.cpu.zip(earlier.cpu).map(used),
            throttled: self.throttled.saturating_sub(earlier.throttled),
            exit_status: self.exit_status,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CpuUsage {
    pub user_ns: u64,
    pub system_ns: u64,
}

impl CpuUsage {
    pub fn total_ns(self) -> u64 {
        self.user_ns.saturating_add(self.system_ns)
    }

    pub fn since(self, earlier: CpuUsage) -> CpuUsage {
        CpuUsage {
            user_ns: self.user_ns.saturating_sub(earlier.user_ns),
            system_ns: self.system_ns.saturating_sub(earlier.system_ns),
        }
    }
}

impl std::ops::Add for CpuUsage {
    type Output = CpuUsage;

    fn add(self, other: CpuUsage) -> CpuUsage {
        CpuUsage {
            user_ns: self.user_ns.saturating_add(other.user_ns),
            system_ns: self.system_ns.saturating_add(other.system_ns),
        }
    }
}

impl std::iter::Sum for CpuUsage {
    fn sum<I: Iterator<Item = CpuUsage>>(parts: I) -> CpuUsage {
        parts.fold(CpuUsage::default(), std::ops::Add::add)
    }
}

impl Run {
    /// What stands for the sampler of each kind of imported file.
    pub const FOLDED: &str = "folded";
    pub const PERF_DATA: &str = "perf.data";
    pub const PERF_SCRIPT: &str = "perf script";
    pub const UNTIMED_PERF_SCRIPT: &str = "perf script without times";
    pub const PPROF: &str = "pprof";
    pub const CORE: &str = "core";
    pub const MINIDUMP: &str = "minidump";
    /// The same for a look at a process that went on afterwards.
    pub const LIVE: &str = "live process";
    /// What a run of those three counts.
    pub const THREADS: &str = "threads";
    /// The event of a pprof profile's CPU time.
    pub const PPROF_CPU: &str = "cpu-clock";
    /// The type of sample that has a pprof profile's waiting time.
    pub const PPROF_WAITS: &str = "off_cpu";
    /// The kernel's limit on `stack_size`.
    pub const MOST_STACK_BYTES: u32 = 65528;

    /// One that is a single snapshot, and counts the threads in it.
    pub fn of_snapshot(sampler: &str, arch: Arch) -> Run {
        let metrics = vec![Metric { event: Run::THREADS.into(), unit: Unit::Count }];
        Run { arch, sampler: sampler.into(), metrics, stacks: StackMode::Frames, ..Run::default() }
    }

    pub fn is_snapshot(&self) -> bool {
        self.is_dump() || self.sampler == Run::LIVE
    }

    /// Whether its stacks are unwound from a file that needs the binaries for that.
    pub fn is_dump(&self) -> bool {
        [Run::CORE, Run::MINIDUMP].contains(&self.sampler.as_str())
    }

    /// The nanoseconds from one sample to the next. A second if the rate is unknown.
    pub fn period(&self) -> u64 {
        1_000_000_000 / u64::from(self.frequency.max(1))
    }

    /// Whether its samples say when they were taken.
    pub fn has_times(&self) -> bool {
        self.sampler == Run::PERF_SCRIPT || !self.has_only_names() && !self.is_snapshot()
    }

    /// Whether its waits weigh their length. Folded stacks have only counts.
    pub fn times_waits(&self) -> bool {
        self.has_times() || self.has_sums()
    }

    /// Whether it has only a sum for each stack, as pprof does: no single waits, and no causes of them.
    pub fn has_sums(&self) -> bool {
        self.sampler == Run::PPROF
    }

    /// Whether another tool unwound and named its stacks, which then do not say if they are whole.
    pub fn has_only_names(&self) -> bool {
        [Run::FOLDED, Run::PERF_SCRIPT, Run::UNTIMED_PERF_SCRIPT, Run::PPROF].contains(&self.sampler.as_str())
    }

    /// Whether an event of its samples measures CPU time. A pprof profile can have other times, such as delays.
    pub fn is_clock(&self, metric: &Metric) -> bool {
        metric.unit == Unit::Nanoseconds && (self.sampler != Run::PPROF || metric.event == Run::PPROF_CPU)
    }
}
