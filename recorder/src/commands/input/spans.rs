//! The options that keep only what lies inside some spans.

use anyhow::{Result, bail, ensure};
use unspool_core::analysis::{SpanChoice, SpanFilter, duration, listed, matching};
use unspool_core::events::FindingKind;
use unspool_core::profile::{Profile, Span};

use super::amounts::parse_time;

pub fn why_no_spans(profile: &Profile) -> &'static str {
    if profile.runs.iter().any(|info| info.finding(FindingKind::Traced).is_some_and(|hits| hits.count == 0)) {
        "it has no spans, as no call of a traced function was seen; trace one that `recorder report` shows"
    } else {
        "it has no spans; record with --trace FUNCTION, or have the program mark some"
    }
}

#[derive(clap::Args, Default)]
#[group(skip)]
pub struct SpanOptions {
    /// Keep the samples inside the spans of this name (repeatable)
    #[arg(long, value_name = "NAME", help_heading = "Filters")]
    span: Vec<String>,
    /// Keep the samples inside spans that took longer than this, such as 20ms
    #[arg(long, value_name = "DURATION", value_parser = parse_time, help_heading = "Filters")]
    longer_than: Option<u64>,
}

impl SpanOptions {
    pub fn are_given(&self) -> bool {
        !self.span.is_empty() || self.longer_than.is_some()
    }

    pub fn filter(&self, profile: &Profile) -> Result<Option<SpanFilter>> {
        if !self.are_given() {
            return Ok(None);
        }
        let mut is_used = vec![false; profile.span_names.len()];
        profile.spans.iter().for_each(|span| is_used[span.name.0 as usize] = true);
        let known = profile.span_names.iter().zip(is_used).filter(|(_, is_used)| *is_used);
        let known = Vec::from_iter(known.map(|(name, _)| name.text.as_str()));
        ensure!(
            !known.is_empty(),
            if profile.span_names.is_empty() {
                why_no_spans(profile)
            } else {
                "the other filters leave no spans"
            }
        );
        let mut names = Vec::new();
        for pattern in &self.span {
            let found = matching(pattern, known.iter().copied());
            ensure!(!found.is_empty(), "no span matches `{pattern}`; it has {}", listed(&known));
            names.extend(found.into_iter().map(|index| known[index].to_owned()));
        }
        let shortest = self.longer_than.map_or(0, |length| length.saturating_add(1));
        let filter = SpanFilter { names, shortest: shortest as f64, below: None };
        let choice = SpanChoice::new(profile, &filter);
        let longest =
            profile.spans.iter().filter(|span| choice.names(span)).map(Span::length).max().unwrap_or(0);
        if longest < shortest {
            bail!(
                "no span is longer than {}; the longest took {}",
                duration(shortest - 1),
                duration(longest)
            );
        }
        Ok(Some(filter))
    }
}
