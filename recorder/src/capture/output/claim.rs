//! A recorder's hold on a folder of rotated files: the lock that keeps others out, and the number that marks its files.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, eaccess};

use super::file::is_at;
use crate::capture::user::Invoker;
use crate::files::rotated::{self, OWNER, STATE};

pub struct Claim {
    pub folder: PathBuf,
    pub owner: u32,
    /// Who gets what is made there.
    pub user: Option<Invoker>,
    /// The hidden folder, locked.
    state: File,
}

impl Claim {
    pub fn take(folder: &Path, user: Option<&Invoker>) -> io::Result<Claim> {
        let state = lock(folder, user)?;
        // Better now than after the first samples.
        eaccess(folder, AccessFlags::W_OK)?;
        let new_owner = || getrandom::u32().map_err(|error| io::Error::other(error.to_string()));
        let owner = rotated::owner_of(folder).map_or_else(new_owner, Ok)?;
        let mut claim = Claim { folder: folder.into(), owner, user: user.cloned(), state };
        claim.renew().map(|()| claim)
    }

    /// Puts back what somebody has cleaned away.
    pub fn renew(&mut self) -> io::Result<()> {
        if !is_at(&self.state, &self.folder.join(STATE)) {
            self.state = lock(&self.folder, self.user.as_ref())?;
        }
        if rotated::owner_of(&self.folder) == Some(self.owner) {
            return Ok(());
        }
        // It is made anew, since what lies there may be a link.
        let _ = fs::remove_file(self.folder.join(STATE).join(OWNER));
        self.create(OWNER)?.write_all(rotated::owner_as_text(self.owner).as_bytes())
    }

    /// A new file in the hidden folder.
    pub fn create(&self, name: &str) -> io::Result<File> {
        let file = File::options()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(self.folder.join(STATE).join(name))?;
        self.user.iter().for_each(|user| user.give(&file));
        Ok(file)
    }
}

fn lock(folder: &Path, user: Option<&Invoker>) -> io::Result<File> {
    if folder.exists() && !folder.is_dir() {
        return Err(io::Error::other("it is no folder"));
    }
    let open = |path: &Path| {
        File::options().read(true).custom_flags(libc::O_DIRECTORY | libc::O_NOFOLLOW).open(path)
    };
    let state = folder.join(STATE);
    for new in [folder, &state].into_iter().filter(|path| !path.exists()) {
        DirBuilder::new().recursive(true).mode(0o700).create(new)?;
        user.iter().try_for_each(|user| open(new).map(|new| user.give(&new)))?;
    }
    let state = open(&state)?;
    match state.try_lock() {
        Err(TryLockError::WouldBlock) => Err(io::Error::other("another recorder is writing there")),
        // A file system that has no locks is no reason to refuse.
        _ => Ok(state),
    }
}
