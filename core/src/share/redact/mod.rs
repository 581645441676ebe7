//! Builds a profile anew from the parts that may stay: numbers, and the names of functions, programs and files.
//!
//! Invariant: every struct with text in it is written out field by field, so a new field does not compile until it
//! has a rule here. Rows keep their ids, and things that differed still differ, so every figure stays.

mod aliases;
mod names;
#[cfg(test)]
mod tests;

use std::mem::take;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::events::{Clock, Crash, Finding, Metric, Module, ModuleKind, Run, SpanName};
use crate::profile::{
    Function, FunctionName, LEFT_OUT, Labels, ModuleInfo, Process, Profile, RunInfo, Snapshot, SourceFile,
    Thread, is_interpreter_state, path_tail, warnings,
};
use aliases::Aliases;

const SAMPLERS: [&str; 10] = [
    Run::CORE,
    Run::MINIDUMP,
    Run::LIVE,
    "perf",
    "ptrace",
    Run::PERF_DATA,
    Run::FOLDED,
    Run::PERF_SCRIPT,
    Run::UNTIMED_PERF_SCRIPT,
    Run::PPROF,
];

/// The words of the kernel's generic events. Any other event is named by whoever set it up.
const EVENT_WORDS: &str = "cpu task clock page minor major alignment emulation faults context switches migrations \
    cycles instructions cache references misses branch branches bus stalled frontend backend ref samples core atom \
    L1 dcache icache LLC dTLB iTLB load loads store stores u k uk p pp ppp P up upp uppp uP H \
    thousandths billionths events alloc inuse objects space bytes contentions delay goroutine wall off threads";

/// Profiles that are redacted together can still be compared.
pub fn redact(profiles: &mut [Profile]) {
    // Without their folders, the paths no longer show which functions are namesakes.
    let labels = Labels::of(&Vec::from_iter(&*profiles));
    let details: Vec<Vec<_>> = profiles
        .iter()
        .map(|profile| profile.functions.iter().map(|it| labels.detail(profile, it)).collect())
        .collect();
    let mut redactor = Redactor::default();
    for (profile, details) in profiles.iter_mut().zip(details) {
        profile.functions.iter_mut().zip(details).for_each(|(function, detail)| function.detail = detail);
        *profile = redactor.profile(take(profile));
    }
}

#[derive(Default)]
struct Redactor {
    labels: Aliases,
    hosts: Aliases,
    events: Aliases,
    processes: Aliases,
    threads: Aliases,
    files: Aliases,
    functions: Aliases,
    spans: Aliases,
    cgroups: Aliases,
    services: Aliases,
}

impl Redactor {
    fn profile(&mut self, mut old: Profile) -> Profile {
        drop_titles(&mut old);
        let processes = self.processes(&old);
        Profile {
            gaps_of_whole: Vec::new(),
            runs: old.runs.iter().map(|info| self.run(info)).collect(),
            metrics: self.metrics(&old.metrics),
            modules: old.modules.iter().map(module).collect(),
            threads: old.threads.iter().map(|thread| self.thread(thread, &old, &processes)).collect(),
            processes,
            files: self.files(&old),
            functions: old.functions.iter().map(|function| self.function(function, &old)).collect(),
            warnings: warnings::redacted(&old.warnings),
            locations: take(&mut old.locations),
            stacks: take(&mut old.stacks),
            samples: take(&mut old.samples),
            snapshots: take(&mut old.snapshots).into_iter().map(snapshot).collect(),
            switches: take(&mut old.switches),
            wakings: take(&mut old.wakings),
            span_names: old.span_names.iter().map(|name| self.span_name(name)).collect(),
            spans: take(&mut old.spans),
            counters: take(&mut old.counters),
            losses: take(&mut old.losses),
            // Source text and machine code are there only if the sender asked for them.
            attachments: take(&mut old.attachments),
            is_final: old.is_final,
        }
    }

