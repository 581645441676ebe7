//! Decides when a recording that is rotated or kept in memory is cut into slices, and when those are written out.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, PoisonError};

use super::clock::{MILLISECOND, SECOND};

/// With `--keep`, up to one slice more than was asked for is held.
pub const SLICES_IN_MEMORY: u64 = 8;
const SHORTEST_SLICE: u64 = 100 * MILLISECOND;
/// What follows an alarm is of interest too, and some of what came before it is still on its way.
const AFTERMATH: u64 = 250 * MILLISECOND;

/// What becomes of the samples. Times are in nanoseconds.
#[derive(Clone)]
pub enum Keeping {
    OneFile,
    Rotated { every: u64, most_bytes: Option<u64> },
    Last { length: u64, most_bytes: u64, on_spans: Vec<Limit>, on_waits: Vec<Limit> },
}

/// A span or a wait that lasts longer has the samples written out.
#[derive(Clone)]
pub struct Limit {
    /// Of the span, or of the waiting thread. None stands for any.
    pub name: Option<String>,
    pub nanoseconds: u64,
}

/// What the other threads ask of the one that cuts.
#[derive(Default)]
pub struct Requests {
    wants_cut: AtomicBool,
    alarm: Mutex<Option<String>>,
    /// How much is really held, where `--max-size` makes that less than was asked for. Else zero.
    pub held: AtomicU64,
}

pub struct Slicer {
    requests: Arc<Requests>,
    length: u64,
    next: u64,
    /// How much is held in memory. Zero if that is not how samples are kept.
    held: u64,
    /// When to write that out, and why.
    pending: Option<(u64, String)>,
    /// When an alarm last had it written, and how long the next has to wait.
    written: u64,
    pause: u64,
}

/// A cut that is due.
pub struct Due {
    /// Why what is held in memory is to be written out, if it is.
    pub cause: Option<String>,
}

impl Requests {
    pub fn want_cut(&self, is_wanted: bool) {
        self.wants_cut.store(is_wanted, Relaxed);
    }

    /// `cause` is a clause, such as "main waited for 2 s".
    pub fn sound_alarm(&self, cause: impl FnOnce() -> String) {
        self.alarm.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert_with(cause);
    }
}

impl Slicer {
    pub fn new(keeping: &Keeping, origin: u64, requests: Arc<Requests>) -> Slicer {
        let (length, held) = match *keeping {
            Keeping::OneFile => (u64::MAX, 0),
            Keeping::Rotated { every, .. } => (every, 0),
            Keeping::Last { length, .. } => ((length / SLICES_IN_MEMORY).max(SHORTEST_SLICE), length),
        };
        let next = origin.saturating_add(length);
        Slicer { requests, length, next, held, pending: None, written: 0, pause: 0 }
    }

    pub fn holds_samples(&self) -> bool {
        self.held > 0
    }

    pub fn write_out_now(&mut self, now: u64, cause: &str) {
        self.pending = Some((now, cause.into()));
    }

    /// When `due` should next be asked, at the latest.
    pub fn next_time(&self) -> u64 {
        self.pending.as_ref().map_or(self.next, |&(time, _)| time.min(self.next))
    }

    pub fn due(&mut self, now: u64) -> Option<Due> {
        let alarm = self.requests.alarm.lock().unwrap_or_else(PoisonError::into_inner).take();
        if let Some(cause) = alarm.filter(|_| self.holds_samples() && self.pending.is_none()) {
            self.pending = Some((self.time_for_alarm(now), cause));
        }
        let cause = self.pending.take_if(|(time, _)| *time <= now).map(|(_, cause)| cause);
        let is_over = now >= self.next;
        if is_over {
            self.next = now - (now - self.next) % self.length + self.length;
        }
        (self.requests.wants_cut.swap(false, Relaxed) || is_over || cause.is_some()).then_some(Due { cause })
    }

    /// Alarms that keep coming wait ever longer, and share files. None waits until its samples are gone.
    fn time_for_alarm(&mut self, now: u64) -> u64 {
        let held = Some(self.requests.held.load(Relaxed)).filter(|&held| held > 0).unwrap_or(self.held);
        let is_repeat = self.written > 0 && now.saturating_sub(self.written) < held;
        self.pause = if is_repeat { (2 * self.pause).max(SECOND).min(held / 2) } else { 0 };
        self.written = (now + AFTERMATH.min(held / 4)).max(self.written + self.pause);
        self.written
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_keep_their_pace_when_a_cut_is_late() {
        let mut slicer = Slicer::new(&Keeping::Rotated { every: 10, most_bytes: None }, 100, Arc::default());
        let cuts = [105, 113, 119, 120, 155, 159, 160].into_iter().filter(|&now| slicer.due(now).is_some());
        assert_eq!(Vec::from_iter(cuts), [113, 120, 155, 160]);
    }

    #[test]
    fn endless_alarms_write_ever_fewer_files_and_none_is_missed() {
        let keeping =
            Keeping::Last { length: 60 * SECOND, most_bytes: 0, on_spans: Vec::new(), on_waits: Vec::new() };
        let requests = Arc::new(Requests::default());
        let mut slicer = Slicer::new(&keeping, 0, requests.clone());
        let written = (1..125).filter(|second| {
            requests.sound_alarm(String::new);
            slicer.due(second * SECOND).is_some_and(|due| due.cause.is_some())
        });
        assert_eq!(Vec::from_iter(written), [2, 4, 6, 10, 18, 34, 64, 94, 124]);
    }
}
