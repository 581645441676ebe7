//! What is left when the recorder is killed, stalls, or runs out of disk.

use nix::sys::ptrace;
use nix::sys::wait::{WaitPidFlag, waitpid};

use super::*;

/// The file is written at least once a second, and the program's CPU time cannot grow faster than the clock.
const MOST_UNWRITTEN_MS: f64 = 1100.0;

fn start(scratch: &Scratch, line: &str) -> Running {
    Running::start(scratch.command("sh").args(["-c", line]))
}

#[test]
fn a_killed_recorder_leaves_a_file_with_names_and_a_running_program() {
    let scratch = with_programs(&["phases"]);
    for sampler in SAMPLERS {
        let mut running =
            start(&scratch, &format!("exec \"$RECORDER\" --sampler {sampler} -- ./phases 20000"));
        running.let_work(4000.0);
        let used = running.program_milliseconds();
        running.signal(Signal::SIGKILL);
        running.status();
        running.let_work(50.0);
        running.signal_group(Signal::SIGKILL);
        let kept = time_under(&scratch.samples(FILE, &["--no-system-binaries"]), "early");
        println!("{sampler} kept {kept} ms of {used} ms");
        assert!((used - MOST_UNWRITTEN_MS..used + 100.0).contains(&kept), "{kept} of {used}");
    }
}

#[test]
fn a_full_disk_ends_the_recording_and_not_the_program() {
    let scratch = with_programs(&["phases"]);
    for sampler in SAMPLERS {
        let mut running =
            start(&scratch, &format!("exec \"$RECORDER\" --sampler {sampler} -- ./phases 60000 2>said"));
        eventually(|| scratch.path(FILE).metadata().is_ok_and(|file| file.len() > 1000));
        running.let_work(3000.0);
        // A limit on the size of files fails a write part-way, just as a full disk does.
        let (used, size) = (running.program_milliseconds(), scratch.read(FILE).len());
        scratch.shell(&format!("prlimit --pid {} --fsize={}", running.child.id(), size + 30));
        eventually(|| said(&scratch).contains("the program runs on unrecorded"));
        running.let_work(50.0);
        running.signal(Signal::SIGTERM);
        assert_eq!(running.status(), Some(125));
        assert!(said(&scratch).contains("cannot write recording.spool: File too large"));
        let kept = time_under(&scratch.samples(FILE, &["--no-system-binaries"]), "early");
        assert!((used - MOST_UNWRITTEN_MS..used + 100.0).contains(&kept), "{kept} of {used}");
        std::fs::remove_file(scratch.path(FILE)).unwrap();
    }
}

#[test]
fn samples_that_find_the_buffers_full_are_counted() {
    let scratch = with_programs(&["phases"]);
    // Each CPU's buffers have room for a second.
    let mut running = start(&scratch, "exec taskset -c 0 \"$RECORDER\" -- ./phases 1500 2>said");
    running.signal(Signal::SIGSTOP);
    eventually(|| running.program_state() == "Z");
    running.signal(Signal::SIGCONT);
    assert_eq!(running.status(), Some(0));
    let info = scratch.info(FILE, &[]);
    let (kept, lost) = (info["samples"].as_f64().unwrap(), info["lost"].as_f64().unwrap());
    assert!(lost > 0.0 && said(&scratch).contains(&format!(", {lost} lost")));
    assert!((1425.0..1575.0).contains(&(kept + lost)), "{kept} kept and {lost} lost of 1500");
}

#[test]
fn a_recorder_that_falls_behind_lowers_its_rate_and_loses_no_time() {
    let scratch = Scratch::default();
    compile(&scratch, "phases", "-DFRAME_BYTES=56000 -o phases");
    // So it takes whole copies. Of excerpts, a batch holds far more than this program gives.
    let mut running = start(&scratch, "exec \"$RECORDER\" --no-embed -- ./phases 2500 1500 2>said");
    let find = format!("grep -l merge /proc/{}/task/*/comm | cut -d/ -f5", running.child.id());
    eventually(|| !scratch.shell(&find).is_empty());
    let merging_thread = Pid::from_raw(scratch.shell(&find).trim().parse().unwrap());
    ptrace::seize(merging_thread, ptrace::Options::empty()).unwrap();
    ptrace::interrupt(merging_thread).unwrap();
    waitpid(merging_thread, Some(WaitPidFlag::__WALL)).unwrap();
    // Their copies would more than fill a batch.
    eventually(|| running.program_milliseconds() >= 3000.0);
    ptrace::detach(merging_thread, None).unwrap();
    assert_eq!(running.status(), Some(0));

    let samples = scratch.samples(FILE, &[]);
    assert!(samples.len() < 3000 && said(&scratch).contains("lowered its rate"), "{}", said(&scratch));
    assert!(scratch.info(FILE, &[])["lost"].as_f64().unwrap() < 100.0, "{}", said(&scratch));
    assert_about(time_under(&samples, "early"), 2500.0);
    assert_about(time_under(&samples, "late"), 1500.0);
}

#[test]
fn a_binary_that_is_replaced_before_it_is_read_does_not_take_the_other_ones_names() {
    let scratch = Scratch::default();
    compile(&scratch, "phases", "-Wl,--build-id=none -o first");
    compile(&scratch, "phases", "-Wl,--build-id=none -DEARLY=never -o other");
    let record = |script: &str| scratch.recorder(&["--sampler", "perf", "--", "sh", "-c", script]);
    for replace in ["cat other >app", "cp -p other app", "rm app; cp other app", "cp other new; mv new app"] {
        record(&format!("cp first app; kill -STOP $PPID; ./app 200; {replace}; kill -CONT $PPID"));
        let samples = scratch.samples(FILE, &[]);
        assert!(time(&samples) > 100.0 && time_under(&samples, "never") == 0.0, "{replace}");
    }
    record("cp first app; kill -STOP $PPID; ./app 200; rm app; kill -CONT $PPID");
    scratch.shell("cp other app");
    assert!(scratch.info(FILE, &[])["warnings"].to_string().contains("has no build id for app"));
    record("cp first app; kill -STOP $PPID; ./app 200; : >app; kill -CONT $PPID");
    scratch.shell("cp other app");
    assert_eq!(time_under(&scratch.samples(FILE, &[]), "never"), 0.0);
    record("cp first app; kill -STOP $PPID; ./app 2000 & sleep 0.1; chmod +x app; kill -CONT $PPID; wait");
    assert!(complete_share(&scratch.samples(FILE, &[])) > 0.98);
}
