//! Code that is not simply mapped from its file, as an ordinary user records it.

use super::*;

const NAMED: [&str; 5] = ["main", "run", "outer", "inner", "leaf"];
/// Only a library's file has the names that it does not export.
const HIDDEN: &str = "-fvisibility=hidden";

fn with_library(flags: &str) -> Scratch {
    let scratch = with_programs(&["odd_places"]);
    compile(&scratch, "odd_places", &format!("-shared -fPIC -g -DWORK=1000000 -o work.so {flags}"));
    scratch
}

/// The samples below `run` and outside the C library, with each sampler, both launching and attaching.
fn recordings(scratch: &Scratch, arguments: &str, length: u32) -> Vec<(String, Vec<Value>)> {
    let mut recordings = Vec::new();
    for sampler in SAMPLERS {
        let record = format!("exec \"$RECORDER\" -q -F 999 --sampler {sampler} -o {sampler}");
        succeed(&mut unprivileged(scratch, &format!("{record}-launch -- ./odd_places {arguments} {length}")));

        let program =
            Running::start(&mut unprivileged(scratch, &format!("exec ./odd_places {arguments} 1e6")));
        let line = format!("echo $$; {record}-attach -p {}", program.program);
        let mut recorder = Running::start(&mut unprivileged(scratch, &line));
        eventually(|| scratch.path(&format!("{sampler}-attach")).exists());
        program.let_work(400.0);
        recorder.signal(Signal::SIGINT);
        assert_eq!(recorder.status(), Some(0));

        for file in [format!("{sampler}-launch"), format!("{sampler}-attach")] {
            let mut samples = scratch.samples(&file, &[]);
            let is_elsewhere =
                |module: &Value| ["odd_places", "libc.so.6", "[vdso]"].iter().any(|it| module == it);
            samples.retain(|sample| {
                let leaf = sample["frames"].as_array().unwrap().first();
                leaf.is_some_and(|leaf| leaf["kernel"] == false && !is_elsewhere(&leaf["module"]))
            });
            assert!(samples.len() >= 30, "{arguments}, {file}: only {} samples", samples.len());
            recordings.push((format!("{arguments}, {file}"), samples));
        }
    }
    recordings
}

#[track_caller]
fn assert_named(scratch: &Scratch, arguments: &str, module: &str) {
    for (how, samples) in recordings(scratch, arguments, 400) {
        let is_right = |sample: &&Value| {
            let in_module = sample["frames"][0]["module"].as_str().is_some_and(|it| it.starts_with(module));
            chain(sample).ends_with(&NAMED) && sample["end"] == "root" && in_module
        };
        // The loader gets a few.
        let wrong: Vec<_> = samples.iter().filter(|sample| !is_right(sample)).collect();
        assert!(
            wrong.len() * 10 <= samples.len(),
            "{how}: {} of {}: {}",
            wrong.len(),
            samples.len(),
            wrong[wrong.len() / 2]
        );
    }
}

#[test]
fn code_that_is_copied_for_huge_pages_stays_its_files() {
    // These linkers put the code in the middle, first, and on pages that it shares with data.
    for (place, flags) in
        [("copy", ""), ("mremap", "-fuse-ld=lld"), ("copy-in-file", "-Wl,-z,noseparate-code")]
    {
        assert_named(&with_library(&format!("{HIDDEN} {flags}")), &format!("{place} ./work.so"), "work.so");
    }
}

/// The kernel announces nothing when the code arrives, so it takes a while to be noticed.
#[test]
fn a_copy_is_found_in_memory_that_was_executable_while_still_empty() {
    for (how, samples) in recordings(&with_library(HIDDEN), "late-copy ./work.so", 2000) {
        let named = samples.iter().filter(|sample| chain(sample).ends_with(&NAMED)).count();
        assert!(named * 3 > samples.len(), "{how}: {named} of {}", samples.len());
    }
}

#[test]
fn other_code_in_its_place_gets_none_of_its_names() {
    let scratch = with_library("");
    compile(&scratch, "odd_places", "-shared -fPIC -DWORK=1000001 -o other.so");
    for (how, samples) in recordings(&scratch, "other-code ./work.so", 400) {
        assert!(samples.iter().all(|sample| !chain(sample).contains(&"leaf")), "{how}");
    }
}

#[test]
fn a_library_inside_another_file_has_names_and_lines() {
    let scratch = with_library(&format!("{HIDDEN} -nostdlib -Wl,-e,outer"));
    scratch.shell("echo data >plain; cp odd_places program; truncate -s 1M plain program");
    scratch.shell("cat work.so | tee -a plain >>program; rm work.so");
    for archive in ["plain", "program"] {
        assert_named(&scratch, &format!("archive {archive}"), &format!("{archive}@0x100000"));
        let samples = scratch.samples("perf-launch", &[]);
        let leaf =
            samples.iter().map(|it| &it["frames"][0]).find(|frame| frame["function"] == "leaf").unwrap();
        assert!(leaf["file"].as_str().unwrap().ends_with("odd_places.c"), "{leaf}");
    }
}

#[test]
fn a_library_in_a_memfd_has_all_its_names_while_that_is_open() {
    assert_named(&with_library(HIDDEN), "memfd work.so", "memfd:plugin");
}

#[test]
fn a_library_that_is_only_in_memory_has_its_exported_names() {
    assert_named(&with_library(""), "closed-memfd work.so", "memfd:plugin");
    assert_named(&with_library("-fuse-ld=lld -Wl,--build-id=none"), "deleted work.so", "deleted-");
}

#[test]
fn a_library_without_section_headers_has_its_exported_names_and_is_no_root() {
    let scratch = with_library("-Wl,-e,outer,--hash-style=sysv");
    let script = repository("recorder/tests/cases/no-section-headers/behead.py");
    scratch.shell(&format!("mv work.so app; python3 '{}'", script.display()));
    assert_named(&scratch, "file ./app", "app");
}
