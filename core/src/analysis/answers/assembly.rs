//! Cost per instruction.

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::analysis::Analysis;
use super::functions::FunctionRequest;
use crate::address::ElfAddr;
use crate::analysis::query::{Cost, Func, Query, passing_through, shorten};
use crate::binary::{Decoded, FileFinder, ModuleFiles, SymbolTable, disassemble};
use crate::events::{Arch, ModuleId};
use crate::profile::{FileId, FunctionName, InlinedCall, Location, LocationId, MachineCode, Profile};
use crate::symbols;

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Assembly {
    /// The function that holds the code: for an inlined function, its heaviest host.
    pub host: String,
    pub instructions: Vec<Instruction>,
    /// The inlined calls that the instructions belong to.
    pub calls: Vec<CallSite>,
}

/// Where an inlined call stands in the source.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct CallSite {
    pub path: Option<String>,
    pub line: u32,
    /// The inlined call that this one belongs to in turn, as an index into `calls`.
    pub caller: Option<usize>,
}

impl Assembly {
    /// The calls that an instruction was inlined through, from the innermost to the one in the host.
    pub fn inlined_at(&self, instruction: &Instruction) -> impl Iterator<Item = &CallSite> {
        let call = |index: Option<usize>| self.calls.get(index?);
        std::iter::successors(call(instruction.call), move |inner| call(inner.caller))
    }
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Instruction {
    /// In hexadecimal, since JavaScript's numbers lose bits.
    pub address: String,
    pub text: String,
    pub path: Option<String>,
    pub line: u32,
    /// The inlined call that it belongs to, as an index into `calls`.
    pub call: Option<usize>,
    #[serde(flatten)]
    pub cost: Cost,
}

impl Analysis {
    /// None if the code is neither attached to the profile nor in a binary that the finder has.
    pub fn assembly(&self, request: &FunctionRequest, finder: &dyn FileFinder) -> Option<Assembly> {
        let profile = self.profile();
        let (module, host) =
            self.heaviest_host(&request.query, *self.catalog.resolve(&request.function).first()?)?;
        let in_host =
            |location: &Location, id| location.module == module && self.main.holder(LocationId(id)) == host;
        let addresses: Vec<Option<ElfAddr>> = (profile.locations.iter().zip(0..))
            .map(|(location, id)| {
                in_host(location, id).then(|| location.address.for_lookup(location.is_return))
            })
            .collect();
        let sampled: Vec<ElfAddr> = addresses.iter().flatten().copied().collect();
        let costs = self
            .main
            .costs_by(&*self.main.stack_weights(&request.query), |node| addresses[node.location.0 as usize]);

        let files = ModuleFiles::find_again(&profile[module].module, &profile[module].wrong_builds, finder);
        let mut paths: Vec<String> = Vec::new();
        let mut file_id = |path: &str| {
            let index = paths.iter().position(|known| known == path).unwrap_or(paths.len());
            if index == paths.len() {
                paths.push(path.into());
            }
            Some(FileId(index as u32))
        };
        let mut parts =
            symbols::machine_code(module, &profile[module].module, &files, finder, &sampled, &mut file_id);
        if parts.is_empty() {
            let holds = |code: &MachineCode, address: &ElfAddr| {
                address.0.wrapping_sub(code.start.0) < code.bytes.len() as u64
            };
            let attached = profile.attachments.code.iter().filter(|code| code.module == module);
            parts =
                attached.filter(|code| sampled.iter().any(|address| holds(code, address))).cloned().collect();
            for code in parts.iter_mut().filter(|code| code.calls.is_empty()) {
                add_sampled_calls(code, profile);
            }
            paths = profile.files.iter().map(|file| file.path.clone()).collect();
        }

        if !request.query.inline {
            parts.iter_mut().for_each(keep_only_own_lines);
        }

        let arch =
            files.binary.as_ref().and_then(|binary| binary.arch()).unwrap_or_else(|| self.arch_of(module));
        let table = SymbolTable::new(&files);
        let mut names = FxHashMap::default();
        let (mut instructions, mut calls) = (Vec::new(), Vec::new());
        let path = |file: Option<FileId>| file.map(|file| paths[file.0 as usize].clone());
        for code in &parts {
            let first_call = calls.len();
            let index = |call: Option<u32>| call.map(|call| first_call + call as usize);
            calls.extend(code.calls.iter().map(|call| CallSite {
                path: path(call.file),
                line: call.line,
                caller: index(call.caller),
            }));
            let mut offset = 0;
            while offset < code.bytes.len() {
                let address = ElfAddr(code.start.0.wrapping_add(offset as u64));
                let Decoded { length, mut text, target } = disassemble(arch, &code.bytes[offset..], address);
                offset += length;
                if let Some(name) = target.and_then(|target| {
                    names.entry(target).or_insert_with(|| name_at(&table, target)).as_ref()
                }) {
                    text = format!("{text} <{name}>");
                }
                // A return address is looked up inside its call, so the call gets the callee's cost.
                let first = costs.partition_point(|&(at, _)| at < address);
                let inside = costs[first..].iter().take_while(|(at, _)| at.0 - address.0 < length as u64);
                let cost = inside.fold(Cost::default(), |sum, (_, cost)| Cost {
                    own: sum.own.wrapping_add(cost.own),
                    total: sum.total.wrapping_add(cost.total),
                });
                let line = code.lines[..code.lines.partition_point(|line| line.address <= address)].last();
                instructions.push(Instruction {
                    address: format!("{:#x}", address.0),
                    text,
                    path: path(line.and_then(|line| line.file)),
                    line: line.map_or(0, |line| line.line),
                    call: index(line.and_then(|line| line.call)),
                    cost,
                });
            }
        }
        let host = self.catalog[host].name.clone();
        (!instructions.is_empty()).then_some(Assembly { host, instructions, calls })
    }

