//! Where code comes from, as far as that decides what its user can do about it.

use crate::analysis::query::{is_distributed, is_own_module};
use crate::events::{ModuleId, ModuleKind};
use crate::profile::{FunctionName, Profile, Sample};

/// A runtime that generates code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runtime {
    Node,
    Jvm,
    DotNet,
    Python,
    LuaJit,
}

impl Runtime {
    /// By the name of a program or a library, with or without a version.
    pub fn named(name: &str) -> Option<Runtime> {
        let stem = name.split(|c: char| !c.is_ascii_alphabetic()).next()?;
        let is_versioned = name[stem.len()..].trim_start_matches(['-', '.']).starts_with(char::is_numeric);
        if !(is_versioned || stem == name || name[stem.len()..].starts_with(".so")) {
            return None;
        }
        Some(match stem.strip_prefix("lib").unwrap_or(stem) {
            "node" | "nodejs" => Runtime::Node,
            "java" | "jvm" => Runtime::Jvm,
            "dotnet" | "coreclr" => Runtime::DotNet,
            "python" => Runtime::Python,
            "luajit" => Runtime::LuaJit,
            _ => return None,
        })
    }

    /// The one that a sample ran under: by its stack, or where that is cut by its process.
    pub(super) fn behind(profile: &Profile, sample: &Sample) -> Option<Runtime> {
        let mut modules = profile.nodes(sample.stack).map(|node| &profile[profile[node.location].module]);
        let in_stack = modules.find_map(|info| Runtime::named(info.module.base_name()));
        in_stack.or_else(|| Runtime::named(&profile[profile[sample.thread].process].name))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Generated(Option<Runtime>),
    /// The system's package manager installed it, so the user does not build it.
    Distribution,
    /// A runtime, or a library that was installed in another way.
    Installed,
    Rust,
    Go,
    Other,
}

impl Origin {
    /// `sample` has a frame in the module.
    pub(super) fn of(profile: &Profile, module: ModuleId, sample: Option<&Sample>) -> Origin {
        let has_function = |test: fn(&str) -> bool| {
            let mut functions = profile.functions.iter().filter(|function| function.module == module);
            functions.any(|function| matches!(&function.name, FunctionName::Known { name, .. } if test(name)))
        };
        let is_rust = |name: &str| {
            ["std::rt::", "std::sys::", "core::ops::", "core::ptr::"].iter().any(|path| name.contains(path))
        };
        let info = &profile[module].module;
        if info.kind == ModuleKind::Jit {
            Origin::Generated(sample.and_then(|sample| Runtime::behind(profile, sample)))
        } else if is_precompiled_dotnet(&info.path) {
            Origin::Generated(Some(Runtime::DotNet))
        } else if is_distributed(&info.path) {
            Origin::Distribution
        } else if has_function(is_rust) {
            Origin::Rust
        } else if has_function(|name| name.starts_with("runtime.")) {
            Origin::Go
        } else if !is_own_module(info) || Runtime::named(info.base_name()).is_some() {
            Origin::Installed
        } else {
            Origin::Other
        }
    }
}

/// Such a file is mapped as code, and is not ELF.
pub(super) fn is_precompiled_dotnet(path: &str) -> bool {
    let name = crate::events::base_name(path);
    name.ends_with(".dll") && ["System.", "Microsoft."].iter().any(|start| name.starts_with(start))
}

#[cfg(test)]
mod tests {
    use super::Runtime::{self, *};

    #[test]
    fn a_runtime_is_known_by_its_whole_name() {
        let known =
            ["node", "node-22", "libnode.so.108", "libjvm.so", "libpython3.12.so.1.0", "libluajit-5.1.so.2"];
        assert_eq!(known.map(Runtime::named), [Node, Node, Node, Jvm, Python, LuaJit].map(Some));
        assert_eq!(
            ["node_exporter", "node-agent", "javac", "addon.node", "", "é"].map(Runtime::named),
            [None; 6]
        );
    }
}
