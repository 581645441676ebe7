//! How often stitched frames are wrong, when the callers beyond the copy change.

use crate::support::{Scratch, chain, repository};

/// The copy then ends in the sampled function, whose address is not on the stack.
const LARGE_LEAVES: &str = "-DLARGE_LEAVES";

/// The shares of deep samples that were stitched, and that were stitched to the wrong caller.
fn measure(flags: &str, turn_microseconds: &str, turns: &str) -> (f64, f64) {
    let scratch = Scratch::default();
    let source = repository("recorder/tests/it/unwinding/programs/changing_callers.c");
    scratch.shell(&format!("gcc -O2 -fno-optimize-sibling-calls {flags} -o app '{}'", source.display()));
    measure_app(&scratch, flags, turn_microseconds, turns)
}

fn measure_app(scratch: &Scratch, flags: &str, turn_microseconds: &str, turns: &str) -> (f64, f64) {
    scratch.recorder(&["-o", "deep.spool", "--", "./app", turn_microseconds, turns]);
    let (mut deep, mut stitched, mut wrong) = (0.0, 0.0, 0.0);
    for sample in scratch.samples("deep.spool", &[]) {
        let chain = chain(&sample);
        let Some(side) = chain.iter().find_map(|name| name.strip_prefix("leaf_")) else { continue };
        assert_ne!(sample["end"], "root", "an inferred stack must never pass for a complete one");
        deep += 1.0;
        if sample["end"] == "stitched" {
            stitched += 1.0;
            wrong += f64::from(!chain.iter().any(|name| name.ends_with(&format!("caller_{side}"))));
        }
    }
    println!(
        "turns of {turn_microseconds} µs {flags}: {deep} deep samples, {stitched} stitched, {wrong} wrong"
    );
    assert!(deep > 500.0);
    (stitched / deep, wrong / deep)
}

#[test]
fn callers_that_last_a_second_are_stitched_rightly() {
    for flags in ["", LARGE_LEAVES] {
        let (stitched, wrong) = measure(flags, "1000000", "4");
        assert!(stitched > 0.85 && wrong / stitched < 0.01, "{flags}: {stitched} stitched, {wrong} wrong");
    }
}

#[test]
fn stitching_backs_off_when_callers_change_every_millisecond() {
    // A thread's very first reads can agree by chance. That may cost one run a few stacks, but not every run.
    let is_right = (0..3).any(|_| {
        let (stitched, wrong) = measure("", "1000", "3000");
        assert!(stitched < 0.02 && wrong < 0.01, "{stitched} stitched, {wrong} wrong");
        wrong <= stitched / 100.0
    });
    assert!(is_right);
}

#[test]
fn a_leaf_does_not_get_the_callers_of_another_in_the_same_place() {
    let is_right = (0..3).any(|_| {
        let (stitched, wrong) = measure(LARGE_LEAVES, "1000", "3000");
        assert!(wrong < 0.01, "{stitched} stitched, {wrong} wrong");
        wrong <= stitched / 100.0
    });
    assert!(is_right);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn only_long_calls_into_c_get_their_go_callers() {
    let scratch = Scratch::default();
    let source = repository("recorder/tests/it/unwinding/programs/calls_c.go");
    scratch.shell(&format!("CGO_ENABLED=1 GOCACHE=$PWD/cache/go go build -o app '{}'", source.display()));
    let (stitched, wrong) = measure_app(&scratch, "", "1000000", "4");
    assert!(stitched > 0.85 && wrong < 0.01, "{stitched} stitched, {wrong} wrong");
    for (length, turns) in [("200", "10000"), ("20000", "100"), ("100000,3000", "40")] {
        let (stitched, wrong) = measure_app(&scratch, "", length, turns);
        assert!(wrong < 0.005, "{stitched} stitched, {wrong} wrong");
    }
}
