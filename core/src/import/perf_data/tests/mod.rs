//! The variants that no one machine's perf can write. The recorder's tests read real files.

mod assemble;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::binary::Wanted;
use crate::events::{Arch, UserStack};
use crate::source::InMemory;
use assemble::*;

struct Outcome {
    run: Run,
    /// One line for each: time, event, weight, kernel frames and user stack.
    samples: Vec<String>,
    others: String,
    warnings: Vec<String>,
}

fn read(bytes: &[u8]) -> Result<Outcome, PerfError> {
    let mut reader = Reader::open(InMemory::source("perf.data", bytes.to_vec()))?;
    let (run, mut samples, mut others) = (reader.run().clone(), Vec::new(), String::new());
    while reader.advance(&mut |event| {
        let Event::Sample(sample) = event else { return others += &format!("{event:x?}\n") };
        let user = match sample.user {
            UserStack::Frames { frames, end } => {
                format!("{:x?} {}", Vec::from_iter(frames.iter().map(|frame| frame.0.0)), end.name())
            }
            UserStack::Copy { registers, copy } => {
                let [pc, fp] = [run.arch.pc(), run.arch.fp()].map(|n| registers.get(n).map(|word| word.0));
                format!("pc {pc:x?} fp {fp:x?} {} bytes at {:x}", copy.bytes.len(), copy.start)
            }
        };
        let (header, kernel) = (sample.header, Vec::from_iter(sample.kernel.iter().map(|word| word.0)));
        let event = &run.metrics[usize::from(header.metric)].event;
        samples.push(format!("{} {event} {} {kernel:x?} {user}", header.time, header.weight));
    })? {}
    Ok(Outcome { run, samples, others, warnings: reader.finish()?.1 })
}

#[track_caller]
fn check(data: &PerfData, expected: &[&str]) {
    assert_eq!(read(&data.file()).unwrap().samples, expected);
    assert_eq!(read(&data.pipe()).unwrap().samples, expected);
}

#[test]
fn frame_pointer_chains_split_into_kernel_and_user() {
    let chain = [6, KERNEL_CONTEXT, 0xa1, 0xa2, USER_CONTEXT, 0x10, 0x20];
    let records =
        [sample(IN_KERNEL, 0xa1, 50, &chain), sample(IN_KERNEL, 0xa1, 60, &[2, KERNEL_CONTEXT, 0xa1])];
    let expected =
        ["0 cpu-clock 1000 [a1, a2] [10, 20] no-unwind-info", "10 cpu-clock 1000 [a1] [] no-user-stack"];
    check(&PerfData::of(attr(BASIC | CALLCHAIN), records), &expected);
}

#[test]
fn an_event_of_linux_2_6_has_a_short_attr() {
    let data = PerfData::of(attr(BASIC)[..8].to_vec(), [sample(IN_USER, 0x10, 5, &[])]);
    let outcome = read(&data.file()).unwrap();
    assert_eq!(outcome.samples, ["0 cpu-clock 1000 [] [10] copy-exhausted"]);
    assert!(outcome.warnings[0].contains("--call-graph"));
}

#[test]
fn lbr_call_stacks_give_callers() {
    let mut lbr = attr(BASIC | CALLCHAIN | 0x800);
    lbr[9] = 1 << 11 | 1 << 17;
    let (chain, branches) = ([2, USER_CONTEXT, 0x10], [2, 31, 0x200, 0x8, 0, 0x300, 0x1f0, 0]);
    let data = PerfData::of(lbr, [sample(IN_USER, 0x10, 5, &[&chain[..], &branches].concat())]);
    check(&data, &["0 cpu-clock 1000 [] [10, 201, 301] no-unwind-info"]);
}

#[test]
fn aarch64_copies_come_with_their_registers() {
    let mut dwarf = attr(BASIC | 0x3000);
    dwarf[10] = (1 << 33) - 1;
    let rest: Vec<u64> = [2].into_iter().chain(0x100..0x121).chain([24, 0, 0, 0, 16]).collect();
    let mut data = PerfData::of(dwarf, [sample(IN_USER, 0x120, 5, &rest)]);
    assert_eq!(read(&data.file()).unwrap().run.arch, Arch::Aarch64);
    data.features.push((6, string("aarch64")));
    check(&data, &["0 cpu-clock 1000 [] pc Some(120) fp Some(11d) 16 bytes at 11f"]);
}

