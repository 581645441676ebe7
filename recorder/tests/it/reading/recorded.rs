//! `report` and `info` on real recordings, checked against the exported samples.

use super::*;
use crate::support::chain;

fn weight_of(samples: &[Value], test: impl Fn(&[&str]) -> bool) -> u64 {
    samples
        .iter()
        .filter(|sample| test(&chain(sample)))
        .map(|sample| sample["weight_ns"].as_u64().unwrap())
        .sum()
}

fn line_of(marker: &str) -> usize {
    PROGRAM.lines().position(|line| line.contains(marker)).unwrap() + 1
}

#[test]
fn totals_equal_those_of_the_samples_under_every_filter() {
    let scratch = Scratch::default();
    record(&scratch, "-g", "");
    let middle = scratch.samples("recording.spool", &[])[100]["time_ns"].clone();
    for filter in [
        "--process app",
        "--thread sidekick",
        "--focus render",
        "--no-inline",
        &format!("--time {middle}ns.."),
    ] {
        let samples = scratch.samples("recording.spool", &filter.split(' ').collect::<Vec<_>>());
        let report = json(&scratch, &format!("report recording.spool {filter}"));
        assert_eq!(
            (&report["samples"], &report["total"]),
            (&samples.len().into(), &weight_of(&samples, |_| true).into()),
            "{filter}"
        );
        assert_eq!(
            named(&report["functions"], "render")["total"],
            weight_of(&samples, |chain| chain.contains(&"render")),
            "{filter}"
        );
        assert_eq!(
            json(&scratch, &format!("info recording.spool {filter}"))["samples"],
            samples.len(),
            "{filter}"
        );
    }

    let samples = scratch.samples("recording.spool", &[]);
    let walk = weight_of(&samples, |chain| chain.contains(&"walk"));
    let total_of = |options: &str, function, field: &str| {
        named(&json(&scratch, &format!("report recording.spool {options}"))["functions"], function)[field]
            .clone()
    };
    assert!(walk > 0);
    assert_eq!(total_of("--inverted", "walk", "total"), walk, "recursion counts once");
    assert_eq!(total_of("--collapse walk", "walk", "self"), walk);
    assert_eq!(
        total_of("--drop helper", "render", "total"),
        weight_of(&samples, |c| c.contains(&"walk") && c.contains(&"render"))
    );
    assert_eq!(
        total_of("--collapse render --merge render", "walk", "self"),
        walk,
        "transforms apply as typed"
    );
    assert_ne!(total_of("--merge render --collapse render", "walk", "self"), walk);
}

#[test]
fn a_function_shows_its_callers_lines_and_instructions() {
    let scratch = Scratch::default();
    record(&scratch, "-g", "");
    let render = &json(&scratch, "report recording.spool --function render")["functions"][0];
    let callers = ["walk", "helper"].map(|caller| number(&named(&render["callers"], caller)["total"]));
    assert_eq!(callers[0] + callers[1], number(&render["total"]));
    assert_eq!(render["callees"][0]["function"], "spin");

    let parse = &json(&scratch, "report recording.spool --function parse --assembly")["functions"][0];
    let lines = parse["lines"].as_array().unwrap();
    let share = |marker| {
        number(&lines.iter().find(|row| row["line"] == line_of(marker)).unwrap()["self"])
            / number(&parse["total"])
    };
    assert!(share("the call in parse") > 0.8 && share("the hot line") > 0.8, "{parse:#}");
    let instructions = parse["instructions"].as_array().unwrap();
    assert_eq!(instructions.iter().map(|row| number(&row["total"])).sum::<f64>(), number(&parse["total"]));
    assert!(instructions.iter().any(|row| row["text"].as_str().unwrap().contains("<clock_gettime@plt>")));

    assert_eq!(json(&scratch, "report recording.spool --lines")["lines"][0]["line"], line_of("the hot line"));
    assert!(text(&scratch, "report recording.spool --function parse").contains("/* the hot line */"));
    scratch.shell("mkdir moved; mv app.c moved");
    assert!(text(&scratch, "report recording.spool --function parse").contains("--source-root"));
    assert!(text(&scratch, "report recording.spool --lines --source-root moved").contains("sink += i"));
    scratch.shell("touch -d tomorrow app.c");
    assert!(
        text(&scratch, "report recording.spool --function parse").contains("has changed since the build")
    );
}

#[test]
fn waiting_and_wall_time_are_measures() {
    let scratch = Scratch::default();
    record(&scratch, "-g", "--off-cpu");
    let [cpu, waiting, wall] = ["cpu", "waiting", "wall"]
        .map(|key| json(&scratch, &format!("report recording.spool --measure {key}")));
    assert_eq!(number(&cpu["total"]) + number(&waiting["total"]), number(&wall["total"]));
    assert!(number(&named(&waiting["functions"], "nap")["total"]) > 200e6, "{waiting:#}");
    let report = text(&scratch, "report recording.spool");
    assert!(report.split_once("Waiting").unwrap().1.contains("nap"), "{report}");
}

#[test]
fn counted_events_are_not_shown_as_time() {
    let scratch = Scratch::default();
    scratch.shell("$RECORDER -q -e page-faults -- python3 -c 'for _ in range(8): b\"x\" * 50_000_000'");
    let report = json(&scratch, "report recording.spool");
    assert_eq!((&report["measure"], &report["unit"]), (&"page-faults".into(), &"count".into()));
    let report = text(&scratch, "report recording.spool");
    assert!(report.contains(" page-faults in ") && !report.contains("of CPU time"), "{report}");
}

#[test]
fn info_gives_ends_modules_and_the_setting_for_line_tables() {
    let scratch = Scratch::default();
    record(&scratch, "", "");
    let info = scratch.info("recording.spool", &[]);
    let ends = info["ends"].as_object().unwrap();
    assert_eq!((ends.len(), ends.values().map(number).sum::<f64>()), (11, number(&info["samples"])));
    assert!(number(&info["steps"]["cfi"]) > number(&info["samples"]) && number(&info["duration_ns"]) > 0.0);
    let is_app = |module: &&Value| module["path"].as_str().unwrap().ends_with("/app");
    let app = |info: &Value| info["modules"].as_array().unwrap().iter().find(is_app).unwrap().clone();
    assert_eq!((&app(&info)["found"], app(&info)["build_id"].is_string()), (&true.into(), true));
    assert_eq!(app(&scratch.info("recording.spool", &["--no-system-binaries"]))["found"], false);
    for command in ["info", "report"] {
        let shown = text(&scratch, &format!("{command} recording.spool"))
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        assert!(
            shown.contains("are complete")
                && shown.contains("app has no line tables")
                && shown.contains("compile with -g"),
            "{shown}"
        );
    }
}

#[test]
fn cut_stacks_come_with_their_place_and_remedy() {
    let scratch = Scratch::default();
    record(&scratch, "", "--no-embed");
    let report = text(&scratch, "report recording.spool --no-system-binaries");
    assert!(
        report.contains("missing-binary: ")
            && report.contains("ending at app+0x")
            && report.contains("--binaries"),
        "{report}"
    );
}
