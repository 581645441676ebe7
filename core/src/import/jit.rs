//! The names that JIT compilers publish for perf in `/tmp/perf-PID.map` and `jit-PID.dump`, and the
//! latter's CFI.
//!
//! Both files grow while the program runs, so they are parsed in pieces cut at any byte.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::address::ElfAddr;
use crate::binary::cfi::parse::Parsed;
use crate::binary::{FileFinder, MAX_NAME, Role, Wanted};
use crate::events::{Arch, CfiSection, FrameEntry, Identity, Symbol};
use crate::source::read_range;

const JITDUMP_MAGIC: &[u8] = b"DTiJ";
const JITDUMP_CODE_LOAD: u32 = 0;
const JITDUMP_CODE_MOVE: u32 = 1;
const JITDUMP_UNWINDING_INFO: u32 = 4;
const CHUNK: u64 = 1 << 20;
/// No more of a line or a record than this is kept; the rest is a name's tail or machine code.
const MAX_KEPT: usize = MAX_NAME + 64;

/// The names in one file, of either kind. Code takes the place of older code that it overlaps.
#[derive(Default)]
pub struct JitSymbols {
    /// By their starts. They never overlap.
    functions: BTreeMap<u64, Function>,
    /// The `.eh_frame` of the code that is loaded next.
    next_cfi: Option<Arc<[u8]>>,
    format: Format,
    /// The start of the line or record that is not complete yet.
    pending: Vec<u8>,
    /// How long that record is so far.
    received: usize,
    /// Gathered only for a caller who asked.
    replaced: Option<Vec<Replaced>>,
}

#[derive(Clone)]
struct Function {
    end: u64,
    name: Arc<str>,
    /// Its `.eh_frame`, and where the code began that this describes.
    cfi: Option<(u64, Arc<[u8]>)>,
}

/// Code that gave way to code of another name, or with other CFI.
#[derive(Debug, PartialEq, Eq)]
pub struct Replaced {
    /// When, by the jitdump's clock. A perf map does not say.
    pub time: Option<u64>,
    /// The old name, for just the addresses that it lost.
    pub old: Symbol,
    pub old_cfi: Option<FrameEntry>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Format {
    #[default]
    PerfMap,
    JitdumpHeader,
    JitdumpRecords,
    /// After a record without a valid length, the next one cannot be found.
    Damaged,
}

impl JitSymbols {
    pub fn perf_map() -> JitSymbols {
        JitSymbols::default()
    }

    pub fn jitdump() -> JitSymbols {
        JitSymbols { format: Format::JitdumpHeader, ..Default::default() }
    }

    /// The names at `addresses` in a process's two files, as far as `finder` has them.
    pub(crate) fn find(
        jitdump: Option<String>,
        perf_map: String,
        addresses: &[ElfAddr],
        finder: &dyn FileFinder,
    ) -> Vec<Symbol> {
        let jitdump = jitdump.map(|path| (JitSymbols::jitdump(), path));
        let tables = jitdump.into_iter().chain([(JitSymbols::perf_map(), perf_map)]).filter_map(
            |(mut table, path)| {
                let wanted =
                    Wanted { role: Role::JitSymbols, identity: Identity::Unknown, paths: vec![path] };
                let file = finder.candidates(&wanted).next()?;
                let chunk = |offset| read_range(&*file, offset, CHUNK.min(file.size() - offset)).ok();
                (0..file.size())
                    .step_by(CHUNK as usize)
                    .map_while(chunk)
                    .for_each(|bytes| table.feed(&bytes));
                table.finish();
                Some(table)
            },
        );
        let tables: Vec<_> = tables.collect();
        let symbols = addresses.iter().filter_map(|&address| tables.iter().find_map(|t| t.lookup(address)));
        let mut symbols: Vec<_> = symbols.collect();
        symbols.dedup();
        symbols
    }

    /// Takes the next bytes of the file.
    pub fn feed(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let taken = match self.format {
                Format::PerfMap => self.feed_line(bytes),
                Format::JitdumpHeader | Format::JitdumpRecords => self.feed_record(bytes),
                Format::Damaged => bytes.len(),
            };
            bytes = &bytes[taken..];
        }
    }

