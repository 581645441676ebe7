//! `perf_event_attr`: which event was sampled, and so which fields its records have.

use super::fields::Fields;
use crate::events::{Metric, Unit};

/// The bits of `sample_type`.
pub mod has {
    pub const IP: u64 = 1 << 0;
    pub const TID: u64 = 1 << 1;
    pub const TIME: u64 = 1 << 2;
    pub const ADDR: u64 = 1 << 3;
    pub const READ: u64 = 1 << 4;
    pub const CALLCHAIN: u64 = 1 << 5;
    pub const ID: u64 = 1 << 6;
    pub const CPU: u64 = 1 << 7;
    pub const PERIOD: u64 = 1 << 8;
    pub const STREAM_ID: u64 = 1 << 9;
    pub const RAW: u64 = 1 << 10;
    pub const BRANCH_STACK: u64 = 1 << 11;
    pub const REGS_USER: u64 = 1 << 12;
    pub const STACK_USER: u64 = 1 << 13;
    pub const IDENTIFIER: u64 = 1 << 16;
}

const HARDWARE: u32 = 0;
const SOFTWARE: u32 = 1;
pub const TRACEPOINT: u32 = 2;
const HARDWARE_EVENTS: [&str; 10] = [
    "cycles",
    "instructions",
    "cache-references",
    "cache-misses",
    "branches",
    "branch-misses",
    "bus-cycles",
    "stalled-cycles-frontend",
    "stalled-cycles-backend",
    "ref-cycles",
];
const SOFTWARE_EVENTS: [&str; 11] = [
    "cpu-clock",
    "task-clock",
    "page-faults",
    "context-switches",
    "cpu-migrations",
    "minor-faults",
    "major-faults",
    "alignment-faults",
    "emulation-faults",
    "dummy",
    "bpf-output",
];

#[derive(Clone, Debug, Default)]
pub struct Attr {
    /// As the user spelled it, where the file says.
    pub name: Option<String>,
    pub ids: Vec<u64>,
    /// Whether each of its samples is the start of a wait.
    pub begins_waits: bool,
    kind: u32,
    config: u64,
    period_or_frequency: u64,
    sample_type: u64,
    pub read_format: u64,
    flags: u64,
    pub branch_sample_type: u64,
    pub user_registers: u64,
    pub stack_size: u32,
}

impl Attr {
    /// The struct has grown over the years. Fields that an old one lacks are zero.
    pub fn parse(bytes: &[u8], ids: Fields<'_>) -> Attr {
        let at = |offset: usize| bytes.get(offset..).and_then(|rest| Fields(rest).u64()).unwrap_or(0);
        Attr {
            name: None,
            ids: ids.each_word().collect(),
            begins_waits: false,
            kind: at(0) as u32,
            config: at(8),
            period_or_frequency: at(16),
            sample_type: at(24),
            read_format: at(32),
            flags: at(40),
            branch_sample_type: at(72),
            user_registers: at(80),
            stack_size: at(88) as u32,
        }
    }

    pub fn has(&self, field: u64) -> bool {
        self.sample_type & field != 0
    }

    pub fn kind_and_config(&self) -> (u32, u64) {
        (self.kind, self.config)
    }

    pub fn is_inherited(&self) -> bool {
        self.flags >> 1 & 1 == 1
    }

    pub fn samples_kernel(&self) -> bool {
        self.flags >> 5 & 1 == 0
    }

    pub fn frequency(&self) -> Option<u64> {
        (self.flags >> 10 & 1 == 1).then_some(self.period_or_frequency)
    }

    /// perf asks this wherever the kernel can tell an exec from a change of name.
    pub fn asks_for_execs(&self) -> bool {
        self.flags >> 24 & 1 == 1
    }

    pub fn has_switches(&self) -> bool {
        self.flags >> 26 & 1 == 1
    }

    pub fn defers_call_chains(&self) -> bool {
        self.flags >> 38 & 1 == 1
    }

    pub fn has_lbr_call_stacks(&self) -> bool {
        self.has(has::BRANCH_STACK) && self.branch_sample_type >> 11 & 1 == 1
    }

    /// The weight of a sample that does not state its own.
    pub fn default_weight(&self) -> u64 {
        match self.frequency() {
            Some(frequency) if self.is_clock() => 1_000_000_000 / frequency.max(1),
            Some(_) => 1,
            None => self.period_or_frequency,
        }
    }

    /// None for the events that only carry other records, or begin waits.
    pub fn metric(&self) -> Option<Metric> {
        // A hybrid processor has each event once for each kind of core, named in the upper half.
        let generic = match self.kind {
            HARDWARE => HARDWARE_EVENTS.get(self.config as u32 as usize),
            SOFTWARE => SOFTWARE_EVENTS.get(self.config as u32 as usize),
            _ => None,
        };
        let event = match (generic, &self.name) {
            _ if self.begins_waits => return None,
            (Some(&("dummy" | "bpf-output")), _) => return None,
            (Some(name), _) => (*name).to_owned(),
            (None, Some(name)) => name.clone(),
            (None, None) => format!("{}:{:#x}", self.kind, self.config),
        };
        Some(Metric { event, unit: if self.is_clock() { Unit::Nanoseconds } else { Unit::Count } })
    }

    /// Where a record holds its event's id, in words.
    pub fn id_position(&self, is_sample: bool) -> Option<Position> {
        match (self.has(has::IDENTIFIER), self.has(has::ID), is_sample) {
            (true, _, true) => Some(Position::FromStart(0)),
            (true, _, false) => self.in_trailer(0),
            (false, true, true) => Some(self.after(has::IP | has::TID | has::TIME | has::ADDR)),
            (false, true, false) => self.in_trailer(has::STREAM_ID | has::CPU),
            (false, false, _) => None,
        }
    }

    pub fn time_position(&self, is_sample: bool) -> Option<Position> {
        match (self.has(has::TIME), is_sample) {
            (true, true) => Some(self.after(has::IDENTIFIER | has::IP | has::TID)),
            (true, false) => self.in_trailer(has::ID | has::STREAM_ID | has::CPU | has::IDENTIFIER),
            (false, _) => None,
        }
    }

    /// For records other than samples.
    pub fn thread_position(&self) -> Option<Position> {
        let later = has::TIME | has::ID | has::STREAM_ID | has::CPU | has::IDENTIFIER;
        self.in_trailer(later).filter(|_| self.has(has::TID))
    }

    pub fn is_clock(&self) -> bool {
        self.kind == SOFTWARE && self.config <= 1
    }

    fn after(&self, earlier: u64) -> Position {
        Position::FromStart((self.sample_type & earlier).count_ones() as usize)
    }

    /// With `sample_id_all`, records other than samples end in some of a sample's fields.
    fn in_trailer(&self, later: u64) -> Option<Position> {
        let words = (self.sample_type & later).count_ones() as usize;
        (self.flags >> 18 & 1 == 1).then_some(Position::FromEnd(words))
    }
}

#[derive(Clone, Copy)]
pub enum Position {
    FromStart(usize),
    FromEnd(usize),
}

impl Position {
    pub fn read(self, body: &[u8]) -> Option<u64> {
        let offset = match self {
            Position::FromStart(words) => words * 8,
            Position::FromEnd(words) => body.len().checked_sub(words * 8 + 8)?,
        };
        Fields(body.get(offset..)?).u64()
    }
}
