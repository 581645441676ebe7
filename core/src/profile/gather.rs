//! Copies the samples of one or more profiles into a new one, with only the rows that they use.

use rustc_hash::FxHashSet;

use super::{
    CodeLine, Counters, FileId, Frame, Function, FunctionId, InlinedCall, Labels, Location, LocationId, Loss,
    MachineCode, Process, ProcessId, Profile, RunId, Sample, SourceFile, SourceText, Span, SpanNameId,
    StackCopier, StackId, StackInterner, StackNode, Switch, Thread, ThreadId, Waking,
};
use crate::address::ElfAddr;
use crate::events::{Module, ModuleId, SpanName};
use crate::table::Table;

/// The profile without what a filter left unused, in the order that compresses best.
pub fn compact(profile: &Profile) -> Profile {
    let mut gatherer = Gatherer::default();
    gatherer.add(profile);
    gatherer.finish()
}

/// Joins profiles, each with a label for its run. Runs that were merged before keep their labels.
pub fn merge(profiles: impl IntoIterator<Item = (String, Profile)>) -> Profile {
    let mut gatherer = Gatherer::default();
    let mut taken = FxHashSet::default();
    for (label, mut profile) in profiles {
        for run in &mut profile.runs {
            let wanted = if run.label.is_empty() { &label } else { &run.label };
            let mut choices = (1..).map(|n| if n == 1 { wanted.clone() } else { format!("{wanted} ({n})") });
            run.label = choices.find(|choice| taken.insert(choice.clone())).unwrap_or_default();
        }
        profile.warnings.iter_mut().for_each(|warning| warning.insert_str(0, &format!("{label}: ")));
        gatherer.add(&profile);
    }
    gatherer.finish()
}

#[derive(Default)]
pub(crate) struct Gatherer {
    /// All but the tables below.
    profile: Profile,
    modules: Table<Module>,
    files: Table<SourceFile>,
    functions: Table<Function>,
    /// Their frames tell them apart too, since JIT code differs from run to run at one address.
    locations: Table<Location>,
    stacks: StackInterner,
    span_names: Table<SpanName>,
    attached_files: FxHashSet<FileId>,
    attached_code: FxHashSet<(ModuleId, ElfAddr)>,
}

/// The new ids of the rows of the profile that is being added.
struct NewIds<'a> {
    from: &'a Profile,
    labels: Labels<'a>,
    modules: Vec<Option<ModuleId>>,
    files: Vec<Option<FileId>>,
    functions: Vec<Option<FunctionId>>,
}

impl Gatherer {
    pub fn add(&mut self, from: &Profile) {
        let mut ids = NewIds {
            from,
            labels: Labels::of(&[from]),
            modules: vec![None; from.modules.len()],
            files: vec![None; from.files.len()],
            functions: vec![None; from.functions.len()],
        };
        let used = used_locations(from);
        let mut locations = vec![LocationId(0); from.locations.len()];
        for &id in &used {
            locations[id.0 as usize] = self.location(&mut ids, &from[id]);
        }
        self.add_attachments(&mut ids, &used);

        let first_run = self.profile.runs.len() as u32;
        self.profile.is_final = from.is_final && (first_run == 0 || self.profile.is_final);
        let threads = self.add_threads(from);
        let metrics = from.metrics.iter().map(|metric| {
            let known = &mut self.profile.metrics;
            known.iter().position(|known| known == metric).unwrap_or_else(|| {
                known.push(metric.clone());
                known.len() - 1
            }) as u16
        });
        let metrics: Vec<u16> = metrics.collect();
        let mut copier = StackCopier::new(from);
        let mut copy = |sample: &Sample| {
            let stack = copier.copy(sample.stack, StackId::EMPTY.0, |parent, node| {
                let location = locations[node.location.0 as usize];
                self.stacks.intern(StackNode { parent: StackId(parent), location, ..node }).0
            });
            let (thread, metric) = (threads[sample.thread.0 as usize]?, metrics[usize::from(sample.metric)]);
            Some(Sample { thread, stack: StackId(stack), metric, ..*sample })
        };
        self.profile.samples.extend(from.samples.iter().filter_map(&mut copy));
        for mut snapshot in from.snapshots.iter().cloned() {
            snapshot.retain(|sample| copy(sample).map(|copied| *sample = copied).is_some());
            self.profile.snapshots.push(snapshot);
        }
        for &Waking { time, woken, waker } in &from.wakings {
            let waker = waker.as_ref().and_then(&mut copy);
            self.profile.wakings.extend(threads[woken.0 as usize].map(|woken| Waking { time, woken, waker }));
        }
        self.add_spans(from, &threads);
        let switches = from.switches.iter();
        let switches = switches.filter_map(|s| Some(Switch { thread: threads[s.thread.0 as usize]?, ..*s }));
        self.profile.switches.extend(switches);
        let renumbered = |loss: &Loss| Loss { run: loss.run.map(|run| RunId(first_run + run.0)), ..*loss };
        self.profile.losses.extend(from.losses.iter().map(renumbered));
        self.profile.warnings.extend_from_slice(&from.warnings);
    }

    fn add_spans(&mut self, from: &Profile, threads: &[Option<ThreadId>]) {
        let mut names = vec![None; from.span_names.len()];
        let copy = |span: &Span| {
            let add = || SpanNameId(self.span_names.id(from[span.name].clone()));
            let name = *names[span.name.0 as usize].get_or_insert_with(add);
            Some(Span { thread: threads[span.thread.0 as usize]?, name, ..*span })
        };
        self.profile.spans.extend(from.spans.iter().filter_map(copy));
    }

