//! Source text and machine code that travel inside a shared file.

use super::FileId;
use crate::address::ElfAddr;
use crate::events::ModuleId;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Attachments {
    pub sources: Vec<SourceText>,
    pub code: Vec<MachineCode>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SourceText {
    pub file: FileId,
    pub bytes: Vec<u8>,
}

/// One function's instructions.
#[derive(Clone, Debug, PartialEq)]
pub struct MachineCode {
    pub module: ModuleId,
    pub start: ElfAddr,
    pub bytes: Vec<u8>,
    /// In address order; each holds until the next.
    pub lines: Vec<CodeLine>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CodeLine {
    pub address: ElfAddr,
    pub file: Option<FileId>,
    pub line: u32,
}
