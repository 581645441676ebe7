//! `report --waits` against what a program knows of its own waits.

use serde_json::json;

use super::*;
use crate::support::succeed;

fn waits(scratch: &Scratch, file: &str) -> Vec<Value> {
    let report = report(scratch, file, "--waits");
    let rows = report["waits"].as_array().unwrap();
    assert_eq!(rows.iter().map(|row| row["total"].as_u64().unwrap()).sum::<u64>(), report["total"]);
    rows.clone()
}

fn assert_the_lock_leads(rows: &[Value], milliseconds: &str) {
    let first = &rows[0];
    assert_eq!(
        json!([first["function"], first["cause"], first["count"]]),
        json!(["append", "lock", 1]),
        "{rows:?}"
    );
    assert_about(first["longest"].as_f64().unwrap() / 1e6, milliseconds.trim().parse().unwrap());
    assert!(rows.iter().any(|row| row["function"] == "hold" && row["idle"] == true), "{rows:?}");
}

#[test]
fn a_long_wait_for_a_lock_is_one_and_comes_first() {
    let scratch = with_programs(&["held_lock"]);
    for sampler in SAMPLERS {
        let line = format!("\"$RECORDER\" -q --off-cpu --sampler {sampler} -- ./held_lock");
        let milliseconds = succeed(&mut unprivileged(&scratch, &line));
        assert_the_lock_leads(&waits(&scratch, FILE), &milliseconds);
        scratch.recorder(&["share", FILE, "-o", "shared.spool"]);
        assert_eq!(waits(&scratch, "shared.spool"), waits(&scratch, FILE));
    }
}

#[test]
#[ignore = "needs root"]
fn with_privileges_waits_are_counted_exactly() {
    let scratch = with_programs(&["held_lock"]);
    let milliseconds = scratch.shell("\"$RECORDER\" -q --off-cpu -- ./held_lock");
    let rows = waits(&scratch, FILE);
    assert_the_lock_leads(&rows, &milliseconds);
    let naps = rows.iter().find(|row| row["function"] == "nap" && row["cause"] == "timer").unwrap();
    // A host that pauses this machine can make a nap end before it has begun.
    assert!((97..=100).contains(&naps["count"].as_u64().unwrap()), "{naps}");
}

#[test]
fn a_recording_without_waits_says_how_to_get_them() {
    let scratch = with_programs(&["phases"]);
    let said = scratch
        .shell(&format!("\"$RECORDER\" -q -- ./phases 20; ! \"$RECORDER\" report {FILE} --waits 2>&1"));
    assert!(said.contains(FILE) && said.contains("--off-cpu"), "{said}");
}
