//! `recorder doctor`: what this machine allows, or how well a binary will profile.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, anyhow};
use unspool_core::address::ElfAddr;
use unspool_core::binary;
use unspool_core::binary::{Coverage, Elf, FileFinder, ModuleFiles, SymbolTable};
use unspool_core::events::{Arch, Identity, Module, ModuleKind};
use unspool_core::profile::FunctionName;
use unspool_core::symbols::{Shortfall, Symbolizer, function_name, survey};

use super::input::check_binaries;
use crate::files::{self, DiskFinder};
use crate::terminal::printable;

/// How many gaps in the CFI, or missing files, are listed.
const LISTED: usize = 5;
/// At most this many functions are checked for lines, evenly spread.
const INSPECTED: usize = 5000;
/// What the C compiler adds to every program, without lines and mostly without CFI.
const START_UP: [&str; 8] = [
    "_start",
    "_init",
    "_fini",
    "frame_dummy",
    "register_tm_clones",
    "deregister_tm_clones",
    "__do_global_dtors_aux",
    "call_weak_fn",
];
const START_UP_BYTES: u64 = 256;
const ADD_LINES: &str = "compile with -g (Cargo: debug = \"limited\" under [profile.release])";

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Programs or libraries to examine; with none, this machine is examined
    #[arg(value_name = "BINARY")]
    subjects: Vec<PathBuf>,
    /// Also look for debug files here (a file or a folder; repeatable)
    #[arg(long, value_name = "PATH", requires = "subjects")]
    binaries: Vec<PathBuf>,
}