    /// Says that the file will not grow, so that a last line without a newline counts.
    pub fn finish(&mut self) {
        if self.format == Format::PerfMap {
            self.feed_line(b"\n");
        }
    }

    /// Takes the next bytes of the file, and tells what they replaced.
    pub fn feed_replacing(&mut self, bytes: &[u8]) -> Vec<Replaced> {
        self.replaced = Some(Vec::new());
        self.feed(bytes);
        self.replaced.take().unwrap_or_default()
    }

    pub fn lookup(&self, address: ElfAddr) -> Option<Symbol> {
        let (start, Function { end, name, .. }) = self.function_at(address.0)?;
        Some(Symbol { start: ElfAddr(start), end: ElfAddr(*end), name: name.to_string() })
    }

    pub fn knows(&self, address: ElfAddr) -> bool {
        self.function_at(address.0).is_some()
    }

    pub fn cfi_at(&self, address: ElfAddr) -> Option<FrameEntry> {
        self.function_at(address.0)?.1.frame_entry()
    }

    fn function_at(&self, address: u64) -> Option<(u64, &Function)> {
        let (&start, function) = self.functions.range(..=address).next_back()?;
        (address < function.end).then_some((start, function))
    }

    fn keep(&mut self, bytes: &[u8]) {
        self.pending.extend(&bytes[..bytes.len().min(MAX_KEPT - self.pending.len())]);
    }

    fn feed_line(&mut self, bytes: &[u8]) -> usize {
        let end = memchr::memchr(b'\n', bytes);
        self.keep(&bytes[..end.unwrap_or(bytes.len())]);
        let Some(end) = end else { return bytes.len() };
        let line = std::mem::take(&mut self.pending);
        let line = String::from_utf8_lossy(&line);
        if let Some((start, rest)) = split_hex(&line)
            && let Some((size, name)) = split_hex(rest)
        {
            self.insert(start, size, name.trim(), None, None);
        }
        end + 1
    }

    fn feed_record(&mut self, bytes: &[u8]) -> usize {
        // The header and every record state their length within their first 16 bytes.
        const PREFIX: usize = 16;
        let length_at = if self.format == Format::JitdumpHeader { 8 } else { 4 };
        let length = |own: &Self| field(&own.pending, length_at).map_or(0, u32::from_le_bytes) as usize;
        let goal = if self.received < PREFIX { PREFIX } else { length(self) };
        let taken = bytes.len().min(goal - self.received);
        self.keep(&bytes[..taken]);
        self.received += taken;
        if self.received >= PREFIX && length(self) < PREFIX {
            self.format = Format::Damaged;
        } else if self.received >= PREFIX && self.received == length(self) {
            let record = std::mem::take(&mut self.pending);
            self.received = 0;
            match self.format {
                Format::JitdumpRecords => _ = self.apply(&record),
                _ if record.starts_with(JITDUMP_MAGIC) => self.format = Format::JitdumpRecords,
                _ => self.format = Format::Damaged,
            }
        }
        taken
    }

    fn apply(&mut self, record: &[u8]) -> Option<()> {
        let word = |offset| field(record, offset).map(u64::from_le_bytes);
        match u32::from_le_bytes(field(record, 0)?) {
            JITDUMP_CODE_LOAD => {
                let cfi = self.next_cfi.take();
                let name = record.get(56..)?.split(|&byte| byte == 0).next()?;
                self.insert(word(32)?, word(40)?, &String::from_utf8_lossy(name), cfi, word(8));
            }
            // The old place keeps its name too, for the samples taken there.
            JITDUMP_CODE_MOVE => {
                let (from, Function { name, cfi, .. }) = (word(32)?, self.function_at(word(32)?)?.1.clone());
                let cfi = cfi.filter(|cfi| cfi.0 == from).map(|cfi| cfi.1);
                self.insert(word(40)?, word(48)?, &name, cfi, word(8))
            }
            // `.eh_frame_hdr` comes last, and is all that V8 writes for most code.
            JITDUMP_UNWINDING_INFO => {
                let size = usize::try_from(word(16)?.checked_sub(word(24)?)?).ok()?;
                self.next_cfi = record.get(40..)?.get(..size).filter(|_| size > 0).map(Arc::from);
            }
            _ => {}
        }
        Some(())
    }

