//! Folded stacks: a line for each distinct stack, `outer;inner COUNT`.

use std::borrow::Cow;
use std::io::{self, Write};

use super::frames::visible;
use super::scale::Scale;
use super::tree::NameTree;
use crate::import::folded::STAND_INS;
use crate::profile::Profile;

pub fn write(profile: &Profile, out: &mut impl Write) -> io::Result<()> {
    let scale = Scale::first(profile);
    let tree = NameTree::new(profile);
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

fn harmless(name: &str) -> Cow<'_, str> {
    let stand_in = |c| STAND_INS.iter().find(|pair| pair.0 == c).map_or(c, |pair| pair.1);
    let name = visible(name);
    if name.chars().all(|c| stand_in(c) == c) { name } else { name.chars().map(stand_in).collect() }
}
