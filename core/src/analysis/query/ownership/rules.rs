//! The user's own word on whose some code is.

use regex_lite::Regex;
use serde::{Deserialize, Serialize};

use super::namespaces::{defining_path, home_of, is_toolchain_name};
use super::places::{Sources, is_toolchain_path};
use crate::analysis::query::pattern::{Closeness, Pattern};
use crate::profile::{Function, FunctionId, FunctionName, Profile};

/// Of several rules that cover a function, the last decides.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct OwnRule {
    pub own: bool,
    /// Without one, `name` is a pattern as a user types it: `*` stands for any text, and it means the first
    /// scope in which it covers anything.
    pub scope: Option<OwnScope>,
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum OwnScope {
    /// Or a crate, a package, a type.
    Namespace,
    Module,
    Function,
    /// Whole parts of the path of a source file or a module.
    Path,
}

impl OwnRule {
    pub(super) fn covered(&self, profile: &Profile, sources: &Sources) -> Vec<FunctionId> {
        // A Rust program is named after its crate, and the crate is the likelier meaning.
        let scopes = [OwnScope::Namespace, OwnScope::Module, OwnScope::Function, OwnScope::Path];
        let scopes = scopes.into_iter().filter(|&scope| self.scope.is_none_or(|own| own == scope));
        let mut covered = scopes.filter_map(|scope| self.covered_as(scope, profile, sources));
        covered.find(|functions| !functions.is_empty()).unwrap_or_default()
    }

    fn covered_as(&self, scope: OwnScope, profile: &Profile, sources: &Sources) -> Option<Vec<FunctionId>> {
        let regex = self.regex(scope)?;
        let modules = profile.modules.iter().map(|info| match scope {
            OwnScope::Module => regex.is_match(info.module.base_name()),
            OwnScope::Path => regex.is_match(&info.module.path),
            OwnScope::Namespace | OwnScope::Function => false,
        });
        let modules: Vec<bool> = modules.collect();
        let files: Vec<bool> =
            profile.files.iter().map(|file| scope == OwnScope::Path && regex.is_match(&file.path)).collect();
        let typed = self.scope.is_none().then(|| Pattern::new(&self.name, false));
        let is_covered = |&id: &FunctionId| {
            let (function, home) = (&profile[id], sources.home(id));
            // A module of the user's still holds pieces of the standard library.
            let is_toolchain = || {
                has_toolchain_name(function)
                    || home.is_some_and(|file| is_toolchain_path(&profile[file].path))
            };
            match scope {
                OwnScope::Namespace => regex.is_match(defining_path(&profile.function_label(id))),
                OwnScope::Function => {
                    let label = profile.function_label(id);
                    regex.is_match(&label)
                        || typed.as_ref().is_some_and(|typed| names(typed, &label, function))
                }
                _ if home.is_some_and(|file| files[file.0 as usize]) => true,
                _ => modules[function.module.0 as usize] && !(self.own && is_toolchain()),
            }
        };
        Some((0..profile.functions.len() as u32).map(FunctionId).filter(is_covered).collect())
    }

    fn regex(&self, scope: OwnScope) -> Option<Regex> {
        let name = match self.scope {
            Some(_) => regex_lite::escape(&self.name),
            None => {
                let name = self.name.trim().trim_start_matches("./").trim_end_matches(['/', ':']);
                regex_lite::escape(name).replace(r"\*", ".*")
            }
        };
        let pattern = match scope {
            // A dot before a digit or a file's ending leads to no member: `libz.so.1+0x1f0` is in no package.
            OwnScope::Namespace => format!(r"^{name}(::|/|<|\.($|[^s\d]|s[^o]|so\w))"),
            OwnScope::Module if self.scope.is_none() => format!(r"^{name}($|\.so|[.-]\d)"),
            OwnScope::Module | OwnScope::Function => format!("^{name}$"),
            OwnScope::Path => format!("(^|/){name}($|/)"),
        };
        Regex::new(&pattern).ok().filter(|_| !name.is_empty())
    }
}

/// What a rule could name in order to cover a function, from the narrowest to the widest.
pub fn scopes_of(profile: &Profile, id: FunctionId) -> Vec<(OwnScope, String)> {
    let label = profile.function_label(id);
    let is_named = matches!(profile[id].name, FunctionName::Known { .. });
    let path = Sources::new(profile).home(id).map(|file| profile[file].path.as_str());
    let scopes = [
        (OwnScope::Function, Some(&*label)),
        (OwnScope::Path, path),
        (OwnScope::Path, path.and_then(|path| Some(path.rsplit_once('/')?.0))),
        (OwnScope::Namespace, home_of(&label).filter(|_| is_named)),
        (OwnScope::Module, Some(profile[profile[id].module].module.base_name())),
    ];
    let known = scopes.into_iter().filter_map(|(scope, name)| Some((scope, name?.to_owned())));
    known.filter(|(_, name)| !name.is_empty()).collect()
}

/// Whether it is the function's name as a report shows it, or its last parts. A mere piece would take in too much.
fn names(typed: &Pattern, label: &str, function: &Function) -> bool {
    let is_close = |name: &str| typed.closeness(name).is_some_and(|closeness| closeness <= Closeness::Tail);
    let FunctionName::Known { name, signature } = &function.name else { return false };
    let has_signature = signature.as_ref().is_some_and(|it| typed.closeness_to_signature(it).is_some());
    is_close(label) || is_close(name) || has_signature
}

fn has_toolchain_name(function: &Function) -> bool {
    matches!(&function.name, FunctionName::Known { name, signature } if is_toolchain_name(name, signature.is_some()))
}
