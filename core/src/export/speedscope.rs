//! speedscope's format: a sampled profile for each thread and event, in time order.

use std::io::{self, Write};

use serde_json::json;

use super::frames::{NO_FRAMES, Track, function_names, title};
use crate::events::Unit;
use crate::import::folded::WAITING;
use crate::profile::{Profile, Sample, StackId};

pub fn write(profile: &Profile, out: &mut impl Write) -> io::Result<()> {
    // speedscope tells frames apart by their place in this list, so functions keep their ids.
    let mut files = vec![None; profile.functions.len()];
    for frame in profile.locations.iter().flat_map(|location| &location.frames) {
        let file = &mut files[frame.function.0 as usize];
        *file = file.or(frame.file);
    }
    let functions = function_names(profile).into_iter().zip(files).map(|(name, file)| match file {
        Some(file) => json!({ "name": name, "file": profile[file].path }),
        None => json!({ "name": name }),
    });
    let frames: Vec<_> = functions.chain([WAITING, NO_FRAMES].map(|name| json!({ "name": name }))).collect();

    out.write_all(
        br#"{"$schema":"https://www.speedscope.app/file-format-schema.json","exporter":"unspool""#,
    )?;
    write!(out, r#","name":{},"activeProfileIndex":0,"shared":{{"frames":"#, json!(title(profile)))?;
    serde_json::to_writer(&mut *out, &frames)?;
    out.write_all(br#"},"profiles":["#)?;
    for (index, track) in Track::all(profile).iter().enumerate() {
        out.write_all(if index == 0 { b"" } else { b"," })?;
        write_track(profile, track, out)?;
    }
    out.write_all(b"]}\n")
}

fn write_track(profile: &Profile, track: &Track<'_>, out: &mut impl Write) -> io::Result<()> {
    let name = json!(format!("{} ({})", track.name(profile), profile[track.thread].tid));
    let unit = match profile.metrics[usize::from(track.metric)].unit {
        Unit::Nanoseconds => "nanoseconds",
        Unit::Count => "none",
    };
    let weights: Vec<u64> = track.samples.iter().map(|sample| sample.weight).collect();
    let total = weights.iter().copied().fold(0, u64::saturating_add);
    write!(out, r#"{{"type":"sampled","name":{name},"unit":"{unit}","startValue":0,"endValue":{total}"#)?;
    out.write_all(br#","weights":"#)?;
    serde_json::to_writer(&mut *out, &weights)?;
    out.write_all(br#","samples":["#)?;
    let mut stack = Vec::new();
    for (index, sample) in track.samples.iter().enumerate() {
        out.write_all(if index == 0 { b"" } else { b"," })?;
        outermost_first(profile, sample, &mut stack);
        serde_json::to_writer(&mut *out, &stack)?;
    }
    out.write_all(b"]}")
}

fn outermost_first(profile: &Profile, sample: &Sample, stack: &mut Vec<u32>) {
    let [waiting, no_frames] = [0, 1].map(|marker| profile.functions.len() as u32 + marker);
    stack.clear();
    if sample.state.is_waiting() {
        stack.push(waiting);
    } else if sample.stack == StackId::EMPTY {
        stack.push(no_frames);
    }
    let frames = profile.nodes(sample.stack).flat_map(|node| &profile[node.location].frames);
    stack.extend(frames.map(|frame| frame.function.0));
    stack.reverse();
}
