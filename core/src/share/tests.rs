use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::address::ElfAddr;
use crate::analysis::{Measure, Query, narrow};
use crate::events::{Clock, Finding, FindingKind, IoBytes, Schedule, SpanName, Unit};
use crate::export::{self, Format};
use crate::import::folded::read_folded;
use crate::profile::*;
use crate::source::{InMemory, Source};
use crate::spool::{Block, Blocks, file_header};

fn source(bytes: impl Into<Vec<u8>>) -> Source {
    InMemory::source("test", bytes.into())
}

pub(super) fn folded(text: &str) -> Profile {
    read_folded(&*source(text)).unwrap()
}

pub(super) fn exported(profile: &Profile, format: Format) -> String {
    let mut text = Vec::new();
    export::write(profile, format, &mut text).unwrap();
    String::from_utf8_lossy(&text).into_owned()
}

pub(super) fn shared(profile: &Profile) -> Vec<u8> {
    write(profile, &mut compress_fast).unwrap()
}

/// Has a row in every table. Function `n` is at address `16 * n`, in a file of its own.
pub(super) fn furnished() -> Profile {
    let mut profile = folded("main;parse 3\nmain;secret 2\nmain;read_[k];[waiting] 5\n");
    for (location, n) in profile.locations.iter_mut().zip(0..) {
        location.address = ElfAddr(16 * u64::from(n));
        location.frames[0] = Frame { function: FunctionId(n), file: Some(FileId(n)), line: 10 + n };
        profile
            .files
            .push(SourceFile { path: format!("/home/ada/part{n}/mod.rs"), md5: Some([n as u8; 16]) });
        profile.attachments.sources.push(SourceText { file: FileId(n), bytes: format!("text {n}").into() });
        let (module, start) = (location.module, location.address);
        let lines = vec![CodeLine { address: start, file: Some(FileId(n)), line: 10 + n, call: Some(1) }];
        let calls =
            [None, Some(0)].map(|caller| InlinedCall { file: Some(FileId(n)), line: 3, caller }).into();
        profile.attachments.code.push(MachineCode { module, start, bytes: vec![n as u8; 16], lines, calls });
    }
    profile.functions[1].file = Some(FileId(1));
    profile.functions[2].own = Some(false);
    profile.samples.iter_mut().zip(1..).for_each(|(sample, n)| sample.time = n * 1_000_003);
    profile.switches.push(Switch { time: 7, thread: ThreadId(0), to: Schedule::Blocked });
    profile.losses.push(Loss { time: 9, samples: 4, run: Some(RunId(0)) });
    profile.warnings.push("A warning.".into());
    profile.runs[0].findings.extend(Finding::of_processes(FindingKind::LeftRunning, ["adas-daemon".into()]));
    profile.runs[0].clock =
        Some(Clock { unix_microseconds: 1_798_639_387_250_000, utc_offset_seconds: 3600 });
    let (thread, process) = (ThreadId(0), &mut profile.processes[0]);
    process.command = ["app".into(), "--user=ada".into()].into();
    (process.parent, process.title) = (Some(1), Some("app: ada".into()));
    profile.span_names.push(SpanName::new("GET /ada", false));
    profile.spans.push(Span { start: 5, end: 2_000_000, thread, name: SpanNameId(0), is_whole: true });
    let waker = Some(Sample { stack: profile.samples[0].stack, ..Sample::of_unseen_waker(8, thread) });
    profile.wakings.push(Waking { time: 8, woken: thread, waker });
    let io = Some(IoBytes { read: 3, written: 4 });
    profile.counters.push(Counters { since: 0, time: 6, process: ProcessId(0), resident_bytes: 4096, io });
    profile
}

#[test]
fn every_table_survives() {
    let profile = furnished();
    assert!(is_shared(&source(shared(&profile))));
    assert_eq!(read(&source(shared(&profile))).unwrap(), profile);
}

#[test]
fn large_tables_span_blocks() {
    let mut profile = furnished();
    let sample = profile.samples[2];
    profile.samples.extend((0..300_000).map(|n| Sample { time: sample.time + n, ..sample }));
    profile.attachments.sources.iter_mut().for_each(|source| source.bytes = vec![b' '; 5 << 20]);
    let bytes = write(&profile, &mut |bytes| zstd::bulk::compress(bytes, 1).unwrap()).unwrap();
    assert!(read(&source(bytes)).unwrap() == profile);
}

