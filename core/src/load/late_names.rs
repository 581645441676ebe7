//! Names for a recording's generated code, from a perf map or jitdump that is handed over afterwards.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::input::Input;
use crate::address::ElfAddr;
use crate::binary::FileFinder;
use crate::events::{ModuleId, Symbol};
use crate::import::jit::JitSymbols;
use crate::profile::Profile;

/// No such folder exists, so only files that the user hands over are found, by their names. What lies in
/// /tmp by now may belong to a later process of the same id.
const NOWHERE: &str = "[jit]";

#[derive(Default)]
pub(super) struct LateNames {
    /// The process whose generated code each module is.
    pids: FxHashMap<ModuleId, u32>,
}

impl LateNames {
    /// `generated` gives the module of each location that lies in generated code.
    pub(super) fn new(
        input: &Input,
        profile: &Profile,
        locations: usize,
        generated: impl Fn(usize) -> Option<ModuleId>,
    ) -> LateNames {
        let mut late = LateNames::default();
        if !matches!(input, Input::Perf { .. }) && (0..locations).any(|index| generated(index).is_some()) {
            let mut is_seen = vec![false; profile.stacks.len()];
            for sample in profile.all_samples() {
                let mut stack = sample.stack.0 as usize;
                while let Some(node) = profile.stacks.get(stack)
                    && !std::mem::replace(&mut is_seen[stack], true)
                {
                    let pid = profile[profile[sample.thread].process].pid;
                    late.pids.extend(generated(node.location.0 as usize).map(|module| (module, pid)));
                    stack = node.parent.0 as usize;
                }
            }
        }
        late
    }

    /// Only for the sorted `addresses` that `symbols` leave nameless: those tell what was there at the time.
    pub(super) fn add(
        &self,
        module: ModuleId,
        addresses: &[ElfAddr],
        symbols: &mut Cow<[Symbol]>,
        finder: &dyn FileFinder,
    ) {
        let Some(pid) = self.pids.get(&module) else { return };
        let mut is_named = vec![false; addresses.len()];
        let inside = |all: &[ElfAddr], symbol: &Symbol| {
            let first = all.partition_point(|address| *address < symbol.start);
            first..first + all[first..].partition_point(|address| *address < symbol.end)
        };
        symbols.iter().for_each(|symbol| is_named[inside(addresses, symbol)].fill(true));
        let nameless = addresses.iter().zip(is_named).filter(|(_, is_named)| !is_named);
        let nameless: Vec<ElfAddr> = nameless.map(|(address, _)| *address).collect();
        if nameless.is_empty() {
            return;
        }
        let (jitdump, perf_map) = (format!("{NOWHERE}/jit-{pid}.dump"), format!("{NOWHERE}/perf-{pid}.map"));
        for symbol in JitSymbols::find(Some(jitdump), perf_map, &nameless, finder) {
            let at =
                |&start: &ElfAddr| Symbol { start, end: ElfAddr(start.0 + 1), name: symbol.name.clone() };
            symbols.to_mut().extend(nameless[inside(&nameless, &symbol)].iter().map(at));
        }
    }
}
