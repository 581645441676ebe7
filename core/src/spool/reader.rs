//! Opens a raw recording: reads all but its events at once, and finds the blocks that hold those.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::container::{Damage, FormatError, StoredBlock};
use super::embedded::{self, EmbeddedColumns};
use super::interpreted::{self, InterpretedColumns};
use super::observations;
use super::replay::Replay;
use super::slices::{self, Slice};
use super::snapshot::{self, SnapshotRecord};
use super::wire::{self, Wire};
use super::{WHOLE_LIVES, kind};
use crate::events::{
    Clock, Embedded, Finding, InterpretedStacks, Module, ModuleId, ModuleKind, Observations, Run, Snapshot,
    Symbol, Totals,
};
use crate::source::{Allowance, Source};

const UNPACKED_BYTES: Allowance = Allowance { base: 8 << 20, per_kib: 50 << 10 };
/// Command lines can repeat so much that an honest file exceeds this, so the rest of them is only skipped.
const COMMAND_BYTES: Allowance = Allowance { base: 32 << 20, per_kib: 50 << 10 };
/// Even skipping takes time. A file with this many times as much is no honest one.
const MOST_SKIPPED: u64 = 16;
const MODULES: Allowance = Allowance { base: 1 << 16, per_kib: 64 };
/// A message names only so many kinds of record, and only so much of each name.
const MOST_RECORD_KINDS: usize = 8;
const MAX_RECORD_KIND: usize = 32;

pub struct Recording {
    pub run: Run,
    pub clock: Option<Clock>,
    /// How far into the run it begins. Only a slice begins late. Its times still count from the run's start.
    pub start: u64,
    /// Absent if the recorder did not finish, or the file was cut.
    pub totals: Option<Totals>,
    pub findings: Vec<Finding>,
    /// Whether its switches account for all of each thread's time.
    pub has_whole_lives: bool,
    /// Each module with all that is embedded for it, at the index of its id.
    pub modules: Vec<(Module, Embedded)>,
    /// Each decodes to an `EventBlock`, to be given to `replay` in this order.
    pub event_blocks: Vec<StoredBlock>,
    pub replay: Replay,
    pub interpreted: Vec<InterpretedStacks>,
    pub snapshots: Vec<Snapshot>,
    pub observations: Observations,
    /// Whether it has more command lines than are read.
    pub skips_commands: bool,
    /// The kinds of timed record that a later release wrote, and that this one skips.
    pub skipped_records: BTreeSet<String>,
    pub damage: Vec<Damage>,
}

impl Recording {
    /// The first of `open_all`, which is all that a file has unless several were joined.
    pub fn open(source: &Source) -> Result<Recording, FormatError> {
        Ok(Recording::open_all(source)?.swap_remove(0))
    }

    /// One for each stretch of time that was recorded without a break, and at least one.
    pub fn open_all(source: &Source) -> Result<Vec<Recording>, FormatError> {
        let (mut recordings, mut unusable, mut unpacked) = (Vec::new(), Vec::new(), Unpacked::default());
        for stretch in slices::unbroken(Slice::all(source)?) {
            let mut contents = Contents { unpacked, start: stretch[0].start(), ..Contents::default() };
            let is_whole = stretch.iter().all(|slice| slice.totals.is_some());
            contents.embedded_before = (stretch.len() > 1).then(FxHashSet::default);
            for slice in stretch {
                contents.add_slice(slice, source)?;
            }
            contents.totals.take_if(|_| !is_whole);
            unpacked = contents.unpacked;
            match contents.run.take() {
                Some(run) => recordings.push(Recording::new(run, contents, source)?),
                None => unusable.append(&mut contents.damage),
            }
        }
        recordings.first_mut().ok_or(FormatError::NoRun)?.damage.append(&mut unusable);
        Ok(recordings)
    }

    fn new(mut run: Run, contents: Contents, source: &Source) -> Result<Recording, FormatError> {
        let Contents {
            clock,
            start,
            totals,
            observations,
            unpacked,
            mut damage,
            findings,
            has_whole_lives,
            mut modules,
            ids,
            embedded,
            event_blocks,
            interpreted,
            snapshots,
            skipped_records,
            ..
        } = contents;
        run.started_unix_seconds = run.started_unix_seconds.saturating_add(start / 1_000_000_000);
        for mut instalment in embedded {
            if let Some(id) = ids.get(&instalment.module) {
                let (_, all) = &mut modules[id.0 as usize];
                all.symbols.append(&mut instalment.symbols);
                all.unwind.append(instalment.unwind);
            }
        }
        let mut ids_by_module: FxHashMap<Module, ModuleId> = match snapshots[..] {
            [] => FxHashMap::default(),
            _ => modules.iter().map(|(module, embedded)| (module.clone(), embedded.module)).collect(),
        };
        let mut declare = |module: Module, mut symbols: Vec<Symbol>| {
            let next = ModuleId(modules.len() as u32);
            // Generated code may have had other names at the same addresses before.
            let id = if module.kind == ModuleKind::Jit {
                next
            } else {
                *ids_by_module.entry(module.clone()).or_insert(next)
            };
            modules.extend((id == next).then(|| (module, Embedded::names(id, Vec::new()))));
            modules[id.0 as usize].1.symbols.append(&mut symbols);
            id
        };
        let unpack = |(offset, record): (u64, SnapshotRecord)| {
            record.unpack(&mut declare).or_else(|| {
                damage.push(Damage::Undecodable(offset));
                None
            })
        };
        let snapshots = snapshots.into_iter().filter_map(unpack).collect();
        if modules.len() as u64 > MODULES.for_file(source) {
            return Err(FormatError::Excessive);
        }
        Ok(Recording {
            replay: Replay::new(run.arch, ids),
            run,
            clock,
            start,
            totals,
            observations,
            skips_commands: unpacked.commands > COMMAND_BYTES.for_file(source),
            findings,
            has_whole_lives,
            modules,
            event_blocks,
            interpreted,
            snapshots,
            skipped_records,
            damage,
        })
    }
}

