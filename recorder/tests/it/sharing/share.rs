//! `recorder share` and `recorder merge`.

use unspool_core::profile::Profile;
use unspool_core::source::InMemory;

use super::{PAGE, PROGRAM, data_in, recorded, remarks};
use crate::support::{Scratch, chain};

fn contents(scratch: &Scratch, file: &str) -> Profile {
    unspool_core::share::read(&InMemory::source(file, scratch.read(file))).unwrap()
}

#[test]
fn a_shared_file_outlives_the_program_its_sources_and_the_recording() {
    let scratch = recorded("");
    let before = scratch.samples("recording.spool", &[]);
    assert!(
        before.iter().filter(|sample| chain(sample).ends_with(&["main", "outer", "inner"])).count() > 100
    );
    let said = remarks(&scratch, "share recording.spool -o shared.spool --sources", 0);
    assert!(said.contains("--token=hunter2") && said.contains("private/app.c"), "{said}");
    remarks(&scratch, "share recording.spool -o shared.html --sources", 0);
    scratch.shell("rm -r private cache recording.spool");

    assert_eq!(scratch.samples("shared.spool", &["--no-system-binaries"]), before);
    let attachments = contents(&scratch, "shared.spool").attachments;
    assert!(attachments.sources.iter().any(|source| source.bytes == PROGRAM.as_bytes()));
    assert!(attachments.code.iter().any(|code| code.lines.iter().any(|line| line.line == 3)));

    let data = data_in(&String::from_utf8(scratch.read("shared.html")).unwrap());
    scratch.write("inside", data["profile"].as_str().unwrap());
    scratch.shell("base64 -d inside | cmp - shared.spool");

    scratch.recorder(&["share", "shared.spool", "-o", "again.spool"]);
    assert!(contents(&scratch, "again.spool").attachments.sources.is_empty());
}

#[test]
fn redaction_and_filters_take_things_out_of_the_file() {
    let scratch = recorded("");
    let said = remarks(&scratch, "share recording.spool -o shared.spool --redact --sources --focus outer", 0);
    let profile = contents(&scratch, "shared.spool");
    let everything = format!("{profile:?}{said}");
    for secret in ["hunter2", "private", "\"main\"", "/usr/", scratch.path("").to_str().unwrap()] {
        assert!(!everything.contains(secret), "{secret} in {everything}");
    }
    assert_eq!(profile.runs[0].run.host, "");
    assert_eq!(profile[profile.attachments.sources[0].file].path, "app.c");
}

#[test]
fn a_path_in_a_profile_does_not_decide_which_source_is_read() {
    let scratch = recorded("");
    scratch.write("diary", "dear diary\n".repeat(9));
    scratch.recorder(&["share", "recording.spool", "-o", "shared.spool"]);
    let mut profile = contents(&scratch, "shared.spool");
    profile.files.iter_mut().for_each(|file| file.path = scratch.path("diary").display().to_string());
    scratch.write(
        "forged.spool",
        unspool_core::share::write(&profile, &mut unspool_core::share::compress_fast).unwrap(),
    );

    scratch.recorder(&["share", "forged.spool", "-o", "reply.spool", "--sources", "--source-root", "."]);
    assert!(contents(&scratch, "reply.spool").attachments.sources.is_empty());
    let viewer = super::view::Viewer::start(&scratch, &["forged.spool"]);
    assert!(!viewer.get("", &[]).1.contains("diary"));
    for option in ["--lines", "--function=inner"] {
        assert!(scratch.recorder(&["report", "shared.spool", option]).contains("volatile int i"));
        let shown = scratch.recorder(&["report", "forged.spool", option]);
        assert!(shown.contains("diary") && !shown.contains("dear"), "{shown}");
    }
}

