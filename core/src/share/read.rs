//! Reads a shared file, trusting none of it.

use rustc_hash::FxHashMap;

use super::observations::{Cgroup, Command, ProcessExtra, RunClock};
use super::tables::{
    CONTENTS, CodeCalls, Contents, FunctionExtra, LaterKind, MAX_ROWS_IN_BLOCK, Owner, Row, SYMBOLIC,
};
use super::upgrade::upgrade_from_first_release;
use super::validate::validate;
use super::{ShareError, budget};
use crate::events::{Finding, FindingKind, FoundBy, Membership, ModuleKind, State};
use crate::profile::{Attachments, MachineCode, Profile, RunId};
use crate::source::Source;
use crate::spool::wire::{self, Wire};
use crate::spool::{Blocks, Damage, MAX_PAYLOAD, StoredBlock};

/// Whether a `.spool` file is a shared one, rather than a raw recording.
pub fn is_shared(source: &Source) -> bool {
    let first = Blocks::new(source).ok().and_then(|mut blocks| blocks.find_map(Result::ok));
    first.is_some_and(|block| block.kind >= CONTENTS)
}

pub fn read(source: &Source) -> Result<Profile, ShareError> {
    let (mut blocks, mut damage) = (Vec::new(), None);
    for block in Blocks::new(source)? {
        match block {
            Ok(block) => blocks.push(block),
            Err(found) => damage = damage.or(Some(found)),
        }
    }
    let contents = blocks.iter().find(|block| block.kind == CONTENTS);
    let contents = contents.ok_or(ShareError::Incomplete("contents"))?.decode(&**source)?;
    let budget = budget::for_size(source.size());
    let mut reader = Reader { source, blocks, contents, budget, damage, warnings: Vec::new() };
    let mut profile = Profile {
        runs: reader.whole()?,
        metrics: reader.whole()?,
        modules: reader.whole()?,
        processes: reader.whole()?,
        threads: reader.whole()?,
        files: reader.whole()?,
        functions: reader.whole()?,
        locations: reader.whole()?,
        stacks: reader.whole()?,
        warnings: reader.what_is_left()?,
        gaps_of_whole: Vec::new(),
        snapshots: reader.what_is_left()?,
        samples: reader.what_is_left()?,
        switches: reader.what_is_left()?,
        wakings: reader.what_is_left()?,
        span_names: reader.whole()?,
        spans: reader.what_is_left()?,
        counters: reader.what_is_left()?,
        losses: reader.what_is_left()?,
        attachments: Attachments { sources: reader.what_is_left()?, code: reader.what_is_left()? },
        ..Profile::default()
    };
    add_calls(&mut profile.attachments.code, reader.what_is_left()?);
    for (id, file, detail) in reader.whole::<FunctionExtra>()? {
        let function = profile.functions.get_mut(id.0 as usize).ok_or(ShareError::Invalid("functions"))?;
        (function.file, function.detail) = (file, detail);
    }
    for (id, own) in reader.whole::<Owner>()? {
        profile.functions.get_mut(id.0 as usize).ok_or(ShareError::Invalid("functions"))?.own = Some(own);
    }
    for (id, _) in reader.whole::<LaterKind>()?.into_iter().filter(|(_, kind)| kind == SYMBOLIC) {
        let info = profile.modules.get_mut(id.0 as usize).ok_or(ShareError::Invalid("modules"))?;
        info.module.kind = ModuleKind::Symbolic;
    }
    for (run, stored) in reader.what_is_left::<(RunId, wire::Finding)>()? {
        let info = profile.runs.get_mut(run.0 as usize).ok_or(ShareError::Invalid("findings"))?;
        info.findings.extend(stored.unpack());
    }
    for (run, clock) in reader.what_is_left::<RunClock>()? {
        let info = profile.runs.get_mut(run.0 as usize).ok_or(ShareError::Invalid("clocks"))?;
        info.clock = Some(clock.unpack()).filter(|clock| clock.is_plausible());
    }
    let commands = reader.whole::<Command>()?;
    for (id, parent, command, title) in reader.what_is_left::<ProcessExtra>()? {
        let found = profile.processes.get_mut(id.0 as usize).zip(commands.get(command as usize));
        let (process, command) = found.ok_or(ShareError::Invalid("processes"))?;
        (process.parent, process.command, process.title) = (parent, command.clone(), title);
    }
    for (path, members) in reader.what_is_left::<Cgroup>()? {
        let path = Some(path[..path.floor_char_boundary(Membership::MOST_BYTES)].into());
        for id in members {
            let process = profile.processes.get_mut(id.0 as usize).ok_or(ShareError::Invalid("cgroups"))?;
            process.cgroup.clone_from(&path);
        }
    }
    let states = reader.what_is_left::<State>()?;
    if states.len() == profile.samples.len() {
        let finer = profile.samples.iter_mut().zip(states).filter(|(_, state)| *state != State::Running);
        finer.for_each(|(sample, state)| sample.state = state);
    }
    let mut runs_of_losses = reader.what_is_left::<Option<RunId>>()?;
    if runs_of_losses.len() != profile.losses.len() {
        runs_of_losses = vec![(profile.runs.len() == 1).then_some(RunId(0)); profile.losses.len()];
    }
    profile.losses.iter_mut().zip(runs_of_losses).for_each(|(loss, run)| loss.run = run);
    if reader.contents.iter().all(|table| table.0 != FunctionExtra::KIND) {
        upgrade_from_first_release(&mut profile);
    }
    if !reader.warnings.is_empty() {
        profile.runs.iter_mut().for_each(|info| info.findings.push(Finding::new(FindingKind::Incomplete)));
    }
    if profile.runs.iter().any(|info| info.finding(FindingKind::Part).is_some()) {
        profile
            .gaps_of_whole
            .push("This file was saved with a filter, so it holds only a part of what was recorded.".into());
    }
    profile.warnings.append(&mut reader.warnings);
    validate(&profile).map_err(ShareError::Invalid)?;
    for node in &mut profile.stacks {
        let module = profile.locations[node.location.0 as usize].module;
        if profile.modules[module.0 as usize].module.is_interpreted() {
            node.found_by = FoundBy::Interpreter;
        }
    }
    Ok(profile)
}

