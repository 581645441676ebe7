//! The tarball's static recorder against the ordinary build, which has glibc's allocator and string functions.

use anyhow::{Result, ensure};

use crate::process::{Bench, Usage, WORKLOADS};
use crate::recording::{MEGABYTE, peak, repeated};
use crate::table::Table;

const BUILDS: [&str; 2] = ["$static_recorder", "$recorder"];
const SECONDS: u32 = 20;

pub fn against_glibc(bench: &Bench, table: &mut Table) -> Result<()> {
    for workload in WORKLOADS {
        let costs = record_together(bench, workload)?.map(|it| (it.own_cpu, peak(&it.anonymous_bytes)));
        compare(table, &format!("Static build recording {workload}"), costs);

        let file = format!("{workload}-dense.spool");
        if !bench.path(&file).exists() {
            bench.output(&format!(
                "$recorder -q --no-python -F 10000 -o {file} -- {}",
                repeated(workload, SECONDS)
            ))?;
        }
        let work = format!("Static build reading {} samples of {workload}", bench.info(&file, "samples")?);
        compare(table, &work, read_in_turns(bench, &file)?);
    }
    Ok(())
}

/// Both builds attach to one run, so that they get the same work and the same machine.
fn record_together(bench: &Bench, workload: &str) -> Result<[Usage; 2]> {
    let mut program = bench.shell(&format!("sleep 1; {}", repeated(workload, SECONDS))).spawn()?;
    let options = format!("-q --no-python -d {SECONDS} -p {}", program.id());
    let [ours, theirs] = std::thread::scope(|scope| {
        let lines = [0, 1].map(|index| format!("{} {options} -o together-{index}.spool", BUILDS[index]));
        let recorders = lines.map(|line| scope.spawn(move || bench.usage(&line)));
        recorders.map(|recorder| recorder.join().expect("measuring does not panic"))
    });
    ensure!(program.wait()?.success(), "{workload} failed");
    Ok([ours?, theirs?])
}

/// Each build's least CPU time in several runs, with that run's peak memory.
fn read_in_turns(bench: &Bench, file: &str) -> Result<[(f64, f64); 2]> {
    let mut best = [(f64::MAX, 0.0); 2];
    for _ in 0..7 {
        for (build, best) in BUILDS.iter().zip(&mut best) {
            let export = format!("{build} export --format folded {file} >/dev/null");
            let used = bench.output(&format!("command time -f '%U %S %M' -o used {export}; cat used"))?;
            let used = used.split_whitespace().map(str::parse).collect::<Result<Vec<f64>, _>>()?;
            if used[0] + used[1] < best.0 {
                *best = (used[0] + used[1], 1024.0 * used[2]);
            }
        }
    }
    Ok(best)
}

/// A cost is seconds of CPU time and bytes of memory.
fn compare(table: &mut Table, work: &str, [ours, theirs]: [(f64, f64); 2]) {
    let describe =
        |(seconds, bytes): (f64, f64)| format!("{seconds:.2} s of CPU, {:.0} MB", bytes / MEGABYTE);
    let ratio = format!("**{:.2}** times the CPU", ours.0 / theirs.0);
    table.row(work, describe(ours), format!("glibc {}", describe(theirs)), ratio);
}
