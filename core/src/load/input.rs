//! The kinds of file whose frames are addresses, behind one face.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::{FileKind, OpenError, parallel};
use crate::address::ElfAddr;
use crate::binary::FileFinder;
use crate::events::{
    Clock, EventSink, Finding, FindingKind, InterpretedStacks, ModuleId, Observations, Run, Snapshot,
    StackMode, Symbol, Totals, UnwindFacts,
};
use crate::import::dump::{self, Walked};
use crate::import::perf_data;
use crate::profile::{Profile, RunInfo};
use crate::source::Source;
use crate::spool::{Damage, EventBlock, FormatError, Recording, StoredBlock};
use crate::unwind::{Unwinder, Unwound};

const RECORDS_PER_PROGRESS: u32 = 4096;
const TOO_MANY_COMMANDS: &str =
    "The command lines are too long in all, so those of the later processes are left out.";

pub(super) enum Input {
    Spool { source: Source, recording: Box<Recording>, blocks_lost: usize },
    Perf { size: u64, reader: Box<perf_data::Reader> },
    Dump(Box<Walked>),
}

impl Input {
    /// At least one. Only recordings can be several, where files with breaks between them were joined.
    pub(super) fn open(
        source: &Source,
        kind: FileKind,
        finder: &dyn FileFinder,
    ) -> Result<Vec<Input>, OpenError> {
        let spool = |recording: Recording| Input::Spool {
            source: source.clone(),
            recording: recording.into(),
            blocks_lost: 0,
        };
        Ok(vec![match kind {
            FileKind::Recording => return Ok(Recording::open_all(source)?.into_iter().map(spool).collect()),
            FileKind::PerfData => {
                Input::Perf { size: source.size(), reader: perf_data::Reader::open(source.clone())?.into() }
            }
            FileKind::Core => Input::Dump(dump::read_core(source, finder)?.walk(finder, true).into()),
            FileKind::Minidump => {
                Input::Dump(dump::read_minidump(source, finder)?.walk(finder, false).into())
            }
            kind => return Err(OpenError::NotAProfile(kind)),
        }])
    }

    /// How far into its run it begins, and what the clock showed as that run began.
    pub(super) fn start(&self) -> (u64, Option<Clock>) {
        let Input::Spool { recording, .. } = self else { return (0, None) };
        (recording.start, recording.clock)
    }

