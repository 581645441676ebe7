//! Each kind of text, and pprof, from its bytes to its stacks.

use std::io::Write;

use prost::Message;

use super::pprof::messages::{Function, Line, Location, Pprof, Sample, ValueType};
use crate::analysis::Measure;
use crate::binary::NoFiles;
use crate::events::{State, Unit};
use crate::export::{self, Format};
use crate::load::{self, Options};
use crate::profile::{Profile, merge};
use crate::source::InMemory;

fn open(bytes: impl AsRef<[u8]>) -> Result<Profile, String> {
    let source = InMemory::source("input", bytes.as_ref().to_vec());
    load::open(&source, &NoFiles, &Options::default(), &mut |_| {}).map_err(|error| error.to_string())
}

/// Each sample as `outer;inner WEIGHT`.
fn stacks(profile: &Profile) -> Vec<String> {
    let describe = |sample: &crate::profile::Sample| {
        let frames = profile.nodes(sample.stack).flat_map(|node| &profile[node.location].frames);
        let mut names: Vec<_> = frames.map(|frame| profile.function_label(frame.function)).collect();
        names.reverse();
        format!("{} {}", names.join(";"), { sample.weight })
    };
    profile.samples.iter().map(describe).collect()
}

fn measures(profile: &Profile) -> Vec<String> {
    Measure::all(profile).into_iter().map(|measure| measure.key).collect()
}

fn exported(profile: &Profile, format: Format) -> Vec<u8> {
    let mut bytes = Vec::new();
    export::write(profile, format, &mut bytes).unwrap();
    bytes
}

fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    packer.write_all(bytes).unwrap();
    packer.finish().unwrap()
}

#[test]
fn folded_stacks_open_as_their_tools_write_them() {
    let utf_16 = Vec::from_iter("\u{feff}main;é 3\r\nmain;b 4\r\n".encode_utf16().flat_map(u16::to_le_bytes));
    let cases: [(&[u8], [&str; 2], &str); 8] = [
        (&utf_16, ["main;é 3", "main;b 4"], ""),
        (b" 4\nmain;a 2.00\n", [" 4", "main;a 2"], ""),
        (b"main;worker 1 20\nmain;worker 2 30\n", ["main;worker 1 20", "main;worker 2 30"], ""),
        (b"main;a 1.5\nmain;b 0.002\n", ["main;a 1500", "main;b 2"], "shown in thousandths"),
        (b"main;a 0.0000001\nmain;b 1\n", ["main;a 100", "main;b 1000000000"], "shown in billionths"),
        (b"main;caf\xe9 3\nmain;caf\xe8 4\n", ["main;caf\\xe9 3", "main;caf\\xe8 4"], "Line 1 is not UTF-8"),
        (
            b"main;a 3\nmain;b 4\nWARNING: 2 stacks are missing.\n",
            ["main;a 3", "main;b 4"],
            "Line 3 is no part",
        ),
        (b"Sampling at 49 Hertz\nmain;a 3\nmain;b 4", ["main;a 3", "main;b 4"], "Line 1 is no part"),
    ];
    for (text, expected, warning) in cases {
        for profile in [open(text).unwrap(), open(gzipped(text)).unwrap()] {
            assert_eq!(stacks(&profile), expected);
            let warnings = profile.warnings.concat();
            assert!(warnings.contains(warning) && warnings.is_empty() == warning.is_empty(), "{warnings}");
        }
    }
}

#[test]
fn what_only_looks_like_folded_stacks_is_refused_with_its_cause() {
    let whole = gzipped(String::from_iter((0..5000).map(|line| format!("main;f{line} 1\n"))).as_bytes());
    let cases: [(&[u8], &str); 6] = [
        (b"main;a 10 20\nmain;b 500 0\n", "differential"),
        (b"app 4101\napp 4101\napp 4102\n", "ids of threads"),
        (b"main;a 3\nmain;b\n", "line 2 is not a folded stack"),
        (b"main;a 18446744073709551615\n", "add up to more"),
        (&whole[..whole.len() / 2], "gzip file cannot be unpacked"),
        (&gzipped(b"Dear reader,\n"), "unpack this first"),
    ];
    for (text, cause) in cases {
        assert!(open(text).unwrap_err().contains(cause), "{cause}");
    }
}

#[test]
fn the_kernels_functions_keep_their_marks() {
    let text = "main;read 1\nmain;read;read_[k] 2\n";
    assert_eq!(exported(&open(text).unwrap(), Format::Folded), text.as_bytes());
}

const SCRIPT: &str = "# ========
# cmdline : perf record
worker 1 100/101 [001] 5.000002:     250000 cpu-clock:pppH:
\tffffffff81000010 vfs_read+0x10 ([kernel.kallsyms])
\t            1140 scale+0x4 (inlined)
\t            1140 Grid::step(int) const+0x4 (/opt/my app (deleted))
  grid.cpp:12
\t            2000 [unknown] (/usr/lib/libc.so.6)

