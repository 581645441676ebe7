//! Every thread's stack at one moment, with the crash first and like threads together.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::analysis::Analysis;
use super::lines::SourceFinder;
use super::repeats::{Stretch, stretches};
use crate::analysis::diagnosis::{crashes, remedies};
use crate::analysis::query::FunctionInfo;
use crate::events::FoundBy;
use crate::profile::{Frame, Sample, Snapshot, StackId};

/// The lines on each side of a frame's own.
const CONTEXT: u32 = 3;

#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct StacksRequest {
    /// These two are as in a `Query`, but what the interpreter does for the innermost Python call always shows.
    pub inline: bool,
    pub interpreter: bool,
    /// Whether to fold neither recursion nor the middle of a long stack.
    pub all_frames: bool,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct ProcessStacks {
    pub headline: String,
    pub cause: Option<String>,
    pub address: Option<String>,
    pub instruction: Option<String>,
    /// The crashed thread, the main thread's group, and then the rarer stacks before the commoner.
    pub groups: Vec<ThreadGroup>,
    pub missing: Vec<MissingBinary>,
    /// For those.
    pub remedy: &'static str,
    pub notes: Vec<String>,
}

/// Threads whose frames have the same functions and lines.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct ThreadGroup {
    /// Each with its id and name.
    pub threads: Vec<(u32, String)>,
    pub crashed: bool,
    /// Innermost first.
    pub rows: Vec<StackRow>,
    /// The row whose source is worth showing first: the innermost of the user's that has a line.
    pub subject: Option<usize>,
    /// Sentences, unless the stack is whole.
    pub cut: Option<String>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum StackRow {
    Frame(StackFrame),
    /// What lies between two frames, in words.
    Remark {
        text: String,
    },
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct StackFrame {
    /// Counts the frames that are folded too.
    pub number: usize,
    pub function: FunctionInfo,
    pub place: Option<SourceLine>,
    pub inlined: bool,
    pub guessed: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct SourceLine {
    pub path: String,
    pub line: u32,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct MissingBinary {
    pub path: String,
    pub build_id: Option<String>,
    /// A file of that name that was refused.
    pub other_build: Option<String>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Excerpt {
    /// Each after its number.
    pub lines: Vec<(u32, String)>,
    /// The text is not what was compiled.
    pub changed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Shown {
    frame: Frame,
    inlined: bool,
    guessed: bool,
    /// Whether a signal's handler runs on top of it.
    was_interrupted: bool,
}

impl Analysis {
    pub fn stacks(&self, request: &StacksRequest) -> Vec<ProcessStacks> {
        self.profile().snapshots.iter().map(|snapshot| self.process_stacks(snapshot, request)).collect()
    }

    /// None if the file is not at hand.
    pub fn excerpt(&self, SourceLine { path, line }: &SourceLine, finder: SourceFinder) -> Option<Excerpt> {
        let file =
            self.profile().files.iter().filter(|file| file.path == *path).max_by_key(|file| file.md5)?;
        let (text, changed) = self.source_text(file, finder)?;
        let near = (1..).zip(text.lines()).filter(|(number, _)| line.abs_diff(*number) <= CONTEXT);
        let lines: Vec<_> = near.map(|(number, text)| (number, text.to_owned())).collect();
        Some(Excerpt { changed: changed || lines.iter().all(|(number, _)| number != line), lines })
    }

    fn process_stacks(&self, snapshot: &Snapshot, request: &StacksRequest) -> ProcessStacks {
        let (profile, crash) = (self.profile(), snapshot.crash.as_ref());
        let pid = profile.process_of(snapshot).pid;
        let mut groups: Vec<(Vec<Shown>, Vec<&Sample>)> = Vec::new();
        let (mut by_stack, mut by_frames) = (FxHashMap::default(), FxHashMap::default());
        for sample in &snapshot.samples {
            let kind = (sample.end, snapshot.crashed == Some(sample.thread));
            let index = *by_stack.entry((sample.stack, kind)).or_insert_with(|| {
                *by_frames.entry((self.shown(sample.stack, request), kind)).or_insert_with_key(
                    |(shown, _)| {
                        groups.push((shown.clone(), Vec::new()));
                        groups.len() - 1
                    },
                )
            });
            groups[index].1.push(sample);
        }
        let groups = groups.iter().map(|(shown, samples)| self.group(shown, samples, snapshot, request));
        let mut groups: Vec<ThreadGroup> = groups.collect();
        groups.sort_by_key(|it| {
            (!it.crashed, it.threads.iter().all(|thread| thread.0 != pid), it.threads.len())
        });
        let missing = crashes::missing_binaries(profile, snapshot).into_iter().map(|info| MissingBinary {
            path: info.module.path.clone(),
            build_id: info.module.identity.build_id(),
            other_build: info.wrong_builds.first().cloned(),
        });
        ProcessStacks {
            headline: crashes::headline(profile, snapshot),
            cause: crash.and_then(|crash| crashes::cause(crash, pid)),
            address: crash.and_then(|crash| crash.address).map(|address| format!("{address:#x}")),
            instruction: crash.and_then(|crash| crash.instruction.clone()),
            groups,
            missing: missing.collect(),
            remedy: remedies::of_missing_binary(profile, self.audience),
            notes: Vec::from_iter(crashes::missing_python(profile, snapshot)),
        }
    }

    /// Innermost first.
    fn shown(&self, stack: StackId, request: &StacksRequest) -> Vec<Shown> {
        let (profile, mut shown, mut is_past_python) = (self.profile(), Vec::new(), false);
        for (depth, node) in profile.nodes(stack).enumerate() {
            is_past_python |=
                node.found_by == FoundBy::Interpreter && profile[node.location].frames[0].file.is_some();
            let frames = &profile[node.location].frames;
            let first = if request.inline { 0 } else { frames.len() - 1 };
            for (index, &frame) in frames.iter().enumerate().skip(first) {
                let interprets = self.catalog[self.main.function_of(&frame)].interprets;
                shown.extend((request.interpreter || !is_past_python || !interprets).then_some(Shown {
                    frame,
                    inlined: index + 1 < frames.len(),
                    guessed: node.found_by == FoundBy::Guess && index == first,
                    was_interrupted: node.found_by == FoundBy::Registers && depth > 0 && index == first,
                }));
            }
        }
        shown
    }

    fn group(
        &self,
        shown: &[Shown],
        samples: &[&Sample],
        snapshot: &Snapshot,
        request: &StacksRequest,
    ) -> ThreadGroup {
        let (profile, first) = (self.profile(), samples[0]);
        let mut rows = Vec::new();
        for stretch in
            if request.all_frames { vec![Stretch::Shown(0..shown.len())] } else { stretches(shown) }
        {
            match stretch {
                Stretch::Shown(numbers) => {
                    numbers.for_each(|number| self.add_row(&mut rows, number, shown[number]))
                }
                Stretch::Folded(text) => rows.push(StackRow::Remark { text }),
            }
        }
        let has_line = |own_only: bool| {
            let fits = |frame: &StackFrame| frame.place.is_some() && (frame.function.own || !own_only);
            rows.iter().position(|row| matches!(row, StackRow::Frame(frame) if fits(frame)))
        };
        ThreadGroup {
            threads: samples
                .iter()
                .map(|it| (profile[it.thread].tid, profile[it.thread].name.clone()))
                .collect(),
            crashed: snapshot.crashed == Some(first.thread),
            subject: has_line(true).or_else(|| has_line(false)),
            cut: crashes::of_end(profile, first),
            rows,
        }
    }

    fn add_row(&self, rows: &mut Vec<StackRow>, number: usize, shown: Shown) {
        let Shown { frame, inlined, guessed, was_interrupted } = shown;
        if was_interrupted {
            rows.push(StackRow::Remark { text: "a signal came here, and the frames above handle it".into() });
        }
        let file = frame.file.filter(|_| frame.line > 0);
        let place = file.map(|file| SourceLine { path: self.profile()[file].path.clone(), line: frame.line });
        let function = self.catalog.info(self.main.function_of(&frame), false);
        rows.push(StackRow::Frame(StackFrame { number, function, place, inlined, guessed }));
    }
}
