//! The stable public interface.
pub use crate::source::{ReadAt, ReadError};
