//! The three places to which encoded blocks can go.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use anyhow::{Result, anyhow, bail};
use unspool_core::analysis::{counted, duration};
use unspool_core::spool::file_header;

use super::file::{self, Destination};
use super::flight::Flight;
use super::progress::Progress;
use super::rotation::Rotation;
use crate::capture::slicing::{Keeping, Requests};
use crate::capture::summary::Written;
use crate::capture::user::Invoker;
use crate::terminal::warn;

pub enum Store {
    File(File),
    Folder(Box<Rotation>),
    Memory(Box<Flight>),
}

/// A store that has been checked, while an earlier recording has not yet made way.
pub enum Prepared {
    File(Destination),
    Other(Store),
}

impl Prepared {
    pub fn new(path: &Path, keeping: &Keeping, user: Option<&Invoker>) -> Result<Prepared> {
        Ok(match *keeping {
            Keeping::OneFile => Prepared::File(Destination::prepare(path, user)?),
            Keeping::Rotated { most_bytes, .. } => {
                Prepared::Other(Store::Folder(Rotation::open(path, most_bytes, user)?.into()))
            }
            Keeping::Last { length, most_bytes, .. } => {
                Prepared::Other(Store::Memory(Flight::new(path, length, most_bytes, user)?.into()))
            }
        })
    }

    pub fn commit(self) -> Result<Store> {
        match self {
            Prepared::File(destination) => destination.commit().map(Store::File),
            Prepared::Other(store) => Ok(store),
        }
    }
}

impl Store {
    pub fn begin(&mut self) -> io::Result<()> {
        let Store::File(file) = self else { return Ok(()) };
        file.write_all(&file_header())
    }

    /// Returns false if they were dropped, as they are while a folder's disk is full.
    pub fn append(&mut self, bytes: &[u8], requests: &Requests) -> io::Result<bool> {
        match self {
            Store::File(file) => file.write_all(bytes)?,
            Store::Folder(rotation) => return Ok(rotation.append(bytes, requests)),
            Store::Memory(flight) => flight.append(bytes, requests),
        }
        Ok(true)
    }

    /// `end` is in nanoseconds since the run began.
    pub fn end_slice(&mut self, began: Progress, end: u64, requests: &Requests) {
        // This is the cut that its last bytes may have asked for.
        requests.want_cut(false);
        match self {
            Store::File(_) => {}
            Store::Folder(rotation) => rotation.end_slice(),
            Store::Memory(flight) => flight.end_slice(began, end, requests),
        }
    }

    /// Says what it wrote, if anything.
    pub fn write_out(&self, end: u64, cause: &str) -> Option<String> {
        let Store::Memory(flight) = self else { return None };
        let length = duration(end.saturating_sub(flight.beginning().totals.duration_ns));
        let path =
            flight.write_out().map_err(|error| warn(&format!("{error:#}; the recording goes on"))).ok()?;
        Some(format!("{cause}, so the last {length} are in {}", path.display()))
    }

    /// Also says how far the run had come where the figures for the summary begin.
    pub fn finish(
        self,
        path: &Path,
        bytes: u64,
        end: u64,
        user: Option<&Invoker>,
    ) -> Result<(Written, Progress)> {
        let written = |bytes, remark| Written { path: path.into(), bytes, remark, ..Written::default() };
        match self {
            Store::File(mut file) => {
                let path = file::locate(&mut file, path, user)?;
                Ok((Written { path, ..written(bytes, None) }, Progress::default()))
            }
            Store::Folder(mut rotation) => {
                if let Some(error) = rotation.failure() {
                    bail!(
                        "cannot write to {}: {error}; it lacks the samples since then. Make room, or choose another folder with -o",
                        path.display()
                    );
                }
                let remark = match (counted(rotation.written, "file"), rotation.removed) {
                    (files, 0) => format!("That is {files}."),
                    (files, removed) => {
                        format!("That is {files}. --max-size has removed the oldest {removed} of the folder.")
                    }
                };
                Ok((written(bytes, Some(remark)), Progress::default()))
            }
            Store::Memory(flight) => {
                flight.write_at_end()?;
                let began = flight.beginning();
                let remark = (began.totals.duration_ns > 0)
                    .then(|| format!("That is the end of a run of {}.", duration(end)));
                Ok((written(flight.bytes(), remark), began))
            }
        }
    }
}

pub fn failure(path: &Path, error: &io::Error) -> anyhow::Error {
    let remedy = match error.kind() {
        ErrorKind::BrokenPipe => "Its reader has ended",
        _ => "Make room, or choose another file with -o",
    };
    anyhow!("cannot write {}: {error}; it holds the samples until then. {remedy}", path.display())
}
