//! Profiles written as text, a line for each stack: `main;parse:12;*push;malloc@libc 3 thread=2`.
//!
//! A frame is `[*]name[:line][@module]`, where `*` marks it as inlined. After the number of samples
//! may come `thread=N`, `waiting`, `preempted`, `faults` and an end's name. Samples follow one another at 1 ms.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use crate::address::ElfAddr;
use crate::events::{FoundBy, Identity, Metric, Module, ModuleId, ModuleKind, StackEnd, State, Unit};
use crate::profile::*;

pub const MS: u64 = 1_000_000;

pub fn profile(text: &str) -> Profile {
    let metrics = [("cpu-clock", Unit::Nanoseconds), ("page-faults", Unit::Count)];
    let mut builder = Builder::default();
    builder.profile.runs.push(RunInfo::default());
    builder.profile.metrics = metrics.map(|(event, unit)| Metric { event: event.into(), unit }).into();
    builder.profile.processes.push(Process::new(RunId(0), 1, "app".into()));
    builder.profile.files =
        ["/src/app.c", "/rustc/lib.rs"].map(|path| SourceFile { path: path.into(), md5: None }).into();
    text.split([',', '\n']).filter(|line| !line.trim().is_empty()).for_each(|line| builder.add(line));
    Profile { stacks: builder.stacks.finish(), ..builder.profile }
}

#[derive(Default)]
struct Builder {
    profile: Profile,
    stacks: StackInterner,
    modules: FxHashMap<String, u32>,
    functions: FxHashMap<Function, u32>,
    locations: FxHashMap<String, u32>,
    threads: FxHashMap<u32, u32>,
    time: u64,
}

impl Builder {
    fn add(&mut self, line: &str) {
        let words: Vec<&str> = line.split_whitespace().collect();
        let (stack, count, options) = (self.stack(words[0]), words[1].parse().unwrap(), &words[2..]);
        let tid =
            options.iter().find_map(|word| word.strip_prefix("thread=")).map_or(1, |n| n.parse().unwrap());
        let thread = Thread { process: ProcessId(0), tid, name: format!("t{tid}"), start: 0, end: 1000 * MS };
        let thread = ThreadId(intern(&mut self.threads, &mut self.profile.threads, tid, thread));
        let end = StackEnd::ALL.iter().copied().find(|end| options.contains(&end.name())).unwrap_or_default();
        let (waiting, faults) = (options.contains(&"waiting"), options.contains(&"faults"));
        let sample = Sample { time: 0, weight: MS, thread, stack, metric: 0, state: State::Running, end };
        let preempted = options.contains(&"preempted");
        if waiting || preempted {
            self.profile.samples.push(Sample {
                time: self.time,
                weight: count * MS,
                state: if preempted { State::Preempted } else { State::Blocked },
                ..sample
            });
        } else {
            let (metric, weight) = if faults { (1, 1) } else { (0, MS) };
            let samples =
                (1..=count).map(|nth| Sample { time: self.time + nth * MS - 1, metric, weight, ..sample });
            self.profile.samples.extend(samples);
        }
        self.time += count * MS;
    }

    fn stack(&mut self, text: &str) -> StackId {
        let frames: Vec<&str> = text.split(';').filter(|frame| *frame != "-").collect();
        frames.chunk_by(|_, callee| callee.starts_with('*')).fold(StackId::EMPTY, |parent, physical| {
            let found_by = if physical[0].starts_with("guessed") { FoundBy::Guess } else { FoundBy::Cfi };
            let location = self.location(physical);
            self.stacks.intern(StackNode { parent, location, found_by })
        })
    }

    fn location(&mut self, frames: &[&str]) -> LocationId {
        let module = self.module(frames[0].split_once('@').map_or("app", |(_, module)| module));
        let address = ElfAddr(self.profile.locations.len() as u64);
        let location = Location {
            module,
            address,
            is_return: false,
            frames: frames.iter().rev().map(|f| self.frame(f, module)).collect(),
        };
        LocationId(intern(&mut self.locations, &mut self.profile.locations, frames.join(";"), location))
    }

    fn frame(&mut self, text: &str, module: ModuleId) -> Frame {
        let text = text.trim_start_matches('*').split('@').next().unwrap();
        let (name, line) = text
            .rsplit_once(':')
            .and_then(|(name, line)| Some((name, line.parse().ok()?)))
            .unwrap_or((text, 0));
        let name = match name.strip_prefix('?') {
            Some(start) => FunctionName::Unknown { start: ElfAddr(start.parse().unwrap()) },
            None => FunctionName::Known {
                name: name.split('(').next().unwrap().into(),
                signature: name.contains('(').then(|| name.into()),
            },
        };
        let function = Function::new(module, name);
        let function =
            FunctionId(intern(&mut self.functions, &mut self.profile.functions, function.clone(), function));
        Frame { function, file: (line > 0).then_some(FileId(text.starts_with("core::").into())), line }
    }

    fn module(&mut self, name: &str) -> ModuleId {
        let path = format!("{}/{name}", if name.starts_with("lib") { "/usr/lib" } else { "/work" });
        let info = ModuleInfo {
            binary: Some(path.clone()),
            module: Module {
                kind: ModuleKind::File,
                path,
                identity: Identity::Unknown,
                segments: Vec::new(),
            },
            debug_file: None,
            wrong_builds: Vec::new(),
            has_unwind_info: true,
            has_names: true,
            has_lines: false,
        };
        ModuleId(intern(&mut self.modules, &mut self.profile.modules, name.into(), info))
    }
}

fn intern<Key: Hash + Eq, Row>(
    ids: &mut FxHashMap<Key, u32>,
    rows: &mut Vec<Row>,
    key: Key,
    row: Row,
) -> u32 {
    *ids.entry(key).or_insert_with(|| {
        rows.push(row);
        rows.len() as u32 - 1
    })
}
