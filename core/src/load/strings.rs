//! Lists every string that a file holds, so that its sender can check them.

use std::collections::BTreeSet;

use super::input::Input;
use super::{FileKind, OpenError, sniff};
use crate::binary::NoFiles;
use crate::events::{Code, CodeId, CodeTable, Event, EventSink, Finding, Module, Run, Task, TaskChange};
use crate::import::folded::read_folded;
use crate::profile::{FunctionName, ModuleInfo, Process, Profile, RunInfo};
use crate::share;
use crate::source::Source;
use crate::spool::Recording;

/// Each string once, after what it is.
#[derive(Default)]
pub struct Strings(pub BTreeSet<(&'static str, String)>);

/// None for dumps and the files of perf and pprof, of which much is never read.
pub fn strings(source: &Source) -> Result<Option<Strings>, OpenError> {
    let mut strings = Strings::default();
    let (source, kind) = &sniff::unpacked(source)?;
    match *kind {
        FileKind::PerfData | FileKind::PerfScript | FileKind::Pprof | FileKind::Core | FileKind::Minidump => {
            return Ok(None);
        }
        FileKind::Shared => strings.add_profile(&share::read(source)?),
        FileKind::Folded => strings.add_profile(&read_folded(&**source)?),
        FileKind::Html => {
            let page = share::unwrap_html(source)?.ok_or(OpenError::NotAProfile(FileKind::Html))?;
            strings.add("name in the page", &page.names);
            strings.add("saved view", &page.view);
            for profile in [&page.profile].into_iter().chain(&page.baseline) {
                strings.add_profile(&share::read(profile)?);
            }
        }
        kind => {
            for mut input in Input::open(source, kind, &NoFiles)? {
                input.play(&mut Names { strings: &mut strings, codes: CodeTable::default() }, &mut |_| {})?;
                if let Input::Spool { recording, .. } = input {
                    strings.add_recording(&recording);
                }
            }
        }
    }
    Ok(Some(strings))
}

impl Strings {
    fn add(&mut self, kind: &'static str, texts: impl IntoIterator<Item = impl AsRef<str>>) {
        let texts = texts.into_iter().filter(|text| !text.as_ref().is_empty());
        self.0.extend(texts.map(|text| (kind, text.as_ref().to_owned())));
    }

    fn add_recording(&mut self, recording: &Recording) {
        self.add_run(&recording.run, &recording.findings);
        for (module, embedded) in &recording.modules {
            self.add_module(module);
            self.add("symbol", embedded.symbols.iter().map(|symbol| &symbol.name));
        }
        for snapshot in &recording.snapshots {
            self.add("thread", snapshot.threads.iter().map(|thread| &thread.name));
            self.add("instruction", snapshot.crash.iter().flat_map(|crash| &crash.instruction));
        }
        for description in &recording.observations.descriptions {
            self.add("command", description.command.iter().flatten());
            self.add("title", &description.title);
        }
        self.add("span", recording.observations.spans.iter().map(|span| &span.name.text));
        self.add("cgroup", recording.observations.memberships.iter().map(|membership| &membership.cgroup));
        for stacks in &recording.interpreted {
            self.add("function", stacks.functions.iter().map(|(name, _)| name));
            self.add("source file", stacks.files.iter().map(|(path, _)| path));
        }
    }

    /// It names every table, so that a new one does not compile until it is listed.
    fn add_profile(&mut self, profile: &Profile) {
        let Profile {
            runs,
            metrics,
            modules,
            processes,
            threads,
            files,
            functions,
            attachments,
            warnings,
            snapshots,
            span_names,
            spans: _,
            wakings: _,
            counters: _,
            locations: _,
            stacks: _,
            samples: _,
            switches: _,
            losses: _,
            gaps_of_whole: _,
            is_final: _,
        } = profile;
        for RunInfo { label, run, findings, totals: _, clock: _ } in runs {
            self.add("run", [label]);
            self.add_run(run, findings);
        }
        for ModuleInfo { module, binary, debug_file, .. } in modules {
            self.add_module(module);
            self.add("binary", binary.iter().chain(debug_file));
        }
        for function in functions {
            if let FunctionName::Known { name, signature } = &function.name {
                self.add("function", signature.iter().chain([name]));
            }
        }
        self.add("event", metrics.iter().map(|metric| &metric.event));
        let mut commands = BTreeSet::new();
        for Process { name, command, title, cgroup, run: _, pid: _, cpu_ns: _, parent: _ } in processes {
            self.add("process", [name]);
            // Thousands of processes may share one.
            self.add("command", if commands.insert(command.as_ptr()) { &**command } else { &[] });
            self.add("title", title);
            self.add("cgroup", cgroup);
        }
        self.add("span", span_names.iter().map(|name| &name.text));
        self.add("thread", threads.iter().map(|thread| &thread.name));
        self.add("source file", files.iter().map(|file| &file.path));
        self.add("warning", warnings);
        self.add("instruction", snapshots.iter().filter_map(|it| it.crash.as_ref()?.instruction.as_ref()));
        for source in &attachments.sources {
            self.add("source text", String::from_utf8_lossy(&source.bytes).lines().map(str::trim));
        }
    }

    fn add_run(&mut self, run: &Run, findings: &[Finding]) {
        self.add("command", &run.command);
        self.add("host", [&run.host]);
        self.add("kernel release", [&run.kernel_release]);
        self.add("sampler", [&run.sampler]);
        self.add("event", run.metrics.iter().map(|metric| &metric.event));
        self.add("program left out", findings.iter().flat_map(|finding| &finding.programs));
    }

    fn add_module(&mut self, module: &Module) {
        self.add("binary", [&module.path]);
        self.add("build id", module.identity.build_id());
    }
}

/// Collects every name that a thread had, where a profile keeps only the last.
struct Names<'a> {
    strings: &'a mut Strings,
    codes: CodeTable,
}

impl EventSink for Names<'_> {
    fn intern(&mut self, codes: &[Code], ids: &mut Vec<CodeId>) {
        self.codes.intern_all(codes, ids);
    }

    fn event(&mut self, event: &Event) {
        if let Event::Task(Task { change: TaskChange::Exec { name } | TaskChange::Name(name), .. }) = event {
            self.strings.add("thread", [name]);
        }
    }
}
