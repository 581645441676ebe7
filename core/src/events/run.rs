//! What is known about a recording as a whole: before it starts, and after it ends.

use serde::{Deserialize, Serialize};

use super::Arch;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Metric {
    /// The event, as `-e` names it.
    pub event: String,
    pub unit: Unit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unit {
    Nanoseconds,
    /// Occurrences of the event.
    Count,
}

/// How a recording stores stacks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum StackMode {
    /// Only the words of each copy that point at code or further up the stack.
    #[default]
    Pointers,
    Full,
    /// Already unwound.
    Frames,
}

/// Written last, so a recording that was cut short has none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Totals {
    pub duration_ns: u64,
    /// The CPU time that the recorded programs really used, where known.
    pub cpu: Option<CpuUsage>,
    /// How often the kernel paused sampling because it took too long.
    pub throttled: u64,
    pub exit_status: Option<i32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CpuUsage {
    pub user_ns: u64,
    pub system_ns: u64,
}

/// CPU time that was used but not sampled, for one reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shortfall {
    pub nanoseconds: u64,
    /// The cause, and what helps.
    pub cause: &'static str,
}

impl Totals {
    /// Why samples that weigh `sampled_ns` fall short of the CPU time used, largest cause first. A
    /// gap within sampling error has none.
    pub fn shortfalls(&self, run: &Run, sampled_ns: u64, lost_samples: u64) -> Vec<Shortfall> {
        let Some(cpu) = self.cpu else { return Vec::new() };
        let period = 1_000_000_000 / u64::from(run.frequency.max(1));
        let noise = (cpu.total_ns() / 25).max(5 * period);
        let is_perf = run.sampler == "perf";
        let unsampled_kernel = if is_perf && !run.kernel_samples { cpu.system_ns } else { 0 };
        let rest = match (self.throttled, is_perf) {
            (1.., _) => "the kernel throttled sampling; lower -F",
            (0, true) => {
                "threads and processes shorter than a period; raise -F, or record their cgroup with -a"
            }
            (0, false) => "threads that ended or slept before they could be interrupted; raise -F",
        };
        let causes = [
            (lost_samples.saturating_mul(period), "lost samples; lower -F or --stack-size"),
            (unsampled_kernel, "system time, which takes sudo or kernel.perf_event_paranoid=1 to sample"),
            (u64::MAX, rest),
        ];
        let mut gap = cpu.total_ns().saturating_sub(sampled_ns);
        let explain = |(most, cause): (u64, _)| {
            let nanoseconds = most.min(gap);
            gap -= nanoseconds;
            Shortfall { nanoseconds, cause }
        };
        let mut found: Vec<_> =
            causes.into_iter().map(explain).filter(|part| part.nanoseconds > noise).collect();
        found.sort_by_key(|part| std::cmp::Reverse(part.nanoseconds));
        found
    }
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

impl std::iter::Sum for CpuUsage {
    fn sum<I: Iterator<Item = CpuUsage>>(parts: I) -> CpuUsage {
        parts.fold(CpuUsage::default(), |sum, part| CpuUsage {
            user_ns: sum.user_ns.saturating_add(part.user_ns),
            system_ns: sum.system_ns.saturating_add(part.system_ns),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;

    #[test]
    fn a_gap_is_split_among_its_causes() {
        let run = Run { sampler: "perf".into(), frequency: 1000, ..Run::default() };
        let totals =
            Totals { cpu: Some(CpuUsage { user_ns: 700 * MS, system_ns: 300 * MS }), ..Totals::default() };
        let parts = |sampled: u64, lost| {
            let parts = totals.shortfalls(&run, sampled * MS, lost).into_iter();
            parts.map(|part| (part.nanoseconds / MS, &part.cause[..6])).collect::<Vec<_>>()
        };
        assert_eq!(parts(980, 0), []);
        assert_eq!(parts(690, 0), [(300, "system")]);
        assert_eq!(parts(100, 100), [(500, "thread"), (300, "system"), (100, "lost s")]);
    }
}
