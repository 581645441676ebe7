//! The tests name these lines by number.

use std::hint::black_box;

#[inline(always)]
fn inlined_step<T: Copy>(value: T) -> T {
    leaf(value)
}

#[inline(never)]
fn leaf<T: Copy>(value: T) -> T {
    black_box(value)
}

#[inline(never)]
fn outer(value: u32) -> u32 {
    inlined_step(value) + 1
}

fn main() {
    black_box(outer(black_box(1)));
}
