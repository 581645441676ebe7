//! Comparisons as a gate: repeated runs, waits, one query for both sides, and runs that cannot be trusted.

use super::*;
use crate::events::{CpuUsage, Finding, FindingKind, Schedule, StackEnd, State};
use crate::profile::{Loss, Profile, RunId, Sample, StackId, Switch, ThreadId, merge};

fn changes(before: Profile, after: Profile, query: Query) -> Changes {
    let (search, compare) = (Search::default(), Comparison::Absolute);
    let request = ChangesRequest { query, search, compare, sort: Column::Own, first: 0, count: usize::MAX };
    Analysis::new(after, Some(before)).changes(&request)
}

fn causes(changes: &Changes) -> Vec<&str> {
    changes.rows.iter().filter(|row| row.is_cause).map(|row| row.function.name.as_str()).collect()
}

fn verdict(changes: &Changes) -> Verdict {
    assert_eq!(changes.obstacle, None);
    changes.outcome.verdict(&Gate { threshold: Threshold::Percent(5.0), allowed: Vec::new() })
}

fn merged(runs: impl IntoIterator<Item = Profile>) -> Profile {
    merge(runs.into_iter().enumerate().map(|(index, run)| (format!("r{}", index + 1), run)))
}

/// A run for each pair of milliseconds in `parse` and `render`.
fn runs(times: &[(u32, u32)]) -> Profile {
    merged(times.iter().map(|(parse, render)| profile(&format!("main;parse {parse}, main;render {render}"))))
}

fn measured(key: &str) -> Query {
    Query { measure: Some(key.into()), ..Query::default() }
}

fn changed(text: &str, change: impl FnOnce(&mut Profile)) -> Profile {
    let mut profile = profile(text);
    change(&mut profile);
    profile
}

fn means(changes: &Changes) -> (u64, u64) {
    assert_eq!(changes.obstacle, None);
    (changes.outcome.before / MS, changes.outcome.after / MS)
}

#[test]
fn two_runs_against_three_are_compared_by_their_means() {
    let (before, after) = (runs(&[(500, 490), (500, 510)]), runs(&[(490, 500), (500, 500), (510, 500)]));
    let found = changes(before, after, Query::default());
    assert_eq!((means(&found), verdict(&found), causes(&found)), ((1000, 1000), Verdict::Passed, vec![]));
    assert!(found.rows.iter().all(|row| row.before == row.after));
}

#[test]
fn the_spread_between_runs_sets_the_bar() {
    let steady = |parse| runs(&[(parse, 1000); 5]);
    let found = changes(steady(1000), steady(1300), Query::default());
    assert_eq!((verdict(&found), causes(&found)), (Verdict::Regression, vec!["parse"]));

    let restless = |parse: u32| runs(&[600, 800, 1000, 1200, 1400].map(|time| (time + parse, 1000)));
    let found = changes(restless(0), restless(300), Query::default());
    assert_eq!((verdict(&found), causes(&found)), (Verdict::Inconclusive, vec![]));
    // Student's 3.355 for eight degrees of freedom, times a standard error of 200 ms.
    assert_eq!(found.outcome.error / MS, 671);
}

#[test]
fn runs_that_happen_to_agree_still_have_sampling_error() {
    let found = changes(runs(&[(10, 10); 3]), runs(&[(14, 10); 3]), Query::default());
    assert_eq!((verdict(&found), causes(&found)), (Verdict::Inconclusive, vec![]));
}

#[test]
fn one_stray_run_does_not_hide_a_regression() {
    let before = runs(&[(500, 500), (505, 500), (495, 500), (500, 505), (500, 495)]);
    let after = runs(&[(750, 500), (755, 500), (745, 500), (750, 505), (1500, 1000)]);
    let found = changes(before, after, Query::default());
    assert_eq!((verdict(&found), causes(&found)), (Verdict::Regression, vec!["parse"]));
}

