//! A recorder that stays on: what it costs, whether its files add up, and how soon a day of them answers.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use unspool_core::events::Clock;
use unspool_core::share;
use unspool_core::source::read_range;
use unspool_core::spool::{Block, Blocks, Slice, SliceMark, file_header, kind};

use crate::process::Bench;
use crate::recording::{MEGABYTE, peak};
use crate::table::Table;

const MINUTES: u32 = 30;
const LEAST_PROCESSES: u32 = 100_000;
const MINUTES_IN_A_DAY: usize = 24 * 60;
/// Each turn starts over a thousand processes, and adds a line to a file.
const TURN: &str = "$run python 2; $run g++; $run forks; $run rustc; echo >>turns";

/// A cgroup of our own, so that `-a` sees only what we start.
struct Cgroup(String);

pub fn for_half_an_hour(bench: &Bench, table: &mut Table) -> Result<()> {
    let cgroup = Cgroup::new(bench)?;
    bench.output("rm -rf minutes turns")?;
    let program = cgroup.around(TURN, 60 * MINUTES);
    let usage = bench
        .usage(&format!("$recorder -q -a --cgroup {} -F 49 --rotate 1m -o minutes -- {program}", cgroup.0))?;
    let processes = 1000 * bench.output("wc -l <turns")?.trim().parse::<u32>()?;
    ensure!(processes >= LEAST_PROCESSES, "only {processes} processes came and went");
    let cpus = std::thread::available_parallelism()?.get() as f64;
    table.row(
        "Recorder's CPU, always on",
        format!("{:.1} s in {:.0} s, with over {processes} processes", usage.own_cpu, usage.seconds),
        format!("{cpus} CPUs"),
        format!("**{:.2}%**", 100.0 * usage.own_cpu / usage.seconds / cpus),
    );
    let memory = &usage.anonymous_bytes;
    let sixths = memory.chunks(memory.len().div_ceil(6)).map(|part| format!("{:.0}", peak(part) / MEGABYTE));
    let ours = format!("{} MB at most in each five minutes", Vec::from_iter(sixths).join(", "));
    table.row(
        "Recorder's memory, always on",
        ours,
        String::new(),
        format!("**{:.0} MB**", peak(memory) / MEGABYTE),
    );

    let bytes = make_a_day(&bench.path("minutes"), &bench.path("day"))?;
    let timing = bench.time("$recorder report day --time 12h..+5m")?;
    let ours = format!("{MINUTES_IN_A_DAY} files, {:.0} MB", bytes as f64 / MEGABYTE);
    table.row(
        "`report` on five minutes of a day",
        ours,
        String::new(),
        format!("**{:.2} s**", timing.seconds),
    );
    Ok(())
}

/// Both recorders watch the same run.
pub fn rotated_against_whole(bench: &Bench, table: &mut Table) -> Result<()> {
    let cgroup = Cgroup::new(bench)?;
    let record = format!("$recorder -q --no-python -a --cgroup {}", cgroup.0);
    let program = cgroup.around(TURN, 60);
    bench.output(&format!(
        "rm -rf seconds; {record} -o whole.spool -- {record} --rotate 1s -o seconds -- {program}"
    ))?;
    let files = bench.output("ls seconds/*")?;
    let rotated = files.lines().map(|file| bench.info(file, "sampled_ns")).sum::<Result<f64>>()?;
    let whole = bench.info("whole.spool", "sampled_ns")?;
    table.row(
        "CPU time in rotated files, each read alone",
        format!("{:.2} s in {} files", rotated / 1e9, files.lines().count()),
        format!("{:.2} s in one recording", whole / 1e9),
        format!("**{:+.2}%**", 100.0 * (rotated / whole - 1.0)),
    );
    Ok(())
}

impl Cgroup {
    fn new(bench: &Bench) -> Result<Cgroup> {
        let root = bench.output("awk '$3 == \"cgroup2\" { print $2; exit }' /proc/self/mounts")?;
        let path = format!("{}/unspool-bench-{}", root.trim(), std::process::id());
        std::fs::create_dir(&path).with_context(|| format!("cannot make {path}; this part needs root"))?;
        Ok(Cgroup(path))
    }

    /// A command that repeats `work` inside it for about that long.
    fn around(&self, work: &str, seconds: u32) -> String {
        format!("bash -c 'echo $$ >{}/cgroup.procs; while ((SECONDS < {seconds})); do {work}; done'", self.0)
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir(&self.0);
    }
}

/// Repeats the recorded minutes, as if the recorder had been started again for each round. Says how large that is.
fn make_a_day(minutes: &Path, day: &Path) -> Result<usize> {
    let mut files =
        Vec::from_iter(minutes.read_dir()?.flatten().map(|entry| entry.path()).filter(|path| path.is_file()));
    files.sort();
    let _ = std::fs::remove_dir_all(day);
    std::fs::create_dir(day)?;
    let mut total = 0;
    for minute in 0..MINUTES_IN_A_DAY {
        let (round, source) =
            (minute / MINUTES as usize, unspool_recorder::files::open(&files[minute % MINUTES as usize])?);
        let slice = Slice::all(&source)?.swap_remove(0);
        let (mark, clock) = slice.mark.zip(slice.clock).context("a rotated file has no time")?;
        let unix_microseconds = clock.unix_microseconds + round as u64 * u64::from(MINUTES) * 60_000_000;
        let opening = [
            Block::slice(SliceMark { series: round as u64, ..mark }),
            Block::clock(Clock { unix_microseconds, ..clock }),
        ];
        let mut bytes = file_header();
        bytes.extend(opening.iter().flat_map(|block| block.encode(&mut share::compress_fast)));
        for block in
            Blocks::new(&source)?.flatten().filter(|block| ![kind::SLICE, kind::CLOCK].contains(&block.kind))
        {
            bytes.extend(read_range(&*source, block.offset, block.end() - block.offset)?);
        }
        total += bytes.len();
        let began = unix_microseconds + mark.start / 1000;
        let name = unspool_recorder::files::rotated::FileName {
            owner: 0,
            began: jiff::Timestamp::from_microsecond(began as i64)?,
        };
        std::fs::write(name.in_folder(day), bytes)?;
    }
    Ok(total)
}
