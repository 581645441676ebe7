//! The user's cache. Above all it keeps sampled binaries by build id, since the next build overwrites them.
//!
//! A binary's entry is a folder that holds one file. The folder's time says when it was last recorded.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use unspool_core::binary::Elf;
use unspool_core::events::{IN_ARCHIVE, Identity};
use unspool_core::source::read_range;

use super::{cache_home, files_below, open};

const BINARIES: &str = "binaries";
/// The entries recorded longest ago make way beyond this many bytes.
const CAPACITY: u64 = 4 << 30;
const MAX_ALWAYS_COPIED: u64 = 16 << 20;
const COPY_BLOCK: u64 = 1 << 20;

pub struct Cache {
    folder: PathBuf,
    capacity: u64,
}

impl Cache {
    pub fn of_user() -> Option<Cache> {
        cache_home().map(|home| Cache::below(&home))
    }

    /// The cache within a folder such as `~/.cache`.
    pub fn below(cache_home: &Path) -> Cache {
        Cache { folder: cache_home.join("unspool"), capacity: CAPACITY }
    }

    /// Where the file that `put` wrote under `name` is.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    pub fn put(&self, name: &str, contents: &[u8]) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(contents)?;
        Ok(file.persist(self.path(name)).map(drop)?)
    }

    /// Keeps the binary that was mapped from `path`, unless the system's packages provide it.
    pub fn store(&self, path: &Path, binary: &Elf) -> io::Result<()> {
        let identity = binary.identity();
        let (Some(entry), Some(name)) = (self.entry(&identity), path.file_name()) else { return Ok(()) };
        // A reader does not look into archives.
        let is_provided = is_system_file(path) && !path.to_string_lossy().contains(IN_ARCHIVE);
        if is_provided || binary.source().size() > self.capacity {
            return Ok(());
        }
        let holds = |file: &Path| {
            open(file).is_ok_and(|source| {
                source.size() >= binary.source().size()
                    && Elf::open(source).is_ok_and(|e| e.is_build(&identity))
            })
        };
        if self.find(&identity).is_some_and(|kept| holds(&kept)) {
            return File::open(entry)?.set_modified(SystemTime::now());
        }
        // A linked file that was since overwritten in place leaves a stale entry.
        let _ = fs::remove_dir_all(&entry);
        DirBuilder::new().recursive(true).mode(0o700).create(&entry)?;
        let kept = entry.join(name);
        if !is_worth_linking(binary) || fs::hard_link(path, &kept).is_err() || !holds(&kept) {
            let mut copy = tempfile::NamedTempFile::new_in(&entry)?;
            let source = binary.source();
            for offset in (0..source.size()).step_by(COPY_BLOCK as usize) {
                let block = read_range(&**source, offset, COPY_BLOCK.min(source.size() - offset));
                copy.write_all(&block.map_err(io::Error::other)?)?;
            }
            copy.persist(kept)?;
        }
        self.trim()
    }

    /// The file kept for a build, which the caller still has to check.
    pub fn find(&self, identity: &Identity) -> Option<PathBuf> {
        files_below(&self.entry(identity)?).pop()
    }

    fn entry(&self, identity: &Identity) -> Option<PathBuf> {
        let name = match identity {
            Identity::Content { size, hash } => format!("{:032x}-{size}", u128::from_be_bytes(*hash)),
            _ => identity.build_id().filter(|id| !id.is_empty())?,
        };
        Some(self.path(BINARIES).join(name))
    }

    fn trim(&self) -> io::Result<()> {
        let dated = |entry: fs::DirEntry| Some((entry.metadata().ok()?.modified().ok()?, entry.path()));
        let mut entries: Vec<_> = self.path(BINARIES).read_dir()?.flatten().filter_map(dated).collect();
        entries.sort();
        let mut total = 0;
        for (_, entry) in entries.iter().rev() {
            total += files_below(entry).iter().flat_map(fs::metadata).map(|file| file.len()).sum::<u64>();
            if total > self.capacity {
                fs::remove_dir_all(entry)?;
            }
        }
        Ok(())
    }
}

/// A link costs nothing, but is lost if the file is overwritten in place, as by `cp`. mold always does so.
fn is_worth_linking(binary: &Elf) -> bool {
    let is_by_mold = |comment: Vec<u8>| String::from_utf8_lossy(&comment).contains("mold ");
    binary.source().size() > MAX_ALWAYS_COPIED && !binary.section_bytes(".comment").is_some_and(is_by_mold)
}

/// Whether a package manager put the file there, so that no build of the user's will replace it.
fn is_system_file(path: &Path) -> bool {
    let system = ["/usr", "/lib", "/lib32", "/lib64", "/bin", "/sbin", "/nix/store", "/gnu/store", "/snap"];
    let toolchain = path
        .ancestors()
        .any(|folder| folder.ends_with(".rustup/toolchains") || folder.ends_with("rustup/toolchains"));
    toolchain
        || (system.iter().any(|root| path.starts_with(root))
            && !path.starts_with("/usr/local")
            && !path.starts_with("/usr/src"))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn the_oldest_entries_make_way() {
        let home = tempfile::tempdir().unwrap();
        let cache = Cache { capacity: 250, ..Cache::below(home.path()) };
        // An ELF header without tables, in a hundred bytes that differ by their last.
        let store = |last: u8| {
            let path = home.path().join(last.to_string());
            fs::write(&path, [&b"\x7fELF\x02\x01"[..], &[0; 93], &[last]].concat()).unwrap();
            let elf = Elf::open(open(&path).unwrap()).unwrap();
            cache.store(&path, &elf).unwrap();
            std::thread::sleep(Duration::from_millis(20));
            elf.identity()
        };
        let [first, second, _, third] = [1, 2, 1, 3].map(store);
        assert_eq!([first, second, third].map(|build| cache.find(&build).is_some()), [true, false, true]);
    }

    #[test]
    fn packaged_files_are_not_kept() {
        assert!(is_system_file(Path::new("/usr/lib/libc.so.6")));
        assert!(
            !is_system_file(Path::new("/usr/local/bin/app")) && !is_system_file(Path::new("/library/app"))
        );
    }
}
