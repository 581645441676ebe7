//! The sections that program headers imply, for a file that has no section headers.

use object::elf::{self, FileHeader32, FileHeader64, Sym32, Sym64};
use object::read::elf::GnuHashTable;
use object::{LittleEndian as LE, pod};

use super::headers::{Headers, SectionHeader};
use crate::address::ElfAddr;
use crate::source::{ReadAt, read_range};

/// Each symbol is looked for in all of them, and a real file has a dozen.
const MAX_PROGRAMS: usize = 64;
const MAX_DYNAMIC: u64 = 64 << 10;
/// A hash table does not state its size. This is enough for millions of symbols.
const MAX_HASH_TABLE: u64 = 16 << 20;

/// The first is `.dynstr` if there is one, so that every link leads there.
pub(super) fn sections(source: &dyn ReadAt, headers: &Headers) -> Vec<SectionHeader> {
    let mut sections = dynamic_tables(source, headers).unwrap_or_default();
    for program in headers.programs.iter().take(MAX_PROGRAMS) {
        let (name, flags) = match program.kind {
            elf::PT_LOAD if program.executable => ("", elf::SHF_EXECINSTR),
            elf::PT_INTERP => (".interp", elf::SHF_ALLOC),
            elf::PT_DYNAMIC => (".dynamic", elf::SHF_ALLOC),
            _ => continue,
        };
        sections
            .push(SectionHeader { flags, ..section(name, program.address, program.offset, program.size) });
    }
    sections
}

fn dynamic_tables(source: &dyn ReadAt, headers: &Headers) -> Option<Vec<SectionHeader>> {
    let dynamic = headers.programs.iter().find(|program| program.kind == elf::PT_DYNAMIC)?;
    let bytes = read_range(source, dynamic.offset, dynamic.size.min(MAX_DYNAMIC)).ok()?;
    let number = |bytes: &[u8]| bytes.iter().rev().fold(0, |sum, &byte| sum << 8 | u64::from(byte));
    let word = if headers.is_64 { 8 } else { 4 };
    let entries = bytes.chunks_exact(2 * word).map(|entry| (number(&entry[..word]), number(&entry[word..])));
    let entries: Vec<_> = entries.take_while(|entry| entry.0 != 0).collect();
    let value = |tag: elf::DynamicTag| entries.iter().find(|it| it.0 == tag.0 as u64).map(|it| it.1);
    let table = |name, tag, size: u64| {
        let address = value(tag)?;
        let (offset, left) = headers.place_of(ElfAddr(address))?;
        Some(section(name, address, offset, size.min(left)))
    };
    let bytes_at =
        |tag, size| table("", tag, size).and_then(|it| read_range(source, it.offset, it.size).ok());

    // Only the hash tables tell how many symbols there are.
    let count = match bytes_at(elf::DT_HASH, 8) {
        Some(header) => Some(pod::from_bytes::<elf::HashHeader<LE>>(&header).ok()?.0.chain_count.get(LE)),
        None => bytes_at(elf::DT_GNU_HASH, MAX_HASH_TABLE).and_then(|bytes| match headers.is_64 {
            true => GnuHashTable::<FileHeader64<LE>>::parse(LE, &bytes).ok()?.symbol_table_length(LE),
            false => GnuHashTable::<FileHeader32<LE>>::parse(LE, &bytes).ok()?.symbol_table_length(LE),
        }),
    };
    let count = u64::from(count.unwrap_or(0));
    let symbol_size = if headers.is_64 { size_of::<Sym64<LE>>() } else { size_of::<Sym32<LE>>() };
    let tables = [
        Some(table(".dynstr", elf::DT_STRTAB, value(elf::DT_STRSZ)?)?),
        table(".dynsym", elf::DT_SYMTAB, count * symbol_size as u64),
        table(".gnu.version", elf::DT_VERSYM, count * 2),
        value(elf::DT_RELASZ).and_then(|size| table(".rela.dyn", elf::DT_RELA, size)),
    ];
    Some(tables.into_iter().flatten().collect())
}

fn section(name: &str, address: u64, offset: u64, size: u64) -> SectionHeader {
    SectionHeader {
        name: name.into(),
        kind: elf::SHT_PROGBITS,
        flags: elf::SHF_ALLOC,
        address: ElfAddr(address),
        offset,
        size,
        link: 0,
        alignment: 1,
    }
}
