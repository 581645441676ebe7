//! Puts sampled binaries in the cache, on a thread of its own because a copy can take seconds.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::JoinHandle;

use nix::unistd::{setfsgid, setfsuid};
use rustc_hash::FxHashSet;
use unspool_core::elf::Elf;
use unspool_core::events::{ModuleId, ModuleKind};

use super::BinaryCode;
use crate::capture::user::Invoker;
use crate::files::cache::Cache;

const QUEUE: usize = 256;

pub struct Keeper {
    offered: FxHashSet<ModuleId>,
    queue: SyncSender<(PathBuf, Arc<Elf>)>,
    thread: JoinHandle<()>,
}

impl Keeper {
    /// Under `sudo` it fills the invoking user's cache, with that user's rights.
    pub fn start(user: Option<Invoker>) -> std::io::Result<Keeper> {
        let (queue, binaries) = sync_channel::<(PathBuf, Arc<Elf>)>(QUEUE);
        let thread = std::thread::Builder::new().name("cache".into()).spawn(move || {
            let cache = match user {
                Some(user) => {
                    setfsgid(user.gid);
                    setfsuid(user.uid);
                    user.cache_home().map(|folder| Cache::below(&folder))
                }
                None => Cache::of_user(),
            };
            let Some(cache) = cache else { return };
            for (path, binary) in binaries {
                // The recording is complete without it; only lines would be lost, and only after a rebuild.
                let _ = cache.store(&path, &binary);
            }
        })?;
        Ok(Keeper { offered: FxHashSet::default(), queue, thread })
    }

    pub fn keep(&mut self, code: &BinaryCode) {
        if code.module.kind == ModuleKind::File
            && !self.offered.contains(&code.id)
            && self.queue.try_send((code.module.path.clone().into(), code.binary.clone())).is_ok()
        {
            self.offered.insert(code.id);
        }
    }

    pub fn finish(self) {
        drop(self.queue);
        crate::capture::join(self.thread);
    }
}
