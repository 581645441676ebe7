//! What the added files are to the open profile, and to each other.

use std::collections::BTreeSet;

use serde::Serialize;
use unspool_core::analysis::{Analysis, Overview};
use unspool_core::binary::{Elf, Fit, Fitting, ModuleFiles, content_identity};
use unspool_core::events::{Identity, base_name};
use unspool_core::load;
use unspool_core::profile::Profile;
use unspool_core::source::{ReadAt, Source};

use crate::added::AddedFiles;

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Usage {
    recording: ProfileUsage,
    baseline: Option<ProfileUsage>,
    /// By the id of each file, how each binary in it fits the profile that it fits better.
    fits: Vec<Vec<Fit>>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
struct ProfileUsage {
    /// No file can add to its stacks, names or lines.
    is_final: bool,
    /// The ids of the files that it draws on.
    binaries: Vec<usize>,
    sources: Vec<usize>,
}

/// A recording among several.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Dated {
    /// When it was made, if it says: the seconds since 1970, and what orders the runs of one second.
    moment: Option<(u64, u32)>,
    /// The index of the first of them that has the same bytes, which may be its own.
    same_as: usize,
}

pub fn usage(analysis: &Analysis, added: &AddedFiles) -> Usage {
    let profiles: Vec<&Profile> =
        [analysis.profile()].into_iter().chain(analysis.baseline_profile()).collect();
    let fittings =
        profiles.iter().map(|it| Fitting::new(it.modules.iter().map(|info| &info.module), &added.binaries));
    let fittings: Vec<Fitting> = fittings.collect();
    let mut usages: Vec<_> = profiles.iter().map(|profile| with_sources(profile, added)).collect();
    let mut fits = vec![Vec::new(); added.entries.len()];
    for (id, entry) in added.entries.iter().enumerate() {
        for elf in entry.binaries.iter().filter_map(|binary| Elf::open(binary.clone()).ok()) {
            let mut best = Fit::Unrelated;
            for (fitting, usage) in fittings.iter().zip(&mut usages) {
                let fit = fitting.of(&elf);
                usage.binaries.extend((fit > Fit::OtherBuild).then_some(id));
                best = best.max(fit);
            }
            fits[id].push(best);
        }
    }
    Usage { recording: usages.remove(0), baseline: usages.pop(), fits }
}

fn with_sources(profile: &Profile, added: &AddedFiles) -> ProfileUsage {
    let names: BTreeSet<&str> = profile.files.iter().map(|file| base_name(&file.path)).collect();
    let texts = added.entries.iter().enumerate().filter(|(_, entry)| entry.is_text);
    let named = texts.filter(|(_, entry)| names.contains(base_name(entry.file.name())));
    ProfileUsage {
        is_final: profile.is_final,
        binaries: Vec::new(),
        sources: named.map(|(id, _)| id).collect(),
    }
}

/// A final profile names the files that its writer had. Here, those count that were added.
pub fn overview(analysis: &Analysis, added: &AddedFiles) -> Overview {
    let (profile, mut overview) = (analysis.profile(), analysis.overview());
    for info in profile.modules.iter().filter(|_| profile.is_final) {
        let files = ModuleFiles::find(&info.module, &added.binaries);
        let build_id = info.module.identity.build_id();
        for summary in
            overview.modules.iter_mut().filter(|it| it.path == info.module.path && it.build_id == build_id)
        {
            summary.has_code |= files.binary.is_some();
            summary.binary = files.binary.as_ref().map(|elf| elf.source().name().into());
            summary.debug_file = None;
            summary.wrong_builds.clone_from(&files.wrong_builds);
        }
    }
    overview
}

pub fn dated(recordings: &[Source]) -> Vec<Dated> {
    let has_twin = |own: &Source| recordings.iter().filter(|other| other.size() == own.size()).count() > 1;
    let identity = |own: &Source| if has_twin(own) { content_identity(&**own) } else { Identity::Unknown };
    let identities: Vec<Identity> = recordings.iter().map(identity).collect();
    let dated = load::moments(recordings).into_iter().zip(&identities).enumerate();
    let dated = dated.map(|(index, (moment, own))| Dated {
        moment: moment.map(|moment| (moment.unix_seconds, moment.first_pid)),
        same_as: identities
            .iter()
            .position(|other| other == own && *own != Identity::Unknown)
            .unwrap_or(index),
    });
    dated.collect()
}
