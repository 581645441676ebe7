//! Downloads debug files from the servers in `DEBUGINFOD_URLS`, into the cache that gdb and perf share.
//!
//! The variables and the cache are those of elfutils: see debuginfod-client-config(7).

mod cache;
mod server;
mod settings;
#[cfg(target_os = "linux")]
mod signature;
mod transfer;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::anyhow;
use unspool_core::binary::{Elf, Role, Wanted};
use unspool_core::events::base_name;

use super::open;
use crate::terminal::warn;
use cache::{Entry, SharedCache};
use server::Server;
use settings::Settings;
use signature::Keys;
use transfer::{Client, Failure};

pub struct Debuginfod {
    urls: String,
    cache: SharedCache,
    /// Set up when a file is first asked for, so that a command that needs none says nothing of servers.
    remote: OnceLock<Option<Remote>>,
}

struct Remote {
    servers: Vec<Server>,
    client: Client,
    keys: OnceLock<Keys>,
}

impl Debuginfod {
    pub fn from_environment() -> Option<Debuginfod> {
        let urls = settings::text("DEBUGINFOD_URLS")?;
        Some(Debuginfod { urls, cache: SharedCache::of_user()?, remote: OnceLock::new() })
    }

    /// The path of the file in the cache, once it is there.
    pub fn fetch(&self, wanted: &Wanted) -> Option<PathBuf> {
        let id = wanted.identity.build_id().filter(|id| !id.is_empty())?;
        let kind = match wanted.role {
            Role::Binary => "executable",
            Role::Debug => "debuginfo",
            _ => return None,
        };
        let entry = self.cache.entry(&id, kind);
        if entry.has_file() {
            return Some(entry.path);
        }
        if entry.is_recent_miss() {
            return None;
        }
        let remote = self.remote.get_or_init(|| Remote::new(&self.urls)).as_ref()?;
        let name = wanted.paths.first().map_or(id.as_str(), |path| base_name(path));
        let request = Request { route: format!("buildid/{id}/{kind}"), name, wanted };
        let mut misses = 0;
        for server in remote.servers.iter().filter(|server| !server.is_given_up()) {
            match remote.download(server, &request, &entry) {
                Ok(()) => return Some(entry.path),
                Err(Failure::Missing) => misses += 1,
                Err(Failure::File(error)) => warn(&format!("{server}: {name} is not taken: {error:#}")),
                Err(Failure::Server(error) | Failure::Transient(error)) => server.give_up(&error),
            }
        }
        if misses > 0 && misses == remote.servers.len() {
            entry.note_miss();
        }
        None
    }
}

struct Request<'a> {
    route: String,
    /// For messages.
    name: &'a str,
    wanted: &'a Wanted,
}

impl Remote {
    fn new(urls: &str) -> Option<Remote> {
        let read = Settings::from_environment().and_then(|settings| Ok((Server::list(urls)?, settings)));
        let (servers, settings) =
            read.inspect_err(|error| warn(&format!("{error:#}; going on without debuginfod"))).ok()?;
        Some(Remote { servers, client: Client::new(settings), keys: OnceLock::new() })
    }

    /// Other tools trust the cache, so a file enters it only after every check.
    fn download(&self, server: &Server, request: &Request, entry: &Entry) -> Result<(), Failure> {
        let keys = server.needs_signatures.then(|| self.keys.get_or_init(Keys::from_environment));
        keys.map_or(Ok(()), Keys::ensure_any).map_err(Failure::Server)?;
        let (file, signature) = self.client.download(server, request, entry)?;
        if !is_build(file.path(), request.wanted) {
            return Err(Failure::Server(anyhow!("it sent another file than the one asked for")));
        }
        if let Some(keys) = keys {
            keys.verify(file.path(), &signature.unwrap_or_default()).map_err(Failure::File)?;
        }
        entry.keep(file).map_err(Failure::Server)
    }
}

fn is_build(path: &Path, wanted: &Wanted) -> bool {
    open(path).is_ok_and(|file| Elf::open(file).is_ok_and(|elf| elf.is_build(&wanted.identity)))
}

/// The cryptography is partly C, and the reading commands must build anywhere without a C compiler.
#[cfg(not(target_os = "linux"))]
mod signature {
    pub struct Keys;

    impl Keys {
        pub fn from_environment() -> Keys {
            Keys
        }

        pub fn ensure_any(&self) -> anyhow::Result<()> {
            anyhow::bail!("ima:enforcing asks for signed files, which only the Linux build can check")
        }

        pub fn verify(&self, _: &std::path::Path, _: &str) -> anyhow::Result<()> {
            self.ensure_any()
        }
    }
}
