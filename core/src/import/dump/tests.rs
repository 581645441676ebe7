//! What no program of a test's size shows. The recorder's tests read real dumps.

use super::contents::Contents;
use super::packed::Packed;
use super::ranges::{Stored, StoredMemory};
use crate::memory::Memory;
use crate::source::InMemory;

/// Noise, with every third megabyte zero.
fn bytes(megabytes: usize) -> Vec<u8> {
    let (mut bytes, mut random) = (vec![0; megabytes << 20], fastrand::Rng::with_seed(1));
    bytes.chunks_mut(3 << 20).for_each(|part| random.fill(part.get_mut(1 << 20..).unwrap_or_default()));
    bytes
}

fn packed(bytes: &[u8]) -> Contents {
    let source = InMemory::source("core.zst", zstd::encode_all(bytes, 1).unwrap());
    Contents::Packed(Packed::open(&source).unwrap().with_spare_bytes(0).into())
}

#[test]
fn a_compressed_file_that_is_not_kept_is_read_again() {
    let bytes = &bytes(12)[..(12 << 20) - 5];
    let mut contents = packed(bytes);
    assert_eq!(contents.size(), bytes.len() as u64);
    for offset in [11 << 20, (1 << 20) - 9, (6 << 20) - 70_000, 0] {
        assert!(contents.exactly(offset as u64, 100_000).unwrap() == bytes[offset..][..100_000]);
    }
    assert_eq!(contents.read(bytes.len() as u64 - 3, &mut [0; 9]), 3);
    assert!(!contents.has_given_up());
}

#[test]
fn passes_are_limited_and_what_was_expected_takes_none() {
    let bytes = bytes(40);
    let backwards = || (0..13).rev().map(|third| (3 * third + 1) << 20);
    let mut contents = packed(&bytes);
    let read = backwards().filter(|&offset| contents.exactly(offset, 8).is_some()).count();
    assert!(read < 13 && contents.has_given_up());

    let mut contents = packed(&bytes);
    backwards().for_each(|offset| contents.expect(offset..offset + 8));
    assert!(backwards().all(|offset| contents.exactly(offset, 8).is_some()) && !contents.has_given_up());
}

#[test]
fn memory_runs_on_through_neighbours_and_stops_at_holes() {
    let contents = Contents::open(&InMemory::source("core", (0..40).collect()));
    let stored = |(address, offset, size)| Stored { address, offset, size };
    let ranges = [(104, 20, 4), (100, 0, 6), (200, 38, 9), (u64::MAX, 0, 2)].map(stored);
    let mut memory = StoredMemory::new(contents, ranges.into());
    assert_eq!(memory.bytes(102, 99), [2, 3, 4, 5, 22, 23]);
    assert_eq!((memory.bytes(200, 9), memory.byte(99), memory.byte(u64::MAX)), (vec![38, 39], None, None));
}
