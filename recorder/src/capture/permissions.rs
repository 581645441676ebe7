//! Why the kernel refused, what would help, and what this machine allows.

use std::fs;
use std::os::unix::fs::MetadataExt;

use nix::errno::Errno;
use nix::unistd::Uid;

use super::perf::{Abilities, Perf};
use super::procfs::{status, sysctl};

pub const KERNEL_REMEDY: &str = "use sudo, or run `sudo sysctl kernel.perf_event_paranoid=1`";
const MACHINE_REMEDY: &str = "use sudo, or run `sudo sysctl kernel.perf_event_paranoid=0`";
const YAMA_REMEDY: &str = "use sudo, or run `sudo sysctl kernel.yama.ptrace_scope=0`";

/// What `recorder doctor` says about this machine: a subject and a finding for each line.
pub fn machine_report() -> Vec<(&'static str, String)> {
    let limits = Limits::current();
    let allowed = |yes: bool, remedy: &str| if yes { "yes".into() } else { format!("no; {remedy}") };
    let mut lines = match Abilities::probe() {
        Err(errno) => vec![("Sampler", format!("ptrace, because {}", limits.perf_denial(errno)))],
        Ok(abilities) => {
            let clock = if abilities.has_cycle_counter() {
                "the cycle counter"
            } else {
                "a timer (no hardware events)"
            };
            let rings = Perf::ring_size()
                .map_or_else(|error| error.to_string(), |size| format!("{} KiB for each CPU", size >> 10));
            let waits = if abilities.kernel { "every wait with its stack" } else { "stacks by polling" };
            vec![
                ("Sampler", format!("perf, driven by {clock}")),
                ("Sample buffers", rings),
                ("Kernel stacks", allowed(abilities.kernel, KERNEL_REMEDY)),
                ("Waiting time (--off-cpu)", format!("yes, {waits}")),
                ("Whole machine (-a)", allowed(abilities.may_record_machine(), MACHINE_REMEDY)),
            ]
        }
    };
    let attach = match (limits.is_root, limits.yama) {
        (_, 3..) | (false, 1..) => {
            format!("limited by Yama (kernel.yama.ptrace_scope is {}); {YAMA_REMEDY}", limits.yama)
        }
        (true, _) => "yes, to any process".into(),
        (false, _) => "yes, to your own processes".into(),
    };
    lines.push(("Attaching (-p)", attach));
    lines
}

/// Why perf_event_open fails even on ourselves.
pub fn perf_denial(errno: Errno) -> String {
    Limits::current().perf_denial(errno)
}

pub fn machine_denial(errno: Errno) -> String {
    let cause = match errno {
        Errno::EACCES | Errno::EPERM => {
            format!("kernel.perf_event_paranoid is {}; {MACHINE_REMEDY}", Limits::current().paranoid)
        }
        Errno::ENOENT | Errno::EBADF => "the cgroup must be one that has the perf_event controller".into(),
        _ => resource_remedy(errno).into(),
    };
    format!("cannot record the whole machine: perf_event_open failed with {errno}; {cause}")
}

/// Why `call` may not observe the process `pid`.
pub fn attach_denial(pid: u32, call: &str, errno: Errno) -> String {
    let cause = match errno {
        Errno::EACCES | Errno::EPERM | Errno::ENOSYS => {
            let tracer = status(pid, "TracerPid").filter(|tracer| tracer != "0" && call == "ptrace");
            // The files of a process that is set-uid or has made itself undumpable belong to root.
            let is_ours = fs::metadata(format!("/proc/{pid}/stat"))
                .is_ok_and(|it| it.uid() == Uid::effective().as_raw());
            Limits::current().attach_denial(tracer, is_ours)
        }
        _ => resource_remedy(errno).into(),
    };
    format!("cannot attach to process {pid}: {call} failed with {errno}; {cause}")
}