#[test]
fn a_sample_inside_execve_has_no_user_stack() {
    let mut dwarf = attr(BASIC | 0x3000);
    dwarf[10] = 1;
    let data = PerfData::of(dwarf, [sample(IN_KERNEL, 0xa1, 5, &[2, -38_i64 as u64, 8, 0, 0])]);
    check(&data, &["0 cpu-clock 1000 [a1] [] no-user-stack"]);
}

#[test]
fn an_exec_that_is_reported_for_each_event_is_one() {
    let body = [words(&[7 << 32 | 7]), padded("sleep")].concat();
    let execs = [5, 6, 7].map(|time| side_band(3, 1 << 13, time, &body));
    let data = PerfData::of(attr(BASIC), [&execs[..], &[sample(IN_USER, 1, 8, &[])]].concat());
    assert_eq!(read(&data.file()).unwrap().others.matches("Exec").count(), 1);
}

#[test]
fn a_group_read_by_its_leader_gives_a_sample_of_each_event() {
    let mut leader = attr(BASIC | 0x10);
    leader[4] = 0xc;
    let mut member = leader.clone();
    member[1] = 2;
    let records =
        [sample(IN_USER, 1, 5, &[2, 900, 100, 3, 101]), sample(IN_USER, 2, 6, &[2, 2000, 100, 3, 101])];
    let data = PerfData { attrs: vec![leader, member], ..PerfData::of(Vec::new(), records) };
    let expected = [
        "0 cpu-clock 900 [] [1] copy-exhausted",
        "0 page-faults 3 [] [1] copy-exhausted",
        "1 cpu-clock 1100 [] [2] copy-exhausted",
    ];
    check(&data, &expected);
}

#[test]
fn both_kinds_of_core_count_one_event() {
    let cycles = |pmu: u64| [&[128 << 32, pmu << 32], &attr(BASIC | 0x1_0000)[2..]].concat();
    let records = [101, 100].map(|id| record(9, IN_USER, &words(&[id, 1, THREAD, id, 70])));
    let data = PerfData { attrs: vec![cycles(4), cycles(10)], ..PerfData::of(Vec::new(), records) };
    check(&data, &["0 cycles 70 [] [1] copy-exhausted", "1 cycles 70 [] [1] copy-exhausted"]);
}

/// Each round has the samples of two CPUs, and the second CPU lags into the next round.
fn interleaved() -> PerfData {
    let round = |n: u64| {
        let times =
            (0..20).map(move |i| 1000 + 40 * n + 2 * i).chain((0..20).map(move |i| 981 + 40 * n + 2 * i));
        times.map(|time| sample(IN_USER, time, time, &[])).chain([end_of_round()])
    };
    PerfData::of(attr(BASIC), (0..9).flat_map(round).collect::<Vec<_>>())
}

#[test]
fn samples_come_in_time_order_plain_or_compressed() {
    let mut times: Vec<u64> = (0..180).flat_map(|i| [1000 + 2 * i, 981 + 2 * i]).collect();
    times.sort();
    let expected =
        times.iter().map(|time| format!("{} cpu-clock 1000 [] [{time:x}] copy-exhausted", time - 981));
    let expected: Vec<_> = expected.collect();
    for data in [interleaved(), interleaved().compressed(81), interleaved().compressed(83)] {
        check(&data, &expected.iter().map(String::as_str).collect::<Vec<_>>());
    }
}

#[test]
fn a_file_that_perf_never_finished_gives_its_samples_and_a_warning() {
    let mut bytes = interleaved().file();
    bytes[48..56].fill(0);
    bytes.truncate(bytes.len() - 20);
    let outcome = read(&bytes).unwrap();
    assert_eq!(outcome.samples.len(), 359);
    assert!(outcome.warnings[0].contains("cut short"));
}

