//! Traces what perf events sample, since only a tracer learns of a signal before it takes effect.

use std::os::fd::BorrowedFd;

use anyhow::Result;
use unspool_core::events::Run;

use super::batch::Batch;
use super::catcher::Catcher;
use super::program::{Change, Program};
use super::sampler::{Sampler, Tally};
use super::target::Target;
use super::tracing::{self, STOPS_IN_A_ROW};

pub struct Watched<'a, Inner> {
    sampler: Inner,
    catcher: &'a Catcher<'a>,
    /// Present if it is traced. Waiting for traced threads then reaps it.
    program: Option<&'a Program>,
    /// More threads may be waiting for attention.
    is_behind: bool,
}

impl<'a, Inner> Watched<'a, Inner> {
    pub fn new(
        sampler: Inner,
        catcher: &'a Catcher,
        target: &mut Target,
        program: Option<&'a Program>,
    ) -> Result<Self> {
        tracing::seize_all(target, |_, _| {})?;
        let program = program.filter(|_| matches!(target, Target::Launched(_)));
        Ok(Watched { sampler, catcher, program, is_behind: false })
    }

    /// Attends to the next thread that has stopped or ended, if there is one.
    fn attend(&self) -> Option<()> {
        let change = Change::poll(Change::peek()?.0 as i32)?;
        if change.exit_status().is_some() {
            self.program.iter().for_each(|program| program.note(&change));
            return Some(());
        }
        self.catcher.notice(&change);
        tracing::let_go_on(&change);
        Some(())
    }
}

impl<Inner: Sampler> Sampler for Watched<'_, Inner> {
    fn describe(&self, run: &mut Run) {
        self.sampler.describe(run);
    }

    fn start(&mut self) -> Result<()> {
        self.sampler.start()
    }

    fn wait(&mut self, signals: BorrowedFd, most: u64) -> bool {
        self.sampler.wait(signals, if self.is_behind { 0 } else { most })
    }

    fn collect(&mut self, batch: &mut Batch) {
        self.is_behind = (0..STOPS_IN_A_ROW).all(|_| self.attend().is_some());
        self.sampler.collect(batch);
    }

    fn tally(&mut self) -> Tally {
        self.sampler.tally()
    }

    fn stop(&mut self, batch: &mut Batch) {
        self.sampler.stop(batch)
    }

    fn has_threads(&self) -> bool {
        self.sampler.has_threads()
    }

    fn reaps(&self) -> bool {
        self.program.is_some()
    }
}
