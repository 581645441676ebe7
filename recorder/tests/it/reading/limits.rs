//! A file beyond each limit of docs/limits.md, read in 1 GB of memory.

use std::iter::repeat_n;

use unspool_core::address::{ElfAddr, FileOffset};
use unspool_core::events::{Module, ModuleId, Segment, State, TaskChange};
use unspool_core::spool::{Block, kind};

use super::crafted::{BASE, Crafted, capped, compress, module, opened};
use super::*;

const MIB: usize = 1 << 20;
const DEEPEST: usize = 1 << 20;
const EXCESSIVE: &str = "unpacks to far more than any recording of its size";

fn saved(bytes: impl AsRef<[u8]>) -> Scratch {
    let scratch = Scratch::default();
    scratch.write("file", bytes);
    scratch
}

#[track_caller]
fn check_refused(bytes: impl AsRef<[u8]>, cause: &str) {
    let outcome = capped(&saved(bytes), "report file");
    assert!(outcome.errors.contains(cause), "{}", outcome.errors);
    assert_eq!((outcome.status, outcome.errors.lines().count(), &*outcome.output), (Some(1), 1, ""));
}

/// Lets `add` follow a sound sample with something that counts as damage. Returns how many samples are read.
#[track_caller]
fn check_damaged(cause: &str, add: impl FnOnce(&mut Crafted)) -> u64 {
    let mut recording = Crafted::new("app");
    recording.unwound([0]);
    recording.flush();
    add(&mut recording);
    let outcome = opened(&saved(recording.finish()), "info file --json");
    assert!(outcome.errors.contains("is damaged") && outcome.errors.contains(cause), "{}", outcome.errors);
    serde_json::from_str::<Value>(&outcome.output).unwrap()["samples"].as_u64().unwrap()
}

