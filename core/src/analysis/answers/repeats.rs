//! Folds a long stack, so that a runaway recursion reads as a few lines.

use std::ops::Range;

use crate::analysis::text::grouped;

/// The most frames that one round of a recursion may have.
const LONGEST_ROUND: usize = 64;
/// Folding fewer saves nothing.
const FEWEST_FOLDED: usize = 8;
/// What is shown at each end of a stack that stays long.
const INNER_FRAMES: usize = 150;
const OUTER_FRAMES: usize = 50;

#[derive(Debug, PartialEq)]
pub enum Stretch {
    Shown(Range<usize>),
    /// What stands for the frames between.
    Folded(String),
}

pub fn stretches<Frame: PartialEq>(frames: &[Frame]) -> Vec<Stretch> {
    // The frames that are shown, each with the length of the round that ends at it and how often that repeats.
    let (mut shown, mut at) = (Vec::new(), 0);
    while at < frames.len() {
        let (round, repeats) = longest_repeat(&frames[at..]).unwrap_or((1, 0));
        shown.extend(
            (at..at + round)
                .map(|number| (number, round, if number + 1 == at + round { repeats } else { 0 })),
        );
        at += round * (1 + repeats);
    }
    let hidden = INNER_FRAMES..shown.len().saturating_sub(OUTER_FRAMES);
    let mut stretches = Vec::new();
    for (index, &(number, round, repeats)) in shown.iter().enumerate() {
        if hidden.len() >= FEWEST_FOLDED && hidden.contains(&index) {
            let count = || grouped((shown[hidden.end].0 - number) as u64);
            stretches
                .extend((index == hidden.start).then(|| Stretch::Folded(format!("{} more frames", count()))));
            continue;
        }
        match stretches.last_mut() {
            Some(Stretch::Shown(numbers)) => numbers.end = number + 1,
            _ => stretches.push(Stretch::Shown(number..number + 1)),
        }
        let what =
            if round == 1 { "frame above repeats".into() } else { format!("{round} frames above repeat") };
        stretches.extend(
            (repeats > 0)
                .then(|| Stretch::Folded(format!("the {what} {} more times", grouped(repeats as u64)))),
        );
    }
    stretches
}

/// The length of the round at the start that covers most, and how often it comes again.
fn longest_repeat<Frame: PartialEq>(frames: &[Frame]) -> Option<(usize, usize)> {
    let rounds = (1..=LONGEST_ROUND.min(frames.len())).map(|round| {
        (
            round,
            frames.iter().zip(&frames[round..]).take_while(|(earlier, later)| earlier == later).count()
                / round,
        )
    });
    let worthwhile = rounds.filter(|&(round, repeats)| repeats > 1 && round * repeats >= FEWEST_FOLDED);
    worthwhile.min_by_key(|&(round, repeats)| std::cmp::Reverse(round * repeats))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recursion_is_shown_once_and_counted() {
        let frames = ["x", &"ab".repeat(1001), "am"].concat();
        let folded = Stretch::Folded("the 2 frames above repeat 1,000 more times".into());
        assert_eq!(stretches(frames.as_bytes()), [Stretch::Shown(0..3), folded, Stretch::Shown(2003..2005)]);
        assert_eq!(stretches(b"xaaaam"), [Stretch::Shown(0..6)]);
    }

    #[test]
    fn a_long_stack_without_a_pattern_keeps_both_ends() {
        let folded = Stretch::Folded("800 more frames".into());
        let expected = [Stretch::Shown(0..150), folded, Stretch::Shown(950..1000)];
        assert_eq!(stretches(&Vec::from_iter(0..1000)), expected);
    }
}
