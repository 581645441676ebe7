//! Whole files: recordings, dumps, other tools' profiles and JIT maps.

use unspool_core::address::ElfAddr;
use unspool_core::analysis::{Analysis, StacksRequest};
use unspool_core::binary::NoFiles;
use unspool_core::export::{self, Format};
use unspool_core::import::jit::JitSymbols;
use unspool_core::load::{self, Options};
use unspool_core::source::{InMemory, Source};
use unspool_core::spool::{Block, Blocks, FormatError, MAGIC, file_header};

/// How many samples a target found, which shows whether its input got past the headers.
pub type Samples = usize;

/// Mutations do not survive checksums and compression, so the input is bare payloads, each after a
/// kind and a 16-bit length. An input with the file's own magic is taken as it is.
pub fn recording(mut input: &[u8]) -> Samples {
    if input.starts_with(&MAGIC) {
        return open(input.to_vec());
    }
    let mut file = file_header();
    while let [kind, low, high, rest @ ..] = input {
        let payload;
        (payload, input) = rest.split_at(rest.len().min(u16::from_le_bytes([*low, *high]).into()));
        file.extend(Block { kind: u16::from(*kind), payload: payload.to_vec() }.encode(&mut store));
    }
    open(file)
}

/// The input from which `recording` would make this file.
pub fn unpack(source: &Source) -> Result<Vec<u8>, FormatError> {
    let mut input = Vec::new();
    for block in Blocks::new(source)?.flatten() {
        if let (Ok(payload), Ok(length)) = (block.payload(&**source), u16::try_from(block.payload_size)) {
            input.extend([&[block.kind as u8][..], &length.to_le_bytes(), &payload].concat());
        }
    }
    Ok(input)
}

pub fn perf_data(input: &[u8]) -> Samples {
    open([b"PERFILE2", input.get(8..).unwrap_or_default()].concat())
}

/// With an odd length it is read as compressed, which has a reader of its own.
pub fn core_file(input: &[u8]) -> Samples {
    let file =
        [&b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x04\0"[..], input.get(18..).unwrap_or_default()].concat();
    open(if input.len() % 2 == 1 { store(&file) } else { file })
}

pub fn minidump(input: &[u8]) -> Samples {
    open([b"MDMP\x93\xa7", input.get(6..).unwrap_or_default()].concat())
}

/// Folded stacks, the text of `perf script` and pprof, which the bytes themselves choose among.
pub fn named_stacks(input: &[u8]) -> Samples {
    open(input.to_vec())
}

/// However the bytes are cut into pieces, the names must be the same.
/// Returns how many of the addresses that it tried have a name.
pub fn jit_maps(input: &[u8]) -> usize {
    let [piece, input @ ..] = input else { return 0 };
    let mut named = 0;
    for new in [JitSymbols::perf_map, JitSymbols::jitdump] {
        let (mut whole, mut pieces) = (new(), new());
        whole.feed(input);
        input.chunks(usize::from(*piece) + 1).for_each(|piece| pieces.feed(piece));
        let stated = input.as_chunks().0.iter().map(|bytes| u64::from_le_bytes(*bytes));
        for address in stated.take(64).chain((0..64).map(|bit| 1 << bit)).map(ElfAddr) {
            assert_eq!(whole.lookup(address), pieces.lookup(address));
            named += usize::from(whole.lookup(address).is_some());
        }
    }
    named
}

fn open(file: Vec<u8>) -> Samples {
    let format = Format::ALL[file.len() % Format::ALL.len()];
    let source = InMemory::source("input", file);
    let Ok(profile) = load::open(&source, &NoFiles, &Options::default(), &mut |_| {}) else { return 0 };
    // A large profile is slow to write out, and shows nothing that a small one does not.
    if profile.stacks.len() < 10_000 {
        let _ = export::write(&profile, format, &mut std::io::sink());
    }
    let (samples, has_snapshots) = (profile.samples.len(), !profile.snapshots.is_empty());
    if has_snapshots {
        Analysis::new(profile, None).stacks(&StacksRequest {
            inline: true,
            interpreter: false,
            all_frames: false,
        });
    }
    samples
}

/// A zstd frame of uncompressed blocks.
pub(crate) fn store(bytes: &[u8]) -> Vec<u8> {
    let mut frame = vec![0x28, 0xb5, 0x2f, 0xfd, 0, 0x38];
    for block in bytes.chunks(1 << 16) {
        frame.extend(&((block.len() as u32) << 3).to_le_bytes()[..3]);
        frame.extend(block);
    }
    frame.extend([1, 0, 0]);
    frame
}
