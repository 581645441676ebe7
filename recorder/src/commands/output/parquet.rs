//! A table with a row for each sample, for SQL engines.

use std::io::{self, Write};
use std::sync::Arc;

use parquet::basic::Compression;
use parquet::data_type::{ByteArray, ByteArrayType, DataType, Int32Type, Int64Type};
use parquet::errors::{ParquetError, Result};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::parser::parse_message_type;
use unspool_core::export::{NO_FRAMES, function_names};
use unspool_core::profile::{Frame, ProcessId, Profile, Sample};

/// Spark cannot read times in nanoseconds. `Table::write_rows` writes the columns in this order.
const SCHEMA: &str = "message sample {
    optional int64 time (TIMESTAMP(MICROS, true));
    optional binary host (STRING);
    optional binary run (STRING);
    optional binary cgroup (STRING);
    optional binary service (STRING);
    optional binary container (STRING);
    optional binary process (STRING);
    optional int64 pid;
    optional binary thread (STRING);
    optional int64 tid;
    optional binary event (STRING);
    optional binary state (STRING);
    optional binary cause (STRING);
    optional int64 weight;
    required group functions (LIST) { repeated group list { optional binary element (STRING); } }
    required group modules (LIST) { repeated group list { optional binary element (STRING); } }
    required group files (LIST) { repeated group list { optional binary element (STRING); } }
    required group lines (LIST) { repeated group list { optional int32 element; } }
}";
/// A group of rows ends with so many frames, which bounds the memory that it takes.
const FRAMES_IN_GROUP: usize = 1 << 21;

/// The profile's texts, each made once. A copy of one shares its bytes.
struct Table<'a> {
    profile: &'a Profile,
    /// For each process: its host, run, cgroup, service, container and name.
    processes: Vec<[Option<ByteArray>; 6]>,
    threads: Vec<Option<ByteArray>>,
    functions: Vec<Option<ByteArray>>,
    modules: Vec<Option<ByteArray>>,
    files: Vec<Option<ByteArray>>,
}

pub fn write(profile: &Profile, out: impl Write + Send) -> io::Result<()> {
    write_file(profile, out).map_err(|error| match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |cause| *cause),
        other => io::Error::other(other),
    })
}

fn write_file(profile: &Profile, out: impl Write + Send) -> Result<()> {
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut file =
        SerializedFileWriter::new(out, Arc::new(parse_message_type(SCHEMA)?), Arc::new(properties))?;
    let (table, mut rest) = (Table::new(profile), &profile.samples[..]);
    while !rest.is_empty() {
        let mut frames = 0;
        let is_past_end = |sample: &Sample| {
            let is_full = frames >= FRAMES_IN_GROUP;
            frames += table.frames(sample).count();
            is_full
        };
        let (rows, later) = rest.split_at(rest.iter().position(is_past_end).unwrap_or(rest.len()));
        let mut group = file.next_row_group()?;
        table.write_rows(rows, &mut group)?;
        group.close()?;
        rest = later;
    }
    file.close().map(drop)
}

