//! `stacks -p`, and `--catch-crash` on a process that runs already.

use super::*;
use crate::capture::{Running, eventually, unprivileged};
use crate::python::SYSTEM;

/// A shell line that starts `program` as a hanging process, runs `line` with its `$pid`, and then lets it end.
/// It fails if the program does.
fn while_hanging(scratch: &Scratch, program: &str, line: &str) -> String {
    let start =
        format!("rm -f in out; mkfifo in out; {program} <in >out & pid=$!; exec 3>in 4<out; read _ <&4");
    let asleep = "until grep -q '^State:.S' /proc/$pid/status; do sleep 0.01; done";
    crate::support::succeed(&mut unprivileged(
        scratch,
        &format!("{start}; {asleep}; {line}; exec 3>&-; wait $pid"),
    ))
}

#[test]
fn a_hung_process_shows_its_threads_and_goes_on_undisturbed() {
    let scratch = built(C);
    // On aarch64 a stop makes `epoll_wait` fail.
    let program = if cfg!(target_arch = "x86_64") { "./crash hang 3" } else { "./crash hang 3 || true" };
    let look = "$RECORDER stacks -p $pid -o hang.spool >text; rm crash; $RECORDER stacks --json -p $pid";
    let found: Value = serde_json::from_str(&while_hanging(&scratch, program, look)).unwrap();
    assert_eq!((&found["signal"], &found["address"]), (&Value::Null, &Value::Null));
    assert!(threads(&found).iter().all(|thread| thread["crashed"] == false && thread["end"] == "root"));
    let own = Vec::from_iter(threads(&found).iter().map(|thread| functions_in(thread, "crash")));
    assert_eq!(own, ["hang act main _start", "idle", "idle", "idle"]);
    // Its file is gone, and the process still has it.
    assert!(
        frames(&threads(&found)[0])
            .iter()
            .any(|frame| frame["function"] == "hang" && frame["line"] != Value::Null)
    );
    assert_has(str::from_utf8(&scratch.read("text")).unwrap(), &["3 threads \"idler\""]);

    scratch.recorder(&["share", "hang.spool", "-o", "shared.spool"]);
    assert_eq!(threads(&stacks(&scratch, &["shared.spool"])).len(), 4);
    assert_eq!(scratch.samples("shared.spool", &[]).len(), 4);
}

#[test]
fn redaction_removes_a_title_that_stands_for_the_command() {
    let scratch = built(C);
    let program = "bash -c 'exec -a \"worker: password=hunter2\" ./crash hang'";
    while_hanging(&scratch, program, "$RECORDER stacks -p $pid -o hang.spool; exit 0");
    assert_has(&scratch.recorder(&["info", "--strings", "hang.spool"]), &["hunter2"]);
    scratch.recorder(&["share", "hang.spool", "--redact", "-o", "shared.spool"]);
    assert!(!scratch.recorder(&["info", "--strings", "shared.spool"]).contains("hunter2"));
}

#[test]
fn a_stopped_process_stays_stopped() {
    let scratch = built("");
    let stop = "kill -STOP $pid; until grep -q '^State:.T' /proc/$pid/status; do sleep 0.01; done";
    let look = format!(
        "{stop}; $RECORDER stacks --json -p $pid; sleep 0.1; grep -q '^State:.T' /proc/$pid/status; kill -CONT $pid"
    );
    let found =
        serde_json::from_str(&while_hanging(&scratch, &format!("{SYSTEM} crash.py hang"), &look)).unwrap();
    assert_eq!(python_calls(&found), ["peek:15 main:24 <module>:27", "wait:9"]);
}

#[test]
fn gcore_of_a_live_process_is_no_crash() {
    let scratch = built(C);
    while_hanging(&scratch, "./crash hang 1", "gcore -o live $pid >/dev/null; mv live.* core; exit 0");
    let found = stacks(&scratch, &["core"]);
    assert_eq!((&found["signal"], &found["threads"][0]["crashed"]), (&Value::Null, &false.into()));
    super::oracle::assert_like_eu_stack(&scratch, &found);
}

/// A parent sleeps through its `vfork`, where no tracer can stop it.
#[test]
fn a_thread_that_cannot_be_stopped_still_has_its_stack() {
    let scratch = built(C);
    let running = Running::start(scratch.command("sh").args(["-c", "echo $$; exec ./crash vfork"]));
    let pid = running.program.to_string();
    eventually(|| std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap().contains("State:\tD"));
    let found = stacks(&scratch, &["-p", &pid]);
    assert_has(&functions_in(&threads(&found)[0], "crash"), &["main _start"]);
    assert_has(&std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap(), &["TracerPid:\t0"]);
}

#[test]
fn a_crash_is_caught_in_an_attached_process() {
    let scratch = built(C);
    let traced =
        "until grep -q '^TracerPid:.[1-9]' /proc/$pid/status && [ -e recording.spool ]; do sleep 0.01; done";
    let line = format!("$RECORDER -q --catch-crash -p $pid & {traced}; kill -ABRT $pid; wait $!; exit");
    while_hanging(&scratch, "./crash hang", &line);
    let found = stacks(&scratch, &["recording.spool"]);
    assert_crash(&found, ("hang", "SIGABRT", "hang act main _start"));
    assert_has(found["cause"].as_str().unwrap(), &["Process ", "sent the signal"]);
}

#[test]
fn a_process_that_is_not_there_is_said_to_be_so() {
    assert_has(&refusal(&Scratch::default(), &["stacks", "-p", "4194304"]), &["no running process 4194304"]);
}
