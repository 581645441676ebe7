use std::process::Stdio;

use unspool_core::spool::{Block, kind};

use super::*;

#[test]
fn a_profile_may_be_compressed_and_come_through_a_pipe() {
    let scratch = Scratch::default();
    record(&scratch, "-g", "");
    scratch.shell("$RECORDER export recording.spool --format pprof -o profile; mkfifo pipe");
    let stacks = |line: &str| scratch.shell(&format!("{line} --format folded"));
    let expected = stacks("$RECORDER export recording.spool");
    assert_eq!(stacks("gzip <recording.spool | $RECORDER export -"), expected);
    assert_eq!(stacks("cat recording.spool >pipe & $RECORDER export pipe"), expected);
    assert_eq!(
        stacks("$RECORDER export recording.spool --format folded | gzip | $RECORDER export /dev/stdin"),
        expected
    );
    assert_eq!(json(&scratch, "report profile")["total"], json(&scratch, "report recording.spool")["total"]);
}

#[test]
fn bad_input_gets_one_line_with_the_cause() {
    let scratch = Scratch::default();
    scratch.write("stacks", "main;parse_json 3\nmain;render 2\n");
    scratch.write("notes.txt", "Dear reader,\n");
    scratch.write("empty", "");
    record(&scratch, "", "");
    scratch.shell("mkdir folder; mkfifo pipe; cp /bin/sh binary");
    for (arguments, expected) in [
        ("absent", "absent: No such file"),
        ("empty", "empty: the file is empty"),
        ("folder", "folder: this is a folder"),
        ("pipe", "pipe: this is a pipe"),
        ("notes.txt", "notes.txt: this is text"),
        ("binary", "binary: this is a binary"),
        ("stacks --binaries absent", "--binaries absent: No such file"),
        ("stacks --focus parse_xml", "no sampled function matches `parse_xml`; the closest are parse_json"),
        ("stacks --thread worker", "stacks: no thread matches `worker`"),
        ("stacks --process 99999", "stacks: no process matches `99999`"),
        ("stacks --time 900..", "stacks: the samples have no times"),
        ("stacks --measure waiting", "record with --off-cpu"),
    ] {
        for command in ["report", "info", "diff stacks"] {
            let output = run(&scratch, &format!("{command} {arguments}"));
            let message = String::from_utf8(output.stderr).unwrap();
            assert!(message.contains(expected), "{command} {arguments}: {message}");
            assert_eq!((output.status.code(), message.lines().count(), output.stdout.len()), (Some(1), 1, 0));
        }
    }
    let message = String::from_utf8(run(&scratch, "report recording.spool --time 900..").stderr).unwrap();
    assert!(message.contains("recording.spool: no samples lie in that --time"), "{message}");
    for usage in [
        "report",
        "report stacks --time 3..1",
        "report stacks --assembly",
        "diff stacks stacks --threshold much",
    ] {
        assert_eq!(run(&scratch, usage).status.code(), Some(2), "{usage}");
    }
}

#[test]
fn a_closed_pipe_ends_quietly_and_keeps_a_verdict() {
    let scratch = Scratch::default();
    scratch.write("before", "main;work 1000\n");
    scratch.write("after", "main;work 2000\n");
    for (arguments, status) in [
        ("report after", 0),
        ("report after --json", 0),
        ("info after", 0),
        ("diff before after", 0),
        ("diff before after --threshold 5", 3),
    ] {
        let (_, writer) = std::io::pipe().unwrap();
        let output = scratch
            .command(RECORDER)
            .args(arguments.split(' '))
            .stdout(Stdio::from(writer))
            .output()
            .unwrap();
        assert_eq!((output.status.code(), &output.stderr[..]), (Some(status), &b""[..]), "{arguments}");
    }
}

#[test]
fn names_cannot_steer_the_terminal() {
    let scratch = Scratch::default();
    scratch.write("before", "main 1\n");
    scratch.write("after", "main;\u{1b}[2Jwipe;<b>名前</b> 900\n");
    for arguments in ["report after", "report after --function wipe", "diff before after --all"] {
        let shown = text(&scratch, arguments);
        assert!(
            !shown.contains('\u{1b}') && shown.contains(r"\u{1b}[2Jwipe") && shown.contains("<b>名前</b>"),
            "{shown}"
        );
    }
}

#[test]
fn records_of_a_later_release_are_named_and_the_rest_is_read() {
    let scratch = Scratch::default();
    let mut recording = super::crafted::Crafted::new("app");
    recording.unwound([0]);
    recording.block(&Block::new(kind::RECORDS, &("locks", [1_u64, 2, 3])));
    scratch.write("file", recording.finish());
    let done = scratch.command(RECORDER).args(["export", "file", "--format", "folded"]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&done.stdout), "app+0x0 1\n");
    assert!(String::from_utf8_lossy(&done.stderr).contains("only a later release can show (locks)"));
}
