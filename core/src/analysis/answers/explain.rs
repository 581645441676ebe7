//! One sample's unwinding, step by step.

use serde::Serialize;

use super::analysis::Analysis;
use crate::analysis::diagnosis::{SampleRef, remedies};
use crate::events::{FoundBy, StackEnd, StackMode};
use crate::profile::{Profile, Sample};
use crate::unwind::TracedStep;

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    /// Innermost first.
    pub steps: Vec<UnwindStep>,
    pub end: StackEnd,
    pub reason: &'static str,
    /// Why no step has a rule, if none has.
    pub why_no_rules: Option<&'static str>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct UnwindStep {
    pub function: String,
    pub module: String,
    pub address: String,
    pub found_by: FoundBy,
    /// The rule that leads to the caller, and the slot that it read. Empty without a stack copy.
    pub rule: String,
    pub slot: String,
}

impl Analysis {
    /// `trace` unwinds the sample of a thread id and a time again, from the file that the profile came from.
    pub fn explain<Error>(
        &self,
        wanted: &SampleRef,
        trace: impl FnOnce(u32, u64) -> Result<Vec<TracedStep>, Error>,
    ) -> Result<Option<Explanation>, Error> {
        let profile = self.profile();
        let threads = self.threads(std::slice::from_ref(&wanted.thread)).unwrap_or_default();
        // A wait that a range has cut begins before the time that names it.
        let mut earlier =
            profile.samples[..profile.samples.partition_point(|sample| sample.time <= wanted.time)].iter();
        let Some(sample) = earlier.rfind(|sample| threads.contains(&sample.thread)) else { return Ok(None) };
        let mut traced = trace(profile[sample.thread].tid, sample.time)?.into_iter();
        let steps = profile.nodes(sample.stack).map(|node| {
            let function = &self.catalog[self.main.holder(node.location)];
            let step = if node.found_by == FoundBy::Kernel { None } else { traced.next() };
            UnwindStep {
                function: function.name.clone(),
                module: function.module.clone(),
                address: format!("{:#x}", profile[node.location].address.0),
                found_by: node.found_by,
                slot: step
                    .as_ref()
                    .and_then(|step| step.slot)
                    .map(|slot| format!("sp+{slot:#x}"))
                    .unwrap_or_default(),
                rule: step.map(|step| step.rule).unwrap_or_default(),
            }
        });
        let steps: Vec<UnwindStep> = steps.collect();
        let has_rules = steps.iter().any(|step| !step.rule.is_empty());
        Ok(Some(Explanation {
            steps,
            why_no_rules: (!has_rules).then(|| why_no_rules(profile, sample)),
            end: sample.end,
            reason: remedies::meaning(sample.end),
        }))
    }
}

fn why_no_rules(profile: &Profile, sample: &Sample) -> &'static str {
    let run = &profile.run_of(sample.thread).run;
    if run.has_only_names() {
        "These stacks were imported as names, so there are no rules to show."
    } else if profile.is_final {
        "A shared or merged file holds finished stacks and no stack memory, so the rules cannot be shown. \
         Open the original recording to see them."
    } else if run.stacks == StackMode::Frames {
        "The stacks were unwound while recording, and no stack memory was kept, so the rules cannot be shown."
    } else {
        "The recording has no stack memory for this sample, so the rules cannot be shown."
    }
}
