//! Folded stacks: a line for each distinct stack, `outer;inner COUNT`.

use std::borrow::Cow;
use std::io::{self, Write};

use super::frames::{function_names, visible};
use super::scale::Scale;
use super::tree::NameTree;
use crate::events::{ModuleKind, Run};
use crate::import::folded::{KERNEL_SUFFIX, STAND_INS};
use crate::profile::Profile;

pub fn write(profile: &Profile, out: &mut impl Write) -> io::Result<()> {
    let scale = Scale::first(profile);
    let tree = NameTree::with_names(profile, marked_names(profile));
    let names: Vec<Cow<str>> = tree.names.iter().map(|name| harmless(name)).collect();

    let mut path = String::new();
    let mut ends = Vec::new();
    for node in tree.nodes(scale.metric) {
        ends.truncate(node.depth as usize);
        path.truncate(ends.last().copied().unwrap_or(0));
        if node.depth > 0 {
            path.push(';');
        }
        path += &names[node.name as usize];
        ends.push(path.len());
        if let Some(weight) = node.own {
            writeln!(out, "{path} {}", scale.count(weight))?;
        }
    }
    Ok(())
}

/// Stacks that were imported with marks on the kernel's functions keep them.
fn marked_names(profile: &Profile) -> Vec<Cow<'_, str>> {
    let mut names = function_names(profile);
    if profile.runs.iter().all(|info| info.run.sampler == Run::FOLDED) {
        for (name, function) in names.iter_mut().zip(&profile.functions) {
            if profile[function.module].module.kind == ModuleKind::Kernel {
                *name += KERNEL_SUFFIX;
            }
        }
    }
    names
}

fn harmless(name: &str) -> Cow<'_, str> {
    let stand_in = |c| STAND_INS.iter().find(|pair| pair.0 == c).map_or(c, |pair| pair.1);
    let name = visible(name);
    if name.chars().all(|c| stand_in(c) == c) { name } else { name.chars().map(stand_in).collect() }
}
