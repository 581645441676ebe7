//! Nearly all the work of `digest` is in code inlined into it, from this file and from the standard library.

use std::hint::black_box;

#[inline(always)]
fn stir(state: u64) -> u64 {
    let folded = state ^ (state >> 29);
    folded.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

#[inline(never)]
fn digest(words: &[u64]) -> u64 {
    let mut state = 7_u64;
    for word in words {
        state = stir(state.wrapping_add(*word));
    }
    let thirds = words.iter().map(|word| black_box(*word) / 3).fold(0, u64::wrapping_add);
    let least = words.iter().copied().min().unwrap_or(0);
    state ^ thirds ^ least
}

fn main() {
    let words: Vec<u64> = (0..50_000).collect();
    for _ in 0..2_000 {
        black_box(digest(black_box(&words)));
    }
}
