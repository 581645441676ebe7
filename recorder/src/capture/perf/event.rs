//! One perf event: a descriptor, and the few things that can be done with it.

#![expect(unsafe_code, reason = "perf_event_open and its ioctls have no safe interface")]

use std::ffi::CStr;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::unistd::Pid;
use perf_event_open_sys::bindings::{PERF_FLAG_FD_CLOEXEC, PERF_FLAG_PID_CGROUP, perf_event_attr};
use perf_event_open_sys::ioctls;

pub struct PerfEvent(OwnedFd);

/// Whose work an event observes.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    Ourselves,
    Thread(u32),
    Cgroup(BorrowedFd<'a>),
    Everything,
}

impl PerfEvent {
    /// Observes `subject` on one CPU, or on any.
    pub fn open(
        mut attributes: perf_event_attr,
        subject: Subject,
        cpu: Option<u32>,
    ) -> nix::Result<PerfEvent> {
        let (pid, flags) = match subject {
            Subject::Ourselves => (0, 0),
            Subject::Thread(tid) => (tid as i32, 0),
            Subject::Cgroup(folder) => (folder.as_raw_fd(), PERF_FLAG_PID_CGROUP),
            Subject::Everything => (-1, 0),
        };
        let (cpu, flags) = (cpu.map_or(-1, |cpu| cpu as i32), (flags | PERF_FLAG_FD_CLOEXEC).into());
        attributes.size = size_of::<perf_event_attr>() as u32;
        // SAFETY: the attributes state their true size, and the descriptor is new, so it is ours alone.
        unsafe {
            let descriptor = perf_event_open_sys::perf_event_open(&raw mut attributes, pid, cpu, -1, flags);
            Errno::result(descriptor).map(|descriptor| PerfEvent(OwnedFd::from_raw_fd(descriptor)))
        }
    }

    /// Also switches the copies that new threads have inherited.
    pub fn set_enabled(&self, enabled: bool) -> nix::Result<()> {
        let switch = if enabled { ioctls::ENABLE } else { ioctls::DISABLE };
        // SAFETY: neither request takes a pointer.
        Errno::result(unsafe { switch(self.0.as_raw_fd(), 0) }).map(drop)
    }

    /// Sends this event's records to the ring of `owner`.
    pub fn redirect(&self, owner: BorrowedFd) -> nix::Result<()> {
        // SAFETY: the request takes no pointer.
        Errno::result(unsafe { ioctls::SET_OUTPUT(self.0.as_raw_fd(), owner.as_raw_fd()) }).map(drop)
    }

    /// Keeps only those records of a tracepoint for which the condition holds.
    pub fn filter(&self, condition: &CStr) -> nix::Result<()> {
        // SAFETY: the request only reads the text, which ends in a zero.
        Errno::result(unsafe { ioctls::SET_FILTER(self.0.as_raw_fd(), condition.as_ptr().cast_mut()) })
            .map(drop)
    }

    /// Has each of its samples, and those of its inherited copies, send SIGIO to a thread of ours.
    pub fn signal_each_sample(&self, thread: Pid) -> nix::Result<()> {
        // The C library's bindings lack these two.
        const F_SETOWN_EX: i32 = 15;
        const F_OWNER_TID: i32 = 0;
        let owner = [F_OWNER_TID, thread.as_raw()];
        // SAFETY: the request reads a `struct f_owner_ex`, which is two integers.
        Errno::result(unsafe { libc::fcntl(self.0.as_raw_fd(), F_SETOWN_EX, owner.as_ptr()) })?;
        self.set_signalling(true)
    }

    pub fn set_signalling(&self, is_on: bool) -> nix::Result<()> {
        fcntl(&self.0, FcntlArg::F_SETFL(if is_on { OFlag::O_ASYNC } else { OFlag::empty() })).map(drop)
    }

    /// The number by which records name this event and its inherited copies.
    pub fn id(&self) -> nix::Result<u64> {
        let mut id = 0;
        // SAFETY: the request writes one `u64`.
        Errno::result(unsafe { ioctls::ID(self.0.as_raw_fd(), &raw mut id) }).map(|_| id)
    }

    /// The event's count, and the records that it lost if it was opened to count those.
    pub fn read(&self) -> (u64, u64) {
        let mut words = [[0; 8]; 2];
        // Only a pinned event can fail to be read, and zeroes then say that nothing is known.
        let _ = nix::unistd::read(&self.0, words.as_flattened_mut());
        (u64::from_ne_bytes(words[0]), u64::from_ne_bytes(words[1]))
    }
}

impl From<PerfEvent> for OwnedFd {
    fn from(event: PerfEvent) -> OwnedFd {
        event.0
    }
}

impl AsFd for PerfEvent {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
