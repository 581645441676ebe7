//! What recording costs: bytes in the file, the recorder's CPU and memory, the program's time.

use anyhow::{Result, ensure};

use crate::process::{Bench, Usage, WORKLOADS};
use crate::table::{Table, times};

/// perf and the other peers see native frames only.
const RECORD: &str = "$recorder -q --no-python";
/// Two processes that each run for this many hundredths of a second give over 200,000 samples.
const LONG_TICKS: u32 = 10_400;
const PERF_RECORD: &str = "perf record -q -N -F 999 -e cpu-clock";
pub const MEGABYTE: f64 = 1e6;

/// A shell line that repeats a workload for about that long.
pub fn repeated(workload: &str, seconds: u32) -> String {
    format!("bash -c 'while ((SECONDS < {seconds})); do $run {workload}; done'")
}

/// A default recording of at least 200,000 samples.
pub fn long(bench: &Bench, workload: &str) -> Result<String> {
    let file = format!("{workload}-long.spool");
    if !bench.path(&file).exists() {
        let is_done = format!("awk \"{{ exit \\$16 + \\$17 < {LONG_TICKS} }}\" /proc/$me/stat");
        let half = format!("me=$BASHPID; until {is_done}; do $run {workload}; done");
        // rustc writes a temporary file of a fixed name where it runs.
        let program = format!("bash -c '({half}) & (mkdir -p second; cd second; {half}) & wait'");
        bench.output(&format!("{RECORD} -o part.spool -- {program}; mv part.spool {file}"))?;
    }
    Ok(file)
}

/// One run of a workload as we record it, and as perf does by default.
pub fn short(bench: &Bench, workload: &str) -> Result<[String; 2]> {
    let [ours, theirs] = ["spool", "data"].map(|extension| format!("{workload}.{extension}"));
    if !bench.path(&theirs).exists() {
        bench.output(&format!("{RECORD} -o {ours} -- $run {workload}"))?;
        bench.output(&format!("{PERF_RECORD} --call-graph dwarf -o {theirs} -- $run {workload}"))?;
    }
    Ok([ours, theirs])
}

pub fn size_and_cost(bench: &Bench, table: &mut Table) -> Result<()> {
    let mut ratios = Vec::new();
    for workload in WORKLOADS {
        let [one_run, theirs] = short(bench, workload)?;
        let file = format!("{workload}-30s.spool");
        let usage = bench.usage(&format!("{RECORD} -o {file} -- {}", repeated(workload, 30)))?;
        ensure!(bench.info(&file, "lost")? == 0.0, "samples of {workload} were lost");
        let [one_run, ours, theirs] = [&one_run, &file, &theirs].map(|file| bench.bytes_per_sample(file));
        let (one_run, ours, theirs) = (one_run?, ours?, theirs?);
        ratios.push(theirs / ours);
        table.row(
            &format!("File size, {workload}"),
            format!("{ours:.0} bytes a sample over 30 s; {one_run:.0} in one run"),
            format!("perf {theirs:.0}"),
            times(theirs / ours),
        );
        let work = format!("Recorder over 30 s, {workload}");
        let memory = format!("{:.0} MB at most", peak(&usage.anonymous_bytes) / MEGABYTE);
        table.row(
            &work,
            memory,
            String::new(),
            format!("**{:.2}%** of the CPU profiled", own_percent(&usage)),
        );
    }
    table.mean("File size", &ratios);
    Ok(())
}

/// Runs take turns, so that a change in the machine's speed falls on all alike.
pub fn against_perf(bench: &Bench, table: &mut Table) -> Result<()> {
    let perf = format!("{PERF_RECORD} -B -z --call-graph dwarf,65528 -o turn.data --");
    for workload in WORKLOADS {
        let mut runs: [Vec<Usage>; 3] = Default::default();
        for _ in 0..3 {
            for (profiler, runs) in
                ["time", &format!("{RECORD} -o turn.spool --"), &perf].iter().zip(&mut runs)
            {
                runs.push(bench.usage(&format!("{profiler} $run {workload}"))?);
            }
        }
        let [bare, ours, theirs] = runs.map(|runs| {
            let least = |value: fn(&Usage) -> f64| runs.iter().map(value).fold(f64::MAX, f64::min);
            (least(own_percent), least(|usage| usage.program_cpu), least(|usage| usage.seconds))
        });
        let describe = |(own, program, seconds): (f64, f64, f64)| {
            format!(
                "{own:.1}% own CPU; program {:+.0}% CPU; {seconds:.1} s in all",
                100.0 * (program / bare.1 - 1.0)
            )
        };
        let work = format!("Recording one run of {workload} ({:.1} s alone)", bare.2);
        table.row(
            &work,
            describe(ours),
            format!("`perf record -z` {}", describe(theirs)),
            times(theirs.0 / ours.0),
        );
    }
    Ok(())
}

pub fn memory_over_ten_minutes(bench: &Bench, table: &mut Table) -> Result<()> {
    let program = repeated("python 2; $run g++; $run forks; $run rustc", 600);
    let memory = bench.usage(&format!("{RECORD} -o ten-minutes.spool -- {program}"))?.anonymous_bytes;
    let fifths: Vec<_> =
        memory.chunks(memory.len().div_ceil(5)).map(|part| format!("{:.0}", peak(part) / MEGABYTE)).collect();
    let ours = format!("{} MB at most in each two minutes", fifths.join(", "));
    table.row(
        "Recorder's memory, all workloads in turn",
        ours,
        String::new(),
        format!("**{:.0} MB**", peak(&memory) / MEGABYTE),
    );
    Ok(())
}

fn own_percent(usage: &Usage) -> f64 {
    100.0 * usage.own_cpu / usage.program_cpu
}

pub fn peak(values: &[f64]) -> f64 {
    values.iter().copied().fold(0.0, f64::max)
}