app   100/100 [000] 5.000001500:     250000 cpu-clock:pppH:
\t            1100 _Z4workv+0x1 (/opt/app)
\t            1000 main+0x1 (/opt/app)

app   100/100 [000] 5.000003: PERF_RECORD_COMM: app:100/100
             app   100/100 [000] 5.000004:          7 page-faults:u:      1100 touch+0x1 (/opt/app)
app   100/100 [000] 5.000005: sched:sched_switch: prev_comm=app (x)
\t            1000 main+0x1 (/opt/app)
";

#[test]
fn perf_script_has_its_stacks_times_threads_and_events() {
    let profile = open(SCRIPT).unwrap();
    let deep = "[libc.so.6];Grid::step(int) const;scale;vfs_read 250000";
    assert_eq!(stacks(&profile), ["main;work 250000", deep, "touch 7", "main 1"]);
    assert_eq!(Vec::from_iter(profile.samples.iter().map(|sample| sample.time)), [0, 500, 2500, 3500]);
    assert_eq!(measures(&profile), ["cpu", "page-faults:u", "sched:sched_switch"]);
    let threads = Vec::from_iter(
        profile.threads.iter().map(|it| (&profile[it.process].name[..], &it.name[..], it.tid)),
    );
    assert_eq!(threads, [("app", "worker 1", 101), ("app", "app", 100)]);
    let holder = profile.locations.iter().find(|location| location.frames.len() == 2).unwrap();
    assert_eq!(
        (&profile[holder.module].module.path[..], holder.frames[1].line),
        ("/opt/my app (deleted)", 12)
    );
    assert_eq!((profile.warnings.len(), profile.has_times()), (0, true));
}

#[test]
fn perf_script_without_periods_counts_samples_and_claims_no_time() {
    let profile =
        open("java 7 cpu-clock:\n\t10 La;::f->La;::g+0x1 (/tmp/perf-7.map)\n\t20 main (/app)\n\nwhat?\n")
            .unwrap();
    assert_eq!(stacks(&profile), ["main;La;::f;La;::g 1"]);
    assert_eq!((measures(&profile), profile.has_times()), (vec!["cpu-clock-samples".into()], false));
    assert_eq!(profile.warnings, ["Line 5 is no part of a stack, and was skipped."]);
}

#[test]
fn a_symbols_version_is_no_part_of_its_name() {
    let text = "app 7 1.0: 5 cycles:\n\t10 memcpy@@GLIBC_2.14+0x1 (/libc.so.6)\n\t20 memcpy@plt (/app)\n";
    assert_eq!(stacks(&open(text).unwrap()), ["memcpy@plt;memcpy 5"]);
}

#[test]
fn rust_names_that_were_demangled_as_cpp_are_finished() {
    let symbol = "_$LT$u8$u20$as$u20$core..clone..Clone$GT$::clone::h7bfab8630dda96cf";
    let text =
        format!("app 7 1.0: 5 cycles:\n\t10 {symbol}+0x1 (/app)\n\t20 app::main::h0123456789abcdef (/app)\n");
    assert_eq!(stacks(&open(&text).unwrap()), ["app::main;<u8 as core::clone::Clone>::clone 5"]);
}

#[test]
fn both_kinds_of_core_add_to_one_measure() {
    let sample = |event, period| format!("app 7 1.0: {period} {event}:\n\t10 main (/app)\n\n");
    let profile = open(sample("cpu_atom/cycles/P", 2) + &sample("cpu_core/cycles/P", 9)).unwrap();
    assert_eq!(measures(&profile), ["cycles"]);
    assert_eq!(stacks(&profile), ["main 2", "main 9"]);
}

#[test]
fn the_fields_of_a_tracepoint_are_never_a_frame() {
    let profile = open("app 12 [000] 1.000000: printk:console: Add user alice (secret)\n").unwrap();
    assert_eq!((stacks(&profile), profile.modules.len()), (vec![" 1".into()], 0));
}

#[test]
fn gzip_does_not_hide_that_text_only_may_be_folded_stacks() {
    let is_doubtful = |text| load::is_doubtful(&InMemory::source("input", gzipped(text)));
    assert!(is_doubtful(b"Build 42\n") && !is_doubtful(b"main;work 42\n"));
}

/// One stack, in which `inner` is inlined into `outer`, with a value for each `type/unit`.
fn pprof(values: &[(&str, i64)]) -> Pprof {
    let mut string_table = ["", "inner", "outer", "main.go"].map(Vec::from).to_vec();
    let sample_type = values.iter().map(|(name, _)| {
        string_table.extend(name.split('/').map(Vec::from));
        ValueType { kind: string_table.len() as i64 - 2, unit: string_table.len() as i64 - 1 }
    });
    Pprof {
        sample_type: sample_type.collect(),
        sample: vec![Sample {
            location_id: vec![7, 8],
            value: values.iter().map(|it| it.1).collect(),
            label: vec![],
        }],
        location: vec![
            Location {
                id: 7,
                line: [1, 2].map(|id| Line { function_id: id, line: 9 }).into(),
                ..Location::default()
            },
            Location { id: 8, address: 0x40, ..Location::default() },
        ],
        function: [1, 2].map(|id| Function { id, name: id as i64, system_name: 0, filename: 3 }).into(),
        string_table,
        ..Pprof::default()
    }
}

