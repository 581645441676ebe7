//! Walks one stack: by packed rules while they last, and one careful step wherever they do not.
//!
//! Invariant: every step from a return address raises the stack pointer and stays inside the copy,
//! so walks end.

use std::hint::select_unpredictable;
use std::ops::ControlFlow;

use super::cfi::{RuleKind, Slots};
use super::module::Plan;
use super::sites::{Frame, Site, SiteTable};
use super::step::{self, Caller};
use super::trail::Link;
use crate::events::{FoundBy, ModuleId, Registers, Shape, StackCopy, StackEnd, Word};
use crate::spaces::Space;

/// Stands for a frame pointer that is not known, in the loop that has no room for an `Option`.
const UNKNOWN_FP: u64 = 0x0bad_f00d;
/// The kernel's signal frame, with the largest register state, is smaller than this.
const MAX_SIGNAL_FRAME: u64 = 32 << 10;

const CAREFUL_STEP_COST: u64 = 32;
const THIN_TRIES: u8 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Packed rules, with the complete evaluation behind them.
    Fast,
    /// The complete evaluation alone.
    Complete,
}

pub(super) struct Walk<'w, 'a> {
    pub(super) sites: &'w mut SiteTable<'a>,
    pub(super) space: &'w Space,
    pub(super) stack: StackCopy<'w>,
    /// Off while a guess is being checked, so that guesses do not vouch for one another.
    pub(super) may_scan: bool,
    pub(super) generated: Generated,
    /// Whether a guess has passed over what may be frames.
    pub(super) has_gap: bool,
    /// How many more frames of generated code may be tried as thin ones. Each try walks the rest of the stack.
    pub(super) thin_tries: u8,
    /// The module for a frame that a signal stopped where no code is. Without it, the stack ends there.
    pub(super) unmapped: Option<ModuleId>,
}

/// What a walk makes of generated code that has no CFI.
#[derive(Clone, Copy)]
pub(super) enum Generated {
    /// From this stack pointer up, its frames are known to hold only a return address.
    ThinFrom(u64),
    Refused,
}

/// A frame, as far as packed rules know it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Position {
    pub(super) site: Site,
    pub(super) sp: u64,
    fp: u64,
    /// Where the frame's address was read; for the leaf, where its callees' return address goes.
    pub(super) slot: u64,
}

impl Position {
    /// Whether packed rules go the same way from both.
    #[inline]
    pub(super) fn leads_on_like(self, other: Position) -> bool {
        (self.site, self.sp, self.fp) == (other.site, other.sp, other.fp)
    }
}

/// What a careful step found.
pub(super) enum Step {
    /// The caller, and the slot that held its address.
    Next(Frame, Option<u64>),
    /// The frame that a signal interrupted on another stack.
    Switch(Frame),
    End(StackEnd),
}

impl<'w, 'a> Walk<'w, 'a> {
    pub(super) fn new(sites: &'w mut SiteTable<'a>, space: &'w Space, stack: StackCopy<'w>) -> Self {
        let generated = Generated::ThinFrom(u64::MAX);
        Walk {
            sites,
            space,
            stack,
            may_scan: true,
            generated,
            has_gap: false,
            thin_tries: THIN_TRIES,
            unmapped: None,
        }
    }

    /// A walk over the same stack that checks a guess.
    pub(super) fn trial(&mut self) -> Walk<'_, 'a> {
        Walk { may_scan: false, ..Walk::new(self.sites, self.space, self.stack) }
    }

    /// Appends the callers of the frame at `site`, which is the last of `frames`. Also returns
    /// where the walk stopped, unless that is at a root.
    pub(super) fn run(
        &mut self,
        site: Site,
        registers: &Registers,
        method: Method,
        frames: &mut Vec<Frame>,
    ) -> (StackEnd, Position) {
        self.run_with(site, registers, method, frames, Self::follow_rules)
    }

