//! Files of every released format version open with the same stacks as on the day they were written.

use crate::support::{Scratch, repository};

fn check(file: &str) {
    let path = repository("recorder/tests/format-1").join(file);
    let (scratch, path) = (Scratch::default(), path.to_str().unwrap());
    let found = scratch.recorder(&["export", path, "--format", "folded", "--no-system-binaries"]);
    assert_eq!(found, std::fs::read_to_string(path.replace(".spool", ".folded")).unwrap());
    let info = scratch.info(path, &["--no-system-binaries"]);
    assert!(!info["warnings"].to_string().contains("The recording is"), "{}", info["warnings"]);
    assert!(info["ends"]["root"].as_u64().unwrap() > 0 && info["ends"]["stitched"].as_u64().unwrap() > 0);
}

#[test]
fn pointers() {
    check("pointers.spool");
}

#[test]
fn full() {
    check("full.spool");
}

#[test]
fn frames() {
    check("frames.spool");
}

#[test]
fn shared() {
    check("shared.spool");
}

#[test]
fn rotated_with_spans() {
    check("rotated.spool");
    let path = repository("recorder/tests/format-1/rotated.spool");
    let report = Scratch::default().recorder(&["report", path.to_str().unwrap(), "--spans", "--json"]);
    let spans = &serde_json::from_str::<serde_json::Value>(&report).unwrap()["spans"][0];
    assert_eq!((&spans["name"], &spans["count"]), (&"handle".into(), &400.into()));
}