    pub(super) fn heaviest_host(&self, query: &Query, function: Func) -> Option<(ModuleId, Func)> {
        let hosts: Vec<_> = (self.profile().locations.iter().zip(0..))
            .map(|(location, id)| {
                let is_here = !self.frames_inside(query, function, location).is_empty();
                is_here.then(|| (location.module, self.main.holder(LocationId(id))))
            })
            .collect();
        let costs =
            self.main.costs_by(&*self.main.stack_weights(query), |node| hosts[node.location.0 as usize]);
        costs.into_iter().max_by_key(|(_, cost)| cost.total).map(|(host, _)| host)
    }

    /// Merged runs may come from machines of different kinds.
    fn arch_of(&self, module: ModuleId) -> Arch {
        let profile = self.profile();
        let here: Vec<bool> = profile.locations.iter().map(|location| location.module == module).collect();
        let passing = passing_through(profile, &here);
        let sample =
            profile.samples.iter().find(|sample| passing.get(sample.stack.0 as usize) == Some(&true));
        sample.map(|sample| profile.run_of(sample.thread).run.arch).unwrap_or_default()
    }
}

/// Older shared files list no inlined calls with their code, but their stacks have those of the sampled lines.
fn add_sampled_calls(code: &mut MachineCode, profile: &Profile) {
    for location in profile.locations.iter().filter(|location| location.module == code.module) {
        let address = location.address.for_lookup(location.is_return);
        let row = code.lines.partition_point(|line| line.address <= address);
        let is_inside = address.0.wrapping_sub(code.start.0) < code.bytes.len() as u64;
        if let Some(line) = code.lines[..row].last_mut().filter(|line| is_inside && line.call.is_none()) {
            for frame in location.frames[1..].iter().rev() {
                code.calls.push(InlinedCall { file: frame.file, line: frame.line, caller: line.call });
                line.call = Some(code.calls.len() as u32 - 1);
            }
        }
    }
}

/// Gives inlined code the line of its outermost call.
fn keep_only_own_lines(code: &mut MachineCode) {
    let mut outermost: Vec<InlinedCall> = Vec::with_capacity(code.calls.len());
    for call in code.calls.drain(..) {
        outermost.push(call.caller.map_or(call, |caller| outermost[caller as usize]));
    }
    for line in &mut code.lines {
        if let Some(call) = line.call.take().map(|call| outermost[call as usize]) {
            (line.file, line.line) = (call.file, call.line);
        }
    }
}

/// The function that begins at an address.
fn name_at(table: &SymbolTable, address: ElfAddr) -> Option<String> {
    match symbols::function_name(&table.lookup(address).filter(|symbol| symbol.start == address)?.name) {
        FunctionName::Known { name, .. } => Some(shorten(&name).into_owned()),
        FunctionName::Unknown { .. } => None,
    }
}
