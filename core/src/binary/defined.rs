//! Finds symbols by name, data as well as functions.

use std::ops::Range;

use object::elf::Sym64;
use object::read::elf::Sym;
use object::{LittleEndian as LE, pod};

use super::Elf;
use crate::address::ElfAddr;

/// Where a 64-bit file defines the symbol `name`.
pub fn defined(elf: &Elf, name: &str) -> Option<Range<ElfAddr>> {
    let needle = format!("{name}\0");
    [".dynsym", ".symtab"].into_iter().find_map(|table| {
        let table = elf.section_header(table)?;
        let strings = elf.bytes_of(elf.sections().get(table.link as usize)?).ok()?;
        // Most files are asked for a name that they do not have.
        memchr::memmem::find(&strings, needle.as_bytes())?;
        let bytes = elf.bytes_of(table).ok()?;
        let count = bytes.len() / size_of::<Sym64<LE>>();
        let is_it = |symbol: &&Sym64<LE>| {
            let spelled = strings.get(symbol.st_name(LE) as usize..).unwrap_or_default();
            spelled.starts_with(needle.as_bytes()) && !symbol.is_undefined(LE)
        };
        let symbol = pod::slice_from_bytes::<Sym64<LE>>(&bytes, count).ok()?.0.iter().find(is_it)?;
        let start = symbol.st_value(LE);
        Some(ElfAddr(start)..ElfAddr(start.checked_add(symbol.st_size(LE))?))
    })
}