    pub(super) fn unwinder<'a, Out: Unwound>(
        &mut self,
        finder: &'a dyn FileFinder,
        out: Out,
    ) -> Unwinder<'a, Out> {
        let mut unwinder = Unwinder::new(self.run().arch, finder, out);
        if let Input::Dump(dump) = self {
            for ((module, files), id) in dump.modules.drain(..).zip((0..).map(ModuleId)) {
                unwinder.add_module(module, UnwindFacts::default());
                files.into_iter().for_each(|files| unwinder.set_files(id, files));
            }
        }
        let Input::Spool { recording, .. } = self else { return unwinder };
        for (module, embedded) in &mut recording.modules {
            unwinder.add_module(module.clone(), std::mem::take(&mut embedded.unwind));
        }
        unwinder.with_stitching()
    }

    pub(super) fn play(
        &mut self,
        sink: &mut impl EventSink,
        progress: &mut dyn FnMut(f64),
    ) -> Result<(), OpenError> {
        match self {
            Input::Spool { source, recording, blocks_lost } => {
                let Recording { run, event_blocks, replay, damage, .. } = &mut **recording;
                let decode = |block: &StoredBlock| EventBlock::decode(block, &**source, run);
                parallel::pipeline(event_blocks, decode, |block, decoded| {
                    progress(block.offset as f64 / source.size() as f64);
                    let applied = decoded.map(|decoded| replay.apply(decoded, sink));
                    *blocks_lost += usize::from(applied != Ok(true));
                    damage.extend(applied.err());
                    within_limits(sink)
                })?;
            }
            Input::Perf { size, reader } => {
                let mut records = 0u32;
                while reader.advance(&mut |event| sink.event(&event))? {
                    within_limits(sink)?;
                    records = records.wrapping_add(1);
                    if records.is_multiple_of(RECORDS_PER_PROGRESS) {
                        progress(reader.position() as f64 / *size as f64);
                    }
                }
            }
            Input::Dump(_) => {}
        }
        Ok(())
    }

    pub(super) fn take_snapshots(&mut self) -> Vec<Snapshot> {
        match self {
            Input::Spool { recording, .. } => std::mem::take(&mut recording.snapshots),
            Input::Perf { .. } => Vec::new(),
            Input::Dump(dump) => vec![std::mem::take(&mut dump.snapshot)],
        }
    }

    /// The names that come with the file rather than from a binary.
    pub(super) fn symbols(
        &self,
        id: ModuleId,
        addresses: &[ElfAddr],
        finder: &dyn FileFinder,
    ) -> Cow<'_, [Symbol]> {
        match self {
            Input::Spool { recording, .. } => recording.modules[id.0 as usize].1.symbols[..].into(),
            Input::Perf { reader, .. } => reader.names(id, addresses, finder).into(),
            Input::Dump(dump) => dump.names_of(id).into(),
        }
    }

    /// Whether its switches account for all of each thread's time.
    pub(super) fn has_whole_lives(&self) -> bool {
        matches!(self, Input::Spool { recording, .. } if recording.has_whole_lives)
    }

    /// Whether it is a recording whose stacks stay the same whatever their frames are called. Names decide where an
    /// interpreter's calls go, and how a snapshot is shortened. In full copies, mappings decide which files fit.
    pub(super) fn has_stacks_apart_from_names(&self) -> bool {
        let Input::Spool { recording, .. } = self else { return false };
        recording.interpreted.is_empty()
            && recording.snapshots.is_empty()
            && recording.run.stacks != StackMode::Full
    }

    pub(super) fn take_interpreted(&mut self) -> Vec<InterpretedStacks> {
        match self {
            Input::Spool { recording, .. } => std::mem::take(&mut recording.interpreted),
            Input::Perf { .. } => Vec::new(),
            Input::Dump(dump) => Vec::from_iter(dump.interpreted()),
        }
    }

    pub(super) fn take_observations(&mut self) -> Option<Observations> {
        let Input::Spool { recording, .. } = self else { return None };
        Some(std::mem::take(&mut recording.observations))
    }

    /// Adds the run, its totals, and what was wrong with the file.
    pub(super) fn describe(self, profile: &mut Profile) -> Result<(), OpenError> {
        let (run, (start, clock)) = (self.run().clone(), self.start());
        let (mut findings, is_incomplete) = match &self {
            Input::Spool { source, recording, blocks_lost } => {
                (recording.findings.clone(), damage_report(source, recording, *blocks_lost).is_some())
            }
            Input::Perf { reader, .. } => (Vec::new(), reader.is_incomplete()),
            Input::Dump(_) => (Vec::new(), false),
        };
        findings.extend(is_incomplete.then(|| Finding::new(FindingKind::Incomplete)));
        let (totals, warnings) = match self {
            Input::Perf { reader, .. } => reader.finish()?,
            Input::Dump(dump) => (Totals::default(), dump.warnings),
            Input::Spool { source, recording, blocks_lost } => {
                let warnings = damage_report(&source, &recording, blocks_lost).into_iter();
                let commands = recording.skips_commands.then(|| TOO_MANY_COMMANDS.into());
                let warnings = warnings.chain(skipped_records(&recording)).chain(commands).collect();
                let end = profile.threads.iter().map(|thread| thread.end).max().unwrap_or(0);
                let duration_ns = end.saturating_sub(start);
                (recording.totals.unwrap_or(Totals { duration_ns, ..Totals::default() }), warnings)
            }
        };
        (profile.metrics, profile.warnings) = (run.metrics.clone(), warnings);
        profile.runs.push(RunInfo { label: String::new(), run, clock, totals, findings });
        Ok(())
    }

    pub(super) fn run(&self) -> &Run {
        match self {
            Input::Spool { recording, .. } => &recording.run,
            Input::Perf { reader, .. } => reader.run(),
            Input::Dump(dump) => &dump.run,
        }
    }
}

pub(super) fn within_limits(sink: &impl EventSink) -> Result<(), FormatError> {
    if sink.is_full() { Err(FormatError::Excessive) } else { Ok(()) }
}

fn skipped_records(recording: &Recording) -> Option<String> {
    let kinds = Vec::from_iter(recording.skipped_records.iter().map(String::as_str)).join(", ");
    (!kinds.is_empty()).then(|| {
        format!(
            "The recording also holds what only a later release can show ({kinds}). Update Unspool to see it."
        )
    })
}

fn damage_report(source: &Source, recording: &Recording, blocks_lost: usize) -> Option<String> {
    let cause = recording.damage.iter().find(|damage| !matches!(damage, Damage::CutShort(_)));
    let lost = match blocks_lost {
        0 => "what it held is missing".into(),
        count => format!(
            "{count} of {} blocks of samples, of up to a second each, are missing",
            recording.event_blocks.len()
        ),
    };
    let parts =
        BTreeSet::from_iter(recording.damage.iter().filter_map(|damage| source.part_at(damage.offset())));
    match cause {
        _ if let Some(first) = parts.first() => {
            let others = if parts.len() > 1 { format!(", as are {} more files", parts.len() - 1) } else { String::new() };
            Some(format!("{first} is damaged, cut short or gone{others}, so samples are missing. Copy it again if you can."))
        }
        Some(cause) => Some(format!("The recording is damaged: {cause}, and {lost}. Copy it again if you can.")),
        None if blocks_lost > 0 => Some(format!("The recording is damaged: {lost}. Copy it again if you can.")),
        None if recording.totals.is_none() || !recording.damage.is_empty() => Some(
            "The recording is cut short: it is still being written, the recorder was stopped, or the copy is \
             incomplete. All that came before the cut is shown."
                .into(),
        ),
        None => None,
    }
}
