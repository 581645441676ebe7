//! Profiles that come through a pipe. They are read by ranges and more than once, so each is saved first.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::channel;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use unspool_core::source::Source;

use super::folder::Folder;
use super::{from_file, open};

const PATIENCE: Duration = Duration::from_secs(2);

static SAVED: Mutex<Vec<(PathBuf, Source)>> = Mutex::new(Vec::new());

/// Opens a file that the user has named as a profile. `-` is the standard input, and a folder is all its files.
pub fn open_profile(path: &Path) -> Result<Source> {
    let is_standard_input = path == Path::new("-");
    if !is_standard_input && path.is_dir() {
        return Folder::list(path)?.whole();
    }
    if !is_standard_input && !path.metadata().is_ok_and(|file| file.file_type().is_fifo()) {
        return open(path);
    }
    let mut saved = SAVED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, source)) = saved.iter().find(|(known, _)| known == path) {
        return Ok(source.clone());
    }
    let name = path.display().to_string();
    ensure!(
        !is_standard_input || !io::stdin().is_terminal(),
        "-: the standard input is a terminal; pipe a profile in, or name a file"
    );
    let pipe = (!is_standard_input).then(|| open_pipe(path)).transpose().with_context(|| name.clone())?;
    let copy = save(pipe).with_context(|| {
        format!("{name}: cannot copy it to {}; set TMPDIR, or name a file", std::env::temp_dir().display())
    })?;
    let source = from_file(copy, name)?;
    saved.push((path.into(), source.clone()));
    Ok(source)
}

/// Opening waits for a writer, which may never come.
fn open_pipe(path: &Path) -> Result<File> {
    let (path, (sender, opened)) = (path.to_owned(), channel());
    std::thread::spawn(move || sender.send(File::open(path)));
    let pipe = opened
        .recv_timeout(PATIENCE)
        .ok()
        .context("this is a pipe that nothing writes to; start its writer first")?;
    Ok(pipe?)
}

/// The copy has no name, so nobody else can open it and nothing is left behind.
fn save(pipe: Option<File>) -> io::Result<File> {
    let mut copy = tempfile::tempfile()?;
    match pipe {
        Some(mut pipe) => io::copy(&mut pipe, &mut copy),
        None => io::copy(&mut io::stdin(), &mut copy),
    }?;
    Ok(copy)
}
