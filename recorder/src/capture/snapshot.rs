//! Stops every thread of a traced process, and makes blocks of their stacks.
//!
//! They are unwound at once, so none of their memory reaches a file.

use std::time::Duration;

use unspool_core::binary::{ModuleFiles, NoFiles};
use unspool_core::events::{Arch, Crash, ModuleKind, Registers, Run, SampleKey, Word};
use unspool_core::import::dump::{Dump, DumpedThread};
use unspool_core::memory::Memory;
use unspool_core::source::Source;
use unspool_core::spool::Block;

use super::clock::{self, MILLISECOND, SECOND};
use super::merge::{Interpreted, Survey};
use super::procfs::{self, Stat};
use super::{ARCH, tracing};

/// How long a thread may take to stop: if it needs a CPU for that, and if it sleeps where nothing can wake it.
const RUNNING_PATIENCE: u64 = 2 * SECOND;
const SLEEPING_PATIENCE: u64 = 100 * MILLISECOND;

pub struct Request {
    pub pid: u32,
    /// Since the run began.
    pub time: u64,
    /// With the thread that got the signal.
    pub crash: Option<(u32, Crash)>,
    pub with_names: bool,
    pub with_python: bool,
}

pub struct Taken {
    pub blocks: Vec<Block>,
    /// Those in its stacks. They stay readable, wherever the process had them from.
    pub binaries: Vec<Source>,
}

struct LiveMemory {
    tid: u32,
}

impl Memory for LiveMemory {
    fn read(&mut self, address: u64, buffer: &mut [u8]) -> usize {
        procfs::read_memory(self.tid, address, buffer)
    }
}

/// Leaves the threads stopped, and their stops to be waited for. None if the process has ended, or hides its memory.
pub fn take(Request { pid, time, crash, with_names, with_python }: Request) -> Option<Taken> {
    let threads = halt(pid, crash.as_ref().map(|(tid, _)| *tid));
    let tid = threads.first().map(|thread| thread.tid).filter(|&tid| !procfs::hides_memory(tid))?;
    let (mut survey, run, crash) = (Survey::of(pid), Run::of_snapshot(Run::LIVE, ARCH), crash.map(|it| it.1));
    let (code, memory) = (survey.code(), Box::new(LiveMemory { tid }));
    let mut walked =
        Dump { run, pid, crash, threads, code, memory, warnings: Vec::new() }.walk(&NoFiles, with_python);

    let mut interpreted = Interpreted::default();
    for (tid, calls) in &walked.calls {
        interpreted.add(pid, SampleKey { time, tid: *tid, is_waiting: false }, calls);
    }
    let (mut blocks, mut binaries) = (interpreted.flush(), Vec::new());
    walked.snapshot.time = time;
    blocks.push(Block::snapshot(std::mem::take(&mut walked.snapshot), |id, offsets| {
        let (module, files) = &walked.modules[id.0 as usize];
        let files = files.clone().unwrap_or_else(ModuleFiles::default);
        let mut names = walked.names_of(id).to_vec();
        if with_names || module.kind != ModuleKind::File {
            names.extend(survey.names(id, module, &files, offsets));
        }
        binaries.extend(files.binary.map(|elf| elf.source().clone()));
        (module.clone(), names)
    }));
    Some(Taken { blocks, binaries })
}

fn halt(pid: u32, crashed: Option<u32>) -> Vec<DumpedThread> {
    let tids = procfs::threads(pid);
    tids.iter().filter(|&&tid| tracing::registers(tid).is_err()).for_each(|&tid| _ = tracing::interrupt(tid));
    let began = clock::now();
    let describe = |tid: u32| {
        let registers = registers_once_stopped(tid, began)?;
        let (name, own_tid) = (Stat::of_thread(tid)?.name(), procfs::own_id(tid).unwrap_or(tid));
        Some(DumpedThread { tid, own_tid, name, has_crashed: crashed == Some(tid), registers })
    };
    tids.into_iter().filter_map(describe).collect()
}

/// None if the thread has ended. One that does not stop has only the few registers that /proc shows.
fn registers_once_stopped(tid: u32, began: u64) -> Option<Option<Registers>> {
    loop {
        if let Ok(registers) = tracing::registers(tid) {
            return Some(registers);
        }
        let stat = Stat::of_thread(tid).filter(|stat| !stat.has_ended())?;
        if clock::now() - began > if stat.is_runnable() { RUNNING_PATIENCE } else { SLEEPING_PATIENCE } {
            // It may have stopped since it was asked.
            return Some(tracing::registers(tid).unwrap_or_else(|_| Some(blocked_registers(tid))));
        }
        std::thread::sleep(Duration::from_micros(200));
    }
}

fn blocked_registers(tid: u32) -> Registers {
    let numbers = match ARCH {
        Arch::X86_64 => [5, 4, 1, 10, 8, 9, ARCH.sp(), ARCH.pc()],
        Arch::Aarch64 => [0, 1, 2, 3, 4, 5, ARCH.sp(), ARCH.pc()],
    };
    let (mut registers, values) = (Registers::default(), procfs::blocked_registers(tid));
    for (number, value) in numbers.into_iter().rev().zip(values.into_iter().rev()) {
        registers.set(number, Some(Word(value)));
    }
    registers
}
