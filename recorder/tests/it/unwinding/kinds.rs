//! Kinds of code that unwind in their own way, recorded as they run.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::{Scratch, chain, repository};

/// Records a program built from `programs/`, and checks that the recording alone gives the same stacks.
pub(super) fn record(build: &str) -> Vec<Value> {
    let scratch = Scratch::default();
    let programs = repository("recorder/tests/it/unwinding/programs");
    scratch.shell(&format!("cp '{}'/* .; {build}", programs.display()));
    scratch.recorder(&["-o", "app.spool", "--", "./app"]);
    let [samples, alone] = [&["--no-inline"][..], &["--no-inline", "--no-system-binaries"]]
        .map(|options| scratch.samples("app.spool", options));
    let stacks = |samples: &[Value]| -> Vec<_> {
        let addresses = |sample: &Value| {
            sample["frames"].as_array().unwrap().iter().map(|f| f["address"].clone()).collect()
        };
        samples.iter().map(|sample| (Value::Array(addresses(sample)), sample["end"].clone())).collect()
    };
    assert!(stacks(&samples) == stacks(&alone), "the recording alone gives other stacks");
    samples
}

/// Nearly all samples in the chain's last function must end with that chain, for that reason.
#[track_caller]
pub(super) fn expect(samples: &[Value], expected: &[&str], end: &str) {
    let mut counts = BTreeMap::new();
    for sample in samples.iter().filter(|sample| chain(sample).last() == expected.last()) {
        *counts.entry((chain(sample), sample["end"].as_str().unwrap())).or_insert(0) += 1;
    }
    let right: u32 = counts
        .iter()
        .filter(|(found, _)| found.0.ends_with(expected) && found.1 == end)
        .map(|(_, n)| n)
        .sum();
    assert!(right >= 50 && right >= counts.values().sum::<u32>() * 97 / 100, "{counts:?}");
}

const PLAIN: &str = "-O2 -fno-optimize-sibling-calls -o app chain.c";
const CHAIN: &[&str] = &["main", "outer", "inner", "spin"];

#[test]
fn musl() {
    expect(&record(&format!("musl-gcc {PLAIN}")), CHAIN, "root");
}

#[test]
fn a_musl_thread() {
    expect(
        &record(&format!("musl-gcc -static -DIN_THREAD {PLAIN}")),
        &["worker", "outer", "inner", "spin"],
        "root",
    );
}

#[test]
fn neither_cfi_nor_frame_pointers() {
    let samples = record(&format!("gcc -fno-asynchronous-unwind-tables -fomit-frame-pointer {PLAIN}"));
    expect(&samples, CHAIN, "root");
}

#[test]
fn debug_frame_in_a_separate_file() {
    let split =
        "objcopy --only-keep-debug app app.debug; objcopy --strip-all --add-gnu-debuglink=app.debug app";
    let samples = record(&format!("gcc -g -fno-asynchronous-unwind-tables {PLAIN}; {split}"));
    expect(&samples, CHAIN, "root");
    let in_spin = samples.iter().find(|sample| sample["frames"][0]["function"] == "spin").unwrap();
    assert_eq!(in_spin["frames"][1]["found_by"], "cfi");
}

#[test]
fn several_executable_segments() {
    let layout = "-ffunction-sections -Wl,--section-start=.far=0x800000 -DFAR";
    for linker in ["bfd", "gold", "lld", "mold"] {
        expect(&record(&format!("gcc -fuse-ld={linker} {layout} {PLAIN}")), CHAIN, "root");
    }
}

#[test]
fn an_executable_stack() {
    expect(&record(&format!("gcc -z execstack -fno-omit-frame-pointer {PLAIN}")), CHAIN, "root");
}

#[test]
fn a_handler_on_an_alternate_stack() {
    let samples = record(&format!("gcc -DON_ALTERNATE_STACK {PLAIN}"));
    expect(&samples, &["on_signal", "outer", "inner", "spin"], "stack-switch");
    let in_spin = samples.iter().find(|sample| sample["frames"][0]["function"] == "spin").unwrap();
    assert_eq!(chain(in_spin)[0], "wait_for_signal");
}

#[test]
fn a_copy_cut_short_by_untouched_pages() {
    let samples = record(&format!("gcc -fno-stack-clash-protection -DUNTOUCHED=32768 {PLAIN}"));
    let whole = |sample: &&Value| chain(sample).ends_with(CHAIN);
    let in_spin = samples.iter().filter(|sample| chain(sample).last() == Some(&"spin"));
    assert!(in_spin.clone().filter(whole).count() * 100 >= in_spin.count() * 97);
}

#[test]
fn a_frame_larger_than_any_copy() {
    expect(&record(&format!("gcc -fstack-clash-protection -DUNTOUCHED=200000 {PLAIN}")), CHAIN, "stitched");
}

#[test]
fn a_coroutine() {
    expect(&record(&format!("gcc -DIN_COROUTINE {PLAIN}")), &["coroutine", "outer", "inner", "spin"], "root");
}

#[test]
fn go() {
    let samples = record("CGO_ENABLED=0 GOCACHE=$PWD/cache/go go build -o app chain.go");
    expect(&samples, &["main.outer", "main.inner", "main.spin"], "root");
    let explained = samples
        .iter()
        .filter(|sample| ["root", "stack-switch", "no-user-stack"].map(Value::from).contains(&sample["end"]));
    assert!(explained.count() * 100 >= samples.len() * 98);
}