#[test]
fn nothing_is_kept_of_a_dropped_sample() {
    let mut profile = furnished();
    profile.samples.remove(1);
    let kept = read(&source(shared(&profile))).unwrap();
    let everything = format!("{kept:?}");
    assert!(!everything.contains("secret") && !everything.contains("part2"));
    assert_eq!((kept.attachments.sources.len(), kept.attachments.code.len(), kept.stacks.len()), (3, 3, 3));
    assert_eq!(exported(&kept, Format::Samples), exported(&profile, Format::Samples));
    assert!(!exported(&profile, Format::Speedscope).contains("secret"));
}

#[test]
fn merged_runs_stay_apart() {
    let once = merge([("a".into(), folded("main;f 1")), ("a".into(), folded("main;f 2\nmain;g 4"))]);
    assert_eq!(once.functions.len(), 3);
    let twice = merge([("ignored".into(), once), ("b".into(), folded("g 8"))]);
    let twice = read(&source(shared(&twice))).unwrap();
    assert_eq!(exported(&twice, Format::Folded), "a;main;f 1\na (2);main;f 2\na (2);main;g 4\nb;g 8\n");
}

/// Two functions called `parse`, each from a `util.c` of its own.
fn namesakes() -> Profile {
    let mut profile = folded("parse 1\nother 2");
    profile.functions[1].name = profile.functions[0].name.clone();
    for (id, folder) in [(0, "ada"), (1, "bea")] {
        profile.files.push(SourceFile { path: format!("/home/{folder}/util.c"), md5: None });
        profile.functions[id].file = Some(FileId(id as u32));
    }
    profile
}

#[test]
fn a_function_keeps_its_label_when_its_namesake_is_left_out() {
    let mut profile = namesakes();
    profile.samples.pop();
    let kept = read(&source(shared(&profile))).unwrap();
    assert_eq!(exported(&kept, Format::Folded), "parse (ada/util.c) 1\n");
    assert!(!format!("{kept:?}").contains("bea"));
}

#[test]
fn redaction_keeps_namesakes_apart_without_their_folders() {
    let mut profile = namesakes();
    redact(std::slice::from_mut(&mut profile));
    let kept = read(&source(shared(&profile))).unwrap();
    assert_eq!(exported(&kept, Format::Folded), "parse (2/util.c) 2\nparse (util.c) 1\n");
}

#[test]
fn cpu_time_alone_is_not_offered_as_wall_time() {
    let keys = |profile: &Profile| Vec::from_iter(Measure::all(profile).into_iter().map(|it| it.key));
    let mut profile = folded("main 1");
    profile.metrics[0].unit = Unit::Nanoseconds;
    profile.runs[0].run.off_cpu = true;
    assert_eq!(keys(&read(&source(shared(&profile))).unwrap()), ["cpu", "wall"]);
    let cpu = narrow(profile.clone(), &Query { measure: Some("cpu".into()), ..Query::default() });
    assert_eq!(keys(&read(&source(shared(&cpu))).unwrap()), ["cpu"]);
    upgrade::upgrade_from_first_release(&mut profile);
    assert_eq!(keys(&profile), ["cpu"]);
}

#[test]
fn namesakes_stay_apart_when_each_run_has_only_one() {
    let runs = [(0, "/v1/a.c"), (1, "/v2/b.c"), (2, "/v3/b.c")].map(|(run, path)| {
        let mut profile = folded("parse 1");
        profile.modules[0].module.path = format!("/v{run}/app");
        profile.files.push(SourceFile { path: path.into(), md5: None });
        profile.functions[0].file = Some(FileId(0));
        (run.to_string(), profile)
    });
    assert_eq!(exported(&merge(runs), Format::Folded), "0;parse (a.c) 1\n1;parse (b.c) 1\n2;parse (b.c) 1\n");
}

