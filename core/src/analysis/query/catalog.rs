//! The functions that views show, each with a name and module that no other has.
//!
//! A profile's functions that share both become one, so merged runs add up, and a baseline's
//! functions join those of the profile that they are compared with.

use std::borrow::Cow;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::names;
use super::ownership::{OTHER_CODE, OwnRule, own_functions};
use super::pattern::{Closeness, Pattern, closest};
use crate::analysis::text::printable;
use crate::events::{Identity, ModuleKind, base_name};
use crate::profile::{FunctionId, FunctionName, Labels, Profile};

/// Names functions in a way that outlives the tables of one profile.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct FunctionRef {
    pub name: String,
    /// A base name. Without it, `name` is a pattern as a user types one. The page always gives it.
    #[cfg_attr(feature = "typescript", ts(type = "string"))]
    pub module: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct FunctionInfo {
    pub name: String,
    pub module: String,
    /// Without template and generic arguments.
    pub short: String,
    pub kernel: bool,
    /// Whether it is the user's own code.
    pub own: bool,
    /// Whether the request's search finds it.
    pub matches: bool,
}

impl FunctionRef {
    pub fn pattern(text: &str) -> FunctionRef {
        FunctionRef { name: text.into(), module: None }
    }
}

impl FunctionInfo {
    pub fn reference(&self) -> FunctionRef {
        FunctionRef { name: self.name.clone(), module: Some(self.module.clone()) }
    }
}

/// An index into a `Catalog`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Func(pub u32);

impl Func {
    /// Above every outermost function, and never shown.
    pub const ROOT: Func = Func(0);
    /// Holds the samples that have no frames, or none left.
    pub const NO_FRAMES: Func = Func(1);
    /// Holds the samples without any of the user's code, when only that is shown.
    pub const OTHER_CODE: Func = Func(2);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

pub struct Entry {
    /// The label that is shown.
    pub name: String,
    /// The function's own name and signature, where its label is not just that.
    identity: Option<FunctionName>,
    pub module: String,
    /// What stands for the whole module when that is collapsed.
    pub library: Func,
    pub kernel: bool,
    pub own: bool,
    /// Whether it is an interpreter's own native code.
    pub interprets: bool,
    /// Of the name and module, and the same on every machine.
    pub hash: u64,
}

impl Entry {
    /// By its label, its own name or its signature.
    pub fn closeness(&self, pattern: &Pattern) -> Option<Closeness> {
        let (name, signature) = match &self.identity {
            Some(FunctionName::Known { name, signature }) => (Some(name), signature.as_ref()),
            _ => (None, None),
        };
        let names = name.into_iter().filter(|name| **name != self.name).chain([&self.name]);
        let by_signature = signature.and_then(|signature| pattern.closeness_to_signature(signature));
        names.filter_map(|name| pattern.closeness(name)).chain(by_signature).min()
    }

    fn is_named(&self, text: &str) -> bool {
        matches!(&self.identity, Some(FunctionName::Known { name, signature })
            if name == text || signature.as_deref() == Some(text))
    }
}

pub struct Catalog {
    pub entries: Vec<Entry>,
    /// For each profile, by `FunctionId`.
    pub of_profile: Vec<Vec<Func>>,
    by_hash: FxHashMap<u64, Func>,
}

impl std::ops::Index<Func> for Catalog {
    type Output = Entry;

