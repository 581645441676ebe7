//! A source as a stream, for the libraries that want one.

use std::io::{self, BufReader, Read};
use std::ops::Deref;

use crate::source::ReadAt;

const CHUNK: usize = 1 << 20;

pub struct Sequential<S> {
    source: S,
    offset: u64,
}

pub fn stream<S: Deref<Target: ReadAt>>(source: S) -> BufReader<Sequential<S>> {
    BufReader::with_capacity(CHUNK, Sequential { source, offset: 0 })
}

impl<S: Deref<Target: ReadAt>> Read for Sequential<S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = (self.source.size() - self.offset).min(buffer.len() as u64);
        self.source.read_at(self.offset, &mut buffer[..length as usize]).map_err(io::Error::other)?;
        self.offset += length;
        Ok(length as usize)
    }
}
