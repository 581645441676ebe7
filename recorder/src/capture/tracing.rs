//! The ptrace requests that we need, and the registers of a stopped thread.
//!
//! A traced thread can be killed at any moment. Requests then fail, and `wait` reports its end.

#![expect(unsafe_code, reason = "nix has no PTRACE_LISTEN, and cannot pass real-time signals on")]

use anyhow::{Result, bail};
use nix::errno::Errno;
use nix::sys::ptrace::{self, Options};
use nix::unistd::{Pid, gettid};
use rustc_hash::FxHashSet;
use unspool_core::events::{Crash, Registers, Signal};

use super::permissions;
use super::procfs::{self, Stat, Status};
use super::program::Change;
use super::target::Target;

/// A program that forks without pause must not keep its tracer from the timer and from signals.
pub const STOPS_IN_A_ROW: usize = 256;

/// Traces the target's threads and all that they start, without stopping them. `on_new` gets each pid and tid.
pub fn seize_all(target: &mut Target, mut on_new: impl FnMut(u32, u32)) -> Result<()> {
    let forks = Options::PTRACE_O_TRACEFORK | Options::PTRACE_O_TRACEVFORK;
    let options = forks | Options::PTRACE_O_TRACECLONE | Options::PTRACE_O_TRACEEXEC;
    let mut seized = FxHashSet::default();
    loop {
        let known = seized.len();
        let processes = match target {
            Target::Launched(launched) => &[launched.pid][..],
            Target::Attached(attached) => attached.wanted(),
            Target::Machine(_) => &[],
        };
        for &process in processes {
            for tid in procfs::threads(process) {
                if !seized.contains(&tid) && seize(process, tid, options)? {
                    seized.insert(tid);
                    on_new(process, tid);
                }
            }
        }
        if seized.len() == known {
            return Ok(());
        }
    }
}

/// False if the thread has ended, or if we have traced it from its birth.
pub fn seize(process: u32, tid: u32, options: Options) -> Result<bool> {
    let was_born_traced = || procfs::status(tid, "TracerPid") == Some(gettid().to_string());
    let has_ended = || Stat::of_thread(tid).is_none_or(|stat| stat.has_ended());
    match ptrace::seize(pid(tid), options) {
        Ok(()) => Ok(true),
        Err(errno) if errno == Errno::ESRCH || was_born_traced() || has_ended() => Ok(false),
        Err(errno) => bail!(permissions::trace_denial(process, errno)),
    }
}

/// Lets a stopped thread do what it would have done without us. Returns whether it is still traced.
pub fn let_go_on(change: &Change) -> bool {
    let (tid, signal) = (change.tid, change.arriving_signal().unwrap_or(0));
    match change.event() {
        libc::PTRACE_EVENT_STOP if libc::WSTOPSIG(change.status) != libc::SIGTRAP => listen(tid),
        // The kernel spares a container's first process while that is traced, so its fault would repeat for ever.
        0 if Signal(signal as u8).is_fault() && fatal_signal(change).is_some() && is_first_process(tid) => {
            return ptrace::detach(pid(tid), None).is_err();
        }
        // A signal on its way to the program, or a stop that SIGCONT or an interrupt caused.
        0 | libc::PTRACE_EVENT_STOP => {
            hide_interruption(tid);
            resume(tid, signal);
        }
        _ => resume(tid, 0),
    }
    true
}

/// The signal for which a thread has stopped, if that is about to end its process.
pub fn fatal_signal(change: &Change) -> Option<Crash> {
    let signal = Some(Signal(change.arriving_signal()? as u8)).filter(|signal| signal.is_fatal())?;
    Status::of(change.tid).filter(|status| status.has_default_action(signal.0))?;
    let crash = Crash::of_siginfo(&signal_info(change.tid)?);
    // A container's first process ignores all but its own faults.
    (crash.is_at_failed_instruction() || !is_first_process(change.tid)).then_some(crash)
}

