//! Files of other machines' perf and of simpleperf, assembled with one trait each and read to the end.

#[allow(dead_code, reason = "the core's own tests use the rest")]
#[path = "../../../../core/src/import/perf_data/tests/assemble.rs"]
mod assemble;
mod simpleperf;

use serde_json::Value;

use crate::support::{Scratch, chain, repository};
use assemble::*;

/// Where `app` is mapped. Its code starts at offset and address 0x1000.
const BASE: u64 = 0x5555_0000_0000;
const KERNEL: u64 = 0xffff_ffff_8100_0000;
const PRECISE: u16 = IN_USER | 1 << 14;
const GIVEN: &[&str] = &["--no-system-binaries", "--binaries", "."];

fn with_app() -> Scratch {
    let scratch = Scratch::default();
    let source = repository("recorder/tests/it/perf_data/app.s");
    scratch.shell(&format!("gcc -nostdlib -static-pie -Wl,-Ttext=0x1000 -o app '{}'", source.display()));
    scratch
}

fn mapping(time: u64, start: u64, length: u64, offset: u64, protection: u64, path: &str) -> Vec<u8> {
    side_band(
        10,
        IN_USER,
        time,
        &[words(&[THREAD, start, length, offset, 0, 0, 0, protection]), padded(path)].concat(),
    )
}

fn samples(scratch: &Scratch, data: &PerfData) -> Vec<Value> {
    scratch.write("perf.data", data.file());
    scratch.samples("perf.data", GIVEN)
}

/// One line for each sample: its frames, outermost first, and its end.
fn stacks(samples: &[Value]) -> Vec<String> {
    let line = |sample: &Value| {
        let frames = sample["frames"].as_array().unwrap().iter().rev();
        let names = frames.map(|frame| frame["function"].as_str().or(frame["label"].as_str()).unwrap());
        format!("{} {}", Vec::from_iter(names).join(";"), sample["end"].as_str().unwrap())
    };
    samples.iter().map(line).collect()
}

/// Samples of `app`, each with its mode, its address in `app`, and the words on its stack.
fn copies(samples: &[(u16, u64, &[u64])]) -> PerfData {
    let mut dwarf = attr(BASIC | 0x3000);
    // The frame pointer, the stack pointer and the instruction pointer.
    dwarf[10] = 0x1c0;
    let samples = samples.iter().zip(10..).map(|(&(mode, at, stack), time)| {
        let size = 8 * stack.len() as u64;
        sample(mode, BASE + at, time, &[&[2, 1, 0x7000, BASE + at, size], stack, &[size]].concat())
    });
    PerfData::of(dwarf, Vec::from_iter([mapping(0, BASE, 0x2000, 0, 5, "/app")].into_iter().chain(samples)))
}

const IN_START: u64 = BASE + 0x1005;
const IN_OUTER: u64 = BASE + 0x1016;
const INNER: u64 = BASE + 0x1020;

#[test]
fn a_precise_sample_has_the_registers_of_the_next_instruction() {
    let data = copies(&[
        (PRECISE, 0x1010, &[0, IN_START]),
        (PRECISE, 0x1011, &[IN_OUTER, 0, IN_START]),
        (PRECISE, 0x1016, &[IN_START]),
        // What looks like its return address is a word of its caller's.
        (PRECISE, 0x1020, &[IN_START, IN_START]),
        (IN_USER, 0x1020, &[IN_OUTER, 0, IN_START]),
    ]);
    let samples = samples(&with_app(), &data);
    let whole = "_start;outer root";
    assert_eq!(stacks(&samples), [whole, whole, whole, "inner missing-register", "_start;outer;inner root"]);
    assert_eq!(samples[0]["frames"][0]["address"], "0x1010");
}

#[test]
fn precise_samples_from_amd_get_a_warning() {
    let scratch = with_app();
    let warns = |processor, mode| {
        let mut data = copies(&[(mode, 0x1010, &[0, IN_START])]);
        data.features.push((9, string(processor)));
        scratch.write("perf.data", data.file());
        scratch.info("perf.data", GIVEN).to_string().contains("On AMD processors")
    };
    assert!(warns("AuthenticAMD,25,33,0", PRECISE));
    assert!(!warns("AuthenticAMD,25,33,0", IN_USER) && !warns("GenuineIntel,6,151,2", PRECISE));
}

