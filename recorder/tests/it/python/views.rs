//! What reports, comparisons, exports and shared files make of Python functions.

use super::*;

const LOOP: &str = "_PyEval_EvalFrameDefault";

fn report(scratch: &Scratch, arguments: &[&str]) -> Value {
    serde_json::from_str(&scratch.recorder(&[&["report", "--json"], arguments].concat())).unwrap()
}

fn row<'a>(report: &'a Value, function: &str) -> Option<&'a Value> {
    report["functions"].as_array().unwrap().iter().find(|row| row["function"] == function)
}

fn share(report: &Value, function: &str, cost: &str) -> f64 {
    let row = row(report, function).unwrap_or_else(|| panic!("no {function} in {report:#}"));
    row[cost].as_f64().unwrap() / report["total"].as_f64().unwrap()
}

#[test]
fn the_interpreter_is_folded_unless_it_is_asked_for() {
    let scratch = record("", &python("3.13"), "allocate");
    scratch.shell("$RECORDER share recording.spool -o shared.spool");
    for file in [FILE, "shared.spool"] {
        let folded = report(&scratch, &[file]);
        assert!(row(&folded, LOOP).is_none() && share(&folded, "allocate", "self") > 0.6);
        assert!(share(&report(&scratch, &[file, "--interpreter-frames"]), LOOP, "total") > 0.9);
        let focused = report(&scratch, &[file, "--focus", "builtin_sorted"]);
        assert!(share(&focused, "builtin_sorted", "self") > 0.3 && row(&focused, LOOP).is_none());
        assert!(scratch.recorder(&["report", file, "--function", "builtin_sorted"]).contains("Callers"));
        assert!(!scratch.recorder(&["export", file, "--format", "folded"]).contains(LOOP));
        assert!(time_under(&scratch.samples(file, &[]), &["allocate", LOOP, "builtin_sorted"]) > 0.0);
    }
    assert_eq!(scratch.samples(FILE, &[]), scratch.samples("shared.spool", &[]));
}

#[test]
fn only_my_code_leaves_the_users_files() {
    for python in [SYSTEM.into(), python("3.12")] {
        let scratch = record("", &python, "family");
        let folded = scratch.recorder(&["export", FILE, "--format", "folded", "--own-code"]);
        let own = [
            "<module> (kinds.py)",
            "<module> (<string>)",
            "family",
            "in_fork",
            "in_spawn",
            "in_subprocess",
            "spin",
            "[other code]",
            UNREAD,
        ];
        let mut frames = folded.lines().flat_map(|line| line.rsplit_once(' ').unwrap().0.split(';'));
        assert!(
            frames.all(|frame| own.contains(&frame)) && folded.contains("family;in_fork;spin"),
            "{folded}"
        );
    }
}

#[test]
fn a_line_has_the_interpreters_work_and_its_text_only_while_that_is_unchanged() {
    let scratch = record("", SYSTEM, "lines");
    let hot = "for number in range(150_000)";
    let shown = scratch.recorder(&["report", FILE, "--function", "lines"]);
    let line = shown.lines().find(|line| line.contains(hot)).unwrap_or_else(|| panic!("{shown}"));
    let shares: Vec<f64> = line.split('%').filter_map(|share| share.trim().parse().ok()).collect();
    assert!(shares[0] > 50.0 && shares[1] > 0.8 * shares[0], "{shown}");
    assert!(scratch.recorder(&["report", FILE, "--lines"]).contains(hot));

    scratch.shell("$RECORDER share recording.spool --sources -o shared.spool; echo >>kinds.py");
    assert!(scratch.recorder(&["report", "shared.spool", "--lines"]).contains(hot));
    assert!(!scratch.recorder(&["report", FILE, "--function", "lines"]).contains(hot));
    let rooted = scratch.recorder(&["report", FILE, "--function", "lines", "--source-root", "."]);
    assert!(rooted.contains(hot) && rooted.contains("has changed"), "{rooted}");
}

#[test]
fn a_comparison_names_the_function_that_grew_even_in_another_folder() {
    let scratch = programs();
    scratch.shell(&format!(
        "mkdir old new; cp kinds.py old; sed 's/^def in_spawn():/&\\n    spin(0.6)/' kinds.py >new/kinds.py
         for side in old new; do $RECORDER -o $side.spool -- {SYSTEM} $side/kinds.py family; done"
    ));
    let diff: Value =
        serde_json::from_str(&scratch.recorder(&["diff", "old.spool", "new.spool", "--json"])).unwrap();
    let growth = |function| {
        let total = |side: &str| row(&diff, function).map_or(0.0, |row| row[side]["total"].as_f64().unwrap());
        (total("after") - total("before")) / 1e6
    };
    assert!((450.0..800.0).contains(&growth("in_spawn")) && growth("in_fork").abs() < 100.0, "{diff:#}");
    assert!(!diff["functions"].to_string().contains("/kinds.py"), "{diff:#}");
}

#[test]
fn the_unread_start_of_a_short_script_does_not_stop_the_gate() {
    let scratch = programs();
    scratch.shell(&format!(
        "for run in 1 2 3 4 5 6; do $RECORDER -o $run.spool -- {} -c 'import kinds; kinds.spin(0.1)'; done
         $RECORDER diff --before [135].spool --after [246].spool --threshold 100%",
        python("3.14")
    ));
    assert!(!scratch.recorder(&["report", "1.spool"]).contains("cost more than is shown"));
}

#[test]
fn redaction_leaves_names_and_no_folders() {
    let scratch = programs();
    scratch.shell(&format!(
        "mkdir SECRET; mv kinds.py SECRET; $RECORDER --off-cpu -- {SYSTEM} SECRET/kinds.py waits
         $RECORDER share recording.spool --redact -o shared.spool"
    ));
    let strings = |file| scratch.recorder(&["info", file, "--strings"]);
    assert!(strings(FILE).contains("/SECRET/kinds.py") && strings(FILE).contains("rival"));
    assert!(!strings("shared.spool").contains("SECRET") && !strings("shared.spool").contains("/python3"));
    for options in [&["-e", "wall"][..], &["-e", "wall", "--own-code"]] {
        let [before, after] =
            [FILE, "shared.spool"].map(|file| report(&scratch, &[&[file], options].concat()));
        for function in ["rival", "[waiting for the GIL]", "doze"] {
            assert_eq!(share(&before, function, "self"), share(&after, function, "self"));
        }
    }
}
