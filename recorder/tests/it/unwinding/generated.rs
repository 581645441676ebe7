//! Generated code that keeps no frame pointer.

use serde_json::Value;

use super::kinds::{expect, record};
use crate::support::chain;

/// The native code around it is built in both ways: its frame pointers must neither mislead nor be missed.
fn recordings(flags: &str) -> [Vec<Value>; 2] {
    ["-fomit-frame-pointer", "-fno-omit-frame-pointer"].map(|pointers| {
        record(&format!("gcc -O2 -w -fno-optimize-sibling-calls {pointers} {flags} -o app generated.c"))
    })
}

/// How the caller of the innermost generated frame was found.
fn method(samples: &[Value]) -> &str {
    let in_spin = samples.iter().find(|sample| sample["frames"][0]["function"] == "spin").unwrap();
    in_spin["frames"][2]["found_by"].as_str().unwrap()
}

#[test]
fn trampolines_leave_stacks_whole() {
    for samples in recordings("") {
        expect(&samples, &["main", "outer", "nested", "?", "nested", "?", "nested", "?", "spin"], "root");
        assert_eq!(method(&samples), "guess");
    }
}

#[test]
fn trampolines_beyond_the_copy_are_stitched() {
    for samples in recordings("-DDEPTH=3000") {
        let stitched = Vec::from_iter(samples.iter().filter(|sample| sample["end"] == "stitched").map(chain));
        assert!(stitched.len() > samples.len() / 2, "{} of {}", stitched.len(), samples.len());
        for chain in stitched.iter().filter(|chain| chain.last() == Some(&"spin")) {
            assert_eq!(chain.iter().filter(|name| **name == "nested").count(), 3001);
        }
    }
}

#[test]
fn the_native_caller_of_a_larger_frame_is_guessed() {
    for samples in recordings("-DENTRY=32") {
        expect(&samples, &["main", "outer", "?", "spin"], "root");
        assert_eq!(method(&samples), "guess");
    }
}

#[test]
fn a_guess_that_skips_generated_code_is_not_complete() {
    for samples in recordings("-DENTRY=64") {
        expect(&samples, &["main", "outer", "?", "spin"], "no-unwind-info");
    }
}

#[test]
fn a_jitdumps_unwinding_record_is_used() {
    for samples in recordings("-DENTRY=32 -DJITDUMP") {
        expect(&samples, &["main", "outer", "wide", "spin"], "root");
        assert_eq!(method(&samples), "cfi");
    }
}
