//! What a thread waited for, as far as the names of the system's functions in its stack tell.

use serde::Serialize;

use crate::profile::GIL_WAIT;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum WaitCause {
    Lock,
    Io,
    Timer,
    /// A process or a thread that is to end.
    Child,
    /// A condition, a signal, or any of several descriptors, perhaps with a timeout.
    Event,
    Cpu,
    Unknown,
}

/// Words of functions' names. In one name, the first row with a match decides.
const WORDS: [(WaitCause, &str); 6] = [
    // The kernel locks a page while it is read or written.
    (WaitCause::Io, "folio filemap"),
    (WaitCause::Lock, "lock mutex rwlock rwsem flock lockf setlk sem semop semtimedop"),
    (WaitCause::Child, "wait4 waitid waitpid join clockjoin vfork spawn spawni"),
    (WaitCause::Timer, "nanosleep sleep usleep"),
    (
        WaitCause::Event,
        "cond condvar park barrier poll ppoll epoll select pselect accept accept4 pause sigsuspend sigtimedwait",
    ),
    (
        WaitCause::Io,
        "io read readv pread pread64 preadv preadv64 write writev pwrite pwrite64 pwritev pwritev64 recv recvfrom \
         recvmsg send sendto sendmsg sendfile splice connect open open64 openat sync fsync fdatasync msync",
    ),
];

/// Python builds its own lock from a condition, and its conditions from locks. These are the starts of names.
const OF_PYTHON: [(WaitCause, &str); 5] = [
    (WaitCause::Lock, "take_gil"),
    (WaitCause::Lock, GIL_WAIT),
    (WaitCause::Child, "Thread.join"),
    (WaitCause::Event, "Condition.wait"),
    (WaitCause::Event, "_queue"),
];

impl WaitCause {
    /// `names` are those of the frames inside the user's code, innermost first.
    pub(super) fn of_blocked(names: &[&str]) -> WaitCause {
        let of_python =
            |name: &&str| OF_PYTHON.iter().find(|(_, start)| name.starts_with(start)).map(|it| it.0);
        match names.iter().find_map(|name| by_words(name)) {
            Some(inner @ (WaitCause::Lock | WaitCause::Event)) => {
                names.iter().find_map(of_python).unwrap_or(inner)
            }
            inner => inner.unwrap_or(WaitCause::Unknown),
        }
    }

    /// What follows "waited for".
    pub(super) fn words(self) -> &'static str {
        match self {
            WaitCause::Lock => "a lock",
            WaitCause::Io => "I/O",
            WaitCause::Timer => "a timer",
            WaitCause::Child => "a child",
            WaitCause::Event => "an event",
            WaitCause::Cpu => "a CPU",
            WaitCause::Unknown => "unknown",
        }
    }
}

fn by_words(name: &str) -> Option<WaitCause> {
    // The types that a template is given say nothing of what it does.
    let name = name.split('<').find(|part| !part.is_empty())?;
    let has = |word: &str| name.split(|c: char| !c.is_alphanumeric()).any(|it| it.eq_ignore_ascii_case(word));
    WORDS.iter().find(|(_, words)| words.split(' ').any(has)).map(|&(cause, _)| cause)
}
