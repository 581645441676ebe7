//! What is wrong with the runs of a comparison, so that it cannot show that nothing got slower.

use std::collections::BTreeMap;

use serde::Serialize;

use super::exits::{ASKED_TO_END, failure};
use super::health::distorts;
use super::unread::unread_calls;
use crate::analysis::query::{Half, Measure, Pair, Query, ROOT, Side};
use crate::analysis::text::{duration, grouped};
use crate::events::FindingKind;
use crate::profile::{RunId, RunInfo};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Doubt {
    pub kind: DoubtKind,
    /// `before` or `after`.
    pub side: &'static str,
    pub text: String,
    /// Whether it can make the total seem to have grown.
    #[serde(skip)]
    pub can_fake_growth: bool,
    /// What the totals before and after could be without it, if there is a bound to its effect. Otherwise empty.
    #[serde(skip)]
    pub totals_could_be: Vec<[u64; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum DoubtKind {
    Failed,
    Stopped,
    Incomplete,
    Lost,
    Cut,
    Empty,
    Unsampled,
    Noisy,
}

impl DoubtKind {
    pub const ALL: [DoubtKind; 8] = [
        Self::Failed,
        Self::Stopped,
        Self::Incomplete,
        Self::Lost,
        Self::Cut,
        Self::Empty,
        Self::Unsampled,
        Self::Noisy,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::Stopped => "stopped",
            Self::Incomplete => "incomplete",
            Self::Lost => "lost",
            Self::Cut => "cut",
            Self::Empty => "empty",
            Self::Unsampled => "unsampled",
            Self::Noisy => "noisy",
        }
    }
}

/// In a short run, one stray sample is a hundredth. It takes this many, or as many milliseconds of waiting.
const FEWEST: u64 = 5;

pub fn doubts(before: &Side, after: &Side, pair: &Pair) -> Vec<Doubt> {
    let sides = [Suspect { side: before, half: &pair.before }, Suspect { side: after, half: &pair.after }];
    let runs = || sides.iter().flat_map(Suspect::runs).map(|(_, info)| info);
    let longest_if_all_stopped =
        runs().map(|info| info.totals.duration_ns).max().filter(|_| runs().all(was_stopped));
    let are_all_parts = runs().all(is_part);
    let mut doubts = Vec::new();
    for (suspect, is_before) in sides.iter().zip([true, false]) {
        let failures = suspect.failures().into_iter().map(|text| (DoubtKind::Failed, Some(text)));
        let others = [
            (DoubtKind::Stopped, suspect.stopped(longest_if_all_stopped)),
            (DoubtKind::Incomplete, suspect.incomplete()),
            (DoubtKind::Incomplete, suspect.filtered().filter(|_| !are_all_parts)),
            (DoubtKind::Lost, suspect.lost()),
            (DoubtKind::Lost, suspect.lowered_rate()),
            (DoubtKind::Cut, unread_calls(suspect.side, &suspect.half.query, suspect.half.runs.when)),
            (DoubtKind::Cut, suspect.cut()),
            (
                DoubtKind::Empty,
                suspect.without_samples().or_else(|| suspect.vanished().filter(|_| !is_before)),
            ),
        ];
        doubts.extend(failures.chain(others).filter_map(|(kind, text)| {
            let can_fake_growth = if kind == DoubtKind::Cut { pair.drops_stacks() } else { is_before };
            Some(Doubt {
                kind,
                side: suspect.half.runs.when,
                text: text?,
                can_fake_growth,
                totals_could_be: Vec::new(),
            })
        }));
    }
    doubts
}

/// Whether it was ended on purpose: by a duration or a signal.
pub(super) fn was_stopped(info: &RunInfo) -> bool {
    info.finding(FindingKind::Stopped).is_some()
        || info.totals.exit_status.is_some_and(|status| ASKED_TO_END.contains(&status))
}

/// Whether it was saved with a filter.
pub(super) fn is_part(info: &RunInfo) -> bool {
    info.finding(FindingKind::Part).is_some()
}

/// One side. Each of its checks gives a sentence, if it finds something.
struct Suspect<'a> {
    side: &'a Side,
    half: &'a Half,
}

