//! What it costs a Python program to have its functions read, beside py-spy.

use anyhow::{Context, Result};

use crate::process::Bench;
use crate::table::{Table, times};

const PROGRAM: &str = "/usr/bin/python3 \"${run%/*}/calls.py\"";
/// The machine's speed changes within seconds, so many short runs say more than a few long ones.
const SHORT: u32 = 500;
const LONG: u32 = 4000;
const TURNS: usize = 161;
/// py-spy makes a run several times as long, and so is measured less often.
const PEER_TURNS: usize = 21;
const OURS: &str = "$recorder -q -o calls.spool --";

pub fn against_py_spy(bench: &Bench, table: &mut Table) -> Result<()> {
    let ours = added_time(bench, OURS, TURNS)?;
    let theirs =
        added_time(bench, "py-spy record --native --rate 999 --format raw -o calls.txt --", PEER_TURNS)?;
    table.row(
        "Time of a call-heavy Python program",
        format!("{:+.1}%", 100.0 * ours),
        format!("`py-spy --native` {:+.1}%", 100.0 * theirs),
        times(theirs / ours),
    );
    seconds(bench, OURS, LONG)?;
    let size = format!("**{:.0}** bytes a sample", bench.bytes_per_sample("calls.spool")?);
    table.row("Its recording", String::new(), String::new(), size);
    Ok(())
}

/// The median share that a profiler adds. Each of its runs is set against one just before, so that a change in
/// the machine's speed falls on both alike.
fn added_time(bench: &Bench, profiler: &str, turns: usize) -> Result<f64> {
    let turn = |_| -> Result<f64> {
        let alone = seconds(bench, "", SHORT)?;
        Ok(seconds(bench, profiler, SHORT)? / alone - 1.0)
    };
    let mut shares = (0..turns).map(turn).collect::<Result<Vec<_>>>()?;
    shares.sort_by(f64::total_cmp);
    Ok(shares[turns / 2])
}

/// By the program's own clock.
fn seconds(bench: &Bench, profiler: &str, rounds: u32) -> Result<f64> {
    // py-spy can fail as the program ends under it.
    let printed = bench.output(&format!("{profiler} {PROGRAM} {rounds} || true"))?;
    let took = printed.lines().find_map(|line| line.strip_prefix("took "));
    Ok(took.with_context(|| format!("the program did not run under `{profiler}`"))?.parse()?)
}
