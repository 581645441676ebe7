//! Finds a thread's state in each interpreter of its process, and in that the running frame.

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
    has_subinterpreters: bool,
    next_count: u64,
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
        let known = Recent::new(MOST_THREADS as u64);
        Threads { build, runtime, known, has_subinterpreters: false, next_count: 0 }
    }

    /// One for each interpreter in which the thread runs Python just now. A subinterpreter is entered from an
    /// older one, so the innermost comes first.
    pub fn current_frames(&mut self, tid: u32, memory: &mut Memory) -> Option<Vec<u64>> {
        let mut thread = self.known.get(&tid).copied().or_else(|| {
            let id = procfs::status(tid, "NSpid")?.rsplit('\t').next()?.parse().ok()?;
            Some(Thread { id, state: None, next_search: 0 })
        })?;
        let (now, mut most) = (clock::now(), NEWEST_THREADS);
        if now >= self.next_count {
            self.has_subinterpreters = self.interpreters(memory).len() > 1;
            self.next_count = now + SEARCH_PAUSE;
        }
        if self.has_subinterpreters {
            most = MOST_THREADS;
        } else if let Some(frame) = thread.state.and_then(|state| self.frame_of(state, thread.id, memory)) {
            return Some(vec![frame]);
        } else if now >= thread.next_search {
            (thread.next_search, most) = (now + SEARCH_PAUSE, MOST_THREADS);
        }
        let interpreters = self.interpreters(memory).into_iter();
        let (states, frames): (Vec<_>, _) =
            interpreters.filter_map(|interpreter| self.search(interpreter, thread.id, most, memory)).unzip();
        self.known.insert(tid, Thread { state: states.last().copied().or(thread.state), ..thread }, 1);
        Some(frames)
    }

    /// The newest first.
    fn interpreters(&self, memory: &mut Memory) -> Vec<u64> {
        let layout = &self.build.layout;
        let newest = pointer(self.runtime, layout.first_interpreter, memory);
        let older = |&interpreter: &u64| pointer(interpreter, layout.next_interpreter, memory);
        std::iter::successors(newest, older).take(MOST_INTERPRETERS).collect()
    }

    /// The thread's state and its frame, among the first `most` threads of an interpreter.
    fn search(&self, interpreter: u64, id: u64, most: usize, memory: &mut Memory) -> Option<(u64, u64)> {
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
