//! A profile with every stack unwound and every address named: what all views and exports read.
//!
//! Invariants: every id is a valid index into its table, a stack node's parent precedes it, every
//! location has at least one frame, and all that has a time is in time order.

mod attachments;
mod copier;
mod gather;
mod interpreted;
mod labels;
mod observations;
mod processes;
mod schedules;
mod services;
mod snapshots;
mod stacks;
pub(crate) mod warnings;

use std::ops::Range;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

pub use attachments::*;
pub(crate) use copier::StackCopier;
pub(crate) use gather::Gatherer;
pub(crate) use gather::used_locations;
pub use gather::{compact, merge};
pub use interpreted::{GIL_WAIT, PYTHON_MODULE, is_interpreter_state};
pub use labels::{Detail, Labels, path_tail};
pub use observations::{Counters, Span, Waking};
pub use processes::Process;
pub use schedules::Schedules;
pub use snapshots::{LEFT_OUT, Snapshot};
pub use stacks::{MAX_DEPTH, StackInterner, StackNode};

use crate::address::ElfAddr;
use crate::events::{
    Clock, Finding, FindingKind, Identity, Metric, Module, ModuleId, ModuleKind, Run, Schedule, SpanName,
    StackEnd, State, Totals, Unit,
};

macro_rules! table_id {
    ($($name:ident indexes $table:ident of $row:ty;)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub u32);

        impl std::ops::Index<$name> for Profile {
            type Output = $row;

            fn index(&self, id: $name) -> &$row {
                &self.$table[id.0 as usize]
            }
        }
    )*};
}

table_id! {
    RunId indexes runs of RunInfo;
    ProcessId indexes processes of Process;
    ThreadId indexes threads of Thread;
    FileId indexes files of SourceFile;
    FunctionId indexes functions of Function;
    LocationId indexes locations of Location;
    SpanNameId indexes span_names of SpanName;
    StackId indexes stacks of StackNode;
}

impl std::ops::Index<ModuleId> for Profile {
    type Output = ModuleInfo;

    fn index(&self, id: ModuleId) -> &ModuleInfo {
        &self.modules[id.0 as usize]
    }
}

/// The module of the frames that stand in for time of which no stack is known. They are nobody's code.
pub const STAND_IN_MODULE: &str = "[no stack]";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    /// One, unless recordings were merged.
    pub runs: Vec<RunInfo>,
    pub metrics: Vec<Metric>,
    pub modules: Vec<ModuleInfo>,
    pub processes: Vec<Process>,
    pub threads: Vec<Thread>,
    pub files: Vec<SourceFile>,
    pub functions: Vec<Function>,
    pub locations: Vec<Location>,
    /// A tree of physical frames, outermost at the root.
    pub stacks: Vec<StackNode>,
    pub samples: Vec<Sample>,
    pub snapshots: Vec<Snapshot>,
    pub switches: Vec<Switch>,
    pub wakings: Vec<Waking>,
    pub span_names: Vec<SpanName>,
    pub spans: Vec<Span>,
    pub counters: Vec<Counters>,
    pub losses: Vec<Loss>,
    pub attachments: Attachments,
    /// What was wrong with the input, a sentence each.
    pub warnings: Vec<String>,
    /// That a filter took a part of the runs, and the time that they lacked before, a sentence each. It is not saved.
    pub gaps_of_whole: Vec<String>,
    /// It was opened from a shared file, so no binary can add to its stacks, names or lines.
    pub is_final: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RunInfo {
    /// Tells merged runs apart; empty otherwise.
    pub label: String,
    pub run: Run,
    /// None if its start is known only to the second, or not at all.
    pub clock: Option<Clock>,
    pub totals: Totals,
    pub findings: Vec<Finding>,
}

impl RunInfo {
    /// Whether it sampled time, and did not count events.
    pub fn is_timed(&self) -> bool {
        self.run.metrics.iter().any(|metric| metric.unit == Unit::Nanoseconds)
    }

    /// Whether it recorded processes that it had not started.
    pub fn was_attached(&self) -> bool {
        self.run.command.is_empty() || self.finding(FindingKind::Attached).is_some()
    }

