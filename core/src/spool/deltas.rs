//! An events block, decoded as far as it can be without the blocks before it.
//!
//! Every choice that depends on a token's kind is made here, where blocks can be taken side by side.
//! What is left for `Replay`, which must take them in order, is to add two numbers and store the sum.

use std::hint::select_unpredictable;
use std::ops::Range;
use std::slice::Iter;

use super::columns::{
    Entry, EventColumns, LONGEST_CLEARING, MAX_ENTRIES, MAX_FRAMES, MAX_WORDS, SMALL_INTEGERS, Token,
};
use super::container::{Damage, StoredBlock};
use super::image::MAX_SPAN;
use super::wire::{self, Wire};
use crate::address::FileOffset;
use crate::events::{
    Arch, Code, CodeId, FoundBy, Loss, MAX_TIME, MAX_WAIT, MAX_WEIGHT, Mapping, ModuleId, Run, StackEnd,
    StackMode, State, TaskChange, Word,
};
use crate::source::ReadAt;

/// The bases of a `Delta`: zero, the start of its stack, and from then on the ids of the segment's dictionary.
pub(super) const ZERO: u32 = 0;
pub(super) const STACK: u32 = 1;
pub(super) const FIRST_CODE: u32 = 2;

/// What makes a word of a code id.
const CODE_OFFSET: u64 = Word::from_code(CodeId(0)).0;

pub struct EventBlock {
    pub(super) segment: u32,
    pub(super) index: u32,
    pub(super) items: Vec<Item>,
    /// The items take these three in turn, each as many as it counts.
    pub(super) deltas: Vec<Delta>,
    pub(super) cleared: Vec<Range<u32>>,
    pub(super) found_by: Vec<FoundBy>,
    /// What the block adds to the dictionary, with the file's own module ids.
    pub(super) new_code: Vec<Code>,
    /// For each of `new_code`, the delta that stands for it. Only `Replay` knows what base that is.
    pub(super) first_uses: Vec<u32>,
}

/// The word or register `index` becomes a base plus `offset`.
#[derive(Clone, Copy)]
pub(super) struct Delta {
    pub(super) index: u32,
    pub(super) base: u32,
    pub(super) offset: u64,
}

pub(super) enum Item {
    Mapping { pid: u32, mapping: Mapping },
    Loss(Loss),
    Task(Stamp, TaskChange),
    Read(Stamp, Changes),
    Sample { stamp: Stamp, weight: u64, metric: u16, state: State, kernel_frames: u32, user: User },
}

#[derive(Clone, Copy)]
pub(super) struct Stamp {
    /// Since the segment's previous stamp.
    pub(super) elapsed: i64,
    pub(super) pid: u32,
    pub(super) tid: u32,
}

pub(super) enum User {
    Copy { known: u64, registers: u32, changes: Changes },
    Frames { kept: u32, added: u32, end: StackEnd },
}

/// How a copy differs from the one before it in its image.
pub(super) struct Changes {
    pub(super) is_fresh: bool,
    pub(super) start_moved: i64,
    pub(super) end_moved: i64,
    pub(super) cleared: u32,
    pub(super) written: u32,
}

impl EventBlock {
    pub fn decode(block: &StoredBlock, source: &dyn ReadAt, run: &Run) -> Result<EventBlock, Damage> {
        Self::from_columns(&block.decode(source)?, run).ok_or(Damage::Undecodable(block.offset))
    }

