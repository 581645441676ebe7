//! Tests of recording: both samplers, attaching, waiting time, and what the recorder leaves alone.

mod attach;
mod causes;
mod cgroups;
mod commands;
mod fairness;
mod fallback;
mod family;
mod flight;
mod jit;
mod large_machines;
mod launch;
mod lives;
mod output;
mod places;
mod push;
mod rotation;
mod secrets;
mod single_waits;
mod spans;
mod stacks;
mod survival;
mod waiting;
mod wakers;

use std::fs::Permissions;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, Uid};
use serde_json::Value;

use crate::support::{RECORDER, Scratch, chain, repository, succeed};

const FILE: &str = "recording.spool";
const SAMPLERS: [&str; 2] = ["perf", "ptrace"];
const NOBODY: u32 = 65534;

/// A scratch folder with the named C programs built in it.
fn with_programs(names: &[&str]) -> Scratch {
    let scratch = Scratch::default();
    names.iter().for_each(|name| compile(&scratch, name, &format!("-o {name}")));
    scratch
}

fn compile(scratch: &Scratch, name: &str, flags: &str) {
    let source = source(&format!("{name}.c"));
    scratch.shell(&format!(
        "gcc -O2 -pthread -fno-optimize-sibling-calls -fno-stack-clash-protection {flags} '{source}'"
    ));
}

fn source(name: &str) -> String {
    repository("recorder/tests/it/capture/programs").join(name).display().to_string()
}

/// A shell line for an ordinary user, whoever runs the tests.
pub fn unprivileged(scratch: &Scratch, line: &str) -> Command {
    let mut command = scratch.command("sh");
    command.args(["-ec", line]);
    if Uid::effective().is_root() {
        std::fs::set_permissions(scratch.path("."), Permissions::from_mode(0o777)).unwrap();
        // Not from this process, whose other children would hold the copy open for writing.
        scratch.shell("[ -e recorder ] || cp \"$RECORDER\" recorder");
        command
            .uid(NOBODY)
            .gid(NOBODY)
            .env("PATH", "/usr/bin:/bin")
            .env("RECORDER", scratch.path("recorder"));
    }
    command
}

/// The milliseconds of the samples whose stack holds `function`.
fn time_under<'a>(samples: impl IntoIterator<Item = &'a Value>, function: &str) -> f64 {
    time(samples.into_iter().filter(|sample| chain(sample).iter().any(|name| name.contains(function))))
}

fn time<'a>(samples: impl IntoIterator<Item = &'a Value>) -> f64 {
    samples.into_iter().map(|sample| sample["weight_ns"].as_f64().unwrap() / 1e6).sum()
}

fn report(scratch: &Scratch, file: &str, options: &str) -> Value {
    serde_json::from_str(&scratch.shell(&format!("\"$RECORDER\" report {file} --json {options}"))).unwrap()
}

/// What a recorder wrote to the file `said`.
fn said(scratch: &Scratch) -> String {
    String::from_utf8(scratch.read("said")).unwrap()
}

/// The milliseconds of CPU time that a summary says were used.
fn time_used(summary: &str) -> f64 {
    let (number, unit) = summary.split(" of the ").nth(1).unwrap().split_once(' ').unwrap();
    number.parse::<f64>().unwrap() * if unit.starts_with("ms") { 1.0 } else { 1e3 }
}

/// The share of the samples with a user stack that reach its root.
fn complete_share(samples: &[Value]) -> f64 {
    let count = |end: &str| samples.iter().filter(|sample| sample["end"] == end).count();
    count("root") as f64 / (samples.len() - count("no-user-stack")) as f64
}

/// A timer counts time that the host of a virtual machine took away, and a program's own clock does not.
#[track_caller]
fn assert_about(actual: f64, expected: f64) {
    assert!((expected * 0.75..expected * 1.4).contains(&actual), "{actual} is not about {expected}");
}

/// Waits for something that must happen, however busy the machine is.
#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    let came_true = (0..6000).any(|_| {
        std::thread::sleep(Duration::from_millis(10));
        condition()
    });
    assert!(came_true, "gave up after a minute");
}

/// A command under way, whose program has printed its process id. Both end with the test.
pub struct Running {
    child: Child,
    pub program: u32,
}

impl Running {
    pub fn start(command: &mut Command) -> Running {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        Running { child, program: line.trim().parse().unwrap() }
    }

    /// For a program that prints nothing more until its end.
    pub fn rest_of_output(&mut self) -> String {
        std::io::read_to_string(self.child.stdout.as_mut().unwrap()).unwrap()
    }

    fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id() as i32), signal).unwrap();
    }

    fn signal_group(&self, signal: Signal) {
        let _ = kill(Pid::from_raw(-(self.child.id() as i32)), signal);
    }

    fn status(&mut self) -> Option<i32> {
        self.child.wait().unwrap().code()
    }

    fn program_state(&self) -> String {
        stat_field(self.program, 3)
    }

    fn program_milliseconds(&self) -> f64 {
        [14, 15].iter().map(|&field| stat_field(self.program, field).parse::<f64>().unwrap() * 10.0).sum()
    }

    /// Waits until the program has used this much more CPU time.
    fn let_work(&self, milliseconds: f64) {
        let goal = self.program_milliseconds() + milliseconds;
        eventually(|| self.program_milliseconds() >= goal);
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if matches!(self.child.try_wait(), Ok(None)) {
            self.signal_group(Signal::SIGKILL);
            self.status();
        }
    }
}

fn stat_field(pid: u32, number: usize) -> String {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    stat.rsplit(')').next().unwrap().split(' ').nth(number - 2).unwrap().to_owned()
}
