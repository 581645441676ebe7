//! `--off-cpu`: where threads block, and for how long.

use super::*;
use crate::support::succeed;

/// Compares the shares of computing, sleeping and waiting on a lock with the program's own account.
fn check_shares(scratch: &Scratch, command: &mut Command) {
    let true_times: Vec<f64> =
        succeed(command).split_whitespace().map(|time| time.parse().unwrap()).collect();
    let mut samples = scratch.samples(FILE, &[]);
    samples.retain(|sample| sample["pid"] == sample["tid"]);
    // That account leaves out the time that it waited for a CPU while computing.
    let is_in_a_wait = |sample: &Value| chain(sample).iter().any(|name| ["doze", "contend"].contains(name));
    samples.retain(|sample| sample["cause"] != "preempted" || is_in_a_wait(sample));
    for (index, (function, state)) in
        [("compute", "running"), ("doze", "waiting"), ("contend", "waiting")].into_iter().enumerate()
    {
        let matching =
            samples.iter().filter(|sample| sample["state"] == state && chain(sample).contains(&"main"));
        let share = time_under(matching, function) / time(&samples);
        let true_share = true_times[index] / true_times.iter().sum::<f64>();
        println!("{function}: {share:.3}, truly {true_share:.3}");
        assert!((share - true_share).abs() < 0.05, "{function}: {share} is not {true_share}");
    }
}

#[test]
fn an_ordinary_user_sees_waits_by_polling() {
    // Polling does not see the frame pointer, by which the second build finds its frames.
    for flags in ["-o waits", "-o waits -O0"] {
        let scratch = Scratch::default();
        compile(&scratch, "waits", flags);
        check_shares(&scratch, &mut unprivileged(&scratch, "\"$RECORDER\" --off-cpu -- ./waits 200"));
    }
}

#[test]
fn a_pointer_to_a_function_is_not_taken_for_the_root_of_a_polled_wait() {
    let scratch = Scratch::default();
    scratch.write(
        "pointer.c",
        "#include <unistd.h>\nvoid other(void) {}\n\
         void doze(void) { void (*volatile pointers[4])(void) = {other, other, other, other}; usleep(300000); }\n\
         int main() { doze(); }",
    );
    scratch.shell("gcc -O0 -o pointer pointer.c");
    succeed(&mut unprivileged(&scratch, "\"$RECORDER\" -q --off-cpu -- ./pointer"));
    let samples = scratch.samples(FILE, &[]);
    assert!(time_under(&samples, "doze") > 290.0 && time_under(&samples, "other") == 0.0);
    assert!(samples.iter().all(|sample| sample["end"] != "root"
        || !chain(sample).contains(&"doze")
        || chain(sample).contains(&"main")));
}

#[test]
fn ptrace_sees_waits_too() {
    let scratch = with_programs(&["waits"]);
    check_shares(
        &scratch,
        scratch.command(RECORDER).args(["--off-cpu", "--sampler", "ptrace", "--", "./waits", "400"]),
    );
}

#[test]
#[ignore = "needs root"]
fn root_sees_every_wait() {
    let scratch = with_programs(&["waits"]);
    check_shares(&scratch, scratch.command(RECORDER).args(["--off-cpu", "--", "./waits", "50"]));
}

#[test]
fn a_wait_that_began_before_the_recording_has_its_stack() {
    let scratch = with_programs(&["crowd"]);
    let crowd = Running::start(&mut scratch.command("./crowd"));
    for sampler in SAMPLERS {
        scratch.recorder(&["--off-cpu", "--sampler", sampler, "-d", "1", "-p", &crowd.program.to_string()]);
        let duration = scratch.info(FILE, &[])["duration_ns"].as_f64().unwrap() / 1e6;
        assert_about(time_under(&scratch.samples(FILE, &[]), "main"), duration);
    }
}
