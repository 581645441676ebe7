//! Looks at every thread of a running process, and lets it go on.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use nix::sys::ptrace::Options;
use rustc_hash::FxHashSet;
use unspool_core::events::{Run, Totals};
use unspool_core::source::Source;
use unspool_core::spool::{self, Block};

use super::procfs;
use super::snapshot::{self, Request, Taken};
use super::target::running_process;
use super::{ARCH, here, permissions, tracing};

pub struct Look {
    /// The bytes of a recording that holds just this moment.
    pub recording: Vec<u8>,
    /// Those in its stacks.
    pub binaries: Vec<Source>,
}

/// `id` is that of the process or of any of its threads.
pub fn look_at(id: u32, with_python: bool) -> Result<Look> {
    let pid = running_process(id)?;
    let run = Run { command: procfs::arguments(pid), embedded: true, ..Run::of_snapshot(Run::LIVE, ARCH) };
    // When a tracer ends, the kernel lets all its threads go: also those that never stopped, and with any
    // signal that they were about to get.
    let Taken { blocks, binaries } = super::join(std::thread::spawn(move || trace(pid, with_python)))?;
    let mut recording = spool::file_header();
    for block in [Block::run(&here::stamped(run, Duration::ZERO))]
        .into_iter()
        .chain(blocks)
        .chain([Block::totals(&Totals::default())])
    {
        recording.extend(
            block.encode(&mut |bytes| zstd::bulk::compress(bytes, 3).expect("compressing in memory")),
        );
    }
    Ok(Look { recording, binaries })
}

fn trace(pid: u32, with_python: bool) -> Result<Taken> {
    let mut seen = FxHashSet::default();
    let taken = stop_all(pid, &mut seen).and_then(|()| {
        let taken = snapshot::take(Request { pid, time: 0, crash: None, with_names: true, with_python });
        match permissions::memory_denial(pid).filter(|_| taken.is_none()) {
            Some(denial) => bail!("cannot read the memory of process {pid}: {denial}"),
            None => taken.with_context(|| format!("process {pid} has just ended")),
        }
    });
    seen.into_iter().for_each(tracing::hide_interruption);
    taken
}

/// A thread that is told to stop starts at most one more, so this comes to an end.
fn stop_all(pid: u32, seen: &mut FxHashSet<u32>) -> Result<()> {
    loop {
        let new: Vec<u32> = procfs::threads(pid).into_iter().filter(|&tid| seen.insert(tid)).collect();
        if new.is_empty() {
            return Ok(());
        }
        for tid in new {
            if tracing::seize(pid, tid, Options::empty())? {
                tracing::interrupt(tid);
            }
        }
    }
}
