//! Each export, in the tool that it is for.

use serde_json::Value;

use super::{recorded, remarks};
use crate::support::{Scratch, chain, repository, succeed};

const NAMES: [&str; 4] =
    ["<[u8; 4] as Hash>::hash", "</title><script>alert(\"1\")</script>]]>&amp;", "two\nlines", "名前 'q' \\"];

/// `profile.spool` has `main` calling each of `NAMES`, with the counts 1, 2, 3 and 4.
fn with_awkward_names() -> Scratch {
    let scratch = Scratch::default();
    let names = NAMES.map(|name| name.replace(';', "；").replace('\n', "␊"));
    scratch.write(
        "stacks",
        String::from_iter(names.iter().zip(1..).map(|(name, n)| format!("main;{name} {n}\n"))),
    );
    scratch.recorder(&["share", "stacks", "-o", "profile.spool"]);
    scratch
}

fn export(scratch: &Scratch, file: &str, format: &str) -> String {
    let name = format!("export.{format}{}", if format == "speedscope" { ".json" } else { "" });
    scratch.recorder(&["export", file, "--format", format, "-o", &name]);
    name
}

fn pprof(scratch: &Scratch, file: &str, options: &str) -> String {
    let file = export(scratch, file, "pprof");
    scratch.shell(&format!("CGO_ENABLED=0 go tool pprof {options} {file}"))
}

fn in_browser(scratch: &Scratch, file: &str, format: &str) -> Value {
    let script = repository("recorder/tests/it/sharing/readers.mjs");
    let file = scratch.path(&export(scratch, file, format));
    serde_json::from_str(&succeed(scratch.command("node").arg(script).arg(format).arg(file))).unwrap()
}

/// Each function's name, own weight and total, as Firefox Profiler computes them.
fn in_firefox_profiler(scratch: &Scratch, file: &str) -> Vec<(String, f64, f64)> {
    let (cli, file) = (repository("www/node_modules/.bin/profiler-cli"), export(scratch, file, "firefox"));
    // `load` gives its daemon half a second, which goes on starting on a busy machine.
    let script = r#"trap '"$0" stop --all >&2' EXIT
        "$0" load "$1" >&2
        for _ in $(seq 120); do "$0" thread functions --json && exit; sleep 1; done; exit 1"#;
    let mut command = scratch.command("sh");
    command.env("PROFILER_CLI_SESSION_DIR", scratch.path("sessions")).args(["-c", script]).arg(cli).arg(file);
    let answer: Value = serde_json::from_str(&succeed(&mut command)).unwrap();
    let row = |f: &Value| {
        let [own, total] = ["selfSamples", "totalSamples"].map(|key| f[key].as_f64().unwrap());
        (f["name"].as_str().unwrap().to_owned(), own, total)
    };
    answer["functions"].as_array().unwrap().iter().map(row).collect()
}

#[test]
fn independent_readers_agree_on_a_recording_s_totals() {
    let scratch = recorded("");
    scratch.recorder(&["share", "recording.spool", "-o", "app.spool", "--focus", "main"]);
    let samples = scratch.samples("app.spool", &[]);
    let in_inner = || samples.iter().filter(|sample| chain(sample).contains(&"inner"));
    let nanoseconds: u64 = in_inner().map(|sample| sample["weight_ns"].as_u64().unwrap()).sum();
    let count = in_inner().count();
    assert!(count > 100);

    let cumulative = |top: String| {
        let row = top.lines().find(|line| line.ends_with(" inner (inline)")).unwrap();
        row.split_whitespace().nth(3).unwrap().to_owned()
    };
    assert_eq!(cumulative(pprof(&scratch, "app.spool", "-top -unit ns")), format!("{nanoseconds}ns"));
    assert_eq!(cumulative(pprof(&scratch, "app.spool", "-top -sample_index samples")), count.to_string());
    assert!(pprof(&scratch, "app.spool", "-top -lines").contains("app.c:3"));

    let functions = in_firefox_profiler(&scratch, "app.spool");
    assert_eq!(functions.iter().find(|row| row.0 == "inner").unwrap().2, count as f64);
    assert_eq!(functions.iter().map(|row| row.1).sum::<f64>(), samples.len() as f64);

    let rows = in_browser(&scratch, "app.spool", "speedscope");
    let row = rows.as_array().unwrap().iter().find(|row| row[2] == "inner").unwrap();
    assert!(row[0].as_str().unwrap().starts_with(&format!("{:.2}ms", nanoseconds as f64 / 1e6)), "{row}");

    let folded = scratch.recorder(&["export", "app.spool", "--format", "folded"]);
    let lines = folded.lines().filter(|line| line.starts_with("main;outer;inner"));
    assert_eq!(
        lines.map(|line| line.rsplit(' ').next().unwrap().parse::<usize>().unwrap()).sum::<usize>(),
        count
    );
}

