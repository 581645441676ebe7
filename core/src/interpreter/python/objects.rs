//! Reads code objects and their strings, each only if it is of the type that it should be.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::build::Build;
use super::lines;
use crate::interpreter::calls::Function;
use crate::memory::Memory;

/// A longer name or path is cut.
const MOST_CHARACTERS: u64 = 1024;
/// A longer table is cut, and the code beyond it has no lines.
const MOST_TABLE_BYTES: u64 = 256 << 10;
/// With more functions than this, they are no longer shared with earlier readings.
const MOST_FUNCTIONS: usize = 1 << 14;

pub struct Objects {
    build: Arc<Build>,
    /// The addresses of the types `code`, `str` and `bytes`, once they have been met. A program that embeds
    /// CPython may hold copies of them, so its symbols do not tell.
    types: [u64; 3],
    functions: FxHashSet<Arc<Function>>,
}

#[derive(Clone, Copy)]
enum Type {
    Code,
    Text,
    Bytes,
}

pub struct Code {
    pub function: Arc<Function>,
    first_line: i32,
    line_table: Vec<u8>,
    /// The last offset and its line, which recursion asks for again and again.
    last: Option<(i64, u32)>,
}

impl Objects {
    pub fn new(build: Arc<Build>) -> Objects {
        Objects { build, types: [0; 3], functions: FxHashSet::default() }
    }

    pub fn code(&mut self, address: u64, memory: &mut impl Memory) -> Option<Code> {
        let layout = self.build.layout;
        self.check(address, Type::Code, memory)?;
        let first_line = memory.int(address + layout.first_line)?;
        let name = self.text(memory.word(address + layout.name)?, memory)?;
        let file = self.text(memory.word(address + layout.file)?, memory)?;
        let line_table = self.bytes(memory.word(address + layout.line_table)?, memory)?;
        let function =
            Function { name, file, unqualified_at: (self.build.minor < 11).then_some(first_line as u32) };
        Some(Code { function: self.shared(function), first_line, line_table, last: None })
    }

    fn shared(&mut self, function: Function) -> Arc<Function> {
        if let Some(known) = self.functions.get(&function) {
            return known.clone();
        }
        if self.functions.len() == MOST_FUNCTIONS {
            self.functions.clear();
        }
        let function = Arc::new(function);
        self.functions.insert(function.clone());
        function
    }

    fn text(&mut self, address: u64, memory: &mut impl Memory) -> Option<String> {
        let (minor, layout) = (self.build.minor, self.build.layout);
        self.check(address, Type::Text, memory)?;
        // The bit fields `kind`, `compact` and `ascii` follow `interned`, which free threads need as a byte.
        let state = memory.int(address + layout.text_state)?
            >> if layout.has_bytecode_for_each_thread() { 8 } else { 2 };
        let (width, is_compact, is_ascii) = (state as usize & 7, state & 8 != 0, state & 16 != 0);
        if !is_compact || ![1, 2, 4].contains(&width) {
            return None;
        }
        let more_fields = match (is_ascii, minor) {
            (true, _) => 0,
            (false, ..12) => 24,
            (false, _) => 16,
        };
        let length = memory.word(address + layout.text_length)?.min(MOST_CHARACTERS);
        let mut bytes = vec![0; length as usize * width];
        memory.fill(address + layout.ascii_data + more_fields, &mut bytes)?;
        if is_ascii {
            return String::from_utf8(bytes).ok();
        }
        let number = |bytes: &[u8]| bytes.iter().rev().fold(0, |number, &byte| number << 8 | u32::from(byte));
        let character = |bytes| char::from_u32(number(bytes)).unwrap_or(char::REPLACEMENT_CHARACTER);
        Some(bytes.chunks(width).map(character).collect())
    }

    fn bytes(&mut self, address: u64, memory: &mut impl Memory) -> Option<Vec<u8>> {
        let layout = self.build.layout;
        self.check(address, Type::Bytes, memory)?;
        let mut bytes = vec![0; memory.word(address + layout.bytes_size)?.min(MOST_TABLE_BYTES) as usize];
        memory.fill(address + layout.bytes_data, &mut bytes).map(|()| bytes)
    }

    /// An address that passes could be read, so adding an offset to it cannot overflow.
    fn check(&mut self, object: u64, expected: Type, memory: &mut impl Memory) -> Option<()> {
        let (layout, known) = (&self.build.layout, &mut self.types[expected as usize]);
        let found = memory.word(object.checked_add(layout.object_type)?).filter(|&found| found != 0)?;
        if found != *known {
            let expected: &[u8] = [&b"code\0"[..], b"str\0", b"bytes\0"][expected as usize];
            let name = memory.word(found.checked_add(layout.type_name)?)?;
            (memory.bytes(name, expected.len()) == expected).then_some(())?;
            *known = found;
        }
        Some(())
    }
}

impl Code {
    /// Zero if the instruction at that byte has no line.
    pub fn line_at(&mut self, offset: i64, minor: u8) -> u32 {
        let known = self.last.filter(|last| last.0 == offset).map(|last| last.1);
        let find = || {
            let below_first = lines::distance(&self.line_table, offset, minor);
            below_first.and_then(|lines| u32::try_from(i64::from(self.first_line) + lines).ok()).unwrap_or(0)
        };
        let line = known.unwrap_or_else(find);
        self.last = Some((offset, line));
        line
    }
}
