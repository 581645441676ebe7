//! The programs in `tests/cases`, whose true call chains are known. Its README has the rules.

use serde::Deserialize;
use serde_json::Value;

use super::copy_folder;
use crate::support::{Scratch, chain, repository};

macro_rules! cases {
    ($($name:ident)*) => {
        $(
            #[test]
            fn $name() {
                check(&stringify!($name).replace('_', "-"));
            }
        )*

        #[test]
        fn every_case_has_a_test() {
            let entries = repository("recorder/tests/cases").read_dir().unwrap().map(Result::unwrap);
            for case in entries.filter(|entry| entry.path().is_dir()) {
                let name = case.file_name().to_str().unwrap().replace('-', "_");
                assert!([$(stringify!($name)),*].contains(&name.as_str()), "{name}");
            }
        }
    };
}

cases! {
    alloca_vla asm_bare_leaf asm_cfa_rbx asm_fp_leaf asm_fp_no_cfi c_plain compressed_zlib cpp_inline
    debug_frame_only debuglink dlopen_reuse dwz fork_no_exec hot_cold_split jit_perf_map lld_layout
    makecontext minidebuginfo no_build_id noreturn_last_call odd_path overaligned_drap qsort_callback
    recursion_1m recursion_40k rust_v0 self_delete signal_handler split_dwo static_no_pie threads vdso
}

#[derive(Deserialize)]
struct Case {
    build: String,
    run: Vec<String>,
    leaf: String,
    chain: Vec<String>,
    repeat: Option<Repeat>,
}

#[derive(Deserialize)]
struct Repeat {
    name: String,
    times: usize,
}

fn check(name: &str) {
    for stacks in ["pointers", "full"] {
        let scratch = Scratch::default();
        copy_folder(&scratch, &format!("recorder/tests/cases/{name}"));
        let case: Case = toml::from_slice(&scratch.read("case.toml")).unwrap();
        scratch.shell(&case.build);
        let options = ["-o", "case.spool", "--stacks", stacks, "--"].into_iter();
        scratch.recorder(&options.chain(case.run.iter().map(String::as_str)).collect::<Vec<_>>());
        let samples = scratch.samples("case.spool", &[]);
        if name.contains("perf-map") {
            std::fs::remove_file(format!("/tmp/perf-{}.map", samples[0]["pid"])).unwrap();
        }
        let alone = scratch.samples("case.spool", &["--no-system-binaries"]);
        assert_eq!(samples.len(), alone.len());
        for (sample, alone) in samples.iter().zip(&alone) {
            assert_eq!(
                addresses(sample),
                addresses(alone),
                "{stacks}: the recording alone unwinds differently"
            );
        }
        case.judge(&samples.iter().map(chain).collect::<Vec<_>>(), stacks);
    }
}

impl Case {
    fn judge(&self, stacks: &[Vec<&str>], mode: &str) {
        let tail = |stack: &Vec<&str>| stack[stack.len().saturating_sub(10)..].join(" > ");
        let is_open_ended = self.chain.last().unwrap() == "*";
        let (in_leaf, elsewhere): (Vec<_>, Vec<_>) = stacks.iter().partition(|stack| {
            if is_open_ended { stack.contains(&&*self.leaf) } else { stack.last() == Some(&&*self.leaf) }
        });
        assert!(stacks.len() >= 50, "{mode}: only {} samples", stacks.len());
        assert!(
            in_leaf.len() * 100 >= stacks.len() * if is_open_ended { 95 } else { 50 },
            "{mode}: {} of {} samples are in the leaf; another is {}",
            in_leaf.len(),
            stacks.len(),
            tail(elsewhere[elsewhere.len() / 2]),
        );
        let wrong: Vec<_> = in_leaf.iter().filter(|stack| !self.matches(stack)).collect();
        assert!(
            wrong.len() * 100 <= in_leaf.len(),
            "{mode}: {} of {} stacks differ, such as {}",
            wrong.len(),
            in_leaf.len(),
            tail(wrong[wrong.len() / 2]),
        );
    }

    fn matches(&self, stack: &[&str]) -> bool {
        let count = |name: &str| stack.iter().filter(|frame| **frame == name).count();
        if self.repeat.as_ref().is_some_and(|repeat| count(&repeat.name) != repeat.times) {
            return false;
        }
        // The last run of names ends the stack, and the others come before it in order.
        let mut runs = self.chain.split(|name| name == "*");
        let last = runs.next_back().unwrap();
        let Some((mut rest, end)) = stack.split_at_checked(stack.len().wrapping_sub(last.len())) else {
            return false;
        };
        end == last
            && runs.all(|run| {
                let start = rest.windows(run.len()).position(|frames| frames == run);
                start.map(|start| rest = &rest[start + run.len()..]).is_some()
            })
    }
}

fn addresses(sample: &Value) -> Vec<(&Value, &Value)> {
    let physical = sample["frames"].as_array().unwrap().iter().filter(|frame| frame["inlined"] == false);
    physical.map(|frame| (&frame["module"], &frame["address"])).collect()
}
