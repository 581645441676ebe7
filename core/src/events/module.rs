//! Modules: the files and other bodies of code that a process executes.

use super::Code;
use crate::address::{ElfAddr, FileOffset, ProcessAddr};

/// Stands between the path of an archive and that of a library inside it, as on Android.
pub const IN_ARCHIVE: &str = "!/";
const MAX_BASE_NAME: usize = 255;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct ModuleId(pub u32);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Module {
    pub kind: ModuleKind,
    /// The path as the process saw it, or a name in brackets for code that has no file.
    pub path: String,
    pub identity: Identity,
    /// The executable segments. Empty where offsets are addresses already (kernel, JIT), and where
    /// only the binary can tell (perf.data).
    pub segments: Vec<Segment>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ModuleKind {
    File,
    Vdso,
    Kernel,
    /// Anonymous executable memory of one process.
    Jit,
    /// Functions or addresses with no machine code known behind them.
    Symbolic,
}

/// What tells one build of a file from another.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Identity {
    Unknown,
    BuildId(Vec<u8>),
    /// For a file without a build id.
    Content {
        size: u64,
        hash: [u8; 16],
    },
}

/// A loadable segment, which ties file offsets to ELF addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Segment {
    pub offset: FileOffset,
    pub size: u64,
    pub address: ElfAddr,
}

/// Executable memory `start..end`, whose first byte is at `offset` in `module`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mapping {
    pub start: ProcessAddr,
    pub end: ProcessAddr,
    pub offset: FileOffset,
    pub module: ModuleId,
}

/// A function's name as its symbol table spells it, for the addresses `start..end`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbol {
    pub start: ElfAddr,
    pub end: ElfAddr,
    pub name: String,
}

impl Module {
    /// Ends the path of a module if another file lay there, so that no reader takes that one for it.
    pub const DISPLACED: &str = " (unreachable)";
    /// The path of the code that the kernel maps into every process.
    pub const VDSO: &str = "[vdso]";
    /// The path of the module that holds sampled addresses for which a perf.data has no mapping.
    pub const UNMAPPED: &str = "[unmapped]";
    /// The path of the page that qemu has in the place of a vDSO, through which signal handlers return.
    pub const SIGNAL_RETURN: &str = "[sigreturn]";
    /// What `perf script` prints for a file or a function that it does not know.
    pub const UNKNOWN: &str = "[unknown]";

    /// Cut where file systems end a name, since each function's label may repeat it.
    pub fn base_name(&self) -> &str {
        let name = base_name(&self.path);
        &name[..name.floor_char_boundary(MAX_BASE_NAME)]
    }

    /// Also one of which an imported profile has only the path and the names.
    #[cfg(feature = "profiles")]
    pub(crate) fn is_file(&self) -> bool {
        self.kind == ModuleKind::File || self.kind == ModuleKind::Symbolic && self.path.contains('/')
    }

    /// A file that is not named as shared libraries are.
    #[cfg(feature = "profiles")]
    pub(crate) fn is_program(&self) -> bool {
        self.kind == ModuleKind::File && !is_library_name(self.base_name())
    }

    /// Mappings are rounded to pages and a call may end a segment, so an offset outside every
    /// segment goes with the nearest one below it.
    pub fn elf_address(&self, offset: FileOffset) -> ElfAddr {
        let below = self.segments.iter().filter(|segment| segment.offset <= offset).max_by_key(|s| s.offset);
        let bias = below.or(self.segments.first()).map_or(0, |s| s.address.0.wrapping_sub(s.offset.0));
        ElfAddr(offset.0.wrapping_add(bias))
    }
}

impl Segment {
    /// For a module of which only the place in memory is known. Offsets count from its `first` address.
    pub fn by_address(first: ElfAddr, size: u64) -> Segment {
        Segment { offset: FileOffset(0), size, address: first }
    }
}

impl Mapping {
    pub fn contains(&self, address: ProcessAddr) -> bool {
        (self.start..self.end).contains(&address)
    }

    pub fn code_at(&self, address: ProcessAddr) -> Code {
        let offset = self.offset.0.wrapping_add(address.0.wrapping_sub(self.start.0));
        Code { module: self.module, offset: FileOffset(offset) }
    }
}

impl Identity {
    /// The build id in lower-case hexadecimal.
    pub fn build_id(&self) -> Option<String> {
        match self {
            Identity::BuildId(bytes) => Some(bytes.iter().map(|byte| format!("{byte:02x}")).collect()),
            _ => None,
        }
    }
}

pub fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

#[cfg(feature = "profiles")]
pub(crate) fn is_library_name(base_name: &str) -> bool {
    base_name.contains(".so")
}

/// Whether this is how the kernel names memory that no file on disk backs.
pub fn is_anonymous(mapped_path: &[u8]) -> bool {
    const PREFIXES: [&str; 6] = ["//anon", "anon_inode:", "/anon_hugepage", "/dev/zero", "/memfd:", "/SYSV"];
    let starts_with = |prefix: &str| mapped_path.starts_with(prefix.as_bytes());
    // Of the names in brackets, only `[vdso]` and its relatives hold the kernel's code.
    mapped_path.is_empty() || starts_with("[") && !starts_with("[v") || PREFIXES.into_iter().any(starts_with)
}
