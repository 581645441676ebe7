//! Compiles an FDE, in one pass, into rules that follow only the stack and frame pointers.
//!
//! Invariant: a rule says exactly what the complete evaluation would, or leaves the step to it.

use gimli::{CallFrameInstruction, Register};

use super::MAX_REMEMBERED;
use crate::binary::cfi::parse::Parsed;
use crate::events::{Arch, FrameEntry};

/// One step of unwinding. The CFA is the caller's stack pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(align(8))]
pub struct Rule {
    /// Bytes from the register that `kind` names to the CFA.
    pub cfa: i32,
    /// Words from the CFA to the saved frame pointer; zero if it is unchanged.
    pub saved_fp: i16,
    /// Words from the CFA to the return address; always negative.
    pub return_address: i8,
    pub kind: RuleKind,
}

// A step loads a rule at once.
const _: () = assert!(size_of::<Rule>() == 8);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RuleKind {
    FromSp = 0,
    FromFp = 1,
    Root = 2,
    /// The step takes more than a packed rule can say.
    Slow = 3,
    NotCompiled = 4,
}

/// The addresses that a rule gives for one frame.
#[derive(Clone, Copy)]
pub struct Slots {
    pub cfa: u64,
    pub return_address: u64,
    pub saved_fp: u64,
    /// It is no `Option`, so that a walk need not branch on it.
    pub has_saved_fp: bool,
}

impl Rule {
    pub const fn of_kind(kind: RuleKind) -> Rule {
        Rule { cfa: 0, saved_fp: 0, return_address: 0, kind }
    }

    #[inline]
    pub fn to_bits(self) -> u64 {
        u64::from(self.cfa as u32)
            | u64::from(self.saved_fp as u16) << 32
            | u64::from(self.return_address as u8) << 48
            | (self.kind as u64) << 56
    }

    #[inline]
    pub fn from_bits(bits: u64) -> Rule {
        let kind = match bits >> 56 {
            0 => RuleKind::FromSp,
            1 => RuleKind::FromFp,
            2 => RuleKind::Root,
            3 => RuleKind::Slow,
            _ => RuleKind::NotCompiled,
        };
        Rule { cfa: bits as i32, saved_fp: (bits >> 32) as i16, return_address: (bits >> 48) as i8, kind }
    }

    /// `base` is the value of the register that `kind` names.
    #[inline]
    pub fn slots(self, base: u64, sp: u64) -> Slots {
        let cfa = base.wrapping_add_signed(self.cfa.into());
        let saved_fp = cfa.wrapping_add_signed(8 * i64::from(self.saved_fp));
        Slots {
            cfa,
            return_address: cfa.wrapping_add_signed(8 * i64::from(self.return_address)),
            saved_fp,
            // After an epilogue has popped it, the rule may still name its slot.
            has_saved_fp: (self.saved_fp != 0) & (saved_fp >= sp),
        }
    }
}

/// The index of the one that holds so far into a function, among the rows that were compiled for it.
#[inline]
pub fn row_at<Row>(offset: u64, rows: &[Row], start: impl Fn(&Row) -> u32) -> usize {
    rows.partition_point(|row| u64::from(start(row)) <= offset) - 1
}

#[derive(Default)]
pub struct Compiler {
    scratch: Vec<u8>,
    remembered: Vec<State>,
}

#[derive(Clone, Copy, Default)]
struct State {
    /// `None` for an expression.
    cfa: Option<(Register, i64)>,
    return_address: Saved,
    fp: Saved,
    sp: Saved,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Saved {
    #[default]
    Unchanged,
    Undefined,
    At(i64),
    Elsewhere,
}

impl Compiler {
    /// Appends each rule with the offset into the function from which it holds. The first is at zero.
    pub fn compile(&mut self, entry: &FrameEntry, arch: Arch, rules: &mut Vec<(u32, Rule)>) {
        let mut offset = 0;
        if self.run(entry, arch, &mut offset, rules).is_none() {
            rules.push((offset, Rule::of_kind(RuleKind::Slow)));
        }
    }

