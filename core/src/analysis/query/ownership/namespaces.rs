//! What its name says about a function that has no line tables, in a module of the user's.

use super::OTHER_CODE;
use super::places::is_own_path;
use crate::events::{ModuleKind, is_library_name};
use crate::profile::{FunctionName, LocationId, Profile};

const RUST_TOOLCHAIN: [&str; 4] = ["std", "core", "alloc", "hashbrown"];
/// Among names without a signature, only Rust has these. Imported C++ names have a `std` too.
const SIGNS_OF_RUST: [&str; 4] = ["std::rt::", "std::sys::", "core::", "alloc::"];
/// Nothing in a C++ program shows which namespaces are its own. These belong to no one else.
const CPP_LIBRARIES: [&str; 8] = ["std", "boost", "absl", "folly", "tbb", "fmt", "Eigen", "v8"];
const JAVA_PLATFORM: [&str; 4] = ["java", "javax", "jdk", "sun"];
/// The C library's and the compiler's functions that a static executable holds.
const RUNTIME_PREFIXES: [&str; 7] = ["__", "_start", "_int_", "_IO_", "_dl_", "_Unwind_", "operator new"];

/// What one module's functions show about which crates or packages are the user's.
#[derive(Default)]
pub struct Namespaces<'a> {
    /// The module's file name, as the name of a crate.
    program: String,
    is_rust: bool,
    is_go: bool,
    /// The crates that hold `main`, or that Rust's start-up code calls. Folded stacks may have several.
    main_crates: Vec<&'a str>,
    has_crate_of_its_name: bool,
    has_package_of_its_name: bool,
}

impl<'a> Namespaces<'a> {
    /// By `ModuleId`.
    pub fn of_each_module(profile: &'a Profile) -> Vec<Self> {
        let new = |file_name| Namespaces { program: crate_name(file_name), ..Default::default() };
        let mut modules: Vec<Self> =
            profile.modules.iter().map(|info| new(info.module.base_name())).collect();
        for function in &profile.functions {
            if let FunctionName::Known { name, signature: None } = &function.name {
                modules[function.module.0 as usize].note(name);
            }
        }
        for (module, info) in modules.iter_mut().zip(&profile.modules) {
            // Imported C++ has no signatures, so there `App::main` alone proves nothing.
            module.is_rust |= info.module.kind == ModuleKind::File && !module.main_crates.is_empty();
            module.main_crates.retain(|_| module.is_rust);
        }
        // A `main` that ends in a call may have become a jump, and is then in no stack.
        let name = |location: LocationId| match &profile[profile[location].frames.last()?.function].name {
            FunctionName::Known { name, .. } => Some(name.as_str()),
            FunctionName::Unknown { .. } => None,
        };
        let is_lacking: Vec<bool> = modules.iter().map(|it| it.is_rust && !it.knows_its_crate()).collect();
        for node in profile.stacks.iter().filter(|node| is_lacking[profile[node.location].module.0 as usize])
        {
            let mut callers = profile.nodes(node.parent).filter_map(|caller| name(caller.location));
            let Some(callee) = name(node.location).and_then(namespace) else { continue };
            if !RUST_TOOLCHAIN.contains(&callee)
                && callers.next().is_some_and(|caller| caller.contains("__rust_begin_short_backtrace"))
                && callers.next().is_some_and(|caller| caller.starts_with("std::rt::lang_start"))
            {
                modules[profile[node.location].module.0 as usize].add_main_crate(callee);
            }
        }
        modules
    }

    /// Only C++ functions have signatures.
    pub fn is_own(&self, name: &str, is_cpp: bool) -> bool {
        if is_runtime(name) || name.contains(" node:") || !is_own_path(name) {
            return false;
        }
        if self.is_go
            && let Some(package) = go_package(name)
        {
            // Only the standard library's paths begin without a domain.
            let has_domain = package.split('/').next().is_some_and(|first| first.contains('.'));
            return package == "main"
                || if self.has_package_of_its_name { self.is_named_in(package) } else { has_domain };
        }
        let mut namespaces = paths(name).filter_map(namespace).peekable();
        match namespaces.peek() {
            // C code in a Rust program comes from a dependency, and `<[T]>::sort` from the standard library.
            None if !is_cpp && (!self.main_crates.is_empty() || name.starts_with('<') && self.is_rust) => {
                false
            }
            None => !JAVA_PLATFORM.contains(&java_package(name)),
            Some(_) if is_cpp || !self.is_rust => {
                namespaces.any(|namespace| !CPP_LIBRARIES.contains(&namespace))
            }
            Some(_) => namespaces.any(|name| self.is_own_crate(name)),
        }
    }

    fn is_own_crate(&self, name: &str) -> bool {
        if !self.knows_its_crate() {
            return !RUST_TOOLCHAIN.contains(&name);
        }
        // The other crates of a workspace are often named after the first: `app_core` beside `app`.
        let is_part_of =
            |own: &str| name.strip_prefix(own).is_some_and(|it| it.is_empty() || it.starts_with('_'));
        self.main_crates.iter().any(|main| is_part_of(main))
            || self.has_crate_of_its_name && is_part_of(&self.program)
    }

