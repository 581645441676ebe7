//! Who ended a wait.

use serde_json::json;

use super::*;

/// Of the longest wait.
fn wakers(scratch: &Scratch, file: &str, options: &str) -> Value {
    let row = &report(scratch, file, &format!("--waits {options}"))["waits"][0];
    assert_eq!(row["function"], "append");
    let waker = |waker: &Value| json!([waker["function"], waker["thread"], waker["total"] == row["total"]]);
    row["woken_by"].as_array().unwrap().iter().map(waker).collect()
}

#[test]
#[ignore = "needs root"]
fn the_holder_of_a_lock_is_its_waker_and_a_timer_is_none() {
    let scratch = with_programs(&["held_lock"]);
    let expected = json!([["hold", "held_lock", true]]);
    for (around, stacks) in [("unshare --pid --fork --mount-proc", "frames"), ("", "pointers")] {
        scratch.shell(&format!("{around} \"$RECORDER\" -q --off-cpu --stacks {stacks} -- ./held_lock"));
        assert_eq!(wakers(&scratch, FILE, ""), expected);
    }
    assert_eq!(wakers(&scratch, FILE, "--focus append"), expected);
    let rows = &report(&scratch, FILE, "--waits")["waits"];
    assert_eq!(
        rows.as_array().unwrap().iter().find(|row| row["function"] == "nap").unwrap()["woken_by"],
        json!([])
    );
    assert!(scratch.samples(FILE, &[]).iter().all(|sample| sample["weight_ns"] != 0));

    scratch.recorder(&["merge", FILE, "recording.spool.old", "-o", "both.spool"]);
    assert_eq!(wakers(&scratch, "both.spool", ""), expected);
    scratch.recorder(&["share", FILE, "-o", "part.spool", "--focus", "main"]);
    assert_eq!(wakers(&scratch, "part.spool", ""), json!([[null, null, true]]));
}

#[test]
#[ignore = "needs root"]
fn a_waker_that_is_not_recorded_leaves_no_stack() {
    let scratch = Scratch::default();
    scratch.shell("(sleep 1; exec /usr/bin/printf line) | \"$RECORDER\" -q --off-cpu --stacks full -- cat");
    let row = &report(&scratch, FILE, "--waits")["waits"][0];
    // Only some kernels report it at all.
    let nameless = json!([{ "function": null, "thread": null, "total": row["total"] }]);
    assert!([json!([]), nameless].contains(&row["woken_by"]), "{row}");
    assert!(!scratch.recorder(&["info", FILE, "--strings"]).contains("bin/printf"));
}

#[test]
fn without_privileges_the_column_says_what_it_takes() {
    let scratch = Scratch::default();
    succeed(&mut unprivileged(&scratch, "\"$RECORDER\" -q --off-cpu -- sleep 0.2"));
    let table = scratch.recorder(&["report", FILE, "--waits"]);
    assert!(
        table.contains("Woken by: record with sudo") || table.contains("Woken by: needs root"),
        "{table}"
    );
}

#[test]
#[ignore = "needs root"]
fn a_child_that_ends_wakes_its_parent() {
    let scratch = Scratch::default();
    scratch.shell("\"$RECORDER\" -q --off-cpu -- sh -c 'sleep 0.3; true'");
    let rows = report(&scratch, FILE, "--waits --sort total")["waits"].take();
    let longest = rows.as_array().unwrap().iter().find(|row| row["cause"] == "child").unwrap();
    assert_eq!(longest["woken_by"][0]["thread"], "sleep", "{rows}");
}
