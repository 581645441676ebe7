//! A live CPython. Each thread's state is remembered, so that most readings need no search.

use std::sync::Arc;

use unspool_core::interpreter::Calls;
use unspool_core::interpreter::python::{Build, MOST_THREADS, Python};

use super::memory::Blocks;
use crate::capture::clock::{self, MILLISECOND};
use crate::capture::procfs::{self, Region};
use crate::capture::recent::Recent;

/// A library's own threads have no state, and must not be sought among all the others at each sample.
/// A new state is at the head of its list, where it is found meanwhile.
const SEARCH_PAUSE: u64 = 50 * MILLISECOND;
const NEWEST_THREADS: usize = 4;

/// One interpreter in one process.
pub trait Interpreter: Send {
    /// A thread's calls, and the address of a word that changes as it runs. None if it has no calls, or if
    /// anything on the way is not what it should be.
    fn calls(&mut self, tid: u32, memory: &mut Blocks) -> Option<(Calls, u64)>;
}

pub struct LivePython {
    python: Python,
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

impl LivePython {
    /// `code` is the first executable mapping of its file.
    pub fn new(build: Arc<Build>, code: &Region) -> LivePython {
        let file_start = code.addresses.start.wrapping_sub(code.offset);
        let bias = file_start.wrapping_add(build.code.offset.0).wrapping_sub(build.code.address.0);
        let (python, known) = (Python::new(build, bias), Recent::new(MOST_THREADS as u64));
        LivePython { python, known, has_subinterpreters: false, next_count: 0 }
    }

    /// One for each interpreter in which the thread runs Python just now, the innermost first.
    fn current_frames(&mut self, tid: u32, memory: &mut Blocks) -> Option<Vec<u64>> {
        let unknown = || Some(Thread { id: procfs::own_id(tid)?.into(), state: None, next_search: 0 });
        let mut thread = self.known.get(&tid).copied().or_else(unknown)?;
        let (python, now, mut most) = (&self.python, clock::now(), NEWEST_THREADS);
        if now >= self.next_count {
            self.has_subinterpreters = python.interpreters(memory).len() > 1;
            self.next_count = now + SEARCH_PAUSE;
        }
        if self.has_subinterpreters {
            most = MOST_THREADS;
        } else if let Some(frame) = thread.state.and_then(|state| python.frame_of(state, thread.id, memory)) {
            return Some(vec![frame]);
        } else if now >= thread.next_search {
            (thread.next_search, most) = (now + SEARCH_PAUSE, MOST_THREADS);
        }
        let interpreters = python.interpreters(memory).into_iter();
        let (states, frames): (Vec<_>, _) = interpreters
            .filter_map(|interpreter| python.search(interpreter, thread.id, most, memory))
            .unzip();
        self.known.insert(tid, Thread { state: states.last().copied().or(thread.state), ..thread }, 1);
        Some(frames)
    }
}

impl Interpreter for LivePython {
    fn calls(&mut self, tid: u32, memory: &mut Blocks) -> Option<(Calls, u64)> {
        let frames = self.current_frames(tid, memory)?;
        self.python.calls(&frames, memory)
    }
}
