//! Gathers the calls that were read from interpreters into blocks, with what their source files add.

use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use unspool_core::events::{InterpretedCall, InterpretedStacks, SampleKey};
use unspool_core::profile::Table;
use unspool_core::spool::Block;
use unspool_core::symbols::checksum;

use super::host::written_since_start;
use crate::capture::interpreters::{Calls, Function, Scopes};
use crate::capture::procfs;
use crate::files;

/// A block ends once it may have grown to this size.
const BLOCK_BYTES: usize = 4 << 20;
const BYTES_OF_A_ROW: usize = 20;
const LARGEST_SOURCE: u64 = 4 << 20;
/// With more files than this, they are read again.
const MOST_SOURCES: usize = 1 << 13;

#[derive(Default)]
pub struct Interpreted {
    /// By mount namespace and path, since containers have different files at one path.
    sources: FxHashMap<(u64, String), Source>,
    /// Each process's, noted while it lives.
    namespaces: FxHashMap<u32, u64>,
    block: Gathered,
    finished: Vec<Block>,
}

#[derive(Default)]
struct Source {
    md5: Option<[u8; 16]>,
    scopes: Scopes,
}

#[derive(Default)]
struct Gathered {
    files: Table<(String, Option<[u8; 16]>)>,
    functions: Table<(String, Option<u32>)>,
    function_ids: FxHashMap<(u64, Arc<Function>), u32>,
    calls: Table<InterpretedCall>,
    samples: Vec<(SampleKey, u32)>,
    text_bytes: usize,
}

impl Interpreted {
    pub fn add(&mut self, pid: u32, sample: SampleKey, calls: &Calls) {
        if self.namespaces.len() == MOST_SOURCES {
            self.namespaces.clear();
        }
        // One that has already ended is most likely a short-lived child.
        let find = || mount_namespace(pid).or_else(|| mount_namespace(std::process::id())).unwrap_or(0);
        let (namespace, mut caller) = (*self.namespaces.entry(pid).or_insert_with(find), None);
        for call in calls.iter().rev() {
            let function = self.function_id(pid, namespace, &call.function);
            let call = InterpretedCall { caller, function, line: call.line, is_entry: call.is_entry };
            caller = Some(self.block.calls.id(call));
        }
        let Gathered { calls, samples, text_bytes, .. } = &mut self.block;
        samples.extend(caller.map(|innermost| (sample, innermost)));
        if *text_bytes + BYTES_OF_A_ROW * (calls.rows.len() + samples.len()) > BLOCK_BYTES {
            self.end_block();
        }
    }

    pub fn flush(&mut self) -> Vec<Block> {
        self.end_block();
        std::mem::take(&mut self.finished)
    }

    fn function_id(&mut self, pid: u32, namespace: u64, function: &Arc<Function>) -> u32 {
        let key = (namespace, function.clone());
        if let Some(&id) = self.block.function_ids.get(&key) {
            return id;
        }
        if self.sources.len() == MOST_SOURCES {
            self.sources.clear();
        }
        let Function { name, file, unqualified_at } = &**function;
        let read =
            || Source::read(pid, namespace, Path::new(file), unqualified_at.is_some()).unwrap_or_default();
        let source = self.sources.entry((namespace, file.clone())).or_insert_with(read);
        let name = unqualified_at.map_or_else(|| name.clone(), |line| source.scopes.qualify(name, line));
        let block = &mut self.block;
        block.text_bytes += name.len() + file.len() + 2 * BYTES_OF_A_ROW;
        let file = (!file.is_empty()).then(|| block.files.id((file.clone(), source.md5)));
        let id = block.functions.id((name, file));
        block.function_ids.insert(key, id);
        id
    }

    fn end_block(&mut self) {
        let Gathered { files, functions, calls, samples, .. } = std::mem::take(&mut self.block);
        let (files, functions, calls) = (files.into_rows(), functions.into_rows(), calls.into_rows());
        if !samples.is_empty() {
            self.finished.push(Block::interpreted(InterpretedStacks { files, functions, calls, samples }));
        }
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
        // The process chose the path, and must not learn through us of a file that it could not read.
        let user = std::fs::metadata(format!("/proc/{pid}")).map(|process| process.uid());
        let is_its_own = user.map_or(found.uid() != 0, |user| user == 0 || user == found.uid());
        if !is_its_own && found.mode() & libc::S_IROTH == 0 || written_since_start(pid, &found) {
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
