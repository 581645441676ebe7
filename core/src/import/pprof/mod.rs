//! Opens pprof's `profile.proto` as a profile. It has totals for each stack, and no times.

pub(crate) mod messages;

use std::borrow::Cow;

use prost::Message;
use prost::encoding::{WireType, decode_key, decode_varint};
use rustc_hash::FxHashMap;

use super::builder::{self, Builder, ImportError, KERNEL};
use super::text::escaped;
use crate::address::ElfAddr;
use crate::events::{Metric, Run, State, Unit, base_name};
use crate::profile::{self, FunctionName, LocationId, Profile, ThreadId};
use crate::source::{ReadAt, read_range};
use crate::symbols::function_name;
use messages::{Pprof, Sample, ValueType};

const MAX_BYTES: u64 = 256 << 20;
/// An entry of two bytes takes many more once it is decoded.
const MAX_ENTRIES: usize = 10_000_000;
/// Up to so many, the samples behind a CPU profile's totals are made again, since their number decides how sure a
/// comparison is. It is over five hours of Go's.
const MOST_SAMPLES: u64 = 2_000_000;
const SECOND: u64 = 1_000_000_000;
const TIME_UNITS: [(&str, u64); 4] =
    [("nanoseconds", 1), ("microseconds", 1000), ("milliseconds", 1_000_000), ("seconds", SECOND)];

/// The format has no magic number. So the head must be fields that a profile has, and unlike text.
pub fn is_pprof(head: &[u8]) -> bool {
    // That byte begins the first field of nearly every message.
    count_entries(head).is_some_and(|count| count >= 3) && head.contains(&0x08)
}

/// None if one is no field of a profile.
fn count_entries(mut rest: &[u8]) -> Option<usize> {
    let mut count = 0;
    // A head can end inside a field.
    while rest.len() > 16 {
        match (decode_key(&mut rest), decode_varint(&mut rest)) {
            (Ok((1..=6 | 11 | 13, WireType::LengthDelimited)), Ok(length)) => {
                rest = &rest[length.min(rest.len() as u64) as usize..];
            }
            (Ok((7..=10 | 12..=15, WireType::Varint)), Ok(_)) => {}
            _ => return None,
        }
        count += 1;
    }
    Some(count)
}

pub fn read_pprof(source: &dyn ReadAt) -> Result<Profile, ImportError> {
    if source.size() > MAX_BYTES {
        return Err(ImportError::LargePprof);
    }
    let bytes = read_range(source, 0, source.size())?;
    if count_entries(&bytes).ok_or_else(|| damaged("a field is unknown"))? > MAX_ENTRIES {
        return Err(ImportError::LargePprof);
    }
    let pprof = Pprof::decode(&bytes[..]).map_err(damaged)?;
    let texts = Vec::from_iter(pprof.string_table.iter().map(|bytes| escaped(bytes)));
    let mut reader = Reader { pprof: &pprof, texts: &texts, builder: Builder::default() };
    let (columns, locations) = (reader.columns()?, reader.locations()?);
    let period = match pprof.period_type.map(|kind| reader.metric(kind)).transpose()? {
        Some((metric, factor)) if metric.event == Run::PPROF_CPU && columns[0].counted_in.is_some() => {
            pprof.period.saturating_mul(factor)
        }
        _ => 0,
    };
    for sample in &pprof.sample {
        let location = |id| locations.get(id).copied().ok_or_else(|| damaged("a location is missing"));
        let stack = sample.location_id.iter().rev().map(location).collect::<Result<Vec<_>, _>>()?;
        let stack =
            reader.builder.stack(stack.into_iter()).ok_or_else(|| ImportError::TooDeep("a sample".into()))?;
        let thread = reader.thread(sample, base_name(source.name()))?;
        for (column, total, count) in totals(sample, &columns, period)? {
            let (parts, state) = (count.max(1), column.state(count));
            let weights = (0..parts).map(|part| total / parts + u64::from(part < total % parts));
            for weight in weights.filter(|&weight| weight > 0) {
                let running = builder::sample(thread, stack, column.metric, weight);
                reader.builder.add(profile::Sample { state, ..running })?;
            }
        }
    }
    let run = Run {
        sampler: Run::PPROF.into(),
        started_unix_seconds: pprof.time_nanos / SECOND,
        frequency: SECOND.checked_div(period).unwrap_or(0) as u32,
        ..Run::default()
    };
    reader.builder.finish(run, pprof.duration_nanos, Vec::new())
}