    fn run(
        &mut self,
        entry: &FrameEntry,
        arch: Arch,
        offset: &mut u32,
        rules: &mut Vec<(u32, Rule)>,
    ) -> Option<()> {
        use CallFrameInstruction as Op;
        let parsed = Parsed::new(entry, arch, &mut self.scratch).ok()?;
        let cie = parsed.fde.cie();
        if cie.is_signal_trampoline() {
            return None;
        }
        let scaled = |factored: i64| factored.wrapping_mul(cie.data_alignment_factor());
        let tracked = [cie.return_address_register().0.into(), arch.fp(), arch.sp()];
        let (mut state, mut initial) = (State::default(), None::<State>);
        self.remembered.clear();

        for mut instructions in parsed.instructions() {
            while let Some(instruction) = instructions.next().ok()? {
                let mut save = |register, saved| state.slot(register, tracked).map(|slot| *slot = saved);
                let mut advance = None;
                match instruction {
                    Op::AdvanceLoc { delta } => {
                        advance = Some(cie.code_alignment_factor().checked_mul(delta.into())?)
                    }
                    Op::SetLoc { address } => {
                        advance = Some(
                            address
                                .checked_sub(parsed.fde.initial_address())?
                                .checked_sub((*offset).into())?,
                        );
                    }
                    Op::DefCfa { register, offset } => state.cfa = Some((register, offset as i64)),
                    Op::DefCfaSf { register, factored_offset } => {
                        state.cfa = Some((register, scaled(factored_offset)))
                    }
                    Op::DefCfaRegister { register } => state.cfa.as_mut()?.0 = register,
                    Op::DefCfaOffset { offset } => state.cfa.as_mut()?.1 = offset as i64,
                    Op::DefCfaOffsetSf { factored_offset } => state.cfa.as_mut()?.1 = scaled(factored_offset),
                    Op::DefCfaExpression { .. } => state.cfa = None,
                    Op::Undefined { register } => _ = save(register, Saved::Undefined),
                    Op::SameValue { register } => _ = save(register, Saved::Unchanged),
                    Op::Offset { register, factored_offset } => {
                        _ = save(register, Saved::At(scaled(factored_offset as i64)))
                    }
                    Op::OffsetExtendedSf { register, factored_offset } => {
                        _ = save(register, Saved::At(scaled(factored_offset)))
                    }
                    Op::ValOffset { register, .. }
                    | Op::ValOffsetSf { register, .. }
                    | Op::Register { dest_register: register, .. }
                    | Op::Expression { register, .. }
                    | Op::ValExpression { register, .. } => _ = save(register, Saved::Elsewhere),
                    Op::Restore { register } => {
                        _ = initial?.slot(register, tracked).and_then(|old| save(register, *old))
                    }
                    Op::RememberState if self.remembered.len() == MAX_REMEMBERED => return None,
                    Op::RememberState => self.remembered.push(state),
                    Op::RestoreState => state = self.remembered.pop()?,
                    Op::ArgsSize { .. } | Op::NegateRaState | Op::Nop => {}
                }
                if let Some(advance @ 1..) = advance {
                    initial?;
                    let next = offset.checked_add(u32::try_from(advance).ok()?)?;
                    rules.push((std::mem::replace(offset, next), state.rule(arch)));
                }
            }
            initial = Some(state);
        }
        rules.push((*offset, state.rule(arch)));
        Some(())
    }
}

impl State {
    #[inline]
    fn slot(&mut self, register: Register, [return_address, fp, sp]: [usize; 3]) -> Option<&mut Saved> {
        match usize::from(register.0) {
            number if number == return_address => Some(&mut self.return_address),
            number if number == fp => Some(&mut self.fp),
            number if number == sp => Some(&mut self.sp),
            _ => None,
        }
    }

    #[inline]
    fn rule(&self, arch: Arch) -> Rule {
        match self.return_address {
            Saved::Undefined => Rule::of_kind(RuleKind::Root),
            _ => self.packed(arch).unwrap_or(Rule::of_kind(RuleKind::Slow)),
        }
    }

    #[inline]
    fn packed(&self, arch: Arch) -> Option<Rule> {
        let words_below = |saved| match saved {
            Saved::At(bytes @ ..0) if bytes % 8 == 0 => Some(bytes / 8),
            _ => None,
        };
        let (register, cfa) = self.cfa.filter(|_| self.sp == Saved::Unchanged)?;
        let kind = match usize::from(register.0) {
            number if number == arch.sp() => RuleKind::FromSp,
            number if number == arch.fp() => RuleKind::FromFp,
            _ => return None,
        };
        Some(Rule {
            cfa: cfa.try_into().ok()?,
            saved_fp: if self.fp == Saved::Unchanged { 0 } else { words_below(self.fp)?.try_into().ok()? },
            return_address: words_below(self.return_address)?.try_into().ok()?,
            kind,
        })
    }
}