    /// As exactly as that is known, if it is at all.
    pub fn began_unix_nanoseconds(&self) -> Option<u64> {
        let roughly =
            Some(self.run.started_unix_seconds.saturating_mul(1_000_000_000)).filter(|&time| time > 0);
        self.clock.map(|clock| clock.unix_microseconds.saturating_mul(1000)).or(roughly)
    }

    /// What a sentence adds to tell this run from others that it was merged with.
    pub fn in_label(&self) -> String {
        if self.label.is_empty() { String::new() } else { format!(" in {}", self.label) }
    }

    /// The stretch whose samples it has. Its spans may reach beyond that.
    pub fn kept_time(&self) -> Range<u64> {
        let time = |kind| self.finding(kind).map(|finding| finding.nanoseconds);
        time(FindingKind::KeptFrom).unwrap_or(0)..time(FindingKind::KeptUntil).unwrap_or(u64::MAX)
    }

    pub fn keep_time(&mut self, time: &Range<u64>) {
        let kept = self.kept_time();
        let ends = [
            (FindingKind::KeptFrom, kept.start.max(time.start)),
            (FindingKind::KeptUntil, kept.end.min(time.end)),
        ];
        self.findings.retain(|finding| ends.iter().all(|end| end.0 != finding.kind));
        self.findings.extend(ends.map(|(kind, nanoseconds)| Finding { nanoseconds, ..Finding::new(kind) }));
    }