#[test]
fn a_run_without_the_measure_is_no_run_of_zero() {
    let before = merged([profile("main 300"), profile("main 50 faults")]);
    let found = changes(before, profile("main 300"), Query::default());
    assert_eq!(means(&found), (300, 300));
    assert_eq!(found.outcome.warnings, ["Left out: 1 of the 2 runs before, for not measuring CPU time."]);

    let waits = "main 100, main;nap 400 waiting";
    let found = changes(merged([profile(waits), profile("main 100")]), profile(waits), measured("wall"));
    assert_eq!(means(&found), (500, 500));
}

#[test]
fn the_graph_shows_the_means_and_judges_by_the_spread() {
    let before = runs(&[(1000, 200), (1000, 1000), (1000, 1800)]);
    let after = runs(&[(2000, 1200), (2000, 1800)]);
    let analysis = Analysis::new(after, Some(before));
    for (inverted, depth) in [(false, 1), (true, 0)] {
        let tree = TreeSpec { compare: Some(Comparison::Absolute), ..spec(Query::default(), inverted) };
        let boxes = analysis.flame(&FlameRequest { window: window(0.0, 1.0, 0.0), tree });
        let columns = &boxes.columns;
        let describe = |at: usize| {
            let [before, after] = [columns.baseline[at], columns.own[at]].map(|ns| (ns / 1e6).round());
            (before, after, columns.flags[at] & flag::CHANGED != 0)
        };
        let found = (0..columns.depth.len()).filter(|&at| columns.depth[at] == depth).map(describe);
        assert_eq!(Vec::from_iter(found), [(1000.0, 2000.0, true), (1000.0, 1500.0, false)]);
        assert_eq!(boxes.total, 3500 * MS);
    }
}

#[test]
fn exact_waits_are_not_samples() {
    let naps = |wait: u32| profile(&format!("main;tick 10, main;query {wait} waiting,").repeat(20));
    for measure in ["waiting", "wall"] {
        let found = changes(naps(50), naps(100), measured(measure));
        assert_eq!((verdict(&found), causes(&found)), (Verdict::Regression, vec!["query"]));
    }
    let once = |wait: u32| profile(&format!("main;query {wait} waiting"));
    assert_eq!(verdict(&changes(once(500), once(540), measured("waiting"))), Verdict::Regression);
    assert_eq!(causes(&changes(once(500), once(503), measured("waiting"))), [""; 0]);
}

#[test]
fn a_few_waits_for_a_cpu_are_chance() {
    let starved = |times| profile(&"main 100, main 20 preempted,".repeat(times));
    assert!(!changes(starved(2), starved(5), measured("waiting")).outcome.significant);
    let outcome = changes(starved(20), starved(50), measured("waiting")).outcome;
    assert!(outcome.significant && outcome.warnings[0].contains("(400 ms before, 1.00 s after)"));
}

#[test]
fn polled_waits_have_an_exact_total_and_a_sampled_split() {
    let waits = |reads: usize, writes: usize| {
        profile(&("main;read 4 waiting,".repeat(reads) + &"main;write 4 waiting,".repeat(writes)))
    };
    // Each lasted a tenth of the time that it stands for.
    let polled = |mut profile: Profile| {
        let end = |sample: &Sample| sample.time + sample.weight / 10;
        let woken = |sample| Switch { time: end(sample), thread: ThreadId(0), to: Schedule::Running };
        profile.switches = profile.samples.iter().map(woken).collect();
        profile
    };
    let exact = changes(waits(50, 50), waits(65, 45), measured("waiting"));
    assert_eq!((verdict(&exact), causes(&exact)[0]), (Verdict::Regression, "read"));
    let found = changes(polled(waits(50, 50)), polled(waits(65, 45)), measured("waiting"));
    // The total is known to have grown, but not in which of the two.
    assert_eq!((verdict(&found), causes(&found)), (Verdict::Regression, vec!["main"]));
    let found = changes(polled(waits(100, 0)), polled(waits(110, 0)), measured("waiting"));
    assert_eq!(causes(&found), ["read"]);
}

