//! What ended a process, and what its snapshot lacks.

use std::collections::BTreeSet;

use super::exits::ended_by;
use super::remedies::{self, Audience};
use crate::events::{Crash, FoundBy, INTERPRETER_LOOP, ModuleId, ModuleKind, Run, Signal, StackEnd};
use crate::profile::{ModuleInfo, Process, Profile, Sample, Snapshot, StackId, StackNode};

/// Such as "app (process 12) crashed with SIGSEGV".
pub fn headline(profile: &Profile, snapshot: &Snapshot) -> String {
    let Process { name, pid, run, .. } = profile.process_of(snapshot);
    let process = if name.is_empty() { format!("Process {pid}") } else { format!("{name} (process {pid})") };
    let in_run = profile[*run].in_label();
    match &snapshot.crash {
        Some(crash) => format!("{process} {}{in_run}", ended_by(crash.signal)),
        None => format!("{process}{in_run}"),
    }
}

/// A sentence, where the signal's code or sender tells more than its name. The codes are those of sigaction(2).
pub fn cause(crash: &Crash, pid: u32) -> Option<String> {
    let sentence = match (crash.signal, crash.code?) {
        // The kernel sends these for a failed write, in the name of the writer.
        (Signal::PIPE | Signal::XFSZ, 0) if crash.sender == Some(pid) => return None,
        _ if crash.sender == Some(pid) => "The program sent the signal to itself.",
        _ if let Some(sender) = crash.sender => return Some(format!("Process {sender} sent the signal.")),
        _ if crash.is_overflow => "The stack overflowed.",
        (Signal::SEGV, 1) if crash.is_near_null() => {
            "Nothing is mapped at that address, which is null or close to it."
        }
        (Signal::SEGV, 1) => "Nothing is mapped at the address.",
        (Signal::SEGV, 2 | 4) => "The memory at the address does not permit that access.",
        (Signal::SEGV | Signal::BUS, _) if crash.is_from_kernel_itself() => {
            "The kernel gives no address, as for a pointer that is invalid or misaligned, or for a handler that \
             has no stack left."
        }
        (Signal::BUS, 1) => "The address is not aligned.",
        (Signal::BUS, 2) => "Nothing backs the address, as beyond the end of a mapped file.",
        (Signal::BUS, 4 | 5) => "The hardware reported a memory error.",
        (Signal::FPE, 1) => "An integer division was by zero, or overflowed.",
        (Signal::FPE, 3..=8) => "A floating-point operation trapped.",
        (Signal::ILL, 1..=4) => "The instruction is a deliberate trap, or one that this processor lacks.",
        (Signal::TRAP, 1..) => "The program ran into a breakpoint or a trap.",
        (Signal::SYS, 1) => "A seccomp filter forbade a system call.",
        _ => return None,
    };
    Some(sentence.into())
}

/// That a thread's stack is not whole, and why.
pub fn of_end(profile: &Profile, sample: &Sample) -> Option<String> {
    let run = &profile.run_of(sample.thread).run;
    let native = profile.nodes(sample.stack).filter(|node| node.found_by != FoundBy::Interpreter);
    let mut modules = native.map(|node| &profile[profile[node.location].module]);
    let missing = modules
        .find(|info| info.binary.is_none() && !info.has_unwind_info && info.module.kind == ModuleKind::File);
    let name = missing.map_or("its binary", |info| info.module.base_name());
    let cause = match sample.end {
        end if !end.is_cut() => return None,
        StackEnd::MissingBinary if modules.next().is_some() => {
            return Some(format!(
                "Callers may be missing, since without {name} only frame pointers could be followed."
            ));
        }
        StackEnd::MissingBinary => format!("Its callers cannot be found without {name}."),
        StackEnd::CopyExhausted if run.sampler == Run::CORE || run.sampler == Run::MINIDUMP => {
            "The rest of the stack is not in the dump, or is beyond the limits.".into()
        }
        StackEnd::CopyExhausted => "The rest of the stack could not be read, or is beyond the limits.".into(),
        StackEnd::UnmappedAddress => {
            "The next return address is in no known code, as when a stack has been overwritten.".into()
        }
        StackEnd::StackSwitch => "Its callers are on another stack, such as a goroutine's.".into(),
        StackEnd::MissingRegister => "A register that leads to its callers is not known.".into(),
        StackEnd::BadUnwindInfo => {
            "The unwind information does not fit the stack, so one of them is damaged.".into()
        }
        end => remedies::meaning(end).into(),
    };
    Some(format!("The stack is cut short here. {cause}"))
}

/// The binaries that would add frames or names. Beyond a cut there may be frames of any other, so those follow.
pub fn missing_binaries<'a>(profile: &'a Profile, snapshot: &Snapshot) -> Vec<&'a ModuleInfo> {
    let mut is_used = vec![false; profile.modules.len()];
    nodes_of(profile, snapshot).for_each(|node| is_used[profile[node.location].module.0 as usize] = true);
    let is_dump = profile[profile.process_of(snapshot).run].run.is_dump();
    let is_cut = is_dump && snapshot.samples.iter().any(|sample| sample.end == StackEnd::MissingBinary);
    let is_missing = |info: &ModuleInfo| {
        info.module.kind == ModuleKind::File && info.binary.is_none() && (is_dump || !info.has_names)
    };
    let ids = (0..profile.modules.len() as u32).map(ModuleId);
    let mut ids: Vec<_> =
        ids.filter(|&id| is_missing(&profile[id]) && (is_cut || is_used[id.0 as usize])).collect();
    ids.sort_by_key(|id| !is_used[id.0 as usize]);
    ids.into_iter().map(|id| &profile[id]).collect()
}

/// A sentence, if native frames show Python at work and its own are not there.
pub fn missing_python(profile: &Profile, snapshot: &Snapshot) -> Option<String> {
    let nodes = || nodes_of(profile, snapshot);
    let interpreter = nodes().find(|node| profile.holder_name(node.location) == Some(INTERPRETER_LOOP))?;
    if nodes().any(|node| node.found_by == FoundBy::Interpreter) {
        return None;
    }
    let cause = match profile[profile.process_of(snapshot).run].run.sampler.as_str() {
        Run::MINIDUMP => "a minidump lacks the heap that holds them. A core has it".into(),
        _ => format!(
            "they were not read from {}",
            profile[profile[interpreter.location].module].module.base_name()
        ),
    };
    Some(format!("Python's own frames are missing: {cause}."))
}

/// What the other views say of crashes.
pub fn pointer_to_stacks(profile: &Profile, audience: Audience) -> Option<String> {
    let mut crashes = profile.snapshots.iter().filter(|snapshot| snapshot.crash.is_some());
    let first = headline(profile, crashes.next()?);
    let others = match crashes.count() {
        0 => String::new(),
        1 => ", and one more process was caught as a signal ended it".into(),
        count => format!(", and {count} more processes were caught as signals ended them"),
    };
    let remedy = if audience == Audience::Terminal { " `recorder stacks` shows where." } else { "" };
    Some(format!("{first}{others}.{remedy}"))
}

/// Each once, however many threads share it.
fn nodes_of<'a>(profile: &'a Profile, snapshot: &Snapshot) -> impl Iterator<Item = &'a StackNode> {
    let mut seen = BTreeSet::new();
    for sample in &snapshot.samples {
        let mut stack = sample.stack;
        while stack != StackId::EMPTY && seen.insert(stack) {
            stack = profile[stack].parent;
        }
    }
    seen.into_iter().map(|stack| &profile[stack])
}
