//! What `report` says of a recording that is less than it seems, in each of its forms.

use super::*;

const FORMS: [&str; 4] = ["", " --inverted", " --lines", " --function parse"];

fn has_warning(report: &Value, part: &str) -> bool {
    report["warnings"].as_array().unwrap().iter().any(|text| text.as_str().unwrap().contains(part))
}

#[test]
fn every_form_of_report_has_the_warnings_and_the_share_of_complete_stacks() {
    let scratch = Scratch::default();
    record(&scratch, "-g", "");
    // The stacks of a long run are stitched. Those of brief ones stay cut.
    scratch.shell(
        "$RECORDER -q -o bad.spool --stack-size 16 -- \
           sh -c './app; for n in $(seq 200); do /bin/true; done; kill -ABRT $$' || true",
    );
    for form in FORMS {
        let good = json(&scratch, &format!("report recording.spool{form}"));
        assert!(number(&good["complete"]) > 0.95, "{form}: {}", good["complete"]);
        assert!(!has_warning(&good, "cut short") && !has_warning(&good, "failed"), "{}", good["warnings"]);

        let (bad, printed) = (
            json(&scratch, &format!("report bad.spool{form}")),
            text(&scratch, &format!("report bad.spool{form}")),
        );
        assert!(number(&bad["complete"]) < 0.05, "{form}: {}", bad["complete"]);
        assert!(number(&bad["stitched"]) > 0.1 && number(&good["stitched"]) < 0.05, "{form}: {bad}");
        for part in ["stacks are cut short", "crashed with SIGABRT"] {
            assert!(has_warning(&bad, part) && printed.contains(part), "{form}: {}", bad["warnings"]);
        }
    }
}

#[test]
fn filters_that_leave_nothing_together_are_an_error() {
    let scratch = Scratch::default();
    record(&scratch, "-g", "");
    for form in ["", " --json", " --lines"] {
        let outcome = run(&scratch, &format!("report recording.spool --focus parse --drop parse{form}"));
        assert_eq!((outcome.status.code(), outcome.stdout.len()), (Some(1), 0), "{form}");
        assert!(String::from_utf8_lossy(&outcome.stderr).contains("leave no samples"), "{form}");
    }
}

#[test]
fn a_filter_keeps_the_note_about_missing_time() {
    let scratch = Scratch::default();
    record(&scratch, "-g", "");
    // At this rate, none of the short processes lives long enough to be sampled.
    let script = "./app; for i in $(seq 1500); do /bin/true; done";
    scratch.recorder(&["-q", "-F", "99", "--", "sh", "-c", script]);
    assert!(has_warning(&json(&scratch, "report recording.spool"), "Samples cover"));
    for filter in ["--process app", "--time 10ms.."] {
        let report = json(&scratch, &format!("report recording.spool {filter}"));
        assert!(has_warning(&report, "In the whole run, samples cover"), "{filter}: {}", report["warnings"]);
    }
}

#[test]
fn a_file_that_was_saved_with_a_filter_says_so() {
    let scratch = Scratch::default();
    record(&scratch, "-g", "");
    scratch.shell("$RECORDER share recording.spool --drop parse -o part.spool");
    scratch.shell("$RECORDER share recording.spool -o whole.spool");
    for command in ["report", "info"] {
        assert!(has_warning(&json(&scratch, &format!("{command} part.spool")), "saved with a filter"));
        assert!(
            text(&scratch, &format!("{command} part.spool --time ..400ms")).contains("saved with a filter")
        );
        assert!(!has_warning(&json(&scratch, &format!("{command} whole.spool --time ..400ms")), "filter"));
    }
}

#[test]
fn folded_stacks_are_not_said_to_be_complete() {
    let scratch = Scratch::default();
    scratch.write("stacks", "main;parse 900\n[unknown];read 100\n");
    assert_eq!(json(&scratch, "report stacks")["complete"], Value::Null);
    for command in ["report stacks", "info stacks"] {
        let shown = text(&scratch, command);
        assert!(
            shown.contains("1,000") && !shown.contains("complete") && !shown.contains("copies"),
            "{shown}"
        );
    }
}

#[test]
fn a_cut_file_is_not_said_to_have_lost_nothing() {
    let scratch = Scratch::default();
    record(&scratch, "", "");
    scratch.shell("head -c -5 recording.spool >cut");
    assert!(text(&scratch, "info recording.spool").contains("none lost"));
    assert!(!text(&scratch, "info cut").contains("none lost"));
}