    fn index(&self, function: Func) -> &Entry {
        &self.entries[function.index()]
    }
}

impl Catalog {
    /// Profiles after the first are baselines.
    pub fn new(profiles: &[&Profile], ownership: &[OwnRule]) -> Catalog {
        let mut catalog =
            Catalog { entries: Vec::new(), of_profile: Vec::new(), by_hash: FxHashMap::default() };
        for name in ["[all]", "[no frames]", OTHER_CODE] {
            catalog.intern(name, "", None, false);
        }
        let naming = Naming::new(profiles);
        // A baseline's program may have had another file name, so its functions also match by name alone.
        let mut by_name = FxHashMap::default();
        let earlier_modules: FxHashSet<&str> =
            profiles.iter().skip(1).flat_map(|it| &it.modules).map(|info| info.module.base_name()).collect();
        for (side, profile) in profiles.iter().enumerate() {
            let (own, interprets) = (own_functions(profile, ownership), profile.interpreter_functions());
            // A baseline may lack the lines that show whose a function is, so the profile's verdicts stand.
            let judged = if side > 0 { catalog.len() } else { 0 };
            let libraries: Vec<Func> = (profile.modules.iter().map(|info| &info.module))
                .map(|module| {
                    let name = module.base_name();
                    catalog.intern(&library_name(name), name, None, module.kind == ModuleKind::Kernel)
                })
                .collect();
            let functions = profile.functions.iter().enumerate().map(|(index, function)| {
                let name = naming.name(profile, FunctionId(index as u32));
                // A file that was shared with only the user's code has this as a function.
                if name == OTHER_CODE {
                    return Func::OTHER_CODE;
                }
                let library = libraries[function.module.0 as usize];
                catalog.entries[library.index()].own |= own[index] && library.index() >= judged;
                let (module, kernel) = (profile[function.module].module.base_name(), catalog[library].kernel);
                let moved = (side > 0 && catalog.get(&name, module).is_none())
                    .then(|| by_name.get(&(name.clone(), kernel)).copied())
                    .flatten();
                let id = moved.unwrap_or_else(|| catalog.intern(&name, module, Some(library), kernel));
                let entry = &mut catalog.entries[id.index()];
                entry.own |= own[index] && id.index() >= judged;
                entry.interprets |= interprets[index];
                if matches!(&function.name, FunctionName::Known { name, signature } if *name != entry.name || signature.is_some()) {
                    entry.identity = Some(function.name.clone());
                }
                if side + 1 < profiles.len() {
                    // Of namesakes, as `_start` has one in the loader, that of the renamed file is meant.
                    let known = by_name.entry((name, kernel)).or_insert(id);
                    *known = if earlier_modules.contains(module) { *known } else { id };
                }
                id
            });
            let functions = functions.collect();
            catalog.of_profile.push(functions);
        }
        catalog
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn all(&self) -> impl Iterator<Item = Func> + Clone + use<> {
        (0..self.len() as u32).map(Func)
    }

    /// The functions that a reference means.
    pub fn resolve(&self, reference: &FunctionRef) -> Vec<Func> {
        self.resolve_among(reference, |function| {
            reference.module.is_some() || self[function].library != function
        })
    }

    pub fn resolve_among(&self, reference: &FunctionRef, allowed: impl Fn(Func) -> bool) -> Vec<Func> {
        let FunctionRef { name, module } = reference;
        let Some(module) = module else {
            let pattern = Pattern::new(name, true);
            return closest(
                self.all().filter(|&id| allowed(id)).map(|id| (id, self[id].closeness(&pattern))),
            );
        };
        // The reference may be older than the binary or baseline that made the label longer.
        let is_meant = |id: &Func| self[*id].module == *module && self[*id].is_named(name);
        let found =
            self.get(name, module).map_or_else(|| self.all().filter(is_meant).collect(), |id| vec![id]);
        found.into_iter().filter(|&id| allowed(id)).collect()
    }

    /// The libraries of the functions that a reference means, or those whose name it matches.
    pub fn resolve_libraries(&self, reference: &FunctionRef) -> Vec<Func> {
        match &reference.module {
            Some(module) => self.get(&library_name(module), module).into_iter().collect(),
            None => {
                let pattern = Pattern::new(base_name(&reference.name), true);
                let libraries = self.all().filter(|&id| self[id].library == id);
                closest(libraries.map(|id| (id, pattern.closeness(&self[id].module))))
            }
        }
    }

    /// A flag for every function, set for the chosen ones.
    pub fn mask(&self, chosen: &[Func]) -> Vec<bool> {
        let mut mask = vec![false; self.len()];
        chosen.iter().for_each(|function| mask[function.index()] = true);
        mask
    }

    pub fn info(&self, function: Func, matches: bool) -> FunctionInfo {
        let Entry { name, module, kernel, own, .. } = &self[function];
        let short = printable(&names::shorten(name));
        FunctionInfo {
            name: name.clone(),
            module: module.clone(),
            short,
            kernel: *kernel,
            own: *own,
            matches,
        }
    }

    fn get(&self, name: &str, module: &str) -> Option<Func> {
        self.by_hash.get(&hash(name, module)).copied()
    }

    fn intern(&mut self, name: &str, module: &str, library: Option<Func>, kernel: bool) -> Func {
        let hash = hash(name, module);
        *self.by_hash.entry(hash).or_insert_with(|| {
            let id = Func(self.entries.len() as u32);
            let library = library.unwrap_or(id);
            self.entries.push(Entry {
                name: name.into(),
                identity: None,
                module: module.into(),
                library,
                kernel,
                own: false,
                interprets: false,
                hash,
            });
            id
        })
    }
}

/// Chooses names that tell namesakes apart and, when comparing, that survive a rebuild.
struct Naming<'a> {
    comparing: bool,
    labels: Labels<'a>,
    /// The builds that every profile has, whose addresses can therefore be compared.
    shared_builds: FxHashSet<&'a Identity>,
}

impl<'a> Naming<'a> {
    fn new(profiles: &[&'a Profile]) -> Self {
        let builds = |profile: &&'a Profile| -> FxHashSet<_> {
            profile.modules.iter().map(|info| &info.module.identity).collect()
        };
        let mut shared_builds = profiles.iter().map(builds).reduce(|a, b| &a & &b).unwrap_or_default();
        shared_builds.remove(&Identity::Unknown);
        Naming { comparing: profiles.len() > 1, labels: Labels::of(profiles), shared_builds }
    }

    fn name(&self, profile: &'a Profile, id: FunctionId) -> Cow<'a, str> {
        let module = &profile[profile[id].module].module;
        // Hidden kernel code has no address in its label that a rebuild could move.
        let is_unknown = matches!(profile[id].name, FunctionName::Unknown { .. })
            && profile.function_label(id) != module.base_name();
        match self.labels.label(profile, id) {
            label if !self.comparing => label,
            _ if is_unknown && !self.shared_builds.contains(&module.identity) => {
                format!("{}+?", module.base_name()).into()
            }
            label if let Some(name) = names::lasting_javascript(&label) => name.into(),
            Cow::Borrowed(name) => names::without_clone_suffix(name).into(),
            label => label,
        }
    }
}

/// Not the module's bare name, which one of its functions may have too.
fn library_name(module: &str) -> String {
    format!("{module} (library)")
}

/// FNV-1a. Keys made from it travel in links, so it cannot depend on the platform or on a release.
fn hash(name: &str, module: &str) -> u64 {
    let bytes = name.bytes().chain([0xff]).chain(module.bytes());
    bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}