    fn run(&mut self, RunInfo { label, run, clock, totals, findings }: &RunInfo) -> RunInfo {
        let wanted = match file_name(label) {
            name if names_host(name, &run.host) => self.hosts.numbered(&run.host, "host"),
            name => name.into(),
        };
        let run = Run {
            command: run.command.first().map(|program| file_name(program).to_owned()).into_iter().collect(),
            host: String::new(),
            kernel_release: String::new(),
            sampler: SAMPLERS.into_iter().find(|&known| known == run.sampler).unwrap_or("unknown").into(),
            metrics: self.metrics(&run.metrics),
            arch: run.arch,
            started_unix_seconds: run.started_unix_seconds,
            frequency: run.frequency,
            stacks: run.stacks,
            stack_size: run.stack_size,
            embedded: run.embedded,
            kernel_samples: run.kernel_samples,
            off_cpu: run.off_cpu,
        };
        let finding = |&Finding { kind, nanoseconds, count, programs: _ }: &Finding| Finding {
            kind,
            nanoseconds,
            count,
            programs: Vec::new(),
        };
        RunInfo {
            label: self.labels.like(label, &wanted, |name, n| format!("{name} ({n})")),
            run,
            // The zone tells where the machine stands.
            clock: clock
                .map(|clock| Clock { unix_microseconds: clock.unix_microseconds, utc_offset_seconds: 0 }),
            totals: totals.clone(),
            findings: findings.iter().map(finding).collect(),
        }
    }

    fn metrics(&mut self, metrics: &[Metric]) -> Vec<Metric> {
        let is_generic = |word: &str| word.is_empty() || EVENT_WORDS.split(' ').any(|known| known == word);
        let metric = |Metric { event, unit }: &Metric| {
            let stays = event.split(['-', '_', ':', '/']).all(is_generic);
            Metric {
                event: if stays { event.clone() } else { self.events.numbered(event, "event") },
                unit: *unit,
            }
        };
        metrics.iter().map(metric).collect()
    }

    /// A process can give itself any name, so that stays only where it is a program's.
    fn processes(&mut self, profile: &Profile) -> Vec<Process> {
        let commands = profile.runs.iter().filter_map(|info| info.run.command.first());
        let files = profile.modules.iter().filter(|info| info.module.is_file());
        let programs: Vec<&str> =
            commands.chain(files.map(|info| &info.module.path)).map(|it| file_name(it)).collect();
        let processes = profile.processes.iter().zip(outermost_programs(profile));
        let process = |(process, program): (&Process, Option<&str>)| {
            let &Process { run, pid, ref name, cpu_ns, parent, command: _, title: _, ref cgroup } = process;
            // The kernel keeps only the start of a long name.
            let is_program = programs.iter().any(|program| program.starts_with(name.as_str()));
            let name = match if is_program { Some(name.as_str()) } else { program } {
                Some(program) => self.processes.like(name, program, with_number),
                None => self.processes.numbered(name, "process"),
            };
            let cgroup = cgroup.as_ref().map(|path| {
                let name = self.cgroups.numbered(path, "cgroup");
                // The shape of its path says which processes are of one service.
                match process.service_by_cgroup() {
                    Some(service) => {
                        format!("/{}.service/{name}", self.services.numbered(service, "service")).into()
                    }
                    None => format!("/{name}.scope").into(),
                }
            });
            Process { run, pid, name, cpu_ns, parent, command: Default::default(), title: None, cgroup }
        };
        processes.map(process).collect()
    }

    fn thread(&mut self, thread: &Thread, profile: &Profile, processes: &[Process]) -> Thread {
        let &Thread { process, tid, ref name, start, end } = thread;
        let name = if *name == profile[process].name {
            processes[process.0 as usize].name.clone()
        } else {
            self.threads.numbered(name, "thread")
        };
        Thread { process, tid, name, start, end }
    }

    /// A program can put any text into the name of a span that it marks.
    fn span_name(&mut self, &SpanName { ref text, is_function }: &SpanName) -> SpanName {
        let text = match is_function {
            true => self.spans.like(text, &names::rebuilt(text, true), with_number),
            false => self.spans.numbered(text, "span"),
        };
        SpanName { text, is_function }
    }

    /// Files of one name get numbers for folders, so that their lines stay apart.
    fn files(&mut self, profile: &Profile) -> Vec<SourceFile> {
        // Two builds in different folders share a label such as `new (src/lib.rs)`, and must share its number.
        let mut labels = FxHashMap::<&str, String>::default();
        for function in profile.functions.iter().filter(|function| function.detail.path_parts > 1) {
            if let (Some(file), FunctionName::Known { name, .. }) = (function.file, &function.name) {
                let path = &profile[file].path;
                let label = format!("{name} ({})", path_tail(path, function.detail.path_parts));
                labels
                    .entry(path)
                    .and_modify(|first| *first = label.clone().min(take(first)))
                    .or_insert(label);
            }
        }
        let interpreted = profile.functions.iter().filter(|it| profile[it.module].module.is_interpreted());
        let of_python: FxHashSet<&str> =
            interpreted.filter_map(|function| Some(profile[function.file?].path.as_str())).collect();
        let file = |SourceFile { path, md5 }: &SourceFile| {
            let key = labels.get(path.as_str()).unwrap_or(path);
            let is_label = md5.is_none() && of_python.contains(path.as_str()) && !names::is_python_file(path);
            let path = if is_label {
                self.files.numbered(key, "code")
            } else {
                self.files.like(key, file_name(path), |name, n| format!("{n}/{name}"))
            };
            SourceFile { path, md5: *md5 }
        };
        profile.files.iter().map(file).collect()
    }

