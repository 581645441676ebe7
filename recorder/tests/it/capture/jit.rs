//! Names for generated code, from perf maps and jitdump files.

use super::*;

/// The samples of a recording, read after its perf maps are gone.
fn samples_without_maps(scratch: &Scratch) -> Vec<Value> {
    let samples = scratch.samples(FILE, &[]);
    for sample in &samples {
        let _ = std::fs::remove_file(format!("/tmp/perf-{}.map", sample["pid"]));
    }
    scratch.samples(FILE, &["--no-system-binaries"])
}

#[test]
#[cfg(target_arch = "x86_64")]
fn code_that_replaces_other_code_has_its_own_name() {
    let scratch = with_programs(&["recompile"]);
    for sampler in SAMPLERS {
        let names = ["first_version", "second_version", "third_version"];
        scratch.recorder(&[&["--sampler", sampler, "--", "./recompile"], &names[..]].concat());
        let samples = samples_without_maps(&scratch);
        names.iter().for_each(|name| assert_about(time_under(&samples, name), 400.0));
    }
}

#[test]
fn node_is_named_from_either_kind_of_file() {
    let scratch = Scratch::default();
    for flag in ["--perf-basic-prof", "--perf-prof"] {
        scratch.recorder(&["--", "node", flag, &source("hot.js")]);
        let samples = samples_without_maps(&scratch);
        assert!(time_under(&samples, "hotLeaf") > 0.6 * time(&samples), "{flag}");
        assert!(complete_share(&samples) > 0.97, "{flag}: {}", complete_share(&samples));
    }
}

#[test]
fn java_is_named_from_the_map_that_it_writes_at_exit() {
    let scratch = Scratch::default();
    scratch.shell(&format!("javac -J-XX:TieredStopAtLevel=1 -d . '{}'", source("Hot.java")));
    let flags = "-XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit";
    scratch.shell(&format!("\"$RECORDER\" -- java {flags} -cp . Hot"));
    let samples = samples_without_maps(&scratch);
    let rooted =
        samples.iter().filter(|sample| sample["end"] == "root" && chain(sample).contains(&"JavaMain"));
    assert!(time_under(rooted, "hotLeaf") > 600.0);
}
