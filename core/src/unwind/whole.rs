//! Walks a stack with all of its process's memory at hand: to any depth, from a signal's stack back to the
//! thread's own, and out of addresses that hold no code.
//!
//! The steps are those of any sample. They see the memory through a window that moves with the walk.

use super::module::Plan;
use super::sites::{Frame, Site};
use super::step::Caller;
use super::walk::{Step, Walk};
use super::{Unwinder, Unwound};
use crate::binary::machine::{FRAME_RECORD, at_entry};
use crate::events::{FoundBy, ModuleId, ModuleKind, Registers, StackCopy, StackEnd};
use crate::memory::Memory;

const FIRST_WINDOW: usize = 64 << 10;
/// Code without CFI is guessed at within this much.
const GUESSING_WINDOW: usize = 1 << 20;
/// No frame may be larger.
const LARGEST_WINDOW: usize = 64 << 20;
/// How far beyond its stack an overflow may have taken the stack pointer.
const REACH: u64 = 16 << 20;
const PAGE: u64 = 4096;
/// Damaged signal frames could lead round in a circle.
const MOST_SWITCHES: u32 = 64;

pub struct WholeStack {
    /// Innermost first.
    pub frames: Vec<Frame>,
    pub end: StackEnd,
    /// Where the innermost frame ends and its caller's begins.
    pub caller_sp: Option<u64>,
    /// How many frames there were when the walk first met a missing binary.
    before_missing: Option<usize>,
}

impl WholeStack {
    pub fn without_frames(end: StackEnd) -> WholeStack {
        WholeStack { frames: Vec::new(), end, caller_sp: None, before_missing: None }
    }
}

/// A process that stands still.
pub struct Halted<'a> {
    pub pid: u32,
    pub memory: &'a mut dyn Memory,
    /// Holds the frames at addresses where no code is. Its offsets are those addresses.
    pub unmapped: ModuleId,
}

impl<Out: Unwound> Unwinder<'_, Out> {
    /// Frame pointers may lead through a binary that is missing. They can skip callers, so the stack still ends
    /// as `MissingBinary`, and what they give is kept only if it leads through known code to a thread's start.
    pub fn walk_whole(
        &mut self,
        process: &mut Halted,
        registers: &Registers,
        most_frames: usize,
    ) -> WholeStack {
        let mut stack = self.walk_windows(process, registers, most_frames);
        let Some(certain) = stack.before_missing else { return stack };
        let is_after_call = |frame: &Frame| self.sites.call_before(frame.site().code()).is_some();
        if stack.end != StackEnd::Root || !stack.frames[certain..].iter().any(is_after_call) {
            stack.frames.truncate(certain);
        }
        WholeStack {
            end: StackEnd::MissingBinary,
            caller_sp: stack.caller_sp.filter(|_| certain > 1),
            ..stack
        }
    }

    fn walk_windows(
        &mut self,
        process: &mut Halted,
        registers: &Registers,
        most_frames: usize,
    ) -> WholeStack {
        let (arch, space) = (self.sites.arch, self.spaces.process(process.pid));
        let mut stack = WholeStack::without_frames(StackEnd::MissingRegister);
        let Some(pc) = registers.get(arch.pc()) else { return stack };
        let leaf = self.sites.resolve(pc, space).unwrap_or_else(|| self.sites.stray(pc, process.unmapped));
        stack.frames.push(Frame::new(Site::new(leaf, false), FoundBy::Registers));

        let sp_of = |registers: &Registers| registers.get(arch.sp()).unwrap_or_default().0;
        let (mut registers, mut size, mut switches, mut has_gap) =
            (registers.clone(), FIRST_WINDOW, 0, false);
        let mut from = sp_of(&registers);
        let end = loop {
            let (start, bytes) = window(process.memory, from, size);
            let copy = StackCopy { start, bytes: &bytes };
            let mut walk =
                Walk { unmapped: Some(process.unmapped), ..Walk::new(&mut self.sites, space, copy) };
            let end = walk.go_on(&mut stack, &mut registers, most_frames);
            has_gap |= walk.has_gap;
            let (sp, is_full) = (sp_of(&registers), bytes.len() == size);
            let end = match end {
                _ if stack.frames.len() >= most_frames => break StackEnd::CopyExhausted,
                None if switches == MOST_SWITCHES => break StackEnd::StackSwitch,
                None => {
                    (from, size, switches) = (sp, FIRST_WINDOW, switches + 1);
                    continue;
                }
                // What it needs lies below the window, where the memory has a hole.
                Some(StackEnd::BadUnwindInfo) if sp < start => break StackEnd::CopyExhausted,
                Some(end) => end,
            };
            match end {
                StackEnd::CopyExhausted if is_full && (size < LARGEST_WINDOW || sp > start) => {
                    (from, size) = (sp.max(start), (size * 16).min(LARGEST_WINDOW));
                }
                // An overflow can leap over the guard page, into whatever lies below the stack.
                StackEnd::CopyExhausted
                    if !bytes.is_empty() && !is_full && stack.frames.len() == 1 && from == sp =>
                {
                    from = copy.end();
                }
                StackEnd::NoUnwindInfo if is_full && size < GUESSING_WINDOW => {
                    (from, size) = (sp.max(start), GUESSING_WINDOW);
                }
                end => break end,
            }
        };
        WholeStack { end: if has_gap { StackEnd::NoUnwindInfo } else { end }, ..stack }
    }
}

