//! Turns raw stack copies into tokens: keeps only pointers, and of those only the ones that changed.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::changes::ChangeWriter;
use super::columns::{EventColumns, SMALL_INTEGERS, Token};
use super::filter::{Filter, Words, code_in};
use super::image::{Image, MAX_SPAN};
use crate::address::ProcessAddr;
use crate::events::{Arch, Code, ModuleId, Needs, Registers, StackCopy, is_in_reach};
use crate::spaces::Space;

/// A copy further than this many words from the thread's earlier ones is on another stack.
const SAME_STACK: u64 = 24 << 10;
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
    filter: Filter,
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
            filter: Filter::default(),
        }
    }

    pub(super) fn start_segment(&mut self) {
        self.dictionary.clear();
        if self.reported.len() > MAX_REPORTED {
            self.reported.clear();
        }
    }

    pub(super) fn forget_reported(&mut self) {
        self.reported.clear();
    }

    /// The token to write for `code` now, and the one that stands for it from then on.
    #[inline]
    fn code_tokens(&mut self, code: Code) -> (Token, Token) {
        match self.dictionary.get(&code) {
            Some(&index) => (Token::Code(index), Token::Code(index)),
            None => (Token::NewCode, self.add_code(code)),
        }
    }

    #[cold]
    fn add_code(&mut self, code: Code) -> Token {
        let index = self.dictionary.len() as u32;
        self.dictionary.insert(code, index);
        self.columns.code_modules.push(code.module.0);
        self.columns.code_offsets.push(code.offset.0);
        self.mentioned.push(code.module);
        self.report(code);
        Token::Code(index)
    }

    pub(super) fn code_token(&mut self, code: Option<Code>) -> u32 {
        code.map_or(Token::Zero, |code| self.code_tokens(code).0).pack()
    }

    pub(super) fn registers(&mut self, registers: &Registers, needs: &Needs, sp: u64, space: &Space) {
        let mut mask = 0;
        for number in 0..=self.arch.pc() {
            let Some(value) = registers.get(number).map(|word| word.0) else { continue };
            if number != self.arch.sp() {
                let Some(stored) = self.register(number, value, needs, sp & !7, space) else { continue };
                self.columns.registers.push(stored);
            }
            mask |= 1 << number;
        }
        self.columns.register_masks.push(mask);
    }

    /// What is stored for a register, if anything. Code that works through a key has its bytes in
    /// registers: as small integers, or added to the address of a table that lies among the code.
    fn register(&mut self, number: usize, value: u64, needs: &Needs, sp: u64, space: &Space) -> Option<u64> {
        let arch = self.arch;
        if self.keep_everything {
            self.notice(value, space);
            return Some(value);
        }
        let is_read = needs.registers.contains(number);
        let is_always_read = number == arch.pc() || number == arch.fp() || Some(number) == arch.link();
        if needs.slots.is_some() && !is_read {
            return is_always_read.then_some(0);
        }
        if value < SMALL_INTEGERS && is_read {
            return Some(value);
        }
        let may_be_return_address = is_always_read || is_read || arch.callee_saved().contains(number);
        let token = match code_in(arch.unsigned(value), sp, space) {
            Some(code) => may_be_return_address.then(|| self.code_tokens(code).0),
            None => stack_token(value, sp),
        };
        match token {
            Some(token) => Some(SMALL_INTEGERS + u64::from(token.pack())),
            None => is_always_read.then_some(0),
        }
    }

    /// Writes `copy` as changes against `history`. Returns whether the history began afresh.
    /// With `slots`, all other words stay as earlier copies left them.
    pub(super) fn copy(
        &mut self,
        history: &mut StackHistory,
        copy: StackCopy,
        slots: Option<&[u64]>,
        space: &Space,
    ) -> bool {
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

        let (copy, mut filter) =
            (Words { start: first.wrapping_mul(8), words }, std::mem::take(&mut self.filter));
        let image = history.raw.window(range.clone());
        if self.keep_everything {
            self.raw_changes(words, filter.compare(copy, image), space);
        } else {
            match slots {
                Some(slots) => filter.compare_at(slots, copy, image),
                None => _ = filter.compare(copy, image),
            }
            let (tokens, known) = (history.tokens.window(range), self.dictionary.len() as u32);
            let pointers = filter.pointers(copy, tokens, self.arch, space, |code| self.code_tokens(code).1);
            self.token_changes(pointers, tokens, known, slots.is_none());
        }
        self.filter = filter;
        fresh
    }

    fn raw_changes(&mut self, words: &[[u8; 8]], changed: &[u32], space: &Space) {
        for &index in changed {
            self.notice(u64::from_le_bytes(words[index as usize]), space);
            self.columns.raw_words.extend(words[index as usize]);
        }
        let mut writer = ChangeWriter::new(&mut self.columns.changes);
        changed.iter().for_each(|&index| writer.set_raw(index as usize));
        writer.finish();
    }

    /// Before this copy, the dictionary had `known` entries.
    fn token_changes(
        &mut self,
        pointers: &[(u32, u32)],
        tokens: &mut [u32],
        mut known: u32,
        may_clear: bool,
    ) {
        let mut writer = ChangeWriter::new(&mut self.columns.changes);
        for &(index, token) in pointers {
            if std::mem::replace(&mut tokens[index as usize], token) != token {
                let is_new = token == Token::Code(known).pack();
                known += u32::from(is_new);
                let token = if is_new { Token::NewCode.pack() } else { token };
                match may_clear {
                    true => writer.set(index as usize, token, tokens),
                    false => writer.set_alone(index as usize, token),
                }
            }
        }
        writer.finish();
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

/// While a large frame is being probed, the register that locates it points below the stack pointer.
fn stack_token(value: u64, sp: u64) -> Option<Token> {
    let (above, below) = (value.wrapping_sub(sp), sp.wrapping_sub(value));
    if is_in_reach(above) {
        Some(Token::Stack((above / 4) as u32))
    } else {
        is_in_reach(below).then(|| Token::Stack((below / 4 - 1) as u32))
    }
}