    fn insert(&mut self, start: u64, size: u64, name: &str, cfi: Option<Arc<[u8]>>, time: Option<u64>) {
        let end = start.saturating_add(size);
        if start == end || name.is_empty() {
            return;
        }
        let cfi = cfi.map(|cfi| (start, cfi));
        // What sticks out on either side of the new code keeps its old name.
        while let Some((&old_start, &Function { end: old_end, .. })) = self.functions.range(..end).next_back()
            && old_end > start
            && let Some(old) = self.functions.remove(&old_start)
        {
            if let Some(replaced) = self.replaced.as_mut().filter(|_| *old.name != *name || old.cfi != cfi) {
                let (start, end) = (ElfAddr(start.max(old_start)), ElfAddr(end.min(old_end)));
                let (old, old_cfi) = (Symbol { start, end, name: old.name.to_string() }, old.frame_entry());
                replaced.push(Replaced { time, old, old_cfi });
            }
            if old_end > end {
                self.functions.insert(end, old.clone());
            }
            if old_start < start {
                self.functions.insert(old_start, Function { end: start, ..old });
            }
        }
        self.functions.insert(start, Function { end, name: name.into(), cfi });
    }
}

impl Function {
    /// Only for a table of one CIE and one FDE. That FDE is the function's, whatever address it states:
    /// runtimes compute it for the place that perf would give the table.
    fn frame_entry(&self) -> Option<FrameEntry> {
        let split_record = |bytes| {
            let length = u32::from_le_bytes(field(bytes, 0)?);
            <[u8]>::split_at_checked(bytes, usize::try_from(length).ok()?.checked_add(4)?)
        };
        let (start, table) = self.cfi.as_ref()?;
        let (cie, rest) = split_record(table)?;
        let (fde, _) = split_record(rest).filter(|(_, after)| after.iter().all(|&byte| byte == 0))?;
        let (start, section) = (ElfAddr(*start), CfiSection::EhFrame);
        let entry = FrameEntry { start, end: start, section, cie: cie.into(), fde: fde.into() };
        // What aarch64 accepts includes all that x86-64 does.
        let length = Parsed::new(&entry, Arch::Aarch64, &mut Vec::new()).ok()?.fde.len();
        Some(FrameEntry { end: ElfAddr(start.0.saturating_add(length).min(self.end)), ..entry })
    }
}

fn field<const N: usize>(record: &[u8], offset: usize) -> Option<[u8; N]> {
    record.get(offset..)?.first_chunk().copied()
}

