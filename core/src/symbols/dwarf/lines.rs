//! A unit's line table and the paths of its source files.

use gimli::{Range, Reader, Section};

use super::bytes::Bytes;
use super::calls::{is_discarded, within};
use super::units::{Dwarf, Unit};
use crate::profile::SourceFile;

/// The number of the file and the line of each of the sorted `addresses`.
pub fn find(unit: &Unit<'_>, addresses: &[u64]) -> Vec<Option<(u64, u32)>> {
    let mut found = vec![None; addresses.len()];
    let Some(program) = unit.line_program.clone() else { return found };
    let mut rows = program.rows();
    let mut previous: Option<(u64, (u64, u32))> = None;
    // The first address that the current sequence has not passed yet.
    let mut next = 0;
    let mut missing = addresses.len();
    while missing > 0
        && let Ok(Some((_, row))) = rows.next_row()
    {
        match previous {
            None if is_discarded(row.address()) => next = addresses.len(),
            None => next = addresses.partition_point(|&address| address < row.address()),
            Some((begin, place)) if addresses.get(next).is_some_and(|&address| address < row.address()) => {
                let held = within(addresses, &Range { begin, end: row.address() });
                next = held.end;
                for own in found[held].iter_mut().filter(|own| own.is_none()) {
                    *own = Some(place);
                    missing -= 1;
                }
            }
            Some(_) => {}
        }
        let place = (row.file_index(), row.line().map_or(0, |line| line.get() as u32));
        previous = (!row.end_sequence()).then_some((row.address(), place));
    }
    found
}

/// The whole table of one unit, for looking up ranges. addr2line is shown that unit alone, because it
/// would open every unit that it sees.
pub fn table<'a>(dwarf: &Dwarf<'a>, unit: &Unit<'a>) -> Option<addr2line::Context<Bytes<'a>>> {
    let mut entries = *dwarf.debug_info.reader();
    entries.skip(unit.header.offset().0).ok()?;
    let alone = Dwarf {
        debug_info: entries.split(unit.header.length_including_self()).ok()?.into(),
        debug_aranges: entries.split(0).ok()?.into(),
        sup: dwarf.sup.clone(),
        abbreviations_cache: Default::default(),
        ..*dwarf
    };
    addr2line::Context::from_dwarf(alone).ok()
}

pub fn file(dwarf: &Dwarf<'_>, unit: &Unit<'_>, number: u64) -> Option<SourceFile> {
    let header = unit.line_program.as_ref()?.header();
    let file = header.file(number).filter(|_| number != 0 || header.version() >= 5)?;
    let text = |value| dwarf.attr_string(unit, value).ok().and_then(Bytes::text);
    let compiled_in = unit.comp_dir.and_then(Bytes::text).or_else(|| text(header.directory(0)?));
    // Folder 0 is the one in which the compiler ran.
    let folder = file.directory(header).filter(|_| file.directory_index() != 0).and_then(text);
    let mut path = String::new();
    for part in [compiled_in, folder, Some(text(file.path_name())?)].into_iter().flatten() {
        path = if path.is_empty() || part.starts_with('/') { part } else { format!("{path}/{part}") };
    }
    let md5 = Some(*file.md5()).filter(|md5| header.file_has_md5() && *md5 != [0; 16]);
    Some(SourceFile { path: tidy(&path), md5 })
}

/// Resolves `.` and `..`, so that a header has one path however it was included.
pub fn tidy(path: &str) -> String {
    let mut parts: Vec<&str> = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part != ".." || parts.pop_if(|last| *last != "..").is_none() {
            parts.push(part);
        }
    }
    format!("{}{}", if path.starts_with('/') { "/" } else { "" }, parts.join("/"))
}
