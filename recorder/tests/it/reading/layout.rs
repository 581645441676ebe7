//! How trees are drawn, on folded stacks, whose numbers never vary.

use super::*;

/// The rows of the report's tree.
fn tree(stacks: &str, options: &str) -> Vec<String> {
    let scratch = Scratch::default();
    scratch.write("stacks", stacks);
    let report = text(&scratch, &format!("report stacks{options}"));
    let rows = report.lines().skip_while(|line| !line.contains("all tree")).skip(2);
    rows.take_while(|line| !line.is_empty())
        .map(|line| line.trim_end_matches("[folded]").trim_end().into())
        .collect()
}

const SMALL: &str = "main;parse;lex 500\nmain;parse 100\nmain;render;lex 395\nmain;rare 5\n";

#[test]
fn a_shallow_tree_indents_every_call() {
    let expected = [
        "  100.0%         main",
        "   60.0%  10.0%  ├ parse",
        "   50.0%  50.0%  │ └ lex",
        "   39.5%         └ render",
        "   39.5%  39.5%    └ lex",
    ];
    assert_eq!(tree(SMALL, ""), expected);
}

#[test]
fn an_inverted_tree_starts_at_the_hottest_functions() {
    let expected = [
        "  89.5%  89.5%  lex",
        "  50.0%         ├ parse",
        "  39.5%         └ render",
        "  10.0%  10.0%  parse",
        "  10.0%         └ main",
        "   0.5%   0.5%  rare",
        "   0.5%         └ main",
    ];
    assert_eq!(tree(SMALL, " --inverted --depth 2"), expected);
}

#[test]
fn time_in_libraries_is_also_shown_under_the_code_that_spends_it() {
    let scratch = Scratch::default();
    scratch.write("libraries", "main;app::index;std::sort 90\nmain 10\n");
    scratch.write("own", SMALL);
    let report = text(&scratch, "report libraries");
    let first_row = report.lines().skip_while(|line| !line.starts_with("Your functions")).nth(1);
    assert!(first_row.is_some_and(|row| row.contains("90.0%") && row.contains("app::index")), "{report}");
    assert!(!text(&scratch, "report own").contains("Your functions"));
}

#[test]
fn deep_recursion_is_folded_unless_all_frames_are_asked_for() {
    let stacks = format!("main;{}leaf 10\n", "walk;".repeat(5000));
    let rows = tree(&stacks, "");
    assert_eq!(rows.len(), 4);
    assert!(rows[2].ends_with("⋮ 4,999 more calls of walk"), "{rows:#?}");
    assert_eq!(tree(&stacks, " --all-frames").len(), 5002);
}