/// What the blocks that are read at once come to, and those of command lines among them.
#[derive(Clone, Copy, Default)]
struct Unpacked {
    all: u64,
    commands: u64,
}

#[derive(Default)]
struct Contents {
    run: Option<Run>,
    clock: Option<Clock>,
    observations: Observations,
    start: u64,
    unpacked: Unpacked,
    damage: Vec<Damage>,
    totals: Option<Totals>,
    findings: Vec<Finding>,
    has_whole_lives: bool,
    modules: Vec<(Module, Embedded)>,
    /// A file declares only the modules that it uses, so its ids have gaps.
    ids: FxHashMap<ModuleId, ModuleId>,
    /// A binary that nothing mapped for a while comes back under another id.
    binaries: FxHashMap<Module, ModuleId>,
    embedded: Vec<Embedded>,
    /// Present where there are several slices, since each embeds all that it needs.
    embedded_before: Option<FxHashSet<embedded::Key>>,
    event_blocks: Vec<StoredBlock>,
    interpreted: Vec<InterpretedStacks>,
    /// Each after the offset of its block.
    snapshots: Vec<(u64, SnapshotRecord)>,
    skipped_records: BTreeSet<String>,
}

impl Contents {
    fn add_slice(&mut self, mut slice: Slice, source: &Source) -> Result<(), FormatError> {
        let earlier = std::mem::take(&mut self.findings);
        for block in &slice.other_blocks {
            if matches!(block.kind, kind::MODULES | kind::EMBEDDED | kind::RECORDS | kind::PROMISES) {
                self.unpacked.all += u64::from(block.payload_size);
            }
            slice.damage.extend(self.add(block, source, slice.mark.is_some()).err());
            let of_commands = self.unpacked.commands.min(MOST_SKIPPED * COMMAND_BYTES.for_file(source));
            if self.unpacked.all - of_commands > UNPACKED_BYTES.for_file(source)
                || self.modules.len() as u64 > MODULES.for_file(source)
            {
                return Err(FormatError::Excessive);
            }
        }
        slice.damage.sort_by_key(Damage::offset);
        self.damage.append(&mut slice.damage);
        self.findings = Finding::sum(earlier, &self.findings);
        self.clock = self.clock.or(slice.clock);
        self.totals = self.totals.take().into_iter().chain(slice.totals).reduce(Totals::followed_by);
        Ok(())
    }

    fn add(&mut self, &block: &StoredBlock, source: &Source, is_sliced: bool) -> Result<(), Damage> {
        let (most_command_bytes, source) = (COMMAND_BYTES.for_file(source), &**source);
        match block.kind {
            kind::RUN => self.run = Some(block.decode::<wire::Run>(source)?.unpack()),
            kind::FINDINGS => {
                let stored: Vec<wire::Finding> = block.decode(source)?;
                self.findings = stored.into_iter().filter_map(wire::Finding::unpack).collect();
            }
            kind::RECORDS => match block.decode::<String>(source)? {
                name if name == interpreted::NAME => {
                    let stacks = block.decode::<InterpretedColumns>(source)?.unpack();
                    self.interpreted.push(stacks.ok_or(Damage::Undecodable(block.offset))?);
                }
                name if name == snapshot::NAME => self.snapshots.push((block.offset, block.decode(source)?)),
                name if name == observations::PROCESSES => {
                    self.unpacked.commands += u64::from(block.payload_size);
                    if self.unpacked.commands <= most_command_bytes {
                        observations::read(&name, &block, source, &mut self.observations)?;
                    }
                }
                name if observations::NAMES.contains(&name.as_str()) => {
                    observations::read(&name, &block, source, &mut self.observations)?;
                }
                name if self.skipped_records.len() < MOST_RECORD_KINDS => {
                    self.skipped_records.insert(name[..name.floor_char_boundary(MAX_RECORD_KIND)].into());
                }
                _ => {}
            },
            kind::PROMISES => {
                self.has_whole_lives |=
                    block.decode::<Vec<String>>(source)?.iter().any(|it| it == WHOLE_LIVES);
            }
            kind::EVENTS => self.event_blocks.push(block),
            kind::MODULES => {
                for (stored_id, module) in block.decode::<Vec<(ModuleId, wire::Module)>>(source)? {
                    self.ids.entry(stored_id).or_insert_with(|| {
                        let (next, module) = (ModuleId(self.modules.len() as u32), module.unpack());
                        let id = match is_sliced && module.kind == ModuleKind::File {
                            true => *self.binaries.entry(module.clone()).or_insert(next),
                            false => next,
                        };
                        self.modules.extend((id == next).then(|| (module, Embedded::names(id, Vec::new()))));
                        id
                    });
                }
            }
            kind::EMBEDDED => {
                let parts: Vec<EmbeddedColumns> = block.decode(source)?;
                for mut part in parts.into_iter().map(EmbeddedColumns::unpack) {
                    self.embedded_before.iter_mut().for_each(|before| embedded::keep_new(&mut part, before));
                    self.embedded.extend((!part.is_empty()).then_some(part));
                }
            }
            _ => {}
        }
        Ok(())
    }
}