/// Why the memory of a process cannot be read, if it cannot. Samples do without, deep and waiting stacks do not.
pub fn memory_denial(pid: u32) -> Option<String> {
    let error = fs::File::open(format!("/proc/{pid}/mem")).err()?;
    (error.kind() == std::io::ErrorKind::PermissionDenied)
        .then(|| Limits::current().attach_denial(None, true))
}

/// What helps when a call fails for want of something other than permission to observe.
pub fn resource_remedy(errno: Errno) -> &'static str {
    match errno {
        Errno::EMFILE | Errno::ENFILE => {
            "each thread needs two descriptors for each CPU, so raise `ulimit -Hn`"
        }
        Errno::EPERM | Errno::ENOMEM => "raise `ulimit -l`, or end your other recordings",
        _ => "`--sampler ptrace` does without perf events",
    }
}

/// The settings that can stand in the way.
struct Limits {
    is_root: bool,
    paranoid: i64,
    yama: i64,
    seccomp: bool,
}

impl Limits {
    fn current() -> Limits {
        Limits {
            is_root: Uid::effective().is_root(),
            paranoid: sysctl("kernel.perf_event_paranoid").unwrap_or(2),
            yama: sysctl("kernel.yama.ptrace_scope").unwrap_or(0),
            seccomp: status(std::process::id(), "Seccomp").is_some_and(|mode| mode != "0"),
        }
    }

    fn perf_denial(&self, errno: Errno) -> String {
        let cause = match errno {
            Errno::EACCES if self.paranoid > 2 => format!(
                "kernel.perf_event_paranoid is {}; `sudo sysctl kernel.perf_event_paranoid=2` allows it",
                self.paranoid
            ),
            _ if self.seccomp => {
                "a seccomp filter denies it; in Docker, `--cap-add PERFMON` allows it".into()
            }
            Errno::EACCES | Errno::EPERM => "a security module denies it; try sudo".into(),
            _ => "this kernel has no perf events that can copy stacks".into(),
        };
        format!("perf_event_open failed with {errno}: {cause}")
    }

    fn attach_denial(&self, tracer: Option<String>, is_ours: bool) -> String {
        match (tracer, self.yama) {
            (Some(tracer), _) => format!("process {tracer} is already tracing it"),
            _ if !is_ours && !self.is_root => {
                "it belongs to another user or forbids tracing, so use sudo".into()
            }
            (_, 3..) => "Yama forbids all tracing until the next boot (kernel.yama.ptrace_scope is 3)".into(),
            (_, scope @ 1..) if !self.is_root => {
                format!("Yama forbids it (kernel.yama.ptrace_scope is {scope}); {YAMA_REMEDY}")
            }
            _ if self.seccomp => {
                "a seccomp filter denies it; in Docker, `--cap-add SYS_PTRACE` allows it".into()
            }
            _ => "it takes CAP_SYS_PTRACE; use sudo, or in Docker `--cap-add SYS_PTRACE`".into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLAIN: Limits = Limits { is_root: false, paranoid: 2, yama: 0, seccomp: false };

    #[track_caller]
    fn check(message: String, expected: &str) {
        assert!(message.contains(expected), "{message}");
    }

    #[test]
    fn each_obstacle_is_named_with_its_remedy() {
        let debian = Limits { paranoid: 3, seccomp: true, ..PLAIN };
        check(debian.perf_denial(Errno::EACCES), "is 3; `sudo sysctl kernel.perf_event_paranoid=2`");
        check(debian.perf_denial(Errno::EPERM), "seccomp filter denies it; in Docker, `--cap-add PERFMON`");
        let ubuntu = Limits { yama: 1, ..PLAIN };
        check(
            ubuntu.attach_denial(None, true),
            "is 1); use sudo, or run `sudo sysctl kernel.yama.ptrace_scope=0`",
        );
        check(ubuntu.attach_denial(None, false), "another user");
        check(PLAIN.attach_denial(Some("7".into()), true), "process 7 is already tracing it");
    }
}
