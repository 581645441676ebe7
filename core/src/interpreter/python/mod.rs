//! CPython 3.9 to 3.15: from a thread to its frames, and from each frame to a function and a line.

mod build;
mod layouts;
mod lines;
mod objects;
mod threads;

use std::sync::Arc;

use rustc_hash::FxHashMap;

pub use build::{Build, may_be_in};
pub use threads::MOST_THREADS;

use objects::{Code, Objects};

use super::calls::{Call, Calls, Function};
use crate::events::OUTER_CALLS;
use crate::memory::Memory;

/// Twenty times Python's usual limit on recursion. The thread waits while each is read.
const MOST_FRAMES: usize = 20_000;
/// From 3.12, a frame with such an owner is no call, and marks where native code entered the interpreter.
const OWNED_BY_NATIVE_CODE: u8 = 3;
/// From 3.14, the lowest bits of a frame's pointer to its code are flags.
const TAGS: u64 = 3;

pub struct Python {
    build: Arc<Build>,
    runtime: u64,
    objects: Objects,
    /// Of one reading only, since a code object's address may be another's by the next.
    codes: FxHashMap<u64, Code>,
}

impl Python {
    /// The process has the build's addresses `bias` higher than its file states them.
    pub fn new(build: Arc<Build>, bias: u64) -> Python {
        let (runtime, objects) = (bias.wrapping_add(build.runtime.0), Objects::new(build.clone()));
        Python { build, runtime, objects, codes: FxHashMap::default() }
    }

    /// The calls that lead to a thread's `current` frames, and the address of a word that changes as it runs.
    /// None if it has no calls, or if anything on the way is not what it should be.
    pub fn calls(&mut self, current: &[u64], memory: &mut impl Memory) -> Option<(Calls, u64)> {
        let (minor, layout) = (self.build.minor, self.build.layout);
        let mut current = current.iter().copied();
        let mut frame = current.next()?;
        let position = frame.wrapping_add(layout.instruction);
        let mut calls: Vec<Call> = Vec::new();
        self.codes.clear();
        for _ in 0..MOST_FRAMES {
            let owner = memory.byte(frame.checked_add(layout.owner)?)?;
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

    fn call(&mut self, frame: u64, is_entry: bool, memory: &mut impl Memory) -> Option<Call> {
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

    fn bytecode(&self, frame: u64, code: u64, memory: &mut impl Memory) -> Option<u64> {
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
