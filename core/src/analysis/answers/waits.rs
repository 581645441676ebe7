//! Single waits, added up by the function that waited and by what for.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::analysis::Analysis;
use super::lives::Lives;
use super::occasion::Occasion;
use super::stretches::Stretch;
use super::wait_causes::WaitCause;
use super::wakers::{Waker, WakerKey, Wakings, lack_of_wakers};
use crate::analysis::query::{FunctionInfo, Measure, Query};
use crate::analysis::text::{duration, grouped};
use crate::events::Unit;
use crate::profile::Profile;

/// A row is an estimate if polling missed more than one of its waits in so many.
const NOTABLE_MISSES: u64 = 200;

#[derive(Debug, Default, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Waits {
    /// Those that blocked work, then those for a CPU, and then the idle ones, each by its longest.
    pub rows: Vec<WaitRow>,
    /// Where the figures are estimates, a sentence each.
    pub notes: Vec<String>,
    /// What it would take to know who ended them, if that is not known.
    pub lack_of_wakers: Option<&'static str>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct WaitRow {
    pub function: FunctionInfo,
    /// What called it, if it is not the user's and its name does not say what it waits for.
    pub caller: Option<FunctionInfo>,
    pub cause: WaitCause,
    pub cause_in_words: &'static str,
    /// Whether they are those of threads that had nothing to do.
    pub idle: bool,
    /// Whether the count and the total rest on waits that were not seen one by one.
    pub estimated: bool,
    pub count: u64,
    pub total: u64,
    /// None if all of them have a borrowed stack.
    pub longest: Option<Occasion>,
    /// The largest total first. The rest was ended by timers and devices.
    pub woken_by: Vec<Waker>,
}

#[derive(Default)]
struct Sum<'a> {
    borrowed: u64,
    count: u64,
    total: u64,
    longest: Option<Stretch>,
    wakers: FxHashMap<WakerKey<'a>, u64>,
}

impl Analysis {
    /// The same query in a measure of waiting time, if the profile has one.
    pub fn of_waits(&self, query: &Query) -> Option<Query> {
        let keys = [Measure::WAITING, Measure::BLOCKED, Measure::PREEMPTED];
        let chosen = keys.into_iter().filter(|&key| query.measure.as_deref() == Some(key));
        let measure = chosen.chain(keys).find_map(|key| self.main.named_measure(key))?;
        (measure.unit == Unit::Nanoseconds && !self.profile().has_summed_waits())
            .then(|| Query { measure: Some(measure.key.clone()), ..query.clone() })
    }

    pub fn waits(&self, query: &Query) -> Option<Waits> {
        let query = self.of_waits(query)?;
        let lives =
            Lives::new(self.profile(), self.main.schedules(), self.threads(&query.threads), query.time());
        let (stretches, mut wakings) = (self.stretches(&query), Wakings::new(self, &query));
        let mut sums = FxHashMap::<_, Sum>::default();
        for stretch in &stretches {
            let idle = lives.idles(stretch.thread, stretch.cause, stretch.length);
            let sum = sums.entry((idle, stretch.function, stretch.caller, stretch.cause)).or_default();
            sum.add(stretch);
            if let Some(waker) = wakings.waker_of(stretch) {
                *sum.wakers.entry(waker).or_default() += stretch.length;
            }
        }
        let mut sums = Vec::from_iter(sums);
        sums.sort_by_key(|(key, sum)| {
            (key.0, key.3 == WaitCause::Cpu, Reverse((sum.longest.map(|it| it.length), sum.total)), *key)
        });
        let rows = sums.into_iter().map(
            |((idle, function, caller, cause), Sum { borrowed, count, total, longest, wakers })| {
                let mut wakers = Vec::from_iter(wakers);
                wakers.sort_by_key(|&(waker, total)| (Reverse(total), waker));
                WaitRow {
                    function: self.catalog.info(function, false),
                    caller: caller.map(|caller| self.catalog.info(caller, false)),
                    cause,
                    cause_in_words: cause.words(),
                    idle,
                    estimated: borrowed > count / NOTABLE_MISSES || has_only_looks(self.profile()),
                    count,
                    total,
                    longest: longest.map(|it| self.occasion(it.thread, it.start, it.length)),
                    woken_by: wakers.into_iter().map(|(waker, total)| self.waker(waker, total)).collect(),
                }
            },
        );
        let rows: Vec<WaitRow> = rows.collect();
        let notes =
            if rows.iter().any(|row| row.estimated) { notes(self.profile(), &stretches) } else { Vec::new() };
        Some(Waits { rows, notes, lack_of_wakers: lack_of_wakers(self.profile()) })
    }
}

impl Sum<'_> {
    fn add(&mut self, stretch: &Stretch) {
        self.borrowed += u64::from(stretch.is_borrowed);
        self.count += u64::from(!stretch.is_rest || self.count == 0);
        self.total = self.total.saturating_add(stretch.length);
        if !stretch.is_borrowed && self.longest.is_none_or(|longest| longest.length < stretch.length) {
            self.longest = Some(*stretch);
        }
    }
}

fn notes(profile: &Profile, stretches: &[Stretch]) -> Vec<String> {
    let borrowed =
        || stretches.iter().filter(|stretch| stretch.is_borrowed && stretch.cause != WaitCause::Cpu);
    let missed = borrowed().map(|stretch| stretch.length).max().map(|longest| {
        format!(
            "Polling missed {} of the waits, the longest of them {}. They count where waits around them were seen, so \
             counts and totals are estimates. With perf events and sudo, each wait has its own stack.",
            grouped(borrowed().filter(|stretch| !stretch.is_rest).count().max(1) as u64),
            duration(longest)
        )
    });
    let looked = "The ptrace sampler looks only now and then, so it may take several short waits for one.";
    missed.into_iter().chain(has_only_looks(profile).then(|| looked.into())).collect()
}

fn has_only_looks(profile: &Profile) -> bool {
    profile.runs.iter().any(|info| info.run.sampler == "ptrace")
}
