//! Takes samples from running programs.
