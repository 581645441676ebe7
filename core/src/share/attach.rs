//! Adds source text and the instructions of the sampled functions to a shared file.

use rustc_hash::FxHashMap;

use crate::address::ElfAddr;
use crate::binary::{FileFinder, ModuleFiles};
use crate::events::ModuleId;
use crate::profile::{FileId, LocationId, Profile, SourceText, used_locations};
use crate::symbols::machine_code;

/// The most bytes of one source file that a shared file takes.
const MAX_SOURCE: usize = 15 << 20;

/// Returns what the sender should hear of it, if anything. `name` is how they know the file.
pub fn attach_source(
    profile: &mut Profile,
    source: SourceText,
    is_changed: bool,
    name: &str,
) -> Option<String> {
    if source.bytes.len() > MAX_SOURCE {
        return Some(format!("{name} is over {} MiB, and is left out.", MAX_SOURCE >> 20));
    }
    let how = if profile[source.file].md5.is_some() { "changed after" } else { "is newer than" };
    profile.attachments.sources.push(source);
    is_changed.then(|| format!("{name} {how} the build, so its lines may be off."))
}

/// Code that is attached already stays, for the modules whose binary is not found.
pub fn attach_code(profile: &mut Profile, finder: &dyn FileFinder) {
    let file_ids: FxHashMap<&str, FileId> =
        profile.files.iter().zip(0..).map(|(file, id)| (file.path.as_str(), FileId(id))).collect();
    let mut code = Vec::new();
    for (id, addresses) in sampled_addresses(profile) {
        let module = &profile[id].module;
        let files = ModuleFiles::find_again(module, &profile[id].wrong_builds, finder);
        code.extend(machine_code(id, module, &files, finder, &addresses, &mut |path| {
            file_ids.get(path).copied()
        }));
    }
    // Writing keeps the first of two copies of a function.
    profile.attachments.code.append(&mut code);
}

/// For each module in any stack, its addresses: sorted, distinct and ready for lookup.
pub fn sampled_addresses(profile: &Profile) -> Vec<(ModuleId, Vec<ElfAddr>)> {
    let used = used_locations(profile);
    let of_module = |locations: &[LocationId]| {
        let locations_in = locations.iter().map(|&id| &profile[id]);
        let mut addresses: Vec<_> = locations_in.map(|l| l.address.for_lookup(l.is_return)).collect();
        addresses.dedup();
        (profile[locations[0]].module, addresses)
    };
    used.chunk_by(|&a, &b| profile[a].module == profile[b].module).map(of_module).collect()
}
