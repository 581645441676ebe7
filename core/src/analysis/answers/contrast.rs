//! What sets a tree against its baseline.

use std::rc::Rc;

use crate::analysis::diagnosis::{Comparison, Noise, Tests};
use crate::analysis::query::{Pair, ROOT};

pub(super) struct Contrast {
    pub pair: Rc<Pair>,
    pub noise: Noise,
}

impl Contrast {
    pub fn new(pair: Rc<Pair>, comparison: Comparison) -> Contrast {
        let weighed = &pair.after.weighed;
        let tests = Tests::new(weighed.live().map(|(node, _)| weighed.total(node)), weighed.total(ROOT));
        Contrast { noise: Noise::new(&pair, comparison, tests), pair }
    }

    /// Whether some calls together differ beyond noise. Each comes with whether it is the baseline's.
    pub fn is_change(&self, calls: impl Iterator<Item = (u32, bool)>, with_callees: bool) -> bool {
        let Pair { before, after } = &*self.pair;
        let (mut earlier, mut later) = (before.zeros(), after.zeros());
        for (node, in_baseline) in calls {
            let (half, runs) = if in_baseline { (before, &mut earlier) } else { (after, &mut later) };
            if with_callees {
                half.amounts.add_total(node, runs);
            } else {
                half.amounts.add_own(node, runs);
            }
        }
        self.noise.surprise(&earlier, &later) > 1.0
    }
}
