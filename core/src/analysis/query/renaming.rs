//! Follows a saved view's functions through redaction, which changes their labels.

use super::catalog::{Catalog, FunctionRef};
use crate::profile::Profile;

pub struct Renaming(Vec<Option<Target>>);

/// What a reference points at, in terms that redaction keeps.
enum Target {
    /// A row of one profile's functions, or that function's library.
    Row { side: usize, row: usize, is_library: bool },
    /// A name of our own, such as `[other code]`.
    Placeholder(FunctionRef),
}

impl Renaming {
    pub fn new(profiles: &[Profile], references: &[FunctionRef]) -> Renaming {
        let catalog = Catalog::new(&Vec::from_iter(profiles), &[]);
        let locate = |reference: &FunctionRef| {
            let wanted = *catalog.resolve(reference).first()?;
            if catalog[wanted].module.is_empty() {
                return Some(Target::Placeholder(catalog.info(wanted, false).reference()));
            }
            catalog.of_profile.iter().enumerate().find_map(|(side, functions)| {
                let row = functions.iter().position(|&it| it == wanted || catalog[it].library == wanted)?;
                Some(Target::Row { side, row, is_library: functions[row] != wanted })
            })
        };
        Renaming(references.iter().map(locate).collect())
    }

    /// The references in the same profiles, now that those are redacted. None for one that they never had.
    pub fn references(&self, profiles: &[Profile]) -> Vec<Option<FunctionRef>> {
        let catalog = Catalog::new(&Vec::from_iter(profiles), &[]);
        let name = |target: &Target| match *target {
            Target::Row { side, row, is_library } => {
                let function = catalog.of_profile[side][row];
                catalog.info(if is_library { catalog[function].library } else { function }, false).reference()
            }
            Target::Placeholder(ref reference) => reference.clone(),
        };
        self.0.iter().map(|target| target.as_ref().map(name)).collect()
    }
}
