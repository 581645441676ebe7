//! Puts the calls that were read from an interpreter among the native frames of their samples.
//!
//! Each time that native code calls Python, the interpreter's loop gets a native frame. The calls from one
//! entry up to the next therefore go inside one such frame.

use rustc_hash::{FxHashMap, FxHashSet};

use super::builder::{EFFORT, NODES};
use crate::address::ElfAddr;
use crate::events::{
    FoundBy, INTERPRETER_LOOP, InterpretedStacks, ModuleId, ModuleKind, SampleKey, UNREAD_CALLS,
};
use crate::profile::{
    FileId, Frame, Function, FunctionId, FunctionName, GIL_WAIT, Location, LocationId, MAX_DEPTH, ModuleInfo,
    PYTHON_MODULE, Profile, Sample, SourceFile, StackId, StackInterner, StackNode,
};
use crate::source::Source;
use crate::spool::FormatError;
use crate::table::Table;

/// The calls of all blocks, as locations of the profile.
struct Calls {
    nodes: Vec<Call>,
    of_sample: FxHashMap<SampleKey, u32>,
    unread: LocationId,
    gil_wait: LocationId,
    /// The modules whose loop has had its calls read. Any other is of a version that is not understood.
    interpreters: FxHashSet<ModuleId>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Call {
    caller: Option<u32>,
    location: LocationId,
    is_entry: bool,
}

type Path = Vec<(LocationId, FoundBy)>;

pub(super) fn interleave(
    profile: &mut Profile,
    blocks: Vec<InterpretedStacks>,
    source: &Source,
) -> Result<(), FormatError> {
    if blocks.is_empty() {
        return Ok(());
    }
    let mut calls = Calls::add_to(profile, blocks);
    let mut searched = FxHashSet::default();
    for sample in profile.all_samples().filter(|sample| calls_of(&calls.of_sample, profile, sample).is_some())
    {
        // Stacks share their outer nodes, so each is looked at once.
        let mut stack = sample.stack;
        while let Some(node) = profile.nodes(stack).next().filter(|_| searched.insert(stack)) {
            let is_loop = profile.holder_name(node.location) == Some(INTERPRETER_LOOP);
            calls.interpreters.extend(is_loop.then(|| profile[node.location].module));
            stack = node.parent;
        }
    }

    let (mut stacks, mut made, mut effort) = (StackInterner::default(), FxHashMap::default(), 0);
    let (mut samples, mut snapshots) =
        (std::mem::take(&mut profile.samples), std::mem::take(&mut profile.snapshots));
    for sample in samples.iter_mut().chain(snapshots.iter_mut().flat_map(|snapshot| &mut snapshot.samples)) {
        let innermost = calls_of(&calls.of_sample, profile, sample);
        let (native, is_whole, mut depth) = (sample.stack, !sample.end.is_cut(), 0);
        sample.stack = *made.entry((native, innermost, is_whole)).or_insert_with(|| {
            let path = calls.path(profile, native, innermost, is_whole);
            depth = path.len();
            let add = |parent, (location, found_by)| stacks.intern(StackNode { parent, location, found_by });
            path.into_iter().fold(StackId::EMPTY, add)
        });
        effort += depth as u64;
        if depth > MAX_DEPTH
            || effort > EFFORT.for_file(source)
            || stacks.count() as u64 > NODES.for_file(source)
        {
            return Err(FormatError::Excessive);
        }
    }
    (profile.samples, profile.snapshots, profile.stacks) = (samples, snapshots, stacks.finish());
    Ok(())
}

/// A sample's innermost call, if its calls were read.
fn calls_of(of_sample: &FxHashMap<SampleKey, u32>, profile: &Profile, sample: &Sample) -> Option<u32> {
    let (time, tid, is_waiting) = (sample.time, profile[sample.thread].tid, sample.state.is_waiting());
    of_sample.get(&SampleKey { time, tid, is_waiting }).copied()
}

impl Calls {
    /// Gives the profile the files, functions and locations that the blocks mention.
    fn add_to(profile: &mut Profile, blocks: Vec<InterpretedStacks>) -> Calls {
        let module = ModuleId(profile.modules.len() as u32);
        let info = ModuleInfo::of_names(ModuleKind::Symbolic, PYTHON_MODULE);
        profile.modules.push(ModuleInfo { has_lines: true, ..info });
        let (mut files, mut functions, mut frames) = (Table::default(), Table::default(), Table::default());
        let mut function = |name: String, file: Option<FileId>| {
            let function =
                Function { file, ..Function::new(module, FunctionName::Known { name, signature: None }) };
            let id = FunctionId(profile.functions.len() as u32 + functions.id(function));
            Frame { function: id, file, line: 0 }
        };
        let mut location = |frame| LocationId(profile.locations.len() as u32 + frames.id(frame));
        let [unread, gil_wait] = [UNREAD_CALLS, GIL_WAIT].map(|name| location(function(name.into(), None)));

        let (mut nodes, mut of_sample) = (Table::default(), FxHashMap::default());
        for block in blocks {
            let file = |(path, md5)| FileId(profile.files.len() as u32 + files.id(SourceFile { path, md5 }));
            let file_ids: Vec<FileId> = block.files.into_iter().map(file).collect();
            let named = block.functions.into_iter();
            let named: Vec<Frame> =
                named.map(|(name, file)| function(name, file.map(|file| file_ids[file as usize]))).collect();
            let mut ids: Vec<u32> = Vec::new();
            for call in block.calls {
                let caller = call.caller.map(|caller| ids[caller as usize]);
                let location = location(Frame { line: call.line, ..named[call.function as usize] });
                ids.push(nodes.id(Call { caller, location, is_entry: call.is_entry }));
            }
            of_sample.extend(block.samples.into_iter().map(|(key, call)| (key, ids[call as usize])));
        }
        let located =
            |frame| Location { module, address: ElfAddr(0), is_return: false, frames: [frame].into() };
        profile.files.extend(files.into_rows());
        profile.functions.extend(functions.into_rows());
        profile.locations.extend(frames.into_rows().into_iter().map(located));
        Calls { nodes: nodes.into_rows(), of_sample, unread, gil_wait, interpreters: FxHashSet::default() }
    }

