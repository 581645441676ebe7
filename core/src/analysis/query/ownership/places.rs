//! What the place of a module or of a source file says about whose it is.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex_lite::Regex;

use crate::events::{Module, ModuleKind};
use crate::profile::{FileId, Frame, FunctionId, FunctionName, Profile};

const SYSTEM_FOLDERS: &[&str] = &[
    "/usr/lib",
    "/usr/bin/",
    "/usr/sbin/",
    "/usr/share/",
    "/usr/local/lib",
    "/lib/",
    "/lib64/",
    "/bin/",
    "/sbin/",
    "/snap/",
    "/system/",
    "/system_ext/",
    "/apex/",
    "/nix/store/",
    "/gnu/store/",
];

/// Parts of the paths under which compilers keep their headers and standard libraries.
const TOOLCHAIN_FOLDERS: &[&str] = &[
    "rustup/toolchains/",
    "/rust/deps/",
    "/usr/include/",
    "/include/c++/",
    "/lib/gcc/",
    "/lib/clang/",
    "/usr/local/go/",
    "/usr/lib/go",
    "/usr/share/go",
];

/// Parts of the paths under which package managers and projects keep other people's code.
const PACKAGE_FOLDERS: &[&str] = &[
    "cargo/registry/",
    "cargo/git/",
    "/registry/src/",
    "/usr/local/include/",
    "/nix/store/",
    "/gnu/store/",
    "/sysdeps/",
    "/pkg/mod/",
    "/node_modules/",
    "/site-packages/",
    "/dist-packages/",
    "/lib/python3",
    "/lib64/python3",
    "/_deps/",
    "/.conan",
    "/vcpkg",
    "/vendor/",
    "/third_party/",
];

/// What version managers, conda and unpacked releases install into: `versions/3.12.1/lib`, `jdk-21/bin`.
static INSTALLATION: LazyLock<Regex> = LazyLock::new(|| {
    let versioned = r"(v|[^/]*-v?)?\d+\.\d[^/]*|(go|python|jdk-|java-)\d[^/]*";
    let conda = r"\.?(ana|mini)?conda\d?|(mini|mamba)forge\d?|micromamba|envs/[^/]+";
    Regex::new(&format!("/({versioned}|{conda})/(bin|lib|lib64|libexec)/")).expect("the pattern is valid")
});

/// As far as its own path tells.
pub fn is_own_module(module: &Module) -> bool {
    match module.kind {
        _ if module.is_file() => {
            let (path, name) = (&module.path, module.base_name());
            !is_in_system(module)
                && !["libc.so", "libm.so", "ld-linux", "libstdc++."]
                    .iter()
                    .any(|start| name.starts_with(start))
                && !INSTALLATION.is_match(path)
                && !module.is_interpreter()
                && is_own_path(path)
        }
        // In other tools' files, these hold code of the system or code that could not be placed.
        ModuleKind::Symbolic
            if matches!(
                &module.path[..],
                Module::VDSO | Module::UNKNOWN | Module::UNMAPPED | Module::SIGNAL_RETURN
            ) =>
        {
            false
        }
        ModuleKind::Symbolic => !is_in_system(module),
        ModuleKind::Vdso | ModuleKind::Kernel => false,
        _ => true,
    }
}

fn is_in_system(module: &Module) -> bool {
    SYSTEM_FOLDERS.iter().any(|folder| module.path.starts_with(folder))
}

/// By `ModuleId`.
pub fn own_modules(profile: &Profile) -> Vec<bool> {
    let modules = || profile.modules.iter().map(|info| &info.module);
    let commands = profile.runs.iter().filter_map(|info| info.run.command.first());
    // A program that was started as `./app` or `bin/app` lies where the user works, whatever that is called.
    let nearby: Vec<String> = (commands.filter(|program| program.contains('/') && !program.starts_with('/')))
        .map(|program| format!("/{}", program.trim_start_matches(['.', '/'])))
        .collect();
    let is_nearby = |module: &Module| {
        let is_only_one = |end: &str| modules().filter(|other| other.path.ends_with(end)).count() == 1;
        nearby.iter().any(|end| module.path.ends_with(end) && is_only_one(end))
            && !is_in_system(module)
            && !module.is_interpreter()
    };
    let programs: Vec<&Module> = modules()
        .filter(|module| module.is_program() && (is_own_module(module) || is_nearby(module)))
        .collect();
    let judge =
        |module: &Module| match module.path.rsplit_once("/lib/").or(module.path.rsplit_once("/lib64/")) {
            _ if programs.contains(&module) => true,
            // A numbered library in a `lib` folder was installed, and is the user's only beside their program.
            Some((prefix, _)) if is_own_module(module) && module.base_name().contains(".so.") => {
                programs.iter().any(|program| program.path.starts_with(&format!("{prefix}/")))
            }
            _ => is_own_module(module),
        };
    modules().map(judge).collect()
}

