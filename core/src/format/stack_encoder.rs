//! Turns raw stack copies into tokens: keeps only pointers, and of those only the ones that changed.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::columns::{EventColumns, SMALL_INTEGERS, Token};
use super::image::{Image, MAX_SPAN};
use crate::address::ProcessAddr;
use crate::events::{Arch, Code, ModuleId, Registers, StackCopy};
use crate::spaces::Space;

/// How far above itself a saved stack address may point.
const STACK_REACH: u64 = 8 << 20;
/// A copy further than this many words from the thread's earlier ones is on another stack.
const SAME_STACK: u64 = 24 << 10;
/// Unchanged memory is skipped in stretches of this many words, at the speed of `memcmp`.
const STRETCH: usize = 32;
/// Looking further for a stretch of zeros costs more time than it saves bytes.
const LONGEST_CLEARING: usize = 64;
/// When more code than this has been reported, it is forgotten and reported again, to bound memory.
const MAX_REPORTED: usize = 400_000;

pub(super) struct StackEncoder {
    pub(super) columns: EventColumns,
    /// Code that was not reported for embedding before.
    pub(super) new_code: Vec<Code>,
    /// Modules that the columns mention, with repeats.
    pub(super) mentioned: Vec<ModuleId>,
    arch: Arch,
    keep_everything: bool,
    dictionary: FxHashMap<Code, u32>,
    reported: FxHashSet<Code>,
}

/// What the reader knows of one thread's stack, and the raw words that this came from.
#[derive(Default)]
pub(super) struct StackHistory {
    raw: Image<[u8; 8]>,
    tokens: Image<u32>,
    previous: Range<u64>,
    /// The version of the address space under which the tokens were made.
    version: Option<u64>,
}

impl StackHistory {
    pub(super) fn size(&self) -> usize {
        self.raw.size() + self.tokens.size()
    }
}

impl StackEncoder {
    pub(super) fn new(arch: Arch, keep_everything: bool) -> Self {
        StackEncoder {
            columns: EventColumns::default(),
            new_code: Vec::new(),
            mentioned: Vec::new(),
            arch,
            keep_everything,
            dictionary: FxHashMap::default(),
            reported: FxHashSet::default(),
        }
    }

    pub(super) fn start_segment(&mut self) {
        self.dictionary.clear();
        if self.reported.len() > MAX_REPORTED {
            self.reported.clear();
        }
    }

    /// The token to write for `code` now, and the one that stands for it from then on.
    pub(super) fn code_tokens(&mut self, code: Code) -> (Token, Token) {
        let next = self.dictionary.len() as u32;
        let index = *self.dictionary.entry(code).or_insert(next);
        if index != next {
            return (Token::Code(index), Token::Code(index));
        }
        self.columns.code_modules.push(code.module.0);
        self.columns.code_offsets.push(code.offset.0);
        self.mentioned.push(code.module);
        self.report(code);
        (Token::NewCode, Token::Code(index))
    }

    pub(super) fn code_token(&mut self, code: Option<Code>) -> u32 {
        code.map_or(Token::Zero, |code| self.code_tokens(code).0).pack()
    }

    pub(super) fn registers(&mut self, registers: &Registers, copy_start: u64, space: &Space) {
        let mut mask = 0;
        for number in 0..=self.arch.pc() {
            let Some(value) = registers.get(number).map(|word| word.0) else { continue };
            mask |= 1 << number;
            if number == self.arch.sp() {
                continue;
            }
            let stored = if self.keep_everything {
                self.notice(value, space);
                value
            } else if value < SMALL_INTEGERS {
                value
            } else {
                match self.register_token(value, copy_start & !7, space) {
                    Token::Zero => 0,
                    token => SMALL_INTEGERS + u64::from(token.pack()),
                }
            };
            self.columns.registers.push(stored);
        }
        self.columns.register_masks.push(mask);
    }