impl Suspect<'_> {
    /// One for each exit status.
    fn failures(&self) -> Vec<String> {
        let mut by_failure = BTreeMap::<String, Vec<RunId>>::new();
        for (run, info) in self.runs() {
            if let Some(failure) = failure(info) {
                by_failure.entry(failure).or_default().push(run);
            }
        }
        let describe = |(failure, runs): (String, Vec<RunId>)| {
            format!("{failure} in {}, so part of its work may be missing.", self.describe(&runs))
        };
        by_failure.into_iter().map(describe).collect()
    }

    /// Runs that were all stopped after about the same time, as a server's are, can be compared.
    fn stopped(&self, longest_if_all_stopped: Option<u64>) -> Option<String> {
        let (runs, how) = match longest_if_all_stopped {
            Some(longest) => (
                self.those(|_, info| info.totals.duration_ns < longest - longest / 10)?,
                format!("well before the {} of the longest run", duration(longest)),
            ),
            None => (self.those(|_, info| was_stopped(info))?, "but not every run".into()),
        };
        Some(format!("A signal or a time limit stopped {runs}, {how}, so part of the work may be missing."))
    }

    fn incomplete(&self) -> Option<String> {
        let runs = self.those(|_, info| info.finding(FindingKind::Incomplete).is_some())?;
        Some(format!(
            "Part of {runs} is missing, because the file is damaged or cut short, or the files have breaks."
        ))
    }

    fn filtered(&self) -> Option<String> {
        let runs = self.those(|_, info| is_part(info))?;
        Some(format!("Part of {runs} is missing, because the file was saved with a filter."))
    }

    fn lost(&self) -> Option<String> {
        let (profile, time) = (&self.side.profile, self.half.query.time().unwrap_or(0..u64::MAX));
        let is_compared = |run: RunId| self.half.runs.ids.binary_search(&run).is_ok();
        let losses = profile
            .losses
            .iter()
            .filter(|loss| time.contains(&loss.time) && loss.run.is_none_or(is_compared));
        let lost = losses.clone().fold(0, |sum: u64, loss| sum.saturating_add(loss.samples));
        if lost < FEWEST {
            return None;
        }
        // Nothing tells whose the lost samples were, so they are set against those of all threads.
        let kept = profile
            .samples_taken()
            .filter(|sample| time.contains(&{ sample.time }) && is_compared(self.side.run_of(sample.thread)));
        let kept = kept.count() as u64;
        let runs = self.those(|run, _| losses.clone().any(|loss| loss.run.is_none_or(|own| own == run)))?;
        distorts(lost, kept).then(|| {
            let (lost, kept) = (grouped(lost), grouped(kept));
            format!("{lost} samples were lost in {runs}, beside {kept} that were kept, so costs are too low.")
        })
    }

    /// Noise is reckoned for samples of about one weight.
    fn lowered_rate(&self) -> Option<String> {
        let runs = self.those(|run, info| {
            let kept = self.side.profile.samples_taken().filter(|it| self.side.run_of(it.thread) == run);
            info.finding(FindingKind::LoweredRate).is_some_and(|it| distorts(it.count, kept.count() as u64))
        })?;
        Some(format!("The recorder lowered its rate in {runs}, so a function's change may be only chance."))
    }

    /// Before the transforms, since a stack that is cut short escapes a focus on what it lost.
    fn cut(&self) -> Option<String> {
        let profile = &self.side.profile;
        let (mut all, mut cut, mut samples, mut waited) = (0_u64, 0_u64, 0_u64, 0_u64);
        let mut has_some = vec![false; profile.runs.len()];
        for sample in self.side.selected(&self.half.query) {
            all = all.saturating_add(sample.weight);
            if sample.end.is_cut() {
                cut = cut.saturating_add(sample.weight);
                if sample.state.is_waiting() {
                    waited = waited.saturating_add(sample.weight);
                } else {
                    samples += 1;
                }
                has_some[self.side.run_of(sample.thread).0 as usize] = true;
            }
        }
        let runs = self.those(|run, _| has_some[run.0 as usize])?;
        (samples + waited / 1_000_000 >= FEWEST && distorts(cut, all)).then(|| {
            format!(
                "Stacks are cut short in {runs}, for {:.1}% of the {} {}, so callers can show false changes.",
                100.0 * cut as f64 / all as f64,
                self.side.measure(&self.half.query).noun(),
                self.half.runs.when
            )
        })
    }

    fn without_samples(&self) -> Option<String> {
        let profile = &self.side.profile;
        let mut has_some = vec![false; profile.runs.len()];
        for sample in &profile.samples {
            has_some[self.side.run_of(sample.thread).0 as usize] = true;
        }
        Some(format!("There are no samples in {}.", self.those(|run, _| !has_some[run.0 as usize])?))
    }

    /// A gate on one function would otherwise pass for ever once that has another name. If it has samples of
    /// another measure, it has only ceased to wait, or to compute.
    fn vanished(&self) -> Option<String> {
        let has_none = |measure: &Measure| {
            let query = Query { measure: Some(measure.key.clone()), ..self.half.query.clone() };
            self.side.counted(&query).next().is_none()
        };
        (self.half.weighed.total(ROOT).samples == 0 && self.side.measures.iter().all(has_none)).then(|| {
            let runs = self.describe(&self.half.runs.ids);
            format!("The filters leave no samples of {runs}. A function may have been renamed or inlined.")
        })
    }

    fn runs(&self) -> impl Iterator<Item = (RunId, &RunInfo)> {
        self.half.runs.ids.iter().map(|&run| (run, &self.side.profile[run]))
    }

    /// Names the runs that pass a test, if any do.
    fn those(&self, test: impl Fn(RunId, &RunInfo) -> bool) -> Option<String> {
        let runs: Vec<RunId> =
            self.runs().filter(|(run, info)| test(*run, info)).map(|(run, _)| run).collect();
        (!runs.is_empty()).then(|| self.describe(&runs))
    }

    fn describe(&self, runs: &[RunId]) -> String {
        self.half.runs.describe(&self.side.profile, runs)
    }
}
