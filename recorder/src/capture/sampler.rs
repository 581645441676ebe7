//! The interface of the two samplers.

use std::os::fd::BorrowedFd;

use anyhow::Result;
use unspool_core::events::{Finding, Run};

use super::batch::Batch;

/// A source of samples. It lives and dies on one thread, as ptrace demands.
pub trait Sampler {
    /// Fills in how this sampler works.
    fn describe(&self, run: &mut Run);

    /// Begins to take samples. Until then it only follows threads and mappings.
    fn start(&mut self) -> Result<()>;

    /// Sleeps until there is work, for `most` nanoseconds at most. Says whether `signals` is readable.
    fn wait(&mut self, signals: BorrowedFd, most: u64) -> bool;

    /// Adds everything that has happened since the last call.
    fn collect(&mut self, batch: &mut Batch);

    /// Stops, and adds what remains.
    fn stop(&mut self, batch: &mut Batch);

    /// What it has counted so far.
    fn tally(&mut self) -> Tally;

    /// Whether a thread that it follows was alive at the last `collect`.
    fn has_threads(&self) -> bool;

    /// Whether `collect` also finds out that the program has ended.
    fn reaps(&self) -> bool {
        false
    }
}

/// What a sampler has counted since `start`.
#[derive(Default)]
pub struct Tally {
    /// The CPU time of the threads that it followed, sampled or not.
    pub cpu_ns: Option<u64>,
    pub throttled: u64,
    pub findings: Vec<Finding>,
}
