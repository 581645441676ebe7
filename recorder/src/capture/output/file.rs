//! The file that a recording goes to. An earlier recording makes way only once the new one has begun.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use tempfile::NamedTempFile;

use crate::capture::user::Invoker;

pub enum Destination {
    /// A new file beside the path that it will take.
    Replacing(NamedTempFile, PathBuf),
    /// A pipe or a device.
    Stream(File),
}

impl Destination {
    pub fn prepare(path: &Path, owner: Option<&Invoker>) -> Result<Destination> {
        let opened = Self::open(path, owner);
        opened.map_err(|error| {
            anyhow::anyhow!("cannot write {}: {error}; choose another file with -o", path.display())
        })
    }

    /// Moves the file into place, and keeps what was there as `.old`.
    pub fn commit(self) -> Result<File> {
        let (file, path) = match self {
            Destination::Replacing(file, path) => (file, path),
            Destination::Stream(stream) => return Ok(stream),
        };
        if path.metadata().is_ok_and(|earlier| earlier.len() > 0) {
            let old = path.with_added_extension("old");
            fs::rename(&path, &old)
                .with_context(|| format!("cannot keep the earlier recording as {}", old.display()))?;
        }
        file.persist(&path)
            .map_err(io::Error::from)
            .with_context(|| format!("cannot write {}", path.display()))
    }

    fn open(path: &Path, owner: Option<&Invoker>) -> Result<Destination> {
        let path = match path.metadata() {
            Ok(found) if found.is_dir() => bail!("it is a folder"),
            Ok(found) if found.is_file() => path.canonicalize()?,
            Ok(_) => return Ok(Destination::Stream(File::options().write(true).open(path)?)),
            Err(error) if error.kind() == ErrorKind::NotFound => std::path::absolute(path)?,
            Err(error) => return Err(error.into()),
        };
        let folder = path.parent().context("it has no name")?;
        // The library's own errors would name a temporary file that the user has never heard of.
        let create = |path: &Path| File::options().write(true).create_new(true).mode(0o600).open(path);
        let file = tempfile::Builder::new().prefix(".unspool").make_in(folder, create)?;
        if let Some(owner) = owner {
            // Some file systems have no owners.
            let _ = std::os::unix::fs::fchown(&file, Some(owner.uid.as_raw()), Some(owner.gid.as_raw()));
        }
        Ok(Destination::Replacing(file, path))
    }
}
