//! Names from symbol tables, and their agreement with those from DWARF.

use std::collections::BTreeSet;
use std::sync::Arc;

use unspool_core::address::ElfAddr;
use unspool_core::binary::{ModuleFiles, NoFiles, SymbolTable};
use unspool_core::profile::FunctionName;
use unspool_core::symbols::Symbolizer;
use unspool_recorder::files::DiskFinder;

use super::{Subject, addresses_in, assert_among, built, name_of, open_elf};
use crate::support::Scratch;

fn table(scratch: &Scratch, name: &str) -> SymbolTable {
    SymbolTable::new(&ModuleFiles::of_binary(name, Arc::new(open_elf(scratch, name)), &NoFiles))
}

#[test]
fn aliases_labels_and_nested_symbols() {
    let scratch = built("gcc -shared -o app labels.S");
    let table = table(&scratch, "app");
    let [(1, first)] = &table.ranges_named(&["absent", "sizeless", "less"])[..] else { panic!() };
    let names =
        (0..10).map(|n| table.lookup(ElfAddr(first.start.0 + n)).map_or("-".into(), |symbol| symbol.name));
    assert_eq!(
        names.collect::<Vec<_>>().join(" "),
        "sizeless sizeless sizeless known_name known_name known_name - encloses enclosed encloses"
    );
}

#[test]
fn a_label_does_not_swallow_the_stripped_functions_after_it() {
    let scratch = built(
        r#"printf '.globl label; label: ret' > label.s
           gcc -O2 -shared -fPIC -fvisibility=hidden -Wl,-z,noexecstack -o app label.s main.c other.c; strip -o stripped app"#,
    );
    let (full, stripped) = (table(&scratch, "app"), table(&scratch, "stripped"));
    let found = full.ranges_named(&["label", "outer"]);
    assert_eq!(stripped.lookup(found[0].1.start).unwrap().name, "label");
    assert_eq!(stripped.lookup(found[1].1.start), None);
}

#[test]
fn libc_goes_by_its_best_known_names() {
    let scratch = built("cp $(gcc -print-file-name=libc.so.6) libc");
    let elf = Arc::new(open_elf(&scratch, "libc"));
    // With the system's debug file, if it has one, there are many more aliases.
    for files in [
        ModuleFiles::of_binary("libc", elf.clone(), &NoFiles),
        ModuleFiles::of_binary("libc", elf, &DiskFinder::offline()),
    ] {
        let table = SymbolTable::new(&files);
        let names = [
            "malloc", "free", "read", "write", "lseek", "printf", "puts", "getpid", "qsort", "fflush",
            "raise",
        ];
        let found = table.ranges_named(&names);
        assert_eq!(found.iter().map(|found| found.0).collect::<BTreeSet<_>>().len(), names.len());
        for (index, range) in found {
            assert_eq!(table.lookup(range.start).unwrap().name, names[index]);
        }
    }
}

#[test]
fn stubs_are_named_for_every_linker() {
    let scratch = built(
        r#"printf '#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n
                   int main(int n, char **v) { puts(getenv(*v)); return strlen(v[1]); }' > stubs.c"#,
    );
    for compiler in [
        "gcc",
        "gcc -Wl,-z,now -fcf-protection -Wl,-z,ibtplt",
        "gcc -fuse-ld=gold",
        "gcc -fuse-ld=lld",
        "gcc -fuse-ld=lld -Wl,-z,force-ibt",
        "gcc -fuse-ld=mold",
        "gcc -static",
        "aarch64-linux-gnu-gcc",
        "aarch64-linux-gnu-gcc -no-pie -Wl,-z,force-bti,-z,pac-plt",
    ] {
        scratch.shell(&format!("{compiler} -O1 -o app stubs.c"));
        let objdump = if compiler.starts_with("aarch64") { "aarch64-linux-gnu-objdump" } else { "objdump" };
        let listing = scratch.shell(&format!("{objdump} --disassemble=main --no-show-raw-insn app"));
        let calls = listing.lines().filter_map(|line| line.split_once("call ").or(line.split_once("\tbl\t")));
        let targets =
            calls.map(|call| u64::from_str_radix(call.1.split_whitespace().next().unwrap(), 16).unwrap());
        let table = table(&scratch, "app");
        let name = |start| {
            let symbol = table.lookup(ElfAddr(start)).unwrap_or_else(|| panic!("{compiler}: {start:x}"));
            assert_eq!(
                (symbol.start.0, table.lookup(ElfAddr(symbol.end.0 - 1)).as_ref()),
                (start, Some(&symbol))
            );
            symbol.name
        };
        let expected = if compiler.ends_with("static") {
            "getenv puts strlen@plt"
        } else {
            "getenv@plt puts@plt strlen@plt"
        };
        assert_eq!(targets.map(name).collect::<Vec<_>>().join(" "), expected, "{compiler}");
    }
}

