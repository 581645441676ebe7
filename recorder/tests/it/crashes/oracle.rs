//! Compares stacks with those of elfutils and gdb.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{frames, threads};
use crate::support::Scratch;

#[derive(Debug, Default)]
struct Frame {
    address: u64,
    function: String,
    place: Option<(String, u64)>,
}

/// Every native frame of every thread, inlined ones too, must have the same address, file and line. The program's
/// own must have the same name; in a library, the two may choose different names of one function.
#[track_caller]
pub fn assert_like_eu_stack(scratch: &Scratch, stacks: &Value) {
    let listing = scratch.shell("eu-stack -i -s -n 0 --core core");
    let theirs: Vec<(&str, &str)> =
        listing.split("TID ").skip(1).map(|it| it.split_once(":\n").unwrap()).collect();
    assert_eq!(threads(stacks).len(), theirs.len());
    for (tid, listing) in theirs {
        let thread =
            threads(stacks).iter().find(|thread| thread["tid"] == tid.parse::<u32>().unwrap()).unwrap();
        let ours = Vec::from_iter(frames(thread).iter().filter(|frame| frame["found_by"] != "interpreter"));
        let theirs = parse(listing);
        assert_eq!(ours.len(), theirs.len(), "{listing}");
        for (ours, theirs) in ours.into_iter().zip(theirs) {
            let place = ours["file"].as_str().zip(ours["line"].as_u64());
            // elfutils gives it the last line of whatever code comes before.
            let is_start = ours["function"] == "_start";
            let is_named_alike = ours["module"] != "crash" || theirs.function.contains(own_name(ours));
            assert!(
                page_offset(ours) == theirs.address % 4096
                    && (place.map(|(file, line)| (base_name(file), line)) == theirs.place || is_start)
                    && is_named_alike,
                "{ours} is not {theirs:x?}"
            );
        }
    }
}

/// By files and lines. elfutils misses the functions that are inlined into Rust's.
#[track_caller]
pub fn assert_like_gdb(scratch: &Scratch, stacks: &Value) {
    let listing = scratch.shell("gdb -nx -batch -x frames.gdb crash core");
    let place = |frame: &Value| match (frame["file"].as_str(), frame["line"].as_u64()) {
        (Some(file), Some(line)) => format!(" {}:{line}", base_name(file)),
        _ => " ?".into(),
    };
    let line = |thread: &Value| {
        format!("TID {}{}", thread["tid"], String::from_iter(frames(thread).iter().map(place)))
    };
    let theirs =
        BTreeSet::from_iter(listing.lines().filter(|line| line.starts_with("TID")).map(str::to_owned));
    assert_eq!(BTreeSet::from_iter(threads(stacks).iter().map(line)), theirs);
}

/// What is left of an address wherever its module is loaded.
pub fn page_offset(frame: &Value) -> u64 {
    u64::from_str_radix(&frame["address"].as_str().unwrap()[2..], 16).unwrap() % 4096
}

/// Without its scopes and arguments, which each tool spells in its own way.
fn own_name(frame: &Value) -> &str {
    let (name, mut depth) = (frame["function"].as_str().unwrap(), 0);
    let is_outside = |c: char| {
        depth += i32::from("<({".contains(c)) - i32::from(">)}".contains(c));
        depth == 0 && (c.is_alphanumeric() || c == '_')
    };
    let are_outside: Vec<bool> = name.chars().map(is_outside).collect();
    let end = are_outside.iter().rposition(|&it| it).map_or(0, |last| last + 1);
    &name[are_outside[..end].iter().rposition(|&it| !it).map_or(0, |before| before + 1)..end]
}

fn parse(listing: &str) -> Vec<Frame> {
    let mut frames: Vec<Frame> = Vec::new();
    for line in listing.lines() {
        if let Some((_, rest)) = line.split_once(" 0x").filter(|_| line.starts_with('#')) {
            let address = u64::from_str_radix(&rest[..16], 16).unwrap();
            frames.push(Frame { address, function: rest[16..].into(), place: None });
        } else if let [file, number, ..] = Vec::from_iter(line.trim().split(':'))[..] {
            let number = number.parse().ok().filter(|&number| number > 0);
            frames.last_mut().unwrap().place = number.map(|number| (base_name(file), number));
        }
    }
    frames
}

fn base_name(path: &str) -> String {
    path.rsplit('/').next().unwrap().into()
}
