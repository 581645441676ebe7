//! Gives a profile its modules, functions and locations, resolving each distinct address once.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::input::Input;
use super::parallel;
use crate::address::ElfAddr;
use crate::elf::{FileFinder, ModuleFiles};
use crate::events::{Module, ModuleId, ModuleKind};
use crate::profile::{FileId, Frame, Function, FunctionId, FunctionName, Location, ModuleInfo, Profile};
use crate::symbols::{Resolved, symbolize};
use crate::unwind::{ModuleUnwinder, Site, Sites};

pub(super) struct Names<'a> {
    pub(super) input: &'a Input,
    pub(super) finder: &'a dyn FileFinder,
    pub(super) debug_info: bool,
}

/// One module's share of the work.
struct Job {
    id: ModuleId,
    module: Module,
    files: ModuleFiles,
    /// Sorted, distinct, and ready for lookup.
    addresses: Vec<ElfAddr>,
}

impl Names<'_> {
    /// `located` has the site of each location that the profile's stacks mention.
    pub(super) fn add_to(
        &self,
        profile: &mut Profile,
        located: &[Site],
        mut sites: Sites,
        progress: &mut dyn FnMut(f64),
    ) {
        let mut addresses = vec![Vec::new(); sites.modules.len()];
        for &site in located {
            let (module, address, is_return) =
                (sites.code(site).module, sites.elf_address(site), site.is_return());
            addresses[module.0 as usize].push(address.for_lookup(is_return));
            profile.locations.push(Location { module, address, is_return, frames: Vec::new() });
        }
        let jobs = (0..).zip(&mut sites.modules).zip(addresses).map(|((id, unwinder), mut addresses)| {
            addresses.sort_unstable();
            addresses.dedup();
            Job {
                id: ModuleId(id),
                files: unwinder.files().clone(),
                module: unwinder.module.clone(),
                addresses,
            }
        });
        let jobs: Vec<Job> = jobs.collect();
        let resolved = parallel::map(&jobs, |job| self.resolve(job), progress);

        let (mut functions, mut files) = (Table::default(), Table::default());
        let mut ids: Vec<_> = resolved
            .iter()
            .map(|module| (vec![None; module.functions.len()], vec![None; module.files.len()]))
            .collect();
        for location in &mut profile.locations {
            let (module, address) = (location.module, location.address.for_lookup(location.is_return));
            let index = module.0 as usize;
            let (resolved, (function_ids, file_ids)) = (&resolved[index], &mut ids[index]);
            for frame in resolved.frames(jobs[index].addresses.partition_point(|other| *other < address)) {
                let name = || resolved.functions[frame.function as usize].clone();
                let function = function_ids[frame.function as usize]
                    .get_or_insert_with(|| functions.add(Function { module, name: name() }));
                let file = frame.file.map(|file| file as usize).map(|file| {
                    *file_ids[file].get_or_insert_with(|| files.add(resolved.files[file].clone()))
                });
                location.frames.push(Frame {
                    function: FunctionId(*function),
                    file: file.map(FileId),
                    line: frame.line,
                });
            }
            if location.frames.is_empty() {
                // In stripped code, an FDE is the best sign of where a function begins.
                let start = sites.modules[index].function_start(address).unwrap_or(location.address);
                let function =
                    FunctionId(functions.add(Function { module, name: FunctionName::Unknown { start } }));
                location.frames.push(Frame { function, file: None, line: 0 });
            }
        }
        (profile.functions, profile.files) = (functions.into_rows(), files.into_rows());
        let modules = jobs.into_iter().zip(&resolved).zip(&mut sites.modules);
        profile.modules =
            modules.map(|((job, resolved), unwinder)| module_info(job, resolved, unwinder)).collect();
    }

    fn resolve(&self, job: &Job) -> Resolved {
        if job.addresses.is_empty() {
            return Resolved::default();
        }
        let symbols = self.input.symbols(job.id, &job.addresses, self.finder);
        symbolize(&job.module, &job.files, self.finder, &symbols, &job.addresses, self.debug_info)
    }
}

fn module_info(
    Job { module, files, addresses, .. }: Job,
    resolved: &Resolved,
    unwinder: &mut ModuleUnwinder,
) -> ModuleInfo {
    let named = (0..addresses.len()).filter(|index| !resolved.frames(*index).is_empty()).count();
    let is_unsampled = addresses.is_empty();
    ModuleInfo {
        has_unwind_info: module.kind == ModuleKind::Kernel || unwinder.has_unwind_info(),
        has_names: if is_unsampled { unwinder.has_unwind_info() } else { 2 * named >= addresses.len() },
        has_lines: resolved.has_lines || (is_unsampled && files.iter().any(|elf| elf.has_dwarf())),
        binary: files.binary.map(|elf| elf.source().name().into()),
        debug_file: files.debug.map(|elf| elf.source().name().into()),
        wrong_builds: files.wrong_builds,
        module,
    }
}

/// Rows without duplicates, numbered as they come.
struct Table<Row>(FxHashMap<Row, u32>);

impl<Row> Default for Table<Row> {
    fn default() -> Self {
        Table(FxHashMap::default())
    }
}

impl<Row: Hash + Eq> Table<Row> {
    fn add(&mut self, row: Row) -> u32 {
        let next = self.0.len() as u32;
        *self.0.entry(row).or_insert(next)
    }

    fn into_rows(self) -> Vec<Row> {
        let mut rows: Vec<_> = self.0.into_iter().collect();
        rows.sort_unstable_by_key(|(_, id)| *id);
        rows.into_iter().map(|(row, _)| row).collect()
    }
}
