//! Gives a profile its modules, functions and locations, resolving each distinct address once.

use std::collections::{BTreeMap, BTreeSet};

use smallvec::SmallVec;

use super::input::Input;
use super::late_names::LateNames;
use super::{Options, Progress, parallel};
use crate::address::ElfAddr;
use crate::analysis::listed;
use crate::binary::{FileFinder, ModuleFiles};
use crate::events::{Identity, Module, ModuleId, ModuleKind, Run};
use crate::profile::{
    FileId, Frame, Function, FunctionId, FunctionName, Location, ModuleInfo, Profile, SourceFile,
};
use crate::symbols::{Resolved, Shortfall, Symbolizer};
use crate::table::Table;
use crate::unwind::{ModuleUnwinder, Site, SiteTable};

/// All that naming needs of the unwinder, whose memory is then free for debug information.
pub(super) struct Unnamed {
    places: Vec<Place>,
    jobs: Vec<Job>,
    debug_info: bool,
}

/// The answers, which no longer need the file that was read.
pub(super) struct Names {
    places: Vec<Place>,
    modules: Vec<Named>,
    /// Of debug information that is not whole.
    pub warnings: Vec<String>,
}

/// A location's module and address, and whether that is a return address.
type Place = (ModuleId, ElfAddr, bool);

/// One module's share of the work.
struct Job {
    id: ModuleId,
    module: Module,
    files: ModuleFiles,
    has_unwind_info: bool,
    /// Sorted, distinct, and ready for lookup.
    addresses: Vec<ElfAddr>,
    /// The first of each run of addresses that lie in one FDE, or in none; and where that FDE starts.
    fde_runs: Vec<(ElfAddr, Option<ElfAddr>)>,
}

impl Unnamed {
    /// `located` has the site of each location that the profile's stacks mention.
    pub(super) fn new(located: Vec<Site>, mut sites: SiteTable, options: &Options) -> Unnamed {
        let place = |site: Site| (sites.code(site).module, sites.elf_address(site), site.is_return());
        let places: Vec<_> = located.into_iter().map(place).collect();
        let unwinders = std::mem::take(&mut sites.modules);
        drop(sites);

        let mut addresses = vec![Vec::new(); unwinders.len()];
        for &(module, address, is_return) in &places {
            addresses[module.0 as usize].push(address.for_lookup(is_return));
        }
        let jobs = (0..).zip(unwinders).zip(addresses);
        let jobs =
            jobs.map(|((id, unwinder), addresses)| Job::new(ModuleId(id), unwinder, addresses, options));
        Unnamed { places, jobs: jobs.collect(), debug_info: options.debug_info }
    }

    pub(super) fn resolve(
        self,
        input: &Input,
        profile: &Profile,
        finder: &dyn FileFinder,
        progress: &mut dyn FnMut(Progress),
    ) -> Names {
        let symbolizer = Symbolizer::new(finder, self.debug_info);
        let generated = |location: usize| {
            Some(self.places.get(location)?.0)
                .filter(|id| self.jobs[id.0 as usize].module.kind == ModuleKind::Jit)
        };
        let late = LateNames::new(input, profile, self.places.len(), generated);
        let resolve = |job: &Job| {
            if job.addresses.is_empty() {
                return Resolved::default();
            }
            let mut symbols = input.symbols(job.id, &job.addresses, finder);
            late.add(job.id, &job.addresses, &mut symbols, finder);
            symbolizer.resolve(&job.module, &job.files, &symbols, &job.addresses)
        };
        let resolved =
            parallel::map(&self.jobs, resolve, &mut |done| progress(Progress { step: "Naming", done }));
        let modules = Vec::from_iter(self.jobs.into_iter().zip(resolved).map(Named::new));
        let warnings = if self.debug_info { shortfalls(&modules) } else { Vec::new() };
        Names { places: self.places, modules, warnings }
    }
}

/// A warning for each kind.
fn shortfalls(modules: &[Named]) -> Vec<String> {
    let mut by_kind = BTreeMap::<Shortfall, BTreeSet<&str>>::new();
    for Named { job, resolved, .. } in modules {
        if let Some(kind) = resolved.shortfall {
            by_kind.entry(kind).or_default().insert(job.module.base_name());
        }
    }
    by_kind.into_iter().map(|(kind, names)| kind.warning(&listed(&Vec::from_iter(names)))).collect()
}

impl Names {
    pub(super) fn add_to(self, profile: &mut Profile) {
        let (Names { places, mut modules, mut warnings }, mut tables) = (self, Tables::default());
        let locations = places.into_iter().map(|(module, address, is_return)| {
            let frames = modules[module.0 as usize].frames(address, is_return, &mut tables);
            Location { module, address, is_return, frames }
        });
        profile.locations = locations.collect();
        profile.modules = modules.into_iter().map(Named::into_info).collect();
        (profile.functions, profile.files) = (tables.functions.into_rows(), tables.files.into_rows());
        profile.warnings.append(&mut warnings);
    }
}

