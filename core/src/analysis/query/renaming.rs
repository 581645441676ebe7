//! Follows a saved view's functions through redaction, which changes their labels.

use super::catalog::{Catalog, FunctionRef};
use crate::profile::Profile;

/// Where each reference points, by the rows of the profiles: a profile, and a function or its library.
pub struct Renaming(Vec<Option<(usize, usize, bool)>>);

impl Renaming {
    pub fn new(profiles: &[Profile], references: &[FunctionRef]) -> Renaming {
        let catalog = Catalog::new(&Vec::from_iter(profiles), &[]);
        let locate = |reference: &FunctionRef| {
            let wanted = *catalog.resolve(reference).first()?;
            catalog.of_profile.iter().enumerate().find_map(|(side, functions)| {
                let row = functions.iter().position(|&it| it == wanted || catalog[it].library == wanted)?;
                Some((side, row, functions[row] != wanted))
            })
        };
        Renaming(references.iter().map(locate).collect())
    }

    /// The references in the same profiles, now that those are redacted. None for one that they never had.
    pub fn references(&self, profiles: &[Profile]) -> Vec<Option<FunctionRef>> {
        let catalog = Catalog::new(&Vec::from_iter(profiles), &[]);
        let name = |(side, row, is_library): (usize, usize, bool)| {
            let function = catalog.of_profile[side][row];
            catalog.info(if is_library { catalog[function].library } else { function }, false).reference()
        };
        self.0.iter().map(|place| place.map(name)).collect()
    }
}