#[test]
fn build_ids_come_from_the_header_or_from_the_mapping() {
    let mapping = |misc, id: u64, path| {
        side_band(10, misc, 1, &[words(&[THREAD, 0x1000, 0x1000, 0, id, 0, 0, 5]), padded(path)].concat())
    };
    let listed = record(67, 1 << 15, &[&[0; 4][..], &[0xab; 20], &[2, 0, 0, 0], &padded("/a")].concat());
    let records = [mapping(2, 0, "/a"), mapping(2 | 1 << 14, 0xcd << 32 | 1, "/b"), mapping(2, 0, "//anon")];
    let data = PerfData { features: vec![(2, listed)], ..PerfData::of(attr(BASIC), records) };
    let events = read(&data.file()).unwrap().others;
    assert!(events.contains(r#""/a", identity: BuildId([ab, ab])"#), "{events}");
    assert!(events.contains(r#""/b", identity: BuildId([cd])"#), "{events}");
    assert!(events.contains("kind: Jit"), "{events}");
}

#[test]
fn kernel_names_follow_the_kernel_to_where_it_was_loaded() {
    struct Kallsyms;
    impl FileFinder for Kallsyms {
        fn candidates<'a>(&'a self, _: &'a Wanted) -> Box<dyn Iterator<Item = Source> + 'a> {
            let text = "ffffffff81000000 T _text\nffffffff81000100 t schedule\nffffffff81000180 D jiffies\n\
                        ffffffffc0000000 t ext4_read\t[ext4]\n";
            Box::new([InMemory::source("kallsyms", text.into())].into_iter())
        }
    }
    let text = 0xffff_ffff_9000_0000;
    let body = [words(&[u32::MAX.into(), text, 0x1000, text]), padded("[kernel.kallsyms]_text")].concat();
    let data = PerfData::of(attr(BASIC), [side_band(1, IN_KERNEL, 0, &body)]);
    let mut reader = Reader::open(InMemory::source("perf.data", data.file())).unwrap();
    while reader.advance(&mut |_| {}).unwrap() {}
    // Of these, the last three are data, or where the module was in the other boot, moved or not.
    let sampled = [text, text + 0x17f, text + 0x180, 0xffff_ffff_c000_0000, 0xffff_ffff_cf00_0000];
    let names = reader.names(ModuleId(0), &sampled.map(ElfAddr), &Kallsyms);
    let names = Vec::from_iter(names.iter().map(|s| (s.start.0 - text, s.end.0 - text, s.name.as_str())));
    assert_eq!(names, [(0, 0x100, "_text"), (0x100, 0x180, "schedule")]);
}

#[test]
fn lost_samples_count_once() {
    let records = [side_band(2, 0, 1, &words(&[100, 5])), side_band(13, 0, 2, &words(&[7]))];
    let events = read(&PerfData::of(attr(BASIC), records).file()).unwrap().others;
    assert!(events.contains("samples: 5") && events.contains("samples: 2"), "{events}");
}

fn tracepoint() -> PerfData {
    let mut event = attr(BASIC);
    event[..2].copy_from_slice(&[128 << 32 | 2, 1329]);
    PerfData::of(event, [sample(IN_USER, 1, 5, &[])])
}

#[test]
fn tracing_data_names_tracepoints_whether_or_not_its_record_counts_it() {
    let file = |text: &str| [words(&[text.len() as u64]), text.into()].concat();
    let headers = [
        &b"\x17\x08Dtracing0.6\0\0\x08\0\x10\0\0header_page\0"[..],
        &file("a"),
        b"header_event\0",
        &file("b"),
    ];
    let formats = [&b"\0\0\0\0\x01\0\0\0probe\0\x01\0\0\0"[..], &file("name: main\nID: 1329\n")];
    let tracing = [headers.concat(), formats.concat()].concat();
    let size = (tracing.len() as u32).to_le_bytes();
    for record in
        [[record(66, 0, &size), tracing.clone()].concat(), record(66, 0, &[&size, &tracing[..]].concat())]
    {
        let mut data = tracepoint();
        data.records.insert(0, record);
        assert_eq!(read(&data.pipe()).unwrap().samples, ["0 probe:main 1000 [] [1] copy-exhausted"]);
        data.features.push((1, tracing.clone()));
        check(&data, &["0 probe:main 1000 [] [1] copy-exhausted"]);
    }
}

#[test]
fn an_event_is_also_named_by_an_update_or_by_simpleperf() {
    let (mut updated, mut android) = (tracepoint(), tracepoint());
    updated.records.insert(0, record(78, 0, &[words(&[2, 100]), padded("a:b")].concat()));
    android.features.push((129, b"event_type_info\0cpu-cycles,0,0\na:b,2,1329\0".into()));
    for bytes in [updated.pipe(), android.file()] {
        assert_eq!(read(&bytes).unwrap().run.metrics[0].event, "a:b");
    }
}

#[test]
fn a_hardware_trace_is_noticed_without_its_feature() {
    let mut data = PerfData::of(attr(BASIC), [record(70, 0, &words(&[1])), sample(IN_USER, 1, 5, &[])]);
    assert!(read(&data.pipe()).unwrap().warnings[0].contains("hardware trace was left out"));
    data.records.pop();
    assert_eq!(read(&data.pipe()).err(), Some(PerfError::HardwareTrace));
    data.features.push((129, Vec::new()));
    assert_eq!(read(&data.file()).err(), Some(PerfError::SimpleperfTrace));
}

#[test]
fn damaged_names_cost_no_samples() {
    for feature in [128, 129, 132] {
        let data = PerfData { features: vec![(feature, vec![2, 0, 0, 0, 0xff, 0xff])], ..tracepoint() };
        let outcome = read(&data.file()).unwrap();
        assert!(
            outcome.samples.len() == 1 && outcome.warnings[0].contains("names in this perf.data are damaged")
        );
    }
}

#[test]
fn a_sample_in_32_bit_code_keeps_its_address() {
    let mut dwarf = attr(BASIC | 0x3000);
    dwarf[10] = 1 << 8;
    check(
        &PerfData::of(dwarf, [sample(IN_USER, 0x10, 5, &[1, 0x10, 0])]),
        &["0 cpu-clock 1000 [] [10] unsupported"],
    );
}

#[test]
fn what_cannot_be_used_is_refused_by_name() {
    let with = |feature, bytes| {
        let data =
            PerfData { features: vec![(feature, bytes)], ..PerfData::of(attr(BASIC), [end_of_round()]) };
        data.file()
    };
    let mut deferred = attr(BASIC);
    deferred[5] |= 1 << 38;
    for (bytes, error) in [
        (b"2ELIFREP".to_vec(), PerfError::BigEndian),
        (b"PERFFILE".to_vec(), PerfError::Version1),
        (with(6, string("riscv64")), PerfError::Architecture("riscv64".into())),
        (with(18, Vec::new()), PerfError::HardwareTrace),
        (with(19, Vec::new()), PerfError::Stat),
        (with(24, words(&[1])), PerfError::Folder),
        (PerfData::of(deferred, []).pipe(), PerfError::DeferredCallChains),
    ] {
        assert_eq!(read(&bytes).err(), Some(error));
    }
}

proptest! {
    #![proptest_config(Config { cases: 1000, rng_seed: RngSeed::Fixed(1), ..Config::default() })]

    #[test]
    fn damage_never_panics_and_a_cut_is_reported(is_compressed: bool, at: usize, bit in 0..8_u8) {
        let mut bytes = if is_compressed { interleaved().compressed(83) } else { interleaved() }.file();
        let at = at % if bit % 2 == 0 { bytes.len() } else { 400 };
        if let Ok(outcome) = read(&bytes[..at]) {
            prop_assert!(outcome.warnings[0].contains("cut short"));
        }
        bytes[at] ^= 1_u8 << bit;
        prop_assert!(read(&bytes).map_or(0, |outcome| outcome.samples.len()) < 1000);
    }
}
