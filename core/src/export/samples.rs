//! One JSON object a line for each sample, with its frames innermost first.

use std::borrow::Cow;
use std::io::{self, Write};

use serde::Serialize;

use super::frames::function_names;
use crate::analysis::printable_json;
use crate::events::{FoundBy, ModuleKind, Run, State, Unit};
use crate::profile::{FunctionId, FunctionName, Profile, Sample, StackNode, Thread};

pub fn write(profile: &Profile, out: &mut impl Write) -> io::Result<()> {
    // Samples repeat the same threads and frames, so each is turned into JSON once.
    let threads: Vec<String> = profile.threads.iter().map(|thread| thread_fields(profile, thread)).collect();
    let events: Vec<String> = profile.metrics.iter().map(|metric| json(&metric.event)).collect();
    let mut frames = FrameWriter::new(profile);

    for sample @ &Sample { time, weight, thread, metric, state, .. } in &profile.samples {
        write!(out, "{{{},\"time_ns\":{time}", threads[thread.0 as usize])?;
        let unit = profile.metrics[usize::from(metric)].unit;
        match unit {
            Unit::Nanoseconds => write!(out, ",\"weight_ns\":{weight}")?,
            Unit::Count => out.write_all(b",\"weight_ns\":null")?,
        }
        if unit == Unit::Count || events.len() > 1 {
            write!(out, ",\"event\":{},\"weight\":{weight}", events[usize::from(metric)])?;
        }
        write!(out, ",{},", state_fields(state, &profile.run_of(thread).run))?;
        frames.write(sample, out)?;
        out.write_all(b"}\n")?;
    }
    Ok(())
}

pub(super) struct FrameWriter<'a> {
    profile: &'a Profile,
    labels: Vec<Cow<'a, str>>,
    /// By location, and within that by `FoundBy`.
    texts: Vec<Option<Box<str>>>,
}

impl<'a> FrameWriter<'a> {
    pub(super) fn new(profile: &'a Profile) -> Self {
        let texts = vec![None; profile.locations.len() * FoundBy::ALL.len()];
        FrameWriter { profile, labels: function_names(profile), texts }
    }

    /// The fields `end` and `frames`.
    pub(super) fn write(&mut self, sample: &Sample, out: &mut impl Write) -> io::Result<()> {
        write!(out, "\"end\":\"{}\",\"frames\":[", sample.end.name())?;
        for (depth, node) in self.profile.nodes(sample.stack).enumerate() {
            let slot =
                &mut self.texts[node.location.0 as usize * FoundBy::ALL.len() + node.found_by as usize];
            let text = slot.get_or_insert_with(|| frame_objects(self.profile, &self.labels, node).into());
            out.write_all(&text.as_bytes()[usize::from(depth == 0)..])?;
        }
        out.write_all(b"]")
    }
}

fn state_fields(state: State, run: &Run) -> &'static str {
    match state {
        _ if run.is_snapshot() => r#""state":null"#,
        State::Running | State::Unsampled => r#""state":"running""#,
        _ if run.has_sums() => r#""state":"waiting""#,
        State::Blocked | State::InferredBlocked => r#""state":"waiting","cause":"blocked""#,
        State::Preempted | State::InferredPreempted => r#""state":"waiting","cause":"preempted""#,
    }
}

fn thread_fields(profile: &Profile, thread: &Thread) -> String {
    let process = &profile[thread.process];
    let fields = format!("\"pid\":{},\"tid\":{},\"thread\":{}", process.pid, thread.tid, json(&thread.name));
    match profile[process.run].label.as_str() {
        "" => fields,
        label => format!("{fields},\"run\":{}", json(&label)),
    }
}

#[derive(Serialize)]
struct FrameObject<'a> {
    function: Option<&'a str>,
    /// What reports show, where that is not the name: beside namesakes, and for code that has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    label: Option<&'a str>,
    module: &'a str,
    address: &'a str,
    file: Option<&'a str>,
    line: Option<u32>,
    inlined: bool,
    kernel: bool,
    found_by: FoundBy,
}

/// The source-level frames of one physical frame, each with a comma before it.
fn frame_objects(profile: &Profile, labels: &[Cow<str>], node: &StackNode) -> String {
    let location = &profile[node.location];
    let module = &profile[location.module].module;
    let address = format!("{:#x}", location.address.0);
    let name = |function: FunctionId| match &profile[function].name {
        FunctionName::Known { name, .. } => Some(name.as_str()),
        FunctionName::Unknown { .. } => None,
    };
    let objects = location.frames.iter().enumerate().map(|(index, frame)| FrameObject {
        function: name(frame.function),
        label: Some(&*labels[frame.function.0 as usize]).filter(|&label| Some(label) != name(frame.function)),
        module: module.base_name(),
        address: &address,
        file: frame.file.map(|file| profile[file].path.as_str()),
        line: Some(frame.line).filter(|&line| line != 0),
        inlined: index + 1 < location.frames.len(),
        kernel: module.kind == ModuleKind::Kernel || node.found_by == FoundBy::Kernel,
        found_by: node.found_by,
    });
    objects.fold(String::new(), |text, object| text + "," + &json(&object))
}

pub(super) fn json(value: &impl Serialize) -> String {
    printable_json(&serde_json::to_string(value).expect("strings and numbers always serialize")).into_owned()
}
