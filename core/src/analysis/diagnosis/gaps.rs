//! What a run's samples do not cover, and why. A cause is named only as far as the recording holds
//! evidence for it, and the rest is said to be unknown.

use super::interference;
use crate::analysis::text::{counted, duration, grouped};
use crate::events::{Finding, FindingKind, Unit};
use crate::profile::RunInfo;

const SECOND: u64 = 1_000_000_000;
/// Throttling ends at the kernel's next tick, and it ticks at least 100 times a second.
const LONGEST_THROTTLE: u64 = SECOND / 100;

/// A run, and what came of its samples.
pub struct Coverage<'a> {
    pub info: &'a RunInfo,
    /// The weight of the samples of running threads.
    pub sampled_ns: u64,
    pub lost_samples: u64,
}

/// CPU time that was used but not sampled, for one reason.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shortfall {
    pub nanoseconds: u64,
    /// The cause, and what helps.
    pub cause: String,
}

impl Coverage<'_> {
    /// Largest first. A part within sampling error is left out.
    pub fn shortfalls(&self) -> Vec<Shortfall> {
        let RunInfo { run, totals, .. } = self.info;
        let Some(cpu) = totals.cpu.filter(|_| self.info.is_timed()) else { return Vec::new() };
        let unwatched = self.time_of(FindingKind::Unwatched);
        let lost = self.lost_samples.saturating_mul(self.info.run.period()).saturating_sub(unwatched);
        let lost_cause = format!("lost samples, which found the buffers full; {}", self.loss_remedy());
        let system = if run.sampler == "perf" && !run.kernel_samples { cpu.system_ns } else { 0 };
        // Each with the most that it can account for, those that are measured best first.
        let causes = [
            (unwatched, "time during which the recorder was stopped or had no CPU; record again"),
            (lost, &lost_cause),
            (
                self.time_of(FindingKind::UncaughtBursts),
                "short bursts of work that ptrace did not catch; raise -F, or allow perf events",
            ),
            (
                self.time_of(FindingKind::BriefThreads),
                "threads and processes shorter than a period, and the last moments of others; raise -F, or \
                 record their cgroup with -a",
            ),
            (system, "system time, which takes sudo or kernel.perf_event_paranoid=1 to sample"),
            (
                if run.sampler == "perf" && !run.kernel_samples {
                    self.time_of(FindingKind::UnsplitTime)
                } else {
                    0
                },
                "time of processes that nobody waited for, which may be system time; sampling that takes sudo",
            ),
            (
                totals.throttled.saturating_mul(LONGEST_THROTTLE),
                "time during which the kernel throttled sampling; lower -F",
            ),
            (self.time_of(FindingKind::StolenTime), "time that the host took from this virtual machine"),
            (u64::MAX, "time that no sample fell in, for an unknown reason"),
        ];
        let noise = least_shortfall(self.info);
        let mut gap = cpu.total_ns().saturating_sub(self.sampled_ns);
        let mut found = Vec::new();
        for (most, cause) in causes {
            let nanoseconds = most.min(gap);
            if nanoseconds > noise {
                gap -= nanoseconds;
                found.push(Shortfall { nanoseconds, cause: cause.into() });
            }
        }
        found.sort_by_key(|part| std::cmp::Reverse(part.nanoseconds));
        found
    }

    /// A sentence for each thing that the run lacks beside its shortfalls.
    pub fn notes(&self) -> Vec<String> {
        let has_no_shortfalls = self.info.totals.cpu.is_none() || !self.info.is_timed();
        let losses = (has_no_shortfalls && self.lost_samples > 0 && self.info.run.sampler == "perf")
            .then(|| format!("To lose fewer samples, {}.", self.loss_remedy()));
        let notes =
            self.info.findings.iter().filter_map(|it| note(it).or_else(|| interference::note(self.info, it)));
        notes.chain(losses).collect()
    }

    /// For a run without samples. Empty where its shortfalls or notes tell why.
    pub fn why_no_samples(&self) -> String {
        let RunInfo { run, totals, .. } = self.info;
        let was_busy = |kind| self.time_of(kind) > 0;
        let work_was_left_out = self.info.finding(FindingKind::LeftRunning).is_some()
            || was_busy(FindingKind::NotAttached)
            || was_busy(FindingKind::NotPermitted);
        if work_was_left_out || self.lost_samples > 0 || !self.shortfalls().is_empty() {
            return String::new();
        }
        match (run.metrics.first(), totals.cpu) {
            (_, None) if totals.duration_ns == 0 && totals.exit_status.is_some() => {
                "The program ended before sampling began. Shorten --delay.".into()
            }
            (Some(metric), _) if metric.unit == Unit::Count => format!("No {} were sampled.", metric.event),
            (_, Some(cpu)) if cpu.total_ns() == 0 => {
                "No CPU time was used. Record for longer, or add --off-cpu to see waiting.".into()
            }
            (_, Some(cpu)) if cpu.total_ns() <= least_time(self.info) => format!(
                "Only {} of CPU time was used, too little to be sampled. Record for longer, raise -F, or \
                 add --off-cpu to see waiting.",
                duration(cpu.total_ns())
            ),
            _ => "The recording does not tell why.".into(),
        }
    }

    fn loss_remedy(&self) -> &'static str {
        match self.info.finding(FindingKind::SmallBuffers) {
            Some(_) => "raise `ulimit -l`, which kept the buffers small, or lower -F or --stack-size",
            None => "lower -F or --stack-size",
        }
    }

    fn time_of(&self, kind: FindingKind) -> u64 {
        self.info.finding(kind).map_or(0, |finding| finding.nanoseconds)
    }
}

/// So little time can go unsampled by chance.
pub(super) fn least_time(info: &RunInfo) -> u64 {
    5 * info.run.period()
}

