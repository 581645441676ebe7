//! Crashes and hangs: cores, minidumps, `--catch-crash` and `stacks -p`.

mod catching;
mod cores;
mod damage;
mod live;
mod minidumps;
mod oracle;
mod sharing;

use std::process::Output;

use serde_json::Value;

use crate::support::{RECORDER, Scratch, repository};

/// Each way for crash.c to die, with its signal and the program's own functions in its stack.
const CRASHES: [(&str, &str, &str); 11] = [
    ("store", "SIGSEGV", "poke store act main _start"),
    ("store-in-thread", "SIGSEGV", "poke store act"),
    ("abort", "SIGABRT", "give_up act main _start"),
    ("overflow", "SIGSEGV", "descend act main _start"),
    ("overflow-in-thread", "SIGSEGV", "descend act"),
    ("stride", "SIGSEGV", "stride act main _start"),
    ("jump", "SIGSEGV", "act main _start"),
    ("in-handler", "SIGSEGV", "poke store crash_again act main _start"),
    ("on-signal-stack", "SIGSEGV", "poke store crash_again act main _start"),
    ("jump-then-abort", "SIGABRT", "give_up act main _start"),
    ("overflow-then-abort", "SIGABRT", "give_up descend act main _start"),
];
/// What crash.c keeps on its stack.
const SECRET: &[u8] = b"hunter2";
/// With this, a stack overflows after some thousand frames.
const SMALL_STACKS: &str = "ulimit -s 512";

const C: &str = "gcc -O2 -g -pthread -fno-stack-clash-protection crash.c -o crash";
const CPP: &str = "g++ -O2 -g crash.cpp -o crash";
const RUST: &str = "rustc --edition 2024 -O -g crash.rs -o crash";

/// A scratch folder with the programs' sources, after a line that builds one.
fn built(line: &str) -> Scratch {
    let scratch = Scratch::default();
    scratch
        .shell(&format!("cp '{}'/* .; {line}", repository("recorder/tests/it/crashes/programs").display()));
    scratch
}

/// Makes the file `core`. A machine may hand the kernel's cores to a service, and then gdb stands in.
fn dump_core(scratch: &Scratch, command: &str) {
    let pattern = std::fs::read_to_string("/proc/sys/kernel/core_pattern").unwrap();
    let is_allowed = scratch.shell("ulimit -Hc").trim() == "unlimited";
    if pattern.starts_with("core") && !pattern.contains('/') && is_allowed {
        scratch.shell(&format!("rm -f core*; ulimit -c unlimited; {SMALL_STACKS}; ! {command}"));
        scratch.shell("[ -e core ] || mv core* core");
    } else {
        dump_core_with_gdb(scratch, command);
    }
}

fn dump_core_with_gdb(scratch: &Scratch, command: &str) {
    let handled = if command.contains("-then-abort") { "SIGSEGV" } else { "SIGUSR1" };
    let steps = format!("-ex 'handle {handled} nostop pass' -ex run -ex 'generate-core-file core'");
    scratch.shell(&format!("{SMALL_STACKS}; gdb -nx -batch -readnever {steps} --args {command}"));
}

#[track_caller]
fn stacks(scratch: &Scratch, arguments: &[&str]) -> Value {
    serde_json::from_str(&scratch.recorder(&[&["stacks", "--json"], arguments].concat())).unwrap()
}

fn threads(stacks: &Value) -> &[Value] {
    stacks["threads"].as_array().unwrap()
}

fn frames(thread: &Value) -> &[Value] {
    thread["frames"].as_array().unwrap()
}

/// The functions of one module, innermost first, with a recursion as one.
fn functions_in(thread: &Value, module: &str) -> String {
    let own = frames(thread).iter().filter(|frame| frame["module"] == module);
    let mut names: Vec<&str> = own.map(|frame| frame["function"].as_str().unwrap_or("?")).collect();
    names.dedup();
    names.join(" ")
}

/// The crashed thread comes first and is the only one, and all stacks are whole.
#[track_caller]
fn assert_crash(stacks: &Value, (way, signal, functions): (&str, &str, &str)) {
    assert_eq!(stacks["signal"], signal, "{way}");
    assert_eq!(functions_in(&threads(stacks)[0], "crash"), functions, "{way}");
    for (index, thread) in threads(stacks).iter().enumerate() {
        assert_eq!((&thread["crashed"], &thread["end"]), (&(index == 0).into(), &"root".into()), "{way}");
    }
    let is_overflow = signal == "SIGSEGV" && (way.starts_with("overflow") || way == "stride");
    assert_eq!(stacks["cause"] == "The stack overflowed.", is_overflow, "{way}: {}", stacks["cause"]);
}

/// crash.py's own functions and lines, innermost first, for each thread.
fn python_calls(stacks: &Value) -> Vec<String> {
    let calls = |thread| {
        let own = frames(thread)
            .iter()
            .filter(|it| it["file"].as_str().is_some_and(|file| file.ends_with("crash.py")));
        Vec::from_iter(own.map(|it| format!("{}:{}", it["function"].as_str().unwrap(), it["line"]))).join(" ")
    };
    threads(stacks).iter().map(calls).collect()
}

fn run(scratch: &Scratch, arguments: &[&str]) -> Output {
    scratch.command(RECORDER).args(arguments).output().unwrap()
}

/// What the recorder says as it fails.
#[track_caller]
fn refusal(scratch: &Scratch, arguments: &[&str]) -> String {
    let output = run(scratch, arguments);
    assert_eq!(output.status.code(), Some(1), "{arguments:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "not all of {parts:?} are in:\n{text}");
}
