//! Programs that are hard to read.

use super::*;
use crate::capture::unprivileged;
use crate::support::succeed;

/// The versions whose frames and strings differ most.
fn pythons() -> [String; 4] {
    [python("3.9"), python("3.10"), SYSTEM.into(), python("3.14t")]
}

#[test]
fn each_line_has_its_share() {
    let source = include_str!("programs/kinds.py");
    let first = source.lines().position(|line| line.contains("150_000")).unwrap() + 1;
    for python in pythons().into_iter().chain(["3.12", "3.13", "3.14", "3.15"].map(python)) {
        let samples = record("", &python, "lines").samples(FILE, &[]);
        let frames = samples.iter().filter_map(|sample| python_frames(sample).pop());
        let frames: Vec<_> = frames.filter(|frame| frame["function"] == "lines").collect();
        assert!(frames.iter().all(|frame| frame["file"].as_str().unwrap().ends_with("/kinds.py")));
        let share =
            |line| frames.iter().filter(|frame| frame["line"] == line).count() as f64 / frames.len() as f64;
        assert!((0.65..0.88).contains(&share(first)) && share(first) + share(first + 1) > 0.98, "{python}");
    }
}

#[test]
fn names_may_have_any_letters() {
    for python in pythons() {
        let samples = record("", &python, "größe_計算_𐐀").samples(FILE, &[]);
        assert!(time_under(&samples, &["größe_計算_𐐀", "spin"]) > 200.0, "{python}");
    }
}

#[test]
fn deep_recursion_has_every_call() {
    for python in pythons() {
        let samples = record("", &python, "deep").samples(FILE, &[]);
        let depth = |sample| python_frames(sample).iter().filter(|it| it["function"] == "descend").count();
        let spinning = samples.iter().filter(|sample| chain(sample).contains(&"spin"));
        let depths: Vec<usize> = spinning.map(depth).collect();
        let count = |depth| depths.iter().filter(|&&other| other == depth).count();
        assert_eq!(count(3001) + count(301), depths.len(), "{python}");
        assert!(count(3001) > 200 && count(301) > 200, "{python}: {} and {}", count(3001), count(301));
    }
}

#[test]
fn code_that_takes_the_place_of_freed_code_has_its_own_name_file_and_lines() {
    for python in pythons() {
        let (samples, mut seen) = (record("", &python, "made").samples(FILE, &[]), 0);
        for frames in samples.iter().map(python_frames) {
            let [.., module, made] = frames[..] else { continue };
            let Some(number) = made["function"].as_str().unwrap().strip_prefix("made_") else { continue };
            let (file, first_line) = (format!("<file {number}>"), number.parse::<u64>().unwrap() - 999);
            assert!(made["file"] == file && module["file"] == file, "{python}: {frames:?}");
            assert!(made["line"].as_u64().is_none_or(|line| line - first_line <= 1), "{python}: {made}");
            seen += 1;
        }
        assert!(seen > 100, "{python}: {seen}");
    }
}

#[test]
fn children_have_their_functions_however_they_start() {
    for python in [python("3.9"), SYSTEM.into(), python("3.15")] {
        let samples = record("", &python, "family").samples(FILE, &[]);
        for child in ["in_fork", "in_spawn", "in_subprocess"] {
            assert!(time_under(&samples, &[child, "spin"]) > 230.0, "{python}: {child}");
        }
    }
}

#[test]
fn a_subinterpreter_runs_below_the_code_that_entered_it() {
    let samples = record("", &python("3.14"), "enters").samples(FILE, &[]);
    assert!(time_under(&samples, &["enters", "within"]) > 300.0);
    let place = |sample, name| chain(sample).iter().position(|it| *it == name);
    let order = |sample| [place(sample, "enters"), place(sample, "within")];
    assert!(
        samples.iter().map(order).all(|[outer, inner]| inner.is_none() || outer.is_some() && outer < inner)
    );
}

#[test]
fn a_native_thread_that_waits_for_the_gil_says_so() {
    let samples = record("--off-cpu", SYSTEM, "calls_in").samples(FILE, &["-e", "blocked"]);
    assert!(time_under(&samples, &["visit", "[waiting for the GIL]"]) > 200.0);
}

#[test]
fn trampolines_for_perf_hide_no_callers() {
    for (version, option) in [("3.12", "perf"), ("3.13", "perf_jit")] {
        let samples = record("--no-python", &format!("{} -X {option}", python(version)), "allocate");
        let samples = samples.samples(FILE, &[]);
        let pid = &samples[0]["pid"];
        for names in [format!("/tmp/perf-{pid}.map"), format!("/tmp/jit-{pid}.dump")] {
            let _ = std::fs::remove_file(names);
        }
        let has = |sample, start| chain(sample).iter().any(|name| name.starts_with(start));
        let inside = Vec::from_iter(samples.iter().filter(|it| has(it, "py::allocate:")));
        let whole = inside.iter().filter(|it| it["end"] == "root" && has(it, "py::<module>:")).count();
        assert!(
            inside.len() > 400 && whole * 100 >= inside.len() * 99,
            "{option}: {whole} of {}",
            inside.len()
        );
    }
}

#[test]
fn waits_have_their_functions_and_the_gil_has_its_name() {
    let check = |scratch: Scratch| {
        let samples = scratch.samples(FILE, &["-e", "blocked"]);
        let gil = |function| time_under(&samples, &[function, "[waiting for the GIL]"]);
        let report = scratch.recorder(&["report", FILE, "-e", "blocked"]);
        assert!((490.0..700.0).contains(&time_under(&samples, &["waits", "doze"])), "{report}");
        assert!(gil("rival") > 500.0 && gil("doze") + gil("Thread.join") < 100.0, "{report}");
    };
    check(record("--off-cpu", &python("3.9"), "waits"));
    check(record("--off-cpu", SYSTEM, "waits"));
    check(record("--off-cpu --sampler ptrace", &python("3.14"), "waits"));
    let scratch = programs();
    succeed(&mut unprivileged(&scratch, &format!("$RECORDER --off-cpu -- {SYSTEM} kinds.py waits")));
    check(scratch);
}

#[test]
fn without_python_functions_the_native_stacks_are_whole() {
    let note = "Python functions are not shown for python3.8: only usual builds of CPython 3.9 to 3.15";
    for (options, python, notes) in [("", python("3.8"), 1), ("--no-python", SYSTEM.into(), 0)] {
        let scratch = record(options, &python, "allocate");
        assert!(scratch.samples(FILE, &[]).iter().all(|sample| python_frames(sample).is_empty()));
        let said = String::from_utf8(scratch.read("said")).unwrap();
        assert_eq!(
            (said.matches(note).count(), said.matches("Python").count()),
            (notes, 2 * notes),
            "{said}"
        );
        assert!(scratch.recorder(&["report", FILE]).contains("_PyEval_EvalFrameDefault"));
    }
}
