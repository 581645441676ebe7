//! What was recorded: runs, processes, threads and modules.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::analysis::Analysis;
use super::processes::ProcessSummary;
use crate::analysis::diagnosis::{self, Coverage, Warning, WarningKind};
use crate::analysis::query::{Measure, Query, StackCounts, Tally};
use crate::events::{CpuUsage, ModuleId, ModuleKind, Run};
use crate::profile::{ModuleInfo, RunInfo, StackNode, ThreadId};

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Overview {
    pub duration: u64,
    pub samples: usize,
    pub lost: u64,
    /// The CPU time that the programs used, where that is known of every run.
    pub cpu_ns: Option<u64>,
    /// The part of it that samples cover.
    pub sampled_ns: u64,
    /// The default comes first.
    pub measures: Vec<Measure>,
    /// One for each of `measures`.
    pub totals: Vec<u64>,
    pub runs: Vec<RunSummary>,
    /// Busiest first, as are their threads.
    pub processes: Vec<ProcessSummary>,
    /// Those that lack something come first, by the samples that it affects.
    pub modules: Vec<ModuleSummary>,
    /// Of the whole profile, before a measure is chosen.
    pub warnings: Vec<Warning>,
    /// Whether there are frames of an interpreter, which a query can fold.
    pub has_interpreter: bool,
    /// Whether samples say when they were taken.
    pub has_times: bool,
    /// Whether there are single waits to list.
    pub has_waits: bool,
    pub has_wakers: bool,
    pub has_spans: bool,
    /// For each process of which it has every thread at one moment, whether a signal ended that.
    pub snapshots: Vec<bool>,
    /// Empty if there are samples.
    pub why_no_samples: Vec<String>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct RunSummary {
    pub label: String,
    pub command: Vec<String>,
    pub host: String,
    pub kernel_release: String,
    pub arch: &'static str,
    pub started_unix_seconds: u64,
    pub started_unix_microseconds: Option<u64>,
    /// How far the recorded machine's local time was ahead of UTC.
    pub utc_offset_seconds: Option<i32>,
    pub sampler: String,
    pub frequency: u32,
    /// What it sampled, as `-e` names it.
    pub events: Vec<String>,
    pub has_waits: bool,
    pub exit_status: Option<i32>,
    /// The one that ended the program.
    pub signal: Option<String>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct ModuleSummary {
    pub path: String,
    pub name: String,
    #[cfg_attr(feature = "typescript", ts(type = r#""file" | "vdso" | "kernel" | "jit" | "symbolic""#))]
    pub kind: &'static str,
    pub build_id: Option<String>,
    pub binary: Option<String>,
    pub debug_file: Option<String>,
    pub wrong_builds: Vec<String>,
    pub has_unwind_info: bool,
    pub has_names: bool,
    pub has_lines: bool,
    pub has_code: bool,
    /// Stacks through it are cut or nameless, and its file would help.
    pub needs_binary: bool,
    /// Those with a frame in it.
    pub samples: u64,
}

impl Analysis {
    pub fn overview(&self) -> Overview {
        let (profile, modules) = (self.profile(), self.modules());
        let total = |key: &String| {
            let query = Query { measure: Some(key.clone()), ..Query::default() };
            saturating_sum(self.main.selected(&query).map(|sample| sample.weight))
        };
        let processes = self.processes();
        Overview {
            duration: self.duration(),
            samples: profile.samples_taken().count(),
            lost: self.lost(),
            cpu_ns: self.cpu_used().map(CpuUsage::total_ns),
            sampled_ns: saturating_sum(processes.iter().map(|process| process.sampled_ns)),
            measures: self.measures().to_vec(),
            totals: self.measures().iter().map(|measure| total(&measure.key)).collect(),
            runs: profile.runs.iter().map(run_summary).collect(),
            processes,
            warnings: self.warnings_with(&Query::default(), &modules),
            modules,
            has_interpreter: self.catalog.entries.iter().any(|entry| entry.interprets),
            has_times: profile.has_times(),
            has_waits: self.of_waits(&Query::default()).is_some(),
            has_wakers: !profile.wakings.is_empty(),
            has_spans: !profile.spans.is_empty(),
            snapshots: profile.snapshots.iter().map(|snapshot| snapshot.crash.is_some()).collect(),
            why_no_samples: if profile.samples_taken().next().is_none() {
                self.why_no_samples()
            } else {
                Vec::new()
            },
        }
    }

    /// Of the longest run.
    pub fn duration(&self) -> u64 {
        let profile = self.profile();
        let has_times = profile.has_times();
        let sample_ends = profile.samples.iter().filter(|_| has_times).map(|sample| {
            sample.time.saturating_add(if sample.state.is_waiting() { sample.weight } else { 0 })
        });
        profile.runs.iter().map(|run| run.totals.duration_ns).chain(sample_ends).max().unwrap_or(0)
    }

    pub fn lost(&self) -> u64 {
        saturating_sum(self.profile().losses.iter().map(|loss| loss.samples))
    }

    /// What the recorded programs really used, if that is known of every run. Beside runs that sampled
    /// time, those that counted events are left out.
    pub fn cpu_used(&self) -> Option<CpuUsage> {
        let runs = &self.profile().runs;
        let any_timed = runs.iter().any(RunInfo::is_timed);
        runs.iter().filter(|info| info.is_timed() == any_timed).map(|info| info.totals.cpu).sum()
    }

    /// Sentences about what the runs lack: CPU time that was not sampled, processes, and names.
    pub fn gaps(&self) -> Vec<String> {
        diagnosis::gaps(self.profile(), self.measures())
    }

    /// All that makes the query's figures less than they seem.
    pub fn warnings(&self, query: &Query) -> Vec<Warning> {
        self.warnings_with(query, &self.modules())
    }

    fn warnings_with(&self, query: &Query, modules: &[ModuleSummary]) -> Vec<Warning> {
        let lacking = modules.iter().filter(|module| module.needs_binary);
        let lacking: Vec<_> = lacking.map(|module| (module.name.as_str(), module.samples)).collect();
        let mut warnings = diagnosis::warnings(&self.main, query, &lacking, self.audience);
        let doubts = self.doubts_about_own_code(query).into_iter();
        warnings.extend(doubts.map(|text| Warning { kind: WarningKind::OwnCode, text, measure: None }));
        warnings
    }

    /// For a profile without samples, all that is known of the reason.
    pub fn why_no_samples(&self) -> Vec<String> {
        let mut sentences = self.gaps();
        let coverage = diagnosis::coverage(self.profile(), self.measures());
        sentences.extend(coverage.iter().map(Coverage::why_no_samples).filter(|why| !why.is_empty()));
        sentences.dedup();
        sentences
    }

    /// What each thread weighs under the rest of the query, whichever threads it chooses. Those that weigh
    /// nothing are left out.
    pub fn thread_weights(&self, query: &Query) -> BTreeMap<String, u64> {
        let tallies =
            (0..).map(ThreadId).zip(self.by_thread(&Query { threads: Vec::new(), ..query.clone() }));
        let weighing = tallies.filter(|(_, tally)| tally.weight > 0);
        weighing.map(|(thread, tally)| (self.main.thread_keys.of(thread), tally.weight)).collect()
    }

    /// What each thread weighs, by `ThreadId`.
    pub fn by_thread(&self, query: &Query) -> Vec<Tally> {
        self.main.by_thread(query).to_vec()
    }

    fn modules(&self) -> Vec<ModuleSummary> {
        let profile = self.profile();
        let counts = StackCounts::new(profile, profile.samples_taken().map(|sample| sample.stack));
        let module = |node: &StackNode| profile[node.location].module;
        let entered = |node: &StackNode| {
            Some(module(node))
                .filter(|&own| profile.stacks.get(node.parent.0 as usize).map(module) != Some(own))
        };
        let mut samples = vec![0; profile.modules.len()];
        self.main
            .costs_by(&counts, entered)
            .iter()
            .for_each(|(id, count)| samples[id.0 as usize] = count.total);

        // Where a perf.data carries a module's names, as simpleperf's do, only lines are lacking.
        let has_perf_data = profile.runs.iter().any(|info| info.run.sampler == Run::PERF_DATA);
        let is_named_by_file =
            |info: &ModuleInfo| has_perf_data && info.has_names && info.debug_file.is_none();
        let summaries =
            profile.modules.iter().zip(samples).zip(0..).map(|((info, samples), id)| ModuleSummary {
                path: info.module.path.clone(),
                name: info.module.base_name().into(),
                kind: match info.module.kind {
                    ModuleKind::File => "file",
                    ModuleKind::Vdso => "vdso",
                    ModuleKind::Kernel => "kernel",
                    ModuleKind::Jit => "jit",
                    ModuleKind::Symbolic => "symbolic",
                },
                build_id: info.module.identity.build_id(),
                binary: info.binary.clone(),
                debug_file: info.debug_file.clone(),
                wrong_builds: info.wrong_builds.clone(),
                has_unwind_info: info.has_unwind_info,
                has_names: info.has_names,
                has_lines: info.has_lines,
                has_code: (info.binary.is_some() && !profile.is_final)
                    || profile.attachments.code.iter().any(|code| code.module == ModuleId(id)),
                needs_binary: info.module.kind == ModuleKind::File
                    && samples > 0
                    && info.binary.is_none()
                    && !info.has_unwind_info
                    && !is_named_by_file(info),
                samples,
            });
        let mut modules: Vec<ModuleSummary> = summaries.collect();
        modules
            .sort_by_key(|module| Reverse((module.samples > 0 && module.lacks_something(), module.samples)));
        modules
    }
}

impl ModuleSummary {
    /// Only what a file could supply counts.
    fn lacks_something(&self) -> bool {
        self.kind == "file" && !(self.has_unwind_info && self.has_names && self.has_lines && self.has_code)
    }
}

fn run_summary(info: &RunInfo) -> RunSummary {
    let RunInfo { label, run, totals, .. } = info;
    RunSummary {
        label: label.clone(),
        command: run.command.clone(),
        host: run.host.clone(),
        kernel_release: run.kernel_release.clone(),
        arch: run.arch.name(),
        started_unix_seconds: run.started_unix_seconds,
        started_unix_microseconds: info.clock.map(|clock| clock.unix_microseconds),
        utc_offset_seconds: info.clock.map(|clock| clock.utc_offset_seconds),
        sampler: run.sampler.clone(),
        frequency: run.frequency,
        events: run.metrics.iter().map(|metric| metric.event.clone()).collect(),
        has_waits: run.off_cpu,
        exit_status: totals.exit_status,
        signal: diagnosis::ending_signal(info).map(|signal| signal.to_string()),
    }
}

fn saturating_sum(numbers: impl Iterator<Item = u64>) -> u64 {
    numbers.fold(0, u64::saturating_add)
}
