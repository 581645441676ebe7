//! The launched program: held back until the sampler is ready, and started as a shell would start it.

#![expect(unsafe_code, reason = "fork has no safe interface, and nix cannot wait for real-time signals")]

use std::ffi::{CString, OsString};
use std::io::{PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::unistd::{ForkResult, Pid, execvp, fork, getpgid, getpgrp, getsid};

use super::clock::{MILLISECOND, SECOND};
use super::signals::{self, Caught, Signals};
use super::user::Invoker;
use super::witness::Witness;

/// Dropping a program that was never released ends it before it runs.
pub struct Program {
    pid: Pid,
    name: OsString,
    gate: PipeWriter,
    failure: PipeReader,
    /// As a shell reports it.
    status: OnceLock<u8>,
    was_signalled: AtomicBool,
    /// Present while the program runs.
    witness: Mutex<Option<Witness>>,
}

/// The program could not be run.
#[derive(Debug)]
pub struct NotStarted {
    name: OsString,
    errno: Errno,
}

/// What `waitpid` said about a child or a traced thread.
pub struct Change {
    pub tid: u32,
    pub status: i32,
}

impl Program {
    /// Must be called before any thread starts. `variables` are added to the program's environment.
    pub fn prepare(
        command: &[OsString],
        variables: &[(&str, OsString)],
        signals: &Signals,
        user: Option<&Invoker>,
    ) -> Result<Program> {
        let arguments =
            command.iter().map(|text| CString::new(text.as_bytes())).collect::<Result<Vec<_>, _>>()?;
        let (mut held, gate) = std::io::pipe()?;
        let (failure, mut report) = std::io::pipe()?;
        // SAFETY: the process has one thread, so the child may do anything that its parent could.
        match unsafe { fork() }.context("cannot start a process")? {
            ForkResult::Parent { child } => {
                let (name, witness) = (command[0].clone(), Mutex::new(Some(Witness::start())));
                Ok(Program {
                    pid: child,
                    name,
                    gate,
                    failure,
                    status: OnceLock::new(),
                    was_signalled: false.into(),
                    witness,
                })
            }
            ForkResult::Child => {
                drop(gate);
                if held.read_exact(&mut [0]).is_ok() {
                    signals::set_ignored(Signal::SIGPIPE, PIPE_WAS_IGNORED.load(Relaxed));
                    signals.restore();
                    for (name, value) in variables {
                        // SAFETY: no other thread can be reading the environment.
                        unsafe { std::env::set_var(name, value) };
                    }
                    let started = user.map_or(Ok(()), Invoker::take_over);
                    let Err(errno) = started.and_then(|()| execvp(&arguments[0], &arguments));
                    let _ = report.write_all(&(errno as i32).to_ne_bytes());
                }
                // SAFETY: this only ends the process, without the parent's destructors.
                unsafe { libc::_exit(127) }
            }
        }
    }

    pub fn pid(&self) -> u32 {
        self.pid.as_raw() as u32
    }

    /// Lets the program run. A tracer must attend to it `meanwhile`, or a signal would hold it up.
    pub fn release(&self, mut meanwhile: impl FnMut()) -> Result<()> {
        (&self.gate).write_all(&[0]).context("the program was killed before it began")?;
        while !signals::readable_within(self.failure.as_fd(), 10 * MILLISECOND) {
            meanwhile();
        }
        let mut errno = [0; 4];
        match (&self.failure).read_exact(&mut errno) {
            Ok(()) => Err(NotStarted {
                name: self.name.clone(),
                errno: Errno::from_raw(i32::from_ne_bytes(errno)),
            })?,
            // A successful exec closed the pipe.
            Err(_) => Ok(()),
        }
    }

    /// Passes a signal on, unless the program sent it or has got it as well.
    pub fn forward(&self, Caught { signal, from_terminal, sender }: Caught) {
        if signal == Signal::SIGCHLD {
            return;
        }
        let hung_up_on_us = signal == Signal::SIGHUP && getsid(None) == Ok(Pid::this());
        let was_witnessed = self.witness().as_mut().is_some_and(|witness| witness.also_got(signal));
        let went_to_group = was_witnessed || from_terminal && !hung_up_on_us;
        let has_it = went_to_group && getpgid(Some(self.pid)) == Ok(getpgrp());
        if !has_it && sender != self.pid() {
            self.signal(signal);
        }
    }

    /// To be called now and then, with the signals handled in between.
    pub fn forget_stale_signals(&self) {
        self.witness().iter_mut().for_each(Witness::forget_stale);
    }

    pub fn signal(&self, signal: Signal) {
        // Once it has been reaped, its id may be another process's.
        if self.status().is_none() {
            let _ = kill(self.pid, signal);
        }
    }

    /// How it ended, once it has been reaped.
    pub fn status(&self) -> Option<u8> {
        self.status.get().copied()
    }

    /// Also reaps the orphans that we have adopted.
    pub fn reap(&self) {
        // Any other children are not ours to wait for, and their CPU time would count as the program's.
        while let Some(change) = Change::poll(if adopts_orphans() { -1 } else { self.pid.as_raw() }) {
            self.note(&change);
        }
    }

    /// Whether a signal ended it. It could also have exited with that same status.
    pub fn was_signalled(&self) -> bool {
        self.was_signalled.load(Relaxed)
    }

    /// Takes note if this is the end of the program.
    pub fn note(&self, change: &Change) {
        if let Some(status) = change.exit_status().filter(|_| change.tid == self.pid()) {
            self.was_signalled.store(libc::WIFSIGNALED(change.status), Relaxed);
            self.status.get_or_init(|| status);
            *self.witness() = None;
        }
    }

    fn witness(&self) -> std::sync::MutexGuard<'_, Option<Witness>> {
        self.witness.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    /// Waits until the program ends or `deadline` passes, and goes on forwarding signals.
    pub fn wait(&self, signals: &Signals, deadline: u64) -> Option<u8> {
        loop {
            let left = deadline.saturating_sub(super::clock::now());
            self.reap();
            match self.status() {
                None if left > 0 => signals::readable_within(signals.descriptor(), left.min(SECOND)),
                status => return status,
            };
            for caught in signals.pending() {
                self.forward(caught);
                if caught.signal == Signal::SIGTSTP {
                    signals::suspend();
                }
            }
        }
    }
}

fn adopts_orphans() -> bool {
    nix::sys::prctl::get_child_subreaper() == Ok(true)
}

impl Change {
    /// The next change of `pid`, or with -1 of any child or traced thread.
    pub fn poll(pid: i32) -> Option<Change> {
        let mut status = 0;
        // SAFETY: the pointer is to a local of the right type.
        let tid = unsafe { libc::waitpid(pid, &raw mut status, libc::WNOHANG | libc::__WALL) };
        (tid > 0).then_some(Change { tid: tid as u32, status })
    }

    /// Which traced thread or adopted orphan has the next change, and whether that is its end. The change is
    /// left for `poll`.
    pub fn peek() -> Option<(u32, bool)> {
        // A process that ended before its parent is traced no longer, and is then the main thread's child.
        let whose = if adopts_orphans() { 0 } else { libc::__WNOTHREAD };
        let flags = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT | libc::__WALL | whose;
        // SAFETY: zeroes are a valid `siginfo_t`, and the call fills in one that has a process id.
        let (tid, code) = unsafe {
            let mut info: libc::siginfo_t = std::mem::zeroed();
            libc::waitid(libc::P_ALL, 0, &raw mut info, flags);
            (info.si_pid(), info.si_code)
        };
        (tid > 0)
            .then_some((tid as u32, matches!(code, libc::CLD_EXITED | libc::CLD_KILLED | libc::CLD_DUMPED)))
    }

    /// The `PTRACE_EVENT_` for which a traced thread has stopped, or zero.
    pub fn event(&self) -> i32 {
        self.status >> 16
    }

    /// The signal that a traced thread is about to get.
    pub fn arriving_signal(&self) -> Option<i32> {
        (libc::WIFSTOPPED(self.status) && self.event() == 0).then(|| libc::WSTOPSIG(self.status))
    }

    /// As a shell reports it.
    pub fn exit_status(&self) -> Option<u8> {
        match self.status {
            status if libc::WIFEXITED(status) => Some(libc::WEXITSTATUS(status) as u8),
            status if libc::WIFSIGNALED(status) => Some(128 + libc::WTERMSIG(status) as u8),
            _ => None,
        }
    }
}

impl NotStarted {
    pub fn status(&self) -> u8 {
        if self.errno == Errno::ENOENT { 127 } else { 126 }
    }
}

impl std::error::Error for NotStarted {}

impl std::fmt::Display for NotStarted {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let name = self.name.display();
        write!(out, "cannot run {name}: {}", self.errno)?;
        let (is_here, is_path) =
            (std::path::Path::new(&self.name).is_file(), self.name.as_bytes().contains(&b'/'));
        match self.errno {
            Errno::ENOENT if is_here && is_path => {
                write!(out, "; its interpreter or dynamic loader is missing")
            }
            Errno::ENOENT if is_here => write!(out, "; for the file in this folder, write ./{name}"),
            Errno::ENOENT => write!(out, "; check the name and PATH"),
            Errno::EACCES if is_here => write!(out, "; `chmod +x {name}` makes a file runnable"),
            _ => Ok(()),
        }
    }
}

/// Rust's runtime ignores SIGPIPE before `main`, so only a constructor sees what was inherited.
static PIPE_WAS_IGNORED: AtomicBool = AtomicBool::new(false);

#[used]
#[unsafe(link_section = ".init_array")]
static NOTE_PIPE_DISPOSITION: extern "C" fn() = {
    extern "C" fn note() {
        PIPE_WAS_IGNORED.store(signals::is_ignored(Signal::SIGPIPE), Relaxed);
    }
    note
};
