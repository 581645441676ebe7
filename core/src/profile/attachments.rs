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
    /// The calls that were inlined into it. Each comes after its caller.
    pub calls: Vec<InlinedCall>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CodeLine {
    pub address: ElfAddr,
    pub file: Option<FileId>,
    pub line: u32,
    /// The inlined call that the line belongs to, as an index into `calls`.
    pub call: Option<u32>,
}

/// Where a call stands in the source.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct InlinedCall {
    pub file: Option<FileId>,
    pub line: u32,
    /// The inlined call that this one belongs to in turn.
    pub caller: Option<u32>,
}
