//! The record of a process's threads at one moment. It declares its own modules, and so stands alone.

use serde::{Deserialize, Serialize};

use super::container::Block;
use super::kind;
use super::wire::{self, Wire};
use crate::address::FileOffset;
use crate::events::{
    Code, HaltedFrame, HaltedThread, MAX_TIME, Module, ModuleId, ModuleKind, Snapshot, Symbol,
};
use crate::table::Table;

pub(super) const NAME: &str = "snapshot";

#[derive(Serialize, Deserialize)]
pub(super) struct SnapshotRecord {
    name: String,
    time: u64,
    pid: u32,
    crash: Option<wire::Crash>,
    /// Each with whether it is symbolic, and its names.
    modules: Vec<(wire::Module, bool, Vec<wire::Symbol>)>,
    /// A module, an offset, and whether that is a return address.
    places: Vec<(ModuleId, FileOffset, bool, wire::FoundBy)>,
    threads: Vec<Thread>,
}

#[derive(Serialize, Deserialize)]
struct Thread {
    tid: u32,
    name: String,
    has_crashed: bool,
    /// Indexes into `places`, innermost first.
    frames: Vec<u32>,
    end: wire::StackEnd,
}

impl Block {
    /// `describe` gives a module, and the names of some of its offsets.
    pub fn snapshot(
        Snapshot { time, pid, crash, threads }: Snapshot,
        mut describe: impl FnMut(ModuleId, &[FileOffset]) -> (Module, Vec<Symbol>),
    ) -> Block {
        let (mut ids, mut places) = (Table::default(), Table::default());
        let mut store = |HaltedThread { tid, name, has_crashed, frames, end }| {
            let frames = frames.into_iter().map(|frame| places.id(frame)).collect();
            Thread { tid, name, has_crashed, frames, end: Wire::pack(end) }
        };
        let threads = threads.into_iter().map(&mut store).collect();
        let place = |it: &HaltedFrame| {
            (ModuleId(ids.id(it.code.module)), it.code.offset, it.is_return, Wire::pack(it.found_by))
        };
        let stored_places = places.rows.iter().map(place).collect();
        let module = |&id: &ModuleId| {
            let own = places.rows.iter().filter(|place| { place.code.module } == id);
            let (module, symbols) = describe(id, &Vec::from_iter(own.map(|place| place.code.offset)));
            let is_symbolic = module.kind == ModuleKind::Symbolic;
            (Wire::pack(module), is_symbolic, Wire::pack(symbols))
        };
        let (modules, crash) = (ids.rows.iter().map(module).collect(), Wire::pack(crash));
        let record =
            SnapshotRecord { name: NAME.into(), time, pid, crash, modules, places: stored_places, threads };
        Block::new(kind::RECORDS, &record)
    }
}

impl SnapshotRecord {
    /// `declare` takes each module with its names, and gives its id. None if an index points nowhere.
    pub(super) fn unpack(self, mut declare: impl FnMut(Module, Vec<Symbol>) -> ModuleId) -> Option<Snapshot> {
        let mut ids = Vec::new();
        for (module, is_symbolic, symbols) in self.modules {
            let module = module.unpack();
            let kind = if is_symbolic { ModuleKind::Symbolic } else { module.kind };
            ids.push(declare(Module { kind, ..module }, symbols.unpack()));
        }
        let place = |(module, offset, is_return, found_by): (ModuleId, _, _, wire::FoundBy)| {
            let code = Code { module: *ids.get(module.0 as usize)?, offset };
            Some(HaltedFrame { code, is_return, found_by: found_by.unpack() })
        };
        let places: Vec<HaltedFrame> = self.places.into_iter().map(place).collect::<Option<_>>()?;
        let thread = |Thread { tid, name, has_crashed, frames, end }| {
            let frames = frames.into_iter().map(|index| places.get(index as usize).copied());
            Some(HaltedThread {
                tid,
                name,
                has_crashed,
                frames: frames.collect::<Option<_>>()?,
                end: end.unpack(),
            })
        };
        let threads = self.threads.into_iter().map(thread).collect::<Option<_>>()?;
        (self.time < MAX_TIME).then(|| Snapshot {
            time: self.time,
            pid: self.pid,
            crash: self.crash.unpack(),
            threads,
        })
    }
}
