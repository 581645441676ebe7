//! A file that a command writes: never one of its inputs, and never left half written.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

pub struct OutputFile {
    pub path: PathBuf,
}

impl OutputFile {
    /// Checks what it can now, before the long work that comes ahead of writing.
    pub fn new(path: PathBuf, inputs: &[PathBuf]) -> anyhow::Result<OutputFile> {
        let name = path.display();
        ensure!(!path.is_dir(), "{name}: this is a folder; name a file in it");
        ensure!(folder_of(&path).is_dir(), "{name}: its folder does not exist");
        if let Ok(real) = path.canonicalize() {
            let is_input = inputs.iter().any(|input| input.canonicalize().is_ok_and(|input| input == real));
            ensure!(!is_input, "{name}: this would overwrite the input; give -o another name");
        }
        Ok(OutputFile { path })
    }

    pub fn write(&self, bytes: &[u8]) -> anyhow::Result<()> {
        self.write_with(|file| file.write_all(bytes))
    }

    pub fn write_with(&self, write: impl FnOnce(&mut File) -> io::Result<()>) -> anyhow::Result<()> {
        let written = match self.path.symlink_metadata() {
            // A device, a pipe or a link is to be written through, and not replaced.
            Ok(existing) if !existing.is_file() => {
                File::create(&self.path).and_then(|mut file| write(&mut file))
            }
            existing => self.replace(existing.ok().map(|existing| existing.permissions()), write),
        };
        written.with_context(|| self.path.display().to_string())
    }

    fn replace(
        &self,
        permissions: Option<std::fs::Permissions>,
        write: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut draft =
            tempfile::Builder::new().make_in(folder_of(&self.path), |path| File::create_new(path))?;
        permissions.map_or(Ok(()), |permissions| draft.as_file().set_permissions(permissions))?;
        write(draft.as_file_mut())?;
        draft.persist(&self.path).map(drop).map_err(|failure| failure.error)
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
