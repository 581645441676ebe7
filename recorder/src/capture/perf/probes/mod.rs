//! Times calls for `--trace`, through breakpoints that the kernel sets in a program's code (uprobes).
//!
//! The kernel's own probes of returns are not used. They replace return addresses, which cuts every stack and
//! makes an exception end the program.

mod cost;
mod files;
mod places;
mod search;

use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use perf_event_open_sys::bindings::{PERF_RECORD_LOST, PERF_RECORD_SAMPLE, perf_event_attr};
use unspool_core::events::{Arch, Finding, FindingKind};

use super::Abilities;
use super::attributes;
use super::duplicates::{Duplicates, Role};
use super::records::Raw;
use super::ring::Ring;
use super::tracefs::{Tracefs, Tracepoint};
use crate::capture::batch::{Batch, Hit, RecordKind, Site, is_visible};
use crate::capture::clock::{self, SECOND};
use crate::capture::target::Target;
use crate::capture::{ARCH, Options, permissions};
use files::Searched;

/// Lasts a quarter of a second where a probe is hit every microsecond.
const RING_SIZE: usize = 16 << 20;
const ALL_RINGS: usize = 256 << 20;
const GROUP: &str = "unspool";
/// By this age, a recorder's probes are either in use, and cannot be removed, or left over.
const LEFT_OVER: u64 = 60 * SECOND;
const REMEDY: &str =
    "use sudo (in Docker, --privileged), or have the program mark its spans, as the manual shows";

pub struct Probes {
    /// By the number that each record has.
    sites: Vec<Arc<Site>>,
    fields: Fields,
    rings: Vec<(u32, Ring)>,
    attributes: perf_event_attr,
    hits: u64,
    lost: u64,
    /// Whether there is a probe in the recorder itself, by which to measure what a hit costs.
    has_own_probe: bool,
    /// Zero until it has been measured, by that probe.
    cost_of_hit: u64,
    findings: Vec<Finding>,
    /// It can be removed only once all the events that use it are closed.
    _definition: Definition,
}

/// Where a record has the number of its site, and what a `Hit` holds.
struct Fields {
    site: usize,
    pc: usize,
    sp: usize,
    to: usize,
}

/// One tracepoint that all our probes share.
struct Definition {
    tracefs: Tracefs,
    name: String,
}

impl Probes {
    pub fn place(options: &Options, target: &Target, cpus: &[u32], abilities: Abilities) -> Result<Probes> {
        let definition =
            Definition::new().map_err(|error| anyhow!("--trace needs root ({error}); {REMEDY}"))?;
        let searched = Searched::new(options, target);
        let (mut sites, mut inlined) = (Vec::new(), Vec::new());
        let mut places = places::Places::default();
        for wanted in &options.trace {
            let found = search::find(wanted, &searched)?;
            inlined.extend(found.is_also_inlined.then(|| wanted.clone()));
            found.functions.iter().try_for_each(|function| places.add(function, &searched))?;
        }
        for (file, offset, site) in places.finish()? {
            let added = definition.add(file.handle.as_fd(), offset, sites.len());
            added.with_context(|| format!("cannot set a probe in {}", file.name()))?;
            sites.push(Arc::new(site));
        }
        let has_own_probe =
            cost::add_probe(|file, offset| definition.add(file, offset, sites.len())).is_some();
        let tracepoint = definition.tracepoint().context("cannot read how the kernel numbers the probes")?;
        let at = |name| tracepoint.offset_of(name);
        let size = RING_SIZE.min(1 << (ALL_RINGS / cpus.len()).ilog2());
        let rings = cpus.iter().map(|&cpu| Ok((cpu, Ring::new(cpu, size)?))).collect::<nix::Result<_>>();
        let attributes = attributes::traced(tracepoint.id, abilities);
        Ok(Probes {
            sites,
            fields: Fields { site: at("site")?, pc: at("__probe_ip")?, sp: at("sp")?, to: at("to")? },
            rings: rings.map_err(|errno| {
                anyhow!(
                    "cannot map the buffers for --trace: {errno}; {}",
                    permissions::resource_remedy(errno)
                )
            })?,
            attributes,
            hits: 0,
            lost: 0,
            has_own_probe,
            cost_of_hit: 0,
            findings: Vec::from_iter(Finding::of_processes(FindingKind::AlsoInlined, inlined)),
            _definition: definition,
        })
    }