#[test]
fn a_pointer_to_a_function_is_no_caller() {
    let data = copies(&[
        (IN_USER, 0x1030, &[INNER, 0]),
        (IN_USER, 0x1030, &[IN_OUTER, 0, IN_START]),
        (IN_USER, 0x1043, &[INNER, 0, INNER, 0]),
    ]);
    let expected = ["cloned root", "_start;outer;cloned root", "opaque no-unwind-info"];
    assert_eq!(stacks(&samples(&with_app(), &data)), expected);
}

#[test]
fn a_call_chain_starts_at_the_sampled_address() {
    let chain = [5, KERNEL_CONTEXT, KERNEL, USER_CONTEXT, INNER, IN_START];
    let records = [mapping(0, BASE, 0x2000, 0, 5, "/app"), sample(PRECISE, BASE + 0x1011, 5, &chain)];
    let data = PerfData::of(attr(BASIC | CALLCHAIN), records);
    assert_eq!(stacks(&samples(&with_app(), &data)), ["_start;outer root"]);
}

#[test]
fn a_namesake_that_cannot_have_run_is_not_used() {
    let scratch = with_app();
    let records = [mapping(0, BASE, 0x2000, 0, 5, "/app"), sample(IN_USER, INNER, 5, &[])];
    let mut data = PerfData::of(attr(BASIC), records);
    assert_eq!(chain(&samples(&scratch, &data)[0]), ["inner"]);
    data.features.push((6, string("aarch64")));
    assert_eq!(chain(&samples(&scratch, &data)[0]), ["?"]);
    assert!(scratch.recorder(&[&["info", "perf.data"], GIVEN].concat()).contains("another build"));

    data.features.clear();
    scratch.shell("objcopy -O elf32-x86-64 app");
    assert_eq!(chain(&samples(&scratch, &data)[0]), ["?"]);
    data.records = vec![mapping(0, 0x10000, 0x2000, 0, 5, "/app"), sample(IN_USER, 0x11020, 5, &[])];
    assert_eq!(chain(&samples(&scratch, &data)[0]), ["inner"]);
}

#[test]
fn a_sample_keeps_its_address_wherever_that_is() {
    let places = [(IN_USER, BASE), (IN_KERNEL, 0x8101_b81b), (IN_USER, KERNEL), (IN_KERNEL, BASE + 8)];
    let records = places.into_iter().zip(5..).map(|((mode, at), time)| sample(mode, at, time, &[]));
    let scratch = Scratch::default();
    let found = stacks(&samples(&scratch, &PerfData::of(attr(BASIC), Vec::from_iter(records))));
    let expected = [
        "[unmapped]+0x555500000000 copy-exhausted",
        "[kernel]+0x8101b81b no-user-stack",
        "[kernel]+0xffffffff81000000 no-user-stack",
        "[unmapped]+0x555500000008 copy-exhausted",
    ];
    assert_eq!(found, expected);
    scratch.recorder(&["share", "perf.data", "-o", "shared.spool"]);
    assert_eq!(stacks(&scratch.samples("shared.spool", &[])), expected);
}

#[test]
fn samples_before_an_exec_keep_their_name_on_any_kernel() {
    const MAIN: u64 = 7 << 32 | 7;
    let name = |time, name| side_band(3, 0, time, &[words(&[MAIN]), padded(name)].concat());
    let map = |time, path| side_band(1, 2, time, &[words(&[MAIN, BASE, 0x1000, 0]), padded(path)].concat());
    let sample = |time, thread| record(9, IN_USER, &words(&[BASE, thread, time, 1000]));
    let records = [
        name(0, "perf-exec"),
        sample(1, MAIN),
        name(2, "sh"),
        map(3, "/bin/dash"),
        sample(4, MAIN),
        name(5, "ls"),
        map(6, "/bin/ls"),
        sample(7, MAIN),
        name(8, "renamed"),
        map(9, "/lib/plugin.so"),
        // The idle thread, caught in a switch with another's process id.
        sample(10, 0),
        sample(11, 7),
        sample(12, 0),
    ];
    let samples = samples(&Scratch::default(), &PerfData::of(attr(BASIC), records));
    let names = Vec::from_iter(samples.iter().map(|sample| sample["thread"].as_str().unwrap()));
    assert_eq!(names, ["perf-exec", "sh", "renamed", "swapper", "swapper", "swapper"]);
}
