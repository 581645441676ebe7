//! A process that stands still: as a core file or a minidump has it, or alive.

mod contents;
mod core_file;
mod link_map;
mod mapped_files;
mod minidump_modules;
mod minidumps;
mod notes;
pub mod packed;
mod python;
mod ranges;
#[cfg(test)]
mod tests;
mod walk;

pub use core_file::{is_core, read_core};
pub use minidumps::{is_minidump, read_minidump};
pub use walk::Walked;

use std::ops::Range;

use crate::address::{FileOffset, ProcessAddr};
use crate::binary::ModuleFiles;
use crate::events::{Crash, Identity, Mapping, Module, ModuleId, ModuleKind, Registers, Run};
use crate::memory::Memory;
use crate::source::ReadError;

/// Ten times what the largest servers run.
const MOST_THREADS: usize = 100_000;

pub struct Dump {
    pub run: Run,
    pub pid: u32,
    pub crash: Option<Crash>,
    pub threads: Vec<DumpedThread>,
    pub code: MappedCode,
    pub memory: Box<dyn Memory>,
    /// What is wrong with the file, a sentence each.
    pub warnings: Vec<String>,
}

pub struct DumpedThread {
    pub tid: u32,
    /// The id by which its process knows it, which differs in a container.
    pub own_tid: u32,
    /// Empty if unknown.
    pub name: String,
    pub has_crashed: bool,
    /// None in 32-bit code.
    pub registers: Option<Registers>,
}

#[derive(Default)]
pub struct MappedCode {
    /// By `ModuleId`, each with its files if those are settled already.
    pub modules: Vec<(Module, Option<ModuleFiles>)>,
    pub mappings: Vec<Mapping>,
}

/// The cause and the remedy; the caller adds the file's name.
#[derive(Debug, thiserror::Error)]
pub enum DumpError {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(
        "this is {0}, and only dumps of Linux programs for x86-64 and aarch64 can be read; use its own system's debugger"
    )]
    Foreign(String),
    #[error("this is a dump of the Linux kernel, not of a program; open it with `crash` or `drgn`")]
    OfKernel,
    #[error(
        "this core is cut short ({size} of {expected} bytes), and its list of threads is lost; copy it again, or \
         raise `ulimit -c` and free disk space before the next crash"
    )]
    CutBeforeThreads { size: u64, expected: u64 },
    #[error("this {0} is damaged or cut short, so that its {1} cannot be read; copy it again")]
    Damaged(&'static str, &'static str),
    #[error("this minidump is larger than the limit of 1 GB; write one without the whole memory")]
    LargeMinidump,
    #[error("it has more than the limit of 100,000 threads")]
    TooManyThreads,
}

impl MappedCode {
    pub fn declare(&mut self, module: Module, files: Option<ModuleFiles>) -> ModuleId {
        self.modules.push((module, files));
        ModuleId(self.modules.len() as u32 - 1)
    }

    fn map(&mut self, addresses: &Range<u64>, offset: u64, module: ModuleId) {
        let (start, end) = (ProcessAddr(addresses.start), ProcessAddr(addresses.end));
        self.mappings.push(Mapping { start, end, offset: FileOffset(offset), module });
    }

    /// Anonymous memory that can be run. It is one module, with addresses for offsets.
    fn map_generated(&mut self, pid: u32, places: impl Iterator<Item = Range<u64>>) {
        let mut module = None;
        for addresses in places {
            let declare = || self.declare(without_file(ModuleKind::Jit, &format!("[jit {pid}]")), None);
            let module = *module.get_or_insert_with(declare);
            self.map(&addresses, addresses.start, module);
        }
    }
}

fn without_file(kind: ModuleKind, path: &str) -> Module {
    Module { kind, path: path.into(), identity: Identity::Unknown, segments: Vec::new() }
}

/// Text up to the first zero.
fn text_of(bytes: &[u8]) -> String {
    String::from_utf8_lossy(&bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]).into_owned()
}
