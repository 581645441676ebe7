//! Turns events blocks back into events, by applying each copy's changes to its thread's image.

use std::hint::select_unpredictable;
use std::ops::Range;
use std::slice::Iter;

use rustc_hash::FxHashMap;

use super::columns::{Entry, EventColumns, MAX_ENTRIES, MAX_FRAMES, SMALL_INTEGERS, Token};
use super::image::{Image, MAX_SPAN};
use crate::address::FileOffset;
use crate::events::{
    Arch, Code, Event, EventSink, FoundBy, Mapping, ModuleId, Registers, Run, Sample, SampleHeader,
    StackCopy, StackMode, Task, TaskChange, UserStack, Word,
};

/// The memory that all images may take; a writer stays far below it.
const MAX_IMAGE_BYTES: usize = 256 << 20;

/// These keep sums far from overflow: 18 minutes for one sample, and 36 years for a run.
const MAX_WEIGHT: u64 = 1 << 40;
const MAX_TIME: u64 = 1 << 60;

pub struct Replay {
    arch: Arch,
    full_copies: bool,
    metrics: usize,
    /// From the ids in the file to those of the events.
    modules: FxHashMap<ModuleId, ModuleId>,
    /// `None` after damage, until the next segment starts.
    segment: Option<Segment>,
}

#[derive(Default)]
struct Segment {
    number: u32,
    blocks: u32,
    time: u64,
    dictionary: Vec<Word>,
    threads: FxHashMap<u32, Thread>,
    image_bytes: usize,
}

#[derive(Default)]
struct Thread {
    copies: History,
    reads: History,
    /// Innermost first.
    frames: Vec<(Word, FoundBy)>,
}

#[derive(Default)]
struct History {
    image: Image<[u8; 8]>,
    previous: Range<u64>,
}

impl Replay {
    pub(super) fn new(run: &Run, modules: FxHashMap<ModuleId, ModuleId>) -> Replay {
        let full_copies = run.stacks == StackMode::Full;
        Replay { arch: run.arch, full_copies, metrics: run.metrics.len(), modules, segment: None }
    }

    /// Returns false if the block depends on one that was lost, or contradicts itself.
    pub fn apply(&mut self, columns: &EventColumns, sink: &mut impl EventSink) -> bool {
        let follows =
            |segment: &Segment| (segment.number, segment.blocks) == (columns.segment, columns.index);
        let first = || {
            (columns.index == 0).then(|| Segment {
                number: columns.segment,
                dictionary: vec![Word(0)],
                ..Segment::default()
            })
        };
        let Some(mut segment) = self.segment.take().filter(follows).or_else(first) else { return false };
        segment.blocks += 1;
        let intact =
            columns.entries.len() <= MAX_ENTRIES && self.events(columns, &mut segment, sink).is_some();
        self.segment = intact.then_some(segment);
        intact
    }

