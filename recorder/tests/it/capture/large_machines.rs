//! The recorder's threads on the replayed rings of many CPUs.

use std::collections::BTreeMap;

use unspool_recorder::replay::{Tape, replay};

use super::*;

/// More than one thread drains.
const CPUS: u32 = 40;

#[test]
fn each_cpu_of_a_large_machine_gets_its_own_whole_stacks() {
    let scratch = with_programs(&["branches"]);
    let tape = Tape::record(&mut scratch.command("./branches")).unwrap();
    let stacks_on = |cpus: u32| {
        let replayed = replay(&tape, cpus, tape.length(), &scratch.path(FILE)).unwrap();
        let mut stacks = BTreeMap::<u64, Vec<_>>::new();
        for sample in scratch.samples(FILE, &[]) {
            let stack = (sample["time_ns"].clone(), sample["end"].clone(), sample["frames"].clone());
            stacks.entry(sample["pid"].as_u64().unwrap()).or_default().push(stack);
        }
        (replayed, Vec::from_iter(stacks.into_values()))
    };
    let (_, alone) = stacks_on(1);
    let (replayed, each) = stacks_on(CPUS);

    assert_eq!((alone.len(), each.len(), replayed.draining.len()), (1, CPUS as usize, 2));
    assert!(each.iter().all(|stacks| *stacks == alone[0]));
    let samples = scratch.samples(FILE, &[]);
    assert!(replayed.excerpts > samples.len() as u64 / 2, "{} of {}", replayed.excerpts, samples.len());
    let calls = [["main", "left", "large", "spin"], ["main", "right", "large", "spin"]];
    let has_calls = |sample: &&Value| {
        sample["end"] == "root"
            && chain(sample).windows(4).any(|part| calls.iter().any(|known| known == part))
    };
    assert!(samples.iter().filter(has_calls).count() > samples.len() * 9 / 10);
}
