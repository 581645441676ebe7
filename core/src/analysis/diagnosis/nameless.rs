//! Generated code that is hot and has no names, and what would give it some.

use super::origins::Runtime;
use super::remedies::Audience;
use crate::analysis::text::percent;
use crate::events::{FindingKind, ModuleKind};
use crate::profile::{FunctionName, LocationId, Profile, RunInfo, Sample};

/// It is hot from one sample in so many, and from so many samples on.
const HOT_ONE_IN: u64 = 50;
const LEAST_SAMPLES: u64 = 5;

/// The samples that fell in generated code without a name, and the process that had most of them.
#[derive(Clone, Copy, Debug, Default)]
pub struct NamelessCode {
    pub samples: u64,
    pub pid: u32,
    pub runtime: Option<Runtime>,
}

impl NamelessCode {
    /// Nothing unless it is hot among `all` samples. Without an audience, no file can be handed over.
    pub fn warning(&self, all: u64, info: &RunInfo, audience: Option<Audience>) -> Option<String> {
        (self.samples >= LEAST_SAMPLES.max(all.div_ceil(HOT_ONE_IN))).then(|| {
            let (share, remedy) = (percent(self.samples, all), self.remedy(info, audience));
            format!("{share} of the samples are in generated code that has no names. {remedy}")
        })
    }

    fn remedy(&self, info: &RunInfo, audience: Option<Audience>) -> String {
        let pid = self.pid;
        let jcmd = match audience {
            Some(Audience::Terminal) => format!(
                "run `jcmd {pid} Compiler.perfmap` and read the recording with `--binaries /tmp/perf-{pid}.map`"
            ),
            Some(Audience::Page) => {
                format!("run `jcmd {pid} Compiler.perfmap` and drop /tmp/perf-{pid}.map on this page")
            }
            None => format!("run `jcmd {pid} Compiler.perfmap` and record again"),
        };
        let was_set_up = info.finding(FindingKind::JitSetUp).is_some();
        match self.runtime {
            Some(Runtime::Jvm) if info.was_attached() => {
                return format!("While the JVM still runs, {jcmd}. Or start it under `recorder --jit`.");
            }
            Some(Runtime::Jvm) if was_set_up => {
                return format!(
                    "A JVM names only the code that it has when it exits normally, from version 17 on. If it \
                     still runs, {jcmd}."
                );
            }
            Some(Runtime::Node) if info.was_attached() => {
                "Start node with --perf-basic-prof, or under `recorder --jit`."
            }
            Some(Runtime::Node) if was_set_up => {
                "Where NODE_OPTIONS does not reach node, start it with --perf-basic-prof."
            }
            Some(Runtime::DotNet) if info.was_attached() => {
                "Start it with DOTNET_PerfMapEnabled=1, or under `recorder --jit`."
            }
            Some(Runtime::DotNet) if was_set_up => "Check that DOTNET_PerfMapEnabled=1 or 3 reaches it.",
            Some(Runtime::Node | Runtime::Jvm | Runtime::DotNet) => "Record with --jit to name it.",
            Some(Runtime::LuaJit) => "LuaJIT names its traces if it is built with -DLUAJIT_USE_PERFTOOLS.",
            None if !was_set_up && !info.was_attached() => {
                "For node, Java and .NET, record with --jit. Any other compiler must write a perf map or a jitdump."
            }
            Some(Runtime::Python) | None => "Its compiler must write a perf map or a jitdump.",
        }
        .into()
    }
}

pub(super) fn nameless_code(profile: &Profile, audience: Audience) -> Option<String> {
    let kind = |id: LocationId| profile[profile[id].module].module.kind;
    if !profile.modules.iter().any(|info| info.module.kind == ModuleKind::Jit) {
        return None;
    }
    let is_nameless = |sample: &&Sample| {
        let mut locations = profile.nodes(sample.stack).map(|node| node.location);
        locations.find(|&id| kind(id) != ModuleKind::Kernel).is_some_and(|id| {
            let name = &profile[profile[id].frames[0].function].name;
            kind(id) == ModuleKind::Jit && matches!(name, FunctionName::Unknown { .. })
        })
    };
    let mut by_process = vec![(0, None); profile.processes.len()];
    for sample in profile.samples_taken().filter(is_nameless) {
        let (count, runtime) = &mut by_process[profile[sample.thread].process.0 as usize];
        *count += 1;
        // A few stacks are enough to look at.
        if runtime.is_none() && *count <= 100 {
            *runtime = Runtime::behind(profile, sample);
        }
    }
    let (&(_, runtime), process) = by_process.iter().zip(&profile.processes).max_by_key(|(it, _)| it.0)?;
    let nameless =
        NamelessCode { samples: by_process.iter().map(|it| it.0).sum(), pid: process.pid, runtime };
    let all = profile.samples_taken().count() as u64;
    nameless.warning(all, &profile[process.run], Some(audience).filter(|_| !profile.is_final))
}