    fn events(&self, columns: &EventColumns, segment: &mut Segment, sink: &mut impl EventSink) -> Option<()> {
        let mut words = self.word_columns(columns, &mut segment.dictionary, sink)?;
        let mut stamps = columns.times.iter().zip(columns.pids.iter().zip(&columns.tids));
        let mut samples = columns.weights.iter().zip(columns.metrics.iter().zip(&columns.states));
        let (mut tasks, mut mappings) = (columns.tasks.iter(), columns.mappings.iter());
        let (mut losses, mut stack_ends) = (columns.losses.iter(), columns.stack_ends.iter());
        let (mut kernel, mut registers) = (Vec::new(), Registers::default());

        for &entry in &columns.entries {
            match entry {
                Entry::Mapping => {
                    let &(pid, mapping) = mappings.next()?;
                    let module = *self.modules.get(&mapping.module)?;
                    sink.event(&Event::Mapping { pid, mapping: Mapping { module, ..mapping } });
                    continue;
                }
                Entry::Loss => {
                    sink.event(&Event::Loss(
                        *losses.next().filter(|loss| loss.samples <= MAX_WEIGHT && loss.time < MAX_TIME)?,
                    ));
                    continue;
                }
                _ => {}
            }
            let (&elapsed, (&pid, &tid)) = stamps.next()?;
            segment.time = segment.time.wrapping_add_signed(elapsed);
            let time = Some(segment.time).filter(|time| *time < MAX_TIME)?;
            if entry == Entry::Task {
                let change = tasks.next()?.clone();
                if change == TaskChange::Exit
                    && let Some(thread) = segment.threads.remove(&tid)
                {
                    segment.image_bytes -= thread.copies.image.size() + thread.reads.image.size();
                }
                sink.event(&Event::Task(Task { time, pid, tid, change }));
                continue;
            }
            let thread = segment.threads.entry(tid).or_default();
            if let Entry::StackRead | Entry::FreshStackRead = entry {
                let extent = words.extent(&mut thread.reads, entry, &mut segment.image_bytes)?;
                let copy = words.copy(&mut thread.reads.image, extent)?;
                sink.event(&Event::StackRead { time, pid, tid, copy });
                continue;
            }
            let (&weight, (&metric, &state)) = samples.next()?;
            (usize::from(metric) < self.metrics && weight <= MAX_WEIGHT).then_some(())?;
            words.kernel_frames(&mut kernel)?;
            let user = if entry == Entry::Frames {
                words.frames(&mut thread.frames)?;
                UserStack::Frames { frames: &thread.frames, end: *stack_ends.next()? }
            } else {
                let extent = words.extent(&mut thread.copies, entry, &mut segment.image_bytes)?;
                words.registers(self.arch, extent.start, &mut registers)?;
                UserStack::Copy { registers: &registers, copy: words.copy(&mut thread.copies.image, extent)? }
            };
            let header = SampleHeader { time, pid, tid, metric, weight, state };
            sink.event(&Event::Sample(Sample { header, kernel: &kernel, user }));
        }
        Some(())
    }

    fn word_columns<'a>(
        &self,
        columns: &'a EventColumns,
        dictionary: &'a mut Vec<Word>,
        sink: &mut impl EventSink,
    ) -> Option<WordColumns<'a>> {
        let known = dictionary.len();
        for (&module, &offset) in columns.code_modules.iter().zip(&columns.code_offsets) {
            let code = Code { module: *self.modules.get(&ModuleId(module))?, offset: FileOffset(offset) };
            dictionary.push(Word::from_code(sink.intern(code)));
        }
        Some(WordColumns {
            dictionary: Dictionary { all: dictionary, new: dictionary[known..].iter() },
            raw_words: self.full_copies.then(|| columns.raw_words.as_chunks().0.iter()),
            kernel: columns.kernel.iter(),
            extents: columns.starts.iter().zip(&columns.ends),
            register_masks: columns.register_masks.iter(),
            registers: columns.registers.iter(),
            changes: columns.changes.iter(),
            frames: columns.frames.iter(),
            found_by: columns.found_by.iter(),
        })
    }
}

/// Cursors into the columns that hold stacks. Each method gives `None` if they run out or disagree.
struct WordColumns<'a> {
    dictionary: Dictionary<'a>,
    /// Present for full copies.
    raw_words: Option<Iter<'a, [u8; 8]>>,
    kernel: Iter<'a, u32>,
    extents: std::iter::Zip<Iter<'a, i64>, Iter<'a, i64>>,
    register_masks: Iter<'a, u64>,
    registers: Iter<'a, u64>,
    changes: Iter<'a, u32>,
    frames: Iter<'a, u32>,
    found_by: Iter<'a, FoundBy>,
}

#[derive(Clone)]
struct Dictionary<'a> {
    /// Zero, and then every code: what each even token stands for, at half its value.
    all: &'a [Word],
    new: Iter<'a, Word>,
}

