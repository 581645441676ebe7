//! How soon a core of many threads gives its stacks, beside gdb and elfutils.

use anyhow::{Result, ensure};

use crate::process::Bench;
use crate::table::{Table, times};

const THREADS: usize = 500;
const PEERS: [(&str, &str); 2] = [
    ("gdb", "gdb -nx -batch -ex 'thread apply all bt' threads threads.core"),
    ("eu-stack -i -s", "eu-stack -i -s -e threads --core threads.core"),
];

pub fn against_debuggers(bench: &Bench, table: &mut Table) -> Result<()> {
    bench.output(&format!(
        "g++ -O2 -g -pthread \"$peers/../programs/threads.cpp\" -o threads
        gdb -nx -batch -readnever -ex run -ex 'generate-core-file threads.core' --args ./threads {THREADS}"
    ))?;
    let whole = bench.output("$recorder stacks --json threads.core | grep -c '\"end\":\"root\"'")?;
    ensure!(whole.trim().parse() == Ok(THREADS), "only {whole} stacks are whole");
    let ours = bench.time("$recorder stacks threads.core")?.seconds;
    for (name, line) in PEERS {
        let theirs = bench.time(line)?.seconds;
        let work = format!("Stacks of a core with {THREADS} threads");
        table.row(&work, format!("{ours:.3} s"), format!("`{name}` {theirs:.2} s"), times(theirs / ours));
    }
    bench.output("rm threads.core").map(drop)
}
