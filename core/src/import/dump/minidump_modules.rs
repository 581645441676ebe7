//! Where a minidump's modules have their code, and which files they are.

use std::ops::Range;

use minidump::{CodeView, MinidumpModule, MinidumpModuleList};

use super::{MappedCode, without_file};
use crate::address::ElfAddr;
use crate::binary::{Elf, FileFinder, ModuleFiles};
use crate::events::{Identity, Module, ModuleKind, Segment, is_anonymous};
use crate::source::read_range;

const VDSO_NAMES: [&str; 4] = ["linux-gate.so", "linux-gate.so.1", "linux-vdso.so.1", Module::VDSO];
/// The size of what stands in for a missing build id, and how much code it is made from.
const HASH_BYTES: usize = 16;
const HASHED_BYTES: u64 = 4096;

/// A line of /proc/PID/maps.
struct Line<'a> {
    addresses: Range<u64>,
    is_executable: bool,
    offset: u64,
    path: &'a str,
}

/// `maps` is the copy of /proc/PID/maps that most writers add.
pub fn place(modules: &MinidumpModuleList, maps: &[u8], pid: u32, finder: &dyn FileFinder) -> MappedCode {
    let mut lines: Vec<Line> = maps.split(|&byte| byte == b'\n').filter_map(Line::parse).collect();
    lines.sort_by_key(|line| line.addresses.start);
    let mut code = MappedCode::default();
    let is_generated =
        |line: &&Line| line.is_executable && is_anonymous(line.path.as_bytes()) && line.path != "[stack]";
    code.map_generated(pid, lines.iter().filter(is_generated).map(|line| line.addresses.clone()));

    for listed in modules.by_addr() {
        let (start, size) = (listed.raw.base_of_image, u64::from(listed.raw.size_of_image));
        let (mut module, files) = identify(listed, finder);
        let [first, end] =
            [start, start.saturating_add(size)].map(|at| lines.partition_point(|it| it.addresses.start < at));
        let own = &lines[first..end];
        // A library inside an Android package has the offsets of that.
        if own.iter().any(|line| line.is_executable && !line.path.ends_with(".apk")) {
            let module = code.declare(module, files);
            own.iter()
                .filter(|line| line.is_executable)
                .for_each(|line| code.map(&line.addresses, line.offset, module));
        } else if own.is_empty() || own.iter().any(|line| line.is_executable) {
            // Libraries are linked to begin at zero, and programs anywhere.
            let is_program = modules.main_module().is_some_and(|main| main.raw.base_of_image == start);
            let program = is_program
                .then(|| files.clone().unwrap_or_else(|| ModuleFiles::find(&module, finder)).binary);
            module.segments = vec![Segment::by_address(
                program.flatten().map_or(ElfAddr(0), |elf| elf.first_address()),
                size,
            )];
            let module = code.declare(module, files);
            code.map(&(start..start.saturating_add(size)), 0, module);
        }
    }
    code
}

fn identify(listed: &MinidumpModule, finder: &dyn FileFinder) -> (Module, Option<ModuleFiles>) {
    let module = match listed.name.as_str() {
        name if VDSO_NAMES.contains(&name) => without_file(ModuleKind::Vdso, Module::VDSO),
        name => without_file(ModuleKind::File, name.strip_suffix(" (deleted)").unwrap_or(name)),
    };
    let id = match &listed.codeview_info {
        Some(CodeView::Elf(record)) if record.build_id.iter().any(|&byte| byte != 0) => &record.build_id,
        _ => return (module, None),
    };
    // Many builds have the same hash, so such a file counts as matched by its name.
    let by_hash =
        (id.len() == HASH_BYTES).then(|| ModuleFiles::find_where(&module, finder, |elf| has_hash(elf, id)));
    match by_hash.filter(|files| files.binary.is_some()) {
        Some(files) => (module, Some(files)),
        None => (Module { identity: Identity::BuildId(id.clone()), ..module }, None),
    }
}

/// For a file without a build id, writers fold the start of its code by XOR: Breakpad that of `.text`, and
/// minidump-writer that of the first section with code.
fn has_hash(elf: &Elf, expected: &[u8]) -> bool {
    let sections = [elf.section_header(".text"), elf.sections().iter().find(|section| section.is_code())];
    let mut starts = sections
        .into_iter()
        .flatten()
        .flat_map(|it| read_range(&**elf.source(), it.offset, it.size.min(HASHED_BYTES)));
    let folded = |bytes: Vec<u8>| {
        let mut hash = [0; HASH_BYTES];
        bytes.iter().enumerate().for_each(|(index, byte)| hash[index % HASH_BYTES] ^= byte);
        hash
    };
    elf.build_id().is_none() && starts.any(|bytes| folded(bytes) == expected)
}

impl Line<'_> {
    fn parse(line: &[u8]) -> Option<Line<'_>> {
        let mut fields = str::from_utf8(line).ok()?.splitn(6, ' ');
        let number = |digits| u64::from_str_radix(digits, 16).ok();
        let (start, end) = fields.next()?.split_once('-')?;
        Some(Line {
            addresses: number(start)?..number(end)?,
            is_executable: fields.next()?.contains('x'),
            offset: number(fields.next()?)?,
            path: fields.nth(2).unwrap_or_default().trim_start(),
        })
    }
}
