//! What each interpreter gives: a thread's calls, by name.

use std::sync::Arc;

use super::memory::Memory;

/// One interpreter in one process.
pub trait Interpreter: Send {
    /// A thread's calls, and the address of a word that changes as it runs. None if it has no calls, or if
    /// anything on the way is not what it should be.
    fn calls(&mut self, tid: u32, memory: &mut Memory) -> Option<(Calls, u64)>;
}

/// Innermost first.
pub type Calls = Arc<[Call]>;

pub struct Call {
    pub function: Arc<Function>,
    /// Zero if unknown.
    pub line: u32,
    /// Whether native code made the call.
    pub is_entry: bool,
}

#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct Function {
    pub name: String,
    pub file: String,
    /// Its first line, if the name lacks the classes and functions around it.
    pub unqualified_at: Option<u32>,
}
