//! Unwinding on one thread: decoding, applying deltas, compiling rules, and walking.

use std::time::Instant;

use anyhow::{Result, ensure};
use unspool_core::binary::NoFiles;
use unspool_core::events::{Arch, FoundBy, SampleHeader, StackEnd};
use unspool_core::source::{InMemory, Source};
use unspool_core::spool::{EventBlock, Recording};
use unspool_core::unwind::{Frame, SiteTable, Unwinder, Unwound};

use crate::peers::{self, Digest, Outcome, Stacks};
use crate::process::{Bench, WORKLOADS};
use crate::recording;
use crate::table::{Table, times};

const RUNS: usize = 5;
/// Peers lack the vDSO, and stop at code without CFI.
const LEAST_AGREEMENT: f64 = 0.95;
/// Of rustc's stacks, a ninth are deeper than their copy.
const LEAST_COMPLETE: f64 = 0.8;

const WORKS: [&str; 3] = [
    "File bytes to stacks",
    "The same without decompressing and decoding",
    "The public unwinder on whole copies",
];

pub fn against_peers(bench: &Bench, table: &mut Table) -> Result<()> {
    let mut ratios = WORKS.map(|_| Vec::new());
    for workload in WORKLOADS {
        let file = bench.path(&recording::long(bench, workload)?);
        let source = InMemory::source(workload, std::fs::read(file)?);
        let expected = unwind(&source, Complete::default())?.0.0;
        let count = unwind(&source, Count::default())?.0;
        let complete = expected.len() as f64 / count.samples as f64;
        ensure!(complete >= LEAST_COMPLETE, "only {complete} of {workload}'s stacks are complete");
        let pace = |seconds: f64| format!("{:.2} µs a sample", 1e6 * seconds / count.samples as f64);
        let checked = |name: &str, other: Outcome| {
            let same =
                expected.iter().filter(|(sample, digest)| other.stacks.get(sample) == Some(digest)).count();
            let agreement = same as f64 / expected.len() as f64;
            ensure!(
                agreement >= LEAST_AGREEMENT,
                "{name} agrees on {agreement} of {workload}'s complete stacks"
            );
            Ok((other.seconds, 100.0 * agreement))
        };

        // The best of runs that take turns.
        let (mut ours, mut framehop) = ([f64::MAX; 3], (f64::MAX, 0.0));
        for _ in 0..RUNS {
            let Seconds { decoding, unwinding } = unwind(&source, Count::default())?.1;
            let public = checked("the public unwinder", peers::public_unwinder(&source)?)?.0;
            let seconds = [decoding + unwinding, unwinding, public];
            ours = std::array::from_fn(|work| ours[work].min(seconds[work]));
            let (seconds, agreement) = checked("framehop", peers::framehop(&source)?)?;
            framehop = (seconds.min(framehop.0), agreement);
        }
        let libunwind = checked("libunwind", peers::libunwind(bench, &source)?)?;
        let mut row = |work: usize, name: &str, (seconds, agreement): (f64, f64)| {
            let theirs = format!("{name} {}; {agreement:.1}% the same", pace(seconds));
            let frames = count.frames / count.samples;
            let work_done =
                format!("{}, {workload} ({} samples of {frames} frames)", WORKS[work], count.samples);
            table.row(&work_done, pace(ours[work]), theirs, times(seconds / ours[work]));
        };
        for (work, ratios) in ratios.iter_mut().enumerate() {
            row(work, "framehop", framehop);
            ratios.push(framehop.0 / ours[work]);
        }
        row(1, "libunwind", libunwind);
    }
    WORKS
        .iter()
        .zip(ratios)
        .for_each(|(work, ratios)| table.mean(&format!("{work}, against framehop"), &ratios));
    Ok(())
}

struct Seconds {
    decoding: f64,
    unwinding: f64,
}

/// Starts from nothing each time, so that every rule is compiled again.
fn unwind<Out: Unwound>(source: &Source, out: Out) -> Result<(Out, Seconds)> {
    let start = Instant::now();
    let mut recording = Recording::open(source)?;
    let mut unwinder = Unwinder::new(Arch::X86_64, &NoFiles, out);
    for (module, embedded) in recording.modules {
        unwinder.add_module(module, embedded.unwind);
    }
    let mut unwinding = 0.0;
    for block in recording.event_blocks {
        let block = EventBlock::decode(&block, &**source, &recording.run)?;
        let start = Instant::now();
        ensure!(recording.replay.apply(block, &mut unwinder), "the recording is damaged");
        unwinding += start.elapsed().as_secs_f64();
    }
    Ok((unwinder.out, Seconds { decoding: start.elapsed().as_secs_f64() - unwinding, unwinding }))
}

#[derive(Default)]
struct Count {
    samples: usize,
    frames: usize,
}

impl Unwound for Count {
    fn sample(&mut self, _: &SampleHeader, frames: &[Frame], _: StackEnd, _: &SiteTable) {
        self.samples += 1;
        self.frames += std::hint::black_box(frames).len();
    }
}

#[derive(Default)]
struct Complete(Stacks);

impl Unwound for Complete {
    fn sample(&mut self, header: &SampleHeader, frames: &[Frame], end: StackEnd, sites: &SiteTable) {
        if end == StackEnd::Root {
            let codes = frames
                .iter()
                .filter(|frame| frame.found_by() != FoundBy::Kernel)
                .map(|frame| sites.code(frame.site()));
            let addresses =
                codes.map(|code| peers::address(code, &sites.modules[code.module.0 as usize].module));
            self.0.insert((header.tid, header.time), addresses.fold(Digest::default(), Digest::with));
        }
    }
}
