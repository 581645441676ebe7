//! Tells apart a Python program's functions, the native code that interprets them, and the rest.

use super::{Function, FunctionName, LocationId, Profile};
use crate::events::{FoundBy, INTERPRETER_LOOP, Module, ModuleId, ModuleKind, OUTER_CALLS, UNREAD_CALLS};

/// The module of all Python functions.
pub const PYTHON_MODULE: &str = "[python]";
/// A function of that module, which stands for a thread's wait for its turn to run.
pub const GIL_WAIT: &str = "[waiting for the GIL]";

/// Whether a function of that name stands for a state of the interpreter, and is no code of anybody's.
pub fn is_interpreter_state(name: &str) -> bool {
    [GIL_WAIT, OUTER_CALLS, UNREAD_CALLS].contains(&name)
}

impl Module {
    /// Whether its functions are Python's.
    pub fn is_interpreted(&self) -> bool {
        self.kind == ModuleKind::Symbolic && self.path == PYTHON_MODULE
    }

    /// Whether it is CPython by its name, and no program that has CPython built in.
    pub fn is_interpreter(&self) -> bool {
        let version = self.base_name().trim_start_matches("lib").strip_prefix("python");
        self.kind == ModuleKind::File
            && version.is_some_and(|rest| rest.chars().next().is_none_or(|first| first.is_ascii_digit()))
    }
}

impl Profile {
    pub fn has_interpreted_frames(&self) -> bool {
        self.modules.iter().any(|info| info.module.is_interpreted())
    }

    /// The name of the function whose machine code is at a location, if it has one.
    pub(crate) fn holder_name(&self, location: LocationId) -> Option<&str> {
        self[self[location].frames.last()?.function].known_name()
    }

    /// Whether a function is CPython's own, given that its module has CPython in it.
    pub(crate) fn is_of_cpython(&self, function: &Function) -> bool {
        let is_named_so =
            |name: &str| name.trim_start_matches('_').starts_with("Py") || name.ends_with("_gil");
        self[function.module].module.is_interpreter() || function.known_name().is_some_and(is_named_so)
    }

    /// By `FunctionId`: whether it belongs to an interpreter whose calls were read.
    pub(crate) fn interpreter_functions(&self) -> Vec<bool> {
        if !self.has_interpreted_frames() {
            return vec![false; self.functions.len()];
        }
        let mut interprets = vec![false; self.modules.len()];
        for node in self.stacks.iter().filter(|node| node.found_by == FoundBy::Interpreter) {
            let caller = self.nodes(node.parent).next().map(|caller| caller.location);
            if let Some(caller) = caller.filter(|&it| self.holder_name(it) == Some(INTERPRETER_LOOP)) {
                interprets[self[caller].module.0 as usize] = true;
            }
        }
        let judge = |function: &Function| {
            let ModuleId(module) = function.module;
            match self[function.module].module.kind {
                // With `-X perf`, each call goes through a stub that repeats its name.
                ModuleKind::Jit => function.known_name().is_some_and(|name| name.starts_with("py::")),
                _ => interprets[module as usize] && self.is_of_cpython(function),
            }
        };
        self.functions.iter().map(judge).collect()
    }
}

impl Function {
    pub(crate) fn known_name(&self) -> Option<&str> {
        match &self.name {
            FunctionName::Known { name, .. } => Some(name),
            FunctionName::Unknown { .. } => None,
        }
    }
}
