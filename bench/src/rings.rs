//! Whether the recorder would keep up with a large machine, on replayed rings.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use unspool_recorder::replay::{Replayed, Tape, replay};

use crate::process::{Bench, WORKLOADS};
use crate::recording::repeated;
use crate::table::Table;

const CPUS: u32 = 128;
const TAPED_SECONDS: u32 = 30;
const PLAYED: Duration = Duration::from_secs(2);
const FILE: &str = "replayed.spool";

pub fn of_a_large_machine(bench: &Bench, table: &mut Table) -> Result<()> {
    for workload in WORKLOADS {
        let tape =
            Tape::record(&mut bench.shell(&format!("{} >/dev/null", repeated(workload, TAPED_SECONDS))))?;
        let once = replay(&tape, 1, tape.length(), &bench.path(FILE))?;
        let (expected, once_pace) = (complete_share(bench)?, pace(&once, bench.info(FILE, "samples")?));

        let replayed = replay(&tape, CPUS, PLAYED, &bench.path(FILE))?;
        let (samples, complete) = (bench.info(FILE, "samples")?, complete_share(bench)?);
        ensure!(bench.info(FILE, "lost")? == 0.0, "samples of {workload} were lost");
        ensure!((complete - expected).abs() < 0.02, "{complete} of the stacks are complete, not {expected}");
        let load =
            |nanoseconds: &u64| format!("{:.0}%", 100.0 * *nanoseconds as f64 / PLAYED.as_nanos() as f64);
        table.row(
            &format!("Replayed rings of {CPUS} CPUs, {workload} ({samples} samples)"),
            format!(
                "draining {}, merging {}, writing {} of a CPU; {:.0}% walked in the ring",
                Vec::from_iter(replayed.draining.iter().map(load)).join(" + "),
                load(&replayed.merging),
                load(&replayed.writing),
                100.0 * replayed.excerpts as f64 / samples
            ),
            String::new(),
            format!("**{:.0}** samples a CPU second; {once_pace:.0} on one CPU", pace(&replayed, samples)),
        );
    }
    Ok(())
}

/// Samples for a second of all threads' CPU time.
fn pace(Replayed { draining, merging, writing, .. }: &Replayed, samples: f64) -> f64 {
    1e9 * samples / (draining.iter().sum::<u64>() + merging + writing) as f64
}

fn complete_share(bench: &Bench) -> Result<f64> {
    let report: serde_json::Value =
        serde_json::from_str(&bench.output(&format!("$recorder report --json {FILE}"))?)?;
    report["complete"].as_f64().context("the share of complete stacks")
}