/// Its threads have these names, and ids from `pid` on. The first is the main one.
fn family(pid: u32, threads: &[(&str, u32)]) -> Profile {
    let lines = threads.iter().zip(pid..).map(|((_, time), tid)| format!("main {time} thread={tid},"));
    let mut profile = profile(&lines.collect::<String>());
    (profile.processes[0].pid, profile.processes[0].name) = (pid, threads[0].0.into());
    profile.threads.iter_mut().zip(threads).for_each(|(thread, (name, _))| thread.name = (*name).into());
    profile
}

#[test]
fn chosen_threads_are_matched_by_what_they_are() {
    let after = family(70, &[("app", 1), ("app", 2), ("app", 4), ("io", 8), ("pool", 16), ("pool", 32)]);
    let compare = |before: &Profile, chosen: &[u32]| {
        let threads = chosen.iter().map(|&id| ThreadKeys::new(&after).of(ThreadId(id))).collect();
        changes(before.clone(), after.clone(), Query { threads, ..Query::default() })
    };
    let renamed = family(20, &[("old", 1), ("io", 8), ("old", 2), ("pool", 16), ("old", 4), ("pool", 32)]);
    for (chosen, time) in [(&[0][..], 1), (&[2], 4), (&[3, 4], 24), (&[0, 1, 2, 3, 4, 5], 63)] {
        assert_eq!(means(&compare(&renamed, chosen)), (time, time));
        assert_eq!(means(&compare(&merged([renamed.clone(), after.clone()]), chosen)), (time, time));
    }
    let other = family(20, &[("app", 15), ("pool", 16), ("pool", 16), ("pool", 16)]);
    assert_eq!(means(&compare(&other, &[4, 5])), (48, 48));
    assert_eq!(means(&compare(&other, &[0, 1, 2, 3, 4, 5])), (63, 63));
    for (chosen, lack) in [(3, "has no thread like io of app"), (4, "has 3 instead of 2 threads like pool")] {
        let found = compare(&other, &[chosen]);
        assert!(found.rows.is_empty() && found.obstacle.unwrap().contains(lack), "{lack}");
    }
}

#[test]
fn a_range_and_a_measure_apply_to_both_sides_or_to_neither() {
    let run = |length: u64| {
        let text = format!("main;a 300, main;b {}", length - 300);
        changed(&text, |profile| profile.runs[0].totals.duration_ns = length * MS)
    };
    let range = |from: f64, to: f64| Query { range: Some((from * 1e6, to * 1e6)), ..Query::default() };
    let found = changes(run(600), run(900), range(200.0, 450.0));
    assert_eq!((means(&found), causes(&found)), ((250, 250), vec![]));
    let obstacle = changes(run(600), run(900), range(700.0, 800.0)).obstacle.unwrap();
    assert!(obstacle.contains("when the run before had ended"), "{obstacle}");
    let obstacle =
        changes(run(600), profile("main 9, main 9 waiting"), measured("waiting")).obstacle.unwrap();
    assert!(obstacle.contains("measures CPU time but the one after measures waiting time"), "{obstacle}");
}

