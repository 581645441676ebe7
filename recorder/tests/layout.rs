//! Holds the source to the layout that docs/architecture.md describes.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// For each file or folder directly inside a folder, the others there that it imports.
type Imports = BTreeMap<String, BTreeSet<String>>;

#[test]
fn each_part_imports_only_from_the_layers_below_it() {
    let core = "table < address memory source < events < spaces < binary profile < interpreter spool < unwind < symbols \
                < import < analysis < export share < load < api";
    for (folder, layers) in [
        ("core/src", core),
        ("core/src/analysis", "commands text < query < diagnosis sources < answers"),
        ("recorder/src", "musl terminal < files < push < capture < commands < cli"),
        ("www/src", "worker < text < files < state < ui < graph < code timeline < views < shell"),
    ] {
        let layer = |part: &str| {
            let found = layers.split('<').position(|layer| layer.split_whitespace().any(|name| name == part));
            found.unwrap_or_else(|| panic!("{folder}/{part} has no place in the layout"))
        };
        for (part, imported) in imports(folder) {
            let own = layer(&part);
            let above: Vec<_> = imported.iter().filter(|other| layer(other) >= own).collect();
            assert!(above.is_empty(), "{folder}/{part} may not import {above:?}");
        }
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let analysis = ["query", "diagnosis", "answers"].map(|part| format!("core/src/analysis/{part}"));
    for folder in analysis.iter().map(String::as_str).chain(["recorder/src/capture"]) {
        let mut left = imports(folder);
        while let Some(leaf) =
            left.keys().find(|part| left[*part].iter().all(|other| !left.contains_key(other))).cloned()
        {
            left.remove(&leaf);
        }
        assert!(left.is_empty(), "there is a circle in {folder}, among {left:?}");
    }
}

fn imports(folder: &str) -> Imports {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(folder);
    let modules = folder.split('/').skip(2).map(|module| format!("{module}::")).collect::<String>();
    let mut imports = Imports::new();
    for file in source_files(&path) {
        let inside = file.strip_prefix(&path).unwrap().with_extension("");
        let steps: Vec<_> = inside.iter().map(|step| step.to_str().unwrap()).collect();
        if steps.contains(&"tests") || ["lib", "main", "mod"].contains(&steps[0]) {
            continue;
        }
        let text = fs::read_to_string(&file).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let prefixes = if file.extension().unwrap() == "rs" {
            let depth = steps.iter().filter(|step| **step != "mod").count();
            vec![format!("crate::{modules}"), "super::".repeat(depth)]
        } else {
            vec![format!("\"{}", "../".repeat(steps.len() - 1))]
        };
        let names = prefixes.iter().flat_map(|prefix| names_after(prefix, code));
        imports.entry(steps[0].into()).or_default().extend(names.filter(|name| name != steps[0]));
    }
    let parts: BTreeSet<_> = imports.keys().cloned().collect();
    imports.values_mut().for_each(|imported| imported.retain(|name| parts.contains(name)));
    assert!(imports.values().any(|imported| !imported.is_empty()), "no imports were found in {folder}");
    imports
}

/// The name that follows each occurrence of `prefix`, or all the names in the braces that follow it.
fn names_after(prefix: &str, code: &str) -> Vec<String> {
    let is_in_name = |c: char| c.is_alphanumeric() || c == '_';
    let mut names = Vec::new();
    for rest in code.split(prefix).skip(1) {
        let list = rest.strip_prefix('{').map(|list| list.split('}').next().unwrap());
        let paths: Vec<&str> = list.map_or(vec![rest], |list| list.split(',').collect());
        names.extend(
            paths.iter().map(|path| path.trim_start().chars().take_while(|&c| is_in_name(c)).collect()),
        );
    }
    names
}

fn source_files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let is_source =
        |path: &PathBuf| path.extension().is_some_and(|it| it == "rs" || it == "ts" || it == "tsx");
    paths
        .flat_map(|path| if path.is_dir() { source_files(&path) } else { vec![path] })
        .filter(is_source)
        .collect()
}
