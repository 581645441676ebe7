//! `diff` as a gate, on real runs.

use super::*;

fn built() -> Scratch {
    let scratch = Scratch::default();
    scratch.write("gate.c", include_str!("gate.c"));
    scratch.shell("cc -O2 -g gate.c -o gate");
    scratch
}

/// The exit status, and the JSON.
fn diff(scratch: &Scratch, arguments: &str) -> (i32, Value) {
    let output = run(scratch, &format!("diff {arguments} --json"));
    let json = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    (output.status.code().unwrap(), json)
}

fn flaws(diff: &Value) -> Vec<String> {
    let describe = |flaw: &Value| format!("{} {}", flaw["kind"], flaw["side"]).replace('"', "");
    diff["flaws"].as_array().unwrap().iter().map(describe).collect()
}

#[test]
fn longer_sleeps_are_a_regression_of_the_function_that_sleeps() {
    let scratch = built();
    for sampler in ["perf", "ptrace"] {
        let record = format!("$RECORDER -q --off-cpu --sampler {sampler}");
        scratch.shell(&format!("{record} -o before -- ./gate 20 60; {record} -o after -- ./gate 20 120"));
        for measure in ["waiting", "wall"] {
            let (status, found) = diff(&scratch, &format!("before after -e {measure} --threshold 5%"));
            let first = &found["functions"][0];
            assert_eq!((status, &first["function"]), (3, &"query".into()), "{found:#}");
            let growth = number(&first["after"]["total"]) - number(&first["before"]["total"]);
            assert!((450e6..750e6).contains(&growth), "{found:#}");
        }
    }
}

#[test]
fn a_pprof_file_compares_with_its_recording_in_each_measure() {
    let scratch = built();
    scratch.shell(
        "$RECORDER -q --off-cpu -o run -- ./gate 20 20; $RECORDER export run --format pprof -o run.pb
         $RECORDER share run.pb -o shared.spool; $RECORDER export run -e cpu --format pprof -o cpu.pb
         CGO_ENABLED=0 go tool pprof -proto -output merged.pb run.pb",
    );
    for (file, measure) in ["run.pb", "shared.spool", "merged.pb"]
        .into_iter()
        .flat_map(|file| ["cpu", "waiting", "wall", "off_cpu"].map(|it| (file, it)))
    {
        let compared = diff(&scratch, &format!("{file} run -e {measure}")).1;
        assert_eq!(compared["before"], compared["after"], "{compared:#}");
        let warnings = compared["warnings"].to_string();
        assert!(warnings.contains("samplers differ") && !warnings.contains("--off-cpu"), "{warnings}");
        let samples = |file| json(&scratch, &format!("report {file} -e {measure}"))["samples"].clone();
        assert_eq!(samples(file), samples("run"), "{measure}");
    }
    let refusal = String::from_utf8(run(&scratch, "report cpu.pb -e waiting").stderr).unwrap();
    assert!(refusal.contains("only of cpu") && !refusal.contains("--off-cpu"), "{refusal}");
}

#[test]
fn several_pprof_files_show_longer_waits_and_claim_no_more_than_they_have() {
    let scratch = built();
    scratch.shell(
        "for run in a1 a2 a3 b1 b2 b3; do
            case $run in a*) nap=20;; b*) nap=60;; esac
            $RECORDER -q --off-cpu -o $run.spool -- ./gate 1 $nap; $RECORDER export $run.spool --format pprof -o $run
         done
         $RECORDER merge a1.spool b1 -o both.spool",
    );
    let (status, found) = diff(&scratch, "--before a1 a2 a3 --after b1 b2 b3 -e waiting --threshold 5%");
    assert_eq!((status, &found["functions"][0]["function"]), (3, &"query".into()), "{found:#}");
    assert!(diff(&scratch, "a1 b1 -e waiting").1["warnings"].to_string().contains("taken as chance"));

    let blocked = |file| json(&scratch, &format!("report {file} -e blocked"))["total"].clone();
    assert_eq!(blocked("both.spool"), blocked("a1.spool"));
    assert!(json(&scratch, "report a1 -e waiting")["blocked"].is_null());
    assert!(!text(&scratch, "export a1 --format samples").contains("cause"));
    for (option, refusal) in [("--waits", "no single waits"), ("--time 0..10ms", "no times")] {
        let said = String::from_utf8(run(&scratch, &format!("report a1 {option}")).stderr).unwrap();
        assert!(said.contains(refusal), "{said}");
    }
}