impl<'a> Table<'a> {
    fn new(profile: &'a Profile) -> Table<'a> {
        let processes = (0..).map(ProcessId).zip(&profile.processes).map(|(id, process)| {
            let (info, cgroup) = (&profile[process.run], process.cgroup.as_deref().unwrap_or_default());
            let container = process.container().unwrap_or_default();
            [&info.run.host, &info.label, cgroup, profile.service_of(id), container, &process.name].map(text)
        });
        Table {
            profile,
            processes: processes.collect(),
            threads: profile.threads.iter().map(|thread| text(&thread.name)).collect(),
            functions: function_names(profile).iter().map(|name| text(name)).collect(),
            modules: profile.modules.iter().map(|info| text(info.module.base_name())).collect(),
            files: profile.files.iter().map(|file| text(&file.path)).collect(),
        }
    }

    fn write_rows<W: Write + Send>(
        &self,
        rows: &[Sample],
        group: &mut SerializedRowGroupWriter<W>,
    ) -> Result<()> {
        let profile = self.profile;
        let process_id = |sample: &Sample| profile[sample.thread].process;
        let run = |sample: &Sample| &profile[profile[process_id(sample)].run];
        let time = |sample: &Sample| {
            Some((run(sample).began_unix_nanoseconds()?.checked_add(sample.time)? / 1000) as i64)
        };
        write_column::<Int64Type, _>(group, rows.iter().map(time))?;
        for field in 0..6 {
            let texts =
                rows.iter().map(|sample| self.processes[process_id(sample).0 as usize][field].clone());
            write_column::<ByteArrayType, _>(group, texts)?;
        }
        write_column::<Int64Type, _>(
            group,
            rows.iter().map(|sample| Some(profile[process_id(sample)].pid.into())),
        )?;
        write_column::<ByteArrayType, _>(
            group,
            rows.iter().map(|sample| self.threads[sample.thread.0 as usize].clone()),
        )?;
        write_column::<Int64Type, _>(
            group,
            rows.iter().map(|sample| Some(profile[sample.thread].tid.into())),
        )?;
        write_column::<ByteArrayType, _>(
            group,
            rows.iter().map(|sample| text(&profile.metrics[usize::from(sample.metric)].event)),
        )?;
        write_column::<ByteArrayType, _>(
            group,
            rows.iter().map(|sample| text(state_and_cause(profile, sample).0)),
        )?;
        write_column::<ByteArrayType, _>(
            group,
            rows.iter().map(|sample| text(state_and_cause(profile, sample).1)),
        )?;
        write_column::<Int64Type, _>(group, rows.iter().map(|sample| sample.weight.try_into().ok()))?;

        let function = |frame: Option<&Frame>| {
            frame.map_or_else(|| text(NO_FRAMES), |frame| self.functions[frame.function.0 as usize].clone())
        };
        self.write_list::<ByteArrayType, _>(group, rows, function)?;
        self.write_list::<ByteArrayType, _>(group, rows, |frame| {
            self.modules[profile[frame?.function].module.0 as usize].clone()
        })?;
        self.write_list::<ByteArrayType, _>(group, rows, |frame| {
            self.files[frame?.file?.0 as usize].clone()
        })?;
        self.write_list::<Int32Type, _>(group, rows, |frame| {
            frame?.line.try_into().ok().filter(|&line| line > 0)
        })
    }

    /// Innermost first, inlined ones included. A sample without any has one that is None.
    fn frames(&self, sample: &Sample) -> impl Iterator<Item = Option<&'a Frame>> + use<'a> {
        let profile = self.profile;
        let mut frames = profile.nodes(sample.stack).flat_map(move |node| &profile[node.location].frames);
        [frames.next()].into_iter().chain(frames.map(Some))
    }

    fn write_list<T: DataType, W: Write + Send>(
        &self,
        group: &mut SerializedRowGroupWriter<W>,
        rows: &[Sample],
        value: impl Fn(Option<&Frame>) -> Option<T::T>,
    ) -> Result<()> {
        let (mut values, mut defined, mut repeated) = (Vec::new(), Vec::new(), Vec::new());
        for (depth, frame) in rows.iter().flat_map(|sample| self.frames(sample).enumerate()) {
            let value = value(frame);
            defined.push(1 + i16::from(value.is_some()));
            repeated.push(i16::from(depth > 0));
            values.extend(value);
        }
        write_levels::<T, W>(group, &values, &defined, Some(&repeated))
    }
}

fn write_column<T: DataType, W: Write + Send>(
    group: &mut SerializedRowGroupWriter<W>,
    values: impl Iterator<Item = Option<T::T>>,
) -> Result<()> {
    let mut defined = Vec::new();
    let values = Vec::from_iter(values.inspect(|value| defined.push(i16::from(value.is_some()))).flatten());
    write_levels::<T, W>(group, &values, &defined, None)
}

/// Parquet stores only the values that are there. Its levels say where the others are, and where each list begins.
fn write_levels<T: DataType, W: Write + Send>(
    group: &mut SerializedRowGroupWriter<W>,
    values: &[T::T],
    defined: &[i16],
    repeated: Option<&[i16]>,
) -> Result<()> {
    let mut column = group.next_column()?.expect("the schema has every column that is written");
    column.typed::<T>().write_batch(values, Some(defined), repeated)?;
    column.close()
}

fn state_and_cause(profile: &Profile, sample: &Sample) -> (&'static str, &'static str) {
    match (sample.state.is_waiting(), sample.state.is_preempted()) {
        (false, _) => ("running", ""),
        _ if profile.run_of(sample.thread).run.has_sums() => ("waiting", ""),
        (true, false) => ("waiting", "blocked"),
        (true, true) => ("waiting", "preempted"),
    }
}

/// An empty one is not known, and so is NULL.
fn text(text: &str) -> Option<ByteArray> {
    (!text.is_empty()).then(|| text.into())
}
