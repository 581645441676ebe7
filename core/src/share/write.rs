//! Writes a shared file.

use std::collections::BTreeMap;

use super::observations::{Cgroup, Command, ProcessExtra, RunClock};
use super::tables::{
    CONTENTS, CodeCalls, Contents, FunctionExtra, LaterKind, MAX_ROWS_IN_BLOCK, Owner, Row, SYMBOLIC,
};
use super::{ShareError, budget};
use crate::events::{ModuleId, ModuleKind, State};
use crate::profile::{Detail, FunctionId, ProcessId, Profile, RunId, compact};
use crate::spool::wire::{self, Wire};
use crate::spool::{Block, Compress, MAX_PAYLOAD, file_header};
use crate::table::Table;

/// Leaves room for what compression adds to data that does not shrink.
const MAX_BLOCK: usize = MAX_PAYLOAD - (1 << 16);

pub fn write(profile: &Profile, compress: Compress) -> Result<Vec<u8>, ShareError> {
    let profile = compact(profile);
    let mut writer = Writer { contents: Contents::new(), blocks: Vec::new(), cost: 0, compress };
    // What nothing refers to comes last, so that a file which is cut there still opens.
    writer.table(&profile.runs)?;
    writer.table(&profile.metrics)?;
    writer.table(&profile.modules)?;
    writer.table(&profile.processes)?;
    writer.table(&profile.threads)?;
    writer.table(&profile.files)?;
    writer.table(&profile.functions)?;
    writer.table(&function_extras(&profile))?;
    writer.table(&owners(&profile))?;
    writer.table(&later_kinds(&profile))?;
    writer.table(&profile.locations)?;
    writer.table(&profile.stacks)?;
    let (commands, process_extras) = commands(&profile);
    writer.table(&commands)?;
    writer.table(&profile.span_names)?;
    writer.table(&process_extras)?;
    writer.table(&cgroups(&profile))?;
    writer.table(&clocks(&profile))?;
    writer.table(&profile.warnings)?;
    writer.table(&findings(&profile))?;
    writer.table(&profile.snapshots)?;
    writer.table(&profile.samples)?;
    writer.table(&finer_states(&profile))?;
    writer.table(&profile.switches)?;
    writer.table(&profile.wakings)?;
    writer.table(&profile.spans)?;
    writer.table(&profile.counters)?;
    writer.table(&profile.losses)?;
    writer.table(&profile.losses.iter().map(|loss| loss.run).collect::<Vec<_>>())?;
    writer.table(&profile.attachments.sources)?;
    writer.table(&profile.attachments.code)?;
    writer.table(&code_calls(&profile))?;
    let contents = Block::new(CONTENTS, &writer.contents).encode(writer.compress);
    let mut file = [file_header(), contents, writer.blocks].concat();
    budget::pad(&mut file, writer.cost, writer.compress);
    Ok(file)
}

fn findings(profile: &Profile) -> Vec<(RunId, wire::Finding)> {
    let runs = (0..).map(RunId).zip(&profile.runs);
    runs.flat_map(|(id, info)| info.findings.iter().map(move |it| (id, wire::Finding::pack(it.clone()))))
        .collect()
}

fn clocks(profile: &Profile) -> Vec<RunClock> {
    (0..).zip(&profile.runs).filter_map(|(id, info)| Some((RunId(id), Wire::pack(info.clock?)))).collect()
}

fn cgroups(profile: &Profile) -> Vec<Cgroup> {
    let mut members = BTreeMap::<&str, Vec<ProcessId>>::new();
    for (id, process) in (0..).map(ProcessId).zip(&profile.processes) {
        process.cgroup.iter().for_each(|cgroup| members.entry(cgroup).or_default().push(id));
    }
    members.into_iter().map(|(cgroup, processes)| (cgroup.into(), processes)).collect()
}

fn commands(profile: &Profile) -> (Vec<Command>, Vec<ProcessExtra>) {
    let mut commands = Table::default();
    let known = (0..).zip(&profile.processes);
    let known = known.filter(|(_, it)| it.parent.is_some() || !it.command.is_empty() || it.title.is_some());
    let extras =
        known.map(|(id, it)| (ProcessId(id), it.parent, commands.id(it.command.clone()), it.title.clone()));
    let extras = extras.collect();
    (commands.into_rows(), extras)
}

/// Empty if the table of samples says it all.
fn finer_states(profile: &Profile) -> Vec<State> {
    let states = profile.samples.iter().map(|sample| sample.state);
    let is_needed = states.clone().any(|state| !matches!(state, State::Running | State::Blocked));
    if is_needed { states.collect() } else { Vec::new() }
}

fn function_extras(profile: &Profile) -> Vec<FunctionExtra> {
    let extras = (0..).zip(&profile.functions).map(|(id, it)| (FunctionId(id), it.file, it.detail));
    extras.filter(|&(_, file, detail)| file.is_some() || detail != Detail::default()).collect()
}

fn owners(profile: &Profile) -> Vec<Owner> {
    (0..).zip(&profile.functions).filter_map(|(id, function)| Some((FunctionId(id), function.own?))).collect()
}

fn later_kinds(profile: &Profile) -> Vec<LaterKind> {
    let symbolic = (0..).zip(&profile.modules).filter(|(_, info)| info.module.kind == ModuleKind::Symbolic);
    symbolic.map(|(id, _)| (ModuleId(id), SYMBOLIC.into())).collect()
}

fn code_calls(profile: &Profile) -> Vec<CodeCalls> {
    let with_calls = profile.attachments.code.iter().filter(|code| !code.calls.is_empty());
    with_calls
        .map(|it| (it.module, it.start, it.calls.clone(), it.lines.iter().map(|line| line.call).collect()))
        .collect()
}

/// A `Compress` for where the zstd library is not to be had, as in the page.
pub fn compress_fast(bytes: &[u8]) -> Vec<u8> {
    zrip::compress(bytes, 1).expect("that level exists")
}

struct Writer<'a> {
    contents: Contents,
    blocks: Vec<u8>,
    /// What reading them will take of the budget.
    cost: u64,
    compress: Compress<'a>,
}

impl Writer<'_> {
    fn table<R: Row>(&mut self, rows: &[R]) -> Result<(), ShareError> {
        self.contents.push((R::KIND, rows.len() as u64));
        self.cost += budget::cost_of_rows::<R>(rows.len() as u64);
        let (mut first, mut most) = (0, MAX_ROWS_IN_BLOCK);
        while first < rows.len() {
            let count = most.min(rows.len() - first);
            let block = Block::new(R::KIND, &(first as u32, R::pack(first as u32, &rows[first..][..count])));
            if block.payload.len() <= MAX_BLOCK {
                self.blocks.extend(block.encode(self.compress));
                self.cost += budget::cost_of_payload(&block.payload);
                first += count;
            } else if count > 1 {
                most = count / 2;
            } else {
                return Err(ShareError::TooLargeToWrite(R::TABLE));
            }
        }
        Ok(())
    }
}