#[test]
fn a_crash_or_a_cut_file_fails_the_gate_and_says_why() {
    let scratch = built();
    scratch.shell(
        "ulimit -c 0; $RECORDER -q -o good -- ./gate 200 0; $RECORDER -q -o crashed -- ./gate 100 0 abort || true
         head -c -5 good >cut; $RECORDER share cut -o shared.spool",
    );
    for (files, flaw) in [
        ("good crashed", "failed after"),
        ("crashed good", "failed before"),
        ("--before good --after good crashed", "failed after"),
        ("good cut", "incomplete after"),
        ("good shared.spool", "incomplete after"),
    ] {
        let (status, found) = diff(&scratch, &format!("{files} --threshold 5%"));
        assert_eq!((status, flaws(&found)), (4, vec![flaw.into()]), "{files}");
        assert_eq!((&found["verdict"], &found["regression"]), (&"untrustworthy".into(), &false.into()));
        let (status, found) = diff(&scratch, files);
        assert_eq!((status, &found["warnings"][0]), (0, &found["flaws"][0]["text"]));
    }
    let shown = String::from_utf8(run(&scratch, "diff good crashed --threshold 5%").stdout).unwrap();
    assert!(shown.contains("Failed:") && shown.contains("SIGABRT") && !shown.contains("Passed"), "{shown}");
    for arguments in ["diff good crashed", "diff good crashed --threshold 5% --allow lost,failed"] {
        assert!(text(&scratch, arguments).contains("Warnings\n  The program crashed with SIGABRT"));
    }
}

#[test]
fn a_filter_does_not_hide_a_merged_run_that_failed() {
    let scratch = built();
    scratch.shell(
        "$RECORDER -q -o good -- ./gate 50 0; $RECORDER -q -o bad -- false || true
         $RECORDER merge good bad -o both.spool",
    );
    let output = run(&scratch, "diff good both.spool --process gate --threshold 5%");
    let errors = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code() == Some(1) && errors.contains("exit status 1 in run bad"), "{errors}");
    let output =
        run(&scratch, "diff both.spool both.spool --run good --run bad --process gate --threshold 5%");
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    assert_eq!(diff(&scratch, "both.spool both.spool --run good --process gate --threshold 5%").0, 0);
}

#[test]
fn a_saved_filter_is_a_flaw_and_one_given_to_diff_is_none() {
    let scratch = built();
    scratch.shell(
        "$RECORDER -q -o alone -- ./gate 200 0; $RECORDER -q -o under -- sh -c './gate 200 0; true'
         $RECORDER share alone --time ..100ms -o half.spool",
    );
    let (status, found) = diff(&scratch, "alone half.spool --threshold 5%");
    assert_eq!((status, flaws(&found)), (4, vec!["incomplete after".into()]));
    assert_eq!(diff(&scratch, "alone half.spool --time ..50ms --threshold 5%").0, 4);
    let (status, found) = diff(&scratch, "alone under --process gate --threshold 50%");
    assert!(status == 0 && !found["warnings"].to_string().contains("filter"), "{found:#}");
}

#[test]
fn a_run_that_was_stopped_on_purpose_has_not_failed() {
    let scratch = built();
    scratch.shell(
        "$RECORDER -q -o whole -- ./gate 100 0
         $RECORDER -q -d 0.5 -o timed -- ./gate 60000 0 || true
         $RECORDER -q -o polite -- sh -c 'trap exit TERM; ./gate 100 0; (kill $PPID) & while :; do :; done' || true
         ./gate 60000 0 & $RECORDER -q -d 0.5 -o attached -p $!; kill $!",
    );
    for file in ["timed", "polite", "attached"] {
        let (status, found) = diff(&scratch, &format!("{file} {file} --threshold 5%"));
        assert!(status == 0 && found["warnings"].to_string().contains("stopped every run"), "{found:#}");
        let (status, found) = diff(&scratch, &format!("{file} whole --threshold 5%"));
        assert_eq!((status, flaws(&found)), (4, vec!["stopped before".into()]), "{file}");
    }
}

#[test]
fn repeated_runs_count_alike_as_files_and_merged() {
    let scratch = Scratch::default();
    let parsing = [990, 1010, 1000, 1020, 980, 1490, 1510];
    for (name, parse) in ["a", "b", "c", "d", "e", "slow", "slower"].into_iter().zip(parsing) {
        scratch.write(name, format!("main;parse {parse}\nmain;render 1000\n"));
    }
    scratch.shell("$RECORDER merge a b -o two.spool; $RECORDER merge c d e -o three.spool");
    for files in ["--before a b --after c d e", "two.spool three.spool", "--before two.spool --after c d e"] {
        let (status, found) = diff(&scratch, &format!("{files} --threshold 5%"));
        assert_eq!((status, number(&found["before"]), number(&found["after"])), (0, 2000.0, 2000.0));
        assert_eq!(found["after_runs"][1], serde_json::json!({ "label": "d", "total": 2020 }));
        assert_eq!(
            (&found["functions"], &found["warnings"]),
            (&serde_json::json!([]), &serde_json::json!([]))
        );
    }
    let (status, found) = diff(&scratch, "--before two.spool three.spool --after slow slower --threshold 5%");
    let parse = named(&found["functions"], "parse");
    assert_eq!(
        (status, number(&parse["before"]["self"]), number(&parse["after"]["self"])),
        (3, 1000.0, 1500.0)
    );

    for usage in
        ["a", "--before a", "--after a", "a b --before c --after d", "a --after b", "a b --allow cut"]
    {
        assert_eq!(run(&scratch, &format!("diff {usage}")).status.code(), Some(2), "{usage}");
    }
}
