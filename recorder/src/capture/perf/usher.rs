//! Gets an ordinary user's reader onto its CPU before the sampled thread goes on.
//!
//! A thread that wakes does not take the CPU from one whose turn is nearly over, which would cost a tenth of the
//! readings. But the scheduler passes over a thread that has had more than its share, and it has as soon as another
//! waits for the CPU. The usher is that other: it waits on the ring, so each sample wakes it just before the reader.

use std::os::fd::AsFd;
use std::sync::Arc;
use std::thread::Builder;

use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::eventfd::{EfdFlags, EventFd};

use super::ring::RingView;
use crate::capture::clock::MILLISECOND;
use crate::capture::scheduling;

/// Long, so that the reader goes before it.
const TURN: u64 = 20 * MILLISECOND;

/// Its thread ends when this is dropped.
pub struct Usher {
    end: Arc<EventFd>,
}

impl Usher {
    /// It runs on the caller's CPU. Only one waiter learns that a ring is filling, so it passes that on.
    pub fn start(ring: RingView, on_filling: impl Fn() + Send + 'static) -> Option<Usher> {
        let end = Arc::new(EventFd::from_flags(EfdFlags::EFD_CLOEXEC).ok()?);
        let usher = Usher { end: end.clone() };
        let wait = move || {
            scheduling::take_turns_of(TURN);
            let mut watched = [end.as_fd(), ring.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
            while ppoll(&mut watched, None, None).is_ok() && watched[0].any() == Some(false) {
                on_filling();
            }
        };
        Builder::new().name("usher".into()).spawn(wait).ok().map(|_| usher)
    }
}

impl Drop for Usher {
    fn drop(&mut self) {
        let _ = self.end.write(1);
    }
}
