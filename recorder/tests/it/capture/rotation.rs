//! `--rotate`, and its folders as input.

use std::collections::BTreeSet;
use std::process::ChildStderr;

use serde_json::json;

use super::*;

pub(super) const FOLDER: &str = "recordings";

/// The whole files of a folder, the oldest first.
pub(super) fn files_in(scratch: &Scratch, folder: &str) -> Vec<String> {
    let names = scratch.path(folder).read_dir().into_iter().flatten().map(|entry| entry.unwrap().file_name());
    let names = BTreeSet::from_iter(names.map(|name| name.into_string().unwrap()));
    names.into_iter().filter(|name| name.ends_with(".spool")).map(|name| format!("{folder}/{name}")).collect()
}

pub(super) fn sampled(scratch: &Scratch, file: &str) -> u64 {
    scratch.info(file, &[])["sampled_ns"].as_u64().unwrap()
}

/// What a reading command says on the standard error, whatever its status.
fn remarks(scratch: &Scratch, line: &str) -> String {
    scratch.shell(&format!("\"$RECORDER\" {line} 2>&1 >/dev/null || true"))
}

#[test]
fn each_file_opens_alone_and_together_they_have_each_sample_once() {
    for options in ["--stacks pointers", "--stacks frames", "--stacks full", "--sampler ptrace"] {
        let scratch = with_programs(&["phases"]);
        scratch.shell(&format!(
            "\"$RECORDER\" --rotate 200ms {options} -- ./phases 500 700 2>said; rm -r phases cache"
        ));
        let (files, whole) = (files_in(&scratch, FOLDER), scratch.samples(FOLDER, &["--no-system-binaries"]));
        assert!(
            files.len() >= 6 && said(&scratch).contains(&format!("{} samples", whole.len())),
            "{}",
            said(&scratch)
        );
        assert_about(time_under(&whole, "early"), 500.0);
        assert_about(time_under(&whole, "late"), 700.0);

        let stack_and_weight = |sample: &Value| (chain(sample).join(";"), sample["weight_ns"].as_u64());
        let (mut alone, mut durations) = (Vec::new(), 0);
        for file in &files {
            alone.extend(scratch.samples(file, &["--no-system-binaries"]).iter().map(stack_and_weight));
            let info = scratch.info(file, &[]);
            durations += info["duration_ns"].as_u64().unwrap();
            assert_eq!(info["processes"][0]["command"], json!(["./phases", "500", "700"]), "{options}");
            assert!(!info["warnings"].to_string().contains("cut short"), "{info}");
        }
        assert_eq!(alone, Vec::from_iter(whole.iter().map(stack_and_weight)), "{options}");
        assert!(complete_share(&whole) > 0.98, "{options}");
        let info = scratch.info(FOLDER, &[]);
        assert_eq!(json!([info["runs"][0]["exit_status"], info["runs"][1]]), json!([0, null]));
        // Each file's axis begins at a whole microsecond.
        assert!(info["duration_ns"].as_u64().unwrap().abs_diff(durations) < 1000 * files.len() as u64);
        assert_about(info["cpu_ns"].as_f64().unwrap() / 1e6, 1200.0);
    }
}

#[test]
fn a_time_needs_only_its_own_files_and_damage_costs_only_one() {
    let scratch = with_programs(&["phases"]);
    scratch.shell("\"$RECORDER\" -q --rotate 100ms -- ./phases 1500");
    let (files, whole) = (files_in(&scratch, FOLDER), scratch.samples(FOLDER, &[]));
    let is_chosen =
        |sample: &&Value| (1_000_000_000..1_250_000_000).contains(&sample["time_ns"].as_u64().unwrap());
    let chosen = Vec::from_iter(whole.iter().filter(is_chosen).cloned());
    let began =
        scratch.info(FOLDER, &[])["runs"][0]["started_unix_microseconds"].as_u64().unwrap() + 1_000_000;
    let by_clock = format!("@{}.{:06}..+250ms", began / 1_000_000, began % 1_000_000);
    let (all, lost) =
        (sampled(&scratch, FOLDER), sampled(&scratch, &files[1]) + sampled(&scratch, &files[3]));

    scratch.write(&files[1], &scratch.read(&files[1])[..100]);
    scratch.write(&files[3], "no recording at all, and longer than a block's header");
    for time in ["1..1.25", &by_clock] {
        assert_eq!(scratch.samples(FOLDER, &["--time", time]), chosen);
        assert_eq!(remarks(&scratch, &format!("report {FOLDER} --time {time}")), "");
    }
    assert_eq!(sampled(&scratch, FOLDER), all - lost);
    let remarks = remarks(&scratch, &format!("report {FOLDER}"));
    let names_it = |file: &String| remarks.contains(&format!("{} is damaged", &file[FOLDER.len() + 1..]));
    assert!(names_it(&files[3]) && !names_it(&files[2]) && remarks.contains("no record for"), "{remarks}");
}