fn split_hex(text: &str) -> Option<(u64, &str)> {
    let (number, rest) = text.trim_start().split_once([' ', '\t'])?;
    Some((u64::from_str_radix(number.trim_start_matches("0x"), 16).ok()?, rest))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn names(mut symbols: JitSymbols, file: &[u8], piece: usize, addresses: &[u64]) -> String {
        file.chunks(piece).for_each(|piece| symbols.feed(piece));
        let name = |&address: &u64| symbols.lookup(ElfAddr(address)).map_or("-".into(), |symbol| symbol.name);
        addresses.iter().map(name).collect::<Vec<_>>().join("|")
    }

    fn record(kind: u32, words: &[u64], tail: &[u8]) -> Vec<u8> {
        let body: Vec<u8> =
            words.iter().flat_map(|word| word.to_le_bytes()).chain(tail.iter().copied()).collect();
        [&kind.to_le_bytes()[..], &(16 + body.len() as u32).to_le_bytes(), &[0; 8], &body].concat()
    }

    fn jitdump_header() -> Vec<u8> {
        [JITDUMP_MAGIC, &[1, 0, 0, 0, 40, 0, 0, 0], &[0; 28]].concat()
    }

    #[test]
    fn perf_map_in_any_pieces() {
        let file = b"100 30 JS:*old a.js:1\nnonsense\n0x0110 0x10 long Main.run(int)\r\n200 10 unfinished";
        for piece in 1..=file.len() {
            assert_eq!(
                names(JitSymbols::perf_map(), file, piece, &[0xff, 0x10f, 0x110, 0x120, 0x130, 0x200]),
                "-|JS:*old a.js:1|long Main.run(int)|JS:*old a.js:1|-|-"
            );
        }
    }

    #[test]
    fn the_last_line_needs_no_newline_once_the_file_is_complete() {
        let mut symbols = JitSymbols::perf_map();
        symbols.feed(b"100 10 first\n200 10 last");
        symbols.finish();
        assert_eq!(names(symbols, b"", 1, &[0x100, 0x200]), "first|last");
    }

    #[test]
    fn only_another_name_replaces() {
        let old = Symbol { start: ElfAddr(0x18), end: ElfAddr(0x20), name: "a".into() };
        assert_eq!(
            JitSymbols::perf_map().feed_replacing(b"10 10 a\n10 10 a\n18 10 b\n"),
            [Replaced { time: None, old, old_cfi: None }]
        );
    }

    #[test]
    fn jitdump_in_any_pieces() {
        let file = [
            jitdump_header(),
            record(2, &[1, 2], b""),
            record(
                JITDUMP_CODE_LOAD,
                &[0, 0x100, 0x100, 0x10, 1],
                &[&b"first\0"[..], &[0x90; 2 * MAX_KEPT]].concat(),
            ),
            record(3, &[], b""),
            record(JITDUMP_CODE_MOVE, &[0, 0x300, 0x100, 0x300, 0x10, 1], b""),
        ];
        for piece in [1, 7, 16, 4096, usize::MAX] {
            assert_eq!(
                names(JitSymbols::jitdump(), &file.concat(), piece, &[0x10f, 0x110, 0x300]),
                "first|-|first"
            );
        }
    }

    #[test]
    fn an_unwinding_record_is_for_the_next_code_only() {
        let cie = [20, 0, 0, 0, 0, 0, 0, 0, 1, b'z', b'R', 0, 1, 0x78, 16, 1, 0x1b, 12, 7, 8, 0x90, 1, 0, 0];
        let fde = [16, 28, -48_i32 as u32, 11, 0].map(u32::to_le_bytes).concat();
        let unwinding = |table: &[u8]| {
            record(JITDUMP_UNWINDING_INFO, &[table.len() as u64 + 20, 20, 0], &[table, &[1; 20]].concat())
        };
        let load = |start| record(JITDUMP_CODE_LOAD, &[0, start, start, 0x10, 1], b"f\0");
        let table = [&cie, &fde[..]].concat();
        let mut symbols = JitSymbols::jitdump();
        symbols.feed(&[jitdump_header(), unwinding(&table), load(0x100), load(0x200)].concat());
        symbols.feed(&record(JITDUMP_CODE_MOVE, &[0, 0x300, 0x100, 0x300, 0x10, 1], b""));
        let range = |symbols: &JitSymbols, at| symbols.cfi_at(ElfAddr(at)).map(|it| it.start.0..it.end.0);
        let ranges = [0x104, 0x204, 0x304].map(|at| range(&symbols, at));
        assert_eq!(ranges, [Some(0x100..0x10b), None, Some(0x300..0x30b)]);

        // Code of the same name may have another frame.
        let replaced = symbols.feed_replacing(&load(0x100));
        assert_eq!(replaced[0].old_cfi.as_ref().map(|entry| &entry.fde), Some(&fde));
        for length in 0..table.len() {
            symbols.feed(&[unwinding(&table[..length]), load(0x400)].concat());
            assert_eq!(range(&symbols, 0x400), None);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_latest_code_names_each_address(loads in prop::collection::vec((0..40u64, 0..12u64), 0..20)) {
            let lines = loads.iter().enumerate().map(|(index, (start, size))| format!("{start:x} {size:x} {index}\n"));
            let addresses: Vec<u64> = (0..52).collect();
            let latest = addresses.iter().map(|address| {
                let index = loads.iter().rposition(|&(start, size)| (start..start + size).contains(address));
                index.map_or("-".into(), |index| index.to_string())
            });
            let found = names(JitSymbols::perf_map(), lines.collect::<String>().as_bytes(), 5, &addresses);
            prop_assert_eq!(found, latest.collect::<Vec<_>>().join("|"));
        }
    }
}
