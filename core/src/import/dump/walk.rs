//! Takes from a dump all that needs its memory: the stacks, an interpreter's calls, and what went wrong.

use std::collections::BTreeSet;

use super::{Dump, DumpedThread, python, without_file};
use crate::address::ElfAddr;
use crate::binary::{FileFinder, ModuleFiles, disassemble};
use crate::events::{
    Arch, Crash, Embedded, Event, EventSink, HaltedFrame, HaltedThread, InterpretedStacks, Mapping, Module,
    ModuleId, ModuleKind, Run, SampleKey, Signal, Snapshot, StackEnd, Symbol,
};
use crate::interpreter::python::{Build, may_be_in};
use crate::interpreter::{CallTable, Calls};
use crate::memory::Memory;
use crate::unwind::{Frame, Halted, Nowhere, SiteTable, Unwinder, WholeStack};

/// Of all threads together. A stack of 8 MiB has half a million at most.
const MOST_FRAMES: usize = 2_000_000;
/// What each thread may have once those are used up.
const LEAST_FRAMES: usize = 16;
const LONGEST_INSTRUCTION: usize = 15;
/// A function may touch this much below its stack pointer, as it does to probe for room.
const BELOW_STACK_POINTER: u64 = 4096;

pub struct Walked {
    pub run: Run,
    pub snapshot: Snapshot,
    /// By `ModuleId`. Each has its files if those were looked for.
    pub modules: Vec<(Module, Option<ModuleFiles>)>,
    /// By thread id.
    pub calls: Vec<(u32, Calls)>,
    /// Those that an interpreter needs and its binary lacks.
    names: Vec<Embedded>,
    pub warnings: Vec<String>,
}

impl Dump {
    pub fn walk(self, finder: &dyn FileFinder, with_python: bool) -> Walked {
        let Dump { run, pid, mut crash, mut threads, mut code, mut memory, mut warnings } = self;
        threads.sort_by_key(|thread| (!thread.has_crashed, thread.tid != pid, thread.tid));
        let unmapped = code.declare(without_file(ModuleKind::Symbolic, Module::UNMAPPED), None);
        let mut unwinder = Unwinder::new(run.arch, finder, Nowhere);
        for ((module, files), id) in code.modules.into_iter().zip((0..).map(ModuleId)) {
            unwinder.event(&Event::Module(id, module));
            files.into_iter().for_each(|files| unwinder.set_files(id, files));
        }
        code.mappings.iter().for_each(|&mapping| unwinder.event(&Event::Mapping { pid, mapping }));

        let (mut halted, mut frames_left) = (Vec::new(), MOST_FRAMES);
        for thread in &threads {
            let mut process = Halted { pid, memory: &mut *memory, unmapped };
            let stack = match &thread.registers {
                Some(registers) => {
                    unwinder.walk_whole(&mut process, registers, frames_left.max(LEAST_FRAMES))
                }
                None => WholeStack::without_frames(StackEnd::Unsupported),
            };
            frames_left = frames_left.saturating_sub(stack.frames.len());
            if let Some(crash) =
                crash.as_mut().filter(|crash| thread.has_crashed && crash.is_at_failed_instruction())
            {
                explain(crash, thread, &stack, &run, &mut unwinder.sites, &mut *memory);
            }
            halted.push(describe(thread, stack, &unwinder.sites));
        }

        let used =
            BTreeSet::from_iter(halted.iter().flat_map(|it| &it.frames).map(|frame| frame.code.module));
        let (mut calls, mut names) = (Vec::new(), Vec::new());
        for &id in used.iter().filter(|_| with_python) {
            let module = &mut unwinder.sites.modules[id.0 as usize];
            if may_be_in(module.module.base_name())
                && let Some(elf) = module.files().binary.clone()
                && let Some(Ok(build)) = Build::of(&elf)
                && let Some(Mapping { start, offset, .. }) = code.mappings.iter().find(|it| it.module == id)
            {
                names.extend(build.cold_part(&elf).map(|name| Embedded::names(id, vec![name])));
                let bias = start.0.wrapping_sub(module.elf_address(*offset).0);
                calls.extend(python::calls(build, &elf, bias, &threads, &mut *memory));
            }
        }
        warnings.extend(memory.lapse().map(str::to_owned));
        let modules = unwinder.sites.modules.into_iter().map(|module| module.into_parts()).collect();
        Walked {
            run,
            snapshot: Snapshot { time: 0, pid, crash, threads: halted },
            modules,
            calls,
            names,
            warnings,
        }
    }
}

