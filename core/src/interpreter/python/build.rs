//! What a file says of the CPython in it.

use std::ops::Range;
use std::sync::Arc;

use super::layouts::{self, COOKIE, Layout};
use crate::address::ElfAddr;
use crate::binary::{CfiIndex, Elf, ModuleFiles, defined};
use crate::events::{Arch, INTERPRETER_LOOP, Segment, Symbol};

/// The least level in a version number at which its layout is settled: a release candidate.
const SETTLED: u64 = 0xc;

pub struct Build {
    /// The 11 of 3.11.
    pub(super) minor: u8,
    pub(super) arch: Arch,
    pub(super) layout: Layout,
    pub(super) runtime: ElfAddr,
    pub code: Segment,
    interpreter_loop: Range<ElfAddr>,
}

/// A version or a build whose layout we do not know.
pub struct Unknown;

/// Spares the symbols of all other libraries a search. Any program may have CPython built in.
pub fn may_be_in(file_name: &str) -> bool {
    file_name.starts_with("libpython") || !file_name.contains(".so")
}

impl Build {
    /// None if the file has no CPython.
    pub fn of(elf: &Elf) -> Option<Result<Build, Unknown>> {
        // Every version has this, and none of our rows fits a 32-bit build.
        let arch = elf.arch()?;
        defined(elf, "PyEval_EvalCode")?;
        Some(Build::known(elf, arch).ok_or(Unknown))
    }

    fn known(elf: &Elf, arch: Arch) -> Option<Build> {
        let word = |address: u64| {
            let mut bytes = [0; 8];
            (elf.read(ElfAddr(address), &mut bytes) == 8).then(|| u64::from_le_bytes(bytes))
        };
        let has = |name| defined(elf, name).is_some();
        let minor = match defined(elf, "Py_Version") {
            Some(place) => {
                let version = word(place.start.0)?;
                (version >> 24 == 3 && version >> 4 & 0xf >= SETTLED).then_some((version >> 16) as u8)?
            }
            // Earlier versions show only in the functions that they added.
            None if has("PyGC_Enable") => 10,
            None if has("PyCMethod_New") => 9,
            None => return None,
        };
        let (mut layout, runtime) = (layouts::row(minor)?, defined(elf, "_PyRuntime")?.start);
        if minor >= 13 {
            word(runtime.0).filter(|first| first.to_le_bytes() == *COOKIE)?;
            layout = layout.looked_up(|position| word(runtime.0.checked_add(position)?))?;
        } else if has("_Py_ForgetReference") {
            // A build that traces references has a longer header on each object.
            return None;
        }
        let (code, interpreter_loop) = (*elf.segments().first()?, defined(elf, INTERPRETER_LOOP)?);
        Some(Build { minor, arch, layout, runtime, code, interpreter_loop })
    }

    /// GCC moves the rare paths of the interpreter's loop elsewhere, and a stripped file has no name for them.
    /// They are where its conditional jumps lead.
    pub fn cold_part(&self, elf: &Arc<Elf>) -> Option<Symbol> {
        let Range { start, end } = self.interpreter_loop;
        if self.arch != Arch::X86_64 || elf.section(".symtab").is_some() {
            return None;
        }
        let mut code = vec![0; (end.0 - start.0).min(1 << 20) as usize];
        elf.read(start, &mut code);
        let target = |(bytes, address): (&[u8], u64)| match *bytes {
            [0x0f, 0x80..=0x8f, a, b, c, d] => Some(ElfAddr(
                address.wrapping_add(6).wrapping_add_signed(i32::from_le_bytes([a, b, c, d]).into()),
            )),
            _ => None,
        };
        let outside = |target: &ElfAddr| !self.interpreter_loop.contains(target);
        let mut targets: Vec<_> =
            code.windows(6).zip(start.0..end.0).filter_map(target).filter(outside).collect();
        targets.sort_unstable();
        // Other bytes can look like a jump, but they lead all over the place.
        let files = ModuleFiles { binary: Some(elf.clone()), ..ModuleFiles::default() };
        let entry = CfiIndex::new(&files, self.arch).entry_at(*targets.get(targets.len() / 2)?)?;
        let inside = targets.iter().filter(|target| (entry.start..entry.end).contains(target)).count();
        let name = format!("{INTERPRETER_LOOP}.cold");
        (inside > 8 && 2 * inside > targets.len()).then_some(Symbol {
            start: entry.start,
            end: entry.end,
            name,
        })
    }
}
