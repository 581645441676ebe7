//! Opens folded stacks as a profile. They have no times, threads or addresses.

use rustc_hash::{FxHashMap, FxHashSet};

use super::builder::{self, Builder, ImportError, KERNEL};
use super::text::{Line, each_line};
use crate::events::{Metric, Run, State, Unit, base_name};
use crate::profile::{LocationId, Profile, Sample};
use crate::source::ReadAt;

/// The format has no escapes, so its separators travel as characters that look like them.
pub const STAND_INS: [(char, char); 3] = [(';', '\u{ff1b}'), ('\n', '\u{240a}'), ('\r', '\u{240d}')];
/// The innermost frame of a waiting sample, in formats that have no other way to mark one.
pub const WAITING: &str = "[waiting]";
pub const KERNEL_SUFFIX: &str = "_[k]";

/// Weights are whole numbers, so counts with fractions are read in billionths and kept in a unit that fits all.
const PLACES: u32 = 9;
const UNITS: [(u128, &str); 3] = [(1_000_000_000, "samples"), (1_000_000, "thousandths"), (1, "billionths")];

/// Whether a file that starts with this text holds folded stacks.
pub fn is_folded(head: &str) -> bool {
    let Some(first) = head.split_inclusive('\n').find(|line| content(line).is_some()) else {
        return false;
    };
    // A deep stack may be longer than the head, and then its count is out of sight.
    let is_cut = !first.ends_with('\n') && first.matches(';').count() > 3;
    is_cut || content(first).and_then(split_count).is_some() || is_clearly_folded(head)
}

/// Whether most of the lines in it are stacks, and one of them has a caller.
pub fn is_clearly_folded(head: &str) -> bool {
    let lines: Vec<&str> = head.lines().filter_map(content).collect();
    let stacks: Vec<&str> = lines.iter().filter_map(|line| Some(split_count(line)?.0)).collect();
    let is_one_deep_stack = matches!(lines[..], [only] if only.matches(';').count() > 3);
    is_one_deep_stack || (2 * stacks.len() >= lines.len() && stacks.iter().any(|stack| stack.contains(';')))
}

pub fn read_folded(source: &dyn ReadAt) -> Result<Profile, ImportError> {
    let mut reader = Reader::default();
    let thread = reader.builder.thread(0, 0, base_name(source.name()));
    let mut warnings = each_line(source, |line, number| {
        let Some(line) = content(line) else { return Ok(Line::Understood) };
        let Some((names, count)) = split_count(line) else {
            // Tools print remarks among their stacks, but a stack without its count has been cut.
            return if line.contains(';') { Err(ImportError::NoCount(number)) } else { Ok(Line::Skipped) };
        };
        reader.doubts.note(line, names);
        let (names, state) =
            names.strip_suffix(WAITING).map_or((names, State::Running), |it| (it, State::Blocked));
        let names = names.split(';').filter(|name| !name.is_empty());
        let locations: Vec<_> = names.map(|name| reader.location(name)).collect();
        let stack = reader.builder.stack(locations.into_iter());
        let stack = stack.ok_or_else(|| ImportError::TooDeep(format!("line {number}")))?;
        reader.builder.add(Sample { state, ..builder::sample(thread, stack, 0, 0) })?;
        reader.counts.push(count);
        Ok(Line::Understood)
    })?;

    let Reader { mut builder, counts, doubts, .. } = reader;
    doubts.check(counts.len())?;
    let fits = |&(size, _): &(u128, _)| counts.iter().all(|count| count % size == 0);
    let (size, unit) = UNITS.into_iter().find(fits).unwrap_or(UNITS[2]);
    for (sample, count) in builder.samples().iter_mut().zip(counts) {
        sample.weight = u64::try_from(count / size).unwrap_or(u64::MAX);
    }
    warnings
        .extend((size != UNITS[0].0).then(|| format!("The counts have fractions, and are shown in {unit}.")));
    builder.metric(Metric { event: unit.into(), unit: Unit::Count })?;
    builder.finish(Run { sampler: Run::FOLDED.into(), ..Run::default() }, 0, warnings)
}

/// A line without the padding at its end, unless it is blank or a comment.
fn content(line: &str) -> Option<&str> {
    let text = line.trim_start_matches('\u{feff}').trim_end();
    Some(text).filter(|text| !matches!(text.trim_start(), "" | "#") && !text.trim_start().starts_with("# "))
}

/// The stack, which may be empty, and its count.
fn split_count(line: &str) -> Option<(&str, u128)> {
    let (stack, count) = line.rsplit_once([' ', '\t'])?;
    Some((stack.trim(), builder::fixed_point(count, PLACES)?))
}

#[derive(Default)]
struct Reader {
    builder: Builder,
    locations: FxHashMap<Box<str>, LocationId>,
    /// One for each sample.
    counts: Vec<u128>,
    doubts: Doubts,
}

impl Reader {
    fn location(&mut self, text: &str) -> LocationId {
        if let Some(&known) = self.locations.get(text) {
            return known;
        }
        let (name, module) =
            text.strip_suffix(KERNEL_SUFFIX).map_or((text, "[folded]"), |name| (name, KERNEL));
        let original = |c| STAND_INS.iter().find(|pair| pair.1 == c).map_or(c, |pair| pair.0);
        let module = self.builder.module(module);
        let frame =
            self.builder.frame(module, builder::named(String::from_iter(name.chars().map(original))), "", 0);
        let id = self.builder.location(module, &[frame]);
        self.locations.insert(text.into(), id);
        id
    }
}

/// The evidence that lines which look like folded stacks are something else.
#[derive(Default)]
struct Doubts {
    /// Of the lines that end in two numbers, all before those. Differential stacks have each stack once, whereas
    /// `worker 1` and `worker 2` share theirs.
    before_two_numbers: FxHashSet<String>,
    has_caller: bool,
    lines_without_callers: FxHashSet<String>,
}

impl Doubts {
    fn note(&mut self, line: &str, names: &str) {
        self.before_two_numbers.extend(split_count(names).map(|(stack, _)| stack.into()));
        self.has_caller |= names.contains(';');
        self.lines_without_callers.extend((!self.has_caller).then(|| line.into()));
    }

    fn check(&self, lines: usize) -> Result<(), ImportError> {
        if lines > 0 && self.before_two_numbers.len() == lines {
            Err(ImportError::Differential)
        } else if !self.has_caller && self.lines_without_callers.len() < lines {
            Err(ImportError::MayBeIds)
        } else {
            Ok(())
        }
    }
}
