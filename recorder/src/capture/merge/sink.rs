//! Where events end up: in the writer as they are, or for `--stacks frames` unwound first.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use unspool_core::binary::{Elf, ModuleFiles, NoFiles};
use unspool_core::events::{
    Arch, Code, Event, EventSink, Mapping, Module, ModuleId, Needs, Run, Sample, SampleHeader, StackEnd,
    StackMode, Task, TaskChange,
};
use unspool_core::spool::{Batch, Writer};
use unspool_core::unwind::{Frame, SiteTable, Unwinder, Unwound};

use crate::files::DiskFinder;

/// An unwinder forgets nothing. Once it knows so much code, or so many modules that are gone, a new one takes over.
const MOST_CODES: usize = 200_000;
const MOST_FORGOTTEN: usize = 256;

pub enum Sink {
    Copies(Box<Writer>),
    Frames(Box<Unwinding>),
}

pub struct Unwinding {
    arch: Arch,
    unwinder: Unwinder<'static, FrameWriter>,
    modules: FxHashMap<ModuleId, Known>,
}

struct Known {
    module: Module,
    binary: Option<Arc<Elf>>,
    /// The unwinder's id for it. Those count up without gaps.
    own_id: ModuleId,
}

struct FrameWriter {
    writer: Writer,
    /// The recording's ids, by the unwinder's.
    ids: Vec<ModuleId>,
}

impl Sink {
    pub fn new(run: &Run) -> Sink {
        let writer = Writer::new(run);
        match run.stacks {
            StackMode::Frames => {
                let unwinder = new_unwinder(run.arch, writer);
                Sink::Frames(Unwinding { arch: run.arch, unwinder, modules: FxHashMap::default() }.into())
            }
            StackMode::Pointers | StackMode::Full => Sink::Copies(writer.into()),
        }
    }

    pub fn push(&mut self, event: &Event) {
        match self {
            Sink::Copies(writer) => writer.push(event),
            Sink::Frames(unwinding) => unwinding.push(event),
        }
    }

    pub fn push_sample(&mut self, sample: Sample, needs: &Needs) {
        match self {
            Sink::Copies(writer) => writer.push_sample(&sample, needs),
            Sink::Frames(unwinding) => unwinding.push(&Event::Sample(sample)),
        }
    }

    /// Gives a module that has just been declared its binary.
    pub fn supply(&mut self, id: ModuleId, binary: &Arc<Elf>) {
        if let Sink::Frames(unwinding) = self
            && let Some(known) = unwinding.modules.get_mut(&id)
        {
            known.binary = Some(binary.clone());
            unwinding.unwinder.set_files(known.own_id, files_of(binary));
        }
    }

    pub fn writer(&self) -> &Writer {
        match self {
            Sink::Copies(writer) => writer,
            Sink::Frames(unwinding) => &unwinding.unwinder.out.writer,
        }
    }

    /// Samples taken by `settled` stop waiting for a read of their deep stack.
    pub fn flush(&mut self, settled: u64) -> Batch {
        self.settled(settled).flush()
    }

    pub fn cut(&mut self, time: u64) -> Batch {
        self.settled(u64::MAX).cut(time)
    }

    /// For modules that nothing will mention again. To be called just after a cut.
    pub fn forget(&mut self, modules: &[ModuleId]) {
        modules.iter().for_each(|&module| self.settled(0).forget(module));
        if let Sink::Frames(unwinding) = self {
            modules.iter().for_each(|module| _ = unwinding.modules.remove(module));
            unwinding.renew_if_crowded();
        }
    }

    fn settled(&mut self, time: u64) -> &mut Writer {
        match self {
            Sink::Copies(writer) => writer,
            Sink::Frames(unwinding) => {
                unwinding.unwinder.settle(time);
                &mut unwinding.unwinder.out.writer
            }
        }
    }
}

impl Unwinding {
    fn push(&mut self, event: &Event) {
        self.tell_unwinder(event);
        if !matches!(event, Event::Sample(_) | Event::StackRead { .. }) {
            self.unwinder.out.writer.push(event);
        }
    }

    fn tell_unwinder(&mut self, event: &Event) {
        let own = |mapping: Mapping| Mapping { module: self.modules[&mapping.module].own_id, ..mapping };
        match *event {
            Event::Module(id, ref module) => {
                let own_id = ModuleId(self.unwinder.out.ids.len() as u32);
                self.unwinder.out.ids.push(id);
                self.modules.insert(id, Known { module: module.clone(), binary: None, own_id });
                self.unwinder.event(event);
            }
            Event::Mapping { pid, mapping } => {
                self.unwinder.event(&Event::Mapping { pid, mapping: own(mapping) })
            }
            Event::KernelMapping(mapping) => self.unwinder.event(&Event::KernelMapping(own(mapping))),
            _ => self.unwinder.event(event),
        }
    }

    fn renew_if_crowded(&mut self) {
        let forgotten = self.unwinder.out.ids.len() - self.modules.len();
        if forgotten < MOST_FORGOTTEN && self.unwinder.sites.codes().len() < MOST_CODES {
            return;
        }
        let writer = std::mem::replace(&mut self.unwinder.out.writer, Writer::new(&Run::default()));
        let name =
            |(pid, tid)| Event::Task(Task { time: 0, pid, tid, change: TaskChange::Name(String::new()) });
        let mut events = Vec::from_iter(writer.threads().map(name));
        events.extend(writer.spaces().kernel().mappings().iter().copied().map(Event::KernelMapping));
        for (pid, space) in writer.spaces().processes() {
            events.extend(space.mappings().iter().map(|&mapping| Event::Mapping { pid, mapping }));
        }
        self.unwinder = new_unwinder(self.arch, writer);
        for (id, Known { module, binary, .. }) in std::mem::take(&mut self.modules) {
            self.tell_unwinder(&Event::Module(id, module));
            self.modules.entry(id).and_modify(|known| {
                binary.iter().for_each(|binary| self.unwinder.set_files(known.own_id, files_of(binary)));
                known.binary = binary;
            });
        }
        events.iter().for_each(|event| self.tell_unwinder(event));
    }
}

fn new_unwinder(arch: Arch, writer: Writer) -> Unwinder<'static, FrameWriter> {
    Unwinder::new(arch, &NoFiles, FrameWriter { writer, ids: Vec::new() }).with_stitching()
}

fn files_of(binary: &Arc<Elf>) -> ModuleFiles {
    ModuleFiles::of_binary(binary.source().name(), binary.clone(), &DiskFinder::offline())
}

impl Unwound for FrameWriter {
    fn sample(&mut self, header: &SampleHeader, frames: &[Frame], end: StackEnd, sites: &SiteTable) {
        let in_recording = |code: Code| Code { module: self.ids[code.module.0 as usize], ..code };
        let frames = frames.iter().map(|frame| (in_recording(sites.code(frame.site())), frame.found_by()));
        self.writer.push_unwound(header, frames, end);
    }
}
