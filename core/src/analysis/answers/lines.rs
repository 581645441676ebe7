//! Cost per source line. A line's own cost includes the code that was inlined at it.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::analysis::Analysis;
use crate::analysis::query::{Cost, Func, FunctionInfo, FunctionRef, Query, StackWeights};
use crate::analysis::sources::FoundSource;
use crate::profile::{FileId, Frame, Location, LocationId, SourceFile, SourceText, StackId, StackNode};
use crate::symbols::matches_checksum;

#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct SourceRequest {
    pub query: Query,
    pub function: FunctionRef,
    /// Any file that its code comes from; none means the function's own.
    pub path: Option<String>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct SourceListing {
    pub path: String,
    /// The function's own file, then those of the code inlined into it, heaviest first.
    pub files: Vec<FileCost>,
    /// None if the file is not at hand.
    pub text: Option<String>,
    /// The text is not what was compiled.
    pub changed: bool,
    /// Only its time says so, which a fresh checkout has too.
    #[serde(rename = "byTimeAlone")]
    pub by_time_alone: bool,
    /// The lines of `path`, in the samples that have the function.
    pub lines: Vec<LineCost>,
    /// Where in `path` the function, with the code inlined into it, costs most.
    pub hottest: Option<u32>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct FileCost {
    pub path: String,
    pub total: u64,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct LineCost {
    pub line: u32,
    #[serde(flatten)]
    pub cost: Cost,
}

/// A line, and the cost of the samples that were taken in it.
#[derive(Debug)]
pub struct HotLine {
    pub function: FunctionInfo,
    pub file: FileId,
    pub line: u32,
    pub own: u64,
}

pub type SourceFinder<'a> = &'a dyn Fn(&SourceFile) -> Option<FoundSource>;

/// Innermost first. Without inlined code, only the function that holds it is left.
fn shown_frames<'a>(query: &Query, location: &'a Location) -> &'a [Frame] {
    &location.frames[if query.inline { 0 } else { location.frames.len() - 1 }..]
}

impl Analysis {
    /// None if the function has no known file.
    pub fn source(&self, request: &SourceRequest, finder: SourceFinder) -> Option<SourceListing> {
        let (profile, query) = (self.profile(), &request.query);
        let function = *self.catalog.resolve(&request.function).first()?;
        let (own_file, own_line) = self.heaviest_line(query, function)?;
        let weights = self.main.stack_weights(query);
        let mut files = self.costs_by_frame(
            &weights,
            |location| self.frames_inside(query, function, location),
            |frame| frame.file,
        );
        files.sort_by_key(|&(file, cost)| (file != own_file, Reverse(cost.total)));
        let path = request.path.as_ref().unwrap_or(&profile[own_file].path);
        // An instruction may come from a file in which no sample was taken.
        let unsampled = SourceFile { path: path.clone(), md5: None };
        let known = files.iter().map(|&(file, _)| &profile[file]).chain(&profile.files);
        let file = known.into_iter().find(|file| file.path == *path).unwrap_or(&unsampled);

        // One path may have several ids, since not every unit records its checksum.
        let same_path: Vec<bool> = profile.files.iter().map(|other| other.path == *path).collect();
        let line = |frame: &Frame| {
            frame.file.filter(|file| same_path[file.0 as usize] && frame.line > 0).map(|_| frame.line)
        };
        let inside = profile
            .locations
            .iter()
            .map(|location| !self.frames_inside(query, function, location).is_empty());
        let mut weights = weights.through(profile, &inside.collect::<Vec<_>>());
        if let folded @ [_, ..] = &query.folded(&self.catalog)[..] {
            // What the interpreter does for a line is that line's own work.
            let is_folded = self.catalog.mask(folded);
            let holders = (0..profile.locations.len() as u32).map(|id| self.main.holder(LocationId(id)));
            weights = weights.without(profile, &Vec::from_iter(holders.map(|it| is_folded[it.index()])));
        }
        let mut lines = self.costs_by_frame(&weights, |location| shown_frames(query, location), line);
        // The line that it was inlined at is its caller's, and would count its self time a second time.
        let without_hosts = |location| match self.frames_inside(query, function, location) {
            [] => shown_frames(query, location),
            inside => inside,
        };
        let own: FxHashMap<u32, Cost> =
            self.costs_by_frame(&weights, without_hosts, line).into_iter().collect();
        lines.iter_mut().for_each(|(line, cost)| cost.own = own.get(line).map_or(0, |cost| cost.own));

        let hottest = match profile[own_file].path == *path {
            true => Some(own_line),
            false => self.innermost_heaviest(query, function, line),
        };

        let (text, changed) = self.source_text(file, finder).unzip();
        let mut listed: Vec<FileCost> = Vec::new();
        for (file, cost) in files {
            match listed.iter_mut().find(|listed| listed.path == profile[file].path) {
                Some(listed) => listed.total = listed.total.saturating_add(cost.total),
                None => listed.push(FileCost { path: profile[file].path.clone(), total: cost.total }),
            }
        }
        if listed.iter().all(|listed| listed.path != *path) {
            listed.push(FileCost { path: path.clone(), total: 0 });
        }
        let last_line = lines.last().map_or(0, |&(line, _)| line as usize);
        let is_too_short = text.as_ref().is_some_and(|text| text.lines().count() < last_line);
        Some(SourceListing {
            path: path.clone(),
            hottest,
            files: listed,
            changed: changed == Some(true) || is_too_short,
            by_time_alone: file.md5.is_none() && !is_too_short,
            text,
            lines: lines.into_iter().map(|(line, cost)| LineCost { line, cost }).collect(),
        })
    }

