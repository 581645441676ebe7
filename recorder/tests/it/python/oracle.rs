//! Every chain of oracle.py is known, and so is the time of each of its callers.

use super::*;
use crate::capture::{Running, unprivileged};
use crate::support::succeed;

const CHAINS: [&[&str]; 6] = [
    &["plain", "shared", "leaf_plain"],
    &["Shape.method", "shared", "leaf_method"],
    &["yielding", "generator", "shared", "leaf_yielding"],
    &["awaiting", "outer", "inner", "shared", "leaf_awaiting"],
    &["called_back", "native_caller", "callback", "shared", "leaf_called_back"],
    &["in_native", "shared", "native_leaf"],
];

/// `printed` ends with the program's own account.
fn check(scratch: &Scratch, printed: &str) {
    let samples = scratch.samples(FILE, &[]);
    let (mut whole, mut unread, mut impossible) = (0.0, 0.0, Vec::new());
    for sample in &samples {
        let names = chain(sample);
        let known: Vec<&str> = names.iter().copied().filter(|name| CHAINS.concat().contains(name)).collect();
        // The program times `leaf_plain` first.
        let is_possible = CHAINS.iter().any(|chain| chain.starts_with(&known)) || known == ["leaf_plain"];
        if names.contains(&UNREAD) {
            unread += 1.0;
        } else if !is_possible || !known.is_empty() && !names.contains(&"take_turns") {
            impossible.push(known);
        } else if names.contains(&"take_turns") {
            whole += 1.0;
        }
    }
    let account: Value = serde_json::from_str(printed.lines().last().unwrap()).unwrap();
    let true_times = CHAINS.map(|chain| account[chain[0]].as_f64().unwrap());
    let times = CHAINS.map(|chain| time_under(&samples, &chain[..1]));
    let share = |times: [f64; 6], index: usize| times[index] / times.iter().sum::<f64>();
    let error =
        (0..6).map(|index| (share(times, index) - share(true_times, index)).abs()).fold(0.0, f64::max);
    let all = whole + unread + impossible.len() as f64;
    println!(
        "{all} samples: {:.2}% whole, {impossible:?} impossible, {:.1} points off",
        100.0 * whole / all,
        100.0 * error
    );
    assert!((impossible.len() as f64) < 0.005 * all);
    assert!(whole >= 0.97 * all);
    // With as few samples as these, chance alone can give more than two points.
    assert!(error < 0.02_f64.max(2.0 / all.sqrt()));
}

fn arguments(threads: u32) -> String {
    arguments_for(3.0, threads)
}

/// Ten seconds or more make the last bound two points.
fn arguments_for(seconds: f64, threads: u32) -> String {
    let seconds = std::env::var("UNSPOOL_ORACLE_SECONDS").map_or(seconds, |text| text.parse().unwrap());
    format!("oracle.py {} {threads}", seconds / f64::from(threads))
}

fn launch(options: &str, python: &str, threads: u32) {
    let scratch = programs();
    check(&scratch, &scratch.shell(&format!("$RECORDER {options} -- {python} {}", arguments(threads))));
}

macro_rules! versions {
    ($($test:ident: $version:literal with $threads:literal,)*) => {$(
        #[test]
        fn $test() {
            launch("", &python($version), $threads);
        }
    )*};
}

versions! {
    python_3_9: "3.9" with 2,
    python_3_10: "3.10" with 1,
    python_3_12: "3.12" with 2,
    python_3_13: "3.13" with 1,
    python_3_14: "3.14" with 1,
    python_3_14_free_threaded: "3.14t" with 2,
    python_3_15: "3.15" with 2,
}

/// `UNSPOOL_PYTHON` names another to try in its place.
#[test]
fn the_systems_python() {
    launch("", &std::env::var("UNSPOOL_PYTHON").unwrap_or(SYSTEM.into()), 1);
}

#[test]
fn an_ordinary_user_in_a_virtual_environment() {
    let scratch = programs();
    let line =
        format!("{SYSTEM} -m venv --without-pip env; $RECORDER -- env/bin/python {}", arguments_for(15.0, 1));
    check(&scratch, &succeed(&mut unprivileged(&scratch, &line)));
}

#[test]
fn a_program_that_embeds_python() {
    let (scratch, home) = (programs(), installation("3.12"));
    let printed = scratch.shell(&format!(
        "cc -O2 -no-pie -fno-pic -fno-optimize-sibling-calls -I{home}/include/python3.12 host.c -o host \
         -L{home}/lib -Wl,-rpath,{home}/lib -lpython3.12; PYTHONHOME={home} $RECORDER -- ./host {}",
        arguments(1)
    ));
    check(&scratch, &printed);
    let folded = scratch.recorder(&["export", FILE, "--format", "folded"]);
    assert!(folded.contains(";main;run_scripts;libpython3.12.so.1.0 (library);<module>"), "{folded}");
}

#[test]
fn with_ptrace() {
    launch("--sampler ptrace -F 999", &python("3.13"), 1);
}

#[test]
fn unwound_while_recording() {
    launch("--stacks frames", SYSTEM, 1);
}

#[test]
fn a_program_that_is_running() {
    let scratch = programs();
    let mut running = Running::start(scratch.command(&python("3.14")).args(arguments(1).split(' ')));
    scratch.recorder(&["-p", &running.program.to_string()]);
    check(&scratch, &running.rest_of_output());
}
