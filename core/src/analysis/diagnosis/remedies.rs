//! What each defect of a profile means, and what the user can do about it.

use super::origins::{Origin, Runtime};
use crate::events::{FindingKind, FoundBy, Run, StackEnd, StackMode};
use crate::profile::{Profile, RunInfo};

/// Where a remedy is read. A command takes flags, and the page takes drops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience {
    Terminal,
    Page,
}

/// All that a remedy is chosen from.
pub(super) struct Case<'a> {
    pub profile: &'a Profile,
    /// What was tried.
    pub info: &'a RunInfo,
    /// Of the code that is to blame.
    pub origin: Origin,
    pub is_waiting: bool,
    pub audience: Audience,
}

pub(super) const OF_PRECOMPILED: &str = "Precompiled .NET code cannot be read. Record with --jit, or set DOTNET_ReadyToRun=0, to have it compiled anew.";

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

pub const OF_DISPLACED: &str = "One that is called unreachable has no build id, and another file had its path. Give \
     a copy of the right one that whole name.";

/// For what a distribution has stripped from its binary.
pub fn of_debug_package(profile: &Profile, audience: Audience) -> &'static str {
    match audience {
        _ if profile.is_final => "Share the original recording again where the debug package is installed.",
        Audience::Terminal => {
            "Install the debug package (PACKAGE-dbgsym or PACKAGE-debuginfo), or set DEBUGINFOD_URLS to the \
             distribution's server. The same recording then has them."
        }
        Audience::Page => {
            "Drop the file from the debug package (PACKAGE-dbgsym or PACKAGE-debuginfo) or from debuginfod on \
             this page."
        }
    }
}

pub fn meaning(end: StackEnd) -> &'static str {
    match end {
        StackEnd::Root => "The stack reaches the start of its thread.",
        StackEnd::Stitched => {
            "The outer frames lay beyond the stack's copy, and were read from the process a moment later."
        }
        StackEnd::StackSwitch => {
            "The code ran on a second stack, such as that for signals or for Go's calls into C, and only that one was copied."
        }
        StackEnd::CopyExhausted => "The stack is deeper than the part of it that was copied.",
        StackEnd::MissingBinary => "The unwind information is in a binary that was not found.",
        StackEnd::MissingRegister => "The unwind rule needs a register whose value is not in the recording.",
        StackEnd::NoUnwindInfo => "The code has neither unwind information nor a frame pointer.",
        StackEnd::BadUnwindInfo => {
            "The unwind information is damaged, or does not lead further up the stack."
        }
        StackEnd::UnmappedAddress => "An address lies outside all known code.",
        StackEnd::Unsupported => "The code is 32-bit, which is not unwound.",
        StackEnd::NoUserStack => {
            "A kernel thread, a process in the middle of exec or exit, or time for which no stack was caught."
        }
    }
}

/// Empty if none is needed.
pub(super) fn of_end(end: StackEnd, case: &Case) -> &'static str {
    let run = &case.info.run;
    match (end, case.origin) {
        (StackEnd::Root | StackEnd::NoUserStack, _) => "",
        (StackEnd::MissingBinary, _) if run.is_snapshot() => of_missing_binary(case.profile, case.audience),
        (StackEnd::CopyExhausted | StackEnd::MissingRegister | StackEnd::UnmappedAddress, _)
            if run.is_snapshot() =>
        {
            ""
        }
        (StackEnd::Stitched, _) => "None is needed unless the outer callers change within milliseconds.",
        (StackEnd::StackSwitch, Origin::Go) => {
            "The frames that are shown are right. Only a long call into C gets its Go callers."
        }
        (StackEnd::StackSwitch, _) => "The frames that are shown are right.",
        (StackEnd::CopyExhausted, _) => of_short_copy(case),
        (StackEnd::MissingBinary, Origin::Generated(Some(Runtime::DotNet))) => OF_PRECOMPILED,
        (StackEnd::MissingBinary, _) => of_missing_binary(case.profile, case.audience),
        (StackEnd::MissingRegister, _) if case.is_waiting && case.has_polled() => {
            "Waiting threads were polled, which shows few registers. Record with sudo and perf events."
        }
        (StackEnd::MissingRegister, _) if run.sampler == Run::PERF_DATA => {
            "If the event was precise (:p or :P), a sample at a return has lost its caller. Record with -e cpu-clock."
        }
        (StackEnd::MissingRegister, _) if run.stacks == StackMode::Pointers => "Record with --stacks full.",
        (StackEnd::MissingRegister, _) => "None: an inner function did not say where it saved that register.",
        (StackEnd::NoUnwindInfo, _) => of_no_cfi(case),
        (StackEnd::BadUnwindInfo, Origin::Generated(_) | Origin::Distribution | Origin::Installed) => {
            "Only those who make this code can mend it. The frames that are shown are right."
        }
        (StackEnd::BadUnwindInfo, _) => {
            "Check the function's .cfi directives; `recorder doctor BINARY` shows what the binary has."
        }
        (StackEnd::UnmappedAddress, _) if case.has(FindingKind::Unreadable) => {
            "The kernel refused to show a process's memory. Record with sudo, or allow perf events."
        }
        (StackEnd::UnmappedAddress, _) => {
            "The cause is unknown. `recorder doctor BINARY` checks the last frame's unwind information."
        }
        (StackEnd::Unsupported, _) => "Build the program for 64 bits.",
    }
}

