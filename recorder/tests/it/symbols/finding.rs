//! Finding a recording's binaries and sources after the fact.

use std::path::PathBuf;

use serde_json::Value;
use unspool_core::profile::SourceFile;
use unspool_recorder::files::{DiskFinder, sources};

use super::{Subject, built, record, shows_inlining};
use crate::support::Scratch;

const BUILD: &str = "gcc -O2 -g -o app main.c other.c";
const EDIT: &str = "sed -i 's/inlined_step/another_name/; s/1000000/1000001/' main.c";

fn module(scratch: &Scratch) -> Value {
    let modules = scratch.info("app.spool", &[])["modules"].as_array().unwrap().clone();
    modules.into_iter().find(|module| module["path"].as_str().unwrap().ends_with("/app")).unwrap()
}

#[test]
fn the_cache_outlives_a_rebuild_and_a_deletion() {
    for build in [BUILD.to_owned(), format!("{BUILD} -Wl,--build-id=none")] {
        let scratch = built(&build);
        record(&scratch);
        scratch.shell(&format!("{EDIT}; {build}"));
        assert!(shows_inlining(&scratch, "", ""));
        scratch.shell("rm app");
        assert!(shows_inlining(&scratch, "", ""));
    }
}

#[test]
fn the_cache_outlives_a_file_overwritten_in_place() {
    let scratch = built(BUILD);
    record(&scratch);
    scratch.shell("cp main.c app");
    assert!(shows_inlining(&scratch, "", ""));
}

#[test]
fn a_large_binary_is_linked_into_the_cache() {
    let scratch = built(&format!("{BUILD}; truncate -s 20M app"));
    record(&scratch);
    assert_eq!(scratch.shell("find cache -samefile app | wc -l; rm app").trim(), "1");
    assert!(shows_inlining(&scratch, "", ""));
}

#[test]
fn another_build_is_never_used() {
    for build in [BUILD.to_owned(), format!("{BUILD} -Wl,--build-id=none")] {
        let scratch = built(&format!("{build}; mkdir -p kept/deep; cp app kept/deep/renamed"));
        record(&scratch);
        scratch.shell(&format!("rm -r cache; {EDIT}; {build}"));
        assert_eq!(scratch.read("app").len(), scratch.read("kept/deep/renamed").len());
        assert_eq!(module(&scratch)["found"], false);
        assert!(
            !scratch
                .recorder(&["export", "app.spool", "--format", "folded", "--binaries", "app"])
                .contains("another")
        );
        assert!(!shows_inlining(&scratch, "", ""));
        assert!(shows_inlining(&scratch, "", "--binaries app --binaries kept --no-system-binaries"));
    }
}

#[test]
fn a_debug_file_suffices_without_its_binary() {
    let scratch = built(&format!("{BUILD}; objcopy --only-keep-debug app symbols"));
    record(&scratch);
    assert!(!shows_inlining(&scratch, "", "--no-system-binaries"));
    assert!(shows_inlining(&scratch, "", "--no-system-binaries --binaries symbols"));
}

#[test]
fn a_debug_link_to_another_build_is_refused() {
    for build in [BUILD.to_owned(), format!("{BUILD} -Wl,--build-id=none")] {
        let scratch = built(&format!(
            "{build}; objcopy --only-keep-debug app app.dbg; objcopy -g --add-gnu-debuglink=app.dbg app old
             {EDIT}; {build}; objcopy --only-keep-debug app app.dbg"
        ));
        assert!(!Subject::of(&scratch, "old").resolve(&DiskFinder::offline()).has_lines);
    }
}

#[test]
fn pipes_and_folders_at_recorded_paths_are_passed_over() {
    let scratch = built(BUILD);
    record(&scratch);
    scratch.shell(
        "rm -r cache; mv app real; mkfifo app app.debug; mkdir given; mkfifo given/app; ln -s . given/loop",
    );
    assert!(!shows_inlining(&scratch, "timeout 60", "--binaries given"));
    scratch.shell("rm app; mkdir app");
    assert!(shows_inlining(&scratch, "timeout 60", "--binaries ."));
}