/// What a sample has in each column, and of how many samples that is the total.
fn totals<'c>(
    sample: &Sample,
    columns: &'c [Column],
    period: u64,
) -> Result<Vec<(&'c Column, u64, u64)>, ImportError> {
    let value = |index: usize| {
        let value = sample.value.get(index).ok_or_else(|| damaged("a value is missing"))?;
        u64::try_from(*value).map_err(|_| ImportError::Negative)
    };
    let read = |column: &'c Column| {
        let total = value(column.index)?.saturating_mul(column.factor);
        Ok((column, total, column.counted_in.map_or(Ok(1), value)?))
    };
    let mut totals = columns.iter().map(read).collect::<Result<Vec<_>, ImportError>>()?;
    // pprof merges the samples of a stack that both ran and waited. Each period that it ran was one of them.
    if let [(_, ran, running), (Column { is_waiting: true, .. }, 1.., waiting), ..] = &mut totals[..] {
        *running = (ran.saturating_add(period / 2) / period.max(1)).min(*running);
        *waiting -= *running;
    }
    Ok(totals)
}

struct Reader<'a> {
    pprof: &'a Pprof,
    texts: &'a [Cow<'a, str>],
    builder: Builder,
}

/// One of the values that each sample has.
struct Column {
    index: usize,
    metric: u16,
    is_waiting: bool,
    /// What makes nanoseconds of a time.
    factor: u64,
    /// The value that says of how many samples it is the total.
    counted_in: Option<usize>,
}

impl Column {
    /// Of the total of so many samples. Our own export has time that no sample fell in.
    fn state(&self, count: u64) -> State {
        match (self.is_waiting, count) {
            (false, 0) => State::Unsampled,
            (false, _) => State::Running,
            (true, 0) => State::InferredBlocked,
            (true, _) => State::Blocked,
        }
    }
}

impl<'a> Reader<'a> {
    /// CPU time comes first, then waiting time, and then what pprof would show.
    fn columns(&mut self) -> Result<Vec<Column>, ImportError> {
        let Pprof { sample_type, sample, default_sample_type, .. } = self.pprof;
        let metrics = sample_type.iter().map(|&kind| self.metric(kind)).collect::<Result<Vec<_>, _>>()?;
        let last = metrics.len().checked_sub(1).ok_or_else(|| damaged("it has no types of sample"))?;
        let default = sample_type.iter().position(|it| it.kind == *default_sample_type).unwrap_or(last);
        let is_clock = |index: usize| metrics[index].0.event == Run::PPROF_CPU;
        let total = |index| {
            sample
                .iter()
                .filter_map(|it| it.value.get(index))
                .fold(0, |sum: u64, &it| sum.saturating_add(it as u64))
        };
        let counts = metrics.iter().position(|(metric, _)| metric.event == "samples");
        let counts = counts.filter(|&index| (0..=last).any(is_clock) && total(index) <= MOST_SAMPLES);

        let is_wait = |index: usize| {
            is_clock(index) && self.text(sample_type[index].kind).is_ok_and(|it| it == Run::PPROF_WAITS)
        };
        let waits = (0..=last).find(|&index| is_wait(index));

        let mut order: Vec<usize> = (0..metrics.len()).filter(|&index| Some(index) != counts).collect();
        order.sort_by_key(|&index| (!is_clock(index), Some(index) == waits, index != default));
        let mut columns: Vec<Column> = Vec::new();
        for index in order {
            let (metric, factor) = (self.builder.metric(metrics[index].0.clone())?, metrics[index].1);
            let is_waiting = Some(index) == waits;
            if columns.iter().any(|column| (column.metric, column.is_waiting) == (metric, is_waiting)) {
                return Err(damaged("two types of sample have one name"));
            }
            columns.push(Column {
                index,
                metric,
                is_waiting,
                factor,
                counted_in: counts.filter(|_| is_clock(index)),
            });
        }
        Ok(columns)
    }

