//! What leaves the machine: a few kilobytes, with the stacks and without the memory.

use unspool_core::source::InMemory;
use unspool_core::spool::Blocks;

use super::*;

fn holds_secret(file: Vec<u8>) -> bool {
    let source = InMemory::source("file", file);
    let mut payloads = Blocks::new(&source).unwrap().map(|block| block.unwrap().payload(&*source).unwrap());
    payloads.any(|payload| payload.windows(SECRET.len()).any(|bytes| bytes == SECRET))
}

#[test]
fn a_shared_crash_is_small_whole_and_free_of_memory() {
    let scratch = built(C);
    for way in ["store 200", "overflow", "jump-then-abort"] {
        dump_core(&scratch, &format!("./crash {way}"));
        assert!(scratch.read("core").windows(SECRET.len()).any(|bytes| bytes == SECRET));
        scratch.shell(&format!(
            "{SMALL_STACKS}; ! $RECORDER -q -F 1 --catch-crash -o caught.spool -- ./crash {way}"
        ));
        assert!(!holds_secret(scratch.read("caught.spool")));
        for file in ["core", "caught.spool"] {
            scratch.recorder(&["share", file, "-o", "shared.spool"]);
            let shared = scratch.read("shared.spool");
            assert!(shared.len() < 5000 && !holds_secret(shared), "{way}");
            assert!(
                stacks(&scratch, &["shared.spool", "--no-system-binaries"]) == stacks(&scratch, &[file]),
                "{way}"
            );
        }
    }
}

#[test]
fn sources_travel_with_a_crash_that_has_no_samples() {
    let scratch = built(C);
    scratch.shell("! $RECORDER -q -F 1 --catch-crash -- ./crash store");
    scratch.recorder(&["share", "recording.spool", "--sources", "-o", "page.html"]);
    scratch.shell("rm crash crash.c");
    assert_has(&scratch.recorder(&["stacks", "page.html"]), &["// The fault."]);
}

#[test]
fn redaction_removes_a_wild_address_the_instruction_and_the_names_of_threads() {
    let scratch = built(C);
    for (crash @ (way, ..), address) in [(CRASHES[0], "0x8".into()), (CRASHES[3], Value::Null)] {
        scratch.shell(&format!("{SMALL_STACKS}; ! $RECORDER -q --catch-crash -- ./crash {way} 1"));
        assert_has(&scratch.recorder(&["info", "--strings", "recording.spool"]), &["instruction", "idler"]);
        scratch.recorder(&["share", "recording.spool", "--redact", "-o", "shared.spool"]);
        let found = stacks(&scratch, &["shared.spool"]);
        assert_crash(&found, crash);
        assert_eq!((&found["address"], &found["instruction"]), (&address, &Value::Null));
        assert!(!scratch.recorder(&["info", "--strings", "shared.spool"]).contains("idler"));
    }
}

#[test]
fn filters_and_merging_keep_each_stack_with_its_thread() {
    let scratch = built(C);
    scratch.shell("for way in store-in-thread abort; do ! $RECORDER -q --catch-crash -o $way.spool -- ./crash $way 2; done");
    scratch.recorder(&["merge", "abort.spool", "store-in-thread.spool", "-o", "both.spool"]);
    let both = stacks(&scratch, &["both.spool"]);
    assert_crash(&both, CRASHES[2]);
    assert_crash(&both["others"][0], CRASHES[1]);
    scratch.recorder(&["share", "abort.spool", "--thread", "idler", "-o", "idlers.spool"]);
    let idlers = stacks(&scratch, &["idlers.spool"]);
    let found =
        threads(&idlers).iter().map(|thread| (functions_in(thread, "crash"), thread["crashed"] == true));
    assert_eq!(Vec::from_iter(found), vec![("idle".to_owned(), false); 2]);
}
