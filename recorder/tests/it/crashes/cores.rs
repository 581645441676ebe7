//! Whole cores: of each kind of crash, in each language, and from each writer.

use super::oracle::{assert_like_eu_stack, assert_like_gdb};
use super::*;
use crate::case::go_cache;
use crate::python::{SYSTEM, python};

#[test]
fn each_kind_of_crash_gives_its_whole_chain() {
    let scratch = built(C);
    for crash @ (way, ..) in CRASHES {
        for dump in [dump_core, dump_core_with_gdb] {
            dump(&scratch, &format!("./crash {way} {}", if way.starts_with("store") { 2 } else { 0 }));
            let found = stacks(&scratch, &["core"]);
            assert_crash(&found, crash);
            // elfutils finds no way out of a bad address.
            if !way.starts_with("jump") {
                assert_like_eu_stack(&scratch, &found);
            }
        }
    }
}

#[test]
fn the_text_leads_with_the_crash_and_groups_like_threads() {
    let scratch = built(C);
    dump_core(&scratch, "./crash store 5");
    let text = scratch.recorder(&["stacks", "core"]);
    let order = [
        "crashed with SIGSEGV",
        "0x8",
        "Instruction",
        "poke (inlined)",
        "crash.c:29",
        "> 29",
        "// The fault.",
        "5 threads",
        " idle ",
    ];
    let places = order.map(|part| text.find(part).unwrap_or_else(|| panic!("no {part} in:\n{text}")));
    assert!(places.is_sorted() && text.matches(" idle ").count() == 1, "{text}");
    assert_has(&scratch.recorder(&["report", "core"]), &["6 threads", "crashed with SIGSEGV"]);
    assert_eq!(scratch.samples("core", &[]).len(), 6);

    dump_core(&scratch, "./crash overflow");
    let text = scratch.recorder(&["stacks", "core"]);
    assert!(text.contains("the frame above repeats") && text.lines().count() < 30, "{text}");
    assert!(scratch.recorder(&["stacks", "core", "--all-frames"]).lines().count() > 5000);
}

#[test]
fn cpp_and_rust_have_the_frames_that_debuggers_give() {
    for (build, commands) in [(CPP, &["./crash"][..]), (RUST, &["./crash", "./crash overflow-then-abort"])] {
        let scratch = built(build);
        for command in commands {
            dump_core(&scratch, command);
            let found = stacks(&scratch, &["core"]);
            assert!(threads(&found).iter().all(|thread| thread["end"] == "root"), "{command}");
            assert!(frames(&threads(&found)[0]).iter().any(|frame| frame["inlined"] == true));
            assert_like_gdb(&scratch, &found);
            if build == CPP {
                assert_like_eu_stack(&scratch, &found);
            }
        }
    }
}

#[test]
fn each_python_has_its_own_frames_among_the_native_ones() {
    let scratch = built("");
    let others = ["3.9", "3.10", "3.12", "3.13", "3.14", "3.14t", "3.15"].map(python);
    for python in others.iter().map(String::as_str).chain([SYSTEM]) {
        dump_core(&scratch, &format!("{python} crash.py"));
        assert_eq!(
            python_calls(&stacks(&scratch, &["core"])),
            ["peek:16 main:24 <module>:27", "wait:9"],
            "{python}"
        );
    }
    assert_like_eu_stack(&scratch, &stacks(&scratch, &["core"]));
    let text = scratch.recorder(&["stacks", "core", "--source-root", "."]);
    assert!(text.contains("> 16") && !text.contains("_PyEval_EvalFrameDefault"), "{text}");
    assert_has(&scratch.recorder(&["stacks", "core", "--interpreter-frames"]), &["_PyEval_EvalFrameDefault"]);
}

#[test]
fn a_core_may_be_compressed_or_piped() {
    let scratch = built(C);
    dump_core(&scratch, "./crash overflow-in-thread 2");
    let plain = stacks(&scratch, &["core"]);
    scratch
        .shell("zstd -q <core >systemd.zst; gzip -k core; split -n 3 core part; zstd -qc part* >frames.zst");
    for file in ["systemd.zst", "core.gz", "frames.zst"] {
        assert!(stacks(&scratch, &[file]) == plain, "{file}");
    }
    assert!(
        serde_json::from_str::<Value>(&scratch.shell("cat systemd.zst | $RECORDER stacks --json -")).unwrap()
            == plain
    );
}

#[test]
fn binaries_are_found_by_build_id_and_the_missing_ones_named() {
    let scratch = built(C);
    dump_core(&scratch, "./crash store");
    let id = scratch.shell("readelf -n crash | sed -n 's/.*Build ID: //p'");
    scratch.shell(&format!("mkdir kept; mv crash kept/renamed; {}", C.replace("-O2", "-O1")));
    let found = stacks(&scratch, &["core"]);
    assert_eq!(
        (frames(&threads(&found)[0]).len(), &threads(&found)[0]["end"]),
        (1, &"missing-binary".into())
    );
    assert_eq!(found["missing"][0]["build_id"], id.trim());
    assert_has(
        &scratch.recorder(&["stacks", "core"]),
        &["Missing binaries", id.trim(), "is another build", "--binaries"],
    );
    // The C library lies beyond the cut, and is needed all the same.
    assert_has(&scratch.recorder(&["stacks", "core", "--no-system-binaries"]), &["libc.so.6"]);
    assert_crash(&stacks(&scratch, &["core", "--binaries", "kept"]), CRASHES[0]);
}

