//! Launching a program: its status, signals and surroundings, the options that time it, and the errors.

use std::os::unix::fs::MetadataExt;

use super::*;

/// Runs a shell line, and returns its status and what it said on stderr.
fn outcome(scratch: &Scratch, line: &str) -> (i32, String) {
    let output = scratch.command("sh").args(["-c", line]).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn the_status_is_the_programs_or_says_what_failed() {
    let scratch = Scratch::default();
    scratch.write("text", "");
    for (arguments, status, message) in [
        ("-- sh -c 'exit 42'", 42, "wrote recording.spool"),
        ("--sampler ptrace -- sh -c 'exit 42'", 42, "wrote recording.spool"),
        ("-- sh -c 'kill -SEGV $$'", 139, "wrote recording.spool"),
        ("--sampler ptrace -- sh -c 'kill -SEGV $$'", 139, "wrote recording.spool"),
        ("--delay 30 -- true", 0, "The program ended before sampling began"),
        ("-- no-such-program", 127, "cannot run no-such-program: ENOENT"),
        ("--sampler ptrace -- text", 127, "write ./text"),
        ("-- ./text", 126, "`chmod +x ./text`"),
        ("-o missing/file -- touch ran", 125, "cannot write missing/file"),
        ("-o . -- touch ran", 125, "it is a folder"),
        ("-e nonsense -- touch ran", 125, "there is no event nonsense; choose from cpu-clock"),
        ("-e page-faults --off-cpu -- touch ran", 125, "cannot be combined"),
        ("-e page-faults --sampler ptrace -- touch ran", 125, "-e needs perf events"),
        ("-p 4194999", 125, "no running process 4194999"),
        ("-a --cgroup no-such-group", 125, "there is no cgroup no-such-group"),
        ("-F 0 -- touch ran", 2, "--frequency"),
        ("-d soon -- touch ran", 2, "`soon` is not a time"),
    ] {
        let (actual, said) = outcome(&scratch, &format!("\"$RECORDER\" {arguments}"));
        assert!(actual == status && said.contains(message), "{arguments}: {actual}, {said}");
    }
    assert_eq!(scratch.shell("ls -A | grep -v cache"), "recording.spool\nrecording.spool.old\ntext\n");
}

#[test]
fn an_earlier_recording_is_kept_and_a_failed_launch_leaves_it_in_place() {
    let scratch = Scratch::default();
    scratch.write(FILE, "earlier");
    assert_eq!(outcome(&scratch, "\"$RECORDER\" -- no-such-program").0, 127);
    assert_eq!(scratch.read(FILE), b"earlier");
    assert_eq!(outcome(&scratch, "\"$RECORDER\" -q -- true"), (0, String::new()));
    assert_eq!(scratch.read("recording.spool.old"), b"earlier");
    assert_eq!(scratch.info(FILE, &[])["lost"], 0);
}

#[test]
fn the_program_finds_what_it_would_without_the_recorder() {
    let scratch = Scratch::default();
    let probes = [
        "grep -E 'Sig(Blk|Ign)' /proc/self/status",
        "cat /proc/self/limits -",
        "env",
        "ls /proc/self/fd",
        "nice",
    ];
    for setting in [":", "trap '' PIPE HUP INT; ulimit -Sn 100"] {
        for probe in probes {
            let run = |prefix: &str| scratch.shell(&format!("{setting}; echo input | {prefix} {probe}"));
            for sampler in SAMPLERS {
                assert_eq!(
                    run(&format!("\"$RECORDER\" --sampler {sampler} --")),
                    run(""),
                    "{setting}; {probe}"
                );
            }
        }
    }
}

#[test]
fn signals_reach_the_program_and_leave_a_complete_file() {
    let scratch = with_programs(&["phases"]);
    for sampler in SAMPLERS {
        for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP] {
            // A shell starts background jobs with SIGINT ignored, and the tests may be one.
            let words = ["--default-signal", RECORDER, "-q", "--sampler", sampler, "--", "./phases", "60000"];
            let mut running = Running::start(scratch.command("env").args(words));
            running.let_work(150.0);
            running.signal(signal);
            assert_eq!(running.status(), Some(128 + signal as i32));
            assert!(time_under(&scratch.samples(FILE, &[]), "early") > 100.0);
            assert_eq!(scratch.command(RECORDER).args(["info", FILE]).output().unwrap().stderr, b"");
        }
    }
}

