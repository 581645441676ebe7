//! Reads the files of `perf record` and `simpleperf record` as a stream of events, in memory that does not grow with them.
//!
//! Invariant: damage ends the stream with a warning, and what came before it stands.

mod apk;
mod archive;
mod art;
mod attr;
mod event_names;
mod fields;
mod header;
mod inflate;
mod kernel;
mod modules;
mod order;
mod records;
mod sample;
mod simpleperf;
#[cfg(test)]
mod tests;
mod threads;
mod translate;
mod waits;

pub use archive::{ArchiveError, is_archive, unpack};

use crate::address::ElfAddr;
use crate::binary::FileFinder;
use crate::events::{Event, ModuleId, Run, Symbol, Totals};
use crate::source::{ReadError, Source};
use attr::has;
use header::Header;
use order::Sorter;
use records::{Record, Records, Stop, kind};
use translate::Translator;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PerfError {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error("this perf.data has a damaged or incomplete {0}; copy or record it again")]
    Damaged(&'static str),
    #[error("this perf.data is from a big-endian machine, and only x86-64 and aarch64 can be read")]
    BigEndian,
    #[error("this perf.data is from a machine of type {0}, and only x86-64 and aarch64 can be read")]
    Architecture(String),
    #[error("this perf.data has the format of Linux 3.3 and before; record it with a newer perf")]
    Version1,
    #[error("this is one part of the folder that `perf record --threads` writes; record without --threads")]
    Folder,
    #[error(
        "this file is from `perf stat record`, which counts events and takes no samples; use `perf record`"
    )]
    Stat,
    #[error("this perf.data has no event that takes samples; record again with, say, `-e cpu-clock`")]
    NoEvents,
    #[error("this perf.data has deferred call chains; record again without `defer` in --call-graph")]
    DeferredCallChains,
    #[error(
        "this perf.data is a hardware trace (Intel PT, CoreSight, SPE); `perf inject --itrace` makes samples of it"
    )]
    HardwareTrace,
    #[error(
        "this is simpleperf's hardware trace (ETM), which has no samples; record with `simpleperf record -g`"
    )]
    SimpleperfTrace,
}

/// Whether a file that starts with these bytes is a perf.data, readable or not.
pub fn is_perf_data(head: &[u8]) -> bool {
    [b"PERFILE2", b"2ELIFREP", b"PERFFILE"].iter().any(|magic| head.starts_with(*magic))
}

pub struct Reader {
    run: Run,
    header: Header,
    records: Records,
    sorter: Sorter,
    translator: Translator,
    is_at_end: bool,
}

impl Reader {
    pub fn open(source: Source) -> Result<Reader, PerfError> {
        let mut header = Header::read(&*source)?;
        let mut records = Records::new(source, header.data.clone());
        let mut first = None;
        while header.is_pipe
            && first.is_none()
            && let Some(record) = records.next()?
        {
            first = header.absorb(record)?;
        }
        if header.attrs.is_empty() {
            return Err(PerfError::Damaged("list of events"));
        }
        let (run, metrics) = header.describe()?;
        let translator = Translator::new(run.arch, &header, metrics);
        let mut reader =
            Reader { run, header, records, sorter: Sorter::default(), translator, is_at_end: false };
        first.into_iter().for_each(|record| reader.enqueue(record));
        Ok(reader)
    }

    pub fn run(&self) -> &Run {
        &self.run
    }

    /// How many of the file's bytes have been read.
    pub fn position(&self) -> u64 {
        self.records.position()
    }

