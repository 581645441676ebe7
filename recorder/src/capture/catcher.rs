//! `--catch-crash`: takes a snapshot of a traced process just before a signal ends it.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::Duration;

use unspool_core::analysis::ended_by;
use unspool_core::spool::Block;

use super::procfs::{self, Stat};
use super::program::Change;
use super::slicing::Requests;
use super::snapshot::{self, Request};
use super::summary::Ended;
use super::{Options, clock, tracing};

/// Of other processes than those that were named. A test suite may crash thousands on purpose.
const MOST_OTHERS: usize = 16;
const MOST_BYTES_OF_OTHERS: usize = 2 << 20;
const MOST_REMEMBERED: usize = 1024;
const DYING_AT_ONCE: usize = 64;
const DYING_TIME: u64 = clock::SECOND;

pub struct Catcher<'a> {
    options: &'a Options,
    /// The launched program, or the processes of `-p`.
    named: Vec<u32>,
    /// When the run began.
    pub origin: Cell<u64>,
    caught: RefCell<Caught>,
    requests: Arc<Requests>,
}

#[derive(Default)]
struct Caught {
    ended: Vec<Ended>,
    /// The snapshots of the named processes, and of others.
    named: Vec<Block>,
    others: Vec<Block>,
    others_kept: usize,
}

impl<'a> Catcher<'a> {
    pub fn new(options: &'a Options, named: Vec<u32>, requests: Arc<Requests>) -> Catcher<'a> {
        Catcher { options, named, origin: Cell::new(0), caught: RefCell::default(), requests }
    }

    /// Takes any stop of a traced thread, and leaves it stopped.
    pub fn notice(&self, change: &Change) -> Option<()> {
        let (tid, mut crash) = (change.tid, tracing::fatal_signal(change)?);
        let (pid, signal) = (procfs::process_of(tid)?, crash.signal);
        let (is_named, own_pid) = (self.named.contains(&pid), procfs::own_id(pid).unwrap_or(pid));
        let mut caught = self.caught.borrow_mut();
        // Several of its threads may have faulted at once, and the one that was caught must be the one that ends it.
        if caught.ended.iter().rev().take(DYING_AT_ONCE).any(|ended| ended.pid == pid) {
            wait_until_killed(tid);
            return None;
        }
        // Children are ended all the time, by SIGPIPE and SIGTERM.
        if !is_named && !signal.dumps_core() {
            return None;
        }
        crash.sender = crash.sender.map(|sender| if sender == own_pid { pid } else { sender });
        let bytes: usize = caught.others.iter().map(|block| block.payload.len()).sum();
        let has_room = is_named || caught.others_kept < MOST_OTHERS && bytes < MOST_BYTES_OF_OTHERS;
        let request = Request {
            pid,
            time: clock::now().saturating_sub(self.origin.get()),
            crash: Some((tid, crash)),
            with_names: self.options.embed,
            with_python: self.options.python,
        };
        let taken = has_room.then(|| snapshot::take(request)).flatten();
        let name = Stat::of_thread(pid).map(|stat| stat.name()).unwrap_or_default();
        let is_hidden = taken.is_none() && procfs::hides_memory(tid);
        self.requests.sound_alarm(|| format!("{name} (process {pid}) {}", ended_by(signal)));
        caught.ended.push(Ended { pid, name, signal, is_kept: taken.is_some(), is_hidden });
        if is_named {
            caught.named.extend(taken?.blocks);
        } else {
            caught.others.extend(taken?.blocks);
            caught.others_kept += 1;
        }
        Some(())
    }

    /// Those since the last call. Each slice has room for its own.
    pub fn take_snapshots(&self) -> Vec<Block> {
        let Caught { mut ended, mut named, others, .. } = self.caught.take();
        ended.drain(..ended.len().saturating_sub(MOST_REMEMBERED));
        self.caught.borrow_mut().ended = ended;
        named.extend(others);
        named
    }

    pub fn take_ended(&self) -> Vec<Ended> {
        std::mem::take(&mut self.caught.borrow_mut().ended)
    }
}

/// A stopped thread shows its registers until its process's end wakes it.
fn wait_until_killed(tid: u32) {
    let deadline = clock::now() + DYING_TIME;
    while tracing::registers(tid).is_ok() && clock::now() < deadline {
        std::thread::sleep(Duration::from_micros(200));
    }
}
