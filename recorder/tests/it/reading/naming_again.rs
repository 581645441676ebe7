//! Naming an open recording again, as the page does when a binary is added.

use unspool_core::binary::Pool;
use unspool_core::load::{self, Options};
use unspool_core::profile::Profile;
use unspool_recorder::files;

use super::*;

/// What adding `app` makes of the open recording, if it need not be opened again, and what opening it with `app` gives.
fn renamed_and_reopened(compile: &str, options: &str) -> (Option<Profile>, Profile) {
    let scratch = Scratch::default();
    record(&scratch, compile, options);
    let source = files::open(&scratch.path("recording.spool")).unwrap();
    let (mut pool, options) = (Pool::default(), Options::default());
    let (mut profile, renamer) = load::open_for_renaming(&source, &pool, &options, &mut |_| {}).unwrap();
    assert!(profile.files.is_empty());

    pool.add(files::open(&scratch.path("app")).unwrap()).unwrap();
    let names = renamer.and_then(|renamer| renamer.names(&profile, &source, &pool, &options, &mut |_| {}));
    let renamed = names.map(|names| {
        names.give_to(&mut profile);
        profile
    });
    (renamed, load::open(&source, &pool, &options, &mut |_| {}).unwrap())
}

#[test]
fn a_binary_that_adds_lines_gives_the_profile_that_a_new_opening_would() {
    for options in ["", "--off-cpu", "--off-cpu --sampler ptrace", "--stacks frames"] {
        // It rightly declines if a sample has hit the program's few instructions without unwind information.
        let attempt = |_| {
            let (renamed, reopened) = renamed_and_reopened("-g", options);
            renamed.zip(Some(reopened))
        };
        let (renamed, reopened) = (0..5).find_map(attempt).expect(options);
        assert!(reopened.files.iter().any(|file| file.path.ends_with("app.c")));
        assert!(renamed == reopened, "with {options}");
    }
}

#[test]
fn a_binary_that_brings_a_warning_takes_a_new_opening() {
    let (renamed, reopened) = renamed_and_reopened("-g -gsplit-dwarf", "");
    assert!(renamed.is_none() && reopened.warnings[0].contains("files that were not found"));
}

#[test]
fn a_binary_that_mends_stacks_takes_a_new_opening() {
    assert!(renamed_and_reopened("-g", "--no-embed").0.is_none());
}
