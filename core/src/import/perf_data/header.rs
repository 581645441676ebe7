//! What a perf.data says about itself: in sections of a file, or in the first records of a pipe.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::PerfError;
use super::attr::{Attr, has};
use super::event_names::EventNames;
use super::fields::Fields;
use super::records::{Record, kind};
use super::simpleperf;
use crate::events::{Arch, Metric, Run, StackMode, base_name};
use crate::source::{ReadAt, read_range};

mod feature {
    pub const TRACING_DATA: u64 = 1;
    pub const BUILD_ID: u64 = 2;
    pub const HOSTNAME: u64 = 3;
    pub const OS_RELEASE: u64 = 4;
    pub const ARCH: u64 = 6;
    pub const CPU_ID: u64 = 9;
    pub const COMMAND_LINE: u64 = 11;
    pub const EVENT_DESC: u64 = 12;
    pub const AUXTRACE: u64 = 18;
    pub const STAT: u64 = 19;
    pub const DIR_FORMAT: u64 = 24;
}

const PIPE_HEADER: u64 = 16;
const FILE_HEADER: u64 = 104;
const MAX_SECTION: u64 = 64 << 20;
const MAX_EVENTS: usize = 4096;
const MISC_BUILD_ID_SIZE: u16 = 1 << 15;

#[derive(Default)]
pub struct Header {
    pub attrs: Vec<Attr>,
    /// By path.
    pub build_ids: FxHashMap<String, Vec<u8>>,
    pub data: Range<u64>,
    pub is_pipe: bool,
    /// perf writes the size of the data and the feature sections last.
    pub is_unfinished: bool,
    pub has_hardware_trace: bool,
    pub is_from_amd: bool,
    pub kernel_release: String,
    pub simpleperf: simpleperf::Additions,
    pub has_damaged_names: bool,
    host: String,
    arch: Option<String>,
    command_line: Vec<String>,
    event_names: EventNames,
}

impl Header {
    pub fn read(source: &dyn ReadAt) -> Result<Header, PerfError> {
        let bytes = read_range(source, 0, source.size().min(FILE_HEADER))?;
        let mut fields = Fields(&bytes);
        match &fields.array().unwrap_or_default() {
            b"PERFILE2" => {}
            b"2ELIFREP" => return Err(PerfError::BigEndian),
            b"PERFFILE" => return Err(PerfError::Version1),
            _ => return Err(PerfError::Damaged("magic number")),
        }
        if fields.u64() == Some(PIPE_HEADER) {
            return Ok(Header { is_pipe: true, data: PIPE_HEADER..source.size(), ..Header::default() });
        }
        let words: Vec<u64> = fields.each_word().collect();
        let [attr_size, attrs_at, attrs_size, data_at, data_size, _, _, ref bits @ ..] = words[..] else {
            return Err(PerfError::Damaged("header"));
        };
        let features: Vec<u64> =
            (0..64 * bits.len() as u64).filter(|n| bits[*n as usize / 64] >> (n % 64) & 1 == 1).collect();
        if features.contains(&feature::DIR_FORMAT) {
            return Err(PerfError::Folder);
        }

        let mut header = Header::default();
        let entries = section(source, attrs_at, attrs_size).ok_or(PerfError::Damaged("list of events"))?;
        header.read_attrs(source, &entries, attr_size).ok_or(PerfError::Damaged("list of events"))?;
        let data_end = data_at.saturating_add(data_size);
        header.is_unfinished = data_size == 0 || data_end > source.size();
        header.data = data_at.min(source.size())..if header.is_unfinished { source.size() } else { data_end };
        if !header.is_unfinished {
            header.read_features(source, &features)?;
        }
        Ok(header)
    }

