//! pprof's gzipped `profile.proto`. Each event, and waiting, is a sample type of its own.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use prost::Message;

use super::frames::{NO_FRAMES, function_names};
use super::scale::Scale;
use crate::events::{Metric, ModuleId, Run, Unit};
use crate::import::pprof::messages::{Function, Label, Line, Location, Mapping, Pprof, Sample, ValueType};
use crate::profile::{FileId, FunctionId, LocationId, Profile, RunInfo, StackId, ThreadId};
use crate::table::Table;

/// An index into the profile's metrics, and whether it is waiting time.
pub(super) type Kind = (u16, bool);

/// Of the samples with one stack: how many they are, and what they weigh.
#[derive(Clone, Copy, Default)]
pub(super) struct Total {
    pub count: i64,
    pub weight: i64,
}

/// Gathers just the rows that its samples use. Ids count up from one in each table, as Parca demands.
pub(super) struct Builder<'a> {
    profile: &'a Profile,
    names: &'a [Cow<'a, str>],
    strings: Table<Cow<'a, str>>,
    modules: Table<ModuleId>,
    /// None stands for the frame of a sample that has none.
    locations: Table<Option<LocationId>>,
    samples: Vec<Sample>,
}

pub fn write(profile: &Profile, out: &mut impl Write) -> io::Result<()> {
    pack(&build(profile, &function_names(profile)), out)
}

pub(super) fn pack(pprof: &Pprof, out: &mut impl Write) -> io::Result<()> {
    let mut packed = GzEncoder::new(out, Compression::default());
    packed.write_all(&pprof.encode_to_vec())?;
    packed.finish().map(drop)
}

fn build(profile: &Profile, names: &[Cow<str>]) -> Pprof {
    let mut kinds = Table::<Kind>::default();
    let mut totals = BTreeMap::<(ThreadId, StackId, u32), Total>::new();
    for sample in &profile.samples {
        let kind = kinds.id((sample.metric, sample.state.is_waiting()));
        totals.entry((sample.thread, sample.stack, kind)).or_default().add(sample);
    }
    let mut builder = Builder::new(profile, names);
    // pprof takes the first mapping for the program.
    program(profile).into_iter().for_each(|module| _ = builder.modules.id(module));
    for ((thread, stack, kind), total) in totals {
        let mut value = vec![0; kinds.rows.len() + 1];
        (value[0], value[kind as usize + 1]) = (total.count, total.weight);
        let labels = labels(profile, thread, &mut builder);
        builder.add(stack, value, labels);
    }
    let types = Vec::from_iter(kinds.rows.iter().map(|&kind| (kind, type_name(profile, kind))));
    builder.finish(&types, &profile.runs, Scale::first(profile).period)
}

/// The module in which most stacks begin.
fn program(profile: &Profile) -> Option<ModuleId> {
    let mut beginnings = BTreeMap::<ModuleId, u32>::new();
    for sample in profile.samples.iter().step_by(profile.samples.len() / 100 + 1) {
        if let Some(outermost) = profile.nodes(sample.stack).last() {
            *beginnings.entry(profile[outermost.location].module).or_default() += 1;
        }
    }
    beginnings.into_iter().max_by_key(|&(_, count)| count).map(|(module, _)| module)
}

pub(super) fn type_name(profile: &Profile, (metric, is_waiting): Kind) -> String {
    let is_clock = |metric: &&Metric| profile.runs.iter().any(|info| info.run.is_clock(metric));
    let clocks = profile.metrics.iter().filter(is_clock).count();
    let metric = &profile.metrics[usize::from(metric)];
    // Pyroscope and Parca know a CPU profile by these names.
    match (is_waiting, is_clock(&metric) && clocks == 1) {
        (false, true) => "cpu".into(),
        (true, true) => Run::PPROF_WAITS.into(),
        (false, false) => metric.event.clone(),
        (true, false) => format!("{}_off_cpu", metric.event),
    }
}

fn labels<'a>(profile: &'a Profile, thread: ThreadId, builder: &mut Builder<'a>) -> Vec<Label> {
    let (thread, process) = (&profile[thread], &profile[profile[thread].process]);
    let texts = [
        ("run", profile[process.run].label.as_str()),
        ("cgroup", process.cgroup.as_deref().unwrap_or_default()),
        ("process", &process.name),
        ("thread", &thread.name),
    ];
    let mut labels = Vec::from_iter(texts.into_iter().filter_map(|(key, text)| builder.label(key, text)));
    for (key, number) in [("pid", process.pid), ("tid", thread.tid)] {
        labels.push(Label { key: builder.text(key), text: 0, number: number.into() });
    }
    labels
}

impl Total {
    pub fn add(&mut self, sample: &crate::profile::Sample) {
        self.count += i64::from(sample.state.is_taken());
        self.weight = self.weight.saturating_add_unsigned(sample.weight);
    }
}

