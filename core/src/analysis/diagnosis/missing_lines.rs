//! Why modules have no source lines, and which of them matter: the hot ones of the user's own, and
//! the hot ones of a distribution that lack even names.

use super::origins::{Origin, is_precompiled_dotnet};
use super::remedies::{self, Audience};
use crate::analysis::query::{Side, StackCounts, is_distributed};
use crate::analysis::text::listed;
use crate::events::{Identity, ModuleId, ModuleKind};
use crate::profile::{FunctionName, LocationId, Profile, StackNode};

/// A module is hot when this share of the samples has it as its innermost own code.
const HOT_SHARE: f64 = 0.05;

/// What keeps a module's code from having lines.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LineTables {
    /// The input never had binaries that can be read, as folded stacks have none.
    NeverExisted,
    BinaryNotAtHand,
    /// A file of its name was at hand, and is another build.
    OtherBuild,
    /// With the setting that would add them.
    NotBuilt(&'static str),
    /// Its distribution has split them off.
    InDebugPackage,
}

impl LineTables {
    pub fn of(profile: &Profile, module: ModuleId) -> LineTables {
        let info = &profile[module];
        let is_only_name = !info.module.path.contains('/') && info.module.identity == Identity::Unknown;
        if is_only_name || is_precompiled_dotnet(&info.module.path) {
            LineTables::NeverExisted
        } else if info.binary.is_some() || info.debug_file.is_some() || info.has_lines {
            match Origin::of(profile, module, None) {
                Origin::Distribution => LineTables::InDebugPackage,
                origin => LineTables::NotBuilt(remedies::of_missing_line_tables(origin)),
            }
        } else if !info.wrong_builds.is_empty() {
            LineTables::OtherBuild
        } else if is_distributed(&info.module.path) && info.has_unwind_info && !info.has_names {
            // The recorder had the binary, and found few names in it.
            LineTables::InDebugPackage
        } else {
            LineTables::BinaryNotAtHand
        }
    }

    /// The cause and the remedy, for the modules of these names.
    fn advice(self, names: &[&str], profile: &Profile, audience: Audience) -> Option<String> {
        let (list, lacking) = (listed(names), "source lines or inlined functions");
        let (binary, was, has) =
            if names.len() == 1 { ("binary", "was", "has") } else { ("binaries", "were", "have") };
        let remedy = remedies::of_missing_binary(profile, audience);
        Some(match self {
            LineTables::NeverExisted => return None,
            LineTables::NotBuilt(setting) => format!(
                "{list} {has} no line tables, so source lines and inlined functions are missing. To add them at \
                 no cost in speed, {setting}, and do not strip the program."
            ),
            LineTables::InDebugPackage => format!(
                "{list} {has} no line tables, which distributions ship apart, so source lines and some names are \
                 missing. {}",
                remedies::of_debug_package(profile, audience)
            ),
            _ if profile.is_final => format!("There are no {lacking} for {list}. {remedy}"),
            LineTables::OtherBuild => format!(
                "The {binary} {list} {was} found only in another build, so there are no {lacking}. {remedy}"
            ),
            LineTables::BinaryNotAtHand if audience == Audience::Page => {
                format!("Drop the {binary} {list} here to add source lines and inlined functions.")
            }
            LineTables::BinaryNotAtHand => {
                format!("The {binary} {list} {was} not found, so there are no {lacking}. {remedy}")
            }
        })
    }
}

/// What would add them: a sentence for each cause, the heaviest first.
pub fn missing_lines(side: &Side, audience: Audience) -> Vec<String> {
    let profile = &side.profile;
    let mut causes: Vec<(LineTables, Vec<&str>)> = Vec::new();
    for module in hot_without_lines(side).into_iter().chain(hot_and_stripped(profile)) {
        let (cause, name) = (LineTables::of(profile, module), profile[module].module.base_name());
        match causes.iter_mut().find(|known| known.0 == cause) {
            Some((_, names)) if names.contains(&name) => {}
            Some((_, names)) => names.push(name),
            None => causes.push((cause, vec![name])),
        }
    }
    causes.iter().filter_map(|(cause, names)| cause.advice(names, profile, audience)).collect()
}

/// A distribution's modules that are hot themselves: programs without lines, and libraries without names.
fn hot_and_stripped(profile: &Profile) -> Vec<ModuleId> {
    let is_stripped = |id: ModuleId| {
        let info = &profile[id];
        // An interpreter's own code counts as the Python lines that it runs.
        let has_python_lines = info.module.is_interpreter() && profile.has_interpreted_frames();
        !info.has_lines
            && !has_python_lines
            && is_distributed(&info.module.path)
            && LineTables::of(profile, id) == LineTables::InDebugPackage
    };
    let is_stripped: Vec<bool> = (0..profile.modules.len() as u32).map(ModuleId).map(is_stripped).collect();
    let mut counts = vec![0; profile.modules.len()];
    for node in profile.samples_taken().filter_map(|sample| profile.nodes(sample.stack).next()) {
        let location = &profile[node.location];
        if is_stripped[location.module.0 as usize]
            && (matches!(profile[location.frames[0].function].name, FunctionName::Unknown { .. })
                || profile[location.module].module.is_program())
        {
            counts[location.module.0 as usize] += 1;
        }
    }
    let least = HOT_SHARE * profile.samples_taken().count() as f64;
    (0..).zip(counts).filter(|&(_, count)| f64::from(count) > least).map(|(id, _)| ModuleId(id)).collect()
}

/// Heaviest first.
fn hot_without_lines(side: &Side) -> Vec<ModuleId> {
    let profile = &side.profile;
    // Only the user's functions count: Rust's standard library brings its own lines into any binary.
    let is_own_code = |id: LocationId| {
        profile[profile[id].module].module.kind == ModuleKind::File && side.catalog[side.holder(id)].own
    };
    let own_code: Vec<bool> =
        (0..profile.locations.len() as u32).map(|id| is_own_code(LocationId(id))).collect();

    let in_own_code = |node: &StackNode| own_code[node.location.0 as usize];
    let counts = StackCounts::up_to(profile, profile.samples_taken().map(|sample| sample.stack), in_own_code);
    let mut by_module = vec![(0, 0); profile.modules.len()];
    for (node, count) in profile.stacks.iter().zip(counts.0).filter(|(node, _)| in_own_code(node)) {
        let location = &profile[node.location];
        let (with, without) = &mut by_module[location.module.0 as usize];
        *(if location.frames.iter().any(|frame| frame.file.is_some()) { with } else { without }) += count;
    }
    let least = HOT_SHARE * profile.samples_taken().count() as f64;
    let hot = by_module
        .iter()
        .zip(0..)
        .filter(|&(&(with, without), _)| without > with && f64::from(without) > least);
    let mut hot: Vec<_> = hot.collect();
    hot.sort_by_key(|&(&(_, without), _)| std::cmp::Reverse(without));
    hot.into_iter().map(|(_, id)| ModuleId(id)).collect()
}
