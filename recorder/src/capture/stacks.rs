//! The stacks of a batch, packed end to end.

use std::ops::Range;

use rustc_hash::FxHashMap;
use unspool_core::events::{Needs, Registers, StackCopy, StackEnd, UserStack, Word};

use super::interpreters::Calls;

/// A buffer that grew past this in a stall shrinks again.
const USUAL_BYTES: usize = 6 << 20;
/// Sizes also tell how far the merging thread is behind, so an excerpt counts as a small copy at least.
const LEAST_EXCERPT_SIZE: usize = 4 << 10;

#[derive(Default)]
pub struct Stacks {
    entries: Vec<Entry>,
    kernel: Vec<Word>,
    bytes: Vec<u8>,
    /// Those of excerpts, each with its address.
    words: Vec<(u64, Word)>,
    excerpts: usize,
    /// An interpreter's calls, for the stacks that have some, and how many bytes they take.
    calls: FxHashMap<usize, Calls>,
    call_bytes: usize,
}

#[derive(Clone, Copy)]
pub struct StackIndex(usize);

/// The user-space half of a stack, whose copy is a `C`.
#[expect(clippy::large_enum_variant, reason = "nearly every stack is a copy")]
pub enum User<C> {
    Copy { registers: Registers, start: u64, bytes: C },
    Absent(StackEnd),
}

struct Entry {
    kernel: Range<usize>,
    user: User<Range<usize>>,
    /// If this is present, the copy has no bytes.
    excerpt: Option<Excerpt>,
}

/// Only the words of a copy that unwinding reads.
struct Excerpt {
    /// Its part of `Stacks::words`.
    words: Range<usize>,
    /// Without their slots, which are in that part too.
    needs: Needs,
    /// Of the whole copy.
    length: usize,
}

/// Where an excerpt becomes a copy again, with zeroes between its words.
#[derive(Default)]
pub struct Layout {
    start: u64,
    bytes: Vec<u8>,
    needs: Needs,
}

/// A stack as `get` gives it, and if it was an excerpt, which words that has.
pub type LaidOut<'a> = (&'a [Word], UserStack<'a>, Option<&'a Needs>);

impl Stacks {
    /// Adds a stack whose copy comes in pieces, as it does where a ring wraps around. With `needs`, it takes only
    /// those words of the first piece.
    pub fn add_needed(
        &mut self,
        kernel: impl Iterator<Item = Word>,
        user: User<[&[u8]; 2]>,
        needs: Option<Needs>,
    ) -> StackIndex {
        let (first_word, first_byte, mut excerpt) = (self.kernel.len(), self.bytes.len(), None);
        self.kernel.extend(kernel);
        let user = match user {
            User::Copy { registers, start, bytes } => {
                match needs {
                    Some(needs) => {
                        excerpt = Some(self.add_excerpt(StackCopy { start, bytes: bytes[0] }, needs))
                    }
                    None => bytes.iter().for_each(|piece| self.bytes.extend_from_slice(piece)),
                }
                User::Copy { registers, start, bytes: first_byte..self.bytes.len() }
            }
            User::Absent(end) => User::Absent(end),
        };
        self.entries.push(Entry { kernel: first_word..self.kernel.len(), user, excerpt });
        StackIndex(self.entries.len() - 1)
    }

    pub fn add(&mut self, kernel: impl Iterator<Item = Word>, user: User<[&[u8]; 2]>) -> StackIndex {
        self.add_needed(kernel, user, None)
    }

    /// The copy of an excerpt is empty.
    pub fn get(&self, index: StackIndex) -> (&[Word], UserStack<'_>) {
        let Entry { kernel, user, .. } = &self.entries[index.0];
        let user = match user {
            User::Copy { registers, start, bytes } => UserStack::Copy {
                registers,
                copy: StackCopy { start: *start, bytes: &self.bytes[bytes.clone()] },
            },
            User::Absent(end) => UserStack::Frames { frames: &[], end: *end },
        };
        (&self.kernel[kernel.clone()], user)
    }

