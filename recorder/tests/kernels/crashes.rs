//! Crashes in a guest, whose kernel is certain to write its cores where the program runs.

use super::*;
use crate::guest::built;
use crate::programs::with_program;

pub fn a_caught_crash_still_dumps_its_core(kernel: Kernel) {
    let scratch = with_program(kernel, "it/crashes/programs/crash.c", "-g");
    let libraries = built(&format!("debian/userland-{}/usr/lib", kernel.architecture));
    let mut guest = Guest::boot(kernel, &scratch);
    for (way, sampler, own) in [
        ("store-in-thread", "perf", "poke store act"),
        ("on-signal-stack", "ptrace", "poke store crash_again act main _start"),
        ("jump-then-abort", "perf", "give_up act main _start"),
        ("overflow", "perf", "descend act main _start"),
    ] {
        let record = format!("recorder --sampler {sampler} --catch-crash -- ./app {way}");
        assert_says(
            &guest.run("root", &format!("ulimit -c unlimited; ulimit -s 256; ! {record}; gzip -f core")),
            &["crashed"],
        );
        for file in [FILE, "core.gz"] {
            guest.fetch(file);
            let stacks =
                scratch.recorder(&["stacks", "--json", file, "--binaries", libraries.to_str().unwrap()]);
            let thread = &serde_json::from_str::<Value>(&stacks).unwrap()["threads"][0];
            let in_app = frames(thread).iter().filter(|frame| frame["module"] == "app");
            let mut names = Vec::from_iter(in_app.map(|frame| frame["function"].as_str().unwrap()));
            names.dedup();
            assert_eq!((names.join(" ").as_str(), &thread["end"]), (own, &"root".into()), "{way} in {file}");
        }
    }
}
