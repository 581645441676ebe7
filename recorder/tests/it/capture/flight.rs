//! `--keep`: the last stretch in memory, and what has it written out.

use super::rotation::files_in;
use super::*;

#[test]
fn a_signal_and_the_end_each_write_the_last_stretch() {
    let scratch = with_programs(&["phases"]);
    let mut command = scratch.command(RECORDER);
    let mut running = Running::start(command.args([
        "-q",
        "--keep",
        "1s",
        "-o",
        "app.spool",
        "--",
        "./phases",
        "2500",
        "1500",
    ]));
    running.let_work(1500.0);
    assert!(files_in(&scratch, ".").is_empty());
    running.signal(Signal::SIGUSR2);
    // The program would die of it.
    assert_eq!(running.status(), Some(0));

    let files = files_in(&scratch, ".");
    assert!(files.len() == 2 && files[0].starts_with("./app-20") && files[1] == "./app.spool", "{files:?}");
    for (file, kept, gone) in [(&files[0], "early", "late"), (&files[1], "late", "early")] {
        let (samples, info) = (scratch.samples(file, &["--no-system-binaries"]), scratch.info(file, &[]));
        assert!((1.0e9..1.4e9).contains(&info["duration_ns"].as_f64().unwrap()), "{info}");
        assert!(time_under(&samples, kept) > 0.95 * time(&samples) && time_under(&samples, gone) == 0.0);
        assert_about(info["cpu_ns"].as_f64().unwrap() / 1e6, time(&samples));
    }
}

#[test]
fn a_long_wait_of_the_named_thread_has_it_written_while_recording_goes_on() {
    let scratch = with_programs(&["held_lock"]);
    let line = "--keep 10s --off-cpu --on-wait held_lock=2s -- sh -c 'sleep 2.1; ./held_lock; sleep 1'";
    scratch.shell(&format!("\"$RECORDER\" {line} 2>said"));
    let files = files_in(&scratch, ".");
    assert!(files.len() == 2 && said(&scratch).contains("held_lock waited for 2.5"), "{}", said(&scratch));
    assert_eq!(report(&scratch, &files[0], "--waits")["waits"][0]["function"], "append");
    // Together they overlap, and count once.
    assert_eq!(scratch.samples(".", &[]), scratch.samples(FILE, &[]));
}

#[test]
#[ignore = "needs root"]
fn a_long_span_has_it_written() {
    let scratch = with_programs(&["phases"]);
    scratch.shell("\"$RECORDER\" --keep 5s --trace early --trace late --on-span early=200ms -- ./phases 300 1500 2>said");
    let files = files_in(&scratch, ".");
    assert!(files.len() == 2 && said(&scratch).contains("early took "), "{}", said(&scratch));
    assert_eq!(report(&scratch, &files[0], "--spans")["spans"][0]["name"], "early");
}

#[test]
fn a_crash_of_a_child_has_it_written() {
    let scratch = Scratch::default();
    scratch.write("crash.c", "int main(void) { return *(volatile int *)0; }");
    scratch.shell("gcc -o crash crash.c; ulimit -c 0; \"$RECORDER\" -q --keep 5s --catch-crash -- sh -c './crash; sleep 1'");
    let files = files_in(&scratch, ".");
    assert_eq!(files.len(), 2);
    assert!(scratch.recorder(&["stacks", &files[0]]).contains("SIGSEGV"));
}

#[test]
fn the_summary_is_of_what_was_kept_and_names_a_limit_that_met_nothing() {
    let scratch = Scratch::default();
    scratch.shell("\"$RECORDER\" --keep 500ms --off-cpu --on-wait nobody=1s -- sleep 2 2>said");
    let said = said(&scratch);
    let blocked = said.split("were blocked for ").nth(1).unwrap().split(" ms").next().unwrap();
    assert_about(blocked.parse().unwrap(), time(&scratch.samples(FILE, &[])));
    assert!(said.contains("no wait of a thread named `nobody`"), "{said}");
}
