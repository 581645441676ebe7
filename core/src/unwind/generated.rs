//! Steps out of generated code that has no CFI. Its instructions are not kept, so any address in it may
//! be a return address, or a stale one. Only a return into native code can be checked.
//!
//! Invariant: a guess that passes over what may be a frame leaves its stack marked as cut.

use super::sites::{Frame, Site};
use super::step::Caller;
use super::walk::{Generated, Method, Walk};
use crate::binary::machine::{FRAME_RECORD, at_entry, return_address_at};
use crate::events::{Arch, Call, FoundBy, FrameLayout, Registers, StackEnd};

/// A walk that starts this close to the end of a copy may run out at its first step.
const LAST_BYTES: u64 = 1024;

impl Walk<'_, '_> {
    pub(super) fn out_of_generated(&mut self, site: Site, registers: &Registers) -> Result<Caller, StackEnd> {
        let arch = self.sites.arch;
        let sp = registers.get(arch.sp()).ok_or(StackEnd::MissingRegister)?.0;
        match self.generated {
            Generated::Refused => return Err(StackEnd::NoUnwindInfo),
            Generated::ThinFrom(start) if sp >= start => return self.thin(sp, registers).map(|it| it.0),
            Generated::ThinFrom(_) => {}
        }
        let record = self.candidate(FRAME_RECORD, registers);
        let record = record.map(|(caller, call)| (self.with_true_sp(caller), call));
        let is_framed = matches!(record, Ok((_, Some(Call::Other))));
        let record_slot = record.as_ref().ok().and_then(|(caller, _)| caller.slot);
        if arch == Arch::X86_64 {
            if let Some(caller) = self.checked_thin(sp, registers, record_slot, is_framed) {
                return Ok(caller);
            }
            if !site.is_return()
                && let Ok((caller, Some(Call::Other))) = self.guess(at_entry(arch), registers)
                && (is_aligned(sp) || is_framed)
            {
                return Ok(caller);
            }
            // A record whose function has CFI is that of a function further out.
            if !is_framed
                && self.may_scan
                && let Some(caller) = self.nearest_native(sp, registers, record_slot)
            {
                return Ok(caller);
            }
        }
        record.map(|(caller, _)| caller).map_err(|reason| match reason {
            StackEnd::CopyExhausted | StackEnd::MissingRegister => reason,
            _ => StackEnd::NoUnwindInfo,
        })
    }

    /// The native caller of a frame that holds nothing but padding, as a trampoline's does.
    fn thin(&mut self, sp: u64, registers: &Registers) -> Result<(Caller, Site, Call), StackEnd> {
        self.native(return_address_at((!is_aligned(sp)).into()), registers)
    }

    /// Python has a trampoline for each call. One check vouches for them all: native code and thin frames
    /// must take turns all the way to a root, or to the end of the copy.
    fn checked_thin(
        &mut self,
        sp: u64,
        registers: &Registers,
        record_slot: Option<u64>,
        is_framed: bool,
    ) -> Option<Caller> {
        let (caller, site, call) = self.thin(sp, registers).ok().filter(|it| it.0.slot != record_slot)?;
        self.thin_tries = self.thin_tries.checked_sub(1)?;
        let (end, outer) = self.try_from(site, &caller, Generated::ThinFrom(0));
        let holds = match end {
            StackEnd::Root => true,
            StackEnd::CopyExhausted => !outer.is_empty() || self.stack.end().saturating_sub(sp) < LAST_BYTES,
            _ => false,
        };
        // Beside a frame record that fits, this looks just like what an earlier callee left behind.
        let is_stale =
            is_framed && call == Call::ToCfi && !outer.iter().any(|frame| self.sites.is_jit(frame.site()));
        (holds && !is_stale).then(|| {
            self.generated = Generated::ThinFrom(sp);
            caller
        })
    }

    /// The nearest native return address from which unwinding reaches a root without generated code.
    fn nearest_native(&mut self, sp: u64, registers: &Registers, last_slot: Option<u64>) -> Option<Caller> {
        let mut has_skipped = false;
        let slots = (sp..last_slot.unwrap_or(self.stack.end())).step_by(8);
        for (words, slot) in (0..).zip(slots) {
            self.sites.effort += u64::from(words % 8 == 0);
            let Some(code) = self.sites.resolve(self.stack.word(slot)?, self.space) else { continue };
            if self.sites.is_jit(Site::new(code, true)) {
                has_skipped = true;
                continue;
            }
            // Code that uses the frame pointer for data pushes the caller's first of all.
            let kept = return_address_at(words);
            for layout in [kept, FrameLayout { saved_fp: Some(-16), ..kept }] {
                let Ok((caller, site, call)) = self.native(layout, registers) else { break };
                let (StackEnd::Root, outer) = self.try_from(site, &caller, Generated::Refused) else {
                    continue;
                };
                if self.may_be_left_over(call, &outer) {
                    has_skipped = true;
                    break;
                }
                self.has_gap |= has_skipped;
                return Some(Caller { found_by: FoundBy::Guess, ..caller });
            }
        }
        None
    }

    /// The caller under `layout`, if it is native code that made a call by the rules.
    fn native(
        &mut self,
        layout: FrameLayout,
        registers: &Registers,
    ) -> Result<(Caller, Site, Call), StackEnd> {
        let (caller, call) = self.guess(layout, registers).map_err(|reason| match reason {
            StackEnd::CopyExhausted => reason,
            _ => StackEnd::NoUnwindInfo,
        })?;
        let site = self.sites.resolve(caller.pc, self.space).map(|code| Site::new(code, true));
        match (site, call) {
            (Some(site), Some(call)) if !self.sites.is_jit(site) && caller.slot.is_some_and(is_aligned) => {
                Ok((caller, site, call))
            }
            _ => Err(StackEnd::NoUnwindInfo),
        }
    }

    fn try_from(&mut self, site: Site, caller: &Caller, generated: Generated) -> (StackEnd, Vec<Frame>) {
        let (mut trial, mut outer) = (Walk { generated, ..self.trial() }, Vec::new());
        (trial.run(site, &caller.registers, Method::Fast, &mut outer).0, outer)
    }
}

/// Whether compiled x86-64 code can have left a return address here: it calls from a multiple of 16.
fn is_aligned(slot: u64) -> bool {
    slot % 16 == 8
}