#[test]
fn a_flawed_run_never_passes_and_never_fakes_a_regression() {
    let exited = |status| changed("main 1000", |it| it.runs[0].totals.exit_status = Some(status));
    let found = |kind| changed("main 1000", |it| it.runs[0].findings.push(Finding::new(kind)));
    let lost = Loss { time: 0, samples: 200, run: Some(RunId(0)) };
    for (flawed, kind, words) in [
        (exited(134), DoubtKind::Failed, "status 134 (SIGABRT) in the run "),
        (exited(1), DoubtKind::Failed, "status 1 in the run "),
        (exited(130), DoubtKind::Stopped, "but not every run"),
        (found(FindingKind::Stopped), DoubtKind::Stopped, "but not every run"),
        (found(FindingKind::Incomplete), DoubtKind::Incomplete, "damaged or cut short"),
        (changed("main 1000", |it| it.losses.push(lost)), DoubtKind::Lost, "200 samples were lost"),
        (profile("main 900, a 100 copy-exhausted"), DoubtKind::Cut, "10.0% of the CPU time"),
    ] {
        let against = |other: &str| changes(profile(other), flawed.clone(), Query::default());
        let alike = against("main 1000");
        let [doubt] = &alike.outcome.doubts[..] else { panic!("{:?}", alike.outcome) };
        assert!(doubt.kind == kind && doubt.side == "after" && doubt.text.contains(words), "{doubt:?}");
        assert_eq!(verdict(&alike), Verdict::Untrustworthy);
        let lenient = Gate { threshold: Threshold::Percent(5.0), allowed: vec![kind] };
        assert_eq!(alike.outcome.verdict(&lenient), Verdict::Passed);
        assert_eq!(verdict(&against("main 500")), Verdict::Regression);
        // Cut stacks leave the total as it is.
        let expected = if kind == DoubtKind::Cut { Verdict::Regression } else { Verdict::Untrustworthy };
        assert_eq!(verdict(&changes(flawed, profile("main 2000"), Query::default())), expected);
    }
}

#[test]
fn a_doubt_names_its_run_and_a_stray_sample_raises_none() {
    let crashed = changed("main 40", |it| it.runs[0].totals.exit_status = Some(139));
    let after =
        merged([profile("main 50, a 1 copy-exhausted"), crashed, profile("main 50, a 2 copy-exhausted")]);
    let doubts = changes(profile("main 50"), after, Query::default()).outcome.doubts;
    assert!(doubts.len() == 1 && doubts[0].text.contains("in 1 of the 3 runs after (r2)"), "{doubts:?}");
}

#[test]
fn runs_that_were_all_stopped_pass_with_a_warning_if_they_lasted_alike() {
    let stopped = |length: u64| {
        changed("main 100", |profile| {
            profile.runs[0].findings.push(Finding::new(FindingKind::Stopped));
            (profile.runs[0].totals.exit_status, profile.runs[0].totals.duration_ns) =
                (Some(143), length * MS);
        })
    };
    let found = changes(stopped(1000), stopped(1010), Query::default());
    assert_eq!(verdict(&found), Verdict::Passed);
    assert!(found.outcome.warnings[0].contains("stopped every run"));
    assert_eq!(verdict(&changes(stopped(1000), stopped(500), Query::default())), Verdict::Untrustworthy);
}

#[test]
fn a_gate_on_a_function_that_is_gone_does_not_pass() {
    let found = changes(profile("main;parse 100"), profile("main;parse2 900"), query("focus parse"));
    assert_eq!((verdict(&found), found.outcome.doubts[0].kind), (Verdict::Untrustworthy, DoubtKind::Empty));
}

#[test]
fn a_function_that_has_ceased_to_wait_is_not_gone() {
    let before = profile("main;parse 100, main;parse 50 waiting, main 9 waiting");
    let after = profile("main;parse 100, main 9 waiting");
    let found = changes(before, after, Query { measure: Some("waiting".into()), ..query("focus parse") });
    assert_eq!((means(&found), verdict(&found)), ((50, 0), Verdict::Passed));
}

/// A run with so many milliseconds of user time, all sampled, and of system time, none sampled.
fn used(user: u64, system: u64) -> Profile {
    let cpu = Some(CpuUsage { user_ns: user * MS, system_ns: system * MS });
    changed(&format!("main;parse {user}"), |profile| {
        profile.runs[0].totals.cpu = cpu;
        profile.runs[0].run.metrics = profile.metrics.clone();
        profile.runs[0].run.frequency = 1000;
    })
}

