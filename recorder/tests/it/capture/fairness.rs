//! Each function gets its true share, and time that nobody saw goes to none.

use super::*;
use crate::support::succeed;

/// Builds `a.so` and `b.so` from a program's source, with the functions `work_a` and `work_b`.
fn with_libraries(name: &str) -> Scratch {
    let scratch = with_programs(&[name]);
    for letter in ["a", "b"] {
        compile(&scratch, name, &format!("-shared -fPIC -DWORK=work_{letter} -o {letter}.so"));
    }
    scratch
}

fn check_bursts(prefix: &str) {
    let scratch = with_programs(&["bursts"]);
    let printed = scratch.shell(&format!("{prefix} \"$RECORDER\" --sampler ptrace -- ./bursts"));
    let (true_share, samples) = (printed.trim().parse::<f64>().unwrap(), scratch.samples(FILE, &[]));
    let [batch, request] = ["batch", "request"].map(|name| time_under(&samples, name) / time(&samples));
    println!("batch: {batch:.3}, truly {true_share:.3}; request: {request:.3}");
    // Sampling error alone is up to four points, with this few samples.
    assert!((batch - true_share).abs() < 0.07, "{batch} is not {true_share}");
    assert!(batch + request > 0.85, "{}", scratch.recorder(&["report", FILE]));
}

#[test]
fn ptrace_gives_short_bursts_their_share() {
    check_bursts("");
}

#[test]
fn ptrace_gives_short_bursts_their_share_of_a_busy_cpu() {
    let scratch = with_programs(&["phases"]);
    let cpu = scratch.shell("grep Cpus_allowed_list /proc/self/status | grep -o '[0-9]*' | head -1");
    let _rival = Running::start(scratch.command("taskset").args(["-c", cpu.trim(), "./phases", "60000"]));
    check_bursts(&format!("taskset -c {}", cpu.trim()));
}

#[test]
fn ptrace_does_not_charge_the_place_where_a_thread_waits_for_a_cpu() {
    let scratch = with_programs(&["cheap_calls"]);
    scratch.recorder(&["--sampler", "ptrace", "--", "./cheap_calls"]);
    let samples = scratch.samples(FILE, &[]);
    let at_work = time(samples.iter().filter(|sample| chain(sample).last() == Some(&"work")));
    assert!(at_work > 0.85 * time(&samples) && at_work > 500.0, "{}", scratch.recorder(&["report", FILE]));
}

#[test]
fn time_that_ptrace_did_not_watch_is_missing_and_not_the_next_samples() {
    let scratch = with_programs(&["phases"]);
    let line = "exec \"$RECORDER\" --sampler ptrace -- ./phases 1200 600 2>said";
    // A thread that is told to stop just then would wait for the recorder, and that leaves no gap.
    let mut running = (0..20)
        .map(|_| Running::start(scratch.command("sh").args(["-c", line])))
        .find(|running| {
            running.let_work(100.0);
            running.signal(Signal::SIGSTOP);
            eventually(|| stat_field(running.child.id(), 3) == "T");
            std::thread::sleep(Duration::from_millis(100));
            running.program_state() == "R" && running.program_milliseconds() < 600.0
        })
        .unwrap();
    eventually(|| running.program_milliseconds() > 1300.0);
    running.signal(Signal::SIGCONT);
    assert_eq!(running.status(), Some(0));

    let (samples, said) = (scratch.samples(FILE, &[]), said(&scratch));
    let times = ["early", "late"].map(|phase| time_under(&samples, phase));
    assert!(times.iter().all(|&time| time < 600.0), "{times:?}");
    assert!(said.contains("the recorder was stopped") && !said.contains("none lost"), "{said}");
}

#[test]
fn libraries_that_take_turns_at_one_address_keep_their_own_callers() {
    let scratch = with_libraries("plugins");
    for sampler in SAMPLERS {
        scratch.recorder(&["--sampler", sampler, "--", "./plugins"]);
        let samples = scratch.samples(FILE, &[]);
        let under = |caller| samples.iter().filter(move |sample| chain(sample).contains(&caller));
        assert_eq!(time_under(under("call_a"), "work_b") + time_under(under("call_b"), "work_a"), 0.0);
        assert_about(time_under(under("call_a"), "work_a") + time_under(under("call_b"), "work_b"), 1250.0);
    }
}

#[test]
fn code_that_was_moved_over_other_code_does_not_take_its_name() {
    let scratch = with_libraries("moved_code");
    for sampler in SAMPLERS {
        scratch.recorder(&["--sampler", sampler, "--", "./moved_code"]);
        let samples = scratch.samples(FILE, &[]);
        let under = |caller| samples.iter().filter(move |sample| chain(sample).contains(&caller));
        assert_eq!(time_under(under("before_move"), "work_b"), 0.0);
        // The samples between two looks at the mappings can still have the old name.
        assert!(time_under(under("after_move"), "work_a") < 400.0, "{sampler}");
        assert!(time_under(under("after_move"), "work_b") > 1000.0, "{sampler}");
    }
}

#[test]
fn an_ordinary_user_keeps_the_samples_of_a_stampede() {
    let scratch = with_programs(&["stampede"]);
    succeed(&mut unprivileged(&scratch, "\"$RECORDER\" -- ./stampede"));
    let (info, samples) = (scratch.info(FILE, &[]), scratch.samples(FILE, &[]));
    assert!(info["lost"].as_f64().unwrap() < 0.01 * samples.len() as f64, "{} lost", info["lost"]);
    // Each thread's last period is not sampled.
    assert_about(time_under(&samples, "worker"), 900.0);
    assert!(complete_share(&samples) > 0.95);
}

#[test]
fn short_copies_fill_the_gap_while_an_ordinary_users_recorder_stalls() {
    let scratch = with_programs(&["phases"]);
    let line = "exec \"$RECORDER\" -F 500 -- ./phases 1000";
    let mut running = Running::start(&mut unprivileged(&scratch, line));
    running.signal(Signal::SIGSTOP);
    running.let_work(300.0);
    running.signal(Signal::SIGCONT);
    assert_eq!(running.status(), Some(0));
    // Over a hundred fall into the gap. A virtual machine's host can make the two timers skip different ones.
    let lost = scratch.info(FILE, &[])["lost"].as_u64().unwrap();
    assert!(lost < 20, "{lost} lost");
    let samples = scratch.samples(FILE, &[]);
    let time = time_under(&samples, "early");
    assert!((900.0..1250.0).contains(&time), "{time}");
}

#[test]
fn short_copies_are_not_given_the_callers_of_another_time() {
    let scratch = with_programs(&["deep_turns"]);
    let mut running = Running::start(&mut unprivileged(&scratch, "exec \"$RECORDER\" -- ./deep_turns"));
    running.let_work(50.0);
    running.signal(Signal::SIGSTOP);
    eventually(|| running.program_milliseconds() > 550.0);
    running.signal(Signal::SIGCONT);
    assert_eq!(running.status(), Some(0));
    let samples = scratch.samples(FILE, &[]);
    let in_second = samples.iter().filter(|sample| chain(sample).contains(&"work_of_second"));
    assert_eq!(time_under(in_second, "first"), 0.0);
    assert!(time_under(&samples, "first") > 100.0);
}
