//! The file system through which the kernel numbers its tracepoints, and lets root define more.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::PathBuf;

use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};

const PLACES: [&str; 2] = ["/sys/kernel/tracing", "/sys/kernel/debug/tracing"];

pub struct Tracefs(File);

pub struct Tracepoint {
    pub id: u32,
    /// Lists the fields of its records.
    format: String,
}

impl Tracefs {
    pub fn open() -> io::Result<Tracefs> {
        let is_mounted = |place: &&str| fs::metadata(format!("{place}/events")).is_ok();
        let folder = match PLACES.into_iter().find(is_mounted) {
            Some(place) => File::open(place)?,
            None => crate::capture::join(std::thread::Builder::new().spawn(mount_unseen)?)?,
        };
        Ok(Tracefs(folder))
    }

    /// `name` is a group, a slash and an event.
    pub fn tracepoint(&self, name: &str) -> io::Result<Tracepoint> {
        let read = |file| fs::read_to_string(self.path(&format!("events/{name}/{file}")));
        Ok(Tracepoint { id: read("id")?.trim().parse().map_err(io::Error::other)?, format: read("format")? })
    }

    /// A line for each probe that anybody has defined in a program.
    pub fn probes(&self) -> io::Result<String> {
        fs::read_to_string(self.path("uprobe_events"))
    }

    /// Takes a line that adds a probe or removes some.
    pub fn change_probes(&self, line: &str) -> io::Result<()> {
        // Truncating this file would remove everybody's probes.
        OpenOptions::new().append(true).open(self.path("uprobe_events"))?.write_all(line.as_bytes())
    }

    fn path(&self, file: &str) -> PathBuf {
        format!("/proc/self/fd/{}/{file}", self.0.as_raw_fd()).into()
    }
}

impl Tracepoint {
    /// Where a field begins in each record.
    pub fn offset_of(&self, field: &str) -> io::Result<usize> {
        let offset =
            || self.format.split_once(&format!(" {field};\toffset:"))?.1.split(';').next()?.parse().ok();
        offset().ok_or_else(|| io::Error::other(format!("its records have no field {field}")))
    }
}

/// Takes a thread to itself. The mount is seen by no other, and lasts as long as the folder stays open.
fn mount_unseen() -> io::Result<File> {
    const NONE: Option<&str> = None;
    unshare(CloneFlags::CLONE_NEWNS)?;
    mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_SLAVE, NONE)?;
    mount(Some("tracefs"), PLACES[0], Some("tracefs"), MsFlags::empty(), NONE)?;
    File::open(PLACES[0])
}
