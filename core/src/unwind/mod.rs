//! Rebuilds call stacks from registers and stack copies.
//!
//! CFI is compiled lazily into packed rules, indexed by code id, so that a step is an array read and
//! two loads. What a rule cannot say goes to the complete evaluation; code without CFI goes by its
//! instructions, its frame pointer, or a checked guess. Every frame says how it was found, and every
//! stack why it ended.

pub mod cfi;
mod explain;
mod fallback;
mod functions;
mod generated;
mod module;
mod precise;
mod rules;
mod scout;
mod sites;
pub mod step;
mod stitch;
mod trail;
mod walk;
mod whole;

pub use explain::TracedStep;
pub use module::ModuleUnwinder;
pub use scout::Scout;
pub use sites::{Frame, Site, SiteTable};
pub use stitch::LONGEST_STEP_NS;
pub use walk::Method;
pub use whole::{Halted, WholeStack};

use crate::binary::{FileFinder, ModuleFiles};
use crate::events::{
    Arch, Code, CodeId, Event, EventSink, FoundBy, HaltedFrame, Module, ModuleId, Sample, SampleHeader,
    StackEnd, State, Task, TaskChange, UnwindFacts, UserStack,
};
use crate::spaces::AddressSpaces;
use module::Plan;
use stitch::{Rest, Stitcher};
use trail::Trails;
use walk::{Position, Walk};

/// Takes what an `Unwinder` makes of the events.
pub trait Unwound {
    /// Frames are innermost first, the kernel's included. A stitched sample comes up to a second late,
    /// but before its thread's exit.
    fn sample(&mut self, header: &SampleHeader, frames: &[Frame], end: StackEnd, sites: &SiteTable);

    /// Whether the file has asked for more than it may, so that further stacks are not to be walked.
    fn is_over_budget(&self, _: &SiteTable) -> bool {
        false
    }

    /// Every event but samples and stack reads.
    fn other(&mut self, _: &Event) {}
}

/// For an unwinder that is asked about single stacks.
pub struct Nowhere;

impl Unwound for Nowhere {
    fn sample(&mut self, _: &SampleHeader, _: &[Frame], _: StackEnd, _: &SiteTable) {}
}

pub struct Unwinder<'a, Out> {
    pub out: Out,
    pub sites: SiteTable<'a>,
    pub method: Method,
    finder: &'a dyn FileFinder,
    spaces: AddressSpaces,
    stitcher: Option<Stitcher>,
    trails: Trails,
    frames: Vec<Frame>,
}

impl<'a, Out: Unwound> Unwinder<'a, Out> {
    pub fn new(arch: Arch, finder: &'a dyn FileFinder, out: Out) -> Self {
        let (sites, spaces, trails) = (SiteTable::new(arch), AddressSpaces::default(), Trails::new());
        Unwinder {
            out,
            sites,
            method: Method::Fast,
            finder,
            spaces,
            stitcher: None,
            trails,
            frames: Vec::new(),
        }
    }

    /// For a source that has stack reads: holds back samples that outgrew their copy.
    pub fn with_stitching(self) -> Self {
        Unwinder { stitcher: Some(Stitcher::default()), ..self }
    }

    /// Declares the next module, as `Event::Module` does for one with nothing embedded.
    pub fn add_module(&mut self, module: Module, facts: UnwindFacts) {
        self.sites.modules.push(ModuleUnwinder::new(module, facts, self.sites.arch, self.finder));
    }

    /// Gives a module files that are already open, in place of those that the finder would offer.
    pub fn set_files(&mut self, id: ModuleId, files: ModuleFiles) {
        self.sites.modules[id.0 as usize].set_files(files);
    }

    /// The frames of a stack that was unwound before.
    pub fn frames_of(&mut self, halted: &[HaltedFrame]) -> Vec<Frame> {
        halted.iter().map(|it| Frame::new(self.site_of(it.code, it.is_return), it.found_by)).collect()
    }

    pub fn site_of(&mut self, code: Code, is_return: bool) -> Site {
        Site::new(self.sites.intern(code), is_return)
    }

    /// Passes on the held-back samples taken by `time`. Call it with `u64::MAX` at the end.
    pub fn settle(&mut self, time: u64) {
        if let Some(stitcher) = &mut self.stitcher {
            stitcher.settle(time, &mut self.sites, &mut self.out);
        }
    }

    #[inline]
    fn sample(&mut self, sample: &Sample) {
        let (end, position) = self.unwind(sample);
        self.sites.effort += self.frames.len() as u64;
        let cut = position.filter(|position| match end {
            StackEnd::CopyExhausted => true,
            // The recorder follows calls into C only while they run.
            StackEnd::StackSwitch if sample.header.state == State::Running => {
                matches!(*self.sites.plan(position.site), Plan::End(StackEnd::StackSwitch))
            }
            _ => false,
        });
        if let Some(stitcher) = &mut self.stitcher {
            stitcher.follow(&sample.header, cut);
        }
        let is_held = cut.is_some_and(|position| self.hold(sample, position, end));
        if !is_held {
            self.out.sample(&sample.header, &self.frames, end, &self.sites);
        }
    }

