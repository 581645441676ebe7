//! Folded stacks: a line for each distinct stack, `outer;inner COUNT`.

mod read;

use std::borrow::Cow;
use std::io::{self, Write};

pub use read::{FoldedError, is_folded, read_folded};

use super::scale::Scale;
use super::tree::NameTree;
use crate::profile::Profile;

/// The format has no escapes, so its separators travel as characters that look like them.
const STAND_INS: [(char, char); 3] = [(';', '\u{ff1b}'), ('\n', '\u{240a}'), ('\r', '\u{240d}')];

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
    if name.chars().all(|c| stand_in(c) == c) { name.into() } else { name.chars().map(stand_in).collect() }
}

fn stand_in(c: char) -> char {
    STAND_INS.iter().find(|pair| pair.0 == c).map_or_else(|| super::frames::visible(c), |pair| pair.1)
}