    /// Writes `copy` as changes against `history`. Returns whether the history began afresh.
    pub(super) fn copy(&mut self, history: &mut StackHistory, copy: StackCopy, space: &Space) -> bool {
        let first = copy.start.div_ceil(8);
        let aligned = copy.bytes.get((copy.start.wrapping_neg() % 8) as usize..).unwrap_or_default();
        let words = aligned.as_chunks::<8>().0;
        let words = &words[..words.len().min(MAX_SPAN as usize / 2)];
        let range = first..first + words.len() as u64;

        let elsewhere = history.raw.span_with(&range) > SAME_STACK.max(2 * words.len() as u64);
        let fresh = elsewhere || history.version != Some(space.version());
        if fresh {
            *history = StackHistory { version: Some(space.version()), ..StackHistory::default() };
        }
        let extent = copy.start..range.end.wrapping_mul(8);
        self.columns.starts.push(extent.start.wrapping_sub(history.previous.start) as i64);
        self.columns.ends.push(extent.end.wrapping_sub(history.previous.end) as i64);
        history.previous = extent;

        let old_words = history.raw.window(range.clone());
        let old_tokens = history.tokens.window(if self.keep_everything { 0..0 } else { range });
        let mut changes = Changes::default();
        for (stretch, (new, old)) in words.chunks(STRETCH).zip(old_words.chunks_mut(STRETCH)).enumerate() {
            if new.as_flattened() == old.as_flattened() {
                continue;
            }
            for (index, (new, old)) in (stretch * STRETCH..).zip(new.iter().zip(old)) {
                if new == old {
                    continue;
                }
                *old = *new;
                let value = u64::from_le_bytes(*new);
                if self.keep_everything {
                    self.notice(value, space);
                    self.columns.changes.push(changes.step_to(index, false));
                    self.columns.raw_words.extend(new);
                } else {
                    let (token, lasting) = self.tokens(value, (first + index as u64).wrapping_mul(8), space);
                    if std::mem::replace(&mut old_tokens[index], lasting.pack()) != lasting.pack() {
                        changes.set(index, token, old_tokens, &mut self.columns.changes);
                    }
                }
            }
        }
        changes.finish(&mut self.columns.changes);
        fresh
    }

    /// The filter. What an unwinder follows is code, or an aligned address further up the stack.
    #[inline]
    fn tokens(&mut self, value: u64, slot: u64, space: &Space) -> (Token, Token) {
        let address = ProcessAddr(self.arch.unsigned(value));
        // Some programs' stacks are executable, and pointers into those are still stack addresses.
        if let Some(mapping) =
            space.mapping_at(address).filter(|mapping| !mapping.contains(ProcessAddr(slot)))
        {
            return self.code_tokens(mapping.code_at(address));
        }
        let distance = value.wrapping_sub(slot);
        let on_stack = distance < STACK_REACH && distance.is_multiple_of(8);
        let token = if on_stack { Token::Stack((distance / 8) as u32) } else { Token::Zero };
        (token, token)
    }

    /// While a large frame is being probed, the register that locates it points below the stack pointer.
    fn register_token(&mut self, value: u64, sp: u64, space: &Space) -> Token {
        let below = sp.wrapping_sub(value);
        match self.tokens(value, sp, space).0 {
            Token::Stack(words) => Token::Stack(2 * words),
            Token::Zero if below < STACK_REACH && below.is_multiple_of(8) => {
                Token::Stack((below / 4 - 1) as u32)
            }
            token => token,
        }
    }

    fn notice(&mut self, value: u64, space: &Space) {
        if let Some(code) = space.code_at(ProcessAddr(self.arch.unsigned(value))) {
            self.report(code);
        }
    }

    fn report(&mut self, code: Code) {
        if self.reported.insert(code) {
            self.new_code.push(code);
        }
    }
}

/// Writes one copy's changes, from the stack pointer up.
///
/// Most changes only wipe out the pointers of frames that have gone. So a change can also clear the
/// words that it steps over, which makes a new call chain look the same whatever was there before.
#[derive(Default)]
struct Changes {
    /// The index after that of the last change written.
    next: usize,
    /// A word that became zero, with only zeros before it, for the next change to step over.
    cleared: Option<usize>,
}

impl Changes {
    #[inline]
    fn set(&mut self, index: usize, token: Token, tokens: &[u32], column: &mut Vec<u32>) {
        let between = &tokens[self.cleared.unwrap_or(self.next)..index];
        let all_zero = between.len() < LONGEST_CLEARING && between.iter().all(|token| *token == 0);
        if !all_zero {
            self.write_cleared(column);
        }
        self.cleared = (all_zero && token == Token::Zero).then_some(index);
        if self.cleared.is_none() {
            column.extend([self.step_to(index, all_zero), token.pack()]);
        }
    }

    fn step_to(&mut self, index: usize, clearing: bool) -> u32 {
        let distance = index + 1 - std::mem::replace(&mut self.next, index + 1);
        2 * distance as u32 + u32::from(clearing)
    }

    fn write_cleared(&mut self, column: &mut Vec<u32>) {
        if let Some(index) = self.cleared.take() {
            column.extend([self.step_to(index, true), Token::Zero.pack()]);
        }
    }

    fn finish(mut self, column: &mut Vec<u32>) {
        self.write_cleared(column);
        column.push(0);
    }
}
