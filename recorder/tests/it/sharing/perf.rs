//! Files that the real `perf record` wrote.

use serde_json::Value;

use super::{built, remarks};
use crate::support::{Scratch, chain, repository};

/// Keeps perf's cache in the scratch folder.
const RECORD: &str = "HOME=$PWD perf record -q -F 999 -o perf.data";

/// The share of samples whose stack ends in these calls.
fn share_in(samples: &[Value], calls: &[&str]) -> f64 {
    assert!(samples.len() > 100, "{} samples", samples.len());
    samples.iter().filter(|sample| chain(sample).ends_with(calls)).count() as f64 / samples.len() as f64
}

fn count_of_perf(scratch: &Scratch) -> usize {
    scratch.shell("perf script -G -F tid -i perf.data").lines().count()
}

#[test]
fn each_way_of_recording_gives_every_sample_with_its_stack() {
    let scratch = built("-fno-omit-frame-pointer");
    let whole = &["main", "outer", "inner"][..];
    for (options, calls) in [
        ("--call-graph dwarf -- private/app", whole),
        ("--call-graph dwarf -z -- private/app", whole),
        ("--call-graph dwarf -o - -- private/app >perf.data", whole),
        ("--call-graph dwarf -z --buildid-mmap -o - -- private/app >perf.data", whole),
        ("--call-graph fp --switch-events -d -- private/app", whole),
        ("-- private/app", &whole[1..]),
    ] {
        scratch.shell(&format!("{RECORD} -e cpu-clock {options}"));
        let samples = scratch.samples("perf.data", &[]);
        assert_eq!(samples.len(), count_of_perf(&scratch), "{options}");
        assert!(share_in(&samples, calls) > 0.8, "{options}");
        assert!(samples.is_sorted_by_key(|sample| sample["time_ns"].as_u64()), "{options}");
    }
}

#[test]
fn what_perf_script_prints_has_the_samples_of_its_file() {
    let scratch = built("-fno-omit-frame-pointer");
    scratch.shell(&format!("{RECORD} -e cpu-clock -g -- private/app"));
    let original = scratch.samples("perf.data", &[]);
    let facts = |samples: &[Value]| {
        Vec::from_iter(samples.iter().map(|it| [it["tid"].clone(), it["weight_ns"].clone()]))
    };
    for options in ["", "--header -F +pid --ns", "--show-task-events --show-mmap-events"] {
        scratch.shell(&format!("HOME=$PWD perf script -i perf.data {options} >script"));
        let samples = scratch.samples("script", &[]);
        assert_eq!(facts(&samples), facts(&original), "{options}");
        // With frame pointers, perf prints no inlined functions.
        assert!(share_in(&samples, &["main", "outer"]) > 0.8, "{options}");
        assert!(!scratch.recorder(&["report", "script"]).contains("skipped"), "{options}");
    }
}

#[test]
fn an_attached_run_knows_what_was_mapped_before() {
    let scratch = built("");
    scratch.shell("sed -i 's|CLOCKS_PER_SEC / 2|CLOCKS_PER_SEC * 60|' private/app.c && cc -O2 -g -fno-optimize-sibling-calls private/app.c -o app");
    // perf stops when the program has used another half second of CPU time.
    scratch.write(
        "wait",
        r#"used() { cut -d' ' -f14 /proc/$1/stat; }
        end=$(($(used $1) + 50)); while [ $(used $1) -lt $end ]; do sleep 0.1; done"#,
    );
    let record = format!("{RECORD} -e cpu-clock --call-graph dwarf -p $! -- sh wait $!");
    scratch.shell(&format!("./app & trap 'kill $!' EXIT; sh wait $!; {record}"));
    let samples = scratch.samples("perf.data", &[]);
    assert!(share_in(&samples, &["main", "outer", "inner"]) > 0.8);
    assert_eq!(samples[0]["thread"], "app");
}

#[test]
fn several_events_keep_their_own_units() {
    let scratch = built("");
    scratch
        .shell(&format!("{RECORD} -e cpu-clock -e page-faults/period=1/ --call-graph dwarf -- private/app"));
    let samples = scratch.samples("perf.data", &[]);
    let faults = Vec::from_iter(samples.iter().filter(|sample| sample["event"] == "page-faults"));
    assert_eq!(
        faults.len(),
        scratch.shell("perf script -i perf.data -G -F event").matches("page-faults").count()
    );
    assert!(faults.len() > 10 && faults.iter().all(|f| f["weight"] == 1 && f["weight_ns"].is_null()));

    assert!(remarks(&scratch, "export perf.data --format folded", 0).contains("--measure"));
    let folded = scratch.recorder(&["export", "perf.data", "--format", "folded", "--measure", "page-faults"]);
    let counts = folded.lines().map(|line| line.rsplit(' ').next().unwrap().parse::<usize>().unwrap());
    assert_eq!(counts.sum::<usize>(), faults.len());
}

