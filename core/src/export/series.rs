//! A profile as the small pprof profiles that a continuous profiler takes: one or more for each service and measure.

use std::borrow::Cow;
use std::collections::BTreeMap;

use prost::Message;

use super::frames::function_names;
use super::pprof::{Builder, Kind, Total, pack, type_name};
use crate::events::Unit;
use crate::profile::{ProcessId, Profile, RunId, StackId};

/// By default, Pyroscope refuses over 16,000 stacks, and takes 2 MB at once from a client.
const MOST_STACKS: usize = 8000;
const MOST_BYTES: usize = 1 << 20;

pub struct Series {
    /// What is measured: `process_cpu`, `off_cpu`, or an event.
    pub name: String,
    pub host: String,
    pub service: String,
    pub container: Option<String>,
    /// Gzipped.
    pub pprof: Vec<u8>,
}

type Key<'a> = (RunId, &'a str, Option<&'a str>, Kind);
/// With the name of its process.
type Stack<'a> = ((&'a str, StackId), Total);

/// Always in the same order.
pub fn series(profile: &Profile) -> Vec<Series> {
    let ids = (0..profile.processes.len() as u32).map(ProcessId);
    let places = Vec::from_iter(ids.map(|id| (profile.service_of(id), profile[id].container())));
    let mut groups = BTreeMap::<Key, BTreeMap<_, Total>>::new();
    for sample in &profile.samples {
        let id = profile[sample.thread].process;
        let ((service, container), process) = (places[id.0 as usize], &profile[id]);
        let key = (process.run, service, container, (sample.metric, sample.state.is_waiting()));
        groups.entry(key).or_default().entry((process.name.as_str(), sample.stack)).or_default().add(sample);
    }
    let (names, mut all) = (function_names(profile), Vec::new());
    for (key, stacks) in groups {
        let (stacks, first) = (Vec::from_iter(stacks), all.len());
        let mut pending = Vec::from_iter(stacks.chunks(MOST_STACKS).rev());
        while let Some(stacks) = pending.pop() {
            match one_series(profile, &names, key, stacks, (all.len() - first) as u64) {
                Some(series) => all.push(series),
                None => pending.extend(stacks.chunks(stacks.len().div_ceil(2)).rev()),
            }
        }
    }
    all
}

/// None if it would be too large, and can be split.
fn one_series(
    profile: &Profile,
    names: &[Cow<str>],
    (run, service, container, kind): Key,
    stacks: &[Stack],
    part: u64,
) -> Option<Series> {
    let mut builder = Builder::new(profile, names);
    for &((process, stack), total) in stacks {
        let labels = Vec::from_iter(builder.label("process", process));
        builder.add(stack, vec![total.count, total.weight], labels);
    }
    // Both servers make the name part of a selector, in which it can have no other characters.
    let name = type_name(profile, kind).replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let (info, is_time) = (&profile[run], profile.metrics[usize::from(kind.0)].unit == Unit::Nanoseconds);
    let period = if is_time && info.run.frequency > 0 { info.run.period() } else { 1 };
    let mut built = builder.finish(&[(kind, name.clone())], std::slice::from_ref(info), period);
    // Pyroscope takes a profile with the labels and the millisecond of another for a copy of that, and drops it.
    built.time_nanos =
        built.time_nanos.saturating_add(if built.time_nanos > 0 { part * 1_000_000 } else { 0 });
    if built.encoded_len() > MOST_BYTES && stacks.len() > 1 {
        return None;
    }
    let mut pprof = Vec::new();
    pack(&built, &mut pprof).expect("writing to memory cannot fail");
    Some(Series {
        name: if name == "cpu" { "process_cpu".into() } else { name },
        host: info.run.host.clone(),
        service: service.into(),
        container: container.map(String::from),
        pprof,
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use flate2::read::GzDecoder;

    use super::*;
    use crate::import::folded::read_folded;
    use crate::import::pprof::messages::Pprof;
    use crate::source::InMemory;

    #[test]
    fn the_parts_of_a_profile_differ_in_their_millisecond() {
        let text = String::from_iter((0..20_000).map(|number| format!("main;f{number} 1\n")));
        let mut profile = read_folded(&*InMemory::source("", text.into())).unwrap();
        profile.runs[0].run.started_unix_seconds = 1;
        let time = |series: Series| {
            let mut bytes = Vec::new();
            std::io::copy(&mut GzDecoder::new(&series.pprof[..]), &mut bytes).unwrap();
            Pprof::decode(&bytes[..]).unwrap().time_nanos / 1_000_000
        };
        assert_eq!(BTreeSet::from_iter(series(&profile).into_iter().map(time)), [1000, 1001, 1002].into());
    }
}