    pub fn finding(&self, kind: FindingKind) -> Option<&Finding> {
        self.findings.iter().find(|finding| finding.kind == kind)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct ModuleInfo {
    pub module: Module,
    /// The binary of this very build that was found, and its separate debug file.
    pub binary: Option<String>,
    pub debug_file: Option<String>,
    /// Files with the module's name that were refused as another build.
    pub wrong_builds: Vec<String>,
    pub has_unwind_info: bool,
    pub has_names: bool,
    pub has_lines: bool,
}

impl ModuleInfo {
    /// A module that has names, and no file behind them.
    pub(crate) fn of_names(kind: ModuleKind, name: &str) -> ModuleInfo {
        ModuleInfo {
            module: Module { kind, path: name.into(), identity: Identity::Unknown, segments: Vec::new() },
            binary: None,
            debug_file: None,
            wrong_builds: Vec::new(),
            has_unwind_info: true,
            has_names: true,
            has_lines: false,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Thread {
    pub process: ProcessId,
    pub tid: u32,
    /// The last name that it had.
    pub name: String,
    pub start: u64,
    pub end: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SourceFile {
    pub path: String,
    /// The file's MD5 when it was compiled, where the debug information has it.
    pub md5: Option<[u8; 16]>,
}

/// One function, whether it ran inlined or on its own. Its module, name, signature and file are its
/// identity. `Labels` makes of them what is shown.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Function {
    pub module: ModuleId,
    pub name: FunctionName,
    /// Where it is defined, if other files may have a function of that name too.
    pub file: Option<FileId>,
    /// What its label needed beside namesakes that have since been left out, and therefore keeps.
    pub detail: Detail,
    /// Whether it is the user's, once that is settled. Until then the evidence in the profile decides.
    pub own: Option<bool>,
}

impl Function {
    pub fn new(module: ModuleId, name: FunctionName) -> Function {
        Function { module, name, file: None, detail: Detail::default(), own: None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum FunctionName {
    Known {
        /// Demangled, without parameter list, return type, Rust hash or `.cold` suffix.
        name: String,
        /// The name with its parameter list, where that tells overloads apart.
        signature: Option<String>,
    },
    /// Code without a symbol: where its FDE starts, or else the address itself.
    Unknown { start: ElfAddr },
}

/// An address in a stack, with the source-level calls that it stands for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    pub module: ModuleId,
    pub address: ElfAddr,
    pub is_return: bool,
    /// Innermost first: all but the last were inlined. Most locations have only one.
    pub frames: SmallVec<[Frame; 1]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    pub function: FunctionId,
    pub file: Option<FileId>,
    /// Zero if unknown.
    pub line: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C, packed(4))]
pub struct Sample {
    /// Nanoseconds since its run began.
    pub time: u64,
    pub weight: u64,
    pub thread: ThreadId,
    /// The innermost frame; `StackId::EMPTY` if there is none.
    pub stack: StackId,
    /// An index into `Profile::metrics`.
    pub metric: u16,
    pub state: State,
    pub end: StackEnd,
}

// A profile holds millions of these.
const _: () = assert!(size_of::<Sample>() <= 28);

impl Sample {
    /// A waker whose stack is not known.
    pub(crate) fn of_unseen_waker(time: u64, thread: ThreadId) -> Sample {
        Sample {
            time,
            weight: 0,
            thread,
            stack: StackId::EMPTY,
            metric: 0,
            state: State::Running,
            end: StackEnd::NoUserStack,
        }
    }

    /// Whether it is time that any function could have spent: a stand-in, or a wait that polling missed.
    pub fn lacks_stack(&self) -> bool {
        let is_stand_in = !self.state.is_taken() && self.end == StackEnd::NoUserStack;
        is_stand_in || self.state.is_waiting() && { self.stack } == StackId::EMPTY
    }

    /// The time that it stands for, where that was measured. A running sample has only a moment.
    pub fn stretch(&self) -> Option<Range<u64>> {
        match self.state {
            State::Running => None,
            State::Unsampled => Some(self.time.saturating_sub(self.weight)..self.time),
            _ => Some(self.time..self.time.saturating_add(self.weight)),
        }
    }
}

/// Samples that were taken, and are not in the profile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Loss {
    pub time: u64,
    pub samples: u64,
    /// Unknown only where version 0.1.0 merged several runs.
    pub run: Option<RunId>,
}

/// The thread is in this state until its next switch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Switch {
    pub time: u64,
    pub thread: ThreadId,
    pub to: Schedule,
}

impl Profile {
    /// False if all its runs are folded stacks or the like.
    pub fn has_times(&self) -> bool {
        self.runs.iter().any(|info| info.run.has_times())
    }

    pub fn run_of(&self, thread: ThreadId) -> &RunInfo {
        &self[self[self[thread].process].run]
    }

    /// Whether some waits are known only by [their sums](crate::events::Run::has_sums).
    pub fn has_summed_waits(&self) -> bool {
        let is_summed = |sample: &Sample| self.run_of(sample.thread).run.has_sums();
        self.runs.iter().any(|info| info.run.has_sums())
            && self.samples.iter().any(|sample| sample.state.is_waiting() && is_summed(sample))
    }

    /// Those that the recorder took, without the stretches that were made from switches.
    pub fn samples_taken(&self) -> impl Iterator<Item = &Sample> {
        self.samples.iter().filter(|sample| sample.state.is_taken())
    }

    /// What some of its samples weigh, by `RunId`.
    pub fn weight_by_run(&self, samples: impl Iterator<Item = Sample>) -> Vec<u64> {
        let mut weights = vec![0_u64; self.runs.len()];
        for sample in samples {
            let weight = &mut weights[self[self[sample.thread].process].run.0 as usize];
            *weight = weight.saturating_add(sample.weight);
        }
        weights
    }

    /// A stack's physical frames, innermost first.
    pub fn nodes(&self, stack: StackId) -> impl Iterator<Item = &StackNode> {
        let node = |id: StackId| self.stacks.get(id.0 as usize);
        std::iter::successors(node(stack), move |callee| node(callee.parent))
    }

    /// A function's name, or for code without one its module and address.
    pub fn function_label(&self, id: FunctionId) -> std::borrow::Cow<'_, str> {
        let function = &self[id];
        let module = &self[function.module].module;
        match &function.name {
            FunctionName::Known { name, .. } => name.into(),
            // Kernel code whose address was hidden, and all the generated code that has no name.
            FunctionName::Unknown { start: ElfAddr(0) }
                if matches!(module.kind, ModuleKind::Kernel | ModuleKind::Jit) =>
            {
                module.base_name().into()
            }
            FunctionName::Unknown { start } => format!("{}+{:#x}", module.base_name(), start.0).into(),
        }
    }
}
