//! Names for generated code, from perf maps and jitdump files, and `--jit`, which has runtimes write those.

use std::path::PathBuf;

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

fn with_java() -> Scratch {
    let scratch = Scratch::default();
    scratch.shell(&format!("javac -J-XX:TieredStopAtLevel=1 -d . '{}'", source("Hot.java")));
    scratch
}

fn perf_map(pid: impl std::fmt::Display) -> PathBuf {
    format!("/tmp/perf-{pid}.map").into()
}

fn logs(scratch: &Scratch) -> String {
    scratch.shell("find . -name 'isolate-*'")
}

#[test]
fn node_and_java_have_names_and_whole_stacks_and_leave_nothing() {
    let scratch = with_java();
    for program in [format!("node '{}'", source("hot.js")), "java -cp . Hot".into()] {
        scratch.shell(&format!(
            "mkdir -p in; cp *.class in; \"$RECORDER\" --jit -- sh -c \"cd in; {program}\" 2>said"
        ));
        let samples = scratch.samples(FILE, &["--no-system-binaries"]);
        assert!(time_under(&samples, "hotLeaf") > 600.0, "{program}");
        // Start-up code has large arrays, at which a busy machine cuts some copies short.
        let count =
            |ends: &[&str]| samples.iter().filter(|it| ends.iter().any(|end| it["end"] == *end)).count();
        let copied = samples.len() - count(&["no-user-stack", "copy-exhausted", "stitched"]);
        assert!(count(&["root"]) * 100 >= copied * 99 && complete_share(&samples) > 0.95, "{program}");
        assert!(!said(&scratch).contains("no names"), "{}", said(&scratch));
        assert!(samples.iter().all(|sample| !perf_map(&sample["pid"]).exists()), "{program}");
        assert_eq!(logs(&scratch), "");
    }
}

#[test]
fn the_users_own_settings_and_files_stay() {
    let scratch = Scratch::default();
    let own = "NODE_OPTIONS=--no-warnings JAVA_TOOL_OPTIONS=-Xss2m DOTNET_ReadyToRun=1";
    let seen = scratch.shell(&format!(
        "{own} \"$RECORDER\" --jit -- printenv NODE_OPTIONS JAVA_TOOL_OPTIONS DOTNET_ReadyToRun"
    ));
    let [node, java, dotnet] = seen.lines().collect::<Vec<_>>()[..] else { panic!("{seen}") };
    assert!(node.ends_with(" --no-warnings") && java.ends_with(" -Xss2m") && dotnet == "1", "{seen}");

    let pid = scratch.recorder(&["--jit", "--", "node", "--perf-basic-prof", "-p", "process.pid"]);
    std::fs::remove_file(perf_map(pid.trim())).expect("the map was asked for");
    std::fs::write(
        scratch.path("script"),
        "NODE_OPTIONS=--perf-basic-prof node -p 'setTimeout(()=>0,300),process.pid'",
    )
    .unwrap();
    let pid = scratch.recorder(&["--jit", "--", "sh", "script"]);
    std::fs::remove_file(perf_map(pid.trim())).expect("the script asked for the map");
    let seen = scratch.recorder(&["--jit", "--", "sh", "-c", "printenv NODE_OPTIONS", "--perf-profile=out"]);
    assert!(seen.starts_with("--perf-basic-prof "), "{seen}");
    scratch.shell("rm -f isolate-*");
    let pid = scratch.recorder(&["--jit", "--", "node", "--prof", "-p", "process.pid"]);
    assert!(logs(&scratch).contains(pid.trim()) && !perf_map(pid.trim()).exists());
}

#[test]
#[ignore = "needs root"]
fn under_sudo_the_users_map_is_removed() {
    let scratch = with_java();
    std::fs::set_permissions(scratch.path("."), Permissions::from_mode(0o777)).unwrap();
    scratch.shell(&format!("SUDO_UID={NOBODY} SUDO_GID={NOBODY} \"$RECORDER\" --jit -- java -cp . Hot"));
    let samples = scratch.samples(FILE, &[]);
    assert!(time_under(&samples, "hotLeaf") > 600.0 && !perf_map(&samples[0]["pid"]).exists());
}

#[test]
fn without_the_flag_it_is_named_and_the_code_is_one_box() {
    let scratch = with_java();
    for program in [format!("node '{}'", source("hot.js")), "java -cp . Hot".into()] {
        scratch.shell(&format!("\"$RECORDER\" -- {program} 2>said"));
        let report = scratch.recorder(&["report", FILE]).split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(said(&scratch).contains("Record with --jit"), "{}", said(&scratch));
        assert!(report.contains("Record with --jit") && report.contains("[jit]"), "{report}");
        assert!(!report.contains("[jit]+") && !report.contains("-fasynchronous"), "{report}");
    }
}

#[test]
fn an_attached_jvm_is_named_by_the_line_that_the_summary_gives() {
    let scratch = with_java();
    let java = Running::start(scratch.command("sh").args(["-c", "echo $$; exec java -cp . Hot 600"]));
    let pid = java.program;
    java.let_work(500.0);
    let refusal = scratch.shell(&format!("! \"$RECORDER\" --jit -p {pid} -d 1 2>&1"));
    assert!(refusal.contains("Compiler.perfmap"), "{refusal}");

    let summary = scratch.shell(&format!("\"$RECORDER\" -p {pid} -- sleep 1 2>&1"));
    let [_, line, _, option, ..] = summary.split('`').collect::<Vec<_>>()[..] else { panic!("{summary}") };
    assert_eq!(line, format!("jcmd {pid} Compiler.perfmap"));
    scratch.shell(line);
    let [unasked, named] =
        [Vec::new(), option.split(' ').collect()].map(|options| scratch.samples(FILE, &options));
    std::fs::remove_file(perf_map(pid)).unwrap();
    assert_eq!(time_under(&unasked, "hotLeaf"), 0.0);
    assert!(time_under(&named, "Hot.") > 0.5 * time(&named));
}
