//! Finds and reads files on disk for the core, which does no I/O of its own.

pub mod cache;
mod debuginfod;
mod finder;
pub(crate) mod folder;
mod joined;
mod piped;
pub(crate) mod place;
pub mod rotated;
pub mod sources;
#[cfg(target_os = "linux")]
pub(crate) mod tls;

use std::fs::{File, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use unspool_core::source::{ReadAt, ReadError, Source};

pub use finder::DiskFinder;
pub(crate) use piped::open_profile;

/// Opens a regular file, to be read by ranges.
pub fn open(path: &Path) -> anyhow::Result<Source> {
    let name = path.display().to_string();
    let file = open_regular(path).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => anyhow::anyhow!("{name}: {error}; check the path"),
        io::ErrorKind::PermissionDenied => anyhow::anyhow!("{name}: {error}; ask its owner for access"),
        _ => anyhow::anyhow!("{name}: {error}"),
    })?;
    from_file(file, name)
}

pub fn from_file(file: File, name: impl Into<String>) -> anyhow::Result<Source> {
    let name = name.into();
    let size = file.metadata().with_context(|| name.clone())?.len();
    Ok(Arc::new(OnDisk { file, name, size }))
}

/// Opens a file unless it is a folder, a FIFO or a device. It never waits.
pub(crate) fn open_regular(path: &Path) -> io::Result<File> {
    let regular = |metadata: std::fs::Metadata| match metadata.file_type() {
        kind if kind.is_file() => Ok(()),
        kind if kind.is_dir() => Err(io::Error::other("this is a folder; name a file in it")),
        _ => Err(io::Error::other("this is a pipe, socket or device; save its contents to a file first")),
    };
    // Merely opening a device can act on it, so look first; the path may change, so look again.
    regular(path.metadata()?)?;
    let mut options = OpenOptions::new();
    #[cfg(target_os = "linux")]
    std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NONBLOCK | libc::O_NOCTTY);
    let file = options.read(true).open(path)?;
    regular(file.metadata()?)?;
    Ok(file)
}

/// The regular files below a folder, in a fixed order. Links to folders are not followed.
fn files_below(folder: &Path) -> Vec<PathBuf> {
    let (mut files, mut folders) = (Vec::new(), vec![folder.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            match entry.file_type() {
                Ok(kind) if kind.is_dir() => folders.push(entry.path()),
                Ok(kind) if kind.is_file() || entry.path().is_file() => files.push(entry.path()),
                _ => {}
            }
        }
    }
    files.sort();
    files
}

/// The folder for this user's caches.
fn cache_home() -> Option<PathBuf> {
    let chosen = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    chosen.or_else(|| Some(std::env::home_dir()?.join(".cache")))
}

/// Read with `pread`, because a mapped file that is overwritten raises SIGBUS.
struct OnDisk {
    file: File,
    name: String,
    size: u64,
}

impl ReadAt for OnDisk {
    fn name(&self) -> &str {
        &self.name
    }

    fn size(&self) -> u64 {
        self.size
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<(), ReadError> {
        let read = std::os::unix::fs::FileExt::read_exact_at(&self.file, buffer, offset);
        read.map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => ReadError("the file ends too early".into()),
            _ => ReadError(error.to_string()),
        })
    }
}