impl Job {
    fn new(
        id: ModuleId,
        mut unwinder: ModuleUnwinder,
        mut addresses: Vec<ElfAddr>,
        options: &Options,
    ) -> Job {
        addresses.sort_unstable();
        addresses.dedup();
        addresses.shrink_to_fit();
        let mut fde_runs: Vec<(ElfAddr, Option<ElfAddr>)> = Vec::new();
        for &address in &addresses {
            let start = unwinder.function_start(address);
            if fde_runs.last().is_none_or(|run| run.1 != start) {
                fde_runs.push((address, start));
            }
        }
        let is_sought = !addresses.is_empty() || options.unsampled_files;
        let files = if is_sought { unwinder.files().clone() } else { ModuleFiles::default() };
        let has_unwind_info = is_sought && unwinder.has_unwind_info();
        Job { id, module: unwinder.module, files, has_unwind_info, addresses, fde_runs }
    }

    /// `address` is one of `addresses`.
    fn fde_start(&self, address: ElfAddr) -> Option<ElfAddr> {
        self.fde_runs[self.fde_runs.partition_point(|run| run.0 <= address) - 1].1
    }
}

#[derive(Default)]
struct Tables {
    functions: Table<Function>,
    files: Table<SourceFile>,
}

/// A module's answers, with the ids that its functions and files have got in the profile.
struct Named {
    job: Job,
    resolved: Resolved,
    function_ids: Vec<Option<FunctionId>>,
    file_ids: Vec<Option<FileId>>,
}

impl Named {
    fn new((job, resolved): (Job, Resolved)) -> Named {
        let (function_ids, file_ids) =
            (vec![None; resolved.functions.len()], vec![None; resolved.files.len()]);
        Named { job, resolved, function_ids, file_ids }
    }

    fn frames(&mut self, address: ElfAddr, is_return: bool, tables: &mut Tables) -> SmallVec<[Frame; 1]> {
        let Named { job, resolved, function_ids, file_ids } = self;
        let lookup = address.for_lookup(is_return);
        let found = resolved.frames(job.addresses.partition_point(|other| *other < lookup));
        if found.is_empty() {
            // In stripped code, an FDE is the best sign of where a function begins. Generated code has none.
            let start = job.fde_start(lookup).unwrap_or(address);
            let start = if job.module.kind == ModuleKind::Jit { ElfAddr(0) } else { start };
            let name = FunctionName::Unknown { start };
            let function = FunctionId(tables.functions.id(Function::new(job.id, name)));
            return [Frame { function, file: None, line: 0 }].into();
        }
        let mut file_id = |index: u32| {
            let add = || FileId(tables.files.id(resolved.files[index as usize].clone()));
            *file_ids[index as usize].get_or_insert_with(add)
        };
        let mut frames = SmallVec::with_capacity(found.len());
        frames.extend(found.iter().map(|frame| {
            let index = frame.function as usize;
            let function = *function_ids[index].get_or_insert_with(|| {
                let (name, file) = (resolved.functions[index].clone(), resolved.defined_in[index]);
                let function = Function { file: file.map(&mut file_id), ..Function::new(job.id, name) };
                FunctionId(tables.functions.id(function))
            });
            Frame { function, file: frame.file.map(&mut file_id), line: frame.line }
        }));
        frames
    }

    fn into_info(self) -> ModuleInfo {
        let Named { job: Job { module, files, has_unwind_info, addresses, .. }, resolved, .. } = self;
        let named = (0..addresses.len()).filter(|index| !resolved.frames(*index).is_empty()).count();
        let is_unsampled = addresses.is_empty();
        ModuleInfo {
            has_unwind_info: module.kind == ModuleKind::Kernel || has_unwind_info,
            has_names: if is_unsampled { has_unwind_info } else { 2 * named >= addresses.len() },
            has_lines: resolved.has_lines || (is_unsampled && files.iter().any(|elf| elf.has_dwarf())),
            binary: files.binary.map(|elf| elf.source().name().into()),
            debug_file: files.debug.map(|elf| elf.source().name().into()),
            wrong_builds: files.wrong_builds,
            module,
        }
    }
}

/// Says which files may be the wrong build, since too little was recorded of them.
pub(super) fn unverified_files(profile: &Profile) -> Option<String> {
    let mut is_used = vec![false; profile.modules.len()];
    profile.locations.iter().for_each(|location| is_used[location.module.0 as usize] = true);
    let used = profile.modules.iter().zip(is_used).filter_map(|(info, is_used)| is_used.then_some(info));
    let (by_name, known): (Vec<_>, Vec<_>) =
        used.filter(|info| info.binary.is_some()).partition(|info| info.module.identity == Identity::Unknown);
    let run = &profile.runs[0].run;
    let input = match &*run.sampler {
        // perf leaves out the ids of binaries that only call others.
        Run::PERF_DATA if known.iter().any(|info| info.module.is_file()) => return None,
        _ if run.is_dump() => "dump",
        _ => "recording",
    };
    let names = Vec::from_iter(by_name.iter().map(|info| info.module.base_name()));
    (!names.is_empty()).then(|| {
        format!(
            "The {input} has no build id for {}. A file of the same name is used, and another build would give \
             wrong frames.",
            listed(&names)
        )
    })
}
