//! How often `diff --threshold` is right about five runs against five.

use anyhow::{Context, Result};
use serde_json::Value;

use crate::process::Bench;
use crate::table::Table;

const TRIALS: usize = 20;
const GOAL: usize = 19;

/// What came of one trial.
struct Trial {
    same_passed: bool,
    slower_failed_by_name: bool,
    /// Of the ten runs of one build, the slowest over the fastest.
    spread: f64,
}

pub fn five_against_five(bench: &Bench, table: &mut Table) -> Result<()> {
    let source = "$(dirname $run)/stages.c";
    bench.output(&format!("cc -O2 -g {source} -o stages; cc -O2 -g -DSLOWER {source} -o stages-slower"))?;
    let trials = || (0..TRIALS).map(|_| trial(bench)).collect::<Result<Vec<_>>>();
    report(table, "alone", &trials()?);
    report(table, "beside a busy loop", &beside_a_busy_loop(trials)?);
    Ok(())
}

/// The runs take turns, as the manual's recipe has them.
fn trial(bench: &Bench) -> Result<Trial> {
    bench.output(
        "for n in 1 2 3 4 5; do
           $recorder -q -o gate-before-$n.spool -- ./stages
           $recorder -q -o gate-same-$n.spool -- ./stages
           $recorder -q -o gate-slower-$n.spool -- ./stages-slower
         done",
    )?;
    let ((same_status, same), (slower_status, slower)) = (gate(bench, "same")?, gate(bench, "slower")?);
    let runs = ["before_runs", "after_runs"].iter().filter_map(|side| same[side].as_array()).flatten();
    let totals = runs.filter_map(|run| run["total"].as_f64());
    Ok(Trial {
        same_passed: same_status == Some(0),
        slower_failed_by_name: slower_status == Some(3) && slower["functions"][0]["function"] == "parse",
        spread: totals.clone().fold(0.0, f64::max) / totals.fold(f64::MAX, f64::min),
    })
}

fn gate(bench: &Bench, after: &str) -> Result<(Option<i32>, Value)> {
    let line = format!(
        "$recorder diff --before gate-before-?.spool --after gate-{after}-?.spool --threshold 5% --json"
    );
    let output = bench.shell(&line).output()?;
    let json = serde_json::from_slice(&output.stdout)
        .with_context(|| format!("{line}: {}", String::from_utf8_lossy(&output.stderr)))?;
    Ok((output.status.code(), json))
}

fn beside_a_busy_loop<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| {
        let worker = scope.spawn(work);
        while !worker.is_finished() {}
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn report(table: &mut Table, setting: &str, trials: &[Trial]) {
    let count = |test: fn(&Trial) -> bool| trials.iter().filter(|trial| test(trial)).count();
    let (passed, failed) = (count(|it| it.same_passed), count(|it| it.slower_failed_by_name));
    let spread = 100.0 * (trials.iter().map(|trial| trial.spread).fold(1.0, f64::max) - 1.0);
    table.row(
        &format!("Gate at 5%, {setting} (runs of one build differ by up to {spread:.0}%)"),
        format!("one build passes {passed} of {TRIALS}; a slower function fails, named first, {failed} of {TRIALS}"),
        String::new(),
        format!("**{}** the goal of {GOAL}", if passed.min(failed) >= GOAL { "meets" } else { "misses" }),
    );
}
