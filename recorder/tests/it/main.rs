//! Tests of the `recorder` command on real programs. They are one binary, which links once.

mod capture;
mod case;
mod crashes;
mod perf_data;
mod python;
mod reading;
mod sharing;
pub mod support;
mod symbols;
mod unwinding;