#[test]
fn files_that_are_joined_in_any_order_or_twice_count_once() {
    let scratch = with_programs(&["phases"]);
    scratch.shell(
        "\"$RECORDER\" -q --rotate 100ms -- ./phases 400; cat $(ls -r recordings/*) recordings/* >joined",
    );
    assert_eq!(scratch.samples("joined", &[]), scratch.samples(FOLDER, &[]));
}

#[test]
fn a_wait_across_files_is_one_wait() {
    let scratch = with_programs(&["held_lock"]);
    let own: f64 =
        scratch.shell("\"$RECORDER\" -q --rotate 300ms --off-cpu -- ./held_lock").trim().parse().unwrap();
    let longest = &report(&scratch, FOLDER, "--waits")["waits"][0];
    assert_eq!(json!([longest["function"], longest["count"]]), json!(["append", 1]));
    assert!((longest["longest"].as_f64().unwrap() / 1e6 - own).abs() < 0.02 * own, "{longest} against {own}");

    let files = files_in(&scratch, FOLDER);
    let (samples, info) =
        (scratch.samples(&files[files.len() - 3], &[]), scratch.info(&files[files.len() - 3], &[]));
    for function in ["append", "hold"] {
        assert!(
            (time_under(&samples, function) - info["duration_ns"].as_f64().unwrap() / 1e6).abs() < 0.001,
            "{function}"
        );
    }
}

#[test]
fn every_file_names_interpreted_and_generated_code() {
    let scratch = Scratch::default();
    scratch.write(
        "busy.py",
        "import time\ndef busy():\n    while time.process_time() < 1: sum(range(999))\nbusy()",
    );
    scratch.shell("\"$RECORDER\" -q --rotate 200ms -o python -- /usr/bin/python3 busy.py");
    assert!(time_under(&scratch.samples(&files_in(&scratch, "python")[3], &[]), "busy") > 0.0);
    if cfg!(target_arch = "x86_64") {
        compile(&scratch, "recompile", "-o recompile");
        scratch.shell("rm /tmp/perf-$(\"$RECORDER\" -q --rotate 100ms -- ./recompile first second).map");
        let (whole, files) = (scratch.samples(FOLDER, &[]), files_in(&scratch, FOLDER));
        for name in ["first", "second"] {
            let apart: f64 = files.iter().map(|file| time_under(&scratch.samples(file, &[]), name)).sum();
            assert_about(apart, 400.0);
            assert!((apart - time_under(&whole, name)).abs() < 0.001);
        }
    }
}

#[test]
fn a_killed_recorder_leaves_all_but_the_last_moments_and_the_next_goes_on() {
    let scratch = with_programs(&["phases"]);
    let mut running =
        Running::start(scratch.command(RECORDER).args(["-q", "--rotate", "1h", "--", "./phases", "60000"]));
    running.let_work(3000.0);
    assert!(remarks(&scratch, "--rotate 1h -- true").contains("another recorder is writing there"));
    let used = running.program_milliseconds();
    running.signal_group(Signal::SIGKILL);
    running.status();
    let early = time_under(&scratch.samples(FOLDER, &[]), "early");
    assert!(files_in(&scratch, FOLDER).is_empty() && early > used - 2000.0, "{early} of {used}");

    scratch.shell(
        "printf 'half a write' >>recordings/.unspool/draft; \"$RECORDER\" -q --rotate 1h -- ./phases 0 300",
    );
    let (files, both) = (files_in(&scratch, FOLDER), scratch.samples(FOLDER, &[]));
    assert_eq!((files.len(), remarks(&scratch, &format!("report {}", files[0]))), (2, String::new()));
    assert_eq!(time_under(&both, "early"), early);
    assert_about(time_under(&both, "late"), 300.0);
    assert!(both.last().unwrap()["time_ns"].as_f64().unwrap() > 3.2e9);
}