    /// Adds the runs, processes and counters too. An unsampled thread stays where it explains the CPU time of a whole run.
    fn add_threads(&mut self, from: &Profile) -> Vec<Option<ThreadId>> {
        let is_whole = |thread: &Thread| from[from[thread.process].run].totals.cpu.is_some();
        let mut is_kept: Vec<bool> = from.threads.iter().map(is_whole).collect();
        from.all_samples().for_each(|sample| is_kept[sample.thread.0 as usize] = true);
        from.spans.iter().for_each(|span| is_kept[span.thread.0 as usize] = true);

        let to = &mut self.profile;
        let first_run = to.runs.len() as u32;
        to.runs.extend_from_slice(&from.runs);
        let mut processes = vec![None; from.processes.len()];
        let mut add = |thread: &Thread| {
            let process = *processes[thread.process.0 as usize].get_or_insert_with(|| {
                let process = &from[thread.process];
                to.processes.push(Process { run: RunId(first_run + process.run.0), ..process.clone() });
                ProcessId(to.processes.len() as u32 - 1)
            });
            to.threads.push(Thread { process, ..thread.clone() });
            ThreadId(to.threads.len() as u32 - 1)
        };
        let threads = from.threads.iter().zip(is_kept).map(|(thread, is_kept)| is_kept.then(|| add(thread)));
        let threads = threads.collect();
        let copy = |it: &Counters| Some(Counters { process: processes[it.process.0 as usize]?, ..*it });
        to.counters.extend(from.counters.iter().filter_map(copy));
        threads
    }

    fn add_attachments(&mut self, ids: &mut NewIds<'_>, used: &[LocationId]) {
        let from = ids.from;
        for source in &from.attachments.sources {
            if let Some(file) = ids.files[source.file.0 as usize]
                && self.attached_files.insert(file)
            {
                self.profile.attachments.sources.push(SourceText { file, bytes: source.bytes.clone() });
            }
        }
        let place = |id: LocationId| (from[id].module, from[id].address.for_lookup(from[id].is_return));
        for code in &from.attachments.code {
            let next = used.get(used.partition_point(|&id| place(id) < (code.module, code.start)));
            let end = ElfAddr(code.start.0.saturating_add(code.bytes.len() as u64));
            if next.is_none_or(|&id| place(id) >= (code.module, end)) {
                continue;
            }
            let module = self.module(ids, code.module);
            if self.attached_code.insert((module, code.start)) {
                let lines =
                    code.lines.iter().map(|l| CodeLine { file: l.file.map(|f| self.file(ids, f)), ..*l });
                let lines = lines.collect();
                let calls =
                    code.calls.iter().map(|c| InlinedCall { file: c.file.map(|f| self.file(ids, f)), ..*c });
                let code = MachineCode { module, lines, calls: calls.collect(), ..code.clone() };
                self.profile.attachments.code.push(code);
            }
        }
    }

    fn module(&mut self, ids: &mut NewIds<'_>, id: ModuleId) -> ModuleId {
        *ids.modules[id.0 as usize].get_or_insert_with(|| {
            let new = self.modules.id(ids.from[id].module.clone());
            if new as usize == self.profile.modules.len() {
                self.profile.modules.push(ids.from[id].clone());
            }
            ModuleId(new)
        })
    }

    fn file(&mut self, ids: &mut NewIds<'_>, id: FileId) -> FileId {
        *ids.files[id.0 as usize].get_or_insert_with(|| FileId(self.files.id(ids.from[id].clone())))
    }

    fn function(&mut self, ids: &mut NewIds<'_>, id: FunctionId) -> FunctionId {
        if let Some(known) = ids.functions[id.0 as usize] {
            return known;
        }
        let old = &ids.from[id];
        let new = Function {
            module: self.module(ids, old.module),
            name: old.name.clone(),
            file: old.file.map(|file| self.file(ids, file)),
            detail: ids.labels.detail(ids.from, old),
            own: old.own,
        };
        *ids.functions[id.0 as usize].insert(FunctionId(self.functions.id(new)))
    }

    fn location(&mut self, ids: &mut NewIds<'_>, location: &Location) -> LocationId {
        let module = self.module(ids, location.module);
        let frames = location.frames.iter().map(|frame| Frame {
            function: self.function(ids, frame.function),
            file: frame.file.map(|file| self.file(ids, file)),
            line: frame.line,
        });
        let location = Location { module, frames: frames.collect(), ..*location };
        LocationId(self.locations.id(location))
    }

    pub fn finish(mut self) -> Profile {
        self.profile.samples.sort_by_key(|sample| sample.time);
        self.profile.switches.sort_by_key(|switch| switch.time);
        self.profile.wakings.sort_by_key(|waking| waking.time);
        self.profile.spans.sort_by_key(Span::order);
        self.profile.counters.sort_by_key(|counters| counters.time);
        self.profile.losses.sort_by_key(|loss| loss.time);
        Profile {
            span_names: self.span_names.rows,
            files: self.files.rows,
            functions: self.functions.rows,
            locations: self.locations.rows,
            stacks: self.stacks.finish(),
            ..self.profile
        }
    }
}

/// The locations in any sample's stack, by module and address.
pub fn used_locations(profile: &Profile) -> Vec<LocationId> {
    let mut is_used = vec![false; profile.locations.len()];
    let mut copier = StackCopier::new(profile);
    for sample in profile.all_samples() {
        copier.copy(sample.stack, 0, |_, node| {
            is_used[node.location.0 as usize] = true;
            0
        });
    }
    let mut used: Vec<_> = (0..).zip(is_used).filter(|pair| pair.1).map(|pair| LocationId(pair.0)).collect();
    used.sort_by_key(|&id| (profile[id].module, profile[id].address.for_lookup(profile[id].is_return)));
    used
}