    pub fn attributes(&self) -> perf_event_attr {
        self.attributes
    }

    /// In the order of the CPUs.
    pub fn rings(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.rings.iter().map(|(_, ring)| ring.as_fd())
    }

    pub fn drain(&mut self, until: u64, duplicates: &Duplicates, abilities: Abilities, batch: &mut Batch) {
        for (cpu, ring) in &mut self.rings {
            ring.drain(|bytes| {
                let raw = Raw::new(bytes);
                let Raw { time, pid, tid, .. } = raw;
                match raw.kind {
                    _ if time > until => return false,
                    PERF_RECORD_LOST => {
                        self.lost += raw.lost();
                        batch.push(time, 0, 0, RecordKind::LostHits);
                    }
                    // It stays in the ring, whose own loss is then reported at the right time.
                    PERF_RECORD_SAMPLE if !batch.has_room() => return false,
                    PERF_RECORD_SAMPLE
                        if is_visible(pid, tid) && !duplicates.is_duplicate(&raw, *cpu, Role::Probes) =>
                    {
                        let data = raw.traced(abilities);
                        let Fields { site, pc, sp, to } = self.fields;
                        let [site, pc, sp, to] = [site, pc, sp, to].map(|offset| data.word_at(offset));
                        if let Some(site) = self.sites.get(site as usize).cloned() {
                            self.hits += 1;
                            batch.push(
                                time,
                                pid,
                                tid,
                                RecordKind::Hit(Hit { site, sp, to: ARCH.unsigned(to), pc }),
                            );
                            batch.not_urgent += 1;
                        }
                    }
                    _ => {}
                }
                true
            });
        }
    }

    /// `lost` is what the events themselves have counted.
    pub fn findings(&mut self, lost: u64) -> Vec<Finding> {
        if self.hits > 0 && std::mem::take(&mut self.has_own_probe) {
            self.cost_of_hit = cost::measure(self.attributes).unwrap_or(0);
        }
        let (hits, lost) = (self.hits, self.lost.max(lost));
        let mut findings = self.findings.clone();
        findings.push(Finding {
            nanoseconds: self.cost_of_hit.saturating_mul(hits + lost),
            count: hits + lost,
            ..Finding::new(FindingKind::Traced)
        });
        findings.extend((lost > 0).then(|| Finding { count: lost, ..Finding::new(FindingKind::LostProbes) }));
        findings
    }
}

impl Definition {
    /// Also removes what a recorder that was killed has left.
    fn new() -> std::io::Result<Definition> {
        let (tracefs, now) = (Tracefs::open()?, clock::now());
        let probes = tracefs.probes()?;
        let prefix = format!("p:{GROUP}/at_");
        let times =
            probes.lines().filter_map(|line| line.strip_prefix(&prefix)?.split(' ').next()?.parse().ok());
        for time in std::collections::BTreeSet::<u64>::from_iter(times) {
            if time.saturating_add(LEFT_OVER) < now {
                let _ = tracefs.change_probes(&format!("-:{GROUP}/at_{time}\n"));
            }
        }
        Ok(Definition { tracefs, name: format!("{GROUP}/at_{now}") })
    }

    fn add(&self, file: BorrowedFd, offset: u64, site: usize) -> std::io::Result<()> {
        let return_address = if ARCH == Arch::X86_64 { "$stack0" } else { "%x30" };
        self.tracefs.change_probes(&format!(
            "p:{} /proc/self/fd/{}:{offset:#x} site=\\{site}:u64 sp=$stack:u64 to={return_address}:u64\n",
            self.name,
            file.as_raw_fd()
        ))
    }

    fn tracepoint(&self) -> std::io::Result<Tracepoint> {
        self.tracefs.tracepoint(&self.name)
    }
}

impl Drop for Definition {
    fn drop(&mut self) {
        // Without events the probes do nothing, and the next recorder tries again.
        let _ = self.tracefs.change_probes(&format!("-:{}\n", self.name));
    }
}
