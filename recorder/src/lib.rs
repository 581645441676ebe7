//! The inside of the `recorder` command. It is a library only for the tests and benchmarks, and promises nothing.

#![doc(hidden)]

#[cfg(target_os = "linux")]
mod capture;
mod cli;
mod commands;
pub mod files;
mod push;
mod terminal;

#[cfg(target_os = "linux")]
pub use capture::replay;
pub use cli::main;