    /// Emits the events of the next record in time. False once there is none.
    pub fn advance(&mut self, emit: &mut dyn FnMut(Event<'_>)) -> Result<bool, PerfError> {
        loop {
            if let Some((time, attr, record)) = self.sorter.pop() {
                self.translator.translate(&self.header, time, attr, &record, emit);
                return Ok(true);
            }
            if self.is_at_end {
                self.translator.end_file(emit);
                return Ok(false);
            }
            match self.records.next()? {
                Some(record) => {
                    self.header.absorb(record)?.into_iter().for_each(|record| self.enqueue(record))
                }
                None => {
                    self.is_at_end = true;
                    self.sorter.end_file();
                }
            }
        }
    }

    /// Names for the sorted `addresses`: those that the file carries, and those of kallsyms, perf maps and jitdumps.
    pub fn names(&self, module: ModuleId, addresses: &[ElfAddr], finder: &dyn FileFinder) -> Vec<Symbol> {
        self.translator.modules.names(module, addresses, &self.header, finder)
    }

    /// Whether the samples ended before those that perf took did.
    pub fn is_incomplete(&self) -> bool {
        self.records.stop.is_some() || self.header.is_unfinished
    }

    /// The totals, and what was wrong with the file.
    pub fn finish(self) -> Result<(Totals, Vec<String>), PerfError> {
        let counts = &self.translator.counts;
        let is_simpleperf = self.header.is_from_simpleperf();
        if counts.samples == 0 && self.header.has_hardware_trace {
            return Err(if is_simpleperf { PerfError::SimpleperfTrace } else { PerfError::HardwareTrace });
        }
        let mut warnings = Vec::new();
        match self.records.stop {
            Some(Stop::Damaged { offset }) => warnings.push(format!(
                "This perf.data is damaged near byte {offset}; the samples after it are missing."
            )),
            _ if self.is_incomplete() => warnings.push(
                "This perf.data was cut short, or perf was killed while writing it. The last samples may be \
                 missing, and binaries without a recorded build id are matched by name alone."
                    .into(),
            ),
            _ => {}
        }
        if counts.malformed > 0 {
            warnings.push(format!("{} damaged records of this perf.data were left out.", counts.malformed));
        }
        if self.header.has_damaged_names {
            warnings
                .push("The names in this perf.data are damaged, so some are missing; copy it again.".into());
        }
        if counts.unusable > 0 {
            let count = counts.unusable;
            warnings.push(format!(
                "{count} samples of BPF output, as `perf record --off-cpu` writes, were left out."
            ));
        }
        if self.header.is_from_amd && counts.precise_with_copies > 0 {
            warnings.push(
                "On AMD processors a precise event copies the stack some time after the sampled instruction, so \
                 callers may be missing or wrong. Record with `-e cycles` or `-e cpu-clock`."
                    .into(),
            );
        }
        if self.header.has_hardware_trace {
            let remedy = if is_simpleperf { "" } else { "; `perf inject --itrace` makes samples of it" };
            warnings.push(format!("The hardware trace was left out{remedy}."));
        }
        if !self.header.attrs.iter().any(|attr| attr.has(has::CALLCHAIN | has::STACK_USER)) {
            let (tool, option) =
                if is_simpleperf { ("simpleperf", "-g") } else { ("perf", "--call-graph dwarf") };
            warnings.push(format!("{tool} recorded no callers; `{tool} record {option}` adds them."));
        }
        let duration_ns = self.translator.now;
        Ok((Totals { duration_ns, throttled: counts.throttled, ..Totals::default() }, warnings))
    }

    fn enqueue(&mut self, record: Record) {
        if record.kind == kind::FINISHED_ROUND {
            return self.sorter.end_round();
        }
        if record.kind == kind::EVENT_IDS {
            return self.translator.add_ids(&record);
        }
        let is_sample = record.kind == kind::SAMPLE;
        let id = self.header.attrs[0].id_position(is_sample).and_then(|at| at.read(&record.body));
        // The records that perf makes up for what already ran have no id, and the first event's fields.
        let attr = id.and_then(|id| self.translator.attr_with_id(id)).unwrap_or(0);
        let time = self.header.attrs[attr].time_position(is_sample).and_then(|at| at.read(&record.body));
        // simpleperf dates Java's code from when it was compiled, which can be before its process was forked.
        let is_in_place = record.kind == kind::MMAP2 && self.header.simpleperf.has_callers_in_calls;
        self.sorter.push(time.filter(|_| !is_in_place), attr, record);
    }
}
