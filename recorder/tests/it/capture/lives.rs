//! `--off-cpu`: a thread's samples add up to its life, and say when it waited for a CPU.

use super::*;
use crate::support::succeed;

/// The milliseconds that the worker of `starved.c` asks to sleep for.
const SLEPT: f64 = 480.0;

fn with_cause<'a>(samples: &'a [Value], cause: &str) -> Vec<&'a Value> {
    samples.iter().filter(|sample| sample["cause"] == cause).collect()
}

fn wall_time(scratch: &Scratch, file: &str, thread: &str) -> f64 {
    let report = scratch.recorder(&["report", file, "--json", "-e", "wall", "--thread", thread]);
    serde_json::from_str::<Value>(&report).unwrap()["total"].as_f64().unwrap() / 1e6
}

/// Compares the worker's time with its own account.
fn check_life(scratch: &Scratch, command: &mut Command) {
    let said: Vec<f64> = succeed(command).split_whitespace().map(|time| time.parse().unwrap()).collect();
    let [_, life, ran, queued_in_compute] = said[..] else { panic!("{said:?}") };
    let samples = scratch.samples(FILE, &["--thread", "worker"]);
    let (blocked, preempted) = (with_cause(&samples, "blocked"), with_cause(&samples, "preempted"));
    assert!(blocked.iter().chain(&preempted).all(|sample| sample["state"] == "waiting"));
    let running = samples.iter().filter(|sample| sample["state"] == "running");
    // Time that the host of a virtual machine takes is running time by the switches, but not by the thread's clock.
    let parts = [
        ("wall", wall_time(scratch, FILE, "worker"), life, 0.02),
        ("samples", time(&samples), life, 0.02),
        ("running", time(running), ran, 0.08),
        ("preempted", time(preempted.iter().copied()), life - ran - SLEPT, 0.08),
        ("preempted in compute", time_under(preempted, "compute"), queued_in_compute, 0.1),
        ("blocked in doze", time_under(blocked, "doze"), SLEPT, 0.05),
    ];
    for (part, found, truth, tolerance) in parts {
        println!("{part}: {found:.1} ms, truly {truth:.1}");
        assert!(
            (found - truth).abs() < tolerance * life,
            "{part}: {found} is not {truth}, in a life of {life}"
        );
    }
}

#[test]
fn a_starved_threads_wall_time_is_its_life_without_privileges() {
    let scratch = with_programs(&["starved"]);
    for sampler in SAMPLERS {
        let line = format!("\"$RECORDER\" --off-cpu --sampler {sampler} -- ./starved");
        check_life(&scratch, &mut unprivileged(&scratch, &line));
    }
}

#[test]
#[ignore = "needs root"]
fn a_starved_threads_wall_time_is_its_life_for_root() {
    let scratch = with_programs(&["starved"]);
    for sampler in SAMPLERS {
        check_life(
            &scratch,
            scratch.command(RECORDER).args(["--off-cpu", "--sampler", sampler, "--", "./starved"]),
        );
    }
}

#[test]
fn each_thread_of_a_running_program_has_the_recordings_length() {
    let scratch = with_programs(&["starved"]);
    let starved = Running::start(scratch.command("./starved").arg("on"));
    starved.let_work(100.0);
    for sampler in SAMPLERS {
        scratch.recorder(&["--off-cpu", "--sampler", sampler, "-d", "2", "-p", &starved.program.to_string()]);
        let duration = scratch.info(FILE, &[])["duration_ns"].as_f64().unwrap() / 1e6;
        for (name, threads) in [("starved", 1.0), ("worker", 1.0), ("hog", 2.0)] {
            let wall = wall_time(&scratch, FILE, name) / threads;
            println!("{sampler}, {name}: {wall:.1} ms of {duration:.1}");
            assert!((wall / duration - 1.0).abs() < 0.02, "{sampler}, {name}: {wall} of {duration}");
        }
    }
}

#[test]
fn a_range_of_short_naps_has_its_length_in_wall_time() {
    let scratch = with_programs(&["naps"]);
    for sampler in SAMPLERS {
        let line = format!("\"$RECORDER\" --off-cpu --sampler {sampler} -- ./naps");
        succeed(&mut unprivileged(&scratch, &line));
        for range in ["0.25..0.75", "0.75..1.25", "1.25..1.75"] {
            let report = scratch.recorder(&["report", FILE, "--json", "-e", "wall", "--time", range]);
            let wall = serde_json::from_str::<Value>(&report).unwrap()["total"].as_f64().unwrap() / 1e6;
            assert!((wall - 500.0).abs() < 50.0, "{sampler}, {range}: {wall}");
        }
    }
}

#[test]
fn sharing_keeps_the_measures_and_the_count_of_samples() {
    let scratch = with_programs(&["naps"]);
    succeed(&mut unprivileged(&scratch, "\"$RECORDER\" --off-cpu -- ./naps"));
    scratch.shell("$RECORDER share recording.spool -o shared.spool");
    let [recorded, shared] = [FILE, "shared.spool"].map(|file| scratch.info(file, &[]));
    let keys = shared["measures"].as_array().unwrap().iter().map(|it| it["measure"].as_str().unwrap());
    assert_eq!(Vec::from_iter(keys), ["cpu", "waiting", "wall", "blocked", "preempted"]);
    assert_eq!((&shared["measures"], &shared["samples"]), (&recorded["measures"], &recorded["samples"]));
    assert!(shared["samples"].as_u64().unwrap() < scratch.samples(FILE, &[]).len() as u64);
}

#[test]
fn the_causes_of_waits_survive_sharing_and_merging() {
    let scratch = with_programs(&["starved"]);
    scratch.shell("$RECORDER --off-cpu -- ./starved; $RECORDER share recording.spool -o shared.spool");
    scratch.shell("$RECORDER merge recording.spool shared.spool -o merged.spool");
    let causes = |file| {
        let samples = scratch.samples(file, &[]);
        let nanoseconds = |sample: &Value| sample["weight_ns"].as_u64().unwrap();
        ["blocked", "preempted"]
            .map(|cause| with_cause(&samples, cause).into_iter().map(nanoseconds).sum::<u64>())
    };
    let original = causes(FILE);
    assert!(original.iter().all(|&time| time > 400_000_000), "{original:?}");
    assert_eq!((causes("shared.spool"), causes("merged.spool")), (original, original.map(|time| 2 * time)));
}

#[test]
#[ignore = "needs root"]
fn the_hottest_function_of_a_wait_is_what_waited() {
    let scratch = with_programs(&["starved"]);
    scratch.recorder(&["--off-cpu", "--", "./starved"]);
    let hottest = |measure| {
        let report = scratch.recorder(&["report", FILE, "--json", "--thread", "worker", "-e", measure]);
        serde_json::from_str::<Value>(&report).unwrap()["functions"][0]["function"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    assert!(hottest("blocked").contains("nanosleep"), "{}", hottest("blocked"));
    // The scheduler often takes its chance when a thread asks for the time.
    assert!(
        ["spin", "clock_gettime"].iter().any(|name| hottest("preempted").contains(name)),
        "{}",
        hottest("preempted")
    );
}