#[test]
fn only_the_oldest_of_its_own_files_are_removed() {
    let scratch = with_programs(&["phases"]);
    scratch.shell(
        "\"$RECORDER\" -q --rotate 1h -o other -- ./phases 50; mkdir recordings; cp other/* recordings",
    );
    scratch.shell("\"$RECORDER\" -q -o recordings/mine.spool -- true");
    let foreign = files_in(&scratch, FOLDER);
    scratch.shell("\"$RECORDER\" --rotate 100ms --max-size 20KB -- ./phases 2000 100 2>said");
    let (others, own): (Vec<_>, Vec<_>) =
        files_in(&scratch, FOLDER).into_iter().partition(|file| foreign.contains(file));
    let bytes: usize = own.iter().map(|file| scratch.read(file).len()).sum();
    assert!(others == foreign && (10_000..=20_000).contains(&bytes), "{bytes} in {own:?}");
    assert_about(time_under(&scratch.samples(FOLDER, &[]), "late"), 100.0);
    assert!(said(&scratch).contains("has removed the oldest"));
    assert!(remarks(&scratch, "report recordings").contains("leaving out recordings/mine.spool"));
}

/// Returns what the recorder says once it has written again.
fn record_through_a_full_disk(scratch: &Scratch, options: &[&str]) -> String {
    let mut command = scratch.command(RECORDER);
    let mut running = Running::start(
        command.args(options).args(["--rotate", "1h", "--", "./phases", "60000"]).stderr(Stdio::piped()),
    );
    let errors: ChildStderr = running.child.stderr.take().unwrap();
    let mut lines = BufReader::new(errors).lines().map(Result::unwrap);
    eventually(|| scratch.path("recordings/.unspool/draft").metadata().is_ok_and(|draft| draft.len() > 1500));

    // A limit on the size of files fails a write part-way, just as a full disk does.
    scratch.shell(&format!("prlimit --pid {} --fsize=100:", running.child.id()));
    assert!(lines.next().unwrap().contains("Samples are dropped until it can"));
    running.let_work(500.0);
    scratch.shell(&format!("prlimit --pid {} --fsize=unlimited:", running.child.id()));
    assert!(lines.next().unwrap().contains("writing to recordings again"));
    running.let_work(200.0);
    running.signal(Signal::SIGTERM);
    assert_eq!(running.status(), Some(143));
    Vec::from_iter(lines).join("\n")
}

#[test]
fn the_summary_counts_what_a_full_disk_dropped() {
    let scratch = with_programs(&["phases"]);
    let summary = record_through_a_full_disk(&scratch, &[]);
    let kept = scratch.samples(FOLDER, &[]).len();
    assert!(summary.contains(&format!(": {kept} samples")) && summary.contains("Dropped"), "{summary}");
}

#[test]
fn a_full_disk_pauses_writing() {
    let scratch = with_programs(&["phases"]);
    assert_eq!(record_through_a_full_disk(&scratch, &["-q"]), "");
    for file in files_in(&scratch, FOLDER) {
        assert_eq!(remarks(&scratch, &format!("info {file}")), "");
    }
    assert!(remarks(&scratch, "report recordings").contains("The files have no record for"));
}

#[test]
fn a_folder_that_is_cleaned_meanwhile_goes_on_with_the_same_owner() {
    let scratch = with_programs(&["phases"]);
    let clean = "./phases 300; ls recordings >before; find recordings -type f -delete; ./phases 0 2500";
    scratch.shell(&format!("\"$RECORDER\" -q --rotate 100ms -- sh -c '{clean}' 2>said"));
    let before = String::from_utf8(scratch.read("before")).unwrap();
    let owner = before.trim().rsplit('-').next().unwrap();
    assert!(files_in(&scratch, FOLDER).iter().all(|file| file.ends_with(owner)), "{}", said(&scratch));
    assert!(time_under(&scratch.samples(FOLDER, &[]), "late") > 300.0, "{}", said(&scratch));
}

#[test]
fn a_time_has_the_spans_that_end_in_later_files() {
    let scratch = Scratch::default();
    let program = r#"
import mmap, os, time
with open(f"marker-{os.getpid()}.txt", "w+") as file:
    file.write("\n"), file.flush()
    mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ | mmap.PROT_EXEC)
    start = time.monotonic_ns()
    while time.process_time() < 1.2: pass
    file.write(f"{start} {time.monotonic_ns()} stall\n")"#;
    scratch.write("marks.py", program);
    scratch.shell("\"$RECORDER\" -q --rotate 200ms -- /usr/bin/python3 marks.py");
    let [part, whole] = ["--spans --time 0.5..0.7", "--spans"]
        .map(|options| report(&scratch, FOLDER, options)["spans"].take());
    assert!(part == whole && whole[0]["name"] == "stall", "{part} against {whole}");
}

