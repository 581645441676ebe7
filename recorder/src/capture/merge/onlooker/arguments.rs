//! Finds a program's arguments in a copy of its first thread's stack.
//!
//! Many processes have ended by the time that their samples are merged, and /proc has then forgotten them.

use unspool_core::events::StackCopy;

/// The kernel leaves at the top of the stack a count, a pointer for each argument, a zero, and a pointer for each
/// variable. Above those lie the texts, end to end. None unless all of that is as it was left.
pub fn in_stack(copy: StackCopy) -> Option<Vec<String>> {
    let first = copy.start.next_multiple_of(8);
    (0..copy.bytes.len() as u64 / 8).rev().find_map(|index| counted_at(copy, first + 8 * index))
}

fn counted_at(copy: StackCopy, address: u64) -> Option<Vec<String>> {
    let count =
        Some(copy.word(address)?.0).filter(|count| (1..copy.bytes.len() as u64 / 8).contains(count))?;
    let pointer = |index: u64| copy.word(address + 8 * (1 + index)).map(|word| word.0);
    let (start, first_variable) = (pointer(0)?, pointer(count + 1)?);
    if pointer(count)? != 0 || start <= address {
        return None;
    }
    let texts =
        copy.bytes.get((start - copy.start) as usize..first_variable.checked_sub(copy.start)? as usize)?;
    let (mut arguments, mut next) = (Vec::new(), start);
    for (text, index) in texts.strip_suffix(&[0])?.split(|&byte| byte == 0).zip(0..) {
        if pointer(index)? != next {
            return None;
        }
        next += text.len() as u64 + 1;
        arguments.push(String::from_utf8_lossy(text).into_owned());
    }
    (arguments.len() as u64 == count).then_some(arguments)
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: u64 = 0x7000;

    fn found_in(words: &[u64], texts: &[u8]) -> Option<Vec<String>> {
        let bytes: Vec<u8> =
            words.iter().flat_map(|word| word.to_le_bytes()).chain(texts.iter().copied()).collect();
        in_stack(StackCopy { start: START, bytes: &bytes })
    }

    #[test]
    fn arguments_are_found_only_as_the_kernel_left_them() {
        let (texts, at) = (b"cc\0\0a b.c\0HOME=/secret\0", START + 8 * 8);
        let arguments = found_in(&[1, 3, at, at + 3, at + 4, 0, at + 10, 0], texts);
        assert_eq!(arguments.unwrap(), ["cc", "", "a b.c"]);
        // Reordered by getopt; a list of the program's own; a copy that ends too soon.
        assert_eq!(found_in(&[1, 3, at, at + 4, at + 3, 0, at + 10, 0], texts), None);
        assert_eq!(found_in(&[0, 0, 0, 0, 1, at + 10, 0, 0], texts), None);
        assert_eq!(found_in(&[1, 3, at, at + 3, at + 4, 0, at + 10, 0], &texts[..6]), None);
    }
}
