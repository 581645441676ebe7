//! `recorder doctor`.

use super::built;
use crate::support::RECORDER;

#[track_caller]
fn check(build: &str, present: &[&str], absent: &[&str]) {
    let report = built(build).recorder(&["doctor", "app"]);
    present.iter().for_each(|text| assert!(report.contains(text), "no {text:?} in\n{report}"));
    absent.iter().for_each(|text| assert!(!report.contains(text), "{text:?} in\n{report}"));
}

#[test]
fn a_good_binary_gets_no_advice() {
    check(
        "gcc -g -fno-omit-frame-pointer -Wl,--build-id=0x1234abcd -o app main.c other.c",
        &["1234abcd", "x86-64", "from .symtab", "2 units of DWARF 5, in the file itself"],
        &["compile with", "lacks"],
    );
}

#[test]
fn a_stripped_binary_without_cfi_gets_remedies() {
    check(
        "g++ -O2 -s -fno-exceptions -fno-asynchronous-unwind-tables -Wl,--build-id=none -o app names.cpp",
        &["--build-id", "none for", "-fasynchronous-unwind-tables", "it is stripped", "compile with -g"],
        &["units of DWARF"],
    );
}

#[test]
fn missing_split_units_are_named() {
    check(
        "gcc -g -gsplit-dwarf -c main.c other.c; gcc -o app main.o other.o; rm other.dwo",
        &["/main.dwo", "lacks other.dwo"],
        &[],
    );
}

#[test]
fn inlined_calls_without_names_are_pointed_out() {
    let build = "gcc -O2 -g -flto -o app names.cpp -DINLINE -lstdc++";
    check(build, &[], &["lacks names"]);
    check(&format!("{build} -gsplit-dwarf"), &["lacks names", "-flto"], &[]);
}

#[test]
fn the_standard_librarys_dwarf_is_not_taken_for_the_programs() {
    check("rustc -O -o app chain.rs", &["none for chain::main", "debug = \"limited\""], &[]);
    check("rustc -O -Cdebuginfo=limited -o app chain.rs", &["Lines"], &["debug = \"limited\""]);
}

#[test]
fn the_machine_is_examined_by_default() {
    assert!(built("").recorder(&["doctor"]).contains("Sampler"));
}

#[test]
fn other_files_are_refused_in_one_line() {
    let scratch = built("mkfifo pipe");
    for (name, cause) in
        [("main.c", "not an ELF file"), ("pipe", "pipe"), (".", "folder"), ("absent", "No such")]
    {
        let output = scratch.command(RECORDER).args(["doctor", name]).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert_eq!((output.status.code(), message.lines().count()), (Some(1), 1));
        assert!(message.starts_with(&format!("recorder: {name}: ")) && message.contains(cause), "{message}");
    }
}
