//! The output thread: describes the code that samples point at, compresses, and writes.

mod claim;
mod file;
mod flight;
mod keeper;
mod progress;
mod rotation;
mod store;

use std::cell::LazyCell;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::Receiver;

use unspool_core::address::FileOffset;
use unspool_core::binary::{Elf, ModuleFiles};
use unspool_core::events::{Embedded, Module, ModuleId, ModuleKind, Run, Totals, Unit};
use unspool_core::spool::{self, Block, Embedder, SliceMark};

use keeper::Keeper;
pub use progress::Progress;
use store::Store;
pub use store::{Prepared, failure};

use super::batch::Cut;
use super::kernel::{KernelImage, KernelNames};
use super::recent::{Recent, TIDYING_INTERVAL};
use super::slicing::Requests;
use super::summary::{Counts, StatusLine, Written};
use super::user::Invoker;
use super::{here, usage};
use crate::files::DiskFinder;
use crate::terminal::warn;

/// Level 3 makes files 2% smaller, and takes half as long again.
const ZSTD_LEVEL: i32 = 2;
/// How many modules keep their symbol tables loaded.
const EMBEDDERS: u64 = 128;

/// What was recorded since the last instalment.
#[derive(Default)]
pub struct Instalment {
    pub blocks: Vec<Block>,
    pub binaries: Vec<BinaryCode>,
    pub kernel: Vec<(ModuleId, KernelImage, Vec<FileOffset>)>,
    pub names: Vec<Embedded>,
    /// Since the run began.
    pub counts: Counts,
    /// Present if a slice ends with it.
    pub cut: Option<Cut>,
}

/// Code in a binary that no earlier sample pointed at.
pub struct BinaryCode {
    pub id: ModuleId,
    pub module: Module,
    pub binary: Arc<Elf>,
    pub offsets: Vec<FileOffset>,
}

pub struct Output {
    store: Store,
    settings: Settings,
    compressor: zstd::bulk::Compressor<'static>,
    /// None unless the recording is sliced.
    series: Option<u64>,
    /// How far the run had come when this slice began, and whether anything of it has been written.
    before: Progress,
    has_begun: bool,
    bytes: u64,
    counts: Counts,
    /// What the counts were at the last write, and how much of them was dropped.
    counts_written: Counts,
    dropped: Counts,
    /// Where the last slice with a crash ends.
    last_crash: Option<u64>,
}

pub struct Settings {
    pub run: Run,
    /// When it began.
    pub origin: u64,
    pub user: Option<Invoker>,
    pub is_quiet: bool,
    pub requests: Arc<Requests>,
}

impl Output {
    pub fn new(mut store: Store, settings: Settings) -> io::Result<Output> {
        store.begin()?;
        let is_sliced = !matches!(store, Store::File(_));
        let series = is_sliced
            .then(getrandom::u64)
            .transpose()
            .map_err(|error| io::Error::other(error.to_string()))?;
        Ok(Output {
            store,
            settings,
            compressor: zstd::bulk::Compressor::new(ZSTD_LEVEL)?,
            series,
            before: Progress::default(),
            has_begun: false,
            bytes: spool::file_header().len() as u64,
            counts: Counts::default(),
            counts_written: Counts::default(),
            dropped: Counts::default(),
            last_crash: None,
        })
    }

