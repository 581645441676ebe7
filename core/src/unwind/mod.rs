//! Rebuilds call stacks from registers and stack copies.
