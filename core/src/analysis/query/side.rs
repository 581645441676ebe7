//! Applies queries to one profile: the profile itself, or the baseline that it is compared with.
//!
//! The stages (reshaped calls, then their weights) are remembered, so a new range repeats only the last.

use std::cell::OnceCell;
use std::hash::Hash;
use std::rc::Rc;

use super::calls::Calls;
use super::catalog::{Catalog, Func};
use super::measure::Measure;
use super::memo::Memo;
use super::physical::{StackCosts, StackOrder, StackWeights};
use super::question::Query;
use super::selection::Selection;
use super::spans::{Cover, SpanChoice, SpanFilter};
use super::tally::{Cost, Tally};
use super::threads::ThreadKeys;
use super::transform::{Step, TransformKind};
use super::weighed::Weighed;
use crate::profile::{Frame, LocationId, Profile, RunId, Sample, Schedules, StackNode, ThreadId};

/// One profile and what has been worked out about it.
pub struct Side {
    pub profile: Profile,
    pub measures: Vec<Measure>,
    pub thread_keys: ThreadKeys,
    stack_order: OnceCell<StackOrder>,
    pub catalog: Rc<Catalog>,
    /// Its index in `Catalog::of_profile`.
    pub(super) index: usize,
    schedules: OnceCell<Schedules>,
    covers: Memo<SpanFilter, Cover, 2>,
    calls: OnceCell<Rc<Calls>>,
    reshaped: Memo<Vec<Step>, Calls, 3>,
    /// For each measure, all samples without transforms. These cost most, so no narrower query pushes them out.
    weighed_whole: Memo<Query, Weighed, 3>,
    weighed: Memo<Query, Weighed, 3>,
    by_thread: Memo<Query, Vec<Tally>, 4>,
    stack_weights: Memo<Query, StackWeights, 1>,
}

impl Side {
    pub fn new(profile: Profile, catalog: &Rc<Catalog>, index: usize) -> Side {
        debug_assert!(profile.samples.is_sorted_by_key(|sample| sample.time));
        Side {
            thread_keys: ThreadKeys::new(&profile),
            measures: Measure::all(&profile),
            profile,
            stack_order: OnceCell::new(),
            catalog: catalog.clone(),
            index,
            schedules: OnceCell::new(),
            covers: Memo::default(),
            calls: OnceCell::new(),
            reshaped: Memo::default(),
            weighed_whole: Memo::default(),
            weighed: Memo::default(),
            by_thread: Memo::default(),
            stack_weights: Memo::default(),
        }
    }

    /// By `FunctionId`.
    pub fn functions(&self) -> &[Func] {
        &self.catalog.of_profile[self.index]
    }

    /// The function whose machine code is at a location.
    pub fn holder(&self, location: LocationId) -> Func {
        self.profile[location].frames.last().map_or(Func::NO_FRAMES, |frame| self.function_of(frame))
    }

    pub fn function_of(&self, frame: &Frame) -> Func {
        self.functions()[frame.function.0 as usize]
    }

    pub fn run_of(&self, thread: ThreadId) -> RunId {
        self.profile[self.profile[thread].process].run
    }

    pub fn named_measure(&self, key: &str) -> Option<&Measure> {
        self.measures.iter().find(|measure| measure.key == key)
    }

    pub fn measure(&self, query: &Query) -> &Measure {
        query.measure_among(&self.measures)
    }

    pub fn threads(&self, keys: &[String]) -> Option<Vec<ThreadId>> {
        (!keys.is_empty()).then(|| self.thread_keys.find(keys))
    }

