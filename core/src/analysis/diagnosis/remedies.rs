//! What each defect of a profile means, and what the user can do about it.

use crate::events::{FindingKind, FoundBy, ModuleId, StackEnd};
use crate::profile::{FunctionName, Profile};

/// Where a remedy is read. A command takes flags, and the page takes drops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience {
    Terminal,
    Page,
}

/// For what lacks because a binary was not at hand.
pub fn of_missing_binary(profile: &Profile, audience: Audience) -> &'static str {
    match audience {
        Audience::Terminal if profile.is_final => {
            "A shared file is final: share the original recording again, where its binaries are at hand."
        }
        Audience::Page if profile.is_final => {
            "This profile is final, like any shared file: open the original recording with its binaries."
        }
        Audience::Terminal => "Supply that very build: pass --binaries PATH.",
        Audience::Page => "Drop that very build of the binary on this page.",
    }
}

/// The meaning, and the remedy if one is needed.
pub fn of_end(end: StackEnd, profile: &Profile, audience: Audience) -> (&'static str, &'static str) {
    match end {
        StackEnd::Root => ("The stack reaches the start of its thread.", ""),
        StackEnd::Stitched => (
            "The stack outgrew its copy. The outer frames were read from the process a moment later.",
            "None is needed unless the outer callers change within milliseconds.",
        ),
        StackEnd::StackSwitch => (
            "The code ran on a second stack, such as a signal stack, and only that one was copied.",
            "None: the frames that are shown are right.",
        ),
        StackEnd::CopyExhausted => {
            ("The stack is deeper than the part of it that was copied.", of_short_copy(profile))
        }
        StackEnd::MissingBinary => (
            "The unwind information is in a binary that was not found.",
            of_missing_binary(profile, audience),
        ),
        StackEnd::MissingRegister => (
            "The unwind rule needs a register whose value is not in the recording.",
            "Record with --stacks full. For waiting threads, record with sudo, which gives all registers.",
        ),
        StackEnd::NoUnwindInfo => (
            "The code has neither unwind information nor a frame pointer.",
            "Build it with -fasynchronous-unwind-tables (Rust: -C force-unwind-tables), give assembly .cfi \
             directives, or make a JIT keep frame pointers.",
        ),
        StackEnd::BadUnwindInfo => (
            "The unwind information is damaged, or does not lead further up the stack.",
            "Check the function's .cfi directives; `recorder doctor BINARY` shows what the binary has.",
        ),
        StackEnd::UnmappedAddress => ("An address lies outside all known code.", of_unmapped(profile)),
        StackEnd::Unsupported => {
            ("The code is 32-bit, which is not unwound.", "Build the program for 64 bits.")
        }
        StackEnd::NoUserStack => (
            "A kernel thread, a process in the middle of exec or exit, or time for which no stack was caught.",
            "",
        ),
    }
}

fn has_finding(profile: &Profile, kind: FindingKind) -> bool {
    profile.runs.iter().any(|info| info.finding(kind).is_some())
}

fn of_short_copy(profile: &Profile) -> &'static str {
    if has_finding(profile, FindingKind::ShortCopies) {
        "The recorder fell behind at times, and then took short copies; lower -F, or record on a quieter \
         machine. Otherwise record with the largest --stack-size, and build code that has large local arrays \
         with -fstack-clash-protection."
    } else {
        "Record with the largest --stack-size (for perf: --call-graph dwarf,65528). If a function has a \
         large local array, build with -fstack-clash-protection."
    }
}

fn of_unmapped(profile: &Profile) -> &'static str {
    if has_finding(profile, FindingKind::Unreadable) {
        "The kernel refused to show a process's memory. Record with sudo, or allow perf events."
    } else {
        "The cause is unknown. `recorder doctor BINARY` checks the last frame's unwind information."
    }
}

pub fn of_fallback(method: FoundBy, profile: &Profile) -> &'static str {
    let has_polled = profile.runs.iter().any(|info| info.run.off_cpu && !info.run.kernel_samples);
    match method {
        FoundBy::Guess if has_polled => {
            "Its caller was guessed from the stack's contents. If it was waiting, that is because polling shows \
             few registers, and on aarch64 its direct caller can be missing; record with sudo. Otherwise build it \
             with -fasynchronous-unwind-tables, or give assembly .cfi directives."
        }
        FoundBy::Guess => {
            "Its caller was guessed from the stack's contents. Build it with -fasynchronous-unwind-tables, or \
             give assembly .cfi directives."
        }
        _ => {
            "The frame pointer was followed, which can skip a caller. That is normal for JIT code and Go; \
             build other code with -fasynchronous-unwind-tables."
        }
    }
}

/// The build setting that gives a module line tables, for the language that it seems to be in.
pub fn of_missing_line_tables(profile: &Profile, module: ModuleId) -> &'static str {
    let has_function = |test: fn(&str) -> bool| {
        let mut functions = profile.functions.iter().filter(|function| function.module == module);
        functions.any(|function| matches!(&function.name, FunctionName::Known { name, .. } if test(name)))
    };
    let is_rust = has_function(|name| {
        ["std::rt::", "std::sys::", "core::ops::", "core::ptr::"].iter().any(|path| name.contains(path))
    });
    if is_rust {
        "set `debug = \"limited\"` under [profile.release] in Cargo.toml, or build with \
         CARGO_PROFILE_RELEASE_DEBUG=limited (`\"line-tables-only\"` is smaller, but leaves inlined functions \
         without their paths; for rustc, -C debuginfo=1)"
    } else if has_function(|name| name.starts_with("runtime.")) {
        "build without -ldflags '-s -w'"
    } else {
        "compile with -g (or -g1; for clang, -gline-tables-only)"
    }
}
