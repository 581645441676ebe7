//! Makes a profile of stacks that another tool has already unwound and named.

use rustc_hash::FxHashMap;

use crate::address::ElfAddr;
use crate::events::{FoundBy, Metric, ModuleId, ModuleKind, Run, StackEnd, StackMode, State, Totals};
use crate::profile::{
    FileId, Frame, Function, FunctionId, FunctionName, Location, LocationId, MAX_DEPTH, ModuleInfo, Process,
    ProcessId, Profile, RunId, RunInfo, Sample, SourceFile, StackId, StackInterner, StackNode, Thread,
    ThreadId,
};
use crate::source::ReadError;
use crate::table::Table;

const MAX_TOTAL: u64 = 1 << 62;
const MAX_METRICS: usize = 1000;
/// A small gzip file can hold more than fit in memory.
const MAX_SAMPLES: usize = 50_000_000;
pub const KERNEL: &str = "[kernel]";

/// The cause and the remedy; the caller adds the file's name.
#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error("this gzip file cannot be unpacked ({0}); copy it again, or try `gunzip`")]
    Gzip(std::io::Error),
    #[error("this gzip file holds more than 2 GB; unpack it first")]
    TooLargeUnpacked,
    #[error("line {0} is not a folded stack: it should be names joined by `;`, a space, and a number")]
    NoCount(u64),
    #[error(
        "each line ends in two numbers, as differential stacks do: pass the two profiles to `recorder diff`. If \
         the first belongs to a name, put a `;` after it"
    )]
    Differential,
    #[error(
        "no line has a caller and some repeat, so the numbers may be ids of threads. Run `perf script` without \
         -F; if they are counts, add up the lines of each name"
    )]
    MayBeIds,
    #[error("line {0} is longer than the 64 MB that a line may take")]
    TooLong(u64),
    #[error("{0} has more than 1,048,576 frames, the most that a stack may have")]
    TooDeep(String),
    #[error("the counts add up to more than the limit of 2^62")]
    TooHeavy,
    #[error("it has more than 1,000 kinds of event; record fewer")]
    TooManyEvents,
    #[error("it has more than the limit of 50 million samples; give a part of it")]
    TooManySamples,
    #[error("it has no samples; `perf script` without options writes them")]
    NoSamples,
    #[error("this pprof profile is damaged ({0}); copy it again")]
    DamagedPprof(String),
    #[error(
        "this pprof profile is larger than the limit of 256 MB or 10 million entries; narrow it with pprof's -focus"
    )]
    LargePprof,
    #[error("it has negative values, as a difference of profiles does: pass those two to `recorder diff`")]
    Negative,
}

#[derive(Default)]
pub struct Builder {
    profile: Profile,
    modules: FxHashMap<String, ModuleId>,
    files: Table<SourceFile>,
    functions: Table<Function>,
    locations: Table<Location>,
    stacks: StackInterner,
    /// By pid: its latest process, and whether that has the name of its first thread.
    processes: FxHashMap<u32, (ProcessId, bool)>,
    threads: FxHashMap<(ProcessId, u32), ThreadId>,
}

impl Builder {
    /// No binary is sought for it, since nothing says which build ran.
    pub fn module(&mut self, path: &str) -> ModuleId {
        if let Some(&known) = self.modules.get(path) {
            return known;
        }
        let id = ModuleId(self.profile.modules.len() as u32);
        let kind = if path == KERNEL { ModuleKind::Kernel } else { ModuleKind::Symbolic };
        self.profile.modules.push(ModuleInfo::of_names(kind, path));
        self.modules.insert(path.into(), id);
        id
    }

    /// `file` is empty, and `line` zero, if unknown.
    pub fn frame(&mut self, module: ModuleId, name: FunctionName, file: &str, line: u32) -> Frame {
        let function = FunctionId(self.functions.id(Function::new(module, name)));
        let file =
            (!file.is_empty()).then(|| FileId(self.files.id(SourceFile { path: file.into(), md5: None })));
        self.profile.modules[module.0 as usize].has_lines |= file.is_some();
        Frame { function, file, line }
    }

    /// Takes at least one frame, the innermost first.
    pub fn location(&mut self, module: ModuleId, frames: &[Frame]) -> LocationId {
        let location = Location { module, address: ElfAddr(0), is_return: false, frames: frames.into() };
        LocationId(self.locations.id(location))
    }