#[test]
fn each_signal_arrives_once_whether_the_group_or_the_recorder_gets_it() {
    let scratch = with_programs(&["count_signals"]);
    for (sampler, signal) in
        [("perf", Signal::SIGTERM), ("perf", Signal::SIGINT), ("ptrace", Signal::SIGTERM)]
    {
        for send in [Running::signal, Running::signal_group, Running::signal_group, Running::signal_group] {
            let words = ["--default-signal", RECORDER, "-q", "--sampler", sampler, "--", "./count_signals"];
            let mut running = Running::start(scratch.command("env").args(words));
            send(&running, signal);
            assert_eq!(running.status(), Some(1), "{sampler}, {signal}");
        }
    }
}

#[test]
fn the_recording_ends_though_only_the_recorder_was_continued() {
    let scratch = with_programs(&["phases"]);
    let mut running = Running::start(scratch.command(RECORDER).args(["-q", "--", "./phases", "300"]));
    running.signal_group(Signal::SIGSTOP);
    eventually(|| running.program_state() == "T");
    running.signal(Signal::SIGCONT);
    eventually(|| running.child.try_wait().unwrap().is_some());
    assert_eq!(running.status(), Some(0));
}

#[test]
fn a_delay_skips_the_start_and_a_duration_ends_the_program() {
    let scratch = with_programs(&["phases"]);
    for sampler in SAMPLERS {
        let line = format!("\"$RECORDER\" --sampler {sampler} --delay 1.5 -d 0.5 -- ./phases 20 60000");
        assert_eq!(outcome(&scratch, &line).0, 128 + Signal::SIGTERM as i32);
        let samples = scratch.samples(FILE, &[]);
        assert_eq!(time_under(&samples, "early"), 0.0);
        assert!(time_under(&samples, "late") > 0.9 * time(&samples) && time(&samples) < 1500.0);
    }
}

#[test]
fn another_event_is_counted_in_its_own_unit() {
    let scratch = with_programs(&["faults"]);
    // At a lower rate, the burst at start-up makes the kernel lengthen the period beyond the whole test.
    let (status, said) = outcome(&scratch, "\"$RECORDER\" -e page-faults -F 10000 -- ./faults");
    assert!(status == 0 && said.contains(" page-faults.") && !said.contains("CPU time"), "{said}");
    let folded = scratch.recorder(&["export", FILE, "--format", "folded"]);
    let counts = folded.lines().filter_map(|line| line.split_once(";main;touch ")?.1.parse::<f64>().ok());
    assert_about(counts.sum(), 300.0);
}

#[test]
fn an_event_that_the_machine_lacks_is_refused_by_name() {
    let (status, said) = outcome(&Scratch::default(), "\"$RECORDER\" -e branch-misses -- true");
    let expected = if status == 0 { " branch-misses." } else { "this machine cannot sample branch-misses" };
    assert!(said.contains(expected), "{said}");
}

#[test]
fn the_summary_explains_time_that_was_not_sampled() {
    let scratch = Scratch::default();
    let (_, said) =
        outcome(&scratch, "\"$RECORDER\" -F 20 -- sh -c 'for i in $(seq 1500); do /bin/true; done'");
    assert!(said.contains("shorter than a period") || said.contains("system time"), "{said}");
}

#[test]
#[ignore = "needs root"]
fn under_sudo_the_program_and_the_file_belong_to_the_user() {
    let scratch = with_programs(&["phases"]);
    std::fs::set_permissions(scratch.path("."), Permissions::from_mode(0o777)).unwrap();
    for (options, owner) in [("", NOBODY), ("--sampler ptrace", NOBODY), ("--as-root", 0)] {
        let line = format!(
            "SUDO_UID={NOBODY} SUDO_GID={NOBODY} \"$RECORDER\" {options} -- sh -c 'id -u; id -G; ./phases 200 >&2'"
        );
        assert_eq!(scratch.shell(&line), format!("{owner}\n{owner}\n"));
        assert_eq!(scratch.path(FILE).metadata().unwrap().uid(), owner);
        assert_about(time_under(&scratch.samples(FILE, &[]), "early"), 200.0);
    }
    assert_eq!(scratch.path("cache/unspool").metadata().unwrap().uid(), NOBODY);
}
