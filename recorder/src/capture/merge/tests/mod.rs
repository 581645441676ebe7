//! The merging thread on a scripted machine. A test gives records and what /proc would say, and reads the
//! file that comes out. Times are in milliseconds.

mod jits;
mod processes;
mod slices;
mod waits;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::path::Path;
use std::time::SystemTime;

use unspool_core::binary::NoFiles;
use unspool_core::events::{Metric, Registers, State, Unit, Word};
use unspool_core::profile::{Profile, Sample};
use unspool_core::source::InMemory;
use unspool_core::spool::{Block, file_header};
use unspool_core::{load, share};

use super::host::LiveThread;
use super::jit_files::NameFile;
use super::*;
use crate::capture::ARCH;
use crate::capture::procfs::{FileKey, Region};
use crate::capture::stacks::User;

/// Above the largest id that Linux gives, so nothing real answers for them.
const PID: u32 = 5_000_000;
const OTHER: u32 = PID + 1;
/// The generated code that every script maps, so that a perf map can name its functions.
const CODE: Range<u64> = 0x10000..0x20000;
const STACK: u64 = 0x7000_0000;

struct Machine {
    now: Cell<u64>,
    /// By thread id, with its process.
    threads: RefCell<BTreeMap<u32, (u32, LiveThread)>>,
    regions: RefCell<Vec<Region>>,
    /// Where the main thread is found waiting, a look at a time. The last one holds.
    blocked_at: RefCell<VecDeque<u64>>,
    queued: Cell<Option<u64>>,
    tmp: tempfile::TempDir,
}

impl Host for Machine {
    fn now(&self) -> u64 {
        self.now.get()
    }

    fn threads(&self, pid: u32) -> Vec<u32> {
        self.threads.borrow().iter().filter(|(_, thread)| thread.0 == pid).map(|(tid, _)| *tid).collect()
    }

    fn thread(&self, tid: u32) -> Option<LiveThread> {
        Some(self.threads.borrow().get(&tid)?.1.clone())
    }

    fn exists(&self, tid: u32) -> bool {
        self.thread(tid).is_some()
    }

    fn executable_regions(&self, _: u32) -> Vec<Region> {
        self.regions.borrow().clone()
    }

    fn read_memory(&self, _: u32, _: u64, _: &mut [u8]) -> usize {
        16
    }

    fn blocked_at(&self, _: u32) -> Option<(u64, u64)> {
        let mut looks = self.blocked_at.borrow_mut();
        let pc = if looks.len() > 1 { looks.pop_front() } else { looks.front().copied() };
        Some((STACK, pc?))
    }

    fn queued(&self, _: u32) -> Option<u64> {
        self.queued.get()
    }

    fn perf_map(&self, pid: u32, _: u32) -> Option<NameFile> {
        Some(NameFile::perf_map(File::open(self.tmp.path()).unwrap(), pid, SystemTime::UNIX_EPOCH))
    }

    fn jitdump(&self, _: u32, path: &Path) -> Option<NameFile> {
        File::open(path).ok().map(NameFile::jitdump)
    }
}

struct Script {
    machine: Rc<Machine>,
    merger: Merger,
    batch: Batch,
}

fn generated(addresses: Range<u64>) -> Region {
    Region { addresses, ..file(Path::new("//anon"), FileKey::Inode(0)) }
}

fn file(path: &Path, key: FileKey) -> Region {
    Region { addresses: CODE, offset: 0, path: path.into(), file: key, mapped_at: None, beside: Vec::new() }
}

/// The address of the function with this number.
fn function(number: u64) -> u64 {
    CODE.start + 0x100 * number
}

impl Script {
    /// Nothing runs yet.
    fn new() -> Script {
        let (now, threads, regions, blocked_at, queued) = Default::default();
        let machine =
            Rc::new(Machine { now, threads, regions, blocked_at, queued, tmp: tempfile::tempdir().unwrap() });
        let metrics = vec![Metric { event: "cpu-clock".into(), unit: Unit::Nanoseconds }];
        let run = Run { arch: ARCH, metrics, frequency: 1000, off_cpu: true, ..Run::default() };
        let mut script = Script {
            merger: Merger::with_host(
                machine.clone(),
                &run,
                0,
                Scope::default(),
                &Interpreters::new(false, false),
            ),
            machine,
            batch: Batch::default(),
        };
        script.record(0, PID, RecordKind::Began);
        script
    }

