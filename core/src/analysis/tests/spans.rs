//! Spans: their table, the samples inside them, and the slow ones against the rest.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::events::{Metric, SpanName, Unit};
use crate::profile::{Profile, Span, SpanNameId, ThreadId};

/// Spans of the first thread, each as its name, its start and its end in milliseconds. `marked` is no function.
fn with_spans(text: &str, spans: impl IntoIterator<Item = (&'static str, u64, u64)>) -> Profile {
    let mut profile = profile(text);
    profile.runs[0].run.metrics.push(Metric { event: "cpu-clock".into(), unit: Unit::Nanoseconds });
    profile.runs[0].run.frequency = 1000;
    profile.span_names = vec![SpanName::new("handle", true), SpanName::new("marked", false)];
    for (name, start, end) in spans {
        let name = SpanNameId(profile.span_names.iter().position(|it| it.text == name).unwrap() as u32);
        profile.spans.push(Span {
            start: start * MS,
            end: end * MS,
            thread: ThreadId(0),
            name,
            is_whole: true,
        });
    }
    profile.spans.sort_by_key(Span::order);
    profile
}

fn inside(name: &str, shortest: u64) -> Query {
    let spans = Some(SpanFilter { names: vec![name.into()], shortest: (shortest * MS) as f64, below: None });
    Query { spans, ..query("") }
}

/// Each as `name count total p50 p99 longest@start`, in milliseconds.
fn rows(analysis: &Analysis, query: &Query) -> Vec<String> {
    let row = |row: SpanRow| {
        let times = [row.total, row.p50.unwrap(), row.p99.unwrap(), row.longest.length, row.longest.start];
        let [total, p50, p99, longest, start] = times.map(|time| time / MS);
        format!("{} {} {total} {p50} {p99} {longest}@{start}", row.name, row.count)
    };
    analysis.spans(query).rows.into_iter().map(row).collect()
}

#[test]
fn a_recursive_call_counts_but_adds_no_time_and_a_marked_span_does() {
    let spans = [
        ("handle", 0, 10),
        ("handle", 2, 8),
        ("handle", 20, 22),
        ("marked", 1, 9),
        ("marked", 3, 4),
        ("marked", 20, 21),
    ];
    let analysis = Analysis::new(with_spans("main 30", spans), None);
    assert_eq!(rows(&analysis, &query("")), ["handle 3 12 6 10 10@0", "marked 3 10 1 8 8@1"]);
    assert_eq!(rows(&analysis, &inside("handle", 7)), ["handle 1 10 10 10 10@0", "marked 2 9 1 8 8@1"]);
    let part = Query { range: Some((21e6, 25e6)), ..query("") };
    assert_eq!(rows(&analysis, &part), ["handle 1 2 2 2 2@20"]);
}

#[test]
fn percentiles_go_by_rank_and_leave_out_what_is_unfinished() {
    let mut profile = with_spans("main 1", (1..=201).map(|length| ("handle", 1000 * length, 1001 * length)));
    profile.spans[200].is_whole = false;
    let analysis = Analysis::new(profile, None);
    assert_eq!(rows(&analysis, &query("")), ["handle 201 20301 100 198 201@201000"]);
    let histogram = analysis.histogram(&inside("handle", 150), 4);
    assert_eq!((histogram.slowest_hundredth, histogram.slowest_tenth), (199 * MS, 181 * MS));
    let bars = Vec::from_iter(histogram.bars.iter().map(|bar| (bar.shortest / MS, bar.count)));
    assert_eq!(bars, [(1, 9), (10, 90), (100, 101)]);
}

#[test]
fn the_path_that_only_slow_spans_take_comes_first() {
    let (mut text, mut spans, mut time) = (String::new(), Vec::new(), 0);
    for request in 0..100 {
        let more =
            if request % 10 == 0 { "main;handle;retry;send;crunch 8, main;handle;retry 1," } else { "" };
        text += &format!("main;handle;parse;crunch 2, {more} main;idle 1,");
        let length = if more.is_empty() { 2 } else { 11 };
        spans.push(("handle", time, time + length));
        time += length + 1;
    }
    let analysis = Analysis::new(with_spans(&text, spans), None);
    let SlowSpans { slow, rest, paths, .. } = analysis.slow_spans(&inside("handle", 5)).unwrap();
    assert_eq!((slow.count, slow.running, rest.count, rest.running), (10, Some(11 * MS), 90, Some(2 * MS)));
    let [SlowPath { function, caller: Some(caller), mostly_in: Some(below), slow, rest }] = &paths[..] else {
        panic!("{paths:?}");
    };
    assert_eq!(
        (&*function.name, &*caller.name, &*below.name, *slow, *rest),
        ("retry", "handle", "crunch", 9 * MS, 0)
    );
    assert!(analysis.slow_spans(&inside("handle", 0)).is_none());
}

#[test]
fn paths_share_no_sample_and_one_that_every_span_takes_is_found_behind_them() {
    let usual = "main;handle;parse 1, main;handle;backend;syscall@libc.so.6 1 waiting, ".repeat(50);
    let slow =
        "main;handle;parse 1, main;handle;backend;syscall@libc.so.6 11 waiting, main;handle;rebuild 10, \
                main;handle;log;syscall@libc.so.6 5 waiting, "
            .repeat(10);
    let spans = (0..50).map(|at| ("handle", 2 * at, 2 * at + 2));
    let spans = spans.chain((0..10).map(|at| ("handle", 100 + 27 * at, 127 + 27 * at)));
    let analysis = Analysis::new(with_spans(&(usual + &slow), spans), None);
    let paths = analysis.slow_spans(&inside("handle", 5)).unwrap().paths;
    let rows = paths.iter().map(|path| (&*path.function.name, path.slow / MS, path.rest / MS));
    assert_eq!(Vec::from_iter(rows), [("rebuild", 10, 0), ("backend", 11, 1), ("log", 5, 0)]);
}

#[test]
fn a_caller_of_all_whole_stacks_is_no_path_though_the_rest_has_cut_ones() {
    let text = "main;handle;parse 9000, cut 1000, main;handle;parse 9000, main;handle;sync 90000";
    let analysis =
        Analysis::new(with_spans(text, [("handle", 0, 10_000), ("handle", 10_000, 109_000)]), None);
    let paths = analysis.slow_spans(&inside("handle", 20_000)).unwrap().paths;
    assert_eq!(Vec::from_iter(paths.iter().map(|path| &*path.function.name)), ["sync"]);
}

#[test]
fn time_that_a_filter_took_from_a_file_is_said_to_be_missing() {
    let text = "main;parse 5, main;send 5, main;parse 50, main;send 50";
    let whole = Analysis::new(with_spans(text, [("handle", 0, 10), ("handle", 10, 110)]), None);
    let cut = Analysis::new(whole.narrowed(&query("focus send")), None);
    let notes = cut.slow_spans(&inside("handle", 50)).unwrap().notes;
    assert!(notes[0].contains("50.0%") && notes[0].contains("saved with a filter"), "{notes:?}");
}

#[test]
fn spans_that_only_take_longer_name_no_path() {
    let text = "main;handle;parse 10, main;handle;send 10, main;handle;parse 100, main;handle;send 103";
    let analysis = Analysis::new(with_spans(text, [("handle", 0, 20), ("handle", 20, 223)]), None);
    let found = analysis.slow_spans(&inside("handle", 50)).unwrap();
    assert!(found.paths.is_empty() && found.notes[0].starts_with("No function"), "{found:?}");
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), cases: 64, ..Config::default() })]

    #[test]
    fn the_time_inside_spans_is_what_they_cover_and_a_file_cut_to_them_agrees(
        spans in prop::collection::vec((0..40_u64, 1..10_u64), 1..8),
        shortest in 0..6_u64,
    ) {
        let text = "main 7, main;sleep 18 waiting, main;work 10, main;read 15 waiting, other 20 thread=2";
        let profile = with_spans(text, spans.iter().map(|&(start, length)| ("marked", start, start + length)));
        let is_covered = |time: &u64| spans.iter().any(|&(start, length)| length >= shortest && (start..start + length).contains(time));
        let (analysis, wall) = (Analysis::new(profile, None), Some(Measure::WALL.to_owned()));
        let query = Query { measure: wall, ..inside("marked", shortest) };
        let expected = (0..50).filter(is_covered).count() as u64 * MS;
        prop_assert_eq!(analysis.total(&query).weight, expected);
        let cut = analysis.narrowed(&query);
        prop_assert_eq!(cut.samples.iter().map(|sample| sample.weight).sum::<u64>(), expected);
        prop_assert_eq!(rows(&Analysis::new(cut, None), &Query::default()), rows(&analysis, &query));
    }
}

