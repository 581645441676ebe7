//! One query has one answer: in the views, in a shared file that is opened again, and in the exports.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

use super::properties::{profiles, query_of, steps};
use super::*;
use crate::export::{self, Format};
use crate::import::folded::WAITING;
use crate::profile::{Profile, ThreadId};
use crate::share;
use crate::source::InMemory;

/// Stacks, outermost first, with their nanoseconds.
type Weighed = Vec<(Vec<String>, u64)>;

const KINDS: &[&str] = &["focus", "merge", "drop", "collapse", "library", "recursion"];
const NO_FRAMES: &str = "[no frames]";

fn in_table(analysis: &Analysis, query: Query) -> BTreeMap<String, Cost> {
    table(analysis, query).rows.into_iter().map(|row| (row.function.name, row.cost)).collect()
}

fn in_stacks(stacks: Weighed) -> BTreeMap<String, Cost> {
    let mut costs = BTreeMap::<String, Cost>::new();
    for (mut stack, weight) in stacks {
        stack.retain(|name| name != WAITING);
        if stack.is_empty() {
            stack.push(NO_FRAMES.into());
        }
        costs.entry(stack[stack.len() - 1].clone()).or_default().own += weight;
        BTreeSet::from_iter(stack)
            .into_iter()
            .for_each(|name| costs.entry(name).or_default().total += weight);
    }
    costs
}

fn exported(profile: &Profile, format: Format) -> String {
    let mut bytes = Vec::new();
    export::write(profile, format, &mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

fn items(array: &Value) -> impl DoubleEndedIterator<Item = &Value> {
    array.as_array().unwrap().iter()
}

fn from_samples(profile: &Profile) -> Weighed {
    let weighed = |line: &str| {
        let sample: Value = serde_json::from_str(line).unwrap();
        let names = items(&sample["frames"]).rev().map(|frame| frame["function"].as_str().unwrap().into());
        (names.collect(), sample["weight_ns"].as_u64().unwrap())
    };
    exported(profile, Format::Samples).lines().map(weighed).collect()
}

/// Counts are of sampling periods, which are milliseconds here.
fn from_folded(profile: &Profile) -> Weighed {
    let weighed = |line: &str| {
        let (stack, count) = line.rsplit_once(' ').unwrap();
        (stack.split(';').map(String::from).collect(), count.parse::<u64>().unwrap() * MS)
    };
    exported(profile, Format::Folded).lines().map(weighed).collect()
}

fn from_speedscope(profile: &Profile) -> Weighed {
    let file: Value = serde_json::from_str(&exported(profile, Format::Speedscope)).unwrap();
    let name = |id: &Value| file["shared"]["frames"][id.as_u64().unwrap() as usize]["name"].as_str().unwrap();
    let samples =
        items(&file["profiles"]).flat_map(|track| items(&track["samples"]).zip(items(&track["weights"])));
    samples
        .map(|(stack, weight)| (items(stack).map(|id| name(id).into()).collect(), weight.as_u64().unwrap()))
        .collect()
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(400) })]

    #[test]
    fn what_is_written_has_the_totals_that_were_shown(
        stacks in profiles(),
        steps in steps(KINDS),
        (inline, own_code, one_thread) in any::<(bool, bool, bool)>(),
        measure in select(&["cpu", "waiting", "wall"][..]),
        range in proptest::option::of((0..9_u64, 9..25_u64)),
    ) {
        let lines = stacks.iter().enumerate().map(|(index, (stack, count))| {
            let state = if index % 3 == 1 { "waiting" } else { "" };
            format!("{} {count} thread={} {state},", stack.join(";"), 1 + index % 2)
        });
        let whole = analysis(&lines.collect::<String>());
        let query = Query {
            measure: Some(measure.into()),
            threads: Vec::from_iter(one_thread.then(|| ThreadKeys::new(whole.profile()).of(ThreadId(0)))),
            range: range.map(|(from, to)| ((from * MS) as f64, (to * MS) as f64)),
            ..query_of(&steps, inline, own_code)
        };
        let (shown, part) = (in_table(&whole, query.clone()), narrow(whole.profile().clone(), &query));

        let file = InMemory::source("shared", share::write(&part, &mut share::compress_fast).unwrap());
        let reopened = Analysis::new(share::read(&file).unwrap(), None);
        let plain = Query { measure: query.measure.clone(), ..Query::default() };
        prop_assert_eq!(&in_table(&reopened, plain.clone()), &shown);
        prop_assert_eq!(nodes(&reopened, &spec(plain, false)), nodes(&whole, &spec(query, false)));
        for read in [from_samples, from_folded, from_speedscope] {
            prop_assert_eq!(&in_stacks(read(&part)), &shown);
        }
    }
}

#[test]
fn what_is_left_of_a_frame_keeps_its_line_and_stays_inlined() {
    let part =
        narrow(profile("main:1;outer:2;*middle:3;*inner:4;leaf:5 1"), &query("merge middle, merge leaf"));
    let sample: Value = serde_json::from_str(&exported(&part, Format::Samples)).unwrap();
    let describe = |frame: &Value| format!("{}:{} {}", frame["function"], frame["line"], frame["inlined"]);
    let frames: Vec<_> = items(&sample["frames"]).map(describe).collect();
    assert_eq!(frames, ["\"inner\":4 true", "\"outer\":2 false", "\"main\":1 false"]);
}

#[test]
fn one_measure_alone_is_not_offered_as_a_sum_that_it_is_part_of() {
    for (kept, offered) in
        [("waiting", "waiting blocked preempted"), ("blocked", "blocked"), ("preempted", "preempted")]
    {
        let whole = profile("main 2, main;read 3 waiting, main 4 preempted");
        let part = narrow(whole, &Query { measure: Some(kept.into()), ..Query::default() });
        assert_eq!(Vec::from_iter(Measure::all(&part).into_iter().map(|it| it.key)).join(" "), offered);
    }
}
