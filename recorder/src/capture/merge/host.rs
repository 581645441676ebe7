//! What waits, processes and JITs ask about the time and about live threads, so that tests can script the
//! answers. Mapped files are opened by `binaries`, for which tests use real ones.

use std::fs::{File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use nix::errno::Errno;
use nix::sys::signal::kill;
use nix::time::ClockId;
use nix::unistd::Pid;

use super::jit_files::NameFile;
use crate::capture::clock;
use crate::capture::procfs::{self, Region, Stat};
use crate::capture::schedstat::Scheduled;
use crate::files;

/// File times and process times are both coarse.
const CLOCK_SLACK: Duration = Duration::from_secs(1);

/// A process can end at any moment, so every answer may be empty.
pub trait Host {
    /// On the clock of the records, which are older by the time that they are merged.
    fn now(&self) -> u64;
    fn threads(&self, pid: u32) -> Vec<u32>;
    /// None once it has ended.
    fn thread(&self, tid: u32) -> Option<LiveThread>;
    /// Quicker than `thread`, and true of one that nobody has waited for yet.
    fn exists(&self, tid: u32) -> bool;
    fn executable_regions(&self, tid: u32) -> Vec<Region>;
    /// Returns how many bytes could be read.
    fn read_memory(&self, tid: u32, address: u64, buffer: &mut [u8]) -> usize;
    /// The stack pointer and instruction pointer of a thread that is blocked.
    fn blocked_at(&self, tid: u32) -> Option<(u64, u64)>;
    /// All the time that a thread has waited for a CPU, up to when it last got one.
    fn queued(&self, tid: u32) -> Option<u64>;
    /// The process's perf map, which need not exist yet.
    fn perf_map(&self, pid: u32, tid: u32) -> Option<NameFile>;
    fn jitdump(&self, tid: u32, path: &Path) -> Option<NameFile>;
}

#[derive(Clone)]
pub struct LiveThread {
    pub name: String,
    /// Of its process.
    pub parent: u32,
    pub is_runnable: bool,
}

pub struct ThisMachine;

impl Host for ThisMachine {
    fn now(&self) -> u64 {
        clock::now()
    }

    fn threads(&self, pid: u32) -> Vec<u32> {
        procfs::threads(pid)
    }

    fn thread(&self, tid: u32) -> Option<LiveThread> {
        let stat = Stat::of_thread(tid).filter(|stat| !stat.has_ended())?;
        Some(LiveThread { name: stat.name(), parent: stat.parent(), is_runnable: stat.is_runnable() })
    }

    fn exists(&self, tid: u32) -> bool {
        kill(Pid::from_raw(tid as i32), None) != Err(Errno::ESRCH)
    }

    fn executable_regions(&self, tid: u32) -> Vec<Region> {
        procfs::executable_regions(tid)
    }

    fn read_memory(&self, tid: u32, address: u64, buffer: &mut [u8]) -> usize {
        procfs::read_memory(tid, address, buffer)
    }

    fn blocked_at(&self, tid: u32) -> Option<(u64, u64)> {
        procfs::blocked_at(tid)
    }

    fn queued(&self, tid: u32) -> Option<u64> {
        Scheduled::of_thread(tid).map(|counts| counts.queued)
    }

    fn perf_map(&self, pid: u32, tid: u32) -> Option<NameFile> {
        let folder =
            File::open(procfs::seen_by(tid, Path::new("/tmp/"))).or_else(|_| File::open("/tmp/")).ok()?;
        let own_pid = procfs::status(tid, "NStgid").and_then(|ids| ids.rsplit('\t').next()?.parse().ok());
        Some(NameFile::perf_map(folder, own_pid.unwrap_or(pid), started(pid) - CLOCK_SLACK))
    }

    fn jitdump(&self, tid: u32, path: &Path) -> Option<NameFile> {
        let file = files::open_regular(&procfs::seen_by(tid, path)).or_else(|_| files::open_regular(path));
        file.ok().map(NameFile::jitdump)
    }
}

/// A process that chooses a path must not learn through us of a file that it could not read.
pub fn may_read(pid: u32, file: &Metadata) -> bool {
    let user = std::fs::metadata(format!("/proc/{pid}")).map(|process| process.uid());
    let is_its_own = user.map_or(file.uid() != 0, |user| user == 0 || user == file.uid());
    is_its_own || file.mode() & libc::S_IROTH != 0
}

/// Whether a file has been written since a process began, so that it may have read another.
pub fn written_since_start(pid: u32, file: &Metadata) -> bool {
    file.modified().is_ok_and(|written| written > started(pid) + CLOCK_SLACK)
}

/// Now, for a process that has ended.
fn started(pid: u32) -> SystemTime {
    let uptime = ClockId::CLOCK_BOOTTIME.now().map(Duration::from).unwrap_or_default();
    let age = Stat::of_process(pid).map(|stat| uptime.saturating_sub(Duration::from_nanos(stat.started())));
    SystemTime::now() - age.unwrap_or_default()
}
