//! The one model of what a profiler saw. Samplers and file readers all produce these events.
//!
//! Invariant: a source emits events in time order, and declares a module before it mentions it.

mod code;
mod embedded;
mod findings;
mod interpreted;
mod module;
mod observations;
mod run;
mod sample;
mod signal;
mod snapshot;

pub use code::{Code, CodeId, CodeTable, Word};
pub use embedded::{
    BareCode, Boundary, Call, CfiSection, Embedded, FrameEntry, FrameLayout, Region, Shape, UnwindFacts,
};
pub use findings::{Finding, FindingKind};
pub use interpreted::{
    INTERPRETER_LOOP, InterpretedCall, InterpretedStacks, OUTER_CALLS, SampleKey, UNREAD_CALLS,
};
#[cfg(feature = "profiles")]
pub(crate) use module::is_library_name;
pub use module::{
    IN_ARCHIVE, Identity, Mapping, Module, ModuleId, ModuleKind, Segment, Symbol, base_name, is_anonymous,
};
pub use observations::{Counters, Description, IoBytes, Membership, Observations, Span, SpanName, Waking};
pub use run::*;
pub(crate) use sample::is_in_reach;
pub use sample::{
    Arch, FoundBy, Needs, RegisterSet, Registers, Sample, SampleHeader, StackCopy, StackEnd, State, UserStack,
};
pub use signal::Signal;
pub use snapshot::{Crash, HaltedFrame, HaltedThread, Snapshot};

/// The most that a sample of a profile weighs, which keeps sums far from overflow: 18 minutes.
pub const MAX_WEIGHT: u64 = 1 << 40;
/// A recording may hold a wait of up to two years, which is read as several samples.
pub const MAX_WAIT: u64 = 1 << 56;
/// Readers refuse a run of more than 36 years.
pub const MAX_TIME: u64 = 1 << 60;
/// The longest that the kernel gives.
pub const MAX_THREAD_NAME: usize = 64;

/// Defines an enum whose variants have names in the command line's output.
macro_rules! named_enum {
    ($(#[$doc:meta])* $name:ident { $($(#[$meta:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
        #[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
        pub enum $name { $($(#[$meta])* #[serde(rename = $text)] $variant,)* }

        impl $name {
            /// Every value, at the index that `as usize` gives it.
            #[doc(hidden)]
            pub const ALL: &[$name] = &[$($name::$variant,)*];

            /// As the command line writes it.
            pub const fn name(self) -> &'static str {
                match self { $($name::$variant => $text,)* }
            }
        }
    };
}
use named_enum;

/// Times are nanoseconds since the run began.
#[derive(Clone, Debug)]
pub enum Event<'a> {
    /// Ids count up from zero. One module serves every process that maps the same file.
    Module(ModuleId, Module),
    /// Executable memory appeared in a process, replacing whatever it overlaps.
    Mapping {
        pid: u32,
        mapping: Mapping,
    },
    /// Where kernel code lies, for all processes.
    KernelMapping(Mapping),
    Task(Task),
    Sample(Sample<'a>),
    /// A thread's stack as read from the live process, for stacks that outgrow a sample's copy.
    StackRead {
        time: u64,
        pid: u32,
        tid: u32,
        copy: StackCopy<'a>,
    },
    Loss(Loss),
}

/// Takes the events of a file whose words hold code ids in place of addresses.
pub trait EventSink {
    /// Appends the id of each of `codes` to `ids`.
    fn intern(&mut self, codes: &[Code], ids: &mut Vec<CodeId>);

    fn event(&mut self, event: &Event);

    /// Whether the reader should stop.
    fn is_full(&self) -> bool {
        false
    }
}

/// Something that happened to a thread.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Task {
    pub time: u64,
    pub pid: u32,
    pub tid: u32,
    pub change: TaskChange,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TaskChange {
    /// A new thread, or with `pid != parent_pid` a new process with its parent's mappings.
    Start {
        parent_pid: u32,
        parent_tid: u32,
    },
    /// The process became another program, which has no mappings yet.
    Exec {
        name: String,
    },
    /// The thread was renamed. This also announces a thread that ran before the recording began.
    Name(String),
    Exit,
    Switch(Schedule),
    /// CPU time that the kernel counted for the thread, sampled or not. Several add up.
    CpuTime {
        nanoseconds: u64,
    },
}

/// What the scheduler is doing with a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Schedule {
    Running,
    Preempted,
    Blocked,
}

/// Samples that were taken but never reached the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Loss {
    pub time: u64,
    pub samples: u64,
}
