//! What tells one build from another: build ids, content hashes and the checksums of debug links.

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64};
use object::read::elf::NoteIterator;

use super::headers::Headers;
use crate::events::Identity;
use crate::source::{ReadAt, ReadError, read_range};

const BLOCK: usize = 64 << 10;
const MAX_HASHED_BLOCKS: u64 = 256;
const MAX_NOTES: usize = 64;

pub(super) fn build_id(source: &dyn ReadAt, headers: &Headers) -> Option<Vec<u8>> {
    note(source, headers, elf::ELF_NOTE_GNU, elf::NT_GNU_BUILD_ID)
}

/// The first such note that is not all zeros.
pub(super) fn note(
    source: &dyn ReadAt,
    headers: &Headers,
    owner: &[u8],
    kind: elf::NoteType,
) -> Option<Vec<u8>> {
    // Sections come first, because the program headers of a debug file describe another file.
    let sections = headers.sections.iter().filter(|section| section.kind == elf::SHT_NOTE);
    let programs = headers.programs.iter().filter(|program| program.kind == elf::PT_NOTE);
    let places = sections.map(|s| (s.offset, s.size, s.alignment));
    let places = places.chain(programs.map(|p| (p.offset, p.size, p.alignment)));
    places.take(MAX_NOTES).find_map(|(offset, size, alignment)| {
        let bytes = read_range(source, offset, size.min(BLOCK as u64)).ok()?;
        let notes = NoteIterator::<FileHeader64<LE>>::new(LE, alignment, &bytes).ok()?;
        let mut own = notes.map_while(Result::ok).filter(|note| note.name() == owner);
        let id = own.find(|note| note.n_type(LE) == kind)?.desc();
        id.iter().any(|&byte| byte != 0).then(|| id.to_vec())
    })
}

/// perf stores every build id in 20 bytes, padding a shorter one and cutting a longer one.
pub fn same_build_id(own: &[u8], recorded: &[u8]) -> bool {
    own == recorded || (recorded.len() == 20 && own.iter().chain(&[0; 20]).take(20).eq(recorded))
}

/// The MD5 of the little-endian CRC-32s of the file's 64 KiB blocks. Of more than 256 blocks, only 256
/// count, evenly spread from the first to the last, so that recording a large program need not wait.
pub fn content(source: &dyn ReadAt) -> Identity {
    let blocks = block_count(source);
    let hashed = blocks.min(MAX_HASHED_BLOCKS);
    let spread = (0..hashed).map(|index| index * (blocks - 1) / (hashed - 1).max(1));
    let mut hash = md5::Context::new();
    match for_each_block(source, spread, |block| hash.consume(crc32fast::hash(block).to_le_bytes())) {
        Ok(()) => Identity::Content { size: source.size(), hash: hash.finalize().0 },
        Err(_) => Identity::Unknown,
    }
}

/// The checksum by which `.gnu_debuglink` knows its debug file.
pub fn debug_link_checksum(source: &dyn ReadAt) -> Option<u32> {
    let mut checksum = crc32fast::Hasher::new();
    for_each_block(source, 0..block_count(source), |block| checksum.update(block)).ok()?;
    Some(checksum.finalize())
}

fn block_count(source: &dyn ReadAt) -> u64 {
    source.size().div_ceil(BLOCK as u64)
}

fn for_each_block(
    source: &dyn ReadAt,
    numbers: impl Iterator<Item = u64>,
    mut visit: impl FnMut(&[u8]),
) -> Result<(), ReadError> {
    let mut buffer = vec![0; BLOCK];
    for offset in numbers.map(|number| number * BLOCK as u64) {
        let block = &mut buffer[..(source.size() - offset).min(BLOCK as u64) as usize];
        source.read_at(offset, block)?;
        visit(block);
    }
    Ok(())
}
