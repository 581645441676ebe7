//! The names of Go, D and OCaml, set against what their own tools say.

use std::collections::BTreeSet;
use std::sync::Arc;

use unspool_core::address::ElfAddr;
use unspool_core::binary::{ModuleFiles, NoFiles, SymbolTable};
use unspool_core::symbols::function_name;

use super::{Subject, built, name_of, open_elf};
use crate::case::{go_cache, new_go};
use crate::support::{Scratch, repository};

/// The share of the Go functions in `whole` that the stripped `app` names. It may name none wrongly.
fn share_named(scratch: &Scratch, build: &str) -> f64 {
    let table =
        SymbolTable::new(&ModuleFiles::of_binary("app", Arc::new(open_elf(scratch, "app")), &NoFiles));
    let listing = scratch.shell("nm --defined-only --print-size whole");
    let functions = listing.lines().filter_map(|line| match line.split(' ').collect::<Vec<_>>()[..] {
        // The table shortens the names of generic functions, and spells some signs otherwise.
        [start, _, "t" | "T", name] if name.starts_with("runtime.") && !name.contains('[') => {
            Some((ElfAddr(u64::from_str_radix(start, 16).unwrap()), name.trim_end_matches(".abi0")))
        }
        _ => None,
    });
    let (mut count, mut named) = (0, 0);
    for (start, name) in functions.filter(|(_, name)| !["runtime.text", "runtime.etext"].contains(name)) {
        count += 1;
        if let Some(symbol) = table.lookup(start) {
            assert_eq!((symbol.start, &*symbol.name.replace('·', ".")), (start, name), "{build}");
            named += 1;
        }
    }
    assert!(count > 500, "{build}");
    f64::from(named) / f64::from(count)
}

fn check_stripped_go(setup: &str) {
    let scratch = built("");
    let behead = repository("recorder/tests/cases/no-section-headers/behead.py");
    for build in [
        "-ldflags=-w chain.go",
        "-ldflags=-w with_c.go",
        "-ldflags=-w -buildmode=pie chain.go",
        "-ldflags=-w -buildmode=pie with_c.go",
        "-ldflags='-w -extldflags=-fuse-ld=lld' -buildmode=pie with_c.go",
    ] {
        scratch.shell(&format!("{setup} CGO_ENABLED=1 CC=gcc go build -o whole {build}; strip -o app whole"));
        assert_eq!(share_named(&scratch, build), 1.0, "{build}");
        scratch.shell(&format!("python3 '{}'", behead.display()));
        assert_eq!(share_named(&scratch, build), 1.0, "{build}, without section headers");
    }
}

#[test]
fn the_systems_go_keeps_its_names_however_it_is_linked() {
    check_stripped_go(&go_cache());
}

#[test]
fn the_newest_go_keeps_its_names_however_it_is_linked() {
    check_stripped_go(&new_go());
}

#[test]
fn a_go_table_whose_start_is_not_proven_gives_no_names() {
    let build = "CGO_ENABLED=1 CC=gcc go build -ldflags=-w -o whole with_c.go; strip -o app whole";
    let scratch = built(&format!("{} {build}", new_go()));
    let start_of_code = open_elf(&scratch, "app").section_header(".go.module").unwrap().offset + 22 * 8;
    let mut bytes = scratch.read("app");
    bytes[start_of_code as usize] ^= 0x40;
    scratch.write("app", bytes);
    assert_eq!(share_named(&scratch, build), 0.0);
}

/// The identifiers outside all brackets. A template and its member of one name count once.
fn outermost_names(demangled: &str) -> Vec<String> {
    let mut depth = 0;
    let outside = demangled.chars().filter(|&c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth == 0 && c != ')' && c != '!'
    });
    let outside: String = outside.collect();
    let mut names: Vec<_> =
        outside.split('.').map(|name| name.split(' ').next().unwrap().to_owned()).collect();
    names.dedup();
    names
}

#[test]
fn the_functions_of_ds_library_are_named_as_binutils_names_them() {
    let scratch = built(
        r#"nm -D --defined-only "$(gdc -print-file-name=libgphobos.so)" |
           awk '$2 ~ /[TW]/ && $3 ~ /^_D[0-9]/ { print $3 }' >symbols; c++filt --format=dlang <symbols >names"#,
    );
    let [symbols, names] =
        ["symbols", "names"].map(|file| String::from_utf8_lossy(&scratch.read(file)).into_owned());
    let mut compared = 0;
    for (symbol, theirs) in symbols.lines().zip(names.lines()) {
        let ours = function_name(symbol);
        assert_ne!(name_of(&ours), symbol);
        // binutils gives up on some, and a bracket in a string would mislead the comparison.
        if theirs != symbol && !theirs.contains(['"', '\'']) {
            let ours = name_of(&ours).replace("__ctor", "this").replace("__dtor", "~this");
            let ours = outermost_names(&ours.replace("__postblit", "this"));
            assert_eq!(ours, outermost_names(&theirs.replace("__postblit", "this")), "{symbol}");
            compared += 1;
        }
    }
    assert!(compared > 5000, "{compared}");
}

#[test]
fn ocamls_functions_of_one_name_stay_apart() {
    let scratch = built("ocamlopt -g -inline 0 -o app namesakes.ml");
    let subject = Subject::of(&scratch, "app");
    let resolved = subject.resolve(&unspool_recorder::files::DiskFinder::offline());
    let frames = (0..subject.addresses.len()).flat_map(|index| resolved.frames(index));
    let functions: BTreeSet<_> = frames.map(|frame| frame.function as usize).collect();
    let count = |name| functions.iter().filter(|&&it| name_of(&resolved.functions[it]) == name).count();
    assert_eq!(["Namesakes.sum", "Namesakes.loop", "Stdlib.@"].map(count), [1, 2, 1]);
}
