//! Python programs: their functions among the native frames, on each CPython, and in each view.

mod kinds;
mod oracle;
mod views;

use serde_json::Value;

use crate::support::{Scratch, chain, repository};

const FILE: &str = "recording.spool";
const UNREAD: &str = "[Python frames not read]";
/// The distribution's, which is stripped.
pub const SYSTEM: &str = "/usr/bin/python3";

/// Where `./dev setup-tests` has installed a version.
fn installation(version: &str) -> String {
    format!("{}/../pythons/{version}", env!("CARGO_TARGET_TMPDIR"))
}

pub fn python(version: &str) -> String {
    format!("{}/bin/python3", installation(version))
}

/// A scratch folder with the programs in it.
fn programs() -> Scratch {
    let scratch = Scratch::default();
    let folder = repository("recorder/tests/it/python/programs");
    scratch.shell(&format!(
        "cp '{}'/* .; cc -O2 -fno-optimize-sibling-calls -shared -fPIC native.c -o native.so",
        folder.display()
    ));
    scratch
}

/// Records one function of kinds.py.
fn record(options: &str, python: &str, kind: &str) -> Scratch {
    let scratch = programs();
    scratch.shell(&format!("$RECORDER {options} -- {python} kinds.py {kind} 2>said"));
    scratch
}

/// A sample's Python frames, outermost first.
fn python_frames(sample: &Value) -> Vec<&Value> {
    let frames = sample["frames"].as_array().unwrap().iter().rev();
    frames.filter(|frame| frame["found_by"] == "interpreter").collect()
}

/// The milliseconds of the samples that have all of `functions`.
fn time_under(samples: &[Value], functions: &[&str]) -> f64 {
    let matching = samples.iter().filter(|sample| functions.iter().all(|name| chain(sample).contains(name)));
    matching.map(|sample| sample["weight_ns"].as_f64().unwrap() / 1e6).sum()
}