    /// All of a sample's frames, outermost first.
    fn path(&self, profile: &Profile, native: StackId, innermost: Option<u32>, is_whole: bool) -> Path {
        let mut native: Path = profile.nodes(native).map(|node| (node.location, node.found_by)).collect();
        native.reverse();
        let is_understood = |frame: (LocationId, _)| self.interpreters.contains(&profile[frame.0].module);
        if let Some(at) = gil_wait(profile, &native).filter(|&at| is_understood(native[at - 1])) {
            native.insert(at, (self.gil_wait, FoundBy::Interpreter));
        }
        let mut loops = loop_frames(profile, &native);
        let node = |id: u32| self.nodes[id as usize];
        let mut calls = Vec::from_iter(std::iter::successors(innermost.map(node), |it| it.caller.map(node)));
        if calls.is_empty() {
            if !loops.first().is_some_and(|&at| is_understood(native[at])) {
                return native;
            }
            loops.truncate(1);
            calls.push(Call { caller: None, location: self.unread, is_entry: true });
        }
        calls.reverse();
        let entries: Vec<&[Call]> = calls.chunk_by(|_, callee| !callee.is_entry).collect();
        // The innermost loop has no call for a moment as it starts and as it ends.
        if is_whole && loops.len() == entries.len() + 1 {
            loops.pop();
        }

        // Pairing from the inside holds where the outer native frames are lost. Calls that are left over then
        // go before all of those.
        let outermost = loops.first().filter(|_| is_whole).map_or(0, |at| at + 1);
        let mut inside_out = Path::new();
        for entry in entries.into_iter().rev() {
            inside_out.extend(native.drain(loops.pop().map_or(outermost, |at| at + 1)..).rev());
            inside_out.extend(entry.iter().rev().map(|call| (call.location, FoundBy::Interpreter)));
        }
        native.extend(inside_out.into_iter().rev());
        native
    }
}

/// The positions of the frames of the interpreter's loop.
fn loop_frames(profile: &Profile, native: &Path) -> Vec<usize> {
    let (mut loops, mut is_in_greenlet) = (Vec::new(), false);
    for (at, &(location, _)) in native.iter().enumerate() {
        is_in_greenlet |= profile[profile[location].module].module.base_name().starts_with("_greenlet.");
        if profile.holder_name(location) == Some(INTERPRETER_LOOP) {
            // A greenlet's native frames follow those of the code that started it, and its calls start afresh.
            if std::mem::take(&mut is_in_greenlet) {
                loops.clear();
            }
            loops.push(at);
        }
    }
    loops
}

/// Where CPython waits on a condition variable. On Linux only the GIL has one, unless a build lacks semaphores
/// and makes its locks from them.
fn gil_wait(profile: &Profile, native: &Path) -> Option<usize> {
    let is_wait = |name: &str| name.contains("pthread_cond_") && name.contains("wait");
    let at = native.iter().position(|&(location, _)| profile.holder_name(location).is_some_and(is_wait))?;
    let caller = &profile[profile[native.get(at.checked_sub(1)?)?.0].frames.last()?.function];
    let is_lock =
        caller.known_name().is_some_and(|name| name.contains("_lock") || name.contains("Semaphore"));
    let is_innermost = native[at..].iter().all(|it| profile.holder_name(it.0) != Some(INTERPRETER_LOOP));
    (profile.is_of_cpython(caller) && !is_lock && is_innermost).then_some(at)
}