    /// Takes in a record that describes the recording, and returns any other.
    pub fn absorb(&mut self, record: Record) -> Result<Option<Record>, PerfError> {
        let mut fields = Fields(&record.body);
        match record.kind {
            kind::ATTR => {
                let size = fields.u64().map(|kind_and_size| kind_and_size >> 32);
                let mut fields = Fields(&record.body);
                let attr = size.and_then(|size| fields.bytes(size)).filter(|_| self.attrs.len() < MAX_EVENTS);
                self.attrs.push(Attr::parse(attr.ok_or(PerfError::Damaged("list of events"))?, fields));
            }
            kind::FEATURE => self.add_feature(fields.u64().unwrap_or(0), fields)?,
            kind::BUILD_ID => self.add_build_id(&record),
            kind::TRACING_DATA => _ = self.event_names.add_tracing_data(fields),
            kind::EVENT_UPDATE => _ = self.event_names.add_update(fields),
            kind::AUXTRACE_INFO => self.has_hardware_trace = true,
            kind::FINISHED_ROUND | kind::EVENT_IDS => return Ok(Some(record)),
            other if other >= kind::FIRST_OF_PERF => self.simpleperf.absorb(&record),
            _ => return Ok(Some(record)),
        }
        Ok(None)
    }

    /// The run, and for each event the index of its metric.
    pub fn describe(&mut self) -> Result<(Run, Vec<Option<u16>>), PerfError> {
        self.event_names.add_lines(&self.simpleperf.events);
        self.event_names.give_to(&mut self.attrs);
        // Without switches, nothing says when a wait ended.
        if let [clock, departures] = &mut self.attrs[..] {
            departures.begins_waits =
                self.simpleperf.traces_waits && clock.is_clock() && clock.has_switches();
        }
        if self.attrs.iter().any(Attr::defers_call_chains) {
            return Err(PerfError::DeferredCallChains);
        }
        let mut metrics = Vec::<Metric>::new();
        let of_attr = self.attrs.iter().map(Attr::metric).map(|metric| {
            let metric = metric?;
            let index = metrics.iter().position(|known| *known == metric).unwrap_or(metrics.len());
            if index == metrics.len() {
                metrics.push(metric);
            }
            Some(index as u16)
        });
        let of_attr = of_attr.collect();
        let sampled = || self.attrs.iter().filter(|attr| attr.metric().is_some());
        let first = sampled().next().ok_or(PerfError::NoEvents)?;
        let stack_size = sampled().filter(|a| a.has(has::STACK_USER)).map(|attr| attr.stack_size).max();
        // Only `--` says for certain where perf's own options end.
        let program = self.command_line.iter().position(|word| word == "--").map_or(0, |index| index + 1);
        let run = Run {
            arch: self.arch()?,
            command: self.command_line[program..].to_vec(),
            host: self.host.clone(),
            kernel_release: self.kernel_release.clone(),
            sampler: Run::PERF_DATA.into(),
            metrics,
            frequency: first.frequency().and_then(|hz| hz.try_into().ok()).unwrap_or(0),
            stacks: if stack_size.is_some() { StackMode::Full } else { StackMode::Frames },
            stack_size: stack_size.unwrap_or(0),
            kernel_samples: first.samples_kernel(),
            off_cpu: self.attrs.iter().any(|attr| attr.begins_waits),
            ..Run::default()
        };
        Ok((run, of_attr))
    }

    pub fn is_from_simpleperf(&self) -> bool {
        let program = self.command_line.first().map_or("", |path| base_name(path));
        self.simpleperf.has_callers_in_calls || program.starts_with("simpleperf")
    }

    /// Before Linux 3.16, an exec looked like any other change of name.
    pub fn marks_execs(&self) -> bool {
        let version =
            self.kernel_release.split(|c: char| !c.is_ascii_digit()).map_while(|n| n.parse::<u32>().ok());
        self.attrs.iter().any(Attr::asks_for_execs) || version.take(2).ge([3, 16])
    }

