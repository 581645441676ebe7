//! Finds functions by name.

use serde::Deserialize;

use super::catalog::{Catalog, Func};
use super::pattern::Pattern;

/// Ignores case, and looks at the names of functions and of their modules.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Search {
    pub text: String,
    pub regex: bool,
}

impl Search {
    /// True while a regular expression is half typed.
    pub fn is_invalid(&self) -> bool {
        self.regex && !Pattern::new(&self.text, false).is_valid_regex()
    }

    /// By `Func`, whether it finds it.
    pub fn find(&self, catalog: &Catalog) -> Vec<bool> {
        let pattern = Pattern::new(&self.text, self.regex);
        let is_found_module =
            |id| catalog[id].library == id && pattern.closeness(&catalog[id].module).is_some();
        let in_module: Vec<bool> = catalog.all().map(is_found_module).collect();
        let found = |id: Func| {
            id != Func::ROOT
                && (in_module[catalog[id].library.index()] || catalog[id].closeness(&pattern).is_some())
        };
        catalog.all().map(found).collect()
    }
}
