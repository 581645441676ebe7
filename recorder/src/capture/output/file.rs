//! The file that a recording goes to. An earlier recording makes way only once the new one has begun.
//!
//! A recording begins as a draft beside its path, and is locked until it is complete. All recorders give
//! the drafts of one path the same name, so the one that holds the lock has the path to itself.

use std::fs::{self, File, TryLockError};
use std::hash::BuildHasher;
use std::io::{self, ErrorKind, Seek, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustc_hash::FxBuildHasher;
use tempfile::TempPath;

use crate::capture::user::Invoker;
use crate::files::place::{Place, ensure_not_recording, in_use};

pub enum Destination {
    /// `draft` comes first, so that its name is removed while `file` still holds the lock.
    Replacing {
        draft: TempPath,
        file: File,
        path: PathBuf,
    },
    Stream(File),
}

impl Destination {
    pub fn prepare(path: &Path, owner: Option<&Invoker>) -> Result<Destination> {
        Self::open(path, owner).map_err(|error| {
            anyhow::anyhow!("cannot write {}: {error}; choose another file with -o", path.display())
        })
    }

    /// Makes a file that appears only when it is whole.
    pub fn write_whole<'a>(mut self, mut pieces: impl Iterator<Item = &'a [u8]>) -> Result<()> {
        let (Destination::Replacing { file, .. } | Destination::Stream(file)) = &mut self;
        pieces.try_for_each(|piece| file.write_all(piece))?;
        self.commit().map(drop)
    }

    /// Moves the file into place, and keeps what was there as `.old`.
    pub fn commit(self) -> Result<File> {
        let (draft, file, path) = match self {
            Destination::Replacing { draft, file, path } => (draft, file, path),
            Destination::Stream(stream) => return Ok(stream),
        };
        if path.metadata().is_ok_and(|earlier| earlier.len() > 0) {
            let old = path.with_added_extension("old");
            ensure_not_recording(&old)
                .and_then(|()| fs::rename(&path, &old))
                .with_context(|| format!("cannot keep the earlier recording as {}", old.display()))?;
        }
        let placed = draft.persist(&path).map_err(io::Error::from);
        placed.map(|()| file).with_context(|| format!("cannot write {}", path.display()))
    }

    fn open(path: &Path, owner: Option<&Invoker>) -> io::Result<Destination> {
        let path = match Place::of(path)? {
            Place::File(path) => path,
            Place::Stream(stream) => return stream.open().map(Destination::Stream),
        };
        let draft = path.with_file_name(format!(".unspool-{:x}", FxBuildHasher.hash_one(path.file_name())));
        let file = claim(&draft)?;
        let draft = TempPath::try_from_path(draft)?;
        ensure_not_recording(&path)?;
        owner.iter().for_each(|owner| owner.give(&file));
        Ok(Destination::Replacing { draft, file, path })
    }
}

/// Where the complete recording in `file` is, which was begun at `path`. It may have been moved since.
/// If it was removed, as a program that cleans its folder does, it is written again: in the current
/// folder, if its own has gone too.
pub fn locate(file: &mut File, path: &Path, owner: Option<&Invoker>) -> Result<PathBuf> {
    if !file.metadata()?.is_file() || is_at(file, path) {
        return Ok(path.into());
    }
    if let Ok(moved) = fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()))
        && is_at(file, &moved)
    {
        return Ok(moved);
    }
    let mut restore = |path: &Path| -> Result<PathBuf> {
        file.rewind()?;
        io::copy(file, &mut Destination::prepare(path, owner)?.commit()?)?;
        Ok(path.into())
    };
    let in_current_folder = Path::new(path.file_name().unwrap_or_default());
    restore(path)
        .or_else(|_| restore(in_current_folder))
        .with_context(|| format!("{} was removed during the recording, which is lost", path.display()))
}

/// Makes the draft and locks it. One that a killed recorder left behind is removed first.
fn claim(draft: &Path) -> io::Result<File> {
    let mut options = File::options();
    options.read(true).write(true).mode(0o600).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
    match options.open(draft) {
        Ok(left) => lock(&left, draft).and_then(|()| fs::remove_file(draft))?,
        Err(error) if error.kind() == ErrorKind::NotFound || !draft.exists() => {}
        Err(error) => return Err(io::Error::other(format!("{} is in the way: {error}", draft.display()))),
    }
    match options.create_new(true).open(draft) {
        Ok(file) => lock(&file, draft).map(|()| file),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Err(in_use()),
        Err(error) => Err(error),
    }
}

fn lock(file: &File, path: &Path) -> io::Result<()> {
    // A file system that has no locks is no reason to refuse.
    let is_taken = matches!(file.try_lock(), Err(TryLockError::WouldBlock));
    if is_taken || !is_at(file, path) { Err(in_use()) } else { Ok(()) }
}

pub fn is_at(file: &File, path: &Path) -> bool {
    let identity = |found: fs::Metadata| (found.dev(), found.ino());
    matches!((file.metadata().map(identity), path.metadata().map(identity)), (Ok(own), Ok(there)) if own == there)
}
