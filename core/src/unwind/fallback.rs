//! Steps through code that has no CFI. A wrong stack that looks complete is the worst outcome, so
//! every candidate for a return address must be code, and must follow a call.

use super::module::Plan;
use super::sites::{Frame, Site};
use super::step::{Caller, by_layout};
use super::walk::{Method, Walk};
use crate::binary::machine::{FRAME_RECORD, at_entry, return_address_at};
use crate::events::{Arch, Call, FoundBy, FrameLayout, Registers, Shape, StackEnd, Word};

/// How far above the stack pointer a return address is looked for.
const SCAN_WORDS: i32 = 256;
/// The same for a frame record, below which a function that waits for input often has a buffer.
const RECORD_SCAN_WORDS: u64 = 2048;

impl Walk<'_, '_> {
    pub(super) fn without_cfi(
        &mut self,
        site: Site,
        shape: Shape,
        registers: &Registers,
    ) -> Result<Caller, StackEnd> {
        let arch = self.sites.arch;
        if self.starts_a_fiber(site, registers) {
            return Err(StackEnd::Root);
        }
        let mut end = StackEnd::NoUnwindInfo;
        if let Shape::Frame(layout) = shape {
            match self.candidate(layout, registers) {
                // Just after `clone`, a new thread's stack holds only the function that it is about to call.
                Ok((caller, _))
                    if !site.is_return() && layout == at_entry(arch) && self.is_planted(&caller) =>
                {
                    return Err(StackEnd::Root);
                }
                Ok((caller, Some(_))) => return Ok(caller),
                Err(reason @ (StackEnd::CopyExhausted | StackEnd::MissingRegister)) => end = reason,
                _ => {}
            }
        }
        let has_no_frame_yet = !site.is_return() && arch == Arch::X86_64;
        if has_no_frame_yet && let Ok((caller, Some(Call::Other))) = self.guess(at_entry(arch), registers) {
            return Ok(caller);
        }

        // A frame record whose function has CFI is that of a function further out.
        let record = self.candidate(FRAME_RECORD, registers);
        let record = match record.map(|(caller, call)| (self.with_true_sp(caller), call)) {
            Ok((caller, Some(Call::Other))) => return Ok(caller),
            record => record,
        };
        if end == StackEnd::NoUnwindInfo
            && let Some(caller) = self.scan(site, registers)
        {
            return Ok(caller);
        }
        match record {
            Ok((caller, Some(Call::ToCfi))) => Ok(caller),
            Ok((caller, None)) if self.fp_is_zero(&caller.registers) => Ok(caller),
            _ if self.starts_a_stack(site, shape, registers) => Err(StackEnd::Root),
            _ => Err(end),
        }
    }

    /// A blocked thread that was polled has no known frame pointer, which CFI may need. Its frame record
    /// is taken to be the nearest one from which unwinding goes all the way to a root.
    ///
    /// Nor has it a link register. If a function keeps its return address there, the record is its caller's,
    /// and that caller is skipped.
    pub(super) fn guess_frame_pointer(&mut self, callee: Site, registers: &Registers) -> Option<Caller> {
        let (fp, sp) = (self.sites.arch.fp(), registers.get(self.sites.arch.sp())?.0);
        if registers.get(fp).is_some() || !self.may_scan {
            return None;
        }
        let (mut guess, mut planted) = (registers.clone(), None);
        for record in (0..RECORD_SCAN_WORDS).map(|words| sp.wrapping_add(8 * words)) {
            guess.set(fp, Some(Word(record)));
            let Ok((caller, Some(_))) = self.candidate(FRAME_RECORD, &guess) else { continue };
            let code = self.sites.resolve(caller.pc, self.space)?;
            let is_planted = self.is_planted(&caller);
            // Its earlier callees leave records that lead back into it, and its caller may have held its address.
            if self.sites.same_function(Site::new(code, !is_planted), callee) {
                continue;
            }
            let caller = Caller { found_by: FoundBy::Guess, ..self.with_true_sp(caller) };
            if is_planted {
                planted = planted.or(record.is_multiple_of(16).then_some(caller));
            } else if self
                .trial()
                .run(Site::new(code, true), &caller.registers, Method::Fast, &mut Vec::new())
                .0
                == StackEnd::Root
            {
                // What lay before it is a pointer to a function, or else the start of a coroutine whose stack is in this one.
                return planted.is_none().then_some(caller);
            }
        }
        planted
    }