    fn function(&mut self, function: &Function, profile: &Profile) -> Function {
        let &Function { module, ref name, file, detail, own } = function;
        // `perf inject --jit` puts a JIT's labels, which can be any text, into ELF files.
        let holder = &profile[module].module;
        let is_symbol = holder.kind == ModuleKind::File && !holder.base_name().starts_with("jitted-");
        let mut rebuilt =
            |name: &String| self.functions.like(name, &names::rebuilt(name, is_symbol), with_number);
        let name = match name {
            FunctionName::Known { name, signature: None }
                if is_interpreter_state(name) || name == LEFT_OUT =>
            {
                function.name.clone()
            }
            FunctionName::Known { name, signature } => {
                FunctionName::Known { name: rebuilt(name), signature: signature.as_ref().map(rebuilt) }
            }
            &FunctionName::Unknown { start } => FunctionName::Unknown { start },
        };
        Function { module, name, file, detail, own }
    }
}

/// The command of a dump or a live process is what that last wrote over its arguments, which may be any text.
fn drop_titles(profile: &mut Profile) {
    let names_file =
        |word: &String| profile.modules.iter().any(|info| info.module.base_name() == file_name(word));
    for RunInfo { run, .. } in profile.runs.iter_mut().filter(|info| info.run.is_snapshot()) {
        if !run.command.first().is_some_and(names_file) {
            run.command.clear();
        }
    }
}

/// A wild pointer may be the program's data, and so may a number in an instruction.
fn snapshot(Snapshot { crash, crashed, samples }: Snapshot) -> Snapshot {
    let crash = crash.map(|crash| {
        let Crash { signal, code, address, sender, is_overflow, instruction: _ } = crash;
        let address = address.filter(|_| crash.is_near_null());
        Crash { signal, code, address, sender, is_overflow, instruction: None }
    });
    Snapshot { crash, crashed, samples }
}

fn module(info: &ModuleInfo) -> ModuleInfo {
    let Module { kind, path, identity, segments } = &info.module;
    let name = file_name(path).to_owned();
    ModuleInfo {
        // What was found may be named after a cache, a release or a version.
        binary: info.binary.as_ref().map(|_| name.clone()),
        debug_file: info.debug_file.as_ref().map(|_| format!("{name}.debug")),
        module: Module { kind: *kind, path: name, identity: identity.clone(), segments: segments.clone() },
        wrong_builds: Vec::new(),
        has_unwind_info: info.has_unwind_info,
        has_names: info.has_names,
        has_lines: info.has_lines,
    }
}

/// By `ProcessId`, the executable in which a stack of its main thread begins.
fn outermost_programs(profile: &Profile) -> Vec<Option<&str>> {
    let mut roots = Vec::with_capacity(profile.stacks.len());
    for node in &profile.stacks {
        roots.push(roots.get(node.parent.0 as usize).copied().unwrap_or(profile[node.location].module));
    }
    let mut programs = vec![None; profile.processes.len()];
    for sample in profile.all_samples() {
        let root = roots.get(sample.stack.0 as usize).map(|&root| &profile[root].module);
        let program = &mut programs[profile[sample.thread].process.0 as usize];
        if program.is_none() {
            *program = root.filter(|module| module.is_program()).map(Module::base_name);
        }
    }
    programs
}

/// The runs of a folder go by their hosts, and so do many files and folders, often without the domain.
fn names_host(label: &str, host: &str) -> bool {
    let words =
        |text: &str| format!(" {} ", text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), " "));
    host.split('.').next().is_some_and(|name| !name.is_empty() && words(label).contains(&words(name)))
}

fn with_number(name: &str, number: u32) -> String {
    format!("{name} #{number}")
}

/// Debug information and imported names may come from Windows.
fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or_default()
}