#[test]
fn a_program_whose_file_is_gone_keeps_its_names_among_many_others() {
    let scratch = with_programs(&["phases"]);
    scratch.write("large.c", "char filling[450000] = {1}; int main(void) { return filling[9]; }");
    scratch.shell("gcc -o large large.c; for n in $(seq 50); do cp large large$n; done");
    let others =
        "./phases 100 900 & sleep 0.3; kill -STOP $!; rm phases; for n in $(seq 50); do ./large$n; done";
    scratch.shell(&format!(
        "\"$RECORDER\" -q --rotate 200ms -- sh -c '{others}; sleep 0.5; kill -CONT $!; wait'; rm -r cache"
    ));
    let files = files_in(&scratch, FOLDER);
    let samples = scratch.samples(&files[files.len() - 2], &["--no-system-binaries"]);
    assert!(complete_share(&samples) > 0.95, "{:?}", chain(&samples[0]));
}

#[test]
fn a_break_is_reported_and_doubted_and_splits_no_process() {
    let scratch = with_programs(&["phases"]);
    scratch.shell("\"$RECORDER\" -q --rotate 100ms -- ./phases 800; cp -r recordings whole; rm $(ls recordings/* | sed -n 3,5p)");
    for by in ["process", "thread"] {
        assert_eq!(report(&scratch, FOLDER, &format!("--by {by}"))["groups"].as_array().unwrap().len(), 1);
    }
    assert_eq!(
        scratch.shell("\"$RECORDER\" diff whole recordings --threshold 5% >/dev/null 2>&1 || echo $?"),
        "4\n"
    );
    assert!(remarks(&scratch, "report recordings --time 0.1..0.45").contains("no record for the last 2"));
    assert!(remarks(&scratch, "report recordings --time 100..").contains("lies after its files"));
}

#[test]
#[ignore = "needs root"]
fn a_host_is_all_that_it_recorded_in_any_way() {
    let scratch = with_programs(&["phases"]);
    for (host, rate) in [("web1.example.com", 999), ("web1.example.com", 499), ("web10", 999)] {
        let record = format!(
            "hostname {host}; \"$RECORDER\" -q -F {rate} --rotate 1s -o fleet/{host} -- ./phases 200"
        );
        succeed(scratch.command("unshare").args(["--uts", "sh", "-ec", &record]));
    }
    assert_about(time(&scratch.samples("fleet", &["--host", "web1"])), 400.0);
    assert_about(time(&scratch.samples("fleet/web10", &["--host", "web10"])), 200.0);
}

#[test]
fn recordings_of_one_name_and_time_stay_apart_and_are_said_to() {
    let scratch = with_programs(&["phases"]);
    let record = "\"$RECORDER\" -q --rotate 300ms -o fleet/$machine -- ./phases 1000";
    scratch.shell(&format!("for machine in one two; do {record} & done; wait"));
    let info = scratch.info("fleet", &[]);
    assert!(info["warnings"].to_string().contains("cover the same time"), "{info}");
    let runs = Vec::from_iter(info["processes"].as_array().unwrap().iter().map(|process| &process["run"]));
    assert!(runs.len() == 2 && runs[0] != runs[1], "{runs:?}");
}

#[test]
fn a_pprof_export_has_the_start_and_the_length_of_the_chosen_time() {
    let scratch = with_programs(&["phases"]);
    scratch.recorder(&["--rotate", "300ms", "-o", FOLDER, "--", "./phases", "1000"]);
    let heading = |time: &str| {
        scratch.recorder(&["export", FOLDER, "--format", "pprof", "-o", "out.pprof", "--time", time]);
        let raw = scratch.shell("TZ=UTC CGO_ENABLED=0 go tool pprof -raw out.pprof");
        let field = |name| raw.lines().find_map(|line| line.strip_prefix(name)).unwrap().to_owned();
        let start = scratch.shell(&format!("date -d '{}' +%s%3N", field("Time: ").trim_end_matches("UTC")));
        (start.trim().parse::<u64>().unwrap(), field("Duration: "))
    };
    let ((start, _), (later, length)) = (heading("0..0.2"), heading("0.5..0.75"));
    assert_eq!((later - start, &length[..3]), (500, "250"));
}
