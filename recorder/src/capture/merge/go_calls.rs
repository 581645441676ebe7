//! Reads the stack of a goroutine that has called C, which runs on the thread's own stack.
//!
//! On x86-64, `runtime.asmcgocall` keeps two words above the address that C returns to: how deep the
//! goroutine's stack is, and the goroutine. The filter stores neither, so only here can samples be told to
//! belong to one call: by those words, and by the thread's count of calls. `unwind::stitch` joins them to the
//! reads, and is told by an empty one where another call begins.

use std::ops::Range;

use rustc_hash::FxHashMap;
use unspool_core::address::{ElfAddr, ProcessAddr};
use unspool_core::binary::{ModuleFiles, SymbolTable};
use unspool_core::events::{Arch, Mapping, ModuleId, ModuleKind, StackCopy, UserStack};

use super::binaries::Binaries;
use super::host::Host;
use super::stream::Stream;
use crate::capture::ARCH;
use crate::capture::clock::MILLISECOND;

const MOST_BYTES: u64 = 1 << 20;
/// A call must go on this long before each read, plus a hundred times what the last one cost.
const LEAST_PAUSE: u64 = 3 * MILLISECOND;
const PAUSE_PER_BYTE: u64 = 25;
/// `and $-16, %rsp; mov %rdi, N(%rsp)` without its N, which differs between versions of Go. It stores the
/// goroutine, and the depth goes just below.
const STORE_GOROUTINE: &[u8] = b"\x48\x83\xe4\xf0\x48\x89\x7c\x24";
/// Where `runtime.g` has the top of its stack, its thread, and the stack pointer at which it was left.
const STACK_TOP: usize = 8;
const THREAD: usize = 48;
const SAVED_SP: usize = 56;

#[derive(Default)]
pub struct GoCalls {
    switches: FxHashMap<ModuleId, Option<Switch>>,
    /// By thread: the version of its address space, and the mappings in it that have a switch.
    go_code: FxHashMap<u32, (u64, Vec<Mapping>)>,
    /// The threads whose latest sample was in C.
    calling: FxHashMap<u32, Calling>,
}

/// A module's `runtime.asmcgocall`.
struct Switch {
    code: Range<ElfAddr>,
    /// How far above the stack pointer it keeps the goroutine.
    height: u64,
    /// Where in `runtime.m` a thread's calls are counted.
    counter: u64,
}

pub struct CallRead {
    pub time: u64,
    tid: u32,
    call: Call,
    count: u64,
    start: u64,
    bytes: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Call {
    goroutine: u64,
    depth: u64,
    counter: u64,
}

struct Calling {
    pid: u32,
    call: Call,
    sampled_at: u64,
    read_due: u64,
    /// The thread's count of calls at the latest read.
    count: Option<u64>,
}

impl GoCalls {
    /// To be called just before a running thread's sample is written.
    pub fn observe(
        &mut self,
        pid: u32,
        tid: u32,
        user: UserStack,
        binaries: &mut Binaries,
        stream: &mut Stream,
    ) {
        let UserStack::Copy { copy, .. } = user else { return };
        let Some(call) = self.call_in(copy, pid, tid, binaries, stream) else {
            self.calling.remove(&tid);
            return;
        };
        let now = stream.now();
        let new = || Calling { pid, call, sampled_at: now, read_due: now + LEAST_PAUSE, count: None };
        let calling = self.calling.entry(tid).or_insert_with(new);
        calling.sampled_at = now;
        if calling.call != call {
            *calling = new();
            stream.stack_read(pid, tid, StackCopy { bytes: &[], ..copy });
        }
    }

    /// Whether samples should come without delay, as a call may need a read.
    pub fn is_following(&self) -> bool {
        self.go_code.values().any(|(_, mappings)| !mappings.is_empty())
    }

    pub fn forget(&mut self, tid: u32) {
        self.go_code.remove(&tid);
        self.calling.remove(&tid);
    }

    /// A new slice has none of the reads so far.
    pub fn begin_slice(&mut self, stream: &Stream) {
        self.switches.retain(|id, _| stream.has_module(*id));
        self.calling.values_mut().for_each(|calling| calling.read_due = 0);
    }

    /// Reads the stacks of the calls that have gone on for long enough.
    pub fn read(&mut self, host: &dyn Host) -> Vec<CallRead> {
        let due = self.calling.iter_mut().filter(|(_, calling)| calling.sampled_at >= calling.read_due);
        let reads = due.filter_map(|(&tid, calling)| {
            let read = calling.call.read(tid, host);
            let cost = read.as_ref().map_or(0, |read| read.bytes.len() as u64 * PAUSE_PER_BYTE);
            calling.read_due = calling.sampled_at + LEAST_PAUSE + cost;
            read
        });
        reads.collect()
    }