/// A subject and what was found. An empty subject continues the one before.
type Finding = (&'static str, String);

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    check_binaries(&args.binaries)?;
    if args.subjects.is_empty() {
        print("This machine", &machine())?;
    }
    let finder = DiskFinder::new(&args.binaries, true);
    for path in args.subjects.iter().map(|subject| as_a_shell_finds(subject)) {
        print(&path.display().to_string(), &examine(&path, &finder)?)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn print(title: &str, findings: &[Finding]) -> anyhow::Result<()> {
    let width = findings.iter().map(|finding| finding.0.len()).max().unwrap_or(0);
    let lines = findings.iter().map(|(subject, text)| format!("  {subject:width$}  {}\n", printable(text)));
    write!(std::io::stdout(), "{}\n{}", printable(title), lines.collect::<String>())
        .context("standard output")
}

fn machine() -> Vec<Finding> {
    #[cfg(target_os = "linux")]
    return crate::capture::machine_report();
    #[cfg(not(target_os = "linux"))]
    vec![("Recording", "needs Linux; recordings made there can be read here".into())]
}

fn as_a_shell_finds(subject: &Path) -> PathBuf {
    let is_command = subject.components().count() == 1 && !subject.exists();
    let folders = std::env::var_os("PATH").filter(|_| is_command).unwrap_or_default();
    let mut places = std::env::split_paths(&folders).map(|folder| folder.join(subject));
    places.find(|place| place.is_file()).unwrap_or_else(|| subject.to_owned())
}

fn examine(path: &Path, finder: &dyn FileFinder) -> anyhow::Result<Vec<Finding>> {
    let refuse = |error| {
        anyhow!(
            "{}: {error}; name a compiled program or library, such as a script's interpreter",
            path.display()
        )
    };
    let elf = Arc::new(Elf::open(files::open(path)?).map_err(refuse)?);
    // Debug files lie beside the real file, not beside a link to it.
    let real = path.canonicalize()?.display().to_string();
    let files = ModuleFiles::of_binary(&real, elf.clone(), finder);
    let table = SymbolTable::new(&files);

    let no_id = "none, so it is known by a hash of its contents; link with -Wl,--build-id to add one";
    let mut findings =
        vec![("Build id", elf.build_id().and_then(|_| elf.identity().build_id()).unwrap_or(no_id.into()))];
    let code = match elf.arch() {
        _ if !elf.has_code() => "none that can run: this is a debug file or an object file",
        Some(Arch::X86_64) => "x86-64",
        Some(Arch::Aarch64) => "aarch64",
        None => "neither x86-64 nor aarch64, so its stacks cannot be unwound",
    };
    findings.push(("Code", code.into()));
    if let Some(coverage) = binary::coverage(&files).filter(|_| elf.has_code()) {
        findings.extend(unwinding(&coverage, &table));
    }
    findings.push(("Names", names(&files, &table)));
    findings.extend(debug_information(&real, &files, finder));
    if files.iter().any(|elf| elf.has_dwarf()) {
        findings.extend(lines(&real, &files, finder, &table));
    }
    Ok(findings)
}

fn unwinding(coverage: &Coverage, table: &SymbolTable) -> Vec<Finding> {
    let Coverage {
        code_bytes,
        eh_frame_entries,
        debug_frame_entries,
        inspected_functions,
        framed_functions,
        ..
    } = coverage;
    // Rounded down, so that 100% means all.
    let share = (coverage.covered_bytes as f64 / (*code_bytes).max(1) as f64 * 1000.0).floor() / 10.0;
    let mut findings = vec![(
        "CFI",
        format!(
            "covers {share}% of {code_bytes} bytes of code \
             ({eh_frame_entries} entries in .eh_frame, {debug_frame_entries} in .debug_frame)"
        ),
    )];
    for gap in coverage.gaps.iter().take(LISTED) {
        let middle = ElfAddr(gap.start.0.midpoint(gap.end.0));
        let function = table.lookup(middle).map(|symbol| function_name(&symbol.name));
        let place = function
            .as_ref()
            .and_then(known)
            .map(|name| {
                if START_UP.contains(&name) {
                    ", start-up code that does not matter".into()
                } else {
                    format!(", around {name}")
                }
            })
            .unwrap_or_default();
        findings
            .push(("", format!("none for {} bytes at {:#x}{place}", gap.end.0 - gap.start.0, gap.start.0)));
    }
    let keeps_frame_pointers = framed_functions * 2 > *inspected_functions;
    let is_covered = share >= 90.0 || code_bytes - coverage.covered_bytes <= START_UP_BYTES;
    if !is_covered && !keeps_frame_pointers {
        findings.push((
            "",
            "compile with -fasynchronous-unwind-tables, and give assembly .cfi directives".into(),
        ));
    }
    let mut pointers =
        format!("in {framed_functions} of the {inspected_functions} larger functions inspected");
    if is_covered && !keeps_frame_pointers {
        pointers += "; they are not needed where there is CFI";
    }
    findings.push(("Frame pointers", pointers));
    findings
}

fn names(files: &ModuleFiles, table: &SymbolTable) -> String {
    let has = |section| files.iter().any(|elf| elf.section(section).is_some());
    let origin = if has(".symtab") {
        "from .symtab"
    } else if has(".gnu_debugdata") {
        "from MiniDebugInfo and .dynsym"
    } else if !table.ranges_named(&["runtime.goexit"]).is_empty() {
        "from the Go runtime's table"
    } else {
        "only the exported ones: it is stripped, so keep an unstripped copy or its debug file"
    };
    format!("{} functions, {origin}", table.function_starts().count())
}

fn debug_information(path: &str, files: &ModuleFiles, finder: &dyn FileFinder) -> Vec<Finding> {
    const SUBJECT: &str = "Debug information";
    let Some(survey) = survey(path, files, finder) else {
        return vec![
            (SUBJECT, "none found, so there will be no inline frames or lines".into()),
            ("", ADD_LINES.into()),
            ("", "for a packaged file, install its debug package or set DEBUGINFOD_URLS".into()),
        ];
    };
    let versions: Vec<String> = survey.versions.iter().map(u16::to_string).collect();
    let place = files.debug.as_ref().map_or("the file itself", |debug| debug.source().name());
    let units = match survey.units {
        0 => "DWARF of which no unit can be read".into(),
        1 => format!("1 unit of DWARF {}", versions.join(", ")),
        count => format!("{count} units of DWARF {}", versions.join(", ")),
    };
    let mut findings = vec![(SUBJECT, format!("{units}, in {place}"))];
    let mut list = |verb: &str, items: Vec<String>| {
        findings.extend(items.iter().take(LISTED).map(|item| ("", format!("{verb} {item}"))));
        findings
            .extend((items.len() > LISTED).then(|| ("", format!("{verb} {} more", items.len() - LISTED))));
    };
    list("with", survey.companions.into_iter().collect());
    list("lacks", survey.missing.into_iter().collect());
    list("cannot read", survey.damage);
    findings
}

/// Says which functions lack lines. Some DWARF is no proof of the user's own, since libraries such as
/// Rust's standard one bring theirs.
fn lines(path: &str, files: &ModuleFiles, finder: &dyn FileFinder, table: &SymbolTable) -> Vec<Finding> {
    let stride = table.function_starts().count() / INSPECTED + 1;
    let starts: Vec<ElfAddr> = table.function_starts().step_by(stride).collect();
    let module = Module {
        kind: ModuleKind::File,
        path: path.into(),
        identity: Identity::Unknown,
        segments: Vec::new(),
    };
    let resolve =
        |addresses: &[ElfAddr]| Symbolizer::new(finder, true).resolve(&module, files, &[], addresses);
    let resolved = resolve(&starts);
    let functions = (0..starts.len()).filter_map(|index| resolved.frames(index).last());
    let named = functions
        .filter_map(|frame| Some((known(&resolved.functions[frame.function as usize])?, frame.file)));
    let own: Vec<_> = named.filter(|(name, _)| !START_UP.contains(name)).collect();
    let mut without: Vec<&str> =
        own.iter().filter(|function| function.1.is_none()).map(|function| function.0).collect();
    let mut findings = vec![(
        "Lines",
        format!("for {} of the {} functions inspected", own.len() - without.len(), own.len()),
    )];
    if without.len() * 2 > own.len() || without.iter().any(|name| name.ends_with("::main")) {
        without.sort_by_key(|name| !name.ends_with("::main"));
        without.truncate(LISTED);
        findings.push(("", format!("none for {}", without.join(", "))));
        findings.push(("", format!("if that is your code, {ADD_LINES}")));
    }
    // Inlined calls seldom lie at a function's start. Missing files have been listed already.
    let middle = |&start| table.lookup(start).map(|it| ElfAddr(it.start.0.midpoint(it.end.0)));
    let middles = Vec::from_iter(BTreeSet::from_iter(starts.iter().filter_map(middle)));
    if resolve(&middles).shortfall == Some(Shortfall::Names) {
        findings.push(("Inlined functions", Shortfall::Names.warning(module.base_name())));
    }
    findings
}

fn known(function: &FunctionName) -> Option<&str> {
    match function {
        FunctionName::Known { name, .. } => Some(name),
        FunctionName::Unknown { .. } => None,
    }
}