impl Case<'_> {
    fn has(&self, kind: FindingKind) -> bool {
        self.info.finding(kind).is_some()
    }

    fn has_polled(&self) -> bool {
        self.info.run.off_cpu && !self.info.run.kernel_samples
    }
}

fn of_short_copy(case: &Case) -> &'static str {
    let run = &case.info.run;
    let is_largest = run.stack_size >= Run::MOST_STACK_BYTES;
    match case.origin {
        _ if run.sampler == Run::PERF_DATA && run.stacks == StackMode::Frames => {
            "This file has no stack copies, and only the callers that the kernel listed, if any. Record with \
             --call-graph dwarf."
        }
        _ if run.sampler == Run::PERF_DATA && is_largest => {
            "perf copies no more. Record with `recorder`, which reads the rest from the running program."
        }
        _ if run.sampler == Run::PERF_DATA => "Record with perf's largest copy: --call-graph dwarf,65528.",
        _ if case.has(FindingKind::ShortCopies) => {
            "The recorder fell behind at times, and then took short copies; lower -F, or record on a quieter \
             machine."
        }
        _ if !is_largest && case.has(FindingKind::SmallBuffers) => {
            "Raise `ulimit -l`, which kept the buffers small, and record with the largest --stack-size."
        }
        _ if !is_largest => "Record with the largest --stack-size, 65528.",
        Origin::Other => {
            "No copy is larger. The rest is added only while the outer callers stay the same for tens of \
             milliseconds, so go by self time or the inverted tree, which are right. If a function has a large \
             local array, move that to the heap or build with -fstack-clash-protection."
        }
        _ => {
            "No copy is larger. The rest is added only while the outer callers stay the same for tens of \
             milliseconds, so go by self time or the inverted tree, which are right."
        }
    }
}

fn of_no_cfi(case: &Case) -> &'static str {
    match case.origin {
        Origin::Generated(Some(Runtime::Jvm)) if case.has(FindingKind::JitSetUp) => {
            "A few of the JVM's stubs never keep one. If these are methods, check that \
             -XX:+PreserveFramePointer reaches the JVM."
        }
        Origin::Generated(Some(Runtime::Jvm)) => {
            "Start the JVM under `recorder --jit`, or with -XX:+PreserveFramePointer. Until then, even stacks \
             that reach their root can lack Java callers."
        }
        Origin::Generated(Some(_)) => {
            "None: this runtime has no setting for that. Callers may be missing there."
        }
        Origin::Generated(None) => {
            "Make its compiler keep frame pointers, or write unwinding records into a jitdump."
        }
        Origin::Distribution => {
            "It comes with the distribution, whose debug package may have unwind information."
        }
        Origin::Installed => "Only those who build this code can add unwind information.",
        Origin::Rust => "Build it with -C force-unwind-tables, and give assembly .cfi directives.",
        Origin::Go => "Build it without -ldflags '-s -w', which removes Go's unwind information.",
        Origin::Other => "Build it with -fasynchronous-unwind-tables, or give assembly .cfi directives.",
    }
}

pub(super) fn of_fallback(method: FoundBy, case: &Case) -> &'static str {
    match (method, case.origin) {
        (FoundBy::Guess, Origin::Generated(_)) => {
            "Its caller was guessed from the stack's contents, as is normal for generated code without a frame."
        }
        (FoundBy::Guess, _) if case.has_polled() => {
            "Its caller was guessed from the stack's contents. If it was waiting, that is because polling shows \
             few registers, and on aarch64 its direct caller can be missing; record with sudo. Otherwise it lacks \
             unwind information."
        }
        (FoundBy::Guess, Origin::Distribution | Origin::Installed) => {
            "Its caller was guessed from the stack's contents, as this code came without unwind information."
        }
        (_, Origin::Generated(Some(Runtime::Jvm))) if !case.has(FindingKind::JitSetUp) => {
            "The frame pointer was followed, which skips compiled methods unless the JVM was started under \
             `recorder --jit` or with -XX:+PreserveFramePointer."
        }
        (
            FoundBy::FramePointer,
            Origin::Generated(_) | Origin::Go | Origin::Distribution | Origin::Installed,
        ) => "The frame pointer was followed, which can skip a caller. That is normal for this code.",
        (FoundBy::FramePointer, Origin::Other) => {
            "The frame pointer was followed, which can skip a caller. Build it with \
             -fasynchronous-unwind-tables, or give assembly .cfi directives."
        }
        _ => of_no_cfi(case),
    }
}

/// The build setting that gives a module line tables.
pub(super) fn of_missing_line_tables(origin: Origin) -> &'static str {
    match origin {
        Origin::Rust => {
            "set `debug = \"limited\"` under [profile.release] in Cargo.toml, or build with \
             CARGO_PROFILE_RELEASE_DEBUG=limited (`\"line-tables-only\"` is smaller, but leaves inlined functions \
             without their paths; for rustc, -C debuginfo=1)"
        }
        Origin::Go => "build without -ldflags '-s -w'",
        _ => "compile with -g (or -g1; for clang, -gline-tables-only)",
    }
}
