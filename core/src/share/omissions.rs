//! What the reader of a shared file will miss in it, for its sender to hear beforehand.

use std::collections::BTreeSet;

use crate::analysis::{self, Audience};
use crate::events::{ModuleId, ModuleKind, base_name};
use crate::profile::{FileId, Frame, Profile};

/// A sentence for each. `profile` is about to be written: it is compact, and its ownership is settled.
pub fn omissions(profile: &Profile, with_sources: bool, audience: Audience) -> Vec<String> {
    let is_own = |frame: &&Frame| profile[frame.function].own == Some(true);
    let own_frames = || profile.locations.iter().flat_map(|location| &location.frames).filter(is_own);
    let own_modules = own_frames().map(|frame| profile[frame.function].module);
    let own_modules: BTreeSet<ModuleId> =
        own_modules.filter(|&id| profile[id].module.kind == ModuleKind::File).collect();
    let modules_that = |test: &dyn Fn(ModuleId) -> bool| {
        listed(own_modules.iter().filter(|&&id| test(id)).map(|&id| profile[id].module.base_name()))
    };
    let (add_binary, add_sources) = match audience {
        _ if profile.is_final => {
            ("Only the original recording can give them.", "Only their owner can add them.")
        }
        Audience::Terminal => {
            ("Pass --binaries PATH to add them now.", "If they have moved, pass --source-root.")
        }
        Audience::Page => {
            ("Drop that build on the page first to add them.", "Drop their folder on the page first.")
        }
    };

    let is_unfound = |id: ModuleId| profile[id].binary.is_none() && profile[id].debug_file.is_none();
    let mut sentences =
        Vec::from_iter(modules_that(&|id| !profile[id].has_lines && is_unfound(id)).map(|names| {
            format!(
                "The file lacks source lines and inlined functions for {names}, and is final. {add_binary}"
            )
        }));
    if !with_sources {
        return sentences;
    }
    sentences.extend(
        modules_that(&|id| !profile[id].has_lines && !is_unfound(id))
            .map(|names| format!("The source of {names} is left out, since there are no line tables.")),
    );
    let attached: BTreeSet<FileId> = profile.attachments.sources.iter().map(|source| source.file).collect();
    let missing = own_frames().filter_map(|frame| frame.file).filter(|file| !attached.contains(file));
    sentences.extend(
        listed(missing.map(|file| base_name(&profile[file].path)))
            .map(|names| format!("Sources that could not be read are left out: {names}. {add_sources}")),
    );
    let has_code = |id: ModuleId| profile.attachments.code.iter().any(|code| code.module == id);
    sentences.extend(modules_that(&|id| !has_code(id)).map(|names| {
        format!("The machine code of {names} is left out, since the binary could not be read.")
    }));
    sentences
}

/// None if there are no names.
fn listed<'a>(names: impl Iterator<Item = &'a str>) -> Option<String> {
    let names = Vec::from_iter(BTreeSet::from_iter(names));
    (!names.is_empty()).then(|| analysis::listed(&names))
}
