//! A profile's snapshots as one JSON object, with frames as `samples` has them.

use std::io::{self, Write};

use super::samples::{FrameWriter, json};
use crate::profile::{Profile, Snapshot};

/// The first snapshot is the object itself, and the rest are its `others`. `more` has further fields for each.
pub fn write_stacks(profile: &Profile, more: &[serde_json::Value], out: &mut impl Write) -> io::Result<()> {
    let mut frames = FrameWriter::new(profile);
    for (index, (snapshot, more)) in profile.snapshots.iter().zip(more).enumerate() {
        write!(out, "{}{{", if index > 1 { "," } else { "" })?;
        write_fields(profile, snapshot, &mut frames, out)?;
        for (name, value) in more.as_object().into_iter().flatten() {
            write!(out, ",{}:{}", json(name), json(value))?;
        }
        out.write_all(if index == 0 { br#","others":["# } else { b"}" })?;
    }
    out.write_all(b"]}\n")
}

fn write_fields(
    profile: &Profile,
    snapshot: &Snapshot,
    frames: &mut FrameWriter,
    out: &mut impl Write,
) -> io::Result<()> {
    let (process, crash) = (profile.process_of(snapshot), snapshot.crash.as_ref());
    let fields = [
        ("pid", json(&process.pid)),
        ("process", json(&process.name)),
        ("signal", json(&crash.map(|crash| crash.signal.to_string()))),
        ("signal_number", json(&crash.map(|crash| crash.signal.0))),
        ("code", json(&crash.and_then(|crash| crash.code))),
        ("address", json(&crash.and_then(|crash| crash.address).map(|address| format!("{address:#x}")))),
        ("instruction", json(&crash.and_then(|crash| crash.instruction.as_ref()))),
    ];
    fields.iter().try_for_each(|(name, value)| write!(out, "\"{name}\":{value},"))?;
    out.write_all(br#""threads":["#)?;
    for (index, sample) in snapshot.samples.iter().enumerate() {
        let (thread, crashed) = (&profile[sample.thread], snapshot.crashed == Some(sample.thread));
        let name = json(&Some(&thread.name).filter(|name| !name.is_empty()));
        write!(
            out,
            "{}\n{{\"tid\":{},\"name\":{name},\"crashed\":{crashed},",
            if index > 0 { "," } else { "" },
            thread.tid
        )?;
        frames.write(sample, out)?;
        out.write_all(b"}")?;
    }
    out.write_all(b"\n]")
}