#[test]
fn merged_runs_keep_their_labels_and_their_samples() {
    let scratch = recorded("");
    scratch.shell("mkdir east west && cp recording.spool east/ && mv recording.spool west/");
    scratch.recorder(&["merge", "east/recording.spool", "west/recording.spool", "-o", "both.spool"]);
    let mut alone = scratch.samples("west/recording.spool", &[]);
    alone.iter_mut().for_each(|sample| sample["run"] = "west/recording".into());
    assert_eq!(scratch.samples("both.spool", &["--run", "west/recording"]), alone);
    assert_eq!(scratch.info("both.spool", &[])["samples"], 2 * alone.len());

    assert!(remarks(&scratch, "merge both.spool absent.spool -o out.spool", 1).contains("absent.spool"));
    assert!(!scratch.path("out.spool").exists());
}

#[test]
fn the_output_s_name_must_say_its_form() {
    let scratch = Scratch::default();
    assert!(remarks(&scratch, "share any.spool -o out.svg", 2).contains("recorder export"));
    assert!(remarks(&scratch, "share any.spool -o nowhere/out.spool", 1).contains("folder does not exist"));
}

#[test]
fn the_library_gives_what_the_command_does() {
    let scratch = recorded("");
    let input = |name| unspool_core::Input::from_bytes(name, scratch.read(name));
    let profile = unspool_core::Profile::open(&input("recording.spool"), &[input("private/app")]).unwrap();
    let samples = scratch.samples("recording.spool", &["--no-system-binaries", "--binaries", "private"]);
    assert_eq!(profile.samples().count(), samples.len());
    for (ours, theirs) in profile.samples().zip(&samples) {
        assert!(
            theirs["tid"] == ours.tid() && theirs["time_ns"] == ours.time_ns() && theirs["end"] == ours.end()
        );
        let frames =
            ours.frames().map(|f| serde_json::json!([f.function(), f.is_inlined(), f.source().map(|s| s.1)]));
        let expected = theirs["frames"].as_array().unwrap().iter();
        assert!(frames.eq(expected.map(|f| serde_json::json!([f["function"], f["inlined"], f["line"]]))));
    }
    scratch.write("shared.spool", profile.share().unwrap());
    assert_eq!(scratch.samples("shared.spool", &[]), samples);
}

#[test]
fn info_lists_every_string_of_a_recording_a_shared_file_and_a_page() {
    let scratch = recorded("");
    scratch.write("page.html", format!("<!doctype html>{PAGE}"));
    let strings = |file: &str| {
        let listed = scratch.info(file, &["--strings"])["strings"].as_array().unwrap().clone();
        Vec::from_iter(listed.iter().map(|it| format!("{}: {}", it["kind"], it["text"]).replace('"', "")))
    };
    let has = |file: &str, expected: &[&str]| {
        let strings = strings(file);
        expected
            .iter()
            .for_each(|line| assert!(strings.iter().any(|it| it == line), "{line} in {strings:#?}"));
    };
    has("recording.spool", &["command: --token=hunter2", "thread: app", "symbol: outer"]);
    remarks(&scratch, "share recording.spool -o shared.html --sources", 0);
    let source = format!("source file: {}", scratch.path("private/app.c").display());
    has(
        "shared.html",
        &["command: --token=hunter2", "function: inner", &source, "source text: #include <time.h>"],
    );
    assert_eq!(scratch.samples("shared.html", &[]), scratch.samples("recording.spool", &[]));

    remarks(&scratch, "share recording.spool -o sent.spool --redact", 0);
    has("sent.spool", &["command: app", "function: inner", "source file: app.c"]);
    assert!(!scratch.recorder(&["info", "sent.spool", "--strings"]).contains("private"));
}

#[test]
fn sharing_says_what_it_had_to_leave_out() {
    let scratch = recorded("");
    assert!(!remarks(&scratch, "share recording.spool -o out.spool --sources", 0).contains("left out"));
    scratch.shell("rm private/app.c");
    let said = remarks(&scratch, "share recording.spool -o out.spool --sources", 0);
    assert!(said.contains("Sources that could not be read are left out: app.c"), "{said}");
    let said = remarks(&scratch, "share recording.spool -o out.spool --no-system-binaries", 0);
    assert!(said.contains("lacks source lines and inlined functions for app, and is final"), "{said}");
    assert!(remarks(&scratch, "share out.spool -o again.spool", 0).contains("Only the original recording"));
}
