use super::*;
use crate::events::Schedule;
use crate::profile::{Loss, Profile, RunId, Switch, ThreadId, merge};

const MIXED: &str = "main;work 3, main;sleep 5 waiting, main;work 2 thread=2, main;touch 4 faults";

fn measured(measure: &str, range: Option<(u64, u64)>) -> Query {
    let range = range.map(|(from, to)| ((from * MS) as f64, (to * MS) as f64));
    Query { measure: Some(measure.into()), range, ..Query::default() }
}

#[test]
fn each_measure_counts_its_own_samples() {
    let analysis = analysis(MIXED);
    let totals = analysis
        .measures()
        .iter()
        .map(|it| (it.key.as_str(), analysis.total(&measured(&it.key, None)).weight));
    assert_eq!(
        totals.collect::<Vec<_>>(),
        [("cpu", 5 * MS), ("page-faults", 4), ("waiting", 5 * MS), ("wall", 10 * MS)]
    );
}

#[test]
fn a_range_takes_only_its_part_of_a_wait() {
    let analysis = analysis(MIXED);
    for (range, expected) in
        [((2, 6), "main;sleep 3, main;work 1"), ((4, 5), "main;sleep 1"), ((8, 99), "main;work 2")]
    {
        let query = measured("wall", Some(range));
        assert_eq!(stacks(&analysis, query.clone()), expected);
        let narrowed = Analysis::new(narrow(profile(MIXED), &query), None);
        assert_eq!(stacks(&narrowed, measured("wall", None)), expected);
    }
}

fn only_thread(profile: Profile, id: u32) -> Profile {
    let threads = vec![ThreadKeys::new(&profile).of(ThreadId(id))];
    narrow(profile, &Query { threads, ..Query::default() })
}

#[test]
fn a_thread_keeps_its_key_when_others_are_filtered_out() {
    let key = |analysis: Analysis| {
        analysis.overview().processes[0].threads.iter().find(|t| t.tid == 2).unwrap().key.clone()
    };
    let alone = only_thread(profile(MIXED), 1);
    assert_eq!((alone.threads.len(), alone.samples.len()), (1, 2));
    assert_eq!(key(Analysis::new(alone, None)), key(analysis(MIXED)));
}

#[test]
fn the_timeline_spreads_time_over_buckets() {
    let mut profile = profile(MIXED);
    let switch = |time, to| Switch { time: time * MS, thread: ThreadId(1), to };
    profile.switches =
        vec![switch(0, Schedule::Blocked), switch(7, Schedule::Preempted), switch(8, Schedule::Running)];
    profile.losses.push(Loss { time: 3 * MS, samples: 7, run: None });
    let timeline = Analysis::new(profile, None).timeline(&TimelineRequest {
        query: Query::default(),
        tracks: vec![vec!["1.0".into()], Vec::new()],
        from: 0.0,
        to: (10 * MS) as f64,
        buckets: 5,
        mark: Some(FunctionRef::pattern("sleep")),
    });
    let percents =
        |column: Vec<f32>| column.iter().map(|value| (value * 100.0).round() as u32).collect::<Vec<_>>();
    assert_eq!(percents(timeline.running), [100, 50, 0, 0, 0, 100, 50, 0, 0, 100]);
    assert_eq!(percents(timeline.marked), [0; 10]);
    assert_eq!(percents(timeline.blocked), [0, 50, 100, 100, 0, 100, 150, 200, 150, 0]);
    assert_eq!(percents(timeline.preempted), [0, 0, 0, 0, 0, 0, 0, 0, 50, 0]);
    assert_eq!(timeline.lost, [0.0, 7.0, 0.0, 0.0, 0.0]);
}

fn chart(analysis: &Analysis, window: Window) -> Boxes {
    analysis.chart(&ChartRequest {
        window,
        query: measured("wall", None),
        search: Search::default(),
        thread: "1.0".into(),
    })
}

#[test]
fn the_chart_joins_neighbouring_samples_and_leaves_pauses_empty() {
    let analysis =
        analysis("main;a;x 2, main;*a;y 1, main;b;y 2, other 64 thread=2, main;b 1, main;nap 3 waiting");
    let all = window(0.0, (73 * MS) as f64, 1000.0);
    assert_eq!(
        drawn(&chart(&analysis, all), MS as f64),
        "0 main 0..5, 0 main 69..70, 0 main 70..73, 1 a 0..3, 1 b 3..5, 1 b 69..70, 1 nap 70..73, 2 x 0..2, 2 y 2..3, 2 y 3..5"
    );
    let one_row = chart(&analysis, Window { first_depth: 1, depths: 1, to: (6 * MS) as f64, ..all });
    assert_eq!((drawn(&one_row, MS as f64), one_row.height), ("1 a 0..3, 1 b 3..5".into(), 3));
}

