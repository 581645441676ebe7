use super::*;
use crate::analysis::tests::fixture::{MS, profile};
use crate::analysis::{Analysis, Column, FunctionsRequest, Listing, Measure, Query};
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
    complete(&mut profile, 0);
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
            "0 InferredPreempted [not yet started] 2",
            "3 Running a 1",
            "3 InferredPreempted a 6",
            "10 Preempted exact 5",
            "10 Running b 1",
            "16 Running c 1"
        ]
    );
}

#[test]
fn time_that_chance_gave_to_another_thread_is_not_unsampled_too() {
    let mut profile = life("a 1 thread=1, b 1 thread=2", &[1, 1], &[(0, Running)], 5);
    profile.switches.push(Switch { time: 0, thread: ThreadId(1), to: Running });
    (profile.threads[1].end, profile.samples[1].weight) = (MS, 4 * MS);
    assert_eq!(completed(profile), ["1 Running a 1", "1 Running b 4", "5 Unsampled [unsampled] 1"]);
}

#[test]
fn a_far_sample_lends_no_stack() {
    let switches = [(0, Running), (100, Preempted), (105, Running)];
    assert_eq!(
        completed(life("a 1", &[1], &switches, 105)),
        ["1 Running a 1", "100 InferredPreempted [unsampled preemption] 5", "100 Unsampled [unsampled] 99"]
    );
}

#[test]
fn the_end_of_a_wait_is_for_a_cpu_once_the_thread_was_woken() {
    let switches = [(0, Blocked), (7, Preempted), (10, Running)];
    assert_eq!(
        completed(life("nap 10 waiting", &[0], &switches, 10)),
        ["0 Blocked nap 7", "7 InferredPreempted nap 3"]
    );
}

#[test]
fn a_wait_that_stands_for_missed_ones_shares_their_causes() {
    let switches = [(0, Blocked), (1, Preempted), (4, Running), (4, Blocked), (6, Running)];
    assert_eq!(
        completed(life("nap 6 waiting", &[4], &switches, 6)),
        ["0 InferredBlocked nap 1", "1 InferredPreempted nap 3", "4 Blocked nap 2"]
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
    complete(&mut profile, 0);
    assert_eq!(profile.samples.iter().map(|sample| sample.weight).sum::<u64>(), 100 * MS);
}

fn analysed(mut profile: Profile) -> Analysis {
    profile.runs[0].run.off_cpu = true;
    complete(&mut profile, 0);
    Analysis::new(profile, None)
}

fn measured(key: &str) -> Query {
    Query { measure: Some(key.into()), ..Query::default() }
}

/// Naps for every other millisecond of the first 40, and then works until 80. One nap was caught, and the time of
/// the last five was written off at the end.
fn napper() -> Profile {
    let switches = Vec::from_iter((0..20).flat_map(|nth| [(2 * nth, Blocked), (2 * nth + 1, Running)]));
    life("nap 15 waiting, - 5 waiting", &[28, 75], &switches, 80)
}

#[test]
fn a_range_has_the_waits_that_lay_in_it_though_polling_missed_them() {
    let analysis = analysed(napper());
    let in_each_tenth = |key| {
        let range = |nth: u64| Some(((10 * nth * MS) as f64, (10 * (nth + 1) * MS) as f64));
        Vec::from_iter(
            (0..8).map(|nth| analysis.total(&Query { range: range(nth), ..measured(key) }).weight / MS),
        )
    };
    assert_eq!(in_each_tenth("blocked"), [5, 5, 5, 5, 0, 0, 0, 0]);
    assert_eq!(in_each_tenth("wall"), [10; 8]);
    let naps = Vec::from_iter(completed(napper()).into_iter().filter(|sample| sample.contains("nap")));
    assert_eq!((naps.len(), &*naps[0], &*naps[14]), (15, "0 InferredBlocked nap 1", "28 Blocked nap 1"));
}

#[test]
fn only_what_the_recorder_took_counts_as_samples() {
    let analysis = analysed(napper());
    let overview = analysis.overview();
    assert_eq!((overview.samples, overview.processes[0].threads[0].samples), (2, 2));
    assert_eq!(["wall", "cpu"].map(|key| analysis.samples_taken(&measured(key))), [2, 0]);
}

#[test]
fn both_causes_are_offered_though_no_thread_had_them() {
    let analysis = analysed(life("a 2", &[1, 2], &[(0, Running)], 2));
    let keys = Vec::from_iter(Measure::all(analysis.profile()).into_iter().map(|measure| measure.key));
    assert_eq!(keys, ["cpu", "waiting", "wall", "blocked", "preempted"]);
}

#[test]
fn a_preemption_with_a_stack_lends_it_too() {
    let switches = [(0, Running), (0, Preempted), (5, Running), (6, Preempted), (9, Running)];
    assert_eq!(
        completed(life("a 5 waiting", &[0], &switches, 9)),
        ["0 Preempted a 5", "6 InferredPreempted a 3", "6 Unsampled [unsampled] 1"]
    );
}

#[test]
fn a_run_without_events_gets_no_samples() {
    let mut profile = life("a 1", &[1], &[(0, Preempted), (5, Running)], 9);
    (profile.samples, profile.metrics, profile.runs[0].run.metrics) = Default::default();
    assert_eq!(completed(profile), [""; 0]);
}

#[test]
fn stretches_of_hours_count_whole_and_once() {
    const HOUR: u64 = 3_600_000;
    let switches = [(0, Running), (HOUR, Preempted), (2 * HOUR, Running), (3 * HOUR, Preempted)];
    let mut profile = life(&format!("a {HOUR} waiting"), &[HOUR], &switches, 4 * HOUR);
    profile.samples = split(profile.samples[0]).collect();
    let analysis = analysed(profile);
    assert!(analysis.profile().samples.iter().all(|sample| sample.weight <= MAX_WEIGHT));
    let totals = ["cpu", "blocked", "preempted"].map(|key| analysis.total(&measured(key)).weight);
    assert_eq!(totals, [2 * HOUR * MS, 0, 2 * HOUR * MS]);
}

#[test]
fn time_without_a_stack_is_neither_the_users_code_nor_others() {
    let analysis = analysed(life("a 1, read@libc.so.6 1, a 1", &[1, 2, 3], &[(0, Running)], 100));
    let query = Query { own_code: true, ..Query::default() };
    let listing =
        Listing { query: query.clone(), search: Default::default(), sort: Column::Own, descending: true };
    let rows = analysis.functions(&FunctionsRequest { listing, first: 0, count: 9 }).rows;
    assert_eq!(
        Vec::from_iter(rows.iter().map(|row| (&*row.function.name, row.function.own, row.cost.own / MS))),
        [("[unsampled]", false, 97), ("a", true, 2), ("[other code]", false, 1)]
    );
    assert_eq!(analysis.weight_with_code(&query), 3 * MS);
    assert_eq!(analysis.doubts_about_own_code(&query), [""; 0]);
}

#[test]
fn redaction_keeps_the_stand_ins() {
    let mut profile = life("a 1", &[3], &[(0, Preempted), (2, Running), (100, Preempted)], 105);
    complete(&mut profile, 0);
    crate::share::redact(std::slice::from_mut(&mut profile));
    let stand_ins =
        (0..).zip(&profile.functions).filter(|(_, it)| profile[it.module].module.path == STAND_IN_MODULE);
    let mut names = Vec::from_iter(stand_ins.map(|(id, _)| profile.function_label(FunctionId(id))));
    names.sort();
    assert_eq!(names, [NOT_STARTED, UNSAMPLED_PREEMPTION, UNSAMPLED]);
}
