//! Writes one copy's changes, from the stack pointer up.
//!
//! Most changes only wipe out the pointers of frames that have gone. So a change can also clear the
//! words that it steps over, which makes a new call chain look the same whatever was there before.

use super::columns::{LONGEST_CLEARING, Token};

pub(super) struct ChangeWriter<'a> {
    column: &'a mut Vec<u32>,
    /// The index after that of the last change written.
    next: usize,
    /// A word that became zero, with only zeros before it, for the next change to step over.
    cleared: Option<usize>,
}

impl<'a> ChangeWriter<'a> {
    pub(super) fn new(column: &'a mut Vec<u32>) -> Self {
        ChangeWriter { column, next: 0, cleared: None }
    }

    /// For a word that is stored elsewhere, as it is.
    pub(super) fn set_raw(&mut self, index: usize) {
        let step = self.step_to(index, false);
        self.column.push(step);
    }

    /// For a copy in which no word is cleared.
    pub(super) fn set_alone(&mut self, index: usize, token: u32) {
        self.set_raw(index);
        self.column.push(token);
    }

    /// `tokens` are those of the whole copy, with the changes so far.
    #[inline]
    pub(super) fn set(&mut self, index: usize, token: u32, tokens: &[u32]) {
        let between = &tokens[self.cleared.map_or(self.next, |cleared| cleared + 1)..index];
        let all_zero = between.len() < LONGEST_CLEARING - 1 && between.iter().all(|token| *token == 0);
        if !all_zero {
            self.write_cleared();
        }
        self.cleared = (all_zero && token == Token::Zero.pack()).then_some(index);
        if self.cleared.is_none() {
            let step = self.step_to(index, all_zero);
            self.column.extend([step, token]);
        }
    }

    pub(super) fn finish(mut self) {
        self.write_cleared();
        self.column.push(0);
    }

    fn step_to(&mut self, index: usize, clearing: bool) -> u32 {
        let distance = index + 1 - std::mem::replace(&mut self.next, index + 1);
        2 * distance as u32 + u32::from(clearing)
    }

    fn write_cleared(&mut self) {
        if let Some(index) = self.cleared.take() {
            let step = self.step_to(index, true);
            self.column.extend([step, Token::Zero.pack()]);
        }
    }
}