#[test]
fn mini_debug_info_adds_to_the_exported_symbols() {
    let scratch = built(
        "gcc -O2 -Wl,--export-dynamic-symbol=spin -o app main.c other.c
         objcopy --only-keep-debug app mini; objcopy -S --keep-symbol=outer mini; xz mini
         objcopy --strip-all --add-section .gnu_debugdata=mini.xz app",
    );
    let names: BTreeSet<_> = Subject::of(&scratch, "app").frames().into_iter().collect();
    assert_eq!(names, ["", "outer", "spin"].map(String::from).into());
}

#[test]
fn cpp_functions_have_one_name_inlined_or_not() {
    let scratch = built("");
    let functions = |build: &str| {
        scratch.shell(&format!("{build} -std=c++17 -O2 -o app names.cpp"));
        let subject = Subject::of(&scratch, "app");
        let resolved = subject.resolve(&DiskFinder::offline());
        let frames = (0..subject.addresses.len()).flat_map(|index| resolved.frames(index));
        let own = frames
            .filter(|f| f.file.is_some_and(|file| resolved.files[file as usize].path.ends_with("names.cpp")));
        let spelled = own.map(|frame| match &resolved.functions[frame.function as usize] {
            FunctionName::Known { name, signature } => (name.clone(), signature.clone()),
            unknown => panic!("{unknown:?}"),
        });
        spelled.collect::<BTreeSet<_>>()
    };
    let by_symbols = functions("g++ -g");
    assert_eq!(by_symbols.len(), 30, "{by_symbols:#?}");
    assert_eq!(by_symbols.iter().filter(|function| function.0 == "overloaded").count(), 4);
    for build in ["g++ -g -DINLINE", "g++ -gdwarf-4 -gsplit-dwarf -DINLINE", "g++ -g -flto -DINLINE"] {
        assert_eq!(functions(build), by_symbols, "{build}");
    }
    for build in ["g++ -g -fdebug-types-section -DINLINE", "g++ -gdwarf-4 -fdebug-types-section -DINLINE"] {
        let names = |all: &BTreeSet<(String, _)>| Vec::from_iter(all.iter().map(|it| it.0.clone()));
        assert_eq!(names(&functions(build)), names(&by_symbols), "{build}");
    }
    assert_eq!(functions("clang++ -g -DINLINE"), functions("clang++ -g"));
}

#[test]
fn bare_names_from_line_tables_stay_apart_by_file() {
    let scratch = built(
        r##"mkdir -p x/y; for m in a b; do
               echo "#[inline(always)] pub fn run() { unsafe { std::arch::asm!(\"nop\") } }" > x/y/$m.rs
           done
           echo 'mod a; mod b; fn main() { a::run(); b::run(); }' > x/y/main.rs
           rustc -O -Cdebuginfo=line-tables-only -o app x/y/main.rs"##,
    );
    let resolved = Subject::of(&scratch, "app").resolve(&DiskFinder::offline());
    let runs = resolved.functions.iter().zip(&resolved.defined_in).filter(|(name, _)| name_of(name) == "run");
    let files: Vec<_> = runs.filter_map(|(_, file)| Some(&resolved.files[(*file)? as usize].path)).collect();
    for file in ["x/y/a.rs", "x/y/b.rs"] {
        assert!(files.iter().any(|path| path.ends_with(file)), "{files:?}");
    }
}

#[test]
fn go_keeps_its_names_even_when_stripped() {
    let scratch = built("");
    for options in ["-ldflags=-w", "-ldflags=-s"] {
        scratch.shell(&format!("GOCACHE=$PWD/cache go build {options} -o app chain.go"));
        let frames = Subject::of(&scratch, "app").frames();
        ["main.cold", "main.outer", "runtime.goexit"].iter().for_each(|name| assert_among(&frames, name));
    }
}

#[test]
fn embedded_symbols_give_the_names_that_the_binary_gives() {
    let scratch = built("echo 'char *home = getenv(\"HOME\");' >> names.cpp; g++ -O2 -g -o app names.cpp");
    let mut subject = Subject::of(&scratch, "app");
    subject.addresses.splice(..0, addresses_in(&open_elf(&scratch, "app"), ".plt"));
    let table = table(&scratch, "app");
    let embedded: Vec<_> =
        subject.addresses.iter().rev().filter_map(|&address| table.lookup(address)).collect();
    let alone = Symbolizer::new(&NoFiles, true).resolve(
        &subject.module,
        &ModuleFiles::default(),
        &embedded,
        &subject.addresses,
    );
    let full = subject.resolve(&DiskFinder::offline());
    assert!(full.has_lines && !alone.has_lines);
    for index in 0..subject.addresses.len() {
        let [alone, full] =
            [&alone, &full].map(|r| r.frames(index).last().map(|f| &r.functions[f.function as usize]));
        assert_eq!(alone, full);
    }
    assert!(alone.functions.iter().any(|function| name_of(function) == "getenv@plt"));
}
