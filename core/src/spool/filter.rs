//! Finds the words of a copy that changed, and among those what an unwinder follows: code, and aligned
//! addresses further up the stack.
//!
//! The recorder wakes with cold caches, and what a word is cannot be predicted. So each question has a
//! loop of its own with no branch to guess, in which the processor waits for many words at once.

use std::hint::select_unpredictable;

use super::columns::Token;
use crate::address::ProcessAddr;
use crate::events::{Arch, Code, is_in_reach};
use crate::spaces::Space;

/// Unchanged memory is skipped in stretches of this many words, at the speed of `memcmp`.
const STRETCH: usize = 32;

/// The whole words of a copy, the first of which lies at `start`.
#[derive(Clone, Copy)]
pub(super) struct Words<'a> {
    pub(super) start: u64,
    pub(super) words: &'a [[u8; 8]],
}

/// Holds only lists that one copy fills and the next uses again.
#[derive(Default)]
pub(super) struct Filter {
    changed: Shortlist<u32>,
    /// An index and a token for each changed word that is a pointer, or was one.
    pointers: Shortlist<(u32, u32)>,
    /// Places in `pointers`: of the words that may be code, and of those that are.
    suspects: Shortlist<u32>,
    codes: Vec<(u32, Code)>,
}

impl Filter {
    /// Brings `image` up to date with `copy`, and returns the indexes at which it was not.
    pub(super) fn compare(&mut self, copy: Words, image: &mut [[u8; 8]]) -> &[u32] {
        self.changed.restart(image.len());
        for (stretch, (new, old)) in copy.words.chunks(STRETCH).zip(image.chunks_mut(STRETCH)).enumerate() {
            if new.as_flattened() != old.as_flattened() {
                let pairs = ((stretch * STRETCH) as u32..).zip(new.iter().zip(old));
                self.changed
                    .offer(pairs.map(|(index, (new, old))| (index, std::mem::replace(old, *new) != *new)));
            }
        }
        self.changed.kept()
    }

    /// The same for only the words at the addresses in `slots`.
    pub(super) fn compare_at(&mut self, slots: &[u64], copy: Words, image: &mut [[u8; 8]]) {
        self.changed.restart(slots.len());
        self.changed.offer(slots.iter().filter_map(|slot| {
            let index = usize::try_from(slot.wrapping_sub(copy.start) / 8).ok()?;
            let new = *copy.words.get(index)?;
            Some((index as u32, std::mem::replace(&mut image[index], new) != new))
        }));
    }

    /// The index and token of each word that `compare` found, less most of those whose token is
    /// already in `tokens`. `code_token` is asked in the order of the words.
    pub(super) fn pointers(
        &mut self,
        copy: Words,
        tokens: &[u32],
        arch: Arch,
        space: &Space,
        mut code_token: impl FnMut(Code) -> Token,
    ) -> &[(u32, u32)] {
        let Filter { changed, pointers, suspects, codes } = self;
        let value = |index: u32| u64::from_le_bytes(copy.words[index as usize]);
        let slot = |index: u32| copy.start.wrapping_add(8 * u64::from(index));
        let may_be_code = |index: u32| space.may_hold_code(ProcessAddr(arch.unsigned(value(index))));

        pointers.restart(changed.count);
        pointers.offer(changed.kept().iter().map(|&index| {
            let distance = value(index).wrapping_sub(slot(index));
            let stack = Token::Stack(distance as u32 / 8).pack();
            let token = select_unpredictable(is_in_reach(distance), stack, Token::Zero.pack());
            ((index, token), (token != tokens[index as usize]) | may_be_code(index))
        }));
        let pointers = pointers.kept();
        suspects.restart(pointers.len());
        suspects.offer((0..).zip(&*pointers).map(|(place, &(index, _))| (place, may_be_code(index))));
        codes.clear();
        for &place in &*suspects.kept() {
            let index = pointers[place as usize].0;
            codes.extend(code_in(arch.unsigned(value(index)), slot(index), space).map(|code| (place, code)));
        }
        for &(place, code) in &*codes {
            pointers[place as usize].1 = code_token(code).pack();
        }
        pointers
    }
}

/// Some programs' stacks are executable, and pointers into those are still stack addresses.
#[inline]
pub(super) fn code_in(value: u64, slot: u64, space: &Space) -> Option<Code> {
    let (value, slot) = (ProcessAddr(value), ProcessAddr(slot));
    space.mapping_at(value).filter(|mapping| !mapping.contains(slot)).map(|mapping| mapping.code_at(value))
}

/// Keeps some of the items that it is offered. It writes all of them, so as not to branch on which.
#[derive(Default)]
struct Shortlist<T> {
    slots: Vec<T>,
    count: usize,
}

impl<T: Copy + Default> Shortlist<T> {
    fn restart(&mut self, most_offers: usize) {
        self.slots.resize(most_offers.max(self.slots.len()), T::default());
        self.count = 0;
    }

    #[inline]
    fn offer(&mut self, items: impl Iterator<Item = (T, bool)>) {
        let (slots, mut count) = (&mut self.slots[..], self.count);
        for (item, is_wanted) in items {
            slots[count] = item;
            count += usize::from(is_wanted);
        }
        self.count = count;
    }

    fn kept(&mut self) -> &mut [T] {
        &mut self.slots[..self.count]
    }
}
