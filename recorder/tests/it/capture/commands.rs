//! What is known of each process: its parent, its command line, its counters, and its times by the clock.

use serde_json::json;

use super::*;

const ARGUMENT: &str = "--password=two words";

/// Its first process, and that one's child.
fn family(scratch: &Scratch, file: &str) -> [Value; 2] {
    let mut processes = scratch.info(file, &[])["processes"].as_array().unwrap().clone();
    processes.sort_by_key(|process| process["most_resident_bytes"].as_u64());
    processes.reverse();
    processes.try_into().unwrap()
}

#[test]
fn a_process_has_its_parent_command_title_and_counters() {
    let scratch = with_programs(&["titled"]);
    for sampler in SAMPLERS {
        succeed(&mut unprivileged(
            &scratch,
            &format!("\"$RECORDER\" -q --sampler {sampler} -- ./titled '{ARGUMENT}'"),
        ));
        let [parent, child] = family(&scratch, FILE);
        assert_eq!(json!([parent["command"], parent["title"]]), json!([["./titled", ARGUMENT], null]));
        assert_eq!(
            json!([child["parent"], child["command"], child["title"]]),
            json!([parent["pid"], parent["command"], "shop: worker"])
        );
        // The kernel adds a child's bytes to its parent's.
        let megabytes = |process: &Value, field: &str| process[field].as_u64().unwrap() / 1_000_000;
        assert_eq!([&parent, &child].map(|process| megabytes(process, "written_bytes")), [3, 5]);
        assert!((62..70).contains(&megabytes(&parent, "most_resident_bytes")), "{parent}");

        scratch.recorder(&["share", FILE, "-o", "shared.spool"]);
        assert_eq!(family(&scratch, "shared.spool"), [parent, child]);
    }
    for file in [FILE, "shared.spool"] {
        let strings = scratch.recorder(&["info", file, "--strings"]);
        assert!(strings.contains(ARGUMENT) && strings.contains("shop: worker"), "{strings}");
    }
    scratch.recorder(&["share", FILE, "-o", "redacted.spool", "--redact"]);
    let texts = scratch.shell("\"$RECORDER\" info redacted.spool --strings; \"$RECORDER\" export recording.spool --redact --format firefox");
    assert!(!texts.contains("password") && !texts.contains("worker"), "{texts}");
    let [parent, child] = family(&scratch, "redacted.spool");
    assert_eq!(child["parent"], parent["pid"]);
}

#[test]
fn a_time_that_a_program_prints_leads_to_its_samples() {
    let scratch = with_programs(&["titled"]);
    let printed = scratch.shell(&format!("TZ=EST5 \"$RECORDER\" -q -- ./titled '{ARGUMENT}'"));
    let (from, to) = printed.trim().split_once(' ').unwrap();
    let shown = |zone: &str, format: &str| {
        [from, to]
            .map(|time| scratch.shell(&format!("TZ={zone} date -d @{time} +{format}")).trim().to_owned())
            .join("..")
    };
    scratch.recorder(&["share", FILE, "-o", "shared.spool"]);
    for range in [
        format!("@{from}..@{to}"),
        shown("EST5", "%T.%6N"),
        shown("UTC", "%T.%6N"),
        shown("JST-9", "%FT%T.%6N%:z"),
    ] {
        let samples = scratch.samples("shared.spool", &["--time", &range]);
        assert_about(time_under(&samples, "during"), 100.0);
        assert!(time(&samples) - time_under(&samples, "during") < 3.0, "{range}");
    }
}

