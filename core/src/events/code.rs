//! Code addresses as small dense ids, so that rules and symbols can live in arrays.

use super::ModuleId;
use crate::address::FileOffset;
use crate::table::Table;

/// A byte of code, the same in every process that maps its module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
// Packed, since a large program shows a hundred thousand of these.
#[repr(Rust, packed(4))]
pub struct Code {
    pub module: ModuleId,
    pub offset: FileOffset,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CodeId(pub u32);

#[derive(Default)]
pub struct CodeTable(Table<Code>);

impl CodeTable {
    pub fn intern(&mut self, code: Code) -> CodeId {
        CodeId(self.0.id(code))
    }

    /// Appends the id of each of `codes` to `ids`.
    pub fn intern_all(&mut self, codes: &[Code], ids: &mut Vec<CodeId>) {
        const NEW: CodeId = CodeId(u32::MAX);
        let first = ids.len();
        // In a loop that only looks, the processor waits for many entries at once.
        ids.extend(codes.iter().map(|code| self.0.find(code).map_or(NEW, CodeId)));
        for (id, code) in ids[first..].iter_mut().zip(codes).filter(|(id, _)| **id == NEW) {
            *id = self.intern(*code);
        }
    }

    /// Every code so far, indexed by its id.
    pub fn all(&self) -> &[Code] {
        &self.0.rows
    }
}

/// A value from a register or the stack: as the machine held it, or a `CodeId` in its place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Word(pub u64);

impl Word {
    /// The upper half of a word that holds a `CodeId`. No pointer has it on either architecture.
    const CODE_TAG: u64 = 0xc0de_1dc0 << 32;

    #[inline]
    pub const fn from_code(id: CodeId) -> Word {
        Word(Self::CODE_TAG | id.0 as u64)
    }

    /// The id that this word holds. Raw data can imitate one, so check it against the table.
    #[inline]
    pub fn code(self) -> Option<CodeId> {
        u32::try_from(self.0 ^ Self::CODE_TAG).ok().map(CodeId)
    }
}