/// Whether the system's package manager put a file there.
pub fn is_distributed(path: &str) -> bool {
    SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder)) && !path.starts_with("/usr/local/")
}

pub fn is_own_path(path: &str) -> bool {
    !is_toolchain_path(path) && !PACKAGE_FOLDERS.iter().any(|folder| path.contains(folder))
}

pub fn is_toolchain_path(path: &str) -> bool {
    // Python builds some modules of its standard library in.
    path.starts_with("/rustc/")
        || path.starts_with("<frozen ")
        || TOOLCHAIN_FOLDERS.iter().any(|folder| path.contains(folder))
}

/// The source file of each function.
pub struct Sources {
    /// By `FunctionId`. Where its lines lie in several files, one of the user's.
    homes: Vec<Option<FileId>>,
    /// By `FileId`. None for a path without folders, which says nothing.
    is_own: Vec<Option<bool>>,
}

impl Sources {
    pub fn new(profile: &Profile) -> Sources {
        let frames = || profile.locations.iter().flat_map(|location| &location.frames);
        // Go may be installed anywhere, and its runtime shows where.
        let is_go_runtime = |id: FunctionId| matches!(&profile[id].name, FunctionName::Known { name, .. } if name.starts_with("runtime."));
        let go_root = frames().filter(|frame| is_go_runtime(frame.function)).find_map(|frame| {
            let (root, _) = profile[frame.file?].path.split_once("/src/runtime/")?;
            Some(format!("{root}/src/"))
        });
        // pip puts the commands of packages, such as `pytest`, beside their `lib`.
        let installed = profile.files.iter().filter_map(|file| file.path.split_once("/lib/python3"));
        let commands = BTreeSet::from_iter(installed.map(|(prefix, _)| format!("{prefix}/bin/")));
        let judge = |path: &str| {
            let is_in_go = go_root.as_ref().is_some_and(|root| path.starts_with(root));
            let is_command = commands.iter().any(|folder| path.starts_with(folder));
            // Redaction puts numbers for the folders of files that share a name.
            let has_folder = path.rsplit_once('/').is_some_and(|(folder, _)| folder.parse::<u32>().is_err());
            (has_folder || is_toolchain_path(path)).then(|| is_own_path(path) && !is_in_go && !is_command)
        };
        let is_own: Vec<Option<bool>> = profile.files.iter().map(|file| judge(&file.path)).collect();
        let rank = |file: Option<FileId>| file.map(|file| is_own[file.0 as usize]);
        // Line tables may give an inlined function a line of its caller.
        let has_rust = profile.files.iter().any(|file| file.path.starts_with("/rustc/"));
        let is_stray = |frame: &Frame| {
            has_rust
                && rank(frame.file) == Some(Some(true))
                && is_of_rust_itself(&profile[frame.function].name)
        };
        let mut homes = vec![None; profile.functions.len()];
        for frame in frames().filter(|frame| !is_stray(frame)) {
            let home = &mut homes[frame.function.0 as usize];
            if rank(frame.file) > rank(*home) {
                *home = frame.file;
            }
        }
        Sources { homes, is_own }
    }

    pub fn home(&self, function: FunctionId) -> Option<FileId> {
        self.homes[function.0 as usize]
    }

    pub fn is_own(&self, function: FunctionId) -> Option<bool> {
        self.is_own[self.home(function)?.0 as usize]
    }
}

fn is_of_rust_itself(name: &FunctionName) -> bool {
    let FunctionName::Known { name, signature: None } = name else { return false };
    ["std::", "core::", "alloc::"].iter().any(|library| name.starts_with(library))
}