    /// With its `Column::factor`. Waits share the metric of CPU time, as in a recording.
    fn metric(&self, ValueType { kind, unit }: ValueType) -> Result<(Metric, u64), ImportError> {
        let (kind, unit) = (self.text(kind)?, self.text(unit)?);
        Ok(match TIME_UNITS.iter().find(|known| known.0 == unit) {
            Some(&(_, factor)) => {
                let event = if ["cpu", Run::PPROF_WAITS].contains(&kind) { Run::PPROF_CPU } else { kind };
                (Metric { event: event.into(), unit: Unit::Nanoseconds }, factor)
            }
            None if matches!(unit, "count" | "") => (Metric { event: kind.into(), unit: Unit::Count }, 1),
            None => (Metric { event: format!("{kind}-{unit}"), unit: Unit::Count }, 1),
        })
    }

    fn locations(&mut self) -> Result<FxHashMap<u64, LocationId>, ImportError> {
        let mappings = FxHashMap::from_iter(self.pprof.mapping.iter().map(|it| (it.id, it)));
        let functions = FxHashMap::from_iter(self.pprof.function.iter().map(|it| (it.id, it)));
        let mut locations = FxHashMap::default();
        for location in &self.pprof.location {
            let mapping = mappings.get(&location.mapping_id);
            let module = self.builder.module(match mapping.map_or(Ok(""), |it| self.text(it.filename))? {
                "" => "[pprof]",
                path if path.starts_with("[kernel") => KERNEL,
                path => path,
            });
            let mut frames = Vec::new();
            for line in &location.line {
                let function =
                    functions.get(&line.function_id).ok_or_else(|| damaged("a function is missing"))?;
                let name = match self.text(function.name)? {
                    "" => function_name(self.text(function.system_name)?),
                    name if name.starts_with("_Z") || name.starts_with("_R") => function_name(name),
                    name => builder::named(name),
                };
                let (file, number) = (self.text(function.filename)?, line.line.try_into().unwrap_or(0));
                frames.push(self.builder.frame(module, name, file, number));
            }
            if frames.is_empty() {
                let shift = mapping.map_or(0, |it| it.file_offset.wrapping_sub(it.memory_start));
                let start = ElfAddr(location.address.wrapping_add(shift));
                frames.push(self.builder.frame(module, FunctionName::Unknown { start }, "", 0));
            }
            locations.insert(location.id, self.builder.location(module, &frames));
        }
        Ok(locations)
    }

    /// By the labels that our own export writes. Other labels are left out.
    fn thread(&mut self, sample: &Sample, file_name: &str) -> Result<ThreadId, ImportError> {
        let label = |key| sample.label.iter().find(|label| self.text(label.key).is_ok_and(|it| it == key));
        let [pid, tid] = ["pid", "tid"].map(|key| label(key).map_or(0, |label| label.number as u32));
        let name =
            label("thread").filter(|_| tid != 0).map_or(Ok(file_name), |label| self.text(label.text))?;
        Ok(self.builder.thread(pid, tid, name))
    }

    fn text(&self, index: i64) -> Result<&'a str, ImportError> {
        let text = usize::try_from(index).ok().and_then(|index| self.texts.get(index));
        text.map(Cow::as_ref).ok_or_else(|| damaged("a text is missing"))
    }
}

fn damaged(cause: impl ToString) -> ImportError {
    ImportError::DamagedPprof(cause.to_string())
}