fn is_first_process(tid: u32) -> bool {
    procfs::process_of(tid).and_then(procfs::own_id) == Some(1)
}

/// The start of the `siginfo_t` of the signal for which a thread has stopped.
fn signal_info(tid: u32) -> Option<[u8; Crash::SIGINFO_BYTES]> {
    let mut info = [0u8; size_of::<libc::siginfo_t>()];
    // SAFETY: the kernel writes one `siginfo_t`, and the buffer has its size.
    let status = unsafe { libc::ptrace(libc::PTRACE_GETSIGINFO, tid, 0usize, info.as_mut_ptr()) };
    info.first_chunk().copied().filter(|_| status == 0)
}

pub fn interrupt(tid: u32) -> bool {
    ptrace::interrupt(pid(tid)).is_ok()
}

/// Lets a stopped thread go on, and delivers `signal` to it unless that is zero.
fn resume(tid: u32, signal: i32) {
    // SAFETY: the request takes no pointer.
    unsafe { libc::ptrace(libc::PTRACE_CONT, tid, 0usize, signal as usize) };
}

/// Leaves a thread stopped by job control, so that SIGCONT continues it.
fn listen(tid: u32) {
    // SAFETY: the request takes no pointer.
    unsafe { libc::ptrace(libc::PTRACE_LISTEN, tid, 0usize, 0usize) };
}

/// The id of what a thread has just started, or the one that it had before its exec.
pub fn other_id(tid: u32) -> Option<u32> {
    ptrace::getevent(pid(tid)).ok().map(|id| id as u32)
}

/// By DWARF number; `None` in 32-bit code.
#[cfg(target_arch = "x86_64")]
pub fn registers(tid: u32) -> nix::Result<Option<Registers>> {
    let r = ptrace::getregs(pid(tid))?;
    let values = [
        r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10, r.r11, r.r12, r.r13,
        r.r14, r.r15, r.rip,
    ];
    Ok((r.cs != Registers::CODE_SEGMENT_32).then(|| Registers::numbered(values)))
}

/// Some system calls fail with EINTR at any stop, as when a thread enters one just as we interrupt it,
/// or gets a signal that it would have ignored. This has the kernel restart such a call, unless a
/// handler runs, in which case the program gets the EINTR that it would have got without us.
#[cfg(target_arch = "x86_64")]
pub fn hide_interruption(tid: u32) {
    const RESTART_UNLESS_HANDLED: i64 = -514;
    let Ok(mut r) = ptrace::getregs(pid(tid)) else { return };
    let call = r.orig_rax as i64;
    // `close` has released its descriptor even so.
    if r.rax as i64 == -i64::from(libc::EINTR)
        && call >= 0
        && call != libc::SYS_close
        && r.cs != Registers::CODE_SEGMENT_32
    {
        r.rax = RESTART_UNLESS_HANDLED as u64;
        let _ = ptrace::setregs(pid(tid), r);
    }
}

/// By DWARF number; `None` in 32-bit code, whose register set is smaller.
#[cfg(target_arch = "aarch64")]
pub fn registers(tid: u32) -> nix::Result<Option<Registers>> {
    let mut values = [0u64; 34];
    let mut set = libc::iovec { iov_base: values.as_mut_ptr().cast(), iov_len: size_of_val(&values) };
    // SAFETY: the kernel writes at most `iov_len` bytes to `values`.
    let status =
        unsafe { libc::ptrace(libc::PTRACE_GETREGSET, tid, libc::NT_PRSTATUS as usize, &raw mut set) };
    Errno::result(status)?;
    Ok((set.iov_len == size_of_val(&values)).then(|| Registers::numbered(values)))
}

/// Here the result has overwritten the call's first argument, so the call cannot be restarted.
#[cfg(target_arch = "aarch64")]
pub fn hide_interruption(_: u32) {}

fn pid(tid: u32) -> Pid {
    Pid::from_raw(tid as i32)
}
