//! A precise event gives the address of an instruction, with the registers as that instruction left them.

use super::sites::{Site, SiteTable};
use crate::address::FileOffset;
use crate::binary::machine::Outcome;
use crate::events::{Code, Registers, Word};

/// A site and registers that agree, from which the callers of `leaf` follow. None after a return, which has
/// taken the caller's address off the stack.
#[cold]
pub(super) fn start(sites: &mut SiteTable, leaf: Site, sampled: &Registers) -> Option<(Site, Registers)> {
    let (code, sp, mut registers) = (sites.code(leaf), sites.arch.sp(), sampled.clone());
    match sites.modules[code.module.0 as usize].outcome(code.offset) {
        Some(Outcome::Advances(length)) => {
            let next = Code { offset: FileOffset(code.offset.0.wrapping_add(length)), ..code };
            return Some((Site::new(sites.intern(next), false), registers));
        }
        Some(Outcome::Calls) => registers.set(sp, sampled.get(sp).map(|sp| Word(sp.0.wrapping_add(8)))),
        Some(Outcome::Returns) => return None,
        Some(Outcome::Jumps) | None => {}
    }
    Some((leaf, registers))
}
