//! A program's records as the kernel wrote them, to be played into the rings of a machine that we do not have.

use std::os::fd::AsFd;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use perf_event_open_sys::bindings::{PERF_RECORD_EXIT, PERF_RECORD_FORK, PERF_RECORD_SAMPLE};
use rustc_hash::FxHashSet;
use unspool_core::events::Run;

use super::abilities::{Abilities, online_cpus};
use super::attributes::{self, CPU_CLOCK, Sampling};
use super::choices::DEFAULT_FREQUENCY;
use super::event::{PerfEvent, Subject};
use super::records::Raw;
use super::ring::Bytes;
use super::rings::Rings;
use crate::capture::MOST_STACK_BYTES;
use crate::capture::batch::Batch;
use crate::capture::clock::nanoseconds;

/// The kernel gives no id this large, so a copy of the program never passes for a real process.
const IDS_APART: u64 = 1 << 22;

pub struct Tape {
    sampling: Sampling,
    /// In time order.
    records: Vec<Vec<u8>>,
}

/// Each CPU runs a copy of the program, and is at another point of it.
pub struct Player<'a> {
    tape: &'a Tape,
    rings: Rings,
    /// For each CPU, the time of the tape at which it begins, and the records that it has yet to play.
    cpus: Vec<(u64, &'a [Vec<u8>])>,
}

impl Tape {
    /// Runs a command, sampled as by default. Each sample takes 64 KB of memory.
    pub fn record(command: &mut Command) -> Result<Tape> {
        let abilities = Abilities { cgroups: false, ..Abilities::probe()? };
        let sampling = Sampling {
            trigger: CPU_CLOCK,
            frequency: DEFAULT_FREQUENCY,
            stack_size: MOST_STACK_BYTES,
            abilities,
        };
        let mut rings = Rings::allocate(&online_cpus()?, DEFAULT_FREQUENCY, false, false)?;
        let mut events = Vec::new();
        for rings in &rings.cpus {
            for (mut attributes, ring) in [
                (attributes::tracking(abilities), &rings.tracking),
                (sampling.samples(false), &rings.samples),
            ] {
                // So only the child's copies of our events are ever enabled.
                attributes.set_inherit(1);
                attributes.set_enable_on_exec(1);
                let event = PerfEvent::open(attributes, Subject::Ourselves, Some(rings.cpu))?;
                event.redirect(ring.as_fd())?;
                events.push(event);
            }
        }
        let mut child = command.spawn()?;

        let (mut records, mut status) = (Vec::new(), None);
        while status.is_none() {
            std::thread::sleep(Duration::from_millis(5));
            status = child.try_wait()?;
            for ring in rings.cpus.iter_mut().flat_map(|rings| [&mut rings.tracking, &mut rings.samples]) {
                ring.drain(|bytes| {
                    records.push(bytes.0.concat());
                    true
                });
            }
        }
        ensure!(status.is_some_and(|status| status.success()), "{command:?} failed");
        records.retain(|record| raw(record).kind == PERF_RECORD_SAMPLE || raw(record).change().is_some());
        records.sort_by_key(|record| raw(record).time);
        Ok(Tape { sampling, records })
    }

    pub fn describe(&self, run: &mut Run) {
        self.sampling.describe(run);
    }

    pub fn length(&self) -> Duration {
        Duration::from_nanos(self.records.last().map_or(0, |last| raw(last).time - self.began()))
    }

    fn began(&self) -> u64 {
        self.records.first().map_or(0, |first| raw(first).time)
    }

    /// The CPUs begin at even steps, so that the last ends with the tape after `length` nanoseconds.
    pub fn player(&self, cpus: u32, length: u64) -> Result<Player<'_>> {
        let step = nanoseconds(self.length()).saturating_sub(length) / u64::from(cpus);
        let mut player = Player { tape: self, rings: Rings::in_memory(cpus)?, cpus: Vec::new() };
        for cpu in 0..cpus as usize {
            let start = self.began() + cpu as u64 * step;
            let (earlier, rest) =
                self.records.split_at(self.records.partition_point(|it| raw(it).time < start));
            player.cpus.push((start, rest));
            // The processes that are alive by then need their threads and mappings.
            let exits = earlier.iter().map(|it| raw(it)).filter(|it| it.kind == PERF_RECORD_EXIT);
            let ended = FxHashSet::from_iter(exits.filter(|it| it.pid == it.tid).map(|it| it.pid));
            for record in earlier.iter().filter(|it| raw(it).kind != PERF_RECORD_SAMPLE) {
                if raw(record).change().is_some_and(|(pid, ..)| !ended.contains(&pid)) {
                    player.write(cpu, record)?;
                }
            }
        }
        Ok(player)
    }
}

impl Player<'_> {
    /// Does the kernel's part up to `time`, which counts from zero.
    pub fn fill_rings(&mut self, time: u64) -> Result<()> {
        for cpu in 0..self.cpus.len() {
            let (start, records) = self.cpus[cpu];
            let (due, rest) = records.split_at(records.partition_point(|it| raw(it).time - start <= time));
            due.iter().try_for_each(|record| self.write(cpu, record))?;
            self.cpus[cpu].1 = rest;
        }
        Ok(())
    }

    pub fn drain(&mut self, time: u64, batch: &mut Batch) {
        self.rings.drain(&self.tape.sampling, time, batch);
    }

    pub fn excerpts(&self) -> u64 {
        self.rings.lanes.sum(|lane| lane.excerpts)
    }

    pub fn cpu_of_helpers(&self) -> Vec<u64> {
        self.rings.lanes.cpu_of_helpers()
    }

    /// Gives the record that CPU's ids and time.
    fn write(&mut self, cpu: usize, record: &[u8]) -> Result<()> {
        let (Raw { kind, time, .. }, mut record) = (raw(record), record.to_vec());
        let words = record.as_chunks_mut::<8>().0;
        // Which words hold two ids, and which the time. All but samples end with ids, time and event.
        let (with_ids, with_time) = match kind {
            PERF_RECORD_SAMPLE => (vec![2], 3),
            PERF_RECORD_FORK | PERF_RECORD_EXIT => (vec![1, 2, words.len() - 3], words.len() - 2),
            _ => (vec![1, words.len() - 3], words.len() - 2),
        };
        let added = (cpu as u64 + 1) * IDS_APART;
        for index in with_ids {
            words[index] = (u64::from_ne_bytes(words[index]) + (added << 32 | added)).to_ne_bytes();
        }
        words[with_time] = time.saturating_sub(self.cpus[cpu].0).to_ne_bytes();
        let rings = &mut self.rings.cpus[cpu];
        Ok(if kind == PERF_RECORD_SAMPLE { &mut rings.samples } else { &mut rings.tracking }
            .write(&record)?)
    }
}

fn raw(record: &[u8]) -> Raw<'_> {
    Raw::new(Bytes([record, &[]]))
}
