//! Makes up for namespaces in which the recorder sees other process ids or users than the kernel does.

use std::fs;

use anyhow::{Result, anyhow};
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};

/// After `unshare --pid`, /proc still shows the processes outside, under their ids. This gives the
/// recorder a /proc of its own, which nobody else sees. The process must have only one thread.
pub fn ensure_own_proc() -> Result<()> {
    let status = fs::read_to_string("/proc/self/status");
    // It lists our id in each namespace, from that of /proc inwards.
    let is_foreign =
        |status: &str| status.lines().any(|line| line.starts_with("NSpid:") && line.split('\t').count() > 2);
    if status.is_ok_and(|status| !is_foreign(&status)) {
        return Ok(());
    }
    const NONE: Option<&str> = None;
    let harmless = MsFlags::MS_NOSUID | MsFlags::MS_NODEV | MsFlags::MS_NOEXEC;
    unshare(CloneFlags::CLONE_NEWNS)
        .and_then(|()| mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_SLAVE, NONE))
        .and_then(|()| mount(Some("proc"), "/proc", Some("proc"), harmless, NONE))
        .map_err(|errno| {
            anyhow!(
                "/proc does not show this pid namespace, and mounting another failed with {errno}; mount \
                 it for the namespace, as `unshare --mount-proc` does"
            )
        })
}

/// Capabilities then hold only for the processes inside it. The first namespace maps every id to itself.
pub fn is_in_user_namespace() -> bool {
    fs::read_to_string("/proc/self/uid_map")
        .is_ok_and(|map| !map.split_ascii_whitespace().eq(["0", "0", "4294967295"]))
}

/// The first namespace of a machine always has this number.
pub fn is_in_pid_namespace() -> bool {
    fs::read_link("/proc/self/ns/pid").is_ok_and(|link| link.as_os_str() != "pid:[4026531836]")
}