    /// Writes instalments until they end. Whatever describes code precedes the samples in it.
    pub fn run(&mut self, instalments: Receiver<Instalment>) -> io::Result<()> {
        let (user, embed) = (self.settings.user.clone(), self.settings.run.embedded);
        let (mut keeper, mut status) =
            (Keeper::start(user.clone())?, StatusLine::new(self.settings.is_quiet));
        let (mut embedders, mut tidied) = (Recent::new(EMBEDDERS), 0);
        let kernel_names = LazyCell::new(|| KernelNames::load(user.as_ref()));
        let finder = DiskFinder::offline();
        let written = instalments.into_iter().try_for_each(|instalment| {
            let Instalment { blocks, binaries, kernel, names: mut embedded, counts, cut } = instalment;
            for code in binaries.iter().filter(|code| embed || code.module.kind == ModuleKind::Vdso) {
                let embedder = match embedders.get(&code.id) {
                    Some(embedder) => embedder,
                    None => {
                        let files = ModuleFiles::of_binary(&code.module.path, code.binary.clone(), &finder);
                        embedders.insert(code.id, Embedder::new(code.id, &code.module, files), 1)
                    }
                };
                embedded.push(embedder.describe(&code.offsets));
            }
            for (id, image, offsets) in kernel {
                embedded.push(Embedded::names(id, kernel_names.symbols(&image, &offsets)));
            }
            self.counts = counts;
            self.write(Block::embedded(&embedded).into_iter().chain(blocks).collect(), cut.as_ref())?;
            if cut.is_some() {
                embedders.values_mut().for_each(Embedder::start_again);
                if counts.elapsed > tidied + TIDYING_INTERVAL {
                    tidied = counts.elapsed;
                    embedders.sweep();
                }
            }
            binaries.iter().for_each(|code| keeper.keep(code));
            status.show(&counts, self.bytes);
            Ok(())
        });
        keeper.finish();
        written
    }

    /// Completes what was begun at `path`. Says where it is, and gives the figures of what it holds.
    pub fn finish(mut self, last: &Cut, path: &Path) -> anyhow::Result<(Written, Progress)> {
        self.write(Vec::new(), Some(last)).map_err(|error| failure(path, &error))?;
        let (end, user) = (last.totals.duration_ns, self.settings.user.as_ref());
        let (written, began) = self.store.finish(path, self.bytes, end, user)?;
        let has_crashes = self.last_crash > Some(began.totals.duration_ns);
        Ok((Written { has_crashes, dropped: self.dropped, ..written }, self.before.since(&began)))
    }

    fn write(&mut self, mut blocks: Vec<Block>, cut: Option<&Cut>) -> io::Result<()> {
        let start = self.before.totals.duration_ns;
        if !std::mem::replace(&mut self.has_begun, true) {
            let mark = self.series.map(|series| Block::slice(SliceMark { series, start }));
            blocks
                .splice(..0, mark.into_iter().chain(here::clock_at(self.settings.origin).map(Block::clock)));
        }
        let Some(Cut { mut totals, findings, crashes, cause }) = cut.cloned() else {
            let so_far =
                Totals { duration_ns: self.counts.elapsed.saturating_sub(start), ..Totals::default() };
            blocks.extend(matches!(self.store, Store::Folder(_)).then(|| Block::totals(&so_far)));
            return self.append(&blocks);
        };
        if self.settings.run.metrics.iter().any(|metric| metric.unit == Unit::Nanoseconds) {
            totals.cpu = totals.cpu.and_then(|cpu| usage::at_least(cpu, self.counts.running));
        }
        let (end, now) = (totals.duration_ns, Progress { totals, findings, counts: self.counts });
        self.last_crash = (!crashes.is_empty()).then_some(end).or(self.last_crash);
        let own = now.since(&self.before);
        blocks
            .extend(crashes.into_iter().chain([Block::findings(&own.findings), Block::totals(&own.totals)]));
        self.append(&blocks)?;
        self.has_begun = false;
        self.store.end_slice(std::mem::replace(&mut self.before, now), end, &self.settings.requests);
        let news = cause.and_then(|cause| self.store.write_out(end, &cause));
        news.iter().filter(|_| !self.settings.is_quiet).for_each(|news| warn(news));
        Ok(())
    }

    fn append(&mut self, blocks: &[Block]) -> io::Result<()> {
        let mut outcome = Ok(());
        let mut compress = |payload: &[u8]| {
            self.compressor.compress(payload).map_err(|error| outcome = Err(error)).unwrap_or_default()
        };
        let bytes = Vec::from_iter(blocks.iter().map(|block| block.encode(&mut compress))).concat();
        outcome?;
        let added = self.counts.since(&std::mem::replace(&mut self.counts_written, self.counts));
        if self.store.append(&bytes, &self.settings.requests)? {
            self.bytes += bytes.len() as u64;
        } else {
            self.dropped = self.dropped.plus(&added);
        }
        Ok(())
    }
}