fn add_calls(code: &mut [MachineCode], rows: Vec<CodeCalls>) {
    let mut by_start: FxHashMap<_, _> =
        code.iter_mut().map(|code| ((code.module, code.start), code)).collect();
    for (module, start, calls, of_lines) in rows {
        if let Some(code) = by_start.remove(&(module, start)) {
            code.calls = calls;
            code.lines.iter_mut().zip(of_lines).for_each(|(line, call)| line.call = call);
        }
    }
}

struct Reader<'a> {
    source: &'a Source,
    blocks: Vec<StoredBlock>,
    contents: Contents,
    budget: u64,
    /// The first that was found.
    damage: Option<Damage>,
    warnings: Vec<String>,
}

impl Reader<'_> {
    /// A table that others refer to by row, and so is of no use with a gap.
    fn whole<R: Row>(&mut self) -> Result<Vec<R>, ShareError> {
        match self.rows()? {
            (rows, 0) => Ok(rows),
            _ => Err(self.damage.take().map_or(ShareError::Incomplete(R::TABLE), ShareError::Damaged)),
        }
    }

    fn what_is_left<R: Row>(&mut self) -> Result<Vec<R>, ShareError> {
        let (rows, missing) = self.rows()?;
        if missing > 0 {
            let table = R::TABLE;
            self.warnings
                .push(format!("The shared file is damaged or cut short: it lacks {missing} of its {table}."));
        }
        Ok(rows)
    }

    /// The rows that could be read, and how many could not.
    fn rows<R: Row>(&mut self) -> Result<(Vec<R>, u64), ShareError> {
        let expected = self.contents.iter().find(|table| table.0 == R::KIND).map_or(0, |table| table.1);
        self.spend(budget::cost_of_rows::<R>(expected))?;
        let mut rows = Vec::new();
        let room = u32::try_from(expected).ok().and_then(|count| rows.try_reserve_exact(count as usize).ok());
        room.ok_or(ShareError::TooLargeToRead)?;

        let mut next = 0;
        for block in self.blocks.iter().filter(|block| block.kind == R::KIND).copied().collect::<Vec<_>>() {
            let payload = match block.payload(&**self.source) {
                Ok(payload) => payload,
                Err(damage) => {
                    self.damage.get_or_insert(damage);
                    continue;
                }
            };
            self.spend(budget::cost_of_payload(&payload))?;
            let (first, mut more) = unpack::<R>(&payload).ok_or(ShareError::Invalid(R::TABLE))?;
            let end = first + more.len() as u64;
            if first < next || end > expected {
                return Err(ShareError::Invalid(R::TABLE));
            }
            next = end;
            rows.append(&mut more);
        }
        let missing = expected - rows.len() as u64;
        Ok((rows, missing))
    }

    fn spend(&mut self, bytes: u64) -> Result<(), ShareError> {
        self.budget = self.budget.checked_sub(bytes).ok_or(ShareError::TooLargeToRead)?;
        Ok(())
    }
}

fn unpack<R: Row>(payload: &[u8]) -> Option<(u64, Vec<R>)> {
    let config = bincode::config::standard().with_limit::<{ 16 * MAX_PAYLOAD }>();
    let ((first, packed), _) = bincode::serde::decode_from_slice(payload, config).ok()?;
    let rows = R::unpack(first, packed).filter(|rows| rows.len() <= MAX_ROWS_IN_BLOCK)?;
    Some((first.into(), rows))
}
