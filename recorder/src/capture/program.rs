//! The launched program: held back until the sampler is ready, and started as a shell would start it.

#![expect(unsafe_code, reason = "fork and wait4 have no safe interface")]

use std::ffi::{CString, OsString};
use std::io::{PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::unistd::{ForkResult, Pid, execvp, fork, getpgid, getpgrp, getsid};
use unspool_core::events::CpuUsage;

use super::clock::{MILLISECOND, SECOND};
use super::signals::{self, Caught, Signals};
use super::user::Invoker;

/// Dropping a program that was never released ends it before it runs.
pub struct Program {
    pid: Pid,
    name: OsString,
    gate: PipeWriter,
    failure: PipeReader,
    ending: OnceLock<Ending>,
}

#[derive(Clone, Copy)]
pub struct Ending {
    /// As a shell reports it.
    pub status: u8,
    /// Of the program and the children that it waited for.
    pub cpu: CpuUsage,
}

/// The program could not be run.
#[derive(Debug)]
pub struct NotStarted {
    name: OsString,
    errno: Errno,
}

/// What `wait4` said about a child or a traced thread.
pub struct Change {
    pub tid: u32,
    pub status: i32,
    cpu: CpuUsage,
}

impl Program {
    /// Must be called before any thread starts.
    pub fn prepare(command: &[OsString], signals: &Signals, user: Option<&Invoker>) -> Result<Program> {
        let arguments =
            command.iter().map(|text| CString::new(text.as_bytes())).collect::<Result<Vec<_>, _>>()?;
        let (mut held, gate) = std::io::pipe()?;
        let (failure, mut report) = std::io::pipe()?;
        // SAFETY: the process has one thread, so the child may do anything that its parent could.
        match unsafe { fork() }.context("cannot start a process")? {
            ForkResult::Parent { child } => {
                Ok(Program { pid: child, name: command[0].clone(), gate, failure, ending: OnceLock::new() })
            }
            ForkResult::Child => {
                drop(gate);
                if held.read_exact(&mut [0]).is_ok() {
                    signals::set_ignored(Signal::SIGPIPE, PIPE_WAS_IGNORED.load(Relaxed));
                    signals.restore();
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

    /// Passes a signal on, unless the terminal has sent it to the program as well.
    pub fn forward(&self, Caught { signal, from_terminal }: Caught) {
        let only_for_us = signal == Signal::SIGHUP && getsid(None) == Ok(Pid::this());
        let has_it = from_terminal && !only_for_us && getpgid(Some(self.pid)) == Ok(getpgrp());
        if signal != Signal::SIGCHLD && !has_it {
            self.signal(signal);
        }
    }

    pub fn signal(&self, signal: Signal) {
        // Once it has been reaped, its id may be another process's.
        if self.ending().is_none() {
            let _ = kill(self.pid, signal);
        }
    }

    /// How it ended, once it has been reaped.
    pub fn ending(&self) -> Option<Ending> {
        self.ending.get().copied()
    }

    pub fn reap(&self) {
        if let Some(ending) = Change::poll(self.pid.as_raw()).and_then(|change| change.ending()) {
            self.note(self.pid(), ending);
        }
    }

    /// Takes note if the process that has been reaped is the program.
    pub fn note(&self, pid: u32, ending: Ending) {
        if pid == self.pid() {
            self.ending.get_or_init(|| ending);
        }
    }

    /// Waits until the program ends or `deadline` passes, and goes on forwarding signals.
    pub fn wait(&self, signals: &Signals, deadline: u64) -> Option<Ending> {
        loop {
            let left = deadline.saturating_sub(super::clock::now());
            self.reap();
            match self.ending() {
                None if left > 0 => signals::readable_within(signals.descriptor(), left.min(SECOND)),
                ending => return ending,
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

impl Change {
    /// The next change of `pid`, or with -1 of any child or traced thread.
    pub fn poll(pid: i32) -> Option<Change> {
        let mut status = 0;
        // SAFETY: zeroes are a valid `rusage`, and both pointers are to locals of the right type.
        let (tid, usage) = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            (libc::wait4(pid, &raw mut status, libc::WNOHANG | libc::__WALL, &raw mut usage), usage)
        };
        let nanoseconds = |time: libc::timeval| time.tv_sec as u64 * SECOND + time.tv_usec as u64 * 1000;
        let cpu = CpuUsage { user_ns: nanoseconds(usage.ru_utime), system_ns: nanoseconds(usage.ru_stime) };
        (tid > 0).then_some(Change { tid: tid as u32, status, cpu })
    }

    pub fn ending(&self) -> Option<Ending> {
        let status = match self.status {
            status if libc::WIFEXITED(status) => libc::WEXITSTATUS(status),
            status if libc::WIFSIGNALED(status) => 128 + libc::WTERMSIG(status),
            _ => return None,
        };
        Some(Ending { status: status as u8, cpu: self.cpu })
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
