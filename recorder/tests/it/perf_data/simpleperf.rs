//! What is special about Android's files.

use super::assemble::*;
use super::{BASE, GIVEN, INNER, KERNEL, mapping, samples, stacks, with_app};
use crate::support::{Scratch, chain};

const FILES: u64 = 128;
const PROTOBUF_FILES: u64 = 132;
const UNWOUND: u64 = BASIC | CALLCHAIN | 0x3000;
const COMPILED_JAVA: u64 = 0x4000;
const JIT: u64 = 0x9c00_0000;

fn meta_info(pairs: &[&str]) -> (u64, Vec<u8>) {
    (129, pairs.iter().flat_map(|text| text.bytes().chain([0])).collect())
}

/// A file's path, its kind, the address and offset of its code, and its symbols, of 16 bytes each.
type Carried<'a> = (&'a str, u32, [u64; 2], &'a [(u64, &'a str)]);

fn plain(&(path, kind, [address, offset], symbols): &Carried) -> Vec<u8> {
    let symbol =
        |&(at, name): &(u64, &str)| [&words(&[at])[..], &[16, 0, 0, 0], name.as_bytes(), &[0]].concat();
    let count = (symbols.len() as u32).to_le_bytes();
    let head = [path.as_bytes(), &[0], &kind.to_le_bytes(), &words(&[address]), &count].concat();
    [head, symbols.iter().flat_map(symbol).collect(), words(&[offset])].concat()
}

fn protobuf(&(path, kind, [address, offset], symbols): &Carried) -> Vec<u8> {
    let number = |key: u8, value: u64| {
        let groups = (0..10).map(|n| (value >> (7 * n)) as u8 & 0x7f | u8::from(n < 9) << 7);
        Vec::from_iter([key].into_iter().chain(groups))
    };
    let bytes = |field: u8, bytes: &[u8]| [&number(field << 3 | 2, bytes.len() as u64), bytes].concat();
    let symbol = |&(at, name): &(u64, &str)| {
        bytes(4, &[number(8, at), number(16, 16), bytes(3, name.as_bytes())].concat())
    };
    let head = [bytes(1, path.as_bytes()), number(16, kind.into()), number(24, address)].concat();
    [
        head,
        symbols.iter().flat_map(symbol).collect(),
        bytes(if kind == 1 { 7 } else { 6 }, &number(8, offset)),
    ]
    .concat()
}

/// As simpleperf leaves a sample that it has unwound: without registers or a copy.
fn unwound(time: u64, chain: &[u64]) -> Vec<u8> {
    let (mode, context) =
        if chain[0] >= KERNEL { (IN_KERNEL, KERNEL_CONTEXT) } else { (IN_USER, USER_CONTEXT) };
    // It strikes addresses out with the context.
    sample(mode, chain[0], time, &[&[chain.len() as u64 + 2, context, context], chain, &[0, 0]].concat())
}

#[test]
fn every_kind_of_code_has_the_name_that_the_file_carries() {
    let files: [Carried; 7] = [
        ("[kernel.kallsyms]", 0, [0, 0], &[(KERNEL, "schedule")]),
        ("/wlan.ko", 1, [0x100, 0x40], &[(0x110, "transmit")]),
        ("/system/libc.so", 2, [0x3000, 0x2000], &[(0x3000, "__start_thread"), (0x3010, "__dl__Z4loadv")]),
        ("/data/app/secret/base.vdex", 3, [0, 0], &[(0x20, "Main.run")]),
        ("cache:0-9", 2, [0, 0], &[(JIT, "Main.first")]),
        ("cache:9-20", 2, [0, 0], &[(JIT, "Main.second")]),
        ("perf-7.map", 4, [0, 0], &[(0x7000_0000, "trace")]),
    ];
    let (start, dex, module) = (BASE + 4, 0x7100_0000, KERNEL + 0x10_0000);
    let records = [
        mapping(0, module, 0x1000, 0, 5, "/wlan.ko"),
        mapping(0, BASE, 0x1000, 0x2000, 5, "/system/libc.so"),
        mapping(0, dex, 0x1000, 0, 1, "/data/app/secret/base.vdex"),
        // It was compiled long before the recording began.
        mapping(1, JIT, 16, 0, COMPILED_JAVA, "cache:0-9"),
        // A caller's address is that of its call, which may be its first instruction.
        unwound(5000, &[JIT, dex + 0x20, BASE + 0x10, start]),
        mapping(2, JIT, 16, 9, COMPILED_JAVA, "cache:9-20"),
        unwound(5010, &[JIT, 0x6000_0000, start]),
        unwound(5020, &[0x7000_0000, dex + 0x20]),
        unwound(5030, &[module + 0x50, KERNEL]),
    ];
    for (feature, encode) in [(FILES, plain as fn(&Carried) -> Vec<u8>), (PROTOBUF_FILES, protobuf)] {
        let entries = files.iter().map(encode).flat_map(|it| [(it.len() as u32).to_le_bytes().into(), it]);
        let mut data = PerfData::of(attr(UNWOUND), records.clone());
        data.features = vec![(feature, entries.flatten().collect()), meta_info(&["trace_offcpu", "false"])];
        data.features.sort();
        let scratch = Scratch::default();
        let found = samples(&scratch, &data);
        let expected = [
            "__start_thread;load;Main.run;Main.first root",
            "__start_thread;[unmapped]+0x60000001;Main.second root",
            "Main.run;trace no-unwind-info",
            "schedule;transmit no-user-stack",
        ];
        assert_eq!(stacks(&found), expected);
        assert_eq!(Vec::from_iter(found.iter().map(|sample| &sample["time_ns"])), [0, 10, 20, 30]);
        assert!(!scratch.recorder(&["report", "perf.data"]).contains("Missing"));

        scratch.recorder(&["share", "perf.data", "--redact", "-o", "shared.spool"]);
        assert_eq!(stacks(&scratch.samples("shared.spool", &[])), expected);
        assert!(!scratch.recorder(&["info", "--strings", "shared.spool"]).contains("secret"));
    }
}

