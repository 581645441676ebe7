//! Gathers the calls that were read from interpreters into blocks, with what their source files add.

use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use unspool_core::events::SampleKey;
use unspool_core::interpreter::{CallTable, Calls, Function};
use unspool_core::spool::Block;
use unspool_core::symbols::checksum;

use super::host::{may_read, written_since_start};
use crate::capture::interpreters::Scopes;
use crate::capture::procfs;
use crate::files;

/// A block ends once it may have grown to this size.
const BLOCK_BYTES: usize = 4 << 20;
const LARGEST_SOURCE: u64 = 4 << 20;
/// With more files than this, they are read again.
const MOST_SOURCES: usize = 1 << 13;

#[derive(Default)]
pub struct Interpreted {
    /// By mount namespace and path, since containers have different files at one path.
    sources: FxHashMap<(u64, String), Source>,
    /// Each process's, noted while it lives.
    namespaces: FxHashMap<u32, u64>,
    block: CallTable,
    /// Those of `block`, by mount namespace.
    function_ids: FxHashMap<(u64, Arc<Function>), u32>,
    finished: Vec<Block>,
}

#[derive(Default)]
struct Source {
    md5: Option<[u8; 16]>,
    scopes: Scopes,
}

impl Interpreted {
    pub fn add(&mut self, pid: u32, sample: SampleKey, calls: &Calls) {
        if self.namespaces.len() == MOST_SOURCES {
            self.namespaces.clear();
        }
        // One that has already ended is most likely a short-lived child.
        let find = || mount_namespace(pid).or_else(|| mount_namespace(std::process::id())).unwrap_or(0);
        let namespace = *self.namespaces.entry(pid).or_insert_with(find);
        let Interpreted { sources, block, function_ids, .. } = self;
        block.add(sample, calls, |block, function| {
            *function_ids.entry((namespace, function.clone())).or_insert_with(|| {
                if sources.len() == MOST_SOURCES {
                    sources.clear();
                }
                let Function { name, file, unqualified_at } = &**function;
                let read = || Source::read(pid, namespace, Path::new(file), unqualified_at.is_some());
                let source =
                    sources.entry((namespace, file.clone())).or_insert_with(|| read().unwrap_or_default());
                let name =
                    unqualified_at.map_or_else(|| name.clone(), |line| source.scopes.qualify(name, line));
                block.function_id(name, file, source.md5)
            })
        });
        if self.block.size() > BLOCK_BYTES {
            self.end_block();
        }
    }

    pub fn flush(&mut self) -> Vec<Block> {
        self.end_block();
        std::mem::take(&mut self.finished)
    }

    fn end_block(&mut self) {
        self.function_ids.clear();
        self.finished.extend(std::mem::take(&mut self.block).finish().map(Block::interpreted));
    }
}

impl Source {
    /// None unless the file is likely to be what the process read.
    fn read(pid: u32, namespace: u64, path: &Path, with_scopes: bool) -> Option<Source> {
        let as_ours = || (mount_namespace(std::process::id()) == Some(namespace)).then(|| path.to_owned());
        let mut ways =
            [procfs::seen_by(pid, path)].into_iter().chain(as_ours()).filter(|_| path.is_absolute());
        let file = ways.find_map(|way| files::open_regular(&way).ok())?;
        let found = file.metadata().ok().filter(|found| found.len() <= LARGEST_SOURCE)?;
        if !may_read(pid, &found) || written_since_start(pid, &found) {
            return None;
        }
        let mut bytes = Vec::new();
        file.take(LARGEST_SOURCE).read_to_end(&mut bytes).ok()?;
        let scopes =
            if with_scopes { Scopes::of(&String::from_utf8_lossy(&bytes)) } else { Scopes::default() };
        Some(Source { md5: Some(checksum(&bytes)), scopes })
    }
}

fn mount_namespace(pid: u32) -> Option<u64> {
    std::fs::metadata(format!("/proc/{pid}/ns/mnt")).ok().map(|namespace| namespace.ino())
}