    /// The samples that a query selects, before its transforms drop any.
    pub fn selected(&self, query: &Query) -> impl Iterator<Item = Sample> + use<'_> {
        self.selected_within(query, query.spans.as_ref().map(|filter| self.cover(filter)))
    }

    /// The same with other spans than its own.
    pub fn selected_within(
        &self,
        query: &Query,
        cover: Option<Rc<Cover>>,
    ) -> impl Iterator<Item = Sample> + use<'_> {
        let threads = self.threads(&query.threads);
        Selection::new(&self.profile, self.measure(query), threads.as_deref(), query.time())
            .within(cover)
            .samples(&self.profile)
    }

    pub fn cover(&self, filter: &SpanFilter) -> Rc<Cover> {
        self.covers.get(filter.clone(), |filter| SpanChoice::new(&self.profile, filter).cover(&self.profile))
    }

    pub fn schedules(&self) -> &Schedules {
        self.schedules.get_or_init(|| Schedules::new(&self.profile))
    }

    /// The samples that count.
    pub fn counted(&self, query: &Query) -> impl Iterator<Item = Sample> + use<'_> {
        let calls = query.drops_stacks().then(|| self.calls(query));
        self.selected(query).filter(move |sample| calls.as_ref().is_none_or(|c| c.keeps(sample.stack)))
    }

    /// The selected samples that are dropped only for having no stack by which a focus could keep them.
    pub fn dropped_without_stack(&self, query: &Query) -> impl Iterator<Item = Sample> + use<'_> {
        let has_focus = query.transforms.iter().any(|transform| transform.kind == TransformKind::Focus);
        let dropped = has_focus.then(|| {
            let calls = self.calls(query);
            self.selected(query).filter(move |sample| sample.lacks_stack() && !calls.keeps(sample.stack))
        });
        dropped.into_iter().flatten()
    }

    pub fn calls(&self, query: &Query) -> Rc<Calls> {
        let base = self.calls.get_or_init(|| Rc::new(Calls::new(&self.profile, self.functions())));
        let steps = query.steps(&self.catalog);
        if steps.is_empty() {
            return base.clone();
        }
        self.reshaped.get(steps, |steps| {
            // Transforms are mostly added one at a time.
            let earlier = self.reshaped.find(|earlier| steps.starts_with(earlier));
            let (done, calls) = earlier.map_or((0, base.clone()), |(earlier, calls)| (earlier.len(), calls));
            let first = steps[done].apply(&calls, &self.catalog);
            steps[done + 1..].iter().fold(first, |calls, step| step.apply(&calls, &self.catalog))
        })
    }

    pub fn weighed(&self, query: &Query) -> Rc<Weighed> {
        let plain = query.without_steps();
        let is_whole =
            *query == plain && query.range.is_none() && query.spans.is_none() && query.threads.is_empty();
        let weigh = |query: &Query| {
            if *query != plain {
                return self.weighed(&plain).reshaped(self.calls(query));
            }
            // A line of folded stacks is many samples.
            let weights_are_samples = self.measure(query).counts_samples()
                && self.selected(query).map(|sample| u128::from(sample.weight)).sum::<u128>()
                    <= u32::MAX.into();
            Weighed::new(self.calls(query), self.selected(query), weights_are_samples)
        };
        if is_whole {
            self.weighed_whole.get(plain.clone(), weigh)
        } else {
            self.weighed.get(query.clone(), weigh)
        }
    }

    /// What each thread weighs, by `ThreadId`.
    pub fn by_thread(&self, query: &Query) -> Rc<Vec<Tally>> {
        self.by_thread.get(query.for_counting(), |query| {
            let mut tallies = vec![Tally::default(); self.profile.threads.len()];
            self.counted(query).for_each(|sample| tallies[sample.thread.0 as usize] += Tally::of(&sample));
            tallies
        })
    }

    pub fn stack_weights(&self, query: &Query) -> Rc<StackWeights> {
        self.stack_weights.get(query.clone(), |query| {
            StackWeights::new(&self.profile, self.counted(query).map(|sample| (sample.stack, sample.weight)))
        })
    }

    /// What each key costs, given the keys of each frame, in order of the keys. A sample counts once
    /// for a key, however many of its frames have it.
    pub fn costs_by<Key, Keys>(
        &self,
        weights: &impl StackCosts,
        keys: impl Fn(&StackNode) -> Keys,
    ) -> Vec<(Key, Cost)>
    where
        Key: Copy + Hash + Ord,
        Keys: IntoIterator<Item = Key>,
    {
        self.stack_order.get_or_init(|| StackOrder::new(&self.profile)).costs_by(&self.profile, weights, keys)
    }
}
