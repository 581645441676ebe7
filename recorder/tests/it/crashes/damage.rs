//! Dumps that are cut short, or are of another system.

use super::*;

#[test]
fn a_truncated_core_gives_the_threads_that_it_has() {
    let scratch = built(C);
    dump_core(&scratch, "./crash store-in-thread 2");
    let (core, whole) = (scratch.read("core"), stacks(&scratch, &["core"]));
    // The kernel writes its notes first, and gdb last.
    let mut opened = 0;
    for length in [20, 100, 3000, 5000, 20_000, core.len() / 2, core.len() - 200_000, core.len() - 8000] {
        scratch.write("cut", &core[..length]);
        scratch.shell("zstd -qf cut");
        for file in ["cut", "cut.zst"] {
            let output = run(&scratch, &["stacks", "--json", file]);
            assert_has(str::from_utf8(&output.stderr).unwrap(), &[file, "cut short", "opy it again"]);
            let Ok(found) = serde_json::from_slice::<Value>(&output.stdout) else { continue };
            opened += 1;
            for thread in threads(&found).iter().filter(|thread| thread["end"] == "root") {
                assert!(threads(&whole).contains(thread), "at {length}, {thread} passes for whole");
            }
        }
    }
    assert!(opened >= 2);
}

#[test]
fn a_compressed_core_that_is_cut_gives_what_came_before() {
    let scratch = built(C);
    dump_core(&scratch, "./crash store");
    scratch.shell("head -c 1000000 /dev/urandom | cat core - | zstd -q | head -c -300000 >cut.zst");
    assert_crash(&stacks(&scratch, &["cut.zst"]), CRASHES[0]);
}

#[test]
fn dumps_of_other_systems_are_refused_by_name() {
    let scratch = built(C);
    dump_core(&scratch, "./crash store");
    let core = scratch.read("core");
    let changed = |changes: &[(usize, u8)]| {
        let mut bytes = core.clone();
        changes.iter().for_each(|&(at, byte)| bytes[at] = byte);
        bytes
    };
    for (bytes, name) in [
        (changed(&[(18, 243)]), "RISC-V"),
        (changed(&[(4, 1), (18, 3)]), "32-bit x86"),
        (changed(&[(4, 1), (18, 40)]), "32-bit ARM"),
        (changed(&[(5, 2), (16, 0), (17, 4), (18, 0), (19, 22)]), "s390"),
        (changed(&[(7, 9)]), "FreeBSD"),
        ([&[0xcf, 0xfa, 0xed, 0xfe, 12, 0, 0, 1, 0, 0, 0, 0, 4][..], &[0; 99]].concat(), "macOS"),
        ([&b"KDUMP   "[..], &[0; 99]].concat(), "the Linux kernel"),
    ] {
        scratch.write("foreign", bytes);
        assert_has(&refusal(&scratch, &["stacks", "foreign"]), &["foreign: ", name]);
    }
}