    /// The same, with `follow` taking the first stretch of packed rules.
    #[inline]
    pub(super) fn run_with(
        &mut self,
        site: Site,
        registers: &Registers,
        method: Method,
        frames: &mut Vec<Frame>,
        follow: impl FnOnce(&mut Self, &mut Position, &mut Vec<Frame>) -> bool,
    ) -> (StackEnd, Position) {
        let start = self.position(site, registers, None);
        let (mut position, depth) = (start, frames.len());
        if method == Method::Fast && follow(self, &mut position, frames) {
            return (StackEnd::Root, position);
        }
        let known = if position == start { registers.clone() } else { self.registers_at(position) };
        let (end, stopped) = match self.run_carefully(position, known, method, frames) {
            // Packed rules dropped the register that a later frame needs, so start again without them.
            (StackEnd::MissingRegister, stopped) if method == Method::Fast && stopped != start => {
                frames.truncate(depth);
                self.run_carefully(start, registers.clone(), Method::Complete, frames)
            }
            outcome => outcome,
        };
        (if self.has_gap { StackEnd::NoUnwindInfo } else { end }, stopped)
    }

    #[inline(never)]
    pub(super) fn run_carefully(
        &mut self,
        mut position: Position,
        mut registers: Registers,
        method: Method,
        frames: &mut Vec<Frame>,
    ) -> (StackEnd, Position) {
        loop {
            match self.step(position.site, &mut registers, frames) {
                Step::Next(frame, slot) => {
                    frames.push(frame);
                    position = self.position(frame.site(), &registers, slot);
                }
                Step::Switch(frame) => {
                    frames.push(frame);
                    return (StackEnd::StackSwitch, position);
                }
                Step::End(end) => return (end, position),
            }
            let before = position;
            if method == Method::Fast && self.follow_rules(&mut position, frames) {
                return (StackEnd::Root, position);
            }
            if position != before {
                registers = self.registers_at(position);
            }
        }
    }

    /// Returns whether it reached a root. Anything unusual stops it, for `step` to judge.
    fn follow_rules(&mut self, position: &mut Position, frames: &mut Vec<Frame>) -> bool {
        let depth = frames.len();
        let reached_root = self.steps(position, |link| {
            frames.push(Frame::new(link.to.site, FoundBy::Cfi));
            ControlFlow::Continue(())
        });
        self.sites.effort += (frames.len() - depth) as u64;
        reached_root
    }

    /// Shows `visit` each step that packed rules can take. Returns whether the last led to a root.
    #[inline]
    pub(super) fn steps(
        &mut self,
        position: &mut Position,
        mut visit: impl FnMut(Link) -> ControlFlow<()>,
    ) -> bool {
        let (mut at, stack) = (*position, self.stack);
        // Borrowed again only when it may have changed, so that it stays in registers.
        let mut rules = self.sites.rules.view();
        let reached_root = loop {
            let rule = rules.of(at.site);
            if rule.kind as u8 > RuleKind::FromFp as u8 {
                if rule.kind != RuleKind::NotCompiled {
                    break rule.kind == RuleKind::Root;
                }
                self.sites.compile(at.site);
                rules = self.sites.rules.view();
                continue;
            }
            let base = select_unpredictable(rule.kind == RuleKind::FromFp, at.fp, at.sp);
            let Slots { cfa, return_address: slot, saved_fp, has_saved_fp } = rule.slots(base, at.sp);
            let Some(return_address) = stack.word(slot).filter(|_| slot >= at.sp) else { break false };
            let code = match return_address.code() {
                Some(code) if (code.0 as usize) < rules.codes() => code,
                _ => {
                    let Some(code) = self.sites.resolve(return_address, self.space) else { break false };
                    rules = self.sites.rules.view();
                    code
                }
            };

            // Whether a function saved the frame pointer is too random to branch on.
            let saved_slot = select_unpredictable(has_saved_fp, saved_fp, slot);
            let Some(saved) = stack.word(saved_slot) else { break false };
            let fp = select_unpredictable(has_saved_fp, saved.0, at.fp);
            at = Position { site: Site::new(code, true), sp: cfa, fp, slot };
            if visit(Link { to: at, return_address, saved: (saved_slot, saved) }).is_break() {
                break false;
            }
        };
        *position = at;
        reached_root
    }