/// And so little is within a run's sampling error.
pub(super) fn least_shortfall(info: &RunInfo) -> u64 {
    info.totals.cpu.map_or(0, |cpu| cpu.total_ns() / 25).max(least_time(info))
}

fn note(finding: &Finding) -> Option<String> {
    let processes = match (finding.count, finding.programs.join(", ")) {
        (1, names) if names.is_empty() => "1 process".into(),
        (count, names) if names.is_empty() => format!("{} processes", grouped(count)),
        (1, names) => format!("1 process ({names})"),
        (count, names) => format!("{} processes ({names})", grouped(count)),
    };
    let program = if finding.programs.is_empty() { "a program".into() } else { finding.programs.join(", ") };
    let work = match finding.nanoseconds {
        0 => String::new(),
        time => format!(", using at least {} of CPU time meanwhile", duration(time)),
    };
    Some(match finding.kind {
        FindingKind::LeftRunning => format!(
            "Left out: the rest of {processes} that outlived the program. Record with --children to go on \
             until its last descendant ends."
        ),
        FindingKind::OutlivedTarget => {
            format!("Left out: the rest of {processes} that outlived the target or the recording.")
        }
        FindingKind::NotAttached => format!(
            "Left out: {processes} that the target had started before{work}. Record with --children to \
             include them."
        ),
        FindingKind::NotPermitted => format!(
            "Left out: {processes} that the recorder may not observe{work}. Record with sudo to include them."
        ),
        FindingKind::Unreadable => format!(
            "Stacks are missing for {processes}: the kernel refused to show its memory, as it does once a \
             program is undumpable or has changed its user, or under a seccomp filter. Record with sudo, or allow perf events."
        ),
        FindingKind::LoweredRate => format!(
            "The recorder fell behind, and lowered its rate meanwhile: it passed over {}, evenly, and those that it \
             kept weigh for them. The total holds, but each share is less exact. Lower -F or --stack-size.",
            counted(finding.count, "sample")
        ),
        FindingKind::PythonUnknown => format!(
            "Python functions are not shown for {program}: only usual builds of CPython 3.9 to 3.15 can be read."
        ),
        FindingKind::PythonUnreadable => format!(
            "Python functions are not shown for {program}: the kernel refused to show its memory. Record with \
             sudo, or start it under the recorder."
        ),
        FindingKind::KernelHiddenBySetting => "Kernel frames have no names, because kernel.kptr_restrict=2 \
             hides the kernel's addresses. For names, record after `sudo sysctl kernel.kptr_restrict=1`."
            .into(),
        FindingKind::KernelHiddenFromUser => "Kernel frames have no names, because the kernel hides its \
             addresses from a recorder without CAP_SYSLOG. For names, record with sudo, or in Docker with \
             `--cap-add SYSLOG`."
            .into(),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::events::{CpuUsage, Metric, Run, Totals};

    const MS: u64 = 1_000_000;

    fn run_of_a_second(findings: &[(FindingKind, u64)]) -> RunInfo {
        let metrics = vec![Metric { event: "cpu-clock".into(), unit: Unit::Nanoseconds }];
        let cpu = Some(CpuUsage { user_ns: 700 * MS, system_ns: 300 * MS });
        let finding = |&(kind, time): &(_, u64)| Finding { nanoseconds: time * MS, ..Finding::new(kind) };
        RunInfo {
            run: Run { sampler: "perf".into(), frequency: 1000, metrics, ..Run::default() },
            totals: Totals { cpu, ..Totals::default() },
            findings: findings.iter().map(finding).collect(),
            ..RunInfo::default()
        }
    }

    #[track_caller]
    fn check(info: &RunInfo, sampled: u64, lost_samples: u64, expected: &[(u64, &str)]) {
        let found = Coverage { info, sampled_ns: sampled * MS, lost_samples }.shortfalls();
        let matches = |(part, (time, words)): (&Shortfall, &(u64, &str))| {
            part.nanoseconds == time * MS && part.cause.contains(words)
        };
        assert!(found.len() == expected.len() && found.iter().zip(expected).all(matches), "{found:?}");
    }

    #[test]
    fn a_gap_has_only_the_causes_that_there_is_evidence_for() {
        let plain = run_of_a_second(&[]);
        check(&plain, 980, 0, &[]);
        check(&plain, 690, 0, &[(300, "system time")]);
        check(&plain, 100, 100, &[(500, "unknown"), (300, "system time"), (100, "full; lower -F")]);

        let seen = run_of_a_second(&[(FindingKind::BriefThreads, 200), (FindingKind::StolenTime, 120)]);
        check(&seen, 300, 0, &[(300, "system time"), (200, "shorter than"), (120, "host"), (80, "unknown")]);
    }

    #[test]
    fn lost_samples_have_the_remedy_that_fits() {
        check(&run_of_a_second(&[(FindingKind::SmallBuffers, 0)]), 600, 400, &[(400, "`ulimit -l`")]);
        check(&run_of_a_second(&[(FindingKind::Unwatched, 400)]), 600, 400, &[(400, "recorder was stopped")]);
    }

    #[test]
    fn a_program_is_called_idle_only_if_it_was() {
        let why = |info: &RunInfo| Coverage { info, sampled_ns: 0, lost_samples: 0 }.why_no_samples();
        let mut info = run_of_a_second(&[]);
        assert_eq!(why(&info), "");
        info.totals.cpu = None;
        assert_eq!(why(&info), "The recording does not tell why.");
        info.totals.cpu = Some(CpuUsage { user_ns: 2 * MS, system_ns: 0 });
        assert!(why(&info).contains("raise -F"));
        info.findings.push(Finding::new(FindingKind::LeftRunning));
        assert_eq!(why(&info), "");
    }
}
