//! What `--off-cpu` costs a program that does little but wait, with and without the wakers.

use anyhow::{Result, ensure};

use crate::process::Bench;
use crate::table::Table;

const WAITS: u32 = 200_000;
const TURNS: usize = 7;
const WAYS: [&str; 3] = ["", "--off-cpu --no-wakers", "--off-cpu"];

/// Runs take turns, so that a change in the machine's speed falls on all alike.
pub fn against_waits_alone(bench: &Bench, table: &mut Table) -> Result<()> {
    bench.output("cc -O2 -pthread -o relay \"${run%/*}/relay.c\"")?;
    // For each way, the program's CPU time and that with the recorder's.
    let mut least = [[f64::MAX; 2]; WAYS.len()];
    for _ in 0..TURNS {
        for (flags, [program, all]) in WAYS.iter().zip(&mut least) {
            let line = format!("$recorder -q {flags} -o relay.spool -- taskset -c 0 ./relay {}", WAITS / 2);
            let usage = bench.usage(&line)?;
            ensure!(bench.info("relay.spool", "lost")? == 0.0, "samples were lost with `{flags}`");
            (*program, *all) = (program.min(usage.program_cpu), all.min(usage.program_cpu + usage.own_cpu));
        }
    }
    let has_wakers = bench.output("$recorder report relay.spool --waits")?.contains("run in relay");
    ensure!(has_wakers, "the recording has no wakers; they need root");
    for (index, work) in
        ["The program's CPU time for a wait", "The same with the recorder's"].iter().enumerate()
    {
        let [plain, waits, wakers] = least.map(|times| 1e6 * times[index] / f64::from(WAITS));
        let added = format!("**{:+.0}%**", 100.0 * (wakers - waits) / (waits - plain));
        table.row(
            work,
            format!("{:+.1} µs with wakers", wakers - plain),
            format!("{:+.1} µs without", waits - plain),
            added,
        );
    }
    Ok(())
}
