//! CPython 3.9 to 3.15: from a thread to its frames, and from each frame to a function and a line.

mod build;
mod layouts;
mod lines;
mod objects;
mod scopes;
mod threads;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use unspool_core::events::OUTER_CALLS;

pub use build::{Build, may_be_in};
pub use scopes::Scopes;

use objects::{Code, Objects};
use threads::Threads;

use super::calls::{Call, Calls, Function, Interpreter};
use super::memory::Memory;
use crate::capture::procfs::Region;

/// Twenty times Python's usual limit on recursion. The thread waits while each is read.
const MOST_FRAMES: usize = 20_000;
/// From 3.12, a frame with such an owner is no call, and marks where native code entered the interpreter.
const OWNED_BY_NATIVE_CODE: u8 = 3;
/// From 3.14, the lowest bits of a frame's pointer to its code are flags.
const TAGS: u64 = 3;

pub struct Python {
    build: Arc<Build>,
    threads: Threads,
    objects: Objects,
    /// Of one reading only, since a code object's address may be another's by the next.
    codes: FxHashMap<u64, Code>,
}

impl Build {
    /// `code` is the first executable mapping of its file.
    pub fn loaded_at(self: Arc<Build>, code: &Region) -> Python {
        let file_start = code.addresses.start.wrapping_sub(code.offset);
        let bias = file_start.wrapping_add(self.code.offset.0).wrapping_sub(self.code.address.0);
        Python {
            threads: Threads::new(self.clone(), bias.wrapping_add(self.runtime.0)),
            objects: Objects::new(self.clone()),
            codes: FxHashMap::default(),
            build: self,
        }
    }
}

impl Interpreter for Python {
    fn calls(&mut self, tid: u32, memory: &mut Memory) -> Option<(Calls, u64)> {
        let (minor, layout) = (self.build.minor, self.build.layout);
        let mut current = self.threads.current_frames(tid, memory)?.into_iter();
        let mut frame = current.next()?;
        let position = frame.wrapping_add(layout.instruction);
        let mut calls: Vec<Call> = Vec::new();
        self.codes.clear();
        for _ in 0..MOST_FRAMES {
            let [owner] = memory.array(frame.checked_add(layout.owner)?)?;
            if minor >= 12 && owner >= OWNED_BY_NATIVE_CODE {
                calls.last_mut().into_iter().for_each(|callee| callee.is_entry = true);
            } else {
                let call = self.call(frame, minor < 11 || minor == 11 && owner == 1, memory)?;
                // From 3.13, a frame of the interpreter's own checks what `__init__` returns.
                calls.extend(Some(call).filter(|call| call.function.file != "__init__"));
            }
            let previous = Some(memory.word(frame + layout.previous)?).filter(|&previous| previous != 0);
            match previous.or_else(|| current.next()) {
                Some(previous) => frame = previous,
                None => return (!calls.is_empty()).then(|| (calls.into(), position)),
            }
        }
        let function = Arc::new(Function { name: OUTER_CALLS.into(), ..Function::default() });
        calls.push(Call { function, line: 0, is_entry: true });
        Some((calls.into(), position))
    }
}

impl Python {
    fn call(&mut self, frame: u64, is_entry: bool, memory: &mut Memory) -> Option<Call> {
        let (minor, layout) = (self.build.minor, &self.build.layout);
        let address = memory.word(frame + layout.code)? & !TAGS;
        let instruction = frame + layout.instruction;
        let offset = match minor {
            9 => memory.int(instruction)?.into(),
            10 => 2 * i64::from(memory.int(instruction)?),
            _ => memory.word(instruction)?.wrapping_sub(self.bytecode(frame, address, memory)?) as i64,
        };
        if !self.codes.contains_key(&address) {
            self.codes.insert(address, self.objects.code(address, memory)?);
        }
        let code = self.codes.get_mut(&address)?;
        Some(Call { line: code.line_at(offset, minor), function: code.function.clone(), is_entry })
    }

    fn bytecode(&self, frame: u64, code: u64, memory: &mut Memory) -> Option<u64> {
        let layout = &self.build.layout;
        if !layout.has_bytecode_for_each_thread() {
            return code.checked_add(layout.bytecode);
        }
        let index = u64::try_from(memory.int(frame + layout.copy_index)?).ok()?;
        // The pointers follow their count.
        let copies = memory.word(code.checked_add(layout.copies)?)?;
        memory.word(copies.checked_add(8 + 8 * index)?)
    }
}