    /// An excerpt is as long again as its copy was.
    pub fn laid_out<'a>(&'a self, index: StackIndex, layout: &'a mut Layout) -> LaidOut<'a> {
        let (kernel, mut user) = self.get(index);
        let (UserStack::Copy { copy, .. }, Some(excerpt)) = (&mut user, &self.entries[index.0].excerpt)
        else {
            return (kernel, user, None);
        };
        layout.fill(copy.start, excerpt, &self.words[excerpt.words.clone()]);
        copy.bytes = &layout.bytes[..excerpt.length];
        (kernel, user, Some(&layout.needs))
    }

    pub fn is_excerpt(&self, index: StackIndex) -> bool {
        self.entries[index.0].excerpt.is_some()
    }

    pub fn set_calls(&mut self, index: StackIndex, calls: Option<Calls>) {
        if let Some(calls) = calls {
            self.call_bytes += size_of_val(&*calls);
            self.calls.insert(index.0, calls);
        }
    }

    pub fn calls(&self, index: StackIndex) -> Option<&Calls> {
        self.calls.get(&index.0)
    }

    pub fn size(&self) -> usize {
        let copies = self.bytes.len() + size_of_val(&self.words[..]).max(self.excerpts * LEAST_EXCERPT_SIZE);
        size_of_val(&self.entries[..]) + size_of_val(&self.kernel[..]) + copies + self.call_bytes
    }

    pub fn clear(&mut self) {
        empty(&mut self.entries);
        empty(&mut self.kernel);
        empty(&mut self.bytes);
        empty(&mut self.words);
        (self.calls, self.call_bytes, self.excerpts) = Default::default();
    }

    fn add_excerpt(&mut self, copy: StackCopy, mut needs: Needs) -> Excerpt {
        self.excerpts += 1;
        let (first, slots) = (self.words.len(), needs.slots.take().into_iter().flatten());
        self.words.extend(slots.filter_map(|slot| Some((slot, copy.word(slot)?))));
        Excerpt { words: first..self.words.len(), needs, length: copy.bytes.len() }
    }
}

impl Layout {
    fn fill(&mut self, start: u64, excerpt: &Excerpt, words: &[(u64, Word)]) {
        let mut slots = self.needs.slots.take().unwrap_or_default();
        slots.drain(..).for_each(|slot| self.put(slot, Word(0)));
        self.start = start;
        self.bytes.resize(excerpt.length.max(self.bytes.len()), 0);
        words.iter().for_each(|&(slot, word)| self.put(slot, word));
        slots.extend(words.iter().map(|&(slot, _)| slot));
        self.needs = Needs { slots: Some(slots), ..excerpt.needs };
    }

    fn put(&mut self, slot: u64, word: Word) {
        self.bytes[(slot - self.start) as usize..][..8].copy_from_slice(&word.0.to_le_bytes());
    }
}

fn empty<T>(buffer: &mut Vec<T>) {
    if size_of_val(&buffer[..]) < USUAL_BYTES / 2 {
        buffer.shrink_to(USUAL_BYTES / size_of::<T>());
    }
    buffer.clear();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_excerpt_is_laid_out_with_its_own_words_and_no_others() {
        let (mut stacks, mut layout) = (Stacks::default(), Layout::default());
        let bytes = Vec::from_iter((1..=4_u64).flat_map(u64::to_le_bytes));
        for (slots, expected) in [(vec![1008, 1024], [0, 2, 0, 4]), (vec![1000, 1032], [1, 0, 0, 0])] {
            let user = User::Copy { registers: Registers::default(), start: 1000, bytes: [&bytes[..], &[]] };
            let index = stacks.add_needed(
                [].into_iter(),
                user,
                Some(Needs { slots: Some(slots), ..Needs::default() }),
            );
            let UserStack::Copy { copy, .. } = stacks.laid_out(index, &mut layout).1 else {
                panic!("no copy")
            };
            assert_eq!(copy.bytes, expected.map(u64::to_le_bytes).as_flattened());
        }
    }
}
