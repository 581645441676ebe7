//! The profile that is open, with its baseline, and the naming of it again when files have been added.

use unspool_core::analysis::Analysis;
use unspool_core::binary::Pool;
use unspool_core::load::{self, NewNames, Options, Progress, Renamer};
use unspool_core::profile::Profile;
use unspool_core::source::Source;

pub struct Opened {
    /// The profile's, and then the baseline's.
    pub origins: Vec<Origin>,
    pub analysis: Analysis,
    /// Those that it was made with.
    pub binaries: Pool,
}

pub struct Origin {
    pub source: Source,
    renamer: Option<Renamer>,
}

impl Opened {
    /// The error names the file.
    pub fn load(
        sources: Vec<Source>,
        binaries: &Pool,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Opened, String> {
        let (mut origins, mut profiles) = (Vec::new(), Vec::new());
        for source in sources {
            let (profile, renamer) =
                load::open_for_renaming(&source, binaries, &Options::default(), progress)
                    .map_err(|error| format!("{}: {error}", source.name()))?;
            profiles.push(profile);
            origins.push(Origin { source, renamer });
        }
        Ok(Opened::new(origins, profiles, binaries))
    }

    /// None unless the binaries change only names.
    pub fn new_names(&self, binaries: &Pool, progress: &mut dyn FnMut(Progress)) -> Option<Vec<NewNames>> {
        let profiles = [self.analysis.profile()].into_iter().chain(self.analysis.baseline_profile());
        let names = |(Origin { source, renamer }, profile): (&Origin, &Profile)| {
            renamer.as_ref()?.names(profile, source, binaries, &Options::default(), progress)
        };
        self.origins.iter().zip(profiles).map(names).collect()
    }

    pub fn renamed(self, names: Vec<NewNames>, binaries: &Pool) -> Opened {
        let mut profiles = self.analysis.into_profiles();
        names.into_iter().zip(&mut profiles).for_each(|(names, profile)| names.give_to(profile));
        Opened::new(self.origins, profiles, binaries)
    }

    fn new(origins: Vec<Origin>, mut profiles: Vec<Profile>, binaries: &Pool) -> Opened {
        let profile = profiles.remove(0);
        Opened {
            origins,
            analysis: Analysis::new(profile, profiles.pop()).for_page(),
            binaries: binaries.clone(),
        }
    }
}