    fn is_named_in(&self, package: &str) -> bool {
        package.split('/').any(|part| crate_name(part) == self.program)
    }

    fn knows_its_crate(&self) -> bool {
        self.has_crate_of_its_name || !self.main_crates.is_empty()
    }

    fn note(&mut self, name: &'a str) {
        self.is_go |= name.starts_with("runtime.");
        self.is_rust |= SIGNS_OF_RUST.iter().any(|sign| name.starts_with(sign));
        self.has_crate_of_its_name |= paths(name).filter_map(namespace).any(|name| name == self.program);
        self.has_package_of_its_name |= go_package(name).is_some_and(|package| self.is_named_in(package));
        // A thread that never runs `main` may still have one of its closures as a generic argument.
        for (at, _) in name.match_indices("::main") {
            let path =
                name[..at].rsplit(|c: char| !is_in_identifier(c) && c != ':').next().unwrap_or_default();
            let rest = &name[at + "::main".len()..];
            if !path.is_empty() && !path.contains(':') && (rest.is_empty() || rest.starts_with("::{")) {
                self.add_main_crate(path);
            }
        }
    }

    fn add_main_crate(&mut self, name: &'a str) {
        if !self.main_crates.contains(&name) {
            self.main_crates.push(name);
        }
    }
}

/// Whether a compiler put the function there, whoever's module it is in.
pub fn is_toolchain_name(name: &str, is_cpp: bool) -> bool {
    let toolchain = if is_cpp { &["std"][..] } else { &RUST_TOOLCHAIN };
    is_runtime(name) || namespace(defining_path(name)).is_some_and(|namespace| toolchain.contains(&namespace))
}

/// The crate, package or namespace of a function, unless that is a standard library, which no one takes for their own.
pub fn library_of_name(name: &str) -> Option<&str> {
    let in_go = || go_package(name).filter(|package| package.contains('.'));
    namespace(defining_path(name)).filter(|_| !is_toolchain_name(name, false)).or_else(in_go)
}

/// The crate, package or outermost namespace that defines a function.
pub fn home_of(name: &str) -> Option<&str> {
    namespace(defining_path(name)).or_else(|| go_package(name))
}

/// The name, or of `<Type as Trait>::method` the part that shows where it is defined.
pub fn defining_path(name: &str) -> &str {
    let is_foreign = |path: &&str| namespace(path).is_some_and(|name| !RUST_TOOLCHAIN.contains(&name));
    paths(name)
        .find(is_foreign)
        .or_else(|| paths(name).find(|path| namespace(path).is_some()))
        .unwrap_or(name)
}

fn is_runtime(name: &str) -> bool {
    name == OTHER_CODE
        || name.ends_with("@plt")
        || RUNTIME_PREFIXES.iter().any(|start| name.starts_with(start))
}

/// `<Type as Trait>::method` is defined in the crate of the type or in that of the trait.
fn paths(name: &str) -> impl Iterator<Item = &str> {
    let implemented = name.strip_prefix('<').and_then(|rest| rest.split(">::").next()?.rsplit_once(" as "));
    let paths = [Some(name), implemented.map(|(_, implemented)| implemented)].into_iter().flatten();
    paths
        .map(|path| path.trim_start_matches(['&', '<']).trim_start_matches("mut ").trim_start_matches("dyn "))
}

fn namespace(path: &str) -> Option<&str> {
    let end = path.find(|c| !is_in_identifier(c)).filter(|&end| end > 0)?;
    path[end..].starts_with("::").then(|| &path[..end])
}

/// `net/http` of `net/http.(*conn).serve`.
fn go_package(name: &str) -> Option<&str> {
    let path = name.split(['(', '[', ' ', ':']).next()?;
    let last = path.rfind('/').unwrap_or(0);
    Some(&path[..last + path[last..].find('.')?])
}

/// The outermost, in each way that a JVM's profilers write it: `int java.lang.…`, `java/lang/…`, `Ljava/lang/…`.
fn java_package(name: &str) -> &str {
    let method = name.split('(').next().and_then(|head| head.rsplit(' ').next()).unwrap_or(name);
    let method = if method.contains(';') { method.trim_start_matches('L') } else { method };
    method.split_once(['.', '/']).map_or("", |(package, _)| package)
}

/// Cargo writes the crate `my_app` to `my-app`, `libmy_app.so` or, for a test, `my_app-0123456789abcdef`.
fn crate_name(file_name: &str) -> String {
    let stem = file_name.split('.').next().unwrap_or_default();
    let stem = if is_library_name(file_name) { stem.trim_start_matches("lib") } else { stem };
    let is_hash = |text: &str| text.len() == 16 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    stem.rsplit_once('-').filter(|(_, hash)| is_hash(hash)).map_or(stem, |(name, _)| name).replace('-', "_")
}

fn is_in_identifier(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}
