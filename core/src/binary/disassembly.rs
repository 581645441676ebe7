//! Machine code as text.

use yaxpeax_arch::{Decoder, LengthedInstruction, U8Reader};

use crate::address::ElfAddr;
use crate::events::Arch;

pub struct Decoded {
    pub length: usize,
    pub text: String,
    /// Where a direct call or jump leads.
    pub target: Option<ElfAddr>,
}

/// Bytes that are no instruction are skipped by the smallest step.
pub fn disassemble(arch: Arch, bytes: &[u8], address: ElfAddr) -> Decoded {
    let (text, length, base) = match arch {
        Arch::X86_64 => {
            let instruction = yaxpeax_x86::amd64::InstDecoder::default().decode_slice(bytes).ok();
            let length = instruction.map_or(1, |instruction| instruction.len().to_const());
            (instruction.map(|instruction| instruction.to_string()), length, address.0.wrapping_add(length))
        }
        Arch::Aarch64 => {
            let instruction =
                yaxpeax_arm::armv8::a64::InstDecoder::default().decode(&mut U8Reader::new(bytes));
            let text = instruction.ok().map(|instruction| instruction.to_string());
            let is_page = text.as_ref().is_some_and(|text| text.starts_with("adrp"));
            (text, 4, if is_page { address.0 & !0xfff } else { address.0 })
        }
    };
    let (text, length) = (text.unwrap_or_else(|| "(bad)".into()), length as usize);
    // Both decoders write a relative target last, as `$+0x12` or `$-0x12`.
    let relative = text.split_once('$').and_then(|(head, distance)| {
        let distance = i64::from_str_radix(&distance.replacen("0x", "", 1), 16).ok()?;
        let target = base.wrapping_add_signed(distance);
        Some(Decoded { length, text: format!("{head}{target:#x}"), target: Some(ElfAddr(target)) })
    });
    relative.unwrap_or(Decoded { length, text, target: None })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn branches_show_where_they_lead() {
        for (arch, bytes, text, length) in [
            (Arch::X86_64, &[0x48, 0x01, 0xd8][..], "add rax, rbx", 3),
            (Arch::X86_64, &[0x75, 0xfa], "jnz 0x1230", 2),
            (Arch::X86_64, &[0xe8, 0x07, 0, 0, 0], "call 0x1240", 5),
            (Arch::X86_64, &[0xe8, 0x07], "(bad)", 1),
            (Arch::Aarch64, &[0xff, 0xff, 0xff, 0x97], "bl 0x1230", 4),
            (Arch::Aarch64, &[0x00, 0x00, 0x00, 0xb0], "adrp x0, 0x2000", 4),
            (Arch::Aarch64, &[0xc0, 0x03, 0x5f, 0xd6], "ret", 4),
        ] {
            let decoded = disassemble(arch, bytes, ElfAddr(0x1234));
            assert_eq!((decoded.text.as_str(), decoded.length), (text, length));
        }
    }
}