#[test]
fn frame_pointers_lead_through_a_missing_library_and_the_stack_is_not_called_whole() {
    let library = "echo 'void pass(void (*call)(void)) { call(); }' | gcc -x c -shared -fPIC -o libpass.so -";
    let program = "echo 'void pass(); void inner() { *(int *)8 = 1; } int main() { pass(inner); }' >small.c";
    let scratch =
        built(&format!("{library}; {program}; gcc -std=c11 small.c -o crash -L. -lpass -Wl,-rpath,$PWD"));
    dump_core(&scratch, "./crash");
    scratch.shell("rm libpass.so");
    let thread = &stacks(&scratch, &["core"])["threads"][0];
    assert_eq!(
        (functions_in(thread, "crash").as_str(), &thread["end"]),
        ("inner main _start", &"missing-binary".into())
    );
    assert_has(&scratch.recorder(&["stacks", "core"]), &["Callers may be missing, since without libpass.so"]);
}

#[test]
fn without_a_build_id_only_a_file_with_the_same_headers_is_used() {
    let build = format!("{C} -Wl,--build-id=none");
    let scratch = built(&build);
    dump_core(&scratch, "./crash store");
    let found = stacks(&scratch, &["core"]);
    assert_crash(&found, CRASHES[0]);
    assert_has(found["warnings"][0].as_str().unwrap(), &["no build id for crash"]);
    scratch.shell(&build.replace("-O2", "-O0"));
    assert_eq!(threads(&stacks(&scratch, &["core"]))[0]["end"], "missing-binary");
}

#[test]
fn each_layout_of_a_program_is_placed_rightly() {
    for flags in ["-no-pie", "-static", "-static-pie", "-fuse-ld=lld", "-z execstack"] {
        let scratch = built(&format!("{C} {flags}"));
        for dump in [dump_core, dump_core_with_gdb] {
            dump(&scratch, "./crash store");
            let thread = &stacks(&scratch, &["core"])["threads"][0];
            let own = functions_in(thread, "crash");
            assert!(own.starts_with("poke store act main ") && thread["end"] == "root", "{flags}: {own}");
        }
    }
}

/// qemu writes the core itself, and lists no files in it.
#[test]
fn a_core_of_aarch64_opens() {
    for flags in ["", "-static"] {
        let scratch = built(&format!("aarch64-linux-gnu-{C} -mbranch-protection=pac-ret {flags}"));
        for (way, signal, functions) in [CRASHES[0], CRASHES[2], CRASHES[6], CRASHES[7], CRASHES[8]] {
            let qemu = format!("qemu-aarch64 -s 262144 -L /usr/aarch64-linux-gnu ./crash {way}");
            scratch.shell(&format!("ulimit -c 40000; ! {qemu}; mv qemu_*.core guest"));
            let found = stacks(&scratch, &["guest", "--binaries", "/usr/aarch64-linux-gnu/lib"]);
            let (thread, own) = (&found["threads"][0], functions.trim_end_matches(" _start"));
            assert_eq!((&found["signal"], &thread["end"]), (&signal.into(), &"root".into()), "{way} {flags}");
            let chain = functions_in(thread, "crash").replace("__pthread_kill_implementation raise ", "");
            assert_has(&chain, &[own]);
        }
    }
}

#[test]
fn a_stack_beyond_the_limit_keeps_both_ends() {
    let scratch = built(C);
    scratch.shell("ulimit -s 80000; ! $RECORDER -q -F 1 --catch-crash -- ./crash overflow");
    scratch.recorder(&["share", "recording.spool", "-o", "shared.spool"]);
    assert_has(&scratch.recorder(&["stacks", "shared.spool"]), &["descend", "[frames left out]", "main"]);
}

/// Go's linker leaves it out of the notes that the program headers lead to.
#[test]
fn the_build_id_of_a_go_program_is_found() {
    let program = "package main\nfunc main() { var nowhere *int; *nowhere = 1 }";
    let build = format!("{} CGO_ENABLED=0 go build -ldflags=-B=0xc0ffee01 crash.go", go_cache());
    let scratch = built(&format!("echo '{program}' >crash.go; {build}"));
    scratch.shell("gdb -nx -batch -readnever -ex starti -ex 'generate-core-file core' ./crash; rm crash");
    assert_eq!(stacks(&scratch, &["core"])["missing"][0]["build_id"], "c0ffee01");
    assert_has(&scratch.recorder(&["export", "core", "--format", "samples"]), &[r#""state":null"#]);
}
