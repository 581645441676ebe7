//! Round trips through the writer and the reader.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::address::{FileOffset, ProcessAddr};
use crate::events::*;
use crate::source::InMemory;

const CODE: std::ops::Range<u64> = 0x40_0000..0x40_0100;
const STACK: u64 = 0x7ffc_0000_0000;
const SECOND: u64 = 1_000_000_000;

#[derive(Clone, Debug, PartialEq)]
struct Copied {
    time: u64,
    tid: u32,
    sp: u64,
    pc: u64,
    words: Vec<u64>,
}

fn copies() -> impl Strategy<Value = Vec<Copied>> {
    let word = || prop_oneof![Just(0), CODE, STACK..STACK + 1024, any::<u64>()];
    let sp = prop_oneof![9 => (0..64u64).prop_map(|slot| STACK + 8 * slot), 1 => Just(STACK - (1 << 30))];
    let copy = (1..4u32, sp, CODE, prop::collection::vec(word(), 0..80));
    prop::collection::vec(copy, 1..40).prop_map(|copies| {
        let timed = (0..).map(|index| index * 7 * SECOND).zip(copies);
        timed.map(|(time, (tid, sp, pc, words))| Copied { time, tid, sp, pc, words }).collect()
    })
}

fn write(stacks: StackMode, copies: &[Copied]) -> Vec<u8> {
    write_needed(stacks, copies, |_| None)
}

fn write_needed(
    stacks: StackMode,
    copies: &[Copied],
    slots: impl Fn(&Copied) -> Option<Vec<u64>>,
) -> Vec<u8> {
    let metrics = vec![Metric { event: "cpu-clock".into(), unit: Unit::Nanoseconds }];
    let mut writer = Writer::new(&Run { stacks, metrics, ..Run::default() });
    let (kind, identity) = (ModuleKind::File, Identity::Unknown);
    writer.push(&Event::Module(ModuleId(5), Module { kind, path: "app".into(), identity, segments: vec![] }));
    let (start, end) = (ProcessAddr(CODE.start), ProcessAddr(CODE.end));
    let mapping = Mapping { start, end, offset: FileOffset(CODE.start), module: ModuleId(5) };
    writer.push(&Event::Mapping { pid: 1, mapping });
    let mut file = file_header();
    for copied in copies {
        let mut registers = Registers::default();
        registers.set(7, Some(Word(copied.sp)));
        registers.set(16, Some(Word(copied.pc)));
        let bytes: Vec<u8> = copied.words.iter().flat_map(|word| word.to_le_bytes()).collect();
        let user =
            UserStack::Copy { registers: &registers, copy: StackCopy { start: copied.sp, bytes: &bytes } };
        let header = SampleHeader { time: copied.time, pid: 1, tid: copied.tid, ..SampleHeader::default() };
        let needs = Needs {
            registers: RegisterSet::from_iter([16]),
            slots: slots(copied),
            version: writer.spaces().process(1).version(),
        };
        writer.push_sample(&Sample { header, kernel: &[], user }, &needs);
        for block in writer.flush().blocks {
            file.extend(block.encode(&mut |bytes| zstd::bulk::compress(bytes, 1).unwrap()));
        }
    }
    file
}

#[derive(Default)]
struct Collector {
    codes: CodeTable,
    copies: Vec<Copied>,
}

impl EventSink for Collector {
    fn intern(&mut self, codes: &[Code], ids: &mut Vec<CodeId>) {
        self.codes.intern_all(codes, ids);
    }

    fn event(&mut self, event: &Event) {
        if let Event::Sample(Sample { header, user: UserStack::Copy { registers, copy }, .. }) = event {
            let plain =
                |word: Word| word.code().map_or(word.0, |id| self.codes.all()[id.0 as usize].offset.0);
            let words = (copy.start..copy.end()).step_by(8).map(|at| plain(copy.word(at).unwrap())).collect();
            let (sp, pc) = (registers.get(7).unwrap().0, plain(registers.get(16).unwrap()));
            self.copies.push(Copied { time: header.time, tid: header.tid, sp, pc, words });
        }
    }
}

/// The copies in `file`, and whether the reader noticed that something is missing.
fn read(file: Vec<u8>) -> Result<(Vec<Copied>, bool), FormatError> {
    let source = InMemory::source("test", file);
    let mut recording = Recording::open(&source)?;
    let (mut collector, mut noticed) = (Collector::default(), !recording.damage.is_empty());
    for block in &recording.event_blocks {
        noticed |= !EventBlock::decode(block, &*source, &recording.run)
            .is_ok_and(|block| recording.replay.apply(block, &mut collector));
    }
    Ok((collector.copies, noticed))
}

