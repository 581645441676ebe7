//! What is being looked at: which samples count, in what measure, and how their stacks are reshaped.

use std::ops::Range;

use serde::Deserialize;

use super::catalog::{Catalog, Func};
use super::measure::Measure;
use super::spans::SpanFilter;
use super::transform::{Step, Transform, TransformKind};
use crate::profile::Profile;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Query {
    /// A `Measure::key`. None or an unknown one means the first.
    pub measure: Option<String>,
    /// Keys of threads; empty means all.
    pub threads: Vec<String>,
    /// Nanoseconds since the run began.
    pub range: Option<(f64, f64)>,
    /// Only the samples inside these count.
    #[serde(default)]
    pub spans: Option<SpanFilter>,
    /// Applied in order, after `inline` and before `own_code`.
    pub transforms: Vec<Transform>,
    pub own_code: bool,
    pub inline: bool,
    /// Whether an interpreter's own native frames show. If not, they are folded before all else.
    pub interpreter: bool,
}

impl Default for Query {
    fn default() -> Self {
        let (threads, transforms) = (Vec::new(), Vec::new());
        Query {
            measure: None,
            threads,
            range: None,
            spans: None,
            transforms,
            own_code: false,
            inline: true,
            interpreter: true,
        }
    }
}

impl Query {
    /// The same question about all threads and all time.
    pub fn everywhere(&self) -> Query {
        Query { threads: Vec::new(), range: None, ..self.clone() }
    }

    /// The same without the transforms that leave samples out.
    pub(in crate::analysis) fn with_all_stacks(&self) -> Query {
        let transforms = self.transforms.iter().filter(|it| !drops_stacks(it)).cloned().collect();
        Query { transforms, ..self.clone() }
    }

    /// The same samples, with their stacks as they were recorded.
    pub(super) fn without_steps(&self) -> Query {
        let Query { measure, threads, range, spans, .. } = self.clone();
        Query { measure, threads, range, spans, ..Query::default() }
    }

    /// One with which the same samples count, and which more queries have in common.
    pub(in crate::analysis) fn for_counting(&self) -> Query {
        if self.drops_stacks() { self.clone() } else { self.without_steps() }
    }

    pub fn time(&self) -> Option<Range<u64>> {
        self.range.map(|(from, to)| from as u64..to as u64)
    }

    pub(super) fn measure_among<'a>(&self, measures: &'a [Measure]) -> &'a Measure {
        measures.iter().find(|measure| Some(&measure.key) == self.measure.as_ref()).unwrap_or(&measures[0])
    }

    /// All that reshapes stacks, in the order in which it applies.
    pub(super) fn steps(&self, catalog: &Catalog) -> Vec<Step> {
        let folded = self.folded(catalog);
        let fold = (!folded.is_empty()).then_some(Step::FoldInterpreter(folded));
        let hide_inline = (!self.inline).then_some(Step::HideInline);
        let transforms = self.transforms.iter().cloned().map(Step::Transform);
        let own_code = self.own_code.then_some(Step::OwnCode);
        fold.into_iter().chain(hide_inline).chain(transforms).chain(own_code).collect()
    }

    /// The interpreter's functions, but for those that a transform names.
    pub(in crate::analysis) fn folded(&self, catalog: &Catalog) -> Vec<Func> {
        let mut folded: Vec<Func> =
            catalog.all().filter(|&it| !self.interpreter && catalog[it].interprets).collect();
        if !folded.is_empty() {
            let named =
                catalog.mask(&Vec::from_iter(self.transforms.iter().flat_map(|it| it.targets(catalog))));
            folded.retain(|&function| !named[function.index()] && !named[catalog[function].library.index()]);
        }
        folded
    }

    /// Whether it changes any stack of a profile.
    pub(super) fn reshapes(&self, profile: &Profile) -> bool {
        !self.transforms.is_empty()
            || self.own_code
            || !self.inline && profile.locations.iter().any(|location| location.frames.len() > 1)
            || !self.interpreter && profile.has_interpreted_frames()
    }

    /// Whether its transforms can leave samples out.
    pub(in crate::analysis) fn drops_stacks(&self) -> bool {
        self.transforms.iter().any(drops_stacks)
    }
}

fn drops_stacks(transform: &Transform) -> bool {
    matches!(transform.kind, TransformKind::Focus | TransformKind::Drop)
}
