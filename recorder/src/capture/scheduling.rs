//! Gets a thread onto a CPU as soon as it wakes, even among hundreds of busy threads.

#![expect(unsafe_code, reason = "sched_getattr and sched_setattr have no safe interface")]

use libc::sched_attr;

/// The shortest that the kernel allows. From Linux 6.12, a thread with a shorter slice goes first.
const SLICE_NANOSECONDS: u64 = 100_000;
/// Only a privileged user may ask for this.
const NICE: i32 = -10;

/// Threads that the caller starts afterwards are ordinary ones.
pub fn hurry() {
    // With slack, our timer would fire together with one of the program's, and always find it waking.
    let _ = nix::sys::prctl::set_timerslack(1);
    hurry_for(SLICE_NANOSECONDS);
}

/// Puts the caller before all ordinary threads, if it has the privilege. Says whether it did.
pub fn go_first() -> bool {
    let first = |current| sched_attr { sched_policy: libc::SCHED_FIFO as u32, sched_priority: 1, ..current };
    attributes().is_some_and(|current| set_attributes(&first(current)))
}

/// The time on the CPU that the calling thread asks for, for pieces of work that should not be interrupted.
/// With less than it needs, they are. With more, it less often goes first.
pub struct Slice {
    nanoseconds: u64,
    /// How many of the latest pieces needed more, and how many needed far less.
    longer: u32,
    shorter: u32,
}

impl Slice {
    const LEAST: u64 = 150_000;
    const MOST: u64 = 8 * Self::LEAST;

    pub fn new() -> Slice {
        Slice::of(Self::LEAST)
    }

    fn of(nanoseconds: u64) -> Slice {
        hurry_for(nanoseconds);
        Slice { nanoseconds, longer: 0, shorter: 0 }
    }

    /// Takes how long a piece lasted. The switches to the thread and back take as long again.
    pub fn fit(&mut self, took: u64) {
        self.longer = if 2 * took > self.nanoseconds { self.longer.saturating_add(1) } else { 0 };
        self.shorter = if 5 * took < self.nanoseconds { self.shorter.saturating_add(1) } else { 0 };
        if self.longer >= 3 && self.nanoseconds < Self::MOST {
            *self = Slice::of(2 * self.nanoseconds);
        } else if self.shorter >= 3 && self.nanoseconds > Self::LEAST {
            *self = Slice::of(self.nanoseconds / 2);
        }
    }
}

fn hurry_for(slice: u64) {
    let Some(current) = attributes().filter(|current| current.sched_policy == libc::SCHED_OTHER as u32)
    else {
        return;
    };
    let sched_flags = libc::SCHED_FLAG_RESET_ON_FORK as u64;
    let prompt = sched_attr { sched_runtime: slice, sched_flags, ..current };
    if !set_attributes(&sched_attr { sched_nice: NICE.min(current.sched_nice), ..prompt }) {
        set_attributes(&prompt);
    }
}

fn attributes() -> Option<sched_attr> {
    // SAFETY: zeroes are a valid `sched_attr`, and the kernel writes no more than the size that it is given.
    unsafe {
        let mut attributes: sched_attr = std::mem::zeroed();
        let status =
            libc::syscall(libc::SYS_sched_getattr, 0, &raw mut attributes, size_of::<sched_attr>(), 0);
        (status == 0).then_some(attributes)
    }
}

fn set_attributes(attributes: &sched_attr) -> bool {
    let attributes = sched_attr { size: size_of::<sched_attr>() as u32, ..*attributes };
    // SAFETY: the attributes state their true size.
    unsafe { libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0) == 0 }
}
