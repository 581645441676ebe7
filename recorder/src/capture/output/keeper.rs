//! Puts sampled binaries in the cache, on a thread of its own because a copy can take seconds.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::JoinHandle;

use unspool_core::binary::Elf;
use unspool_core::events::{ModuleId, ModuleKind};

use super::BinaryCode;
use crate::capture::recent::Recent;
use crate::capture::user::{Invoker, with_cache};

const QUEUE: usize = 256;
const REMEMBERED: u64 = 2048;

pub struct Keeper {
    offered: Recent<ModuleId, ()>,
    queue: SyncSender<(PathBuf, Arc<Elf>)>,
    thread: JoinHandle<()>,
}

impl Keeper {
    /// Under `sudo` it fills the invoking user's cache, with that user's rights.
    pub fn start(user: Option<Invoker>) -> std::io::Result<Keeper> {
        let (queue, binaries) = sync_channel::<(PathBuf, Arc<Elf>)>(QUEUE);
        let thread = std::thread::Builder::new().name("cache".into()).spawn(move || {
            for (path, binary) in binaries {
                // The recording is complete without it; only lines would be lost, and only after a rebuild.
                with_cache(user.as_ref(), |cache| cache.store(&path, &binary).ok());
            }
        })?;
        Ok(Keeper { offered: Recent::new(REMEMBERED), queue, thread })
    }

    pub fn keep(&mut self, code: &BinaryCode) {
        if code.module.kind == ModuleKind::File
            && !self.offered.contains(&code.id)
            && self.queue.try_send((code.module.path.clone().into(), code.binary.clone())).is_ok()
        {
            self.offered.insert(code.id, (), 1);
        }
    }

    pub fn finish(self) {
        drop(self.queue);
        crate::capture::join(self.thread);
    }
}