    /// A program has started, and has named its functions in order.
    fn with_program(functions: &[&str]) -> Script {
        let mut script = Script::new();
        script.exec(0, PID, "app");
        script.record(0, PID, RecordKind::Mapping(generated(CODE).into()));
        (0..).zip(functions).for_each(|(number, name)| script.name(PID, number, name));
        script
    }

    /// Adds a line to a process's perf map.
    fn name(&self, pid: u32, number: u64, name: &str) {
        let path = self.machine.tmp.path().join(format!("perf-{pid}.map"));
        let mut map = File::options().create(true).append(true).open(path).unwrap();
        writeln!(map, "{:x} 100 {name}", function(number)).unwrap();
    }

    /// Of a process's main thread.
    fn record(&mut self, time: u64, pid: u32, kind: RecordKind) {
        self.batch.push(time * MILLISECOND, pid, pid, kind);
    }

    fn task(&mut self, time: u64, pid: u32, change: TaskChange) {
        self.record(time, pid, RecordKind::Task(change));
    }

    fn exec(&mut self, time: u64, pid: u32, name: &str) {
        self.task(time, pid, TaskChange::Exec { name: name.into() });
    }

    fn fork(&mut self, time: u64, parent: u32, child: u32) {
        self.task(time, child, TaskChange::Start { parent_pid: parent, parent_tid: parent });
    }

    fn sample(&mut self, time: u64, pid: u32, number: u64) {
        let mut registers = Registers::default();
        registers.set(ARCH.pc(), Some(Word(function(number))));
        registers.set(ARCH.sp(), Some(Word(STACK)));
        let user = User::Copy { registers, start: STACK, bytes: [&[0; 16][..], &[]] };
        let stack = self.batch.stacks.add(std::iter::empty(), user);
        self.record(time, pid, RecordKind::Sample { weight: MILLISECOND, stack });
    }

    /// Hands over the records so far, which are all up to `until`. By then it is `now`.
    fn merge(&mut self, until: u64, now: u64) {
        self.machine.now.set(now * MILLISECOND);
        let batch = Batch { until: until * MILLISECOND, ..std::mem::take(&mut self.batch) };
        self.merger.merge(&batch);
        self.merger.read_live_stacks();
    }

    fn finish(mut self, time: u64) -> Profile {
        self.merge(time, time);
        let (last, _) = self.merger.finish();
        let blocks = last.blocks.into_iter().chain(Block::embedded(&last.names));
        let bytes = blocks.flat_map(|block| block.encode(&mut share::compress_fast));
        let file = InMemory::source("script", file_header().into_iter().chain(bytes).collect());
        load::open(&file, &NoFiles, &load::Options::default(), &mut |_| {}).unwrap()
    }
}

/// Its innermost function, or `-`.
fn leaf(profile: &Profile, sample: &Sample) -> String {
    let frame = profile.nodes(sample.stack).next().map(|node| profile[node.location].frames[0]);
    frame.map_or("-".into(), |frame| profile.function_label(frame.function).into())
}

/// Each running sample, as its program and function.
fn running(profile: &Profile) -> Vec<String> {
    let describe =
        |it: &Sample| format!("{} {}", profile[profile[it.thread].process].name, leaf(profile, it));
    profile.samples.iter().filter(|sample| sample.state == State::Running).map(describe).collect()
}

/// Each sample of a blocked thread, as its function and length.
fn waiting(profile: &Profile) -> Vec<String> {
    stretches(profile, |state| state.is_waiting() && !state.is_preempted())
}

fn stretches(profile: &Profile, is_wanted: fn(State) -> bool) -> Vec<String> {
    let describe = |it: &Sample| format!("{} {}", leaf(profile, it), it.weight / MILLISECOND);
    profile.samples.iter().filter(|sample| is_wanted(sample.state)).map(describe).collect()
}