impl<'a> Builder<'a> {
    /// `names` are those of `function_names`.
    pub fn new(profile: &'a Profile, names: &'a [Cow<'a, str>]) -> Builder<'a> {
        let (strings, modules, locations, samples) = Default::default();
        let mut builder = Builder { profile, names, strings, modules, locations, samples };
        builder.text("");
        builder
    }

    /// None for an empty text.
    pub fn label(&mut self, key: &'a str, text: &'a str) -> Option<Label> {
        (!text.is_empty()).then(|| Label { key: self.text(key), text: self.text(text), number: 0 })
    }

    /// `value` has the count, and then a weight for each kind.
    pub fn add(&mut self, stack: StackId, value: Vec<i64>, label: Vec<Label>) {
        let frames = self.profile.nodes(stack).map(|node| Some(node.location));
        let frames = frames.chain((stack == StackId::EMPTY).then_some(None));
        let location_id = frames.map(|location| u64::from(self.locations.id(location)) + 1).collect();
        self.samples.push(Sample { location_id, value, label });
    }

    pub fn finish(mut self, kinds: &[(Kind, String)], runs: &[RunInfo], period: u64) -> Pprof {
        let profile = self.profile;
        // A line of folded stacks stands for many samples, and its event has that name already.
        let counted =
            if profile.metrics.iter().any(|metric| metric.event == "samples") { "stacks" } else { "samples" };
        let mut sample_type = vec![ValueType { kind: self.text(counted), unit: self.text("count") }];
        for ((metric, _), name) in kinds {
            let unit = if profile.metrics[usize::from(*metric)].unit == Unit::Count {
                "count"
            } else {
                "nanoseconds"
            };
            sample_type.push(ValueType { kind: self.text(name.clone()), unit: self.text(unit) });
        }
        let main_kind = kinds.iter().zip(&sample_type[1..]).min_by_key(|((kind, _), _)| *kind);
        let main_type = main_kind.map_or(sample_type[0], |(_, value_type)| *value_type);
        let (location, function) = self.locations_and_functions();
        let began =
            |info: &RunInfo| Some(info.began_unix_nanoseconds()?.saturating_add(info.kept_time().start));
        let length = |info: &RunInfo| {
            let kept = info.kept_time();
            kept.end.min(info.totals.duration_ns).saturating_sub(kept.start)
        };
        Pprof {
            mapping: self.mappings(),
            sample_type,
            sample: self.samples,
            location,
            function,
            string_table: self.strings.rows.into_iter().map(|text| text.into_owned().into_bytes()).collect(),
            time_nanos: runs.iter().filter_map(began).min().unwrap_or(0),
            duration_nanos: runs.iter().map(length).max().unwrap_or(0),
            period_type: Some(main_type),
            period,
            default_sample_type: main_type.kind,
        }
    }

    fn text(&mut self, text: impl Into<Cow<'a, str>>) -> i64 {
        self.strings.id(text.into()).into()
    }

    fn locations_and_functions(&mut self) -> (Vec<Location>, Vec<Function>) {
        // In pprof the file belongs to the function, and not to the line.
        let (profile, mut functions) =
            (self.profile, Table::<Option<(FunctionId, Option<FileId>)>>::default());
        let locations = self.locations.rows.iter().zip(1..).map(|(location, id)| {
            let mut line = |function, line: u32| Line {
                function_id: u64::from(functions.id(function)) + 1,
                line: line.into(),
            };
            let Some(location) = location.map(|location| &profile[location]) else {
                return Location { id, mapping_id: 0, address: 0, line: vec![line(None, 0)] };
            };
            Location {
                id,
                mapping_id: u64::from(self.modules.id(location.module)) + 1,
                address: location.address.for_lookup(location.is_return).0,
                line: location
                    .frames
                    .iter()
                    .map(|frame| line(Some((frame.function, frame.file)), frame.line))
                    .collect(),
            }
        });
        let (locations, names) = (locations.collect(), self.names);
        let functions = functions.rows.iter().zip(1..).map(|(function, id)| Function {
            id,
            name: self.text(function.map_or(NO_FRAMES, |(function, _)| &names[function.0 as usize])),
            // When this equals the name, pprof strips the template arguments.
            system_name: 0,
            filename: function.and_then(|(_, file)| file).map_or(0, |file| self.text(&profile[file].path)),
        });
        (locations, functions.collect())
    }

    /// Every mapping claims to be symbolized, or pprof would replace our names with those it can find.
    fn mappings(&mut self) -> Vec<Mapping> {
        let profile = self.profile;
        let modules = std::mem::take(&mut self.modules.rows).into_iter().map(|id| &profile[id].module);
        let mappings = modules.zip(1..).map(|(module, id)| Mapping {
            id,
            memory_start: 0,
            memory_limit: u64::MAX,
            file_offset: 0,
            filename: self.text(&module.path),
            build_id: self.text(module.identity.build_id().unwrap_or_default()),
            has_functions: true,
            has_filenames: true,
            has_line_numbers: true,
            has_inline_frames: true,
        });
        mappings.collect()
    }
}
