//! Opens folded stacks as a profile. They have no times, threads or addresses.

use rustc_hash::FxHashMap;

use crate::address::ElfAddr;
use crate::events::{FoundBy, Metric, ModuleId, ModuleKind, Run, StackEnd, State, Unit, base_name};
use crate::profile::{
    Frame, Function, FunctionId, FunctionName, Location, LocationId, MAX_DEPTH, ModuleInfo, Process,
    ProcessId, Profile, RunId, RunInfo, Sample, StackId, StackInterner, StackNode, Thread, ThreadId,
};
use crate::source::{ReadAt, ReadError, read_range};

/// The format has no escapes, so its separators travel as characters that look like them.
pub const STAND_INS: [(char, char); 3] = [(';', '\u{ff1b}'), ('\n', '\u{240a}'), ('\r', '\u{240d}')];
/// The innermost frame of a waiting sample, in formats that have no other way to mark one.
pub const WAITING: &str = "[waiting]";

const CHUNK: u64 = 1 << 20;
const MAX_LINE: usize = 64 << 20;
const MAX_TOTAL: u64 = 1 << 62;
const USER: ModuleId = ModuleId(0);
const KERNEL: ModuleId = ModuleId(1);

#[derive(Debug, thiserror::Error)]
pub enum FoldedError {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error("line {0} is not a folded stack: it should be names joined by `;`, a space, and a whole number")]
    NoCount(u64),
    #[error("each line has two counts, as differential stacks do: pass the two profiles to `recorder diff`")]
    Differential,
    #[error("line {0} is longer than the 64 MB that a folded stack may take")]
    TooLong(u64),
    #[error("line {0} has more than 1,048,576 frames, the most that a stack may have")]
    TooDeep(u64),
    #[error("the counts up to line {0} add up to more than the limit of 2^62")]
    TooHeavy(u64),
}

/// Whether a file that starts with these bytes holds folded stacks.
pub fn is_folded(head: &[u8]) -> bool {
    let text = String::from_utf8_lossy(head);
    let Some(first) = text.split_inclusive('\n').find(|line| content(line).is_some()) else {
        return false;
    };
    // A deep stack may be longer than the head, and then its count is out of sight.
    let is_cut = !first.ends_with('\n') && first.matches(';').count() > 3;
    !head.contains(&0) && (is_cut || content(first).and_then(split_count).is_some())
}

/// Whether most of the lines in these first bytes are stacks, and one of them has a caller.
pub fn is_clearly_folded(head: &[u8]) -> bool {
    let text = String::from_utf8_lossy(head);
    let lines: Vec<&str> = text.lines().filter_map(content).collect();
    let stacks: Vec<&str> = lines.iter().filter_map(|line| Some(split_count(line)?.0)).collect();
    let is_one_deep_stack = matches!(lines[..], [only] if only.matches(';').count() > 3);
    is_one_deep_stack || (2 * stacks.len() >= lines.len() && stacks.iter().any(|stack| stack.contains(';')))
}

pub fn read_folded(source: &dyn ReadAt) -> Result<Profile, FoldedError> {
    let mut builder = Builder::default();
    let mut unread = Vec::new();
    for offset in (0..source.size()).step_by(CHUNK as usize) {
        let chunk = read_range(source, offset, CHUNK.min(source.size() - offset))?;
        let whole = memchr::memrchr(b'\n', &chunk).map_or(0, |end| unread.len() + end + 1);
        unread.extend(chunk);
        builder.add_lines(&unread[..whole])?;
        unread.drain(..whole);
        if unread.len() > MAX_LINE {
            return Err(FoldedError::TooLong(builder.line + 1));
        }
    }
    builder.add_lines(&unread)?;
    builder.finish(source.name())
}

/// A line without its padding, unless it is blank or a comment.
fn content(line: &str) -> Option<&str> {
    let line = line.trim_start_matches('\u{feff}').trim();
    Some(line).filter(|line| !line.is_empty() && !line.starts_with("# ") && *line != "#")
}

