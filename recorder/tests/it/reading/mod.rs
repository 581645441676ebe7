//! `report`, `info` and `diff`.

mod bad_input;
mod crafted;
mod diff;
mod gate;
mod identity;
mod layout;
mod limits;
mod naming_again;
mod paths;
mod recorded;
mod unsampled;
mod warnings;

use std::process::Output;

use serde_json::Value;

use crate::support::{RECORDER, Scratch};

/// Spins for a given CPU time, so that its profile is the same on a loaded machine.
const PROGRAM: &str = include_str!("program.c");

/// Builds `app` with the given compiler options, and records it.
fn record(scratch: &Scratch, compile: &str, options: &str) {
    scratch.write("app.c", PROGRAM);
    scratch.shell(&format!(
        "cc -O2 -pthread -fno-optimize-sibling-calls {compile} app.c -o app; $RECORDER -q {options} -- ./app"
    ));
}

/// The arguments are split at spaces.
fn run(scratch: &Scratch, arguments: &str) -> Output {
    scratch.command(RECORDER).args(arguments.split(' ')).output().unwrap()
}

#[track_caller]
fn text(scratch: &Scratch, arguments: &str) -> String {
    scratch.recorder(&arguments.split(' ').collect::<Vec<_>>())
}

#[track_caller]
fn json(scratch: &Scratch, arguments: &str) -> Value {
    serde_json::from_str(&text(scratch, &format!("{arguments} --json"))).unwrap()
}

#[track_caller]
fn named<'a>(rows: &'a Value, function: &str) -> &'a Value {
    let found = rows.as_array().unwrap().iter().find(|row| row["function"] == function);
    found.unwrap_or_else(|| panic!("no {function} in {rows:#}"))
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}
