//! What the recorder says of a signal, and what `--catch-crash` keeps.

use super::*;
use crate::capture::unprivileged;
use crate::python::SYSTEM;

const FILE: &str = "recording.spool";
const SAMPLERS: [&str; 2] = ["perf", "ptrace"];

/// As an ordinary user. Returns the exit status and the summary.
fn record(scratch: &Scratch, options: &str, command: &str) -> (i32, String) {
    let line = format!("{SMALL_STACKS}; exec $RECORDER {options} -- {command}");
    let output = unprivileged(scratch, &line).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn an_end_by_signal_is_said_everywhere_and_told_from_an_exit() {
    let scratch = built(C);
    for (way, status, words) in [
        ("store", 139, "crashed with SIGSEGV"),
        ("terminated", 143, "ended by SIGTERM"),
        ("killed", 137, "ended by SIGKILL"),
    ] {
        let (found, summary) = record(&scratch, "", &format!("./crash {way}"));
        let signal = words.rsplit(' ').next().unwrap();
        assert_eq!((found, summary.contains("--catch-crash")), (status, way == "store"), "{summary}");
        assert_has(&summary, &[words]);
        for command in ["report", "info"] {
            assert_has(&scratch.recorder(&[command, FILE]), &[&format!("ended by {signal}")]);
        }
        scratch.recorder(&["share", FILE, "--redact", "-o", "shared.spool"]);
        assert_eq!(scratch.info("shared.spool", &[])["runs"][0]["signal"], signal);
        assert_has(&refusal(&scratch, &["stacks", FILE]), &[words, "--catch-crash"]);
    }
    let (status, summary) = record(&scratch, "--catch-crash", "./crash exit-139");
    assert!(status == 139 && !summary.contains("SIGSEGV"), "{summary}");
    assert_eq!(scratch.info(FILE, &[])["runs"][0]["signal"], Value::Null);
}

#[test]
fn each_kind_of_crash_is_caught_with_either_sampler() {
    let scratch = built(C);
    for sampler in SAMPLERS {
        for crash @ (way, signal, _) in CRASHES {
            let idlers = if way.starts_with("store") { 3 } else { 0 };
            let (status, summary) = record(
                &scratch,
                &format!("--sampler {sampler} --catch-crash"),
                &format!("./crash {way} {idlers}"),
            );
            assert_eq!(status, if signal == "SIGSEGV" { 139 } else { 134 });
            assert_has(&summary, &[signal, "recorder stacks"]);
            let found = stacks(&scratch, &[FILE]);
            assert_crash(&found, crash);
            let idle = threads(&found)
                .iter()
                .filter(|it| it["name"] == "idler" && functions_in(it, "crash") == "idle");
            assert_eq!(idle.count(), idlers);
        }
    }
}

#[test]
fn a_crash_adds_nothing_to_the_samples_and_needs_no_binary() {
    let scratch = built(C);
    let (_, summary) = record(&scratch, "--catch-crash", "./crash store 20");
    let samples = scratch.samples(FILE, &[]).len();
    assert_has(&summary, &[&format!(": {samples} sample")]);
    assert_eq!(scratch.info(FILE, &[])["samples"], samples);
    let alone = stacks(&scratch, &[FILE, "--no-system-binaries"]);
    assert_crash(&alone, ("store", "SIGSEGV", "store act main _start"));
    assert_eq!((threads(&alone).len(), &alone["address"]), (21, &"0x8".into()));
}

#[test]
fn a_signal_that_is_handled_or_ignored_is_no_crash() {
    let scratch = built(C);
    for sampler in SAMPLERS {
        for command in ["./crash handled", "sh -c 'trap \"\" SEGV; kill -SEGV $$'", "sh -c 'yes | head -1'"] {
            let (status, summary) = record(&scratch, &format!("--sampler {sampler} --catch-crash"), command);
            assert!(status == 0 && !summary.contains("SIG"), "{command}: {summary}");
            assert_has(&refusal(&scratch, &["stacks", FILE]), &["holds no crash"]);
        }
    }
}

#[test]
fn the_crashes_of_children_follow_the_programs_own() {
    let scratch = built(C);
    let (status, summary) = record(&scratch, "--catch-crash", "sh -c './crash in-child; exec ./crash abort'");
    assert_eq!(status, 134);
    assert_has(&summary, &["The program crashed with SIGABRT", ") crashed with SIGSEGV"]);
    let found = stacks(&scratch, &[FILE]);
    assert_crash(&found, CRASHES[2]);
    assert_crash(&found["others"][0], CRASHES[0]);
    assert_crash(&stacks(&scratch, &[FILE, "--process", &found["others"][0]["pid"].to_string()]), CRASHES[0]);
}

#[test]
fn any_fatal_signal_shows_where_the_program_was() {
    let scratch = built(C);
    assert_eq!(record(&scratch, "--catch-crash", "./crash terminated").0, 143);
    assert_crash(&stacks(&scratch, &[FILE]), ("terminated", "SIGTERM", "act main _start"));
}

#[test]
fn a_crash_that_was_not_caught_has_its_reason() {
    let scratch = built(C);
    let aborts_when_told = r#"sh -c 'trap "kill -ABRT $$" TERM; while :; do sleep .05; done'"#;
    for (options, command, reason) in [
        ("--catch-crash", "./crash killed", "cannot be caught"),
        ("--catch-crash", "./crash undumpable", "with sudo"),
        ("--catch-crash -d 0.5", aborts_when_told, "after the recording had ended"),
    ] {
        assert_has(&record(&scratch, options, command).1, &[reason]);
    }
}

#[test]
fn of_two_crashes_at_once_the_caught_one_ends_the_program() {
    let scratch = built(C);
    for sampler in SAMPLERS.repeat(15) {
        let status = record(&scratch, &format!("--catch-crash --sampler {sampler}"), "./crash twice").0;
        assert_eq!(stacks(&scratch, &[FILE])["signal_number"], status - 128);
    }
}

#[test]
fn a_caught_python_has_its_frames_and_its_source() {
    let scratch = built("");
    record(&scratch, "--catch-crash", &format!("{SYSTEM} crash.py"));
    assert_eq!(python_calls(&stacks(&scratch, &[FILE])), ["peek:16 main:24 <module>:27", "wait:9"]);
    assert_has(&scratch.recorder(&["stacks", FILE]), &["> 16"]);
}

#[test]
fn a_cause_is_named_only_on_evidence() {
    let scratch = built(C);
    record(&scratch, "--catch-crash", "./crash overrun");
    assert_has(stacks(&scratch, &[FILE])["cause"].as_str().unwrap(), &["does not permit"]);
    record(&scratch, "--catch-crash", "./crash sent-again");
    let found = stacks(&scratch, &[FILE]);
    assert_eq!((&found["address"], &found["instruction"]), (&"0x8".into(), &Value::Null));
    assert_eq!(functions_in(&threads(&found)[0], "crash"), "send_again poke store act main _start");
    record(&scratch, "--catch-crash", "yes | true");
    let found = stacks(&scratch, &[FILE]);
    assert_eq!((&found["signal"], &found["cause"]), (&"SIGPIPE".into(), &Value::Null));
}

#[test]
#[ignore = "needs root"]
fn the_first_process_of_a_container_dies_of_its_faults_and_of_nothing_else() {
    let scratch = built(C);
    for options in ["--catch-crash", "--sampler ptrace", "--sampler ptrace --catch-crash"] {
        let contained = |way| {
            let line = format!("exec $RECORDER -d 60 {options} -- unshare -pf --kill-child ./crash {way}");
            let output =
                scratch.command("sh").env("RECORDER", RECORDER).args(["-c", &line]).output().unwrap();
            (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
        };
        assert_eq!(contained("store").0, 139);
        if options.ends_with("--catch-crash") {
            // `unshare` passes the signal on by sending it to itself.
            assert_crash(&stacks(&scratch, &[FILE])["others"][0], CRASHES[0]);
        }
        let (status, summary) = contained("terminated");
        assert!(status == 0 && !summary.contains("SIG"), "{summary}");
    }
}
