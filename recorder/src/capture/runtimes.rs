//! `--jit`: the variables that make runtimes name their code, and the removal of the files that they write.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use nix::unistd::Uid;
use unspool_core::analysis::Runtime;

use super::merge::Compiler;
use super::procfs;

pub const WHEN_ATTACHED: &str = "--jit sets up a program that the recorder starts, so it cannot be combined \
    with -p or -a. Record without it. For a JVM, run `jcmd PID Compiler.perfmap` first; whole stacks need one that \
    was started with -XX:+PreserveFramePointer. Start node with --perf-basic-prof, and .NET with \
    DOTNET_PerfMapEnabled=1";

/// Plain `--perf-basic-prof` also names regular expressions, but leaves a log in the working folder.
const NODE_NAMES: &str = "--perf-basic-prof-only-functions";
/// Without this, all functions that are not compiled yet share one name.
const NODE_FRAMES: &str = "--interpreted-frames-native-stack";
/// JVMs before version 17 would refuse to start without the first.
const JVM: &str = "-XX:+IgnoreUnrecognizedVMOptions -XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions \
                   -XX:+DumpPerfMapAtExit";
const DOTNET_NAMES: &str = "DOTNET_PerfMapEnabled";
const DOTNET: [(&str, &str); 3] = [
    // The perf map alone.
    (DOTNET_NAMES, "3"),
    // A method is one function, however often it is compiled.
    ("DOTNET_PerfMapShowOptimizationTiers", "0"),
    // Precompiled code lies in files that are not ELF, and has no names in the map.
    ("DOTNET_ReadyToRun", "0"),
];
/// File times are coarse.
const CLOCK_SLACK: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct SetUp {
    pub variables: Vec<(&'static str, OsString)>,
    /// Those that write files only because of these.
    runtimes: Vec<Runtime>,
    began: Option<SystemTime>,
}

impl SetUp {
    pub fn new(command: &[OsString]) -> SetUp {
        let mut set_up = SetUp { began: Some(SystemTime::now() - CLOCK_SLACK), ..SetUp::default() };
        let own = |name: &str| std::env::var_os(name).filter(|value| !value.is_empty());
        let is_asked = |names: &[&str]| {
            let mut options = names.iter().filter_map(|name| own(name)).chain(command.iter().cloned());
            options.any(|option| Compiler::asks_for_names(option.as_bytes()))
        };
        // The user's own options come last, and so prevail.
        let joined = |name, ours: &[&str]| {
            let own = own(name);
            let parts: Vec<&OsStr> = ours.iter().map(OsStr::new).chain(own.as_deref()).collect();
            (name, parts.join(OsStr::new(" ")))
        };
        if is_asked(&["NODE_OPTIONS"]) {
            set_up.variables.push(joined("NODE_OPTIONS", &[NODE_FRAMES]));
        } else {
            set_up.variables.push(joined("NODE_OPTIONS", &[NODE_NAMES, NODE_FRAMES]));
            set_up.runtimes.push(Runtime::Node);
        }
        set_up.variables.push(joined("JAVA_TOOL_OPTIONS", &[JVM]));
        if !is_asked(&["JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"]) {
            set_up.runtimes.push(Runtime::Jvm);
        }
        for (name, value) in DOTNET {
            if own(name).or(own(&name.replace("DOTNET_", "COMPlus_"))).is_none() {
                set_up.variables.push((name, value.into()));
                set_up.runtimes.extend((name == DOTNET_NAMES).then_some(Runtime::DotNet));
            }
        }
        set_up
    }

    /// To be called as the user who ran the program. A process that still runs keeps its names, which the
    /// next recording of it needs.
    pub fn remove_files(&self, compilers: &[Compiler]) {
        for &Compiler { pid, runtime, asked_for_names, .. } in compilers {
            if runtime.is_some_and(|it| self.runtimes.contains(&it))
                && !asked_for_names
                && !procfs::is_alive(pid)
            {
                self.remove(format!("/tmp/perf-{pid}.map").as_ref());
                // Its earlier versions write these as well.
                if runtime == Some(Runtime::DotNet) {
                    self.remove(format!("/tmp/perfinfo-{pid}.map").as_ref());
                    self.remove(format!("/tmp/jit-{pid}.dump").as_ref());
                }
            }
        }
    }

    fn remove(&self, path: &Path) {
        let is_ours = path.symlink_metadata().is_ok_and(|file| {
            file.is_file() && file.uid() == Uid::effective().as_raw() && file.modified().ok() >= self.began
        });
        if is_ours {
            let _ = std::fs::remove_file(path);
        }
    }
}
