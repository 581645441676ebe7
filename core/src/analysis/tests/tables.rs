use super::*;
use crate::events::{CpuUsage, FoundBy, StackEnd};

fn listed<T>(items: impl IntoIterator<Item = T>, describe: impl Fn(T) -> String) -> String {
    items.into_iter().map(describe).collect::<Vec<_>>().join(" ")
}

fn cost(name: impl std::fmt::Display, cost: Cost) -> String {
    format!("{name}={}/{}", cost.own / MS, cost.total / MS)
}

#[test]
fn a_recursive_function_counts_once_for_each_sample() {
    let analysis = analysis("main;walk;walk;walk 3, main;walk;visit;walk;visit 2, main;visit 1");
    let rows = table(&analysis, Query::default()).rows;
    assert_eq!(listed(rows, |row| cost(row.function.name, row.cost)), "main=0/6 visit=3/3 walk=3/5");

    let request = FunctionRequest { query: Query::default(), function: FunctionRef::pattern("walk") };
    let details = analysis.function(&request).unwrap();
    let neighbour = |neighbour: Neighbour| format!("{}={}", neighbour.function.name, neighbour.weight / MS);
    assert_eq!(listed(details.callers, neighbour), "main=5 walk=3 visit=2");
    assert_eq!(listed(details.callees, neighbour), "walk=3 visit=2");
}

#[test]
fn lines_cost_through_inlined_code() {
    let analysis =
        analysis("main:3;f:10;*g:20 4, main:3;f:11;f:11;f:10 2, main:3;f:12;h:30 1, main:4;h:30 8");
    let lines = |name: &str, transforms| {
        let request =
            SourceRequest { query: query(transforms), function: FunctionRef::pattern(name), path: None };
        analysis
            .source(&request, &|_| None)
            .map(|source| listed(source.lines, |line| cost(line.line, line.cost)))
    };
    assert_eq!(lines("f", "").unwrap(), "3=0/7 10=6/6 11=0/2 12=0/1 20=4/4 30=1/1");
    assert_eq!(lines("g", "").unwrap(), "3=0/4 10=0/4 20=4/4");
    assert_eq!(lines("f", "drop g, drop h").unwrap(), "3=0/2 10=2/2 11=0/2");
    assert_eq!(lines("g", "no-inline"), None);

    let hottest = |transforms| {
        listed(analysis.hottest_lines(&query(transforms), 9), |hot| format!("{}={}", hot.line, hot.own / MS))
    };
    assert_eq!((hottest(""), hottest("no-inline")), ("30=9 20=4 10=2".into(), "30=9 10=6".into()));
}

#[test]
fn a_source_file_that_lacks_a_sampled_line_has_changed() {
    let request =
        SourceRequest { query: Query::default(), function: FunctionRef::pattern("main"), path: None };
    let changed = |text: &str| {
        let found = || crate::analysis::sources::FoundSource { bytes: text.into(), changed: false };
        analysis("main:2 1").source(&request, &|_| Some(found())).unwrap().changed
    };
    assert_eq!((changed("one\ntwo"), changed("one\n")), (false, true));
}

#[test]
fn health_names_where_stacks_stop_and_fall_back() {
    let analysis = analysis(
        "main;a 6, deep;x 3 copy-exhausted, deeper 1 copy-exhausted, main;guessed;bare 2, - 5 no-user-stack",
    );
    let health = analysis.overall_health();
    assert_eq!((health.samples, health.complete), (12, 8));
    let cut = health.ends.iter().find(|ending| ending.end == StackEnd::CopyExhausted).unwrap();
    assert_eq!(
        listed(&cut.places, |place| format!("{}={}", place.label, place.samples)),
        "deep in app=3 deeper in app=1"
    );
    assert_eq!(
        listed(&health.methods, |found| format!("{}={}", found.method.name(), found.steps)),
        "cfi=23 guess=2"
    );
    let fallback = &health.fallbacks[0];
    assert_eq!((&*fallback.label, fallback.method, fallback.samples), ("bare in app", FoundBy::Guess, 2));
}

#[test]
fn only_hot_own_code_without_lines_gets_advice() {
    let advice = |text| analysis(text).overall_health().advice.join(" ");
    assert!(advice("main;memcpy@libc.so.6 9").contains("compile with -g"));
    assert!(advice("std::rt::lang_start;app::main;core::slice::sort:7 9").contains("Cargo.toml"));
    assert_eq!(advice("main:1;memcpy@libc.so.6 9"), "");
    assert_eq!(advice("main:1 99, main:1;f@plugin 1"), "");
}

#[test]
fn names_decide_whose_code_it_is_once_folders_are_redacted() {
    let mut profile = profile("main:1;core::slice::sort:2;core::iter::map:3 1");
    for (file, folder) in profile.files.iter_mut().zip(0..) {
        file.path = format!("/src/{folder}/mod.rs");
    }
    crate::share::redact(std::slice::from_mut(&mut profile));
    assert!(profile.files.iter().any(|file| file.path == "2/mod.rs"));
    assert_eq!(stacks(&Analysis::new(profile, None), query("own")), "main 1");
}

#[test]
fn the_overview_counts_modules_once_a_sample_and_explains_gaps() {
    let mut profile = profile("main;qsort@libc;cmp;abs@libc 300, main 200 thread=2");
    profile.runs[0].run.metrics = profile.metrics.clone();
    profile.runs[0].run.sampler = "perf".into();
    profile.runs[0].run.frequency = 1000;
    profile.runs[0].totals.cpu = Some(CpuUsage { user_ns: 500 * MS, system_ns: 400 * MS });
    let overview = Analysis::new(profile, None).overview();
    assert_eq!(
        listed(&overview.modules, |module| format!("{}={}", module.name, module.samples)),
        "app=500 libc=300"
    );
    assert_eq!(
        listed(&overview.processes[0].threads, |thread| format!("{}={}", thread.name, thread.weight / MS)),
        "t1=300 t2=200"
    );
    assert!(overview.warnings[0].text.starts_with(
        "Samples cover 500 ms of the 900 ms of CPU time used. Of the rest, 400 ms is system time"
    ));
}

#[test]
fn a_merged_run_that_counted_events_adds_nothing_to_the_cpu_time_used() {
    let mut profile = profile("main 300");
    profile.runs[0].run.metrics = profile.metrics.clone();
    profile.runs[0].totals.cpu = Some(CpuUsage { user_ns: 300 * MS, system_ns: 0 });
    profile.runs.push(profile.runs[0].clone());
    profile.runs[1].run.metrics[0].unit = crate::events::Unit::Count;
    let analysis = Analysis::new(profile, None);
    assert_eq!((analysis.cpu_used().unwrap().total_ns(), analysis.gaps()), (300 * MS, vec![]));
}
