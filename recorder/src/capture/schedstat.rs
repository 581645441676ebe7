//! A thread's /proc/PID/schedstat.

use std::fs::File;
use std::os::unix::fs::FileExt;

/// The scheduler's counts. While a thread is on a CPU, its time there is up to a kernel tick behind.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Scheduled {
    pub cpu: u64,
    /// The time spent waiting for a CPU, and how often it got one.
    pub queued: u64,
    pub arrivals: u64,
}

impl Scheduled {
    pub fn of_thread(tid: u32) -> Option<Scheduled> {
        Scheduled::read(&File::open(format!("/proc/{tid}/task/{tid}/schedstat")).ok()?)
    }

    pub fn read(file: &File) -> Option<Scheduled> {
        let mut text = [0; 64];
        let length = file.read_at(&mut text, 0).ok()?;
        let mut numbers = str::from_utf8(&text[..length]).ok()?.split_ascii_whitespace();
        let mut next = || numbers.next()?.parse().ok();
        Some(Scheduled { cpu: next()?, queued: next()?, arrivals: next()? })
    }
}
