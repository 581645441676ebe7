//! Recording what is already running: processes and containers.

use super::*;

#[test]
fn attaching_to_a_crowd_loses_nothing_and_counts_nothing_twice() {
    let scratch = with_programs(&["crowd"]);
    let mut crowd = Running::start(&mut scratch.command("./crowd"));
    // Each thread works for 2 ms, which is four samples at this rate.
    let line = format!("\"$RECORDER\" -F 2000 --stack-size 8192 -d 5 -p {0},{0} 2>&1", crowd.program);
    let used = time_used(&scratch.shell(&line));
    let samples = scratch.samples(FILE, &[]);
    println!("sampled {} ms of {used} ms", time(&samples));
    assert_eq!(scratch.info(FILE, &[])["lost"], 0);
    assert!((0.5 * used..1.15 * used).contains(&time(&samples)), "{} of {used}", time(&samples));
    assert!(complete_share(&samples) > 0.98);

    let mut by_thread = std::collections::HashMap::<_, usize>::new();
    samples.iter().for_each(|sample| *by_thread.entry(sample["tid"].as_u64()).or_default() += 1);
    let doubled = by_thread.values().filter(|&&count| count >= 8).count();
    assert!(by_thread.len() > 100 && doubled < by_thread.len() / 50, "{doubled} of {}", by_thread.len());
    assert_eq!(crowd.status(), Some(7));
}

#[test]
fn an_interrupt_ends_the_recording_and_not_the_target() {
    let scratch = with_programs(&["crowd"]);
    let mut crowd = Running::start(&mut scratch.command("./crowd"));
    for sampler in SAMPLERS {
        let line =
            format!("echo $$; exec \"$RECORDER\" -q --sampler {sampler} -o {sampler} -p {}", crowd.program);
        let mut recorder = Running::start(scratch.command("sh").args(["-c", &line]));
        eventually(|| scratch.path(sampler).exists());
        crowd.let_work(150.0);
        recorder.signal(Signal::SIGINT);
        assert_eq!(recorder.status(), Some(0));
        assert!(time_under(&scratch.samples(sampler, &[]), "worker") > 0.0);
        crowd.let_work(30.0);
    }
    assert_eq!(crowd.status(), Some(7));
}

#[test]
fn a_command_says_how_long_to_record_a_running_process() {
    let scratch = with_programs(&["crowd"]);
    let crowd = Running::start(&mut scratch.command("./crowd"));
    for sampler in SAMPLERS {
        let line =
            format!("exec \"$RECORDER\" --sampler {sampler} -p {} -- sh -c 'echo $$; exit 4'", crowd.program);
        let mut recorder = Running::start(scratch.command("sh").args(["-c", &line]));
        eventually(|| recorder.child.try_wait().unwrap().is_some());
        assert_eq!(recorder.status(), Some(4));
    }
}

#[test]
fn the_recording_ends_with_its_target() {
    let scratch = with_programs(&["phases"]);
    let mut program = Running::start(scratch.command("./phases").args(["1000", "200"]));
    scratch.recorder(&["-p", &program.program.to_string()]);
    assert_about(time_under(&scratch.samples(FILE, &[]), "late"), 200.0);
    assert_eq!(program.status(), Some(0));
}

#[test]
#[ignore = "needs root"]
fn a_refusal_names_its_cause_and_a_remedy() {
    let scratch = with_programs(&["crowd", "without_perf"]);
    let crowd = Running::start(&mut scratch.command("./crowd"));
    for (line, expected) in [
        (
            "\"$RECORDER\"",
            "perf_event_open failed with EACCES: Permission denied; it belongs to another user",
        ),
        (
            "\"$RECORDER\" --sampler ptrace",
            "ptrace failed with EPERM: Operation not permitted; it belongs to another",
        ),
        (
            "./without_perf \"$RECORDER\" --sampler perf",
            "a seccomp filter denies it; in Docker, `--cap-add PERFMON`",
        ),
    ] {
        let output = unprivileged(&scratch, &format!("{line} -d 1 -p {}", crowd.program)).output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(125) && said.contains(expected), "{said}");
    }
}

#[test]
#[ignore = "needs root"]
#[cfg(target_arch = "x86_64")]
fn a_container_gives_up_its_binaries_and_its_perf_map() {
    let scratch = with_programs(&["recompile"]);
    let inside = "exec 3<recompile; mount -t tmpfs none /tmp; cat <&3 >/tmp/app; chmod +x /tmp/app; \
                  exec /tmp/app $(yes contained | head -100)";
    let container =
        Running::start(scratch.command("unshare").args(["--mount", "--pid", "--fork", "sh", "-ec", inside]));
    assert_eq!(container.program, 1);
    let pid = scratch.shell(&format!("cat /proc/{0}/task/{0}/children", container.child.id()));
    for sampler in SAMPLERS {
        scratch.recorder(&["--sampler", sampler, "-d", "1", "-p", pid.trim()]);
        let samples = scratch.samples(FILE, &["--no-system-binaries"]);
        let named = samples.iter().filter(|sample| chain(sample).ends_with(&["main", "contained"]));
        assert!(time(named) > 0.8 * time(&samples), "{}", scratch.recorder(&["report", FILE]));
    }
}
