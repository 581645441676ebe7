//! The targets hold their own assertions. These tests keep them working between runs of the fuzzer.

use fastrand::Rng;
use unspool_core::source::InMemory;

use super::*;

const ROUNDS: usize = 200;

/// Noise never passes a header, so files are valid ones with a few bytes changed.
fn mutations(valid: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let mut random = Rng::with_seed(1);
    (0..ROUNDS).map(move |_| {
        let mut input = valid.to_vec();
        for _ in 0..random.usize(1..4) {
            input[random.usize(..valid.len())] = random.u8(..);
        }
        input
    })
}

fn check_reader(target: fn(&[u8]) -> usize, valid: &[u8]) {
    let whole = target(valid);
    let found: Vec<usize> = mutations(valid).map(|input| target(&input)).collect();
    let opened = found.iter().filter(|&&samples| samples > 0).count();
    assert!(opened > ROUNDS / 4, "only {opened} inputs were read past their header");
    assert!(found.iter().any(|&samples| samples != whole), "no change was noticed");
}

fn words(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

#[test]
fn damaged_recordings_are_read_to_their_samples() {
    for name in ["pointers", "full", "frames", "shared"] {
        let path = format!("{}/../recorder/tests/format-1/{name}.spool", env!("CARGO_MANIFEST_DIR"));
        check_reader(recording, &unpack(&InMemory::source(name, std::fs::read(path).unwrap())).unwrap());
    }
}

#[test]
fn damaged_perf_data_is_read_to_its_samples() {
    let record = |kind: u64, body: &[u64]| {
        words(&[&[kind | 2 << 32 | (8 + 8 * body.len() as u64) << 48], body].concat())
    };
    // A clock whose samples have an address, a thread, a time, a call chain and a period.
    let attribute = record(64, &[64 << 32 | 1, 0, 1000, 0x127, 0, 0, 0, 0, 100]);
    let mapping = record(1, &[7 << 32 | 7, 0x1000, 0x1000, 0, u64::from_le_bytes(*b"/app\0\0\0\0")]);
    let user = 0xffff_ffff_ffff_fe00;
    let samples =
        (0..20).flat_map(|time| record(9, &[0x1100, 7 << 32 | 7, time, 1000, 3, user, 0x1100, 0x1200]));
    check_reader(
        perf_data,
        &[b"PERFILE2".to_vec(), words(&[16]), attribute, mapping, samples.collect()].concat(),
    );
}

#[test]
fn damaged_cores_are_read_to_their_threads() {
    let note = |kind: u64, body: &[u8]| {
        [&words(&[5 | (body.len() as u64) << 32])[..], &kind.to_le_bytes()[..4], b"CORE\0\0\0\0", body]
            .concat()
    };
    // Each thread stands in the file's code, with its frame pointer at a record that leads there again.
    let mut status = [0; 42];
    (status[1], status[4], status[18], status[30], status[33]) = (11 << 32, 7, 0x9010, 0x1100, 0x9000);
    let files = [words(&[1, 4096, 0x1000, 0x2000, 0]), b"/app\0\0\0\0".to_vec()].concat();
    let notes = [note(1, &words(&status)).repeat(3), note(0x4649_4c45, &files)].concat();
    let (stack, size) = (words(&[0, 0, 0x9020, 0x1200, 0, 0x1300]), notes.len() as u64);
    let header = words(&[0, 0, 62 << 16, 0, 64, 0, 56 << 48, 3]);
    let segments = [
        [4, 232, 0, 0, size, 0, 4],
        [1 | 5 << 32, 0, 0x1000, 0, 0, 0x1000, 0],
        [1, 232 + size, 0x9000, 0, 48, 48, 0],
    ];
    let core = [header, words(segments.as_flattened()), notes, stack].concat();
    check_reader(core_file, &core);
    check_reader(core_file, &[&core[..], &[0]].concat());
}

#[test]
fn damaged_minidumps_are_read_to_their_threads() {
    let numbers = |numbers: &[u32]| Vec::from_iter(numbers.iter().flat_map(|number| number.to_le_bytes()));
    let header = numbers(&[0, 0, 3, 32, 0, 0, 0, 0]);
    let directory = numbers(&[7, 56, 68, 4, 4, 124, 3, 4 + 9 * 48, 128]);
    let system = numbers(&[9, 0, 0, 0, 0, 0x8201, 0, 0, 0, 0, 0, 0, 0, 0]);
    let threads = (0..9).flat_map(|tid| numbers(&[tid, 0, 0, 0, 0, 0, 0x9000, 0, 64, 32, 0, 0]));
    check_reader(minidump, &[header, directory, system, numbers(&[0, 9]), threads.collect()].concat());
}

#[test]
fn damaged_text_is_read_to_its_samples() {
    check_reader(named_stacks, "main;parse;read 12\n".repeat(9).as_bytes());
    check_reader(
        named_stacks,
        "app 1/2 [0] 5.1: 10 cycles:\n\t10 f+0x1 (inlined)\n\t10 g (/app)\n\n".repeat(9).as_bytes(),
    );
}

#[test]
fn damaged_lists_of_names_are_read_alike_in_any_pieces() {
    let map = b"\x071000 40 first\n0x1020 0x100 second (with) spaces\n".to_vec();
    let header = [&b"\x07DTiJ\x01\0\0\0\x28\0\0\0"[..], &[0; 28]].concat();
    let load = [words(&[64 << 32, 0, 0, 0x1000, 0x1000, 3, 1]), b"name\0...".to_vec()].concat();
    for valid in [map, [header, load.repeat(3)].concat()] {
        check_reader(jit_maps, &valid);
    }
}

/// These two build their stacks and rules from any bytes.
#[test]
fn any_bytes_pass_the_codec_and_the_unwinder() {
    let mut random = Rng::with_seed(1);
    for length in (0..600).step_by(3) {
        let input: Vec<u8> = (0..length).map(|_| random.u8(..)).collect();
        stack_codec(&input);
        unwinder(&input);
    }
}
