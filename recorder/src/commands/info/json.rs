//! `recorder info --json`. Its fields are a contract, so they are spelled out here and not derived.

use serde_json::{Map, Value, json};
use unspool_core::analysis::{Health, ModuleSummary, Overview, ProcessSummary, RunSummary};
use unspool_core::events::{FoundBy, StackEnd};

use crate::commands::output::json::{self, joined};

pub fn describe(overview: &Overview, health: &Health) -> Value {
    let ends = StackEnd::ALL.iter().map(|&end| {
        let ending = health.ends.iter().find(|ending| ending.end == end);
        (end.name().to_owned(), ending.map_or(0, |ending| ending.samples).into())
    });
    let steps = FoundBy::ALL.iter().map(|&method| {
        let found = health.methods.iter().find(|found| found.method == method);
        (method.name().to_owned(), found.map_or(0, |found| found.steps).into())
    });
    let measures = (overview.measures.iter().zip(&overview.totals))
        .map(|(measure, total)| joined([json::measure(measure), json!({ "total": total })]));
    json!({
        "samples": overview.samples,
        "lost": overview.lost,
        "duration_ns": overview.duration,
        "sampler": overview.runs.first().map(|run| &run.sampler),
        "cpu_ns": overview.cpu_ns,
        "sampled_ns": overview.sampled_ns,
        "measures": measures.collect::<Value>(),
        "ends": ends.collect::<Map<_, _>>(),
        "steps": steps.collect::<Map<_, _>>(),
        "problems": problems(health),
        "runs": overview.runs.iter().map(run).collect::<Value>(),
        "processes": overview.processes.iter().map(process).collect::<Value>(),
        "modules": overview.modules.iter().map(module).collect::<Value>(),
        "warnings": overview.warnings.iter().map(|warning| &warning.text).chain(&health.advice).collect::<Vec<_>>(),
    })
}

/// The places where unwinding stopped short or fell back most.
fn problems(health: &Health) -> Vec<Value> {
    let problem = |kind: &str, place: &str, samples: u64, remedy: &str| json!({ "kind": kind, "place": place, "samples": samples, "remedy": remedy });
    let cut = health.ends.iter().filter(|ending| ending.end.is_cut());
    let failures = cut.flat_map(|ending| {
        ending.places.iter().map(|at| problem(ending.end.name(), &at.label, at.samples, ending.remedy))
    });
    failures
        .chain(health.fallbacks.iter().map(|at| problem(at.method.name(), &at.label, at.samples, at.remedy)))
        .collect()
}

fn run(run: &RunSummary) -> Value {
    json!({
        "label": run.label,
        "command": run.command,
        "host": run.host,
        "arch": run.arch,
        "started_unix_seconds": run.started_unix_seconds,
        "started_unix_microseconds": run.started_unix_microseconds,
        "utc_offset_seconds": run.utc_offset_seconds,
        "sampler": run.sampler,
        "frequency": run.frequency,
        "exit_status": run.exit_status,
        "signal": run.signal,
    })
}

fn process(process: &ProcessSummary) -> Value {
    let threads = process
        .threads
        .iter()
        .map(|thread| json!({ "tid": thread.tid, "name": thread.name, "samples": thread.samples }));
    json!({
        "run": process.run,
        "pid": process.pid,
        "name": process.name,
        "parent": process.parent,
        "command": *process.command,
        "title": process.title,
        "cgroup": process.cgroup,
        "most_resident_bytes": process.most_resident_bytes,
        "read_bytes": process.io.map(|io| io.read),
        "written_bytes": process.io.map(|io| io.written),
        "cpu_ns": process.cpu_ns,
        "sampled_ns": process.sampled_ns,
        "threads": threads.collect::<Value>(),
    })
}

fn module(module: &ModuleSummary) -> Value {
    // The kernel, the vDSO and JIT code have no file to find: what is known of them is in the recording.
    let found =
        module.binary.is_some() || module.debug_file.is_some() || module.kind != "file" && module.has_names;
    json!({
        "path": module.path,
        "build_id": module.build_id,
        "found": found,
        "binary": module.binary,
        "debug_file": module.debug_file,
        "wrong_builds": module.wrong_builds,
        "has_unwind_info": module.has_unwind_info,
        "has_names": module.has_names,
        "has_lines": module.has_lines,
        "samples": module.samples,
    })
}
