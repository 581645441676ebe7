//! Which source file each local function came from. A symbol table lists them after their file's name.

use object::elf::{self, Sym64};
use object::read::elf::Sym;
use object::{LittleEndian as LE, pod};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{CHUNK, MAX_NAME};
use crate::address::ElfAddr;
use crate::binary::{Elf, ModuleFiles, Paged};
use crate::source::read_range;

/// For those of the functions at `starts` that are local.
pub fn origins(files: &ModuleFiles, starts: &FxHashSet<ElfAddr>) -> FxHashMap<ElfAddr, String> {
    files.iter().filter(|elf| elf.is_64()).find_map(|elf| read(elf, starts)).unwrap_or_default()
}

fn read(elf: &Elf, starts: &FxHashSet<ElfAddr>) -> Option<FxHashMap<ElfAddr, String>> {
    let header = elf.section_header(".symtab")?;
    let strings = Paged::new(elf.source_of(elf.sections().get(header.link as usize)?).ok()?);
    let source = elf.source_of(header).ok()?;
    let (mut origins, mut file) = (FxHashMap::default(), 0);
    for offset in (0..source.size()).step_by(CHUNK as usize) {
        let chunk = read_range(&*source, offset, CHUNK.min(source.size() - offset)).ok()?;
        for symbol in pod::slice_from_bytes::<Sym64<LE>>(&chunk, chunk.len() / size_of::<Sym64<LE>>()).ok()?.0
        {
            let start = ElfAddr(symbol.st_value(LE));
            match symbol.st_type() {
                // The local symbols come first.
                _ if symbol.st_bind() != elf::STB_LOCAL => return Some(origins),
                elf::STT_FILE => file = symbol.st_name(LE),
                elf::STT_FUNC if file != 0 && starts.contains(&start) => {
                    let name = strings.string(file.into(), MAX_NAME);
                    origins.insert(start, String::from_utf8_lossy(&name).into_owned());
                }
                _ => {}
            }
        }
    }
    Some(origins)
}
