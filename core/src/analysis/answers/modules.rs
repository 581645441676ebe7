//! What each module costs.

use super::analysis::Analysis;
use crate::analysis::query::{Cost, Func, Query};

impl Analysis {
    /// Each module's name, with what its own code costs and what all the stacks through it do.
    pub fn by_module(&self, query: &Query) -> Vec<(String, Cost)> {
        let (weighed, mut costs) = (self.main.weighed(query), vec![Cost::default(); self.catalog.len()]);
        let library = |function: Func| self.catalog[function].library.index();
        for (node, tally) in weighed.leaves() {
            costs[library(weighed.calls.nodes[node as usize].function)].own += tally.weight;
        }
        let add_total = |node, library: usize| costs[library].total += weighed.total(node).weight;
        weighed.outermost(self.catalog.len(), |call| Some(library(call.function)), add_total);
        let named = self.catalog.entries.iter().zip(costs).filter(|(_, cost)| cost.total > 0);
        let name =
            |module: &String, name: &String| if module.is_empty() { name.clone() } else { module.clone() };
        named.map(|(entry, cost)| (name(&entry.module, &entry.name), cost)).collect()
    }
}
