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
    (WaitCause::Lock, "lock mutex rwlock rwsem flock lockf setlk"),
    (WaitCause::Child, "wait4 waitid waitpid join clockjoin vfork spawn spawni"),
    (WaitCause::Timer, "nanosleep sleep usleep"),
    (
        WaitCause::Event,
        "cond condvar park barrier atomic poll ppoll epoll select pselect accept accept4 pause sigsuspend sigtimedwait",
    ),
    (
        WaitCause::Io,
        "io read readv pread pread64 preadv preadv64 write writev pwrite pwrite64 pwritev pwritev64 recv recvfrom \
         recvmsg send sendto sendmsg sendfile splice connect open open64 openat sync fsync fdatasync msync",
    ),
];

const MEANS: &str =
    "wait latch lock mutex semaphore sem futex cond condition park poll epoll select sleep usleep";

/// A semaphore is a lock only if a caller says so. Idle workers wait on them too.
const SEMAPHORE: &str = "sem semop semtimedop";

/// Parts of the names of functions in which a thread waits for another's initialiser to end.
const INITIALISERS: [&str; 4] = ["pthread_once", "__cxa_guard_acquire", "::Once>", "::Once::"];

/// Python and the JVM build each kind of wait from another. These are the starts of names.
const OF_RUNTIMES: [(WaitCause, &str); 9] = [
    (WaitCause::Lock, "take_gil"),
    (WaitCause::Lock, GIL_WAIT),
    (WaitCause::Child, "Thread.join"),
    (WaitCause::Event, "Condition.wait"),
    (WaitCause::Event, "_queue"),
    (WaitCause::Lock, "ObjectMonitor::enter"),
    (WaitCause::Lock, "ObjectMonitor::Enter"),
    (WaitCause::Timer, "JavaThread::sleep"),
    (WaitCause::Timer, "JVM_Sleep"),
];

impl WaitCause {
    /// `names` are those of the frames inside the user's code, innermost first.
    pub(super) fn of_blocked(names: &[&str]) -> WaitCause {
        let of_runtime =
            |name: &&str| OF_RUNTIMES.iter().find(|(_, start)| name.starts_with(start)).map(|it| it.0);
        let is_lock = |name: &&str| name.contains("Lock") || has_any(name, "lock");
        let by_words = |name: &&str| match has_any(name, SEMAPHORE) {
            true => Some(if names.iter().any(is_lock) { WaitCause::Lock } else { WaitCause::Event }),
            false if INITIALISERS.iter().any(|part| name.contains(part)) => Some(WaitCause::Lock),
            false => WORDS.iter().find(|(_, words)| has_any(name, words)).map(|it| it.0),
        };
        // Whatever its callers are named, as `std::sync` or `send`, a wait for another thread is no I/O.
        let futex = names.iter().position(|name| has_any(name, "futex")).unwrap_or(names.len());
        let causes = names.iter().enumerate().filter_map(|(depth, name)| Some((depth, by_words(name)?)));
        match causes.filter(|&(depth, cause)| cause != WaitCause::Io || depth < futex).map(|it| it.1).next() {
            Some(inner @ (WaitCause::Lock | WaitCause::Event)) => {
                let for_lock = names.iter().any(|name| takes_lock(name)).then_some(WaitCause::Lock);
                names.iter().find_map(of_runtime).or(for_lock).unwrap_or(inner)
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

fn has_any(name: &str, words: &str) -> bool {
    // The types that a template is given say nothing of what it does.
    let name = name.split('<').find(|part| !part.is_empty()).unwrap_or_default();
    let mut own = name.split(|c: char| !c.is_alphanumeric());
    own.any(|it| words.split(' ').any(|word| it.eq_ignore_ascii_case(word)))
}

/// Whether a function's name says only that it waits, and not what for.
pub(super) fn is_means_of_waiting(name: &str) -> bool {
    parts_of(name).any(|part| MEANS.split(' ').any(|word| part.eq_ignore_ascii_case(word)))
}

/// A database makes its locks of events.
fn takes_lock(name: &str) -> bool {
    let has = |word: &str| parts_of(name).any(|part| part == word);
    has("Lock") && has("Acquire")
}

/// The words of a name, which may be told apart by capitals alone.
fn parts_of(name: &str) -> impl Iterator<Item = &str> {
    let mut rest = name.split('<').find(|part| !part.is_empty()).unwrap_or_default();
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|c: char| !c.is_alphanumeric());
        let end =
            rest.char_indices().skip(1).find(|(_, c)| !c.is_lowercase()).map_or(rest.len(), |(at, _)| at);
        let part;
        (part, rest) = rest.split_at(end);
        (!part.is_empty()).then_some(part)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_futex_is_never_io() {
        for (names, cause) in [
            ("futex_wait;<std::sys::sync::once::futex::Once>::call", WaitCause::Lock),
            ("futex_wait;syscall;__cxa_guard_acquire", WaitCause::Lock),
            ("futex_wait;std::__atomic_futex_unsigned_base::_M_futex_wait_until", WaitCause::Event),
            ("futex_wait;std::sync::thing;FnOnce::call_once", WaitCause::Unknown),
            ("folio_wait_bit_common;do_futex", WaitCause::Io),
        ] {
            assert_eq!(WaitCause::of_blocked(&Vec::from_iter(names.split(';'))), cause, "{names}");
        }
    }
}
