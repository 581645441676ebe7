//! Reads machine code, to tell what CFI does not: whether an address follows a call, and what frame
//! a function without CFI has built.

mod aarch64;
mod layouts;
mod simulate;
#[cfg(feature = "profiles")]
pub(super) mod transfers;
mod x86_64;

pub use layouts::{FRAME_RECORD, at_entry, return_address_at};

use std::ops::Range;

use super::Elf;
use crate::address::ElfAddr;
use crate::events::{Arch, FrameLayout};

/// Whether `code` begins with the return from a signal's handler.
#[cfg(feature = "profiles")]
pub fn begins_signal_return(arch: Arch, code: &[u8]) -> bool {
    let patterns = if arch == Arch::X86_64 { x86_64::SIGNAL_RETURNS } else { aarch64::SIGNAL_RETURNS };
    patterns.iter().any(|pattern| code.starts_with(pattern))
}

/// The code of one binary.
#[derive(Clone, Copy)]
pub(super) struct Code<'a> {
    pub(super) arch: Arch,
    pub(super) elf: &'a Elf,
}

/// The call instruction before a return address.
pub(super) enum CallSite {
    Direct(ElfAddr),
    Indirect,
}

/// What running one instruction does to the frame that it is in.
#[derive(Clone, Copy)]
pub enum Outcome {
    /// It goes on to the instruction this many bytes ahead.
    Advances(u64),
    Jumps,
    Calls,
    Returns,
}

/// What an instruction does to the stack pointer, the frame pointer and the return address.
struct Instruction {
    length: u64,
    effects: Vec<Effect>,
    flow: Flow,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Effect {
    AddToSp(i64),
    /// A size too large for one instruction goes into a register first, and is then added or subtracted.
    SetRegister(u32, i64),
    AddRegisterToSp(u32, i64),
    SpFromFp(i64),
    FpFromSp(i64),
    /// To or from this many bytes above the stack pointer.
    Store(Kept, i64),
    Load(Kept, i64),
    Overwrite(Kept),
    LoseSp,
}

/// The two values that a function must give back to its caller.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Kept {
    Fp,
    ReturnAddress,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flow {
    Next,
    Call,
    Jump(ElfAddr),
    Branch(ElfAddr),
    /// Also a tail call through a table, which leaves the same stack.
    Return,
    /// A trap, or a jump to somewhere unknown.
    Stop,
}

impl Code<'_> {
    pub(super) fn call_before(self, address: ElfAddr) -> Option<CallSite> {
        let before = self.bytes(ElfAddr(address.0.checked_sub(8)?))?;
        match self.arch {
            Arch::X86_64 => x86_64::call_before(before, address),
            Arch::Aarch64 => aarch64::call_before(before, address),
        }
    }

    /// Only for x86-64.
    pub(super) fn outcome(self, address: ElfAddr) -> Option<Outcome> {
        /// A jump through a table is longer.
        const LONGEST_RETURN: u64 = 4;
        let Instruction { length, flow, .. } = self.decode(address).filter(|_| self.arch == Arch::X86_64)?;
        Some(match flow {
            Flow::Next => Outcome::Advances(length),
            Flow::Call => Outcome::Calls,
            Flow::Return if length <= LONGEST_RETURN => Outcome::Returns,
            Flow::Return | Flow::Jump(_) | Flow::Branch(_) | Flow::Stop => Outcome::Jumps,
        })
    }

    pub(super) fn is_signal_return(self, address: ElfAddr) -> bool {
        let (patterns, system_call) = match self.arch {
            Arch::X86_64 => (x86_64::SIGNAL_RETURNS, 2),
            Arch::Aarch64 => (aarch64::SIGNAL_RETURNS, 4),
        };
        let mut around = [0; 24];
        self.elf.read(ElfAddr(address.0.wrapping_sub(8)), &mut around);
        // The address is at either of the trampoline's two instructions.
        let mut placed =
            patterns.iter().flat_map(|pattern| [(pattern, 8), (pattern, 8 + system_call - pattern.len())]);
        placed.any(|(pattern, at)| around[at..].starts_with(pattern))
    }

    /// Whether the frame pointer is zeroed shortly before `address`.
    pub(super) fn clears_fp_before(self, address: ElfAddr) -> bool {
        let patterns = match self.arch {
            Arch::X86_64 => x86_64::CLEARS_FP,
            Arch::Aarch64 => aarch64::CLEARS_FP,
        };
        let before = self.bytes::<32>(ElfAddr(address.0.saturating_sub(32))).unwrap_or_default();
        patterns.iter().any(|pattern| memchr::memmem::find(&before, pattern).is_some())
    }

    /// The frame at `address`: by how the code will undo it, or else by how `function` built it.
    pub(super) fn layout(self, address: ElfAddr, function: Option<Range<ElfAddr>>) -> Option<FrameLayout> {
        simulate::until_return(self, address, function.as_ref().map(|function| function.end))
            .or_else(|| simulate::prologue(self, function?.start, address))
    }

    /// Whether the function at `start` points the frame pointer at its own frame.
    pub(super) fn keeps_frame_pointer(self, start: ElfAddr) -> bool {
        simulate::prologue(self, start, ElfAddr(u64::MAX)).is_some_and(|layout| layout.from_fp)
    }

    /// Where a routine ends that makes a call and never returns, as one at an entry point does.
    pub(super) fn end_of_start_routine(self, start: ElfAddr) -> Option<ElfAddr> {
        let (mut address, mut calls) = (start, false);
        for _ in 0..64 {
            let instruction = self.decode(address)?;
            address.0 = address.0.checked_add(instruction.length)?;
            match instruction.flow {
                // Nothing need follow the last call, so its callee may.
                Flow::Call
                    if let Some(CallSite::Direct(callee)) = self.call_before(address)
                        && callee.0.wrapping_sub(address.0) < 16 =>
                {
                    return Some(address);
                }
                Flow::Call => calls = true,
                Flow::Next | Flow::Branch(_) => {}
                Flow::Jump(_) | Flow::Return | Flow::Stop => break,
            }
        }
        calls.then_some(address)
    }

    fn decode(self, address: ElfAddr) -> Option<Instruction> {
        match self.arch {
            Arch::X86_64 => {
                let mut bytes = [0; 15];
                let length = self.elf.read(address, &mut bytes);
                x86_64::decode(&bytes[..length], address)
            }
            Arch::Aarch64 => Some(aarch64::decode(u32::from_le_bytes(self.bytes(address)?), address)),
        }
    }

    fn bytes<const N: usize>(self, address: ElfAddr) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        (self.elf.read(address, &mut bytes) == N).then_some(bytes)
    }
}