#[test]
fn growth_that_no_sample_saw_does_not_pass() {
    for query in [Query::default(), query("focus parse")] {
        let found = changes(used(500, 10), used(500, 400), query);
        let [doubt] = &found.outcome.doubts[..] else { panic!("{:?}", found.outcome) };
        assert!(doubt.text.contains("(10 ms before, 400 ms after)"), "{doubt:?}");
        assert_eq!(
            (doubt.kind, doubt.side, verdict(&found)),
            (DoubtKind::Unsampled, "after", Verdict::Untrustworthy)
        );
    }
    let first_half = Query { range: Some((0.0, 250e6)), ..Query::default() };
    let [before, after] = [used(500, 10), used(500, 400)].map(|whole| narrow(whole, &first_half));
    assert_eq!(verdict(&changes(before, after, Query::default())), Verdict::Untrustworthy);
}

#[test]
fn unsampled_time_matters_only_if_it_could_turn_the_verdict() {
    let judged = |before, after| verdict(&changes(before, after, Query::default()));
    assert_eq!(judged(used(500, 400), used(500, 10)), Verdict::Passed);
    assert_eq!(judged(used(500, 10), used(300, 200)), Verdict::Passed);
    assert_eq!(judged(used(500, 10), used(900, 400)), Verdict::Regression);
    assert_eq!(judged(used(500, 100), used(900, 10)), Verdict::Regression);
    // The work has only moved out of the kernel.
    assert_eq!(judged(used(500, 400), used(890, 10)), Verdict::Untrustworthy);

    let mut robbed = used(500, 400);
    robbed.runs[0].findings.extend(Finding::of_time(FindingKind::StolenTime, 390_000_000));
    assert_eq!(judged(used(500, 10), used(500, 400)), Verdict::Untrustworthy);
    assert_eq!(judged(used(500, 10), robbed), Verdict::Passed);

    let restless = |least: u64| merged([0, 100, 200, 300, 400].map(|more| used(500, least + more)));
    assert_eq!(judged(restless(0), restless(50)), Verdict::Passed);
    let of = |user, system: [u64; 5]| merged(system.map(|system| used(user, system)));
    assert_eq!(judged(of(500, [10, 10, 10, 10, 900]), of(500, [400; 5])), Verdict::Untrustworthy);
    assert_eq!(judged(of(100, [1, 2, 1, 2, 1]), of(100, [19, 20, 19, 20, 19])), Verdict::Untrustworthy);
}

#[test]
fn a_focus_does_not_lose_the_time_that_stand_ins_hold() {
    let run = |system: u64| {
        let mut whole = used(500, system);
        let stand_in = Sample {
            state: State::Unsampled,
            stack: StackId::EMPTY,
            end: StackEnd::NoUserStack,
            ..whole.samples[499]
        };
        whole.samples.push(Sample { weight: system * MS, ..stand_in });
        whole
    };
    assert_eq!(verdict(&changes(run(10), run(400), Query::default())), Verdict::Regression);
    assert_eq!(verdict(&changes(run(10), run(400), query("focus parse"))), Verdict::Untrustworthy);
    let [before, after] = [run(10), run(400)].map(|whole| narrow(whole, &query("focus parse")));
    assert_eq!(verdict(&changes(before, after, Query::default())), Verdict::Untrustworthy);
}

#[test]
fn waits_that_lose_their_stacks_are_no_gain_of_the_focused_function() {
    let run = |caught: u32, missed: u32| {
        changed(&format!("main;nap {caught} waiting, main {missed} waiting"), |it| {
            it.samples[1].stack = StackId::EMPTY;
            it.runs[0].run.frequency = 1000;
        })
    };
    let focused = Query { measure: Some("waiting".into()), ..query("focus nap") };
    let found = changes(run(189, 296), run(64, 697), focused.clone());
    assert_eq!(
        (verdict(&found), found.outcome.doubts[0].kind),
        (Verdict::Untrustworthy, DoubtKind::Unsampled)
    );
    let analysis = Analysis::new(run(64, 697), None);
    assert!(analysis.warnings(&focused)[0].text.starts_with("697 ms of waits have no stack, so the focus"));
}

