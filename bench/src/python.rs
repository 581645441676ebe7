//! What it costs a Python program to have its functions read, beside py-spy.

use anyhow::{Context, Result};

use crate::process::Bench;
use crate::table::{Table, times};

const PROGRAM: &str = "/usr/bin/python3 \"${run%/*}/calls.py\" 1000";
const TURNS: usize = 9;
/// py-spy makes a run several times as long, and so is measured less often.
const PEER_TURNS: usize = 3;

/// Runs take turns, so that a change in the machine's speed falls on all alike.
pub fn against_py_spy(bench: &Bench, table: &mut Table) -> Result<()> {
    let profilers = [
        ("", TURNS),
        ("$recorder -q -o calls.spool --", TURNS),
        ("py-spy record --native --rate 999 --format raw -o calls.txt --", PEER_TURNS),
    ];
    let mut runs: [Vec<f64>; 3] = Default::default();
    for turn in 0..TURNS {
        for ((profiler, _), runs) in profilers.iter().zip(&mut runs).filter(|(it, _)| turn < it.1) {
            // py-spy can fail as the program ends under it.
            let printed = bench.output(&format!("{profiler} {PROGRAM} || true"))?;
            let took = printed.lines().find_map(|line| line.strip_prefix("took "));
            runs.push(took.with_context(|| format!("the program did not run under `{profiler}`"))?.parse()?);
        }
    }
    let [alone, ours, theirs] = runs.map(|mut runs| {
        runs.sort_by(f64::total_cmp);
        runs[runs.len() / 2]
    });
    let added = |seconds: f64| format!("{:+.1}%", 100.0 * (seconds / alone - 1.0));
    table.row(
        &format!("Time of a call-heavy Python program ({alone:.1} s alone)"),
        added(ours),
        format!("`py-spy --native` {}", added(theirs)),
        times((theirs - alone) / (ours - alone)),
    );
    let size = format!("**{:.0}** bytes a sample", bench.bytes_per_sample("calls.spool")?);
    table.row("Its recording", String::new(), String::new(), size);
    Ok(())
}