#[test]
fn only_outermost_spans_that_lie_in_the_range_are_compared() {
    let spans =
        [("handle", 0, 10), ("handle", 1, 2), ("handle", 2, 3), ("handle", 10, 40), ("handle", 40, 100)];
    let whole = Analysis::new(with_spans("main;parse 10, main;retry 90", spans), None);
    assert_eq!(whole.histogram(&inside("handle", 0), 10).slowest_tenth, 60 * MS);
    let part = Query { range: Some((0.0, 50e6)), ..query("") };
    let cut = Analysis::new(whole.narrowed(&part), None);
    for (analysis, range) in [(whole, part.range), (cut, None)] {
        let SlowSpans { slow, rest, .. } =
            analysis.slow_spans(&Query { range, ..inside("handle", 20) }).unwrap();
        assert_eq!((slow.count, slow.length, slow.running, rest.count), (1, 30 * MS, Some(30 * MS), 1));
    }
}

#[test]
fn spans_that_overlap_each_have_all_of_their_time() {
    let spans = [("marked", 0, 20), ("marked", 1, 21), ("marked", 2, 22), ("marked", 3, 30)];
    let analysis = Analysis::new(with_spans("main;poll 30", spans), None);
    let SlowSpans { slow, rest, .. } = analysis.slow_spans(&inside("marked", 25)).unwrap();
    assert_eq!((slow.running, rest.running), (Some(27 * MS), Some(20 * MS)));
}
