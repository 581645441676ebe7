//! Sets each run of a profile against the CPU time that it used.

use super::gaps::Coverage;
use crate::analysis::query::{Measure, Query, narrow};
use crate::analysis::text::duration;
use crate::profile::Profile;

pub fn coverage<'a>(profile: &'a Profile, measures: &[Measure]) -> Vec<Coverage<'a>> {
    let mut runs: Vec<_> =
        profile.runs.iter().map(|info| Coverage { info, sampled_ns: 0, lost_samples: 0 }).collect();
    for loss in &profile.losses {
        if let Some(run) = loss.run.map(|run| &mut runs[run.0 as usize]) {
            run.lost_samples = run.lost_samples.saturating_add(loss.samples);
        }
    }
    for (thread, time) in profile.threads.iter().zip(Measure::sampled_cpu(measures, profile)) {
        let run = &mut runs[profile[thread.process].run.0 as usize];
        run.sampled_ns = run.sampled_ns.saturating_add(time);
    }
    runs
}

/// Sentences about what the runs lack: CPU time that was not sampled, processes, and names.
pub fn gaps(profile: &Profile, measures: &[Measure]) -> Vec<String> {
    let mut sentences = profile.gaps_of_whole.clone();
    for run in coverage(profile, measures) {
        sentences.extend(missing_time(&run, "Samples"));
        let label = if run.info.label.is_empty() { String::new() } else { format!("{}: ", run.info.label) };
        sentences.extend(run.notes().iter().map(|note| format!("{label}{note}")));
    }
    sentences
}

/// As `narrow`. A part of a run cannot be set against the time used, so this keeps what the whole lacked.
pub fn narrow_noting_gaps(profile: Profile, query: &Query) -> Profile {
    if query.threads.is_empty() && query.range.is_none() {
        return narrow(profile, query);
    }
    let of_run =
        |run: Coverage| Some((run.info.label.clone(), missing_time(&run, "In the whole run, samples")?));
    let gaps: Vec<_> = coverage(&profile, &Measure::all(&profile)).into_iter().filter_map(of_run).collect();
    let mut part = narrow(profile, query);
    for (label, sentence) in gaps {
        let is_cut = part.runs.iter().any(|info| info.label == label && info.totals.cpu.is_none());
        part.gaps_of_whole.extend(is_cut.then_some(sentence));
    }
    part
}

fn missing_time(run: &Coverage, subject: &str) -> Option<String> {
    let (info, shortfalls) = (run.info, run.shortfalls());
    let used = info.totals.cpu.filter(|_| !shortfalls.is_empty())?;
    let causes = shortfalls.iter().map(|part| format!("{} is {}.", duration(part.nanoseconds), part.cause));
    let by_run = if info.label.is_empty() { String::new() } else { format!(" by {}", info.label) };
    Some(format!(
        "{subject} cover {} of the {} of CPU time used{by_run}. Of the rest, {}",
        duration(run.sampled_ns),
        duration(used.total_ns()),
        causes.collect::<Vec<_>>().join(" Another ")
    ))
}
