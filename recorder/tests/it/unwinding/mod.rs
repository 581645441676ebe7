//! Tests of unwinding against stacks that are known by other means.

mod compatibility;
mod damage;
#[cfg(target_arch = "x86_64")]
mod generated;
mod kinds;
mod public;
mod rows;
mod stepping;
mod stitching;
