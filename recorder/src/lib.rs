//! The inside of the `recorder` command. It is a library only for the tests and benchmarks.

#![doc(hidden)]

#[cfg(target_os = "linux")]
pub mod capture;
pub mod cli;
pub mod commands;
pub mod files;
