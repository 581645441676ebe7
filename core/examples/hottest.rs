//! Prints the ten places where a profile's threads ran most.
//!
//!     cargo run -p unspool-core --example hottest -- recording.spool [BINARY...]

use std::collections::HashMap;
use std::error::Error;

use unspool_core::{Input, Profile};

fn main() -> Result<(), Box<dyn Error>> {
    let read = |path: String| match std::fs::read(&path) {
        Ok(bytes) => Ok(Input::from_bytes(&path, bytes)),
        Err(error) => Err(format!("{path}: {error}")),
    };
    let files: Vec<Input> = std::env::args().skip(1).map(read).collect::<Result<_, _>>()?;
    let (recording, binaries) = files.split_first().ok_or("usage: hottest RECORDING [BINARY...]")?;
    let profile = Profile::open(recording, binaries)?;
    profile.warnings().for_each(|warning| eprintln!("{warning}"));

    let mut weights = HashMap::new();
    for sample in profile.samples().filter(|sample| !sample.is_waiting()) {
        if let Some(frame) = sample.frames().next() {
            let place = (frame.function().unwrap_or(frame.module()), frame.source());
            *weights.entry(place).or_insert(0) += sample.weight();
        }
    }

    let total: u64 = weights.values().sum();
    let mut places = Vec::from_iter(weights);
    places.sort_by_key(|&(place, weight)| (std::cmp::Reverse(weight), place));
    for ((function, source), weight) in places.into_iter().take(10) {
        let source = source.map_or(String::new(), |(file, line)| format!("  {}:{line}", file.escape_debug()));
        println!("{:5.1}%  {}{source}", 100.0 * weight as f64 / total as f64, function.escape_debug());
    }
    Ok(())
}
