//! Names, inline frames and lines, and the files in which they are found.

mod cases;
mod damage;
mod debuginfod;
mod doctor;
mod finding;
mod forms;
mod languages;
mod oracle;
mod tables;

use std::collections::BTreeSet;

use unspool_core::address::ElfAddr;
use unspool_core::binary::{Elf, FileFinder, ModuleFiles};
use unspool_core::events::{Module, ModuleKind};
use unspool_core::profile::FunctionName;
use unspool_core::symbols::{Resolved, Symbolizer};
use unspool_recorder::files::{self, DiskFinder};

use crate::support::{Scratch, repository};

/// The frames of the call in `outer`, in main.c.
const INLINED_CALL: &str = "inlined_step main.c:12 < outer main.c:17";

/// A scratch folder with the sample programs, after a shell line has run in it.
#[track_caller]
fn built(line: &str) -> Scratch {
    let scratch = Scratch::default();
    copy_folder(&scratch, "recorder/tests/it/symbols/programs");
    scratch.shell(line);
    scratch
}

fn copy_folder(scratch: &Scratch, folder: &str) {
    for entry in repository(folder).read_dir().unwrap().map(Result::unwrap) {
        std::fs::copy(entry.path(), scratch.path(entry.file_name().to_str().unwrap())).unwrap();
    }
}

/// A binary as a recording would know it, with every address of its `.text`.
struct Subject {
    module: Module,
    addresses: Vec<ElfAddr>,
}

impl Subject {
    fn of(scratch: &Scratch, name: &str) -> Subject {
        let elf = open_elf(scratch, name);
        let path = scratch.path(name).display().to_string();
        Subject {
            module: Module {
                kind: ModuleKind::File,
                path,
                identity: elf.identity(),
                segments: elf.segments(),
            },
            addresses: addresses_in(&elf, ".text"),
        }
    }

    fn resolve(&self, finder: &dyn FileFinder) -> Resolved {
        Symbolizer::new(finder, true).resolve(
            &self.module,
            &ModuleFiles::find(&self.module, finder),
            &[],
            &self.addresses,
        )
    }

    /// The frames of each address, spelled like `INLINED_CALL`.
    fn frames_with(&self, finder: &dyn FileFinder) -> Vec<String> {
        let resolved = self.resolve(finder);
        let spell = |frame: &unspool_core::symbols::ResolvedFrame| {
            let name = name_of(&resolved.functions[frame.function as usize]);
            let file = frame.file.map(|file| resolved.files[file as usize].path.rsplit('/').next().unwrap());
            file.map_or(name.to_owned(), |file| format!("{name} {file}:{}", frame.line))
        };
        let joined = |index| resolved.frames(index).iter().map(spell).collect::<Vec<_>>().join(" < ");
        (0..self.addresses.len()).map(joined).collect()
    }

    fn frames(&self) -> Vec<String> {
        self.frames_with(&DiskFinder::offline())
    }
}

#[track_caller]
fn assert_among(frames: &[String], wanted: &str) {
    let last_name = wanted.rsplit(" < ").next().unwrap().split(' ').next().unwrap();
    let similar: BTreeSet<_> = frames.iter().filter(|frames| frames.contains(last_name)).collect();
    assert!(frames.iter().any(|frames| frames == wanted), "no {wanted:?}, only {similar:#?}");
}

fn open_elf(scratch: &Scratch, name: &str) -> Elf {
    Elf::open(files::open(&scratch.path(name)).unwrap()).unwrap()
}

fn addresses_in(elf: &Elf, section: &str) -> Vec<ElfAddr> {
    let section = elf.section(section).unwrap();
    (section.address.0..section.address.0 + section.size).map(ElfAddr).collect()
}

fn name_of(function: &FunctionName) -> &str {
    match function {
        FunctionName::Known { name, .. } => name,
        FunctionName::Unknown { .. } => panic!("symbols name what they resolve"),
    }
}

/// Records `./app` into `app.spool`.
fn record(scratch: &Scratch) {
    scratch.recorder(&["-o", "app.spool", "--", "./app"]);
}

/// Whether the stacks in `app.spool` show the inlined call, which only debug information can.
#[track_caller]
fn shows_inlining(scratch: &Scratch, prefix: &str, options: &str) -> bool {
    let folded = scratch.shell(&format!("{prefix} \"$RECORDER\" export app.spool --format folded {options}"));
    assert!(folded.contains(";outer;") && folded.contains(";across;spin"), "{folded}");
    folded.contains("inlined_step")
}
