//! Spreads the draining of a large machine over threads. Each lane of CPUs fills a batch of its own.

use std::cell::OnceCell;

use rayon_core::{ThreadPool, ThreadPoolBuilder};

use super::drain::{CpuRings, Drain, Lane};
use super::thinning::Thinning;
use crate::capture::batch::Batch;
use crate::capture::{clock, scheduling};

/// One thread can take whole copies from so many busy CPUs at the default rate.
pub const CPUS_IN_A_LANE: usize = 32;
/// Fewer unread bytes are taken sooner than a helper wakes.
const WORTH_A_HELPER: usize = 2 << 20;

#[derive(Default)]
pub struct Lanes {
    lanes: Vec<Lane>,
    /// One fewer than there are lanes, started when first needed. If that fails, one thread does it all.
    helpers: OnceCell<Option<ThreadPool>>,
}

impl Lanes {
    pub fn new(cpus: usize) -> Lanes {
        let lanes = (0..cpus.div_ceil(CPUS_IN_A_LANE)).map(|_| Lane::default()).collect();
        Lanes { lanes, helpers: OnceCell::new() }
    }

    pub fn allow_thinning(&mut self) {
        self.lanes.iter_mut().for_each(|lane| lane.thinning = Some(Thinning::new(clock::now())));
    }

    pub fn drain(&mut self, cpus: &mut [CpuRings], drain: &Drain, batch: &mut Batch) {
        let count = self.lanes.len();
        if count == 1 {
            return self.lanes[0].drain(cpus, drain, batch);
        }
        batch.lanes.resize_with(count, Batch::default);
        let work = self.lanes.iter_mut().zip(cpus.chunks_mut(CPUS_IN_A_LANE)).zip(&mut batch.lanes);
        let (mut heavy, mut own): (Vec<_>, Vec<_>) =
            work.partition(|((_, cpus), _)| unread(cpus) > WORTH_A_HELPER);
        own.extend(heavy.pop());
        let run = |((lane, cpus), batch): ((&mut Lane, &mut [CpuRings]), &mut Batch)| {
            lane.drain(cpus, drain, batch)
        };
        if !heavy.is_empty()
            && let Some(helpers) = self.helpers.get_or_init(|| start_helpers(count - 1))
        {
            helpers.in_place_scope(|scope| {
                heavy.into_iter().for_each(|work| scope.spawn(|_| run(work)));
                own.into_iter().for_each(run);
            });
        } else {
            own.into_iter().chain(heavy).for_each(run);
        }
    }

    pub fn sum(&self, count: impl Fn(&Lane) -> u64) -> u64 {
        self.lanes.iter().map(count).sum()
    }

    /// The CPU time of each helper so far.
    pub fn cpu_of_helpers(&self) -> Vec<u64> {
        self.helpers
            .get()
            .into_iter()
            .flatten()
            .flat_map(|helpers| helpers.broadcast(|_| clock::thread_cpu()))
            .collect()
    }
}

fn start_helpers(count: usize) -> Option<ThreadPool> {
    let helpers = ThreadPoolBuilder::new().num_threads(count).thread_name(|_| "drain".into());
    helpers.start_handler(|_| scheduling::hurry()).build().ok()
}

fn unread(cpus: &[CpuRings]) -> usize {
    cpus.iter().map(|rings| rings.samples.size() - rings.samples.room()).sum()
}
