use super::*;

#[test]
fn an_edit_and_a_rebuild_show_the_edited_function_first_and_no_other() {
    let scratch = Scratch::default();
    record(&scratch, "-g", "-o before.spool");
    record(&scratch, "-g -DPARSE_MS=700", "-o after.spool");
    let changed = |options: &str| {
        let diff = json(&scratch, &format!("diff before.spool after.spool{options}"));
        assert_eq!(diff["warnings"], serde_json::json!([]));
        diff["functions"].as_array().unwrap().iter().map(|row| row["function"].clone()).collect::<Vec<_>>()
    };
    // `spin` is inlined into `parse`, and is where the added time is spent.
    assert_eq!(changed(""), ["parse", "spin"]);
    assert_eq!(changed(" --no-inline"), ["parse"]);

    for (arguments, status) in [
        ("before.spool after.spool", 0),
        ("before.spool after.spool --threshold 10", 3),
        ("before.spool after.spool --threshold 10% --normalize --json", 3),
        ("before.spool after.spool --threshold 100ms", 3),
        ("before.spool after.spool --threshold 900%", 0),
        ("before.spool after.spool --threshold 0 --focus render", 0),
        ("after.spool before.spool --threshold 0", 0),
        ("after.spool after.spool --threshold 0", 0),
    ] {
        assert_eq!(run(&scratch, &format!("diff {arguments}")).status.code(), Some(status), "{arguments}");
    }
}

#[test]
fn growth_within_sampling_error_is_no_regression() {
    let scratch = Scratch::default();
    scratch.write("before", "main;work 100\n");
    scratch.write("after", "main;work 120\n");
    let diff = json(&scratch, "diff before after --threshold 5");
    assert_eq!((&diff["regression"], &diff["functions"]), (&false.into(), &serde_json::json!([])));
}