    /// A file's text, and whether it has changed since it was compiled.
    pub fn source_text(&self, file: &SourceFile, finder: SourceFinder) -> Option<(String, bool)> {
        let profile = self.profile();
        let attached =
            profile.attachments.sources.iter().find(|source| profile[source.file].path == file.path);
        let attached = attached.map(|SourceText { bytes, .. }| FoundSource {
            bytes: bytes.clone(),
            changed: matches_checksum(file, bytes) == Some(false),
        });
        let found = attached.or_else(|| finder(file))?;
        Some((String::from_utf8_lossy(&found.bytes).into_owned(), found.changed))
    }

    /// Heaviest first. A sample goes to its innermost line in the function that the query gives its self time to.
    pub fn hottest_lines(&self, query: &Query, count: usize) -> Vec<HotLine> {
        let (profile, functions) = (self.profile(), self.main.functions());
        let calls = self.main.calls(query);
        let mut places: Vec<Option<&Frame>> = Vec::with_capacity(profile.stacks.len());
        let mut sums = FxHashMap::<_, u64>::default();
        for ((node, cost), stack) in profile.stacks.iter().zip(&self.main.stack_weights(query).0).zip(0..) {
            let charged = calls.node_of(StackId(stack)).map(|node| calls.nodes[node as usize].function);
            let above = places.get(node.parent.0 as usize).copied().flatten();
            let mut frames = shown_frames(query, &profile[node.location]).iter().chain(above);
            let place = frames.find(|frame| Some(self.main.function_of(frame)) == charged);
            places.push(place);
            if let Some(&Frame { function, file: Some(file), line: line @ 1.. }) =
                place.filter(|_| cost.own > 0)
            {
                let sum = sums.entry((functions[function.0 as usize], file, line)).or_default();
                *sum = sum.wrapping_add(cost.own);
            }
        }
        let mut lines: Vec<_> = sums.into_iter().collect();
        lines.sort_unstable_by_key(|&(place, own)| (Reverse(own), place));
        let describe = |((function, file, line), own)| HotLine {
            function: self.catalog.info(function, false),
            file,
            line,
            own,
        };
        lines.into_iter().take(count).map(describe).collect()
    }

    pub(super) fn heaviest_line(&self, query: &Query, function: Func) -> Option<(FileId, u32)> {
        let own_line = |frame: &Frame| {
            let is_own = self.main.function_of(frame) == function && frame.line > 0;
            frame.file.filter(|_| is_own).map(|file| (file, frame.line))
        };
        self.innermost_heaviest(query, function, own_line)
    }

    /// Each sample counts for the innermost of the function's frames that has a key. So a recursive call,
    /// which nearly every sample passes through, does not outweigh the line that does the work.
    fn innermost_heaviest<Key: Copy + std::hash::Hash + Ord>(
        &self,
        query: &Query,
        function: Func,
        key: impl Fn(&Frame) -> Option<Key>,
    ) -> Option<Key> {
        let profile = self.profile();
        let key_at = |location| self.frames_inside(query, function, location).iter().find_map(&key);
        let of_locations: Vec<Option<Key>> = profile.locations.iter().map(key_at).collect();
        let mut of_stacks = Vec::with_capacity(profile.stacks.len());
        let mut sums = FxHashMap::<Key, u64>::default();
        for (node, cost) in profile.stacks.iter().zip(&self.main.stack_weights(query).0) {
            let outer = || of_stacks.get(node.parent.0 as usize).copied().flatten();
            let key = of_locations[node.location.0 as usize].or_else(outer);
            of_stacks.push(key);
            if let Some(key) = key.filter(|_| cost.own > 0) {
                let sum = sums.entry(key).or_default();
                *sum = sum.wrapping_add(cost.own);
            }
        }
        sums.into_iter().max_by_key(|&(key, sum)| (sum, key)).map(|(key, _)| key)
    }

    /// The function's frame at a location, after those of the code that is inlined into it.
    pub(super) fn frames_inside<'a>(
        &self,
        query: &Query,
        function: Func,
        location: &'a Location,
    ) -> &'a [Frame] {
        let frames = &location.frames;
        let outermost = frames.iter().rposition(|frame| self.main.function_of(frame) == function);
        outermost
            .filter(|&index| query.inline || index + 1 == frames.len())
            .map_or(&[], |index| &frames[..=index])
    }

    fn costs_by_frame<'a, Key: Copy + std::hash::Hash + Ord>(
        &'a self,
        weights: &StackWeights,
        frames: impl Fn(&'a Location) -> &'a [Frame],
        key: impl Fn(&Frame) -> Option<Key>,
    ) -> Vec<(Key, Cost)> {
        let keys_at = |location| frames(location).iter().filter_map(&key).collect::<Vec<Key>>();
        let keys: Vec<Vec<Key>> = self.profile().locations.iter().map(keys_at).collect();
        self.main.costs_by(weights, |node: &StackNode| keys[node.location.0 as usize].iter().copied())
    }
}
