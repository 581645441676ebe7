//! Samples a thread each time that it wakes another.

use std::ffi::CStr;
use std::io;

use perf_event_open_sys::bindings::{
    PERF_RECORD_SAMPLE, PERF_RECORD_SWITCH, PERF_RECORD_SWITCH_CPU_WIDE, perf_event_attr,
};
use unspool_core::events::Schedule;

use super::attributes::{self, Sampling};
use super::duplicates::Role;
use super::event::{PerfEvent, Subject};
use super::records::Raw;
use super::tracefs::Tracefs;
use crate::capture::namespaces;

/// An interrupt borrows whatever thread is running, which has nothing to do with the waking. The bits are those of
/// a hard interrupt (0x08), a soft one (0x10) and a non-maskable one (0x40).
pub const OUTSIDE_INTERRUPTS: &CStr = c"!(common_flags & 0x58)";

#[derive(Clone, Copy)]
pub struct Wakers {
    waking: u32,
    /// Where its records have the id of the thread that is woken.
    woken_at: usize,
    /// That id is the one from outside any container. Inside one, a second tracepoint tells whose it is.
    switch: Option<u32>,
    own_at: usize,
}

impl Wakers {
    pub fn find(sampling: &Sampling) -> io::Result<Wakers> {
        let tracefs = Tracefs::open()?;
        let (waking, switch) =
            (tracefs.tracepoint("sched/sched_waking")?, tracefs.tracepoint("sched/sched_switch")?);
        PerfEvent::open(sampling.wakings(waking.id), Subject::Ourselves, None)?.filter(OUTSIDE_INTERRUPTS)?;
        Ok(Wakers {
            waking: waking.id,
            woken_at: waking.offset_of("pid")?,
            switch: namespaces::is_in_pid_namespace().then_some(switch.id),
            own_at: switch.offset_of("prev_pid")?,
        })
    }

    pub fn events(self, sampling: &Sampling) -> impl Iterator<Item = (perf_event_attr, Role)> + use<> {
        let switches = self.switch.map(|id| (attributes::traced(id, sampling.abilities), Role::OuterIds));
        [(sampling.wakings(self.waking), Role::Wakings)].into_iter().chain(switches)
    }

    /// The thread that a record of one of those events names.
    pub fn thread_in(self, raw: Raw, role: Role, sampling: &Sampling) -> u32 {
        raw.traced(sampling.abilities).word_at(if role == Role::Wakings {
            self.woken_at
        } else {
            self.own_at
        }) as u32
    }
}

/// The recorded thread that is on one CPU, as the records of that CPU show.
///
/// The kernel also gives us the sample of a stranger that wakes a recorded thread. That stack is none of ours.
#[derive(Default)]
pub struct OnCpu(Option<u32>);

impl OnCpu {
    /// Takes every record but those of tracepoints.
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
