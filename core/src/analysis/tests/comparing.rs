use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::*;
use crate::profile::Profile;

fn changes(before: &str, after: &str, compare: Comparison) -> Changes {
    changes_between(profile(before), profile(after), compare)
}

fn changes_between(before: Profile, after: Profile, compare: Comparison) -> Changes {
    let request = ChangesRequest {
        query: Query::default(),
        search: Search::default(),
        compare,
        sort: Column::Own,
        first: 0,
        count: usize::MAX,
    };
    Analysis::new(after, Some(before)).changes(&request)
}

fn causes(changes: &Changes) -> String {
    let causes = changes.rows.iter().take_while(|change| change.is_cause);
    causes.map(|change| change.function.name.as_str()).collect::<Vec<_>>().join(" ")
}

#[test]
fn the_edited_function_comes_first() {
    for (before, after, expected) in [
        ("main;a 300, main;b 300", "main;a 900, main;b 310", "a"),
        ("main;wrap;a 300, main 2", "main;wrap;a 900, main;wrap 3", "a"),
        ("main;a;spin 300, main;b;spin 300", "main;a;spin 900, main;b;spin 290", "a spin"),
        ("main;std::call;a;*core::mul 300", "main;std::call;a;*core::mul 900", "a core::mul"),
        ("main;a 300, main;b 300", "main;a 300, main;c 200", "b c"),
        ("main;a 300, main;b 300", "main;a 330, main;b 280", ""),
        ("main@old;a@old 300", "main@new;a@new 300", ""),
        ("start@libld 1, start@old;a@old 300", "start@libld 1, start@new;a@new 300", ""),
        ("main;a.constprop.0 300, main;b.llvm.123 300", "main;a.isra.0 300, main;b.llvm.456 300", ""),
        ("main;?16 300, main;?32 300", "main;?48 300, main;?80 300", ""),
        ("main;f(int) 300, main;f(char) 300", "main;f(int) 300", "f(char)"),
    ] {
        assert_eq!(causes(&changes(before, after, Comparison::Absolute)), expected, "{before} to {after}");
    }
}

#[test]
fn a_longer_run_changes_nothing_once_normalized() {
    let (before, after) = ("main;a 600, main;b 300", "main;a 1800, main;b 900");
    assert_eq!(causes(&changes(before, after, Comparison::Absolute)), "a b");
    let normalized = changes(before, after, Comparison::Normalized);
    assert_eq!(causes(&normalized), "");
    assert!(normalized.rows.iter().all(|change| change.before == change.after));
}

#[test]
fn chance_invents_no_change_among_thousands_of_functions() {
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let mut run = || {
        let mut counts = vec![0; 3000];
        // Cubing makes a few functions hot and most of them cold.
        (0..60_000).for_each(|_| {
            counts[((f64::from(random.next_u32()) / 2_f64.powi(32)).powi(3) * 3000.0) as usize] += 1
        });
        counts
            .iter()
            .enumerate()
            .map(|(id, count)| format!("main;group{};f{id} {count},", id % 50))
            .collect::<String>()
    };
    for _ in 0..10 {
        assert_eq!(causes(&changes(&run(), &run(), Comparison::Absolute)), "");
    }
    assert_eq!(causes(&changes(&run(), &(run() + "main;group49;f2999 60"), Comparison::Absolute)), "f2999");
}

#[test]
fn boxes_carry_their_paths_cost_in_the_baseline() {
    let analysis = Analysis::new(
        profile("main;a;x 400, main;b;x 90"),
        Some(profile("main;a;x 100, main;b;x 100, gone 5")),
    );
    for (inverted, expected) in
        [(false, "main 200 true, a 100 true, b 100 false"), (true, "x 200 true, a 100 true, b 100 false")]
    {
        let tree = TreeSpec { compare: Some(Comparison::Absolute), ..spec(Query::default(), inverted) };
        let boxes =
            analysis.flame(&FlameRequest { window: Window { depths: 2, ..window(0.0, 1.0, 0.0) }, tree });
        let columns = &boxes.columns;
        let describe = |at: usize| {
            let name = &boxes.functions[columns.function[at] as usize].name;
            format!("{name} {} {}", columns.baseline[at] / MS as f64, columns.flags[at] & flag::CHANGED != 0)
        };
        assert_eq!((0..columns.depth.len()).map(describe).collect::<Vec<_>>().join(", "), expected);
    }
}

