//! Measures what one hit of a probe costs, on a function of our own. Machines differ tenfold in that.

use std::fs::File;
use std::hint::black_box;
use std::os::fd::{AsFd, BorrowedFd};

use perf_event_open_sys::bindings::perf_event_attr;

use crate::capture::perf::event::{PerfEvent, Subject};
use crate::capture::{clock, procfs};

const CALLS: u64 = 100;
const ROUNDS: usize = 5;

#[inline(never)]
extern "C" fn probed() -> u32 {
    // The number keeps the linker from folding it with other functions.
    0x7072_6f62
}

/// Gives `add` our own file, and the place of that function in it.
pub fn add_probe(add: impl FnOnce(BorrowedFd, u64) -> std::io::Result<()>) -> Option<()> {
    let address = probed as *const () as u64;
    let regions = procfs::executable_regions(std::process::id());
    let region = regions.iter().find(|region| region.addresses.contains(&address))?;
    add(File::open("/proc/self/exe").ok()?.as_fd(), region.offset_at(address)).ok()
}

/// In nanoseconds.
pub fn measure(attributes: perf_event_attr) -> Option<u64> {
    let event = PerfEvent::open(attributes, Subject::Ourselves, None).ok()?;
    event.set_enabled(true).ok()?;
    let round = |_| {
        let before = clock::thread_cpu();
        (0..CALLS).for_each(|_| _ = black_box(probed as extern "C" fn() -> u32)());
        (clock::thread_cpu() - before) / CALLS
    };
    (0..ROUNDS).map(round).min().filter(|_| event.read().0 > 0)
}
