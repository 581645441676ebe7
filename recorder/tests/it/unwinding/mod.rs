//! Tests of unwinding.
