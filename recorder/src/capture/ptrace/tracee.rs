//! What the ptrace sampler keeps about a thread and about a process, neither of which tells it anything.

use std::fs::File;
use std::os::unix::fs::FileExt;

use crate::capture::batch::{Batch, What};
use crate::capture::clock;
use crate::capture::procfs::{self, Region, Stat};

/// A process's mappings are taken for true for this many times as long as it took to read them.
const MAPS_BUDGET: u64 = 100;

pub struct Thread {
    pub pid: u32,
    pub name: String,
    /// Kept open, since it is read at every tick.
    schedstat: Option<File>,
    /// Its CPU time as last read, when we began to count, and at its last sample.
    pub cpu: u64,
    pub cpu_at_start: u64,
    pub cpu_at_sample: u64,
    pub is_blocked: bool,
    /// It was told to stop for a sample, and has not yet.
    pub is_interrupted: bool,
}

/// The executable mappings that have been reported for a process.
#[derive(Default)]
pub struct Maps {
    regions: Vec<Region>,
    fresh_until: u64,
}

impl Thread {
    pub fn new(pid: u32, tid: u32) -> Thread {
        let mut thread = Thread {
            pid,
            name: String::new(),
            schedstat: File::open(format!("/proc/{pid}/task/{tid}/schedstat")).ok(),
            cpu: 0,
            cpu_at_start: 0,
            cpu_at_sample: 0,
            is_blocked: false,
            is_interrupted: false,
        };
        thread.count_from_now(tid);
        thread
    }

    pub fn count_from_now(&mut self, tid: u32) {
        self.has_run(tid);
        (self.cpu_at_start, self.cpu_at_sample) = (self.cpu, self.cpu);
    }

    /// Reads its CPU time, and says whether that has grown.
    pub fn has_run(&mut self, tid: u32) -> bool {
        let cpu = match &self.schedstat {
            Some(file) => first_number(file),
            None => Stat::of_thread(tid).map(|stat| stat.own_cpu()),
        };
        let before = self.cpu;
        self.cpu = before.max(cpu.unwrap_or(0));
        self.cpu > before
    }
}

impl Maps {
    /// Reports what has been mapped since the last look, if `pc` is in new code or it is time to look.
    pub fn refresh(&mut self, time: u64, pid: u32, tid: u32, pc: u64, batch: &mut Batch) {
        if time < self.fresh_until && self.regions.iter().any(|region| region.addresses.contains(&pc)) {
            return;
        }
        let before = clock::thread_cpu();
        let regions = procfs::executable_regions(tid);
        for region in &regions {
            let known = self.regions.binary_search_by_key(&region.addresses.start, |it| it.addresses.start);
            if !known.is_ok_and(|index| self.regions[index] == *region) {
                batch.push(time, pid, tid, What::Mapping(Box::new(region.clone())));
            }
        }
        *self = Maps { regions, fresh_until: time + (clock::thread_cpu() - before) * MAPS_BUDGET };
    }
}

fn first_number(file: &File) -> Option<u64> {
    let mut text = [0; 24];
    let length = file.read_at(&mut text, 0).ok()?;
    str::from_utf8(&text[..length]).ok()?.split(' ').next()?.parse().ok()
}
