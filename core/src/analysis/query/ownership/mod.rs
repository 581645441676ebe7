//! Tells the user's own code from the system's and from libraries compiled into it.
//!
//! The first of these to know decides: the user's rules, the verdict that came with a shared file, where the
//! module lies, where the source file lies, and the function's crate, package or namespace.

mod namespaces;
mod places;
mod rules;

pub use namespaces::library_of_name;
pub use places::{is_distributed, is_own_module, is_own_path};
pub use rules::{OwnRule, OwnScope, scopes_of};

use crate::profile::{FunctionId, FunctionName, Profile};
use namespaces::Namespaces;
use places::Sources;

/// Stands for all the code that is not the user's.
pub const OTHER_CODE: &str = "[other code]";

/// By `FunctionId`.
pub fn own_functions(profile: &Profile, rules: &[OwnRule]) -> Vec<bool> {
    let sources = Sources::new(profile);
    let mut own = by_evidence(profile, &sources);
    for rule in rules {
        rule.covered(profile, &sources).into_iter().for_each(|id| own[id.0 as usize] = rule.own);
    }
    own
}

/// Writes each verdict into the profile, since filters and redaction remove what it rests on.
pub fn settle_ownership(profile: &mut Profile, rules: &[OwnRule]) {
    let verdicts = own_functions(profile, rules);
    profile.functions.iter_mut().zip(verdicts).for_each(|(function, own)| function.own = Some(own));
}

/// The rules that cover none of the profile's functions.
pub fn idle_rules<'a>(profile: &Profile, rules: &'a [OwnRule]) -> Vec<&'a OwnRule> {
    let sources = Sources::new(profile);
    rules.iter().filter(|rule| rule.covered(profile, &sources).is_empty()).collect()
}

fn by_evidence(profile: &Profile, sources: &Sources) -> Vec<bool> {
    let (modules, namespaces) = (places::own_modules(profile), Namespaces::of_each_module(profile));
    let interprets = profile.interpreter_functions();
    let judged = profile.functions.iter().zip(0..).map(|(function, id)| {
        let module = function.module.0 as usize;
        let by_name = || match &function.name {
            _ if profile[function.module].module.is_interpreted() => function.file.is_some(),
            FunctionName::Known { name, signature } => namespaces[module].is_own(name, signature.is_some()),
            FunctionName::Unknown { .. } => true,
        };
        let may_be_own = modules[module] && !interprets[id as usize];
        function.own.unwrap_or_else(|| may_be_own && sources.is_own(FunctionId(id)).unwrap_or_else(by_name))
    });
    judged.collect()
}
