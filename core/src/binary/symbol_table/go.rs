//! The function table of the Go runtime, which outlives `-ldflags=-s`.
//!
//! The table counts from the start of Go's code, which the linker may have put after C. Only the runtime's
//! record of the module says where that is, so a table is used only with a record that agrees with it.

use std::ops::Range;

use object::elf::{self, Rela64};
use object::{LittleEndian as LE, pod};

use super::CHUNK;
use crate::address::ElfAddr;
use crate::binary::{Elf, Paged, slice};
use crate::events::Segment;
use crate::source::{Source, read_range};

/// Of the layouts since Go 1.18, which agree in all that is read here.
const MAGICS: [u32; 2] = [0xffff_fff0, 0xffff_fff1];
/// What all those headers have from their second byte on.
const SIGN: &[u8] = b"\xff\xff\xff\0\0";
/// The words of `runtime.moduledata` that point at the names, at the ends of the functions, and at the code.
const NAMES: u64 = 1;
const FIRST_PC: u64 = 20;
const END_PC: u64 = 21;
const TEXT: u64 = 22;
/// How many places are tried for a table, and for its record. A program has one of each.
const MAX_TRIES: usize = 8;
/// A damaged file can claim thousands, each as large as itself.
const MAX_SEGMENTS: usize = 16;

pub struct FunctionTable {
    pub names: Source,
    /// Each function's addresses, and the offset of its name.
    pub functions: Vec<(Range<u64>, u32)>,
}

impl FunctionTable {
    pub fn read(elf: &Elf) -> Option<FunctionTable> {
        let section = [".gopclntab", ".data.rel.ro.gopclntab"].iter().find_map(|name| elf.section(name));
        match section {
            _ if !elf.is_64() => None,
            Some(section) => FunctionTable::at(elf, section.address),
            // An external linker may merge the table into another section.
            None if elf.is_go() => {
                let places = elf.loaded().take(MAX_SEGMENTS).flat_map(|segment| find(elf, segment, SIGN));
                let places = places.map(|address| ElfAddr(address.wrapping_sub(1)));
                places
                    .filter(|&it| is_header(elf, it))
                    .take(MAX_TRIES)
                    .find_map(|it| FunctionTable::at(elf, it))
            }
            None => None,
        }
    }

    fn at(elf: &Elf, address: ElfAddr) -> Option<FunctionTable> {
        let table = Paged::new(elf.source_from(address).filter(|_| is_header(elf, address))?);
        let number = |offset: u64, size: usize| {
            let mut bytes = [0; 8];
            (table.read(offset, &mut bytes[..size]) == size).then(|| u64::from_le_bytes(bytes))
        };
        let (count, names, names_end, index) =
            (number(8, 8)?, number(32, 8)?, number(40, 8)?, number(64, 8)?);
        // A row holds where the code and the record of a function start; a last one ends the code.
        let rows = read_range(&**table.source(), index, count.checked_mul(8)?.checked_add(4)?).ok()?;
        let rows: Vec<u64> = rows.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word).into()).collect();
        let text = start_of_code(elf, address.0, names, *rows.first()?..*rows.last()?)?;
        let function = |row: &[u64]| {
            let name = number(index + row[1] + 4, 4)? as u32;
            Some((text.checked_add(row[0])?..text.checked_add(row[2])?, name))
        };
        let functions = rows.windows(3).step_by(2).filter_map(function).collect();
        Some(FunctionTable { names: slice(table.source(), names, names_end.checked_sub(names)?)?, functions })
    }
}

/// After the magic come two zeros, the least size of an instruction, and the size of a pointer.
fn is_header(elf: &Elf, address: ElfAddr) -> bool {
    let bytes = stored_word(elf, address.0).to_le_bytes();
    matches!(bytes, [a, b, c, d, 0, 0, 1 | 2 | 4, 8] if MAGICS.contains(&u32::from_le_bytes([a, b, c, d])))
}

/// The module's record begins with the address of the table. `code` is what the table's offsets span.
fn start_of_code(elf: &Elf, table: u64, names: u64, code: Range<u64>) -> Option<u64> {
    let check = |record: u64, word_at: &dyn Fn(u64) -> u64| {
        let field = |index: u64| word_at(record.wrapping_add(8 * index));
        let text = field(TEXT);
        let expected =
            [table.wrapping_add(names), text.wrapping_add(code.start), text.wrapping_add(code.end)];
        ([NAMES, FIRST_PC, END_PC].map(field) == expected).then_some(text)
    };
    let pointer = table.to_le_bytes();
    // The record is among the data, which come last.
    let stored = elf.loaded().rev().take(MAX_SEGMENTS).flat_map(|segment| find(elf, segment, &pointer));
    stored.take(MAX_TRIES).find_map(|record| check(record, &|address| stored_word(elf, address))).or_else(
        || {
            // lld leaves pointers empty, for the loader to fill in.
            let pointers = relocated_pointers(elf);
            let word_at = |address| pointers.iter().find(|it| it.0 == address).map_or(0, |it| it.1);
            pointers.iter().filter(|it| it.1 == table).take(MAX_TRIES).find_map(|it| check(it.0, &word_at))
        },
    )
}

fn stored_word(elf: &Elf, address: u64) -> u64 {
    let mut bytes = [0; 8];
    elf.read(ElfAddr(address), &mut bytes);
    u64::from_le_bytes(bytes)
}

/// Where each is, and what it points at.
fn relocated_pointers(elf: &Elf) -> Vec<(u64, u64)> {
    let bytes = elf.section_bytes(".rela.dyn").unwrap_or_default();
    let rows = pod::slice_from_all_bytes::<Rela64<LE>>(&bytes).unwrap_or_default().iter();
    let is_relative = |row: &&Rela64<LE>| {
        [elf::R_X86_64_RELATIVE, elf::R_AARCH64_RELATIVE].contains(&row.r_type(LE, false))
    };
    rows.filter(is_relative).map(|row| (row.r_offset.get(LE), row.r_addend.get(LE) as u64)).collect()
}

/// The addresses in a segment at which `needle` stands. It lies within an aligned word, so no chunk splits it.
fn find(elf: &Elf, segment: Segment, needle: &[u8]) -> impl Iterator<Item = u64> {
    let end = segment.address.0.saturating_add(segment.size.min(elf.source().size()));
    (segment.address.0.saturating_add(7) & !7..end).step_by(CHUNK as usize).flat_map(move |start| {
        let mut chunk = vec![0; CHUNK as usize];
        let length = elf.read(ElfAddr(start), &mut chunk);
        Vec::from_iter(
            memchr::memmem::find_iter(&chunk[..length], needle).map(|at| start.wrapping_add(at as u64)),
        )
    })
}
