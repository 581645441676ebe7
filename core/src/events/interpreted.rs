//! The calls that an interpreter held when samples were taken. They lie in its heap, where a stack copy does
//! not reach, so the recorder reads and names them.

/// The calls of the samples of one stretch of time. Every index is valid, and a caller precedes its callees.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct InterpretedStacks {
    /// A path, and the MD5 of what it held.
    pub files: Vec<(String, Option<[u8; 16]>)>,
    /// A qualified name, and an index into `files`.
    pub functions: Vec<(String, Option<u32>)>,
    pub calls: Vec<InterpretedCall>,
    /// Each with the index of its innermost call.
    pub samples: Vec<(SampleKey, u32)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct InterpretedCall {
    pub caller: Option<u32>,
    pub function: u32,
    /// Zero if unknown.
    pub line: u32,
    /// Whether native code made the call, so that it has a native frame of the interpreter's loop.
    pub is_entry: bool,
}

/// Picks out one sample of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SampleKey {
    pub time: u64,
    pub tid: u32,
    pub is_waiting: bool,
}

/// The native function in which CPython runs Python functions.
pub const INTERPRETER_LOOP: &str = "_PyEval_EvalFrameDefault";
/// The function that stands for calls which could not be read.
pub const UNREAD_CALLS: &str = "[Python frames not read]";
/// The same for those beyond the greatest depth that is read.
pub const OUTER_CALLS: &str = "[outer Python frames]";
