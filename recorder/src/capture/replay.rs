//! Runs the recorder's threads on replayed rings, for the tests and benchmarks of large machines.
//!
//! Its clock waits for the slowest thread, so whether they would keep up shows in their CPU time. The processes are
//! gone, so it costs next to nothing to read their deep stacks and /proc.

use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::sync_channel;
use std::time::Duration;

use anyhow::Result;
use unspool_core::events::{Run, Totals};

use super::batch::{Cut, double_buffer};
use super::clock::{self, MILLISECOND, nanoseconds};
use super::interpreters::Interpreters;
use super::merge::{Merger, Scope};
use super::output::{Output, Prepared, Settings};
pub use super::perf::Tape;
use super::slicing::Keeping;
use super::{ARCH, join};

/// A quarter of a large machine's ring fills in this time, which wakes the sampler.
const STEP: u64 = 16 * MILLISECOND;

/// Times are CPU time, in nanoseconds.
pub struct Replayed {
    pub draining: Vec<u64>,
    pub merging: u64,
    pub writing: u64,
    /// How many samples were walked in the ring, and not copied whole.
    pub excerpts: u64,
}

/// Records `length` of a machine on each of whose CPUs a copy of the taped program runs.
pub fn replay(tape: &Tape, cpus: u32, length: Duration, path: &Path) -> Result<Replayed> {
    let length = nanoseconds(length);
    let (mut player, mut run) =
        (tape.player(cpus, length)?, Run { arch: ARCH, embedded: true, ..Run::default() });
    tape.describe(&mut run);
    let settings =
        Settings { run: run.clone(), origin: 0, user: None, is_quiet: true, requests: Arc::default() };
    let store = Prepared::new(path, &Keeping::OneFile, None)?.commit()?;
    let ((mut feed, intake), (instalments, queue)) = (double_buffer(), sync_channel(1));
    let writer = std::thread::spawn(move || {
        let mut output = Output::new(store, settings)?;
        output.run(queue).map(|()| (output, clock::thread_cpu()))
    });
    let merger = std::thread::spawn(move || {
        let scope =
            Scope { whole_machine: true, allows_excerpts: true, cpus: cpus as usize, ..Scope::default() };
        Merger::new(&run, 0, scope, &Interpreters::new(false, false)).run(intake, instalments);
        clock::thread_cpu()
    });

    let mut draining = 0;
    for time in (1..=length.div_ceil(STEP)).map(|steps| length.min(steps * STEP)) {
        player.fill_rings(time)?;
        let before = clock::thread_cpu();
        player.drain(time, &mut feed.batch);
        draining += clock::thread_cpu() - before;
        while feed.hand_over() && feed.batch.urgent() > 0 {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
    feed.finish();
    let (merging, (output, writing)) = (join(merger), join(writer)?);
    output.finish(
        &Cut { totals: Totals { duration_ns: length, ..Totals::default() }, ..Cut::default() },
        path,
    )?;
    let draining = [draining].into_iter().chain(player.cpu_of_helpers()).collect();
    Ok(Replayed { draining, merging, writing, excerpts: player.excerpts() })
}
