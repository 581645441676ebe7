//! pprof's gzipped `profile.proto`. Each event, and waiting, is a sample type of its own.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use prost::Message;

use super::frames::{NO_FRAMES, function_names};
use super::scale::Scale;
use crate::events::{Metric, Unit};
use crate::import::pprof::messages::{Function, Label, Line, Location, Mapping, Pprof, Sample, ValueType};
use crate::profile::{FileId, FunctionId, Profile, StackId, Table, ThreadId};

pub fn write(profile: &Profile, out: &mut impl Write) -> io::Result<()> {
    let mut packed = GzEncoder::new(out, Compression::default());
    packed.write_all(&build(profile).encode_to_vec())?;
    packed.finish().map(drop)
}

#[derive(Default)]
struct Strings<'a>(Table<Cow<'a, str>>);

impl<'a> Strings<'a> {
    fn id(&mut self, text: impl Into<Cow<'a, str>>) -> i64 {
        self.0.id(text.into()).into()
    }
}

fn build(profile: &Profile) -> Pprof {
    let mut strings = Strings::default();
    strings.id("");

    let mut kinds = Table::default();
    let mut totals = BTreeMap::<(ThreadId, StackId, u32), (i64, i64)>::new();
    for sample in &profile.samples {
        let kind = kinds.id((sample.metric, sample.state.is_waiting()));
        let (count, weight) = totals.entry((sample.thread, sample.stack, kind)).or_default();
        *count += i64::from(sample.state.is_taken());
        *weight = weight.saturating_add_unsigned(sample.weight);
    }

    // A line of folded stacks stands for many samples, and its event has that name already.
    let counted =
        if profile.metrics.iter().any(|metric| metric.event == "samples") { "stacks" } else { "samples" };
    let mut sample_type = vec![ValueType { kind: strings.id(counted), unit: strings.id("count") }];
    sample_type.extend(kinds.rows.iter().map(|&kind| value_type(profile, kind, &mut strings)));
    let main_kind = kinds.rows.iter().zip(&sample_type[1..]).min_by_key(|(kind, _)| **kind);
    let main_type = main_kind.map_or(sample_type[0], |(_, value_type)| *value_type);

    let no_frames = profile.locations.len() as u64 + 1;
    let samples = totals.into_iter().map(|((thread, stack, kind), (count, weight))| {
        let mut value = vec![0; sample_type.len()];
        (value[0], value[kind as usize + 1]) = (count, weight);
        let location_id = match stack {
            StackId::EMPTY => vec![no_frames],
            _ => profile.nodes(stack).map(|node| u64::from(node.location.0) + 1).collect(),
        };
        Sample { location_id, value, label: labels(profile, thread, &mut strings) }
    });
    let sample = samples.collect();

    let (location, function) = locations_and_functions(profile, &mut strings);
    let mapping = mappings(profile, &mut strings);
    let started = profile.runs.iter().map(|info| info.run.started_unix_seconds).min().unwrap_or(0);
    let duration = profile.runs.iter().map(|info| info.totals.duration_ns).max().unwrap_or(0);
    Pprof {
        sample_type,
        sample,
        mapping,
        location,
        function,
        string_table: strings.0.rows.into_iter().map(|text| text.into_owned().into_bytes()).collect(),
        time_nanos: started.saturating_mul(1_000_000_000),
        duration_nanos: duration,
        period_type: Some(main_type),
        period: Scale::first(profile).period,
        default_sample_type: main_type.kind,
    }
}