#[test]
fn many_brief_waits_with_cut_stacks_are_a_flaw() {
    let brief = changed(&"main 1 waiting, a 1 waiting copy-exhausted,".repeat(50), |profile| {
        profile.samples.iter_mut().for_each(|sample| sample.weight /= 2);
    });
    assert_eq!(changes(brief.clone(), brief, measured("waiting")).outcome.doubts[0].kind, DoubtKind::Cut);
}

#[test]
fn a_doubling_that_noise_would_hide_does_not_pass() {
    let of = |times: &[u32]| merged(times.iter().map(|time| profile(&format!("main {time}"))));
    let doubled = [2000, 2010, 1990, 2005, 1995];
    for (before, after) in [
        (&[2600, 1000, 1010, 990, 1000][..], &doubled[..]),
        (&[6000, 1000, 1010, 990, 1000], &doubled),
        (&[1000, 1010, 990], &[2000, 2010, 3000]),
        (&[1000, 5000], &[2000, 10000]),
        (&[25], &[45]),
    ] {
        let found = changes(of(before), of(after), Query::default());
        assert_eq!(
            (verdict(&found), found.outcome.doubts[0].kind),
            (Verdict::Untrustworthy, DoubtKind::Noisy)
        );
        let generous = Gate { threshold: Threshold::Percent(150.0), allowed: Vec::new() };
        assert_eq!(found.outcome.verdict(&generous), Verdict::Passed);
    }
    let found =
        changes(of(&[6000, 1000, 1010, 990, 1000]), of(&[7000, 1800, 1800, 1800, 1800]), Query::default());
    let half = Gate { threshold: Threshold::Percent(50.0), allowed: Vec::new() };
    assert_eq!(found.outcome.verdict(&half), Verdict::Untrustworthy);
    assert_eq!(verdict(&changes(of(&[5]), of(&[10]), Query::default())), Verdict::Inconclusive);
    let cold_start =
        changes(of(&[1630, 296, 295, 298, 297]), of(&[357, 360, 362, 359, 358]), Query::default());
    assert_eq!(verdict(&cold_start), Verdict::Untrustworthy);
    let cold_start =
        changes(of(&[1630, 296, 295, 298, 297]), of(&[297, 300, 295, 299, 298]), Query::default());
    assert_eq!(verdict(&cold_start), Verdict::Passed);
    let with_a_stray = changes(of(&doubled), of(&[2000, 2010, 1990, 2005, 3000]), Query::default());
    assert_eq!(verdict(&with_a_stray), Verdict::Inconclusive);
}

#[test]
fn a_saved_part_does_not_pass_for_the_whole() {
    let whole = || profile("main;parse 500, main;render 500");
    let part = || narrow(whole(), &query("focus parse"));
    let found = changes(whole(), part(), Query::default());
    assert_eq!(
        (verdict(&found), found.outcome.doubts[0].kind),
        (Verdict::Untrustworthy, DoubtKind::Incomplete)
    );
    assert_eq!(verdict(&changes(part(), whole(), Query::default())), Verdict::Untrustworthy);
    let found = changes(part(), part(), Query::default());
    assert!(verdict(&found) == Verdict::Passed && found.outcome.warnings[0].contains("saved with a filter"));
}

#[test]
fn hidden_kernel_code_keeps_its_name() {
    let hidden = || {
        changed("?0@[kernel] 9", |profile| profile.modules[0].module.kind = crate::events::ModuleKind::Kernel)
    };
    assert_eq!(changes(hidden(), hidden(), Query::default()).rows[0].function.name, "[kernel]");
}
