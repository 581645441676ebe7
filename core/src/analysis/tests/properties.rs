//! Random profiles and transforms, against a model that edits each stack as a list.

use std::collections::BTreeMap;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use super::*;

pub type Stack = Vec<&'static str>;

/// `x` and `y` are in a library, and `*` marks inlined frames.
const PHYSICAL_FRAMES: [&str; 8] = ["a", "b", "c", "a;*b", "c;*a;*c", "x@libz", "y@libz", "x@libz;*y"];
const LIBRARY: &str = "libz (library)";

pub fn profiles() -> impl Strategy<Value = Vec<(Stack, u64)>> {
    let stack = vec(select(&PHYSICAL_FRAMES[..]), 1..7);
    vec(
        (stack.prop_map(|frames| frames.iter().flat_map(|frame| frame.split(';')).collect()), 1..4_u64),
        1..12,
    )
}

pub fn steps(kinds: &'static [&'static str]) -> impl Strategy<Value = Vec<(&'static str, &'static str)>> {
    vec((select(kinds), select(&["a", "b", "c", "x", "y"][..])), 0..4)
}

fn text(stacks: &[(Stack, u64)]) -> String {
    stacks.iter().map(|(stack, count)| format!("{} {count},", stack.join(";"))).collect()
}

pub fn query_of(steps: &[(&str, &str)], inline: bool, own_code: bool) -> Query {
    let transforms = steps.iter().map(|&(kind, name)| {
        let module = if kind == "library" || name >= "x" { "libz" } else { "app" };
        serde_json::from_value(serde_json::json!({ "kind": kind, "name": name, "module": module })).unwrap()
    });
    Query { transforms: transforms.collect(), inline, own_code, ..Query::default() }
}

/// None if the sample is dropped.
fn model(stack: &Stack, steps: &[(&str, &str)], inline: bool, own_code: bool) -> Option<Stack> {
    let shown = stack.iter().filter(|frame| inline || !frame.starts_with('*'));
    let mut stack: Stack = shown.map(|frame| &frame.trim_start_matches('*')[..1]).collect();
    for &(kind, name) in steps {
        let (first, last) = (stack.iter().position(|f| *f == name), stack.iter().rposition(|f| *f == name));
        match (kind, first.zip(last)) {
            ("focus", None) | ("drop", Some(_)) => return None,
            ("focus", Some((first, _))) => drop(stack.drain(..first)),
            ("merge", _) => stack.retain(|frame| *frame != name),
            ("collapse", Some((first, _))) => stack.truncate(first + 1),
            ("recursion", Some((first, last))) => drop(stack.drain(first..last)),
            ("library", _) => {
                stack.iter_mut().filter(|frame| **frame >= "x").for_each(|frame| *frame = LIBRARY);
                stack.dedup_by(|a, b| a == b && *a == LIBRARY);
            }
            _ => {}
        }
    }
    let orphan = if stack.is_empty() { "[no frames]" } else { "[other code]" };
    stack.retain(|frame| !own_code || ["a", "b", "c"].contains(frame));
    Some(if stack.is_empty() { vec![orphan] } else { stack })
}

fn add(costs: &mut BTreeMap<String, Cost>, key: String, count: u64, is_own: bool) {
    let cost = costs.entry(key).or_default();
    *cost = Cost { own: cost.own + if is_own { count } else { 0 }, total: cost.total + count };
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(400) })]

    #[test]
    fn every_view_agrees_with_the_model(
        stacks in profiles(),
        steps in steps(&["focus", "merge", "drop", "collapse", "library", "recursion"]),
        inline: bool,
        own_code: bool,
    ) {
        let (mut top_down, mut inverted, mut functions) = Default::default();
        for (stack, count) in stacks.iter().filter_map(|(stack, count)| Some((model(stack, &steps, inline, own_code)?, *count))) {
            let reversed: Stack = stack.iter().copied().rev().collect();
            for depth in 1..=stack.len() {
                add(&mut top_down, stack[..depth].join(";"), count, depth == stack.len());
                add(&mut inverted, reversed[..depth].join(";"), count, depth == 1);
                if !reversed[..depth - 1].contains(&reversed[depth - 1]) {
                    add(&mut functions, reversed[depth - 1].into(), count, depth == 1);
                }
            }
        }

        let (analysis, query) = (analysis(&text(&stacks)), query_of(&steps, inline, own_code));
        // Asking about a prefix first makes the real question start from remembered results.
        analysis.total(&query_of(&steps[..steps.len() / 2], inline, false));
        prop_assert_eq!(BTreeMap::from_iter(nodes(&analysis, &spec(query.clone(), false))), top_down);
        prop_assert_eq!(BTreeMap::from_iter(nodes(&analysis, &spec(query.clone(), true))), inverted);
        let rows = table(&analysis, query).rows.into_iter();
        let rows = rows.map(|row| (row.function.name, Cost { own: row.cost.own / MS, total: row.cost.total / MS }));
        prop_assert_eq!(BTreeMap::from_iter(rows), functions);
    }

    #[test]
    fn a_key_finds_its_node_in_a_fresh_analysis(stacks in profiles(), inverted: bool, pick: prop::sample::Index) {
        let tree = spec(Query::default(), inverted);
        let rows = analysis(&text(&stacks)).outline(&tree, 0.0, u32::MAX);
        let (row, reordered) = (pick.get(&rows), stacks.into_iter().rev().collect::<Vec<_>>());
        let node = analysis(&text(&reordered)).node(&NodeRequest { tree, key: Some(row.key), function: None }).unwrap();
        prop_assert!(row.key < 1 << 53);
        prop_assert_eq!((node.cost, node.ancestors.len() as u32), (row.cost, row.depth));
    }
}
