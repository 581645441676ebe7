//! The paths in a file never make a command wait, or write anywhere but to its output.

use unspool_core::events::TaskChange;

use super::crafted::{Crafted, opened};
use super::*;

/// Runs every command that reads `file`, and checks that nothing but `out.spool` appears or changes.
#[track_caller]
fn check_commands(scratch: &Scratch, file: &str, function: &str) {
    scratch.shell("mkdir -p out");
    let listing = || scratch.shell("find . -path ./out -prune -o -printf '%p %y %s %T@\\n' | sort");
    let before = listing();
    let exports = ["samples", "folded", "svg", "pprof", "firefox", "speedscope"]
        .map(|format| format!("export {file} --format {format} -o out/out.spool"));
    let others = [
        format!("info {file}"),
        format!("report {file} --lines"),
        format!("report {file} --function {function} --assembly --source-root ."),
        format!("diff {file} {file}"),
        format!("merge {file} {file} -o out/out.spool"),
        format!("share {file} --sources -o out/out.spool"),
    ];
    for arguments in exports.iter().chain(&others) {
        opened(scratch, arguments);
        assert_eq!(listing(), before, "{arguments}");
    }
    assert_eq!(scratch.shell("ls -A out"), "out.spool\n");
}

#[test]
fn a_module_may_be_a_fifo_a_device_or_a_way_out() {
    let scratch = Scratch::default();
    scratch.shell("mkfifo pipe pipe.debug pipe.dwp; ln -s pipe link; ln -s /dev/zero endless");
    let whole = |name| scratch.path(name).display().to_string();
    for path in [whole("pipe"), whole("link"), whole("endless"), "pipe".into(), "out/../escaped".into()] {
        let mut recording = Crafted::new(&path);
        recording.task(1, TaskChange::Name("../escaped".into()));
        recording.names(["work".into()]);
        recording.unwound([0, 9]);
        scratch.write("file", recording.finish());
        check_commands(&scratch, "file", "work");
        assert_eq!(scratch.info("file", &[])["modules"][0]["found"], false, "{path}");
    }
}

#[test]
fn a_source_file_may_be_a_fifo_or_a_device() {
    let scratch = Scratch::default();
    record(&scratch, "-g", "-o raw.spool");
    text(&scratch, "share raw.spool -o shared.spool");
    let shows_source =
        || opened(&scratch, "report raw.spool --function parse").output.contains("the call in");
    assert!(shows_source());
    for replace in ["mkfifo app.c", "ln -s /dev/zero app.c"] {
        scratch.shell(&format!("rm app.c; {replace}"));
        assert!(!shows_source());
        check_commands(&scratch, "raw.spool", "parse");
    }
    // A shared file names its binaries too.
    scratch.shell("rm app; mkfifo app");
    check_commands(&scratch, "shared.spool", "parse");
}