    /// Writes a read whose time has come, if the samples until then show the thread still in that call.
    pub fn pass_on(
        &mut self,
        CallRead { tid, call, count, start, bytes, .. }: CallRead,
        stream: &mut Stream,
    ) {
        if let Some(calling) = self.calling.get_mut(&tid).filter(|calling| calling.call == call) {
            stream.stack_read(calling.pid, tid, StackCopy { start, bytes: &bytes });
            // The samples since the last read may be of either call, so this one still has a say about them.
            if calling.count.replace(count).is_some_and(|before| before != count) {
                stream.stack_read(calling.pid, tid, StackCopy { start, bytes: &[] });
            }
        }
    }

    /// The innermost call that a copy shows.
    fn call_in(
        &mut self,
        copy: StackCopy,
        pid: u32,
        tid: u32,
        binaries: &mut Binaries,
        stream: &Stream,
    ) -> Option<Call> {
        let (space, switches) = (stream.space(pid), &mut self.switches);
        let (version, mappings) = self.go_code.entry(tid).or_default();
        if std::mem::replace(version, space.version()) != space.version() && ARCH == Arch::X86_64 {
            let has_switch = |mapping: &&Mapping| {
                let find = || Switch::find(mapping.module, binaries, stream);
                switches.entry(mapping.module).or_insert_with(find).is_some()
            };
            *mappings = space.mappings().iter().filter(has_switch).copied().collect();
        }
        mappings.iter().find_map(|mapping| {
            let (module, switch) = (stream.module(mapping.module), switches.get(&mapping.module)?.as_ref()?);
            // C is called with a stack pointer that is a multiple of 16.
            ((copy.start & !15 | 8)..copy.end()).step_by(16).find_map(|slot| {
                let word = Some(ProcessAddr(copy.word(slot)?.0)).filter(|&word| mapping.contains(word))?;
                let address = module.elf_address(mapping.code_at(word).offset);
                let at = slot + switch.height;
                let (depth, goroutine) = (copy.word(at)?.0, copy.word(at + 8)?.0);
                let call = Call { depth, goroutine, counter: switch.counter };
                let is_sound = (8..=MOST_BYTES).contains(&call.depth) && call.goroutine != 0;
                (is_sound && switch.code.contains(&address)).then_some(call)
            })
        })
    }
}

impl Call {
    /// Nothing, if the goroutine was not left at this depth.
    fn read(self, tid: u32, host: &dyn Host) -> Option<CallRead> {
        let (time, mut fields) = (host.now(), [0; SAVED_SP + 8]);
        let length = host.read_memory(tid, self.goroutine, &mut fields);
        let field = |offset: usize| StackCopy { start: 0, bytes: &fields[..length] }.word(offset as u64);
        let start = field(STACK_TOP)?.0.checked_sub(self.depth)?;
        if field(SAVED_SP)?.0.abs_diff(start) > 16 {
            return None;
        }
        let mut bytes = vec![0; self.depth as usize];
        let (counter, mut count) = (field(THREAD)?.0.checked_add(self.counter)?, [0; 8]);
        let is_whole = host.read_memory(tid, start, &mut bytes) == bytes.len()
            && host.read_memory(tid, counter, &mut count) == count.len();
        is_whole.then_some(CallRead { time, tid, call: self, count: u64::from_le_bytes(count), start, bytes })
    }
}

impl Switch {
    fn find(id: ModuleId, binaries: &mut Binaries, stream: &Stream) -> Option<Switch> {
        let module = Some(stream.module(id)).filter(|module| module.kind == ModuleKind::File)?;
        let binary = binaries.binary(id, module).filter(|elf| elf.is_go())?;
        let symbols =
            SymbolTable::new(&ModuleFiles { binary: Some(binary.clone()), ..ModuleFiles::default() });
        let instructions = |code: &Range<ElfAddr>| {
            let mut bytes = vec![0; code.end.0.saturating_sub(code.start.0).min(256) as usize];
            binary.read(code.start, &mut bytes);
            bytes
        };
        let (_, cgocall) = symbols.ranges_named(&["runtime.cgocall"]).pop()?;
        let counter = instructions(&cgocall).windows(7).find_map(|bytes| match *bytes {
            // `incq N(register)`, which is the first thing that it does to the thread.
            [0x48, 0xff, 0x80..=0x83 | 0x86 | 0x87, low, high, 0, 0] => Some(u16::from_le_bytes([low, high])),
            _ => None,
        })?;
        // A wrapper has the same name, and not these instructions.
        let named = symbols.ranges_named(&["runtime.asmcgocall", "runtime.asmcgocall.abi0"]);
        named.into_iter().find_map(|(_, code)| {
            let bytes = instructions(&code);
            let height =
                bytes.windows(STORE_GOROUTINE.len() + 1).find_map(|it| it.strip_prefix(STORE_GOROUTINE))?;
            Some(Switch { code, height: height[0].into(), counter: counter.into() })
        })
    }
}