#[test]
fn each_value_of_a_pprof_profile_is_a_measure_and_only_cpu_time_is_called_so() {
    let check = |values: &[_], keys: &[&str], weights: &[u64]| {
        let profile = open(gzipped(&pprof(values).encode_to_vec())).unwrap();
        assert_eq!(measures(&profile), keys);
        assert!(Measure::all(&profile).iter().all(|measure| measure.has_totals));
        let expected = weights.iter().map(|weight| format!("[pprof]+0x40;outer;inner {weight}"));
        assert_eq!(stacks(&profile), Vec::from_iter(expected));
        assert_eq!(measures(&merge([("run".into(), profile)])), keys);
    };
    check(&[("samples/count", 3), ("cpu/microseconds", 10)], &["cpu"], &[3334, 3333, 3333]);
    check(&[("contentions/count", 2), ("delay/nanoseconds", 50)], &["delay", "contentions"], &[50, 2]);
    check(&[("space/bytes", 4096)], &["space-bytes"], &[4096]);
}

#[test]
fn the_waits_of_a_pprof_profile_are_waiting_time() {
    let read = |values: &[_]| {
        let profile = open(pprof(values).encode_to_vec()).unwrap();
        assert!(Measure::all(&profile).iter().all(|measure| measure.unit == Unit::Nanoseconds));
        (measures(&profile).join(" "), Vec::from_iter(profile.samples.iter().map(|it| (it.state, it.weight))))
    };
    let (two, none) = (("samples/count", 2), ("samples/count", 0));
    let (running, waiting) = (("cpu/nanoseconds", 5), ("off_cpu/nanoseconds", 8));
    assert_eq!(read(&[two, waiting]), ("waiting".into(), vec![(State::Blocked, 4); 2]));
    assert_eq!(
        read(&[none, running, waiting]),
        ("cpu waiting wall".into(), vec![(State::Unsampled, 5), (State::InferredBlocked, 8)])
    );
}

#[test]
fn a_stack_that_ran_and_waited_has_its_samples_split_by_the_period() {
    let mut pprof = pprof(&[("samples/count", 3), ("cpu/nanoseconds", 20), ("off_cpu/nanoseconds", 500)]);
    (pprof.period_type, pprof.period) = (Some(pprof.sample_type[1]), 10);
    let profile = open(pprof.encode_to_vec()).unwrap();
    assert_eq!(
        Vec::from_iter(profile.samples.iter().map(|it| (it.state, it.weight))),
        [(State::Running, 10), (State::Running, 10), (State::Blocked, 500)]
    );
}

#[test]
fn a_pprof_profile_that_cannot_be_right_is_refused() {
    assert!(open(pprof(&[("cpu/seconds", -1)]).encode_to_vec()).unwrap_err().contains("negative values"));
    let damages: [fn(&mut Pprof); 4] = [
        |pprof| pprof.location.clear(),
        |pprof| pprof.function.clear(),
        |pprof| pprof.sample[0].value.clear(),
        |pprof| pprof.function[0].name = 99,
    ];
    for damage in damages {
        let mut pprof = pprof(&[("cpu/nanoseconds", 5)]);
        damage(&mut pprof);
        assert!(open(pprof.encode_to_vec()).unwrap_err().contains("is missing"));
    }
}

#[test]
fn our_own_pprof_opens_with_the_same_stacks_and_threads() {
    let before = open(SCRIPT.split("app   100/100 [000] 5.000003").next().unwrap()).unwrap();
    let after = open(exported(&before, Format::Pprof)).unwrap();
    assert_eq!(exported(&after, Format::Folded), exported(&before, Format::Folded));
    assert_eq!(
        Vec::from_iter(after.threads.iter().map(|it| (&it.name[..], it.tid))),
        [("worker 1", 101), ("app", 100)]
    );
}

#[test]
fn a_name_in_a_pprof_profile_need_not_be_utf_8() {
    let mut pprof = pprof(&[("cpu/nanoseconds", 5)]);
    pprof.string_table[1] = b"caf\xe9".into();
    assert_eq!(stacks(&open(pprof.encode_to_vec()).unwrap()), ["[pprof]+0x40;outer;caf\\xe9 5"]);
}

#[test]
fn millions_of_empty_entries_are_refused_before_they_fill_memory() {
    let bytes = [pprof(&[("cpu/nanoseconds", 5)]).encode_to_vec(), b"\x12\0".repeat(10_000_100)].concat();
    assert!(open(bytes).unwrap_err().contains("10 million entries"));
}