#[test]
fn perfs_cache_is_used() {
    let scratch = built(BUILD);
    record(&scratch);
    scratch.shell("perf --buildid-dir $PWD/.debug buildid-cache --add app; rm -r app cache");
    assert!(!shows_inlining(&scratch, "HOME=$PWD/elsewhere", ""));
    assert!(shows_inlining(&scratch, "HOME=$PWD", ""));
    // What `perf archive` makes of that cache.
    scratch.shell("tar -C .debug -cjf archive.tar.bz2 .");
    assert!(shows_inlining(&scratch, "", "--no-system-binaries --binaries archive.tar.bz2"));
}

#[test]
fn sources_are_found_by_suffix_and_checked() {
    let scratch = built("clang -O2 -gdwarf-5 -o app main.c other.c; mkdir root; cp main.c root");
    let resolved = Subject::of(&scratch, "app").resolve(&DiskFinder::offline());
    let file = resolved.files.iter().find(|file| file.path.ends_with("main.c")).unwrap();
    let unsummed = SourceFile { md5: None, ..file.clone() };
    let (app, roots) = (scratch.path("app"), [scratch.path("root")]);
    let find = |file, roots: &[PathBuf], system| {
        sources::find(file, Some(&app), roots, system).map(|(path, found)| (path, found.changed))
    };
    assert_eq!(find(file, &roots, true), Some((scratch.path("main.c"), false)));
    assert_eq!(find(&unsummed, &[], true), Some((scratch.path("main.c"), false)));
    assert_eq!(find(file, &[], false), None);
    scratch.shell(&format!("{EDIT}; touch -d tomorrow main.c"));
    for file in [file, &unsummed] {
        assert_eq!(find(file, &[], true), Some((scratch.path("main.c"), true)));
        assert_eq!(find(file, &roots, true), Some((scratch.path("root/main.c"), false)));
    }
    let escaping = SourceFile { path: "../other.c".into(), md5: None };
    let library = SourceFile { path: "/usr/include/absent/main.c".into(), md5: None };
    assert_eq!((find(&escaping, &roots, false), find(&library, &roots, true)), (None, None));
}

#[test]
fn debug_information_that_lacks_a_part_is_warned_of() {
    let warnings = |build: &str, options: &str| {
        let scratch = built(&format!("C='-O2 -g -o app main.c other.c'; {build}"));
        record(&scratch);
        scratch.shell(&format!(
            "$RECORDER share app.spool -o shared.spool {options} 2>&1; $RECORDER info shared.spool 2>&1"
        ))
    };
    let (split, shrunk) = ("gcc $C -gsplit-dwarf", "gcc $C; cp app twin; dwz -m common -M common app twin");
    for whole in [split, shrunk] {
        assert!(!warnings(whole, "").contains("part of their callers"), "{whole}");
    }
    for (build, cause) in [
        (format!("{split}; rm *.dwo"), "is partly in files that were not found"),
        (format!("{shrunk}; rm common"), "is partly in files that were not found"),
        (format!("{split} -flto"), "lacks names"),
    ] {
        let said = warnings(&build, "");
        assert!(
            said.contains(&format!("shared.spool: The debug information of app {cause}")),
            "{build}: {said}"
        );
    }
    for options in ["--redact", "--focus outer"] {
        let said = warnings(&format!("{split}; rm *.dwo"), options);
        assert!(said.contains("shared.spool: Some debug information was incomplete"), "{said}");
        assert!(!said.contains("shared.spool: The debug information of app"), "{said}");
    }
}

#[test]
fn a_function_that_the_compiler_left_nameless_is_no_shortfall() {
    let scratch = built(
        "echo 'volatile int n; struct S { S() { n++; } }; thread_local S s; int main() { (void)&s; }' > local.cpp
         clang++ -O2 -gline-tables-only -o app local.cpp",
    );
    let resolved = Subject::of(&scratch, "app").resolve(&DiskFinder::offline());
    assert_eq!((resolved.has_lines, resolved.shortfall), (true, None));
}
