//! Reads, unwinds and symbolizes Unspool recordings and perf.data files.
//!
//! `Profile` opens a whole file. [`unwinding`] turns registers and stacks from any source into frames, and
//! is all that is left without the default features.
//!
//! The crate does no I/O, has no `unsafe` and no C, and builds for wasm32. The documented items are
//! its public interface; the hidden modules serve the `recorder` and the page, and change freely.

#![forbid(unsafe_code)]

mod api;
pub use api::*;

// From the ground up: a group uses only those before it. A test holds them to that.
#[doc(hidden)]
pub mod table;

#[doc(hidden)]
pub mod address;
#[doc(hidden)]
pub mod memory;
#[doc(hidden)]
pub mod source;

#[doc(hidden)]
pub mod events;

#[doc(hidden)]
pub mod spaces;

#[doc(hidden)]
pub mod binary;
#[cfg(feature = "profiles")]
#[doc(hidden)]
pub mod profile;

#[cfg(feature = "profiles")]
#[doc(hidden)]
pub mod interpreter;
#[cfg(feature = "profiles")]
#[doc(hidden)]
pub mod spool;

#[doc(hidden)]
pub mod unwind;

#[cfg(feature = "profiles")]
#[doc(hidden)]
pub mod symbols;

#[cfg(feature = "profiles")]
#[doc(hidden)]
pub mod import;

#[cfg(feature = "profiles")]
#[doc(hidden)]
pub mod analysis;

#[cfg(feature = "profiles")]
#[doc(hidden)]
pub mod export;
#[cfg(feature = "profiles")]
#[doc(hidden)]
pub mod share;

#[cfg(feature = "profiles")]
#[doc(hidden)]
pub mod load;
