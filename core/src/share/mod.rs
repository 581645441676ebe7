//! Shared files: a whole resolved profile, with no stack memory. docs/shared-format.md specifies them.
//!
//! Invariants: a file holds nothing that its samples do not use, and a profile that was read keeps
//! every invariant of `Profile`, whatever the bytes were.

mod attach;
mod budget;
mod html;
mod observations;
mod omissions;
mod read;
mod redact;
mod tables;
#[cfg(test)]
mod tests;
mod upgrade;
mod validate;
mod write;

pub use attach::{attach_code, attach_source, sampled_addresses};
pub use html::{html, page_with, unwrap_html};
pub use omissions::omissions;
pub use read::{is_shared, read};
pub use redact::redact;
pub use write::{compress_fast, write};

pub use crate::profile::{compact, merge};
use crate::spool::{Damage, FormatError};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ShareError {
    #[error(transparent)]
    Format(#[from] FormatError),
    #[error("this shared file is damaged or cut short ({0}); ask for another copy")]
    Damaged(#[from] Damage),
    #[error("this shared file is damaged or cut short (its {0} are incomplete); ask for another copy")]
    Incomplete(&'static str),
    #[error("this shared file is damaged (its {0} contradict the rest); ask for another copy")]
    Invalid(&'static str),
    #[error("this shared file unpacks to more memory than is allowed or free; share less of it, with --time")]
    TooLargeToRead,
    #[error("one of the profile's {0} is larger than the limit of 16 MiB")]
    TooLargeToWrite(&'static str),
}
