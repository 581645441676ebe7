//! Walks a stack while it is being recorded, to learn how little of it a reader will need.
//!
//! Invariant: where it lists words, a reader's packed rules read no others that matter on their way.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::cfi::{Rule, RuleKind};
use crate::address::ProcessAddr;
use crate::events::{Arch, Code, Mapping, Needs, RegisterSet, Registers, StackCopy, is_in_reach};
use crate::spaces::Space;

const USUAL_DEPTH: usize = 64;
/// Set in the key of every site, so that none is zero.
const IN_USE: u64 = 1 << 63;

/// Threads can share one, and never wait for each other.
pub struct Scout {
    arch: Arch,
    /// A site can be in only one place, which its key decides. So this never grows.
    remembered: Vec<Place>,
}

#[derive(Default)]
#[repr(align(16))]
struct Place {
    rule: AtomicU64,
    /// The key's hash, mixed with the rule, so that a place which is half rewritten fits no key.
    check: AtomicU64,
}

impl Scout {
    /// It remembers the rules of so many `sites` at most, in 16 bytes each.
    pub fn new(arch: Arch, sites: usize) -> Scout {
        Scout { arch, remembered: (0..sites.max(1)).map(|_| Place::default()).collect() }
    }

    /// As `needs`, but None too at a site whose rule is not remembered.
    pub fn needs_by_known_rules(
        &self,
        registers: &Registers,
        copy: StackCopy,
        space: &Space,
    ) -> Option<Needs> {
        self.needs(registers, copy, space, |_, _| Rule::of_kind(RuleKind::NotCompiled))
    }

    /// None unless packed rules alone lead to a root, or to the end of the copy.
    /// `rule_of` is also told whether the code is returned to.
    pub fn needs(
        &self,
        registers: &Registers,
        copy: StackCopy,
        space: &Space,
        mut rule_of: impl FnMut(Code, bool) -> Rule,
    ) -> Option<Needs> {
        let arch = self.arch;
        let (mut pc, mut sp) = (registers.get(arch.pc())?.0, registers.get(arch.sp())?.0);
        let (mut slots, mut needs_fp) = (Vec::with_capacity(USUAL_DEPTH), false);
        // Where the frame pointer was last saved. Most code uses that register for other things.
        let mut saved_fp = None;
        let mut mapping = None::<&Mapping>;
        loop {
            let address = ProcessAddr(arch.unsigned(pc));
            mapping = mapping.filter(|it| it.contains(address)).or_else(|| space.mapping_at(address));
            let rule = self.rule(mapping?.code_at(address), !slots.is_empty(), &mut rule_of);
            let mut keep_fp = || {
                let fp = saved_fp.map_or_else(|| registers.get(arch.fp()), |slot| copy.word(slot))?.0;
                is_in_reach(fp.wrapping_sub(saved_fp.unwrap_or(copy.start))).then(|| {
                    slots.extend(saved_fp);
                    needs_fp |= saved_fp.is_none();
                    fp
                })
            };
            let base = match rule.kind {
                RuleKind::FromSp => sp,
                RuleKind::FromFp => keep_fp()?,
                RuleKind::Root => break,
                RuleKind::Slow | RuleKind::NotCompiled => return None,
            };
            let frame = rule.slots(base, sp);
            let slot = Some(frame.return_address).filter(|&slot| slot >= sp && slot.is_multiple_of(8))?;
            let Some(return_address) = copy.word(slot) else {
                // The frames that are stitched on may need it. Where it is no pointer, the reader must find zero.
                if keep_fp().is_none() {
                    slots.extend(saved_fp);
                }
                break;
            };
            if frame.has_saved_fp {
                saved_fp = Some(frame.saved_fp);
            }
            slots.push(slot);
            (pc, sp) = (return_address.0, frame.cfa);
        }
        slots.sort_unstable();
        let read = [Some(arch.pc()), needs_fp.then_some(arch.fp())];
        Some(Needs {
            registers: RegisterSet::from_iter(read.into_iter().flatten()),
            slots: Some(slots),
            version: space.version(),
        })
    }

    #[inline]
    fn rule(&self, code: Code, is_return: bool, rule_of: &mut impl FnMut(Code, bool) -> Rule) -> Rule {
        let Some(key) = key_of(code, is_return) else { return Rule::of_kind(RuleKind::Slow) };
        let hash = key.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let place = &self.remembered[(((hash >> 32) * self.remembered.len() as u64) >> 32) as usize];
        let remembered = place.rule.load(Relaxed);
        if place.check.load(Relaxed) == hash ^ remembered {
            return Rule::from_bits(remembered);
        }
        let rule = rule_of(code, is_return);
        if rule.kind != RuleKind::NotCompiled {
            place.rule.store(rule.to_bits(), Relaxed);
            place.check.store(hash ^ rule.to_bits(), Relaxed);
        }
        rule
    }
}

/// None for code beyond the first gigabyte of its file.
fn key_of(code: Code, is_return: bool) -> Option<u64> {
    let site = (code.offset.0 < 1 << 30).then(|| code.offset.0 << 1 | u64::from(is_return))?;
    Some(IN_USE | u64::from(code.module.0) << 31 | site)
}
