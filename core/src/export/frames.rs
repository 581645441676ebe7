//! What the exports share: names for frames and tracks, and a walk that visits each stack node once.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::hash::Hash;

use rustc_hash::FxHashMap;

use crate::profile::{FunctionId, FunctionName, Location, Profile, Sample, StackId, ThreadId};

/// The innermost frame of a waiting sample, in formats that have no other way to mark one.
pub const WAITING: &str = "[waiting]";

/// The only frame of a sample that has none.
pub const NO_STACK: &str = "[no stack]";

/// Each function's name, or its signature where overloads would otherwise look alike.
pub fn function_names(profile: &Profile) -> Vec<Cow<'_, str>> {
    let mut signatures = FxHashMap::<&str, (&str, bool)>::default();
    for function in &profile.functions {
        if let FunctionName::Known { name, signature: Some(signature) } = &function.name {
            let (first, overloaded) = signatures.entry(name).or_insert((signature, false));
            *overloaded |= first != signature;
        }
    }
    let names = profile.functions.iter().zip(0..).map(|(function, id)| match &function.name {
        FunctionName::Known { name, signature: Some(signature) } if signatures[name.as_str()].1 => {
            signature.into()
        }
        _ => profile.function_label(FunctionId(id)),
    });
    names.collect()
}

/// The profile's command, or failing that its first program.
pub fn title(profile: &Profile) -> String {
    match profile.runs.as_slice() {
        [only] if !only.run.command.is_empty() => only.run.command.join(" "),
        [] | [_] => profile.processes.first().map_or("profile", |process| &process.name).to_owned(),
        runs => runs.iter().map(|run| run.label.as_str()).collect::<Vec<_>>().join(", "),
    }
}

/// The samples of one thread and one event, in time order.
pub struct Track<'a> {
    pub thread: ThreadId,
    pub metric: u16,
    pub samples: Vec<&'a Sample>,
}

impl Track<'_> {
    /// Every track of the profile, the busiest first.
    pub fn all(profile: &Profile) -> Vec<Track<'_>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for sample in &profile.samples {
            groups.entry((sample.thread, sample.metric)).or_default().push(sample);
        }
        let tracks = groups.into_iter().map(|((thread, metric), samples)| Track { thread, metric, samples });
        let mut tracks: Vec<_> = tracks.collect();
        tracks.sort_by_key(|track| (track.metric, std::cmp::Reverse(track.samples.len())));
        tracks
    }

    /// The thread's name, with its run and event where the profile has several.
    pub fn name(&self, profile: &Profile) -> String {
        let thread = &profile[self.thread];
        let mut name = match profile[profile[thread.process].run].label.as_str() {
            "" => thread.name.clone(),
            label => format!("{label}: {}", thread.name),
        };
        if profile.metrics.len() > 1 {
            name += &format!(" [{}]", profile.metrics[usize::from(self.metric)].event);
        }
        name
    }
}

/// Numbers distinct values from zero, in the order in which they first appear.
pub struct Table<T> {
    pub rows: Vec<T>,
    ids: FxHashMap<T, u32>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Table { rows: Vec::new(), ids: FxHashMap::default() }
    }
}

impl<T: Clone + Eq + Hash> Table<T> {
    pub fn id(&mut self, row: T) -> u32 {
        *self.ids.entry(row).or_insert_with_key(|row| {
            self.rows.push(row.clone());
            self.rows.len() as u32 - 1
        })
    }
}

/// Copies stacks into another tree, remembering where each node went.
pub struct StackCopier<'a> {
    profile: &'a Profile,
    copies: Vec<Option<u32>>,
    copied: Vec<StackId>,
    pending: Vec<StackId>,
}

impl<'a> StackCopier<'a> {
    pub fn new(profile: &'a Profile) -> Self {
        let copies = vec![None; profile.stacks.len()];
        StackCopier { profile, copies, copied: Vec::new(), pending: Vec::new() }
    }

    /// The copy of `stack` below `root`. `add` appends a location to a copy, outermost first.
    pub fn copy(&mut self, stack: StackId, root: u32, mut add: impl FnMut(u32, &'a Location) -> u32) -> u32 {
        let mut next = stack;
        let mut copy = loop {
            match self.copies.get(next.0 as usize) {
                None => break root,
                Some(&Some(copy)) => break copy,
                Some(None) => self.pending.push(next),
            }
            next = self.profile[next].parent;
        };
        while let Some(id) = self.pending.pop() {
            copy = add(copy, &self.profile[self.profile[id].location]);
            self.copies[id.0 as usize] = Some(copy);
            self.copied.push(id);
        }
        copy
    }

    /// Starts on another tree, or another root.
    pub fn forget(&mut self) {
        for id in self.copied.drain(..) {
            self.copies[id.0 as usize] = None;
        }
    }
}

/// Replaces a control character, which would steer a terminal or break XML, with its picture.
pub fn visible(c: char) -> char {
    match c {
        '\0'..' ' => char::from_u32(0x2400 + u32::from(c)).unwrap_or(char::REPLACEMENT_CHARACTER),
        '\u{7f}'..='\u{9f}' | '\u{fffe}' | '\u{ffff}' => char::REPLACEMENT_CHARACTER,
        _ => c,
    }
}
