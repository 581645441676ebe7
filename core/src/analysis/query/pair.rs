//! One query, put to both sides of a comparison: the same measure, range and transforms, and the threads
//! that play the same part.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::amounts::{Amount, Amounts};
use super::calls::ROOT;
use super::counterparts::Cast;
use super::measure::Measure;
use super::question::Query;
use super::side::Side;
use super::spans::SpanChoice;
use super::weighed::Weighed;
use crate::analysis::text::duration;
use crate::profile::{Profile, RunId, ThreadId};

pub struct Pair {
    pub before: Half,
    pub after: Half,
}

pub struct Half {
    pub runs: Runs,
    /// In this side's terms.
    pub query: Query,
    /// Of all its runs together.
    pub weighed: Rc<Weighed>,
    pub amounts: Amounts,
}

/// For each run.
pub struct FunctionAmounts {
    pub own: Vec<Amount>,
    pub total: Vec<Amount>,
}

/// The runs of a side that have the measure. They count as repeats of one another.
pub struct Runs {
    pub ids: Vec<RunId>,
    /// `before` or `after`.
    pub when: &'static str,
}

impl Pair {
    /// The query's threads are those of `after`. The error says what one side lacks.
    pub fn new(before: &Side, after: &Side, query: &Query) -> Result<Pair, String> {
        let measure = after.measure(query);
        let query = Query { measure: Some(measure.key.clone()), ..query.clone() };
        let other = before.measure(&query);
        if other.key != measure.key || other.unit != measure.unit {
            return Err(format!(
                "The recording before measures {} but the one after measures {}. Choose a measure that both \
                 have, or record both with the same options.",
                other.noun(),
                measure.noun()
            ));
        }
        let chosen = after.threads(&query.threads).map(BTreeSet::from_iter);
        let half = |side: &Side, when| {
            let runs = Runs::with_measure(side, &query, when)?;
            runs.check_range(&side.profile, &query)?;
            if query.spans.as_ref().is_some_and(|it| !SpanChoice::new(&side.profile, it).has_any_name()) {
                return Err(format!("The recording {when} has no such spans. Record both in the same way."));
            }
            let threads = match &chosen {
                Some(chosen) => runs.counterparts(&side.profile, chosen, &after.profile)?,
                None => runs.threads(side),
            };
            let is_all = threads.len() == side.profile.threads.len();
            let keys = threads.into_iter().filter(|_| !is_all).map(|thread| side.thread_keys.of(thread));
            let query = Query { threads: keys.collect(), ..query.clone() };
            let (weighed, amounts) = (side.weighed(&query), Amounts::new(side, &query, &runs.ids));
            Ok::<_, String>(Half { runs, query, weighed, amounts })
        };
        Ok(Pair { before: half(before, "before")?, after: half(after, "after")? })
    }

    /// Whether a sample's stack decides if it counts.
    pub fn drops_stacks(&self) -> bool {
        self.after.query.drops_stacks()
    }
}

impl Half {
    /// Nothing, for each run.
    pub fn zeros(&self) -> Vec<Amount> {
        vec![Amount::default(); self.runs.ids.len()]
    }

    /// All that counts of each run.
    pub fn totals(&self) -> Vec<Amount> {
        let mut totals = self.zeros();
        self.amounts.add_total(ROOT, &mut totals);
        totals
    }

    /// By `Func`, of which there are `count`.
    pub fn functions(&self, count: usize) -> impl Iterator<Item = FunctionAmounts> {
        let mut calls = Vec::from_iter(self.weighed.live().map(|(node, call)| (call.function.index(), node)));
        calls.sort_unstable();
        let mut calls = calls.into_iter().peekable();
        (0..count).map(move |function| {
            let mut found = FunctionAmounts { own: self.zeros(), total: self.zeros() };
            // A call under another of the same function is in that one's total already.
            let mut open_until = 0;
            while let Some((_, node)) = calls.next_if(|call| call.0 == function) {
                self.amounts.add_own(node, &mut found.own);
                if node >= open_until {
                    open_until = self.weighed.calls.end[node as usize];
                    self.amounts.add_total(node, &mut found.total);
                }
            }
            found
        })
    }

