//! Finds source files: where the compiler read them, or below the folders given as `--source-root`.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use unspool_core::analysis::sources::{Candidate, FoundSource, LARGEST_SOURCE, choose, path_tails};
use unspool_core::profile::SourceFile;

use super::open_regular;

/// Prefers a file that has not changed since `binary` was built. Without `system`, only `roots` count.
///
/// The path decides what is read, so it must come from a binary on this machine, and not merely from
/// a file that somebody sent.
pub fn find(
    file: &SourceFile,
    binary: Option<&Path>,
    roots: &[PathBuf],
    system: bool,
) -> Option<(PathBuf, FoundSource)> {
    let built = binary.and_then(|binary| binary.metadata().ok()?.modified().ok());
    let original = system.then(|| read(file.path.clone().into(), built)).flatten();
    let paths = path_tails(&file.path).flat_map(|tail| roots.iter().map(move |root| root.join(&tail)));
    // A copy's time says nothing about its contents.
    let copies = paths.filter_map(|path| read(path, None));
    if original.as_ref().is_some_and(|found| found.is_newer_than_build) {
        choose(file, copies.chain(original))
    } else {
        choose(file, original.into_iter().chain(copies))
    }
}

/// The file at its own path, if its checksum shows that the profile's maker had just that text.
pub fn find_unchanged(file: &SourceFile) -> Option<(PathBuf, FoundSource)> {
    file.md5?;
    choose(file, read(file.path.clone().into(), None).into_iter()).filter(|(_, found)| !found.changed)
}

fn read(path: PathBuf, built: Option<SystemTime>) -> Option<Candidate<PathBuf>> {
    let opened = open_regular(&path).ok()?;
    let metadata = opened.metadata().ok().filter(|metadata| metadata.len() <= LARGEST_SOURCE)?;
    let mut bytes = Vec::new();
    opened.take(metadata.len()).read_to_end(&mut bytes).ok()?;
    let is_newer_than_build =
        built.is_some_and(|built| metadata.modified().is_ok_and(|edited| edited > built));
    Some(Candidate { place: path, bytes, is_newer_than_build })
}
