//! Finds the instructions by which a function is left, and those by which it is called.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::{CallSite, Code, Flow, Instruction};
use crate::address::ElfAddr;
use crate::binary::{Decoded, Elf, disassemble};
use crate::events::Arch;

/// An instruction that may go on elsewhere than at `next`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer {
    pub address: ElfAddr,
    pub next: ElfAddr,
    pub kind: TransferKind,
    /// Where it leads, if the instruction itself says so.
    pub target: Option<ElfAddr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TransferKind {
    Call,
    Jump,
    /// A jump that may or may not be taken.
    Branch,
    Return,
}

/// None unless it is sure where each instruction begins. `has_one_entry` is false for a part of a function.
pub fn transfers(elf: &Elf, function: Range<ElfAddr>, has_one_entry: bool) -> Option<Vec<Transfer>> {
    let code = Code { arch: elf.arch()?, elf };
    // Assembly can have data among its code. But following the code finds no cases of a switch and no handlers.
    let may_catch = elf.section_header(".gcc_except_table").is_some();
    let hides_code = |way: &Transfer| match way.kind {
        TransferKind::Call => may_catch,
        TransferKind::Jump | TransferKind::Branch => !way.target.is_some_and(|it| function.contains(&it)),
        TransferKind::Return => false,
    };
    let followed = code.followed(&function).filter(|ways| has_one_entry && !ways.iter().any(hides_code));
    followed.or_else(|| code.in_a_row(&function))
}

/// The places whose bytes read as a direct call that `is_wanted`. One may lie inside another instruction.
pub fn possible_calls(elf: &Elf, is_wanted: impl Fn(ElfAddr) -> bool) -> Vec<ElfAddr> {
    let mut found = Vec::new();
    for section in elf.sections().iter().filter(|section| section.is_code()) {
        let (Some(arch), Ok(bytes)) = (elf.arch(), elf.bytes_of(section)) else { continue };
        let step = if arch == Arch::X86_64 { 1 } else { 4 };
        for offset in (0..bytes.len()).step_by(step) {
            let address = ElfAddr(section.address.0.wrapping_add(offset as u64));
            found.extend(
                direct_call(arch, &bytes[offset..], address).filter(|&it| is_wanted(it)).map(|_| address),
            );
        }
    }
    found
}

/// Where the call at the start of `bytes` leads.
fn direct_call(arch: Arch, bytes: &[u8], address: ElfAddr) -> Option<ElfAddr> {
    match (arch, bytes) {
        (Arch::X86_64, &[0xe8, a, b, c, d, ..]) => Some(ElfAddr(
            address.0.wrapping_add(5).wrapping_add_signed(i32::from_le_bytes([a, b, c, d]).into()),
        )),
        (Arch::Aarch64, &[a, b, c, d, ..]) => {
            match super::aarch64::call_before([0, 0, 0, 0, a, b, c, d], ElfAddr(address.0.wrapping_add(4)))? {
                CallSite::Direct(callee) => Some(callee),
                CallSite::Indirect => None,
            }
        }
        _ => None,
    }
}

impl Code<'_> {
    fn followed(self, function: &Range<ElfAddr>) -> Option<Vec<Transfer>> {
        let (mut found, mut seen, mut pending) = (Vec::new(), FxHashSet::default(), vec![function.start]);
        while let Some(address) = pending.pop() {
            if function.contains(&address) && seen.insert(address) {
                let (next, flow, way) = self.step(address)?;
                pending.extend(matches!(flow, Flow::Next | Flow::Call | Flow::Branch(_)).then_some(next));
                pending.extend(way.filter(|way| way.kind != TransferKind::Call).and_then(|way| way.target));
                found.extend(way);
            }
        }
        Some(found)
    }

    fn in_a_row(self, function: &Range<ElfAddr>) -> Option<Vec<Transfer>> {
        let (mut found, mut address) = (Vec::new(), function.start);
        while address < function.end {
            let (next, _, way) = self.step(address)?;
            found.extend(way);
            address = next;
        }
        (address == function.end).then_some(found)
    }

    fn step(self, address: ElfAddr) -> Option<(ElfAddr, Flow, Option<Transfer>)> {
        let Instruction { length, flow, .. } = self.decode(address)?;
        let next = ElfAddr(address.0.checked_add(length)?);
        let way = match flow {
            Flow::Next => None,
            Flow::Call => Some((TransferKind::Call, self.disassembled(address).target)),
            Flow::Jump(target) => Some((TransferKind::Jump, Some(target))),
            Flow::Branch(target) => Some((TransferKind::Branch, Some(target))),
            Flow::Return | Flow::Stop => self.return_or_jump(address).map(|kind| (kind, None)),
        };
        Some((next, flow, way.map(|(kind, target)| Transfer { address, next, kind, target })))
    }

    /// Unwinding has no need to tell these from each other, or from a trap.
    fn return_or_jump(self, address: ElfAddr) -> Option<TransferKind> {
        let text = self.disassembled(address).text;
        text.split(' ').find_map(|word| match word {
            "ret" | "retaa" | "retab" => Some(TransferKind::Return),
            "jmp" | "br" | "braa" | "brab" | "braaz" | "brabz" => Some(TransferKind::Jump),
            _ => None,
        })
    }

    fn disassembled(self, address: ElfAddr) -> Decoded {
        let mut bytes = [0; 15];
        let length = self.elf.read(address, &mut bytes);
        disassemble(self.arch, &bytes[..length], address)
    }
}
