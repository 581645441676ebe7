//! What the exports share: names for frames and tracks, and a walk that visits each stack node once.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, Write};

use crate::analysis::{printable, printable_json};
use crate::profile::{FunctionId, Labels, Profile, Sample, ThreadId};

/// The only frame of a sample that has none.
pub const NO_FRAMES: &str = "[no frames]";

/// Each function's label, by its id.
pub fn function_names(profile: &Profile) -> Vec<Cow<'_, str>> {
    let labels = Labels::of(&[profile]);
    (0..profile.functions.len() as u32).map(|id| labels.label(profile, FunctionId(id))).collect()
}

/// The profile's command, or failing that its first program.
pub fn title(profile: &Profile) -> String {
    match profile.runs.as_slice() {
        [only] if !only.run.command.is_empty() => only.run.command.join(" "),
        [] | [_] => profile.processes.first().map_or("profile", |process| &process.name).to_owned(),
        runs => runs.iter().map(|run| run.label.as_str()).collect::<Vec<_>>().join(", "),
    }
}

/// The samples of one thread and one event, in time order.
pub struct Track<'a> {
    pub thread: ThreadId,
    pub metric: u16,
    pub samples: Vec<&'a Sample>,
}

impl Track<'_> {
    /// Every track of the profile, the busiest first.
    pub fn all(profile: &Profile) -> Vec<Track<'_>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for sample in &profile.samples {
            groups.entry((sample.thread, sample.metric)).or_default().push(sample);
        }
        let tracks = groups.into_iter().map(|((thread, metric), samples)| Track { thread, metric, samples });
        let mut tracks: Vec<_> = tracks.collect();
        tracks.sort_by_key(|track| (track.metric, std::cmp::Reverse(track.samples.len())));
        tracks
    }

    /// The thread's name, with its run and event where the profile has several.
    pub fn name(&self, profile: &Profile) -> String {
        let thread = &profile[self.thread];
        let mut name = match profile[profile[thread.process].run].label.as_str() {
            "" => thread.name.clone(),
            label => format!("{label}: {}", thread.name),
        };
        if profile.metrics.len() > 1 {
            name += &format!(" [{}]", profile.metrics[usize::from(self.metric)].event);
        }
        name
    }
}

/// Replaces what would steer a terminal or break XML: ASCII's control characters with their pictures, and
/// the others with escapes.
pub fn visible(name: &str) -> Cow<'_, str> {
    let picture = |c| match c {
        '\0'..' ' => char::from_u32(0x2400 + u32::from(c)).unwrap_or(char::REPLACEMENT_CHARACTER),
        '\u{fffe}' | '\u{ffff}' => char::REPLACEMENT_CHARACTER,
        _ => c,
    };
    if name.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return name.into();
    }
    printable(&name.chars().map(picture).collect::<String>()).into()
}

/// Passes JSON on, with escapes for what could steer a terminal. serde writes whole characters at a time.
pub struct PrintableJson<Out>(pub Out);

impl<Out: Write> Write for PrintableJson<Out> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.iter().all(|&byte| byte <= b'~') {
            self.0.write_all(bytes)?;
        } else {
            self.0.write_all(printable_json(&String::from_utf8_lossy(bytes)).as_bytes())?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
