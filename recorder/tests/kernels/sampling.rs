//! What is sampled: the whole machine, waiting, and cycles.

use super::*;
use crate::permissions::IN_THE_KERNEL;
use crate::programs::{with_case, with_program};

pub fn the_whole_machine_without_a_cgroup(kernel: Kernel) {
    let scratch = with_case(kernel, "c-plain");
    let mut guest = Guest::boot(kernel, &scratch);
    // The work is none of the recorder's descendants, and its shell is older than the recording.
    let work = format!("(read _ <start; ./app; {IN_THE_KERNEL}; echo >end)");
    guest.run("root", &format!("mkfifo start end; {work} & recorder -a -- sh -c 'echo >start; read _ <end'"));

    let samples = recorded(&mut guest, &scratch);
    let of = |name: &str| Vec::from_iter(samples.iter().filter(|sample| sample["thread"] == name).cloned());
    assert_whole_chains(&of("app"), &Case::named("c-plain"));
    assert!(kernel_frames(&samples).iter().any(|frame| frame["function"] == "vfs_read"));
}

pub fn rotated_files_know_their_cgroups(kernel: Kernel) {
    let scratch = with_case(kernel, "c-plain");
    let mut guest = Guest::boot(kernel, &scratch);
    let cgroup = "/sys/fs/cgroup/web.service";
    guest.run("root", "mount -t cgroup2 none /sys/fs/cgroup");
    // The kernel tells samples' cgroups apart only once some controller has been turned on, as systemd does.
    guest.run("root", &format!("echo +pids >/sys/fs/cgroup/cgroup.subtree_control; mkdir {cgroup}"));
    guest.run(
        "root",
        &format!("recorder -a --rotate 1s -- sh -c 'echo $$ >{cgroup}/cgroup.procs; exec ./app'"),
    );
    guest.run("root", &format!("cat recordings/* >{FILE}"));
    guest.fetch(FILE);
    assert_whole_chains(&scratch.samples(FILE, &["--cgroup", "web"]), &Case::named("c-plain"));
}

/// Root is told of each wait, a user's recorder polls, and the ptrace sampler does so in its own way.
pub fn waits_have_their_stacks(kernel: Kernel) {
    let scratch = with_program(kernel, "it/capture/programs/waits.c", "");
    let mut guest = Guest::boot(kernel, &scratch);
    guest.sysctl("kernel.perf_event_paranoid=2");
    for (user, sampler) in [("nobody", "perf"), ("nobody", "ptrace"), ("root", "perf")] {
        guest.run(user, &format!("recorder --off-cpu --sampler {sampler} -- ./app 500"));
        let samples = recorded(&mut guest, &scratch);
        for (function, state) in [("compute", "running"), ("doze", "waiting"), ("contend", "waiting")] {
            let is_whole = |sample: &Value| {
                sample["end"] == "root" && chain(sample).windows(2).any(|pair| pair == ["main", function])
            };
            let found = samples.iter().any(|sample| sample["state"] == state && is_whole(sample));
            assert!(found, "{user} with {sampler}: no whole {state} stack in {function}");
        }
    }
}

pub fn cycles_are_refused_without_a_counter(kernel: Kernel) {
    let mut guest = Guest::boot(kernel, &Scratch::default());
    assert_says(&guest.refused("root", "recorder -e cycles -- true"), &["cycles"]);
}

pub fn cycles_are_counted_when_asked_for(kernel: Kernel) {
    let scratch = with_case(kernel, "c-plain");
    let mut guest = Guest::boot(kernel, &scratch);
    guest.sysctl("kernel.perf_event_paranoid=2");
    for user in ["nobody", "root"] {
        assert_says(&guest.run(user, "recorder -e cycles -- ./app"), &["cycles"]);
        let samples = recorded(&mut guest, &scratch);
        assert!(samples.iter().all(|sample| sample["event"] == "cycles" && sample["weight_ns"].is_null()));
        assert_whole_chains(&samples, &Case::named("c-plain"));
    }
}

pub fn the_timer_is_the_default_beside_a_cycle_counter(kernel: Kernel) {
    let scratch = with_case(kernel, "c-plain");
    let mut guest = Guest::boot(kernel, &scratch);
    guest.run("root", "recorder -- ./app");
    let samples = recorded(&mut guest, &scratch);
    assert_whole_chains(&samples, &Case::named("c-plain"));
    assert!(samples.iter().all(|sample| sample["weight_ns"] == 1_000_000_000 / 999));
    // There is a counter that it could have taken.
    guest.run("root", "recorder -e cycles -- true");
}