#[test]
fn the_chart_runs_on_only_through_what_is_known_to_be_preemption() {
    for (state, expected) in [
        (None, "0 main 0..2, 0 main 8..10"),
        (Some(Schedule::Preempted), "0 main 0..10"),
        (Some(Schedule::Blocked), "0 main 0..2, 0 main 8..10"),
    ] {
        let mut profile = profile("main 2, other 6 thread=2, main 2");
        profile.switches.extend(state.map(|to| Switch { time: 2 * MS, thread: ThreadId(0), to }));
        assert_eq!(
            drawn(&chart(&Analysis::new(profile, None), window(0.0, 1e9, 1000.0)), MS as f64),
            expected
        );
    }
}

#[test]
fn the_chart_has_at_most_a_box_for_each_column() {
    let analysis = analysis(&"main;a 1, main;b 1, main;c 1,".repeat(1000));
    let boxes = chart(&analysis, window(0.0, (3000 * MS) as f64, (100 * MS) as f64));
    assert!((20..=32).contains(&boxes.columns.depth.len()), "{}", drawn(&boxes, MS as f64));
    assert!(drawn(&boxes, MS as f64).starts_with("0 main 0..3000, 1 a 0..100,"));
}

#[test]
fn a_run_keeps_its_own_losses_and_its_cpu_time() {
    let (mut clean, mut lossy) = (profile("main 5"), profile("main 5"));
    clean.runs[0].totals.cpu = Some(Default::default());
    lossy.losses.push(Loss { time: 0, samples: 7, run: Some(RunId(0)) });
    let both = merge([("clean".into(), clean), ("lossy".into(), lossy)]);
    let alone = |thread| Analysis::new(only_thread(both.clone(), thread), None);
    assert_eq!((alone(0).lost(), alone(1).lost()), (0, 7));
    assert!(alone(0).cpu_used().is_some());
}

#[test]
fn the_waits_of_folded_stacks_are_counts() {
    let file = crate::source::InMemory::source("a.folded", b"main 3\nmain;[waiting] 993\n".into());
    let analysis = Analysis::new(crate::import::folded::read_folded(&*file).unwrap(), None);
    let measures = Vec::from_iter(analysis.measures().iter().map(|it| (it.key.as_str(), it.unit)));
    assert_eq!(measures, [("samples", crate::events::Unit::Count), ("waiting", crate::events::Unit::Count)]);
    let waiting = Query { measure: Some("waiting".into()), ..Query::default() };
    assert_eq!((analysis.duration(), analysis.total(&waiting).samples), (0, 993));
}

#[test]
fn waiting_is_blocked_and_preempted_time() {
    let analysis = analysis("main;work 3, main;work 6 preempted, main;nap 2 waiting");
    let total = |key| analysis.total(&measured(key, None)).weight / MS;
    assert_eq!(["cpu", "blocked", "preempted", "waiting", "wall"].map(total), [3, 2, 6, 8, 11]);
    let row = |name| {
        let request = FunctionRequest { query: measured("wall", None), function: FunctionRef::pattern(name) };
        let row = analysis.function(&request).unwrap().row;
        (row.blocked / MS, row.preempted / MS, row.flags)
    };
    assert_eq!([row("work"), row("nap")], [(0, 6, flag::WAITING | flag::PREEMPTED), (2, 0, flag::WAITING)]);
}

#[test]
fn the_weights_of_threads_follow_all_of_the_query_but_its_threads() {
    let analysis = analysis(MIXED);
    let weights = |query: Query| {
        let weights = analysis.thread_weights(&Query { threads: vec!["2.0".into()], ..query });
        Vec::from_iter(weights.into_iter().map(|(key, weight)| format!("{key} {}", weight / MS)))
    };
    assert_eq!(weights(Query::default()), ["1.0 3", "2.0 2"]);
    assert_eq!(weights(measured("waiting", None)), ["1.0 5"]);
    assert_eq!(weights(measured("wall", Some((7, 99)))), ["1.0 1", "2.0 2"]);
}

#[test]
fn the_hottest_lines_follow_transforms() {
    let analysis = analysis("main:1;parse:2;copy:3 5, main:1;parse:4 1, main:5;walk:6;walk:7 2");
    let lines = |kind, name| {
        let transforms = vec![Transform { kind, function: FunctionRef::pattern(name) }];
        let lines = analysis.hottest_lines(&Query { transforms, ..Query::default() }, 9);
        Vec::from_iter(lines.iter().map(|hot| (hot.line, hot.own / MS)))
    };
    assert_eq!(lines(TransformKind::Merge, "copy"), [(2, 5), (7, 2), (4, 1)]);
    assert_eq!(lines(TransformKind::Collapse, "main"), [(1, 6), (5, 2)]);
    assert_eq!(lines(TransformKind::Recursion, "walk"), [(3, 5), (7, 2), (4, 1)]);
}