impl Walked {
    pub fn names_of(&self, module: ModuleId) -> &[Symbol] {
        self.names.iter().find(|names| names.module == module).map_or(&[], |names| &names.symbols)
    }

    /// Its calls, with no more than its memory says of their files.
    pub fn interpreted(&self) -> Option<InterpretedStacks> {
        let mut table = CallTable::default();
        for &(tid, ref calls) in &self.calls {
            let sample = SampleKey { time: self.snapshot.time, tid, is_waiting: false };
            table.add(sample, calls, |table, function| {
                table.function_id(function.name.clone(), &function.file, None)
            });
        }
        table.finish()
    }
}

fn describe(thread: &DumpedThread, stack: WholeStack, sites: &SiteTable) -> HaltedThread {
    let frame = |frame: &Frame| HaltedFrame {
        code: sites.code(frame.site()),
        is_return: frame.site().is_return(),
        found_by: frame.found_by(),
    };
    let DumpedThread { tid, ref name, has_crashed, .. } = *thread;
    HaltedThread {
        tid,
        name: name.clone(),
        has_crashed,
        frames: stack.frames.iter().map(frame).collect(),
        end: stack.end,
    }
}

/// Adds the instruction that failed, and whether it failed for want of stack.
fn explain(
    crash: &mut Crash,
    thread: &DumpedThread,
    stack: &WholeStack,
    run: &Run,
    sites: &mut SiteTable,
    memory: &mut dyn Memory,
) -> Option<()> {
    let registers = thread.registers.as_ref()?;
    let (pc, sp) = (registers.get(run.arch.pc())?.0, registers.get(run.arch.sp())?.0);
    // Then it was the fetch that failed.
    if crash.signal == Signal::SEGV && crash.address == Some(pc) {
        return None;
    }
    let site = stack.frames.first()?.site();
    let (module, address) = (sites.code(site).module, sites.elf_address(site));
    let module = &mut sites.modules[module.0 as usize];
    let binary = module.files().binary.clone();
    let mut code_from = |back: usize, length: usize| {
        let mut bytes = memory.bytes(pc.wrapping_sub(back as u64), length);
        if let Some(elf) = binary.as_ref().filter(|_| bytes.len() < length) {
            bytes.resize(length, 0);
            let read = elf.read(ElfAddr(address.0.wrapping_sub(back as u64)), &mut bytes);
            bytes.truncate(read);
        }
        bytes
    };
    // A handler may send a fault's signal again with all its details, and then stands after that system call.
    let system_call: &[u8] = match run.arch {
        Arch::X86_64 => &[0x0f, 0x05],
        Arch::Aarch64 => &[0x01, 0x00, 0x00, 0xd4],
    };
    if code_from(system_call.len(), system_call.len()) == system_call {
        return None;
    }

    let own_frame = sp.saturating_sub(BELOW_STACK_POINTER)..stack.caller_sp.unwrap_or(0);
    let is_in_own_frame = crash.address.is_some_and(|address| own_frame.contains(&address));
    crash.is_overflow = crash.signal == Signal::SEGV && is_in_own_frame;
    let bytes = code_from(0, LONGEST_INSTRUCTION);
    let is_code = module.module.kind != ModuleKind::Symbolic && !bytes.is_empty();
    crash.instruction = is_code.then(|| disassemble(run.arch, &bytes, address).text);
    Some(())
}
