//! The option of every command that writes a profile for others.

use unspool_core::profile::Profile;
use unspool_core::share;

#[derive(clap::Args)]
#[group(skip)]
pub struct Redaction {
    /// Keep no text but the names of functions, programs and files
    #[arg(long)]
    pub redact: bool,
}

impl Redaction {
    pub fn apply(&self, profile: Profile) -> Profile {
        if !self.redact {
            return profile;
        }
        // The numbers that stand for names should not count what a filter left out.
        let mut profiles = [share::compact(&profile)];
        share::redact(&mut profiles);
        let [redacted] = profiles;
        redacted
    }
}
