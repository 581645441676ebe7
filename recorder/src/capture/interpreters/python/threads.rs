//! Finds the interpreter's state for a thread, and in it the running frame.

use std::sync::Arc;

use unspool_core::events::Arch;

use super::build::Build;
use crate::capture::clock::{self, MILLISECOND};
use crate::capture::interpreters::memory::Memory;
use crate::capture::recent::Recent;
use crate::capture::{ARCH, procfs};

const MOST_THREADS: usize = 4096;
const MOST_INTERPRETERS: usize = 256;
/// A library's own threads have no state, and must not be sought among all the others at each sample.
/// A new state is at the head of its list, where it is found meanwhile.
const SEARCH_PAUSE: u64 = 50 * MILLISECOND;
const NEWEST_THREADS: usize = 4;
/// Where glibc and musl keep the thread's id, in the struct that a `pthread_t` points to.
const ID_IN_PTHREAD: [u64; 2] = match ARCH {
    Arch::X86_64 => [0x2d0, 0x30],
    Arch::Aarch64 => [0xd0, 0x20],
};

pub struct Threads {
    build: Arc<Build>,
    runtime: u64,
    known: Recent<u32, Thread>,
}

#[derive(Clone, Copy)]
struct Thread {
    /// In the process's own namespace.
    id: u64,
    state: Option<u64>,
    next_search: u64,
}

impl Threads {
    pub fn new(build: Arc<Build>, runtime: u64) -> Threads {
        Threads { build, runtime, known: Recent::new(MOST_THREADS as u64) }
    }

    /// None if the thread runs no Python just now.
    pub fn current_frame(&mut self, tid: u32, memory: &mut Memory) -> Option<u64> {
        let mut thread = self.known.get(&tid).copied().or_else(|| {
            let id = procfs::status(tid, "NSpid")?.rsplit('\t').next()?.parse().ok()?;
            Some(Thread { id, state: None, next_search: 0 })
        })?;
        if let Some(frame) = thread.state.and_then(|state| self.frame_of(state, thread.id, memory)) {
            return Some(frame);
        }
        let (now, mut most) = (clock::now(), NEWEST_THREADS);
        if now >= thread.next_search {
            (thread.next_search, most) = (now + SEARCH_PAUSE, MOST_THREADS);
        }
        let found = self.search(thread.id, most, memory);
        self.known.insert(tid, Thread { state: found.map(|found| found.0).or(thread.state), ..thread }, 1);
        found.map(|found| found.1)
    }

    /// The thread's state and its frame, among the first `most` threads of each interpreter.
    fn search(&self, id: u64, most: usize, memory: &mut Memory) -> Option<(u64, u64)> {
        let layout = &self.build.layout;
        let mut interpreter = pointer(self.runtime, layout.first_interpreter, memory)?;
        for _ in 0..MOST_INTERPRETERS {
            let mut next = pointer(interpreter, layout.first_thread, memory);
            for _ in 0..most {
                let Some(state) = next else { break };
                if let Some(frame) = self.frame_of(state, id, memory) {
                    return Some((state, frame));
                }
                next = pointer(state, layout.next_thread, memory);
            }
            interpreter = pointer(interpreter, layout.next_interpreter, memory)?;
        }
        None
    }

    /// None unless the state is that thread's and has a frame.
    fn frame_of(&self, state: u64, id: u64, memory: &mut Memory) -> Option<u64> {
        let (minor, layout) = (self.build.minor, &self.build.layout);
        let owner = pointer(state, layout.thread_id, memory)?;
        let is_in_pthread = |&offset: &u64| memory.int(owner.wrapping_add(offset)) == Some(id as i32);
        if !(if minor < 11 { ID_IN_PTHREAD.iter().any(is_in_pthread) } else { owner == id }) {
            return None;
        }
        let current = pointer(state, layout.current_frame, memory)?;
        // These two keep the frame in a struct on the native stack.
        match minor {
            11 => pointer(current, 8, memory),
            12 => pointer(current, 0, memory),
            _ => Some(current),
        }
    }
}

/// None if it is null.
fn pointer(object: u64, offset: u64, memory: &mut Memory) -> Option<u64> {
    memory.word(object.checked_add(offset)?).filter(|&address| address != 0)
}
