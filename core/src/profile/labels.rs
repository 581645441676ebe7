//! Spells functions: by name, and with as much more as it takes to tell namesakes apart.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::{Function, FunctionId, FunctionName, Profile};
use crate::events::Identity;

/// Rust's files have names such as `mod.rs` and `src/lib.rs`, which say nothing alone.
const PARTS_OF_RUST_PATH: u8 = 3;

/// What a function's label shows beside its name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Detail {
    pub signature: bool,
    /// How many of the last parts of its file's path.
    pub path_parts: u8,
}

#[derive(Default)]
pub struct Labels<'a> {
    /// The detail of each name that needs any.
    of_name: FxHashMap<&'a str, Detail>,
    /// By name and file name, the parts of its path that a Python function needs. Every `__init__.py` has a
    /// `<module>`, and that of `app.py` must not get a folder for their sake, which differs by checkout.
    of_python: FxHashMap<(&'a str, &'a str), u8>,
}

/// How a profile tells functions of one name apart.
#[derive(Clone, Copy, PartialEq)]
enum Way<'a> {
    None,
    AddressIn(&'a Identity),
    File,
}

impl<'a> Labels<'a> {
    /// A name is spelled alike in all the profiles, and with the detail that any one of them needs.
    pub fn of(profiles: &[&'a Profile]) -> Self {
        let mut labels = Labels::default();
        for profile in profiles {
            let functions = Vec::from_iter(profile.functions.iter().map(|function| (*profile, function)));
            labels.add_overloads(&functions);
            labels.add_namesakes(&functions);
        }
        if profiles.len() > 1 {
            labels.add_namesakes_across_runs(profiles);
        }
        labels.add_namesakes_across_builds(profiles);
        if profiles.len() > 1 {
            labels.join_unevenly_known(profiles);
        }
        labels
    }

    pub fn label(&self, profile: &'a Profile, id: FunctionId) -> Cow<'a, str> {
        let function = &profile[id];
        let detail = self.detail(profile, function);
        let name = match &function.name {
            FunctionName::Known { signature: Some(signature), .. } if detail.signature => signature.into(),
            _ => profile.function_label(id),
        };
        match function.file.filter(|_| detail.path_parts > 0) {
            Some(file) if is_address(&profile[file].path) => format!("{name} {}", profile[file].path).into(),
            Some(file) => format!("{name} ({})", path_tail(&profile[file].path, detail.path_parts)).into(),
            None => name,
        }
    }

    pub fn detail(&self, profile: &Profile, function: &Function) -> Detail {
        let mut detail =
            function.known_name().and_then(|name| self.of_name.get(name)).copied().unwrap_or_default();
        if let Some(&parts) = python_key(profile, function).and_then(|key| self.of_python.get(&key)) {
            detail.path_parts = detail.path_parts.max(parts);
        }
        detail
    }

    fn add_overloads(&mut self, functions: &[(&'a Profile, &'a Function)]) {
        let mut first_signatures = FxHashMap::default();
        for &(profile, function) in functions {
            let FunctionName::Known { name, signature } = &function.name else { continue };
            let is_overload =
                signature.as_ref().is_some_and(|own| *first_signatures.entry(name).or_insert(own) != own);
            self.require(name, Detail { signature: is_overload, path_parts: 0 });
            self.require_parts(name, python_key(profile, function), function.detail.path_parts);
            self.require(name, Detail { path_parts: 0, ..function.detail });
        }
    }

    fn add_namesakes(&mut self, functions: &[(&'a Profile, &'a Function)]) {
        // By module, since two builds of one function may come from different folders.
        let mut paths = FxHashMap::<_, Vec<&str>>::default();
        for &(profile, function) in functions {
            if let (FunctionName::Known { name, signature }, Some(file)) = (&function.name, function.file) {
                let module = &profile[function.module].module;
                let key = (&module.path, &module.identity, name, signature, python_key(profile, function));
                paths.entry(key).or_default().push(&profile[file].path);
            }
        }
        for ((_, _, name, _, python_key), paths) in paths {
            self.require_parts(name, python_key, parts_that_tell_apart(paths));
        }
    }

    /// Each run of one build may have sampled only one of two namesakes.
    fn add_namesakes_across_runs(&mut self, profiles: &[&'a Profile]) {
        let mut builds = FxHashMap::<_, Vec<_>>::default();
        for &profile in profiles {
            for function in &profile.functions {
                let build = &profile[function.module].module.identity;
                builds.entry(build).or_default().push((profile, function));
            }
        }
        builds.remove(&Identity::Unknown);
        for mut functions in builds.into_values() {
            self.add_overloads(&functions);
            // The numbers that redaction puts for folders hold only within one profile.
            functions.retain(|(profile, function)| profile[function.module].module.path.contains('/'));
            self.add_namesakes(&functions);
        }
    }

    /// Each build may have sampled only one of two namesakes. Folders differ by build, so file names decide.
    fn add_namesakes_across_builds(&mut self, profiles: &[&'a Profile]) {
        let mut first_files = FxHashMap::default();
        for profile in profiles {
            for function in &profile.functions {
                let (FunctionName::Known { name, signature }, Some(file)) = (&function.name, function.file)
                else {
                    continue;
                };
                let (module, file) =
                    (profile[function.module].module.base_name(), path_tail(&profile[file].path, 1));
                if *first_files.entry((module, name, signature)).or_insert(file) != file {
                    self.require(name, Detail { signature: false, path_parts: least_parts(file) });
                }
            }
        }
    }

    /// Where one profile cannot tell namesakes apart as another does, their sum is all that can be compared.
    fn join_unevenly_known(&mut self, profiles: &[&'a Profile]) {
        let mut first_ways = FxHashMap::default();
        for profile in profiles {
            let mut ways = FxHashMap::<&str, Way>::default();
            for function in &profile.functions {
                if let FunctionName::Known { name, .. } = &function.name
                    && self.of_name.contains_key(name.as_str())
                {
                    let way = match function.file {
                        Some(file) if is_address(&profile[file].path) => {
                            Way::AddressIn(&profile[function.module].module.identity)
                        }
                        Some(_) => Way::File,
                        None => ways.get(name.as_str()).copied().unwrap_or(Way::None),
                    };
                    ways.insert(name, way);
                }
            }
            for (name, way) in ways {
                if *first_ways.entry(name).or_insert(way) != way {
                    self.of_name.entry(name).or_default().path_parts = 0;
                }
            }
        }
    }

    fn require_parts(&mut self, name: &'a str, python_key: Option<(&'a str, &'a str)>, mut path_parts: u8) {
        if let Some(key) = python_key.filter(|_| path_parts > 1) {
            let parts = self.of_python.entry(key).or_default();
            (*parts, path_parts) = (path_parts.max(*parts), 1);
        }
        self.require(name, Detail { signature: false, path_parts });
    }

    fn require(&mut self, name: &'a str, least: Detail) {
        if least != Detail::default() {
            let detail = self.of_name.entry(name).or_default();
            detail.signature |= least.signature;
            detail.path_parts = detail.path_parts.max(least.path_parts);
        }
    }
}

fn python_key<'a>(profile: &'a Profile, function: &'a Function) -> Option<(&'a str, &'a str)> {
    let file = function.file.filter(|_| profile[function.module].module.is_interpreted())?;
    Some((function.known_name()?, path_tail(&profile[file].path, 1)))
}

/// Zero if they are all one file.
fn parts_that_tell_apart(mut paths: Vec<&str>) -> u8 {
    let parts = |path| str::rsplit(path, '/').take_while(|part| *part != "..");
    paths.sort_by(|a, b| parts(*a).cmp(parts(*b)));
    let differences = paths.windows(2).filter_map(|pair| {
        let (first, second) = (pair[0], pair[1]);
        let shared = parts(first).zip(parts(second)).take_while(|(a, b)| a == b).count();
        // A relative path says nothing of the folders above it, unless the other starts from the same one.
        let has_other_start = first.contains("../") || first.starts_with('/') != second.starts_with('/');
        let is_same = first == second || shared == parts(first).count() && has_other_start;
        (!is_same).then(|| u8::try_from(shared + 1).unwrap_or(u8::MAX).max(least_parts(first)))
    });
    differences.max().unwrap_or(0)
}

/// Where nothing tells a function's file, its address, such as `@0x1140`, stands for it.
fn is_address(path: &str) -> bool {
    path.starts_with("@0x")
}

fn least_parts(path: &str) -> u8 {
    if path.ends_with(".rs") { PARTS_OF_RUST_PATH } else { 1 }
}

/// So many of its last parts.
pub fn path_tail(path: &str, parts: u8) -> &str {
    let slash = path.rmatch_indices('/').nth(usize::from(parts) - 1);
    slash.map_or(path, |(at, _)| &path[at + 1..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_has_no_more_of_a_path_than_it_needs() {
        let shown = |paths: &[&str]| parts_that_tell_apart(paths.to_vec());
        assert_eq!(shown(&["/app/first.c", "/app/second.c"]), 1);
        assert_eq!(shown(&["/app/a/util.c", "/app/main.c", "/app/b/util.c"]), 2);
        assert_eq!(shown(&["/app/src/a.rs", "/app/src/b.rs"]), 3);
        assert_eq!(shown(&["/app/include/list.h", "../include/list.h", "/app/include/list.h"]), 0);
        assert_eq!(shown(&["util.c", "lib/util.c"]), 2);
        assert_eq!(shown(&["util.c", "/app/util.c"]), 0);
        assert_eq!([path_tail("/app/a/util.c", 2), path_tail("util.c", 2)], ["a/util.c", "util.c"]);
    }
}
