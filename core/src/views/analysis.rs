//! A profile, perhaps with a baseline, ready for questions. Each view adds its own to `Analysis`.
//!
//! A question carries all that its answer depends on. The stages behind it (reshaped calls, their
//! weights, the tree on screen) are remembered, so panning repeats none and a new range only the last two.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::calls::{Calls, ROOT};
use super::catalog::{Catalog, Func, FunctionInfo, FunctionRef};
use super::chart::Span;
use super::functions::Listing;
use super::memo::Memo;
use super::physical::{StackOrder, StackWeights};
use super::query::{Measure, Query, Selection, Tally};
use super::search::Search;
use super::transform::{Step, Transform, TransformKind};
use super::tree::{Layout, Tree};
use super::weighed::Weighed;
use crate::profile::{Profile, Sample, ThreadId};

pub struct Analysis {
    pub(super) catalog: Rc<Catalog>,
    pub(super) main: Side,
    pub(super) baseline: Option<Side>,
    pub(super) advice: OnceCell<Vec<String>>,
    pub(super) searches: Memo<Search, Vec<bool>, 2>,
    pub(super) trees: Memo<Layout, RefCell<Tree>, 2>,
    pub(super) listings: Memo<Listing, Vec<Func>, 2>,
    pub(super) spans: Memo<Query, Vec<Span>, 1>,
}

/// One profile and what has been worked out about it.
pub(super) struct Side {
    pub profile: Profile,
    pub measures: Vec<Measure>,
    pub thread_keys: Vec<String>,
    pub stack_order: OnceCell<StackOrder>,
    threads_by_key: FxHashMap<String, ThreadId>,
    catalog: Rc<Catalog>,
    /// Its index in `Catalog::of_profile`.
    index: usize,
    calls: OnceCell<Rc<Calls>>,
    reshaped: Memo<Vec<Step>, Calls, 3>,
    weighed: Memo<Query, Weighed, 3>,
    pub stack_weights: Memo<Query, StackWeights, 1>,
}

impl Analysis {
    pub fn new(profile: Profile, baseline: Option<Profile>) -> Analysis {
        let catalog = Rc::new(Catalog::new(&[&profile].into_iter().chain(&baseline).collect::<Vec<_>>()));
        Analysis {
            main: Side::new(profile, &catalog, 0),
            baseline: baseline.map(|baseline| Side::new(baseline, &catalog, 1)),
            catalog,
            advice: OnceCell::new(),
            searches: Memo::default(),
            trees: Memo::default(),
            listings: Memo::default(),
            spans: Memo::default(),
        }
    }

    pub fn profile(&self) -> &Profile {
        &self.main.profile
    }

    /// The default comes first.
    pub fn measures(&self) -> &[Measure] {
        &self.main.measures
    }

    pub fn measure(&self, query: &Query) -> &Measure {
        self.main.measure(query)
    }

    /// All the samples that count.
    pub fn total(&self, query: &Query) -> Tally {
        self.main.weighed(query).total(ROOT)
    }

    /// The functions that a reference means and that the query's samples have, heaviest first.
    pub fn resolve(&self, query: &Query, reference: &FunctionRef) -> Vec<FunctionInfo> {
        let weighed = self.main.weighed(query);
        let tallies = weighed.functions(self.catalog.len());
        let mut found =
            self.catalog.resolve_among(reference, |function| tallies[function.index()].total.samples > 0);
        found.sort_by_key(|function| std::cmp::Reverse(tallies[function.index()].total.weight));
        found.into_iter().map(|function| self.catalog.info(function, false)).collect()
    }

    /// Whether the profile or its baseline has anything that a transform applies to.
    pub fn has_target(&self, transform: &Transform) -> bool {
        !transform.targets(&self.catalog).is_empty()
    }

    /// None if no keys are given. Unknown ones are ignored.
    pub fn threads(&self, keys: &[String]) -> Option<Vec<ThreadId>> {
        self.main.threads(keys)
    }
}

impl Side {
    fn new(profile: Profile, catalog: &Rc<Catalog>, index: usize) -> Side {
        let mut threads_by_key = FxHashMap::default();
        let mut uses = FxHashMap::<_, u32>::default();
        let keys = profile.threads.iter().zip(0..).map(|(thread, id)| {
            // Unlike an index, this stays the same when other threads are filtered out of a shared file.
            let (tid, start) = (thread.tid, thread.start / 100_000);
            let key = match *uses.entry((tid, start)).and_modify(|uses| *uses += 1).or_default() {
                0 => format!("{tid}.{start}"),
                earlier => format!("{tid}.{start}.{earlier}"),
            };
            threads_by_key.insert(key.clone(), ThreadId(id));
            key
        });
        Side {
            thread_keys: keys.collect(),
            threads_by_key,
            measures: Measure::all(&profile),
            profile,
            stack_order: OnceCell::new(),
            catalog: catalog.clone(),
            index,
            calls: OnceCell::new(),
            reshaped: Memo::default(),
            weighed: Memo::default(),
            stack_weights: Memo::default(),
        }
    }

    /// By `FunctionId`.
    pub fn functions(&self) -> &[Func] {
        &self.catalog.of_profile[self.index]
    }

    pub fn named_measure(&self, key: &str) -> Option<&Measure> {
        self.measures.iter().find(|measure| measure.key == key)
    }

    pub fn measure(&self, query: &Query) -> &Measure {
        query.measure.as_ref().and_then(|key| self.named_measure(key)).unwrap_or(&self.measures[0])
    }

    pub fn threads(&self, keys: &[String]) -> Option<Vec<ThreadId>> {
        (!keys.is_empty())
            .then(|| keys.iter().filter_map(|key| self.threads_by_key.get(key).copied()).collect())
    }

    /// The samples that a query selects, before its transforms drop any.
    pub fn selected(&self, query: &Query) -> impl Iterator<Item = Sample> + use<'_> {
        let threads = self.threads(&query.threads);
        Selection::new(&self.profile, self.measure(query), threads.as_deref(), query.time())
            .samples(&self.profile)
    }

    /// The samples that count.
    pub fn counted(&self, query: &Query) -> impl Iterator<Item = Sample> + use<'_> {
        let drops =
            |transform: &Transform| matches!(transform.kind, TransformKind::Focus | TransformKind::Drop);
        let calls = query.transforms.iter().any(drops).then(|| self.calls(query));
        self.selected(query)
            .filter(move |sample| calls.as_ref().is_none_or(|c| c.node_of(sample.stack).is_some()))
    }

    pub fn calls(&self, query: &Query) -> Rc<Calls> {
        let base = self.calls.get_or_init(|| Rc::new(Calls::new(&self.profile, self.functions())));
        let hide_inline = (!query.inline).then_some(Step::HideInline);
        let transforms = query.transforms.iter().cloned().map(Step::Transform);
        let steps: Vec<Step> = hide_inline
            .into_iter()
            .chain(transforms)
            .chain(query.own_code.then_some(Step::OwnCode))
            .collect();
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
        self.weighed.get(query.clone(), |query| {
            let plain = Query { transforms: Vec::new(), own_code: false, inline: true, ..query.clone() };
            if *query != plain {
                return self.weighed(&plain).reshaped(self.calls(query));
            }
            // A line of folded stacks is many samples, and sampling error depends on how many.
            let weights_are_samples = self.measure(query).key == Measure::SAMPLES
                && self.selected(query).map(|sample| u128::from(sample.weight)).sum::<u128>()
                    <= u32::MAX.into();
            Weighed::new(self.calls(query), self.selected(query), weights_are_samples)
        })
    }
}