fn pointers_only(mut copied: Copied) -> Copied {
    for (slot, word) in (copied.sp..).step_by(8).zip(&mut copied.words) {
        let up_the_stack = (slot..slot + (8 << 20)).contains(word) && *word % 8 == 0;
        *word *= u64::from(CODE.contains(word) || up_the_stack);
    }
    copied
}

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(1), ..Config::default() })]

    #[test]
    fn full_copies_come_back_unchanged(copies in copies()) {
        prop_assert_eq!(read(write(StackMode::Full, &copies)), Ok((copies, false)));
    }

    #[test]
    fn the_filter_keeps_pointers_and_nothing_else(copies in copies()) {
        let file = write(StackMode::Pointers, &copies);
        prop_assert_eq!(read(file), Ok((copies.into_iter().map(pointers_only).collect(), false)));
    }

    #[test]
    fn copies_of_a_few_words_have_those_and_spoil_no_later_copy(copies in copies()) {
        let is_needed = |copied: &Copied, slot: u64| copied.pc.is_multiple_of(2) || (slot + copied.pc).is_multiple_of(3);
        let slots = |copied: &Copied| {
            let all = (copied.sp..).step_by(8).take(copied.words.len());
            (copied.pc % 2 == 1).then(|| all.filter(|&slot| is_needed(copied, slot)).collect())
        };
        let needed = |mut copied: Copied| {
            let words = (copied.sp..).step_by(8).zip(std::mem::take(&mut copied.words));
            Copied { words: words.filter(|&(slot, _)| is_needed(&copied, slot)).map(|it| it.1).collect(), ..copied }
        };
        let (found, _) = read(write_needed(StackMode::Pointers, &copies, slots)).unwrap();
        let expected = Vec::from_iter(copies.into_iter().map(pointers_only).map(needed));
        prop_assert_eq!(Vec::from_iter(found.into_iter().map(needed)), expected);
    }

    #[test]
    fn a_cut_file_gives_every_complete_block(copies in copies(), cut in 0.0..1.0) {
        let mut file = write(StackMode::Full, &copies);
        let size = (file.len() as f64 * cut) as usize;
        let blocks = Blocks::new(&InMemory::source("test", file.clone())).unwrap().map(Result::unwrap);
        let complete = blocks.filter(|block| block.kind == kind::EVENTS && block.end() <= size as u64).count();
        file.truncate(size);
        let found = read(file).map(|(found, _)| found).unwrap_or_default();
        prop_assert!(copies.starts_with(&found));
        // A segment's restated mappings make a block of their own only at the very end.
        prop_assert_eq!(found.len(), complete.min(copies.len()));
    }

    #[test]
    fn damage_is_noticed_and_costs_one_segment_at_most(copies in copies(), place in 0.0..1.0, bit in 0..8u8) {
        let mut file = write(StackMode::Full, &copies);
        let at = 12 + ((file.len() - 12) as f64 * place) as usize;
        file[at] ^= 1u8 << bit;
        let (found, noticed) = read(file).unwrap_or((Vec::new(), true));
        prop_assert!(noticed);
        prop_assert!(found.iter().all(|copied| copies.contains(copied)));
        prop_assert!(copies.len() - found.len() <= 10, "a segment holds a minute: ten of these copies");
    }
}

#[test]
fn a_newer_version_is_refused_by_name() {
    let error = read([&MAGIC[..], &7u32.to_le_bytes()].concat()).unwrap_err();
    assert!(error.to_string().contains("version 7 is newer"), "{error}");
}

/// How many copies are read of a block of these, each in a thread of its own: its size in words, and its changes.
fn copies_accepted(copies: &[(u32, &[u32])]) -> usize {
    let count = copies.len();
    let columns = columns::EventColumns {
        entries: vec![columns::Entry::FreshCopy; count],
        times: vec![0; count],
        pids: vec![0; count],
        tids: (0..count as u32).collect(),
        metrics: vec![0; count],
        weights: vec![1; count],
        states: vec![wire::State::Running; count],
        kernel: vec![0; count],
        starts: vec![STACK as i64; count],
        ends: copies.iter().map(|(words, _)| STACK as i64 + 8 * i64::from(*words)).collect(),
        register_masks: vec![1 << 7 | 1 << 16; count],
        registers: vec![0; count],
        changes: copies.iter().flat_map(|(_, changes)| changes.iter().copied().chain([0])).collect(),
        ..Default::default()
    };
    let metrics = vec![Metric { event: "cpu-clock".into(), unit: Unit::Nanoseconds }];
    let blocks = [Block::run(&Run { metrics, ..Run::default() }), Block::new(kind::EVENTS, &columns)];
    let encoded = blocks.map(|block| block.encode(&mut |bytes| zstd::bulk::compress(bytes, 1).unwrap()));
    let source = InMemory::source("test", [file_header(), encoded.concat()].concat());
    let (mut recording, mut counter) = (Recording::open(&source).unwrap(), Counter(0));
    if let Ok(block) = EventBlock::decode(&recording.event_blocks[0], &*source, &recording.run) {
        recording.replay.apply(block, &mut counter);
    }
    counter.0
}

struct Counter(usize);

impl EventSink for Counter {
    fn intern(&mut self, _: &[Code], _: &mut Vec<CodeId>) {}

    fn event(&mut self, _: &Event) {
        self.0 += 1;
    }
}

#[test]
fn a_block_may_hold_65536_events() {
    assert_eq!([65_536, 65_537].map(|count| copies_accepted(&vec![(1, &[][..]); count])), [65_536, 0]);
}

#[test]
fn a_block_may_not_ask_for_endless_memory_or_work() {
    const WORDS: u32 = 1 << 20;
    // An image takes a quarter more than its copy.
    assert_eq!(copies_accepted(&[(WORDS, &[][..]); 40]), 25);
    assert_eq!(copies_accepted(&[(2 * WORDS + 1, &[])]), 0);
    let clear_all = [2 * WORDS + 1, 0];
    assert_eq!([4, 5].map(|count| copies_accepted(&vec![(WORDS, &clear_all[..]); count])), [4, 0]);
    let write_all = [2, 3].repeat(WORDS as usize);
    assert_eq!([3, 4].map(|count| copies_accepted(&vec![(WORDS, &write_all[..]); count])), [3, 0]);
}