    fn from_columns(columns: &EventColumns, run: &Run) -> Option<EventBlock> {
        if columns.entries.len() > MAX_ENTRIES || columns.words() > MAX_WORDS {
            return None;
        }
        let mut stamps = columns.times.iter().zip(columns.pids.iter().zip(&columns.tids));
        let mut stamp = || stamps.next().map(|(&elapsed, (&pid, &tid))| Stamp { elapsed, pid, tid });
        let mut samples = columns.weights.iter().zip(columns.metrics.iter().zip(unpacked(&columns.states)));
        let (mut tasks, mut mappings, mut losses) =
            (unpacked(&columns.tasks), columns.mappings.iter().cloned(), unpacked(&columns.losses));
        let mut stacks = Stacks::new(columns, run);

        let mut items = Vec::with_capacity(columns.entries.len());
        for &entry in &columns.entries {
            items.push(match entry {
                Entry::Mapping => {
                    mappings.next().map(|(pid, mapping)| Item::Mapping { pid, mapping: mapping.unpack() })?
                }
                Entry::Loss => {
                    Item::Loss(losses.next().filter(|it| it.samples <= MAX_WEIGHT && it.time < MAX_TIME)?)
                }
                Entry::Task => Item::Task(stamp()?, tasks.next()?),
                Entry::StackRead | Entry::FreshStackRead => {
                    Item::Read(stamp()?, stacks.changes(entry == Entry::FreshStackRead)?)
                }
                Entry::Copy | Entry::FreshCopy | Entry::Frames => {
                    let (&weight, (&metric, state)) = samples.next()?;
                    let most = if state.is_waiting() { MAX_WAIT } else { MAX_WEIGHT };
                    if usize::from(metric) >= run.metrics.len() || weight > most {
                        return None;
                    }
                    let kernel_frames = stacks.kernel_frames()?;
                    let user = match entry {
                        Entry::Frames => stacks.frames()?,
                        _ => stacks.copy(run.arch, entry == Entry::FreshCopy)?,
                    };
                    Item::Sample { stamp: stamp()?, weight, metric, state, kernel_frames, user }
                }
            });
        }
        let new_code = columns.code_modules.iter().zip(&columns.code_offsets);
        let new_code: Vec<_> = new_code
            .map(|(&module, &offset)| Code { module: ModuleId(module), offset: FileOffset(offset) })
            .collect();
        let Stacks { words: DeltaList { deltas, first_uses }, cleared, .. } = stacks;
        // A writer clears only what it wrote, and the short gaps between. More would only waste time.
        let most_cleared = 2 * (MAX_SPAN + (LONGEST_CLEARING * deltas.len()) as u64);
        if cleared.iter().map(|range| range.len() as u64).sum::<u64>() > most_cleared {
            return None;
        }
        (first_uses.len() == new_code.len()).then(|| EventBlock {
            segment: columns.segment,
            index: columns.index,
            items,
            deltas,
            cleared,
            found_by: unpacked(&columns.found_by).collect(),
            new_code,
            first_uses,
        })
    }
}

fn unpacked<T: Wire + Clone>(column: &[T]) -> impl Iterator<Item = T::Model> {
    column.iter().cloned().map(T::unpack)
}

/// Cursors into the columns that hold stacks. Each method gives `None` if they run out or disagree.
struct Stacks<'a> {
    /// Present for full copies.
    raw_words: Option<Iter<'a, [u8; 8]>>,
    kernel: &'a [u32],
    extents: std::iter::Zip<Iter<'a, i64>, Iter<'a, i64>>,
    register_masks: Iter<'a, u64>,
    registers: Iter<'a, u64>,
    changes: Iter<'a, u32>,
    frames: &'a [u32],
    stack_ends: Iter<'a, wire::StackEnd>,
    words: DeltaList,
    cleared: Vec<Range<u32>>,
}

impl<'a> Stacks<'a> {
    fn new(columns: &'a EventColumns, run: &Run) -> Self {
        Stacks {
            raw_words: (run.stacks == StackMode::Full).then(|| columns.raw_words.as_chunks().0.iter()),
            kernel: &columns.kernel,
            extents: columns.starts.iter().zip(&columns.ends),
            register_masks: columns.register_masks.iter(),
            registers: columns.registers.iter(),
            changes: columns.changes.iter(),
            frames: &columns.frames,
            stack_ends: columns.stack_ends.iter(),
            words: DeltaList {
                deltas: Vec::with_capacity(columns.words()),
                first_uses: Vec::with_capacity(columns.code_modules.len()),
            },
            cleared: Vec::new(),
        }
    }

    fn kernel_frames(&mut self) -> Option<u32> {
        let count = *self.kernel.split_off_first()?;
        self.kernel.split_off(..count as usize)?.iter().for_each(|&token| self.words.token(0, token, 0));
        Some(count)
    }

