//! One ELF file's answers: its headers, CFI entries, symbols and machine code. Also finds the files that
//! belong to a module.

mod answers;
pub(crate) mod cfi;
mod coverage;
mod defined;
#[cfg(feature = "profiles")]
mod disassembly;
mod elf;
mod finder;
mod fit;
pub(crate) mod machine;
mod pool;
mod symbol_table;

pub use answers::Binary;
pub use cfi::CfiIndex;
pub use coverage::{Coverage, coverage};
pub use defined::defined;
#[cfg(feature = "profiles")]
pub use disassembly::{Decoded, disassemble};
pub use elf::identity::content as content_identity;
pub use elf::{
    Elf, ElfError, MAX_DECOMPRESSED, Paged, Section, SectionHeader, decompress_xz, named_slice, slice,
};
pub use finder::{FileFinder, ModuleFiles, NoFiles, Role, Wanted, sibling};
pub use fit::{Fit, Fitting};
#[cfg(feature = "profiles")]
pub use machine::transfers::{Transfer, TransferKind, possible_calls, transfers};
pub use pool::Pool;
pub use symbol_table::{Definition, MAX_NAME, Plt, SymbolTable, origins};
