//! The Python calls of a dump's threads.

use std::sync::Arc;

use super::DumpedThread;
use crate::address::ElfAddr;
use crate::binary::Elf;
use crate::interpreter::Calls;
use crate::interpreter::python::{Build, Python};
use crate::memory::Memory;

/// A reading that needs more has gone astray.
const MOST_BYTES: usize = 256 << 20;

/// A core leaves out what its files have, such as the names of Python's types.
struct WithBinary<'a> {
    memory: &'a mut dyn Memory,
    elf: &'a Elf,
    bias: u64,
    bytes_left: usize,
}

/// The thread ids and calls of those that run Python. The process has `elf`'s addresses `bias` higher.
pub fn calls(
    build: Build,
    elf: &Elf,
    bias: u64,
    threads: &[DumpedThread],
    memory: &mut dyn Memory,
) -> Vec<(u32, Calls)> {
    let mut python = Python::new(Arc::new(build), bias);
    let mut memory = WithBinary { memory, elf, bias, bytes_left: MOST_BYTES };
    let frames = python.frames_by_thread(&mut memory);
    let read = |thread: &DumpedThread| {
        Some((thread.tid, python.calls(frames.get(&thread.own_tid.into())?, &mut memory)?.0))
    };
    threads.iter().filter_map(read).collect()
}

impl Memory for WithBinary<'_> {
    fn read(&mut self, address: u64, buffer: &mut [u8]) -> usize {
        let Some(left) = self.bytes_left.checked_sub(buffer.len()) else { return 0 };
        self.bytes_left = left;
        let own = address.wrapping_sub(self.bias);
        if self.elf.constant_segments().any(|segment| own.wrapping_sub(segment.address.0) < segment.size) {
            return self.elf.read(ElfAddr(own), buffer);
        }
        self.memory.read(address, buffer)
    }
}
