use super::*;
use crate::events::{Finding, FindingKind, ModuleKind};
use crate::profile::Profile;

/// A launched program, whose module `jit` is generated code and whose module `server` is a distribution's.
fn recorded(text: &str, findings: &[FindingKind]) -> Profile {
    let mut profile = profile(text);
    for module in profile.modules.iter_mut().map(|info| &mut info.module) {
        match module.base_name() {
            "jit" => (module.kind, module.path) = (ModuleKind::Jit, "[jit]".into()),
            "server" => module.path = "/usr/bin/server".into(),
            _ => {}
        }
    }
    let info = &mut profile.runs[0];
    (info.run.command, info.run.stack_size) = (vec!["app".into()], 65528);
    info.findings = findings.iter().copied().map(Finding::new).collect();
    profile
}

fn remedy(profile: Profile) -> &'static str {
    Analysis::new(profile, None).overall_health().ends[0].remedy
}

fn warning(profile: Profile) -> String {
    let warnings = Analysis::new(profile, None).warnings(&Query::default());
    warnings.into_iter().map(|warning| warning.text).collect()
}

#[test]
fn code_without_unwind_information_gets_its_own_kind_of_remedy() {
    let of = |stack: &str, findings| remedy(recorded(&format!("{stack} 9 no-unwind-info"), findings));
    assert!(of("f", &[]).contains("-fasynchronous-unwind-tables"));
    assert!(of("core::ops::f", &[]).contains("-C force-unwind-tables"));
    assert!(of("f@server", &[]).contains("distribution"));
    assert!(of("?0@jit", &[]).contains("jitdump"));
    let java = "clone;guessed@libjvm.so;?0@jit";
    assert!(of(java, &[]).contains("--jit"));
    assert!(!of(java, &[FindingKind::JitSetUp]).contains("--jit"));
}

#[test]
fn the_largest_copy_is_advised_only_to_those_who_have_not_tried_it() {
    let of = |sampler: &str, size| {
        let mut profile = recorded("f 9 copy-exhausted", &[]);
        (profile.runs[0].run.sampler, profile.runs[0].run.stack_size) = (sampler.into(), size);
        remedy(profile)
    };
    assert!(of("perf", 8192).contains("--stack-size"));
    assert!(of("perf", 65528).starts_with("No copy is larger"));
    assert!(of("perf.data", 8192).contains("dwarf,65528"));
    assert!(of("perf.data", 65528).contains("Record with `recorder`"));
}

#[test]
fn a_distributions_binary_gets_its_debug_package() {
    let advice = |text| Analysis::new(recorded(text, &[]), None).overall_health().advice.join(" ");
    for text in ["main@server 9", "main:1;?8@libz.so 9"] {
        assert!(advice(text).contains("DEBUGINFOD_URLS") && !advice(text).contains("-g"), "{}", advice(text));
    }
    assert_eq!(advice("main:1;inflate@libz.so 9"), "");
}

#[test]
fn nameless_generated_code_is_warned_of_once_it_is_hot() {
    let java = "call@libjvm.so;?0@jit 30, main 70";
    assert_eq!(
        warning(recorded(java, &[])),
        "30.0% of the samples are in generated code that has no names. Record with --jit to name it."
    );
    assert!(warning(recorded(java, &[FindingKind::Attached])).contains("`jcmd 1 Compiler.perfmap`"));
    assert!(!warning(recorded(java, &[FindingKind::JitSetUp])).contains("--jit"));
    let shared = Profile { is_final: true, ..recorded(java, &[FindingKind::Attached]) };
    assert!(!warning(shared).contains("--binaries"));
    assert_eq!(warning(recorded("call@libjvm.so;?0@jit 9, named@jit 990", &[])), "");
}