    /// One step from the frame at `site`, which is the last of `frames`. It leaves the caller's `registers`.
    pub(super) fn step(&mut self, site: Site, registers: &mut Registers, frames: &mut [Frame]) -> Step {
        let (arch, plan) = (self.sites.arch, self.sites.plan(site));
        // No call precedes such an address, so the byte before it would name the wrong function.
        if let Some(last) = frames.last_mut().filter(|_| plan.is_trampoline()) {
            *last = Frame::new(Site::new(site.code(), false), last.found_by());
        }
        self.sites.effort +=
            CAREFUL_STEP_COST + if let Plan::Evaluate(row) = &*plan { row.cost() } else { 0 };
        let caller = match &*plan {
            Plan::Evaluate(row) => {
                registers.set(arch.pc(), Some(Word(self.sites.elf_address(site).0)));
                row.caller(arch, registers, self.stack).or_else(|end| match end {
                    StackEnd::MissingRegister if row.needs_fp(arch) || row.needs_link(arch) => {
                        self.guess_frame_pointer(site, registers).ok_or(end)
                    }
                    _ => Err(end),
                })
            }
            Plan::Bare(Shape::SignalReturn) => step::through_signal(arch, registers, self.stack),
            Plan::Bare(Shape::Planted) => Err(StackEnd::Root),
            Plan::Bare(shape) => self.without_cfi(site, *shape, registers),
            Plan::Jit => self.out_of_generated(site, registers),
            Plan::End(end) => Err(*end),
        };
        caller.map_or_else(Step::End, |caller| self.admit(site, registers, caller))
    }

    pub(super) fn admit(&mut self, callee: Site, registers: &mut Registers, caller: Caller) -> Step {
        let arch = self.sites.arch;
        let interrupted = caller.found_by == FoundBy::Registers;
        let code = match (self.sites.resolve(caller.pc, self.space), self.unmapped) {
            (Some(code), _) => code,
            (None, Some(unmapped)) if interrupted => self.sites.stray(caller.pc, unmapped),
            (None, _) => return Step::End(StackEnd::UnmappedAddress),
        };
        let frame = Frame::new(Site::new(code, !interrupted), caller.found_by);
        let [old_sp, sp] =
            [&*registers, &caller.registers].map(|set| set.get(arch.sp()).map_or(0, |sp| sp.0));
        // Only a function that has called nothing can have no frame at all.
        let rose = sp.checked_sub(old_sp) >= Some(if callee.is_return() || interrupted { 8 } else { 0 });
        if interrupted && !(rose && (sp <= self.stack.end() || sp - old_sp < MAX_SIGNAL_FRAME)) {
            *registers = caller.registers;
            return Step::Switch(frame);
        }
        if !rose {
            return Step::End(StackEnd::BadUnwindInfo);
        }
        // A rule may read its return address from anywhere, so having read one does not show that the copy goes on.
        let was_beyond = old_sp > self.stack.end();
        if was_beyond || sp > self.stack.end() && caller.slot.is_none() && callee.is_return() {
            return Step::End(StackEnd::CopyExhausted);
        }
        *registers = caller.registers;
        if let Some(link) = arch.link().filter(|_| !interrupted) {
            registers.set(link, None);
        }
        Step::Next(frame, caller.slot)
    }

    pub(super) fn position(&self, site: Site, registers: &Registers, slot: Option<u64>) -> Position {
        let arch = self.sites.arch;
        let sp = registers.get(arch.sp()).map_or(u64::MAX, |sp| sp.0);
        let fp = registers.get(arch.fp()).map_or(UNKNOWN_FP, |fp| fp.0);
        Position { site, sp, fp, slot: slot.unwrap_or(sp.wrapping_sub(8)) }
    }

    pub(super) fn registers_at(&self, position: Position) -> Registers {
        let mut registers = Registers::default();
        registers.set(self.sites.arch.sp(), Some(Word(position.sp)));
        registers.set(self.sites.arch.fp(), (position.fp != UNKNOWN_FP).then_some(Word(position.fp)));
        registers
    }
}
