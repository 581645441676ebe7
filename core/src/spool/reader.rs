//! Opens a raw recording: reads all but its events at once, and finds the blocks that hold those.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::container::{Blocks, Damage, FormatError, StoredBlock};
use super::embedded::EmbeddedColumns;
use super::interpreted::{self, InterpretedColumns};
use super::observations;
use super::replay::Replay;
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
    pub fn open(source: &Source) -> Result<Recording, FormatError> {
        let mut contents = Contents::default();
        let (mut damage, mut unpacked) = (Vec::new(), 0);
        for block in Blocks::new(source)? {
            let kept = block.iter().filter(|block| {
                matches!(block.kind, kind::MODULES | kind::EMBEDDED | kind::RECORDS | kind::PROMISES)
            });
            unpacked += kept.map(|block| u64::from(block.payload_size)).sum::<u64>();
            damage.extend(contents.add(block, source).err());
            let of_commands = contents.command_bytes.min(MOST_SKIPPED * COMMAND_BYTES.for_file(source));
            if unpacked - of_commands > UNPACKED_BYTES.for_file(source)
                || contents.modules.len() as u64 > MODULES.for_file(source)
            {
                return Err(FormatError::Excessive);
            }
        }
        let Contents {
            run,
            clock,
            totals,
            observations,
            command_bytes,
            findings,
            has_whole_lives,
            mut modules,
            ids,
            embedded,
            event_blocks,
            interpreted,
            snapshots,
            skipped_records,
        } = contents;
        let run = run.ok_or(FormatError::NoRun)?;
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
            totals,
            observations,
            skips_commands: command_bytes > COMMAND_BYTES.for_file(source),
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

#[derive(Default)]
struct Contents {
    run: Option<Run>,
    clock: Option<Clock>,
    observations: Observations,
    /// What the blocks of command lines unpack to.
    command_bytes: u64,
    totals: Option<Totals>,
    findings: Vec<Finding>,
    has_whole_lives: bool,
    modules: Vec<(Module, Embedded)>,
    /// A file declares only the modules that it uses, so its ids have gaps.
    ids: FxHashMap<ModuleId, ModuleId>,
    embedded: Vec<Embedded>,
    event_blocks: Vec<StoredBlock>,
    interpreted: Vec<InterpretedStacks>,
    /// Each after the offset of its block.
    snapshots: Vec<(u64, SnapshotRecord)>,
    skipped_records: BTreeSet<String>,
}

impl Contents {
    fn add(&mut self, block: Result<StoredBlock, Damage>, source: &Source) -> Result<(), Damage> {
        let most_command_bytes = COMMAND_BYTES.for_file(source);
        let (block, source) = (block?, &**source);
        match block.kind {
            kind::RUN => self.run = Some(block.decode::<wire::Run>(source)?.unpack()),
            kind::CLOCK => {
                self.clock =
                    Some(block.decode::<wire::Clock>(source)?.unpack()).filter(|it| it.is_plausible());
            }
            kind::TOTALS => self.totals = Some(block.decode::<wire::Totals>(source)?.unpack()),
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
                    self.command_bytes += u64::from(block.payload_size);
                    if self.command_bytes <= most_command_bytes {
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
                        let id = ModuleId(self.modules.len() as u32);
                        self.modules.push((module.unpack(), Embedded::names(id, Vec::new())));
                        id
                    });
                }
            }
            kind::EMBEDDED => {
                let parts: Vec<EmbeddedColumns> = block.decode(source)?;
                self.embedded.extend(parts.into_iter().map(EmbeddedColumns::unpack));
            }
            _ => {}
        }
        Ok(())
    }
}