#[test]
fn a_file_in_an_older_signature_is_shown_and_redacted_as_a_file() {
    let mut profile = folded("a 1\nb 2");
    for (function, folder) in profile.functions.iter_mut().zip(["ada", "bea"]) {
        let signature = Some(format!("new ({folder}/src/lib.rs)"));
        function.name = FunctionName::Known { name: "new".into(), signature };
    }
    upgrade::upgrade_from_first_release(&mut profile);
    assert_eq!(exported(&profile, Format::Folded), "new (ada/src/lib.rs) 1\nnew (bea/src/lib.rs) 2\n");
    redact(std::slice::from_mut(&mut profile));
    assert_eq!(exported(&profile, Format::Folded), "new (2/lib.rs) 2\nnew (lib.rs) 1\n");
}

#[test]
fn millions_of_like_samples_open_again() {
    let mut profile = folded("main;work 1");
    profile.samples = vec![profile.samples[0]; 8_000_000];
    let bytes = write(&profile, &mut |bytes| zstd::bulk::compress(bytes, 1).unwrap()).unwrap();
    assert!(bytes.len() < 2 << 20);
    assert_eq!(read(&source(bytes)).unwrap().samples.len(), 8_000_000);
}

#[test]
fn names_that_could_steer_a_terminal_are_escaped_in_every_text_format() {
    let name = "a\u{9b}b\u{202e}c\u{7f}";
    let profile = folded(&format!("{name} 1"));
    assert_eq!(exported(&profile, Format::Folded), "a\\u{9b}b\\u{202e}c\\u{7f} 1\n");
    assert!(exported(&profile, Format::Svg).contains("a\\u{9b}b\\u{202e}c\\u{7f} (1 sample, "));
    for format in [Format::Samples, Format::Firefox, Format::Speedscope] {
        assert!(exported(&profile, format).contains(r#""a\u009bb\u202ec\u007f""#), "{format:?}");
    }
}

#[test]
fn a_cut_or_a_flipped_bit_is_never_silent() {
    let (profile, bytes) = (furnished(), shared(&furnished()));
    let mut opened = 0;
    for at in 0..bytes.len() {
        let mut flipped = bytes.clone();
        flipped[at] ^= 1 << (at % 8);
        for damaged in [&bytes[..at], &flipped].into_iter().filter_map(|bytes| read(&source(bytes)).ok()) {
            assert!(damaged.warnings.iter().any(|warning| warning.contains("it lacks")), "byte {at}");
            assert_eq!(damaged.stacks, profile.stacks);
            opened += 1;
        }
    }
    assert!(opened > 100);
}

#[test]
fn absurd_row_counts_are_refused_before_allocating() {
    let contents = Block::new(tables::CONTENTS, &vec![(17_u16, 1_u64 << 31)]).encode(&mut compress_fast);
    assert_eq!(read(&source([file_header(), contents].concat())), Err(ShareError::TooLargeToRead));
}

#[test]
fn names_cannot_leave_the_page_s_data() {
    let page = r#"<p><script id="unspool-data" type="application/json">null</script>"#;
    let made = html(page, "</script><!--", b"abc", "").unwrap();
    assert_eq!(made.matches('<').count(), 3);
    assert!(made.contains(r#""profile":"YWJj""#));
}

proptest! {
    #![proptest_config(Config { cases: 1000, rng_seed: RngSeed::Fixed(1), ..Config::default() })]

    /// Checksums are no defence against a forger, so this changes payloads and signs them again.
    #[test]
    fn a_forged_file_is_refused_or_usable(block in 0..27_usize, at: usize, byte in prop_oneof![0..6_u8, any::<u8>()]) {
        let file = source(shared(&furnished()));
        let mut forged = file_header();
        for (index, stored) in Blocks::new(&file).unwrap().map(Result::unwrap).enumerate() {
            let mut payload = stored.payload(&*file).unwrap();
            let at = at % payload.len();
            payload[at] = if index == block { byte } else { payload[at] };
            forged.extend(Block { kind: stored.kind, payload }.encode(&mut |b| zstd::bulk::compress(b, 1).unwrap()));
        }
        if let Ok(profile) = read(&source(forged)) {
            prop_assert_eq!(exported(&profile, Format::Samples).lines().count(), profile.samples.len());
            Format::ALL.into_iter().for_each(|format| drop(exported(&profile, format)));
        }
    }
}
