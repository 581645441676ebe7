//! Samples a thread each time that it wakes another.

use std::ffi::CStr;
use std::io;

use perf_event_open_sys::bindings::{PERF_RECORD_SAMPLE, PERF_RECORD_SWITCH, PERF_RECORD_SWITCH_CPU_WIDE};
use unspool_core::events::Schedule;

use super::attributes::Sampling;
use super::event::{PerfEvent, Subject};
use super::records::Raw;
use super::tracefs::Tracefs;

/// An interrupt borrows whatever thread is running, which has nothing to do with the waking.
pub const OUTSIDE_INTERRUPTS: &CStr = c"!(common_flags & 0x58)";

#[derive(Clone, Copy)]
pub struct Wakers {
    pub tracepoint: u32,
    /// Where a record has the id of the thread that is woken.
    pub woken_at: usize,
}

impl Wakers {
    pub fn find(sampling: &Sampling) -> io::Result<Wakers> {
        let tracepoint = Tracefs::open()?.tracepoint("sched/sched_waking")?;
        PerfEvent::open(sampling.wakings(tracepoint.id), Subject::Ourselves, None)?
            .filter(OUTSIDE_INTERRUPTS)?;
        Ok(Wakers { tracepoint: tracepoint.id, woken_at: tracepoint.offset_of("pid")? })
    }
}

/// The recorded thread that is on one CPU, as the records of that CPU show.
///
/// The kernel also gives us the sample of a stranger that wakes a recorded thread. That stack is none of ours.
#[derive(Default)]
pub struct OnCpu(Option<u32>);

impl OnCpu {
    /// Takes every record but those of wakings.
    pub fn follow(&mut self, raw: &Raw) {
        match raw.kind {
            PERF_RECORD_SAMPLE => self.0 = Some(raw.tid),
            PERF_RECORD_SWITCH | PERF_RECORD_SWITCH_CPU_WIDE => {
                self.0 = (raw.switch() == Schedule::Running).then_some(raw.tid);
            }
            _ => {}
        }
    }

    pub fn is(&self, tid: u32) -> bool {
        self.0 == Some(tid)
    }
}
