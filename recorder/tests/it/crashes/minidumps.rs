//! Dumps that minidump-writer makes of crashed programs, beside what minidump-stackwalk finds in them.

use std::fs::File;

use minidump_writer::CrashContextExt;
use minidump_writer::crash_context::CrashContext;
use minidump_writer::minidump_writer::MinidumpWriterConfig;

use super::oracle::page_offset;
use super::*;
use crate::capture::Running;
use crate::python::python;

const FILE: &str = "crash.dmp";
const SYSTEM_STREAM: usize = 7;
const MAPS_STREAM: usize = 0x4767_0009;
const STACKWALK: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/../peers/bin/minidump-stackwalk");

/// Without `is_crash` the dump is only asked for, and shows the handler at work.
fn write_minidump(scratch: &Scratch, command: &str, is_crash: bool) {
    scratch.shell("[ -e report.so ] || gcc -O2 -shared -fPIC report.c -o report.so");
    let line = format!("{SMALL_STACKS}; LD_PRELOAD=$PWD/report.so exec {command}");
    let running = Running::start(scratch.command("sh").args(["-c", &line]));
    let told = String::from_utf8(scratch.read("signal")).unwrap();
    let [tid, signal, code, address] =
        Vec::from_iter(told.split(' ').map(|it| it.parse::<i64>().unwrap()))[..]
    else {
        panic!("{told}");
    };
    // The library's own struct begins with a `ucontext_t`.
    let mut bytes = scratch.read("context");
    bytes.resize(size_of::<CrashContext>(), 0);
    let mut inner = CrashContext::from_bytes(&bytes).unwrap();
    (inner.pid, inner.tid) = (running.program as i32, tid as i32);
    (inner.siginfo.ssi_signo, inner.siginfo.ssi_code, inner.siginfo.ssi_addr) =
        (signal as u32, code as i32, address as u64);
    let mut writer = MinidumpWriterConfig::new(inner.pid, inner.tid);
    if is_crash {
        writer.set_crash_context(CrashContextExt { inner });
    }
    writer.write(&mut File::create(scratch.path(FILE)).unwrap()).unwrap();
}

fn number(dump: &[u8], at: usize) -> usize {
    u32::from_le_bytes(dump[at..][..4].try_into().unwrap()) as usize
}

/// Where the directory has a stream's type, size and offset.
fn entry_of(dump: &[u8], stream: usize) -> usize {
    let mut entries = (0..number(dump, 8)).map(|index| number(dump, 12) + 12 * index);
    entries.find(|&entry| number(dump, entry) == stream).unwrap()
}

/// As Crashpad writes it.
fn without_maps(mut dump: Vec<u8>) -> Vec<u8> {
    let entry = entry_of(&dump, MAPS_STREAM);
    dump[entry..][..12].fill(0);
    dump
}

/// By address, since it has no inlined frames. Where it has no more CFI, it goes on by guessing.
#[track_caller]
fn assert_like_stackwalk(scratch: &Scratch, ours: &Value) {
    let theirs = scratch.shell(&format!("'{STACKWALK}' --json --use-local-debuginfo {FILE}"));
    let theirs: Value = serde_json::from_str(&theirs).unwrap();
    assert_eq!(threads(ours).len(), threads(&theirs).len());
    for their_thread in threads(&theirs) {
        let thread = threads(ours).iter().find(|it| it["tid"] == their_thread["thread_id"]).unwrap();
        let physical = frames(thread).iter().filter(|frame| frame["inlined"] == false);
        let offset = |frame: &Value| {
            let address = u64::from_str_radix(&frame["offset"].as_str().unwrap()[2..], 16).unwrap();
            // It gives a return address less one.
            (address + u64::from(frame["trust"] != "context")) % 4096
        };
        let certain =
            frames(their_thread).iter().take_while(|it| it["trust"] == "context" || it["trust"] == "cfi");
        assert_eq!(Vec::from_iter(physical.map(page_offset)), Vec::from_iter(certain.map(offset)));
    }
}

#[test]
fn each_kind_of_crash_gives_its_whole_chain() {
    let scratch = built(C);
    for crash @ (way, ..) in CRASHES[..4].iter().chain(&CRASHES[5..8]).copied() {
        write_minidump(&scratch, &format!("./crash {way} {}", if way == "store" { 2 } else { 0 }), true);
        let found = stacks(&scratch, &[FILE]);
        assert_crash(&found, crash);
        if way.starts_with("store") {
            assert_eq!((&found["address"], found["instruction"].is_string()), (&"0x8".into(), true));
        }
        if ["store", "store-in-thread", "abort"].contains(&way) {
            assert_like_stackwalk(&scratch, &found);
        }
    }
}

#[test]
fn cpp_rust_and_python_have_the_frames_that_stackwalk_gives() {
    for (build, command) in
        [(CPP, "./crash"), (RUST, "./crash"), ("", &format!("{} crash.py", python("3.12")))]
    {
        let scratch = built(build);
        write_minidump(&scratch, command, true);
        let found = stacks(&scratch, &[FILE]);
        assert_like_stackwalk(&scratch, &found);
        assert_eq!(found["warnings"].to_string().contains("a minidump lacks the heap"), build.is_empty());
    }
}

#[test]
fn a_program_needs_neither_a_build_id_nor_to_be_movable() {
    for flags in ["-Wl,--build-id=none", "-no-pie", "-fuse-ld=lld", "-z max-page-size=0x200000"] {
        let scratch = built(&format!("{C} {flags}"));
        write_minidump(&scratch, "./crash store", true);
        assert_crash(&stacks(&scratch, &[FILE]), CRASHES[0]);
        if !flags.starts_with("-z") {
            scratch.write("bare.dmp", without_maps(scratch.read(FILE)));
            assert_crash(&stacks(&scratch, &["bare.dmp"]), CRASHES[0]);
        }
    }
}

#[test]
fn a_dump_that_was_asked_for_has_names_and_no_crash() {
    let scratch = built(C);
    write_minidump(&scratch, "./crash abort 1", false);
    scratch.shell(&format!("gzip {FILE}"));
    let found = stacks(&scratch, &["crash.dmp.gz"]);
    assert_eq!((&found["signal"], &found["process"]), (&Value::Null, &"crash".into()));
    assert_eq!(
        Vec::from_iter(threads(&found).iter().map(|it| it["name"].as_str().unwrap())),
        ["crash", "idler"]
    );
}

#[test]
fn a_cut_or_foreign_minidump_is_said_to_be_so() {
    let scratch = built(C);
    write_minidump(&scratch, "./crash store", true);
    let whole = scratch.read(FILE);
    for length in [10, 500, whole.len() / 2, whole.len() - 10] {
        scratch.write("cut", &whole[..length]);
        assert_has(
            str::from_utf8(&run(&scratch, &["stacks", "cut"]).stderr).unwrap(),
            &["cut: ", "cut short"],
        );
    }
    let system = number(&whole, entry_of(&whole, SYSTEM_STREAM) + 8);
    // That stream begins with the processor, and has the kind of system further on.
    for (offset, value, name) in
        [(20, [2, 0], "from Windows"), (20, [1, 0x81], "from Mac"), (0, [0, 0], "for x86")]
    {
        let mut bytes = whole.clone();
        bytes[system + offset..][..2].copy_from_slice(&value);
        scratch.write("foreign", bytes);
        assert_has(&refusal(&scratch, &["stacks", "foreign"]), &[name]);
    }
}