    /// On aarch64 a frame record lies anywhere in its frame, so it does not tell where the caller's
    /// begins. The caller's own record does, since its rule says where in its frame that lies.
    pub(super) fn with_true_sp(&mut self, mut caller: Caller) -> Caller {
        let arch = self.sites.arch;
        let site = self.sites.resolve(caller.pc, self.space).map(|code| Site::new(code, true));
        if arch == Arch::Aarch64
            && let Some(height) = site.and_then(|site| self.sites.plan(site).frame_record_height(arch))
            && let (Some(fp), Some(least)) =
                (caller.registers.get(arch.fp()), caller.registers.get(arch.sp()))
        {
            caller.registers.set(arch.sp(), Some(Word(fp.0.wrapping_sub(height).max(least.0))));
        }
        caller
    }

    /// The filter stores zero for any word that is no pointer, so a zero frame pointer alone proves
    /// nothing: the code must have cleared it, or must never have been called.
    fn starts_a_stack(&mut self, site: Site, shape: Shape, registers: &Registers) -> bool {
        let planted = site.is_return() && self.sites.call_before(site.code()).is_none();
        self.fp_is_zero(registers) && (shape == Shape::ClearsFp || planted)
    }

    /// Boost.Context starts a fiber by pushing the frame pointer in place of a return address, so both are
    /// then the same code, which follows no call.
    fn starts_a_fiber(&mut self, site: Site, registers: &Registers) -> bool {
        let in_fp = registers.get(self.sites.arch.fp()).and_then(|fp| self.sites.resolve(fp, self.space));
        site.is_return() && in_fp == Some(site.code()) && self.sites.call_before(site.code()).is_none()
    }

    pub(super) fn fp_is_zero(&self, registers: &Registers) -> bool {
        registers.get(self.sites.arch.fp()) == Some(Word(0))
    }

    /// The caller under `layout` if it is code, and the call that precedes it.
    pub(super) fn candidate(
        &mut self,
        layout: FrameLayout,
        registers: &Registers,
    ) -> Result<(Caller, Option<Call>), StackEnd> {
        let caller = by_layout(layout, self.sites.arch, registers, self.stack)?;
        let code = self.sites.resolve(caller.pc, self.space).ok_or(StackEnd::UnmappedAddress)?;
        // The kernel, not a call, makes a signal handler return to its trampoline.
        let call = self
            .sites
            .call_before(code)
            .or_else(|| self.sites.plan(Site::new(code, true)).is_trampoline().then_some(Call::Other));
        Ok((caller, call))
    }

    /// The same where nothing vouches for `layout`. The start of a function may be planted as a coroutine's
    /// return address, but any pointer to a function looks like that.
    pub(super) fn guess(
        &mut self,
        layout: FrameLayout,
        registers: &Registers,
    ) -> Result<(Caller, Option<Call>), StackEnd> {
        let (caller, call) = self.candidate(layout, registers)?;
        let call = call.filter(|_| !self.is_planted(&caller));
        Ok((caller, call))
    }

    fn is_planted(&mut self, caller: &Caller) -> bool {
        let site = self.sites.resolve(caller.pc, self.space).map(|code| Site::new(code, true));
        site.is_some_and(|site| matches!(*self.sites.plan(site), Plan::Bare(Shape::Planted)))
    }

    /// The nearest return address from which unwinding goes all the way to a root.
    fn scan(&mut self, site: Site, registers: &Registers) -> Option<Caller> {
        if !self.may_scan {
            return None;
        }
        let in_link = (!site.is_return()).then_some(at_entry(self.sites.arch));
        // Only on x86-64 does a return address's slot tell where the caller's frame begins.
        let words = if self.sites.arch == Arch::X86_64 { SCAN_WORDS } else { 0 };
        in_link.into_iter().chain((0..words).map(return_address_at)).find_map(|layout| {
            let (caller, Some(call)) = self.guess(layout, registers).ok()? else { return None };
            let site = Site::new(self.sites.resolve(caller.pc, self.space)?, true);
            let mut outer = Vec::new();
            if self.sites.is_jit(site)
                || self.trial().run(site, &caller.registers, Method::Fast, &mut outer).0 != StackEnd::Root
            {
                return None;
            }
            (!self.may_be_left_over(call, &outer)).then_some(caller)
        })
    }

    /// A call to a function with CFI led to code without by a tail call, or else is left over from an
    /// earlier callee of the next frame, which then made a call that could lead there.
    pub(super) fn may_be_left_over(&mut self, call: Call, outer: &[Frame]) -> bool {
        let next_call = outer.first().and_then(|frame| self.sites.call_before(frame.site().code()));
        call == Call::ToCfi && next_call == Some(Call::Other)
    }
}