fn split_count(line: &str) -> Option<(&str, u64)> {
    let (stack, count) = line.rsplit_once([' ', '\t'])?;
    let whole = count.split_once('.').filter(|(_, zeros)| *zeros == "0").map_or(count, |(whole, _)| whole);
    Some((stack.trim_end(), whole.parse().ok()?))
}

#[derive(Default)]
struct Builder {
    profile: Profile,
    stacks: StackInterner,
    locations: FxHashMap<Box<str>, LocationId>,
    line: u64,
    total: u64,
    /// A name may end in a number, so only a second count on every line means differential stacks.
    lines_with_two_counts: usize,
}

impl Builder {
    fn add_lines(&mut self, bytes: &[u8]) -> Result<(), FoldedError> {
        for line in String::from_utf8_lossy(bytes).lines().flat_map(|line| line.split('\r')) {
            self.line += 1;
            if let Some(line) = content(line) {
                let (stack, count) = split_count(line).ok_or(FoldedError::NoCount(self.line))?;
                self.total = self.total.saturating_add(count);
                if self.total >= MAX_TOTAL {
                    return Err(FoldedError::TooHeavy(self.line));
                }
                if stack.len() > MAX_DEPTH && stack.split(';').count() > MAX_DEPTH {
                    return Err(FoldedError::TooDeep(self.line));
                }
                self.add_stack(stack, count);
            }
        }
        Ok(())
    }

    fn add_stack(&mut self, names: &str, weight: u64) {
        if weight == 0 {
            return;
        }
        self.lines_with_two_counts += usize::from(split_count(names).is_some());
        let (names, state) = match names.strip_suffix(WAITING) {
            Some(names) => (names, State::Blocked),
            None => (names, State::Running),
        };
        let stack = names.split(';').filter(|name| !name.is_empty()).fold(StackId::EMPTY, |parent, name| {
            let location = self.location(name);
            let in_kernel = self.profile[location].module == KERNEL;
            let found_by = if in_kernel { FoundBy::Kernel } else { FoundBy::Cfi };
            self.stacks.intern(StackNode { parent, location, found_by })
        });
        let (thread, end) = (ThreadId(0), StackEnd::Root);
        self.profile.samples.push(Sample { time: 0, weight, thread, stack, metric: 0, state, end });
    }

    fn location(&mut self, text: &str) -> LocationId {
        if let Some(&known) = self.locations.get(text) {
            return known;
        }
        let (name, module) = text.strip_suffix("_[k]").map_or((text, USER), |name| (name, KERNEL));
        let original = |c| STAND_INS.iter().find(|pair| pair.1 == c).map_or(c, |pair| pair.0);
        let name = FunctionName::Known { name: name.chars().map(original).collect(), signature: None };
        let id = self.profile.locations.len() as u32;
        self.profile.functions.push(Function::new(module, name));
        let frames = [Frame { function: FunctionId(id), file: None, line: 0 }].into();
        self.profile.locations.push(Location { module, address: ElfAddr(0), is_return: false, frames });
        self.locations.insert(text.into(), LocationId(id));
        LocationId(id)
    }

    fn finish(self, path: &str) -> Result<Profile, FoldedError> {
        if self.lines_with_two_counts == self.profile.samples.len().max(2) {
            return Err(FoldedError::Differential);
        }
        let name = base_name(path).to_owned();
        let metrics = vec![Metric { event: "samples".into(), unit: Unit::Count }];
        let run = Run { sampler: Run::FOLDED.into(), metrics: metrics.clone(), ..Run::default() };
        let mut modules = vec![ModuleInfo::of_names(ModuleKind::Symbolic, "[folded]")];
        if self.profile.functions.iter().any(|function| function.module == KERNEL) {
            modules.push(ModuleInfo::of_names(ModuleKind::Kernel, "[kernel]"));
        }
        Ok(Profile {
            runs: vec![RunInfo { run, ..RunInfo::default() }],
            metrics,
            modules,
            processes: vec![Process { run: RunId(0), pid: 0, name: name.clone(), cpu_ns: None }],
            threads: vec![Thread { process: ProcessId(0), tid: 0, name, start: 0, end: 0 }],
            stacks: self.stacks.finish(),
            ..self.profile
        })
    }
}