    fn arch(&self) -> Result<Arch, PerfError> {
        const LAST_AARCH64_REGISTERS: u64 = 7 << 30;
        match self.arch.as_deref() {
            Some("x86_64") => Ok(Arch::X86_64),
            Some("aarch64" | "arm64") => Ok(Arch::Aarch64),
            Some(other) => Err(PerfError::Architecture(other.to_owned())),
            None if self.attrs.iter().any(|attr| attr.user_registers & LAST_AARCH64_REGISTERS != 0) => {
                Ok(Arch::Aarch64)
            }
            None => Ok(Arch::X86_64),
        }
    }

    fn read_attrs(&mut self, source: &dyn ReadAt, entries: &[u8], entry_size: u64) -> Option<()> {
        let mut entries = Fields(entries);
        let mut room_for_ids = MAX_SECTION;
        while !entries.0.is_empty() {
            let attr =
                entries.bytes(entry_size.checked_sub(16)?).filter(|_| self.attrs.len() < MAX_EVENTS)?;
            let (offset, size) = (entries.u64()?, entries.u64()?);
            room_for_ids = room_for_ids.checked_sub(size)?;
            self.attrs.push(Attr::parse(attr, Fields(&section(source, offset, size)?)));
        }
        Some(())
    }

    /// A table after the data has an offset and a size for each feature whose bit is set.
    fn read_features(&mut self, source: &dyn ReadAt, features: &[u64]) -> Result<(), PerfError> {
        let table = section(source, self.data.end, features.len() as u64 * 16).unwrap_or_default();
        let mut table = Fields(&table);
        for &feature in features {
            let place = table.u64().zip(table.u64());
            if feature > feature::STAT && !simpleperf::FEATURES.contains(&feature) {
                continue;
            }
            match place.and_then(|(offset, size)| section(source, offset, size)) {
                Some(bytes) => self.add_feature(feature, Fields(&bytes))?,
                None => self.is_unfinished = true,
            }
        }
        Ok(())
    }

    fn add_feature(&mut self, feature: u64, mut fields: Fields<'_>) -> Result<(), PerfError> {
        match feature {
            feature::BUILD_ID => {
                while let Ok(Some(record)) = Record::split_off(&mut fields.0) {
                    self.add_build_id(&record);
                }
            }
            feature::HOSTNAME => self.host = fields.counted_text().unwrap_or_default(),
            feature::OS_RELEASE => self.kernel_release = fields.counted_text().unwrap_or_default(),
            feature::ARCH => self.arch = fields.counted_text(),
            feature::CPU_ID => {
                self.is_from_amd = fields.counted_text().is_some_and(|id| id.starts_with("AuthenticAMD"));
            }
            feature::COMMAND_LINE => {
                let count = fields.u32().unwrap_or(0);
                self.command_line = (0..count).map_while(|_| fields.counted_text()).collect();
            }
            feature::TRACING_DATA => _ = self.event_names.add_tracing_data(fields),
            feature::EVENT_DESC => _ = self.event_names.add_descriptions(fields),
            feature::AUXTRACE => self.has_hardware_trace = true,
            feature::STAT => return Err(PerfError::Stat),
            _ if simpleperf::FEATURES.contains(&feature) => {
                self.has_damaged_names |= self.simpleperf.add_feature(feature, fields).is_none()
            }
            _ => {}
        }
        Ok(())
    }

    fn add_build_id(&mut self, record: &Record) {
        let mut fields = Fields(&record.body);
        let (Some(_pid), Some(id)) = (fields.u32(), fields.array::<24>()) else { return };
        // Before Linux 5.10 a shorter id was padded with zeros, which matching allows for.
        let length = if record.misc & MISC_BUILD_ID_SIZE == 0 { 20 } else { usize::from(id[20]).min(20) };
        if id[..length].iter().any(|&byte| byte != 0) {
            self.build_ids.insert(fields.text(), id[..length].to_vec());
        }
    }
}

fn section(source: &dyn ReadAt, offset: u64, size: u64) -> Option<Vec<u8>> {
    (size <= MAX_SECTION).then(|| read_range(source, offset, size).ok())?
}