/// Which kind of token comes next cannot be predicted, so these choose without branching.
impl Dictionary<'_> {
    #[inline]
    fn word(&mut self, token: u32, slot: u64) -> Option<Word> {
        self.code_or(token, slot.wrapping_add(8 * u64::from(token / 2)).wrapping_sub(8))
    }

    #[inline]
    fn register(&mut self, stored: u64, sp: u64) -> Option<Word> {
        let is_small = stored < SMALL_INTEGERS;
        let token = u32::try_from(stored.saturating_sub(SMALL_INTEGERS)).ok()?;
        let zigzag = i64::from(token / 2) - 1;
        let word = self.code_or(token, sp.wrapping_add_signed(8 * (zigzag >> 1 ^ -(zigzag & 1))))?;
        Some(select_unpredictable(is_small, Word(stored), word))
    }

    #[inline]
    fn code_or(&mut self, token: u32, stack_address: u64) -> Option<Word> {
        if token == Token::NewCode.pack() {
            return self.new.next().copied();
        }
        let on_stack = token % 2 == 1;
        let code = *self.all.get(select_unpredictable(on_stack, 0, token as usize / 2))?;
        Some(select_unpredictable(on_stack, Word(stack_address), code))
    }
}

impl WordColumns<'_> {
    fn kernel_frames(&mut self, frames: &mut Vec<Word>) -> Option<()> {
        frames.clear();
        for _ in 0..*self.kernel.next()? {
            frames.push(self.dictionary.word(*self.kernel.next()?, 0)?);
        }
        Some(())
    }

    fn frames(&mut self, frames: &mut Vec<(Word, FoundBy)>) -> Option<()> {
        let (kept, added) = (*self.frames.next()? as usize, *self.frames.next()? as usize);
        (kept <= frames.len() && kept.checked_add(added)? <= MAX_FRAMES).then_some(())?;
        frames.reverse();
        frames.truncate(kept);
        for _ in 0..added {
            frames.push((self.dictionary.word(*self.frames.next()?, 0)?, *self.found_by.next()?));
        }
        frames.reverse();
        Some(())
    }

    /// The addresses of the next copy, for which it makes room in `history`.
    #[inline]
    fn extent(&mut self, history: &mut History, entry: Entry, total: &mut usize) -> Option<Range<u64>> {
        *total -= history.image.size();
        if let Entry::FreshCopy | Entry::FreshStackRead = entry {
            *history = History::default();
        }
        let (&start, &end) = self.extents.next()?;
        let previous = &history.previous;
        let extent = previous.start.wrapping_add_signed(start)..previous.end.wrapping_add_signed(end);
        let words = extent.start.div_ceil(8)..extent.end / 8;
        (words.start <= words.end && history.image.span_with(&words) <= MAX_SPAN).then_some(())?;
        history.image.window(words);
        history.previous = extent.clone();
        *total += history.image.size();
        (*total <= MAX_IMAGE_BYTES).then_some(extent)
    }

    #[inline]
    fn registers(&mut self, arch: Arch, sp: u64, registers: &mut Registers) -> Option<()> {
        let known = *self.register_masks.next()? & ((2 << arch.pc()) - 1);
        let (mut stored, mut dictionary) = (self.registers.clone(), self.dictionary.clone());
        let values = registers.overwrite(known);
        values[arch.sp()] = Word(sp);
        let mut left = known & !(1 << arch.sp());
        while left != 0 {
            let value = *stored.next()?;
            values[left.trailing_zeros() as usize] =
                if self.raw_words.is_some() { Word(value) } else { dictionary.register(value, sp & !7)? };
            left &= left - 1;
        }
        (self.registers, self.dictionary) = (stored, dictionary);
        Some(())
    }

    #[inline]
    fn copy<'i>(&mut self, image: &'i mut Image<[u8; 8]>, extent: Range<u64>) -> Option<StackCopy<'i>> {
        let first = extent.start.div_ceil(8);
        let (start, cells) = (first * 8, image.window(first..extent.end / 8));
        // Local cursors stay in registers through the loop.
        let (mut changes, mut dictionary) = (self.changes.clone(), self.dictionary.clone());
        let mut next = 0usize;
        while let step @ 2.. = *changes.next()? {
            let index = next.checked_add(step as usize / 2 - 1)?;
            if step % 2 == 1 {
                cells.get_mut(next..index)?.fill([0; 8]);
            }
            next = index.wrapping_add(1);
            *cells.get_mut(index)? = match &mut self.raw_words {
                Some(raw_words) => *raw_words.next()?,
                None => dictionary.word(*changes.next()?, start + 8 * index as u64)?.0.to_le_bytes(),
            };
        }
        (self.changes, self.dictionary) = (changes, dictionary);
        Some(StackCopy { start, bytes: cells.as_flattened() })
    }
}
