//! The user who typed `sudo`, to whom the program, the output and the browser belong.

use std::ffi::{CString, OsStr};
use std::path::PathBuf;

use nix::unistd::{Gid, Uid, User, getgrouplist, setfsgid, setfsuid, setgid, setgroups, setuid};

use crate::files::cache::Cache;

#[derive(Clone)]
pub struct Invoker {
    pub uid: Uid,
    pub gid: Gid,
    groups: Vec<Gid>,
    account: Option<User>,
}

impl Invoker {
    /// Nobody, unless this process is root through `sudo`.
    pub fn behind_sudo() -> Option<Invoker> {
        let number = |name| std::env::var(name).ok()?.parse().ok();
        let (uid, gid) = (Uid::from_raw(number("SUDO_UID")?), Gid::from_raw(number("SUDO_GID")?));
        if !Uid::effective().is_root() || uid.is_root() {
            return None;
        }
        let account = User::from_uid(uid).ok().flatten();
        let name = account.as_ref().and_then(|account| CString::new(account.name.as_str()).ok());
        let groups = name.and_then(|name| getgrouplist(&name, gid).ok()).unwrap_or_else(|| vec![gid]);
        Some(Invoker { uid, gid, groups, account })
    }

    fn cache_home(&self) -> Option<PathBuf> {
        let chosen = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        chosen.or_else(|| Some(self.account.as_ref()?.dir.join(".cache")))
    }

    /// The variables that `sudo` pointed at root, as the user had them.
    pub fn environment(&self) -> Vec<(&'static str, &OsStr)> {
        let Some(User { name, dir, .. }) = &self.account else { return Vec::new() };
        vec![("HOME", dir.as_ref()), ("USER", name.as_ref()), ("LOGNAME", name.as_ref())]
    }

    /// Gives up root for good. The process must have only one thread.
    #[expect(unsafe_code, reason = "changing the environment has no safe interface")]
    pub(super) fn take_over(&self) -> nix::Result<()> {
        for (variable, value) in self.environment() {
            // SAFETY: no other thread can be reading the environment.
            unsafe { std::env::set_var(variable, value) };
        }
        setgroups(&self.groups)?;
        setgid(self.gid)?;
        setuid(self.uid)
    }
}

/// Works on the cache of `user`, or else our own, with that user's rights. Other threads keep theirs.
pub fn with_cache<T>(user: Option<&Invoker>, work: impl FnOnce(&Cache) -> Option<T>) -> Option<T> {
    let Some(user) = user else { return work(&Cache::of_user()?) };
    let cache = Cache::below(&user.cache_home()?);
    let (gid, uid) = (setfsgid(user.gid), setfsuid(user.uid));
    let outcome = work(&cache);
    setfsuid(uid);
    setfsgid(gid);
    outcome
}