#[test]
fn the_commands_of_a_build_are_ranked_by_their_cpu_time() {
    let scratch = Scratch::default();
    scratch.write(
        "spin.c",
        format!(
            "#include \"{}\"\nint main(int count, char **words) {{ spin(atof(words[1])); }}",
            source("spin.h")
        ),
    );
    scratch.shell("gcc -O2 -o spin spin.c");
    let flags = "--a-flag-that-all-have --and-another-one-of-those --and-a-third-one-too";
    scratch.shell(&format!(
        "\"$RECORDER\" -q -- sh -c 'for time in 40 160 20 80; do ./spin $time {flags} & done; wait'"
    ));
    let groups = &report(&scratch, FILE, "--by command")["groups"];
    for (rank, time) in [160, 80, 40, 20].into_iter().enumerate() {
        assert_eq!(groups[rank]["name"], format!("./spin {time} {flags}"));
        assert_about(groups[rank]["total"].as_f64().unwrap() / 1e6, time.into());
    }
    assert!(
        groups.as_array().unwrap().iter().all(|group| group["pids"].as_array().unwrap().len() == 1),
        "{groups}"
    );
    assert!(scratch.recorder(&["report", FILE, "--by", "command"]).contains("spin 160 …\n"));
    for (by, field) in [("command", "total"), ("process", "total"), ("thread", "total"), ("module", "self")] {
        let found = report(&scratch, FILE, &format!("--by {by}"));
        let sum: u64 =
            found["groups"].as_array().unwrap().iter().map(|group| group[field].as_u64().unwrap()).sum();
        assert_eq!(sum, found["total"], "{by}");
    }
}

#[test]
fn a_title_without_an_end_and_a_delay_add_nothing_from_outside() {
    let scratch = Scratch::default();
    let main = r#"int main(int count, char **words) {
        static char block[1 << 20];
        for (int i = 0; i < 100; i++) fwrite(block, sizeof block, 1, stdout);
        memset(words[0], 'x', strlen(words[0]) + 1);
        spin(1200);
    }"#;
    scratch.write("wiping.c", format!("#include \"{}\"\n{main}", source("spin.h")));
    scratch.shell(
        "gcc -O2 -o wiping wiping.c; env -i TOKEN=secret \"$RECORDER\" -q --delay 0.5 -- ./wiping >/dev/null",
    );
    let process = &scratch.info(FILE, &[])["processes"][0];
    assert_eq!(process["written_bytes"], 0);
    let strings = scratch.recorder(&["info", FILE, "--strings"]);
    assert!(strings.contains("xxxxxxxx") && !strings.contains("secret"), "{strings}");
}

#[test]
fn a_program_has_neither_the_cpu_time_nor_the_memory_of_the_one_before() {
    let scratch = Scratch::default();
    let main = r#"int main(void) { spin(300); execlp("sh", "sh", "-c", "sleep 0.1 </dev/null; true >/dev/null", NULL); }"#;
    scratch.write("first.c", format!("#include \"{}\"\n{main}", source("spin.h")));
    scratch.shell("gcc -O2 -o first first.c; \"$RECORDER\" -q -- ./first");
    let info = scratch.info(FILE, &[]);
    for process in info["processes"].as_array().unwrap() {
        assert!(
            process["cpu_ns"].as_u64() < Some(100_000_000) && process["most_resident_bytes"] != 0,
            "{process}"
        );
    }
    assert!(scratch.recorder(&["info", FILE]).contains("sh -c sleep 0.1 </dev/null; true >/dev/null"));
    let part = scratch.info(FILE, &["--time", "0.2.."]);
    assert!(
        part["processes"].as_array().unwrap().iter().all(|process| process["cpu_ns"].is_null()),
        "{part}"
    );
}

#[test]
fn work_before_an_exec_is_not_the_new_programs() {
    let scratch = Scratch::default();
    let script = "(i=0; while [ $((i += 1)) -lt 400000 ]; do :; done; exec sleep 0.1); true";
    scratch.recorder(&["--", "sh", "-c", script]);
    assert_eq!(report(&scratch, FILE, "--by command")["groups"][0]["command"][0], "sh");
}

#[test]
fn an_empty_last_argument_is_kept() {
    let scratch = Scratch::default();
    let mut program = scratch.command("sh");
    let program = Running::start(program.args(["-c", "echo $$; while :; do :; done", ""]));
    scratch.recorder(&["-d", "0.2", "-p", &program.program.to_string()]);
    assert_eq!(scratch.info(FILE, &[])["processes"][0]["command"][3], "");
}
