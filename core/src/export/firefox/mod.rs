//! Firefox Profiler's processed format, version 55, which later profilers upgrade as they load it.
//!
//! The `fxprof-processed-profile` crate cannot yet state files, lines, inlining or fractional weights.

mod observations;

use std::borrow::Cow;
use std::io::{self, Write};

use rustc_hash::FxHashMap;
use serde::Serialize;
use serde_json::{Value, json};

use super::frames::{NO_FRAMES, Track, function_names, title};
use super::scale::Scale;
use crate::analysis::command_labels;
use crate::events::{ModuleId, ModuleKind, Unit};
use crate::import::folded::WAITING;
use crate::profile::{FileId, FunctionId, Profile, StackCopier, StackId};
use crate::table::Table;
use observations::{MarkerTable, Marks, counters, marker_schemas, milliseconds};

const CATEGORIES: [(&str, &str); 4] =
    [("Other", "grey"), ("User", "yellow"), ("Kernel", "orange"), ("Waiting", "lightblue")];
const NO_PREFIX: u32 = u32::MAX;
const RESOURCE_IS_LIBRARY: u8 = 1;

pub fn write(profile: &Profile, out: &mut impl Write) -> io::Result<()> {
    let libs = profile.modules.iter().map(|info| {
        let (name, path) = (info.module.base_name(), &info.module.path);
        json!({
            "name": name, "path": path, "debugName": name, "debugPath": path, "arch": null,
            "breakpadId": "0".repeat(33), "codeId": info.module.identity.build_id(),
        })
    });
    let libs = Value::from_iter(libs);
    write!(out, r#"{{"meta":{},"libs":{libs},"pages":[],"threads":["#, meta(profile))?;

    let names = function_names(profile);
    let scales: Vec<_> = (0..profile.metrics.len()).map(|metric| Scale::of(profile, metric as u16)).collect();
    let mut copier = StackCopier::new(profile);
    let mut numberings = Default::default();
    let (labels, mut marks) = (command_labels(profile), Marks::new(profile));
    let mut places = vec![None; profile.processes.len()];
    for (index, track) in Track::all(profile).iter().enumerate() {
        let (mut tables, mut strings) = (Tables::default(), Table::default());
        let process = profile[track.thread].process.0 as usize;
        let identity = identity(profile, track, &labels[process], &mut numberings);
        places[process].get_or_insert_with(|| (identity["pid"].clone(), index));
        let stacks = tables.add_stacks(profile, track, &mut copier);
        let thread = ThreadJson {
            identity,
            markers: marks.take(profile, track.thread, &names, &mut strings),
            samples: Samples::new(track, stacks, &scales[usize::from(track.metric)]),
            stack_table: StackTable::new(&tables.stacks.rows),
            code: tables.code(profile, &names, &strings.rows),
        };
        out.write_all(if index == 0 { b"" } else { b"," })?;
        serde_json::to_writer(&mut *out, &thread)?;
    }
    writeln!(out, r#"],"counters":{}}}"#, counters(profile, &places))
}

fn meta(profile: &Profile) -> Value {
    let scale = Scale::first(profile);
    let started = profile.runs.first().map_or(0.0, |info| {
        info.clock
            .map_or(info.run.started_unix_seconds as f64 * 1e3, |clock| clock.unix_microseconds as f64 / 1e3)
    });
    json!({
        "preprocessedProfileVersion": 55,
        "version": 24,
        "product": title(profile),
        "importedFrom": "Unspool",
        "interval": if scale.unit == Unit::Nanoseconds { milliseconds(scale.period) } else { 1.0 },
        "startTime": started,
        "categories": CATEGORIES.map(|(name, color)| json!({ "name": name, "color": color, "subcategories": ["Other"] })),
        "processType": 0,
        "markerSchema": marker_schemas(),
        "symbolicated": true,
        "usesOnlyOneStackType": true,
        "sourceCodeIsNotOnSearchfox": true,
    })
}

/// Tracks are grouped by `pid` and selected by `tid`, but several programs, runs or events can have
/// one number. Those after the first get a suffix.
#[derive(Default)]
struct Numbering(FxHashMap<u32, Table<(u32, u16)>>);

impl Numbering {
    fn name(&mut self, number: u32, holder: (u32, u16)) -> String {
        match self.0.entry(number).or_default().id(holder) {
            0 => number.to_string(),
            earlier => format!("{number}.{earlier}"),
        }
    }
}

fn identity(profile: &Profile, track: &Track<'_>, label: &str, [pids, tids]: &mut [Numbering; 2]) -> Value {
    let thread = &profile[track.thread];
    let process = &profile[thread.process];
    json!({
        "name": track.name(profile),
        "processName": label,
        "pid": pids.name(process.pid, (thread.process.0, 0)),
        "tid": tids.name(thread.tid, (track.thread.0, track.metric)),
        "isMainThread": thread.tid == process.pid && track.metric == 0,
        "processType": "default",
        "processStartupTime": 0,
        "processShutdownTime": null,
        "registerTime": milliseconds(thread.start),
        "unregisterTime": null,
        "pausedRanges": [],
    })
}

/// The tables that grow with the samples are typed, since a `Value` takes 32 bytes a number.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ThreadJson {
    #[serde(flatten)]
    identity: Value,
    markers: MarkerTable,
    samples: Samples,
    stack_table: StackTable,
    #[serde(flatten)]
    code: Value,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Samples {
    length: usize,
    stack: Vec<u32>,
    time: Vec<f64>,
    weight: Option<Vec<f64>>,
    weight_type: &'static str,
}

impl Samples {
    fn new(track: &Track<'_>, stack: Vec<u32>, scale: &Scale) -> Samples {
        let is_time = scale.unit == Unit::Nanoseconds && !scale.is_even;
        let weights =
            track.samples.iter().map(|s| if is_time { milliseconds(s.weight) } else { s.weight as f64 });
        Samples {
            length: stack.len(),
            stack,
            time: track.samples.iter().map(|sample| milliseconds(sample.time)).collect(),
            weight: (!scale.is_even).then(|| weights.collect()),
            weight_type: if is_time { "tracing-ms" } else { "samples" },
        }
    }
}

#[derive(Serialize)]
struct StackTable {
    length: usize,
    prefix: Vec<Option<u32>>,
    frame: Vec<u32>,
}

impl StackTable {
    fn new(rows: &[(u32, u32)]) -> StackTable {
        let (prefix, frame) = rows.iter().map(|&(p, frame)| ((p != NO_PREFIX).then_some(p), frame)).unzip();
        StackTable { length: rows.len(), prefix, frame }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Func {
    Real(FunctionId),
    Marker(&'static str),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct FrameRow {
    func: Func,
    file: Option<FileId>,
    line: u32,
    inline_depth: usize,
    /// The function that the others were inlined into.
    outer: Option<FunctionId>,
}

#[derive(Default)]
struct Tables {
    frames: Table<FrameRow>,
    stacks: Table<(u32, u32)>,
}

impl Tables {
    /// Returns each sample's row in the stack table.
    fn add_stacks(&mut self, profile: &Profile, track: &Track<'_>, copier: &mut StackCopier<'_>) -> Vec<u32> {
        copier.forget();
        let stacks = track.samples.iter().map(|sample| {
            let stack = copier.copy(sample.stack, NO_PREFIX, |prefix, node| {
                let location = &profile[node.location];
                let outer = location.frames.last().map(|frame| frame.function);
                location.frames.iter().rev().enumerate().fold(prefix, |prefix, (inline_depth, frame)| {
                    let func = Func::Real(frame.function);
                    self.push(
                        prefix,
                        FrameRow { func, file: frame.file, line: frame.line, inline_depth, outer },
                    )
                })
            });
            let func = match sample.state {
                state if state.is_waiting() => Func::Marker(WAITING),
                _ if sample.stack == StackId::EMPTY => Func::Marker(NO_FRAMES),
                _ => return stack,
            };
            self.push(stack, FrameRow { func, file: None, line: 0, inline_depth: 0, outer: None })
        });
        stacks.collect()
    }

    fn push(&mut self, prefix: u32, frame: FrameRow) -> u32 {
        self.stacks.child_id(prefix, (prefix, self.frames.id(frame)))
    }

    /// The frame table, and the tables that it refers to.
    fn code(&self, profile: &Profile, names: &[Cow<'_, str>], of_markers: &[String]) -> Value {
        let frames = &self.frames.rows;
        let mut funcs = Table::default();
        let mut symbols = Table::default();
        let category = |func| match func {
            Func::Real(id) if profile[profile[id].module].module.kind == ModuleKind::Kernel => 2,
            Func::Real(_) => 1,
            Func::Marker(WAITING) => 3,
            Func::Marker(_) => 0,
        };
        let frame_table = json!({
            "length": frames.len(),
            "func": column(frames, |frame| funcs.id(frame.func)),
            "nativeSymbol": column(frames, |frame| frame.outer.map(|outer| symbols.id(outer))),
            "category": column(frames, |frame| category(frame.func)),
            "inlineDepth": column(frames, |frame| frame.inline_depth),
            "line": column(frames, |frame| Some(frame.line).filter(|&line| line != 0)),
            "address": column(frames, |_| -1),
            "subcategory": column(frames, |_| 0),
            "innerWindowID": column(frames, |_| 0),
            "column": column(frames, |_| ()),
        });

        let mut files = vec![None; funcs.rows.len()];
        for frame in frames {
            let file = &mut files[funcs.id(frame.func) as usize];
            *file = file.or(frame.file);
        }
        let mut strings = Table::<&str>::default();
        of_markers.iter().for_each(|text| _ = strings.id(text));
        let mut resources = Table::<ModuleId>::default();
        let (funcs, symbols) = (&funcs.rows, &symbols.rows);
        let func_table = json!({
            "length": funcs.len(),
            "name": column(funcs, |func| strings.id(match *func {
                Func::Real(id) => &names[id.0 as usize],
                Func::Marker(name) => name,
            })),
            "resource": column(funcs, |func| match *func {
                Func::Real(id) => i64::from(resources.id(profile[id].module)),
                Func::Marker(_) => -1,
            }),
            "fileName": column(&files, |file| file.map(|file| strings.id(&profile[file].path))),
            "isJS": column(funcs, |_| false),
            "relevantForJS": column(funcs, |_| false),
            "lineNumber": column(funcs, |_| ()),
            "columnNumber": column(funcs, |_| ()),
        });
        let resources = &resources.rows;
        json!({
            "frameTable": frame_table,
            "funcTable": func_table,
            "nativeSymbols": {
                "length": symbols.len(),
                "name": column(symbols, |id| strings.id(&names[id.0 as usize])),
                "libIndex": column(symbols, |&id| profile[id].module.0),
                // Readers tell symbols apart by address, and ours have none.
                "address": column(symbols, |id| id.0),
                "functionSize": column(symbols, |_| ()),
            },
            "resourceTable": {
                "length": resources.len(),
                "lib": column(resources, |module| module.0),
                "name": column(resources, |&module| strings.id(profile[module].module.base_name())),
                "type": column(resources, |_| RESOURCE_IS_LIBRARY),
                "host": column(resources, |_| ()),
            },
            "stringArray": strings.rows,
        })
    }
}

fn column<R, T>(rows: &[R], cell: impl FnMut(&R) -> T) -> Vec<T> {
    rows.iter().map(cell).collect()
}
