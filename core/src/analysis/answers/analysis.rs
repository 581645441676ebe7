//! A profile, perhaps with a baseline, ready for questions. Each view adds its own to `Analysis`.
//!
//! A question carries all that its answer depends on. The last trees and tables are remembered, so panning
//! and scrolling work nothing out again.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use super::activity::{Timeline, TimelineRequest};
use super::contrast::Contrast;
use super::listing::Listing;
use super::slices::Slice;
use super::tree::{Layout, Tree, TreeSpec};
use crate::analysis::diagnosis::Audience;
use crate::analysis::query::{
    Catalog, Func, FunctionInfo, FunctionRef, Measure, Memo, OwnRule, Pair, Query, ROOT, Search, Side, Tally,
    Transform, Weighed, narrow_side,
};
use crate::profile::{Profile, RunInfo, ThreadId};

pub struct Analysis {
    pub(super) catalog: Rc<Catalog>,
    pub(super) main: Side,
    pub(super) baseline: Option<Side>,
    pub(super) audience: Audience,
    pub(super) advice: OnceCell<Vec<String>>,
    pub(super) searches: Memo<Search, Vec<bool>, 2>,
    pub(super) trees: Memo<Layout, RefCell<Tree>, 2>,
    pairs: Memo<Query, Result<Rc<Pair>, String>, 1>,
    pub(super) listings: Memo<Listing, Vec<Func>, 2>,
    pub(super) slices: Memo<Query, Vec<Slice>, 1>,
    pub(super) timelines: Memo<TimelineRequest, Timeline, 2>,
}

impl Analysis {
    pub fn new(profile: Profile, baseline: Option<Profile>) -> Analysis {
        Analysis::with_ownership(profile, baseline, &[])
    }

    /// The same profiles, under other rules for which code is the user's.
    pub fn under(self, ownership: &[OwnRule]) -> Analysis {
        let baseline = self.baseline.map(|side| side.profile);
        Analysis {
            audience: self.audience,
            ..Analysis::with_ownership(self.main.profile, baseline, ownership)
        }
    }

    fn with_ownership(profile: Profile, baseline: Option<Profile>, ownership: &[OwnRule]) -> Analysis {
        let profiles: Vec<&Profile> = [&profile].into_iter().chain(&baseline).collect();
        let catalog = Rc::new(Catalog::new(&profiles, ownership));
        Analysis {
            main: Side::new(profile, &catalog, 0),
            baseline: baseline.map(|baseline| Side::new(baseline, &catalog, 1)),
            catalog,
            audience: Audience::Terminal,
            advice: OnceCell::new(),
            searches: Memo::default(),
            trees: Memo::default(),
            pairs: Memo::default(),
            listings: Memo::default(),
            slices: Memo::default(),
            timelines: Memo::default(),
        }
    }

    /// Words its remedies for the page, which has drops where a command has flags.
    pub fn for_page(self) -> Analysis {
        Analysis { audience: Audience::Page, ..self }
    }

    pub fn baseline_profile(&self) -> Option<&Profile> {
        self.baseline.as_ref().map(|baseline| &baseline.profile)
    }

    /// What the query shows of the profile, to be written.
    pub fn narrowed(&self, query: &Query) -> Profile {
        narrow_side(&self.main, query)
    }

    /// The same of the baseline, in every measure. Its threads have other keys.
    pub fn narrowed_baseline(&self, query: &Query) -> Option<Profile> {
        let in_its_terms =
            self.pair(query)?.map_or_else(|_| query.everywhere(), |pair| pair.before.query.clone());
        Some(narrow_side(self.baseline.as_ref()?, &Query { measure: None, ..in_its_terms }))
    }

    pub fn profile(&self) -> &Profile {
        &self.main.profile
    }

    pub fn into_profile(self) -> Profile {
        self.main.profile
    }

    /// The profile, and then its baseline if it has one.
    pub fn into_profiles(self) -> Vec<Profile> {
        [self.main].into_iter().chain(self.baseline).map(|side| side.profile).collect()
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

    /// How many of them the recorder took. The rest are stretches that were made from switches.
    pub fn samples_taken(&self, query: &Query) -> u32 {
        // Where no time is inferred all were taken, and the remembered total saves a pass over them.
        let may_infer = |info: &RunInfo| info.run.off_cpu || info.run.has_sums();
        if !self.profile().runs.iter().any(may_infer) && self.profile().switches.is_empty() {
            return self.total(query).samples;
        }
        self.main.counted(query).filter(|sample| sample.state.is_taken()).count() as u32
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

    /// By `Func`, whether the search finds it.
    pub(super) fn search(&self, search: &Search) -> Rc<Vec<bool>> {
        self.searches.get(search.clone(), |search| search.find(&self.catalog))
    }

    pub(super) fn tree(&self, spec: &TreeSpec) -> Rc<RefCell<Tree>> {
        self.trees.get(Layout(spec.query.clone(), spec.inverted, spec.alphabetical, spec.compare), |_| {
            let contrast =
                spec.compare.and_then(|how| Some(Contrast::new(self.pair(&spec.query)?.ok()?, how)));
            let sides = match &contrast {
                Some(Contrast { pair, .. }) => vec![pair.after.weighed.clone(), pair.before.weighed.clone()],
                None => vec![self.main.weighed(&spec.query)],
            };
            RefCell::new(Tree::new(sides, contrast, self.catalog.clone(), spec))
        })
    }

    /// None without a baseline. The error says why the query cannot be put to both.
    pub(super) fn pair(&self, query: &Query) -> Option<Result<Rc<Pair>, String>> {
        let baseline = self.baseline.as_ref()?;
        let pair = self.pairs.get(query.clone(), |query| Pair::new(baseline, &self.main, query).map(Rc::new));
        Some((*pair).clone())
    }

    pub(super) fn weighed_baseline(&self, query: &Query) -> Option<Rc<Weighed>> {
        Some(self.pair(query)?.ok()?.before.weighed.clone())
    }
}
