use super::*;
use crate::analysis::tests::fixture::{MS, profile};
use crate::events::Schedule::{self, Blocked, Preempted, Running};
use crate::events::{CpuUsage, Run};
use crate::profile::{Loss, Switch};

/// A thread that lives until `end`. Each sample of `text` is moved to the next of `times`, in milliseconds.
fn life(text: &str, times: &[u64], switches: &[(u64, Schedule)], end: u64) -> Profile {
    let mut profile = profile(text);
    let metrics = profile.metrics[..1].to_vec();
    profile.runs[0].run = Run { sampler: "perf".into(), frequency: 1000, metrics, ..Run::default() };
    assert_eq!(profile.samples.len(), times.len());
    profile.samples.iter_mut().zip(times).for_each(|(sample, time)| sample.time = time * MS);
    profile.switches =
        Vec::from_iter(switches.iter().map(|&(ms, to)| Switch { time: ms * MS, thread: ThreadId(0), to }));
    profile.threads[0].end = end * MS;
    profile
}

/// Each sample as its time, state, innermost function and weight.
fn completed(mut profile: Profile) -> Vec<String> {
    complete(&mut profile);
    let describe = |&Sample { time, weight, stack, state, .. }: &Sample| {
        let leaf = profile.nodes(stack).next().map(|node| profile[node.location].frames[0].function);
        let name = leaf.map_or("-".into(), |leaf| profile.function_label(leaf));
        format!("{} {state:?} {name} {}", time / MS, weight / MS)
    };
    profile.samples.iter().map(describe).collect()
}

#[test]
fn a_preemption_has_its_own_stack_or_else_the_nearest_on_the_threads_clock() {
    let switches =
        [(0, Preempted), (2, Running), (3, Preempted), (9, Running), (10, Preempted), (15, Running)];
    assert_eq!(
        completed(life("a 1, exact 5 waiting, b 1, c 1", &[3, 10, 10, 16], &switches, 16)),
        [
            "0 Preempted [not yet started] 2",
            "3 Running a 1",
            "3 Preempted a 6",
            "10 Preempted exact 5",
            "10 Running b 1",
            "16 Running c 1"
        ]
    );
}

#[test]
fn a_far_sample_lends_no_stack() {
    let switches = [(0, Running), (100, Preempted), (105, Running)];
    assert_eq!(
        completed(life("a 1", &[1], &switches, 105)),
        ["1 Running a 1", "100 Preempted [unsampled] 5", "100 Unsampled [unsampled] 99"]
    );
}

#[test]
fn the_end_of_a_wait_is_for_a_cpu_once_the_thread_was_woken() {
    let switches = [(0, Blocked), (7, Preempted), (10, Running)];
    assert_eq!(
        completed(life("nap 10 waiting", &[0], &switches, 10)),
        ["0 Blocked nap 7", "7 Preempted nap 3"]
    );
}

#[test]
fn a_wait_that_stands_for_missed_ones_shares_their_causes() {
    let switches = [(0, Blocked), (1, Preempted), (4, Running), (4, Blocked), (6, Running)];
    assert_eq!(
        completed(life("nap 6 waiting", &[4], &switches, 6)),
        ["4 Blocked nap 3", "7 Preempted nap 3"]
    );
}

#[test]
fn time_on_a_cpu_without_samples_lies_where_they_are_missing() {
    let stretch = || life("a 2, b 1", &[1, 2, 9], &[(0, Running)], 12);
    assert_eq!(
        completed(stretch()),
        [
            "1 Running a 1",
            "2 Running a 1",
            "8 Unsampled [unsampled] 6",
            "9 Running b 1",
            "12 Unsampled [unsampled] 3"
        ]
    );

    let mut lossy = stretch();
    lossy.losses.push(Loss { time: 0, samples: 1, run: None });
    lossy.runs[0].totals.cpu = Some(CpuUsage { user_ns: 5 * MS, system_ns: 0 });
    assert_eq!(completed(lossy)[2..], ["8 Unsampled [unsampled] 2", "9 Running b 1"]);
}

#[test]
fn a_wait_ends_at_what_waited() {
    let stacks = "main;read;pipe_read@k;schedule_timeout@k;schedule@k 2 waiting, \
                  main;work;timer_interrupt@k;schedule@k 3 waiting";
    let mut profile = life(stacks, &[0, 2], &[(0, Blocked), (2, Running), (2, Preempted)], 5);
    profile.modules[1].module.kind = ModuleKind::Kernel;
    assert_eq!(completed(profile), ["0 Blocked pipe_read 2", "2 Preempted work 3"]);
}

#[test]
fn time_that_the_timer_counts_around_switches_is_not_waiting_too() {
    let switches = Vec::from_iter((0..100).flat_map(|ms| [(ms, Running), (ms, Blocked)]));
    let text = format!("{} work 1", "nap 1 waiting,".repeat(100));
    let mut profile = life(&text, &Vec::from_iter(0..=100), &switches, 100);
    complete(&mut profile);
    assert_eq!(profile.samples.iter().map(|sample| sample.weight).sum::<u64>(), 100 * MS);
}
