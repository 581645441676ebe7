//! Shared files, exports, perf.data and `view`, judged by independent readers where there are any.

mod exports;
mod perf;
mod share;
mod sql;
mod usage;
mod view;

use std::process::Output;

use crate::support::{RECORDER, Scratch};

/// Spends half a second of CPU time in `main > outer > inner`, of which the last is inlined.
const PROGRAM: &str = r#"#include <time.h>
static inline __attribute__((always_inline)) void inner(void) {
    for (volatile int i = 0; i < 1000000; i++); // the hot line
}
__attribute__((noinline)) void outer(void) { while (clock() < CLOCKS_PER_SEC / 2) inner(); }
int main(void) { outer(); return 0; }
"#;

/// Stands in for the viewer, whose build is no part of these tests.
const PAGE: &str = r#"<script id="unspool-data" type="application/json">null</script>"#;

/// A folder with `PROGRAM` as `private/app.c` and `private/app`.
fn built(flags: &str) -> Scratch {
    let scratch = Scratch::default();
    scratch.shell("mkdir private");
    scratch.write("private/app.c", PROGRAM);
    scratch.write("page.html", PAGE);
    scratch.shell(&format!("cd private && cc -O2 -g -fno-optimize-sibling-calls {flags} app.c -o app"));
    scratch
}

/// The same, with `recording.spool`.
fn recorded(flags: &str) -> Scratch {
    let scratch = built(flags);
    scratch.recorder(&["--", "private/app", "--token=hunter2"]);
    scratch
}

/// Runs the recorder with `PAGE` as its viewer.
fn attempt(scratch: &Scratch, line: &str) -> Output {
    scratch.command(RECORDER).env("UNSPOOL_PAGE", "page.html").args(line.split(' ')).output().unwrap()
}

/// What the recorder says on standard error as it exits with `status`.
#[track_caller]
fn remarks(scratch: &Scratch, line: &str, status: i32) -> String {
    let output = attempt(scratch, line);
    let remarks = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(status), "{line}: {remarks}");
    remarks
}

fn data_in(page: &str) -> serde_json::Value {
    serde_json::from_str(page.split(['>', '<']).nth(2).unwrap()).unwrap()
}
