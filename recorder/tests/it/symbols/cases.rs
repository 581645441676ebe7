//! The programs in `tests/cases`, whose true call chains are known. Its README has the rules.

use serde_json::Value;

use crate::case::Case;
use crate::support::{Scratch, chain};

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
            for case in Case::all_for("x86_64") {
                assert!([$(stringify!($name)),*].contains(&&*case.name.replace('-', "_")), "{}", case.name);
            }
        }
    };
}

cases! {
    alloca_vla asm_bare_leaf asm_cfa_rbx asm_fp_leaf asm_fp_no_cfi boost_fiber c_plain cgo_call compressed_zlib
    cpp_inline d_names debug_frame_only debuglink dlopen_reuse dwz fork_no_exec go_stripped_cgo hot_cold_split
    jit_perf_map library_in_archive lld_layout luajit_trace makecontext minidebuginfo no_build_id
    no_section_headers noreturn_last_call ocaml_names odd_path overaligned_drap qsort_callback recursion_1m
    recursion_40k rust_v0 self_delete signal_handler split_dwo static_no_pie text_remapped threads vdso
}

fn check(name: &str) {
    for stacks in ["pointers", "full"] {
        let scratch = Scratch::default();
        let case = Case::named(name);
        scratch.shell(&case.build_line());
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
        case.judge_ends(&samples, stacks);
    }
}

fn addresses(sample: &Value) -> Vec<(&Value, &Value)> {
    let physical = sample["frames"].as_array().unwrap().iter().filter(|frame| frame["inlined"] == false);
    physical.map(|frame| (&frame["module"], &frame["address"])).collect()
}
