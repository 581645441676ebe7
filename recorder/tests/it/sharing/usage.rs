//! Mistakes on the command line get their remedy, and none is ignored.

use super::remarks;
use crate::support::Scratch;

#[test]
fn a_program_without_dashes_before_it_gets_a_tip() {
    let scratch = Scratch::default();
    for line in ["./app", "-o app.spool ./app --fast", "record ./app"] {
        assert!(remarks(&scratch, line, 2).contains("recorder -- ./app"), "{line}");
    }
    assert!(!remarks(&scratch, "info a.spool b.spool", 2).contains("to record"));
}

#[test]
fn an_option_that_could_have_no_effect_is_refused() {
    let scratch = Scratch::default();
    scratch.write("stacks", "main 1\n");
    for (line, status, expected) in [
        ("report stacks --function main --lines", 2, "cannot be used with"),
        ("report stacks --lines --inverted", 2, "cannot be used with"),
        ("report stacks --source-root stacks", 1, "--source-root stacks: this is no folder"),
        ("report stacks --binaries /dev/null", 1, "--binaries /dev/null: this is a pipe, socket or device"),
        ("doctor /bin/sh --binaries absent", 1, "--binaries absent: No such file"),
    ] {
        let said = remarks(&scratch, line, status);
        assert!(said.contains(expected), "{line}: {said}");
    }
}
