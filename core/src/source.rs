//! The core's only way to bytes: ranges of a file that the caller has opened.

use std::sync::Arc;

/// A file that can be read at any position.
pub trait ReadAt: Send + Sync {
    /// The file's path or name, for messages.
    fn name(&self) -> &str;

    /// The file's length in bytes.
    fn size(&self) -> u64;

    /// Fills all of `buffer` with the bytes that start at `offset`.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<(), ReadError>;

    /// Where several files were joined into this one, the name of that which has a byte.
    #[doc(hidden)]
    fn part_at(&self, _offset: u64) -> Option<&str> {
        None
    }
}

/// Why a range could not be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ReadError(pub String);

pub type Source = Arc<dyn ReadAt>;

/// Reads a range, checking it against the file's size before allocating.
pub fn read_range(source: &dyn ReadAt, offset: u64, length: u64) -> Result<Vec<u8>, ReadError> {
    let inside = offset.checked_add(length).is_some_and(|end| end <= source.size());
    let length = usize::try_from(length).ok().filter(|_| inside).ok_or_else(past_the_end)?;
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(length).map_err(|error| ReadError(error.to_string()))?;
    bytes.resize(length, 0);
    source.read_at(offset, &mut bytes)?;
    Ok(bytes)
}

/// A limit that grows with the file: no real one meets it, and a small one cannot ask for much.
#[derive(Clone, Copy)]
pub struct Allowance {
    pub base: u64,
    pub per_kib: u64,
}

impl Allowance {
    pub fn for_file(self, source: &Source) -> u64 {
        self.per_kib.saturating_mul(source.size() / 1024).saturating_add(self.base)
    }
}

/// A file held in memory.
pub struct InMemory {
    name: String,
    bytes: Vec<u8>,
}

impl InMemory {
    pub fn source(name: impl Into<String>, bytes: Vec<u8>) -> Source {
        Arc::new(InMemory { name: name.into(), bytes })
    }
}

impl ReadAt for InMemory {
    fn name(&self) -> &str {
        &self.name
    }

    fn size(&self) -> u64 {
        self.bytes.len() as u64
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<(), ReadError> {
        let rest = usize::try_from(offset).ok().and_then(|offset| self.bytes.get(offset..));
        buffer.copy_from_slice(rest.and_then(|rest| rest.get(..buffer.len())).ok_or_else(past_the_end)?);
        Ok(())
    }
}

fn past_the_end() -> ReadError {
    ReadError("the file ends too early".into())
}