#[test]
fn awkward_names_survive_each_format() {
    let scratch = with_awkward_names();
    let samples = scratch.samples(&export(&scratch, "profile.spool", "folded"), &[]);
    let top = pprof(&scratch, "profile.spool", "-top");
    let firefox = in_firefox_profiler(&scratch, "profile.spool");
    let speedscope = in_browser(&scratch, "profile.spool", "speedscope");
    let svg = in_browser(&scratch, "profile.spool", "svg");
    for (name, n) in NAMES.into_iter().zip(1..) {
        assert!(samples.iter().any(|sample| chain(sample) == ["main", name] && sample["weight"] == n));
        assert!(top.contains(&format!("{n}0.00%  {name}\n")), "{name} in {top}");
        assert!(firefox.contains(&(name.into(), n.into(), n.into())), "{name} in {firefox:?}");
        let is_row = |row: &Value| row[2] == name && row[0].as_str().unwrap().starts_with(&format!("{n} "));
        assert!(speedscope.as_array().unwrap().iter().any(is_row), "{name} in {speedscope}");
        let title = format!("{name} ({n} sample{}, {n}0.00%)", if n == 1 { "" } else { "s" });
        assert!(svg["all"].as_array().unwrap().contains(&title.into()), "{name} in {svg}");
    }
    assert_eq!(svg["zoomed"].as_array().unwrap().len(), 3);
    assert_eq!(svg["search"], "20.0% matches script");
}

#[test]
fn waits_are_marked_and_kept_apart_from_cpu_time() {
    let scratch = Scratch::default();
    scratch.write("stacks", "main;read;[waiting] 7\nmain;work 3\n");
    assert_eq!(
        scratch.recorder(&["export", "stacks", "--format", "folded"]).as_bytes(),
        scratch.read("stacks")
    );
    assert_eq!(scratch.samples("stacks", &[])[0]["state"], "waiting");
    assert!(pprof(&scratch, "stacks", "-top").contains("of 3 total"));
    assert!(pprof(&scratch, "stacks", "-top -sample_index 1").contains("of 7 total"));
}

#[test]
fn a_stack_of_50_000_frames_exports_in_every_format() {
    let scratch = Scratch::default();
    scratch.write("stacks", format!("{}leaf 2\n", "walk;".repeat(50_000)));
    for format in ["samples", "folded", "svg", "firefox", "speedscope"] {
        assert!(scratch.recorder(&["export", "stacks", "--format", format]).contains("leaf"), "{format}");
    }
    assert_eq!(pprof(&scratch, "stacks", "-traces").matches("walk").count(), 50_000);
}

#[test]
fn folded_stacks_open_as_editors_save_them_and_bad_lines_are_named() {
    let scratch = Scratch::default();
    scratch.write("good", "\u{feff}# a comment\r\n\r\nmain;operator new\t2 \rmain;read_[k] 1.0");
    assert_eq!(
        scratch.recorder(&["export", "good", "--format", "folded"]),
        "main;operator new 2\nmain;read_[k] 1\n"
    );
    scratch.write("bad", "main;a 1\nmain;b\n");
    assert!(remarks(&scratch, "export bad --format folded", 1).contains("bad: line 2"));
    scratch.write("two", "main;a 1 2\nmain;b 3 4\n");
    assert!(remarks(&scratch, "export two --format folded", 1).contains("recorder diff"));
}

#[test]
fn an_export_never_overwrites_its_input_and_ends_quietly_on_a_closed_pipe() {
    let scratch = Scratch::default();
    scratch.write("stacks", "main;a 1\n".repeat(20_000));
    assert!(remarks(&scratch, "export stacks --format svg -o ./stacks", 1).contains("overwrite"));
    scratch.shell("($RECORDER export stacks --format samples 2>errors; echo $? >>errors) | head -c 1");
    assert_eq!(scratch.read("errors"), b"0\n");
}

#[test]
fn the_manual_has_a_page_for_each_command_and_completions() {
    let scratch = Scratch::default();
    scratch.recorder(&["manual", "share"]);
    scratch.shell("grep -q redact share/man/man1/recorder-share.1");
    scratch.shell("bash -c '. share/bash-completion/completions/recorder.bash && complete -p recorder'");
}