#[test]
fn binaries_come_from_perf_s_cache_and_from_its_archive() {
    let scratch = built("");
    scratch.shell(&format!("{RECORD} -e cpu-clock:u --call-graph dwarf -- private/app"));
    scratch.shell("rm -r private && HOME=$PWD perf archive perf.data");
    let cached = scratch.shell("HOME=$PWD $RECORDER export perf.data --format folded");
    assert!(cached.contains("main;outer;inner "), "{cached}");
    let archived = scratch.samples("perf.data", &["--no-system-binaries", "--binaries", "perf.data.tar.bz2"]);
    assert!(share_in(&archived, &["main", "outer", "inner"]) > 0.8);
}

#[test]
fn a_cut_file_opens_with_a_warning_and_others_are_refused_by_name() {
    let scratch = built("");
    scratch
        .shell(&format!("{RECORD} -e cpu-clock --call-graph dwarf -- private/app; truncate -s 2M perf.data"));
    assert!(remarks(&scratch, "share perf.data -o small.spool", 0).contains("cut short"));
    assert!(share_in(&scratch.samples("small.spool", &[]), &["main", "outer", "inner"]) > 0.8);
    assert!(scratch.read("small.spool").len() < 20_000);

    scratch.shell("perf stat record -o stat.data -e task-clock true");
    assert!(remarks(&scratch, "report stat.data", 1).contains("perf stat"));
    scratch.shell(&format!("{RECORD} -e cpu-clock --threads -o folder true"));
    assert!(remarks(&scratch, "report folder/data", 1).contains("--threads"));
}

#[test]
fn python_s_stacks_match_perf_script() {
    check_against_perf_script("python 4");
}

#[test]
fn the_compiler_s_stacks_match_perf_script() {
    check_against_perf_script("g++");
}

fn check_against_perf_script(workload: &str) {
    let scratch = Scratch::default();
    let run = repository("workloads/run");
    scratch.shell(&format!(
        "perf record -q -N -o perf.data -F 499 -e cpu-clock --call-graph dwarf -- {} {workload}",
        run.display()
    ));
    let script = scratch.shell("perf script -i perf.data --no-inline --max-stack 1000 -F tid,ip,sym,dso");
    let ours = scratch.samples("perf.data", &["--no-inline"]);
    let theirs = Vec::from_iter(script.split_terminator("\n\n"));
    assert_eq!(ours.len(), theirs.len());

    // perf 6.1 often stops at libc's own frames above `main`. In the loader it skips frames on its way
    // to `_start`, so it is no oracle there.
    let is_complete = |text: &str| {
        let last = text.lines().last().unwrap_or_default();
        last.contains(" __libc_start_") || last.contains(" _start (") && !last.contains("/ld-")
    };
    let completed = Vec::from_iter(ours.iter().zip(theirs).filter(|pair| is_complete(pair.1)));
    let equal = completed.iter().filter(|(sample, text)| {
        let (frames, lines) = (sample["frames"].as_array().unwrap(), text.lines().skip(1));
        let beyond = frames.get(lines.clone().count()..);
        let is_startup = |frame: &Value| frame["module"] == "libc.so.6" || Some(frame) == frames.last();
        beyond.is_some_and(|beyond| beyond.iter().all(is_startup))
            && frames.iter().zip(lines).all(|(frame, line)| is_same_frame(frame, line))
    });
    let (equal, completed) = (equal.count(), completed.len());
    println!(
        "{workload}: {equal} of the {completed} stacks that perf completes are equal, of {}",
        ours.len()
    );
    assert!(completed > 50 && equal * 100 >= completed * 99, "{equal} of {completed}");
}

/// perf prints a file offset, which equals the ELF address within a page, and a caller's one byte back.
fn is_same_frame(frame: &Value, line: &str) -> bool {
    let hex = |text: &str| u64::from_str_radix(text.trim_start_matches("0x"), 16).unwrap();
    let gap =
        hex(frame["address"].as_str().unwrap()).wrapping_sub(hex(line.split_whitespace().next().unwrap()));
    let module = frame["module"].as_str().unwrap();
    gap % 4096 <= 1 && (frame["kernel"] == true || line.ends_with(&format!("{module})")))
}
