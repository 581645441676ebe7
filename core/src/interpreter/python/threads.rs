//! Finds the state that each interpreter keeps for a thread, and in that the running frame.

use rustc_hash::FxHashMap;

use super::Python;
use crate::events::Arch;
use crate::memory::Memory;

pub const MOST_THREADS: usize = 4096;
const MOST_INTERPRETERS: usize = 256;

/// A thread's id is the one that it has in its process's own namespace.
impl Python {
    /// The newest first. A subinterpreter is entered from an older one, so a thread's innermost comes first.
    pub fn interpreters(&self, memory: &mut impl Memory) -> Vec<u64> {
        let layout = &self.build.layout;
        let newest = pointer(self.runtime, layout.first_interpreter, memory);
        let older = |&interpreter: &u64| pointer(interpreter, layout.next_interpreter, memory);
        std::iter::successors(newest, older).take(MOST_INTERPRETERS).collect()
    }

    /// The thread's state and its frame, among the first `most` threads of an interpreter.
    pub fn search(
        &self,
        interpreter: u64,
        id: u64,
        most: usize,
        memory: &mut impl Memory,
    ) -> Option<(u64, u64)> {
        let layout = &self.build.layout;
        let mut state = pointer(interpreter, layout.first_thread, memory)?;
        for _ in 0..most {
            if let Some(frame) = self.frame_of(state, id, memory) {
                return Some((state, frame));
            }
            state = pointer(state, layout.next_thread, memory)?;
        }
        None
    }

    /// None unless the state is that thread's and has a frame.
    pub fn frame_of(&self, state: u64, id: u64, memory: &mut impl Memory) -> Option<u64> {
        self.owners(state, memory).contains(&Some(id)).then(|| self.frame(state, memory))?
    }

    /// By thread id, its frame in each interpreter in which it runs Python.
    pub fn frames_by_thread(&self, memory: &mut impl Memory) -> FxHashMap<u64, Vec<u64>> {
        let (layout, mut frames) = (&self.build.layout, FxHashMap::<u64, Vec<u64>>::default());
        for interpreter in self.interpreters(memory) {
            let first = pointer(interpreter, layout.first_thread, memory);
            let next = |&state: &u64| pointer(state, layout.next_thread, memory);
            for state in Vec::from_iter(std::iter::successors(first, next).take(MOST_THREADS)) {
                let Some(frame) = self.frame(state, memory) else { continue };
                for id in self.owners(state, memory).into_iter().flatten() {
                    frames.entry(id).or_default().push(frame);
                }
            }
        }
        frames
    }

    /// The id of a state's thread. Before 3.11 it is in a `pthread_t`, where glibc or where musl keeps it.
    fn owners(&self, state: u64, memory: &mut impl Memory) -> [Option<u64>; 2] {
        let owner = pointer(state, self.build.layout.thread_id, memory);
        if self.build.minor >= 11 {
            return [owner, None];
        }
        let offsets = match self.build.arch {
            Arch::X86_64 => [0x2d0, 0x30],
            Arch::Aarch64 => [0xd0, 0x20],
        };
        offsets.map(|offset| memory.int(owner?.wrapping_add(offset)).map(|id| id as u64))
    }

    fn frame(&self, state: u64, memory: &mut impl Memory) -> Option<u64> {
        let current = pointer(state, self.build.layout.current_frame, memory)?;
        // These two keep the frame in a struct on the native stack.
        match self.build.minor {
            11 => pointer(current, 8, memory),
            12 => pointer(current, 0, memory),
            _ => Some(current),
        }
    }
}

/// None if it is null.
fn pointer(object: u64, offset: u64, memory: &mut impl Memory) -> Option<u64> {
    memory.word(object.checked_add(offset)?).filter(|&address| address != 0)
}
