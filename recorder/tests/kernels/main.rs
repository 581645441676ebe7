//! The release's tarballs on other kernels than this machine's. `./dev test-kernels` runs these.
//!
//! A scenario boots a guest of its own, runs the recorder there, and judges here what comes back. Timers run
//! late under emulation, so it judges stacks and messages, and never totals.

#[path = "../it/case.rs"]
mod case;
#[path = "../it/support.rs"]
pub mod support;

mod chains;
mod crashes;
mod guest;
mod permissions;
mod programs;
mod sampling;
mod sudo;

use serde_json::Value;

use case::Case;
use guest::{Guest, Kernel};
use support::{Scratch, chain};

const FILE: &str = "recording.spool";

/// Makes a test named `SCENARIO::KERNEL` of each scenario on each of its kernels.
macro_rules! scenarios {
    ($($module:ident::$scenario:ident: $($kernel:ident)+;)*) => {$(
        mod $scenario {$(
            #[test]
            fn $kernel() {
                crate::$module::$scenario(kernel!($kernel));
            }
        )+}
    )*};
}

#[rustfmt::skip]
macro_rules! kernel {
    (x86_5_10) => { crate::Kernel { version: "5.10", architecture: "x86_64" } };
    (x86_6_12) => { crate::Kernel { version: "6.12", architecture: "x86_64" } };
    (arm_6_1) => { crate::Kernel { version: "6.1", architecture: "aarch64" } };
}

scenarios! {
    permissions::paranoid_3_leaves_a_user_ptrace: x86_5_10 x86_6_12 arm_6_1;
    permissions::paranoid_2_gives_a_user_perf_without_the_kernel: x86_5_10 x86_6_12 arm_6_1;
    permissions::yama_1_allows_launching_but_not_attaching: x86_5_10 x86_6_12;
    permissions::yama_3_leaves_only_perf: x86_5_10 x86_6_12;
    permissions::hidden_kernel_addresses_leave_nameless_frames: x86_5_10 x86_6_12 arm_6_1;
    sampling::the_whole_machine_without_a_cgroup: x86_5_10 x86_6_12 arm_6_1;
    sampling::rotated_files_know_their_cgroups: x86_5_10 x86_6_12 arm_6_1;
    sampling::waits_have_their_stacks: x86_5_10 x86_6_12 arm_6_1;
    sampling::cycles_are_refused_without_a_counter: x86_5_10;
    sampling::cycles_are_counted_when_asked_for: arm_6_1;
    sampling::the_timer_is_the_default_beside_a_cycle_counter: arm_6_1;
    chains::known_chains_with_perf: arm_6_1;
    chains::known_chains_with_ptrace: arm_6_1;
    chains::signed_return_addresses_unwind_by_cfi: arm_6_1;
    chains::no_caller_of_the_vdso_is_skipped: x86_5_10 x86_6_12 arm_6_1;
    chains::ptrace_knows_the_libraries_from_the_start: x86_6_12;
    chains::the_tarball_reads_as_this_build_does: x86_5_10 arm_6_1;
    crashes::a_caught_crash_still_dumps_its_core: x86_5_10 x86_6_12 arm_6_1;
    sudo::a_user_outside_etc_passwd_keeps_home_and_groups: x86_5_10 arm_6_1;
}

/// The samples of the guest's last recording.
#[track_caller]
fn recorded(guest: &mut Guest, scratch: &Scratch) -> Vec<Value> {
    guest.fetch(FILE);
    scratch.samples(FILE, &[])
}

/// Starting and ending take long under emulation, so this judges from the first sample in the leaf to the last.
#[track_caller]
fn assert_chains(samples: &[Value], case: &Case) {
    let chains: Vec<_> = samples.iter().map(chain).collect();
    let first = chains.iter().position(|chain| case.is_in_leaf(chain)).unwrap_or(0);
    let end = chains.iter().rposition(|chain| case.is_in_leaf(chain)).map_or(chains.len(), |last| last + 1);
    case.judge(&chains[first..end], &case.name);
    case.judge_ends(&samples[first..end], &case.name);
}

/// The samples must show the case's chain, and all those in its leaf must reach a root.
#[track_caller]
fn assert_whole_chains(samples: &[Value], case: &Case) {
    assert_chains(samples, case);
    for sample in samples.iter().filter(|sample| case.is_in_leaf(&chain(sample))) {
        assert_eq!(sample["end"], "root", "{}: {:?}", case.name, chain(sample));
    }
}

#[track_caller]
fn assert_says(said: &str, words: &[&str]) {
    assert!(words.iter().all(|word| said.contains(word)), "not all of {words:?} are in:\n{said}");
}

#[track_caller]
fn assert_never_says(said: &str, words: &[&str]) {
    assert!(!words.iter().any(|word| said.contains(word)), "one of {words:?} is in:\n{said}");
}

fn frames(sample: &Value) -> &[Value] {
    sample["frames"].as_array().unwrap()
}

fn kernel_frames(samples: &[Value]) -> Vec<&Value> {
    samples.iter().flat_map(frames).filter(|frame| frame["kernel"] == true).collect()
}
