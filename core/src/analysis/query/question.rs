//! What is being looked at: which samples count, in what measure, and how their stacks are reshaped.

use std::ops::Range;

use serde::Deserialize;

use super::measure::Measure;
use super::transform::{Step, Transform, TransformKind};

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
    /// Applied in order, after `inline` and before `own_code`.
    pub transforms: Vec<Transform>,
    pub own_code: bool,
    pub inline: bool,
}

impl Default for Query {
    fn default() -> Self {
        let (threads, transforms) = (Vec::new(), Vec::new());
        Query { measure: None, threads, range: None, transforms, own_code: false, inline: true }
    }
}

impl Query {
    /// The same question about all threads and all time.
    pub fn everywhere(&self) -> Query {
        Query { threads: Vec::new(), range: None, ..self.clone() }
    }

    pub fn time(&self) -> Option<Range<u64>> {
        self.range.map(|(from, to)| from as u64..to as u64)
    }

    pub(super) fn measure_among<'a>(&self, measures: &'a [Measure]) -> &'a Measure {
        measures.iter().find(|measure| Some(&measure.key) == self.measure.as_ref()).unwrap_or(&measures[0])
    }

    /// All that reshapes stacks, in the order in which it applies.
    pub(super) fn steps(&self) -> Vec<Step> {
        let hide_inline = (!self.inline).then_some(Step::HideInline);
        let transforms = self.transforms.iter().cloned().map(Step::Transform);
        hide_inline.into_iter().chain(transforms).chain(self.own_code.then_some(Step::OwnCode)).collect()
    }

    /// Whether its transforms can leave samples out.
    pub(in crate::analysis) fn drops_stacks(&self) -> bool {
        self.transforms.iter().any(|it| matches!(it.kind, TransformKind::Focus | TransformKind::Drop))
    }
}