#[track_caller]
fn samples(scratch: &Scratch) -> Vec<Value> {
    let lines = opened(scratch, "export file --format samples").output;
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_block_that_is_too_large_is_damage() {
    let block = |size| Block { kind: kind::EVENTS, payload: vec![0; size] };
    let stored = block(1).encode(&mut |_| vec![0; 16 * MIB + 1]);
    let decompressed = block(16 * MIB + 1).encode(&mut compress);
    for block in [stored, decompressed] {
        assert_eq!(check_damaged("larger than the limit of 16 MiB", |file| file.encoded(&block)), 1);
    }
}

#[test]
fn a_block_that_decompresses_to_more_than_it_says_is_damage() {
    let two_gigabytes = compress(&vec![0; 16 * MIB]).repeat(128);
    let block = Block { kind: kind::EVENTS, payload: vec![0; 100] }.encode(&mut |_| two_gigabytes.clone());
    assert_eq!(check_damaged("does not decode", |file| file.encoded(&block)), 1);
}

#[test]
fn a_block_that_decodes_to_too_much_is_damage() {
    // Each takes 3 bytes in the file, and 24 in memory.
    let segments = vec![Segment { offset: FileOffset(0), size: 0, address: ElfAddr(0) }; 2 * MIB];
    let block = Block::modules([(ModuleId(1), Module { segments, ..module("lib") })]);
    assert_eq!(check_damaged("does not decode", |file| file.block(&block)), 1);
}

#[test]
fn more_live_stacks_than_a_reader_may_hold_are_all_read() {
    let (mut recording, threads, copy) = (Crafted::new("app"), 60, vec![0; MIB]);
    for tid in 1..=threads {
        recording.header.tid = tid;
        recording.copied(BASE, &copy);
    }
    let outcome = opened(&saved(recording.finish()), "info file --json");
    assert_eq!(outcome.errors, "");
    assert_eq!(serde_json::from_str::<Value>(&outcome.output).unwrap()["samples"], threads);
}

#[test]
fn too_heavy_a_sample_is_damage() {
    let read = check_damaged("1 of 3 blocks of samples", |file| {
        for weight in [1 << 40, (1 << 40) + 1] {
            file.header.weight = weight;
            file.unwound([0]);
            file.flush();
        }
    });
    assert_eq!(read, 2);
}

fn with_waits(count: usize, nanoseconds: u64) -> Vec<u8> {
    let mut recording = Crafted::new("app");
    (recording.header.state, recording.header.weight) = (State::Blocked, nanoseconds);
    (0..count).for_each(|_| recording.unwound([0]));
    recording.finish()
}

#[test]
fn a_wait_of_a_day_opens_whole_and_can_be_shared() {
    const DAY: u64 = 86_400_000_000_000;
    let scratch = saved(with_waits(1, DAY));
    opened(&scratch, "share file -o shared.spool");
    for file in ["file", "shared.spool"] {
        let outcome = opened(&scratch, &format!("export {file} --format samples"));
        let weight = |line| serde_json::from_str::<Value>(line).unwrap()["weight_ns"].as_u64().unwrap();
        assert_eq!((outcome.output.lines().map(weight).sum::<u64>(), &*outcome.errors), (DAY, ""));
    }
}

#[test]
fn a_small_file_of_endless_waits_is_refused() {
    check_refused(with_waits(10_000, 1 << 56), EXCESSIVE);
}

#[test]
fn the_deepest_stack_opens_and_can_be_shared() {
    let mut recording = Crafted::new("app");
    recording.names(["f".into()]);
    recording.unwound(repeat_n(1, DEEPEST - 1).chain([0]).rev());
    let scratch = saved(recording.finish());
    opened(&scratch, "report file");
    opened(&scratch, "share file -o shared.spool");
    let folded = opened(&scratch, "export shared.spool --format folded").output;
    assert!(folded == "f;".repeat(DEEPEST - 1) + "f 1\n");
}

#[test]
fn a_deeper_stack_is_refused() {
    // The writer cuts a stack of its own to the limit, but takes any number of kernel frames.
    let mut recording = Crafted::new("app");
    recording.in_kernel(DEEPEST + 1);
    check_refused(recording.finish(), EXCESSIVE);
    check_refused("f;".repeat(30 * DEEPEST) + "f 1\n", "line 1 has more than 1,048,576 frames");
}

/// Stacks of the greatest depth that share no frame.
fn distinct_stacks(count: u64) -> Vec<u8> {
    let mut recording = Crafted::new("app");
    for root in 1..=count {
        recording.unwound(repeat_n(0, DEEPEST - 1).chain([root]));
    }
    recording.finish()
}

#[test]
fn as_many_distinct_stacks_as_any_file_may_have_fit_in_memory() {
    let scratch = saved(distinct_stacks(11));
    assert!(opened(&scratch, "report file --depth 10").output.contains("app+0x0"));
    assert_eq!(opened(&scratch, "export file --format folded").output.lines().count(), 11);
}

#[test]
fn too_many_distinct_stacks_are_refused() {
    check_refused(distinct_stacks(120), EXCESSIVE);
}

#[test]
fn too_many_frames_are_refused() {
    let mut recording = Crafted::new("app");
    (0..400).for_each(|_| recording.unwound(repeat_n(0, DEEPEST)));
    check_refused(recording.finish(), EXCESSIVE);
}

#[test]
fn too_much_embedded_information_is_refused() {
    let mut recording = Crafted::new("app");
    recording.names(repeat_n("f".repeat(MIB), 32));
    check_refused(recording.finish(), EXCESSIVE);
}

#[test]
fn too_many_modules_are_refused() {
    let mut recording = Crafted::new("app");
    let modules: Vec<_> = (0..200_000).map(|id| (ModuleId(id), module(""))).collect();
    recording.block(&Block::modules(modules));
    check_refused(recording.finish(), EXCESSIVE);
}

#[test]
fn a_long_function_name_is_cut() {
    let mut recording = Crafted::new("app");
    recording.names(["f".repeat(4 * MIB)]);
    recording.unwound([0]);
    let folded = opened(&saved(recording.finish()), "export file --format folded").output;
    assert!(folded == "f".repeat(16 << 10) + "… 1\n", "{} bytes", folded.len());
}

#[test]
fn names_stay_mangled_once_too_many_have_grown_large() {
    // Each parameter holds the one before it twice, so that a short symbol gives the longest name.
    let doubling: String = ('0'..='9').map(|id| format!("S_IS{id}_S{id}_E")).collect();
    let (mut recording, count) = (Crafted::new("app"), 10_000);
    recording.names((0..count).map(|number| format!("_Z6f{number:05}1pIiiE{doubling}")));
    (0..count).for_each(|offset| recording.unwound([offset]));
    let found = samples(&saved(recording.finish()));
    let name = |sample: &Value| sample["frames"][0]["function"].as_str().unwrap().to_owned();
    assert_eq!(found.len() as u64, count);
    assert_eq!(
        found.iter().map(name).filter(|name| name == "f00000" || name.starts_with("_Z6f09999")).count(),
        2
    );
}

#[test]
fn a_long_thread_name_is_cut_before_threads_inherit_it() {
    let mut recording = Crafted::new("app");
    recording.task(1, TaskChange::Name("t".repeat(MIB)));
    for tid in 2..2000 {
        recording.task(tid, TaskChange::Start { parent_pid: 1, parent_tid: 1 });
        recording.task(tid, TaskChange::Exit);
    }
    recording.unwound([0]);
    assert_eq!(samples(&saved(recording.finish()))[0]["thread"], "t".repeat(64));
}

#[test]
fn a_long_module_name_is_cut_before_functions_repeat_it() {
    let mut recording = Crafted::new(&"m".repeat(MIB));
    recording.unwound(0..2000);
    let scratch = saved(recording.finish());
    opened(&scratch, "report file");
    assert_eq!(samples(&scratch)[0]["frames"][0]["module"], "m".repeat(255));
}

/// The addresses of the two functions of `with_program`.
const ROOT: u64 = BASE + 0x1000;
const LEAF: u64 = ROOT + 16;

/// Builds `app`, whose leaf function has these CFI directives and leaves the stack pointer alone.
fn with_program(directives: &str) -> Scratch {
    let scratch = Scratch::default();
    let root = ".globl _start; _start: .cfi_startproc; .cfi_undefined rip; call leaf; hlt; .cfi_endproc";
    let leaf = format!("leaf: .cfi_startproc; {directives}; nop; nop; ret; .cfi_endproc");
    scratch.write("app.s", format!("{root}\n.balign 16\n{leaf}\n"));
    scratch.shell(&format!("cc -nostdlib -static -Wl,-Ttext={ROOT:#x} app.s -o app"));
    scratch
}

/// Samples the leaf. Returns why the stack ended, and how its outermost frame was found.
fn unwound_with(directives: &str) -> [Value; 2] {
    let scratch = with_program(directives);
    let mut recording = Crafted::new(scratch.path("app").to_str().unwrap());
    recording.copied(LEAF, &[ROOT + 5]);
    scratch.write("file", recording.finish());
    let sample = &samples(&scratch)[0];
    [&sample["end"], &sample["frames"].as_array().unwrap().last().unwrap()["found_by"]].map(Value::clone)
}

#[test]
fn a_long_or_endless_expression_is_bad_unwind_information() {
    // DW_CFA_def_cfa_expression, a length of two bytes, DW_OP_breg7 8, and then DW_OP_nop.
    let of_length = |operations: usize| {
        let (length, nops) = (operations + 1, ", 0x96".repeat(operations - 1));
        format!(".cfi_escape 0x0f, {}, {}, 0x77, 8{nops}", length % 128 + 128, length / 128)
    };
    assert_eq!(unwound_with(&of_length(200)), ["root", "cfi"]);
    assert_eq!(unwound_with(&of_length(201)), ["bad-unwind-info", "registers"]);
    // DW_OP_skip to itself.
    assert_eq!(unwound_with(".cfi_escape 0x0f, 3, 0x2f, 0xfd, 0xff"), ["bad-unwind-info", "registers"]);
}

#[test]
fn too_many_remembered_states_are_bad_unwind_information() {
    let nested = |depth| format!(".rept {depth}; .cfi_remember_state; .endr");
    assert_eq!(unwound_with(&nested(14)), ["root", "cfi"]);
    assert_eq!(unwound_with(&nested(16)), ["bad-unwind-info", "registers"]);
}

#[test]
fn too_large_an_fde_counts_as_absent() {
    // While the FDE is read, it makes the leaf a root.
    let padded = |size| format!(".cfi_undefined rip; .rept {size}; .cfi_escape 0x2e, 0; .endr");
    assert_eq!(unwound_with(&padded(MIB / 2 - 32)), ["root", "registers"]);
    assert_ne!(unwound_with(&padded(MIB / 2)), ["root", "registers"]);
}
