//! Works out at which instructions the calls of a function begin and end.
//!
//! A function that ends by jumping to another (a tail call) never reaches a `ret` of its own. Such a call ends
//! where it was made, or at a `ret` of that other.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use unspool_core::address::ElfAddr;
use unspool_core::binary::{CfiIndex, Definition, Transfer, TransferKind, possible_calls, transfers};
use unspool_core::events::SpanName;
use unspool_core::symbols::function_name;

use super::files::{Searched, Traceable};
use super::search::Function;
use crate::capture::ARCH;
use crate::capture::batch::Site;

/// The kernel takes about a millisecond to set and remove each.
const MOST_PROBES: usize = 10_000;
/// How many functions that one reaches by tail calls are followed.
const MOST_FOLLOWED: usize = 32;
const SMALLEST_STUB: usize = 8;

/// Each file by its key, with its sites.
#[derive(Default)]
pub struct Places(BTreeMap<(u64, u64), (Rc<Traceable>, Sites)>);

type Sites = BTreeMap<ElfAddr, Site>;

impl Places {
    pub fn add(&mut self, Function { name, file, pieces }: &Function, searched: &Searched) -> Result<()> {
        if file.elf.is_go() {
            bail!(
                "cannot trace {name}: Go moves calls between stacks and threads. Use `go tool trace` for that"
            );
        }
        if pieces.iter().any(|piece| piece.is_chosen_at_run_time) {
            bail!(
                "cannot trace {name}: {} picks one of several versions as it is loaded. Trace its caller",
                file.name()
            );
        }
        let span = Arc::new(SpanName::new(name, true));
        let entries = Vec::from_iter(pieces.iter().filter(|piece| !is_cold(piece)));
        if entries.is_empty() {
            bail!(
                "cannot trace {name}: {} has only a part of it that is never called. Trace its caller",
                file.name()
            );
        }
        let is_inside = |address: ElfAddr| pieces.iter().any(|piece| piece.code.contains(&address));
        let (mut tail_calls, mut may_jump_unseen) = (Vec::new(), false);
        for piece in pieces {
            let ways = transfers(&file.elf, piece.code.clone(), !is_cold(piece))
                .with_context(|| format!("cannot trace {name}: some of its code is no known instruction"))?;
            for Transfer { address, kind, target, .. } in ways {
                let entered = entries.iter().find(|entry| Some(entry.code.start) == target);
                match (kind, entered) {
                    (TransferKind::Return, _) => {
                        let site = self.site(file, address);
                        (site.returns, site.ends) = (true, Some(span.clone()));
                    }
                    (_, Some(entry)) if is_part(entry) && !is_part(piece) || are_variants(entry, piece) => {
                        self.site(file, address).goes_on = Some(kind)
                    }
                    (TransferKind::Jump | TransferKind::Branch, Some(entry)) if entry.code == piece.code => {
                        self.site(file, address).goes_on = Some(kind);
                    }
                    (TransferKind::Jump | TransferKind::Branch, None) if !target.is_some_and(is_inside) => {
                        tail_calls.push(target);
                        match (kind, target) {
                            (TransferKind::Jump, Some(_)) => self.site(file, address).jumps_away = true,
                            _ => may_jump_unseen = true,
                        }
                    }
                    _ => {}
                }
            }
        }
        for entry in &entries {
            let site = self.site(file, entry.code.start);
            (site.begins, site.may_jump_unseen) = (Some(span.clone()), may_jump_unseen);
        }
        if !tail_calls.is_empty() {
            let is_program = searched.programs.iter().any(|program| program.key == file.key);
            let starts = BTreeSet::from_iter(entries.iter().map(|it| it.code.start));
            let callers = self.add_callers(file, &starts);
            for other in searched.programs.iter().filter(|_| !is_program) {
                self.add_callers(other, &stubs_for(other, &entries));
            }
            for way in in_tail_callees(file, tail_calls.into_iter().flatten().collect()) {
                match way.kind {
                    // The probes of a callee are hit by all its other calls too, so they are the second choice.
                    TransferKind::Return if callers == 0 || !is_program => {
                        self.site(file, way.address).returns = true
                    }
                    TransferKind::Jump | TransferKind::Branch
                        if way.target.is_some_and(|it| starts.contains(&it)) =>
                    {
                        self.site(file, way.address).jumps_back_to = Some(span.clone());
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// Each site with its file and its offset there.
    pub fn finish(self) -> Result<Vec<(Rc<Traceable>, u64, Site)>> {
        let mut all = Vec::new();
        for (file, sites) in self.0.into_values() {
            for (ElfAddr(address), site) in sites {
                let segment = file.elf.loaded().find(|it| address.wrapping_sub(it.address.0) < it.size);
                let segment = segment
                    .with_context(|| format!("{} is damaged: a function lies outside its code", file.path))?;
                all.push((file.clone(), address - segment.address.0 + segment.offset.0, site));
            }
        }
        if all.len() > MOST_PROBES {
            bail!(
                "--trace would take {} probes, and the limit is {MOST_PROBES}; trace fewer functions",
                all.len()
            );
        }
        Ok(all)
    }

    fn site(&mut self, file: &Rc<Traceable>, address: ElfAddr) -> &mut Site {
        self.0
            .entry(file.key)
            .or_insert_with(|| (file.clone(), BTreeMap::new()))
            .1
            .entry(address)
            .or_default()
    }

    /// Marks the instruction after each direct call of `callees`, and says how many of those are made from outside them.
    fn add_callers(&mut self, file: &Rc<Traceable>, callees: &BTreeSet<ElfAddr>) -> usize {
        let mut bounds = Bounds::new(file);
        let calls = possible_calls(&file.elf, |callee| callees.contains(&callee));
        let callers = BTreeSet::from_iter(
            calls.into_iter().filter_map(|it| bounds.around(it)).map(|it| (it.start, it.end)),
        );
        let mut count = 0;
        for (start, end) in callers {
            for call in transfers(&file.elf, start..end, false).unwrap_or_default() {
                if call.kind == TransferKind::Call
                    && call.target.is_some_and(|it| callees.contains(&it))
                    && call.next < end
                {
                    self.site(file, call.next).follows_call = true;
                    count += usize::from(!callees.contains(&start));
                }
            }
        }
        count
    }
}

/// The transfers of the functions at these addresses, and of those that they jump to.
fn in_tail_callees(file: &Traceable, mut pending: Vec<ElfAddr>) -> Vec<Transfer> {
    let (mut bounds, mut followed, mut all) = (Bounds::new(file), Vec::<Range<ElfAddr>>::new(), Vec::new());
    while let Some(address) = pending.pop().filter(|_| followed.len() < MOST_FOLLOWED) {
        let is_known = followed.iter().any(|function| function.contains(&address));
        let Some(function) = bounds.around(address).filter(|_| !is_known) else { continue };
        let ways = transfers(&file.elf, function.clone(), function.start == address).unwrap_or_default();
        pending.extend(ways.iter().filter(|way| way.kind != TransferKind::Call).filter_map(|way| way.target));
        all.extend(ways);
        followed.push(function);
    }
    all
}

/// Where functions begin and end, in stripped code too.
struct Bounds<'a> {
    file: &'a Traceable,
    cfi: CfiIndex,
}

impl Bounds<'_> {
    fn new(file: &Traceable) -> Bounds<'_> {
        Bounds { file, cfi: CfiIndex::new(&file.files, ARCH) }
    }

    fn around(&mut self, address: ElfAddr) -> Option<Range<ElfAddr>> {
        let by_symbol = self.file.symbols().range_at(address);
        by_symbol.or_else(|| self.cfi.entry_at(address).map(|entry| entry.start..entry.end))
    }
}

/// The stubs through which a program calls these functions of a library.
fn stubs_for(program: &Traceable, functions: &[&Definition]) -> BTreeSet<ElfAddr> {
    let sections =
        [".plt", ".plt.sec", ".plt.got"].into_iter().filter_map(|it| program.elf.section_header(it));
    let addresses = sections.flat_map(|section| (section.address.0..section.end().0).step_by(SMALLEST_STUB));
    let stubs = addresses.filter_map(|address| program.symbols().lookup(ElfAddr(address)));
    let is_wanted = |name: &str| functions.iter().any(|it| name.strip_suffix("@plt") == Some(&it.symbol));
    stubs.filter(|stub| is_wanted(&stub.name)).map(|stub| stub.start).collect()
}

/// Rare paths that were moved out of the way. They are only jumped to.
fn is_cold(piece: &Definition) -> bool {
    has_suffix(piece, &["cold", "warm", "__part"])
}

/// All of a function but its first checks, which callers may have inlined.
fn is_part(piece: &Definition) -> bool {
    has_suffix(piece, &["part"])
}

/// C++ gives a constructor or a destructor several symbols, and one of them calls another.
fn are_variants(one: &Definition, other: &Definition) -> bool {
    let [one, other] = [one, other].map(|piece| piece.symbol.split('.').next().unwrap_or_default());
    one != other && function_name(one) == function_name(other)
}

fn has_suffix(piece: &Definition, suffixes: &[&str]) -> bool {
    piece.symbol.split('.').skip(1).any(|suffix| suffixes.contains(&suffix))
}
