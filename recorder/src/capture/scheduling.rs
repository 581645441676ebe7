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
    take_turns_of(SLICE_NANOSECONDS);
}

/// Puts the caller before all ordinary threads, if it has the privilege. Says whether it did.
pub fn go_first() -> bool {
    let first = |current| sched_attr { sched_policy: libc::SCHED_FIFO as u32, sched_priority: 1, ..current };
    attributes().is_some_and(|current| set_attributes(&first(current)))
}

/// Asks for turns on the CPU of this length. The caller's share of the CPU stays the same.
pub fn take_turns_of(slice: u64) {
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
