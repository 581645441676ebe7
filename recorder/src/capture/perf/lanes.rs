//! Spreads the draining of a large machine over threads. Each lane of CPUs fills a batch of its own.

use anyhow::{Context, Result};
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
    /// One fewer than there are lanes.
    helpers: Option<ThreadPool>,
}

impl Lanes {
    pub fn start(cpus: usize, may_thin: bool) -> Result<Lanes> {
        let lane = |_| Lane { thinning: may_thin.then(|| Thinning::new(clock::now())), ..Lane::default() };
        let lanes = Vec::from_iter((0..cpus.div_ceil(CPUS_IN_A_LANE)).map(lane));
        let helpers = ThreadPoolBuilder::new()
            .num_threads(lanes.len() - 1)
            .thread_name(|_| "drain".into())
            .start_handler(|_| scheduling::hurry());
        let helpers = (lanes.len() > 1).then(|| helpers.build()).transpose();
        Ok(Lanes { lanes, helpers: helpers.context("cannot start threads; see `ulimit -u`")? })
    }

    pub fn drain(&mut self, cpus: &mut [CpuRings], drain: &Drain, batch: &mut Batch) {
        let Some(helpers) = &self.helpers else { return self.lanes[0].drain(cpus, drain, batch) };
        batch.lanes.resize_with(self.lanes.len(), Batch::default);
        let work = self.lanes.iter_mut().zip(cpus.chunks_mut(CPUS_IN_A_LANE)).zip(&mut batch.lanes);
        let (mut heavy, mut own): (Vec<_>, Vec<_>) =
            work.partition(|((_, cpus), _)| unread(cpus) > WORTH_A_HELPER);
        own.extend(heavy.pop());
        helpers.in_place_scope(|scope| {
            for ((lane, cpus), batch) in heavy {
                scope.spawn(|_| lane.drain(cpus, drain, batch));
            }
            own.into_iter().for_each(|((lane, cpus), batch)| lane.drain(cpus, drain, batch));
        });
    }

    pub fn sum(&self, count: impl Fn(&Lane) -> u64) -> u64 {
        self.lanes.iter().map(count).sum()
    }

    /// The CPU time of each helper so far.
    pub fn cpu_of_helpers(&self) -> Vec<u64> {
        self.helpers.iter().flat_map(|helpers| helpers.broadcast(|_| clock::thread_cpu())).collect()
    }
}

fn unread(cpus: &[CpuRings]) -> usize {
    cpus.iter().map(|rings| rings.samples.size() - rings.samples.room()).sum()
}
