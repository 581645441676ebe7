//! The user who typed `sudo`, to whom the program, the output and the browser belong.

use std::ffi::{CString, OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::Command;

use nix::unistd::{Gid, Uid, User, getgrouplist, setfsgid, setfsuid, setgid, setgroups, setuid};

use crate::files::cache::Cache;

#[derive(Clone)]
pub struct Invoker {
    pub uid: Uid,
    pub gid: Gid,
    groups: Vec<Gid>,
    account: Option<Account>,
}

/// A static build's C library reads only the files in /etc, and so misses the users and groups of LDAP or
/// systemd-homed. The system's `getent` knows them all, and is asked first.
#[derive(Clone)]
struct Account {
    name: OsString,
    home: PathBuf,
}

impl Invoker {
    /// Nobody, unless this process is root through `sudo`.
    pub fn behind_sudo() -> Option<Invoker> {
        let number = |name| std::env::var(name).ok()?.parse().ok();
        let (uid, gid) = (Uid::from_raw(number("SUDO_UID")?), Gid::from_raw(number("SUDO_GID")?));
        if !Uid::effective().is_root() || uid.is_root() {
            return None;
        }
        let account = Account::of(uid);
        let groups = account.as_ref().and_then(|account| account.groups(gid)).unwrap_or_else(|| vec![gid]);
        Some(Invoker { uid, gid, groups, account })
    }

    /// Makes a file theirs, unless its file system has no owners.
    pub fn give(&self, file: &std::fs::File) {
        let _ = std::os::unix::fs::fchown(file, Some(self.uid.as_raw()), Some(self.gid.as_raw()));
    }

    fn cache_home(&self) -> Option<PathBuf> {
        let chosen = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        chosen.or_else(|| Some(self.account.as_ref()?.home.join(".cache")))
    }

    /// The variables that `sudo` pointed at root, as the user had them.
    pub fn environment(&self) -> Vec<(&'static str, &OsStr)> {
        let Some(Account { name, home }) = &self.account else { return Vec::new() };
        vec![("HOME", home.as_ref()), ("USER", name.as_ref()), ("LOGNAME", name.as_ref())]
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

impl Account {
    fn of(uid: Uid) -> Option<Account> {
        let from_system = getent("passwd", uid.to_string().as_ref()).and_then(|line| {
            let fields: Vec<_> = line.split(|&byte| byte == b':').map(OsStr::from_bytes).collect();
            Some(Account { name: fields.first()?.into(), home: fields.get(5)?.into() })
        });
        from_system.or_else(|| {
            let user = User::from_uid(uid).ok()??;
            Some(Account { name: user.name.into(), home: user.dir })
        })
    }

    fn groups(&self, primary: Gid) -> Option<Vec<Gid>> {
        let from_system = getent("initgroups", &self.name).and_then(|line| {
            // The name comes first, and may itself hold spaces and digits.
            let numbers = str::from_utf8(line.strip_prefix(self.name.as_bytes())?).ok()?;
            let listed = numbers.split_whitespace().filter_map(|number| number.parse().ok());
            let others = listed.map(Gid::from_raw).filter(|&group| group != primary);
            Some(std::iter::once(primary).chain(others).collect())
        });
        from_system.or_else(|| getgrouplist(&CString::new(self.name.as_bytes()).ok()?, primary).ok())
    }
}

/// The entry for `key` in one of the system's databases.
fn getent(database: &str, key: &OsStr) -> Option<Vec<u8>> {
    let output = Command::new("getent").arg(database).arg(key).output().ok()?;
    output.status.success().then_some(output.stdout)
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