    fn frames(&mut self) -> Option<User> {
        let (kept, added) = (*self.frames.split_off_first()?, *self.frames.split_off_first()?);
        if kept.checked_add(added)? as usize > MAX_FRAMES {
            return None;
        }
        self.frames.split_off(..added as usize)?.iter().for_each(|&token| self.words.token(0, token, 0));
        Some(User::Frames { kept, added, end: self.stack_ends.next()?.clone().unpack() })
    }

    fn copy(&mut self, arch: Arch, is_fresh: bool) -> Option<User> {
        let known = *self.register_masks.next()? & ((2 << arch.pc()) - 1);
        let mut left = known & !(1 << arch.sp());
        let registers = left.count_ones();
        while left != 0 {
            let (number, stored) = (left.trailing_zeros(), *self.registers.next()?);
            match self.raw_words {
                Some(_) => self.words.plain(number, stored),
                None => self.words.register(number, stored)?,
            }
            left &= left - 1;
        }
        Some(User::Copy { known, registers, changes: self.changes(is_fresh)? })
    }

    /// Steps that clear come in runs, and one range covers a whole run, as the writes follow it.
    fn changes(&mut self, is_fresh: bool) -> Option<Changes> {
        let (&start_moved, &end_moved) = self.extents.next()?;
        let (deltas, ranges) = (self.words.deltas.len(), self.cleared.len());
        let (mut next, mut run_start) = (0, 0);
        loop {
            let step = *self.changes.next()?;
            let after = next + step / 2;
            if step < 2 || step.is_multiple_of(2) {
                if run_start + 1 < next {
                    self.cleared.push(run_start..next);
                }
                run_start = after;
            }
            if step < 2 {
                break;
            }
            if u64::from(after) > MAX_SPAN {
                return None;
            }
            next = after;
            match &mut self.raw_words {
                Some(raw_words) => self.words.plain(next - 1, u64::from_le_bytes(*raw_words.next()?)),
                None => self.words.word(next - 1, *self.changes.next()?),
            }
        }
        let [cleared, written] = [self.cleared.len() - ranges, self.words.deltas.len() - deltas];
        Some(Changes { is_fresh, start_moved, end_moved, cleared: cleared as u32, written: written as u32 })
    }
}

/// Which kind of token comes next cannot be predicted, so these choose without branching.
struct DeltaList {
    deltas: Vec<Delta>,
    first_uses: Vec<u32>,
}

impl DeltaList {
    #[inline]
    fn plain(&mut self, index: u32, value: u64) {
        self.deltas.push(Delta { index, base: ZERO, offset: value });
    }

    #[inline]
    fn word(&mut self, index: u32, token: u32) {
        self.token(index, token, i64::from(index) + i64::from(token / 2) - 1);
    }

    #[inline]
    fn register(&mut self, number: u32, stored: u64) -> Option<()> {
        let token = u32::try_from(stored.saturating_sub(SMALL_INTEGERS)).ok()?;
        let zigzag = i64::from(token / 2) - 1;
        self.token(number, token, zigzag >> 1 ^ -(zigzag & 1));
        self.deltas.last_mut()?.offset |= select_unpredictable(stored < SMALL_INTEGERS, stored, 0);
        Some(())
    }

    /// `stack_words` is how far from the start of the stack the token points, if it points there.
    #[inline]
    fn token(&mut self, index: u32, token: u32, stack_words: i64) {
        if token == Token::NewCode.pack() {
            self.first_uses.push(self.deltas.len() as u32);
            return self.deltas.push(Delta { index, base: ZERO, offset: CODE_OFFSET });
        }
        let (on_stack, is_zero) = (token % 2 == 1, token == Token::Zero.pack());
        let (base, offset) =
            select_unpredictable(is_zero, (ZERO, 0), (FIRST_CODE - 1 + token / 2, CODE_OFFSET));
        self.deltas.push(Delta {
            index,
            base: select_unpredictable(on_stack, STACK, base),
            offset: select_unpredictable(on_stack, (8 * stack_words) as u64, offset),
        });
    }
}