#[test]
fn the_kernels_names_may_come_in_pieces() {
    let whole = record(32769, 0, &string("ffffffff81000000 T schedule\n"));
    let pieces = whole.chunks(16).map(|piece| record(32772, 0, piece));
    let records = pieces.chain([record(32773, 0, &[]), sample(IN_KERNEL, KERNEL, 5, &[])]);
    let data = PerfData::of(attr(BASIC), Vec::from_iter(records));
    assert_eq!(stacks(&samples(&Scratch::default(), &data)), ["schedule no-user-stack"]);
}

#[test]
fn a_departure_weighs_the_time_until_the_thread_is_back() {
    let (mut clock, mut departures) = (attr(BASIC | 0x1_0000), attr(BASIC | 0x1_0000));
    clock[5] |= 1 << 26;
    departures[0] += 1;
    let sample = |id, time| record(9, IN_USER, &words(&[id, BASE, THREAD, time, 1000]));
    let switch = |misc, time| record(14, misc, &words(&[THREAD, time, 100]));
    let (blocks, is_preempted, runs) = (1 << 13, 3 << 13, 0);
    let records = vec![
        // Says that 555 is another id of the second event.
        record(32774, 0, &words(&[1, 1, 555])),
        sample(100, 1000),
        sample(101, 1100),
        switch(blocks, 1110),
        switch(runs, 9100),
        sample(555, 9200),
        switch(is_preempted, 9210),
        switch(runs, 9500),
        sample(101, 9600),
    ];
    let data = PerfData {
        attrs: vec![clock, departures],
        features: vec![meta_info(&["trace_offcpu", "true"])],
        records,
    };
    let scratch = Scratch::default();
    scratch.write("perf.data", data.file());
    for (measure, weights) in [("cpu", [1000]), ("blocked", [8000]), ("preempted", [300])] {
        let found = scratch.samples("perf.data", &["-e", measure]);
        assert_eq!(Vec::from_iter(found.iter().map(|sample| &sample["weight_ns"])), weights, "{measure}");
    }
}

#[test]
fn a_library_is_found_inside_its_package() {
    let records =
        [mapping(0, BASE, 0x2000, 0, 5, "/base.apk!/lib/libapp.so"), sample(IN_USER, INNER, 5, &[])];
    let data = PerfData::of(attr(BASIC), records);
    for method in ["ZIP_STORED", "ZIP_DEFLATED"] {
        let scratch = with_app();
        let zip =
            format!("z = ZipFile('base.apk', 'w', {method}); z.write('app', 'lib/libapp.so'); z.close()");
        scratch.shell(&format!("python3 -c \"from zipfile import *; {zip}\"; rm app"));
        assert_eq!(chain(&samples(&scratch, &data)[0]), ["inner"]);

        let said = scratch
            .shell(&format!("truncate -s -30 base.apk; $RECORDER info perf.data {} 2>&1", GIVEN.join(" ")));
        assert!(said.contains("base.apk: this archive cannot be read"), "{said}");
    }
}
