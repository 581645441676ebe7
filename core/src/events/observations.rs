//! What the recorder sees beside samples: spans, wakings, command lines, counters and cgroups.
//!
//! They need no unwinding and no order. Times are nanoseconds since the run began.

use std::sync::Arc;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Observations {
    pub spans: Vec<Span>,
    pub wakings: Vec<Waking>,
    pub descriptions: Vec<Description>,
    pub counters: Vec<Counters>,
    pub memberships: Vec<Membership>,
}

/// From `time` on, a thread was in this cgroup.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Membership {
    pub time: u64,
    pub tid: u32,
    /// As /proc/PID/cgroup has it.
    pub cgroup: Arc<str>,
}

impl Membership {
    /// The kernel's limit on a path.
    pub const MOST_BYTES: usize = 4096;
    /// Stands for one that was gone before its path could be read.
    pub const UNKNOWN: &str = "[unknown]";
}

/// One call of a traced function, or a stretch that a program marked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span {
    pub name: Arc<SpanName>,
    pub pid: u32,
    pub tid: u32,
    pub start: u64,
    pub end: u64,
    /// False if its end was not seen. It then lasted at least until `end`.
    pub is_whole: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SpanName {
    pub text: String,
    /// If not, the program chose it, and it can be any text.
    pub is_function: bool,
}

impl SpanName {
    pub const MOST_BYTES: usize = 256;

    /// Keeps only the start of a long text.
    pub fn new(text: &str, is_function: bool) -> SpanName {
        SpanName { text: text[..text.floor_char_boundary(Self::MOST_BYTES)].into(), is_function }
    }
}

/// A thread was made ready to run by another. A timer or a device that does so leaves no record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Waking {
    pub time: u64,
    pub woken_tid: u32,
    /// None for one outside the recorder's namespace. The stack of a recorded one is its waiting sample of this
    /// very time, which weighs nothing.
    pub waker_tid: Option<u32>,
}

/// What is known of the program that a process ran at `time`. Each field that is given replaces an earlier one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Description {
    pub time: u64,
    pub pid: u32,
    pub parent: Option<u32>,
    /// The program and its arguments, as they were when it started.
    pub command: Option<Vec<String>>,
    /// What it has written over those.
    pub title: Option<String>,
}

impl Description {
    /// Only so much of a command line or a title is stored.
    pub const MOST_BYTES: usize = 64 << 10;
}

/// What a process had at `time`. It holds until the next of that process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counters {
    /// When the look before was taken.
    pub since: u64,
    pub time: u64,
    pub pid: u32,
    pub resident_bytes: u64,
    /// From `since` to `time`. None where that may not be read.
    pub io: Option<IoBytes>,
}

/// What a process's own system calls have moved: to and from files, pipes and terminals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct IoBytes {
    pub read: u64,
    pub written: u64,
}

impl IoBytes {
    pub fn since(self, earlier: IoBytes) -> IoBytes {
        IoBytes {
            read: self.read.saturating_sub(earlier.read),
            written: self.written.saturating_sub(earlier.written),
        }
    }
}

impl std::iter::Sum for IoBytes {
    fn sum<I: Iterator<Item = IoBytes>>(parts: I) -> IoBytes {
        parts.fold(IoBytes::default(), |a, b| IoBytes {
            read: a.read.saturating_add(b.read),
            written: a.written.saturating_add(b.written),
        })
    }
}
