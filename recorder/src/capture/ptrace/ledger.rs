//! Makes a thread's switches out of the scheduler's counts, since ptrace reports none.
//!
//! The counts are final only while a thread is off the CPU. From one such moment to the next, they say how long
//! it ran and how long it waited for a CPU. The rest it slept, or was held by us. The lengths are exact, and their
//! order is a guess.

use unspool_core::events::Schedule;

use crate::capture::schedstat::Scheduled;

pub struct Ledger {
    /// Up to when its time has been told, and the counts that this used up.
    time: u64,
    told: Scheduled,
    sleeps: u64,
    was_blocked: bool,
    /// Its time in the run queue by its first turn after being blocked.
    queued_on_waking: Option<u64>,
}

/// Why a thread is off the CPU.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Halt {
    Blocked,
    /// For us, or for good. The kernel counts either as a sleep.
    Stopped,
    /// It may not be, but the recording ends.
    Unknown,
}

impl Ledger {
    pub fn new(time: u64, counts: Scheduled, sleeps: u64) -> Ledger {
        Ledger { time, told: counts, sleeps, was_blocked: false, queued_on_waking: None }
    }

    /// Takes the counts of a thread that is at work.
    pub fn note_running(&mut self, counts: Scheduled) {
        self.queued_on_waking.get_or_insert(counts.queued);
    }

    /// The switches since the last halt. `sleeps` is how often the thread has left a CPU of its own accord.
    pub fn halt(&mut self, time: u64, counts: Scheduled, sleeps: u64, halt: Halt) -> Vec<(u64, Schedule)> {
        let expected = self.sleeps + u64::from(halt == Halt::Stopped);
        let has_slept = self.was_blocked || halt == Halt::Blocked || sleeps > expected;
        self.sleeps = sleeps.max(expected);

        let elapsed = time.saturating_sub(self.time);
        let ran = counts.cpu.saturating_sub(self.told.cpu).min(elapsed);
        let queued = counts.queued.saturating_sub(self.told.queued).min(elapsed - ran);
        let slept = if has_slept { elapsed - ran - queued } else { 0 };
        let sleeps_first = self.was_blocked || has_slept && halt != Halt::Blocked;
        let waking = match self.queued_on_waking.take() {
            _ if !sleeps_first => 0,
            Some(total) if self.was_blocked => total.saturating_sub(self.told.queued).min(queued),
            _ => queued,
        };
        let (slept_first, slept_last) = if sleeps_first { (slept, 0) } else { (0, slept) };
        let lengths = [
            (slept_first, Schedule::Blocked),
            (waking, Schedule::Preempted),
            (ran, Schedule::Running),
            (elapsed - slept - waking - ran, Schedule::Preempted),
        ];
        let mut switches = Vec::new();
        for (length, state) in lengths.into_iter().filter(|&(length, _)| length > 0) {
            switches.push((self.time, state));
            self.time += length;
        }
        self.was_blocked = halt == Halt::Blocked;
        switches.extend(self.was_blocked.then_some((self.time, Schedule::Blocked)));
        self.time += slept_last;
        self.told = Scheduled { cpu: self.told.cpu + ran, ..counts };
        switches
    }
}

#[cfg(test)]
mod tests {
    use super::Schedule::*;
    use super::*;

    fn counts(cpu: u64, queued: u64) -> Scheduled {
        Scheduled { cpu, queued, arrivals: 0 }
    }

    #[test]
    fn a_thread_that_has_not_slept_waited_for_a_cpu_or_for_us() {
        let mut ledger = Ledger::new(100, counts(5, 5), 0);
        assert_eq!(ledger.halt(200, counts(35, 70), 1, Halt::Stopped), [(100, Running), (130, Preempted)]);
    }

    #[test]
    fn a_sleep_lies_between_the_work_around_it() {
        let mut ledger = Ledger::new(0, counts(0, 0), 0);
        assert_eq!(
            ledger.halt(50, counts(10, 5), 1, Halt::Blocked),
            [(0, Running), (10, Preempted), (15, Blocked)]
        );
        ledger.note_running(counts(10, 25));
        assert_eq!(
            ledger.halt(500, counts(20, 55), 2, Halt::Stopped),
            [(50, Blocked), (440, Preempted), (460, Running), (470, Preempted)]
        );
    }
}
