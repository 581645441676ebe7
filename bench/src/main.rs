//! Measures Unspool beside its peers and prints the table in docs/performance.md.
//!
//! Usage: `bench [PART...]`, from the repository's root. With no part named, all are measured.

mod always_on;
mod commands;
mod cores;
mod gate;
mod lines;
mod peers;
mod process;
mod python;
mod recording;
mod rings;
mod rows;
mod table;
mod tarball;
mod unwinding;
mod wakers;

use anyhow::{Result, ensure};

use process::Bench;
use table::Table;

type Part = fn(&Bench, &mut Table) -> Result<()>;

const PARTS: [(&str, Part); 16] = [
    ("recording", recording::size_and_cost),
    ("rings", rings::of_a_large_machine),
    ("unwinding", unwinding::against_peers),
    ("rows", rows::of_node),
    ("lines", lines::against_peers),
    ("commands", commands::against_peers),
    ("scaling", commands::scaling),
    ("cores", cores::against_debuggers),
    ("overhead", recording::against_perf),
    ("python", python::against_py_spy),
    ("wakers", wakers::against_waits_alone),
    ("memory", recording::memory_over_ten_minutes),
    ("rotation", always_on::rotated_against_whole),
    ("always-on", always_on::for_half_an_hour),
    ("gate", gate::five_against_five),
    ("tarball", tarball::against_glibc),
];

fn main() -> Result<()> {
    let wanted: Vec<String> = std::env::args().skip(1).collect();
    if let [flag, side, file] = &wanted[..]
        && flag == "--lines"
    {
        return lines::run_side(side, file.as_ref());
    }
    let names = PARTS.map(|(name, _)| name);
    ensure!(wanted.iter().all(|part| names.contains(&&**part)), "the parts are {}", names.join(", "));
    let (bench, mut table) = (Bench::new()?, Table::start());
    for (name, part) in PARTS {
        if wanted.is_empty() || wanted.iter().any(|part| part == name) {
            part(&bench, &mut table)?;
        }
    }
    Ok(())
}