    /// None if it is too deep.
    pub fn stack(&mut self, outermost_first: impl Iterator<Item = LocationId>) -> Option<StackId> {
        let (mut parent, mut depth) = (StackId::EMPTY, 0);
        for location in outermost_first {
            let Location { module, frames, .. } = &self.locations.rows[location.0 as usize];
            depth = Some(depth + frames.len()).filter(|&depth| depth <= MAX_DEPTH)?;
            let in_kernel = self.profile[*module].module.kind == ModuleKind::Kernel;
            let found_by = if in_kernel { FoundBy::Kernel } else { FoundBy::Cfi };
            parent = self.stacks.intern(StackNode { parent, location, found_by });
        }
        Some(parent)
    }

    /// A process has the name of its first thread, and a new name there means another program.
    pub fn thread(&mut self, pid: u32, tid: u32, name: &str) -> ThreadId {
        let Profile { processes, threads, .. } = &mut self.profile;
        let (is_first, known) = (pid == tid, self.processes.get(&pid).copied());
        let process = match known {
            Some((id, was_named)) if !(is_first && was_named && processes[id.0 as usize].name != name) => id,
            _ => {
                processes.push(Process::new(RunId(0), pid, name.into()));
                ProcessId(processes.len() as u32 - 1)
            }
        };
        if is_first {
            name.clone_into(&mut processes[process.0 as usize].name);
        }
        self.processes.insert(pid, (process, is_first || known.is_some_and(|known| known.1)));
        let id = *self.threads.entry((process, tid)).or_insert_with(|| {
            threads.push(Thread { process, tid, name: String::new(), start: u64::MAX, end: 0 });
            ThreadId(threads.len() as u32 - 1)
        });
        name.clone_into(&mut threads[id.0 as usize].name);
        id
    }

    pub fn metric(&mut self, metric: Metric) -> Result<u16, ImportError> {
        let metrics = &mut self.profile.metrics;
        let id = metrics.iter().position(|known| *known == metric).unwrap_or(metrics.len());
        if id == MAX_METRICS {
            return Err(ImportError::TooManyEvents);
        }
        metrics.extend((id == metrics.len()).then_some(metric));
        Ok(id as u16)
    }

    /// Times may be on any clock and in any order.
    pub fn add(&mut self, sample: Sample) -> Result<(), ImportError> {
        if self.profile.samples.len() == MAX_SAMPLES {
            return Err(ImportError::TooManySamples);
        }
        self.profile.samples.push(sample);
        Ok(())
    }

    pub fn samples(&mut self) -> &mut [Sample] {
        &mut self.profile.samples
    }

    pub fn finish(self, run: Run, duration_ns: u64, warnings: Vec<String>) -> Result<Profile, ImportError> {
        let mut profile = self.profile;
        if profile.samples.iter().map(|sample| sample.weight).fold(0, u64::saturating_add) >= MAX_TOTAL {
            return Err(ImportError::TooHeavy);
        }
        profile.samples.retain(|sample| sample.weight > 0);
        profile.samples.sort_by_key(|sample| sample.time);
        let first = profile.samples.first().map_or(0, |sample| sample.time);
        for sample in &mut profile.samples {
            sample.time -= first;
            let thread = &mut profile.threads[sample.thread.0 as usize];
            (thread.start, thread.end) = (thread.start.min(sample.time), sample.time);
        }
        profile.threads.iter_mut().for_each(|thread| thread.start = thread.start.min(thread.end));
        let duration_ns =
            profile.samples.last().map_or(0, |last| last.time).max(duration_ns).min(MAX_TOTAL - 1);
        let run = Run { metrics: profile.metrics.clone(), stacks: StackMode::Frames, ..run };
        let totals = Totals { duration_ns, ..Totals::default() };
        Ok(Profile {
            runs: vec![RunInfo { run, totals, ..RunInfo::default() }],
            files: self.files.into_rows(),
            functions: self.functions.into_rows(),
            locations: self.locations.into_rows(),
            stacks: self.stacks.finish(),
            warnings,
            ..profile
        })
    }
}

/// A running sample without a time.
pub fn sample(thread: ThreadId, stack: StackId, metric: u16, weight: u64) -> Sample {
    Sample { time: 0, weight, thread, stack, metric, state: State::Running, end: StackEnd::Root }
}

pub fn named(name: impl Into<String>) -> FunctionName {
    FunctionName::Known { name: name.into(), signature: None }
}

/// A decimal number in units of `10^-places`. Further digits are dropped.
pub fn fixed_point(text: &str, places: u32) -> Option<u128> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let mut digits = fraction.chars().chain(std::iter::repeat('0')).take(places as usize);
    fraction.bytes().all(|byte| byte.is_ascii_digit()).then_some(())?;
    digits.try_fold(u128::from(whole.parse::<u64>().ok()?), |number, digit| {
        Some(10 * number + u128::from(digit.to_digit(10)?))
    })
}
