//! `--jit`: the variables that make runtimes name their code, and the removal of the files that they write.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use nix::unistd::Uid;
use unspool_core::analysis::Runtime;

use super::jit_options::{JVM, JVM_ASKS, NODE_ASKS, NODE_FRAMES, NODE_NAMES, has_any};
use super::merge::Compiler;
use super::procfs;
use crate::files;

pub const WHEN_ATTACHED: &str = "--jit sets up a program that the recorder starts, so it cannot be combined \
    with -p or -a. Record without it. For a JVM, run `jcmd PID Compiler.perfmap` first; whole stacks need one that \
    was started with -XX:+PreserveFramePointer. Start node with --perf-basic-prof, and .NET with \
    DOTNET_PerfMapEnabled=1";

/// `NODE_NAMES` also starts a log in the working folder, which NODE_OPTIONS can neither move nor stop. It has
/// only lines that begin so, unless the user asked for more.
const IDLE_LOG: [&str; 4] = ["v8-", "new,", "delete,", "heap-"];
const DOTNET_NAMES: &str = "DOTNET_PerfMapEnabled";
const DOTNET: [(&str, &str); 3] = [
    // The perf map alone.
    (DOTNET_NAMES, "3"),
    // A method is one function, however often it is compiled.
    ("DOTNET_PerfMapShowOptimizationTiers", "0"),
    // Precompiled code lies in files that are not ELF, so we cannot read its names.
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
        let is_asked = |names: &[&str], asks| {
            let mut options = names.iter().filter_map(|name| own(name)).chain(command.iter().cloned());
            options.any(|option| has_any(&option.to_string_lossy(), asks))
        };
        // The user's own options come last, and so prevail.
        let joined = |name, ours: &[&str]| {
            let own = own(name);
            let parts: Vec<&OsStr> = ours.iter().map(OsStr::new).chain(own.as_deref()).collect();
            (name, parts.join(OsStr::new(" ")))
        };
        if is_asked(&["NODE_OPTIONS"], NODE_ASKS) {
            set_up.variables.push(joined("NODE_OPTIONS", &[NODE_FRAMES]));
        } else {
            set_up.variables.push(joined("NODE_OPTIONS", &[NODE_NAMES, NODE_FRAMES]));
            set_up.runtimes.push(Runtime::Node);
        }
        set_up.variables.push(joined("JAVA_TOOL_OPTIONS", &[JVM]));
        if !is_asked(&["JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"], JVM_ASKS) {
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
        let (mut nodes, mut folders) = (BTreeSet::new(), BTreeSet::from([PathBuf::from(".")]));
        for &Compiler { pid, runtime, asked_for_names, ref folder, .. } in compilers {
            let Some(runtime) = runtime.filter(|it| self.runtimes.contains(it) && !asked_for_names) else {
                continue;
            };
            if runtime == Runtime::Node {
                nodes.insert(pid);
                folders.extend(folder.clone());
            }
            if !procfs::is_alive(pid) {
                self.remove(format!("/tmp/perf-{pid}.map").as_ref());
                // Its earlier versions write these as well.
                if runtime == Runtime::DotNet {
                    self.remove(format!("/tmp/perfinfo-{pid}.map").as_ref());
                    self.remove(format!("/tmp/jit-{pid}.dump").as_ref());
                }
            }
        }
        let folders =
            folders.iter().filter(|_| !nodes.is_empty()).filter_map(|folder| folder.read_dir().ok());
        for path in folders.flatten().flatten().map(|entry| entry.path()) {
            if writer_of_log(&path).is_some_and(|pid| nodes.contains(&pid)) && is_idle_log(&path) {
                self.remove(&path);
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

/// The process that `isolate-ADDRESS-PID-v8.log` belongs to.
fn writer_of_log(path: &Path) -> Option<u32> {
    let middle = path.file_name()?.to_str()?.strip_prefix("isolate-")?.strip_suffix("-v8.log")?;
    middle.split_once('-')?.1.parse().ok()
}

fn is_idle_log(path: &Path) -> bool {
    // A program that was killed leaves half a line.
    let is_idle =
        |line: &str| IDLE_LOG.iter().any(|start| line.starts_with(start) || start.starts_with(line));
    files::open_regular(path)
        .is_ok_and(|file| BufReader::new(file).lines().all(|line| line.is_ok_and(|line| is_idle(&line))))
}
