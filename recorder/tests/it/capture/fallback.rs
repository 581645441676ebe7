//! Recording without privileges, and without perf events at all.

use super::*;
use crate::support::succeed;

/// Records the python workload as an ordinary user, and returns what the recorder said.
fn record_python(prefix: &str, sampler: &str) -> String {
    let scratch = with_programs(&["without_perf"]);
    scratch.shell(&format!("cp -r '{}' workloads; chmod -R a+rX .", repository("workloads").display()));
    let line = format!("{prefix} \"$RECORDER\" -- workloads/run python 4 2>&1");
    let said = succeed(&mut unprivileged(&scratch, &line));
    let (info, samples) = (scratch.info(FILE, &[]), scratch.samples(FILE, &["--no-system-binaries"]));
    println!("{} of {} samples end at root", complete_share(&samples), samples.len());
    assert_eq!(info["sampler"], sampler);
    assert!(samples.len() > 50 && complete_share(&samples) >= 0.99, "{}", info["ends"]);
    said
}

#[test]
fn an_ordinary_user_records_with_perf() {
    assert!(!record_python("", "perf").contains("ptrace"));
}

#[test]
fn ptrace_takes_over_where_perf_is_denied() {
    let said = record_python("./without_perf", "ptrace");
    let notice = said.lines().next().unwrap();
    assert!(
        notice.contains("sampling with ptrace") && notice.contains("seccomp") && notice.contains("--cap-add")
    );
}

#[test]
fn small_rings_do_where_little_memory_may_be_locked() {
    let scratch = with_programs(&["phases"]);
    succeed(&mut unprivileged(&scratch, "ulimit -l 1024; \"$RECORDER\" -F 200 -- ./phases 400"));
    assert_about(time_under(&scratch.samples(FILE, &[]), "early"), 400.0);
}

#[test]
fn traced_programs_give_the_same_output_and_status() {
    let scratch = with_programs(&["epoll_server"]);
    let pipeline = "seq 600000 | sort -r | gzip | gunzip | tr 1 2 | md5sum; yes | head -1; exit 5";
    for command in [&["sh", "-c", pipeline][..], &["./epoll_server"]] {
        let plain = scratch.command(command[0]).args(&command[1..]).output().unwrap();
        let traced = scratch
            .command(RECORDER)
            .args(["-q", "--sampler", "ptrace", "-F", "999", "--"])
            .args(command)
            .output();
        assert_eq!(traced.unwrap(), plain);
        assert!(!plain.stdout.is_empty() && scratch.samples(FILE, &[]).len() > 20);
    }
}

#[test]
fn job_control_stops_and_continues_the_program() {
    let scratch = with_programs(&["phases"]);
    for sampler in SAMPLERS {
        let mut running = Running::start(scratch.command(RECORDER).args([
            "--sampler",
            sampler,
            "-q",
            "--",
            "./phases",
            "1000",
        ]));
        for signal in [Signal::SIGTSTP, Signal::SIGSTOP] {
            running.let_work(50.0);
            running.signal_group(signal);
            eventually(|| {
                stat_field(running.child.id(), 3) == "T" && running.program_state().to_uppercase() == "T"
            });
            running.signal_group(Signal::SIGCONT);
        }
        assert_eq!(running.status(), Some(0));
        assert_about(time_under(&scratch.samples(FILE, &[]), "early"), 1000.0);
    }
}