    /// What all that counts comes to in one run.
    pub fn mean_total(&self) -> u64 {
        self.mean(self.weighed.total(ROOT).weight)
    }

    /// What a weight of all runs together comes to in one.
    pub fn mean(&self, weight: u64) -> u64 {
        let runs = self.runs.ids.len() as u64;
        weight / runs + u64::from(weight % runs * 2 >= runs)
    }
}

impl Runs {
    /// Names some of them, for the middle of a sentence.
    pub fn describe(&self, profile: &Profile, some: &[RunId]) -> String {
        const NAMED: usize = 3;
        let (when, all) = (self.when, self.ids.len());
        let labels =
            Vec::from_iter(some.iter().take(NAMED).map(|&run| profile[run].label.as_str())).join(", ");
        match some.len() {
            _ if all == 1 => format!("the run {when}"),
            count if count == all => format!("the {all} runs {when}"),
            count @ ..=NAMED => format!("{count} of the {all} runs {when} ({labels})"),
            count => format!("{count} of the {all} runs {when} ({labels}, …)"),
        }
    }

    fn with_measure(side: &Side, query: &Query, when: &'static str) -> Result<Runs, String> {
        let (profile, measure) = (&side.profile, side.measure(query));
        let was_recorded = profile.runs.iter().map(|info| match measure.key.as_str() {
            _ if measure.has_waits() => info.run.off_cpu,
            Measure::CPU => info.is_timed(),
            event => info.run.metrics.iter().any(|metric| metric.event == event),
        });
        let mut has_it: Vec<bool> = was_recorded.collect();
        if has_it.contains(&false) {
            let samples = side.selected(&query.everywhere());
            // CPU time alone must not pass for wall time.
            for sample in samples.filter(|sample| !measure.has_waits() || sample.state.is_waiting()) {
                has_it[side.run_of(sample.thread).0 as usize] = true;
            }
        }
        let ids: Vec<RunId> =
            (0..).map(RunId).zip(has_it).filter_map(|(id, has)| has.then_some(id)).collect();
        let runs = Runs { ids, when };
        if runs.threads(side).is_empty() {
            return Err(format!("The recording {when} has no samples to compare."));
        }
        Ok(runs)
    }

    fn check_range(&self, profile: &Profile, query: &Query) -> Result<(), String> {
        let start = query.time().map_or(0, |time| time.start);
        // A length of zero is unknown.
        let is_over = |run: &RunId| (1..=start).contains(&profile[*run].totals.duration_ns);
        let over: Vec<RunId> = self.ids.iter().copied().filter(is_over).collect();
        if over.is_empty() {
            return Ok(());
        }
        let (start, runs) = (duration(start), self.describe(profile, &over));
        Err(format!("The range begins at {start}, when {runs} had ended. Choose an earlier one."))
    }

    fn threads(&self, side: &Side) -> Vec<ThreadId> {
        let is_in = |id: &ThreadId| self.ids.binary_search(&side.run_of(*id)).is_ok();
        (0..side.profile.threads.len() as u32).map(ThreadId).filter(is_in).collect()
    }

    /// The threads that are in each of these runs what the `chosen` ones are in theirs.
    fn counterparts(
        &self,
        profile: &Profile,
        chosen: &BTreeSet<ThreadId>,
        chosen_in: &Profile,
    ) -> Result<Vec<ThreadId>, String> {
        let casts = Cast::of_each_run(profile);
        let mut found = BTreeSet::new();
        for origin in Cast::of_each_run(chosen_in) {
            for role in origin.roles(chosen) {
                for &run in &self.ids {
                    found.extend(casts[run.0 as usize].find(role, &origin).map_err(|lack| {
                        format!(
                            "The chosen threads have no match: {} {lack}.",
                            self.describe(profile, &[run])
                        )
                    })?);
                }
            }
        }
        if found.is_empty() {
            return Err("The chosen threads are in neither recording.".into());
        }
        Ok(Vec::from_iter(found))
    }
}
