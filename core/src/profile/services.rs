//! What a process's cgroup says about the service and the container that it belongs to.

use super::{Process, ProcessId, Profile};
use crate::events::base_name;

/// Docker, containerd, CRI-O and Podman name a cgroup by so many hexadecimal digits, and show the first few.
const ID_DIGITS: usize = 64;
const SHOWN_DIGITS: usize = 12;

impl Process {
    /// None where its cgroup names none.
    pub(crate) fn service_by_cgroup(&self) -> Option<&str> {
        service_in(self.cgroup.as_deref()?)
    }

    /// Its container's id, as `docker ps` shows it.
    pub fn container(&self) -> Option<&str> {
        self.cgroup.as_deref()?.rsplit('/').find_map(container_in)
    }
}

impl Profile {
    /// A name that stays the same across restarts and machines: the systemd service, or else the cgroup, or else the program.
    pub fn service_of(&self, process: ProcessId) -> &str {
        let (process, info) = (&self[process], &self[self[process].run]);
        let launched = info.run.command.first().filter(|_| !info.was_attached());
        match process.cgroup {
            Some(_) => process.service_by_cgroup().unwrap_or(&process.name),
            None => launched.map_or(&process.name, |program| base_name(program)),
        }
    }
}

fn container_in(name: &str) -> Option<&str> {
    let mut words = name.split(|c: char| !c.is_ascii_alphanumeric());
    let id =
        words.find(|word| word.len() == ID_DIGITS && word.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
    Some(&id[..SHOWN_DIGITS])
}

/// None for a container or a session, whose cgroup has another name each time.
fn service_in(cgroup: &str) -> Option<&str> {
    for name in cgroup.rsplit('/') {
        if container_in(name).is_some() || name.ends_with(".scope") {
            return None;
        }
        if let Some(service) = name.strip_suffix(".service") {
            // An instance of a template, such as getty@tty1.
            return service.split('@').next();
        }
    }
    Some(base_name(cgroup)).filter(|name| !name.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cgroups_are_read_as_systemd_and_container_runtimes_name_them() {
        let id = "0123456789abcdef".repeat(4);
        for (cgroup, service, is_container) in [
            ("/", None, false),
            ("/web", Some("web"), false),
            ("/system.slice/nginx.service", Some("nginx"), false),
            ("/system.slice/system-postgresql.slice/postgresql@15-main.service", Some("postgresql"), false),
            ("/system.slice/systemd-udevd.service/udev", Some("systemd-udevd"), false),
            ("/user.slice/user-1000.slice/session-3.scope", None, false),
            ("/user.slice/user-1000.slice/user@1000.service/app.slice/vte-1.scope", None, false),
            ("/system.slice/docker-ID.scope", None, true),
            ("/docker/ID", None, true),
            ("/machine.slice/libpod-ID.scope/container", None, true),
            ("/kubepods.slice/kubepods-pod12_34.slice/cri-containerd-ID.scope", None, true),
            ("/system.slice/containerd.service/kubepods-pod12.slice:cri-containerd:ID", None, true),
            ("/docker/ID/system.slice/cron.service", Some("cron"), true),
        ] {
            let cgroup = cgroup.replace("ID", &id);
            let container = cgroup.rsplit('/').find_map(container_in);
            assert_eq!(
                (service_in(&cgroup), container),
                (service, is_container.then_some("0123456789ab")),
                "{cgroup}"
            );
        }
    }
}