    /// Offers the stitcher a sample whose walk left its copy at `position`, and says whether it took it.
    fn hold(&mut self, sample: &Sample, position: Position, end: StackEnd) -> bool {
        let (Some(stitcher), UserStack::Copy { copy, .. }) = (&mut self.stitcher, sample.user) else {
            return false;
        };
        let space = self.spaces.process(sample.header.pid);
        let in_slot = copy.word(position.slot).and_then(|word| self.sites.resolve(word, space));
        let rest = match end {
            StackEnd::StackSwitch => Rest::OnAnotherStack,
            _ => Rest::Above { is_from_register: in_slot != Some(position.site.code()) },
        };
        if let (Rest::OnAnotherStack, [.., entered, _switch]) = (rest, &self.frames[..]) {
            stitcher.enter(&sample.header, entered.site(), &mut self.sites);
        }
        stitcher.hold(sample.header, &self.frames, position, rest, space)
    }

    /// Fills `self.frames`.
    #[inline]
    fn unwind(&mut self, sample: &Sample) -> (StackEnd, Option<Position>) {
        let (sites, frames) = (&mut self.sites, &mut self.frames);
        frames.clear();
        for (depth, word) in sample.kernel.iter().enumerate() {
            let code = sites.resolve_kernel(*word, self.spaces.kernel());
            frames.extend(code.map(|code| Frame::new(Site::new(code, depth > 0), FoundBy::Kernel)));
        }
        let space = self.spaces.process(sample.header.pid);
        match sample.user {
            UserStack::Copy { registers, copy } => {
                let Some(pc) = registers.get(sites.arch.pc()) else {
                    return (StackEnd::MissingRegister, None);
                };
                let Some(code) = sites.resolve(pc, space) else { return (StackEnd::UnmappedAddress, None) };
                let leaf = Site::new(code, false);
                frames.push(Frame::new(leaf, FoundBy::Registers));
                let agreeing;
                let (leaf, registers) = if registers.are_past_pc() {
                    let Some(start) = precise::start(sites, leaf, registers) else {
                        return (StackEnd::MissingRegister, None);
                    };
                    agreeing = start;
                    (agreeing.0, &agreeing.1)
                } else {
                    (leaf, registers)
                };
                let mut walk = Walk::new(sites, space, copy);
                let (end, position) =
                    walk.run_with(leaf, registers, self.method, frames, |walk, at, frames| {
                        self.trails.follow(sample.header.tid, walk, at, frames)
                    });
                (end, Some(position))
            }
            UserStack::Frames { frames: given, mut end } => {
                for (depth, &(word, found_by)) in given.iter().enumerate() {
                    let Some(code) = sites.resolve(word, space) else {
                        return (StackEnd::UnmappedAddress, None);
                    };
                    let site = Site::new(code, depth > 0 && found_by != FoundBy::Registers);
                    frames.push(Frame::new(site, found_by));
                    // The kernel follows frame pointers without knowing where a stack begins.
                    if found_by == FoundBy::FramePointer
                        && end == StackEnd::NoUnwindInfo
                        && sites.is_root(site)
                    {
                        end = StackEnd::Root;
                        break;
                    }
                }
                (end, None)
            }
        }
    }
}

impl<Out: Unwound> EventSink for Unwinder<'_, Out> {
    fn is_full(&self) -> bool {
        self.out.is_over_budget(&self.sites)
    }

    fn intern(&mut self, codes: &[Code], ids: &mut Vec<CodeId>) {
        self.sites.intern_all(codes, ids);
    }

    #[inline]
    fn event(&mut self, event: &Event) {
        match (event, &mut self.stitcher) {
            (Event::Sample(_) | Event::StackRead { .. }, _) if self.out.is_over_budget(&self.sites) => return,
            (Event::Sample(sample), _) => return self.sample(sample),
            (Event::StackRead { .. }, None) => return,
            (&Event::StackRead { time, tid, copy, .. }, Some(stitcher)) => {
                self.sites.effort += copy.bytes.len() as u64 / 64;
                return stitcher.read(time, tid, copy, &mut self.sites, &mut self.out);
            }
            (
                Event::Task(Task { tid, change: TaskChange::Exit | TaskChange::Exec { .. }, .. }),
                Some(stitcher),
            ) => {
                stitcher.end_thread(*tid, &mut self.sites, &mut self.out);
            }
            (Event::Module(_, module), _) => self.add_module(module.clone(), UnwindFacts::default()),
            (Event::Mapping { mapping, .. }, _) if mapping.start.0 > u32::MAX.into() => {
                if let Some(module) = self.sites.modules.get_mut(mapping.module.0 as usize) {
                    module.is_64_bit = true;
                }
            }
            _ => {}
        }
        self.spaces.apply(event);
        self.out.other(event);
    }
}