#[test]
fn javascript_is_the_same_in_another_folder_and_however_far_it_was_compiled() {
    let side = |label: &str| {
        let mut profile = profile("hot 300");
        profile.functions[0].name =
            crate::profile::FunctionName::Known { name: label.into(), signature: None };
        profile
    };
    let changes =
        changes_between(side("JS:*hot /old/n.js:1:13"), side("JS:~hot /new/n.js:4:13"), Comparison::Absolute);
    assert_eq!(
        (changes.rows.len(), &changes.rows[0].function.name[..], causes(&changes)),
        (1, "JS:hot n.js", String::new())
    );
}

#[test]
fn unlike_recordings_get_warnings() {
    let (mut before, after) = (profile("main 9"), profile("main 9"));
    before.runs[0].run.sampler = "ptrace".into();
    before.metrics[0].event = "task-clock".into();
    before.modules[0].has_lines = true;
    let request = serde_json::from_str(
        r#"{"query":{"threads":[],"transforms":[],"ownCode":false,"inline":true,"interpreter":true},
            "search":{"text":"","regex":false},"compare":"absolute","sort":"self","first":0,"count":0}"#,
    );
    let warnings = Analysis::new(after, Some(before)).changes(&request.unwrap()).outcome.warnings;
    assert_eq!(warnings.len(), 3);
    for (warning, topic) in
        warnings.iter().zip(["events differ", "samplers differ", "inline information for app"])
    {
        assert!(warning.contains(topic), "{warning}");
    }
    assert_eq!(changes("main 9", "main 9", Comparison::Absolute).outcome.warnings, [""; 0]);
}

fn of_one_build(text: &str) -> Profile {
    let mut profile = profile(text);
    profile.modules[0].module.identity = crate::events::Identity::BuildId(vec![1]);
    profile
}

#[test]
fn two_runs_of_a_build_that_call_different_overloads_have_changed() {
    let [before, after] = ["main;f(int) 200", "main;f(double) 200"].map(of_one_build);
    assert_eq!(causes(&changes_between(before, after, Comparison::Absolute)), "f(double) f(int)");
}

#[test]
fn a_signature_finds_a_function_that_has_no_sampled_overload() {
    let analysis = Analysis::new(profile("main;f(int) 2, main 1"), None);
    let focus = Transform { kind: TransformKind::Focus, function: FunctionRef::pattern("f(int)") };
    assert_eq!(analysis.total(&Query { transforms: vec![focus], ..Query::default() }).samples, 2);
}

#[test]
fn a_side_that_has_lost_its_inline_frames_gets_a_warning() {
    let [before, after] = ["main;*step 9", "main 9"].map(of_one_build);
    let warnings = changes_between(before, after, Comparison::Absolute).outcome.warnings;
    assert!(warnings.len() == 1 && warnings[0].contains("inline information for app"), "{warnings:?}");
}

#[test]
fn samples_that_miss_a_librarys_lines_are_no_reason_for_a_warning() {
    for (stacks, binary) in [("main 9", Some("ld.so")), ("_start 9", None)] {
        let [mut before, mut after] = [stacks; 2].map(of_one_build);
        for profile in [&mut before, &mut after] {
            (profile.modules[0].binary, profile.functions[0].own) = (binary.map(Into::into), Some(false));
        }
        before.modules[0].has_lines = true;
        assert_eq!(changes_between(before, after, Comparison::Absolute).outcome.warnings, [""; 0]);
    }
}

#[test]
fn the_numbered_folders_of_two_redacted_runs_do_not_split_a_function() {
    let [mut before, mut after] = ["main:1 200", "main:1 200"].map(of_one_build);
    for (profile, path) in [(&mut before, "2/util.c"), (&mut after, "util.c")] {
        profile.modules[0].module.path = "app".into();
        profile.files[0].path = path.into();
        profile.functions[0].file = Some(crate::profile::FileId(0));
    }
    assert_eq!(causes(&changes_between(before, after, Comparison::Absolute)), "");
}