fn value_type<'a>(
    profile: &'a Profile,
    (metric, is_waiting): (u16, bool),
    strings: &mut Strings<'a>,
) -> ValueType {
    let is_clock = |metric: &&Metric| profile.runs.iter().any(|info| info.run.is_clock(metric));
    let clocks = profile.metrics.iter().filter(is_clock).count();
    let metric = &profile.metrics[usize::from(metric)];
    let is_the_clock = is_clock(&metric) && clocks == 1;
    // Pyroscope and Parca know a CPU profile by these names.
    let kind = match (is_waiting, is_the_clock) {
        (false, true) => strings.id("cpu"),
        (true, true) => strings.id("off_cpu"),
        (false, false) => strings.id(&metric.event),
        (true, false) => strings.id(format!("{}_off_cpu", metric.event)),
    };
    ValueType { kind, unit: strings.id(if metric.unit == Unit::Count { "count" } else { "nanoseconds" }) }
}

fn labels<'a>(profile: &'a Profile, thread: ThreadId, strings: &mut Strings<'a>) -> Vec<Label> {
    let thread = &profile[thread];
    let process = &profile[thread.process];
    let mut labels = Vec::new();
    for (key, text) in
        [("run", &profile[process.run].label), ("process", &process.name), ("thread", &thread.name)]
    {
        if !text.is_empty() {
            labels.push(Label { key: strings.id(key), text: strings.id(text), number: 0 });
        }
    }
    for (key, number) in [("pid", process.pid), ("tid", thread.tid)] {
        labels.push(Label { key: strings.id(key), text: 0, number: number.into() });
    }
    labels
}

fn locations_and_functions<'a>(
    profile: &'a Profile,
    strings: &mut Strings<'a>,
) -> (Vec<Location>, Vec<Function>) {
    // In pprof the file belongs to the function, and not to the line.
    let mut functions = Table::<(FunctionId, Option<FileId>)>::default();
    let locations = profile.locations.iter().zip(1..).map(|(location, id)| {
        let lines = location.frames.iter().map(|frame| Line {
            function_id: u64::from(functions.id((frame.function, frame.file))) + 1,
            line: frame.line.into(),
        });
        let address = location.address.for_lookup(location.is_return).0;
        Location { id, mapping_id: u64::from(location.module.0) + 1, address, line: lines.collect() }
    });
    let mut locations: Vec<_> = locations.collect();

    let names = function_names(profile);
    let functions = functions.rows.iter().zip(1..).map(|(&(function, file), id)| Function {
        id,
        name: strings.id(names[function.0 as usize].clone()),
        // When this equals the name, pprof strips the template arguments.
        system_name: 0,
        filename: file.map_or(0, |file| strings.id(&profile[file].path)),
    });
    let mut functions: Vec<_> = functions.collect();

    let function_id = functions.len() as u64 + 1;
    functions.push(Function { id: function_id, name: strings.id(NO_FRAMES), ..Function::default() });
    let line = vec![Line { function_id, line: 0 }];
    locations.push(Location { id: locations.len() as u64 + 1, mapping_id: 0, address: 0, line });
    (locations, functions)
}

/// Every mapping claims to be symbolized, or pprof would replace our names with those it can find.
fn mappings<'a>(profile: &'a Profile, strings: &mut Strings<'a>) -> Vec<Mapping> {
    let mappings = profile.modules.iter().zip(1..).map(|(info, id)| Mapping {
        id,
        memory_start: 0,
        memory_limit: u64::MAX,
        file_offset: 0,
        filename: strings.id(&info.module.path),
        build_id: strings.id(info.module.identity.build_id().unwrap_or_default()),
        has_functions: true,
        has_filenames: true,
        has_line_numbers: true,
        has_inline_frames: true,
    });
    let mut mappings: Vec<_> = mappings.collect();
    // pprof takes the first mapping for the program, and stacks mostly begin in that.
    let mut beginnings = vec![0_u32; mappings.len()];
    for sample in profile.samples.iter().step_by(profile.samples.len() / 100 + 1) {
        if let Some(outermost) = profile.nodes(sample.stack).last() {
            beginnings[profile[outermost.location].module.0 as usize] += 1;
        }
    }
    mappings.sort_by_key(|mapping| std::cmp::Reverse(beginnings[mapping.id as usize - 1]));
    mappings
}