impl Walk<'_, '_> {
    /// Takes steps until the stack ends in this window. None if it goes on in another place.
    fn go_on(
        &mut self,
        stack: &mut WholeStack,
        registers: &mut Registers,
        most_frames: usize,
    ) -> Option<StackEnd> {
        while stack.frames.len() < most_frames {
            let site = stack.frames.last()?.site();
            let (frame, is_switch) = match self.step_whole(site, registers, stack) {
                Step::Next(frame, _) => (frame, false),
                Step::Switch(frame) => (frame, true),
                Step::End(end) => return Some(end),
            };
            stack.frames.push(frame);
            stack.caller_sp = stack.caller_sp.or(registers.get(self.sites.arch.sp()).map(|sp| sp.0));
            if is_switch {
                break;
            }
        }
        None
    }

    fn step_whole(&mut self, site: Site, registers: &mut Registers, stack: &mut WholeStack) -> Step {
        let module = self.sites.code(site).module;
        let caller = if Some(module) == self.unmapped {
            // A call to a bad address has left its return address, as it would for any function.
            match self.guess(at_entry(self.sites.arch), registers) {
                Ok((caller, Some(_))) => Ok(caller),
                Err(StackEnd::CopyExhausted) => Err(StackEnd::CopyExhausted),
                _ => Err(StackEnd::UnmappedAddress),
            }
        } else {
            let is_vdso = self.sites.modules[module.0 as usize].module.kind == ModuleKind::Vdso;
            match self.step(site, registers, &mut stack.frames) {
                // Minidumps leave the vDSO out, and it keeps frame pointers.
                Step::End(StackEnd::MissingBinary) if is_vdso => {
                    self.out_of_generated(site, registers).map_err(|_| StackEnd::MissingBinary)
                }
                Step::End(StackEnd::MissingBinary) => {
                    stack.before_missing.get_or_insert(stack.frames.len());
                    self.out_of_missing(registers)
                }
                step => return step,
            }
        };
        caller.map_or_else(Step::End, |caller| self.admit(site, registers, caller))
    }

    fn out_of_missing(&mut self, registers: &Registers) -> Result<Caller, StackEnd> {
        if self.fp_is_zero(registers) {
            return Err(StackEnd::Root);
        }
        let (caller, call) = self.candidate(FRAME_RECORD, registers).map_err(|_| StackEnd::MissingBinary)?;
        let site = self.sites.resolve(caller.pc, self.space).map(|code| Site::new(code, true));
        let is_missing =
            site.is_some_and(|site| matches!(*self.sites.plan(site), Plan::End(StackEnd::MissingBinary)));
        if call.is_some() || is_missing {
            Ok(self.with_true_sp(caller))
        } else {
            Err(StackEnd::MissingBinary)
        }
    }
}

/// Up to `size` bytes from the first address at or above `from` that can be read.
fn window(memory: &mut dyn Memory, from: u64, size: usize) -> (u64, Vec<u8>) {
    let pages = (1..=REACH / PAGE).filter_map(|page| (from - from % PAGE).checked_add(page * PAGE));
    let start = [from].into_iter().chain(pages).find(|&address| memory.byte(address).is_some());
    start.map_or((from, Vec::new()), |start| (start, memory.bytes(start, size)))
}
